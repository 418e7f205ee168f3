/* What puts, deletes, VERSIONS and TTL do to one column's versions. Whatever goes is removed from
 * storage in the same commit, which is why no answer depends on compaction. */
#ifndef PROFILE_WRITE_COLUMN_H
#define PROFILE_WRITE_COLUMN_H

#include "profile/write/edit.h"

/* column.c */

/* Sets `head` from `stored`, less what has expired or exceeds VERSIONS. */
enum facet_code column_start(struct profile_edit *edit, struct profile_column *column,
                             struct facet_error *err);

/* `value` must last as long as the transaction. */
enum facet_code column_put(struct profile_edit *edit, struct profile_column *column, int64_t time,
                           struct facet_slice value, enum profile_effect *effect,
                           struct facet_error *err);

/* Looks for the version with the time and tie of *version, and fills in the rest of it. */
enum facet_code column_find(struct profile_edit *edit, struct profile_column *column,
                            struct profile_version *version, bool *found, struct facet_error *err);

/* Moves values to the tier that the family now asks for; sets *more if memory cut that short. */
enum facet_code column_retier(struct profile_edit *edit, struct profile_column *column, bool *more,
                              struct facet_error *err);

/* Stages the head and its expiry entry. False if the column is as it was. */
bool column_stage(struct profile_edit *edit, struct profile_column *column);

/* Compares a version's value with `value`, like slice_compare, keeping no blob in memory. */
enum facet_code column_compare_value(struct profile_edit *edit, const struct profile_column *column,
                                     const struct profile_version *version,
                                     struct facet_slice value, int *order, struct facet_error *err);
enum facet_code column_has_value(struct profile_edit *edit, const struct profile_column *column,
                                 const struct profile_version *version, struct facet_slice value,
                                 bool *equal, struct facet_error *err);

/* A copy that lasts as long as the transaction. */
struct profile_version column_keep_version(struct profile_edit *edit,
                                           const struct profile_version *version);

void column_remove_blob(struct profile_edit *edit, const struct profile_column *column,
                        const struct profile_version *version);

/* column_remove.c */

enum facet_code column_delete(struct profile_edit *edit, struct profile_column *column,
                              const struct profile_change *change, bool *removed,
                              struct facet_error *err);

/* Drops the oldest versions while they have expired or are too many. */
enum facet_code column_trim(struct profile_edit *edit, struct profile_column *column,
                            struct facet_error *err);

/* column_events.c */

/* The first millisecond from now at which the column has no event and would keep one. */
enum facet_code column_free_time(struct profile_edit *edit, struct profile_column *column,
                                 int64_t *time, struct facet_error *err);

/* Sets the tie of an event: that of the stored event with its time and value, if there is one. */
enum facet_code column_set_tie(struct profile_edit *edit, struct profile_column *column,
                               struct profile_version *event, struct facet_error *err);

#endif
