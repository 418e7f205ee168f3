/* The `erase` method. */
#include "profile/maintenance/erase.h"

#include "base/error.h"
#include "rpc/methods/cells.h"

static enum facet_code erase(struct rpc_call *call, struct facet_error *err)
{
    struct facet_slice table;
    CHECK(rpc_writable_table(call, &table, err));
    msgpack_object_array keys = wire_get_array(call->params, "rows");
    struct facet_slice *rows = ARENA_NEW(call->arena, struct facet_slice, keys.size);
    uint64_t *versions = ARENA_NEW(call->arena, uint64_t, keys.size);
    for (uint32_t i = 0; i < keys.size; i++) {
        rows[i] = wire_as_bytes(&keys.ptr[i]);
    }
    struct erase_report report = {.versions = versions};
    CHECK(profile_erase(call->store->jobs, table, rows, keys.size, &report, err));
    struct buffer *out = wire_key(&call->result, "versions");
    wire_array(out, keys.size);
    for (uint32_t i = 0; i < keys.size; i++) {
        wire_int(out, (int64_t)versions[i]);
    }
    wire_int(wire_key(&call->result, "merged"), (int64_t)report.merged);
    return FACET_OK;
}

static const struct rpc_param erase_params[] = {
    RPC_TABLE_PARAM,
    {"rows", RPC_BYTES, .required = true, .list = true, .help = "The keys of the rows."},
    {0},
};

const struct rpc_method rpc_erase_methods[] = {
    {"erase", erase, erase_params, RPC_ADMIN, .writes = true,
     .help = "Delete rows and remove their bytes from the data directory. Rewrites the table."},
    {0},
};
