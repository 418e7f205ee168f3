/* The calls of libfacet that spare their users msgpack and cursors. */
#include "rpc/client/client.h"

#include "base/error.h"
#include "base/memory.h"
#include "rpc/wire/wire.h"

#include <stdlib.h>

/* Lives on its function's stack rather than in the client, so that callbacks may call too. */
struct call {
    struct facet_client *client;
    struct buffer bytes;
    struct wire_list params;
};

struct receiver {
    facet_cell_callback each_cell;
    facet_key_callback each_key; /* Instead, for a find. */
    void *context;
    struct facet_slice row;  /* Of a history. */
    struct facet_page *page; /* May be NULL. */
};

static void begin(struct call *call, struct facet_client *client, const char *table)
{
    *call = (struct call){.client = client};
    call->params = wire_open_map(&call->bytes);
    wire_text(wire_key(&call->params, "table"), table);
}

static void add_bytes(struct call *call, const char *name, struct facet_slice bytes)
{
    wire_bytes(wire_key(&call->params, name), bytes);
}

static void add_if_any(struct call *call, const char *name, struct facet_slice bytes)
{
    if (bytes.size > 0) {
        add_bytes(call, name, bytes);
    }
}

static void add_if_set(struct call *call, const char *name, const int64_t *number)
{
    if (number != NULL) {
        wire_int(wire_key(&call->params, name), *number);
    }
}

static void add_list(struct call *call, const char *name, const struct facet_slice *items,
                     size_t count)
{
    if (count > 0) {
        wire_array(wire_key(&call->params, name), count);
    }
    for (size_t i = 0; i < count; i++) {
        wire_bytes(&call->bytes, items[i]);
    }
}

static void add_select(struct call *call, const struct facet_select *select)
{
    if (select == NULL) {
        return;
    }
    add_list(call, "columns", select->columns, select->column_count);
    add_list(call, "prefixes", select->prefixes, select->prefix_count);
    add_if_set(call, "since", select->since);
    add_if_set(call, "until", select->until);
    add_if_set(call, "versions", select->versions != 0 ? &select->versions : NULL);
    if (select->strict) {
        wire_bool(wire_key(&call->params, "strict"), true);
    }
}

static void add_args(struct buffer *out, const struct facet_arg *args, size_t count)
{
    wire_array(out, count);
    for (size_t i = 0; i < count; i++) {
        const struct facet_arg *arg = &args[i];
        if (arg->kind == FACET_ARG_LIST) {
            add_args(out, arg->items, arg->count);
        } else if (arg->kind == FACET_ARG_INT) {
            wire_int(out, arg->integer);
        } else if (arg->kind == FACET_ARG_FLOAT) {
            wire_float(out, arg->real);
        } else if (arg->kind == FACET_ARG_UNTYPED) {
            struct wire_list map = wire_open_map(out);
            wire_bytes(wire_key(&map, "untyped"), arg->text);
        } else {
            wire_bytes(out, arg->text);
        }
    }
}

static void add_query(struct call *call, const struct facet_query *query)
{
    if (query->text != NULL) {
        add_bytes(call, "query", slice_of(query->text));
    }
    if (query->arg_count > 0) {
        add_args(wire_key(&call->params, "args"), query->args, query->arg_count);
    }
}

/* *result needs msgpack_unpacked_destroy() whatever happens. */
static enum facet_code send_call(struct call *call, const char *method, msgpack_unpacked *result,
                                 struct facet_error *err)
{
    struct facet_slice reply = SLICE_EMPTY;
    msgpack_unpacked_init(result);
    CHECK(facet_call(call->client, method, buffer_slice(&call->bytes), &reply, err));
    return wire_parse_reply(reply, result, err);
}

/* Makes the call, and reads one number of its result unless `number` is NULL. */
static enum facet_code finish(struct call *call, const char *method, const char *member,
                              int64_t *number, struct facet_error *err)
{
    msgpack_unpacked result;
    enum facet_code rc = send_call(call, method, &result, err);
    if (rc == FACET_OK && number != NULL) {
        *number = wire_get_int(&result.data, member, 0);
    }
    msgpack_unpacked_destroy(&result);
    buffer_fini(&call->bytes);
    return rc;
}

