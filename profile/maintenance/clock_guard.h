/* The store's time: the wall clock, except just after it leaps.
 *
 * A leap is a step of the wall clock against the steady one. For an hour the store goes on counting
 * by the steady clock, so a wrong clock that is mended in time expires nothing and dates nothing.
 * After that hour the store follows the wall clock again. */
#ifndef PROFILE_MAINTENANCE_CLOCK_GUARD_H
#define PROFILE_MAINTENANCE_CLOCK_GUARD_H

#include "profile/db.h"

/* Puts the guard in front of the store's clock, going on from what an earlier run saved. A test's
 * clock without a steady one gets no guard, and the functions below then do nothing. */
enum facet_code clock_guard_open(struct profile_db *db, struct facet_error *err);
void clock_guard_close(struct profile_db *db);

/* Stores what the next run needs, if that has changed. For one thread at a time; after a failure
 * the next call tries again. */
void clock_guard_save(struct profile_db *db);

/* Why nothing may be swept now, as a sentence for the administrator; NULL if all is well. */
const char *clock_guard_warning(struct profile_db *db);

#endif
