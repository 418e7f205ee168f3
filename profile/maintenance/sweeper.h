/* The thread that frees expired cells. Reads and counts never wait for it. */
#ifndef PROFILE_MAINTENANCE_SWEEPER_H
#define PROFILE_MAINTENANCE_SWEEPER_H

#include "profile/db.h"

/* Has the store's `sweeper` call profile_sweep, on one server at a time. */
enum facet_code sweeper_start(struct profile_db *db, int64_t interval_ms, struct facet_error *err);

/* Whether the store is closing, for an observer whose sweep may be long. */
bool sweeper_is_stopping(const struct profile_db *db);

#endif
