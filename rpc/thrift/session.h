/* What one Thrift client has on the server, and how its calls reach the method table. */
#ifndef RPC_THRIFT_SESSION_H
#define RPC_THRIFT_SESSION_H

#include "rpc/dispatch/dispatch.h"
#include "rpc/net/connection.h"
#include "rpc/thrift/arguments.h"

/* Starts zeroed but for the first two. Serves one thread. */
struct thrift_session {
    struct net_connection net;
    struct rpc_caller caller;
    struct buffer inbox, reply;

    struct thrift_value arguments[THRIFT_ARGUMENTS]; /* Of the call that is running. */
    struct buffer params, result;                    /* Of the method that it calls, in msgpack. */
    msgpack_unpacked unpacked;
    struct arena arena;

    struct thrift_scanner *scanners; /* The one used last comes first. */
    size_t scanner_bytes;
};

/* Gives back the memory that a call needed, but for what is still in the inbox and the reply. */
void thrift_session_trim(struct thrift_session *session);

/* Its scanners are closed first. */
void thrift_session_fini(struct thrift_session *session);

/* Counts the session's memory against max_transfer_bytes; FACET_BUSY if it has grown past that. */
enum facet_code thrift_session_charge(struct thrift_session *session, struct facet_error *err);

/* Starts a method's parameters afresh, with the table of the call if it names one. */
struct wire_list thrift_open_params(struct thrift_session *session);

/* Adds an argument, if it was given, to a method's parameters. */
void thrift_pass_on(struct wire_list *params, const char *name, struct thrift_value argument);

/* Runs a method with the session's `params`. The result, if wanted, lasts until the next one. */
enum facet_code thrift_dispatch(struct thrift_session *session, const char *method,
                                const msgpack_object **result, struct facet_error *err);

/* Starts the value that the call returns, and yields where to write it. */
static inline struct buffer *thrift_return(struct thrift_session *session, enum thrift_type type)
{
    return thrift_field(&session->reply, 0, type);
}

#endif
