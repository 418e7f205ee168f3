/* A tag in the tables that use it. Their indexes say which rows have it. */
#ifndef APPS_TAGS_USES_H
#define APPS_TAGS_USES_H

#include "apps/tags/rows.h"

/* Fails unless each use is a text index that is ready, on a table that is enabled. */
enum facet_code tag_uses_check(const struct profile_view *view, const struct tag_uses *uses,
                               struct facet_error *err);

/* From now on, writes of a tag that has a TAG_INTO go to that other tag. */
enum facet_code tag_uses_redirect(const struct catalogue *catalogue, const struct tag_uses *uses,
                                  struct facet_error *err);

/* Sets each use's count of live rows. */
enum facet_code tag_uses_count(const struct profile_view *view, struct tag_uses *uses,
                               struct facet_slice id, struct facet_error *err);

/* Taking a tag out of the rows of one use. */
struct tag_sweep {
    struct job *job;             /* Told of each row. */
    struct facet_slice id, into; /* Without `into`, its cells are removed. */
    int64_t work;                /* Rows and versions to deal with before pausing; counted down. */
    struct buffer after;         /* The last row done; empty at first and at the end. */
};

/* Adds what it does to the use's counts. */
enum facet_code tag_use_sweep(struct tag_use *use, struct tag_sweep *sweep,
                              struct facet_error *err);

#endif
