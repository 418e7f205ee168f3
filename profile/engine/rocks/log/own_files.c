/* What a data directory keeps for the log beside its database. */
#include "profile/engine/rocks/log/own_files.h"

#include "base/error.h"
#include "profile/engine/rocks/files/directory.h"
#include "profile/engine/rocks/log/private.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COPY_FOLDER "copy"
#define ASIDE_PREFIX "set-aside-"

enum {
    MOST_FILE_BYTES = 4096
};

static const char *const names[] = {
    [LOG_FILE_SERVER] = "SERVER",
    [LOG_FILE_CONFIRMED] = "CONFIRMED",
    [LOG_FILE_RESTORED] = DIRECTORY_RESTORED,
};

static enum facet_code fail(const char *action, const char *name, struct facet_error *err)
{
    return error_set(err, FACET_IO, "cannot %s %s in the data directory: %s", action, name,
                     strerror(errno));
}

enum facet_code rocks_load_file(struct engine *engine, enum log_file file, struct buffer *content,
                                struct facet_error *err)
{
    content->size = 0;
    int opened = openat(rocks_of(engine)->lock, names[file], O_RDONLY | O_CLOEXEC);
    if (opened < 0) {
        return errno == ENOENT ? FACET_OK : fail("open", names[file], err);
    }
    ssize_t size = read(opened, buffer_extend(content, MOST_FILE_BYTES), MOST_FILE_BYTES);
    enum facet_code rc = size < 0 ? fail("read", names[file], err) : FACET_OK;
    content->size = size < 0 ? 0 : (size_t)size;
    close(opened);
    return rc;
}

enum facet_code rocks_save_file(struct engine *engine, enum log_file file,
                                struct facet_slice content, struct facet_error *err)
{
    struct rocks *rocks = rocks_of(engine);
    const char *name = names[file];
    bool saved = false;
    if (content.size == 0) {
        saved = unlinkat(rocks->lock, name, 0) == 0 ? fsync(rocks->lock) == 0 : errno == ENOENT;
    } else if (file != LOG_FILE_CONFIRMED) {
        saved = directory_save_file(rocks->lock, name, content);
    } else {
        int *kept = &rocks->log.confirmed_file;
        *kept =
            *kept >= 0 ? *kept : openat(rocks->lock, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        saved = *kept >= 0 && pwrite(*kept, content.data, content.size, 0) == (ssize_t)content.size;
    }
    return saved ? FACET_OK : fail("write", name, err);
}

enum facet_code rocks_sync_file(struct engine *engine, enum log_file file, struct facet_error *err)
{
    int folder = rocks_of(engine)->lock, opened = openat(folder, names[file], O_RDONLY | O_CLOEXEC);
    if (opened < 0) {
        return fail("open", names[file], err);
    }
    enum facet_code rc =
        fsync(opened) == 0 && fsync(folder) == 0 ? FACET_OK : fail("sync", names[file], err);
    close(opened);
    return rc;
}

static int is_set_aside(const struct dirent *entry)
{
    return slice_starts_with(slice_of(entry->d_name), SLICE(ASIDE_PREFIX));
}

bool rocks_has_set_aside(struct engine *engine)
{
    struct dirent **entries = NULL;
    int count = scandirat(rocks_of(engine)->lock, ".", &entries, is_set_aside, NULL);
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free(entries);
    return count > 0;
}

enum facet_code rocks_prepare_copy(const char *directory, struct buffer *path,
                                   struct facet_error *err)
{
    path->size = 0;
    buffer_format(path, "%s/" COPY_FOLDER, directory);
    return directory_remove(buffer_text(path)) ? FACET_OK : fail("remove", COPY_FOLDER, err);
}

enum facet_code rocks_drop_copy(struct engine *engine, struct facet_error *err)
{
    struct buffer path = {0};
    enum facet_code rc = rocks_prepare_copy(rocks_of(engine)->directory, &path, err);
    buffer_fini(&path);
    return rc;
}

/* After a crash between the two moves the directory has no store, and is copied again. */
static enum facet_code set_aside(const char *directory, int lock, struct buffer *aside,
                                 struct facet_error *err)
{
    int inner = -1;
    buffer_format(aside, "%s/" ASIDE_PREFIX "%" PRId64, directory, clock_now_ms((struct clock){0}));
    CHECK(directory_claim(buffer_text(aside), DIRECTORY_OF_DATA, false, &inner, err));
    bool moved = renameat(lock, "db", inner, "db") == 0 && fsync(inner) == 0 &&
                 renameat(lock, COPY_FOLDER "/db", lock, "db") == 0;
    enum facet_code rc = moved ? FACET_OK : fail("set aside", "db", err);
    close(inner);
    return rc;
}

enum facet_code rocks_take_copy(const char *directory, struct buffer *aside,
                                struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct buffer path = {0};
    int lock = -1;
    CHECK(directory_claim(directory, DIRECTORY_OF_DATA, false, &lock, err));
    if (aside != NULL) {
        TRY(set_aside(directory, lock, aside, err));
    } else if (renameat2(lock, COPY_FOLDER "/db", lock, "db", RENAME_EXCHANGE) != 0) {
        TRY(fail("replace", "db", err));
    }
    TRY(fsync(lock) == 0 ? FACET_OK : fail("sync", "db", err));
    TRY(rocks_prepare_copy(directory, &path, err));
out:
    buffer_fini(&path);
    close(lock);
    return rc;
}

enum facet_code rocks_take_id(const char *directory, const struct store_id *id,
                              struct facet_error *err)
{
    int lock = -1;
    CHECK(directory_claim(directory, DIRECTORY_OF_DATA, false, &lock, err));
    enum facet_code rc = directory_renew_mark(lock, DIRECTORY_OF_DATA, id, err);
    close(lock);
    return rc;
}
