/* The audit log: a line of JSON before and after each call that needs an administrator. */
#ifndef RPC_ACCESS_AUDIT_H
#define RPC_ACCESS_AUDIT_H

#include "rpc/access/token_file.h"
#include "rpc/config.h"

struct audit;

/* Borrows the configuration, and touches no file yet. */
struct audit *audit_new(const struct rpc_config *config);
void audit_free(struct audit *audit);

/* For the start: makes the log and its key if they are missing, and fails if it cannot. */
enum facet_code audit_prepare(struct audit *audit, struct facet_error *err);

struct audit_call {
    const struct rpc_request *request;
    const struct rpc_method *method;
    const struct token *token; /* NULL on a server without tokens. */
    int64_t number;            /* Set by the first line, and pairs the second with it. */
};

/* Only for a call that was admitted, whose parameters have been checked. A line that cannot be
 * written goes to the server's log, so that a full disk does not stop the call that frees it. */
void audit_start(struct audit *audit, struct audit_call *call);

/* Also for a call that never started. */
void audit_end(struct audit *audit, struct audit_call *call, enum facet_code outcome);

#endif
