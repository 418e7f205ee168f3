/* The rows space, which has the row numbers, is read side by side with the families' current
 * spaces, so no row costs a lookup. */
#include "index/build/walk.h"

#include "base/error.h"

enum {
    STEPS_WORTH_A_SEEK = 12,
    SEEKS_BEFORE_STEPPING_AGAIN = 64,
};

/* A family's cursor, and the entry that it last read. */
struct follower {
    struct index_column column;
    struct profile_cursor cursor;
    struct engine_entry at;
    bool ended;
    unsigned seeks_left;
};

struct pass {
    const struct index_walk *walk;
    const struct profile_view *view;
    const struct index_definition *index;
    struct follower followers[INDEX_MAX_INPUTS];
    struct index_derived derived;
    struct arena blobs;
};

static void step(struct follower *follower)
{
    follower->ended = !profile_cursor_next(&follower->cursor, &follower->at);
}

static bool is_behind(const struct follower *follower, struct facet_slice row)
{
    if (follower->ended) {
        return false;
    }
    int order = slice_compare(follower->at.row, row);
    return order < 0 ||
           (order == 0 && slice_compare(follower->at.key, follower->column.qualifier) < 0);
}

/* Stepping is cheaper across narrow rows and seeking across wide ones, which come in crowds. */
static void catch_up(struct follower *follower, struct facet_slice row)
{
    unsigned steps = follower->seeks_left > 0 ? 1 : STEPS_WORTH_A_SEEK;
    for (; is_behind(follower, row); steps--) {
        if (steps == 0) {
            profile_cursor_seek(&follower->cursor,
                                (struct engine_key){row, follower->column.qualifier});
            step(follower);
            follower->seeks_left =
                follower->seeks_left > 0 ? follower->seeks_left - 1 : SEEKS_BEFORE_STEPPING_AGAIN;
            return;
        }
        step(follower);
    }
}

/* A shared view reads ahead by whole rows, so there a cursor for each row costs nothing. */
static enum facet_code enter_row(const struct profile_view *view, struct follower *follower,
                                 struct facet_slice row, struct facet_error *err)
{
    CHECK(profile_cursor_close(&follower->cursor, FACET_OK, err));
    follower->cursor = profile_cursor_open(
        view, follower->column.family->current,
        &(struct engine_range){
            .start = {row, follower->column.qualifier}, .one_row = true, .bulk = true});
    step(follower);
    return FACET_OK;
}

/* Reads the column under an input's cursor, if it is that row's and feeds the input. */
static enum facet_code read_input(struct pass *pass, size_t at, struct facet_slice row,
                                  struct index_input *input, struct facet_error *err)
{
    const struct follower *follower = &pass->followers[at];
    struct index_column column = {follower->column.family, follower->at.key};
    if (follower->ended || !slice_equal(follower->at.row, row) ||
        !index_reads(pass->index, at, column)) {
        input->present = false;
        return FACET_OK;
    }
    return index_input_decode(pass->view, pass->index, row, column, follower->at.value,
                              &pass->blobs, input, err);
}

static enum facet_code yield(struct pass *pass, struct facet_slice row, uint32_t number,
                             const struct index_input *inputs, struct facet_error *err)
{
    const struct index_walk *walk = pass->walk;
    index_derive(pass->index, row, number, inputs, &pass->derived);
    if (pass->derived.outcome == INDEX_UNPARSED) {
        index_report_problem(walk->report, INDEX_PROBLEM_UNPARSED, row, pass->derived.unparsed);
    }
    if (pass->blobs.used_bytes > 0) {
        arena_reset(&pass->blobs);
    }
    return pass->derived.outcome == INDEX_ENTRY ? walk->entry(walk->context, &pass->derived, err)
                                                : FACET_OK;
}

static enum facet_code visit_row(struct pass *pass, const struct engine_entry *stored,
                                 struct facet_error *err)
{
    struct profile_row record;
    CHECK(record_row(stored->value, &record, err));
    struct index_input inputs[INDEX_MAX_INPUTS] = {0};
    for (size_t i = 0; i < index_input_count(pass->index); i++) {
        if (pass->view->shared) {
            CHECK(enter_row(pass->view, &pass->followers[i], stored->row, err));
        } else {
            catch_up(&pass->followers[i], stored->row);
        }
        CHECK(read_input(pass, i, stored->row, &inputs[i], err));
    }
    if (pass->index->source != INDEX_QUALIFIERS) {
        return yield(pass, stored->row, record.number, inputs, err);
    }
    while (inputs[0].present) {
        CHECK(yield(pass, stored->row, record.number, inputs, err));
        CHECK(job_check(pass->walk->job, err));
        step(&pass->followers[0]);
        CHECK(read_input(pass, 0, stored->row, &inputs[0], err));
    }
    return FACET_OK;
}

enum facet_code index_walk(const struct index_walk *walk, const struct job_view *view,
                           struct buffer *cursor, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct pass pass = {.walk = walk, .view = &view->view, .index = view->attachment->state};
    const struct engine_range range = {.start.row = buffer_slice(cursor), .bulk = true};
    struct profile_cursor rows = profile_cursor_open(pass.view, view->table->rows, &range);
    for (size_t i = 0; i < index_input_count(pass.index); i++) {
        struct follower *follower = &pass.followers[i];
        follower->column = index_column_at(pass.index, i);
        const struct profile_space *current = follower->column.family->current;
        profile_view_want(pass.view, current, slice_make(NULL, 0));
        if (!pass.view->shared) {
            follower->cursor = profile_cursor_open(pass.view, current, &range);
            step(follower);
        }
    }

    cursor->size = 0;
    struct engine_entry row;
    for (bool first = true; profile_cursor_next(&rows, &row); first = false) {
        if (!first && walk->full != NULL && walk->full(walk->context)) {
            buffer_set(cursor, row.row);
            break;
        }
        TRY(visit_row(&pass, &row, err));
        walk->report->rows++;
        TRY(job_count_row(walk->job, err));
    }
out:
    rc = profile_cursor_close(&rows, rc, err);
    for (size_t i = 0; i < INDEX_MAX_INPUTS; i++) {
        rc = profile_cursor_close(&pass.followers[i].cursor, rc, err);
    }
    buffer_fini(&pass.derived.bytes);
    arena_fini(&pass.blobs);
    return rc;
}
