/* Creating, rebuilding and dropping indexes while writes go on. Wait for a job with jobs_wait. */
#ifndef INDEX_BUILD_BUILD_H
#define INDEX_BUILD_BUILD_H

#include "index/definition.h"
#include "profile/jobs/job.h"

/* Reports `rows`, `entries`, `unparsed`, and the first of those as `examples`. */
extern const struct job_type index_build_job;

/* On an empty table the index is ready when this returns. `rate` is as in struct job_request. */
enum facet_code index_create(struct jobs *jobs, struct facet_slice table, struct facet_slice name,
                             const struct index_spec *spec, int64_t rate, int64_t *job,
                             struct facet_error *err);

/* The old entries answer until the new ones replace them, all at once. */
enum facet_code index_rebuild(struct jobs *jobs, struct facet_slice table, struct facet_slice name,
                              int64_t rate, int64_t *job, struct facet_error *err);

/* The index's jobs end as cancelled. */
enum facet_code index_drop(struct profile_db *db, struct facet_slice table, struct facet_slice name,
                           struct facet_error *err);

#endif
