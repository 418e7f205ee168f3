/* Thrift clients wait for each answer, and a call may take many pages or wait for the disk, so a
 * thread for each connection is the plain way to hold up no other. */
#include "rpc/thrift/connection.h"

#include "base/error.h"
#include "rpc/thrift/calls.h"

enum {
    RECEIVE_BYTES = 16 * 1024,
};

/* The inbox grows with the bytes that have come, never with a length that they declare. */
static enum facet_code fill_inbox(void *context, struct facet_error *err)
{
    struct thrift_session *session = context;
    buffer_reserve(&session->inbox, RECEIVE_BYTES);
    CHECK(thrift_session_charge(session, err));
    return net_read(&session->net, session->inbox.size == 0 ? NET_IDLE : NET_RECEIVING)
               ? FACET_OK
               : error_set(err, FACET_UNAVAILABLE, "the connection has ended");
}

/* False once the connection is over. */
static bool serve_call(struct thrift_session *session)
{
    struct net_connection *net = &session->net;
    struct thrift_source source = {&session->inbox, fill_inbox, session,
                                   (size_t)net->service->config->max_request_bytes,
                                   "max_request_bytes"};
    struct thrift_message message;
    struct facet_error err;
    enum facet_code rc = thrift_read_message(&source, &message, &err);
    if (rc == FACET_OK && net->refusal != NULL) {
        rc = error_set(&err, FACET_BUSY, "%s", net->refusal);
    }
    if (rc == FACET_UNAVAILABLE) {
        return false;
    }
    if (rc == FACET_OK) {
        thrift_answer(session, &message);
        session->inbox.size -= message.size;
        memmove(session->inbox.data, session->inbox.data + message.size, session->inbox.size);
    } else {
        thrift_refuse(session, &message, &err);
        session->inbox.size = 0;
        net->last_words = true;
    }
    thrift_session_trim(session);
    bool sent = net_write(net);
    thrift_session_trim(session);
    return sent && !net->last_words;
}

static void converse(struct net_connection *net)
{
    while (!net->loop->stopping && serve_call((struct thrift_session *)net)) {
    }
}

static void start(struct net_connection *net)
{
    struct thrift_session *session = (struct thrift_session *)net;
    net->in = &session->inbox;
    net->out = &session->reply;
    session->caller = net_caller(net, net->local);
}

static void fini(struct net_connection *net)
{
    thrift_close_scanners((struct thrift_session *)net);
    thrift_session_fini((struct thrift_session *)net);
}

static enum facet_code locate(const struct rpc_config *config, struct rpc_address *address,
                              struct facet_error *err)
{
    if (*config->thrift == '\0') {
        return FACET_OK;
    }
    CHECK(rpc_address_parse(config->thrift, address, err));
    return rpc_address_pin(address, config->thrift_beyond_loopback, "thrift_beyond_loopback", err);
}

const struct net_protocol thrift_protocol = {
    .name = RPC_THRIFT,
    .schemes = {""},
    .connection_bytes = sizeof(struct thrift_session),
    .locate = locate,
    .start = start,
    .fini = fini,
    .converse = converse,
};
