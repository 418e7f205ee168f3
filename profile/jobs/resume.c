/* Jobs that have a hold and do not run here: those that a restart or a failure stopped, and on a
 * cluster those of other servers. A hold names the lease of the server that runs the job, and when
 * that lease ends, whichever server changes the name first goes on from the checkpoint. */
#include "profile/jobs/job_private.h"

#include "base/error.h"
#include "base/log.h"

#include <inttypes.h>

enum {
    LOOK_US = 500000,
    FIRST_RETRY_US = 1000000,
    MAX_DOUBLINGS = 5,
};

/* It may keep the job, by setting it to NULL. */
typedef void (*absent_visitor)(struct job **job, void *context);

static void visit_if_absent(struct jobs *jobs, const struct profile_table *table,
                            const struct profile_attachment *attachment, absent_visitor visit,
                            void *context)
{
    int64_t id = job_of_attachment(attachment);
    for (size_t i = 0; id != 0 && i < jobs->kind_count && !jobs_is_running(jobs, id); i++) {
        struct job_request request = jobs->kinds[i];
        request.table = table->name;
        request.name = attachment->name;
        struct job *job = job_new(jobs, &request);
        if (job_read_hold(job, attachment)) {
            visit(&job, context);
        }
        job_free(job);
    }
}

static void each_absent(struct jobs *jobs, absent_visitor visit, void *context)
{
    struct profile_view view;
    profile_view_open(jobs->db, &view);
    for (size_t i = 0; i < view.table_count; i++) {
        const struct profile_table *table = view.tables[i];
        for (size_t j = 0; j < table->attachment_count; j++) {
            visit_if_absent(jobs, table, &table->attachments[j], visit, context);
        }
    }
    profile_view_close(&view);
}

struct claim {
    struct job *job;
    int64_t lease;
};

static enum facet_code sign(const struct profile_table *table,
                            const struct profile_attachment *present,
                            struct profile_attachment_spec *next, void *context,
                            struct facet_error *err)
{
    (void)table;
    const struct claim *claim = context;
    CHECK(job_check_hold(claim->job, present, err));
    if (claim->lease != claim->job->lease) {
        json_object_set_new(json_object_get(next->config, PROFILE_HOLD), "lease",
                            json_integer(claim->lease));
    }
    return FACET_OK;
}

/* How the job ended here, or FACET_OK if it has not. Sets *waiting if it is too soon to retry. */
static enum facet_code earlier_outcome(const struct job *job, bool *waiting)
{
    pthread_mutex_lock(&job->jobs->lock);
    const struct job *earlier = jobs_find(job->jobs, job->id);
    enum facet_code outcome = earlier == NULL ? FACET_OK : earlier->error.code;
    if (earlier != NULL) {
        unsigned doublings = earlier->retries < MAX_DOUBLINGS ? earlier->retries : MAX_DOUBLINGS;
        *waiting = clock_steady_us() < earlier->ended_us + ((int64_t)FIRST_RETRY_US << doublings);
    }
    pthread_mutex_unlock(&job->jobs->lock);
    return outcome;
}

static void resume_if_orphaned(struct job **orphan, void *context)
{
    (void)context;
    struct job *job = *orphan;
    const struct job_type *type = job->request.type;
    struct engine *engine = profile_engine(job->jobs->db);
    struct claim claim = {job, jobs_lease(job->jobs)};
    struct facet_error err;
    bool waiting = false;
    enum facet_code outcome = FACET_OK;
    if (job->lease == claim.lease) {
        outcome = earlier_outcome(job, &waiting);
    } else if (engine->coordination->lease_is_held(engine, job->lease, &waiting, &err) !=
               FACET_OK) {
        return;
    }
    if (waiting) {
        if (job->lease != claim.lease) {
            helpers_start(orphan);
        }
        return;
    }
    helpers_stop(job->jobs, job->id); /* A server works on one part of a job at a time. */
    /* Its caller has been told that it ended, so only its undoing is left. */
    if (outcome == FACET_CANCELLED || (outcome != FACET_OK && !type->must_finish)) {
        job_save(job, NULL, outcome == FACET_CANCELLED ? type->after_cancel : type->after_failure,
                 &err);
        return;
    }
    if (profile_update_attachment(job->jobs->db, job->request.table, type->attachment_kind,
                                  job->request.name, sign, &claim, &err) != FACET_OK) {
        return;
    }
    log_line("%s job %" PRId64 " (%s '%s' of table '%s')",
             job->lease == claim.lease ? "resuming" : "taking over", job->id, type->name,
             job->request.name.data, job->request.table.data);
    job->lease = claim.lease;
    *orphan = NULL;
    if (job_relaunch(job, &err) != FACET_OK) {
        log_line("%s", err.message);
    }
}

