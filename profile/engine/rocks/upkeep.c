/* Flushing, compacting and measuring. */
#include "base/error.h"
#include "profile/engine/rocks/private.h"

#include <unistd.h>

enum {
    KEEP_BOTTOM_LEVEL = 0,    /* kSkip */
    REWRITE_BOTTOM_LEVEL = 2, /* kForce */
    POLL_US = 1000,
    POLLS_A_CHECK = 100,
};

uint64_t rocks_property(struct rocks *rocks, rocksdb_column_family_handle_t *handle,
                        const char *name)
{
    uint64_t value = 0;
    return rocksdb_property_int_cf(rocks->db, handle, name, &value) == 0 ? value : 0;
}

static enum facet_code await_flush(struct rocks *rocks, struct engine_space *space,
                                   struct facet_error *err)
{
    for (unsigned polls = 1;
         rocks_property(rocks, space->handle, "rocksdb.num-immutable-mem-table") > 0; polls++) {
        /* Fails if RocksDB has stopped again. */
        CHECK(polls % POLLS_A_CHECK == 0 ? rocks_sync_by_writing(rocks, err) : FACET_OK);
        usleep(POLL_US);
    }
    return FACET_OK;
}

enum facet_code rocks_flush(struct engine *engine, struct engine_space *space,
                            struct facet_error *err)
{
    CHECK(rocks_admit_write(rocks_of(engine), err));
    char *message = NULL;
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_flushoptions_set_wait(options, 1);
    rocksdb_flush_cf(rocks_of(engine)->db, options, space->handle, &message);
    rocksdb_flushoptions_destroy(options);
    CHECK(rocks_outcome(message, err));
    return rocks_was_stopped(rocks_of(engine)) ? await_flush(rocks_of(engine), space, err)
                                               : FACET_OK;
}

enum facet_code rocks_flush_every_space(struct rocks *rocks, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    pthread_mutex_lock(&rocks->spaces_lock);
    for (struct engine_space *space = rocks->spaces; rc == FACET_OK && space; space = space->next) {
        rc = rocks_flush(&rocks->engine, space, err);
    }
    pthread_mutex_unlock(&rocks->spaces_lock);
    return rc;
}

/* The share of the blob files, oldest first, whose live values a compaction moves. */
static enum facet_code set_blob_cutoff(struct rocks *rocks, struct engine_space *space,
                                       const char *share, struct facet_error *err)
{
    char *message = NULL;
    if (space->layout == ENGINE_BLOB) {
        rocksdb_set_options_cf(rocks->db, space->handle, 1,
                               (const char *[]){"blob_garbage_collection_age_cutoff"}, &share,
                               &message);
    }
    return rocks_outcome(message, err);
}

static enum facet_code set_collecting(struct rocks *rocks, struct engine_space *space, bool on,
                                      struct facet_error *err)
{
    CHECK(set_blob_cutoff(rocks, space, on ? "0.25" : "0", err));
    space->collecting = on;
    return FACET_OK;
}

/* RocksDB collects blob files by age alone, so every compaction would copy the oldest ones even if
 * they held no garbage. It is allowed to from when a third is garbage until a quarter is. */
static enum facet_code tend_blobs(struct rocks *rocks, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    if (pthread_mutex_trylock(&rocks->compact_lock) != 0) {
        return FACET_OK;
    }
    pthread_mutex_lock(&rocks->spaces_lock);
    for (struct engine_space *space = rocks->spaces; space != NULL; space = space->next) {
        struct engine_space_stats stats = {0};
        if (space->layout == ENGINE_BLOB) {
            rocks_space_stats(&rocks->engine, space, &stats);
        }
        bool wanted = stats.blob_garbage_bytes > stats.blob_bytes / (space->collecting ? 4 : 3);
        if (wanted != space->collecting) {
            TRY(set_collecting(rocks, space, wanted, err));
        }
    }
out:
    pthread_mutex_unlock(&rocks->spaces_lock);
    pthread_mutex_unlock(&rocks->compact_lock);
    return rc;
}

