/* Dividing a pass, and working through its parts. */
#include "profile/jobs/pass.h"

#include "base/codec.h"
#include "base/error.h"
#include "base/sort.h"
#include "profile/jobs/job_private.h"

#include <stdlib.h>

enum {
    MAX_PARTS = 256,
    LEAST_PART_ROWS = 100,
    SAMPLES_A_PART = 16,
    LEAST_SAMPLES = 1024,
    LONGEST_BOUND = 256,
    PARTS_A_SECOND = 2, /* If the job keeps to a rate. */
    WAIT_MS_A_PART = 25,
};

/* Keys of rows whose numbers are evenly spread, and so a fair sample of all keys. */
struct sample {
    struct arena arena;
    struct facet_slice *keys; /* From the cursor on. */
    size_t count;
    double rows_a_key;
    uint64_t table_rows;
};

static uint64_t within(uint64_t number, uint64_t least, uint64_t most)
{
    number = number > least ? number : least;
    return number < most ? number : most;
}

static enum facet_code take_sample(const struct job_view *view, const struct job_pass *pass,
                                   uint64_t part_rows, struct facet_slice cursor,
                                   struct sample *sample, struct facet_error *err)
{
    struct engine *engine = profile_engine(view->view.db);
    const struct profile_space *space = view->table->numbers;
    struct engine_space_stats stats = {0};
    engine->ops->space_stats(engine, space->stored, &stats);
    uint64_t taken = within(stats.estimated_entries, 1, UINT32_MAX), found = 0;
    size_t count =
        within(within(taken / part_rows, 1, MAX_PARTS) * SAMPLES_A_PART, LEAST_SAMPLES, taken);
    struct facet_slice *numbers = ARENA_NEW(&sample->arena, struct facet_slice, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t number = htobe32((uint32_t)(1 + i * taken / count));
        numbers[i] = arena_copy(&sample->arena, slice_make(&number, sizeof(number)));
    }
    profile_view_expect(&view->view, space, numbers, count);
    for (size_t i = 0; i < count; i++) {
        struct facet_slice row = {0};
        CHECK(profile_view_get(&view->view, space, (struct engine_key){.row = numbers[i]},
                               &sample->arena, &row, err));
        struct facet_slice key = pass->by_number ? numbers[i] : row;
        found += row.data != NULL;
        if (row.data != NULL && slice_compare(key, cursor) >= 0) {
            *ARENA_PUSH(&sample->arena, sample->keys, sample->count) = key;
        }
    }
    sample->rows_a_key = (double)taken / (double)count;
    sample->table_rows = found * taken / count;
    return FACET_OK;
}

/* The shortest start of `key` that lies after `before`. Any bound is right, and all are stored. */
static struct facet_slice bound_between(struct facet_slice before, struct facet_slice key)
{
    size_t size = 0;
    while (size < before.size && size < LONGEST_BOUND && before.data[size] == key.data[size]) {
        size++;
    }
    return slice_make(key.data, size < key.size ? size + 1 : size);
}

/* Sets the total, and stores the parts if there is work for more than one. */
static enum facet_code divide(struct job *job, const struct job_pass *pass,
                              struct job_checkpoint *checkpoint, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct job_view view;
    struct sample sample = {0};
    struct facet_slice *bounds = NULL, last = buffer_slice(&checkpoint->cursor);
    size_t bound_count = 0;
    uint64_t rate = (uint64_t)job->request.rate;
    uint64_t part_rows = rate == 0
                             ? pass->part_rows
                             : within(rate / PARTS_A_SECOND, LEAST_PART_ROWS, pass->part_rows);
    TRY(job_view_open(job, &view, err));
    TRY(take_sample(&view, pass, part_rows, last, &sample, err));
    job_set_total(job, sample.table_rows);
    size_t parts = within((uint64_t)((double)sample.count * sample.rows_a_key) / part_rows, 0,
                          within(sample.count, 0, MAX_PARTS));
    if (parts > 1) {
        qsort(sample.keys, sample.count, sizeof(*sample.keys), sort_compare_slices);
    }
    for (size_t i = 1; i < parts; i++) {
        size_t at = i * sample.count / parts;
        struct facet_slice bound = bound_between(sample.keys[at - 1], sample.keys[at]);
        if (slice_compare(bound, last) > 0) {
            *ARENA_PUSH(&sample.arena, bounds, bound_count) = last = bound;
        }
    }
out:
    profile_view_close(&view.view);
    if (rc == FACET_OK && bound_count > 0) {
        checkpoint->divided = true; /* Even after a failure, the parts may be stored. */
        rc = parts_create(job, checkpoint, bounds, bound_count, err);
    }
    arena_fini(&sample.arena);
    return rc;
}

/* Works until no part is free. */
static enum facet_code work(struct job *job, const struct job_pass *pass, int64_t dead_lease,
                            struct facet_error *err)
{
    struct job_checkpoint part = {0};
    enum facet_code rc = parts_take_next(job, &part, dead_lease, err);
    while (rc == FACET_OK && part.part != 0) {
        rc = pass->run(job, &part, pass->context, err);
        rc = rc == FACET_OK ? parts_take_next(job, &part, 0, err) : rc;
    }
    if (rc != FACET_OK && part.part != 0 && job->helps) {
        parts_give_back(job, &part);
    }
    job_checkpoint_fini(&part);
    return rc;
}

enum facet_code job_help_pass(struct job *job, const struct job_pass *pass, struct facet_error *err)
{
    struct parts_survey survey;
    CHECK(parts_survey(job, &survey, err));
    return survey.has_free ? work(job, pass, survey.dead_lease, err) : FACET_OK;
}

static enum facet_code see_through(struct job *job, const struct job_pass *pass,
                                   struct facet_error *err)
{
    for (;;) {
        struct parts_survey survey;
        CHECK(parts_survey(job, &survey, err));
        if (survey.left == 0) {
            return FACET_OK;
        }
        CHECK(survey.has_free ? work(job, pass, survey.dead_lease, err)
                              : job_rest(job, (int64_t)survey.left * WAIT_MS_A_PART, err));
    }
}

enum facet_code job_run_pass(struct job *job, const struct job_pass *pass,
                             struct job_checkpoint *checkpoint, struct facet_error *err)
{
    if (!engine_has(profile_engine(job_db(job)), ENGINE_FAILOVER)) {
        CHECK(job_expect_table(job, err));
    } else if (!checkpoint->divided) {
        CHECK(divide(job, pass, checkpoint, err));
    }
    if (!checkpoint->divided) {
        return pass->run(job, checkpoint, pass->context, err);
    }
    enum facet_code rc = see_through(job, pass, err);
    parts_leave(job);
    CHECK(rc);
    struct job_view view;
    struct job_checkpoint whole = {0};
    TRY(job_view_open(job, &view, err));
    TRY(job_checkpoint_read(&view, &whole, err));
    json_decref(checkpoint->report);
    checkpoint->report = json_incref(whole.report);
    checkpoint->done = whole.done;
    checkpoint->cursor.size = 0;
    job_set_report(job, checkpoint->report);
out:
    job_checkpoint_fini(&whole);
    profile_view_close(&view.view);
    return rc;
}
