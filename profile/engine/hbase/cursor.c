/* Cursors read in steps that grow, and go on from the last key. The gateways keep nothing for
 * them, so a split, a move or another gateway changes nothing. */
#include "base/memory.h"
#include "base/scope.h"
#include "profile/engine/hbase/entries.h"
#include "profile/engine/hbase/journal.h"

enum {
    FIRST_KEYS = 64,
    MOST_KEYS = 4096,
    FIRST_CELLS = 2048,
    FIRST_BLOBS = 4,
    MOST_CELLS = 32768,
    STEP_BYTES = 4 * 1024 * 1024,
};

struct engine_cursor {
    struct engine_snapshot *session;
    struct engine_space *space;
    bool (*next)(struct engine_cursor *cursor, struct engine_entry *entry);
    bool reverse, bulk;
    struct facet_error *failure;

    struct arena bounds;
    struct facet_slice row;       /* Of a cursor inside one. */
    struct facet_slice low, high; /* As stored. An empty `high` is no bound. */

    /* The present step has every key from `began` up to `from`, or to the end if it is the last. */
    struct buffer began, from;
    bool started, last;
    uint32_t limit, most_at_once;
    size_t at, count;
    struct arena arena, scratch;
    struct gateway_row *rows;
    const struct gateway_cell *cells;
    struct generation *generation; /* Holds the cells, if the arena does not. */
    struct image *image;           /* In that generation. */

    struct engine_cursor *keys, *inner; /* Across the rows of a wide space. */
};

static bool succeeds(struct engine_cursor *cursor, enum facet_code rc,
                     const struct facet_error *err)
{
    if (rc != FACET_OK && cursor->failure == NULL) {
        cursor->failure = arena_alloc(&cursor->bounds, sizeof(*err));
        *cursor->failure = *err;
    }
    return rc == FACET_OK;
}

static bool is_past(const struct engine_cursor *cursor, struct facet_slice key)
{
    return cursor->high.size > 0 && slice_compare(key, cursor->high) >= 0;
}

static void go_on_after(struct engine_cursor *cursor, struct facet_slice key)
{
    buffer_set(&cursor->from, key);
    buffer_add_byte(&cursor->from, 0);
}

static void grow(struct engine_cursor *cursor, uint32_t most)
{
    if (cursor->arena.used_bytes < STEP_BYTES / 4 && cursor->limit < most) {
        cursor->limit *= 4;
    }
}

/* Flat spaces */

static void expect_rows(struct engine_cursor *cursor)
{
    struct facet_slice *keys = ARENA_NEW(&cursor->arena, struct facet_slice, cursor->count);
    for (size_t i = 0; i < cursor->count; i++) {
        keys[i] = cursor->rows[i].key;
    }
    session_expect(cursor->session, cursor->space, keys, cursor->count);
}

static enum facet_code rewind_step(struct engine_cursor *cursor, struct facet_error *err)
{
    struct facet_slice began = buffer_slice(&cursor->began), from = buffer_slice(&cursor->from);
    struct journal_step step = {began, cursor->last ? cursor->high : from, cursor->reverse,
                                cursor->rows, cursor->count};
    if (cursor->reverse) {
        step.low = cursor->last || slice_compare(from, cursor->low) < 0 ? cursor->low : from;
        step.high = began;
    }
    CHECK(journals_rewind(cursor->session, cursor->space, &step, &cursor->arena, err));
    cursor->rows = step.rows;
    cursor->count = step.count;
    return FACET_OK;
}

/* In reverse HBase includes the start and not the stop, which is the wrong way round. So it gets a
 * wider range, and `from` is the last key seen. */
