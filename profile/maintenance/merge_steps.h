/* A merge without ENGINE_MULTI_ROW_COMMITS. Its transaction edits both rows, as on any engine, and
 * then commits in steps:
 *
 *     1. List the merge in the meta space, where the sweeper looks.
 *     2. Mark the source, if it is as it was read. Now nobody else reads or writes it.
 *     3. Commit the target with a receipt, if it is as it was read. This decides the merge.
 *     4. With a receipt: delete the source, and make or pass on its aliases. Without: unmark it.
 *     5. Add it to the list of merges, and remove the receipt.
 *     6. Unlist it.
 *
 * Any server may take the last three, also while another does. Within one table, the commits of
 * steps 3 and 4 are a pair (engine/journal.h), so no write may change the target in between. */
#ifndef PROFILE_MAINTENANCE_MERGE_STEPS_H
#define PROFILE_MAINTENANCE_MERGE_STEPS_H

#include "profile/read/pending_merge.h"
#include "profile/write/edit.h"

/* Has the transaction commit in that way. The source's table must have the space for aliases. */
void merge_steps_stage(const struct profile_edit *source, const struct profile_edit *target,
                       bool alias, int64_t held_before);

/* Returns once it has ended, one way or the other. The thread must hold no row's lock. */
enum facet_code merge_steps_await(struct profile_db *db, const struct pending_merge *merge,
                                  struct facet_error *err);

enum merges_to_end {
    MERGES_OVERDUE, /* The decided ones, and those that their servers seem to have abandoned. */
    MERGES_ALL,
};

/* Ends pending merges. But for all, it reads nothing unless a table has been merged from. */
enum facet_code merge_steps_catch_up(struct profile_db *db, enum merges_to_end which,
                                     struct facet_error *err);

#endif
