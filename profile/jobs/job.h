/* Long work on one attachment of a table, on a thread of its own: with a rate limit, progress,
 * cancellation and a report. A resumable job keeps its checkpoint in the attachment's config, so
 * the checkpoint and the attachment change together. */
#ifndef PROFILE_JOBS_JOB_H
#define PROFILE_JOBS_JOB_H

#include "base/buffer.h"
#include "profile/schema/schema.h"

#define JOB_CHECKPOINT "job" /* The member of the config. */

enum {
    MAX_RUNNING_JOBS = 16,
    MAX_ENDED_JOBS = 256, /* Older ones are forgotten. */
    JOB_DEFAULT_RATE = 100000,
};

struct jobs;
struct job;

typedef void (*job_edit)(struct profile_attachment_spec *next);

struct job_type {
    const char *name;
    const char *attachment_kind;
    enum facet_code (*run)(struct job *job, void *context, struct facet_error *err);
    /* These undo what starting did to the attachment. Only resumable types have them. */
    job_edit after_cancel, after_failure;
};

struct job_request {
    const struct job_type *type;
    struct facet_slice table, name;
    int64_t rate;  /* Rows a second; 0: no limit. */
    void *context; /* For `run`; outlives the jobs. */
    /* For a resumable type: readies the attachment, in the change that stores the checkpoint. */
    profile_attachment_update begin;
    void *begin_context;
};

struct jobs *jobs_new(struct profile_db *db);

/* Stops every job where it is. Accepts NULL. */
void jobs_free(struct jobs *jobs);

struct profile_db *jobs_db(const struct jobs *jobs);

/* FACET_BUSY if the job is resumable and its attachment has such a job running. */
enum facet_code jobs_start(struct jobs *jobs, const struct job_request *request, int64_t *id,
                           struct facet_error *err);

/* Starts again the jobs of this type that have a checkpoint, unless the engine is read-only.
 * On a shared engine: from now on, those whose server has gone. */
enum facet_code jobs_resume(struct jobs *jobs, const struct job_type *type, void *context,
                            struct facet_error *err);

/* Returns when the job has ended, with its failure if it had one. The caller releases *report;
 * `report` may be NULL. */
enum facet_code jobs_wait(struct jobs *jobs, int64_t id, json_t **report, struct facet_error *err);

/* Returns when the job has ended and been undone. FACET_CONFLICT if it came to its end first. */
enum facet_code jobs_cancel(struct jobs *jobs, int64_t id, struct facet_error *err);

/* For erasure, since checkpoints, reports and errors name rows: forgets the table's ended jobs.
 * FACET_BUSY if one of its jobs is running. */
enum facet_code jobs_forget_table(struct jobs *jobs, struct facet_slice table,
                                  struct facet_error *err);

struct job_status {
    int64_t id;
    const char *type;
    struct facet_slice table, name;
    bool running;
    uint64_t done, total;            /* Rows; the total is an estimate until the end. */
    double seconds_left;             /* Negative if unknown. */
    const json_t *report;            /* NULL until there is one. */
    const struct facet_error *error; /* NULL unless it failed or was cancelled. */
};

typedef void (*job_visitor)(void *context, const struct job_status *status);

/* Shows one job, or all if `id` is 0: this server's, oldest first, then the resumable ones that
 * run on others. `visit` runs under a lock. */
enum facet_code jobs_visit(struct jobs *jobs, int64_t id, job_visitor visit, void *context,
                           struct facet_error *err);

/* The id of the job whose checkpoint the attachment holds, or 0. */
int64_t job_of_attachment(const struct profile_attachment *attachment);

/* The rest is for `run`. */

struct job_view {
    struct profile_view view; /* The caller closes it, also after a failure. */
    const struct profile_table *table;
    const struct profile_attachment *attachment;
};

/* FACET_CANCELLED if the table or the attachment has been dropped. */
enum facet_code job_view_open(const struct job *job, struct job_view *view,
                              struct facet_error *err);

/* Counts one row as done and keeps to the rate. FACET_CANCELLED when the job must end. */
enum facet_code job_count_row(struct job *job, struct facet_error *err);

/* The same for work that is not a row of the table: no progress, and no waiting. */
enum facet_code job_check(struct job *job, struct facet_error *err);

/* Shows a copy of the report from now on. */
void job_set_report(struct job *job, const json_t *report);

struct job_checkpoint {
    struct buffer cursor; /* The first row that is still to do. */
    uint64_t done;
    json_t *report; /* NULL at first. */
};

/* Fills a zeroed checkpoint. */
void job_checkpoint_read(const struct profile_attachment *attachment,
                         struct job_checkpoint *checkpoint);
void job_checkpoint_fini(struct job_checkpoint *checkpoint);

/* One durable change of the attachment, from any thread. It stores the checkpoint or, given NULL,
 * removes it, which ends the job's hold. `edit` may be NULL. */
enum facet_code job_save(const struct job *job, const struct job_checkpoint *checkpoint,
                         job_edit edit, struct facet_error *err);

#endif
