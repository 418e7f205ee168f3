/* The store's own passes over cells: sweeping what has expired, and carrying out an alter. Both go
 * through the write path, so indexes and hooks see them. */
#ifndef PROFILE_MAINTENANCE_UPKEEP_H
#define PROFILE_MAINTENANCE_UPKEEP_H

#include "profile/db.h"

enum upkeep_scope {
    UPKEEP_DUE,          /* The columns that hold an expired version. */
    UPKEEP_EVERY_COLUMN, /* Also moves values between tiers, or empties a family being dropped. */
};

/* upkeep.c: brings a family's stored columns in line with its settings. */
enum facet_code upkeep_family(struct profile_db *db, struct facet_slice table,
                              struct facet_slice family, enum upkeep_scope scope,
                              struct facet_error *err);

/* sweeper.c */
enum facet_code upkeep_start_sweeper(struct profile_db *db, int64_t interval_ms,
                                     struct facet_error *err);
void upkeep_stop_sweeper(struct profile_db *db);
bool upkeep_is_stopping(const struct profile_db *db);
bool upkeep_is_sweeper(void); /* Of the calling thread. */

/* alter.c: finishes the alters that were cut short, and logs those it cannot. */
void upkeep_resume_alters(struct profile_db *db);

#endif
