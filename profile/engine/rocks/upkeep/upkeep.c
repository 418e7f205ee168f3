/* Flushing and compacting. */
#include "base/codec.h"
#include "base/error.h"
#include "profile/engine/rocks/db/private.h"

#include <unistd.h>

enum {
    POLL_US = 1000,
    POLLS_A_CHECK = 100,
};

static enum facet_code await_flush(struct rocks *rocks, struct rocks_cf *cf,
                                   struct facet_error *err)
{
    for (unsigned polls = 1; rocks_property(rocks, cf, "rocksdb.num-immutable-mem-table") > 0;
         polls++) {
        /* Fails if RocksDB has stopped again. */
        CHECK(polls % POLLS_A_CHECK == 0 ? rocks_sync_by_writing(rocks, err) : FACET_OK);
        usleep(POLL_US);
    }
    return FACET_OK;
}

enum facet_code rocks_flush_cf(struct rocks *rocks, struct rocks_cf *cf, struct facet_error *err)
{
    char *message = NULL;
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_flushoptions_set_wait(options, 1);
    rocksdb_flush_cf(rocks->db, options, cf->handle, &message);
    rocksdb_flushoptions_destroy(options);
    CHECK(rocks_outcome(message, err));
    return rocks_was_stopped(rocks) ? await_flush(rocks, cf, err) : FACET_OK;
}

enum facet_code rocks_flush(struct engine *engine, struct engine_space *space,
                            struct facet_error *err)
{
    CHECK(rocks_admit_write(rocks_of(engine), err));
    return rocks_flush_cf(rocks_of(engine), space->cf, err);
}

enum facet_code rocks_flush_every_space(struct rocks *rocks, struct facet_error *err)
{
    CHECK(rocks_admit_write(rocks, err));
    for (struct rocks_cf *cf = rocks->cfs; cf != NULL; cf = cf->next) {
        CHECK(rocks_flush_cf(rocks, cf, err));
    }
    return FACET_OK;
}

/* The share of the blob files, oldest first, whose live values a compaction moves. */
static enum facet_code set_blob_cutoff(struct rocks *rocks, struct rocks_cf *cf, const char *share,
                                       struct facet_error *err)
{
    char *message = NULL;
    rocksdb_set_options_cf(rocks->db, cf->handle, 1,
                           (const char *[]){"blob_garbage_collection_age_cutoff"}, &share,
                           &message);
    return rocks_outcome(message, err);
}

enum facet_code rocks_set_collecting(struct rocks *rocks, struct rocks_cf *cf, bool on,
                                     struct facet_error *err)
{
    CHECK(set_blob_cutoff(rocks, cf, on ? "0.25" : "0", err));
    cf->collecting = on;
    return FACET_OK;
}

/* RocksDB collects blob files by age alone, so every compaction would copy the oldest ones even if
 * they held no garbage. It is allowed to from when a third is garbage until a quarter is. */
static enum facet_code tend_blobs(struct rocks *rocks, struct rocks_cf *cf, struct facet_error *err)
{
    if (cf->layout != ENGINE_BLOB || pthread_mutex_trylock(&rocks->blob_lock) != 0) {
        return FACET_OK;
    }
    bool wanted =
        rocks_property(rocks, cf, "rocksdb.live-blob-file-garbage-size") >
        rocks_property(rocks, cf, "rocksdb.live-blob-file-size") / (cf->collecting ? 4 : 3);
    enum facet_code rc =
        wanted == cf->collecting ? FACET_OK : rocks_set_collecting(rocks, cf, wanted, err);
    pthread_mutex_unlock(&rocks->blob_lock);
    return rc;
}

enum facet_code rocks_tend(struct engine *engine, struct facet_error *err)
{
    struct rocks *rocks = rocks_of(engine);
    if (engine->read_only || engine->write_failure != NULL) {
        return FACET_OK;
    }
    CHECK(rocks_mark_logs(rocks, err));
    rocks_clear_tombstones(rocks);
    for (struct rocks_cf *cf = rocks->cfs; cf != NULL; cf = cf->next) {
        rocks_note_flushes(rocks, cf);
        CHECK(tend_blobs(rocks, cf, err));
    }
    return rocks_purge(rocks, err);
}

struct rocks_bounds rocks_bounds_of(const struct engine_space *space)
{
    struct rocks_bounds bounds = {0};
    codec_put_u64(&bounds.low, space->id * 2);
    codec_put_u64(&bounds.high, space->id * 2 + 2);
    return bounds;
}

void rocks_bounds_fini(struct rocks_bounds *bounds)
{
    buffer_fini(&bounds->low);
    buffer_fini(&bounds->high);
}

