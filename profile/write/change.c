/* What each kind of change means. */
#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "profile/limits.h"
#include "profile/read/column_walk.h"
#include "profile/write/column.h"
#include "profile/write/erased.h"
#include "profile/write/txn_private.h"

#include <inttypes.h>

enum {
    /* With every index that a table may have, a part of a delete then still fits a commit. */
    PART_COLUMNS = 1024,
    PART_BYTES = 16 * 1024 * 1024,
};

static enum facet_code check_value(size_t size, struct facet_error *err)
{
    return limit_check("the value's size", size, "max_value_bytes", MAX_VALUE_BYTES, err);
}

static enum facet_code pick_time(struct profile_edit *edit, struct profile_column *column,
                                 int64_t *time, struct facet_error *err)
{
    if (column->family->events) {
        return column_free_time(edit, column, time, err);
    }
    const struct profile_head *head = &column->head;
    *time = edit->txn->view.now;
    if (head->count > 0 && head->newest.time >= *time &&
        __builtin_add_overflow(head->newest.time, 1, time)) {
        return error_set(err, FACET_INVALID,
                         "column '%s' has a version at the last possible time; give a time",
                         SHOWN(column->name));
    }
    return FACET_OK;
}

/* Under a TTL the same value is news too: it lives on from now. */
static bool needs_renewal(const struct profile_edit *edit, const struct profile_column *column)
{
    return (column->family->ttl_seconds > 0 || column->family->old_ttl_seconds > 0) &&
           column->head.newest.time < edit->txn->view.now;
}

enum facet_code edit_load_erasure(struct profile_edit *edit, struct facet_error *err)
{
    if (!edit->knows_erasure) {
        CHECK(erased_before(&edit->txn->view, edit->table->name, edit->row, &edit->txn->arena,
                            &edit->erased_before, err));
        edit->knows_erasure = true;
    }
    return FACET_OK;
}

static enum facet_code put(struct profile_edit *edit, const struct profile_change *change,
                           struct profile_outcome *outcome, struct facet_error *err)
{
    struct profile_column *column = NULL;
    CHECK(check_value(change->value.size, err));
    CHECK(profile_edit_column(edit, change->column, &column, err));
    CHECK(change->timed ? edit_load_erasure(edit, err) : FACET_OK);
    if (change->timed && change->time < edit->erased_before) {
        *outcome = (struct profile_outcome){PROFILE_TOO_OLD, .time = change->time};
        return FACET_OK;
    }
    if (change->if_changed && column->head.count > 0 && !needs_renewal(edit, column)) {
        bool same = false;
        CHECK(column_has_value(edit, column, &column->head.newest, change->value, &same, err));
        if (same) {
            outcome->effect = PROFILE_UNCHANGED;
            outcome->time = column->head.newest.time;
            return FACET_OK;
        }
    }
    outcome->time = change->time;
    if (!change->timed) {
        CHECK(pick_time(edit, column, &outcome->time, err));
    }
    return column_put(edit, column, outcome->time, change->value, &outcome->effect, err);
}

static enum facet_code read_counter(const struct profile_column *column, bool be64, int64_t *value,
                                    struct facet_error *err)
{
    struct facet_slice stored = column->head.newest.value;
    if ((be64 ? number_parse_be64 : number_parse_int)(stored, value)) {
        return FACET_OK;
    }
    int64_t other = 0;
    if ((be64 ? number_parse_int : number_parse_be64)(stored, &other)) {
        return error_set(
            err, FACET_INVALID,
            "cannot increment '%s' with encoding %s: it holds %" PRId64 " in the encoding %s",
            SHOWN(column->name), be64 ? "be64" : "text", other, be64 ? "text" : "be64");
    }
    return error_set(err, FACET_INVALID, "cannot increment '%s': its value '%s' is not %s",
                     SHOWN(column->name), SHOWN(stored),
                     be64 ? "a counter of 8 bytes (encoding be64)"
                          : "a whole number in decimal (encoding text)");
}

static enum facet_code add_to_counter(struct profile_edit *edit,
                                      const struct profile_column *column,
                                      const struct profile_change *change,
                                      struct profile_outcome *outcome, struct facet_error *err)
{
    struct profile_txn *txn = edit->txn;
    int64_t present = 0;
    if (profile_edit_has_current(edit, column, &column->head)) {
        CHECK(read_counter(column, change->be64, &present, err));
    }
    if (__builtin_add_overflow(present, change->delta, &outcome->number)) {
        return error_set(err, FACET_INVALID,
                         "cannot increment '%s': %" PRId64 " plus %" PRId64 " overflows 64 bits",
                         SHOWN(column->name), present, change->delta);
    }
    if (change->be64) {
        codec_put_u64(&txn->value, (uint64_t)outcome->number);
    } else {
        buffer_format(&txn->value, "%" PRId64, outcome->number);
    }
    outcome->value = txn_keep(txn, &txn->value);
    return FACET_OK;
}

