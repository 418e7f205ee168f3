/* Opening and closing the database. */
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "profile/engine/coordination.h"
#include "profile/engine/rocks/copies/upgrade.h"
#include "profile/engine/rocks/db/private.h"
#include "profile/engine/rocks/files/directory.h"

#include <unistd.h>

enum {
    QUICK_REPLAY_BYTES = 4 * 1024 * 1024,
};

/* Or the next start would replay the log. A short one is quicker replayed than written to files. */
static void flush_before_closing(struct rocks *rocks)
{
    struct facet_error err;
    uint64_t written = 0; /* A memtable's own size counts its filter and its unused room. */
    for (struct rocks_cf *cf = rocks->cfs; cf != NULL; cf = cf->next) {
        rocks_note_flushes(rocks, cf);
        written += cf->unflushed_bytes;
    }
    if (written > QUICK_REPLAY_BYTES && rocks->engine.write_failure == NULL &&
        rocks_flush_every_space(rocks, &err) != FACET_OK) {
        log_line("the next start will replay the log: %s", err.message);
    }
}

/* A failure harms no data, and must not keep it from being read. Tending marks the logs again. */
static void sync_or_mark_logs(struct rocks *rocks)
{
    struct facet_error err;
    if ((rocks->engine.read_only ? rocks_sync_old_logs(rocks->directory, &err)
                                 : rocks_mark_logs(rocks, &err)) != FACET_OK) {
        log_line("%s", err.message);
    }
}

/* Commits save these counts only when they have changed much. */
static void save_entries(struct rocks *rocks)
{
    struct facet_error err;
    for (struct engine_space *space = rocks->spaces; space != NULL; space = space->next) {
        if (space->entries != space->saved_entries && rocks_admit_write(rocks, &err) == FACET_OK) {
            rocks_save_record(rocks, space, true, &err);
        }
    }
}

static void close_database(struct rocks *rocks)
{
    while (rocks->spaces != NULL) {
        rocks_remove_space(rocks, rocks->spaces);
    }
    for (size_t i = 0; i < ROCKS_SLOW_STRETCHES; i++) {
        rocks_bounds_fini(&rocks->slow[i].bounds);
        rocks->slow[i].cf = NULL;
    }
    for (struct rocks_cf *cf; (cf = rocks->cfs) != NULL; free(cf)) {
        rocks->cfs = cf->next;
        rocksdb_column_family_handle_destroy(cf->handle);
    }
    if (rocks->db != NULL) {
        rocksdb_close(rocks->db);
    }
    rocks->db = NULL;
    rocks->log.cf = NULL;
    rocks_tuning_fini(&rocks->tuning);
}

static void close_engine(struct engine *engine)
{
    struct rocks *rocks = rocks_of(engine);
    if (rocks->db != NULL && !engine->read_only) {
        save_entries(rocks);
        flush_before_closing(rocks);
        sync_or_mark_logs(rocks);
    }
    close_database(rocks);
    rocksdb_writeoptions_destroy(rocks->unsynced);
    if (rocks->spare_batch != NULL) {
        rocksdb_writebatch_destroy(rocks->spare_batch);
    }
    buffer_fini(&rocks->log.scratch);
    if (rocks->log.confirmed_file >= 0) {
        close(rocks->log.confirmed_file);
    }
    if (rocks->lock >= 0) {
        close(rocks->lock);
    }
    free(rocks->directory);
    free(rocks);
}

static enum facet_code open_cfs(struct rocks *rocks, const char *path, const char *const *names,
                                size_t count, size_t memory_bytes, struct facet_error *err)
{
    bool old = upgrade_is_due(names, count);
    enum engine_layout (*layout_of)(const char *) = old ? upgrade_layout_of : rocks_layout_of;
    CHECK(rocks_tuning_init(&rocks->tuning, memory_bytes, old ? 0 : sizeof(uint64_t), err));
    struct arena arena = {0};
    const rocksdb_options_t **options = ARENA_NEW(&arena, const rocksdb_options_t *, count);
    rocksdb_column_family_handle_t **handles =
        ARENA_NEW(&arena, rocksdb_column_family_handle_t *, count);
    for (size_t i = 0; i < count; i++) {
        options[i] = rocks->tuning.by_layout[layout_of(names[i])];
    }
    char *message = NULL;
    const rocksdb_options_t *common = rocks->tuning.by_layout[ENGINE_FLAT];
    rocks->db = rocks->engine.read_only || old
                    ? rocksdb_open_for_read_only_column_families(common, path, (int)count, names,
                                                                 options, handles, 0, &message)
                    : rocksdb_open_column_families(common, path, (int)count, names, options,
                                                   handles, &message);
    for (size_t i = 0; rocks->db != NULL && i < count; i++) {
        struct rocks_cf *cf = rocks_add_cf(rocks, names[i], layout_of(names[i]), handles[i]);
        rocks->main = strcmp(names[i], "default") == 0 ? cf : rocks->main;
    }
    arena_fini(&arena);
    CHECK(rocks_outcome(message, err));
    CHECK(rocks_load_log(rocks, err));
    return (old ? upgrade_load_spaces : rocks_load_spaces)(rocks, err);
}

