/* Each row is read under its lock, and its cells are shown to the hook as puts: every event, and
 * the current version of other columns. What the hook adds goes on through later hooks and the
 * indexes. Writes since the hook was attached have met it already, so one pass is enough.
 *
 * Rows are taken by number, and the refusal that names one is kept in memory only, so the
 * checkpoint holds no row's key. */
#include "coproc/hooks/backfill.h"

#include "base/error.h"
#include "base/text.h"
#include "coproc/hooks/hook_call.h"
#include "coproc/hooks/rights.h"
#include "profile/read/read.h"

enum {
    ROWS_A_VIEW = 256,
    CELLS_A_COMMIT = 256, /* A hook may add a hundred for each. */
};

struct backfill {
    struct job *job;
    struct profile_db *db;
    struct facet_slice table, hook;
    struct job_checkpoint checkpoint;
    json_t *first_refusal;
};

/* Where a wide row goes on: in this family, after this cursor of a page. */
struct resume_point {
    struct buffer family, cursor;
};

/* One commit's worth of a row. */
struct piece {
    const struct backfill *backfill;
    struct facet_slice row;
    const struct resume_point *from;

    struct resume_point next;
    bool more, changed, hook_ran;
    struct arena *arena;
    struct facet_change *changes;
    size_t change_count;
};

static enum facet_code list_cell(void *context, const struct profile_cell *cell,
                                 struct facet_error *err)
{
    (void)err;
    struct piece *piece = context;
    struct arena *arena = piece->arena;
    struct facet_slice family = arena_join(arena, cell->family->name, SLICE(":"));
    *ARENA_PUSH(arena, piece->changes, piece->change_count) =
        (struct facet_change){FACET_CHANGE_PUT, arena_join(arena, family, cell->qualifier),
                              arena_copy(arena, cell->value), cell->time, cell->time};
    return FACET_OK;
}

static enum facet_code read_piece(struct piece *piece, const struct profile_view *view,
                                  const struct profile_table *table, struct facet_error *err)
{
    struct profile_page page = profile_page_bounded(piece->arena);
    page.cells = CELLS_A_COMMIT;
    page.emit = list_cell;
    page.context = piece;
    for (size_t i = 0; i < table->family_count && !piece->more; i++) {
        const struct profile_family *family = &table->families[i];
        int order = slice_compare(family->name, buffer_slice(&piece->from->family));
        if (order < 0 || family->dropping) {
            continue;
        }
        struct profile_select select = profile_select_one(&family->name, false);
        select.versions = family->events ? PROFILE_UNLIMITED_VERSIONS : 1;
        page.after = order == 0 ? buffer_slice(&piece->from->cursor) : SLICE_EMPTY;
        CHECK(profile_get(view, table, piece->row, &select, &page, err));
        piece->more = page.next.size > 0;
        buffer_set(&piece->next.family, family->name);
        buffer_set(&piece->next.cursor, page.next);
    }
    return FACET_OK;
}

static enum facet_code fill_piece(struct profile_txn *txn, void *context, struct facet_error *err)
{
    struct piece *piece = context;
    *piece = (struct piece){piece->backfill, piece->row, piece->from, piece->next,
                            .arena = profile_txn_arena(txn)};
    const struct profile_view *view = profile_txn_view(txn);
    const struct profile_table *table = NULL;
    const struct hook *hook = NULL;
    struct profile_edit *edit = NULL;
    CHECK(profile_view_table(view, piece->backfill->table, &table, err));
    CHECK(hook_find(table, piece->backfill->hook, &hook, err));
    CHECK(hook_require_open(hook, err));
    CHECK(read_piece(piece, view, table, err));
    CHECK(profile_edit_open(txn, table, piece->row, &edit, err));
    piece->hook_ran = true;
    CHECK(hook_call_before(hook, edit, piece->changes, piece->change_count, true, err));
    for (size_t i = 0; i < edit->step_count; i++) {
        piece->changed |= edit->steps[i].kind != PROFILE_STEP_EXPIRE;
    }
    return profile_edit_observe_after(
        edit, profile_table_attachment(table, HOOK_KIND, piece->backfill->hook), err);
}

static void add_to(json_t *report, const char *name, int amount)
{
    json_t *number = json_object_get(report, name);
    json_integer_set(number, json_integer_value(number) + amount);
}

static void note_refusal(struct backfill *backfill, struct facet_slice row,
                         const struct facet_error *why)
{
    add_to(backfill->checkpoint.report, "refused", 1);
    if (backfill->first_refusal == NULL) {
        backfill->first_refusal = json_sprintf("row '%s': %s", SHOWN(row), why->message);
    }
}

static void show_report(const struct backfill *backfill)
{
    json_t *shown = json_copy(backfill->checkpoint.report);
    json_object_set(shown, "first_refusal", backfill->first_refusal);
    job_set_report(backfill->job, shown);
    json_decref(shown);
}

/* The others are the store's trouble, and say nothing of the row. */
static bool is_refusal(enum facet_code rc)
{
    return rc != FACET_OK && rc != FACET_IO && rc != FACET_CORRUPT && rc != FACET_CONFLICT &&
           rc != FACET_BUSY && rc != FACET_TIMEOUT && rc != FACET_READ_ONLY;
}

