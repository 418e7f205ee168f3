/* Snapshots, point reads and cursors.
 *
 * Debian 12's RocksDB loses a read error in an iterator that heeds deleted ranges, and goes on
 * without that level's files. So iterators ignore them, and where a range may have been deleted a
 * point read, which loses nothing, says whether each entry still stands. */
#include "base/codec.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/scope.h"
#include "profile/engine/rocks/private.h"

#include <xxhash.h>

struct engine_cursor {
    struct rocks *rocks;
    struct engine_snapshot snapshot;
    const struct engine_space *space;
    rocksdb_readoptions_t *options;
    rocksdb_iterator_t *iterator; /* Made by the first read. */
    struct buffer low, high;      /* RocksDB borrows the bounds. */
    struct buffer target, row;
    char *failure; /* Of a point read. */
    bool reverse, bulk, by_prefix, seeking, valid, damaged, overdue;

    enum {
        UNCACHED,
        CACHED,  /* `packed` is the row, and there is no iterator. */
        PACKING, /* `packed` is the row so far, for the cache. */
    } caching;
    struct buffer packed;
    struct facet_slice unread;
    size_t row_part_size; /* Of the stored keys. */
};

/*     flat   row
 *     wide   row as a key part | key */
void rocks_put_key(struct buffer *out, const struct engine_space *space, struct engine_key key)
{
    if (space->layout == ENGINE_FLAT) {
        buffer_add(out, key.row);
    } else {
        codec_put_part(out, key.row);
        buffer_add(out, key.key);
    }
}

uint64_t rocks_row_bit(const struct engine_space *space, struct facet_slice row)
{
    return space->layout == ENGINE_FLAT ? UINT64_MAX
                                        : UINT64_C(1) << XXH3_64bits(row.data, row.size) % 64;
}

struct engine_snapshot *rocks_snapshot_take(struct engine *engine)
{
    struct rocks *rocks = rocks_of(engine);
    struct engine_snapshot *snapshot = memory_zeroed(1, sizeof(*snapshot));
    pthread_mutex_lock(&rocks->commit_lock);
    snapshot->moment = rocksdb_create_snapshot(rocks->db);
    snapshot->commit = rocks->last_commit;
    pthread_mutex_unlock(&rocks->commit_lock);
    snapshot->point_reads = rocksdb_readoptions_create();
    rocksdb_readoptions_set_snapshot(snapshot->point_reads, snapshot->moment);
    return snapshot;
}

void rocks_snapshot_release(struct engine *engine, struct engine_snapshot *snapshot)
{
    rocksdb_readoptions_destroy(snapshot->point_reads);
    rocksdb_release_snapshot(rocks_of(engine)->db, snapshot->moment);
    free(snapshot);
}

static bool read_cached(struct rocks *rocks, const struct engine_snapshot *snapshot,
                        const struct engine_space *space, struct facet_slice row,
                        struct buffer *packed)
{
    return space->layout == ENGINE_WIDE &&
           row_cache_read(rocks->tuning.rows, (struct row_cache_key){space->serial, row},
                          snapshot->commit, packed);
}

enum facet_code rocks_get(struct engine *engine, struct engine_snapshot *snapshot,
                          struct engine_space *space, struct engine_key key, struct arena *arena,
                          struct facet_slice *value, struct facet_error *err)
{
    *value = (struct facet_slice){0};
    if (scope_is_overdue()) {
        return scope_overdue_error(err);
    }
    struct buffer stored = {0};
    if (read_cached(rocks_of(engine), snapshot, space, key.row, &stored)) {
        struct facet_slice packed = buffer_slice(&stored), nearest, its_value;
        if (row_cache_unpack(&packed, key.key, &nearest, &its_value) &&
            slice_equal(nearest, key.key)) {
            *value = arena_copy(arena, its_value);
        }
        buffer_fini(&stored);
        return FACET_OK;
    }
    rocks_put_key(&stored, space, key);
    char *message = NULL;
    rocksdb_pinnableslice_t *pinned =
        rocksdb_get_pinned_cf(rocks_of(engine)->db, snapshot->point_reads, space->handle,
                              buffer_slice(&stored).data, stored.size, &message);
    buffer_fini(&stored);
    if (pinned != NULL) {
        value->data = rocksdb_pinnableslice_value(pinned, &value->size);
        *value = arena_copy(arena, *value);
        rocksdb_pinnableslice_destroy(pinned);
    }
    return rocks_outcome(message, err);
}

