#include "coproc/segments/review.h"

#include "base/error.h"
#include "base/sort.h"
#include "coproc/feed/record.h"
#include "coproc/segments/private.h"
#include "profile/read/read.h"

#include <assert.h>
#include <sched.h>
#include <stdlib.h>

enum {
    ROWS_A_TURN = 32, /* So that no writer waits long for a row or for the commit. */
    MOST_STEPS = 4,   /* Of catching up by an answer at a time, which may need few of the cells. */
};

struct review {
    struct profile_txn *txn;
    const struct profile_view *view;
    const struct segment_set *set;
    struct facet_slice row;
    struct row_state state;
    struct buffer bytes;
    uint64_t changes;
    bool dirty, has_joined, changes_join;
};

/* An answer that only lasts longer than the stored one is not worth a write. */
static enum facet_code take_answer(struct review *review, size_t at, struct standing_answer answer,
                                   int64_t time, struct facet_error *err)
{
    const struct segment *segment = &review->set->all[at];
    struct standing_answer before = review->state.answers[at];
    review->state.answers[at] = answer;
    review->dirty |= answer.holds != before.holds || answer.joined != before.joined ||
                     answer.until < before.until;
    if (answer.holds == before.holds) {
        return FACET_OK;
    }
    review->changes += !segment->joined;
    review->changes_join |= segment->joined;
    review->bytes.size = 0;
    feed_put_header(&review->bytes, review->view->now, answer.holds ? 0 : FEED_ROW_GONE,
                    review->row);
    codec_put_varint(&review->bytes, (uint64_t)review->view->now - (uint64_t)time);
    return feed_append(review->txn, &segment->stream, buffer_slice(&review->bytes), err);
}

/* One that cannot be judged yet keeps its answer, for its pass to correct. */
static enum facet_code judge_at(struct review *review, struct judge *judge, size_t at, int64_t time,
                                struct facet_error *err)
{
    const struct segment *segment = &review->set->all[at];
    struct standing_answer answer = {review->state.answers[at].holds, .until = STANDING_FOR_EVER};
    if (segment_can_be_judged(review->view, segment)) {
        CHECK(judge_segment(judge, segment, time, &answer, err));
    }
    assert(answer.until > time);
    review->has_joined |= answer.joined;
    return take_answer(review, at, answer, time, err);
}

/* A sum ends with each event that leaves its window, so reading the others each time would take
 * their square. */
static enum facet_code replay_rest(struct review *review, struct judge *stored, size_t at,
                                   struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct standing_replay replay = {.to = review->view->now};
    stored->row.replay = &replay;
    while (rc == FACET_OK && review->state.answers[at].until <= replay.to) {
        rc = judge_at(review, stored, at, review->state.answers[at].until, err);
    }
    stored->row.replay = NULL;
    arena_fini(&replay.arena);
    /* The replay does not tell how long its last answer lasts, or whether that took a join. */
    return rc == FACET_OK ? judge_at(review, stored, at, replay.to, err) : rc;
}

/* A row may have entered and left several times, if the server was down. */
static enum facet_code catch_up(struct review *review, struct judge *stored,
                                struct facet_error *err)
{
    review->dirty = stored->is_stored = true;
    for (size_t i = 0; i < review->set->count; i++) {
        const struct standing_answer *answer = &review->state.answers[i];
        for (int steps = 0; answer->until <= review->view->now; steps++) {
            CHECK(steps < MOST_STEPS ? judge_at(review, stored, i, answer->until, err)
                                     : replay_rest(review, stored, i, err));
        }
    }
    return FACET_OK;
}

static enum facet_code judge_all(struct review *review, struct judge *judge,
                                 const unsigned *effects, struct facet_error *err)
{
    const struct profile_edit *edit = judge->cells.edit;
    int64_t now = review->view->now;
    if (review->state.due <= now && edit == NULL) {
        CHECK(catch_up(review, judge, err));
    } else if (review->state.due <= now) {
        struct judge stored = judge_open(review->view, review->set, review->row, NULL);
        CHECK(judge_close(&stored, catch_up(review, &stored, err), err));
    }
    bool gone = edit != NULL && edit->record.number == 0;
    review->dirty |= gone && review->state.stored;
    review->has_joined &= !gone; /* Whatever has a state is taken for a stored row. */
    for (size_t i = 0; (gone || effects != NULL) && i < review->set->count; i++) {
        unsigned turning = review->state.answers[i].holds ? STANDING_MAY_LEAVE : STANDING_MAY_ENTER;
        if (gone) {
            CHECK(take_answer(
                review, i, (struct standing_answer){false, .until = STANDING_FOR_EVER}, now, err));
        } else if ((effects[i] & turning) != 0) {
            CHECK(judge_at(review, judge, i, now, err));
        }
    }
    return FACET_OK;
}

