/* What the engine does when its disk is full or fails. */
#include "base/error.h"
#include "base/log.h"
#include "profile/engine/rocks/db/private.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PROBE_FILE "room"

enum {
    /* A write that is refused early does no harm, but one that fails in the log ends all writing.
     */
    RESERVE_MIB = 32,
    SCHEMA_RESERVE_MIB = 4,
    PROBED_MIB = 1,
};

/* RocksDB also says "Corruption" of a sound file that it failed to read, which no restore mends. */
static bool is_damage(const char *message)
{
    return slice_starts_with(slice_of(message), SLICE("Corruption")) &&
           strstr(message, "file read failed") == NULL && strstr(message, strerror(EIO)) == NULL;
}

enum facet_code rocks_outcome(char *message, struct facet_error *err)
{
    if (message == NULL) {
        return FACET_OK;
    }
    /* For a table file that is missing, RocksDB gives the name that LevelDB would have used. */
    char *extension = strstr(message, ".ldb:");
    if (extension != NULL) {
        memcpy(extension, ".sst",
               sizeof(".sst") - 1); // NOLINT(bugprone-not-null-terminated-result)
    }
    enum facet_code rc = is_damage(message) ? FACET_CORRUPT : FACET_IO;
    char *disguised = strstr(message, strerror(rocks_sync_without_space));
    if (disguised != NULL) {
        *disguised = '\0';
    }
    bool full = disguised != NULL || strstr(message, strerror(ENOSPC)) != NULL ||
                strstr(message, strerror(EDQUOT)) != NULL;
    error_write(err, rc, "%s: %s%s", full ? ROCKS_DISK_FULL : "storage", message,
                disguised != NULL ? strerror(ENOSPC) : "");
    rocksdb_free(message);
    return rc;
}

bool rocks_is_disk_full(const struct facet_error *err)
{
    return slice_starts_with(slice_of(err->message), SLICE(ROCKS_DISK_FULL));
}

enum facet_code rocks_check_room(struct rocks *rocks, uint64_t mebibytes, struct facet_error *err)
{
    struct statvfs disk;
    /* A file system with no limit reports no blocks. */
    if (fstatvfs(rocks->lock, &disk) == 0 && disk.f_blocks > 0 &&
        disk.f_bavail * disk.f_frsize < mebibytes << 20) {
        return error_set(
            err, FACET_IO,
            ROCKS_DISK_FULL ": writes need %" PRIu64 " MiB free for the data directory", mebibytes);
    }
    return FACET_OK;
}

enum facet_code rocks_admit_write(struct rocks *rocks, struct facet_error *err)
{
    CHECK(engine_check_not_failed(&rocks->engine, err));
    return rocks_check_room(rocks, RESERVE_MIB, err);
}

enum facet_code rocks_admit_schema_change(struct rocks *rocks, struct facet_error *err)
{
    CHECK(engine_check_not_failed(&rocks->engine, err));
    return rocks_check_room(rocks, SCHEMA_RESERVE_MIB, err);
}

enum facet_code rocks_fail_to_write(const char *what, int failure, struct facet_error *err)
{
    return error_set(err, FACET_IO, "%s: cannot write %s: %s",
                     failure == ENOSPC || failure == EDQUOT ? ROCKS_DISK_FULL : "storage", what,
                     strerror(failure));
}

/* It allocates the room, since statvfs knows of no quota or size limit. */
enum facet_code rocks_probe_room(struct rocks *rocks, struct facet_error *err)
{
    CHECK(rocks_check_room(rocks, PROBED_MIB, err));
    int file = openat(rocks->lock, PROBE_FILE, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int failure = file < 0 ? errno : posix_fallocate(file, 0, (off_t)PROBED_MIB << 20);
    if (file >= 0) {
        close(file);
        unlinkat(rocks->lock, PROBE_FILE, 0);
    }
    return failure == 0 ? FACET_OK : rocks_fail_to_write("a file", failure, err);
}

void rocks_stop_writes(struct rocks *rocks, struct facet_error *err)
{
    struct facet_error cause = *err;
    error_write(err, FACET_IO, "%s; writes are refused until the server is restarted",
                cause.message);
    if (!atomic_exchange(&rocks->stopping_writes, true)) {
        rocks->write_failure = *err;
        rocks->engine.write_failure = &rocks->write_failure;
        log_line("%s", err->message);
    }
}

/* The log may now end in half a record, or have lost pages, and recovery would not read past that.
 * RocksDB gets over another file's ENOSPC, but not over a quota's end or a failed sync. */
enum facet_code rocks_log_outcome(struct rocks *rocks, char *message, struct facet_error *err)
{
    enum facet_code rc = rocks_outcome(message, err);
    if (rc == FACET_IO && (strstr(err->message, "IO error: No space left on device") == NULL ||
                           strstr(err->message, ".log:") != NULL)) {
        rocks_stop_writes(rocks, err);
    }
    return rc;
}

uint64_t rocks_background_failures(struct rocks *rocks)
{
    return rocks_property(rocks, rocks->main, "rocksdb.background-errors");
}

bool rocks_was_stopped(struct rocks *rocks)
{
    return rocks->ingest_failed || rocks_background_failures(rocks) > 0;
}