static void consult_cache(struct engine_cursor *cursor, const struct engine_range *range)
{
    cursor->row_part_size = cursor->low.size - range->start.key.size;
    if (read_cached(cursor->rocks, &cursor->snapshot, cursor->space, range->start.row,
                    &cursor->packed)) {
        cursor->caching = CACHED;
        cursor->seeking = true;
        buffer_add(&cursor->row, range->start.row);
    } else if (!range->bulk && range->start.key.size == 0 && range->stop.key.size == 0) {
        cursor->caching = PACKING;
    }
}

struct engine_cursor *rocks_cursor_open(struct engine *engine, struct engine_snapshot *snapshot,
                                        struct engine_space *space,
                                        const struct engine_range *range)
{
    struct engine_cursor *cursor = memory_zeroed(1, sizeof(*cursor));
    *cursor = (struct engine_cursor){.rocks = rocks_of(engine),
                                     .snapshot = *snapshot,
                                     .space = space,
                                     .reverse = range->reverse,
                                     .bulk = range->bulk};
    rocks_put_key(&cursor->low, space, range->start);
    bool to_row_end = range->one_row && range->stop.key.size == 0;
    if (range->one_row) {
        rocks_put_key(&cursor->high, space, (struct engine_key){range->start.row, range->stop.key});
    } else if (range->stop.row.size > 0) {
        rocks_put_key(&cursor->high, space, range->stop);
    }
    if (to_row_end && space->layout == ENGINE_FLAT) {
        buffer_add_byte(&cursor->high, 0);
    } else if (to_row_end) {
        codec_prefix_end(&cursor->high);
    }
    /* Bloom filters help only where the key that is sought starts with the row. */
    cursor->by_prefix = range->one_row && !(to_row_end && range->reverse);
    if (range->one_row && !range->reverse && space->layout == ENGINE_WIDE) {
        consult_cache(cursor, range);
    }
    return cursor;
}

/* RocksDB counts each thread's comparisons and steps, unless that thread says not to. */
static void stop_counting(void)
{
    static _Thread_local bool stopped;
    if (!stopped) {
        rocksdb_set_perf_level(rocksdb_disable);
        stopped = true;
    }
}

static void make_iterator(struct engine_cursor *cursor)
{
    stop_counting();
    rocksdb_readoptions_t *options = cursor->options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_snapshot(options, cursor->snapshot.moment);
    rocksdb_readoptions_set_ignore_range_deletions(options, 1);
    rocksdb_readoptions_set_fill_cache(options, !cursor->bulk);
    rocksdb_readoptions_set_total_order_seek(options, !cursor->by_prefix);
    if (cursor->high.size > 0) {
        rocksdb_readoptions_set_iterate_upper_bound(options, cursor->high.data, cursor->high.size);
    }
    if (cursor->reverse && cursor->low.size > 0) {
        rocksdb_readoptions_set_iterate_lower_bound(options, cursor->low.data, cursor->low.size);
    }
    cursor->iterator =
        rocksdb_create_iterator_cf(cursor->rocks->db, options, cursor->space->handle);
}

void rocks_cursor_seek(struct engine_cursor *cursor, struct engine_key key)
{
    cursor->target.size = 0;
    rocks_put_key(&cursor->target, cursor->space, key);
    cursor->seeking = true;
    if (cursor->caching == PACKING &&
        (cursor->iterator != NULL ||
         slice_compare(buffer_slice(&cursor->target), buffer_slice(&cursor->low)) > 0)) {
        cursor->caching = UNCACHED;
    }
}

static struct facet_slice target_of(const struct engine_cursor *cursor)
{
    struct facet_slice low = buffer_slice(&cursor->low), target = buffer_slice(&cursor->target);
    return slice_compare(target, low) > 0 ? target : low;
}

static void seek(struct engine_cursor *cursor)
{
    if (!cursor->reverse) {
        struct facet_slice target = target_of(cursor);
        rocksdb_iter_seek(cursor->iterator, target.data, target.size);
    } else if (cursor->high.size > 0) {
        rocksdb_iter_seek_for_prev(cursor->iterator, cursor->high.data, cursor->high.size);
    } else {
        rocksdb_iter_seek_to_last(cursor->iterator);
    }
    cursor->seeking = false;
}

static bool has_failed(const struct engine_cursor *cursor)
{
    char *message = NULL;
    rocksdb_iter_get_error(cursor->iterator, &message);
    bool failed = message != NULL;
    rocksdb_free(message);
    return failed;
}

static bool advance(struct engine_cursor *cursor)
{
    if (cursor->iterator == NULL) {
        if (cursor->high.size > 0 &&
            slice_compare(buffer_slice(&cursor->low), buffer_slice(&cursor->high)) >= 0) {
            return false;
        }
        make_iterator(cursor);
        cursor->seeking = true;
    } else if (!cursor->valid) {
        /* A seek would clear the failure before closing could report it. */
        if (!cursor->seeking || has_failed(cursor)) {
            return false;
        }
    }
    if (cursor->seeking) {
        seek(cursor);
    } else {
        (cursor->reverse ? rocksdb_iter_prev : rocksdb_iter_next)(cursor->iterator);
    }
    cursor->valid = rocksdb_iter_valid(cursor->iterator);
    return cursor->valid;
}

