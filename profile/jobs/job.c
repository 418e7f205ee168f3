/* One job while it runs: its pace, its checkpoint and its end.
 *
 * The checkpoint is the member "job" of the attachment's config:
 *     {"id", "type", "rate", "cursor", "done", "report"}, and on a shared engine "lease" */
#include "profile/jobs/job_private.h"

#include "base/error.h"
#include "base/json_bytes.h"
#include "base/log.h"
#include "profile/cluster/cluster.h"

#include <inttypes.h>

enum {
    /* Short bursts, so that a request which finds the processor taken does not wait long. */
    BURSTS_PER_SECOND = 2000,
    MAX_BURST_ROWS = 1024,
    MAX_CATCH_UP_US = 2000,
    MAX_FAILURES = 10,       /* At one checkpoint. */
    LONGEST_NAP_US = 100000, /* Then it looks whether its table is still there. */
};

static json_t *checkpoint_member(const struct profile_attachment *attachment, const char *name)
{
    return json_object_get(json_object_get(attachment->config, JOB_CHECKPOINT), name);
}

int64_t job_of_attachment(const struct profile_attachment *attachment)
{
    return json_integer_value(checkpoint_member(attachment, "id"));
}

void job_write_start(const struct job *job, json_t *config)
{
    json_object_set_new(config, JOB_CHECKPOINT,
                        json_pack("{sI ss sI}", "id", (json_int_t)job->id, "type",
                                  job->request.type->name, "rate", (json_int_t)job->request.rate));
    job_write_lease(job->lease, config);
}

void job_write_lease(int64_t lease, json_t *config)
{
    if (lease != 0) {
        json_object_set_new(json_object_get(config, JOB_CHECKPOINT), "lease", json_integer(lease));
    }
}

bool job_read_start(struct job *job, const struct profile_attachment *attachment)
{
    const char *type = json_string_value(checkpoint_member(attachment, "type"));
    job->id = job_of_attachment(attachment);
    job->lease = json_integer_value(checkpoint_member(attachment, "lease"));
    job->request.rate = json_integer_value(checkpoint_member(attachment, "rate"));
    job->done = (uint64_t)json_integer_value(checkpoint_member(attachment, "done"));
    job->done_at_start = job->done;
    return type != NULL && strcmp(type, job->request.type->name) == 0;
}

void job_checkpoint_read(const struct profile_attachment *attachment,
                         struct job_checkpoint *checkpoint)
{
    json_bytes_read(checkpoint_member(attachment, "cursor"), &checkpoint->cursor);
    checkpoint->done = (uint64_t)json_integer_value(checkpoint_member(attachment, "done"));
    checkpoint->report = json_deep_copy(checkpoint_member(attachment, "report"));
}

void job_checkpoint_fini(struct job_checkpoint *checkpoint)
{
    buffer_fini(&checkpoint->cursor);
    json_decref(checkpoint->report);
    checkpoint->report = NULL;
}

/* A namesake made after a drop holds another job's checkpoint, or none. */
enum facet_code job_check_hold(const struct job *job, const struct profile_attachment *attachment,
                               struct facet_error *err)
{
    if (attachment != NULL && job->lease != 0 &&
        (job_of_attachment(attachment) != job->id ||
         json_integer_value(checkpoint_member(attachment, "lease")) != job->lease)) {
        return error_set(err, FACET_CANCELLED,
                         "job %" PRId64 " was cancelled or taken over by another server", job->id);
    }
    if (attachment == NULL || (job_is_resumable(job) && job_of_attachment(attachment) != job->id)) {
        return error_set(err, FACET_CANCELLED, "%s '%s' of table '%s' was dropped",
                         job->request.type->attachment_kind, job->request.name.data,
                         job->request.table.data);
    }
    return FACET_OK;
}

static bool has_lost_lease(const struct job *job)
{
    struct engine *engine = profile_engine(job->jobs->db);
    return job->lease != 0 && job->lease != engine->sharing->lease(engine);
}

