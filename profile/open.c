/* Opening and closing a store. Only this file knows all of the folder's parts. */
#include "profile/replica/open.h"
#include "base/error.h"
#include "base/memory.h"
#include "profile/db_private.h"
#include "profile/engine/log.h"
#include "profile/maintenance/clock_guard.h"
#include "profile/maintenance/erasure.h"
#include "profile/maintenance/merge_steps.h"
#include "profile/maintenance/sweeper.h"
#include "profile/read/in_doubt.h"
#include "profile/write/erased.h"
#include "profile/write/row_locks.h"

static struct profile_db *new_db(struct engine *engine, const struct profile_options *options)
{
    struct profile_db *db = memory_zeroed(1, sizeof(*db));
    db->engine = engine;
    db->resolve_doubt = in_doubt_resolve;
    db->load_secret = erased_load_secret;
    db->await_merge = merge_steps_await;
    db->find_halves = pending_merge_find_halves;
    db->clock = options->clock;
    db->skip_sync = options->skip_sync;
    db->observers = memory_zeroed(options->observer_count, sizeof(*db->observers));
    for (; db->observer_count < options->observer_count; db->observer_count++) {
        db->observers[db->observer_count] = options->observers[db->observer_count];
    }
    db->stored_next_space_id = db->next_space_id = META_SPACE_ID + 1;
    db->next_revision = db_first_revision();
    db->epoch = 1;
    db->erasure_lock = (struct lock)LOCK_OF(LOCK_ERASURE);
    db->exclusive_lock = (struct lock)LOCK_OF(LOCK_EXCLUSIVE);
    db->schema_lock = (struct lock)LOCK_OF(LOCK_SCHEMA);
    db->adopt_lock = (struct lock)LOCK_OF(LOCK_ADOPT);
    db->shared_lock = (struct lock)LOCK_OF(LOCK_SHARED_COMMIT);
    db->commit_lock = (struct lock)LOCK_OF(LOCK_COMMIT);
    db->snapshot_lock = (struct lock)LOCK_OF(LOCK_SNAPSHOT);
    pthread_mutex_init(&db->spaces_lock, NULL);
    pthread_mutex_init(&db->sync_lock, NULL);
    pthread_cond_init(&db->sync_ended, NULL);
    pthread_rwlock_init(&db->compaction_lock, NULL);
    db->row_locks = row_locks_new(LOCK_ROWS);
    db->claim_locks = row_locks_new(LOCK_CLAIMS);

    struct catalog *empty = catalog_with(NULL, SLICE_EMPTY, NULL);
    db_republish(db, empty);
    catalog_release(db, empty);
    return db;
}

enum facet_code profile_open(struct engine *engine, const struct profile_options *options,
                             struct profile_db **opened, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_db *db = new_db(engine, options);
    /* No sync follows these commits. Hiding one would hide all later ones until a client writes. */
    bool shown_at_once = db_swap_shown_at_once(true), upkeep = log_swap_upkeep(true);
    TRY(engine->ops->space_open(engine, META_SPACE_ID, ENGINE_FLAT, true, &db->meta.stored, err));
    TRY(db_load_schema(db, err));
    TRY(db_follow_schema(db, err));
    TRY(replica_open(db, &options->replica, erasure_follow, err));
    engine->ops->destroy_unopened(engine);
    TRY(erased_open(db, err));
    TRY(clock_guard_open(db, err));
    TRY(replica_start(db, err));
    clock_guard_save(db);
    if (!engine->read_only && options->sweep_interval_ms > 0) {
        TRY(sweeper_start(db, options->sweep_interval_ms, err));
    }
    *opened = db;
out:
    db_swap_shown_at_once(shown_at_once);
    log_swap_upkeep(upkeep);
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
    ticker_stop(&db->sweeper);
    ticker_stop(&db->follower);
    replica_stop(db);
    db_end_held_views(db, UINT64_MAX);
    db_release_snapshot(db, db->synced);
    db_release_snapshot(db, db->latest);
    if (db->meta.stored != NULL) {
        db->engine->ops->space_close(db->engine, db->meta.stored, false);
    }
    db->engine->ops->close(db->engine);
    clock_guard_close(db);
    erased_close(db);
    replica_free(db);
    free(db->row_locks);
    free(db->claim_locks);
    free(db->observers);
    free(db);
}
