#include "index/bitmaps.h"

#include "base/codec.h"
#include "base/memory.h"
#include "profile/journal.h"

#include <assert.h>
#include <search.h>
#include <sys/queue.h>
#include <xxhash.h>

enum {
    TREES = 4096,    /* Each step down one deep tree would wait for memory. */
    RING_SHARE = 16, /* The ring takes this fraction of the budget. */
    MIN_RING_CHANGES = 16,
    MAX_RING_CHANGES = 256 * 1024,
    CHANGES_BETWEEN_WEIGHINGS = 256,
    CONTAINER_OVERHEAD_BYTES = 64,
    UNKNOWN_ROWS = 0, /* No row has this number. */
    NOTE_TAG = 'b',
};

/* A note's key is the value, and its value a u32 row number and then one of these. */
enum noted {
    NOTED_REMOVED,
    NOTED_ADDED,
    /* An erasure has taken the value out of the note. */
    NOTED_ROW_DELETED,
    NOTED_SOME_CHANGE,
};

/* A value is known by a 128-bit hash, so that a commit copies and allocates nothing. */
struct change {
    XXH128_hash_t key;
    uint64_t commit;
    uint32_t number; /* Or UNKNOWN_ROWS. */
    bool present;
};

struct cached {
    XXH128_hash_t key; /* First, so that the tree can compare a bare key with it. */
    union {
        struct rowset *rows;
        struct index_shared *shared;
    };
    struct buffer rest; /* The first key that is still to be read. Empty once it is whole. */
    size_t bytes;
    uint32_t space; /* Each schema change takes a few ids, so they stay far below this size. */
    uint16_t unweighed_changes;
    bool is_shared;
    TAILQ_ENTRY(cached) link;
};

struct index_bitmaps {
    size_t budget_bytes, ring_size;
    struct index_upkeep upkeep;

    pthread_mutex_t lock; /* Guards the rest. */
    void *trees[TREES];
    TAILQ_HEAD(, cached) by_use; /* Least recent first. */
    size_t count, bytes;
    struct change *ring;
    uint64_t changes;   /* Ever recorded. */
    uint64_t forgotten; /* The latest commit that has lost a change to the ring's turning. */
};

struct index_bitmaps *index_bitmaps_new(size_t budget_bytes, size_t common_rows)
{
    struct index_bitmaps *bitmaps = memory_zeroed(1, sizeof(*bitmaps));
    size_t changes = budget_bytes / RING_SHARE / sizeof(struct change);
    changes = changes < MIN_RING_CHANGES ? MIN_RING_CHANGES : changes;
    bitmaps->ring_size = changes > MAX_RING_CHANGES ? MAX_RING_CHANGES : changes;
    bitmaps->ring = memory_zeroed(bitmaps->ring_size, sizeof(struct change));
    bitmaps->budget_bytes = budget_bytes - budget_bytes / RING_SHARE;
    pthread_mutex_init(&bitmaps->lock, NULL);
    pthread_mutex_init(&bitmaps->upkeep.lock, NULL);
    bitmaps->upkeep.common_rows = common_rows > 0 ? common_rows : INDEX_COMMON_ROWS;
    TAILQ_INIT(&bitmaps->by_use);
    return bitmaps;
}

void index_shared_release(struct index_shared *shared)
{
    if (shared != NULL && --shared->holders == 0) {
        index_shared_release(shared->part);
        free(shared);
    }
}

static void free_cached(void *item)
{
    struct cached *cached = item;
    if (cached->is_shared) {
        index_shared_release(cached->shared);
    } else {
        rowset_release(cached->rows);
    }
    buffer_fini(&cached->rest);
    free(cached);
}

void index_bitmaps_free(struct index_bitmaps *bitmaps)
{
    if (bitmaps != NULL) {
        for (size_t i = 0; i < TREES; i++) {
            tdestroy(bitmaps->trees[i], free_cached);
        }
        pthread_mutex_destroy(&bitmaps->lock);
        pthread_mutex_destroy(&bitmaps->upkeep.lock);
        free(bitmaps->ring);
        free(bitmaps);
    }
}

