/* The upkeep of stored bitmaps (index/chunks.h), away from the write path. */
#ifndef INDEX_BUILD_FOLD_H
#define INDEX_BUILD_FOLD_H

#include "index/bitmaps.h"
#include "index/definition.h"
#include "profile/jobs/job.h"

/* For the sweeper: does what is due for each of the table's indexes. */
enum facet_code index_fold_due(struct index_bitmaps *bitmaps, struct profile_db *db,
                               struct facet_slice table, struct facet_error *err);

/* Folds an index's whole journal. Its space then names no value or row that had gone before. */
enum facet_code index_fold_all(struct index_bitmaps *bitmaps, struct profile_db *db,
                               struct facet_slice table, struct facet_slice index,
                               struct facet_error *err);

/* Lists, in `arena`, the values whose stored bitmaps differ from their entries. An empty value
 * stands for damage that belongs to none. With `repair_in`, discards them there and on disk. */
enum facet_code index_verify_chunks(struct job *job, const struct job_view *view,
                                    struct index_bitmaps *repair_in, struct arena *arena,
                                    struct facet_slice **wrong, size_t *count,
                                    struct facet_error *err);

#endif
