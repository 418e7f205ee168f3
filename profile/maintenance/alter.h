/* Altering a table's families. The new settings are published with marks, and every read follows
 * them at once. A job then brings the stored cells in line, and clears the marks. */
#ifndef PROFILE_MAINTENANCE_ALTER_H
#define PROFILE_MAINTENANCE_ALTER_H

#include "profile/jobs/job.h"

/* The name of the job, and of the attachment that it holds. It reports `removed`. */
#define ALTER_JOB "alter"

/* Adds, changes and drops families, after any earlier alter of the table has ended. Returns once
 * the stored cells follow the new settings, with the count of the versions that it removed. */
enum facet_code profile_alter_table(struct jobs *jobs, struct facet_slice table,
                                    const struct profile_family_spec *families, size_t count,
                                    uint64_t *removed, struct facet_error *err);

/* Goes on, in the background, with the alters that were cut short or cancelled. */
enum facet_code profile_resume_alters(struct jobs *jobs, struct facet_error *err);

#endif
