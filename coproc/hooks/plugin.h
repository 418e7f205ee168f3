/* Finding a plugin's code by its name, and matching arguments to what it declares. */
#ifndef COPROC_HOOKS_PLUGIN_H
#define COPROC_HOOKS_PLUGIN_H

#include "base/arena.h"
#include "facet_coproc.h"
#include "profile/view.h"

enum {
    MAX_HOOK_ARGUMENTS = 32
};

struct plugin {
    const struct facet_plugin *code;
    void *library; /* NULL for one that is built in. */

    /* A built-in plugin may hold its arguments against the schema when it is attached. */
    enum facet_code (*check)(const struct facet_slice *arguments, const struct profile_view *view,
                             const struct profile_table *table, struct facet_error *err);
};

/* A built-in plugin, or else the file NAME.so in `folder`, which is empty if there is none. */
enum facet_code plugin_load(const char *folder, struct facet_slice name, struct plugin *plugin,
                            struct facet_error *err);

/* Accepts a zeroed plugin. */
void plugin_unload(struct plugin *plugin);

struct plugin_argument {
    struct facet_slice name, value;
};

/* One value in `arena` for each parameter, in their order. `parameters` may be NULL. */
enum facet_code plugin_bind(const struct facet_parameter *parameters,
                            const struct plugin_argument *given, size_t count, struct arena *arena,
                            const struct facet_slice **values, struct facet_error *err);

#endif
