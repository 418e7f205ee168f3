#include "profile/maintenance/merge_steps.h"

#include "base/error.h"
#include "base/scope.h"
#include "profile/db_private.h"
#include "profile/maintenance/merge_log.h"
#include "profile/write/alias.h"
#include "profile/write/txn_private.h"

#include <unistd.h>

enum {
    GRACE_MS = 1000, /* For steps 1 to 3, and a millisecond more for every few writes. */
    WRITES_A_MS = 4,
    POLL_US = 2000,
};

static int64_t storage_now(struct profile_db *db)
{
    return db->engine->coordination->now_ms(db->engine);
}

static enum facet_code write_listing(const struct profile_view *view,
                                     const struct pending_merge *merge, enum engine_action action,
                                     struct facet_error *err)
{
    struct arena arena = {0};
    const struct engine_write write = {
        action,
        view->db->meta.stored,
        {.row = pending_merge_key(merge->began, merge->number, &arena),
         .value = pending_merge_encode(merge, &arena)}};
    enum facet_code rc = view->db->engine->coordination->write_bulk(view->stored, &write, 1, err);
    arena_fini(&arena);
    return rc;
}

/* A merge with the number 0 removes it. */
static void stage_annex(struct profile_txn *txn, const struct profile_table *table,
                        struct facet_slice row, const struct pending_merge *merge)
{
    bool puts = merge->number != 0;
    txn_stage(txn, puts ? ENGINE_PUT : ENGINE_DELETE, table->rows,
              (struct engine_entry){row, SLICE(ENGINE_ANNEX_MERGE),
                                    puts ? pending_merge_encode(merge, &txn->arena) : SLICE_EMPTY});
}

/* Within one table, a reader must not meet the cells in both rows or in neither. */
static void stage_half(struct profile_txn *txn, const struct pending_merge *merge,
                       struct profile_row_ref row, bool is_second)
{
    codec_put_u64(&txn->value, merge->number);
    buffer_add_byte(&txn->value, is_second);
    profile_txn_for_row(txn, row.table, row.row);
    profile_txn_note(txn, ENGINE_PAIR_TAG, row.table->rows, SLICE_EMPTY,
                     txn_keep(txn, &txn->value));
}

/* Steps 4 to 6 */

struct ending {
    struct profile_db *db;
    const struct pending_merge *merge;
    bool may_land; /* Its server's commits may still be on their way. */
    bool found;    /* The last row that was looked at has its mark or receipt. */
};

/* *table is NULL if it has gone. */
static enum facet_code look_at(const struct profile_view *view, struct ending *ending,
                               const struct merge_end *end, struct arena *arena,
                               const struct profile_table **table, struct pending_merge *stored,
                               struct facet_error *err)
{
    *stored = (struct pending_merge){0};
    *table = merge_end_table(view, end);
    CHECK(*table == NULL ? FACET_OK
                         : pending_merge_get(view, *table, end->row, arena, stored, err));
    ending->found = stored->number == ending->merge->number;
    return FACET_OK;
}

static enum facet_code peek(struct ending *ending, const struct merge_end *end,
                            struct facet_error *err)
{
    struct arena arena = {0};
    struct profile_view view;
    profile_view_open(ending->db, &view);
    enum facet_code rc = look_at(&view, ending, end, &arena, &(const struct profile_table *){0},
                                 &(struct pending_merge){0}, err);
    profile_view_close(&view);
    arena_fini(&arena);
    return rc;
}

static enum facet_code take_step(struct ending *ending, const struct merge_end *end,
                                 profile_txn_body step, struct facet_error *err)
{
    return profile_transact(ending->db, &(struct profile_row_name){end->table, end->row}, 1, step,
                            ending, err);
}

/* The merge read its rows before it was listed, so any commit to one now stops its own. */
static enum facet_code stop_receipt(struct profile_txn *txn, void *context, struct facet_error *err)
{
    struct ending *ending = context;
    const struct merge_end *target = &ending->merge->target;
    const struct profile_table *table = NULL;
    struct pending_merge stored;
    CHECK(look_at(&txn->view, ending, target, &txn->arena, &table, &stored, err));
    if (table != NULL && !ending->found) {
        stage_annex(txn, table, target->row, &stored);
    }
    return FACET_OK;
}

static enum facet_code unmark(struct profile_txn *txn, void *context, struct facet_error *err)
{
    struct ending *ending = context;
    const struct merge_end *source = &ending->merge->source;
    const struct profile_table *table = NULL;
    struct pending_merge stored;
    CHECK(look_at(&txn->view, ending, source, &txn->arena, &table, &stored, err));
    if (table != NULL && (ending->found || ending->may_land)) {
        stage_annex(txn, table, source->row, ending->found ? &(struct pending_merge){0} : &stored);
    }
    return FACET_OK;
}

