/* What the files of this folder share. */
#ifndef PROFILE_JOBS_JOB_PRIVATE_H
#define PROFILE_JOBS_JOB_PRIVATE_H

#include "base/ticker.h"
#include "profile/engine/coordination.h"
#include "profile/jobs/job.h"

struct jobs {
    struct profile_db *db;
    bool paused;
    pthread_mutex_t lock; /* Guards the rest. Never held over a schema change. */
    pthread_cond_t changed;
    struct job *oldest;
    int64_t last_id;
    bool closing;

    /* The types to resume, with their contexts. */
    struct job_request kinds[8];
    _Atomic size_t kind_count;
    pthread_mutex_t resume_lock; /* Taken before any other. */
    struct ticker watcher;
    struct job *helpers; /* Under the `resume_lock`. */
};

struct job {
    struct jobs *jobs;
    int64_t id;
    int64_t lease;              /* Of its server. */
    struct job_request request; /* Its names are in `arena`. */
    struct arena arena;
    bool helps;           /* The hold is another server's. */
    _Atomic int64_t pace; /* This server's share of the rate. */

    /* Under the lock of `jobs`: */
    struct job *next;
    pthread_t thread;
    bool joinable, running, cancelled;
    uint64_t done, total, done_at_start;
    int64_t started_us;
    json_t *report;
    struct facet_error error;
    int64_t ended_us;
    unsigned retries; /* How often it has been resumed here after a failure. */
    /* What `done` and `report` include from outside the part in hand, and when to save that. */
    uint64_t done_elsewhere;
    json_t *report_elsewhere;
    int64_t part_due_us;

    /* For the job's own thread: */
    uint64_t rows_unshown, checks;
    int64_t due_us, looked_us, saved_us;
};

/* hold.c */

/* This server's lease; 0 if it needs none. */
int64_t jobs_lease(const struct jobs *jobs);
bool job_has_lost_lease(const struct job *job);

void job_write_hold(const struct job *job, json_t *config);

/* Fills in the id, rate and lease of a hold of this job's type; false if there is none. */
bool job_read_hold(struct job *job, const struct profile_attachment *attachment);

/* Takes the progress and the report back to the checkpoint, if that can be read. */
void job_read_progress(struct job *job);

/* FACET_CANCELLED unless the attachment's hold is this job's, under this lease. */
enum facet_code job_check_hold(const struct job *job, const struct profile_attachment *attachment,
                               struct facet_error *err);

/* The two halves of job_save. */
json_t *job_checkpoint_json(const struct job *job, const struct job_checkpoint *checkpoint);
enum facet_code job_store(const struct job *job, const json_t *checkpoint, job_edit edit,
                          struct facet_error *err);

/* job.c */

void job_set_total(struct job *job, uint64_t rows);

/* The body of a job's thread. */
void *job_main(void *job);

/* jobs.c */

struct job *job_new(struct jobs *jobs, const struct job_request *request);
void job_free(struct job *job); /* Accepts NULL. */

/* Starts a job from its checkpoint, or else frees it. */
enum facet_code job_relaunch(struct job *job, struct facet_error *err);

/* With the lock held; NULL if it is not on the list. */
struct job *jobs_find(struct jobs *jobs, int64_t id);
bool jobs_is_running(struct jobs *jobs, int64_t id);
struct job_status job_status_of(const struct job *job);

/* parts.c */

/* Adds a report, which may be NULL, to the sum, which may be too. */
void job_join_report(json_t **sum, const json_t *report);

/* The progress of a stored checkpoint with that of its parts, less one. The caller owns *report. */
void parts_add_up(const json_t *stored, int64_t except, uint64_t *done, json_t **report);

/* Stores the checkpoint, with what is left divided at the bounds, which ascend. */
enum facet_code parts_create(struct job *job, const struct job_checkpoint *checkpoint,
                             const struct facet_slice *bounds, size_t count,
                             struct facet_error *err);

struct parts_survey {
    size_t left;
    bool has_free;
    int64_t dead_lease; /* One that has a part and has ended, or 0. */
};

/* Takes no lock. FACET_CANCELLED if the job's pass is not divided. */
enum facet_code parts_survey(struct job *job, struct parts_survey *survey, struct facet_error *err);

/* Finishes the part in `own`, if there is one, and puts a free one there, or else none. */
enum facet_code parts_take_next(struct job *job, struct job_checkpoint *own, int64_t dead_lease,
                                struct facet_error *err);

/* The more servers are at work, the more calls it lets pass. */
enum facet_code parts_save(struct job *job, const struct job_checkpoint *own,
                           struct facet_error *err);
void parts_give_back(struct job *job, const struct job_checkpoint *own);

/* The job's rate and report are its own again. */
void parts_leave(struct job *job);

/* helpers.c */

/* Helps with another server's job, if it has a free part. It then keeps the job, and sets NULL. */
void helpers_start(struct job **foreign);

/* Waits for the end of that job's helper, or of all if the jobs are closing. Forgets spent ones. */
void helpers_stop(struct jobs *jobs, int64_t id);

/* resume.c */

enum facet_code jobs_blank_checkpoints(struct jobs *jobs, struct facet_slice table,
                                       struct facet_error *err);
bool jobs_visit_foreign(struct jobs *jobs, int64_t id, job_visitor visit, void *context);

/* FACET_NOT_FOUND, with no message, unless the job has a hold and does not run here. */
enum facet_code jobs_cancel_absent(struct jobs *jobs, int64_t id, struct facet_error *err);

#endif
