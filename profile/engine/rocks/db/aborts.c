/* Keeps a full disk from the assertions in Debian's RocksDB, which end the process when a file is
 * used again after a failed write. The C API takes no logger or file system, so as in failed_sync.c
 * these calls take the place of libc's. They act only while the functions below run. */
#include "base/error.h"
#include "profile/engine/rocks/db/private.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/types.h>

/* Weak, for tests that replace them too. */
#define REPLACES(name) __asm__(name) __attribute__((weak, visibility("default")))
int rocks_libc_open(const char *path, int flags, ...) REPLACES("open");
ssize_t rocks_libc_write(int file, const void *bytes, size_t size) REPLACES("write");

static _Thread_local bool opening;
static _Thread_local struct rocks *appending;

/* RocksDB's LOG, a list of the options, stays in memory. It takes no /dev/null for a file. */
int rocks_libc_open(const char *path, int flags, ...)
{
    static int (*_Atomic real)(const char *, int, ...);
    if (real == NULL) {
        real = (int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open");
    }
    va_list rest;
    va_start(rest, flags);
    bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    const char *name = opening ? strrchr(path, '/') : NULL;
    return name != NULL && strcmp(name, "/LOG") == 0 ? memfd_create("rocksdb", MFD_CLOEXEC)
                                                     : real(path, flags, mode);
}

rocksdb_t *rocks_open_unlogged(const rocksdb_options_t *common, const char *path, size_t count,
                               const char *const *names, const rocksdb_options_t *const *options,
                               rocksdb_column_family_handle_t **handles, char **message)
{
    opening = true;
    rocksdb_t *db =
        rocksdb_open_column_families(common, path, (int)count, names, options, handles, message);
    opening = false;
    return db;
}

/* RocksDB hears of the failure only once no sync is running, and none begins afterwards. */
ssize_t rocks_libc_write(int file, const void *bytes, size_t size)
{
    static ssize_t (*_Atomic real)(int, const void *, size_t);
    if (real == NULL) {
        real = (ssize_t(*)(int, const void *, size_t))dlsym(RTLD_NEXT, "write");
    }
    ssize_t written = real(file, bytes, size);
    if (written < 0 && appending != NULL && errno != EINTR) {
        int failure = errno;
        appending->append_failure = failure;
        pthread_mutex_lock(&appending->plain_sync_lock);
        pthread_mutex_unlock(&appending->plain_sync_lock);
        errno = failure;
    }
    return written;
}

char *rocks_append(struct rocks *rocks, rocksdb_writebatch_t *batch)
{
    char *message = NULL;
    appending = rocks;
    rocksdb_write(rocks->db, rocks->unsynced, batch, &message);
    appending = NULL;
    return message;
}

enum facet_code rocks_sync_plainly(struct rocks *rocks, struct facet_error *err)
{
    char *message = NULL;
    pthread_mutex_lock(&rocks->plain_sync_lock);
    int failure = rocks->append_failure;
    if (failure == 0) {
        rocksdb_flush_wal(rocks->db, 1, &message);
    }
    pthread_mutex_unlock(&rocks->plain_sync_lock);
    if (failure == 0) {
        return rocks_log_outcome(rocks, message, err);
    }
    rocks_fail_to_write("the write-ahead log, db/*.log", failure, err);
    rocks_stop_writes(rocks, err);
    return FACET_IO;
}
