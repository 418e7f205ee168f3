/* A table's change feed: what each commit did to each row, stored by that same commit.
 * docs/guides/feed.md gives its meaning, and feed_record.h its bytes. */
#ifndef COPROC_FEED_FEED_H
#define COPROC_FEED_FEED_H

#include "profile/write/edit.h"

enum {
    MAX_FEED_RETENTION_SECONDS = 10 * 365 * 24 * 3600
};

struct feed {
    struct profile_space *records;
    int64_t retention_seconds;
};

struct profile_observer feed_observer(void);

/* Starts the feed, or changes its retention. */
enum facet_code feed_enable(struct profile_db *db, struct facet_slice table,
                            int64_t retention_seconds, struct facet_error *err);

/* Its records go too. Succeeds if there is no feed. */
enum facet_code feed_disable(struct profile_db *db, struct facet_slice table,
                             struct facet_error *err);

/* False if the table has none. */
bool feed_of(const struct profile_table *table, struct feed *feed);

#endif
