#include "cli/import/folder.h"

#include "base/error.h"
#include "profile/limits.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct walk {
    struct loader *loader;
    const char *family;
    const int64_t *time_ms;
    struct buffer column, content;
};

/* An entry of the top folder (`row` is NULL) or of a row's. */
struct found {
    int parent;
    const char *row, *name;
    struct import_origin origin;
};

static enum facet_code unreadable(struct facet_error *err)
{
    return error_set(err, FACET_IO, "cannot read: %s", strerror(errno));
}

static enum facet_code check_size(size_t size, struct facet_error *err)
{
    return limit_check("the file's size", size, "max_value_bytes", MAX_VALUE_BYTES, err);
}

/* Reads to the end and not to the size that was listed, since the file may have changed. */
static enum facet_code read_content(const struct found *found, struct buffer *content,
                                    struct facet_error *err)
{
    enum {
        STEP_BYTES = 64 * 1024
    };
    enum facet_code rc = FACET_OK;
    int file = openat(found->parent, found->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) {
        return unreadable(err);
    }
    content->size = 0;
    for (ssize_t size = 1; size > 0;) {
        buffer_reserve(content, STEP_BYTES);
        size = read(file, content->data + content->size, STEP_BYTES);
        TRY(size < 0 ? unreadable(err) : check_size(content->size += (size_t)size, err));
    }
out:
    close(file);
    return rc;
}

static enum facet_code import_file(struct walk *walk, const struct found *found, size_t size,
                                   struct facet_error *err)
{
    if (check_size(size, err) != FACET_OK || read_content(found, &walk->content, err) != FACET_OK) {
        return loader_reject(walk->loader, found->origin, err->message, err);
    }
    walk->column.size = 0;
    buffer_format(&walk->column, "%s:%s", walk->family, found->name);
    struct import_cell cell = {buffer_slice(&walk->column), buffer_slice(&walk->content)};
    struct import_item item = {.row = slice_of(found->row), .cells = &cell, .cell_count = 1};
    item.timed = walk->time_ms != NULL;
    item.time_ms = item.timed ? *walk->time_ms : 0;
    return loader_store(walk->loader, found->origin, &item, err);
}

static enum facet_code import_entries(struct walk *walk, DIR *folder, const char *row,
                                      struct facet_error *err);

static enum facet_code import_entry(struct walk *walk, const struct found *found,
                                    struct facet_error *err)
{
    struct stat status;
    if (found->name[0] == '.') {
        return loader_skip(walk->loader, found->origin, FATE_HIDDEN, err);
    }
    if (fstatat(found->parent, found->name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        unreadable(err);
        return loader_reject(walk->loader, found->origin, err->message, err);
    }
    if (S_ISREG(status.st_mode) && found->row != NULL) {
        return import_file(walk, found, (size_t)status.st_size, err);
    }
    if (!S_ISDIR(status.st_mode) || found->row != NULL) {
        return loader_skip(walk->loader, found->origin,
                           S_ISLNK(status.st_mode) ? FATE_LINK : FATE_STRAY, err);
    }
    int opened = openat(found->parent, found->name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = opened < 0 ? NULL : fdopendir(opened);
    if (folder == NULL) {
        unreadable(err);
        return loader_reject(walk->loader, found->origin, err->message, err);
    }
    return import_entries(walk, folder, found->name, err);
}

/* Closes `folder`. Entries come unsorted, because a sorted listing would grow with the folder. */
static enum facet_code import_entries(struct walk *walk, DIR *folder, const char *row,
                                      struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    bool empty = true;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (entry == NULL) {
            TRY(errno != 0 ? unreadable(err) : FACET_OK);
            break;
        }
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) {
            continue;
        }
        char path[2 * sizeof(entry->d_name)];
        snprintf(path, sizeof(path), "%s%s%s", row ? row : "", row ? "/" : "", entry->d_name);
        TRY(import_entry(walk, &(struct found){dirfd(folder), row, entry->d_name, {.path = path}},
                         err));
        empty = false;
    }
    if (empty && row != NULL) {
        TRY(loader_skip(walk->loader, (struct import_origin){.path = row}, FATE_NO_VALUE, err));
    }
out:
    closedir(folder);
    return rc;
}

enum facet_code folder_import(struct loader *loader, const char *path, const char *family,
                              const int64_t *time_ms, struct facet_error *err)
{
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return unreadable(err);
    }
    struct walk walk = {.loader = loader, .family = family, .time_ms = time_ms};
    enum facet_code rc = import_entries(&walk, folder, NULL, err);
    buffer_fini(&walk.column);
    buffer_fini(&walk.content);
    return rc;
}