struct index_upkeep *index_bitmaps_upkeep(struct index_bitmaps *bitmaps)
{
    return &bitmaps->upkeep;
}

/* The cache's address varies between runs, so values cannot be chosen to collide. */
static XXH128_hash_t key_of(const struct index_bitmaps *bitmaps, uint64_t space,
                            struct facet_slice value)
{
    XXH128_hash_t key = XXH3_128bits_withSeed(value.data, value.size, (uintptr_t)bitmaps);
    key.low64 ^= space;
    return key;
}

static void **tree_of(struct index_bitmaps *bitmaps, XXH128_hash_t key)
{
    return &bitmaps->trees[key.low64 % TREES];
}

static struct cached *find_cached(struct index_bitmaps *bitmaps, XXH128_hash_t key)
{
    struct cached **node = tfind(&key, tree_of(bitmaps, key), XXH128_cmp);
    return node == NULL ? NULL : *node;
}

static size_t bytes_of(const struct rowset *rows)
{
    size_t spanned = (roaring_bitmap_maximum(rows->bits) >> 16) + 1;
    size_t members = roaring_bitmap_get_cardinality(rows->bits);
    return sizeof(struct cached) + roaring_bitmap_portable_size_in_bytes(rows->bits) +
           CONTAINER_OVERHEAD_BYTES * (2 + (members < spanned ? members : spanned));
}

static void evict(struct index_bitmaps *bitmaps, struct cached *cached)
{
    TAILQ_REMOVE(&bitmaps->by_use, cached, link);
    tdelete(cached, tree_of(bitmaps, cached->key), XXH128_cmp);
    bitmaps->bytes -= cached->bytes;
    bitmaps->count--;
    free_cached(cached);
}

/* Brings the account up to date and evicts down to the budget, perhaps `cached` itself. */
static void weigh(struct index_bitmaps *bitmaps, struct cached *cached)
{
    bitmaps->bytes -= cached->bytes;
    cached->bytes = !cached->is_shared
                        ? bytes_of(cached->rows)
                        : sizeof(*cached) + CONTAINER_OVERHEAD_BYTES + cached->shared->bytes;
    cached->unweighed_changes = 0;
    bitmaps->bytes += cached->bytes;
    for (struct cached *oldest = TAILQ_FIRST(&bitmaps->by_use), *next;
         bitmaps->bytes > bitmaps->budget_bytes; oldest = next) {
        next = TAILQ_NEXT(oldest, link);
        evict(bitmaps, oldest);
    }
}

static void touch(struct index_bitmaps *bitmaps, struct cached *cached)
{
    TAILQ_REMOVE(&bitmaps->by_use, cached, link);
    TAILQ_INSERT_TAIL(&bitmaps->by_use, cached, link);
}

static void add(struct index_bitmaps *bitmaps, struct cached *cached)
{
    memory_require(tsearch(cached, tree_of(bitmaps, cached->key), XXH128_cmp));
    TAILQ_INSERT_TAIL(&bitmaps->by_use, cached, link);
    bitmaps->count++;
    weigh(bitmaps, cached);
}

struct staged {
    struct index_bitmaps *bitmaps;
    struct change change;
};

static void record(struct index_bitmaps *bitmaps, struct change change, uint64_t commit)
{
    pthread_mutex_lock(&bitmaps->lock);
    struct change *slot = &bitmaps->ring[bitmaps->changes++ % bitmaps->ring_size];
    assert(slot->commit <= commit); /* The ring is searched in commit order. */
    bitmaps->forgotten = slot->commit > bitmaps->forgotten ? slot->commit : bitmaps->forgotten;
    *slot = change;
    slot->commit = commit;
    struct cached *cached = find_cached(bitmaps, slot->key);
    if (cached != NULL && slot->number == UNKNOWN_ROWS) {
        evict(bitmaps, cached);
    } else if (cached != NULL) {
        rowset_set(&cached->rows, slot->number, slot->present);
        if (++cached->unweighed_changes == CHANGES_BETWEEN_WEIGHINGS) {
            weigh(bitmaps, cached);
        }
    }
    pthread_mutex_unlock(&bitmaps->lock);
}