enum facet_code job_view_open(const struct job *job, struct job_view *view, struct facet_error *err)
{
    *view = (struct job_view){0};
    profile_view_open(job->jobs->db, &view->view);
    if (has_lost_lease(job)) {
        return error_set(err, FACET_CANCELLED,
                         "this server lost its lease; job %" PRId64 " will be taken over", job->id);
    }
    if (profile_view_definition(&view->view, job->request.table, &view->table, err) == FACET_OK) {
        view->attachment = profile_table_attachment(view->table, job->request.type->attachment_kind,
                                                    job->request.name);
    }
    return job_check_hold(job, view->attachment, err);
}

struct save {
    const struct job *job;
    const struct job_checkpoint *checkpoint;
    job_edit edit;
};

static enum facet_code apply_save(const struct profile_table *table,
                                  const struct profile_attachment *present,
                                  struct profile_attachment_spec *next, void *context,
                                  struct facet_error *err)
{
    (void)table;
    const struct save *save = context;
    CHECK(job_check_hold(save->job, present, err));
    if (save->checkpoint == NULL) {
        json_object_del(next->config, JOB_CHECKPOINT);
    } else {
        json_t *stored = json_object_get(next->config, JOB_CHECKPOINT);
        json_object_set_new(stored, "cursor",
                            json_bytes_new(buffer_slice(&save->checkpoint->cursor)));
        json_object_set_new(stored, "done", json_integer((json_int_t)save->checkpoint->done));
        json_object_set_new(stored, "report", json_deep_copy(save->checkpoint->report));
    }
    if (save->edit != NULL) {
        save->edit(next);
    }
    return FACET_OK;
}

enum facet_code job_save(const struct job *job, const struct job_checkpoint *checkpoint,
                         job_edit edit, struct facet_error *err)
{
    struct save save = {job, checkpoint, edit};
    enum facet_code rc = profile_update_attachment(job->jobs->db, job->request.table,
                                                   job->request.type->attachment_kind,
                                                   job->request.name, apply_save, &save, err);
    return rc == FACET_NOT_FOUND ? job_check_hold(job, NULL, err) : rc;
}

void job_set_report(struct job *job, const json_t *report)
{
    pthread_mutex_lock(&job->jobs->lock);
    json_decref(job->report);
    job->report = json_deep_copy(report);
    pthread_mutex_unlock(&job->jobs->lock);
}

/* Publishes progress, and waits until the deadline unless the job must end. */
static enum facet_code pause_until(struct job *job, int64_t deadline_us, struct facet_error *err)
{
    struct jobs *jobs = job->jobs;
    pthread_mutex_lock(&jobs->lock);
    job->done += job->rows_unshown;
    job->rows_unshown = 0;
    while (!jobs->closing && !job->cancelled && clock_steady_us() < deadline_us) {
        clock_wait_until(&jobs->changed, &jobs->lock, deadline_us);
    }
    bool stop = jobs->closing || job->cancelled;
    pthread_mutex_unlock(&jobs->lock);
    return stop ? error_set(err, FACET_CANCELLED, "job %" PRId64 " was cancelled", job->id)
                : FACET_OK;
}

/* Fails if the job's attachment is gone, and otherwise renews the estimate of its rows. */
static enum facet_code look_at_table(struct job *job, struct facet_error *err)
{
    struct job_view view;
    enum facet_code rc = job_view_open(job, &view, err);
    if (rc == FACET_OK) {
        struct engine *engine = profile_engine(job->jobs->db);
        struct engine_space_stats stats;
        engine->ops->space_stats(engine, view.table->rows->stored, &stats);
        pthread_mutex_lock(&job->jobs->lock);
        job->total = stats.estimated_entries;
        pthread_mutex_unlock(&job->jobs->lock);
    }
    profile_view_close(&view.view);
    job->looked_us = clock_steady_us();
    return rc;
}

static enum facet_code rest_until(struct job *job, int64_t deadline_us, struct facet_error *err)
{
    for (;;) {
        int64_t look_us = job->looked_us + LONGEST_NAP_US;
        CHECK(pause_until(job, deadline_us < look_us ? deadline_us : look_us, err));
        if (clock_steady_us() < look_us) {
            return FACET_OK;
        }
        CHECK(look_at_table(job, err));
    }
}

