/* Methods that read rows by key: get, scan and history. */
#include "base/error.h"
#include "index/table.h"
#include "index/unique.h"
#include "profile/filter/filter.h"
#include "profile/journal.h"
#include "profile/read/alias.h"
#include "rpc/methods/cells.h"
#include "rpc/methods/paging.h"
#include "rpc/methods/query_call.h"

struct reading {
    struct rpc_call *call;
    const struct profile_table *table;
    bool of_indexes;                   /* The caller named the reverse table of `table`. */
    const struct index_definition *by; /* The keys are values of this index. */
    struct profile_select select;
    struct filter *filter;
    struct profile_page page;
    struct rpc_rows rows;
};

static enum facet_code run_reading(struct rpc_call *call, bool of_range,
                                   enum facet_code (*read)(struct reading *, struct facet_error *),
                                   struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct facet_slice name;
    struct reading reading = {.call = call,
                              .of_indexes = profile_indexed_table(call->table, &name)};
    CHECK(rpc_select(call, &reading.select, err));
    struct profile_as_of as_of = {.time = wire_get_int(call->params, "as_of", INT64_MAX)};
    reading.select.as_of = wire_member(call->params, "as_of") != NULL ? &as_of : NULL;
    CHECK(rpc_paging_page(call, &reading.page, err));
    CHECK(rpc_positive(call->params, "page_rows", &reading.page.max_rows, err));
    CHECK(rpc_paging_open(call, name, &reading.table, err));
    bool of_many = of_range || reading.of_indexes;
    CHECK(of_many ? profile_view_pin_merges(&call->view, reading.table, err) : FACET_OK);
    TRY(read(&reading, err));
    TRY(of_many ? profile_view_check_merges(&call->view, reading.table, err) : FACET_OK);
    rpc_paging_end(call, reading.table, &reading.page);
    rpc_add_notice(call, &as_of);
    if (reading.page.split) {
        wire_bool(wire_key(&call->result, "split"), true);
    }
out:
    filter_close(reading.filter);
    return rc;
}

static enum facet_code open_filter(struct reading *reading, struct profile_rows *rows,
                                   struct facet_error *err)
{
    struct args args;
    CHECK(rpc_args(reading->call, &args, err));
    return filter_open(wire_get_bytes(reading->call->params, "filter"), args, &reading->select,
                       rows, &reading->filter, err);
}

static enum facet_code read_keys(const msgpack_object *params, const msgpack_object **keys,
                                 size_t *count, struct facet_error *err)
{
    const msgpack_object *one = wire_member(params, "row"), *many = wire_member(params, "rows");
    if ((one == NULL) == (many == NULL)) {
        return error_set(err, FACET_INVALID, "give either 'row' or 'rows'");
    }
    *keys = one != NULL ? one : wire_as_array(many).ptr;
    *count = one != NULL ? 1 : wire_as_array(many).size;
    return FACET_OK;
}

/* A cursor of `get` is the position in the list of keys, then the cursor inside that row. */
static struct facet_slice slot_cursor(size_t slot, struct facet_slice inside, struct arena *arena)
{
    struct buffer out = {0};
    codec_put_varint(&out, slot);
    struct facet_slice cursor = arena_join(arena, buffer_slice(&out), inside);
    buffer_fini(&out);
    return cursor;
}

static enum facet_code add_version(void *cells, const struct profile_cell *cell,
                                   struct facet_error *err)
{
    (void)err;
    rpc_write_cell(wire_item(cells), cell);
    return FACET_OK;
}

/* A row that is first read for its alias, or for its unique value, then brings its cells along. */
static void want_cells(const struct reading *reading)
{
    if (!reading->of_indexes && (reading->by != NULL || reading->table->aliases != NULL)) {
        profile_want(&reading->call->view, reading->table, &reading->select, reading->call->arena);
    }
}

static enum facet_code find_by(struct reading *reading, struct facet_error *err)
{
    const msgpack_object *name = wire_member(reading->call->params, "by");
    if (name != NULL && reading->of_indexes) {
        return error_set(err, FACET_INVALID, "a reverse table cannot be read by an index");
    }
    return name == NULL ? FACET_OK
                        : index_find(reading->table, wire_as_bytes(name), &reading->by, err);
}