/* Increment and append. */
static enum facet_code update(struct profile_edit *edit, const struct profile_change *change,
                              struct profile_outcome *outcome, struct facet_error *err)
{
    struct profile_txn *txn = edit->txn;
    struct profile_column *column = NULL;
    CHECK(profile_edit_column(edit, change->column, &column, err));
    if (column->family->events) {
        return error_set(err, FACET_INVALID, "cannot %s '%s': family '%s' keeps EVENTS",
                         change->action == PROFILE_APPEND ? "append to" : "increment",
                         SHOWN(column->name), column->family->name.data);
    }
    struct profile_version *newest = &(struct profile_version){0};
    outcome->time = txn->view.now;
    if (profile_edit_has_current(edit, column, &column->head)) {
        newest = &column->head.newest;
        CHECK(profile_edit_value(edit, column, newest, err));
        outcome->time = newest->time > outcome->time ? newest->time : outcome->time;
    }
    if (change->action == PROFILE_APPEND) {
        CHECK(check_value(newest->size + change->value.size, err));
        outcome->value = arena_join(&txn->arena, newest->value, change->value);
    } else {
        CHECK(add_to_counter(edit, column, change, outcome, err));
    }
    return column_put(edit, column, outcome->time, outcome->value, &outcome->effect, err);
}

struct deletion {
    struct profile_edit *edit;
    struct profile_delete_part *part;
};

static enum facet_code load_column(void *context, const struct column_visit *visit, bool *done,
                                   struct facet_error *err)
{
    const struct deletion *deletion = context;
    struct profile_edit *edit = deletion->edit;
    struct profile_column *column = NULL;
    *done = deletion->part != NULL &&
            (edit->column_count >= PART_COLUMNS || edit->txn->arena.used_bytes > PART_BYTES);
    if (*done) {
        buffer_format(&deletion->part->next, "%s:", visit->address.family->name.data);
        buffer_add(&deletion->part->next, visit->address.qualifier);
        return FACET_OK;
    }
    return edit_load_column(edit, visit->address.family, visit->address.qualifier, &visit->head,
                            &column, err);
}

static enum facet_code delete_family(struct profile_edit *edit, const struct profile_family *family,
                                     const struct profile_change *change, bool *removed,
                                     struct facet_error *err)
{
    struct profile_delete_part *part = change->part;
    struct column_span span = {family, SLICE_EMPTY, .prefix = true};
    struct column_walk walk = {&edit->txn->view, .spans = &span, .span_count = 1};
    struct facet_slice from_family = SLICE_EMPTY, from = SLICE_EMPTY;
    if (part != NULL) {
        slice_split(buffer_slice(&part->from), ':', &from_family, &from);
    }
    if (edit->stored.number != 0 && (part == NULL || part->next.size == 0)) {
        CHECK(column_walk_row(&walk, edit->row, from_family, from, load_column,
                              &(struct deletion){edit, part}, err));
    }
    for (size_t i = 0; i < edit->column_count; i++) {
        if (edit->columns[i]->family == family) {
            CHECK(column_delete(edit, edit->columns[i], change, removed, err));
        }
    }
    return FACET_OK;
}

static enum facet_code delete_versions(struct profile_edit *edit,
                                       const struct profile_change *change,
                                       struct profile_outcome *outcome, struct facet_error *err)
{
    bool removed = false;
    struct facet_slice name, qualifier;
    if (change->part != NULL) {
        change->part->next.size = 0; /* An earlier attempt may have set it. */
    }
    if (change->column.size == 0) {
        for (size_t i = 0; i < edit->table->family_count; i++) {
            CHECK(delete_family(edit, &edit->table->families[i], change, &removed, err));
        }
    } else if (slice_split(change->column, ':', &name, &qualifier)) {
        struct profile_column *column = NULL;
        CHECK(profile_edit_column(edit, change->column, &column, err));
        CHECK(column_delete(edit, column, change, &removed, err));
    } else {
        const struct profile_family *family = NULL;
        CHECK(profile_table_family(edit->table, name, &family, err));
        CHECK(delete_family(edit, family, change, &removed, err));
    }
    outcome->effect = removed ? PROFILE_CHANGED : PROFILE_UNCHANGED;
    return FACET_OK;
}

enum facet_code profile_edit_redirect(struct profile_edit *edit, struct profile_change *change,
                                      struct facet_error *err)
{
    for (size_t i = 0; change->action != PROFILE_DELETE && i < edit->table->attachment_count; i++) {
        const struct profile_attachment *attachment = &edit->table->attachments[i];
        if (attachment->observer->redirect != NULL) {
            CHECK(attachment->observer->redirect(attachment, edit, change, err));
        }
    }
    return FACET_OK;
}

enum facet_code profile_edit_apply(struct profile_edit *edit, const struct profile_change *change,
                                   struct profile_outcome *outcome, struct facet_error *err)
{
    struct profile_outcome unwanted;
    outcome = outcome != NULL ? outcome : &unwanted;
    *outcome = (struct profile_outcome){0};
    if (edit->erasing) {
        outcome->effect = PROFILE_UNCHANGED;
        return FACET_OK;
    }
    struct profile_change redirected = *change;
    CHECK(profile_edit_redirect(edit, &redirected, err));
    CHECK((change->action == PROFILE_PUT      ? put
           : change->action == PROFILE_DELETE ? delete_versions
                                              : update)(edit, &redirected, outcome, err));
    return txn_check_size(edit->txn, err);
}
