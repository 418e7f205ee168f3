#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "profile/cluster/cluster.h"
#include "profile/maintenance/clock_guard.h"
#include "profile/maintenance/family_pass.h"

#include <assert.h>
#include <unistd.h>

struct profile_moment *db_publish(struct profile_db *db, struct catalog *catalog)
{
    assert(lock_is_held(LOCK_COMMIT));
    struct profile_moment *moment = memory_zeroed(1, sizeof(*moment));
    moment->references = 1;
    moment->db = db;
    moment->schema_version = db->schema_version;
    moment->snapshot = db->engine->ops->snapshot_take(db->engine);
    moment->catalog = catalog;
    moment->commit = db->last_commit;
    catalog->references++;

    lock_take(&db->moment_lock);
    struct profile_moment *before = db->moment;
    if (before != NULL) {
        moment->serial = before->serial + 1;
        moment->older = before;
        before->newer = moment;
    }
    db->moment = moment;
    if (before != NULL && before->commit < moment->commit) {
        before = db_hide_commit(db, before);
    }
    lock_release(&db->moment_lock);
    return before;
}

void db_release_moment(struct profile_db *db, struct profile_moment *moment)
{
    if (moment != NULL && --moment->references == 0) {
        db->engine->ops->snapshot_release(db->engine, moment->snapshot);
        catalog_release(db, moment->catalog);
        lock_take(&db->moment_lock);
        if (moment->older != NULL) {
            moment->older->newer = moment->newer;
        }
        if (moment->newer != NULL) {
            moment->newer->older = moment->older;
        }
        lock_release(&db->moment_lock);
        free(moment);
    }
}

uint64_t db_republish(struct profile_db *db)
{
    lock_take(&db->commit_lock);
    struct profile_moment *before = db_publish(db, db->moment->catalog);
    uint64_t serial = db->moment->serial;
    lock_release(&db->commit_lock);
    db_release_moment(db, before);
    return serial;
}

static uint64_t oldest_serial(struct profile_db *db)
{
    lock_take(&db->moment_lock);
    const struct profile_moment *oldest = db->moment;
    while (oldest->older != NULL) {
        oldest = oldest->older;
    }
    uint64_t serial = oldest->serial;
    lock_release(&db->moment_lock);
    return serial;
}

bool db_outwait_views(struct profile_db *db, int64_t patience_us)
{
    int64_t deadline_us = clock_steady_us() + patience_us;
    uint64_t fresh = db_republish(db);
    while (oldest_serial(db) < fresh) {
        struct facet_error err; /* Until a sync, the store itself holds an old snapshot. */
        if (clock_steady_us() > deadline_us || profile_sync(db, &err) != FACET_OK) {
            return false;
        }
        /* On every turn, since a call that is running may yet hold its view. */
        db_end_held_views(db, fresh);
        usleep(1000);
    }
    return true;
}

enum facet_code db_check_writable(const struct profile_db *db, struct facet_error *err)
{
    CHECK(engine_check_not_failed(db->engine, err));
    return db->engine->read_only ? error_set(err, FACET_READ_ONLY, "the store is read-only")
                                 : FACET_OK;
}

struct engine *profile_engine(struct profile_db *db)
{
    return db->engine;
}

int64_t profile_now(struct profile_db *db)
{
    return clock_now_ms(db->clock);
}

static void publish_catalog(struct profile_db *db, struct catalog *catalog)
{
    lock_take(&db->commit_lock);
    struct profile_moment *before = db_publish(db, catalog);
    lock_release(&db->commit_lock);
    db_release_moment(db, before);
    catalog_release(db, catalog);
}

static enum facet_code load_last_number(const struct profile_view *view,
                                        const struct profile_table *table, struct facet_error *err)
{
    struct profile_cursor cursor =
        profile_cursor_open(view, table->numbers, &(struct engine_range){.reverse = true});
    struct engine_entry last;
    if (profile_cursor_next(&cursor, &last)) {
        table->numbers->counter = decode_u32(&(struct decoder){.rest = last.row});
    }
    return profile_cursor_close(&cursor, FACET_OK, err);
}

