/* The calls of HBase's Thrift 1 service. */
#ifndef RPC_THRIFT_CALLS_H
#define RPC_THRIFT_CALLS_H

#include "rpc/thrift/session.h"

/* Every call may throw IOError. These are the ids of the exceptions in a reply. */
enum thrift_throws {
    THROWS_IO_ERROR = 1,
    THROWS_ILLEGAL_ARGUMENT = 2,
    THROWS_ALREADY_EXISTS = 3,
};

struct thrift_call {
    const char *name;
    /* Reads the session's arguments, and writes what the call returns, if anything. */
    enum facet_code (*run)(struct thrift_session *session, struct facet_error *err);
    struct thrift_signature signature;
    enum thrift_throws last_exception; /* It may throw this one and those before it. */
};

/* The signature of a call that takes a table first and attributes last. */
// clang-format off
#define ON_TABLE(...) {{ARG_TABLE, __VA_ARGS__, ARG_ATTRIBUTES}}
// clang-format on

/* Each ends with a zeroed row. */
extern const struct thrift_call thrift_table_calls[], thrift_read_calls[], thrift_write_calls[],
    thrift_scanner_calls[];

/* Runs the call, and leaves the whole answer in the session's reply. */
void thrift_answer(struct thrift_session *session, const struct thrift_message *message);

/* The same for a message that cannot be run, or could not be read. */
void thrift_refuse(struct thrift_session *session, const struct thrift_message *message,
                   const struct facet_error *cause);

void thrift_close_scanners(struct thrift_session *session);

#endif
