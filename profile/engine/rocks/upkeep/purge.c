/* Removing the data of dropped spaces. Compaction cuts files where a space ends, so most of it goes
 * by deleting files. The rest is compacted, through a filter so that it needs no room, and what
 * that leaves is in files of its own too. A deleted range would not do: any older snapshot keeps
 * the keys, and an idle store always has one. */
#include "base/error.h"
#include "profile/engine/rocks/db/private.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_TRIES = 100,
    RETRY_US = 20000
};

static enum facet_code delete_files(struct rocks *rocks, const struct engine_space *space,
                                    struct facet_error *err)
{
    char *message = NULL;
    struct rocks_bounds bounds = rocks_bounds_of(space);
    rocksdb_delete_file_in_range_cf(rocks->db, space->cf->handle, bounds.low.data, bounds.low.size,
                                    bounds.high.data, bounds.high.size, &message);
    rocks_bounds_fini(&bounds);
    return rocks_outcome(message, err);
}

/* RocksDB does not say if it refused to compact. */
static enum facet_code check_gone(struct rocks *rocks, struct engine_space *space, bool *gone,
                                  struct facet_error *err)
{
    struct engine_snapshot *snapshot = rocks_snapshot_take(&rocks->engine);
    struct engine_cursor *cursor =
        rocks_cursor_open(&rocks->engine, snapshot, space->pages != NULL ? space->pages : space,
                          &(struct engine_range){0});
    struct rocks_bounds bounds = rocks_bounds_of(space);
    *gone = !rocks_cursor_next(cursor, &(struct engine_entry){0}) &&
            !rocks_widen_to_files(rocks, space->cf, &bounds);
    rocks_bounds_fini(&bounds);
    enum facet_code rc = rocks_cursor_close(cursor, err);
    rocks_snapshot_release(&rocks->engine, snapshot);
    return rc;
}

/* Deleting table files leaves their blobs uncounted as garbage. RocksDB removes such a blob file
 * once a newer one is in use, and aborts if none is. So one blob of no space anchors the column
 * family until all of its blob files have been rewritten. */
static enum facet_code set_anchor(struct rocks *rocks, struct rocks_cf *cf, bool wanted,
                                  struct facet_error *err)
{
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    if (wanted) {
        rocksdb_writebatch_put_cf(batch, cf->handle, "\xFF", 1, "\xFF", 1);
    } else {
        rocksdb_writebatch_delete_cf(batch, cf->handle, "\xFF", 1);
    }
    char *message = rocks_append(rocks, batch);
    rocksdb_writebatch_destroy(batch);
    CHECK(rocks_log_outcome(rocks, message, err));
    return rocks_flush_cf(rocks, cf, err);
}

/* Leaves the space if it still shares a file, as a neighbour's deleted range can make it. */
static enum facet_code purge(struct rocks *rocks, struct engine_space *space, bool *gone,
                             struct facet_error *err)
{
    struct rocks_cf *cf = space->cf;
    CHECK(cf->layout == ENGINE_BLOB ? rocks_flush_cf(rocks, cf, err) : FACET_OK);
    bool blobs = rocks_property(rocks, cf, "rocksdb.live-blob-file-size") > 0;
    CHECK(blobs ? set_anchor(rocks, cf, true, err) : FACET_OK);
    CHECK(blobs ? delete_files(rocks, space, err) : FACET_OK);
    CHECK(rocks_compact_space(rocks, space, false, err));
    CHECK(delete_files(rocks, space, err));
    CHECK(check_gone(rocks, space, gone, err));
    if (*gone && blobs) {
        CHECK(rocks_compact_space(rocks, space, true, err));
        CHECK(set_anchor(rocks, cf, false, err));
    }
    return FACET_OK;
}

/* Under the ingest lock. A backup that has listed the space's files must have its record too. */
static enum facet_code forget(struct rocks *rocks, struct engine_space *space,
                              struct facet_error *err)
{
    CHECK(rocks_save_record(rocks, space, false, err));
    rocks_remove_space(rocks, space);
    return FACET_OK;
}

/* Also lists the spaces that a failed schema change has left without a user. */
static enum facet_code list_dropped(struct rocks *rocks, struct engine_space **dropped,
                                    size_t *count, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    pthread_mutex_lock(&rocks->spaces_lock);
    for (struct engine_space *space = rocks->spaces; space != NULL && *count < ROCKS_PURGED_AT_ONCE;
         space = space->next) {
        /* Until a sync, a restart could find the definition that uses it. */
        bool unused = rocks_space_is_unused(rocks, space);
        TRY(unused ? rocks_sync(&rocks->engine, err) : FACET_OK);
        if (unused || space->state == SPACE_DROPPED) {
            space->state = SPACE_DROPPED;
            dropped[(*count)++] = space;
        }
    }
out:
    pthread_mutex_unlock(&rocks->spaces_lock);
    return rc;
}

/* Under the purge lock. Takes some of the dropped spaces, and counts those that are gone. */
static enum facet_code purge_some(struct rocks *rocks, bool patient, size_t *count, size_t *removed,
                                  struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct engine_space *dropped[ROCKS_PURGED_AT_ONCE];
    bool gone[ROCKS_PURGED_AT_ONCE] = {0};
    *count = *removed = 0;
    CHECK(list_dropped(rocks, dropped, count, err));
    if (*count > 0) {
        CHECK(rocks_admit_schema_change(rocks, err));
        pthread_rwlock_wrlock(&rocks->log.spaces_in_use);
        pthread_rwlock_unlock(&rocks->log.spaces_in_use);
    }
    for (size_t i = 0; i < *count && rc == FACET_OK; i++) {
        rocks->tuning.purging[i] = dropped[i]->id;
        rc = dropped[i]->layout == ENGINE_BLOB ? FACET_OK : delete_files(rocks, dropped[i], err);
    }
    for (size_t i = 0; i < *count && rc == FACET_OK; i++) {
        rc = purge(rocks, dropped[i], &gone[i], err);
    }
    for (size_t i = 0; i < *count; i++) {
        rocks->tuning.purging[i] = 0;
    }
    if (rc != FACET_OK || *count == 0 ||
        (patient ? pthread_mutex_lock : pthread_mutex_trylock)(&rocks->ingest_lock) != 0) {
        return rc;
    }
    for (size_t i = 0; i < *count && rc == FACET_OK; i++) {
        rc = gone[i] ? forget(rocks, dropped[i], err) : FACET_OK;
        *removed += gone[i];
    }
    pthread_mutex_unlock(&rocks->ingest_lock);
    return rc;
}

enum facet_code rocks_purge(struct rocks *rocks, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    if (pthread_mutex_trylock(&rocks->purge_lock) != 0) {
        return FACET_OK;
    }
    for (size_t count = 0, removed = 1; rc == FACET_OK && removed > 0;) {
        rc = purge_some(rocks, false, &count, &removed, err);
    }
    pthread_mutex_unlock(&rocks->purge_lock);
    return rc;
}

enum facet_code rocks_purge_all(struct rocks *rocks, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    pthread_mutex_lock(&rocks->purge_lock);
    for (size_t count = 1, removed = 0, tries = 0; count > 0;) {
        TRY(purge_some(rocks, true, &count, &removed, err));
        if (removed < count && ++tries == MAX_TRIES) {
            TRY(error_set(err, FACET_IO, "storage: the files of dropped data cannot be removed"));
        }
        usleep(removed < count ? RETRY_US : 0);
    }
out:
    pthread_mutex_unlock(&rocks->purge_lock);
    return rc;
}
