/* Merging a tag into another, and deleting one, as a job. The tag's row says what has begun before
 * any other row changes, and until all have. Rows that are done have left the index, so starting
 * again finds just the rest, and a checkpoint needs only the counts.
 *
 * The uses are swept twice, since a hook may copy the tag from one not yet swept to one that was.
 */
#include "apps/tags/uses.h"

#include "base/error.h"
#include "base/json_bytes.h"
#include "base/text.h"
#include "profile/jobs/partial.h"

#include <inttypes.h>

#define MERGING SLICE("merging")
#define MERGED SLICE("merged")
#define DELETING SLICE("deleting")

enum {
    PASSES = 2,
    WORK_A_VIEW = 10000,
    WAIT_A_CALL_US = 1000000,
};

struct retirement {
    struct facet_slice id, into; /* Without `into`, a delete. */
    bool unfinished;
    struct tag_uses *uses;
};

static bool is_merge(const struct retirement *retirement)
{
    return retirement->into.data != NULL;
}

static bool has_begun(const struct retirement *retirement, const struct tag *tag)
{
    return is_merge(retirement)
               ? slice_equal(tag->state, MERGING) && slice_equal(tag->into, retirement->into)
               : slice_equal(tag->state, DELETING);
}

static enum facet_code refuse_state(const struct tag *tag, struct facet_error *err)
{
    if (slice_equal(tag->state, MERGED)) {
        return error_set(err, FACET_CONFLICT, "tag '%s' has been merged into '%s'", SHOWN(tag->id),
                         SHOWN(tag->into));
    }
    if (slice_equal(tag->state, MERGING)) {
        return error_set(err, FACET_CONFLICT,
                         "tag '%s' is being merged into '%s'; finish that merge first",
                         SHOWN(tag->id), SHOWN(tag->into));
    }
    return error_set(err, FACET_CONFLICT, "tag '%s' is being deleted; finish that delete first",
                     SHOWN(tag->id));
}

/* Neither this tag nor one on its way into it may be in the middle of something else. */
static enum facet_code check_free(const struct catalogue_view *at, const struct tag *tag,
                                  struct facet_error *err)
{
    if (slice_equal(tag->state, MERGING) || slice_equal(tag->state, DELETING)) {
        return refuse_state(tag, err);
    }
    struct catalogue_pairs merging;
    CHECK(catalogue_tags_with(at, TAG_STATE, MERGING, &merging, err));
    for (size_t i = 0; i < merging.count; i++) {
        struct tag other;
        CHECK(catalogue_find_tag(at, merging.items[i].key, &other, err));
        if (slice_equal(other.into, tag->id)) {
            return refuse_state(&other, err);
        }
    }
    return FACET_OK;
}

static enum facet_code check_heir(const struct catalogue_view *at,
                                  const struct retirement *retirement, struct facet_error *err)
{
    struct tag heir;
    CHECK(catalogue_find_tag(at, retirement->into, &heir, err));
    if (slice_equal(retirement->id, retirement->into)) {
        return error_set(err, FACET_INVALID, "a tag cannot be merged into itself");
    }
    bool retired = slice_equal(heir.state, MERGING) || slice_equal(heir.state, MERGED) ||
                   slice_equal(heir.state, DELETING);
    return retired ? refuse_state(&heir, err) : FACET_OK;
}

static enum facet_code begin(struct catalogue_view *at, void *context, struct facet_error *err)
{
    const struct retirement *retirement = context;
    struct tag tag;
    *retirement->uses = at->uses;
    CHECK(catalogue_find_tag(at, retirement->id, &tag, err));
    CHECK(tag_uses_check(at->view, &at->uses, err));
    if (has_begun(retirement, &tag)) {
        return FACET_OK;
    }
    CHECK(check_free(at, &tag, err));
    if (!is_merge(retirement)) {
        CHECK(catalogue_remove(at, tag.id, TAG_INTO, err));
        return catalogue_put(at, tag.id, TAG_STATE, DELETING, err);
    }
    CHECK(check_heir(at, retirement, err));
    CHECK(catalogue_put(at, tag.id, TAG_INTO, retirement->into, err));
    return catalogue_put(at, tag.id, TAG_STATE, MERGING, err);
}

