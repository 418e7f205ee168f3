/* What the call that runs on this thread may read, and until when. It travels with the thread so
 * that it also binds code which knows nothing of callers, such as a plugin's endpoint. */
#ifndef BASE_SCOPE_H
#define BASE_SCOPE_H

#include "facet_types.h"

/* What a call's attempts have left in a cache, for the next attempt to go on from. */
struct scope_gain {
    bool made;    /* By the present attempt, which then does not count as a failure. */
    size_t bytes; /* Of them all. */
};

struct scope {
    enum facet_code (*check_table)(const void *context, struct facet_slice table,
                                   struct facet_error *err);
    /* May be NULL, and then allows it. */
    enum facet_code (*check_admin)(const void *context, struct facet_slice table,
                                   struct facet_error *err);
    const void *context;
    bool binds_tables;              /* Otherwise they are checked only for hooks. */
    int64_t started_us;             /* By clock_steady_us. */
    int64_t limit_ms;               /* 0: none. */
    bool (*has_left)(void *caller); /* May be NULL. A call whose caller has left is overdue. */
    void *caller;
    struct scope_gain *gain; /* NULL unless the call starts again after FACET_CONFLICT. */

    unsigned steps;
    int64_t asked_us; /* When `has_left` was, from the start. */
    bool overdue, abandoned;
};

/* Borrows it until the next call. With NULL, as at first, the thread is not bound. Returns the
 * one before. */
struct scope *scope_set(struct scope *scope);

enum facet_code scope_check_table(struct facet_slice table, struct facet_error *err);

/* Turns that check on or off, and returns what it was. */
bool scope_bind_tables(bool binds);

/* Whether the caller administers the table. This check is always on. */
enum facet_code scope_check_admin(struct facet_slice table, struct facet_error *err);

struct scope_gain *scope_gain(void);

/* Counts a step of storage, and now and then reads the clock. Once true, it stays so. */
bool scope_is_overdue(void);

/* The refusal for a thread that is overdue. */
enum facet_code scope_overdue_error(struct facet_error *err);

#endif
