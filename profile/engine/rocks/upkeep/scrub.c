/* Getting rid of what RocksDB keeps beside the live files. It deletes in the background and tells
 * nobody, so the proof is a look at the directory. */
#include "base/error.h"
#include "base/memory.h"
#include "profile/engine/rocks/db/private.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_TRIES = 500,
    RETRY_US = 20000
};

/* The write-ahead logs and manifests, which draw their numbers from one rising sequence. */
struct journals {
    uint64_t oldest, newest;
};

static enum facet_code directory_failure(struct facet_error *err)
{
    return error_set(err, FACET_IO, "storage: cannot use the folder db: %s", strerror(errno));
}

static enum facet_code list_journals(int directory, struct journals *journals,
                                     struct facet_error *err)
{
    struct dirent **entries = NULL;
    int count = scandirat(directory, ".", &entries, NULL, NULL);
    if (count < 0) {
        return directory_failure(err);
    }
    *journals = (struct journals){.oldest = UINT64_MAX};
    for (int i = 0; i < count; i++) {
        char *name = entries[i]->d_name, *suffix = NULL;
        bool manifest = slice_starts_with(slice_of(name), SLICE("MANIFEST-"));
        uint64_t number = strtoull(name + (manifest ? strlen("MANIFEST-") : 0), &suffix, 10);
        if (manifest || strcmp(suffix, ".log") == 0) {
            journals->oldest = number < journals->oldest ? number : journals->oldest;
            journals->newest = number > journals->newest ? number : journals->newest;
        }
        free(entries[i]);
    }
    free(entries);
    return FACET_OK;
}

/* RocksDB loses track of some obsolete files: a log that had nothing to recover at the start.
 * It looks for them every six hours, and when deletions resume. */
static enum facet_code delete_strays(struct rocks *rocks, struct facet_error *err)
{
    char *message = NULL;
    rocksdb_disable_file_deletions(rocks->db, &message);
    CHECK(rocks_outcome(message, err));
#if ROCKSDB_MAJOR < 9
    rocksdb_enable_file_deletions(rocks->db, 0, &message);
#else
    rocksdb_enable_file_deletions(rocks->db, &message);
#endif
    return rocks_outcome(message, err);
}

static enum facet_code turn_over(struct rocks *rocks, struct facet_error *err)
{
    /* Flushing this begins a new log, even in an idle store. As its file's last key it also
     * fills the manifest, so that the compaction below begins a new one. */
    CHECK(rocks_admit_write(rocks, err));
    size_t size = ROCKS_MANIFEST_BYTES;
    char *key = memset(memory_zeroed(size, 1), 0xFF, size);
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    rocksdb_writebatch_delete_cf(batch, rocks->main->handle, key, size);
    char *message = rocks_append(rocks, batch);
    rocksdb_writebatch_destroy(batch);
    free(key);
    CHECK(rocks_log_outcome(rocks, message, err));
    CHECK(rocks_flush_cf(rocks, rocks->main, err));
    CHECK(rocks_flush_every_space(rocks, err));

    /* A running compaction holds back the deletion of every file made since it began. An exclusive
     * one starts only when all others have ended and cleaned up. */
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, 1);
    rocksdb_compactoptions_set_bottommost_level_compaction(options, ROCKS_REWRITE_BOTTOM);
    rocksdb_compact_range_cf_opt(rocks->db, rocks->main->handle, options, NULL, 0, NULL, 0);
    rocksdb_compactoptions_destroy(options);
    return delete_strays(rocks, err);
}

static enum facet_code outlast(struct rocks *rocks, int directory, struct facet_error *err)
{
    struct journals before, now;
    CHECK(list_journals(directory, &before, err));
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        CHECK(turn_over(rocks, err));
        bool idle = rocks_property(rocks, rocks->main, "rocksdb.num-running-flushes") == 0;
        CHECK(list_journals(directory, &now, err));
        if (idle && now.oldest > before.newest) {
            return fsync(directory) == 0 ? FACET_OK : directory_failure(err);
        }
        usleep(RETRY_US);
    }
    return error_set(err, FACET_IO, "storage: old log files in db cannot be removed");
}

enum facet_code rocks_scrub(struct engine *engine, struct facet_error *err)
{
    struct rocks *rocks = rocks_of(engine);
    CHECK(rocks_purge_all(rocks, err));
    int directory = openat(rocks->lock, "db", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        return directory_failure(err);
    }
    /* Loads and checkpoints suspend the deletion of files. */
    pthread_mutex_lock(&rocks->ingest_lock);
    enum facet_code rc = outlast(rocks, directory, err);
    pthread_mutex_unlock(&rocks->ingest_lock);
    close(directory);
    return rc;
}
