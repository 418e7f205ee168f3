/* Which segments a write puts in doubt. One that names none of its columns costs it no read. */
#include "base/error.h"
#include "coproc/segments/private.h"
#include "coproc/segments/review.h"

struct doubts {
    struct judge judge;
    struct profile_edit *edit;
    int64_t now;
    unsigned *effects; /* NULL while no segment is looked at. */
    bool any;
};

static unsigned *effects_of(struct doubts *doubts, size_t at)
{
    if (doubts->effects == NULL) {
        doubts->effects = ARENA_NEW(&doubts->judge.cells.arena, unsigned, doubts->judge.set->count);
    }
    return &doubts->effects[at];
}

/* `added` is the event that the column has gained, or NULL for any other change. */
static enum facet_code doubt_readers(struct doubts *doubts, const struct segment_readers *readers,
                                     const struct profile_cell *added, struct facet_error *err)
{
    for (size_t i = 0; readers != NULL && i < readers->count; i++) {
        const struct segment_reader *reader = &readers->items[i];
        unsigned *effects = effects_of(doubts, reader->segment);
        if (added == NULL) {
            *effects = STANDING_MAY_CHANGE;
        } else {
            CHECK(standing_foresee(&doubts->judge.set->all[reader->segment].standing, &reader->step,
                                   &doubts->judge.row, added, doubts->now, effects, err));
        }
        doubts->any |= *effects != 0;
    }
    return FACET_OK;
}

static enum facet_code doubt_source(struct doubts *doubts, const struct profile_step *step,
                                    const struct segment_source *source, struct facet_error *err)
{
    const struct profile_column *column = step->column;
    const struct profile_cell cell = {doubts->edit->row, column->family, column->qualifier,
                                      step->time, .value = step->value};
    /* What VERSIONS pushes out of a full column leaves no step. */
    bool added = step->kind == PROFILE_STEP_PUT && column->family->events &&
                 column->head.count < (uint64_t)column->family->versions;
    const struct segment_readers *listing =
        added ? map_find(&source->listing_by_value, step->value) : &source->listing;
    CHECK(doubt_readers(doubts, listing, added ? &cell : NULL, err));
    return doubt_readers(doubts, &source->others, added ? &cell : NULL, err);
}

/* A put can only lengthen a row's life, so it changes nothing for a row that is live. */
static enum facet_code may_change_life(const struct doubts *doubts, bool *may,
                                       struct facet_error *err)
{
    const struct profile_edit *edit = doubts->edit;
    const struct segment_set *set = doubts->judge.set;
    bool was_live = !set->mortal;
    *may = edit->stored.number == 0;
    for (size_t i = 0; set->mortal && i < edit->step_count; i++) {
        const struct profile_column *column = edit->steps[i].column;
        *may |= edit->steps[i].kind == PROFILE_STEP_DELETE;
        was_live |= profile_edit_has_current(edit, column, &column->stored);
    }
    if (*may || was_live) {
        return FACET_OK;
    }
    struct standing_answer life = {0};
    struct judge stored = judge_open(doubts->judge.cells.view, set, edit->row, NULL);
    CHECK(judge_close(&stored, judge_life(&stored, doubts->now, &life, err), err));
    *may = !life.holds;
    return FACET_OK;
}

static enum facet_code find_doubts(struct doubts *doubts, struct facet_error *err)
{
    const struct segment_set *set = doubts->judge.set;
    const struct profile_edit *edit = doubts->edit;
    bool life_changes = false;
    CHECK(set->needs_life ? may_change_life(doubts, &life_changes, err) : FACET_OK);
    for (size_t i = 0; life_changes && i < set->count; i++) {
        *effects_of(doubts, i) = set->all[i].standing.needs_life ? STANDING_MAY_CHANGE : 0;
    }
    doubts->any = life_changes;
    for (size_t j = 0; j < edit->step_count; j++) {
        const struct profile_step *step = &edit->steps[j];
        for (size_t i = 0; i < set->source_count; i++) {
            if (value_source_covers(&set->sources[i].source, step->column->family,
                                    step->column->qualifier)) {
                CHECK(doubt_source(doubts, step, &set->sources[i], err));
            }
        }
    }
    return FACET_OK;
}

enum facet_code write_stage(void *context, const struct profile_attachment *attachment,
                            struct profile_edit *edit, struct facet_error *err)
{
    (void)context;
    const struct segment_set *set = attachment->state;
    const struct profile_view *view = profile_txn_view(edit->txn);
    if (set->count == 0) {
        return FACET_OK;
    }
    enum facet_code rc = FACET_OK;
    struct doubts doubts = {judge_open(view, set, edit->row, edit), edit, .now = view->now};
    bool gone = edit->record.number == 0;
    /* A merge notes where the streams end, also if it adds nothing to them. */
    TRY(gone ? feed_load_end(view, &set->all->stream, err) : find_doubts(&doubts, err));
    if (gone || doubts.any) {
        rc = review_row(edit->txn, &doubts.judge, doubts.effects, err);
    }
out:
    return judge_close(&doubts.judge, rc, err);
}