static void record_change(struct profile_txn *txn, uint64_t commit, void *context)
{
    (void)txn;
    const struct staged *staged = context;
    record(staged->bitmaps, staged->change, commit);
}

/* Makes up for changes that the ring cannot hold: to any bitmap, or to those of the note's space.
 */
static void skip_changes(struct index_bitmaps *bitmaps, const struct profile_note *note,
                         uint32_t deleted, uint64_t commit)
{
    pthread_mutex_lock(&bitmaps->lock);
    bitmaps->forgotten = commit;
    for (struct cached *cached = TAILQ_FIRST(&bitmaps->by_use), *next; cached != NULL;
         cached = next) {
        next = TAILQ_NEXT(cached, link);
        if (note != NULL && (cached->is_shared || cached->space != (uint32_t)note->space)) {
            continue;
        }
        if (deleted == UNKNOWN_ROWS) {
            evict(bitmaps, cached);
        } else if (rowset_has(cached->rows, deleted)) {
            rowset_set(&cached->rows, deleted, false);
        }
    }
    pthread_mutex_unlock(&bitmaps->lock);
}

static void replay(void *context, const struct profile_note *note, uint64_t commit)
{
    struct index_bitmaps *bitmaps = context;
    struct decoder in = {.rest = note != NULL ? note->value : SLICE_EMPTY};
    uint32_t number = decode_u32(&in);
    unsigned what = decode_byte(&in);
    if (note == NULL || what > NOTED_ADDED) {
        skip_changes(bitmaps, note, what == NOTED_ROW_DELETED ? number : UNKNOWN_ROWS, commit);
    } else {
        record(bitmaps,
               (struct change){key_of(bitmaps, note->space, note->key), .number = number,
                               .present = what == NOTED_ADDED},
               commit);
    }
}

/* Other servers have mostly read all of an erased row's records but its deletion, and can keep
 * their bitmaps through that. Its last note takes the row out of the table's own bitmap. */
static struct facet_slice redact(const struct engine_record *record, const struct engine_note *note,
                                 struct arena *arena)
{
    const struct engine_note *last = &record->notes[record->note_count - 1];
    while (last->tag != NOTE_TAG) {
        last--;
    }
    if (note->key.size == 0) {
        return note->value;
    }
    bool deleted = last->key.size == 0 && slice_equal(last->value, note->value) &&
                   last->value.data[sizeof(uint32_t)] == NOTED_REMOVED;
    return arena_join(arena, slice_make(note->value.data, sizeof(uint32_t)),
                      slice_make(&(char){deleted ? NOTED_ROW_DELETED : NOTED_SOME_CHANGE}, 1));
}

void index_bitmaps_stage(struct index_bitmaps *bitmaps, struct profile_txn *txn,
                         const struct profile_space *space, struct facet_slice value,
                         uint32_t number, bool present)
{
    /* Otherwise even this server learns of it from the note. */
    if (profile_view_has(profile_txn_view(txn), ENGINE_ORDERED_COMMITS)) {
        struct staged *staged = ARENA_NEW(profile_txn_arena(txn), struct staged, 1);
        staged->bitmaps = bitmaps;
        staged->change = (struct change){
            .key = key_of(bitmaps, space->id, value), .number = number, .present = present};
        profile_txn_defer(txn, PROFILE_COMMITTED, record_change, staged);
    }
    char noted[sizeof(number) + 1] = {[sizeof(number)] = present ? NOTED_ADDED : NOTED_REMOVED};
    memcpy(noted, &(uint32_t){htobe32(number)}, sizeof(number));
    profile_txn_note(txn, NOTE_TAG, space, value, slice_make(noted, sizeof(noted)));
}

void index_bitmaps_stage_forget(struct index_bitmaps *bitmaps, struct profile_txn *txn,
                                const struct profile_space *space, struct facet_slice value)
{
    index_bitmaps_stage(bitmaps, txn, space, value, UNKNOWN_ROWS, false);
}

