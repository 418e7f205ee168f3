/* The method table that every protocol ends in. A method is a row of data: checks, roles, metrics
 * and the OpenAPI document all read it. docs/reference/protocol.md gives the parameters and
 * results. */
#ifndef RPC_METHOD_H
#define RPC_METHOD_H

#include "coproc/feed/read.h"
#include "coproc/store.h"
#include "profile/view.h"
#include "rpc/config.h"
#include "rpc/wire/wire.h"

/* A handler sees each in one form, to which rpc/convert.h brings the others. */
enum rpc_type {
    RPC_BYTES, /* str or bin */
    RPC_VALUE, /* The same, for a cell. */
    RPC_CELLS, /* A map from columns to such values. */
    RPC_INT,
    RPC_TIME,  /* An integer, in milliseconds. */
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
    bool audited; /* Its text is a name and never users' data, so the audit log may keep it. */
};

enum rpc_protocol {
    RPC_NNG,
    RPC_HTTP,
    RPC_THRIFT,
    RPC_TELNET, /* OpenTSDB's lines. */
    RPC_PROTOCOLS,
};

/* Lets a call wait for a feed's next record, without a thread. Its handler fills this in and sets
 * `asked`. The listener then drops the result, and makes the same call again when it is woken. */
struct rpc_wait {
    bool asked;
    struct feed_waiter waiter; /* Its deadline is 0 in a call's first run. */
    struct feed_cursor after;
};

struct rpc_caller {
    enum rpc_protocol protocol;
    bool loopback;                      /* On this machine: a loopback address or a Unix socket. */
    bool small_pages;                   /* It may drop a reply of more than 1 MiB. */
    struct facet_slice token;           /* Empty if none was sent. */
    bool (*has_left)(void *connection); /* May be NULL. */
    void *connection;
    struct rpc_wait *wait; /* NULL if its calls cannot wait. */
};

struct rpc_request {
    struct rpc_caller caller;
    struct facet_slice method;
    const msgpack_object *params; /* NULL for none. */
};

struct rpc_call {
    struct store *store;
    const msgpack_object *params; /* Already checked against the method's list; may be NULL. */
    struct facet_slice table;     /* The parameter of that name, if there is one. */
    struct facet_slice row;       /* See rpc_with_text(). */
    struct arena *arena;          /* Reset after the reply. */
    struct wire_list result;      /* An open map; dropped if the handler fails. */
    struct profile_view view;     /* See rpc_view(). */
    struct profile_txn *waiting;  /* For a handler that ends with profile_mutate_shared. */
    struct rpc_service *service;
    const struct rpc_config *config;
    const struct rpc_caller *caller;
    const struct token *token; /* NULL on a server without tokens. */
    bool audited; /* Set by a handler that needs no administrator, if this call was as grave. */
};

/* A view for the handler, which dispatch closes when that returns. */
struct profile_view *rpc_view(struct rpc_call *call);

enum rpc_role {
    RPC_READ,
    RPC_WRITE,
    RPC_ADMIN,
    RPC_LOCAL,  /* An administrator on the server's own machine: the call names a path there. */
    RPC_FOLLOW, /* Another server. This role includes no other, and no other includes it. */
};

#define RPC_EVERY_TABLE "*"
#define RPC_NO_TABLE ""

enum {
    RPC_QUICK_ROWS = 100
};

/* Lists of methods end with a zeroed row. */
struct rpc_method {
    const char *name;
    enum facet_code (*run)(struct rpc_call *call, struct facet_error *err);
    const struct rpc_param *params;
    enum rpc_role role;
    bool writes; /* Refused by a read-only server, and answered only after profile_sync. */
    const char *help;
    const char *result; /* Its members, as rpc/http/schema.h describes. NULL if it has none. */

    /* The role is needed on each table that a parameter `table` or `..._table` names, and on this
     * one. If neither names any, it is needed on every table. RPC_NO_TABLE leaves the rest to the
     * handler. */
    const char *role_table;

    /* Whether a call touches one row or a few, judged by its unchecked parameters. Such a read
     * takes the quick lane, and such a write may run on the thread that received it. All others
     * take the lane of their role. */
    bool (*is_quick)(const msgpack_object *params);

    bool unrepeatable; /* Though it only reads, clients must not send it again by themselves. */
    bool about_server; /* It shows nothing that a commit has changed. */

    unsigned needs;      /* A set of enum engine_capability. */
    const char *instead; /* What the refusal says on an engine that lacks one. */
};

#define RPC_NEEDS_LOG .needs = ENGINE_LOG, .instead = "its servers share one store already"

/* An `is_quick` for methods that always are. */
bool rpc_always(const msgpack_object *params);

/* Adds to the process's table. Call it before any thread starts. */
void rpc_methods_add(const struct rpc_method *methods);

/* NULL past the last method. */
const struct rpc_method *rpc_method_at(size_t position);

/* NULL if there is none. */
const struct rpc_method *rpc_method_find(struct facet_slice name);

/* As logs give it. */
const char *rpc_protocol_name(enum rpc_protocol protocol);

/* The types of what the next two write. */
#define RPC_ERROR "Fault={code:int name:text message:text}"
#define RPC_FAILURE "Failure={error:" RPC_ERROR "}"

/* Adds the member "error", which reports `err`. */
void rpc_add_error(struct wire_list *map, const struct facet_error *err);

/* Writes a map with only that member. */
void rpc_write_failure(struct buffer *out, const struct facet_error *err);

#endif
