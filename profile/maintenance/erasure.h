/* The steps of an erasure, for erase.c and erase_again.c. They run in a job, under the erasure
 * lock. */
#ifndef PROFILE_MAINTENANCE_ERASURE_H
#define PROFILE_MAINTENANCE_ERASURE_H

#include "base/map.h"
#include "profile/jobs/job.h"
#include "profile/observer.h"
#include "profile/write/erased.h"

enum {
    ERASED_A_COMMIT = 256
};

/* What it has reached: the rows that were named, their aliases, and the keys merged into those. */
struct erasure {
    struct jobs *jobs;
    struct job *job;
    bool again;   /* In a restored store, whose list of erased keys comes from elsewhere. */
    bool applied; /* A commit has been made. */
    uint64_t aliases, merged;
    int64_t deleted_at; /* Without ENGINE_OWN_FILES: when the rows had gone, by `now_ms`. */
    struct facet_slice unreached, to_compact; /* See struct erase_report. */

    struct arena arena;
    struct map by_name; /* To a struct reached_table. */
    struct reached_table {
        struct facet_slice name;
        struct map keys; /* To a struct reached_key. */
        struct profile_erased *rows;
        size_t count;
    } * *tables;
    size_t table_count;
    struct reached_key {
        struct profile_row_name name;
        bool merged;
        struct erased_key times; /* Of its merges. */
        int64_t revision;        /* With ENGINE_JOURNALS: its row's, before observers were told. */
    } * *merged_keys;
    struct facet_slice *merges; /* The entries of the merge log that name those rows. */
    size_t merge_count;
};

/* erasure_reach.c */

/* Its files will be rewritten, whether or not a row of it is reached. */
struct reached_table *erasure_add_table(struct erasure *erasure, struct facet_slice name);

/* False if the key has been reached before. */
bool erasure_add_key(struct erasure *erasure, struct facet_slice table, struct profile_erased row);

/* FACET_BUSY if any server is running a job on the table. Otherwise forgets those that have ended.
 */
enum facet_code erasure_forget_jobs(struct jobs *jobs, struct facet_slice table,
                                    struct facet_error *err);

/* Follows the merges into what has been reached, and has observers and jobs forget it all. */
enum facet_code erasure_remove_mentions(struct erasure *erasure, struct facet_error *err);

/* Takes those merges off the list. This comes last, since a second attempt needs them. */
enum facet_code erasure_delete_merges(struct erasure *erasure, struct facet_error *err);

/* erasure_rows.c */

/* Deletes the rows and their aliases, and adds to `versions` (unless NULL) what each row had. The
 * table may have been dropped. */
enum facet_code erasure_delete_rows(struct erasure *erasure, struct facet_slice table,
                                    const struct facet_slice *rows, size_t count,
                                    uint64_t *versions, struct facet_error *err);

/* erasure_traces.c */

/* Afterwards no write that began earlier lands in the table, whichever server made it. */
enum facet_code erasure_outwait_writes(struct erasure *erasure, struct facet_slice name,
                                       struct facet_error *err);

enum facet_code erasure_remove_traces(struct erasure *erasure, struct facet_error *err);

/* erasure_bytes.c */

enum facet_code erasure_outwait_views(struct profile_db *db, struct facet_error *err);

enum facet_code erasure_remove_bytes(struct erasure *erasure, struct facet_error *err);

/* The same for an erasure that has come through the log: a replica_scrub. It runs in no job. */
enum facet_code erasure_follow(struct profile_db *db, struct facet_slice tables,
                               struct facet_error *err);

#endif