/* One of format 1 is opened only for reading. */
static enum facet_code open_database(struct rocks *rocks, size_t memory_bytes,
                                     struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct buffer path = {0};
    close_database(rocks);
    bool aside = rocks->engine.read_only && upgrade_is_switching(rocks->lock);
    if (aside) {
        buffer_format(&path, "%s/" UPGRADE_FOLDER, rocks->directory);
        free(rocks->directory);
        rocks->directory = memory_copy_text(buffer_text(&path));
        path.size = 0;
    }
    buffer_format(&path, "%s/db", rocks->directory);
    if (!aside && faccessat(rocks->lock, "db/CURRENT", F_OK, 0) != 0) {
        rc = open_cfs(rocks, buffer_text(&path), (const char *[]){"default"}, 1, memory_bytes, err);
    } else if ((rc = rocks_check_journals(rocks->directory, err)) == FACET_OK) {
        char *message = NULL;
        size_t count = 0;
        rocksdb_options_t *defaults = rocksdb_options_create();
        char **names = rocksdb_list_column_families(defaults, buffer_text(&path), &count, &message);
        rocksdb_options_destroy(defaults);
        rc = rocks_outcome(message, err);
        if (rc == FACET_OK) {
            rc = open_cfs(rocks, buffer_text(&path), (const char *const *)names, count,
                          memory_bytes, err);
        }
        rocksdb_list_column_families_destroy(names, count);
    }
    buffer_fini(&path);
    if (rc != FACET_OK) {
        close_database(rocks);
    }
    return rc;
}

static enum facet_code open_for_writes(struct rocks *rocks, size_t memory_bytes,
                                       struct facet_error *err)
{
    CHECK(upgrade_tidy(rocks, err));
    unlinkat(rocks->lock, ROCKS_SCRATCH_FILE, 0); /* A crash may have left it, and it takes room. */
    CHECK(rocks_probe_room(rocks, err));
    CHECK(open_database(rocks, memory_bytes, err));
    bool old = rocks->tuning.prefix_size == 0;
    enum facet_code rc = old ? upgrade_copy(rocks, memory_bytes, err) : FACET_OK;
    rc = rc == FACET_OK
             ? directory_renew_mark(rocks->lock, DIRECTORY_OF_DATA, &rocks->engine.id, err)
             : rc;
    if (old || rc != FACET_OK) {
        close_database(rocks);
    }
    if (!old || rc != FACET_OK) {
        return rc;
    }
    CHECK(upgrade_switch(rocks, err));
    CHECK(rocks_probe_room(rocks, err));
    return open_database(rocks, memory_bytes, err);
}

/* Opening for writes needs room for new files. Without it, the data can still be read. */
static enum facet_code open_as_far_as_possible(struct rocks *rocks, size_t memory_bytes,
                                               struct facet_error *err)
{
    if (rocks->engine.read_only) {
        return open_database(rocks, memory_bytes, err);
    }
    enum facet_code rc = open_for_writes(rocks, memory_bytes, err);
    if (rc == FACET_OK || !rocks_is_disk_full(err)) {
        return rc;
    }
    struct facet_error ignored;
    rocks->engine.read_only = true;
    if (open_database(rocks, memory_bytes, &ignored) != FACET_OK) {
        return rc;
    }
    rocks_stop_writes(rocks, err);
    return FACET_OK;
}

static const struct engine_ops operations = {
    .close = close_engine,
    .space_open = rocks_space_open,
    .space_close = rocks_space_close,
    .destroy_unopened = rocks_destroy_unopened,
    .snapshot_take = rocks_snapshot_take,
    .snapshot_release = rocks_snapshot_release,
    .get = rocks_get,
    .get_label = rocks_get_label,
    .cursor_open = rocks_cursor_open,
    .cursor_seek = rocks_cursor_seek,
    .cursor_next = rocks_cursor_next,
    .cursor_close = rocks_cursor_close,
    .begin = rocks_begin,
    .prepare = rocks_prepare,
    .preload = rocks_preload,
    .cache_rows = rocks_cache_rows,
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
                                   ENGINE_ORDERED_COMMITS | ENGINE_OWN_FILES | ENGINE_LOCAL_READS |
                                   ENGINE_LABELS | ENGINE_LOG,
                   .ops = &operations,
                   .coordination = &engine_standalone,
                   .log = &rocks_log_operations,
                   .read_only = options->read_only},
        .unsynced = rocksdb_writeoptions_create(),
        .directory = memory_copy_text(options->directory),
        .lock = -1,
        .commit_lock = PTHREAD_MUTEX_INITIALIZER,
        .sync_lock = PTHREAD_MUTEX_INITIALIZER,
        .plain_sync_lock = PTHREAD_MUTEX_INITIALIZER,
        .spaces_lock = PTHREAD_MUTEX_INITIALIZER,
        .create_lock = PTHREAD_MUTEX_INITIALIZER,
        .prepare_lock = PTHREAD_MUTEX_INITIALIZER,
        .purge_lock = PTHREAD_MUTEX_INITIALIZER,
        .ingest_lock = PTHREAD_MUTEX_INITIALIZER,
        .blob_lock = PTHREAD_MUTEX_INITIALIZER,
        .log = {.span_lock = PTHREAD_MUTEX_INITIALIZER,
                .spaces_in_use = PTHREAD_RWLOCK_INITIALIZER,
                .confirmed_file = -1},
    };
    TRY(directory_claim(options->directory, DIRECTORY_OF_DATA, options->read_only, &rocks->lock,
                        err));
    TRY(directory_store_id(rocks->lock, DIRECTORY_OF_DATA, &rocks->engine.id, &(bool){0}, err));
    TRY(open_as_far_as_possible(rocks, options->memory_bytes, err));
    sync_or_mark_logs(rocks);
    *engine = &rocks->engine;
out:
    if (rc != FACET_OK) {
        error_wrap(err, "data directory '%s'", options->directory);
        close_engine(&rocks->engine);
    }
    return rc;
}