/* The lock keeps two threads from resuming one job. */
static enum facet_code resume_orphans(void *context, struct facet_error *err)
{
    (void)err;
    struct jobs *jobs = context;
    if (!profile_takes_writes(jobs->db)) {
        return FACET_OK;
    }
    pthread_mutex_lock(&jobs->resume_lock);
    helpers_stop(jobs, 0);
    each_absent(jobs, resume_if_orphaned, NULL);
    pthread_mutex_unlock(&jobs->resume_lock);
    return FACET_OK;
}

enum facet_code jobs_resume(struct jobs *jobs, const struct job_type *type, void *context,
                            struct facet_error *err)
{
    const struct engine *engine = profile_engine(jobs->db);
    if (jobs->kind_count == COUNT_OF(jobs->kinds)) {
        return error_set(err, FACET_LIMIT, "too many types of job");
    }
    jobs->kinds[jobs->kind_count] = (struct job_request){.type = type, .context = context};
    jobs->kind_count++;
    if (jobs_are_paused(jobs)) {
        return FACET_OK;
    }
    /* A store's own jobs are listed from its first call on. A cluster's already are. */
    CHECK(engine_has(engine, ENGINE_FAILOVER) ? FACET_OK : resume_orphans(jobs, err));
    if (jobs->watcher.running) {
        return FACET_OK;
    }
    jobs->watcher = (struct ticker){resume_orphans, jobs, .pause_us = LOOK_US};
    return ticker_start(&jobs->watcher, "the watcher of jobs", err);
}

struct showing {
    int64_t id;
    job_visitor visit;
    void *context;
    bool found;
};

/* One with this server's lease is on the list, unless it is about to be resumed. */
static bool is_foreign(const struct job *job)
{
    pthread_mutex_lock(&job->jobs->lock);
    bool listed = jobs_find(job->jobs, job->id) != NULL;
    pthread_mutex_unlock(&job->jobs->lock);
    return job->lease != jobs_lease(job->jobs) ||
           (!listed && !profile_engine(job_db(job))->read_only);
}

static void show(struct job **job, void *context)
{
    struct showing *showing = context;
    if ((showing->id != 0 && showing->id != (*job)->id) || !is_foreign(*job)) {
        return;
    }
    showing->found = true;
    if (showing->visit != NULL) {
        job_read_progress(*job);
        (*job)->done_at_start = (*job)->done;
        struct job_status status = job_status_of(*job);
        showing->visit(showing->context, &status);
    }
}

bool jobs_visit_foreign(struct jobs *jobs, int64_t id, job_visitor visit, void *context)
{
    struct showing showing = {id, visit, context, false};
    each_absent(jobs, show, &showing);
    return showing.found;
}

struct action {
    int64_t id;
    struct facet_slice table;
    enum facet_code rc;
    struct facet_error *err;
};

/* A server that runs it stops when it sees the hold gone. */
static void cancel(struct job **job, void *context)
{
    struct action *action = context;
    if (action->id == (*job)->id) {
        action->rc = job_save(*job, NULL, (*job)->request.type->after_cancel, action->err);
    }
}

enum facet_code jobs_cancel_absent(struct jobs *jobs, int64_t id, struct facet_error *err)
{
    struct action action = {.id = id, .rc = FACET_NOT_FOUND, .err = err};
    each_absent(jobs, cancel, &action);
    return action.rc == FACET_CANCELLED
               ? error_set(err, FACET_CONFLICT, "job %" PRId64 " has ended or moved meanwhile", id)
               : action.rc;
}

/* A job that must finish will start again from its first row. Any other has failed. */
static void blank(struct job **job, void *context)
{
    struct action *action = context;
    const struct job_type *type = (*job)->request.type;
    if (action->rc == FACET_OK && slice_equal((*job)->request.table, action->table)) {
        action->rc = type->must_finish
                         ? job_save(*job, &(struct job_checkpoint){0}, NULL, action->err)
                         : job_save(*job, NULL, type->after_failure, action->err);
        action->rc = action->rc == FACET_CANCELLED ? FACET_OK : action->rc;
    }
}

enum facet_code jobs_blank_checkpoints(struct jobs *jobs, struct facet_slice table,
                                       struct facet_error *err)
{
    struct action action = {.table = table, .err = err};
    each_absent(jobs, blank, &action);
    return action.rc;
}
