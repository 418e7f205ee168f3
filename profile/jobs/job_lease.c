/* Jobs on a cluster. A checkpoint names the lease of the server that runs the job, and when that
 * lease ends, whichever server changes the name first goes on from there. */
#include "profile/jobs/job_private.h"

#include "base/error.h"
#include "base/log.h"

#include <inttypes.h>

enum {
    LOOK_US = 500000
};

/* Calls `visit` with each job that has a checkpoint and does not run here. It may keep the job, by
 * setting it to NULL. */
static void each_foreign(struct jobs *jobs, void (*visit)(struct job **job, void *context),
                         void *context)
{
    struct profile_view view;
    profile_view_open(jobs->db, &view);
    for (size_t i = 0; i < view.table_count; i++) {
        const struct profile_table *table = view.tables[i];
        for (size_t j = 0; j < table->attachment_count; j++) {
            const struct profile_attachment *attachment = &table->attachments[j];
            int64_t id = job_of_attachment(attachment);
            for (size_t k = 0; id != 0 && k < jobs->kind_count && !jobs_is_running(jobs, id); k++) {
                struct job_request request = jobs->kinds[k];
                request.table = table->name;
                request.name = attachment->name;
                struct job *job = job_new(jobs, &request);
                if (job_read_start(job, attachment)) {
                    visit(&job, context);
                }
                job_free(job);
            }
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
    job_read_start(claim->job, present);
    job_write_lease(claim->lease, next->config);
    return FACET_OK;
}

static void take_if_orphaned(struct job **orphan, void *context)
{
    (void)context;
    struct job *job = *orphan;
    struct engine *engine = profile_engine(job->jobs->db);
    struct claim claim = {job, engine->sharing->lease(engine)};
    struct facet_error err;
    bool held = false;
    if ((job->lease != claim.lease &&
         (engine->sharing->lease_is_held(engine, job->lease, &held, &err) != FACET_OK || held)) ||
        profile_update_attachment(job->jobs->db, job->request.table,
                                  job->request.type->attachment_kind, job->request.name, sign,
                                  &claim, &err) != FACET_OK) {
        return;
    }
    log_line("taking over job %" PRId64 " (%s '%s' of table '%s')", job->id,
             job->request.type->name, job->request.name.data, job->request.table.data);
    job->lease = claim.lease;
    *orphan = NULL;
    if (job_relaunch(job, &err) != FACET_OK) {
        log_line("%s", err.message);
    }
}

static void *watch(void *context)
{
    struct jobs *jobs = context;
    for (;;) {
        int64_t next_us = clock_steady_us() + LOOK_US;
        pthread_mutex_lock(&jobs->lock);
        while (!jobs->closing && clock_wait_until(&jobs->changed, &jobs->lock, next_us)) {
        }
        bool closing = jobs->closing;
        pthread_mutex_unlock(&jobs->lock);
        if (closing) {
            return NULL;
        }
        each_foreign(jobs, take_if_orphaned, NULL);
    }
}

enum facet_code jobs_watch(struct jobs *jobs, const struct job_type *type, void *context,
                           struct facet_error *err)
{
    if (jobs->kind_count == COUNT_OF(jobs->kinds)) {
        return error_set(err, FACET_LIMIT, "too many types of job");
    }
    jobs->kinds[jobs->kind_count] = (struct job_request){.type = type, .context = context};
    jobs->kind_count++;
    if (!jobs->watching && !profile_engine(jobs->db)->read_only) {
        if (pthread_create(&jobs->watcher, NULL, watch, jobs) != 0) {
            return error_set(err, FACET_BUSY, "the system has no thread to spare for jobs");
        }
        jobs->watching = true;
    }
    return FACET_OK;
}

struct showing {
    int64_t id;
    job_visitor visit;
    void *context;
    bool found;
};

static void show(struct job **job, void *context)
{
    struct showing *showing = context;
    if (showing->id == 0 || showing->id == (*job)->id) {
        struct job_status status = job_status_of(*job);
        showing->visit(showing->context, &status);
        showing->found = true;
    }
}

bool jobs_visit_foreign(struct jobs *jobs, int64_t id, job_visitor visit, void *context)
{
    struct showing showing = {id, visit, context, false};
    each_foreign(jobs, show, &showing);
    return showing.found;
}

struct cancelling {
    int64_t id;
    enum facet_code rc;
    struct facet_error *err;
};

/* Its server stops when it sees the checkpoint gone. */
static void cancel(struct job **job, void *context)
{
    struct cancelling *cancelling = context;
    if (cancelling->id == (*job)->id) {
        cancelling->rc = job_save(*job, NULL, (*job)->request.type->after_cancel, cancelling->err);
    }
}

enum facet_code jobs_cancel_foreign(struct jobs *jobs, int64_t id, struct facet_error *err)
{
    struct cancelling cancelling = {id, FACET_NOT_FOUND, err};
    each_foreign(jobs, cancel, &cancelling);
    return cancelling.rc == FACET_CANCELLED
               ? error_set(err, FACET_CONFLICT, "job %" PRId64 " has ended or moved meanwhile", id)
               : cancelling.rc;
}
