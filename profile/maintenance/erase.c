#include "profile/maintenance/erase.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/db_private.h"
#include "profile/jobs/partial.h"
#include "profile/limits.h"
#include "profile/maintenance/merge_log.h"
#include "profile/maintenance/storage.h"
#include "profile/read/column_walk.h"
#include "profile/write/column.h"
#include "profile/write/txn_private.h"

enum {
    ROWS_A_COMMIT = 256,
    BYTES_A_COMMIT = 16 * 1024 * 1024,
    VIEW_PATIENCE_SECONDS = 60,
};

/* The rows of one commit. The last that it reaches may be too wide to go in one. */
struct stretch {
    struct profile_row_name rows[ROWS_A_COMMIT];
    uint64_t versions[ROWS_A_COMMIT];
    size_t count, finished;
};

static bool is_full(const struct profile_txn *txn)
{
    return txn->arena.used_bytes > BYTES_A_COMMIT;
}

struct deletion {
    struct profile_edit *edit;
    uint64_t *versions;
};

static enum facet_code delete_column(void *context, const struct column_visit *visit, bool *done,
                                     struct facet_error *err)
{
    const struct deletion *deletion = context;
    struct profile_column *column = NULL;
    bool removed = false;
    *done = is_full(deletion->edit->txn);
    if (*done) {
        return FACET_OK;
    }
    CHECK(edit_load_column(deletion->edit, visit->address.family, visit->address.qualifier,
                           &visit->head, &column, err));
    *deletion->versions += column->head.count;
    return column_delete(deletion->edit, column, &(struct profile_change){.action = PROFILE_DELETE},
                         &removed, err);
}

static enum facet_code delete_stretch(struct profile_txn *txn, void *context,
                                      struct facet_error *err)
{
    struct stretch *stretch = context;
    const struct profile_table *table = NULL;
    CHECK(profile_view_definition(&txn->view, stretch->rows[0].table, &table, err));
    memset(stretch->versions, 0, sizeof(stretch->versions));
    for (stretch->finished = 0; stretch->finished < stretch->count; stretch->finished++) {
        struct profile_edit *edit = NULL;
        CHECK(profile_edit_open(txn, table, stretch->rows[stretch->finished].row, &edit, err));
        edit->maintenance = edit->erasing = true;
        struct deletion deletion = {edit, &stretch->versions[stretch->finished]};
        for (size_t i = 0; edit->stored.column_count > 0 && i < table->family_count; i++) {
            CHECK(column_walk_family(&txn->view, &table->families[i], edit->row, delete_column,
                                     &deletion, err));
        }
        if (is_full(txn)) {
            break;
        }
    }
    return FACET_OK;
}

/* It belongs to the call, which waits for the job. */
struct erasure {
    struct jobs *jobs;
    struct facet_slice table;
    const struct facet_slice *rows;
    size_t count;
    struct erase_report *report;
    bool applied;               /* A commit has been made. */
    struct facet_error outcome; /* Another erasure may make the list forget the job's own. */
};

static enum facet_code delete_rows(struct job *job, struct erasure *erasure,
                                   struct facet_error *err)
{
    struct stretch stretch;
    size_t count = erasure->count;
    for (size_t done = 0; done < count; done += stretch.finished) {
        stretch.count = count - done < ROWS_A_COMMIT ? count - done : ROWS_A_COMMIT;
        for (size_t i = 0; i < stretch.count; i++) {
            stretch.rows[i] = (struct profile_row_name){erasure->table, erasure->rows[done + i]};
        }
        CHECK(job_check_now(job, err));
        CHECK(profile_transact(job_db(job), stretch.rows, stretch.count, delete_stretch, &stretch,
                               err));
        erasure->applied = true;
        for (size_t i = 0; i < stretch.count; i++) {
            erasure->report->versions[done + i] += stretch.versions[i];
        }
        for (size_t i = 0; i < stretch.finished; i++) {
            CHECK(job_count_row(job, err));
        }
    }
    return FACET_OK;
}

/* What an erasure reaches: the rows that were named, and those that were merged into them. */
struct reach {
    struct arena arena;
    struct map by_name; /* To a struct reached_table. */
    struct reached_table {
        struct facet_slice name;
        struct map keys;
        struct profile_erased *rows;
        size_t count;
    } * *tables;
    size_t table_count;
    uint64_t merged;
    struct facet_slice *merges; /* The entries of the merge log that name those rows. */
    size_t merge_count;
};