static enum facet_code read_slot(struct reading *reading, struct facet_slice key,
                                 struct facet_error *err)
{
    const struct profile_view *view = &reading->call->view;
    struct profile_page *page = &reading->page;
    if (reading->by != NULL) {
        CHECK(index_unique_holder(view, reading->table, reading->by, key, page->arena, &key, err));
    }
    rpc_rows_start(&reading->rows, key, page->after.size > 0);
    if (reading->by != NULL && key.size == 0) {
        return page->after.size == 0
                   ? FACET_OK
                   : error_set(err, FACET_CONFLICT, "the row lost the value between two pages");
    }
    if (reading->of_indexes) {
        return index_table_get(view, reading->table, key, &reading->select, page, err);
    }
    struct profile_row_ref row = {reading->table, key};
    CHECK(alias_follow_to_read(&reading->call->view, &row, reading->call->arena, err));
    if (row.row.data != key.data) { /* The cells come under the key that was asked for. */
        page->emit = add_version;
        page->context = &reading->rows.cells;
    }
    return profile_get(view, row.table, row.row, &reading->select, page, err);
}

static enum facet_code read_slots(struct reading *reading, struct facet_error *err)
{
    struct profile_page *page = &reading->page;
    const msgpack_object *keys = NULL;
    size_t count = 0, slot = 0;
    CHECK(read_keys(reading->call->params, &keys, &count, err));
    CHECK(find_by(reading, err));
    CHECK(open_filter(reading, NULL, err));
    want_cells(reading);
    if (page->after.size > 0) {
        struct decoder in = {.rest = page->after};
        slot = decode_varint(&in);
        page->after = in.rest;
        if (in.failed || slot >= count) {
            return error_set(err, FACET_INVALID, "the cursor is not one that this read gave");
        }
    }
    if (!profile_view_has(&reading->call->view, ENGINE_LOCAL_READS) && count > 1 &&
        reading->by == NULL) {
        struct facet_slice *rows = ARENA_NEW(page->arena, struct facet_slice, count - slot);
        for (size_t i = slot; i < count; i++) {
            rows[i - slot] = wire_as_bytes(&keys[i]);
        }
        profile_view_expect(&reading->call->view, reading->table->rows, rows, count - slot);
    }
    rpc_rows_init(&reading->rows, reading->call, page);
    for (; slot < count && profile_page_takes_row(page); slot++) {
        struct facet_slice key = wire_as_bytes(&keys[slot]);
        CHECK(read_slot(reading, key, err));
        if (page->next.size > 0) {
            break;
        }
        /* A missing row takes room in the page too. */
        page->work--;
        page->bytes -= (int64_t)key.size;
        page->after = SLICE_EMPTY;
    }
    if (slot < count) {
        page->next = slot_cursor(slot, page->next, page->arena);
    }
    return FACET_OK;
}

static struct facet_slice key_after(struct facet_slice key, struct arena *arena)
{
    return key.size == 0 ? key : arena_join(arena, key, SLICE("\0"));
}

static enum facet_code read_range(struct reading *reading, struct facet_error *err)
{
    const msgpack_object *params = reading->call->params;
    struct arena *arena = reading->call->arena;
    struct facet_slice start = wire_get_bytes(params, "start");
    struct facet_slice stop = wire_get_bytes(params, "stop");
    struct facet_slice prefix = wire_get_bytes(params, "prefix");
    int64_t limit = 0;
    CHECK(rpc_positive(params, "limit", &limit, err));
    bool reverse = wire_get_bool(params, "reverse");
    struct profile_rows rows = {.low = reverse ? key_after(stop, arena) : start,
                                .high = reverse ? key_after(start, arena) : stop,
                                .reverse = reverse,
                                .limit = (uint64_t)limit};
    CHECK(open_filter(reading, &rows, err));
    rpc_rows_init(&reading->rows, reading->call, &reading->page);
    if (reading->of_indexes) {
        return index_table_scan(&reading->call->view, reading->table, &rows, prefix,
                                &reading->select, &reading->page, err);
    }
    profile_rows_narrow(&rows, prefix, arena);
    return profile_scan(&reading->call->view, reading->table, &rows, &reading->select,
                        &reading->page, err);
}

