#include "rpc/access/private_file.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static enum facet_code fail(const char *action, const char *path, struct facet_error *err)
{
    int failure = errno;
    return error_set(err, FACET_IO, "cannot %s %s: %s", action, SHOWN(slice_of(path)),
                     strerror(failure));
}

static enum facet_code check_size(size_t size, struct facet_error *err)
{
    return limit_check("the file's size", size, "max_private_file_bytes", MAX_PRIVATE_FILE_BYTES,
                       err);
}

static enum facet_code read_all(int file, const char *path, struct buffer *content,
                                struct facet_error *err)
{
    struct stat status;
    if (fstat(file, &status) != 0) {
        return fail("read", path, err);
    }
    if (!S_ISREG(status.st_mode)) {
        return error_set(err, FACET_INVALID, "%s is not a regular file", SHOWN(slice_of(path)));
    }
    if ((status.st_mode & S_IWOTH) != 0) {
        return error_set(err, FACET_DENIED, "every user may write to %s; run chmod o-w on it",
                         SHOWN(slice_of(path)));
    }
    char block[4096];
    for (ssize_t size; (size = read(file, block, sizeof(block))) != 0;) {
        if (size < 0) {
            return fail("read", path, err);
        }
        buffer_add(content, slice_make(block, (size_t)size));
        CHECK(check_size(content->size, err));
    }
    return FACET_OK;
}

enum facet_code private_file_read(const char *path, struct buffer *content, struct facet_error *err)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) {
        return fail("read", path, err);
    }
    enum facet_code rc = read_all(file, path, content, err);
    close(file);
    return rc;
}

/* Root may well edit the file of a server that runs as another. */
static enum facet_code replace(const char *path, struct facet_slice content, const struct stat *old,
                               struct facet_error *err)
{
    struct buffer draft = {0};
    buffer_format(&draft, "%s.XXXXXX", path);
    buffer_text(&draft);
    int file = mkostemp(draft.data, O_CLOEXEC);
    bool done = file >= 0 && fchown(file, old->st_uid, old->st_gid) == 0 &&
                fchmod(file, old->st_mode & ACCESSPERMS) == 0 &&
                dprintf(file, "%.*s", (int)content.size, content.data) == (int)content.size &&
                fsync(file) == 0 && rename(draft.data, path) == 0;
    enum facet_code rc = done ? FACET_OK : fail("write", path, err);
    if (file >= 0) {
        close(file);
    }
    if (file >= 0 && !done) {
        unlink(draft.data);
    }
    buffer_fini(&draft);
    return rc;
}

/* Whoever held the lock before may have replaced the file, and then it is the new one that counts.
 * Returns -1 on failure. */
static int open_locked(const char *path, struct stat *status)
{
    for (;;) {
        struct stat named;
        int file = open(path, O_RDONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);
        if (file < 0) {
            return -1;
        }
        bool locked = flock(file, LOCK_EX) == 0 && fstat(file, status) == 0;
        if (locked && stat(path, &named) == 0 && named.st_ino == status->st_ino) {
            return file;
        }
        close(file);
        if (!locked) {
            return -1;
        }
    }
}

static enum facet_code sync_folder_of(const char *path, struct facet_error *err)
{
    char *copy = memory_copy_text(path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    enum facet_code rc = folder >= 0 && fsync(folder) == 0 ? FACET_OK : fail("write", path, err);
    if (folder >= 0) {
        close(folder);
    }
    free(copy);
    return rc;
}

enum facet_code private_file_update(const char *path,
                                    enum facet_code (*change)(void *context, struct facet_slice old,
                                                              struct buffer *content,
                                                              struct facet_error *err),
                                    void *context, struct facet_error *err)
{
    struct stat status;
    bool was_missing = lstat(path, &status) != 0;
    int file = open_locked(path, &status);
    if (file < 0) {
        return fail("write", path, err);
    }
    enum facet_code rc = FACET_OK;
    struct buffer old = {0}, content = {0};
    char *target = realpath(path, NULL); /* A link stays a link. */
    TRY(target != NULL ? read_all(file, path, &old, err) : fail("write", path, err));
    TRY(change(context, buffer_slice(&old), &content, err));
    TRY(check_size(content.size, err));
    TRY(replace(target, buffer_slice(&content), &status, err));
    was_missing = false;
    TRY(sync_folder_of(target, err));
out:
    if (was_missing && status.st_size == 0) {
        unlink(path);
    }
    close(file);
    free(target);
    buffer_fini(&old);
    buffer_fini(&content);
    return rc;
}
