/* Compacting away what deletes leave. RocksDB does so only as further writes fill its levels, so
 * until then each read of a queue's head would cross every finished job, and deleted blobs would
 * stay on disk. */
#include "base/clock.h"
#include "profile/engine/rocks/db/private.h"

enum {
    DEAR_STRETCH_US = 100000, /* Once reads have lost this much on one, a compaction pays. */
    LEAST_TOMBSTONES = 1000,
    REST_FACTOR = 2, /* It then rests so many times as long as it worked. */
    LEAST_IDLE_DELETES = 50000,
    BYTES_A_DELETE = 256,                /* The most of files that a pause rewrites, */
    MOST_IDLE_BYTES = 256 * 1024 * 1024, /* and in all. */
    LEAST_BLOB_BYTES = 4 * 1024 * 1024,
    BLOBS_A_DELETE = 8,                /* A compaction is due when one in so many is deleted, */
    BLOB_DELAY_US = 600 * 1000 * 1000, /* or this long after the last, if any is. */
};

void rocks_note_slow_step(struct rocks *rocks, const struct engine_space *space,
                          struct facet_slice low, struct facet_slice high, int64_t lost_us)
{
    pthread_mutex_lock(&rocks->slow_lock);
    struct slow_stretch *slot = rocks->slow;
    for (struct slow_stretch *other = slot; other < rocks->slow + ROCKS_SLOW_STRETCHES; other++) {
        if (other->cf == space->cf && other->prefix == space->prefix) {
            slot = other;
            lost_us += slot->lost_us;
            break;
        }
        slot = other->lost_us < slot->lost_us ? other : slot;
    }
    *slot = (struct slow_stretch){space->cf, space->prefix, lost_us, slot->bounds};
    buffer_set(&slot->bounds.low, low);
    buffer_set(&slot->bounds.high, high);
    pthread_mutex_unlock(&rocks->slow_lock);
}

/* A step is also slow when it waits for the disk or for a processor. */
static bool has_tombstones(struct rocks *rocks, const struct slow_stretch *stretch)
{
    const struct rocks_bounds *bounds = &stretch->bounds;
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_total_order_seek(options, 1);
    rocksdb_readoptions_set_ignore_range_deletions(options, 1);
    rocksdb_readoptions_set_max_skippable_internal_keys(options, LEAST_TOMBSTONES);
    rocksdb_readoptions_set_iterate_upper_bound(options, bounds->high.data, bounds->high.size);
    rocksdb_iterator_t *iterator =
        rocksdb_create_iterator_cf(rocks->db, options, stretch->cf->handle);
    rocksdb_iter_seek(iterator, bounds->low.data, bounds->low.size);
    if (rocksdb_iter_valid(iterator)) {
        rocksdb_iter_next(iterator);
    }
    char *message = NULL;
    rocksdb_iter_get_error(iterator, &message);
    bool gave_up = message != NULL && strstr(message, "Result incomplete") != NULL;
    rocksdb_free(message);
    rocksdb_iter_destroy(iterator);
    rocksdb_readoptions_destroy(options);
    return gave_up;
}

static void clear_stretch(struct rocks *rocks, struct slow_stretch *slot)
{
    struct slow_stretch stretch = {0};
    pthread_mutex_lock(&rocks->slow_lock);
    if (slot->lost_us >= DEAR_STRETCH_US) {
        stretch = *slot;
        *slot = (struct slow_stretch){0};
    }
    pthread_mutex_unlock(&rocks->slow_lock);
    if (stretch.cf != NULL && has_tombstones(rocks, &stretch)) {
        rocks_compact_keys(rocks, stretch.cf, &stretch.bounds, ROCKS_REWRITE_OLD_BOTTOM,
                           &(struct facet_error){0});
    }
    rocks_bounds_fini(&stretch.bounds);
}

/* Only a compaction of their keys shows RocksDB which blobs are garbage. That copies no blob. */
static void find_blob_garbage(struct rocks *rocks, struct rocks_cf *cf)
{
    uint64_t deletes = cf->deletes;
    if (deletes == 0 ||
        rocks_property(rocks, cf, "rocksdb.live-blob-file-size") < LEAST_BLOB_BYTES ||
        (deletes < rocks_property(rocks, cf, "rocksdb.estimate-num-keys") / BLOBS_A_DELETE &&
         clock_steady_us() - cf->compacted_us < BLOB_DELAY_US) ||
        pthread_mutex_trylock(&rocks->blob_lock) != 0) {
        return;
    }
    if (!cf->collecting ||
        rocks_set_collecting(rocks, cf, false, &(struct facet_error){0}) == FACET_OK) {
        cf->deletes -= deletes;
        cf->compacted_us = clock_steady_us();
        rocks_compact_keys(rocks, cf, &(struct rocks_bounds){0}, ROCKS_REWRITE_OLD_BOTTOM,
                           &(struct facet_error){0});
    }
    pthread_mutex_unlock(&rocks->blob_lock);
}

/* Where that is cheap, a pause after many deletes spares even the first reads. */
static void compact_when_idle(struct rocks *rocks, struct rocks_cf *cf)
{
    uint64_t deletes = cf->deletes;
    if (deletes >= LEAST_IDLE_DELETES && deletes == cf->deletes_seen) {
        uint64_t bytes = rocks_property(rocks, cf, "rocksdb.live-sst-files-size");
        if (bytes <= deletes * BYTES_A_DELETE && bytes <= MOST_IDLE_BYTES) {
            rocks_compact_keys(rocks, cf, &(struct rocks_bounds){0}, ROCKS_REWRITE_OLD_BOTTOM,
                               &(struct facet_error){0});
        }
        cf->deletes -= deletes;
    }
    cf->deletes_seen = deletes;
}

void rocks_clear_tombstones(struct rocks *rocks)
{
    int64_t started_us = clock_steady_us();
    if (started_us < rocks->rests_until_us ||
        rocks_admit_write(rocks, &(struct facet_error){0}) != FACET_OK) {
        return;
    }
    for (size_t i = 0; i < ROCKS_SLOW_STRETCHES; i++) {
        clear_stretch(rocks, &rocks->slow[i]);
    }
    for (struct rocks_cf *cf = rocks->cfs; cf != NULL; cf = cf->next) {
        (cf->layout == ENGINE_BLOB ? find_blob_garbage : compact_when_idle)(rocks, cf);
    }
    int64_t ended_us = clock_steady_us();
    rocks->rests_until_us = ended_us + REST_FACTOR * (ended_us - started_us);
}
