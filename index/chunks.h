/* The bitmaps of an index's common values as they are stored, so that the cache need not make them
 * from entries. An index that is large enough has a space for them:
 *
 *     'c' | encoded value | u32 chunk    the value's rows among 65,536 numbers (rowset_put_chunk)
 *     'h'                                struct chunks_head, as four varints
 *     'j' | u64 position                 a commit's changes: sized value | varint 2 * number +
 * added
 *
 * A write only appends to the journal, in its own commit. A value is stored if it has a chunk, and
 * its rows are then those of its chunks with the journal applied. To apply a change twice does no
 * harm, so the chunks may hold any part of the journal already, and a crash needs no recovery. */
#ifndef INDEX_CHUNKS_H
#define INDEX_CHUNKS_H

#include "index/definition.h"
#include "index/rowset.h"
#include "profile/write/txn.h"

enum {
    CHUNKS_FORGET = 0 /* In place of a row number: the value's chunks are not to be trusted. */
};

/* Positions count the changes that the journal has taken. Costs are in changes too. */
struct chunks_head {
    uint64_t folded, fold_cost;     /* The journal starts after `folded`. */
    uint64_t surveyed, survey_cost; /* Of the last search for common values; 0 if one is due. */
};

enum facet_code chunks_read_head(const struct profile_view *view,
                                 const struct index_definition *index, struct chunks_head *head,
                                 struct facet_error *err);

/* Also trims the journal, from the position `start` up to `head->folded`. */
void chunks_stage_head(struct profile_txn *txn, const struct index_definition *index,
                       uint64_t start, const struct chunks_head *head);

/* Makes the space's counter the journal's last position. This and the next do nothing for an index
 * without chunks. */
enum facet_code chunks_open_journal(const struct profile_view *view,
                                    const struct index_definition *index, struct facet_error *err);

/* After that, goes with each call of index_bitmaps_stage. */
void chunks_stage_change(struct profile_txn *txn, const struct index_definition *index,
                         struct facet_slice value, uint32_t number, bool added);

/* Visits the changes after *position, which it moves on, until `visit` returns false. */
enum facet_code chunks_replay(const struct profile_view *view, const struct index_definition *index,
                              uint64_t *position,
                              bool (*visit)(void *context, struct facet_slice value,
                                            uint32_t number, bool added),
                              void *context, struct facet_error *err);

/* The stored values, in ascending order, in `arena`. */
enum facet_code chunks_list(const struct profile_view *view, const struct index_definition *index,
                            struct arena *arena, struct facet_slice **values, size_t *count,
                            struct facet_error *err);

/* Adds the rows of a value's chunks, without the journal, to an empty set. */
enum facet_code chunks_read(const struct profile_view *view, const struct index_definition *index,
                            struct facet_slice value, struct rowset *rows, struct facet_error *err);

/* Writes, or deletes, each chunk of `rows` in which `changed` has a number. */
void chunks_stage(struct profile_txn *txn, const struct index_definition *index,
                  struct facet_slice value, const struct rowset *rows,
                  const struct rowset *changed);

/* The rows that the view has under the value, for the caller to release. NULL if it is not stored,
 * or if reading its entries is quicker than the journal. */
enum facet_code chunks_find(const struct profile_view *view, const struct index_definition *index,
                            struct facet_slice value, struct rowset **rows,
                            struct facet_error *err);

#endif
