#include "index/query/reader.h"

#include "base/error.h"
#include "profile/read/read.h"

#include <inttypes.h>

enum {
    /* A value with fewer rows is as quickly read again, and there may be millions of them. */
    MIN_BITMAP_ROWS = 64,
    /* With more rows awaiting the sweeper, reading entries beats correcting cached bitmaps. */
    MAX_CORRECTED_ROWS = 4096,
};

void reader_fini(struct reader *reader)
{
    for (size_t i = 0; i < reader->table->family_count; i++) {
        rowset_release(reader->due[i].rows);
    }
    arena_fini(&reader->scratch);
}

/* Expiry */

struct due_search {
    struct reader *reader;
    struct rowset *rows;
    uint64_t visits_left;
};

static enum facet_code note_due_row(void *context, struct facet_slice key, struct facet_error *err)
{
    struct due_search *search = context;
    struct reader *reader = search->reader;
    if (search->visits_left-- == 0) {
        return error_set(err, FACET_CANCELLED, "too many rows are due");
    }
    struct profile_row row;
    arena_reset(&reader->scratch);
    CHECK(profile_get_row(reader->view, reader->table, key, &reader->scratch, &row, err));
    if (row.number != 0) {
        roaring_bitmap_add(rowset_edit(&search->rows), row.number);
    }
    return FACET_OK;
}

/* The rows that store an expired version in the family; `too_many` if there are over `limit`. */
static enum facet_code find_due_rows(struct reader *reader, const struct profile_family *family,
                                     uint64_t limit, const struct due_rows **found,
                                     struct facet_error *err)
{
    struct due_rows *due = &reader->due[family - reader->table->families];
    *found = due;
    if (due->rows != NULL && (!due->too_many || limit <= MAX_CORRECTED_ROWS)) {
        return FACET_OK;
    }
    struct due_search search = {reader, rowset_new(), limit};
    enum facet_code rc = profile_view_due_rows(reader->view, family, note_due_row, &search, err);
    rowset_release(due->rows);
    *due = (struct due_rows){search.rows, rc != FACET_OK};
    return rc == FACET_CANCELLED ? FACET_OK : rc;
}

/* Into the scratch arena, which it resets. Without snapshots the row may have gone: then NULL. */
static enum facet_code read_key(struct reader *reader, uint32_t number, struct facet_slice *row,
                                struct facet_error *err)
{
    struct buffer key = {0};
    codec_put_u32(&key, number);
    arena_reset(&reader->scratch);
    enum facet_code rc = profile_view_get(reader->view, reader->table->numbers,
                                          (struct engine_key){.row = buffer_slice(&key)},
                                          &reader->scratch, row, err);
    buffer_fini(&key);
    if (rc == FACET_OK && row->data == NULL && profile_view_has(reader->view, ENGINE_SNAPSHOTS)) {
        return error_set(err, FACET_CORRUPT, "row number %" PRIu32 " has no key", number);
    }
    return rc;
}

static enum facet_code note_cell(void *context, const struct profile_cell *cell,
                                 struct facet_error *err)
{
    (void)cell, (void)err;
    *(bool *)context = true;
    return FACET_OK;
}

/* Whether a stored row still has a live cell. */
static enum facet_code reader_row_is_live(struct reader *reader, struct facet_slice row, bool *live,
                                          struct facet_error *err)
{
    struct profile_select select = PROFILE_SELECT_CURRENT;
    select.keys_only = true;
    struct profile_page page = profile_page_whole(&reader->scratch, note_cell, live);
    page.cells = 1;
    *live = false;
    return profile_get(reader->view, reader->table, row, &select, &page, err);
}

/* A table's rows */

static enum facet_code read_stored_rows(struct reader *reader, struct rowset **rows,
                                        struct facet_error *err)
{
    const struct profile_space *numbers = reader->table->numbers;
    *rows = index_bitmaps_find(reader->bitmaps, reader->view, numbers, SLICE_EMPTY);
    if (*rows != NULL) {
        reader->reads.bitmaps++;
        return FACET_OK;
    }
    *rows = rowset_new();
    roaring_bitmap_t *bits = rowset_edit(rows);
    struct profile_cursor cursor =
        profile_cursor_open(reader->view, numbers, &(struct engine_range){.bulk = true});
    for (struct engine_entry entry; profile_cursor_next(&cursor, &entry); reader->reads.entries++) {
        roaring_bitmap_add(bits, decode_u32(&(struct decoder){.rest = entry.row}));
    }
    CHECK(profile_cursor_close(&cursor, FACET_OK, err));
    index_bitmaps_offer(reader->bitmaps, reader->view, numbers, SLICE_EMPTY, *rows);
    return FACET_OK;
}

