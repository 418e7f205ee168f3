/* Where a paged read goes on. Clients hold it, as an opaque cursor. */
#ifndef PROFILE_READ_POSITION_H
#define PROFILE_READ_POSITION_H

#include "profile/read/read.h"

/* Names the first entry that the pages so far have not visited. */
struct position {
    struct facet_slice row;
    struct profile_progress progress;

    bool inside_row; /* The rest is set. */
    uint64_t revision;
    struct facet_slice family, qualifier;
    struct profile_version version; /* Its time and tie. */
    uint64_t versions_seen;         /* Of this column; with none, the column starts afresh. */
};

struct facet_slice position_encode(const struct position *position, struct arena *arena);

/* An empty cursor gives a zeroed position. The result borrows from the cursor. */
enum facet_code position_decode(struct facet_slice cursor, struct position *position,
                                struct facet_error *err);

/* Sets the revision from the row as the view sees it. */
enum facet_code position_stamp(const struct profile_view *view, const struct profile_table *table,
                               struct position *position, struct arena *arena,
                               struct facet_error *err);

/* FACET_CONFLICT if the page is strict and the position is inside a row that has changed. */
enum facet_code position_check(const struct profile_view *view, const struct profile_table *table,
                               const struct position *position, const struct profile_page *page,
                               struct facet_error *err);

#endif
