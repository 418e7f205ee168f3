/* Proving an index against its rows in one view, while writes go on. */
#ifndef INDEX_BUILD_VERIFY_H
#define INDEX_BUILD_VERIFY_H

#include "index/bitmaps.h"
#include "profile/jobs/job.h"

/* Starts a job that reports `rows`, `entries`, `unparsed`, `missing`, `extra`, `stale` (entries
 * with a wrong row number, time or position, and wrong stored bitmaps), `repaired`, and the first
 * few as `examples`. */
enum facet_code index_verify(struct jobs *jobs, struct index_bitmaps *bitmaps,
                             struct facet_slice table, struct facet_slice name, bool repair,
                             int64_t rate, int64_t *job, struct facet_error *err);

#endif