enum facet_code reader_live_rows(struct reader *reader, struct rowset **rows,
                                 struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct rowset *suspects = rowset_new();
    *rows = NULL;
    /* These come first. Without snapshots, a row that is swept in between is then in neither. */
    for (size_t i = 0; i < reader->table->family_count; i++) {
        const struct due_rows *due;
        TRY(find_due_rows(reader, &reader->table->families[i], UINT64_MAX, &due, err));
        roaring_bitmap_or_inplace(rowset_edit(&suspects), due->rows->bits);
    }
    TRY(read_stored_rows(reader, rows, err));
    struct rowset_cursor cursor = rowset_after(suspects, 0);
    for (uint32_t number; rowset_next(&cursor, &number);) {
        struct facet_slice row;
        bool live = false;
        TRY(read_key(reader, number, &row, err));
        TRY(row.data == NULL ? FACET_OK : reader_row_is_live(reader, row, &live, err));
        reader->reads.rows++;
        if (!live) {
            roaring_bitmap_remove(rowset_edit(rows), number);
        }
    }
out:
    rowset_release(suspects);
    return rc;
}

/* An index's rows */

struct scanner {
    struct reader *reader;
    struct value_scan *scan;
    int64_t min_time;
    const struct rowset *due; /* NULL if the cache is of no use to this scan. */
    struct profile_cursor cursor;
    struct buffer value;      /* The one being read. */
    struct index_entry entry; /* The next, if there is `more`. */
    bool more;
};

static enum facet_code step(struct scanner *scanner, struct facet_error *err)
{
    struct engine_entry stored;
    scanner->more = profile_cursor_next(&scanner->cursor, &stored);
    scanner->reader->reads.entries += scanner->more;
    return scanner->more ? index_entry_read(scanner->scan->index, &stored, &scanner->entry, err)
                         : FACET_OK;
}

static enum facet_code entry_is_live(struct scanner *scanner, uint32_t number, bool *live,
                                     struct facet_error *err)
{
    struct reader *reader = scanner->reader;
    const struct index_definition *index = scanner->scan->index;
    struct engine_entry stored = {0};
    CHECK(read_key(reader, number, &stored.row, err));
    stored.row = arena_join(&reader->scratch, buffer_slice(&scanner->value), stored.row);
    CHECK(profile_view_get(reader->view, index->ready, (struct engine_key){.row = stored.row},
                           &reader->scratch, &stored.value, err));
    reader->reads.entries++;
    struct index_entry entry;
    CHECK(index_entry_read(index, &stored, &entry, err));
    *live = entry.time >= scanner->min_time;
    return FACET_OK;
}

/* Visits the current value if the cache has it. */
static enum facet_code visit_cached(struct scanner *scanner, bool *cached, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct reader *reader = scanner->reader;
    struct value_rows rows = {.value = buffer_slice(&scanner->value)};
    if (scanner->due != NULL) {
        rows.many = index_bitmaps_find(reader->bitmaps, reader->view, scanner->scan->index->ready,
                                       rows.value);
    }
    *cached = rows.many != NULL;
    if (rows.many == NULL) {
        return FACET_OK;
    }
    reader->reads.bitmaps++;
    struct rowset *suspects = rowset_of(roaring_bitmap_and(scanner->due->bits, rows.many->bits));
    struct rowset_cursor cursor = rowset_after(suspects, 0);
    for (uint32_t number; rowset_next(&cursor, &number);) {
        bool live;
        TRY(entry_is_live(scanner, number, &live, err));
        if (!live) {
            roaring_bitmap_remove(rowset_edit(&rows.many), number);
        }
    }
    scanner->scan->visit(scanner->scan->context, &rows);
out:
    rowset_release(suspects);
    rowset_release(rows.many);
    return rc;
}

/* Gathers numbers in an array, and in a bitmap only once they are many. */
struct gatherer {
    uint32_t few[MIN_BITMAP_ROWS];
    size_t few_count;
    struct rowset *many;
};

