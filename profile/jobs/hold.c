/* What is stored of a job: its hold and its checkpoint.
 *
 * A hold is {"id", "type", "rate"}, and "lease" if its server has one. A checkpoint is
 * {"cursor", "done", "total", "report"}; one that has no key of its own yet lies in the hold.
 * parts.c describes its "parts". */
#include "profile/jobs/job_private.h"

#include "base/error.h"
#include "base/json_bytes.h"
#include "base/memory.h"
#include "profile/db_private.h"

#include <inttypes.h>

enum {
    CHECKPOINT_US = 1000000
};

static json_t *hold_member(const struct profile_attachment *attachment, const char *name)
{
    return json_object_get(json_object_get(attachment->config, PROFILE_HOLD), name);
}

int64_t jobs_lease(const struct jobs *jobs)
{
    struct engine *engine = profile_engine(jobs->db);
    return engine->coordination->lease(engine);
}

void job_write_hold(const struct job *job, json_t *config)
{
    json_object_set_new(config, PROFILE_HOLD,
                        json_pack("{sI ss sI so*}", "id", (json_int_t)job->id, "type",
                                  job->request.type->name, "rate", (json_int_t)job->request.rate,
                                  "lease", job->lease == 0 ? NULL : json_integer(job->lease)));
}

bool job_read_hold(struct job *job, const struct profile_attachment *attachment)
{
    const char *type = json_string_value(hold_member(attachment, "type"));
    job->id = job_of_attachment(attachment);
    job->lease = json_integer_value(hold_member(attachment, "lease"));
    job->request.rate = json_integer_value(hold_member(attachment, "rate"));
    return type != NULL && strcmp(type, job->request.type->name) == 0;
}

enum facet_code job_checkpoint_read(const struct job_view *view, struct job_checkpoint *checkpoint,
                                    struct facet_error *err)
{
    json_t *own = NULL;
    CHECK(profile_read_checkpoint(&view->view, job_of_attachment(view->attachment), &own, err));
    const json_t *stored =
        own != NULL ? own : json_object_get(view->attachment->config, PROFILE_HOLD);
    json_bytes_read(json_object_get(stored, "cursor"), &checkpoint->cursor);
    checkpoint->total = (uint64_t)json_integer_value(json_object_get(stored, "total"));
    checkpoint->divided = json_object_get(stored, "parts") != NULL;
    parts_add_up(stored, 0, &checkpoint->done, &checkpoint->report);
    json_decref(own);
    return FACET_OK;
}

void job_checkpoint_fini(struct job_checkpoint *checkpoint)
{
    buffer_fini(&checkpoint->cursor);
    buffer_fini(&checkpoint->stop);
    json_decref(checkpoint->report);
    checkpoint->report = NULL;
}

static bool has_own_attachment(const struct job *job)
{
    return strcmp(job->request.type->attachment_kind, PROFILE_JOB_KIND) == 0;
}

/* A namesake made after a drop holds another job's hold, or none. */
enum facet_code job_check_hold(const struct job *job, const struct profile_attachment *attachment,
                               struct facet_error *err)
{
    if (attachment != NULL && job->lease != 0 &&
        (job_of_attachment(attachment) != job->id ||
         (!job->helps && json_integer_value(hold_member(attachment, "lease")) != job->lease))) {
        return error_set(err, FACET_CANCELLED,
                         "job %" PRId64 " was cancelled or taken over by another server", job->id);
    }
    if (attachment == NULL && has_own_attachment(job)) {
        return error_set(err, FACET_CANCELLED,
                         "job %" PRId64 " was cancelled, or table '%s' was dropped", job->id,
                         job->request.table.data);
    }
    if (attachment == NULL ||
        (!job->request.type->transient && job_of_attachment(attachment) != job->id)) {
        return error_set(err, FACET_CANCELLED, "%s '%s' of table '%s' was dropped",
                         job->request.type->attachment_kind, job->request.name.data,
                         job->request.table.data);
    }
    return FACET_OK;
}

bool job_has_lost_lease(const struct job *job)
{
    return job->lease != 0 && job->lease != jobs_lease(job->jobs);
}

