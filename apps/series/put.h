/* Storing points. A series has one value for a time, and the last to arrive is it. */
#ifndef APPS_SERIES_PUT_H
#define APPS_SERIES_PUT_H

#include "apps/series/point.h"
#include "base/arena.h"
#include "profile/db.h"

enum series_effect {
    SERIES_ADDED,
    SERIES_REPLACED, /* The series had another value at that time. */
    SERIES_UNCHANGED,
    SERIES_TOO_OLD, /* For the family's TTL. */
};

struct series_put {
    struct series_point point; /* Checked. */
    enum series_effect effect;
    const struct facet_error
        *error; /* Why it was not stored. If set beforehand, it is not tried. */
};

/* Stores each point by itself, and makes the two tables if they are absent. Fails as a whole only
 * for a fault of the tables or of storage, and then some points may have been stored. */
enum facet_code series_put_all(struct profile_db *db, struct series_put *puts, size_t count,
                               struct arena *arena, struct facet_error *err);

#endif