enum facet_code rocks_tend(struct engine *engine, struct facet_error *err)
{
    if (engine->read_only || engine->write_failure != NULL) {
        return FACET_OK;
    }
    CHECK(rocks_mark_logs(rocks_of(engine), err));
    CHECK(rocks_drop_leftovers(rocks_of(engine), err));
    return tend_blobs(rocks_of(engine), err);
}

static void compact_all(struct rocks *rocks, struct engine_space *space, unsigned char bottom)
{
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_bottommost_level_compaction(options, bottom);
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, 0);
    rocksdb_compact_range_cf_opt(rocks->db, space->handle, options, NULL, 0, NULL, 0);
    rocksdb_compactoptions_destroy(options);
}

enum facet_code rocks_compact(struct engine *engine, struct engine_space *space,
                              struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct rocks *rocks = rocks_of(engine);
    pthread_mutex_lock(&rocks->compact_lock);
    TRY(rocks_flush(engine, space, err));
    /* The C API drops the compaction's status, so this count is the only sign of a failure. */
    uint64_t failures = rocks_background_failures(rocks);
    /* Everything goes to the bottom level first. In a single pass, a file that a background
     * compaction has just moved or written there would escape with its garbage. */
    compact_all(rocks, space, KEEP_BOTTOM_LEVEL);
    TRY(set_blob_cutoff(rocks, space, "1.0", err));
    compact_all(rocks, space, REWRITE_BOTTOM_LEVEL);
    TRY(set_collecting(rocks, space, false, err));
    if (rocks_background_failures(rocks) != failures) {
        TRY(rocks_sync_by_writing(rocks, err)); /* Gives the cause, if it has stopped writes. */
        rc = error_set(err, FACET_IO, "storage: the compaction failed; the disk may be too full");
    }
out:
    pthread_mutex_unlock(&rocks->compact_lock);
    return rc;
}

void rocks_space_stats(struct engine *engine, struct engine_space *space,
                       struct engine_space_stats *stats)
{
    struct rocks *rocks = rocks_of(engine);
    *stats = (struct engine_space_stats){
        .file_bytes = rocks_property(rocks, space->handle, "rocksdb.live-sst-files-size"),
        .memory_bytes = rocks_property(rocks, space->handle, "rocksdb.cur-size-all-mem-tables"),
        .blob_bytes = rocks_property(rocks, space->handle, "rocksdb.live-blob-file-size"),
        .blob_garbage_bytes =
            rocks_property(rocks, space->handle, "rocksdb.live-blob-file-garbage-size"),
        .estimated_entries = rocks_property(rocks, space->handle, "rocksdb.estimate-num-keys"),
    };
    if (rocks_property(rocks, space->handle, "rocksdb.num-entries-active-mem-table") == 0 &&
        rocks_property(rocks, space->handle, "rocksdb.num-immutable-mem-table") == 0) {
        stats->memory_bytes = 0; /* An empty memtable still reports its first block. */
    }
}

void rocks_stats(struct engine *engine, struct engine_stats *stats)
{
    struct rocks *rocks = rocks_of(engine);
    *stats = (struct engine_stats){
        .cache_bytes =
            rocksdb_cache_get_usage(rocks->tuning.cache) + row_cache_bytes(rocks->tuning.rows),
        .cache_capacity_bytes = rocks->tuning.cache_bytes,
        .writes_stalled =
            rocks_property(rocks, rocks->unused_default, "rocksdb.is-write-stopped") > 0 ||
            rocks_property(rocks, rocks->unused_default, "rocksdb.actual-delayed-write-rate") > 0,
    };
    pthread_mutex_lock(&rocks->spaces_lock);
    for (const struct engine_space *space = rocks->spaces; space != NULL; space = space->next) {
        stats->memtable_bytes +=
            rocks_property(rocks, space->handle, "rocksdb.cur-size-all-mem-tables");
        stats->pending_compaction_bytes +=
            rocks_property(rocks, space->handle, "rocksdb.estimate-pending-compaction-bytes");
    }
    pthread_mutex_unlock(&rocks->spaces_lock);
}
