#include "profile/maintenance/family_pass.h"

#include "base/error.h"
#include "profile/db_private.h"
#include "profile/write/column.h"
#include "profile/write/txn_private.h"

#include <stdatomic.h>

enum {
    COLUMNS_A_COMMIT = 256,
    BYTES_A_COMMIT = 32 * 1024 * 1024,
    /* Queries read the due end of the expiry space, where swept entries leave tombstones that
     * only a flush lets compaction clear. */
    SWEPT_A_FLUSH = 8192,
};

struct stretch {
    struct family_pass *pass;
    struct arena arena;
    struct profile_row_name rows[COLUMNS_A_COMMIT];
    struct facet_slice qualifiers[COLUMNS_A_COMMIT];
    size_t count, done, handled;
};

/* NULL if the table or the family has gone, which leaves nothing to do. */
static const struct profile_family *find_family(const struct profile_view *view,
                                                const struct family_pass *pass,
                                                const struct profile_table **table)
{
    struct facet_error gone;
    if (profile_view_definition(view, pass->table, table, &gone) != FACET_OK) {
        return NULL;
    }
    for (size_t i = 0; i < (*table)->family_count; i++) {
        if (slice_equal((*table)->families[i].name, pass->family)) {
            return &(*table)->families[i];
        }
    }
    return NULL;
}

static enum facet_code list_columns(const struct profile_view *view,
                                    const struct profile_family *family, struct stretch *stretch,
                                    struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct family_pass *pass = stretch->pass;
    bool due_only = pass->scope == FAMILY_PASS_DUE;
    struct buffer stop = {0};
    if (due_only) {
        codec_put_i64(&stop, profile_family_live_from(family, pass->started));
    }
    struct profile_cursor cursor =
        profile_cursor_open(view, due_only ? family->expiry : family->current,
                            &(struct engine_range){.start = {buffer_slice(&pass->from_row),
                                                             buffer_slice(&pass->from_key)},
                                                   .stop.row = buffer_slice(&stop),
                                                   .bulk = true});
    struct engine_entry entry;
    while (stretch->count < COLUMNS_A_COMMIT && profile_cursor_next(&cursor, &entry)) {
        struct profile_due column = {.row = entry.row, .qualifier = entry.key};
        if (due_only) {
            TRY(record_due(entry.row, &column, err));
        }
        stretch->rows[stretch->count] =
            (struct profile_row_name){pass->table, arena_copy(&stretch->arena, column.row)};
        stretch->qualifiers[stretch->count++] = arena_copy(&stretch->arena, column.qualifier);
        pass->rows += !slice_equal(entry.row, buffer_slice(&pass->from_row));
        buffer_set(&pass->from_row, entry.row);
        buffer_set(&pass->from_key, entry.key);
        buffer_add_byte(due_only ? &pass->from_row : &pass->from_key, 0);
    }
out:
    buffer_fini(&stop);
    return profile_cursor_close(&cursor, rc, err);
}

static enum facet_code list_stretch(struct profile_db *db, struct stretch *stretch,
                                    struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const struct family_pass *pass = stretch->pass;
    struct profile_view view;
    profile_view_open(db, &view);
    const struct profile_table *table = NULL;
    const struct profile_family *family = find_family(&view, pass, &table);
    if (family == NULL || (pass->scope == FAMILY_PASS_DUE && family->expiry == NULL)) {
        goto out;
    }
    TRY(list_columns(&view, family, stretch, err));
    if (pass->scope == FAMILY_PASS_DUE && !pass->dry_run &&
        profile_view_has(&view, ENGINE_OWN_FILES) &&
        atomic_fetch_add(&family->expiry->counter, stretch->count) + stretch->count >=
            SWEPT_A_FLUSH) {
        family->expiry->counter = 0;
        rc = db->engine->ops->flush(db->engine, family->expiry->stored, err);
    }
out:
    profile_view_close(&view);
    return rc;
}

struct removal {
    struct family_pass *pass;
    uint64_t versions;
};

static void count_removal(struct profile_txn *txn, uint64_t commit, void *context)
{
    (void)txn, (void)commit;
    const struct removal *removal = context;
    removal->pass->removed += removal->versions;
}

/* Loading a column drops what has expired or exceeds VERSIONS, and staging it mends its expiry
 * entry. The rows are locked by now, so a cell that was renewed meanwhile is seen as renewed. */
static enum facet_code touch_columns(struct profile_txn *txn, void *context,
                                     struct facet_error *err)
{
    struct stretch *stretch = context;
    struct family_pass *pass = stretch->pass;
    const struct profile_table *table = NULL;
    const struct profile_family *family = find_family(&txn->view, pass, &table);
    stretch->handled = family == NULL ? stretch->count : stretch->done;
    profile_txn_allow_parts(txn);
    for (size_t i = stretch->handled; i < stretch->count; i++) {
        profile_view_want(&txn->view, family->current, stretch->qualifiers[i]);
    }
    for (bool full = false; !full && stretch->handled < stretch->count;) {
        struct profile_edit *edit = NULL;
        struct profile_column *column = NULL;
        bool unfinished = false, removed = false;
        CHECK(profile_edit_open(txn, table, stretch->rows[stretch->handled].row, &edit, err));
        edit->maintenance = true;
        CHECK(edit_load_column(edit, family, stretch->qualifiers[stretch->handled], NULL, &column,
                               err));
        if (family->dropping) {
            CHECK(column_delete(edit, column, &(struct profile_change){.action = PROFILE_DELETE},
                                &removed, err));
        } else if (pass->scope == FAMILY_PASS_EVERY_COLUMN) {
            CHECK(column_retier(edit, column, &unfinished, err));
        }
        if (column->head.count < column->stored.count) {
            struct removal *removal = ARENA_NEW(&txn->arena, struct removal, 1);
            *removal = (struct removal){pass, column->stored.count - column->head.count};
            profile_txn_for_row(txn, table, edit->row);
            profile_txn_defer(txn, PROFILE_COMMITTED, count_removal, removal);
        }
        stretch->handled += !unfinished;
        full = unfinished || txn->arena.used_bytes > BYTES_A_COMMIT;
    }
    return FACET_OK;
}

enum facet_code family_pass_step(struct profile_db *db, struct family_pass *pass,
                                 struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct stretch stretch = {.pass = pass};
    TRY(list_stretch(db, &stretch, err));
    for (; !pass->dry_run && stretch.done < stretch.count; stretch.done = stretch.handled) {
        TRY(profile_transact(db, &stretch.rows[stretch.done], stretch.count - stretch.done,
                             touch_columns, &stretch, err));
    }
    pass->ended = stretch.count < COLUMNS_A_COMMIT;
out:
    arena_fini(&stretch.arena);
    return rc;
}

void family_pass_fini(struct family_pass *pass)
{
    buffer_fini(&pass->from_row);
    buffer_fini(&pass->from_key);
}

enum facet_code family_pass_run(struct profile_db *db, struct facet_slice table,
                                struct facet_slice family, enum family_pass_scope scope,
                                struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct family_pass pass = {table, family, scope, .started = clock_now_ms(db->clock)};
    while (rc == FACET_OK && !pass.ended) {
        rc = db->sweeper.stopping ? error_set(err, FACET_CANCELLED, "the store is closing")
                                  : family_pass_step(db, &pass, err);
    }
    family_pass_fini(&pass);
    return rc;
}
