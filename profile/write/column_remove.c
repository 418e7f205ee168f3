/* Taking versions out of a column. */
#include "base/error.h"
#include "profile/write/column.h"
#include "profile/write/older.h"
#include "profile/write/txn_private.h"

/* Past this many neighbours one range delete takes their place, so memory stays bounded. Short
 * stretches do without, since every read has to consider every range tombstone. */
enum {
    MAX_LISTED = 1000
};

/* Older versions that a walk has picked for removal. */
struct doomed {
    struct profile_version *listed;
    size_t listed_count;
    uint64_t count;
    bool scattered; /* Survivors may lie between them. */
    int64_t last_time;
    struct buffer last_tie;
};

static void doom(struct profile_edit *edit, struct doomed *doomed,
                 const struct profile_version *version)
{
    doomed->last_time = version->time;
    if (++doomed->count > MAX_LISTED && !doomed->scattered) {
        buffer_set(&doomed->last_tie, version->tie);
        return;
    }
    *ARENA_PUSH(&edit->txn->arena, doomed->listed, doomed->listed_count) =
        (struct profile_version){.time = version->time,
                                 .tie = arena_copy(&edit->txn->arena, version->tie),
                                 .in_mob = version->in_mob};
}

/* Versions went between these two times, both included. The longer side of the run stays. */
static void cut_run(struct profile_run *run, int64_t one, int64_t other)
{
    int64_t first = one < other ? one : other, last = one < other ? other : one;
    if (last < run->from || first >= run->until) {
        return;
    }
    struct profile_run before = {run->from, first > run->from ? first : run->from};
    struct profile_run after = {last < run->until ? last + 1 : run->until, run->until};
    *run = before.until - before.from > after.until - after.from ? before : after;
}

/* Ends the walk and, unless it failed, removes what it picked. */
static enum facet_code remove_doomed(struct profile_edit *edit, struct profile_column *column,
                                     struct older_walk *walk, struct doomed *doomed,
                                     enum facet_code rc, struct facet_error *err)
{
    TRY(older_walk_close(walk, rc, err));
    if (doomed->listed_count > 0 && doomed->count > doomed->listed_count) {
        struct profile_version last = {.time = doomed->last_time,
                                       .tie = txn_keep(edit->txn, &doomed->last_tie)};
        older_remove_run(edit, column, walk->oldest_first ? &last : &doomed->listed[0],
                         walk->oldest_first ? &doomed->listed[0] : &last);
    } else {
        for (size_t i = 0; i < doomed->listed_count; i++) {
            older_remove(edit, column, &doomed->listed[i]);
            column_remove_blob(edit, column, &doomed->listed[i]);
        }
    }
    if (doomed->listed_count > 0) {
        cut_run(&column->head.run, doomed->listed[0].time, doomed->last_time);
    }
    column->head.count -= doomed->count;
    column->work->changed |= doomed->count > 0;
out:
    buffer_fini(&doomed->last_tie);
    return rc;
}

/* For a column that is known to have older versions. */
static enum facet_code outermost(struct profile_edit *edit, struct profile_column *column,
                                 bool oldest, struct profile_version *version,
                                 struct facet_error *err)
{
    struct older_walk walk = older_walk_open(edit, column, INT64_MIN, INT64_MAX, oldest);
    bool found = older_walk_next(&walk, version, err);
    if (found) {
        *version = column_keep_version(edit, version);
    }
    CHECK(older_walk_close(&walk, FACET_OK, err));
    return found ? FACET_OK : error_set(err, FACET_CORRUPT, "a column has lost older versions");
}

static enum facet_code remove_newest(struct profile_edit *edit, struct profile_column *column,
                                     struct facet_error *err)
{
    struct profile_head *head = &column->head;
    column_remove_blob(edit, column, &head->newest);
    cut_run(&head->run, head->newest.time, head->newest.time);
    column->work->changed = true;
    if (--head->count == 0) {
        *head = (struct profile_head){0};
        return FACET_OK;
    }
    CHECK(outermost(edit, column, false, &head->newest, err));
    older_remove(edit, column, &head->newest);
    return FACET_OK;
}