static bool deliver_cells(const struct receiver *to, struct facet_slice row,
                          const msgpack_object *holder)
{
    msgpack_object_array cells = wire_get_array(holder, "cells");
    for (size_t i = 0; to->each_cell != NULL && i < cells.size; i++) {
        msgpack_object_array parts = wire_as_array(&cells.ptr[i]);
        if (parts.size >= 3 &&
            !to->each_cell(to->context, &(struct facet_cell){
                                            .row = row,
                                            .column = wire_as_bytes(parts.ptr),
                                            .time = wire_as_int(parts.ptr + 1, 0),
                                            .value = wire_as_bytes(parts.ptr + 2),
                                        })) {
            return false;
        }
    }
    return true;
}

/* False if the callback has had enough. */
static bool deliver(const struct receiver *to, const msgpack_object *page)
{
    msgpack_object_array items = wire_get_array(page, to->each_key ? "keys" : "rows");
    for (const msgpack_object *item = items.ptr; items.size > 0; item++, items.size--) {
        if (!(to->each_key ? to->each_key(to->context, wire_as_bytes(item))
                           : deliver_cells(to, wire_get_bytes(item, "row"), item))) {
            return false;
        }
    }
    return to->each_key || deliver_cells(to, to->row, page);
}

static void keep_resume(struct facet_page *page, struct facet_slice resume)
{
    free(page->resume);
    page->resume = resume.size == 0 ? NULL : memory_require(strndup(resume.data, resume.size));
}

static enum facet_code finish_pages(struct call *call, const char *method,
                                    const struct receiver *to, struct facet_error *err)
{
    struct facet_client *client = call->client;
    if (to->page != NULL) {
        add_if_set(call, "limit", &to->page->limit);
        add_if_any(call, "resume", slice_of(to->page->resume != NULL ? to->page->resume : ""));
    }
    const struct wire_list first = call->params;
    const size_t first_size = call->bytes.size;
    enum facet_code rc = FACET_OK;
    for (bool more = true; more;) {
        msgpack_unpacked page;
        rc = send_call(call, method, &page, err);

        /* Cells point into the received bytes, which a call from the callback must not reuse. */
        struct buffer received = client->reply;
        client->reply = (struct buffer){0};
        const msgpack_object *cursor = rc == FACET_OK ? wire_member(&page.data, "cursor") : NULL;
        bool delivered = rc == FACET_OK && deliver(to, &page.data);
        more = delivered && cursor != NULL;
        if (delivered && !more && to->page != NULL) {
            keep_resume(to->page, wire_get_bytes(&page.data, "resume"));
        }
        call->params = first;
        call->bytes.size = first_size;
        add_bytes(call, "cursor", wire_as_bytes(cursor));
        msgpack_unpacked_destroy(&page);
        buffer_fini(&client->reply);
        client->reply = received;
    }
    buffer_fini(&call->bytes);
    return rc;
}

static enum facet_code put(struct facet_client *client, const char *table,
                           const struct facet_cell *cell, bool timed, struct facet_error *err)
{
    struct call call;
    begin(&call, client, table);
    add_bytes(&call, "row", cell->row);
    add_bytes(&call, "column", cell->column);
    add_if_set(&call, "time", timed ? &cell->time : NULL);
    add_bytes(&call, "value", cell->value);
    return finish(&call, "put", NULL, NULL, err);
}

enum facet_code facet_put(struct facet_client *client, const char *table, struct facet_slice row,
                          struct facet_slice column, struct facet_slice value,
                          struct facet_error *err)
{
    return put(client, table, &(struct facet_cell){row, column, value, 0}, false, err);
}

enum facet_code facet_put_at(struct facet_client *client, const char *table, struct facet_slice row,
                             struct facet_slice column, struct facet_slice value, int64_t time,
                             struct facet_error *err)
{
    return put(client, table, &(struct facet_cell){row, column, value, time}, true, err);
}

