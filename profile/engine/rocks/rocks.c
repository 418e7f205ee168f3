/* Opening and closing the database and its spaces. */
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "profile/engine/coordination.h"
#include "profile/engine/rocks/directory.h"
#include "profile/engine/rocks/private.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    QUICK_REPLAY_BYTES = 4 * 1024 * 1024,
};

/* A column family is named by its layout's letter and its id, such as w12. */
static const char layout_letters[] = "fwb";

static bool parse_space_name(const char *name, struct engine_space *space)
{
    const char *letter = name[0] == '\0' ? NULL : strchr(layout_letters, name[0]);
    int64_t id = 0;
    if (letter == NULL || !number_parse_int(slice_of(name + 1), &id)) {
        return false;
    }
    *space = (struct engine_space){.id = (uint64_t)id,
                                   .layout = (enum engine_layout)(letter - layout_letters)};
    return true;
}

static struct engine_space *add_space(struct rocks *rocks, struct engine_space content)
{
    struct engine_space *space = memory_zeroed(1, sizeof(*space));
    *space = content;
    pthread_mutex_lock(&rocks->spaces_lock);
    space->serial = ++rocks->last_serial;
    space->next = rocks->spaces;
    rocks->spaces = space;
    pthread_mutex_unlock(&rocks->spaces_lock);
    return space;
}

static enum facet_code space_open(struct engine *engine, uint64_t id, enum engine_layout layout,
                                  bool create, struct engine_space **space, struct facet_error *err)
{
    struct rocks *rocks = rocks_of(engine);
    pthread_mutex_lock(&rocks->spaces_lock);
    struct engine_space *found = rocks->spaces;
    while (found != NULL && (found->id != id || found->layout != layout)) {
        found = found->next;
    }
    if (found != NULL) {
        found->opened = true;
    }
    pthread_mutex_unlock(&rocks->spaces_lock);

    if (found == NULL && (!create || engine->read_only)) {
        return error_set(err, FACET_CORRUPT, "storage: space %" PRIu64 " is missing", id);
    }
    if (found == NULL) {
        CHECK(rocks_admit_schema_change(rocks, err));
        char name[32], *message = NULL;
        snprintf(name, sizeof(name), "%c%" PRIu64, layout_letters[layout], id);
        rocksdb_column_family_handle_t *handle = rocksdb_create_column_family(
            rocks->db, rocks->tuning.by_layout[layout], name, &message);
        /* After these it keeps a half-made column family, on which a new manifest would abort. */
        bool half_made = message != NULL && (strstr(message, "While open directory") != NULL ||
                                             strstr(message, "While mkdir") != NULL);
        enum facet_code rc = rocks_outcome(message, err);
        if (half_made) {
            rocks_stop_writes(rocks, err);
        }
        CHECK(rc);
        found = add_space(rocks, (struct engine_space){handle, id, layout, .opened = true});
    }
    *space = found;
    return FACET_OK;
}

static void space_close(struct engine *engine, struct engine_space *space, bool destroy)
{
    struct rocks *rocks = rocks_of(engine);
    destroy = destroy && !engine->read_only;
    pthread_mutex_lock(&rocks->spaces_lock);
    space->opened = false;
    for (struct engine_space **link = &rocks->spaces; destroy && *link; link = &(*link)->next) {
        if (*link == space) {
            *link = space->next;
            break;
        }
    }
    pthread_mutex_unlock(&rocks->spaces_lock);
    struct facet_error err;
    if (destroy && rocks_drop_doomed(rocks, space, &err) != FACET_OK) {
        log_line("dropped data stays on disk until a later try: %s", err.message);
    }
}

static void destroy_unopened(struct engine *engine)
{
    if (!engine->read_only) {
        unlinkat(rocks_of(engine)->lock, ROCKS_SCRATCH_FILE, 0);
    }
    for (struct engine_space *space = rocks_of(engine)->spaces, *next; space; space = next) {
        next = space->next;
        if (!space->opened) {
            space_close(engine, space, true);
        }
    }
}