/* A merged tag stays, to tell whoever still has its id where it went. */
static enum facet_code finish(struct catalogue_view *at, void *context, struct facet_error *err)
{
    const struct retirement *retirement = context;
    struct tag tag;
    CHECK(catalogue_peek_tag(at, retirement->id, &tag, err));
    if (!has_begun(retirement, &tag)) {
        return FACET_OK;
    }
    return is_merge(retirement) ? catalogue_put(at, tag.id, TAG_STATE, MERGED, err)
                                : catalogue_remove(at, tag.id, SLICE_EMPTY, err);
}

static enum facet_code look_at_tag(struct catalogue_view *at, void *context,
                                   struct facet_error *err)
{
    struct retirement *retirement = context;
    struct tag tag;
    *retirement->uses = at->uses;
    CHECK(catalogue_peek_tag(at, retirement->id, &tag, err));
    retirement->unfinished = has_begun(retirement, &tag);
    return retirement->unfinished ? tag_uses_check(at->view, &at->uses, err) : FACET_OK;
}

/* A report is {"uses": [{"table", "index", "rows", "cells", "duplicates"}]}. */
static void read_counts(const json_t *report, struct tag_uses *uses)
{
    json_t *stored = json_object_get(report, "uses");
    for (size_t i = 0; i < json_array_size(stored); i++) {
        const char *table = "", *index = "";
        json_int_t rows = 0, cells = 0, duplicates = 0;
        json_unpack(json_array_get(stored, i), "{ss ss sI sI sI}", "table", &table, "index", &index,
                    "rows", &rows, "cells", &cells, "duplicates", &duplicates);
        for (struct tag_use *use = uses->items; use < uses->items + uses->count; use++) {
            if (slice_is(use->table, table) && slice_is(use->index, index)) {
                *use = (struct tag_use){use->table, use->index, (uint64_t)rows, (uint64_t)cells,
                                        (uint64_t)duplicates};
                break;
            }
        }
    }
}

static void show_counts(struct job *job, const struct tag_uses *uses,
                        struct job_checkpoint *checkpoint)
{
    json_t *list = json_array();
    checkpoint->done = 0;
    for (size_t i = 0; i < uses->count; i++) {
        const struct tag_use *use = &uses->items[i];
        json_array_append_new(list, json_pack("{ss% ss% sI sI sI}", "table", use->table.data,
                                              use->table.size, "index", use->index.data,
                                              use->index.size, "rows", (json_int_t)use->rows,
                                              "cells", (json_int_t)use->cells, "duplicates",
                                              (json_int_t)use->duplicates));
        checkpoint->done += use->rows;
    }
    json_decref(checkpoint->report);
    checkpoint->report = json_pack("{so}", "uses", list);
    job_set_report(job, checkpoint->report);
}

static enum facet_code expect_holders(struct job *job, const struct retirement *retirement,
                                      struct facet_error *err)
{
    struct tag_uses *uses = retirement->uses;
    struct job_view view;
    enum facet_code rc = job_view_open(job, &view, err);
    rc = rc == FACET_OK ? tag_uses_count(&view.view, uses, retirement->id, err) : rc;
    profile_view_close(&view.view);
    uint64_t rows = 0;
    for (size_t i = 0; i < uses->count; i++) {
        rows += uses->items[i].rows;
        uses->items[i].rows = 0;
    }
    job_expect_rows(job, rows);
    return rc;
}

static enum facet_code sweep_uses(struct job *job, const struct retirement *retirement,
                                  struct job_checkpoint *checkpoint, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct tag_uses *uses = retirement->uses;
    struct tag_sweep sweep = {job, retirement->id, .into = retirement->into};
    CHECK(expect_holders(job, retirement, err));
    read_counts(checkpoint->report, uses);
    for (size_t swept = 0; rc == FACET_OK && swept < PASSES * uses->count;
         swept += sweep.after.size == 0) {
        sweep.work = WORK_A_VIEW;
        rc = tag_use_sweep(&uses->items[swept % uses->count], &sweep, err);
        show_counts(job, uses, checkpoint);
        rc = rc == FACET_OK && job_save_is_due(job) ? job_save(job, checkpoint, NULL, err) : rc;
    }
    buffer_fini(&sweep.after);
    return rc;
}