enum facet_code job_count_row(struct job *job, struct facet_error *err)
{
    uint64_t rate = (uint64_t)job->request.rate, rows = ++job->rows_unshown;
    if (rows < MAX_BURST_ROWS && (rate == 0 || rows * BURSTS_PER_SECOND < rate)) {
        return FACET_OK;
    }
    if (rate > 0) {
        int64_t earliest_us = clock_steady_us() - MAX_CATCH_UP_US;
        job->due_us = job->due_us > earliest_us ? job->due_us : earliest_us;
        job->due_us += (int64_t)(rows * 1000000 / rate);
    }
    return rest_until(job, job->due_us, err);
}

enum facet_code job_check(struct job *job, struct facet_error *err)
{
    return ++job->checks % MAX_BURST_ROWS == 0 ? rest_until(job, 0, err) : FACET_OK;
}

/* A job that the closing of the store stopped keeps its checkpoint. So does one that cannot be
 * undone, and the next opening takes it up again. */
static void undo(struct job *job, const struct facet_error *cause)
{
    pthread_mutex_lock(&job->jobs->lock);
    bool interrupted = (job->jobs->closing || has_lost_lease(job)) && !job->cancelled;
    pthread_mutex_unlock(&job->jobs->lock);
    const struct job_type *type = job->request.type;
    bool cancelled = cause->code == FACET_CANCELLED;
    if (!cancelled) {
        log_line("job %" PRId64 " (%s '%s' of table '%s') failed: %s", job->id, type->name,
                 job->request.name.data, job->request.table.data, cause->message);
    }
    struct facet_error err;
    if (!interrupted && job_is_resumable(job) &&
        job_save(job, NULL, cancelled ? type->after_cancel : type->after_failure, &err) !=
            FACET_OK &&
        err.code != FACET_CANCELLED) {
        log_line("job %" PRId64 " could not be undone: %s", job->id, err.message);
    }
}

static enum facet_code run_once(struct job *job, struct facet_error *err)
{
    if (job_is_resumable(job)) {
        CHECK(cluster_catch_up(job->jobs->db, job->request.table, err));
    }
    CHECK(look_at_table(job, err));
    return job->request.type->run(job, job->request.context, err);
}

/* Takes the progress back to the checkpoint, and returns it. */
static uint64_t rewind_progress(struct job *job)
{
    struct job_view view;
    struct facet_error later; /* The next attempt meets it again. */
    uint64_t saved = 0;
    if (job_view_open(job, &view, &later) == FACET_OK && job_is_resumable(job)) {
        saved = (uint64_t)json_integer_value(checkpoint_member(view.attachment, "done"));
    }
    profile_view_close(&view.view);
    pthread_mutex_lock(&job->jobs->lock);
    job->done = saved;
    pthread_mutex_unlock(&job->jobs->lock);
    return saved;
}

/* On a cluster, a row that changes under a read, or a region that is away, is no reason to give up.
 * A job goes on from its checkpoint, or starts again if it has none. */
static enum facet_code run_with_retries(struct job *job, struct facet_error *err)
{
    bool shared = profile_engine(job->jobs->db)->sharing != NULL;
    uint64_t furthest = job->done_at_start;
    for (unsigned failures = 0;;) {
        enum facet_code rc = run_once(job, err);
        if (!shared || (rc != FACET_CONFLICT && rc != FACET_IO && rc != FACET_BUSY)) {
            return rc;
        }
        CHECK(pause_until(job, clock_steady_us() + LONGEST_NAP_US, err));
        uint64_t saved = rewind_progress(job);
        failures = saved > furthest ? 1 : failures + 1;
        furthest = saved > furthest ? saved : furthest;
        if (failures == MAX_FAILURES) {
            return rc;
        }
    }
}

void *job_main(void *argument)
{
    struct job *job = argument;
    struct facet_error err;
    enum facet_code rc = run_with_retries(job, &err);
    if (rc != FACET_OK) {
        undo(job, &err);
    }

    pthread_mutex_lock(&job->jobs->lock);
    job->done += job->rows_unshown;
    if (rc == FACET_OK) {
        job->total = job->done;
    } else {
        job->error = err;
    }
    job->running = false;
    pthread_cond_broadcast(&job->jobs->changed);
    pthread_mutex_unlock(&job->jobs->lock);
    return NULL;
}