/* Or the next start would replay the log. A short one is quicker replayed than written to files. */
static void flush_before_closing(struct rocks *rocks)
{
    struct engine_stats stats;
    struct facet_error err;
    rocks_stats(&rocks->engine, &stats);
    if (stats.memtable_bytes > QUICK_REPLAY_BYTES && rocks->engine.write_failure == NULL &&
        rocks_flush_every_space(rocks, &err) != FACET_OK) {
        log_line("the next start will replay the log: %s", err.message);
    }
}

/* A failure harms no data, and must not keep it from being read. Tending marks the logs again. */
static void settle_logs(struct rocks *rocks)
{
    struct facet_error err;
    if ((rocks->engine.read_only ? rocks_sync_old_logs(rocks->directory, &err)
                                 : rocks_mark_logs(rocks, &err)) != FACET_OK) {
        log_line("%s", err.message);
    }
}

static void free_spaces(struct engine_space *space)
{
    for (struct engine_space *next; space != NULL; space = next) {
        next = space->next;
        rocksdb_column_family_handle_destroy(space->handle);
        free(space);
    }
}

static void close_engine(struct engine *engine)
{
    struct rocks *rocks = rocks_of(engine);
    if (rocks->db != NULL && !engine->read_only) {
        flush_before_closing(rocks);
        settle_logs(rocks);
    }
    free_spaces(rocks->spaces);
    free_spaces(rocks->doomed);
    if (rocks->db != NULL) {
        rocksdb_column_family_handle_destroy(rocks->unused_default);
        rocksdb_close(rocks->db);
    }
    rocksdb_writeoptions_destroy(rocks->unsynced);
    rocks_tuning_fini(&rocks->tuning);
    if (rocks->lock >= 0) {
        close(rocks->lock);
    }
    free(rocks->directory);
    free(rocks);
}

/* Only a read-only store keeps what its logs held in memory, where nothing counts ranges. */
static bool may_hold_deleted_ranges(struct rocks *rocks, rocksdb_column_family_handle_t *handle)
{
    char *totals =
        rocksdb_property_value_cf(rocks->db, handle, "rocksdb.aggregated-table-properties");
    bool none_in_files = totals != NULL && strstr(totals, "# range deletions=0;") != NULL;
    rocksdb_free(totals);
    return !none_in_files ||
           rocks_property(rocks, handle, "rocksdb.num-entries-active-mem-table") > 0;
}

static enum facet_code open_families(struct rocks *rocks, const char *path,
                                     const char *const *names, size_t count,
                                     struct facet_error *err)
{
    struct arena arena = {0};
    const rocksdb_options_t **options = ARENA_NEW(&arena, const rocksdb_options_t *, count);
    rocksdb_column_family_handle_t **handles =
        ARENA_NEW(&arena, rocksdb_column_family_handle_t *, count);
    for (size_t i = 0; i < count; i++) {
        struct engine_space space = {.layout = ENGINE_FLAT};
        parse_space_name(names[i], &space);
        options[i] = rocks->tuning.by_layout[space.layout];
    }
    char *message = NULL;
    const rocksdb_options_t *common = rocks->tuning.by_layout[ENGINE_FLAT];
    rocks->db = rocks->engine.read_only
                    ? rocksdb_open_for_read_only_column_families(common, path, (int)count, names,
                                                                 options, handles, 0, &message)
                    : rocksdb_open_column_families(common, path, (int)count, names, options,
                                                   handles, &message);
    for (size_t i = 0; rocks->db != NULL && i < count; i++) {
        struct engine_space space;
        if (parse_space_name(names[i], &space)) {
            space.handle = handles[i];
            space.ranged_rows = may_hold_deleted_ranges(rocks, handles[i]) ? UINT64_MAX : 0;
            add_space(rocks, space);
        } else {
            rocks->unused_default = handles[i];
        }
    }
    arena_fini(&arena);
    return rocks_outcome(message, err);
}

