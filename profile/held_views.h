/* Views that are kept open between the pages of one read. They keep deleted data on disk, so there
 * are few, an idle one ends, and an erasure ends them all. */
#ifndef PROFILE_HELD_VIEWS_H
#define PROFILE_HELD_VIEWS_H

#include "profile/view.h"

enum {
    MAX_HELD_VIEWS = 128,
    HELD_VIEW_IDLE_MS = 10 * 60 * 1000,
};

/* Keeps the view's snapshot and returns its id. With no room, the least recently used one ends, but
 * a `precious` one only for another that is. Without ENGINE_SNAPSHOTS it keeps a precious view's
 * pin, if that has one, and otherwise returns 0. */
uint64_t profile_view_hold(const struct profile_view *view, bool precious);

/* Opens a view like the one that was held. False if it has ended. */
bool profile_view_resume(struct profile_db *db, uint64_t id, struct profile_view *view);

/* Without ENGINE_SNAPSHOTS that is always false. Instead a new view, before it pins the table, can
 * be made to leave out the same merges as the one that was held. False if that has ended. */
bool profile_view_resume_pin(const struct profile_view *view, const struct profile_table *table,
                             uint64_t id);

void profile_view_let_go(struct profile_db *db, uint64_t id);

#endif