/* A write keeps the times that it came by. A pass reads the rest, so that no write need. */
static enum facet_code keep_recent(struct review *review, struct row_cells *cells, bool fill,
                                   struct facet_error *err)
{
    CHECK(fill && (review->dirty || review->state.stored) ? row_cells_fill_recent(cells, err)
                                                          : FACET_OK);
    review->bytes.size = 0;
    for (size_t i = 0; i < cells->recent_count; i++) {
        recent_encode(&cells->recent[i], cells->edit, &review->bytes);
    }
    if (!slice_equal(buffer_slice(&review->bytes), review->state.recent)) {
        review->dirty |= review->state.stored;
        review->state.recent = arena_copy(&cells->arena, buffer_slice(&review->bytes));
    }
    return FACET_OK;
}

/* Storing */

/* What a review leaves for its commit. It outlives the review, and may go to another thread. */
struct outcome {
    const struct segment_set *set;
    struct facet_slice row;
    int64_t due;
    bool due_is_new;
    uint64_t changes;
    struct facet_slice doubting_joins; /* The state in which they fall due at once. */
};

static void store(struct profile_txn *txn, struct outcome *outcome, struct facet_slice state,
                  int64_t due)
{
    const struct segment_set *set = outcome->set;
    struct buffer key = {0};
    if (state.size > 0) {
        profile_txn_put(txn, set->states, outcome->row, state);
    } else {
        profile_txn_delete(txn, set->states, outcome->row);
        due = STANDING_FOR_EVER;
    }
    if (due != outcome->due && outcome->due != STANDING_FOR_EVER) {
        state_due_key(outcome->due, outcome->row, &key);
        profile_txn_delete(txn, set->due, buffer_slice(&key));
    }
    if (due != outcome->due && due != STANDING_FOR_EVER) {
        state_due_key(due, outcome->row, &key);
        profile_txn_put(txn, set->due, buffer_slice(&key), SLICE_EMPTY);
        outcome->due_is_new = true;
    }
    outcome->due = due;
    buffer_fini(&key);
}

/* A joined query that has changed since the view may have been followed already, by a search that
 * could not see this commit. */
static void check_joins(struct profile_txn *txn, uint64_t commit, void *context)
{
    (void)commit;
    struct outcome *outcome = context;
    const struct profile_view *view = profile_txn_view(txn);
    if (outcome->set->owner->last_joined_commit > view->commit) {
        store(txn, outcome, outcome->doubting_joins, view->now);
    }
}

static void note_joined_change(struct profile_txn *txn, uint64_t commit, void *context)
{
    (void)txn;
    ((struct segments *)context)->last_joined_commit = commit;
}

static void note_commit(struct profile_txn *txn, uint64_t commit, void *context)
{
    (void)txn;
    const struct outcome *outcome = context;
    struct segments *segments = outcome->set->owner;
    segments->changes += outcome->changes;
    if (outcome->due_is_new) {
        segments->last_due_commit = commit;
        state_lower_earliest(outcome->set->due, outcome->due);
    }
}

static struct facet_slice encode(struct review *review)
{
    review->bytes.size = 0;
    state_encode(review->set, &review->state, &review->bytes);
    return buffer_slice(&review->bytes);
}

/* Leaves the state so that the answers with joins fall due at once. */
static void doubt_joins(struct review *review)
{
    const struct segment_set *set = review->set;
    struct row_state *state = &review->state;
    state->due = review->view->now;
    for (size_t i = 0; i < set->count; i++) {
        if (set->all[i].standing.join_count > 0) {
            state->answers[i].until = state->due;
        }
    }
}

/* Among servers, no commit can tell whether a joined query has changed. So a review that used one
 * always writes, which fails any other that read the row before. And if the cells or an answer are
 * new, which a search for the row may have missed, a later review must confirm it. */
static void distrust_joins(struct review *review, bool edited)
{
    if (edited || review->changes > 0 || review->changes_join) {
        doubt_joins(review);
    }
    review->dirty = true;
    review->has_joined = false;
}

static void finish(struct review *review, bool edited)
{
    const struct segment_set *set = review->set;
    struct row_state *state = &review->state;
    struct arena *arena = profile_txn_arena(review->txn);
    int64_t now = review->view->now;
    struct outcome *outcome = ARENA_NEW(arena, struct outcome, 1);
    *outcome = (struct outcome){set, review->row, state->due, .changes = review->changes};
    bool ordered = profile_view_has(review->view, ENGINE_ORDERED_COMMITS);
    if (review->has_joined && !ordered) {
        distrust_joins(review, edited);
    }
    if (review->dirty) {
        /* An entry that is early can stay: moving it later then costs what it would now. */
        int64_t first = state_first_end(set, state);
        state->due = state->due <= now || first < state->due ? first : state->due;
        store(review->txn, outcome, encode(review), state->due);
    }
    if (review->has_joined) {
        doubt_joins(review);
        outcome->doubting_joins = arena_copy(arena, encode(review));
        profile_txn_defer(review->txn, PROFILE_ORDERED, check_joins, outcome);
    }
    if (review->changes_join) {
        profile_txn_defer(review->txn, PROFILE_ORDERED, note_joined_change, set->owner);
    }
    profile_txn_defer(review->txn, PROFILE_COMMITTED, note_commit, outcome);
}