static enum facet_code scan_step(struct engine_cursor *cursor, struct facet_error *err)
{
    bool of_rows = cursor->space->kind == SPACE_ROWS;
    arena_reset(&cursor->arena);
    buffer_set(&cursor->began, buffer_slice(&cursor->from));
    cursor->at = cursor->count = 0;
    cursor->started = cursor->last = true;
    if (is_past(cursor, cursor->reverse ? cursor->low : buffer_slice(&cursor->from))) {
        return FACET_OK;
    }
    if (cursor->most_at_once > 0 && cursor->limit > cursor->most_at_once) {
        cursor->limit = cursor->most_at_once;
    }
    struct facet_slice below = {cursor->low.data, cursor->low.size - (cursor->low.size > 0)};
    struct gateway_scan scan = {
        .start = buffer_slice(&cursor->began),
        .stop = !cursor->reverse            ? cursor->high
                : of_rows || below.size > 0 ? below
                                            : JOURNALS_END,
        .reverse = cursor->reverse,
        .select = {&guard_column, of_rows ? 1 : 0, .bulk = cursor->bulk},
        .limit = cursor->limit,
    };
    const char *table =
        of_rows ? cursor->space->rows_table.text : cursor->space->entries_table.text;
    generation_release(cursor->generation);
    cursor->generation = NULL;
    bool with_cells = of_rows && cursor->bulk && images_are_wanted(cursor->session, cursor->space);
    CHECK(with_cells
              ? images_scan(cursor->session, cursor->space, &scan, &cursor->generation,
                            &cursor->rows, &cursor->count, err)
              : session_vouch(cursor->session,
                              gateway_scan(cursor->session->gateway, table, &scan, &cursor->arena,
                                           &cursor->rows, &cursor->count, err),
                              err));
    cursor->last = cursor->count < scan.limit;
    if (cursor->count > 0) {
        go_on_after(cursor, cursor->rows[cursor->count - 1].key);
        cursor->from.size -= cursor->reverse;
    }
    if (!with_cells) {
        CHECK(of_rows ? journals_rewind_rows(cursor->session, cursor->space, cursor->rows,
                                             cursor->count, &cursor->arena, &(const bool *){0}, err)
                      : rewind_step(cursor, err));
    }
    cursor->at =
        cursor->reverse && cursor->count > 0 && slice_equal(cursor->rows[0].key, scan.start);
    if (of_rows) {
        expect_rows(cursor);
    }
    grow(cursor, MOST_KEYS);
    return FACET_OK;
}

static enum facet_code flat_value(struct engine_cursor *cursor, const struct gateway_row *stored,
                                  struct engine_entry *entry, struct facet_error *err)
{
    const struct engine_space *space = cursor->space;
    *entry = (struct engine_entry){.row = stored->key, .key = SLICE_EMPTY};
    if (space->kind == SPACE_ROWS) {
        struct guard guard;
        CHECK(guard_of(stored, &guard, err));
        entry->value = guard.record.size > 0 ? guard.record : entry->value;
        return FACET_OK;
    }
    if (cursor->scratch.used_bytes > 0) {
        arena_reset(&cursor->scratch);
    }
    entry->row = slice_after(stored->key, space->prefix.size);
    return entry_value(cursor->session, space, stored, &cursor->scratch, &entry->value, err);
}

static bool next_flat(struct engine_cursor *cursor, struct engine_entry *entry)
{
    struct facet_error err;
    while (cursor->at < cursor->count || !cursor->last) {
        if (scope_is_overdue()) {
            return succeeds(cursor, scope_overdue_error(&err), &err);
        }
        if (cursor->at == cursor->count) {
            if (!succeeds(cursor, scan_step(cursor, &err), &err)) {
                return false;
            }
            continue;
        }
        const struct gateway_row *stored = &cursor->rows[cursor->at];
        if (cursor->reverse && slice_compare(stored->key, cursor->low) < 0) {
            return false;
        }
        cursor->at++;
        if (!succeeds(cursor, flat_value(cursor, stored, entry, &err), &err)) {
            return false;
        }
        if (entry->value.data != NULL) {
            return true;
        }
    }
    return false;
}

/* Inside a row */

static void take_cells(struct engine_cursor *cursor, struct stretch stretch)
{
    struct facet_slice from = buffer_slice(&cursor->from);
    cursor->cells = stretch.cells;
    cursor->at = COUNT_BEFORE(stretch.cells, stretch.count, qualifier, from);
    cursor->count = cursor->high.size == 0
                        ? stretch.count
                        : COUNT_BEFORE(stretch.cells, stretch.count, qualifier, cursor->high);
    cursor->count = cursor->count < cursor->at ? cursor->at : cursor->count;
    buffer_set(&cursor->began, from);
    if (cursor->at < stretch.count) {
        go_on_after(cursor, stretch.cells[stretch.count - 1].qualifier);
    }
    cursor->last = stretch.whole || is_past(cursor, buffer_slice(&cursor->from));
}

/* The one key that the cursor's range holds. A NULL pointer if it holds more. */
static struct facet_slice only_key(const struct engine_cursor *cursor)
{
    struct facet_slice low = cursor->low, high = cursor->high;
    bool one =
        high.size == low.size + 1 && high.data[low.size] == 0 && slice_starts_with(high, low);
    return slice_make(one ? high.data : NULL, one ? low.size : 0);
}

