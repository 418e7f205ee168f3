/* Saved segments and their streams. docs/guides/segments.md gives their meaning, and
 * docs/internals/segments.md says how they are kept. */
#ifndef COPROC_SEGMENTS_SEGMENTS_H
#define COPROC_SEGMENTS_SEGMENTS_H

#include "coproc/feed/waits.h"
#include "index/bitmaps.h"
#include "profile/jobs/job.h"

struct segments;

struct segments *segments_new(struct index_bitmaps *bitmaps, struct feed_waits *waits);
struct profile_observer segments_observer(struct segments *segments);

/* Watches every table for writes that may change what a name in a segment stands for. */
struct profile_observer segments_names_observer(struct segments *segments);

/* Takes up the passes that a stop left undone. Without `threads`, what time and joined tables
 * change is recorded only by segments_catch_up. */
enum facet_code segments_start(struct segments *segments, struct jobs *jobs, bool threads,
                               struct facet_error *err);

/* Stop before the jobs are freed, and free after the store has closed. Both accept NULL. */
void segments_stop(struct segments *segments);
void segments_free(struct segments *segments);

/* Does the threads' work, and waits for passes, until every stream is up to date. */
enum facet_code segments_catch_up(struct segments *segments, struct facet_error *err);

struct segments_stats {
    uint64_t changes;  /* Enters and leaves that were recorded. */
    int64_t behind_ms; /* How long ago the changes that are now being recorded fell due. */
};

struct segments_stats segments_stats(const struct segments *segments);

#endif