/* The mark is read last. If it is still there, no alias that was found is younger than it. */
static enum facet_code pass_aliases_on(struct profile_txn *txn, void *context,
                                       struct facet_error *err)
{
    struct ending *ending = context;
    const struct pending_merge *merge = ending->merge;
    struct profile_row_ref source = {merge_end_table(&txn->view, &merge->source),
                                     merge->source.row};
    struct profile_row_ref target = {merge_end_table(&txn->view, &merge->target),
                                     merge->target.row};
    if (source.table == NULL || target.table == NULL) {
        return FACET_OK;
    }
    profile_txn_allow_parts(txn);
    CHECK(alias_pass_on(txn, source, target, err));
    if (txn->rows.count > 0) {
        CHECK(look_at(&txn->view, ending, &merge->source, &txn->arena, &source.table,
                      &(struct pending_merge){0}, err));
    }
    for (size_t i = 0; !ending->found && i < txn->rows.count; i++) {
        txn_discard_row(txn, i);
    }
    return FACET_OK;
}

/* Hooks have had their say in the merge's own transaction. */
static enum facet_code delete_source(struct profile_txn *txn, void *context,
                                     struct facet_error *err)
{
    struct ending *ending = context;
    const struct pending_merge *merge = ending->merge;
    struct profile_row_ref source = {merge_end_table(&txn->view, &merge->source),
                                     merge->source.row};
    struct profile_row_ref target = {merge_end_table(&txn->view, &merge->target),
                                     merge->target.row};
    if (source.table != NULL) {
        profile_view_want_all(&txn->view, source.table);
    }
    CHECK(look_at(&txn->view, ending, &merge->source, &txn->arena, &source.table,
                  &(struct pending_merge){0}, err));
    if (source.table == NULL || !ending->found) {
        return FACET_OK;
    }
    struct profile_edit *edit = NULL;
    txn->rows.ends_merge = true;
    CHECK(profile_edit_open(txn, source.table, source.row, &edit, err));
    edit->maintenance = true;
    CHECK(profile_edit_apply(edit, &(struct profile_change){.action = PROFILE_DELETE}, NULL, err));
    stage_annex(txn, source.table, source.row, &(struct pending_merge){0});
    if (source.table == target.table) {
        uint32_t number = htobe32(edit->stored.number);
        stage_half(txn, merge, source, true);
        profile_txn_note(txn, ENGINE_KEPT_TAG, source.table->numbers,
                         slice_make(&number, sizeof(number)), source.row);
    }
    return merge->alias && target.table != NULL ? alias_set(txn, source, target, err) : FACET_OK;
}

static enum facet_code remove_receipt(struct profile_txn *txn, void *context,
                                      struct facet_error *err)
{
    struct ending *ending = context;
    const struct pending_merge *merge = ending->merge;
    const struct profile_table *table = NULL;
    CHECK(look_at(&txn->view, ending, &merge->target, &txn->arena, &table,
                  &(struct pending_merge){0}, err));
    if (table != NULL && ending->found) {
        /* Other servers have dated the source's records, and their clocks may be ahead. */
        const struct profile_table *source = merge_end_table(&txn->view, &merge->source);
        int64_t revision = 0;
        CHECK(source == NULL
                  ? FACET_OK
                  : ending->db->engine->coordination->revision(
                        txn->view.stored, source->rows->stored, merge->source.row, &revision, err));
        merge_log_stage(txn, merge->number, source,
                        revision > txn->view.now ? revision : txn->view.now,
                        (struct merge_log_entry){.source = {merge->source.table, merge->source.row},
                                                 .target = {merge->target.table, merge->target.row},
                                                 .time = merge->time,
                                                 .held_before = merge->held_before});
        stage_annex(txn, table, merge->target.row, &(struct pending_merge){0});
    }
    return FACET_OK;
}

/* `found` says whether the target has been seen to have the receipt. */
static enum facet_code take_last_steps(struct ending *ending, struct facet_error *err)
{
    const struct pending_merge *merge = ending->merge;
    if (!ending->found && ending->may_land) {
        CHECK(take_step(ending, &merge->target, stop_receipt, err));
    }
    if (ending->found) {
        CHECK(merge->alias ? FACET_OK : take_step(ending, &merge->source, pass_aliases_on, err));
        CHECK(take_step(ending, &merge->source, delete_source, err));
        CHECK(take_step(ending, &merge->target, remove_receipt, err));
    } else {
        CHECK(take_step(ending, &merge->source, unmark, err));
    }
    struct profile_view view;
    profile_view_open(ending->db, &view);
    enum facet_code rc = write_listing(&view, merge, ENGINE_DELETE, err);
    profile_view_close(&view);
    return rc;
}

/* They are the store's own work, whoever's call has come upon them. */
static enum facet_code end_merge(struct ending *ending, struct facet_error *err)
{
    struct scope *scope = scope_set(NULL);
    enum facet_code rc = take_last_steps(ending, err);
    scope_set(scope);
    return rc;
}

