/* The server's side of one call into a plugin: the functions of struct facet_host. */
#ifndef COPROC_HOOKS_HOOK_CALL_H
#define COPROC_HOOKS_HOOK_CALL_H

#include "coproc/hooks/hook.h"
#include "profile/write/edit.h"

struct hook_answer {
    struct arena *arena;
    struct plugin_argument *pairs;
    size_t count, bytes;
};

struct hook_call {
    struct facet_hook_call shown; /* First, so that the host finds the rest from it. */
    const struct hook *hook;
    struct facet_error *err;
    enum facet_code failure; /* The first, whose message is in `err`. */

    /* Each opens the host's functions that need it. */
    const struct profile_view *view;
    struct profile_edit *edit;
    struct hook_answer *answer;
};

void hook_call_init(struct hook_call *call, const struct hook *hook, struct facet_error *err);

/* The call's outcome, given what the plugin returned. Every failure but one of storage or of a
 * limit is FACET_REFUSED, so that a client cannot take it for a fault of its own request. */
enum facet_code hook_call_end(const struct hook_call *call, enum facet_code returned);

/* Shows the changes to the hook's `before`, if it has one and there are any. */
enum facet_code hook_call_before(const struct hook *hook, struct profile_edit *edit,
                                 const struct facet_change *changes, size_t count, bool backfill,
                                 struct facet_error *err);

/* Fills `answer`, of which only the arena is set. */
enum facet_code hook_call_endpoint(const struct hook *hook, const struct profile_view *view,
                                   struct facet_slice endpoint, const struct plugin_argument *given,
                                   size_t count, struct hook_answer *answer,
                                   struct facet_error *err);

#endif