static bool next_cached(struct engine_cursor *cursor, struct engine_entry *entry)
{
    struct facet_slice from = SLICE_EMPTY, high = buffer_slice(&cursor->high);
    if (cursor->seeking) {
        cursor->seeking = false;
        bool inside = slice_compare(target_of(cursor), high) < 0;
        cursor->unread = inside ? buffer_slice(&cursor->packed) : SLICE_EMPTY;
        from = inside ? slice_after(target_of(cursor), cursor->row_part_size) : from;
    }
    entry->row = buffer_slice(&cursor->row);
    return row_cache_unpack(&cursor->unread, from, &entry->key, &entry->value) &&
           (high.size <= cursor->row_part_size ||
            slice_compare(entry->key, slice_after(high, cursor->row_part_size)) < 0);
}

static void pack(struct engine_cursor *cursor, const struct engine_entry *entry)
{
    if (cursor->packed.size + entry->key.size + entry->value.size > ROW_CACHE_MAX_ROW_BYTES) {
        cursor->caching = UNCACHED;
    } else {
        row_cache_pack(&cursor->packed, entry->key, entry->value);
    }
}

static void offer_packed(struct engine_cursor *cursor)
{
    struct rocks_tuning *tuning = &cursor->rocks->tuning;
    struct decoder low = {.rest = buffer_slice(&cursor->low)};
    struct row_cache_key key = {cursor->space->serial, decode_part(&low, &cursor->row)};
    row_cache_offer(tuning->rows, key, cursor->snapshot.commit, buffer_slice(&cursor->packed));
    rocks_balance_caches(tuning);
    cursor->caching = UNCACHED;
}

/* False if it is damaged, lies in a deleted range, or cannot be told not to. */
static bool take_entry(struct engine_cursor *cursor, struct engine_entry *entry)
{
    const struct engine_space *space = cursor->space;
    struct facet_slice stored;
    stored.data = rocksdb_iter_key(cursor->iterator, &stored.size);
    *entry = (struct engine_entry){.row = stored, .key = SLICE_EMPTY};
    entry->value.data = rocksdb_iter_value(cursor->iterator, &entry->value.size);
    if (space->layout != ENGINE_FLAT) {
        struct decoder key = {.rest = stored};
        entry->row = decode_part(&key, &cursor->row);
        entry->key = key.rest;
        cursor->damaged = key.failed;
    }
    uint64_t ranged_rows = space->ranged_rows;
    if (cursor->damaged || ranged_rows == 0 ||
        (ranged_rows & rocks_row_bit(space, entry->row)) == 0) {
        return !cursor->damaged;
    }
    rocksdb_pinnableslice_t *found =
        rocksdb_get_pinned_cf(cursor->rocks->db, cursor->snapshot.point_reads, space->handle,
                              stored.data, stored.size, &cursor->failure);
    if (found == NULL) {
        return false;
    }
    rocksdb_pinnableslice_destroy(found);
    return true;
}

bool rocks_cursor_next(struct engine_cursor *cursor, struct engine_entry *entry)
{
    do {
        cursor->overdue = scope_is_overdue();
        if (cursor->damaged || cursor->failure != NULL || cursor->overdue) {
            return false;
        }
        if (cursor->caching == CACHED) {
            return next_cached(cursor, entry);
        }
        if (!advance(cursor)) {
            if (cursor->caching == PACKING && !has_failed(cursor)) {
                offer_packed(cursor);
            }
            return false;
        }
    } while (!take_entry(cursor, entry));
    if (cursor->caching == PACKING) {
        pack(cursor, entry);
    }
    return true;
}

enum facet_code rocks_cursor_close(struct engine_cursor *cursor, struct facet_error *err)
{
    if (cursor->iterator != NULL) {
        rocksdb_iter_get_error(cursor->iterator, &cursor->failure);
        rocksdb_iter_destroy(cursor->iterator);
        rocksdb_readoptions_destroy(cursor->options);
    }
    enum facet_code rc = rocks_outcome(cursor->failure, err);
    if (cursor->damaged) {
        rc = error_set(err, FACET_CORRUPT, "storage: a key is damaged");
    } else if (cursor->overdue) {
        rc = scope_overdue_error(err);
    }
    buffer_fini(&cursor->packed);
    buffer_fini(&cursor->low);
    buffer_fini(&cursor->high);
    buffer_fini(&cursor->target);
    buffer_fini(&cursor->row);
    free(cursor);
    return rc;
}