enum facet_code column_trim(struct profile_edit *edit, struct profile_column *column,
                            struct facet_error *err)
{
    struct profile_head *head = &column->head;
    uint64_t most = (uint64_t)column->family->versions;
    int64_t live_from = profile_family_live_from(column->family, edit->txn->view.sure_now);
    if (head->count == 0 || (head->count <= most && head->oldest_time >= live_from)) {
        return FACET_OK;
    }
    struct doomed doomed = {0};
    struct profile_version version;
    int64_t oldest_time = head->newest.time;
    struct older_walk walk = older_walk_open(edit, column, INT64_MIN, INT64_MAX, true);
    while (head->count - doomed.count > 1 && older_walk_next(&walk, &version, err)) {
        if (version.time >= live_from && head->count - doomed.count <= most) {
            oldest_time = version.time;
            break;
        }
        doom(edit, &doomed, &version);
    }
    CHECK(remove_doomed(edit, column, &walk, &doomed, FACET_OK, err));
    head->oldest_time = oldest_time;
    return head->newest.time < live_from ? remove_newest(edit, column, err) : FACET_OK;
}

static enum facet_code matches(struct profile_edit *edit, const struct profile_column *column,
                               const struct profile_step *step,
                               const struct profile_version *version, bool *match,
                               struct facet_error *err)
{
    *match = version->time >= step->time && version->time <= step->max_time;
    return *match && step->value.data != NULL
               ? column_has_value(edit, column, version, step->value, match, err)
               : FACET_OK;
}

static enum facet_code delete_older(struct profile_edit *edit, struct profile_column *column,
                                    const struct profile_step *step, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct doomed doomed = {.scattered = step->value.data != NULL};
    struct profile_version version;
    struct older_walk walk =
        older_walk_open(edit, column, step->time, step->max_time, !step->newest_only);
    while (!(step->newest_only && doomed.count > 0) && older_walk_next(&walk, &version, err)) {
        bool match = false;
        TRY(matches(edit, column, step, &version, &match, err));
        if (match) {
            doom(edit, &doomed, &version);
            TRY(txn_check_size(edit->txn, err));
        }
    }
out:
    return remove_doomed(edit, column, &walk, &doomed, rc, err);
}

enum facet_code column_delete(struct profile_edit *edit, struct profile_column *column,
                              const struct profile_change *change, bool *removed,
                              struct facet_error *err)
{
    struct profile_head *head = &column->head;
    struct profile_step step = {.kind = PROFILE_STEP_DELETE,
                                .column = column,
                                .time = change->timed ? change->time : INT64_MIN,
                                .max_time = change->timed ? change->max_time : INT64_MAX,
                                .newest_only = change->newest_only};
    if (change->match_value) {
        step.value = change->value.size == 0 ? SLICE_EMPTY : change->value;
    }
    uint64_t count_before = head->count;
    bool newest_goes = false;
    if (head->count > 0) {
        CHECK(matches(edit, column, &step, &head->newest, &newest_goes, err));
    }
    if (head->count > 1 && !(newest_goes && step.newest_only)) {
        CHECK(delete_older(edit, column, &step, err));
    }
    if (newest_goes) {
        CHECK(remove_newest(edit, column, err));
    }
    if (head->count == count_before) {
        return FACET_OK;
    }
    struct profile_version oldest = head->newest;
    if (head->count > 1 && step.time <= head->oldest_time) {
        CHECK(outermost(edit, column, true, &oldest, err));
    } else if (head->count > 1) {
        oldest.time = head->oldest_time;
    }
    head->oldest_time = oldest.time;
    edit_add_step(edit, step);
    *removed = true;
    return FACET_OK;
}
