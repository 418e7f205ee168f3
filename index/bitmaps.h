/* A cache of the row numbers under each common value, kept in step with commits. The reverse
 * tables stay the truth.
 *
 * Cached bitmaps follow the latest commit, and a ring remembers the most recent changes. A reader
 * undoes those that its view does not see; a newly loaded bitmap catches up by replaying them. A
 * view older than the ring gets nothing from the cache and reads the reverse table instead.
 *
 * With ENGINE_JOURNALS, commits count as this server reads their records, and a view must have
 * pinned the table to use the cache. */
#ifndef INDEX_BITMAPS_H
#define INDEX_BITMAPS_H

#include "index/rowset.h"
#include "profile/write/edit.h"

#include <pthread.h>

struct index_bitmaps;

enum {
    INDEX_COMMON_ROWS = 4096 /* Fewer entries are read in about a millisecond. */
};

/* `common_rows` may be 0, for that default. */
struct index_bitmaps *index_bitmaps_new(size_t budget_bytes, size_t common_rows);
void index_bitmaps_free(struct index_bitmaps *bitmaps);

/* What the readers and keepers of stored bitmaps (chunks.h) share. */
struct index_upkeep {
    size_t common_rows;       /* A value with this many is worth storing. */
    pthread_mutex_t lock;     /* One fold or survey at a time. Taken before the store's locks. */
    _Atomic unsigned waiting; /* Erasures that want the lock, to which a survey gives way. */
};

struct index_upkeep *index_bitmaps_upkeep(struct index_bitmaps *bitmaps);

/* Whoever stages an entry that gains or loses a row in an index's ready space calls this too, and
 * only then: not for an entry that is merely rewritten. `value` is encoded. It takes effect when
 * the transaction commits. */
void index_bitmaps_stage(struct index_bitmaps *bitmaps, struct profile_txn *txn,
                         const struct profile_space *space, struct facet_slice value,
                         uint32_t number, bool present);

/* Drops the value's bitmap when the transaction commits, for a change that cannot be told in row
 * numbers, such as the repair of a damaged entry. */
void index_bitmaps_stage_forget(struct index_bitmaps *bitmaps, struct profile_txn *txn,
                                const struct profile_space *space, struct facet_slice value);

/* Follows the rows of every table, which `count` and NOT range over. They are cached as the empty
 * value of the table's `numbers` space. */
struct profile_observer index_bitmaps_observer(struct index_bitmaps *bitmaps);

/* The rows that `view` would find stored under the value, expired or not; NULL if not cached. The
 * caller releases the result. */
struct rowset *index_bitmaps_find(struct index_bitmaps *bitmaps, const struct profile_view *view,
                                  const struct profile_space *space, struct facet_slice value);

/* Offers all that `view` found stored under the value. False if the cache has no use for it. */
bool index_bitmaps_offer(struct index_bitmaps *bitmaps, const struct profile_view *view,
                         const struct profile_space *space, struct facet_slice value,
                         const struct rowset *rows);

/* The same for a stretch of the value's entries. The cache keeps a value's first parts in step with
 * commits as it does a whole one, and joins the next to them. */
struct index_part {
    const struct rowset *rows;
    struct facet_slice from, rest; /* Keys after the value. Empty at its start, and at its end. */

    /* The outcome. */
    bool taken;   /* It belongs to a value that was not whole yet. */
    bool late;    /* The view is older than the ring. */
    size_t bytes; /* By which the value has grown. */
};

bool index_bitmaps_offer_part(struct index_bitmaps *bitmaps, const struct profile_view *view,
                              const struct profile_space *space, struct facet_slice value,
                              struct index_part *part);

/* As index_bitmaps_find, for a value that is not whole yet. It gives all the rows before the key
 * `rest`, and perhaps some of the others. */
struct rowset *index_bitmaps_find_start(struct index_bitmaps *bitmaps,
                                        const struct profile_view *view,
                                        const struct profile_space *space, struct facet_slice value,
                                        struct buffer *rest);

/* The start of an allocation that never changes, such as a block of events. The cache holds these
 * too, in the same budget, under keys that are never used for anything else. */
struct index_shared {
    _Atomic size_t holders;
    size_t bytes;
    struct index_shared *part; /* One that it holds and counts in its bytes, or NULL. */
};

/* Accepts NULL. */
void index_shared_release(struct index_shared *shared);

/* NULL if it is not cached; otherwise the caller releases it. */
struct index_shared *index_bitmaps_find_shared(struct index_bitmaps *bitmaps,
                                               const struct profile_space *space,
                                               struct facet_slice key);

/* It takes the place of one that has that key. */
void index_bitmaps_offer_shared(struct index_bitmaps *bitmaps, const struct profile_space *space,
                                struct facet_slice key, struct index_shared *shared);

struct index_bitmaps_stats {
    uint64_t bitmaps, bytes, budget_bytes;
};

struct index_bitmaps_stats index_bitmaps_stats(struct index_bitmaps *bitmaps);

#endif