/* Its pointer is NULL if the config has no such member. */
static struct facet_slice config_bytes(const struct job_view *view, const char *name,
                                       struct arena *arena)
{
    const json_t *member = json_object_get(view->attachment->config, name);
    struct buffer bytes = {0};
    json_bytes_read(member, &bytes);
    struct facet_slice kept = arena_copy(arena, buffer_slice(&bytes));
    buffer_fini(&bytes);
    return member == NULL ? slice_make(NULL, 0) : kept;
}

static enum facet_code run_retirement(struct job *job, void *context, struct facet_error *err)
{
    (void)context;
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct job_checkpoint checkpoint = {0};
    struct tag_uses uses = {0};
    struct job_view view;
    TRY(job_view_open(job, &view, err));
    TRY(job_checkpoint_read(&view, &checkpoint, err));
    struct catalogue catalogue = {job_db(job), arena_copy(&arena, view.table->name), &arena};
    struct retirement retirement = {config_bytes(&view, "tag", &arena),
                                    config_bytes(&view, "into", &arena), .uses = &uses};
    profile_view_close(&view.view);
    TRY(catalogue_read(&catalogue, look_at_tag, &retirement, err));
    if (retirement.unfinished && is_merge(&retirement)) {
        rc = tag_uses_redirect(&catalogue, &uses, err);
    }
    if (rc == FACET_OK && retirement.unfinished) {
        rc = sweep_uses(job, &retirement, &checkpoint, err);
    }
    if (rc == FACET_OK) {
        rc = catalogue_change(&catalogue, &retirement.id, 1, finish, &retirement, err);
    }
    rc = job_finish(job, rc, &checkpoint, NULL, err);
out:
    profile_view_close(&view.view);
    job_checkpoint_fini(&checkpoint);
    arena_fini(&arena);
    return rc;
}

static const struct job_type delete_job = {"delete_tag", PROFILE_JOB_KIND, run_retirement,
                                           .names_foreign_rows = true};
static const struct job_type merge_job = {"merge_tag", PROFILE_JOB_KIND, run_retirement,
                                          .names_foreign_rows = true};

enum facet_code tag_resume_jobs(struct jobs *jobs, struct facet_error *err)
{
    CHECK(jobs_resume(jobs, &merge_job, NULL, err));
    return jobs_resume(jobs, &delete_job, NULL, err);
}

static enum facet_code write_config(const struct profile_table *table,
                                    const struct profile_attachment *present,
                                    struct profile_attachment_spec *next, void *context,
                                    struct facet_error *err)
{
    (void)table, (void)present, (void)err;
    const struct retirement *retirement = context;
    json_object_clear(next->config);
    json_object_set_new(next->config, "tag", json_bytes_new(retirement->id));
    if (is_merge(retirement)) {
        json_object_set_new(next->config, "into", json_bytes_new(retirement->into));
    }
    return FACET_OK;
}

/* What a call learns of its job, if this server still knows that. */
struct outcome {
    const struct job_request *request;
    struct tag_uses *uses;
    struct facet_error *err;
};

static void read_outcome(void *context, const struct job_status *status)
{
    const struct outcome *outcome = context;
    /* A cursor could name another table's job. */
    if (slice_equal(status->table, outcome->request->table) &&
        slice_equal(status->name, outcome->request->name)) {
        read_counts(status->report, outcome->uses);
        *outcome->err = status->error == NULL ? *outcome->err : *status->error;
    }
}