static enum facet_code load_table(const struct profile_view *view, struct facet_slice name,
                                  struct facet_slice text, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_db *db = view->db;
    const struct profile_table *table = NULL;
    json_t *document = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    TRY(catalog_build_table(db, name, document, UINT64_MAX, &table, err));
    TRY(load_last_number(view, table, err));
    publish_catalog(db, catalog_with(db->moment->catalog, name, table));
out:
    catalog_release_table(db, table);
    json_decref(document);
    if (rc != FACET_OK) {
        error_wrap(err, "table '%s'", SHOWN(name));
    }
    return rc;
}

static enum facet_code load_catalog(struct profile_db *db, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    publish_catalog(db, catalog_with(NULL, SLICE_EMPTY, NULL));
    if (db->engine->sharing != NULL) {
        return cluster_follow(db, err);
    }
    struct profile_view view;
    profile_view_open(db, &view);
    struct profile_cursor cursor = profile_cursor_open(
        &view, &db->meta, &(struct engine_range){.stop.row = SLICE(META_MERGE_PREFIX)});
    struct engine_entry entry;
    while (rc == FACET_OK && profile_cursor_next(&cursor, &entry)) {
        if (slice_is(entry.row, META_NEXT_SPACE)) {
            db->next_space_id = decode_u64(&(struct decoder){.rest = entry.value});
        } else if (slice_starts_with(entry.row, SLICE(META_TABLE_PREFIX))) {
            rc = load_table(&view, slice_after(entry.row, strlen(META_TABLE_PREFIX)), entry.value,
                            err);
        }
    }
    rc = profile_cursor_close(&cursor, rc, err);
    profile_view_close(&view);
    return rc;
}

static struct profile_db *new_db(struct engine *engine, const struct profile_options *options)
{
    struct profile_db *db = memory_zeroed(1, sizeof(*db));
    db->engine = engine;
    db->clock = options->clock;
    db->skip_sync = options->skip_sync;
    db->observers = memory_zeroed(options->observer_count, sizeof(*db->observers));
    for (; db->observer_count < options->observer_count; db->observer_count++) {
        db->observers[db->observer_count] = options->observers[db->observer_count];
    }
    db->stored_next_space_id = db->next_space_id = META_SPACE_ID + 1;
    /* Starting from the real time, a row that is deleted and made again never repeats one. */
    db->next_revision = (uint64_t)clock_now_ms((struct clock){0}) << 20;
    db->turn_lock = (struct lock)LOCK_OF(LOCK_TURN);
    db->schema_lock = (struct lock)LOCK_OF(LOCK_SCHEMA);
    db->adopt_lock = (struct lock)LOCK_OF(LOCK_ADOPT);
    db->commit_lock = (struct lock)LOCK_OF(LOCK_COMMIT);
    db->moment_lock = (struct lock)LOCK_OF(LOCK_MOMENT);
    pthread_mutex_init(&db->spaces_lock, NULL);
    pthread_mutex_init(&db->sync_lock, NULL);
    pthread_cond_init(&db->sync_ended, NULL);
    pthread_rwlock_init(&db->tidy_lock, NULL);
    row_locks_init(&db->row_locks);
    return db;
}

enum facet_code profile_open(struct engine *engine, const struct profile_options *options,
                             struct profile_db **opened, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_db *db = new_db(engine, options);
    TRY(engine->ops->space_open(engine, META_SPACE_ID, ENGINE_FLAT, true, &db->meta.stored, err));
    TRY(load_catalog(db, err));
    engine->ops->destroy_unopened(engine);
    TRY(clock_guard_open(db, err));
    if (!engine->read_only) {
        TRY(upkeep_start_sweeper(db, options->sweep_interval_ms, err));
    }
    *opened = db;
out:
    if (rc != FACET_OK) {
        profile_close(db);
    }
    return rc;
}

void profile_close(struct profile_db *db)
{
    if (db == NULL) {
        return;
    }
    upkeep_stop_sweeper(db);
    cluster_stop_following(db);
    db_end_held_views(db, UINT64_MAX);
    db_release_moment(db, db->synced);
    db_release_moment(db, db->moment);
    if (db->meta.stored != NULL) {
        db->engine->ops->space_close(db->engine, db->meta.stored, false);
    }
    db->engine->ops->close(db->engine);
    clock_guard_close(db);
    free(db->observers);
    free(db);
}
