/* Reading a column's stored older versions. */
#ifndef PROFILE_READ_HISTORY_SPACE_H
#define PROFILE_READ_HISTORY_SPACE_H

#include "profile/record.h"
#include "profile/view.h"

struct column_address {
    const struct profile_family *family;
    struct facet_slice row, qualifier;
};

/* The versions from `newest` (its time and tie) back to `min_time`, both included. Narrow bounds
 * keep a read away from the tombstones of versions that were pushed out. */
struct version_range {
    struct profile_version newest;
    int64_t min_time;
    bool oldest_first;
};

struct profile_cursor history_space_open(const struct profile_view *view,
                                         const struct column_address *column,
                                         const struct version_range *range);

/* Walks a column newest first: its head, then the history space, which is opened only if needed. */
struct version_walk {
    const struct profile_view *view;
    struct column_address column;
    const struct profile_head *head;
    struct version_range range;
    struct profile_cursor history;
    bool past_head;
    /* While an alter has yet to trim the column to its VERSIONS: the oldest version that stays. */
    int64_t last_time;
    struct buffer last_tie;
    enum facet_code failure;
};

/* False at the end and on failure, which closing returns. *version is valid until the next call. */
bool version_walk_next(struct version_walk *walk, struct profile_version *version,
                       struct facet_error *err);
enum facet_code version_walk_close(struct version_walk *walk, enum facet_code rc,
                                   struct facet_error *err);

#endif
