/* The `merge` method; docs/guides/merge.md describes it. */
#include "coproc/endpoints/merge.h"

#include "base/error.h"
#include "rpc/methods/cells.h"

static const struct facet_slice *read_names(struct rpc_call *call, const char *param, size_t *count)
{
    msgpack_object_array given = wire_get_array(call->params, param);
    struct facet_slice *names = ARENA_NEW(call->arena, struct facet_slice, given.size);
    for (*count = 0; *count < given.size; ++*count) {
        names[*count] = wire_as_bytes(&given.ptr[*count]);
    }
    return names;
}

static enum facet_code run_merge(struct rpc_call *call, struct facet_error *err)
{
    struct merge_request request = {
        .source = {wire_get_bytes(call->params, "table"), wire_get_bytes(call->params, "row")},
        .target = {wire_get_bytes(call->params, "into_table"),
                   wire_get_bytes(call->params, "into_row")}};
    request.add.columns = read_names(call, "add", &request.add.column_count);
    request.add.prefixes = read_names(call, "add_prefixes", &request.add.prefix_count);
    struct merge_report report;
    CHECK(merge_rows(call->store->db, &request, &report, err));
    wire_int(wire_key(&call->result, "moved"), (int64_t)report.moved);
    wire_int(wire_key(&call->result, "duplicates"), (int64_t)report.duplicates);
    wire_int(wire_key(&call->result, "added"), (int64_t)report.added);
    wire_int(wire_key(&call->result, "dropped"), (int64_t)report.dropped);
    wire_int(wire_key(&call->result, "too_old"), (int64_t)report.too_old);
    return FACET_OK;
}

static const struct rpc_param merge_params[] = {
    RPC_TABLE_PARAM,
    {"row", RPC_BYTES, "The row that goes.", .required = true},
    {"into_table", RPC_BYTES, "The table of the row that stays.", .required = true},
    {"into_row", RPC_BYTES, "The row that stays; made if it is missing.", .required = true},
    {"add", RPC_BYTES, "Families and columns to add up where both rows have them.", .list = true},
    {"add_prefixes", RPC_BYTES, "The same, for columns that start with family:prefix.",
     .list = true},
    {0},
};

const struct rpc_method rpc_merge_methods[] = {
    {"merge", run_merge, merge_params, RPC_WRITE, .writes = true,
     .help = "Move a row into another, in one commit."},
    {0},
};
