/* The `select` method: the chosen fields of listed rows, each as of a time of its own. */
#include "base/error.h"
#include "profile/read/alias.h"
#include "rpc/methods/paging.h"
#include "rpc/methods/queries/field_page.h"
#include "rpc/methods/query_call.h"

enum {
    EXPECTED_ROWS = 1024
};

struct selecting {
    struct rpc_call *call;
    const struct profile_table *table;
    const struct facet_slice *rows;
    size_t count;
    msgpack_object_array times;
    struct profile_as_of as_of;
    struct profile_page page;
    struct field_page fields;
};

static enum facet_code add_row(struct selecting *selecting, size_t slot, struct facet_error *err)
{
    struct rpc_call *call = selecting->call;
    struct profile_row_ref row = {selecting->table, selecting->rows[slot]};
    CHECK(limit_check_row(row.row, err));
    CHECK(alias_follow_to_read(&call->view, &row, call->arena, err));
    if (selecting->times.size > 0) {
        selecting->as_of.time = wire_as_int(&selecting->times.ptr[slot], 0);
    }
    CHECK(fields_read_from(&selecting->fields.fields, row.table, row.row, err));
    field_page_add(&selecting->fields, selecting->rows[slot], &selecting->page);
    return FACET_OK;
}

/* The cursor is the position in the list of keys. */
static enum facet_code fill_page(struct selecting *selecting, struct facet_error *err)
{
    struct profile_page *page = &selecting->page;
    struct decoder in = {.rest = page->after};
    size_t first = page->after.size > 0 ? decode_varint(&in) : 0, slot = first;
    if (!decode_done(&in) || first > selecting->count) {
        return error_set(err, FACET_INVALID, "the cursor is not one that this read gave");
    }
    for (; slot < selecting->count && !profile_page_full(page); slot++) {
        size_t left = selecting->count - slot;
        if ((slot - first) % EXPECTED_ROWS == 0) {
            profile_view_expect(&selecting->call->view, selecting->table->rows,
                                &selecting->rows[slot],
                                left < EXPECTED_ROWS ? left : EXPECTED_ROWS);
        }
        CHECK(add_row(selecting, slot, err));
    }
    if (slot < selecting->count) {
        struct buffer next = {0};
        codec_put_varint(&next, slot);
        page->next = arena_copy(page->arena, buffer_slice(&next));
        buffer_fini(&next);
    }
    return FACET_OK;
}

static enum facet_code run_select(struct rpc_call *call, struct facet_error *err)
{
    struct selecting selecting = {.call = call,
                                  .times = wire_get_array(call->params, "times"),
                                  .as_of.time = wire_get_int(call->params, "as_of", INT64_MAX)};
    selecting.count = rpc_slices(call, "rows", &selecting.rows);
    bool has_times = wire_member(call->params, "times") != NULL;
    bool has_as_of = wire_member(call->params, "as_of") != NULL;
    if (has_times && has_as_of) {
        return error_set(err, FACET_INVALID, "give 'times' or 'as_of', not both");
    }
    if (has_times && selecting.times.size != selecting.count) {
        return error_set(err, FACET_INVALID, "there are %zu rows but %u times", selecting.count,
                         selecting.times.size);
    }
    CHECK(rpc_paging_page(call, &selecting.page, err));
    CHECK(rpc_paging_open(call, call->table, &selecting.table, err));
    enum facet_code rc =
        field_page_open(&selecting.fields, call, selecting.table,
                        has_times || has_as_of ? &selecting.as_of : NULL, true, err);
    CHECK(
        field_page_close(&selecting.fields, rc == FACET_OK ? fill_page(&selecting, err) : rc, err));
    rpc_paging_end(call, selecting.table, &selecting.page);
    rpc_add_notice(call, &selecting.as_of);
    return FACET_OK;
}

static const struct rpc_param select_params[] = {
    RPC_TABLE_PARAM,
    {"rows", RPC_BYTES, "Row keys. It is quickest if they ascend.", .required = true, .list = true},
    {"times", RPC_TIME, "For each row, the time as of which to read it.", .list = true},
    {"as_of", RPC_TIME, .help = "One such time for them all."},
    RPC_SELECT_PARAM,
    RPC_PAGE_PARAMS,
    {0},
};

const struct rpc_method rpc_select_methods[] = {
    {"select", run_select, select_params, RPC_READ,
     .help = "The chosen fields of listed rows, each as of a time of its own.",
     .result = "keys:[bytes] fields?:[" RPC_FIELD "] cursor?:bytes notice?:text"},
    {0},
};
