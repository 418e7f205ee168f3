/* Without ENGINE_MULTI_ROW_COMMITS a merge takes several commits (maintenance/merge_steps.h). Until
 * the last, the annex of each of its rows describes it, and nobody else may use its source.
 *
 *     number (u64) | began | due | time | held_before | alias (byte)
 *     | for the source and the target: sized table | varint id of its rows space | sized row */
#ifndef PROFILE_READ_PENDING_MERGE_H
#define PROFILE_READ_PENDING_MERGE_H

#include "base/buffer.h"
#include "profile/engine/journal.h"
#include "profile/view.h"

enum {
    MERGE_LISTING_MS = 10000 /* A merge that takes longer to be listed starts again. */
};

struct merge_end {
    struct facet_slice table, row;
    uint64_t rows_id;
};

/* NULL if the table has been dropped or truncated. */
const struct profile_table *merge_end_table(const struct profile_view *view,
                                            const struct merge_end *end);

struct pending_merge {
    uint64_t number;    /* Its place in the list of merges. 0: there is none. */
    int64_t began, due; /* By the storage's clock. If it is overdue, anybody may call it off. */
    int64_t time, held_before; /* As in that list. */
    bool alias;
    struct merge_end source, target;
};

struct facet_slice pending_merge_encode(const struct pending_merge *merge, struct arena *arena);

/* Borrows from the bytes. */
enum facet_code pending_merge_decode(struct facet_slice bytes, struct pending_merge *merge,
                                     struct facet_error *err);

/* The one that a row takes part in. It lives in `arena`. */
enum facet_code pending_merge_get(const struct profile_view *view,
                                  const struct profile_table *table, struct facet_slice row,
                                  struct arena *arena, struct pending_merge *merge,
                                  struct facet_error *err);

/* FACET_CONFLICT if the row is the source of one, or with `as_target` takes any part. A transaction
 * then starts again by itself, once that merge has ended, and `arena` must be its own. For a read
 * it has ended already. */
enum facet_code pending_merge_check(const struct profile_view *view,
                                    const struct profile_table *table, struct facet_slice row,
                                    bool as_target, struct arena *arena, struct facet_error *err);

/* Its key in the meta space. */
struct facet_slice pending_merge_key(int64_t began, uint64_t number, struct arena *arena);

/* Those that are listed there, in `arena`. Unless `surely` is set, it reads nothing if no table has
 * been merged from, and leaves out those that were listed too late to go on. */
enum facet_code pending_merge_list(struct profile_db *db, bool surely, struct arena *arena,
                                   struct pending_merge **merges, size_t *count,
                                   struct facet_error *err);

/* For a struct engine_half_finder. */
enum facet_code pending_merge_find_halves(void *db, uint64_t rows, struct arena *arena,
                                          struct engine_half **halves, size_t *count,
                                          struct facet_error *err);

#endif
