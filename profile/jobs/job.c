/* One job while it runs: its progress, its pace and its retries. */
#include "profile/jobs/job_private.h"

#include "base/error.h"
#include "base/log.h"
#include "profile/db_private.h"
#include "profile/engine/log.h"
#include "profile/jobs/pass.h"

#include <inttypes.h>

enum {
    /* Short bursts, so that a request which finds the processor taken does not wait long. */
    BURSTS_PER_SECOND = 2000,
    MAX_BURST_ROWS = 1024,
    MAX_CATCH_UP_US = 2000,
    CHECKS_A_LOOK = 16,
    MAX_FAILURES = 10,       /* At one checkpoint. */
    LONGEST_NAP_US = 100000, /* Then it looks whether its table is still there. */
};

struct jobs *job_list(const struct job *job)
{
    return job->jobs;
}

struct profile_db *job_db(const struct job *job)
{
    return job->jobs->db;
}

void job_expect_rows(struct job *job, uint64_t rows)
{
    pthread_mutex_lock(&job->jobs->lock);
    job->total = job->done + job->rows_unshown + rows;
    pthread_mutex_unlock(&job->jobs->lock);
}

void job_set_total(struct job *job, uint64_t rows)
{
    pthread_mutex_lock(&job->jobs->lock);
    job->total = rows;
    pthread_mutex_unlock(&job->jobs->lock);
}

/* It counts, since an engine's estimate takes every rewritten row for another. */
enum facet_code job_expect_table(struct job *job, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct job_view view;
    struct profile_cursor numbers = {0};
    uint64_t rows = 0;
    TRY(job_view_open(job, &view, err));
    numbers =
        profile_cursor_open(&view.view, view.table->numbers, &(struct engine_range){.bulk = true});
    for (struct engine_entry entry; profile_cursor_next(&numbers, &entry); rows++) {
        TRY(job_check(job, err));
    }
    TRY(profile_cursor_close(&numbers, rc, err));
    job_set_total(job, rows);
out:
    rc = profile_cursor_close(&numbers, rc, err);
    profile_view_close(&view.view);
    return rc;
}

void job_set_report(struct job *job, const json_t *report)
{
    pthread_mutex_lock(&job->jobs->lock);
    json_decref(job->report);
    job->report = json_deep_copy(job->report_elsewhere);
    job_join_report(&job->report, report);
    json_object_del(job->report, JOB_UNSHOWN);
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

/* Fails if the job's attachment is gone. */
static enum facet_code look_at_table(struct job *job, struct facet_error *err)
{
    struct job_view view = {0};
    enum facet_code rc =
        job->request.type->attachment_kind == NULL ? FACET_OK : job_view_open(job, &view, err);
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
    uint64_t rate = (uint64_t)job->pace, rows = ++job->rows_unshown;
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

enum facet_code job_check_now(struct job *job, struct facet_error *err)
{
    return rest_until(job, 0, err);
}

enum facet_code job_rest(struct job *job, int64_t ms, struct facet_error *err)
{
    return rest_until(job, clock_steady_us() + ms * 1000, err);
}

enum facet_code job_check(struct job *job, struct facet_error *err)
{
    return ++job->checks % CHECKS_A_LOOK == 0 ? job_check_now(job, err) : FACET_OK;
}

/* A job that the closing of the store stopped keeps its hold. So does one that must finish or
 * cannot be undone, and resume.c sees to it later. */
static void undo(struct job *job, const struct facet_error *cause)
{
    pthread_mutex_lock(&job->jobs->lock);
    bool interrupted = (job->jobs->closing || job_has_lost_lease(job)) && !job->cancelled;
    pthread_mutex_unlock(&job->jobs->lock);
    const struct job_type *type = job->request.type;
    if (cause->code == FACET_READ_ONLY && profile_is_follower(job->jobs->db)) {
        return; /* The next primary goes on with it. */
    }
    bool cancelled = cause->code == FACET_CANCELLED;
    if (!cancelled) {
        /* No erasure reaches the log, and a list of duplicates names rows and their values. */
        bool names_rows = type->names_foreign_rows || cause->code == FACET_EXISTS;
        log_line("job %" PRId64 " (%s '%s' of table '%s') failed: %s", job->id, type->name,
                 job->request.name.data, job->request.table.data,
                 names_rows ? error_name(cause->code) : cause->message);
    }
    struct facet_error err;
    if (!interrupted && !type->transient && (cancelled || !type->must_finish) &&
        job_save(job, NULL, cancelled ? type->after_cancel : type->after_failure, &err) !=
            FACET_OK &&
        err.code != FACET_CANCELLED) {
        log_line("job %" PRId64 " could not be undone: %s", job->id, err.message);
    }
}

static enum facet_code check_fence(void *job, struct facet_error *err)
{
    return job_check_now(job, err);
}

/* A commit that was made without the job in mind must not land in a row that the job has passed.
 * Before a pass was divided, that was seen to for good. */
static enum facet_code fence_table(struct job *job, struct facet_error *err)
{
    if (!engine_has(profile_engine(job->jobs->db), ENGINE_FAILOVER)) {
        return FACET_OK;
    }
    struct job_view view;
    struct job_checkpoint checkpoint = {0};
    enum facet_code rc = job_view_open(job, &view, err);
    rc = rc == FACET_OK ? job_checkpoint_read(&view, &checkpoint, err) : rc;
    job_checkpoint_fini(&checkpoint);
    if (rc == FACET_OK && !checkpoint.divided) {
        rc = profile_fence_table(job->jobs->db, job->request.table, check_fence, job, err);
    }
    profile_view_close(&view.view);
    return rc;
}

static enum facet_code run_once(struct job *job, struct facet_error *err)
{
    if (!job->request.type->transient) {
        CHECK(db_catch_up(job->jobs->db, job->request.table, err));
        CHECK(fence_table(job, err));
    }
    CHECK(look_at_table(job, err));
    log_swap_upkeep(job->request.type->is_upkeep);
    enum facet_code rc = job->request.type->run(job, job->request.context, err);
    log_swap_upkeep(false);
    return rc;
}

static bool lacks_standby(const struct job *job)
{
    return !profile_is_follower(job->jobs->db) && !profile_takes_writes(job->jobs->db);
}

/* A busy store is no reason to give up, nor on a cluster a row that changes under a read or a
 * region that is away. A job goes on from its checkpoint, or starts again if it has none. */
static enum facet_code run_with_retries(struct job *job, struct facet_error *err)
{
    bool remote = !engine_has(profile_engine(job->jobs->db), ENGINE_LOCAL_READS);
    uint64_t furthest = job->done_at_start;
    for (unsigned failures = 0;;) {
        enum facet_code rc = run_once(job, err);
        if ((rc == FACET_BUSY || rc == FACET_TIMEOUT) && !job->request.type->transient &&
            lacks_standby(job)) {
            while (lacks_standby(job)) {
                CHECK(pause_until(job, clock_steady_us() + LONGEST_NAP_US, err));
            }
            job_read_progress(job);
            continue;
        }
        if (rc != FACET_CONFLICT && rc != FACET_BUSY && (rc != FACET_IO || !remote)) {
            return rc;
        }
        CHECK(pause_until(job, clock_steady_us() + LONGEST_NAP_US, err));
        job_read_progress(job);
        uint64_t saved = job->done;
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
    job->saved_us = clock_steady_us();
    job->pace = job->request.rate;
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
    job->ended_us = clock_steady_us();
    pthread_cond_broadcast(&job->jobs->changed);
    pthread_mutex_unlock(&job->jobs->lock);
    return NULL;
}
