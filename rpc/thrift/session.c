#include "rpc/thrift/session.h"

#include "base/error.h"
#include "rpc/thrift/namespace.h"

#include <inttypes.h>

enum {
    SMALL_BYTES = 64 * 1024 /* A buffer up to this size is kept, and is not charged for. */
};

static int64_t charge_for(size_t bytes)
{
    return bytes > SMALL_BYTES ? (int64_t)bytes : 0;
}

enum facet_code thrift_session_charge(struct thrift_session *session, struct facet_error *err)
{
    const struct rpc_service *service = session->commons->service;
    int64_t charge = charge_for(session->inbox.capacity) + charge_for(session->reply.size) +
                     charge_for(session->scanner_bytes);
    int64_t growth = charge - session->charged_bytes;
    session->charged_bytes = charge;
    if (growth != 0) {
        service->metrics->transfer_bytes += growth;
    }
    if (growth > 0 && service->metrics->transfer_bytes > service->config->max_transfer_bytes) {
        return error_set(err, FACET_BUSY,
                         "no room for the call now; the limit max_transfer_bytes is %" PRId64,
                         service->config->max_transfer_bytes);
    }
    return FACET_OK;
}

static void trim(struct buffer *buffer)
{
    if (buffer->capacity > SMALL_BYTES) {
        struct buffer kept = {0};
        buffer_add(&kept, buffer_slice(buffer));
        buffer_fini(buffer);
        *buffer = kept;
    }
}

void thrift_session_trim(struct thrift_session *session)
{
    msgpack_unpacked_destroy(&session->unpacked);
    session->params.size = session->result.size = 0;
    trim(&session->params);
    trim(&session->result);
    trim(&session->inbox);
    if (session->reply.size <= SMALL_BYTES) {
        trim(&session->reply);
    }
    struct facet_error ignored; /* Nothing more is taken. */
    thrift_session_charge(session, &ignored);
}

void thrift_session_fini(struct thrift_session *session)
{
    msgpack_unpacked_destroy(&session->unpacked);
    buffer_fini(&session->inbox);
    buffer_fini(&session->reply);
    buffer_fini(&session->params);
    buffer_fini(&session->result);
    arena_fini(&session->arena);
    session->commons->service->metrics->transfer_bytes -= session->charged_bytes;
}

struct wire_list thrift_open_params(struct thrift_session *session)
{
    session->params.size = 0;
    struct wire_list params = wire_open_map(&session->params);
    struct thrift_value table = session->arguments[ARG_TABLE];
    if (thrift_given(table)) {
        wire_bytes(wire_key(&params, "table"), without_default_namespace(thrift_as_string(table)));
    }
    return params;
}

void thrift_pass_on(struct wire_list *params, const char *name, struct thrift_value argument)
{
    if (!thrift_given(argument)) {
        return;
    }
    struct buffer *out = wire_key(params, name);
    if (argument.type == THRIFT_LIST) {
        struct thrift_walk items = thrift_walk(argument);
        wire_array(out, items.left);
        for (struct thrift_value item; thrift_next(&items, &item);) {
            wire_bytes(out, thrift_as_string(item));
        }
    } else if (argument.type == THRIFT_STRING) {
        wire_bytes(out, thrift_as_string(argument));
    } else {
        wire_int(out, thrift_as_number(argument));
    }
}

enum facet_code thrift_dispatch(struct thrift_session *session, const char *method,
                                const msgpack_object **result, struct facet_error *err)
{
    msgpack_unpacked *unpacked = &session->unpacked;
    msgpack_unpacked_destroy(unpacked);
    CHECK(wire_parse(buffer_slice(&session->params), unpacked, err));
    struct rpc_request request = {session->caller, slice_of(method), &unpacked->data};
    session->result.size = 0;
    enum facet_code rc =
        rpc_dispatch(session->commons->service, &request, &session->arena, &session->result, err);
    arena_reset(&session->arena);
    msgpack_unpacked_destroy(unpacked);
    if (rc != FACET_OK || result == NULL) {
        return rc;
    }
    *result = &unpacked->data;
    return wire_parse_reply(buffer_slice(&session->result), unpacked, err);
}
