#include "rpc/methods/query_call.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/limits.h"
#include "profile/read/alias.h"
#include "rpc/methods/paging.h"

static void write_step(struct buffer *out, const struct query_step *step)
{
    struct wire_list map = wire_open_map(out);
    wire_int(wire_key(&map, "depth"), step->depth);
    wire_text(wire_key(&map, "step"), SHOWN(step->what));
    if (step->how[0] == '\0') {
        return;
    }
    wire_text(wire_key(&map, "by"), step->how);
    if (step->rows >= 0) {
        wire_string(wire_key(&map, "index"), step->index);
        wire_int(wire_key(&map, "rows"), step->rows);
    }
    wire_int(wire_key(&map, "bitmaps"), (int64_t)step->reads.bitmaps);
    wire_int(wire_key(&map, "entries"), (int64_t)step->reads.entries);
}

static void write_explanation(struct rpc_call *call, struct query *query)
{
    size_t count;
    const struct query_step *steps = query_steps(query, &count);
    struct buffer *out = wire_key(&call->result, "plan");
    wire_array(out, count);
    for (size_t i = 0; i < count; i++) {
        write_step(out, &steps[i]);
    }
    const struct query_reads *reads = &query_reader(query)->reads;
    struct wire_list map = wire_open_map(wire_key(&call->result, "read"));
    wire_int(wire_key(&map, "bitmaps"), (int64_t)reads->bitmaps);
    wire_int(wire_key(&map, "entries"), (int64_t)reads->entries);
    wire_int(wire_key(&map, "rows"), (int64_t)reads->rows);
}

void rpc_add_notice(struct rpc_call *call, const struct profile_as_of *as_of)
{
    struct buffer notice = {0};
    profile_as_of_notice(as_of, &notice);
    if (notice.size > 0) {
        wire_string(wire_key(&call->result, "notice"), buffer_slice(&notice));
    }
    buffer_fini(&notice);
}

enum facet_code rpc_with_query(struct rpc_call *call, rpc_query_handler handler,
                               struct facet_error *err)
{
    return rpc_with_text(call, (struct query_text){0}, handler, err);
}

enum facet_code rpc_with_text(struct rpc_call *call, struct query_text text,
                              rpc_query_handler handler, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct query *query = NULL;
    struct profile_row_ref asked = {.row = wire_get_bytes(call->params, "row")};
    text.query = wire_get_bytes(call->params, "query");
    struct profile_as_of as_of = {.time = wire_get_int(call->params, "as_of", INT64_MAX)};
    CHECK(rpc_args(call, &text.args, err));
    CHECK(rpc_paging_open(call, call->table, &asked.table, err));
    if (wire_member(call->params, "row") != NULL) {
        CHECK(limit_check_row(asked.row, err));
        CHECK(alias_follow_to_read(&call->view, &asked, call->arena, err));
    }
    call->row = asked.row;
    TRY(query_open_with(&call->view, asked.table, call->store->bitmaps, &text,
                        wire_member(call->params, "as_of") != NULL ? &as_of : NULL, &query, err));
    TRY(handler(call, query, err));
    rpc_add_notice(call, &as_of);
    if (wire_get_bool(call->params, "explain")) {
        write_explanation(call, query);
    }
out:
    query_close(query);
    return rc;
}

struct profile_rows rpc_key_range(const struct rpc_call *call)
{
    struct profile_rows rows = {.low = wire_get_bytes(call->params, "start"),
                                .high = wire_get_bytes(call->params, "stop")};
    profile_rows_narrow(&rows, wire_get_bytes(call->params, "prefix"), call->arena);
    return rows;
}