enum facet_code facet_delete(struct facet_client *client, const char *table, struct facet_slice row,
                             struct facet_slice column, struct facet_error *err)
{
    struct call call;
    begin(&call, client, table);
    add_bytes(&call, "row", row);
    add_if_any(&call, "column", column);
    return finish(&call, "delete", NULL, NULL, err);
}

enum facet_code facet_increment(struct facet_client *client, const char *table,
                                struct facet_slice row, struct facet_slice column, int64_t by,
                                int64_t *value, struct facet_error *err)
{
    struct call call;
    begin(&call, client, table);
    add_bytes(&call, "row", row);
    add_bytes(&call, "column", column);
    add_if_set(&call, "by", &by);
    return finish(&call, "increment", "value", value, err);
}

static enum facet_code read_row(struct facet_client *client, const char *method, const char *table,
                                const struct facet_select *select, const struct receiver *to,
                                struct facet_error *err)
{
    struct call call;
    begin(&call, client, table);
    add_bytes(&call, "row", to->row);
    add_select(&call, select);
    return finish_pages(&call, method, to, err);
}

enum facet_code facet_get(struct facet_client *client, const char *table, struct facet_slice row,
                          const struct facet_select *select, facet_cell_callback each,
                          void *context, struct facet_error *err)
{
    return read_row(client, "get", table, select,
                    &(struct receiver){each, .context = context, .row = row}, err);
}

enum facet_code facet_history_page(struct facet_client *client, const char *table,
                                   struct facet_slice row, const struct facet_select *select,
                                   struct facet_page *page, facet_cell_callback each, void *context,
                                   struct facet_error *err)
{
    return read_row(client, "history", table, select,
                    &(struct receiver){each, .context = context, .row = row, .page = page}, err);
}

enum facet_code facet_history(struct facet_client *client, const char *table,
                              struct facet_slice row, const struct facet_select *select,
                              facet_cell_callback each, void *context, struct facet_error *err)
{
    return facet_history_page(client, table, row, select, NULL, each, context, err);
}

enum facet_code facet_scan_page(struct facet_client *client, const char *table,
                                const struct facet_range *range, const struct facet_select *select,
                                struct facet_page *page, facet_cell_callback each, void *context,
                                struct facet_error *err)
{
    struct call call;
    begin(&call, client, table);
    if (range != NULL) {
        add_if_any(&call, "start", range->start);
        add_if_any(&call, "stop", range->stop);
        add_if_any(&call, "prefix", range->prefix);
        add_if_set(&call, "limit", range->limit != 0 && page == NULL ? &range->limit : NULL);
        wire_bool(wire_key(&call.params, "reverse"), range->reverse);
    }
    add_select(&call, select);
    return finish_pages(&call, "scan", &(struct receiver){each, .context = context, .page = page},
                        err);
}

enum facet_code facet_scan(struct facet_client *client, const char *table,
                           const struct facet_range *range, const struct facet_select *select,
                           facet_cell_callback each, void *context, struct facet_error *err)
{
    return facet_scan_page(client, table, range, select, NULL, each, context, err);
}

enum facet_code facet_find_with(struct facet_client *client, const char *table,
                                const struct facet_query *query, struct facet_page *page,
                                facet_key_callback each, void *context, struct facet_error *err)
{
    struct call call;
    begin(&call, client, table);
    add_query(&call, query);
    return finish_pages(&call, "find", &(struct receiver){.each_key = each, context, .page = page},
                        err);
}

enum facet_code facet_find(struct facet_client *client, const char *table, const char *query,
                           facet_key_callback each, void *context, struct facet_error *err)
{
    return facet_find_with(client, table, &(struct facet_query){.text = query}, NULL, each, context,
                           err);
}

enum facet_code facet_count_with(struct facet_client *client, const char *table,
                                 const struct facet_query *query, int64_t *count,
                                 struct facet_error *err)
{
    struct call call;
    begin(&call, client, table);
    add_query(&call, query);
    return finish(&call, "count", "count", count, err);
}

enum facet_code facet_count(struct facet_client *client, const char *table, const char *query,
                            int64_t *count, struct facet_error *err)
{
    return facet_count_with(client, table, &(struct facet_query){.text = query}, count, err);
}