static enum facet_code first_cells(struct engine_cursor *cursor, struct facet_error *err)
{
    struct image *image = NULL;
    struct stretch stretch;
    CHECK(images_stretch(cursor->session, cursor->space,
                         (struct engine_key){cursor->row, only_key(cursor)}, cursor->bulk, &image,
                         &stretch, err));
    image->generation->holders++;
    generation_release(cursor->generation);
    cursor->generation = image->generation;
    cursor->image = image;
    cursor->started = true;
    take_cells(cursor, stretch);
    return FACET_OK;
}

/* A range of qualifiers would leave out the guard, so that is read after it. Blobs need no such
 * check: a later one shows by its timestamp, and whoever misses one asks for it by name. */
static enum facet_code further_cells(struct engine_cursor *cursor, struct facet_error *err)
{
    struct engine_snapshot *session = cursor->session;
    const struct engine_space *space = cursor->space;
    struct gateway *gateway = session->gateway;
    const char *table = space->rows_table.text;
    if (!cursor->reverse) {
        arena_reset(&cursor->arena);
    }
    struct gateway_column family = {.family = slice_of(space->family)};
    struct gateway_get get = {
        cursor->row,
        {&family, 1, buffer_slice(&cursor->from), cursor->high, .bulk = cursor->bulk},
        cursor->limit};
    struct gateway_row row;
    CHECK(
        session_vouch(session, gateway_get(gateway, table, &get, &cursor->arena, &row, err), err));
    if ((!cursor->bulk || cursor->image->former) && space->kind != SPACE_BLOBS) {
        struct guard guard;
        CHECK(guard_read(gateway, table, cursor->row, &cursor->arena, &guard, err));
        cursor->image->overruns++;
        if (guard.revision != cursor->image->guard.revision) {
            return images_conflict(session, space, cursor->row, err);
        }
    }
    take_cells(cursor, (struct stretch){row.cells, row.count, row.count < cursor->limit});
    grow(cursor, MOST_CELLS);
    return FACET_OK;
}

static enum facet_code cells_step(struct engine_cursor *cursor, struct facet_error *err)
{
    return cursor->started ? further_cells(cursor, err) : first_cells(cursor, err);
}

/* HBase reads a row only forwards. */
static enum facet_code gather_backwards(struct engine_cursor *cursor, struct facet_error *err)
{
    struct gateway_cell *all = NULL;
    size_t count = 0;
    while (!cursor->last) {
        CHECK(cells_step(cursor, err));
        for (; cursor->at < cursor->count; cursor->at++) {
            *ARENA_PUSH(&cursor->scratch, all, count) = cursor->cells[cursor->at];
        }
    }
    for (size_t i = 0; i < count / 2; i++) {
        struct gateway_cell other = all[count - 1 - i];
        all[count - 1 - i] = all[i];
        all[i] = other;
    }
    cursor->cells = all;
    cursor->at = 0;
    cursor->count = count;
    return FACET_OK;
}

static bool next_in_row(struct engine_cursor *cursor, struct engine_entry *entry)
{
    while (cursor->at < cursor->count || !cursor->last) {
        struct facet_error err;
        if (scope_is_overdue()) {
            return succeeds(cursor, scope_overdue_error(&err), &err);
        }
        if (cursor->at == cursor->count) {
            if (!succeeds(cursor, (cursor->reverse ? gather_backwards : cells_step)(cursor, &err),
                          &err)) {
                return false;
            }
            continue;
        }
        const struct gateway_cell *cell = &cursor->cells[cursor->at++];
        if (cursor->bulk || cell->timestamp <= cursor->image->guard.revision) {
            *entry = (struct engine_entry){cursor->row, cell->qualifier,
                                           cell->value.size == 0 ? SLICE_EMPTY : cell->value};
            return true;
        }
    }
    return false;
}

/* Across rows: `row` and `low` say where to start. */

static bool close_part(struct engine_cursor *cursor, struct engine_cursor **part)
{
    struct facet_error err;
    enum facet_code rc = *part == NULL ? FACET_OK : cursor_close(*part, &err);
    *part = NULL;
    return succeeds(cursor, rc, &err);
}

static bool next_across(struct engine_cursor *cursor, struct engine_entry *entry)
{
    while (cursor->inner == NULL || !cursor_next(cursor->inner, entry)) {
        struct engine_entry row;
        if (!close_part(cursor, &cursor->inner) || !cursor_next(cursor->keys, &row)) {
            return false;
        }
        struct engine_range range = {
            .start = {row.row, slice_equal(row.row, cursor->row) ? cursor->low : SLICE_EMPTY},
            .one_row = true,
            .bulk = cursor->bulk};
        cursor->inner = cursor_open(NULL, cursor->session, cursor->space, &range);
    }
    return true;
}