static enum facet_code stage_row(void *context, const struct profile_attachment *attachment,
                                 struct profile_edit *edit, struct facet_error *err)
{
    (void)attachment, (void)err;
    uint32_t before = edit->stored.number, after = edit->record.number;
    if (before != after && before != 0) {
        index_bitmaps_stage(context, edit->txn, edit->table->numbers, SLICE_EMPTY, before, false);
    }
    if (before != after && after != 0) {
        index_bitmaps_stage(context, edit->txn, edit->table->numbers, SLICE_EMPTY, after, true);
    }
    return FACET_OK;
}

struct profile_observer index_bitmaps_observer(struct index_bitmaps *bitmaps)
{
    return (struct profile_observer){.kind = "bitmaps",
                                     .context = bitmaps,
                                     .every_table = true,
                                     .stage = stage_row,
                                     .note_tag = NOTE_TAG,
                                     .replay = replay,
                                     .redact = redact};
}

/* The changes to one value that a view does not see, newest first. */
struct unseen {
    struct arena arena;
    struct change *changes;
    size_t count;
};

/* False if the ring cannot tell them all. */
static bool list_unseen(const struct index_bitmaps *bitmaps, uint64_t seen, XXH128_hash_t key,
                        struct unseen *unseen)
{
    if (seen < bitmaps->forgotten) {
        return false;
    }
    for (uint64_t back = 1; back <= bitmaps->changes && back <= bitmaps->ring_size; back++) {
        const struct change *change =
            &bitmaps->ring[(bitmaps->changes - back) % bitmaps->ring_size];
        if (change->commit <= seen) {
            break;
        }
        if (change->key.low64 == key.low64 && change->key.high64 == key.high64) {
            if (change->number == UNKNOWN_ROWS) {
                return false;
            }
            *ARENA_PUSH(&unseen->arena, unseen->changes, unseen->count) = *change;
        }
    }
    return true;
}

/* Without `rest` it finds only a whole value, and with it only one that is not. */
static struct rowset *find_rows(struct index_bitmaps *bitmaps, const struct profile_view *view,
                                const struct profile_space *space, struct facet_slice value,
                                struct buffer *rest)
{
    XXH128_hash_t key = key_of(bitmaps, space->id, value);
    struct unseen unseen = {0};
    struct rowset *rows = NULL;
    uint64_t seen = 0;
    if (!profile_view_pinned_at(view, space, &seen)) {
        return NULL;
    }
    pthread_mutex_lock(&bitmaps->lock);
    struct cached *cached = find_cached(bitmaps, key);
    if (cached != NULL && (cached->rest.size > 0) == (rest != NULL) &&
        list_unseen(bitmaps, seen, key, &unseen)) {
        rows = rowset_share(cached->rows);
        if (rest != NULL) {
            buffer_set(rest, buffer_slice(&cached->rest));
        }
        touch(bitmaps, cached);
    }
    pthread_mutex_unlock(&bitmaps->lock);

    for (size_t i = 0; rows != NULL && i < unseen.count; i++) {
        rowset_set(&rows, unseen.changes[i].number, !unseen.changes[i].present);
    }
    arena_fini(&unseen.arena);
    return rows;
}

struct rowset *index_bitmaps_find(struct index_bitmaps *bitmaps, const struct profile_view *view,
                                  const struct profile_space *space, struct facet_slice value)
{
    return find_rows(bitmaps, view, space, value, NULL);
}

struct rowset *index_bitmaps_find_start(struct index_bitmaps *bitmaps,
                                        const struct profile_view *view,
                                        const struct profile_space *space, struct facet_slice value,
                                        struct buffer *rest)
{
    return find_rows(bitmaps, view, space, value, rest);
}

/* Both are as of the latest commit. Readers that fill one value together may overlap. */
static void join(struct cached *cached, const struct cached *part)
{
    roaring_bitmap_or_inplace(rowset_edit(&cached->rows), part->rows->bits);
    if (part->rest.size == 0) {
        buffer_fini(&cached->rest);
        roaring_bitmap_shrink_to_fit(cached->rows->bits);
    } else if (slice_compare(buffer_slice(&part->rest), buffer_slice(&cached->rest)) > 0) {
        buffer_set(&cached->rest, buffer_slice(&part->rest));
    }
}

