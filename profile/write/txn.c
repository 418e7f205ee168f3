#include "base/error.h"
#include "profile/cluster/cluster.h"
#include "profile/locks.h"
#include "profile/write/txn_private.h"

#include <assert.h>

enum {
    /* A slow write might never fit between two schema changes, if they keep coming.
     * After this many attempts it holds them back. */
    POLITE_ATTEMPTS = 2
};

struct deferred {
    enum profile_phase phase;
    void (*callback)(struct profile_txn *txn, uint64_t commit, void *context);
    void *context;
    size_t owner;
};

const struct profile_view *profile_txn_view(const struct profile_txn *txn)
{
    return &txn->view;
}

struct arena *profile_txn_arena(struct profile_txn *txn)
{
    return &txn->arena;
}

void txn_stage(struct profile_txn *txn, enum engine_action action,
               const struct profile_space *space, struct engine_entry entry)
{
    assert(!txn->committed);
    struct engine_write write = {action, space->stored, entry};
    if (txn->shared != NULL) {
        txn_stage_shared(txn, space, &write);
    } else {
        *ARENA_PUSH(&txn->arena, txn->writes, txn->write_count) = write;
    }
}

struct facet_slice txn_keep(struct profile_txn *txn, struct buffer *scratch)
{
    struct facet_slice kept = arena_copy(&txn->arena, buffer_slice(scratch));
    scratch->size = 0;
    return kept;
}

static void stage_copy(struct profile_txn *txn, enum engine_action action,
                       const struct profile_space *space, struct facet_slice key,
                       struct facet_slice value)
{
    struct facet_slice both = arena_join(&txn->arena, key, value);
    txn_stage(txn, action, space,
              (struct engine_entry){.row = slice_make(both.data, key.size),
                                    .value = slice_after(both, key.size)});
}

void profile_txn_put(struct profile_txn *txn, const struct profile_space *space,
                     struct facet_slice key, struct facet_slice value)
{
    stage_copy(txn, ENGINE_PUT, space, key, value);
}

void profile_txn_delete(struct profile_txn *txn, const struct profile_space *space,
                        struct facet_slice key)
{
    stage_copy(txn, ENGINE_DELETE, space, key, SLICE_EMPTY);
}

void profile_txn_delete_range(struct profile_txn *txn, const struct profile_space *space,
                              struct facet_slice start, struct facet_slice stop)
{
    if (slice_compare(start, stop) < 0) {
        stage_copy(txn, ENGINE_DELETE_RANGE, space, start, stop);
    }
}

void profile_txn_defer(struct profile_txn *txn, enum profile_phase phase,
                       void (*callback)(struct profile_txn *txn, uint64_t commit, void *context),
                       void *context)
{
    *ARENA_PUSH(&txn->arena, txn->deferred, txn->deferred_count) =
        (struct deferred){phase, callback, context, txn->owner};
}

void txn_run_deferred(struct profile_txn *txn, enum profile_phase phase, uint64_t commit)
{
    assert(lock_is_held(LOCK_ROWS) == (phase != PROFILE_RELEASED));
    txn->committed = phase != PROFILE_ORDERED;
    for (size_t i = 0; i < txn->deferred_count; i++) {
        size_t owner = txn->deferred[i].owner;
        if (txn->deferred[i].phase == phase &&
            (txn->shared == NULL || (owner > 0 && txn->shared->commits[owner - 1].landed))) {
            txn->deferred[i].callback(txn, commit, txn->deferred[i].context);
        }
    }
}

/* Sets *stale, and commits nothing, if the edits were made under a schema that has gone. */
static enum facet_code commit(struct profile_txn *txn, uint64_t *number, bool *stale,
                              struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_db *db = txn->view.db;
    struct profile_moment *before = NULL;
    lock_take(&db->commit_lock);
    *stale = db->moment->catalog != txn->view.moment->catalog;
    if (*stale) {
        goto out;
    }
    uint64_t next = db->last_commit + 1;
    txn_run_deferred(txn, PROFILE_ORDERED, next);
    TRY(db->engine->ops->commit(db->engine, txn->writes, txn->write_count, err));
    db->last_commit = *number = next;
    txn_run_deferred(txn, PROFILE_COMMITTED, next);
    before = db_publish(db, db->moment->catalog);
out:
    lock_release(&db->commit_lock);
    db_release_moment(db, before);
    return rc;
}

enum facet_code txn_prepare(struct profile_txn *txn, profile_txn_body body, void *context,
                            struct facet_error *err)
{
    CHECK(body(txn, context, err));
    for (size_t i = 0; i < txn->edit_count; i++) {
        CHECK(edit_finish(txn->edits[i], err));
    }
    return txn_check_size(txn, err);
}

void txn_end(struct profile_txn *txn)
{
    profile_view_close(&txn->view);
    buffer_fini(&txn->key);
    buffer_fini(&txn->value);
    txn_free_memory(txn);
}

static enum facet_code attempt(struct profile_db *db, const struct profile_row_name *rows,
                               size_t count, profile_txn_body body, void *context, bool insisting,
                               bool *stale, struct facet_error *err)
{
    struct profile_txn txn = {0};
    uint64_t number = 0;
    if (insisting) {
        lock_take(&db->schema_lock);
    }
    /* Lock before reading: two writers that saw one old value would strand an index entry. */
    txn.locks = row_locks_acquire(&db->row_locks, rows, count, &txn.arena);
    db_open_view(db, true, &txn.view);
    enum facet_code rc = txn_prepare(&txn, body, context, err);
    *stale = false;
    if (rc == FACET_OK && txn.write_count + txn.deferred_count > 0) {
        rc = commit(&txn, &number, stale, err);
    }
    row_locks_release(&db->row_locks, txn.locks);
    if (insisting) {
        assert(!*stale);
        lock_release(&db->schema_lock);
    }
    if (number != 0) {
        txn_run_deferred(&txn, PROFILE_RELEASED, number);
    }
    txn_end(&txn);
    return rc;
}

enum facet_code profile_transact(struct profile_db *db, const struct profile_row_name *rows,
                                 size_t count, profile_txn_body body, void *context,
                                 struct facet_error *err)
{
    CHECK(db_check_writable(db, err));
    if (db->engine->sharing != NULL) {
        return txn_transact_shared(db, rows, count, body, context, err);
    }
    bool stale = true;
    for (unsigned attempts = 0; stale; attempts++) {
        CHECK(attempt(db, rows, count, body, context, attempts >= POLITE_ATTEMPTS, &stale, err));
    }
    return FACET_OK;
}

enum facet_code profile_ingest(const struct profile_view *view, const struct profile_space *space,
                               const struct engine_entry *entries, size_t count,
                               struct facet_error *err)
{
    struct profile_db *db = view->db;
    CHECK(db_check_writable(db, err));
    if (view->shared) {
        return db->engine->sharing->load(view->snapshot, space->stored, entries, count, err);
    }
    /* Entries are durable at once, and must not outlive the rows that they came from. */
    CHECK(profile_sync_always(db, err));
    CHECK(db->engine->ops->ingest(db->engine, space->stored, entries, count, err));
    db_republish(db);
    return FACET_OK;
}
