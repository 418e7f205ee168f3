#include "profile/maintenance/erase.h"

#include "base/error.h"
#include "profile/db_private.h"
#include "profile/limits.h"
#include "profile/maintenance/storage.h"
#include "profile/write/column.h"
#include "profile/write/txn_private.h"

#include <stdlib.h>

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

static enum facet_code delete_columns(struct profile_edit *edit,
                                      const struct profile_family *family, uint64_t *versions,
                                      struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_cursor cursor =
        profile_cursor_open(&edit->txn->view, family->current,
                            &(struct engine_range){.start.row = edit->row, .one_row = true});
    struct engine_entry entry;
    while (!is_full(edit->txn) && profile_cursor_next(&cursor, &entry)) {
        struct profile_column *column = NULL;
        bool removed = false;
        TRY(edit_load_column(edit, family, entry.key, &entry.value, &column, err));
        *versions += column->head.count;
        TRY(column_delete(edit, column, &(struct profile_change){.action = PROFILE_DELETE},
                          &removed, err));
    }
out:
    return profile_cursor_close(&cursor, rc, err);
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
        edit->upkeep = edit->erasing = true;
        for (size_t i = 0; edit->stored.column_count > 0 && i < table->family_count; i++) {
            CHECK(delete_columns(edit, &table->families[i], &stretch->versions[stretch->finished],
                                 err));
        }
        if (is_full(txn)) {
            break;
        }
    }
    return FACET_OK;
}

static enum facet_code delete_rows(struct profile_db *db, struct facet_slice table,
                                   const struct facet_slice *rows, size_t count, uint64_t *versions,
                                   struct facet_error *err)
{
    struct stretch stretch;
    for (size_t done = 0; done < count; done += stretch.finished) {
        stretch.count = count - done < ROWS_A_COMMIT ? count - done : ROWS_A_COMMIT;
        for (size_t i = 0; i < stretch.count; i++) {
            stretch.rows[i] = (struct profile_row_name){table, rows[done + i]};
        }
        CHECK(profile_transact(db, stretch.rows, stretch.count, delete_stretch, &stretch, err));
        for (size_t i = 0; i < stretch.count; i++) {
            versions[done + i] += stretch.versions[i];
        }
    }
    return FACET_OK;
}

static int compare_rows(const void *a, const void *b)
{
    return slice_compare(*(const struct facet_slice *)a, *(const struct facet_slice *)b);
}

static enum facet_code tell_observers(struct profile_db *db, struct facet_slice name,
                                      const struct facet_slice *rows, size_t count,
                                      struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct facet_slice *sorted = ARENA_NEW(&arena, struct facet_slice, count);
    memcpy(sorted, rows, count * sizeof(*rows));
    qsort(sorted, count, sizeof(*sorted), compare_rows);
    size_t distinct = 1;
    for (size_t i = 1; i < count; i++) {
        if (!slice_equal(sorted[i], sorted[distinct - 1])) {
            sorted[distinct++] = sorted[i];
        }
    }
    struct profile_view view;
    const struct profile_table *table = NULL;
    profile_view_open(db, &view);
    TRY(profile_view_definition(&view, name, &table, err));
    for (size_t i = 0; i < table->attachment_count; i++) {
        const struct profile_attachment *attachment = &table->attachments[i];
        const struct profile_observer *observer = attachment->observer;
        if (observer->erase != NULL) {
            TRY(observer->erase(observer->context, attachment, &view, table, sorted, distinct,
                                err));
        }
    }
out:
    profile_view_close(&view);
    arena_fini(&arena);
    return rc;
}

static enum facet_code outwait_views(struct profile_db *db, struct facet_error *err)
{
    return db_outwait_views(db, VIEW_PATIENCE_SECONDS * INT64_C(1000000))
               ? FACET_OK
               : error_set(err, FACET_TIMEOUT, "a read or a job has held the old files for %d s",
                           VIEW_PATIENCE_SECONDS);
}

static enum facet_code remove_bytes(struct profile_db *db, struct facet_slice table,
                                    struct facet_error *err)
{
    struct engine *engine = db->engine;
    /* Compaction keeps whatever an open view can see. */
    CHECK(outwait_views(db, err));
    CHECK(profile_compact_table(db, table, err));
    /* The table's earlier definitions hold the checkpoints of its jobs. */
    CHECK(engine->ops->compact(engine, db->meta.stored, err));
    /* A cursor keeps the files that it began with. */
    CHECK(outwait_views(db, err));
    return engine->ops->scrub(engine, err);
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

enum facet_code profile_erase(struct jobs *jobs, struct facet_slice table,
                              const struct facet_slice *rows, size_t count, uint64_t *versions,
                              struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_db *db = jobs_db(jobs);
    CHECK(profile_refuse_on_cluster(
        db, "erase", "it keeps files and logs that Facet cannot rewrite; use delete", err));
    CHECK(check_rows(rows, count, err));
    memset(versions, 0, count * sizeof(*versions));
    CHECK(jobs_forget_table(jobs, table, err));
    CHECK(delete_rows(db, table, rows, count, versions, err));
    TRY(tell_observers(db, table, rows, count, err));
    /* Again, for a job that began before the rows were gone. */
    TRY(jobs_forget_table(jobs, table, err));
    TRY(remove_bytes(db, table, err));
out:
    if (rc != FACET_OK) {
        error_wrap(err, "the rows are deleted, but their bytes stay until they are erased again");
    }
    return rc;
}
