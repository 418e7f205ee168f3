/* The calls of libfacet that spare their users msgpack and cursors. */
#include "rpc/client/client.h"

#include "base/error.h"
#include "rpc/wire.h"

/* Lives on its function's stack rather than in the client, so that callbacks may call too. */
struct call {
    struct facet_client *client;
    struct buffer bytes;
    struct wire_list params;
};

struct receiver {
    facet_cell_callback each_cell;
    facet_key_callback each_key;
    void *context;
    struct facet_slice row; /* Of a history. */
    bool wants_keys;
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
    for (size_t i = 0; i < cells.size; i++) {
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
    msgpack_object_array items = wire_get_array(page, to->wants_keys ? "keys" : "rows");
    for (const msgpack_object *item = items.ptr; items.size > 0; item++, items.size--) {
        if (!(to->wants_keys ? to->each_key(to->context, wire_as_bytes(item))
                             : deliver_cells(to, wire_get_bytes(item, "row"), item))) {
            return false;
        }
    }
    return to->wants_keys || deliver_cells(to, to->row, page);
}

static enum facet_code finish_pages(struct call *call, const char *method,
                                    const struct receiver *to, struct facet_error *err)
{
    struct facet_client *client = call->client;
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
        more = rc == FACET_OK && deliver(to, &page.data) && cursor != NULL;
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

enum facet_code facet_history(struct facet_client *client, const char *table,
                              struct facet_slice row, const struct facet_select *select,
                              facet_cell_callback each, void *context, struct facet_error *err)
{
    return read_row(client, "history", table, select,
                    &(struct receiver){each, .context = context, .row = row}, err);
}

enum facet_code facet_scan(struct facet_client *client, const char *table,
                           const struct facet_range *range, const struct facet_select *select,
                           facet_cell_callback each, void *context, struct facet_error *err)
{
    struct call call;
    begin(&call, client, table);
    if (range != NULL) {
        add_if_any(&call, "start", range->start);
        add_if_any(&call, "stop", range->stop);
        add_if_any(&call, "prefix", range->prefix);
        add_if_set(&call, "limit", range->limit != 0 ? &range->limit : NULL);
        wire_bool(wire_key(&call.params, "reverse"), range->reverse);
    }
    add_select(&call, select);
    return finish_pages(&call, "scan", &(struct receiver){each, .context = context}, err);
}

enum facet_code facet_find(struct facet_client *client, const char *table, const char *query,
                           facet_key_callback each, void *context, struct facet_error *err)
{
    struct call call;
    begin(&call, client, table);
    add_bytes(&call, "query", slice_of(query));
    return finish_pages(&call, "find",
                        &(struct receiver){.each_key = each, context, .wants_keys = true}, err);
}

enum facet_code facet_count(struct facet_client *client, const char *table, const char *query,
                            int64_t *count, struct facet_error *err)
{
    struct call call;
    begin(&call, client, table);
    if (query != NULL) {
        add_bytes(&call, "query", slice_of(query));
    }
    return finish(&call, "count", "count", count, err);
}
