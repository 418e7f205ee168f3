/* Publishing what is committed, and letting go of what no view needs any more. */
#include "base/error.h"
#include "base/memory.h"
#include "profile/db_private.h"

#include <assert.h>
#include <unistd.h>

struct profile_snapshot *db_publish(struct profile_db *db, struct catalog *catalog)
{
    assert(lock_is_held(LOCK_COMMIT));
    struct profile_snapshot *snapshot = memory_zeroed(1, sizeof(*snapshot));
    snapshot->references = 1;
    snapshot->db = db;
    snapshot->stored = db->engine->ops->snapshot_take(db->engine);
    snapshot->catalog = catalog;
    snapshot->commit = db->last_commit;
    catalog->references++;

    lock_take(&db->snapshot_lock);
    struct profile_snapshot *before = db->latest;
    if (before != NULL) {
        snapshot->schema_commit =
            before->catalog == catalog ? before->schema_commit : snapshot->commit;
        snapshot->serial = before->serial + 1;
        snapshot->older = before;
        before->newer = snapshot;
    }
    db->latest = snapshot;
    if (before != NULL && before->commit < snapshot->commit) {
        before = db_hide_commit(db, before);
    }
    lock_release(&db->snapshot_lock);
    return before;
}

void db_release_snapshot(struct profile_db *db, struct profile_snapshot *snapshot)
{
    if (snapshot != NULL && --snapshot->references == 0) {
        db->engine->ops->snapshot_release(db->engine, snapshot->stored);
        catalog_release(db, snapshot->catalog);
        lock_take(&db->snapshot_lock);
        if (snapshot->older != NULL) {
            snapshot->older->newer = snapshot->newer;
        }
        if (snapshot->newer != NULL) {
            snapshot->newer->older = snapshot->older;
        }
        lock_release(&db->snapshot_lock);
        free(snapshot);
    }
}

uint64_t db_republish(struct profile_db *db, struct catalog *catalog)
{
    lock_take(&db->commit_lock);
    struct profile_snapshot *before =
        db_publish(db, catalog != NULL ? catalog : db->latest->catalog);
    uint64_t serial = db->latest->serial;
    lock_release(&db->commit_lock);
    db_release_snapshot(db, before);
    return serial;
}

static uint64_t oldest_serial(struct profile_db *db)
{
    lock_take(&db->snapshot_lock);
    const struct profile_snapshot *oldest = db->latest;
    while (oldest->older != NULL) {
        oldest = oldest->older;
    }
    uint64_t serial = oldest->serial;
    lock_release(&db->snapshot_lock);
    return serial;
}

bool db_outwait_views(struct profile_db *db, int64_t patience_us)
{
    int64_t deadline_us = clock_steady_us() + patience_us;
    uint64_t fresh = db_republish(db, NULL);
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

enum facet_code profile_admit_write(const struct profile_db *db, struct facet_error *err)
{
    return db->following || db->waits ? db->admit_write(db, err) : FACET_OK;
}

bool profile_takes_writes(const struct profile_db *db)
{
    struct facet_error ignored;
    return profile_admit_write(db, &ignored) == FACET_OK;
}

bool profile_is_follower(const struct profile_db *db)
{
    return db->following;
}

uint32_t profile_epoch(const struct profile_db *db)
{
    return db->epoch;
}

enum facet_code db_check_writable(const struct profile_db *db, struct facet_error *err)
{
    CHECK(engine_check_not_failed(db->engine, err));
    return db->engine->read_only ? error_set(err, FACET_READ_ONLY, "the store is read-only")
                                 : profile_admit_write(db, err);
}

struct engine *profile_engine(struct profile_db *db)
{
    return db->engine;
}

int64_t profile_now(struct profile_db *db)
{
    return clock_now_ms(db->clock);
}

enum facet_code profile_require(struct profile_db *db, enum engine_capability capability,
                                const char *what, const char *instead, struct facet_error *err)
{
    return engine_has(db->engine, capability)
               ? FACET_OK
               : error_set(err, FACET_UNSUPPORTED, "%s is not available on %s: %s", what,
                           db->engine->name, instead);
}
