#include "profile/engine/rocks/files/backup_files.h"

#include "base/error.h"
#include "base/log.h"
#include "base/number.h"
#include "profile/engine/rocks/files/crc32c.h"
#include "profile/engine/rocks/files/directory.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TABLE_TAIL_BYTES = 8192 /* Holds a table file's properties. */
};

static const char *in_db(struct arena *arena, const char *directory, const char *name)
{
    return arena_join(arena, arena_join(arena, slice_of(directory), SLICE("/db/")), slice_of(name))
        .data;
}

static const char *list_path(struct arena *arena, const char *directory, uint32_t id)
{
    char name[32];
    snprintf(name, sizeof(name), "meta/%" PRIu32, id);
    return in_db(arena, directory, name);
}

/* A list has a few other lines, the count of files, and for each "NAME crc32 NUMBER". */
bool backup_files_list(const char *directory, uint32_t id, struct arena *arena,
                       struct backup_file **files, size_t *count)
{
    *files = NULL;
    *count = 0;
    FILE *list = fopen(list_path(arena, directory, id), "re");
    if (list == NULL) {
        return false;
    }
    int64_t promised = -1;
    for (char line[512]; fgets(line, sizeof(line), list) != NULL;) {
        line[strcspn(line, "\n")] = '\0';
        const char *checksum = strstr(line, " crc32 ");
        if (checksum != NULL) {
            *ARENA_PUSH(arena, *files, *count) = (struct backup_file){
                arena_copy(arena, slice_make(line, (size_t)(checksum - line))).data,
                (uint32_t)strtoul(checksum + strlen(" crc32 "), NULL, 10)};
        } else if (*count > 0 || !number_parse_int(slice_of(line), &promised)) {
            promised = -1;
        }
    }
    fclose(list);
    return (int64_t)*count == promised;
}

/* Empty if the file cannot be read. */
static struct facet_slice read_tail(const char *path, char tail[TABLE_TAIL_BYTES])
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return SLICE_EMPTY;
    }
    fseek(file, -TABLE_TAIL_BYTES, SEEK_END); /* A shorter file stays at its start. */
    size_t size = fread(tail, 1, TABLE_TAIL_BYTES, file);
    fclose(file);
    return slice_make(tail, size);
}

/* RocksDB gives each database an identity, and names it in every table file that it writes. */
bool backup_files_are_from(const char *directory, uint32_t id, const char *data)
{
    struct arena arena = {0};
    struct backup_file *files = NULL;
    size_t count = 0;
    char own[TABLE_TAIL_BYTES], other[TABLE_TAIL_BYTES];
    struct facet_slice identity = read_tail(in_db(&arena, data, "IDENTITY"), own);
    slice_split(identity, '\n', &identity, &(struct facet_slice){0});
    backup_files_list(directory, id, &arena, &files, &count);
    bool found = false;
    for (size_t i = 0; i < count && identity.size > 0 && !found; i++) {
        struct facet_slice tail = read_tail(in_db(&arena, directory, files[i].name), other);
        found = strstr(files[i].name, ".sst") != NULL &&
                memmem(tail.data, tail.size, identity.data, identity.size) != NULL;
    }
    arena_fini(&arena);
    return found;
}

/* A shared file's name ends in its size, as in 000012_MORE_4096.sst. */
void backup_files_restore_sizes(const char *directory)
{
    struct arena arena = {0};
    const char *folder = in_db(&arena, directory, "shared_checksum/");
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        const char *path = arena_join(&arena, slice_of(folder), slice_of(entries[i]->d_name)).data;
        char digits[20];
        int64_t size = 0;
        struct stat status;
        if (sscanf(entries[i]->d_name, "%*[0-9]_%*[^_]_%19[0-9]", digits) == 1 &&
            number_parse_int(slice_of(digits), &size) && lstat(path, &status) == 0 &&
            S_ISREG(status.st_mode) && status.st_size != size && truncate(path, size) != 0) {
            log_line("cannot resize %s: %s", path, strerror(errno));
        }
        free(entries[i]);
    }
    free(entries);
    arena_fini(&arena);
}

/* The store's 000012.sst is a backup's shared_checksum/000012_MORE.sst. Earlier backups that share
 * the file are mended with it. */
static bool copy_again(const char *directory, const struct backup_file *file, const char *data,
                       struct arena *arena)
{
    char number[24], extension[8], name[32];
    if (sscanf(file->name, "shared_checksum/%23[0-9]_%*[^.].%7s", number, extension) != 2) {
        return false;
    }
    snprintf(name, sizeof(name), "%s.%s", number, extension);
    const char *draft = in_db(arena, directory, "shared_checksum/.again.tmp");
    unlink(draft);
    bool copied = directory_copy_file(in_db(arena, data, name), draft) &&
                  crc32c_check_file(draft, file->crc32c, &(struct facet_error){0}) == FACET_OK &&
                  rename(draft, in_db(arena, directory, file->name)) == 0;
    unlink(draft);
    return copied && directory_sync(in_db(arena, directory, "shared_checksum"));
}

enum facet_code backup_files_verify(const char *directory, uint32_t id, const char *data,
                                    struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct backup_file *files = NULL;
    size_t count = 0;
    if (!backup_files_list(directory, id, &arena, &files, &count)) {
        TRY(error_set(err, FACET_IO, "cannot read back the list of the backup's files"));
    }
    for (size_t i = 0; i < count; i++) {
        const struct backup_file *file = &files[i];
        struct facet_error damage;
        if (crc32c_check_file(in_db(&arena, directory, file->name), file->crc32c, &damage) ==
            FACET_OK) {
            continue;
        }
        if (!copy_again(directory, file, data, &arena)) {
            TRY(error_set(err, FACET_CORRUPT, "db/%s %s, and the store gave no sound copy of it",
                          file->name, damage.message));
        }
        log_line("backup %" PRIu32 ": db/%s %s, and was copied again", id, file->name,
                 damage.message);
    }
out:
    if (rc != FACET_OK) {
        unlink(list_path(&arena, directory, id)); /* The next backup clears the rest. */
    }
    arena_fini(&arena);
    return rc;
}
