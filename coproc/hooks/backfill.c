/* Each row is read under its lock, and its cells are shown to the hook as puts: every event, and
 * the current version of other columns. What the hook adds goes on through later hooks and the
 * indexes. Writes since the hook was attached have met it already, so one pass is enough.
 *
 * Rows are taken by number, and the refusal that names one is kept in memory only, so the
 * checkpoint holds no row's key. If another server met the refusal, its part lists the row's number
 * in the report, and the job's own server tries that row again to learn the reason. */
#include "coproc/hooks/backfill.h"

#include "base/error.h"
#include "base/json_bytes.h"
#include "base/text.h"
#include "coproc/hooks/hook_call.h"
#include "coproc/hooks/rights.h"
#include "profile/jobs/pass.h"
#include "profile/read/read.h"

enum {
    ROWS_A_VIEW = 256,
    CELLS_A_COMMIT = 256, /* A hook may add a hundred for each. */
    PART_ROWS = 2048,
};

#define REFUSED_NUMBERS JOB_UNSHOWN

struct backfill {
    struct job *job;
    struct profile_db *db;
    struct facet_slice table, hook;
    struct scope rights;
    json_t *config, *first_refusal;
    struct arena arena;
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

struct numbered_row {
    struct facet_slice number, key;
};

static void note_refusal(struct backfill *backfill, struct job_checkpoint *checkpoint,
                         struct numbered_row row, const struct facet_error *why)
{
    add_to(checkpoint->report, "refused", 1);
    if (backfill->first_refusal == NULL) {
        backfill->first_refusal = json_sprintf("row '%s': %s", SHOWN(row.key), why->message);
    }
    if (checkpoint->part != 0 && json_object_get(checkpoint->report, REFUSED_NUMBERS) == NULL) {
        json_object_set_new(checkpoint->report, REFUSED_NUMBERS,
                            json_pack("[o]", json_bytes_new(row.number)));
    }
}

static void show_report(const struct backfill *backfill, const struct job_checkpoint *checkpoint)
{
    json_t *shown = json_copy(checkpoint->report);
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
static enum facet_code fill_row(struct backfill *backfill, struct job_checkpoint *checkpoint,
                                struct numbered_row row, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    json_t *report = checkpoint->report;
    const struct profile_row_name name = {backfill->table, row.key};
    struct resume_point from = {0};
    struct piece piece = {backfill, row.key, &from, .more = true};
    bool changed = false;
    while (rc == FACET_OK && piece.more) {
        rc = profile_transact(backfill->db, &name, 1, fill_piece, &piece, err);
        if (is_refusal(rc) && piece.hook_ran) {
            note_refusal(backfill, checkpoint, row, err);
            rc = FACET_OK;
            break;
        }
        changed |= piece.changed;
        buffer_set(&from.family, buffer_slice(&piece.next.family));
        buffer_set(&from.cursor, buffer_slice(&piece.next.cursor));
        piece.hook_ran = false;
        /* A row that is done must be counted before the job stops. */
        rc = rc == FACET_OK && piece.more ? job_check(backfill->job, err) : rc;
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

/* The view is closed again before the work, which a low rate may stretch over minutes. */
static enum facet_code next_rows(const struct job *job, const struct job_checkpoint *checkpoint,
                                 struct arena *arena, struct numbered_row *listed, size_t *count,
                                 struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct job_view view;
    struct profile_cursor rows = {0};
    *count = 0;
    TRY(job_view_open(job, &view, err));
    rows =
        profile_cursor_open(&view.view, view.table->numbers,
                            &(struct engine_range){.start.row = buffer_slice(&checkpoint->cursor),
                                                   .stop.row = buffer_slice(&checkpoint->stop)});
    for (struct engine_entry row; *count < ROWS_A_VIEW && profile_cursor_next(&rows, &row);) {
        listed[(*count)++] =
            (struct numbered_row){arena_copy(arena, row.row), arena_copy(arena, row.value)};
    }
out:
    rc = profile_cursor_close(&rows, rc, err);
    profile_view_close(&view.view);
    return rc;
}

static json_t *empty_report(void)
{
    return json_pack("{si si si}", "rows", 0, "changed", 0, "refused", 0);
}

static enum facet_code fill_range(struct job *job, struct job_checkpoint *checkpoint, void *context,
                                  struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct backfill *backfill = context;
    struct arena arena = {0};
    struct numbered_row rows[ROWS_A_VIEW];
    checkpoint->report = checkpoint->report != NULL ? checkpoint->report : empty_report();
    for (size_t count = ROWS_A_VIEW; count == ROWS_A_VIEW; arena_reset(&arena)) {
        TRY(next_rows(job, checkpoint, &arena, rows, &count, err));
        for (size_t i = 0; i < count; i++) {
            TRY(fill_row(backfill, checkpoint, rows[i], err));
            buffer_set(&checkpoint->cursor, rows[i].number);
            buffer_add_byte(&checkpoint->cursor, 0);
            checkpoint->done++;
            if (job_save_is_due(job)) {
                show_report(backfill, checkpoint);
                TRY(job_save(job, checkpoint, NULL, err));
            }
            TRY(job_count_row(job, err));
        }
    }
out:
    arena_fini(&arena);
    return rc;
}

/* The row has been counted already. */
static enum facet_code learn_refusal(struct backfill *backfill, const json_t *report,
                                     struct facet_error *err)
{
    const json_t *number = json_array_get(json_object_get(report, REFUSED_NUMBERS), 0);
    if (number == NULL || backfill->first_refusal != NULL) {
        return FACET_OK;
    }
    struct job_checkpoint one = {.report = empty_report()};
    struct numbered_row rows[ROWS_A_VIEW];
    size_t count = 0;
    json_bytes_read(number, &one.cursor);
    json_bytes_read(number, &one.stop);
    buffer_add_byte(&one.stop, 0);
    enum facet_code rc = next_rows(backfill->job, &one, &backfill->arena, rows, &count, err);
    if (rc == FACET_OK && count > 0) {
        rc = fill_row(backfill, &one, rows[0], err);
    }
    job_checkpoint_fini(&one);
    return rc;
}

/* Any hook that cannot run would refuse every row. */
static enum facet_code require_open_hooks(const struct profile_table *table,
                                          struct facet_error *err)
{
    const struct profile_attachment *hook = NULL;
    for (size_t at = 0; (hook = hook_next(table, &at)) != NULL;) {
        CHECK(hook_require_open(hook->state, err));
    }
    return FACET_OK;
}

/* Until `close_backfill`, which follows a failure too, the thread has the rights of whoever started
 * the job. A helper has no checkpoint. */
static enum facet_code open_backfill(struct job *job, struct backfill *backfill,
                                     struct job_checkpoint *checkpoint, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct job_view view;
    *backfill = (struct backfill){.job = job, .db = job_db(job)};
    TRY(job_view_open(job, &view, err));
    backfill->config = json_deep_copy(view.attachment->config);
    backfill->table = arena_copy(&backfill->arena, view.table->name);
    backfill->hook = arena_copy(&backfill->arena, view.attachment->name);
    TRY(checkpoint != NULL ? job_checkpoint_read(&view, checkpoint, err)
                           : require_open_hooks(view.table, err));
    backfill->rights = hook_rights_scope(backfill->config);
    scope_set(&backfill->rights);
out:
    profile_view_close(&view.view);
    return rc;
}

static void close_backfill(struct backfill *backfill)
{
    scope_set(NULL);
    json_decref(backfill->first_refusal);
    json_decref(backfill->config);
    arena_fini(&backfill->arena);
}

static struct job_pass pass_of(struct backfill *backfill)
{
    return (struct job_pass){fill_range, backfill, .by_number = true, .part_rows = PART_ROWS};
}

static enum facet_code run_backfill(struct job *job, void *context, struct facet_error *err)
{
    (void)context;
    enum facet_code rc = FACET_OK;
    struct backfill backfill;
    struct job_checkpoint checkpoint = {0};
    const struct job_pass pass = pass_of(&backfill);
    TRY(open_backfill(job, &backfill, &checkpoint, err));
    checkpoint.report = checkpoint.report != NULL ? checkpoint.report : empty_report();
    rc = job_run_pass(job, &pass, &checkpoint, err);
    if (rc == FACET_OK) {
        /* Every row is done, so a failure here only leaves the reason out. */
        learn_refusal(&backfill, checkpoint.report, &(struct facet_error){0});
    }
    scope_set(NULL);
    if (rc == FACET_OK || !checkpoint.divided) {
        show_report(&backfill, &checkpoint);
    }
    rc = job_finish(job, rc, &checkpoint, NULL, err);
out:
    job_checkpoint_fini(&checkpoint);
    close_backfill(&backfill);
    return rc;
}

static enum facet_code help_backfill(struct job *job, void *context, struct facet_error *err)
{
    (void)context;
    struct backfill backfill;
    const struct job_pass pass = pass_of(&backfill);
    enum facet_code rc = open_backfill(job, &backfill, NULL, err);
    rc = rc == FACET_OK ? job_help_pass(job, &pass, err) : rc;
    close_backfill(&backfill);
    return rc;
}

/* What a backfill has written is right as far as it goes, so there is nothing to undo. */
const struct job_type backfill_job = {
    .name = "backfill",
    .attachment_kind = HOOK_KIND,
    .run = run_backfill,
    .help = help_backfill,
};

struct starting {
    struct profile_db *db;
    struct facet_slice hook;
};

static enum facet_code check_hooks(const struct profile_table *table,
                                   const struct profile_attachment *present,
                                   struct profile_attachment_spec *next, void *context,
                                   struct facet_error *err)
{
    (void)present;
    const struct starting *starting = context;
    const struct hook *hook = NULL;
    CHECK(hook_find(table, starting->hook, &hook, err));
    CHECK(require_open_hooks(table, err));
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