static enum facet_code open_database(struct rocks *rocks, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct buffer path = {0}, current = {0};
    buffer_format(&path, "%s/db", rocks->directory);
    buffer_format(&current, "%s/db/CURRENT", rocks->directory);
    if (access(buffer_text(&current), F_OK) != 0) {
        rc = open_families(rocks, buffer_text(&path), (const char *[]){"default"}, 1, err);
    } else if ((rc = rocks_check_journals(rocks->directory, err)) == FACET_OK) {
        char *message = NULL;
        size_t count = 0;
        char **names = rocksdb_list_column_families(rocks->tuning.by_layout[ENGINE_FLAT],
                                                    buffer_text(&path), &count, &message);
        rc = rocks_outcome(message, err);
        if (rc == FACET_OK) {
            rc = open_families(rocks, buffer_text(&path), (const char *const *)names, count, err);
        }
        rocksdb_list_column_families_destroy(names, count);
    }
    buffer_fini(&path);
    buffer_fini(&current);
    return rc;
}

/* Opening for writes needs room for new files. Without it, the data can still be read. */
static enum facet_code open_as_far_as_possible(struct rocks *rocks, struct facet_error *err)
{
    if (rocks->engine.read_only) {
        return open_database(rocks, err);
    }
    enum facet_code rc = rocks_check_room_to_open(rocks, err);
    rc = rc == FACET_OK ? open_database(rocks, err) : rc;
    if (rc == FACET_OK || !rocks_is_disk_full(err)) {
        return rc;
    }
    struct facet_error ignored;
    rocks->engine.read_only = true;
    if (open_database(rocks, &ignored) != FACET_OK) {
        return rc;
    }
    rocks_stop_writes(rocks, err);
    return FACET_OK;
}

static const struct engine_ops operations = {
    .close = close_engine,
    .space_open = space_open,
    .space_close = space_close,
    .destroy_unopened = destroy_unopened,
    .snapshot_take = rocks_snapshot_take,
    .snapshot_release = rocks_snapshot_release,
    .get = rocks_get,
    .cursor_open = rocks_cursor_open,
    .cursor_seek = rocks_cursor_seek,
    .cursor_next = rocks_cursor_next,
    .cursor_close = rocks_cursor_close,
    .commit = rocks_commit,
    .sync = rocks_sync,
    .ingest = rocks_ingest,
    .flush = rocks_flush,
    .compact = rocks_compact,
    .tend = rocks_tend,
    .space_stats = rocks_space_stats,
    .stats = rocks_stats,
    .scrub = rocks_scrub,
    .checkpoint = rocks_checkpoint,
    .backup = rocks_backup,
};

enum facet_code rocks_open(const struct rocks_options *options, struct engine **engine,
                           struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct rocks *rocks = memory_zeroed(1, sizeof(*rocks));
    *rocks = (struct rocks){
        .engine = {.name = "RocksDB",
                   .capabilities = ENGINE_SNAPSHOTS | ENGINE_MULTI_ROW_COMMITS |
                                   ENGINE_ORDERED_COMMITS | ENGINE_OWN_FILES | ENGINE_LOCAL_READS,
                   .ops = &operations,
                   .coordination = &engine_standalone,
                   .read_only = options->read_only},
        .unsynced = rocksdb_writeoptions_create(),
        .directory = memory_copy_text(options->directory),
        .lock = -1,
        .commit_lock = PTHREAD_MUTEX_INITIALIZER,
        .spaces_lock = PTHREAD_MUTEX_INITIALIZER,
        .doomed_lock = PTHREAD_MUTEX_INITIALIZER,
        .ingest_lock = PTHREAD_MUTEX_INITIALIZER,
        .compact_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    TRY(directory_claim(options->directory, DIRECTORY_OF_DATA, options->read_only, &rocks->lock,
                        err));
    TRY(directory_identify(rocks->lock, options->read_only, &rocks->engine.id, err));
    TRY(rocks_tuning_init(&rocks->tuning, options->memory_bytes, err));
    TRY(open_as_far_as_possible(rocks, err));
    settle_logs(rocks);
    *engine = &rocks->engine;
out:
    if (rc != FACET_OK) {
        error_wrap(err, "data directory '%s'", options->directory);
        close_engine(&rocks->engine);
    }
    return rc;
}