enum facet_code merge_steps_await(struct profile_db *db, const struct pending_merge *merge,
                                  struct facet_error *err)
{
    struct ending ending = {db, merge, .may_land = true};
    int64_t deadline_us = clock_steady_us() + db->engine->patience_us;
    for (useconds_t pause_us = POLL_US;; usleep(pause_us), pause_us += POLL_US) {
        if (!db->engine->read_only) {
            CHECK(peek(&ending, &merge->target, err));
            if (ending.found || storage_now(db) > merge->due) {
                return end_merge(&ending, err);
            }
        }
        CHECK(peek(&ending, &merge->source, err));
        if (!ending.found) {
            return FACET_OK;
        }
        if (clock_steady_us() > deadline_us) {
            return error_set(err, FACET_BUSY, "a row is being merged, and no server ends that");
        }
    }
}

enum facet_code merge_steps_catch_up(struct profile_db *db, enum merges_to_end which,
                                     struct facet_error *err)
{
    if (engine_has(db->engine, ENGINE_MULTI_ROW_COMMITS)) {
        return FACET_OK;
    }
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct pending_merge *merges = NULL;
    size_t count = 0;
    TRY(pending_merge_list(db, which == MERGES_ALL, &arena, &merges, &count, err));
    for (size_t i = 0; i < count; i++) {
        const struct pending_merge *merge = &merges[i];
        struct ending ending = {db, merge, .may_land = true};
        TRY(peek(&ending, &merge->target, err));
        if (ending.found || which == MERGES_ALL || storage_now(db) > merge->due) {
            TRY(end_merge(&ending, err));
        }
    }
out:
    arena_fini(&arena);
    return rc;
}

/* The merge's own transaction */

struct own_merge {
    struct txn_steps steps;
    struct profile_row_ref source, target;
    struct pending_merge merge;
    bool decided;
};

static enum facet_code commit_in_steps(struct profile_txn *txn, struct txn_steps *steps,
                                       bool *again, struct facet_error *err)
{
    struct own_merge *own = (struct own_merge *)steps;
    struct pending_merge *merge = &own->merge;
    struct profile_db *db = txn->view.db;
    size_t source = txn_commit_of(txn, own->source.table->rows, own->source.row);
    size_t target = txn_commit_of(txn, own->target.table->rows, own->target.row);
    txn_discard_row(txn, source);

    /* Between reading the rows and committing to them, so merges of one row are in order. */
    CHECK(db->engine->coordination->next_number(db->engine, db->meta.stored, &merge->number, err));
    merge->began = storage_now(db);
    merge->due =
        merge->began + GRACE_MS + (int64_t)txn->rows.commits[target].write_count / WRITES_A_MS;
    CHECK(write_listing(&txn->view, merge, ENGINE_PUT, err));
    *again = storage_now(db) - merge->began > MERGE_LISTING_MS;
    if (!*again) {
        stage_annex(txn, own->source.table, own->source.row, merge);
        CHECK(txn_commit_row(txn, source, false, again, err));
    }
    if (!*again) {
        stage_annex(txn, own->target.table, own->target.row, merge);
        if (own->source.table == own->target.table) {
            stage_half(txn, merge, own->target, false);
        }
        CHECK(txn_commit_row(txn, target, true, again, err));
        own->decided = !*again;
    }
    return FACET_OK;
}

static enum facet_code end_own(struct profile_db *db, struct txn_steps *steps, enum facet_code rc,
                               struct facet_error *err)
{
    const struct own_merge *own = (struct own_merge *)steps;
    struct ending ending = {db, &own->merge, .may_land = rc == FACET_IO, .found = own->decided};
    struct facet_error later;
    if (own->merge.number == 0 || end_merge(&ending, &later) == FACET_OK || !own->decided) {
        return rc;
    }
    return error_set(err, FACET_IO, "the merge is made, and another call will complete it: %s",
                     later.message);
}

static struct merge_end end_of(const struct profile_edit *edit)
{
    return (struct merge_end){arena_copy(&edit->txn->arena, edit->table->name), edit->row,
                              edit->table->rows->id};
}

void merge_steps_stage(const struct profile_edit *source, const struct profile_edit *target,
                       bool alias, int64_t held_before)
{
    struct profile_txn *txn = source->txn;
    struct own_merge *own = ARENA_NEW(&txn->arena, struct own_merge, 1);
    *own = (struct own_merge){{commit_in_steps, end_own},
                              {source->table, source->row},
                              {target->table, target->row},
                              .merge = {.time = txn->view.now,
                                        .held_before = held_before,
                                        .alias = alias,
                                        .source = end_of(source),
                                        .target = end_of(target)}};
    txn->rows.steps = &own->steps;
}