/* A call starts the job, or joins it, and waits for a while. Its cursor is the job's id. */
static enum facet_code retire(struct jobs *jobs, const struct catalogue *catalogue,
                              struct retirement retirement, struct facet_slice *cursor,
                              struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct decoder in = {.rest = *cursor};
    int64_t job = cursor->size > 0 ? (int64_t)decode_varint(&in) : 0;
    if (!decode_done(&in) || job < 0) {
        return error_set(err, FACET_INVALID, "the cursor is not one that this method gave");
    }
    CHECK(job != 0 ? FACET_OK
                   : catalogue_change(catalogue, &retirement.id, 1, begin, &retirement, err));

    struct buffer name = {0}, next = {0};
    text_escape(&name, retirement.id);
    const struct job_request request = {is_merge(&retirement) ? &merge_job : &delete_job,
                                        catalogue->table, buffer_slice(&name),
                                        .begin = write_config, .begin_context = &retirement};
    if (job == 0) {
        rc = jobs_start(jobs, &request, &job, err);
        TRY(job != 0 ? FACET_OK : rc);
    }
    bool ended = jobs_await(jobs, job, WAIT_A_CALL_US);
    TRY(catalogue_read(catalogue, look_at_tag, &retirement, err));
    if (ended) {
        struct facet_error unknown;
        error_write(err, FACET_CONFLICT, "job %" PRId64 " has ended", job);
        jobs_visit(jobs, job, read_outcome, &(struct outcome){&request, retirement.uses, err},
                   &unknown);
        TRY(retirement.unfinished ? err->code : FACET_OK);
    } else {
        codec_put_varint(&next, (uint64_t)job);
    }
    *cursor = arena_copy(catalogue->arena, buffer_slice(&next));
out:
    if (rc != FACET_OK) {
        error_wrap(err, "the %s is unfinished, and running it again goes on with it",
                   is_merge(&retirement) ? "merge" : "delete");
        rc = jobs_fail_after_work(err);
    }
    buffer_fini(&name);
    buffer_fini(&next);
    return rc;
}

enum facet_code tag_merge(struct jobs *jobs, const struct catalogue *catalogue,
                          struct facet_slice id, struct facet_slice into,
                          struct facet_slice *cursor, struct tag_uses *done,
                          struct facet_error *err)
{
    return retire(jobs, catalogue,
                  (struct retirement){id, into.size > 0 ? into : SLICE_EMPTY, .uses = done}, cursor,
                  err);
}

static enum facet_code refuse_in_use(const struct tag_uses *uses, struct facet_slice id,
                                     struct facet_error *err)
{
    struct buffer counts = {0};
    for (size_t i = 0; i < uses->count; i++) {
        const struct tag_use *use = &uses->items[i];
        if (use->rows > 0) {
            buffer_format(&counts, "%s%" PRIu64 " row%s of %s (%s)", counts.size > 0 ? ", " : "",
                          use->rows, use->rows == 1 ? "" : "s", SHOWN(use->table),
                          SHOWN(use->index));
        }
    }
    enum facet_code rc = FACET_OK;
    if (counts.size > 0) {
        rc = error_set(err, FACET_REFUSED,
                       "tag '%s' is in use, and a forced delete would take it from %s", SHOWN(id),
                       buffer_text(&counts));
    }
    buffer_fini(&counts);
    return rc;
}

static enum facet_code delete_unused(struct catalogue_view *at, void *context,
                                     struct facet_error *err)
{
    const struct retirement *retirement = context;
    struct tag tag;
    *retirement->uses = at->uses;
    CHECK(catalogue_find_tag(at, retirement->id, &tag, err));
    if (!has_begun(retirement, &tag)) {
        CHECK(check_free(at, &tag, err));
    }
    CHECK(tag_uses_count(at->view, &at->uses, tag.id, err));
    CHECK(refuse_in_use(&at->uses, tag.id, err));
    return catalogue_remove(at, tag.id, SLICE_EMPTY, err);
}

enum facet_code tag_delete(struct jobs *jobs, const struct catalogue *catalogue,
                           struct facet_slice id, bool force, struct facet_slice *cursor,
                           struct tag_uses *done, struct facet_error *err)
{
    struct retirement retirement = {.id = id, .uses = done};
    if (force) {
        return retire(jobs, catalogue, retirement, cursor, err);
    }
    *cursor = SLICE_EMPTY;
    return catalogue_change(catalogue, &id, 1, delete_unused, &retirement, err);
}
