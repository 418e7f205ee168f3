#include "profile/maintenance/upkeep.h"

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

struct pass {
    struct facet_slice table, family;
    enum upkeep_scope scope;
    int64_t started;
    struct buffer from_row, from_key; /* Where the next stretch begins. */

    /* The present stretch of columns. */
    struct arena arena;
    struct profile_row_name rows[COLUMNS_A_COMMIT];
    struct facet_slice qualifiers[COLUMNS_A_COMMIT];
    size_t count, done, handled;
};

/* NULL if the table or the family has gone, which leaves nothing to do. */
static const struct profile_family *find_family(const struct profile_view *view,
                                                const struct pass *pass,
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
                                    const struct profile_family *family, struct pass *pass,
                                    struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    bool due_only = pass->scope == UPKEEP_DUE;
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
    while (pass->count < COLUMNS_A_COMMIT && profile_cursor_next(&cursor, &entry)) {
        struct profile_due column = {.row = entry.row, .qualifier = entry.key};
        if (due_only) {
            TRY(record_due(entry.row, &column, err));
        }
        pass->rows[pass->count] =
            (struct profile_row_name){pass->table, arena_copy(&pass->arena, column.row)};
        pass->qualifiers[pass->count++] = arena_copy(&pass->arena, column.qualifier);
        buffer_set(&pass->from_row, entry.row);
        buffer_set(&pass->from_key, entry.key);
        buffer_add_byte(due_only ? &pass->from_row : &pass->from_key, 0);
    }
out:
    buffer_fini(&stop);
    return profile_cursor_close(&cursor, rc, err);
}

static enum facet_code next_stretch(struct profile_db *db, struct pass *pass,
                                    struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    arena_reset(&pass->arena);
    pass->count = pass->done = 0;
    struct profile_view view;
    profile_view_open(db, &view);
    const struct profile_table *table = NULL;
    const struct profile_family *family = find_family(&view, pass, &table);
    if (family == NULL || (pass->scope == UPKEEP_DUE && family->expiry == NULL)) {
        goto out;
    }
    TRY(list_columns(&view, family, pass, err));
    if (pass->scope == UPKEEP_DUE && !view.shared &&
        atomic_fetch_add(&family->expiry->counter, pass->count) + pass->count >= SWEPT_A_FLUSH) {
        family->expiry->counter = 0;
        rc = db->engine->ops->flush(db->engine, family->expiry->stored, err);
    }
out:
    profile_view_close(&view);
    return rc;
}

/* Loading a column drops what has expired or exceeds VERSIONS, and staging it mends its expiry
 * entry. The rows are locked by now, so a cell that was renewed meanwhile is seen as renewed. */
static enum facet_code touch_columns(struct profile_txn *txn, void *context,
                                     struct facet_error *err)
{
    struct pass *pass = context;
    const struct profile_table *table = NULL;
    const struct profile_family *family = find_family(&txn->view, pass, &table);
    pass->handled = family == NULL ? pass->count : pass->done;
    profile_txn_allow_parts(txn);
    for (size_t i = pass->handled; i < pass->count; i++) {
        profile_view_want(&txn->view, family->current, pass->qualifiers[i]);
    }
    for (bool full = false; !full && pass->handled < pass->count;) {
        struct profile_edit *edit = NULL;
        struct profile_column *column = NULL;
        bool unfinished = false, removed = false;
        CHECK(profile_edit_open(txn, table, pass->rows[pass->handled].row, &edit, err));
        edit->upkeep = true;
        CHECK(edit_load_column(edit, family, pass->qualifiers[pass->handled], NULL, &column, err));
        if (family->dropping) {
            CHECK(column_delete(edit, column, &(struct profile_change){.action = PROFILE_DELETE},
                                &removed, err));
        } else if (pass->scope == UPKEEP_EVERY_COLUMN) {
            CHECK(column_retier(edit, column, &unfinished, err));
        }
        pass->handled += !unfinished;
        full = unfinished || txn->arena.used_bytes > BYTES_A_COMMIT;
    }
    return FACET_OK;
}

enum facet_code upkeep_family(struct profile_db *db, struct facet_slice table,
                              struct facet_slice family, enum upkeep_scope scope,
                              struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct pass pass = {
        .table = table, .family = family, .scope = scope, .started = clock_now_ms(db->clock)};
    do {
        if (upkeep_is_stopping(db)) {
            TRY(error_set(err, FACET_CANCELLED, "the store is closing"));
        }
        TRY(next_stretch(db, &pass, err));
        for (; pass.done < pass.count; pass.done = pass.handled) {
            TRY(profile_transact(db, &pass.rows[pass.done], pass.count - pass.done, touch_columns,
                                 &pass, err));
        }
    } while (pass.count == COLUMNS_A_COMMIT);
out:
    arena_fini(&pass.arena);
    buffer_fini(&pass.from_row);
    buffer_fini(&pass.from_key);
    return rc;
}