static enum facet_code open_held(const struct job *job, struct job_view *view,
                                 struct facet_error *err)
{
    *view = (struct job_view){0};
    profile_view_open(job->jobs->db, &view->view);
    if (profile_view_definition(&view->view, job->request.table, &view->table, err) == FACET_OK) {
        view->attachment = profile_table_attachment(view->table, job->request.type->attachment_kind,
                                                    job->request.name);
    }
    return job_check_hold(job, view->attachment, err);
}

enum facet_code job_view_open(const struct job *job, struct job_view *view, struct facet_error *err)
{
    enum facet_code rc = open_held(job, view, err);
    return job_has_lost_lease(job)
               ? error_set(err, FACET_CANCELLED,
                           "this server lost its lease; job %" PRId64 " will be taken over",
                           job->id)
               : rc;
}

void job_read_progress(struct job *job)
{
    struct job_view view = {0};
    struct job_checkpoint checkpoint = {0};
    struct facet_error later; /* The job's next attempt meets it again. */
    if (job->request.type->transient ||
        (open_held(job, &view, &later) == FACET_OK &&
         job_checkpoint_read(&view, &checkpoint, &later) == FACET_OK)) {
        pthread_mutex_lock(&job->jobs->lock);
        job->done = checkpoint.done;
        job->total = checkpoint.total > 0 ? checkpoint.total : job->total;
        pthread_mutex_unlock(&job->jobs->lock);
        job_set_report(job, checkpoint.report);
    }
    job_checkpoint_fini(&checkpoint);
    profile_view_close(&view.view);
}

struct save {
    const struct job *job;
    const json_t *checkpoint;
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
    next->checkpoint = save->checkpoint;
    if (save->checkpoint == NULL) {
        json_object_del(next->config, PROFILE_HOLD);
        next->remove = has_own_attachment(save->job);
    } else {
        job_write_hold(save->job, next->config); /* Without a checkpoint that lay in it. */
    }
    if (save->edit != NULL) {
        save->edit(next);
    }
    return FACET_OK;
}

enum facet_code job_store(const struct job *job, const json_t *checkpoint, job_edit edit,
                          struct facet_error *err)
{
    enum facet_code rc = profile_update_attachment(
        job->jobs->db, job->request.table, job->request.type->attachment_kind, job->request.name,
        apply_save, &(struct save){job, checkpoint, edit}, err);
    return rc == FACET_NOT_FOUND ? job_check_hold(job, NULL, err) : rc;
}

json_t *job_checkpoint_json(const struct job *job, const struct job_checkpoint *checkpoint)
{
    pthread_mutex_lock(&job->jobs->lock);
    json_int_t total = (json_int_t)job->total;
    pthread_mutex_unlock(&job->jobs->lock);
    return memory_require(json_pack(
        "{so sI sI sO*}", "cursor", json_bytes_new(buffer_slice(&checkpoint->cursor)), "done",
        (json_int_t)checkpoint->done, "total", total, "report", checkpoint->report));
}

enum facet_code job_save(struct job *job, const struct job_checkpoint *checkpoint, job_edit edit,
                         struct facet_error *err)
{
    if (checkpoint != NULL && edit == NULL && (checkpoint->divided || checkpoint->part != 0)) {
        return checkpoint->divided ? FACET_OK : parts_save(job, checkpoint, err);
    }
    json_t *stored = checkpoint == NULL ? NULL : job_checkpoint_json(job, checkpoint);
    enum facet_code rc = job_store(job, stored, edit, err);
    json_decref(stored);
    return rc;
}

bool job_save_is_due(struct job *job)
{
    int64_t now_us = clock_steady_us();
    bool due = now_us - job->saved_us >= CHECKPOINT_US;
    job->saved_us = due ? now_us : job->saved_us;
    return due;
}

enum facet_code job_finish(struct job *job, enum facet_code rc,
                           const struct job_checkpoint *checkpoint, job_edit edit,
                           struct facet_error *err)
{
    if (rc == FACET_OK && (rc = job_save(job, NULL, edit, err)) == FACET_OK) {
        return FACET_OK;
    }
    /* If the attachment has gone, that is the cause of whatever failed. */
    struct facet_error late;
    if (job_save(job, checkpoint, NULL, &late) == FACET_CANCELLED && rc != FACET_IO) {
        *err = late;
    }
    return err->code;
}
