/* The write path among several servers. No lock keeps the others away from a row, so each row
 * commits only if it is still as it was read, and otherwise the body runs again. */
#include "base/error.h"
#include "base/text.h"
#include "profile/cluster/cluster.h"
#include "profile/write/txn_private.h"

#include <sodium.h>
#include <unistd.h>

enum {
    FIRST_PAUSE_US = 500,
    LONGEST_PAUSE_US = 32000,
};

static size_t commit_of(struct profile_txn *txn, const struct profile_space *rows,
                        struct facet_slice row)
{
    struct txn_rows *shared = txn->shared;
    buffer_set(&shared->name, slice_make(&rows->id, sizeof(rows->id)));
    buffer_add(&shared->name, row);
    struct map_slot *slot = map_claim(&shared->by_row, &txn->arena, buffer_slice(&shared->name));
    if (slot->value == NULL) {
        size_t *place = slot->value = arena_alloc(&txn->arena, sizeof(*place));
        *place = shared->count;
        *ARENA_PUSH(&txn->arena, shared->commits, shared->count) = (struct engine_row_commit){
            .rows = rows->stored, .row = slice_after(slot->key, sizeof(rows->id))};
    }
    return *(size_t *)slot->value;
}

void profile_txn_for_row(struct profile_txn *txn, const struct profile_table *table,
                         struct facet_slice row)
{
    if (txn->shared != NULL) {
        txn->owner = commit_of(txn, table->rows, row) + 1;
    }
}

void profile_txn_allow_parts(struct profile_txn *txn)
{
    if (txn->shared != NULL) {
        txn->shared->in_parts = true;
    }
}

void txn_stage_shared(struct profile_txn *txn, const struct profile_space *space,
                      const struct engine_write *write)
{
    size_t owner =
        space->rows != NULL ? commit_of(txn, space->rows, write->entry.row) + 1 : txn->owner;
    txn->shared->unowned |= owner == 0;
    if (owner != 0) {
        struct engine_row_commit *commit = &txn->shared->commits[owner - 1];
        *ARENA_PUSH(&txn->arena, commit->writes, commit->write_count) = *write;
    }
}

static enum facet_code check_divisible(const struct profile_txn *txn, struct facet_error *err)
{
    const struct txn_rows *shared = txn->shared;
    size_t changed = 0;
    for (size_t i = 0; i < shared->count; i++) {
        changed += shared->commits[i].write_count > 0;
    }
    return shared->unowned || (changed > 1 && !shared->in_parts)
               ? profile_refuse_on_cluster(txn->view.db, "changing several rows at once",
                                           "it commits each row by itself", err)
               : FACET_OK;
}

static enum facet_code await_rows(const struct profile_view *view,
                                  const struct profile_row_name *rows, size_t count,
                                  struct arena *arena, struct facet_error *err)
{
    struct engine *engine = view->db->engine;
    const struct profile_table *table = NULL;
    struct facet_slice *keys = ARENA_NEW(arena, struct facet_slice, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && slice_equal(rows[end].table, rows[first].table); end++) {
            keys[end] = rows[end].row;
        }
        if (profile_view_definition(view, rows[first].table, &table, err) == FACET_OK) {
            CHECK(engine->sharing->schema_await(engine, table->version, err));
            profile_view_expect(view, table->rows, keys + first, end - first);
        }
    }
    return FACET_OK;
}

struct attempt {
    const struct profile_row_name *rows;
    size_t count;
    profile_txn_body body;
    void *context;
    bool again;
};

static enum facet_code commit(struct profile_txn *txn, struct attempt *attempt,
                              struct facet_error *err)
{
    const struct engine_sharing *sharing = txn->view.db->engine->sharing;
    struct txn_rows *shared = txn->shared;
    CHECK(await_rows(&txn->view, attempt->rows, attempt->count, &txn->arena, err));
    enum facet_code rc = txn_prepare(txn, attempt->body, attempt->context, err);
    /* Whatever the body concluded, it may have been from a failed read. */
    attempt->again = sharing->session_is_stale(txn->view.snapshot);
    if (attempt->again || rc != FACET_OK) {
        return rc;
    }
    CHECK(check_divisible(txn, err));
    rc = sharing->commit_rows(txn->view.snapshot, shared->commits, shared->count, err);
    for (size_t i = 0; i < shared->count; i++) {
        attempt->again |= !shared->commits[i].landed && (rc == FACET_OK || rc == FACET_CONFLICT);
    }
    return rc;
}

/* The locks spare this server's own threads the conflicts, and let one mark stand for it. */
static enum facet_code try_once(struct profile_db *db, struct attempt *attempt,
                                struct facet_error *err)
{
    struct txn_rows shared = {0};
    struct profile_txn txn = {.shared = &shared};
    txn.locks = row_locks_acquire(&db->row_locks, attempt->rows, attempt->count, &txn.arena);
    db_open_view(db, true, &txn.view);
    attempt->again = false;
    enum facet_code rc = commit(&txn, attempt, err);
    uint64_t number = ++db->last_commit;
    txn_run_deferred(&txn, PROFILE_COMMITTED, number);
    row_locks_release(&db->row_locks, txn.locks);
    txn_run_deferred(&txn, PROFILE_RELEASED, number);
    txn_end(&txn);
    buffer_fini(&shared.name);
    return rc;
}

enum facet_code txn_transact_shared(struct profile_db *db, const struct profile_row_name *rows,
                                    size_t count, profile_txn_body body, void *context,
                                    struct facet_error *err)
{
    struct attempt attempt = {rows, count, body, context, false};
    int64_t deadline_us = 0;
    for (uint32_t pause_us = FIRST_PAUSE_US;; pause_us *= pause_us < LONGEST_PAUSE_US ? 2 : 1) {
        enum facet_code rc = try_once(db, &attempt, err);
        if (!attempt.again) {
            return rc;
        }
        if (deadline_us == 0) {
            deadline_us = clock_steady_us() + db->engine->sharing->patience_us(db->engine);
        } else if (clock_steady_us() > deadline_us) {
            return error_set(err, FACET_CONFLICT, "other servers keep changing the row");
        }
        usleep(randombytes_uniform(pause_us));
    }
}