static void spill(struct gatherer *gatherer)
{
    gatherer->many = gatherer->many == NULL ? rowset_new() : gatherer->many;
    roaring_bitmap_add_many(rowset_edit(&gatherer->many), gatherer->few_count, gatherer->few);
    gatherer->few_count = 0;
}

static void gather(struct gatherer *gatherer, uint32_t number)
{
    gatherer->few[gatherer->few_count++] = number;
    if (gatherer->few_count == MIN_BITMAP_ROWS) {
        spill(gatherer);
    }
}

/* The cache holds what is stored, so the expired rows go back in. */
static bool offer(struct scanner *scanner, struct rowset *live, struct gatherer *expired)
{
    struct reader *reader = scanner->reader;
    spill(expired);
    roaring_bitmap_or_inplace(rowset_edit(&expired->many), live->bits);
    return index_bitmaps_offer(reader->bitmaps, reader->view, scanner->scan->index->ready,
                               buffer_slice(&scanner->value), expired->many);
}

/* Reads the current value's entries and visits it. */
static enum facet_code visit_stored(struct scanner *scanner, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct value_scan *scan = scanner->scan;
    struct facet_slice value = buffer_slice(&scanner->value);
    struct gatherer live = {0}, expired = {0};
    bool caching = scanner->due != NULL;
    int64_t entries = 0;
    while (scanner->more && slice_equal(scanner->entry.value, value) &&
           (caching || entries <= scan->allowance)) {
        if (scanner->entry.time >= scanner->min_time) {
            gather(&live, scanner->entry.number);
        } else if (caching) {
            gather(&expired, scanner->entry.number);
        }
        entries++;
        TRY(step(scanner, err));
    }
    if (live.many != NULL) {
        spill(&live);
    }
    /* A failed read looks like the end, so the last value waits until the cursor has closed. */
    if (!scanner->more) {
        TRY(profile_cursor_close(&scanner->cursor, FACET_OK, err));
    }
    if (!caching || live.many == NULL || !offer(scanner, live.many, &expired)) {
        scan->allowance -= entries;
    }
    scan->visit(scan->context, &(struct value_rows){value, live.many, live.few, live.few_count});
out:
    rowset_release(live.many);
    rowset_release(expired.many);
    return rc;
}

static enum facet_code visit_values(struct scanner *scanner, struct facet_error *err)
{
    CHECK(step(scanner, err));
    while (scanner->more && scanner->scan->allowance >= 0) {
        bool cached;
        buffer_set(&scanner->value, scanner->entry.value);
        CHECK(visit_cached(scanner, &cached, err));
        if (!cached) {
            CHECK(visit_stored(scanner, err));
        } else if (codec_prefix_end(&scanner->value)) {
            profile_cursor_seek(&scanner->cursor,
                                (struct engine_key){.row = buffer_slice(&scanner->value)});
            CHECK(step(scanner, err));
        } else {
            scanner->more = false;
        }
    }
    if (!scanner->more && scanner->scan->allowance < 0) {
        scanner->scan->allowance = 0; /* It reached the end all the same. */
    }
    return FACET_OK;
}

enum facet_code reader_scan_values(struct reader *reader, struct value_scan *scan,
                                   struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const struct index_definition *index = scan->index;
    struct scanner scanner = {.reader = reader, .scan = scan, .min_time = scan->since};
    int64_t live_from = profile_family_live_from(index->columns[0].family, reader->view->now);
    /* To correct cached bitmaps under a new TTL would take a search of the whole family. */
    if (!profile_view_has(reader->view, ENGINE_ORDERED_COMMITS) ||
        index->columns[0].family->unscheduled) {
        scanner.min_time = scan->since > live_from ? scan->since : live_from;
    } else if (scan->since <= live_from) {
        const struct due_rows *due;
        TRY(find_due_rows(reader, index->columns[0].family, MAX_CORRECTED_ROWS, &due, err));
        scanner.due = due->too_many ? NULL : due->rows;
        scanner.min_time = live_from;
    }
    bool cached = false;
    if (scan->one_value) {
        buffer_set(&scanner.value, scan->start);
        TRY(visit_cached(&scanner, &cached, err));
    }
    if (!cached) {
        struct engine_range range = {.start.row = scan->start, .stop.row = scan->stop};
        scanner.cursor = profile_cursor_open(reader->view, index->ready, &range);
        TRY(visit_values(&scanner, err));
    }
out:
    buffer_fini(&scanner.value);
    return profile_cursor_close(&scanner.cursor, rc, err);
}
