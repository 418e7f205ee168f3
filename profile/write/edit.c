/* The life of a row's edit: loading, observing, and staging the result. */
#include "base/error.h"
#include "profile/db_private.h"
#include "profile/limits.h"
#include "profile/read/pending_merge.h"
#include "profile/read/read.h"
#include "profile/write/column.h"
#include "profile/write/txn_private.h"

#include <assert.h>

enum facet_code profile_edit_open(struct profile_txn *txn, const struct profile_table *table,
                                  struct facet_slice row, struct profile_edit **edit,
                                  struct facet_error *err)
{
    return edit_open(txn, table, row, NULL, edit, err);
}

enum facet_code edit_open(struct profile_txn *txn, const struct profile_table *table,
                          struct facet_slice row, const struct profile_family *likely,
                          struct profile_edit **edit, struct facet_error *err)
{
    CHECK(limit_check_row(row, err));
    codec_put_u64(&txn->key, table->rows->id);
    buffer_add(&txn->key, row);
    struct map_slot *slot = map_claim(&txn->edits_by_row, &txn->arena, buffer_slice(&txn->key));
    txn->key.size = 0;
    if (slot->value == NULL) {
        assert(row_locks_cover(txn->locks, (struct profile_row_name){table->name, row}));
        struct profile_edit *started = ARENA_NEW(&txn->arena, struct profile_edit, 1);
        *started = (struct profile_edit){
            .txn = txn, .table = table, .row = slice_after(slot->key, sizeof(uint64_t))};
        CHECK(edit_find_row(started, likely, err));
        if (txn_commits_by_row(txn) && !txn->rows.ends_merge) {
            CHECK(pending_merge_check(&txn->view, table, row, true, &txn->arena, err));
        }
        slot->value = *ARENA_PUSH(&txn->arena, txn->edits, txn->edit_count) = started;
    }
    *edit = slot->value;
    assert(!(*edit)->retired);
    return FACET_OK;
}

void edit_add_step(struct profile_edit *edit, struct profile_step step)
{
    *ARENA_PUSH(edit_arena(edit), edit->steps, edit->step_count) = step;
}

enum facet_code edit_load_column(struct profile_edit *edit, const struct profile_family *family,
                                 struct facet_slice qualifier, const struct profile_head *stored,
                                 struct profile_column **loaded, struct facet_error *err)
{
    struct profile_txn *txn = edit->txn;
    struct arena *arena = edit_arena(edit);
    buffer_add(&txn->key, family->name);
    buffer_add_byte(&txn->key, ':');
    buffer_add(&txn->key, qualifier);
    struct map_slot *slot = map_claim(&edit->columns_by_name, arena, buffer_slice(&txn->key));
    txn->key.size = 0;
    if (slot->value != NULL) {
        *loaded = slot->value;
        return FACET_OK;
    }
    struct profile_column *column = ARENA_NEW(arena, struct profile_column, 1);
    column->family = family;
    column->name = arena == &txn->arena ? slot->key : arena_copy(&txn->arena, slot->key);
    column->qualifier = slice_after(column->name, family->name.size + 1);

    if (stored != NULL) {
        struct profile_version *newest = &column->stored.newest;
        column->stored = *stored;
        newest->tie = arena_copy(&txn->arena, newest->tie);
        newest->value = newest->in_mob ? newest->value : arena_copy(&txn->arena, newest->value);
    } else if (edit->stored.number != 0) {
        CHECK(profile_get_head(&txn->view, family, edit->row, qualifier, &txn->arena,
                               &column->stored, err));
    }
    *loaded = slot->value = *ARENA_PUSH(arena, edit->columns, edit->column_count) = column;
    CHECK(column_start(edit, column, err));
    column->prior = column->head;
    return txn_check_size(txn, err);
}

enum facet_code profile_edit_column(struct profile_edit *edit, struct facet_slice name,
                                    struct profile_column **column, struct facet_error *err)
{
    const struct profile_family *family = NULL;
    struct facet_slice qualifier;
    CHECK(profile_table_column(edit->table, name, &family, &qualifier, err));
    return edit_load_column(edit, family, qualifier, NULL, column, err);
}

