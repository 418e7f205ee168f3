#include "rpc/thrift/session.h"

#include "base/error.h"
#include "rpc/net/account.h"
#include "rpc/thrift/namespace.h"

enum {
    KEPT_BYTES = 64 * 1024 /* A buffer up to this size is kept between calls. */
};

enum facet_code thrift_session_charge(struct thrift_session *session, struct facet_error *err)
{
    size_t held = net_if_large(session->inbox.capacity) + net_if_large(session->reply.size) +
                  net_if_large(session->scanner_bytes);
    return net_charge(&session->net, held) ? FACET_OK
                                           : net_no_room(session->net.service, "call", err);
}

static void trim(struct buffer *buffer)
{
    if (buffer->capacity > KEPT_BYTES) {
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
    if (session->reply.size <= KEPT_BYTES) {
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
        rpc_dispatch(session->net.service, &request, &session->arena, &session->result, err);
    arena_reset(&session->arena);
    msgpack_unpacked_destroy(unpacked);
    if (rc != FACET_OK || result == NULL) {
        return rc;
    }
    *result = &unpacked->data;
    return wire_parse_reply(buffer_slice(&session->result), unpacked, err);
}
