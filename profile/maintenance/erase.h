/* Erasing rows: deleting them, and then removing their bytes from the data directory. */
#ifndef PROFILE_MAINTENANCE_ERASE_H
#define PROFILE_MAINTENANCE_ERASE_H

#include "profile/jobs/job.h"

/* Works on a disabled table too, and on rows that were deleted earlier or never existed, so after
 * a failure it can be repeated. Sets versions[i] to the count of live versions that rows[i] had.
 * The calling thread must have no view open. */
enum facet_code profile_erase(struct jobs *jobs, struct facet_slice table,
                              const struct facet_slice *rows, size_t count, uint64_t *versions,
                              struct facet_error *err);

#endif