bool rocks_widen_to_files(struct rocks *rocks, const struct rocks_cf *cf,
                          struct rocks_bounds *bounds)
{
    const rocksdb_livefiles_t *files = rocksdb_livefiles(rocks->db);
    struct facet_slice low = buffer_slice(&bounds->low), high = buffer_slice(&bounds->high);
    struct facet_slice least = low, greatest = high, first, last;
    bool found = false;
    for (int i = 0; i < rocksdb_livefiles_count(files); i++) {
        first.data = rocksdb_livefiles_smallestkey(files, i, &first.size);
        last.data = rocksdb_livefiles_largestkey(files, i, &last.size);
        if (rocksdb_livefiles_level(files, i) > 0 && slice_compare(first, high) < 0 &&
            slice_compare(last, low) >= 0 &&
            strcmp(rocksdb_livefiles_column_family_name(files, i), cf->name) == 0) {
            found = true;
            least = slice_compare(first, least) < 0 ? first : least;
            greatest = slice_compare(last, greatest) > 0 ? last : greatest;
        }
    }
    struct rocks_bounds wider = {0};
    buffer_add(&wider.low, least);
    buffer_add(&wider.high, greatest);
    rocks_bounds_fini(bounds);
    *bounds = wider;
    rocksdb_livefiles_destroy(files);
    return found;
}

enum facet_code rocks_compact_keys(struct rocks *rocks, const struct rocks_cf *cf,
                                   struct rocks_bounds *bounds, unsigned char bottom,
                                   struct facet_error *err)
{
    /* While RocksDB is stopped, a compaction fails and its thread then sleeps for a second. RocksDB
     * resumes only when none is left, so one at each sweep would keep it stopped for good. */
    CHECK(rocks_was_stopped(rocks) ? rocks_sync_by_writing(rocks, err) : FACET_OK);
    /* RocksDB goes no deeper than it finds a key in the bounds. But it keeps deleted keys above any
     * file that spans them, as one of several spaces may that was moved down whole. */
    if (bounds->high.size > 0) {
        rocks_widen_to_files(rocks, cf, bounds);
    }
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_bottommost_level_compaction(options, bottom);
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, 0);
    rocksdb_compact_range_cf_opt(rocks->db, cf->handle, options, bounds->low.data, bounds->low.size,
                                 bounds->high.data, bounds->high.size);
    rocksdb_compactoptions_destroy(options);
    return FACET_OK;
}

/* With no space, all of the column family. */
static enum facet_code compact(struct rocks *rocks, const struct rocks_cf *cf,
                               const struct engine_space *space, unsigned char bottom,
                               struct facet_error *err)
{
    struct rocks_bounds bounds = space != NULL ? rocks_bounds_of(space) : (struct rocks_bounds){0};
    enum facet_code rc = rocks_compact_keys(rocks, cf, &bounds, bottom, err);
    rocks_bounds_fini(&bounds);
    return rc;
}

static enum facet_code rewrite_blobs(struct rocks *rocks, struct rocks_cf *cf,
                                     struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    pthread_mutex_lock(&rocks->blob_lock);
    TRY(set_blob_cutoff(rocks, cf, "1.0", err));
    enum facet_code compacted = compact(rocks, cf, NULL, ROCKS_REWRITE_BOTTOM, err);
    TRY(rocks_set_collecting(rocks, cf, false, err));
    rc = compacted;
out:
    pthread_mutex_unlock(&rocks->blob_lock);
    return rc;
}

enum facet_code rocks_compact_space(struct rocks *rocks, const struct engine_space *space,
                                    bool with_blobs, struct facet_error *err)
{
    /* The C API drops the compaction's status, so this count is the only sign of a failure. */
    uint64_t failures = rocks_background_failures(rocks);
    /* Everything goes to the bottom level first. In a single pass, a file that a background
     * compaction has just moved or written there would escape with its garbage. */
    CHECK(compact(rocks, space->cf, with_blobs ? NULL : space, ROCKS_KEEP_BOTTOM, err));
    CHECK(with_blobs ? rewrite_blobs(rocks, space->cf, err)
                     : compact(rocks, space->cf, space, ROCKS_REWRITE_BOTTOM, err));
    if (rocks_background_failures(rocks) == failures) {
        return FACET_OK;
    }
    CHECK(rocks_sync_by_writing(rocks, err)); /* Gives the cause, if it has stopped writes. */
    return error_set(err, FACET_IO, "storage: the compaction failed; the disk may be too full");
}

enum facet_code rocks_compact(struct engine *engine, struct engine_space *space,
                              struct facet_error *err)
{
    CHECK(rocks_flush(engine, space, err));
    return rocks_compact_space(rocks_of(engine), space, space->layout == ENGINE_BLOB, err);
}
