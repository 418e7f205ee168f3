/* Placing an event among the others of its column. */
#include "base/error.h"
#include "base/text.h"
#include "profile/write/column.h"
#include "profile/write/older.h"
#include "profile/write/txn_private.h"

static bool in_run(const struct profile_head *head, int64_t time)
{
    return time >= head->run.from && time < head->run.until;
}

/* Moves *time on while it has an event, but no further than the start of the known run. */
static enum facet_code pass_events(struct profile_edit *edit, struct profile_column *column,
                                   int64_t *time, struct facet_error *err)
{
    const struct profile_head *head = &column->head;
    if (head->count == 0 || head->newest.time < *time) {
        return FACET_OK;
    }
    struct profile_version version;
    struct older_walk walk = older_walk_open(edit, column, *time, INT64_MAX - 1, true);
    while (!in_run(head, *time) && older_walk_next(&walk, &version, err) && version.time <= *time) {
        *time = version.time + 1;
    }
    CHECK(older_walk_close(&walk, FACET_OK, err));
    if (head->newest.time == *time && __builtin_add_overflow(*time, 1, time)) {
        return error_set(err, FACET_INVALID,
                         "column '%s' has a version at the last possible time; give a time",
                         SHOWN(column->name));
    }
    return FACET_OK;
}

enum facet_code column_free_time(struct profile_edit *edit, struct profile_column *column,
                                 int64_t *time, struct facet_error *err)
{
    struct profile_head *head = &column->head;
    int64_t from = edit->txn->view.now;
    /* A full column would drop an event that is older than all it has. */
    if (head->count >= (uint64_t)column->family->versions && head->oldest_time > from) {
        from = head->oldest_time;
    }
    *time = from;
    do {
        *time = in_run(head, *time) ? head->run.until : *time;
        CHECK(pass_events(edit, column, time, err));
    } while (in_run(head, *time));
    if (*time >= head->run.until || *time - from > head->run.until - head->run.from) {
        head->run = (struct profile_run){from, *time};
    }
    return FACET_OK;
}

/* Long events of one time that start alike are ordered by a rank, found by comparing them whole. */
static enum facet_code add_rank(struct profile_edit *edit, struct profile_column *column,
                                struct profile_version *event, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_txn *txn = edit->txn;
    struct facet_slice shared = event->tie, above = SLICE_EMPTY;
    struct buffer below = {0};
    struct profile_version other = column->head.newest;
    struct older_walk walk = older_walk_open(edit, column, event->time, event->time, false);
    for (bool more = column->head.count > 0; more; more = older_walk_next(&walk, &other, err)) {
        if (other.time != event->time || !slice_starts_with(other.tie, shared)) {
            continue;
        }
        int order = 0;
        TRY(column_compare_value(edit, column, &other, event->value, &order, err));
        if (order == 0) {
            event->tie = arena_copy(&txn->arena, other.tie);
            goto out;
        }
        if (order < 0) {
            above = slice_after(other.tie, shared.size);
            break;
        }
        buffer_set(&below, slice_after(other.tie, shared.size));
    }
    buffer_add(&txn->key, shared);
    record_put_rank(&txn->key, buffer_slice(&below), above);
    event->tie = txn_keep(txn, &txn->key);
out:
    buffer_fini(&below);
    return older_walk_close(&walk, rc, err);
}

enum facet_code column_set_tie(struct profile_edit *edit, struct profile_column *column,
                               struct profile_version *event, struct facet_error *err)
{
    record_put_tie(&edit->txn->key, event->value);
    event->tie = txn_keep(edit->txn, &edit->txn->key);
    return event->size > RECORD_TIE_VALUE_BYTES ? add_rank(edit, column, event, err) : FACET_OK;
}
