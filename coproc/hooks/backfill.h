/* Applying a hook to the rows that were there before it. Wait for the job with jobs_wait. */
#ifndef COPROC_HOOKS_BACKFILL_H
#define COPROC_HOOKS_BACKFILL_H

#include "profile/jobs/job.h"

/* Reports `rows`, how many `changed`, how many the hook `refused`, and the `first_refusal`. */
extern const struct job_type backfill_job;

/* `rate` is as in struct job_request. */
enum facet_code backfill_start(struct jobs *jobs, struct facet_slice table, struct facet_slice hook,
                               int64_t rate, int64_t *job, struct facet_error *err);

#endif
