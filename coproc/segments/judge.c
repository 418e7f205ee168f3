#include "coproc/segments/judge.h"

#include "base/error.h"
#include "coproc/segments/private.h"

enum {
    MAX_JOINED_BYTES = 1024 * 1024 /* Past this the joined rows' states are read again. */
};

static enum facet_code visit_cells(struct standing_row *row, const struct value_source *source,
                                   profile_emitter emit, void *context, struct facet_error *err)
{
    return row_cells_visit(&((struct judge *)row)->cells, source, emit, context, err);
}

static enum facet_code measure_column(struct standing_row *row, const struct value_source *source,
                                      struct standing_extent *extent, struct facet_error *err)
{
    return row_cells_measure(&((struct judge *)row)->cells, source, extent, err);
}

struct joined_row {
    const struct segment_set *set;
    struct row_state state;
};

static enum facet_code read_joined(struct judge *judge, const struct segment_set *set,
                                   struct facet_slice key, const struct row_state **state,
                                   struct facet_error *err)
{
    struct arena *arena = &judge->joined_arena;
    if (arena->used_bytes > MAX_JOINED_BYTES) {
        arena_reset(arena);
        judge->joined_rows = (struct map){0};
    }
    struct map_slot *slot = map_claim(&judge->joined_rows, arena, key);
    struct joined_row *known = slot->value;
    if (known == NULL || known->set != set) {
        known = slot->value = ARENA_NEW(arena, struct joined_row, 1);
        CHECK(state_read(judge->cells.view, set, key, arena, &known->state, err));
        known->set = set;
    }
    *state = &known->state;
    return FACET_OK;
}

static bool is_current(const struct profile_view *view, const struct segment *segment,
                       const struct standing_answer *stored)
{
    return segment->settled && view->now < stored->until &&
           (!stored->joined || follow_is_complete(view, segment));
}

static enum facet_code test_join(struct standing_row *row, struct facet_slice table,
                                 struct facet_slice query, struct facet_slice key, bool *has,
                                 struct facet_error *err)
{
    struct judge *judge = (struct judge *)row;
    const struct profile_view *view = judge->cells.view;
    const struct segment_set *set = NULL;
    const struct row_state *state = NULL;
    const struct segment *joined = segment_of_join(view, table, query, &set);
    if (joined == NULL || joined->standing.query == NULL) {
        return error_set(err, FACET_CORRUPT, "a segment has lost the query that it joins");
    }
    judge->has_joined = true;
    CHECK(read_joined(judge, set, key, &state, err));
    const struct standing_answer *stored = &state->answers[joined - set->all];
    if (!judge->joins_are_live || is_current(view, joined, stored)) {
        *has = stored->holds;
        return FACET_OK;
    }
    struct judge other = judge_open(view, set, key, NULL);
    return judge_close(&other, judge_now(&other, joined, state, has, err), err);
}

struct judge judge_open(const struct profile_view *view, const struct segment_set *set,
                        struct facet_slice row, struct profile_edit *edit)
{
    return (struct judge){.row = {visit_cells, measure_column, .join = test_join},
                          .set = set,
                          .cells = {view, row, .edit = edit},
                          .is_stored = edit != NULL && edit->record.number != 0};
}

enum facet_code judge_close(struct judge *judge, enum facet_code rc, struct facet_error *err)
{
    arena_fini(&judge->row.scratch);
    arena_fini(&judge->joined_arena);
    return row_cells_close(&judge->cells, rc, err);
}

/* One live cell is proof enough, until it expires. A replay wants the one that expires last. */
static enum facet_code note_live_cell(void *context, const struct profile_cell *cell,
                                      struct facet_error *err)
{
    (void)err;
    struct judge *judge = context;
    struct standing_answer *life = &judge->life;
    int64_t until = STANDING_FOR_EVER, ttl_ms = cell->family->ttl_seconds * 1000;
    if (ttl_ms > 0 && cell->time < until - ttl_ms) {
        until = cell->time + ttl_ms;
    }
    if (!life->holds || until > life->until) {
        *life = (struct standing_answer){true, .until = until};
    }
    return judge->row.replay != NULL && until != STANDING_FOR_EVER ? FACET_OK : FACET_CANCELLED;
}

static enum facet_code find_life(struct judge *judge, int64_t now, struct facet_error *err)
{
    struct standing_answer *life = &judge->life;
    const struct profile_table *table = judge->set->table;
    *life = (struct standing_answer){judge->is_stored && !judge->set->mortal,
                                     .until = STANDING_FOR_EVER};
    for (size_t i = 0; i < table->family_count; i++) {
        const struct profile_family *family = &table->families[i];
        const struct value_source any = {family,
                                         SLICE_EMPTY,
                                         .is_prefix = true,
                                         .keys_only = true,
                                         .min_time = profile_family_live_from(family, now),
                                         .max_time = INT64_MAX};
        if (!family->dropping && !(life->holds && life->until == STANDING_FOR_EVER)) {
            enum facet_code rc = row_cells_visit(&judge->cells, &any, note_live_cell, judge, err);
            CHECK(rc == FACET_CANCELLED && life->holds ? FACET_OK : rc);
        }
    }
    return FACET_OK;
}

enum facet_code judge_life(struct judge *judge, int64_t now, struct standing_answer *life,
                           struct facet_error *err)
{
    if (!judge->life_is_known || now < judge->life_known_at || now >= judge->life.until) {
        judge->life_is_known = false;
        CHECK(find_life(judge, now, err));
        judge->life_known_at = now;
        judge->life_is_known = true;
    }
    *life = judge->life;
    return FACET_OK;
}

enum facet_code judge_segment(struct judge *judge, const struct segment *segment, int64_t now,
                              struct standing_answer *answer, struct facet_error *err)
{
    struct standing_answer life = {true, .until = STANDING_FOR_EVER};
    if (segment->standing.query == NULL) {
        return error_set(err, FACET_CORRUPT, "a stored segment does not fit its table");
    }
    judge->has_joined = false;
    CHECK(standing_test(&segment->standing, &judge->row, now, answer, err));
    /* A row that is not there must get no state. */
    bool only_joins = judge->has_joined && !judge->is_stored;
    if ((answer->holds && segment->standing.needs_life) || only_joins) {
        CHECK(judge_life(judge, now, &life, err));
    }
    if (!life.holds) {
        *answer = life;
    } else if (life.until < answer->until) {
        answer->until = life.until;
    }
    answer->joined = judge->has_joined && life.holds;
    return FACET_OK;
}

enum facet_code judge_now(struct judge *judge, const struct segment *segment,
                          const struct row_state *state, bool *holds, struct facet_error *err)
{
    const struct profile_view *view = judge->cells.view;
    struct standing_answer answer = state->answers[segment - judge->set->all];
    judge->joins_are_live = true;
    judge->is_stored = state->stored;
    if (!is_current(view, segment, &answer)) {
        CHECK(judge_segment(judge, segment, view->now, &answer, err));
    }
    *holds = answer.holds;
    return FACET_OK;
}