/* So that one round trip brings the columns, and not one each. */
static void want_sources(const struct profile_view *view, const struct segment_set *set)
{
    for (size_t i = 0; !profile_view_has(view, ENGINE_LOCAL_READS) && i < set->source_count; i++) {
        const struct value_source *source = &set->sources[i].source;
        profile_view_want(view, source->family->current,
                          source->is_prefix ? slice_make(NULL, 0) : source->qualifier);
    }
}

enum facet_code review_row(struct profile_txn *txn, struct judge *judge, const unsigned *effects,
                           struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const struct profile_edit *edit = judge->cells.edit;
    struct arena *arena = &judge->cells.arena;
    struct review review = {txn, judge->cells.view, judge->set, .row = judge->cells.row};
    want_sources(review.view, review.set);
    if (edit != NULL && edit->stored.number == 0) {
        review.state = state_empty(review.set, arena);
    } else {
        TRY(state_read(review.view, review.set, review.row, arena, &review.state, err));
        judge->is_stored |= edit == NULL && review.state.stored;
    }
    struct row_cells *cells = &judge->cells;
    cells->recent_count = review.set->counted_count;
    cells->recent = arena_alloc(arena, cells->recent_count * sizeof(*cells->recent));
    TRY(recent_decode(review.state.recent, review.set->counted, cells->recent_count, cells->recent,
                      err));
    TRY(judge_all(&review, judge, effects, err));
    TRY(keep_recent(&review, cells, edit == NULL && effects != NULL, err));
    if (review.dirty || review.has_joined) {
        finish(&review, edit != NULL);
    }
out:
    buffer_fini(&review.bytes);
    return rc;
}

/* Rows that nobody is writing */

struct turn {
    struct facet_slice table;
    const struct facet_slice *rows;
    size_t count;
    const uint32_t *ids;
    size_t id_count;
};

/* With no snapshot, this keeps each row from being read later than a joined row that they share. */
static enum facet_code hold_rows(struct profile_txn *txn, const struct segment_set *set,
                                 const struct turn *turn, struct facet_error *err)
{
    const struct profile_view *view = profile_txn_view(txn);
    want_sources(view, set);
    for (size_t i = 0; !profile_view_has(view, ENGINE_SNAPSHOTS) && i < turn->count; i++) {
        struct profile_row row;
        CHECK(profile_get_row(view, set->table, turn->rows[i], profile_txn_arena(txn), &row, err));
    }
    return FACET_OK;
}

static enum facet_code take_turn(struct profile_txn *txn, void *context, struct facet_error *err)
{
    const struct turn *turn = context;
    const struct profile_view *view = profile_txn_view(txn);
    const struct segment_set *set = segment_set_in(view, turn->table);
    if (set == NULL) {
        return FACET_OK;
    }
    unsigned *effects = ARENA_NEW(profile_txn_arena(txn), unsigned, set->count);
    for (size_t i = 0; i < turn->id_count; i++) {
        const struct segment *segment = segment_by_id(set, turn->ids[i]);
        if (segment != NULL) {
            effects[segment - set->all] = STANDING_MAY_CHANGE;
        }
    }
    CHECK(set->has_joins ? hold_rows(txn, set, turn, err) : FACET_OK);
    profile_view_preload(view, set->states, turn->rows, turn->count);
    struct rows_ahead ahead = {set->table, turn->rows, turn->count,
                               ARENA_NEW(profile_txn_arena(txn), bool, set->table->family_count)};
    profile_txn_allow_parts(txn);
    for (size_t i = 0; i < turn->count; i++) {
        struct facet_slice row = arena_copy(profile_txn_arena(txn), turn->rows[i]);
        profile_txn_for_row(txn, set->table, row);
        struct judge judge = judge_open(view, set, row, NULL);
        judge.cells.ahead = &ahead;
        CHECK(judge_close(&judge, review_row(txn, &judge, turn->id_count > 0 ? effects : NULL, err),
                          err));
    }
    return FACET_OK;
}

void review_sort(struct facet_slice *rows, size_t count)
{
    if (count > 1) {
        qsort(rows, count, sizeof(*rows), sort_compare_slices);
    }
}

enum facet_code review_rows(struct profile_db *db, struct facet_slice table,
                            const struct facet_slice *rows, size_t count, const uint32_t *ids,
                            size_t id_count, struct facet_error *err)
{
    struct profile_row_name names[ROWS_A_TURN];
    struct turn turn = {table, .ids = ids, .id_count = id_count};
    for (size_t done = 0; done < count; done += turn.count) {
        turn.rows = rows + done;
        turn.count = count - done < ROWS_A_TURN ? count - done : ROWS_A_TURN;
        for (size_t i = 0; i < turn.count; i++) {
            names[i] = (struct profile_row_name){table, turn.rows[i]};
        }
        CHECK(profile_transact(db, names, turn.count, take_turn, &turn, err));
        sched_yield(); /* To a small call that woke on this processor. */
    }
    return FACET_OK;
}
