#include "rpc/thrift/results.h"

#include "base/error.h"

enum {
    MAX_THRIFT_RESULT_BYTES = 64 * 1024 * 1024, /* A reply to a get, or a row of a scan. */
    ENOUGH_SCAN_BYTES = 16 * 1024 * 1024,
    MAX_ATTEMPTS = 5,
};

struct gathering {
    struct thrift_session *session;
    const struct thrift_read *read;
    bool row_by_row;
    struct buffer cursor;
    struct thrift_list results;

    bool open; /* The last result may get more cells, and the next two are set. */
    struct thrift_list cells;
    size_t result_at;
};

static void close_result(struct gathering *gathering)
{
    if (gathering->open) {
        thrift_end_struct(gathering->results.out);
    }
    gathering->open = false;
}

static void open_result(struct gathering *gathering, struct facet_slice row)
{
    struct buffer *out = thrift_item(&gathering->results);
    gathering->open = true;
    gathering->result_at = out->size;
    thrift_string_field(out, 1, row);
    gathering->cells =
        gathering->read->shape == THRIFT_SORTED_ROWS
            ? thrift_open_list(thrift_field(out, 3, THRIFT_LIST), THRIFT_STRUCT)
            : thrift_open_map(thrift_field(out, 2, THRIFT_MAP), THRIFT_STRING, THRIFT_STRUCT);
}

static void write_cell(struct buffer *out, const msgpack_object *parts)
{
    thrift_string_field(out, 1, wire_as_bytes(&parts[2]));
    thrift_number_field(out, 2, THRIFT_I64, wire_as_int(&parts[1], 0));
    thrift_end_struct(out);
}

/* `parts` are the column, the time and the value. */
static void add_cell(struct gathering *gathering, struct facet_slice row,
                     const msgpack_object *parts)
{
    if (gathering->read->shape == THRIFT_CELLS) {
        write_cell(thrift_item(&gathering->results), parts);
        return;
    }
    if (!gathering->open) {
        open_result(gathering, row);
    }
    struct buffer *out = thrift_item(&gathering->cells);
    if (gathering->read->shape == THRIFT_SORTED_ROWS) {
        thrift_string_field(out, 1, wire_as_bytes(&parts[0]));
        write_cell(thrift_field(out, 2, THRIFT_STRUCT), parts);
        thrift_end_struct(out);
    } else {
        thrift_string(out, wire_as_bytes(&parts[0]));
        write_cell(out, parts);
    }
}

static enum facet_code add_page(struct gathering *gathering, const msgpack_object *page,
                                struct facet_error *err)
{
    msgpack_object_array rows = wire_get_array(page, "rows");
    for (size_t i = 0; i < rows.size; i++) {
        if (!wire_get_bool(&rows.ptr[i], "continued")) {
            close_result(gathering);
        }
        struct facet_slice key = wire_get_bytes(&rows.ptr[i], "row");
        msgpack_object_array cells = wire_get_array(&rows.ptr[i], "cells");
        for (size_t j = 0; j < cells.size; j++) {
            add_cell(gathering, key, wire_as_array(&cells.ptr[j]).ptr);
        }
    }
    size_t from = gathering->read->max_results > 0 ? gathering->result_at : 0;
    if (gathering->open || gathering->read->max_results == 0) {
        CHECK(
            limit_check("what has to be sent at once, which a scan with a batch size would split,",
                        gathering->results.out->size - from, "max_thrift_result_bytes",
                        MAX_THRIFT_RESULT_BYTES, err));
    }
    if (!wire_get_bool(page, "split") ||
        gathering->cells.count == gathering->read->cells_per_result) {
        close_result(gathering);
    }
    buffer_set(&gathering->cursor, wire_get_bytes(page, "cursor"));
    return thrift_session_charge(gathering->session, err);
}

/* How many results may still be begun. */
static int64_t results_left(const struct gathering *gathering)
{
    if (gathering->read->max_results == 0) {
        return INT32_MAX;
    }
    int64_t left = gathering->read->max_results - gathering->results.count;
    return left < 0 || gathering->results.out->size >= ENOUGH_SCAN_BYTES ? 0 : left;
}

static enum facet_code read_page(struct gathering *gathering, struct wire_list params,
                                 struct facet_error *err)
{
    const struct thrift_read *read = gathering->read;
    size_t params_size = params.out->size;
    bool one_row = gathering->row_by_row || read->cells_per_result > 0;
    wire_int(wire_key(&params, "page_rows"),
             one_row ? 1 : results_left(gathering) + gathering->open);
    wire_bytes(wire_key(&params, "cursor"), buffer_slice(&gathering->cursor));
    if (read->cells_per_result > 0) {
        wire_int(wire_key(&params, "page_cells"),
                 read->cells_per_result - (gathering->open ? gathering->cells.count : 0));
    } else {
        wire_bool(wire_key(&params, "strict"), gathering->open);
    }
    const msgpack_object *page = NULL;
    enum facet_code rc = thrift_dispatch(gathering->session, read->method, &page, err);
    params.out->size = params_size;
    return rc == FACET_OK ? add_page(gathering, page, err) : rc;
}

/* Goes on through empty pages, because an empty reply tells the client that its scan is over. */
static enum facet_code gather(struct gathering *gathering, struct wire_list params,
                              struct facet_error *err)
{
    for (;;) {
        CHECK(read_page(gathering, params, err));
        if (gathering->cursor.size == 0 || (!gathering->open && results_left(gathering) == 0)) {
            return FACET_OK;
        }
        if (gathering->session->net.loop->stopping) {
            return error_set(err, FACET_UNAVAILABLE, "the server is stopping");
        }
        if (gathering->session->caller.has_left(&gathering->session->net)) {
            return error_set(err, FACET_UNAVAILABLE, "the client has left");
        }
    }
}

enum facet_code thrift_return_results(struct thrift_session *session,
                                      const struct thrift_read *read, struct wire_list params,
                                      struct facet_error *err)
{
    enum facet_code rc = FACET_CONFLICT;
    struct buffer *out = thrift_return(session, THRIFT_LIST);
    size_t start = out->size;
    for (int attempt = 0; rc == FACET_CONFLICT && attempt < MAX_ATTEMPTS; attempt++) {
        out->size = start;
        /* A row changed between two pages. Given a page of its own, it most likely fits in one. */
        struct gathering gathering = {session, read, .row_by_row = attempt > 0,
                                      .results = thrift_open_list(out, THRIFT_STRUCT)};
        if (read->cursor != NULL) {
            buffer_add(&gathering.cursor, buffer_slice(read->cursor));
        }
        rc = gather(&gathering, params, err);
        if (rc == FACET_OK && read->cursor != NULL) {
            buffer_set(read->cursor, buffer_slice(&gathering.cursor));
        }
        buffer_fini(&gathering.cursor);
    }
    return rc;
}
