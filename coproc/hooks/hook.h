/* A plugin opened for one table, with its arguments. A table gets a new definition at every schema
 * change, so definitions share their hooks, and a plugin's state lasts while it is attached.
 *
 * The attachment's config is {"plugin": NAME, "arguments": {NAME: TEXT, ...}}, with
 * "server_rights": true if it was attached so. */
#ifndef COPROC_HOOKS_HOOK_H
#define COPROC_HOOKS_HOOK_H

#include "coproc/hooks/plugin.h"

#define HOOK_KIND "hook"

struct hook {
    const char *table, *name, *plugin_name;
    const struct plugin_argument *given; /* As they were written. */
    size_t given_count;
    bool server_rights; /* It may read every table, whoever caused the call. */
    struct index_bitmaps *bitmaps;

    struct facet_error failure; /* Unless its code is FACET_OK, the three below are unset. */
    struct plugin plugin;
    const struct facet_slice *arguments;
    void *state;

    /* For the list of open hooks, under its lock. */
    struct hook *next;
    size_t holders;
    json_t *identity;
    struct arena arena;
};

/* The open hooks of one store. */
struct hooks;

/* `folder` is copied, and may be NULL. */
struct hooks *hooks_new(const char *folder, struct index_bitmaps *bitmaps);

/* Every hook has been released. Accepts NULL. */
void hooks_free(struct hooks *hooks);

enum facet_code hook_write_config(struct facet_slice plugin, const struct plugin_argument *given,
                                  size_t count, json_t *config, struct facet_error *err);

/* Never NULL: a hook that cannot be opened carries its failure, and is tried anew each time. */
struct hook *hook_acquire(struct hooks *hooks, struct facet_slice table, struct facet_slice name,
                          const json_t *config);

/* Accepts NULL. */
void hook_release(struct hooks *hooks, struct hook *hook);

/* FACET_REFUSED, saying why and what to do, if the hook could not be opened. */
enum facet_code hook_require_open(const struct hook *hook, struct facet_error *err);

/* The table's next hook, in the order they run, or NULL; start *position at 0. The attachment's
 * state is its struct hook. */
const struct profile_attachment *hook_next(const struct profile_table *table, size_t *position);

/* FACET_NOT_FOUND lists the hooks that there are. */
enum facet_code hook_find(const struct profile_table *table, struct facet_slice name,
                          const struct hook **hook, struct facet_error *err);

#endif
