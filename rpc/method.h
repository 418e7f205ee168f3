/* The method table that every door ends in. A method is a row of data: checks, roles, metrics and
 * the OpenAPI document all read it. docs/reference/protocol.md gives the parameters and results. */
#ifndef RPC_METHOD_H
#define RPC_METHOD_H

#include "coproc/store.h"
#include "rpc/wire.h"

enum rpc_type {
    RPC_BYTES, /* str or bin */
    RPC_INT,
    RPC_FLOAT, /* Or an integer. */
    RPC_BOOL,
    RPC_MAP, /* Checked against `members`, if given. */
    RPC_ANY,
};

/* Lists of parameters end with a zeroed row. A parameter that is not listed is refused. */
struct rpc_param { // NOLINT(clang-analyzer-optin.performance.Padding): in the order that rows read
    const char *name;
    enum rpc_type type;
    const char *help;
    bool required;
    bool list; /* An array of the type. */
    const struct rpc_param *members;
};

struct rpc_call {
    struct store *store;
    const msgpack_object *params; /* Already checked against the method's list; may be NULL. */
    struct arena *arena;          /* Reset after the reply. */
    struct wire_list result;      /* An open map; dropped if the handler fails. */
};

enum rpc_role {
    RPC_READ,
    RPC_WRITE,
    RPC_ADMIN,
    RPC_LOCAL, /* An administrator on the server's own machine: the call names a path there. */
};

struct rpc_method {
    const char *name;
    enum facet_code (*run)(struct rpc_call *call, struct facet_error *err);
    const struct rpc_param *params;
    enum rpc_role role;
    bool writes; /* Refused by a read-only server, and answered only after profile_sync. */
    const char *help;
};

/* NULL past the last method. */
const struct rpc_method *rpc_method_at(size_t position);

/* NULL if there is none. */
const struct rpc_method *rpc_method_find(struct facet_slice name);

#endif