static bool reaches(const struct reach *reach, struct profile_row_name name)
{
    const struct reached_table *table = map_find(&reach->by_name, name.table);
    return table != NULL && map_find(&table->keys, name.row) != NULL;
}

static void add_row(struct reach *reach, struct facet_slice name, struct profile_erased row)
{
    struct map_slot *slot = map_claim(&reach->by_name, &reach->arena, name);
    if (slot->value == NULL) {
        struct reached_table *added = ARENA_NEW(&reach->arena, struct reached_table, 1);
        added->name = arena_copy(&reach->arena, name);
        slot->value = *ARENA_PUSH(&reach->arena, reach->tables, reach->table_count) = added;
    }
    struct reached_table *table = slot->value;
    slot = map_claim(&table->keys, &reach->arena, row.row);
    if (slot->value == NULL) {
        slot->value = table;
        row.row = slot->key;
        *ARENA_PUSH(&reach->arena, table->rows, table->count) = row;
        reach->merged += row.merged;
    }
}

/* Newest first, so a key joins at its last merge that matters. What was merged into it after that
 * has been passed by then, and is someone else's. */
static void follow_merge(void *context, const struct merge_log_entry *entry)
{
    struct reach *reach = context;
    if (reaches(reach, entry->target)) {
        add_row(reach, entry->source.table,
                (struct profile_erased){entry->source.row, .merged = true, .end = entry->end});
    }
    if (reaches(reach, entry->source)) {
        *ARENA_PUSH(&reach->arena, reach->merges, reach->merge_count) =
            arena_copy(&reach->arena, entry->key);
    }
}

static enum facet_code tell_observers(const struct profile_view *view,
                                      const struct reached_table *reached, struct facet_error *err)
{
    const struct profile_table *table = NULL;
    if (profile_view_definition(view, reached->name, &table, err) != FACET_OK) {
        return FACET_OK; /* Dropped. */
    }
    for (size_t i = 0; i < table->attachment_count; i++) {
        const struct profile_attachment *attachment = &table->attachments[i];
        const struct profile_observer *observer = attachment->observer;
        if (observer->erase != NULL) {
            CHECK(observer->erase(observer->context, attachment, view, table, reached->rows,
                                  reached->count, err));
        }
    }
    return FACET_OK;
}

static enum facet_code remove_mentions(struct jobs *jobs, struct reach *reach,
                                       struct facet_error *err)
{
    struct profile_view view;
    profile_view_open(jobs_db(jobs), &view);
    enum facet_code rc = merge_log_visit(&view, follow_merge, reach, err);
    for (size_t i = 0; rc == FACET_OK && i < reach->table_count; i++) {
        rc = tell_observers(&view, reach->tables[i], err);
    }
    profile_view_close(&view);
    /* The named table too, for a job that began before the rows were gone. */
    for (size_t i = 0; rc == FACET_OK && i < reach->table_count; i++) {
        rc = jobs_forget_table(jobs, reach->tables[i]->name, err);
    }
    return rc;
}

/* Oldest first, so that after a failure the entries that are left can still be found. */
static enum facet_code delete_merges(struct profile_txn *txn, void *context,
                                     struct facet_error *err)
{
    (void)err;
    const struct reach *reach = context;
    for (size_t i = 1; i <= ROWS_A_COMMIT && i <= reach->merge_count; i++) {
        profile_txn_delete(txn, &txn->view.db->meta, reach->merges[reach->merge_count - i]);
    }
    return FACET_OK;
}

static enum facet_code outwait_views(struct profile_db *db, struct facet_error *err)
{
    return db_outwait_views(db, VIEW_PATIENCE_SECONDS * INT64_C(1000000))
               ? FACET_OK
               : error_set(err, FACET_TIMEOUT, "a read or a job has held the old files for %d s",
                           VIEW_PATIENCE_SECONDS);
}

