#include "base/error.h"
#include "base/memory.h"
#include "profile/db_private.h"
#include "profile/locks.h"
#include "profile/write/txn_private.h"

#include <assert.h>
#include <sodium.h>
#include <unistd.h>

enum {
    /* A slow write might never fit between two schema changes, if they keep coming.
     * After this many attempts it holds them back. */
    POLITE_ATTEMPTS = 2,
    FIRST_PAUSE_US = 500,
    MAX_DOUBLINGS = 6,
};

const struct profile_view *profile_txn_view(const struct profile_txn *txn)
{
    return &txn->view;
}

struct arena *profile_txn_arena(struct profile_txn *txn)
{
    return &txn->arena;
}

void **profile_txn_slot(struct profile_txn *txn, const void *owner)
{
    for (size_t i = 0; i < txn->slot_count; i++) {
        if (txn->slots[i].owner == owner) {
            return &txn->slots[i].value;
        }
    }
    struct txn_slot *slot = ARENA_PUSH(&txn->arena, txn->slots, txn->slot_count);
    *slot = (struct txn_slot){owner, NULL};
    return &slot->value;
}

void txn_stage(struct profile_txn *txn, enum engine_action action,
               const struct profile_space *space, struct engine_entry entry)
{
    assert(!txn->committed);
    struct engine_write write = {action, space->stored, entry};
    if (txn_commits_by_row(txn)) {
        txn_stage_by_row(txn, space, &write);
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

void profile_txn_note(struct profile_txn *txn, char tag, const struct profile_space *space,
                      struct facet_slice key, struct facet_slice value)
{
    if (!txn->view.db->logging && !profile_view_has(&txn->view, ENGINE_JOURNALS)) {
        txn->lacks_notes = true;
        return;
    }
    char *bytes = arena_alloc(&txn->arena, 1);
    *bytes = tag;
    struct facet_slice both = arena_join(&txn->arena, key, value);
    txn_stage(txn, ENGINE_NOTE, space,
              (struct engine_entry){slice_make(both.data, key.size), slice_make(bytes, 1),
                                    slice_after(both, key.size)});
}

static void put_entry(struct buffer *out, struct facet_slice value)
{
    codec_put_varint(out, value.data == NULL ? 0 : value.size + 1);
    buffer_add(out, value.data == NULL ? SLICE_EMPTY : value);
}

void profile_txn_note_change(struct profile_txn *txn, const struct profile_space *space,
                             const struct engine_change *change)
{
    if (!profile_view_has(&txn->view, ENGINE_JOURNALS)) {
        return;
    }
    struct buffer both = {0};
    if (change != NULL) {
        put_entry(&both, change->before);
        put_entry(&both, change->after);
    }
    profile_txn_note(txn, ENGINE_CHANGE_TAG, space, change != NULL ? change->key : SLICE_EMPTY,
                     buffer_slice(&both));
    buffer_fini(&both);
}

void txn_stage_entry(struct profile_txn *txn, enum engine_action action,
                     const struct profile_space *space, struct engine_entry entry)
{
    struct engine_change change = {.key = entry.row};
    *(action == ENGINE_PUT ? &change.after : &change.before) =
        entry.value.size == 0 ? SLICE_EMPTY : entry.value;
    txn_stage(txn, action, space, entry);
    profile_txn_note_change(txn, space, &change);
}

void profile_txn_defer(struct profile_txn *txn, enum profile_phase phase,
                       void (*callback)(struct profile_txn *txn, uint64_t commit, void *context),
                       void *context)
{
    *ARENA_PUSH(&txn->arena, txn->deferred, txn->deferred_count) =
        (struct deferred){phase, callback, context, txn->owner};
    txn->keeps_thread = txn->keeps_thread || phase == PROFILE_RETURNING;
}

void txn_run_deferred(struct profile_txn *txn, enum profile_phase phase, uint64_t commit)
{
    assert(lock_is_held(LOCK_ROWS) == (phase < PROFILE_RELEASED));
    txn->committed = phase != PROFILE_ORDERED;
    for (size_t i = 0; i < txn->deferred_count; i++) {
        size_t owner = txn->deferred[i].owner;
        if (txn->deferred[i].phase == phase &&
            (!txn_commits_by_row(txn) || (owner > 0 && txn->rows.commits[owner - 1].landed))) {
            txn->deferred[i].callback(txn, commit, txn->deferred[i].context);
        }
    }
}

enum facet_code txn_prepare(struct profile_txn *txn, const struct txn_attempt *attempt,
                            struct facet_error *err)
{
    CHECK(attempt->body(txn, attempt->context, err));
    CHECK(edits_finish(txn, err));
    CHECK(txn_check_size(txn, err));
    return txn_check_claims(txn, err);
}

/* Commits nothing if the edits were made under a schema that has gone. */
static enum facet_code run_whole(struct profile_txn *txn, struct txn_attempt *attempt,
                                 struct facet_error *err)
{
    struct profile_db *db = txn->view.db;
    const struct engine_ops *ops = db->engine->ops;
    txn->view.stored = ops->begin(db->engine, txn->view.stored, &txn->arena);
    CHECK(txn_prepare(txn, attempt, err));
    if (txn->write_count + txn->deferred_count == 0) {
        return FACET_OK;
    }
    CHECK(ops->prepare(db->engine, txn->view.stored, &txn->arena, &txn->writes, &txn->write_count,
                       err));
    CHECK(txn_check_data_size(txn, err));
    if (attempt->waiting != NULL && txn_wait_for_commit(txn)) {
        *attempt->waiting = txn;
        return FACET_OK;
    }
    return txn_commit(txn, &attempt->again, err);
}

void txn_free(struct profile_txn *txn)
{
    profile_view_close(&txn->view);
    buffer_fini(&txn->key);
    buffer_fini(&txn->value);
    buffer_fini(&txn->rows.name);
    txn_free_memory(txn);
    free(txn);
}

static enum facet_code try_once(struct profile_db *db, struct txn_attempt *attempt, bool insisting,
                                struct facet_error *err)
{
    struct profile_txn *txn = memory_zeroed(1, sizeof(*txn));
    attempt->again = false;
    if (insisting) {
        lock_take(&db->schema_lock);
    }
    /* Lock before reading: two writers that saw one old value would strand an index entry. */
    txn_lock_rows(db, txn, attempt->rows, attempt->count);
    db_open_view(db, true, &txn->view);
    txn->view.lookups = &txn->lookups;
    enum facet_code rc = (txn_commits_by_row(txn) ? txn_run_by_row : run_whole)(txn, attempt, err);
    if (attempt->waiting != NULL && *attempt->waiting == txn) {
        return rc;
    }
    txn_release_claims(txn);
    row_locks_release(db->row_locks, txn->locks);
    if (insisting) {
        lock_release(&db->schema_lock);
    }
    if (txn->commit != 0) {
        txn_run_deferred(txn, PROFILE_RELEASED, txn->commit);
        txn_run_deferred(txn, PROFILE_RETURNING, txn->commit);
    }
    rc = txn_commits_by_row(txn) ? txn_end_by_row(txn, attempt, rc, err) : rc;
    txn_free(txn);
    return rc;
}

enum facet_code profile_transact(struct profile_db *db, const struct profile_row_name *rows,
                                 size_t count, profile_txn_body body, void *context,
                                 struct facet_error *err)
{
    return profile_transact_shared(db, rows, count, body, context, NULL, err);
}

enum facet_code profile_transact_shared(struct profile_db *db, const struct profile_row_name *rows,
                                        size_t count, profile_txn_body body, void *context,
                                        struct profile_txn **waiting, struct facet_error *err)
{
    CHECK(db_check_writable(db, err));
    /* An attempt is spoilt by a schema change or else, with no such order, by another server. */
    bool ordered = engine_has(db->engine, ENGINE_ORDERED_COMMITS);
    struct txn_attempt attempt = {rows, count, body, .context = context, .waiting = waiting};
    int64_t deadline_us = 0;
    for (unsigned tried = 0;; tried++) {
        enum facet_code rc = try_once(db, &attempt, ordered && tried >= POLITE_ATTEMPTS, err);
        if (!attempt.again) {
            return rc;
        }
        if (ordered) {
            continue;
        }
        if (tried == 0) {
            deadline_us = clock_steady_us() + db->engine->patience_us;
        } else if (clock_steady_us() > deadline_us) {
            return error_set(err, FACET_CONFLICT, "other servers keep changing the row");
        }
        uint32_t most_us = (uint32_t)FIRST_PAUSE_US
                           << (tried < MAX_DOUBLINGS ? tried : MAX_DOUBLINGS);
        usleep(randombytes_uniform(most_us));
    }
}

enum facet_code profile_run_exclusively(struct profile_db *db,
                                        enum facet_code (*work)(void *context,
                                                                struct facet_error *err),
                                        void *context, struct facet_error *err)
{
    const struct engine_coordination *coordination = db->engine->coordination;
    enum facet_code rc = FACET_OK;
    lock_take(&db->exclusive_lock);
    TRY(coordination->lock(db->engine, ENGINE_EXCLUSIVE_LOCK, err));
    rc = db_load_schema(db, err);
    rc = rc == FACET_OK ? work(context, err) : rc;
    coordination->unlock(db->engine, ENGINE_EXCLUSIVE_LOCK);
out:
    lock_release(&db->exclusive_lock);
    return rc;
}

struct exclusive_txn {
    struct profile_db *db;
    struct txn_attempt given;
};

static enum facet_code transact_given(void *context, struct facet_error *err)
{
    const struct exclusive_txn *txn = context;
    return profile_transact(txn->db, txn->given.rows, txn->given.count, txn->given.body,
                            txn->given.context, err);
}

enum facet_code profile_transact_exclusively(struct profile_db *db,
                                             const struct profile_row_name *rows, size_t count,
                                             profile_txn_body body, void *context,
                                             struct facet_error *err)
{
    struct exclusive_txn txn = {db, {rows, count, body, .context = context}};
    return profile_run_exclusively(db, transact_given, &txn, err);
}

enum facet_code profile_ingest(const struct profile_view *view, const struct profile_space *space,
                               const struct engine_entry *entries, size_t count,
                               struct facet_error *err)
{
    struct profile_db *db = view->db;
    CHECK(db_check_writable(db, err));
    if (!profile_view_has(view, ENGINE_OWN_FILES)) {
        return db->engine->coordination->load(view->stored, space->stored, entries, count, err);
    }
    /* Entries are durable at once, and must not outlive the rows that they came from. */
    CHECK(profile_sync_always(db, err));
    CHECK(db->engine->ops->ingest(db->engine, space->stored, entries, count, err));
    db_republish(db, NULL);
    return FACET_OK;
}