bool index_bitmaps_offer_part(struct index_bitmaps *bitmaps, const struct profile_view *view,
                              const struct profile_space *space, struct facet_slice value,
                              struct index_part *part)
{
    uint64_t seen = 0;
    if (!profile_view_pinned_at(view, space, &seen) ||
        bytes_of(part->rows) > bitmaps->budget_bytes) {
        return false;
    }
    /* Copied before taking the lock, so that writers do not wait for it. */
    struct cached *fresh = memory_zeroed(1, sizeof(*fresh));
    fresh->key = key_of(bitmaps, space->id, value);
    fresh->space = (uint32_t)space->id;
    fresh->rows = rowset_of(roaring_bitmap_copy(part->rows->bits));
    roaring_bitmap_shrink_to_fit(fresh->rows->bits);
    if (part->rest.size > 0) {
        buffer_set(&fresh->rest, part->rest);
    }
    struct unseen unseen = {0};

    pthread_mutex_lock(&bitmaps->lock);
    struct cached *cached = find_cached(bitmaps, fresh->key);
    bool whole = cached != NULL && cached->rest.size == 0;
    bool follows = cached == NULL ? part->from.size == 0
                                  : slice_compare(part->from, buffer_slice(&cached->rest)) <= 0;
    part->late = seen < bitmaps->forgotten;
    part->taken = !whole && follows && list_unseen(bitmaps, seen, fresh->key, &unseen);
    for (size_t i = unseen.count; part->taken && i-- > 0;) {
        rowset_set(&fresh->rows, unseen.changes[i].number, unseen.changes[i].present);
    }
    if (part->taken && cached == NULL) {
        part->bytes = bytes_of(fresh->rows);
        add(bitmaps, fresh);
        fresh = NULL;
    } else if (part->taken) {
        join(cached, fresh);
        size_t bytes = bytes_of(cached->rows);
        part->bytes = bytes > cached->bytes ? bytes - cached->bytes : 0;
        touch(bitmaps, cached);
        weigh(bitmaps, cached);
    }
    pthread_mutex_unlock(&bitmaps->lock);
    if (fresh != NULL) {
        free_cached(fresh);
    }
    arena_fini(&unseen.arena);
    return whole || part->taken;
}

bool index_bitmaps_offer(struct index_bitmaps *bitmaps, const struct profile_view *view,
                         const struct profile_space *space, struct facet_slice value,
                         const struct rowset *rows)
{
    return index_bitmaps_offer_part(bitmaps, view, space, value,
                                    &(struct index_part){.rows = rows});
}

struct index_shared *index_bitmaps_find_shared(struct index_bitmaps *bitmaps,
                                               const struct profile_space *space,
                                               struct facet_slice key)
{
    XXH128_hash_t hash = key_of(bitmaps, space->id, key);
    struct index_shared *shared = NULL;
    pthread_mutex_lock(&bitmaps->lock);
    struct cached *cached = find_cached(bitmaps, hash);
    if (cached != NULL) {
        shared = cached->shared;
        shared->holders++;
        touch(bitmaps, cached);
    }
    pthread_mutex_unlock(&bitmaps->lock);
    return shared;
}

void index_bitmaps_offer_shared(struct index_bitmaps *bitmaps, const struct profile_space *space,
                                struct facet_slice key, struct index_shared *shared)
{
    XXH128_hash_t hash = key_of(bitmaps, space->id, key);
    pthread_mutex_lock(&bitmaps->lock);
    struct cached *former = find_cached(bitmaps, hash);
    if (former != NULL) {
        evict(bitmaps, former);
    }
    if (shared->bytes <= bitmaps->budget_bytes) {
        struct cached *cached = memory_zeroed(1, sizeof(*cached));
        cached->key = hash;
        cached->shared = shared;
        cached->is_shared = true;
        shared->holders++;
        add(bitmaps, cached);
    }
    pthread_mutex_unlock(&bitmaps->lock);
}

struct index_bitmaps_stats index_bitmaps_stats(struct index_bitmaps *bitmaps)
{
    pthread_mutex_lock(&bitmaps->lock);
    struct index_bitmaps_stats stats = {bitmaps->count, bitmaps->bytes, bitmaps->budget_bytes};
    pthread_mutex_unlock(&bitmaps->lock);
    return stats;
}
