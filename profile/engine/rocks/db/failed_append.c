/* Debian's RocksDB aborts if it syncs a write-ahead log after an append to that has failed, and
 * tells of the failure too late to prevent it. So, as in failed_sync.c, this write takes the place
 * of libc's. It differs only where it fails inside rocks_append. */
#include "base/error.h"
#include "profile/engine/rocks/db/private.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/types.h>

/* Weak, for a test that replaces it too. */
ssize_t rocks_libc_write(int file, const void *bytes, size_t size) __asm__("write")
    __attribute__((weak, visibility("default")));

static _Thread_local struct rocks *appending;
static ssize_t (*_Atomic real_write)(int, const void *, size_t);

/* ThreadSanitizer cannot see what orders RocksDB's uses of a file, and so overlooks the calls that
 * come from RocksDB. This one is RocksDB's too. */
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreReadsBegin(const char *file, int line);
void AnnotateIgnoreReadsEnd(const char *file, int line);
#else
#define AnnotateIgnoreReadsBegin(file, line)
#define AnnotateIgnoreReadsEnd(file, line)
#endif

/* RocksDB hears of the failure only once no sync is running, and none begins afterwards. */
static ssize_t write_to_log(int file, const void *bytes, size_t size)
{
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
    ssize_t written = real_write(file, bytes, size);
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
    if (written < 0 && errno != EINTR) {
        int failure = errno;
        appending->append_failure = failure;
        pthread_mutex_lock(&appending->plain_sync_lock);
        pthread_mutex_unlock(&appending->plain_sync_lock);
        errno = failure;
    }
    return written;
}

/* Ahead of time, since a signal's handler may write but must not look a symbol up. */
__attribute__((constructor)) static void find_real_write(void)
{
    real_write = (ssize_t(*)(int, const void *, size_t))dlsym(RTLD_NEXT, "write");
}

/* It ends in a jump, so that a sanitizer sees the true caller. */
__attribute__((no_sanitize("thread"))) ssize_t rocks_libc_write(int file, const void *bytes,
                                                                size_t size)
{
    if (real_write == NULL) {
        find_real_write(); /* For a library's constructor. */
    }
    return (appending != NULL ? write_to_log : real_write)(file, bytes, size);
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
