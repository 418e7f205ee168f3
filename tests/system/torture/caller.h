/* A connection to the server under test, for one thread. */
#ifndef TESTS_SYSTEM_TORTURE_CALLER_H
#define TESTS_SYSTEM_TORTURE_CALLER_H

#include "facet.h"
#include "rpc/wire/wire.h"

/* Starts zeroed. */
struct caller {
    struct facet_client *client;
    struct buffer request;
    struct wire_list params;
    msgpack_unpacked result; /* Of the last call that succeeded. */
    struct facet_error err;  /* Of the last call that failed. */
};

/* Leaves the former server, if any, for the one that runs now. */
void caller_connect(struct caller *caller);

/* Begins a request, with `table` unless that is NULL. */
struct wire_list *caller_begin(struct caller *caller, const char *table);
enum facet_code caller_send(struct caller *caller, const char *method);

/* Calls a method that takes an index and starts a job, and waits. The job is then the result. */
enum facet_code caller_run_job(struct caller *caller, const char *method, const char *table,
                               const char *index);
const msgpack_object *caller_job(const struct caller *caller);

/* NULL if a verification finds no difference; otherwise what is wrong. */
const char *caller_judge_index(struct caller *caller, const char *table, const char *index);

#endif
