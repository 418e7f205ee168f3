/* Making single entries agree with their rows, under the rows' locks. It is right whatever was
 * stored and whatever writers do, provided that they keep the same space. */
#ifndef INDEX_BUILD_SETTLE_H
#define INDEX_BUILD_SETTLE_H

#include "index/bitmaps.h"
#include "index/definition.h"
#include "profile/jobs/job.h"

enum {
    INDEX_SETTLE_BATCH = 64 /* Rows locked at once. */
};

struct index_settler {
    const struct job_view *of;     /* Names the index. */
    size_t space;                  /* INDEX_READY_SPACE or INDEX_BUILDING_SPACE. */
    struct index_bitmaps *bitmaps; /* For the ready space. */
    uint64_t settled;

    struct facet_slice keys[INDEX_SETTLE_BATCH];
    size_t key_count;
    struct arena arena;
};

/* Settles the entry now or with the rest of its batch. */
enum facet_code index_settler_add(struct index_settler *settler, struct facet_slice key,
                                  struct facet_error *err);

/* Settles the last batch unless `rc` is a failure, which it then returns, and frees the rest. */
enum facet_code index_settler_finish(struct index_settler *settler, enum facet_code rc,
                                     struct facet_error *err);

#endif