static enum facet_code read_versions(struct reading *reading, struct facet_error *err)
{
    const msgpack_object *params = reading->call->params;
    int64_t limit = 0;
    CHECK(rpc_positive(params, "limit", &limit, err));
    if (reading->of_indexes) {
        return error_set(err, FACET_UNSUPPORTED, "a reverse table keeps no history");
    }
    struct wire_list cells = wire_open_array(wire_key(&reading->call->result, "cells"));
    struct profile_page page = reading->page;
    page.emit = add_version;
    page.context = &cells;
    struct profile_row_ref row = {reading->table, wire_get_bytes(params, "row")};
    want_cells(reading);
    CHECK(alias_follow_to_read(&reading->call->view, &row, reading->call->arena, err));
    CHECK(profile_history(&reading->call->view, row.table, row.row, &reading->select,
                          (uint64_t)limit, &page, err));
    reading->page.next = page.next;
    reading->page.resume = page.resume;
    reading->page.holds_view = page.holds_view;
    return FACET_OK;
}

static enum facet_code get(struct rpc_call *call, struct facet_error *err)
{
    return run_reading(call, false, read_slots, err);
}

static enum facet_code scan(struct rpc_call *call, struct facet_error *err)
{
    return run_reading(call, true, read_range, err);
}

static enum facet_code history(struct rpc_call *call, struct facet_error *err)
{
    return run_reading(call, false, read_versions, err);
}

static bool get_is_quick(const msgpack_object *params)
{
    return wire_get_array(params, "rows").size <= RPC_QUICK_ROWS;
}

/* Rows that a selection passes over do not count towards the limit. */
static bool scan_is_quick(const msgpack_object *params)
{
    return wire_member(params, "filter") == NULL && wire_member(params, "columns") == NULL &&
           wire_member(params, "prefixes") == NULL &&
           wire_get_int(params, "limit", INT64_MAX) <= RPC_QUICK_ROWS;
}

// clang-format off
#define READ_PARAMS \
    RPC_COLUMN_PARAMS, \
    {"since", RPC_TIME, .help = "Only versions at this time or later."}, \
    {"until", RPC_TIME, .help = "Only versions before this time."}, \
    {"as_of", RPC_TIME, .help = "Only versions up to and including this time."}, \
    {"keys_only", RPC_BOOL, .help = "Give each value's size instead of the value."}, \
    {"strict", RPC_BOOL, .help = "Fail if a row changed between two of its pages."}, \
    RPC_PAGE_PARAMS
#define ROW_PARAMS \
    {"versions", RPC_INT, .help = "The most versions of one column; default 1."}, \
    {"page_rows", RPC_INT, .help = "The most rows with cells for one page."}, \
    {"snapshot", RPC_BOOL, .help = "Read every page from one snapshot, or fail."}, \
    {"filter", RPC_BYTES, .help = "An expression in HBase's filter language."}, \
    RPC_ARGS_PARAM
// clang-format on

static const struct rpc_param get_params[] = {
    RPC_TABLE_PARAM,
    {"row", RPC_BYTES, .help = "A row key."},
    {"rows", RPC_BYTES, "Row keys, instead of one.", .list = true},
    {"by", RPC_BYTES, .help = "A unique index, whose values stand in place of the keys."},
    ROW_PARAMS,
    READ_PARAMS,
    {0},
};

static const struct rpc_param scan_params[] = {
    RPC_TABLE_PARAM,
    {"start", RPC_BYTES, .help = "The first key; in reverse, the highest."},
    {"stop", RPC_BYTES, .help = "The key to stop at, which is left out."},
    {"prefix", RPC_BYTES, .help = "Only keys that start so."},
    {"reverse", RPC_BOOL, .help = "From high keys to low."},
    {"limit", RPC_INT, .help = "The most rows, over all pages."},
    RPC_RESUME_PARAM,
    ROW_PARAMS,
    READ_PARAMS,
    {0},
};

static const struct rpc_param history_params[] = {
    RPC_TABLE_PARAM,
    {"row", RPC_BYTES, "The row key.", .required = true},
    {"limit", RPC_INT, .help = "The most cells, over all pages."},
    RPC_RESUME_PARAM,
    READ_PARAMS,
    {0},
};

const struct rpc_method rpc_reads_methods[] = {
    {"get", get, get_params, RPC_READ, .is_quick = get_is_quick,
     .help = "The cells of one row, or of several.",
     .result = "rows:[" RPC_ROW "] split?:bool cursor?:bytes notice?:text"},
    {"scan", scan, scan_params, RPC_READ, .is_quick = scan_is_quick,
     .help = "The rows in a range of keys.",
     .result = "rows:[" RPC_ROW "] split?:bool notice?:text " RPC_PAGE_RESULT},
    {"history", history, history_params, RPC_READ, .is_quick = rpc_always,
     .help = "A row's versions, newest first.",
     .result = "cells:[" RPC_CELL "] notice?:text " RPC_PAGE_RESULT},
    {0},
};