enum facet_code profile_edit_value(struct profile_edit *edit, const struct profile_column *column,
                                   struct profile_version *version, struct facet_error *err)
{
    return profile_load_value(&edit->txn->view, column->family, edit->row, column->qualifier,
                              version, &edit->txn->arena, err);
}

static enum facet_code call_observer(const struct profile_observer *observer,
                                     const struct profile_attachment *attachment,
                                     struct profile_edit *edit, bool staging,
                                     struct facet_error *err)
{
    if ((staging ? observer->stage : observer->before) == NULL) {
        return FACET_OK;
    }
    return (staging ? observer->stage : observer->before)(observer->context, attachment, edit, err);
}

static enum facet_code call_observers(struct profile_edit *edit, size_t first, bool staging,
                                      struct facet_error *err)
{
    for (size_t i = first; i < edit->table->attachment_count; i++) {
        const struct profile_attachment *attachment = &edit->table->attachments[i];
        CHECK(call_observer(attachment->observer, attachment, edit, staging, err));
    }
    const struct profile_db *db = edit->txn->view.db;
    for (size_t i = 0; i < db->observer_count; i++) {
        if (db->observers[i].every_table) {
            CHECK(call_observer(&db->observers[i], NULL, edit, staging, err));
        }
    }
    return FACET_OK;
}

static enum facet_code end_mutation(struct profile_edit *edit, size_t first_attachment,
                                    struct facet_error *err)
{
    CHECK(call_observers(edit, first_attachment, false, err));
    for (; edit->first_step < edit->step_count; edit->first_step++) {
        struct profile_column *column = edit->steps[edit->first_step].column;
        column->prior = column->head;
    }
    return FACET_OK;
}

enum facet_code profile_edit_observe(struct profile_edit *edit, struct facet_error *err)
{
    return end_mutation(edit, 0, err);
}

enum facet_code profile_edit_observe_after(struct profile_edit *edit,
                                           const struct profile_attachment *attachment,
                                           struct facet_error *err)
{
    return end_mutation(edit, (size_t)(attachment - edit->table->attachments) + 1, err);
}

static void note_change(struct profile_edit *edit, const struct profile_column *column,
                        struct row_change *change)
{
    int gained = (column->head.count > 0) - (column->stored.count > 0);
    change->gained += gained;
    change->reshaped = change->reshaped || gained != 0;
    for (size_t i = change->family_count; i-- > 0;) {
        if (change->families[i] == column->family) {
            return;
        }
    }
    *ARENA_PUSH(&edit->txn->arena, change->families, change->family_count) = column->family;
}

static enum facet_code finish(struct profile_edit *edit, struct facet_error *err)
{
    profile_txn_for_row(edit->txn, edit->table, edit->row);
    if (edit->first_step < edit->step_count) {
        CHECK(profile_edit_observe(edit, err));
    }
    struct row_change change = {0};
    for (size_t i = 0; i < edit->column_count; i++) {
        if (column_stage(edit, edit->columns[i])) {
            note_change(edit, edit->columns[i], &change);
        }
    }
    if (change.family_count == 0) {
        return FACET_OK;
    }
    CHECK(edit_stage_row(edit, &change, err));
    return call_observers(edit, 0, true, err);
}

enum facet_code edits_finish(struct profile_txn *txn, struct facet_error *err)
{
    for (; txn->finished_count < txn->edit_count; txn->finished_count++) {
        CHECK(finish(txn->edits[txn->finished_count], err));
    }
    return FACET_OK;
}

enum facet_code profile_edits_retire(struct profile_txn *txn, struct facet_error *err)
{
    size_t first = txn->finished_count;
    CHECK(edits_finish(txn, err));
    for (size_t i = first; i < txn->edit_count; i++) {
        struct profile_edit *edit = txn->edits[i];
        edit->retired = true;
        edit->column_count = edit->step_count = edit->first_step = 0;
    }
    arena_reset(&txn->reused);
    return txn_check_size(txn, err);
}
