#include "profile/engine/hbase/passes.h"

#include "profile/engine/hbase/entries.h"
#include "profile/engine/hbase/journal.h"

enum {
    ROWS_A_STEP = 2048,
    SWEEP_TURN_US = 250000,
    /* An empty guard stops a late commit that would make its row, so it outlasts any delay. */
    GUARD_KEPT_MS = 24 * 3600 * 1000,
};

struct step {
    struct arena arena;
    struct gateway_row *rows;
    size_t count;
};

/* Reads the next guards, or with `stop` the next entries. Moves `from` on, or empties it. */
static enum facet_code read_step(struct engine_snapshot *session, const struct engine_space *space,
                                 struct buffer *from, struct facet_slice stop, struct step *step,
                                 struct facet_error *err)
{
    bool guards = stop.size == 0;
    const char *table = guards ? space->rows_table.text : space->entries_table.text;
    struct gateway_scan scan = {buffer_slice(from), stop, .limit = ROWS_A_STEP,
                                .select = {&guard_column, guards ? 1 : 0, .bulk = true}};
    arena_reset(&step->arena);
    CHECK(session_vouch(
        session,
        gateway_scan(session->gateway, table, &scan, &step->arena, &step->rows, &step->count, err),
        err));
    from->size = 0;
    if (step->count == ROWS_A_STEP) {
        buffer_add(from, step->rows[step->count - 1].key);
        buffer_add_byte(from, 0);
    }
    return FACET_OK;
}

static enum facet_code raise_guards(struct engine_snapshot *session, const char *table,
                                    struct step *step, struct facet_error *err)
{
    struct gateway_change *changes = ARENA_NEW(&step->arena, struct gateway_change, step->count);
    for (size_t i = 0; i < step->count; i++) {
        struct guard guard;
        CHECK(guard_of(&step->rows[i], &guard, err));
        changes[i] = guard_raise(step->rows[i].key, &guard, &step->arena);
    }
    return entries_write(session, table, changes, step->count, err);
}

/* A row that a commit is about to make may have no guard, but its number is in doubt. */
static enum facet_code fence_new_rows(struct engine_snapshot *session, const char *table,
                                      struct step *step, struct facet_error *err)
{
    for (size_t i = 0; i < step->count; i++) {
        struct facet_slice row = entry_doubted_row(&step->rows[i]);
        struct guard guard;
        if (row.size > 0) {
            CHECK(guard_read(session->gateway, table, row, &step->arena, &guard, err));
            CHECK(guard.revision > 0 ? FACET_OK
                                     : guard_fence(session->gateway, table, row, &guard,
                                                   hbase_now_ms(session->hbase), err));
        }
    }
    return FACET_OK;
}

enum facet_code passes_fence(struct engine_snapshot *session, struct engine_space *numbers,
                             engine_check check, void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const char *meta = session->hbase->meta.text, *table = numbers->rows_table.text;
    struct arena arena = {0};
    struct step step = {0};
    struct buffer from = {0}, stop = {0};
    struct gateway_column columns[] = {lease_evictions,
                                       {SLICE(META_FAMILY), hbase_u64(&arena, numbers->home)}};
    struct gateway_get get = {EVICTIONS_ROW, {columns, .column_count = COUNT_OF(columns)}, 0};
    struct gateway_row counts;
    TRY(hbase_outcome(gateway_get(session->gateway, meta, &get, &arena, &counts, err), err));
    if (counts.count == 0 ||
        (counts.count == 2 && slice_equal(counts.cells[0].value, counts.cells[1].value))) {
        goto out;
    }
    buffer_add(&from, numbers->prefix);
    buffer_add(&stop, numbers->prefix);
    codec_prefix_end(&stop);
    do {
        TRY(check(context, err));
        TRY(read_step(session, numbers, &from, buffer_slice(&stop), &step, err));
        TRY(fence_new_rows(session, table, &step, err));
    } while (from.size > 0);
    do {
        TRY(check(context, err));
        TRY(read_step(session, numbers, &from, SLICE_EMPTY, &step, err));
        TRY(raise_guards(session, table, &step, err));
    } while (from.size > 0);
    struct facet_slice count = counts.cells[0].value;
    struct gateway_change done = {
        GATEWAY_PUT,
        EVICTIONS_ROW,
        {columns[1].family, columns[1].qualifier, count, (int64_t)hbase_read_u64(count)}};
    rc = entries_write(session, meta, &done, 1, err);
out:
    buffer_fini(&from);
    buffer_fini(&stop);
    arena_fini(&step.arena);
    arena_fini(&arena);
    return rc;
}

/* The delete is dated as the guard, so it spares a later one. */
static enum facet_code remove_guards(struct engine_snapshot *session, struct engine_space *rows,
                                     struct step *step, int64_t before, struct facet_error *err)
{
    struct gateway_change *changes = NULL;
    struct place *lasts = ARENA_NEW(&step->arena, struct place, step->count);
    size_t count = 0;
    for (size_t i = 0; i < step->count; i++) {
        const struct gateway_row *row = &step->rows[i];
        struct guard guard;
        CHECK(guard_of(row, &guard, err));
        if (guard.record.size == 0 && guard.revision < before) {
            lasts[count] = guard.last;
            *ARENA_PUSH(&step->arena, changes, count) =
                (struct gateway_change){GATEWAY_DELETE, row->key, row->cells[0]};
        }
    }
    CHECK(journals_note_landed(session, rows, lasts, count, err));
    return entries_write(session, rows->rows_table.text, changes, count, err);
}

enum facet_code passes_sweep(struct engine_snapshot *session, struct engine_space *rows,
                             int64_t now, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct step step = {0};
    int64_t deadline_us = clock_steady_us() + SWEEP_TURN_US;
    while (now - rows->swept_at > GUARD_KEPT_MS && clock_steady_us() < deadline_us) {
        TRY(read_step(session, rows, &rows->sweep_from, SLICE_EMPTY, &step, err));
        TRY(remove_guards(session, rows, &step, now - GUARD_KEPT_MS, err));
        rows->swept_at = rows->sweep_from.size == 0 ? now : rows->swept_at;
    }
out:
    arena_fini(&step.arena);
    return rc;
}