static enum facet_code remove_bytes(struct job *job, struct reach *reach, struct facet_error *err)
{
    struct profile_db *db = job_db(job);
    struct engine *engine = db->engine;
    /* Compaction keeps whatever an open view can see. */
    CHECK(outwait_views(db, err));
    for (size_t i = 0; i < reach->table_count; i++) {
        CHECK(job_check_now(job, err));
        enum facet_code rc = profile_compact_table(db, reach->tables[i]->name, err);
        CHECK(rc == FACET_NOT_FOUND ? FACET_OK : rc);
    }
    /* Only now, since a second attempt needs them to find the tables above. */
    while (reach->merge_count > 0) {
        CHECK(profile_transact(db, NULL, 0, delete_merges, reach, err));
        reach->merge_count -=
            reach->merge_count < ROWS_A_COMMIT ? reach->merge_count : ROWS_A_COMMIT;
    }
    CHECK(outwait_views(db, err));
    /* Earlier checkpoints of the table's jobs lie there. */
    CHECK(engine->ops->compact(engine, db->meta.stored, err));
    /* A cursor keeps the files that it began with, and a compaction the spaces dropped since. */
    CHECK(outwait_views(db, err));
    pthread_rwlock_wrlock(&db->compaction_lock);
    pthread_rwlock_unlock(&db->compaction_lock);
    return engine->ops->scrub(engine, err);
}

/* A name that no table ever had is a mistake, and must get no receipt. */
static enum facet_code check_dropped(struct job *job, struct facet_slice name, struct arena *arena,
                                     struct facet_error *err)
{
    struct profile_db *db = job_db(job);
    struct profile_view view;
    struct facet_slice found = {0};
    struct engine_key key = {.row = arena_join(arena, SLICE(META_DROPPED_PREFIX), name)};
    profile_view_open(db, &view);
    enum facet_code rc = profile_view_get(&view, &db->meta, key, arena, &found, err);
    profile_view_close(&view);
    if (rc != FACET_OK || found.data != NULL) {
        return rc;
    }
    /* Release 1 did not note the names of the tables that it dropped. */
    CHECK(remove_bytes(job, &(struct reach){0}, err));
    return error_set(err, FACET_NOT_FOUND,
                     "unknown table '%s'; if it was dropped, its files are gone now", SHOWN(name));
}

static enum facet_code check_rows(const struct facet_slice *rows, size_t count,
                                  struct facet_error *err)
{
    if (count == 0) {
        return error_set(err, FACET_INVALID, "name at least one row to erase");
    }
    CHECK(limit_check("the count of rows", count, "max_erase_rows", MAX_ERASE_ROWS, err));
    for (size_t i = 0; i < count; i++) {
        CHECK(limit_check_row(rows[i], err));
    }
    return FACET_OK;
}

static enum facet_code run_erasure(struct job *job, void *context, struct facet_error *err)
{
    struct erasure *erasure = context;
    struct reach reach = {0};
    job_expect_rows(job, erasure->count);
    enum facet_code rc = delete_rows(job, erasure, err);
    TRY(rc == FACET_NOT_FOUND ? check_dropped(job, erasure->table, &reach.arena, err) : rc);
    for (size_t i = 0; i < erasure->count; i++) {
        add_row(&reach, erasure->table, (struct profile_erased){.row = erasure->rows[i]});
    }
    erasure->applied = true;
    rc = remove_mentions(erasure->jobs, &reach, err);
    rc = rc == FACET_OK ? remove_bytes(job, &reach, err) : rc;
    if (rc != FACET_OK) {
        error_wrap(err, "the rows are deleted, but their bytes stay until they are erased again");
    }
    erasure->report->merged = reach.merged;
out:
    arena_fini(&reach.arena);
    erasure->outcome = rc == FACET_OK ? (struct facet_error){0} : *err;
    return rc;
}

/* To resume, it would have to store the very keys that are to go. */
static const struct job_type erase_job = {"erase", .run = run_erasure, .transient = true,
                                          .must_finish = true, .names_foreign_rows = true};

enum facet_code profile_erase(struct jobs *jobs, struct facet_slice table,
                              const struct facet_slice *rows, size_t count,
                              struct erase_report *report, struct facet_error *err)
{
    /* The job's table goes into lists and the log as it is. */
    if (limit_check_name("table", table, "_-.:", err) != FACET_OK) {
        return error_set(err, FACET_NOT_FOUND, "unknown table '%s'", SHOWN(table));
    }
    CHECK(check_rows(rows, count, err));
    memset(report->versions, 0, count * sizeof(*report->versions));
    CHECK(jobs_forget_table(jobs, table, err));

    struct erasure erasure = {jobs, table, rows, count, .report = report};
    const struct job_request request = {&erase_job, table, SLICE("erase"), .context = &erasure};
    int64_t job = 0;
    CHECK(jobs_start(jobs, &request, &job, err));
    jobs_wait(jobs, job, NULL, err);
    *err = erasure.outcome;
    return err->code != FACET_OK && erasure.applied ? jobs_fail_after_work(err) : err->code;
}
