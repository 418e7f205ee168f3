/* The store's list of merges, in commit order, so that erasing a row also reaches what is left of
 * the rows that were merged into it. */
#ifndef PROFILE_MAINTENANCE_MERGE_LOG_H
#define PROFILE_MAINTENANCE_MERGE_LOG_H

#include "profile/write/edit.h"

/* Adds an entry in the merge's own commit. */
enum facet_code merge_log_add(struct profile_edit *source, const struct profile_edit *target,
                              int64_t held_before, struct facet_error *err);

struct merge_log_entry {
    struct facet_slice key; /* In the meta space. */
    struct profile_row_name source, target;
    struct profile_log_ends ends; /* Of the source table's logs, just after the merge. */
    int64_t time;
    int64_t held_before; /* All that the source held was dated earlier, or else after the merge. */
};

/* For a merge that has taken several commits, once its source is deleted. The entry's `ends` are
 * taken from the source's table, unless that is NULL. None of the source's records there is dated
 * after `deleted_by`. */
void merge_log_stage(struct profile_txn *txn, uint64_t number, const struct profile_table *table,
                     int64_t deleted_by, struct merge_log_entry entry);

/* Shows every entry, newest first. Each is valid during the call. */
enum facet_code merge_log_visit(const struct profile_view *view,
                                void (*visit)(void *context, const struct merge_log_entry *entry),
                                void *context, struct facet_error *err);

/* The same for the merges that have led to this row, through any chain. What a key took in before
 * it was given to another row is not among them. */
enum facet_code merge_log_visit_into(const struct profile_view *view, struct profile_row_name row,
                                     void (*visit)(void *context,
                                                   const struct merge_log_entry *entry),
                                     void *context, struct facet_error *err);

#endif