static void open_across(struct engine_cursor *cursor, const struct engine_range *range)
{
    struct facet_error err;
    if (range->reverse || range->stop.key.size > 0) {
        succeeds(cursor, error_set(&err, FACET_UNSUPPORTED, "HBase cannot read that range"), &err);
    }
    struct engine_space *rows = ARENA_NEW(&cursor->bounds, struct engine_space, 1);
    *rows = (struct engine_space){.id = cursor->space->home,
                                  .home = cursor->space->home,
                                  .kind = SPACE_ROWS,
                                  .rows_table = cursor->space->rows_table};
    cursor->keys = cursor_open(NULL, cursor->session, rows, range);
    cursor->next = next_across;
}

static struct facet_slice stored_key(const struct engine_space *space, struct facet_slice key,
                                     struct arena *arena)
{
    return arena_join(arena, space->kind == SPACE_ENTRIES ? space->prefix : SLICE_EMPTY, key);
}

static void open_flat(struct engine_cursor *cursor, const struct engine_range *range)
{
    const struct engine_space *space = cursor->space;
    cursor->low = stored_key(space, range->start.row, &cursor->bounds);
    buffer_set(&cursor->from, stored_key(space, range->stop.row, &cursor->bounds));
    if (range->stop.row.size == 0) {
        codec_prefix_end(&cursor->from);
    }
    cursor->high = arena_copy(&cursor->bounds, buffer_slice(&cursor->from));
    cursor->limit = range->bulk ? FIRST_KEYS * 4 : FIRST_KEYS;
    cursor->most_at_once = range->most_at_once;
    cursor->next = next_flat;
}

struct engine_cursor *cursor_open(struct engine *engine, struct engine_snapshot *session,
                                  struct engine_space *space, const struct engine_range *range)
{
    (void)engine;
    struct engine_cursor *cursor = memory_zeroed(1, sizeof(*cursor));
    *cursor =
        (struct engine_cursor){session, space, next_in_row, range->reverse, .bulk = range->bulk};
    if (space->layout == ENGINE_FLAT) {
        open_flat(cursor, range);
        buffer_set(&cursor->from, range->reverse ? cursor->high : cursor->low);
        return cursor;
    }
    cursor->row = arena_copy(&cursor->bounds, range->start.row);
    cursor->low = arena_copy(&cursor->bounds, range->start.key);
    cursor->high = arena_copy(&cursor->bounds, range->stop.key);
    cursor->limit = space->kind == SPACE_BLOBS ? FIRST_BLOBS : FIRST_CELLS;
    buffer_set(&cursor->from, cursor->low);
    if (!range->one_row) {
        open_across(cursor, range);
    }
    return cursor;
}

void cursor_seek(struct engine_cursor *cursor, struct engine_key key)
{
    if (cursor->keys != NULL) {
        close_part(cursor, &cursor->inner);
        cursor->row = arena_copy(&cursor->bounds, key.row);
        cursor->low = arena_copy(&cursor->bounds, key.key);
        cursor_seek(cursor->keys, key);
        return;
    }
    bool flat = cursor->space->layout == ENGINE_FLAT;
    struct facet_slice target =
        flat ? stored_key(cursor->space, key.row, &cursor->scratch) : key.key;
    target = slice_compare(target, cursor->low) < 0 ? cursor->low : target;
    if (cursor->started && slice_compare(buffer_slice(&cursor->began), target) <= 0 &&
        (cursor->last || slice_compare(target, buffer_slice(&cursor->from)) <= 0)) {
        cursor->at = flat ? COUNT_BEFORE(cursor->rows, cursor->count, key, target)
                          : COUNT_BEFORE(cursor->cells, cursor->count, qualifier, target);
        return;
    }
    buffer_set(&cursor->from, target);
    cursor->at = cursor->count = 0;
    cursor->started = cursor->last = false;
    cursor->limit = flat ? FIRST_KEYS : cursor->limit;
}

bool cursor_next(struct engine_cursor *cursor, struct engine_entry *entry)
{
    return cursor->failure == NULL && cursor->next(cursor, entry);
}

enum facet_code cursor_close(struct engine_cursor *cursor, struct facet_error *err)
{
    close_part(cursor, &cursor->inner);
    close_part(cursor, &cursor->keys);
    enum facet_code rc = FACET_OK;
    if (cursor->failure != NULL) {
        *err = *cursor->failure;
        rc = err->code;
    }
    generation_release(cursor->generation);
    buffer_fini(&cursor->began);
    buffer_fini(&cursor->from);
    arena_fini(&cursor->bounds);
    arena_fini(&cursor->arena);
    arena_fini(&cursor->scratch);
    free(cursor);
    return rc;
}
