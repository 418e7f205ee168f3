/* Writing a plugin: code that runs inside the server, beside the data. docs/guides/coprocessors.md
 * is the guide.
 *
 * A plugin is a shared object that defines `facet_plugin`. It links against nothing of Facet's: it
 * shares the types of facet.h, and reaches the server through the functions of `facet_host`. */
#ifndef FACET_COPROC_H
#define FACET_COPROC_H

#include "facet.h"

/* A server refuses a plugin that was built for a later version than its own. */
#define FACET_COPROC_VERSION 2

/* Something that happened to a row. A change that changed nothing is not shown. */
struct facet_change {
    enum facet_change_kind {
        FACET_CHANGE_PUT, /* Also an increment or append, with the resulting value. */
        FACET_CHANGE_DELETE,
        FACET_CHANGE_EXPIRE, /* Shown to `after` only. */
    } kind;
    struct facet_slice column; /* "family:qualifier" */
    struct facet_slice value;  /* Of a put. */
    int64_t time, max_time;    /* A put's time twice, or the range that versions went from. */
};

/* One call of a plugin. It and all that it points to are valid until the callback returns. */
struct facet_hook_call {
    const struct facet_host *host;
    void *state; /* What `open` stored here. */
    const char *table;

    /* In the order declared, each followed by a zero byte. The hook's last until `close`. */
    const struct facet_slice *arguments;
    const struct facet_slice *endpoint_arguments;

    /* For `before` and `after`. */
    struct facet_slice row;
    const struct facet_change *changes;
    size_t change_count;
    bool backfill; /* The changes are cells that were there already, and may come twice. */
};

/* Once one of these has failed, the call fails with that message, whatever the callback returns. */
struct facet_host {
    /* Fails the call, which in `before` is a veto. Returns FACET_REFUSED. */
    enum facet_code (*refuse)(struct facet_hook_call *call, const char *format, ...)
        __attribute__((format(printf, 2, 3)));

    /* Not in `open`: read any table as it was committed at one moment. `select` may be NULL. A
     * NULL or empty query matches every row. */
    enum facet_code (*get)(struct facet_hook_call *call, const char *table, struct facet_slice row,
                           const struct facet_select *select, facet_cell_callback callback,
                           void *context);
    enum facet_code (*find)(struct facet_hook_call *call, const char *table, const char *query,
                            facet_key_callback callback, void *context);

    /* Only in `before`: a column's current version without the mutation, and with it and all that
     * hooks have added. The value's pointer is NULL if the column is absent. */
    enum facet_code (*old_cell)(struct facet_hook_call *call, struct facet_slice column,
                                struct facet_cell *cell);
    enum facet_code (*new_cell)(struct facet_hook_call *call, struct facet_slice column,
                                struct facet_cell *cell);

    /* Only in `before`: add a change to the same row and commit. The bytes are copied. Without a
     * time, the server picks one for a put, and a removal takes every version. */
    enum facet_code (*put)(struct facet_hook_call *call, struct facet_slice column,
                           struct facet_slice value, const int64_t *time);
    enum facet_code (*remove)(struct facet_hook_call *call, struct facet_slice column,
                              const int64_t *time);

    /* Only in an endpoint: adds a pair to its answer. The bytes are copied. */
    enum facet_code (*reply)(struct facet_hook_call *call, struct facet_slice name,
                             struct facet_slice value);

    /* Since version 2: `find`, with a value for each ? of the query. */
    enum facet_code (*find_with)(struct facet_hook_call *call, const char *table,
                                 const struct facet_query *query, facet_key_callback callback,
                                 void *context);
};

/* Lists of these end with a zeroed row. An argument that is not listed is refused. */
struct facet_parameter {
    const char *name;     /* Matched whatever its case. */
    const char *fallback; /* NULL: the argument is required. */
};

struct facet_endpoint {
    const char *name;
    enum facet_code (*run)(struct facet_hook_call *call);
    const struct facet_parameter *parameters;
};

/* Everything but the version may be NULL. Between `open` and `close`, many threads call at once. */
struct facet_plugin {
    uint32_t version; /* FACET_COPROC_VERSION */
    const struct facet_parameter *parameters;

    /* For each hook, when it is attached and when the server starts. `close` follows only an
     * `open` that succeeded. */
    enum facet_code (*open)(struct facet_hook_call *call);
    void (*close)(void *state);

    /* With the row locked, before a mutation commits. A failure leaves nothing written. It may run
     * more than once for one mutation, so it must have no effect except through the host. */
    enum facet_code (*before)(struct facet_hook_call *call);

    /* Once for each row that a commit changed, when it is synced and reads show it. */
    void (*after)(struct facet_hook_call *call);

    const struct facet_endpoint *endpoints;
};

FACET_API extern const struct facet_plugin facet_plugin;

#endif