/* A row that is refused is left where the refusal found it, and the job goes on. */
static enum facet_code fill_row(struct backfill *backfill, struct facet_slice row,
                                struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    json_t *report = backfill->checkpoint.report;
    const struct profile_row_name name = {backfill->table, row};
    struct resume_point from = {0};
    struct piece piece = {backfill, row, &from, .more = true};
    bool changed = false;
    while (rc == FACET_OK && piece.more) {
        rc = profile_transact(backfill->db, &name, 1, fill_piece, &piece, err);
        if (is_refusal(rc) && piece.hook_ran) {
            note_refusal(backfill, row, err);
            rc = FACET_OK;
            break;
        }
        changed |= piece.changed;
        buffer_set(&from.family, buffer_slice(&piece.next.family));
        buffer_set(&from.cursor, buffer_slice(&piece.next.cursor));
        piece.hook_ran = false;
        rc = rc == FACET_OK ? job_check(backfill->job, err) : rc;
    }
    if (rc == FACET_OK) {
        add_to(report, "rows", 1);
        add_to(report, "changed", changed);
    }
    struct buffer *buffers[] = {&from.family, &from.cursor, &piece.next.family, &piece.next.cursor};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        buffer_fini(buffers[i]);
    }
    return rc;
}

struct numbered_row {
    struct facet_slice number, key;
};

/* The view is closed again before the work, which a low rate may stretch over minutes. */
static enum facet_code next_rows(const struct backfill *backfill, struct arena *arena,
                                 struct numbered_row *listed, size_t *count,
                                 struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct job_view view;
    struct profile_cursor rows = {0};
    *count = 0;
    TRY(job_view_open(backfill->job, &view, err));
    rows = profile_cursor_open(
        &view.view, view.table->numbers,
        &(struct engine_range){.start.row = buffer_slice(&backfill->checkpoint.cursor)});
    for (struct engine_entry row; *count < ROWS_A_VIEW && profile_cursor_next(&rows, &row);) {
        listed[(*count)++] =
            (struct numbered_row){arena_copy(arena, row.row), arena_copy(arena, row.value)};
    }
out:
    rc = profile_cursor_close(&rows, rc, err);
    profile_view_close(&view.view);
    return rc;
}

static enum facet_code fill_table(struct backfill *backfill, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct job_checkpoint *checkpoint = &backfill->checkpoint;
    struct arena arena = {0};
    struct numbered_row rows[ROWS_A_VIEW];
    TRY(job_expect_table(backfill->job, err));
    for (size_t count = ROWS_A_VIEW; count == ROWS_A_VIEW; arena_reset(&arena)) {
        TRY(next_rows(backfill, &arena, rows, &count, err));
        for (size_t i = 0; i < count; i++) {
            TRY(fill_row(backfill, rows[i].key, err));
            buffer_set(&checkpoint->cursor, rows[i].number);
            buffer_add_byte(&checkpoint->cursor, 0);
            checkpoint->done++;
            if (job_save_is_due(backfill->job)) {
                show_report(backfill);
                TRY(job_save(backfill->job, checkpoint, NULL, err));
            }
            TRY(job_count_row(backfill->job, err));
        }
    }
out:
    arena_fini(&arena);
    return rc;
}

static enum facet_code run_backfill(struct job *job, void *context, struct facet_error *err)
{
    (void)context;
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct backfill backfill = {.job = job, .db = job_db(job)};
    struct job_checkpoint *checkpoint = &backfill.checkpoint;
    json_t *config = NULL;
    struct job_view view;
    TRY(job_view_open(job, &view, err));
    config = json_deep_copy(view.attachment->config);
    backfill.table = arena_copy(&arena, view.table->name);
    backfill.hook = arena_copy(&arena, view.attachment->name);
    TRY(job_checkpoint_read(&view, checkpoint, err));
    profile_view_close(&view.view);
    if (checkpoint->report == NULL) {
        checkpoint->report = json_pack("{si si si}", "rows", 0, "changed", 0, "refused", 0);
    }
    struct scope rights = hook_rights_scope(config);
    scope_set(&rights);
    rc = fill_table(&backfill, err);
    scope_set(NULL);
    show_report(&backfill);
    rc = job_finish(job, rc, checkpoint, NULL, err);
out:
    profile_view_close(&view.view);
    job_checkpoint_fini(checkpoint);
    json_decref(backfill.first_refusal);
    json_decref(config);
    arena_fini(&arena);
    return rc;
}

/* What a backfill has written is right as far as it goes, so there is nothing to undo. */
const struct job_type backfill_job = {
    .name = "backfill",
    .attachment_kind = HOOK_KIND,
    .run = run_backfill,
};

struct starting {
    struct profile_db *db;
    struct facet_slice hook;
};

/* Any hook that cannot run would refuse every row. */
static enum facet_code check_hooks(const struct profile_table *table,
                                   const struct profile_attachment *present,
                                   struct profile_attachment_spec *next, void *context,
                                   struct facet_error *err)
{
    const struct starting *starting = context;
    const struct hook *hook = NULL;
    CHECK(hook_find(table, starting->hook, &hook, err));
    for (size_t at = 0; (present = hook_next(table, &at)) != NULL;) {
        CHECK(hook_require_open(present->state, err));
    }
    hook_rights_record(starting->db, next->config);
    return FACET_OK;
}

enum facet_code backfill_start(struct jobs *jobs, struct facet_slice table, struct facet_slice hook,
                               int64_t rate, int64_t *job, struct facet_error *err)
{
    const struct job_request request = {
        .type = &backfill_job,
        .table = table,
        .name = hook,
        .rate = rate,
        .begin = check_hooks,
        .begin_context = &(struct starting){jobs_db(jobs), hook},
    };
    return jobs_start(jobs, &request, job, err);
}
