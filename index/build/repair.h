/* Making single entries agree with their rows, under the rows' locks. It is right whatever was
 * stored and whatever writers do, provided that they keep the same space. */
#ifndef INDEX_BUILD_REPAIR_H
#define INDEX_BUILD_REPAIR_H

#include "index/bitmaps.h"
#include "index/definition.h"
#include "profile/jobs/job.h"

enum {
    INDEX_REPAIR_BATCH = 64 /* Rows locked at once. */
};

struct index_repairer {
    const struct job_view *of;     /* Names the index. */
    size_t space;                  /* INDEX_READY_SPACE or INDEX_BUILDING_SPACE. */
    struct index_bitmaps *bitmaps; /* For the ready space. */
    uint64_t repaired;

    struct facet_slice keys[INDEX_REPAIR_BATCH];
    size_t key_count;
    struct arena arena;
};

/* Repairs the entry now or with the rest of its batch. */
enum facet_code index_repairer_add(struct index_repairer *repairer, struct facet_slice key,
                                   struct facet_error *err);

/* Repairs the last batch unless `rc` is a failure, which it then returns, and frees the rest. */
enum facet_code index_repairer_finish(struct index_repairer *repairer, enum facet_code rc,
                                      struct facet_error *err);

#endif
