#include "index/query/rows/reader.h"

#include "base/error.h"
#include "index/chunks.h"
#include "index/query/rows/filler.h"
#include "profile/journal.h"
#include "profile/read/column_walk.h"

#include <inttypes.h>

enum {
    /* A value is looked for among the stored bitmaps once it has this share of their least rows. */
    PROBE_SHARE = 16,
    /* A value with fewer rows is as quickly read again, and there may be millions of them. */
    MIN_BITMAP_ROWS = 64,
    /* With more rows awaiting the sweeper, reading entries beats correcting cached bitmaps. */
    MAX_CORRECTED_ROWS = 4096,
    /* Looking one such row up costs as much as passing over this many in order. */
    ROWS_PER_LOOKUP = 32,
    ENTRIES_PER_REMOTE_LOOKUP = 256,
};

void reader_fini(struct reader *reader)
{
    for (size_t i = 0; i < reader->table->family_count; i++) {
        rowset_release(reader->due[i].rows);
    }
    arena_fini(&reader->scratch);
}

/* Expiry */

/* Reads up to `most` of the family's entries that are due. Adds their rows, unless `rows` is NULL.
 */
static enum facet_code read_due(struct reader *reader, const struct profile_family *family,
                                uint64_t most, struct rowset **rows, uint64_t *count,
                                struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct buffer stop = {0};
    codec_put_i64(&stop, profile_family_live_from(family, reader->view->now));
    struct profile_cursor cursor = profile_cursor_open(
        reader->view, family->expiry, &(struct engine_range){.stop.row = buffer_slice(&stop)});
    struct engine_entry entry;
    struct facet_slice *keys = NULL;
    size_t key_count = 0;
    arena_reset(&reader->scratch);
    for (*count = 0; *count < most && profile_cursor_next(&cursor, &entry); ++*count) {
        struct profile_due due;
        struct profile_row row;
        if (rows != NULL) {
            arena_reset(&reader->scratch);
            TRY(record_due(entry.row, &due, err));
            TRY(profile_get_row(reader->view, reader->table, due.row, &reader->scratch, &row, err));
            roaring_bitmap_add_many(rowset_edit(rows), row.number != 0, &row.number);
        } else if (!profile_view_has(reader->view, ENGINE_LOCAL_READS)) {
            TRY(record_due(entry.row, &due, err));
            struct facet_slice key = arena_copy(&reader->scratch, due.row);
            *ARENA_PUSH(&reader->scratch, keys, key_count) = key;
        }
    }
    if (key_count > 0) {
        profile_view_expect(reader->view, reader->table->rows, keys, key_count);
    }
out:
    buffer_fini(&stop);
    return profile_cursor_close(&cursor, rc, err);
}

/* A row that was due at the pin may have been swept since, and then no longer tells its number. */
static enum facet_code add_deleted_rows(struct reader *reader, struct due_rows *due,
                                        struct facet_error *err)
{
    struct engine_change *changes = NULL;
    size_t count = 0;
    CHECK(profile_journal_follow(reader->view, reader->table, err));
    arena_reset(&reader->scratch);
    if (!profile_view_changes(reader->view, reader->table->numbers, UINT64_MAX, &reader->scratch,
                              &changes, &count)) {
        due->too_many = true;
        roaring_bitmap_clear(rowset_edit(&due->rows));
    }
    for (size_t i = 0; i < count; i++) {
        roaring_bitmap_add(rowset_edit(&due->rows),
                           decode_u32(&(struct decoder){.rest = changes[i].key}));
    }
    return FACET_OK;
}

/* The rows that store an expired version in the family. They are the only ones whose stored state
 * differs from their live state. `too_many` if there are over `limit`, or if an alter is at work
 * and the expiry space cannot tell. */
static enum facet_code find_due_rows(struct reader *reader, const struct profile_family *family,
                                     uint64_t limit, const struct due_rows **found,
                                     struct facet_error *err)
{
    struct due_rows *due = &reader->due[family - reader->table->families];
    *found = due;
    if (due->rows != NULL && (!due->too_many || limit <= MAX_CORRECTED_ROWS)) {
        return FACET_OK;
    }
    uint64_t count = 0;
    CHECK(profile_view_pin(reader->view, reader->table->rows, err));
    due->rows = due->rows == NULL ? rowset_new() : due->rows;
    due->too_many = family->unscheduled || family->dropping;
    if (!due->too_many && family->expiry != NULL) {
        CHECK(read_due(reader, family, limit + 1, NULL, &count, err));
        due->too_many = count > limit;
    }
    if (count == 0 || due->too_many) {
        return FACET_OK;
    }
    CHECK(read_due(reader, family, UINT64_MAX, &due->rows, &count, err));
    return profile_view_has(reader->view, ENGINE_JOURNALS) ? add_deleted_rows(reader, due, err)
                                                           : FACET_OK;
}

enum facet_code reader_find_due(struct reader *reader, struct facet_error *err)
{
    for (size_t i = 0; i < reader->table->family_count; i++) {
        const struct due_rows *due;
        CHECK(find_due_rows(reader, &reader->table->families[i], MAX_CORRECTED_ROWS, &due, err));
    }
    return FACET_OK;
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
    if (rc == FACET_OK) {
        rc = profile_view_merged_key(reader->view, reader->table, buffer_slice(&key),
                                     &(bool){false}, &reader->scratch, row, err);
    }
    buffer_fini(&key);
    if (rc == FACET_OK && row->data == NULL && profile_view_has(reader->view, ENGINE_SNAPSHOTS)) {
        return error_set(err, FACET_CORRUPT, "row number %" PRIu32 " has no key", number);
    }
    return rc;
}

/* A table's rows */

struct life {
    int64_t now;
    bool live;
};

static enum facet_code note_life(void *context, const struct column_visit *column, bool *done,
                                 struct facet_error *err)
{
    (void)err;
    struct life *life = context;
    *done = life->live =
        column->head.newest.time >= profile_family_live_from(column->address.family, life->now);
    return FACET_OK;
}

static enum facet_code has_live_cell(struct column_walk *columns, struct facet_slice row,
                                     bool *live, struct facet_error *err)
{
    struct life life = {.now = columns->view->now};
    CHECK(column_walk_row(columns, row, SLICE_EMPTY, SLICE_EMPTY, note_life, &life, err));
    *live = life.live;
    return FACET_OK;
}

static enum facet_code look_up_life(struct reader *reader, struct facet_slice row, bool *live,
                                    struct facet_error *err)
{
    struct arena arena = {0};
    struct column_walk columns;
    enum facet_code rc = column_walk_open(&columns, reader->view, reader->table,
                                          &PROFILE_SELECT_CURRENT, &arena, err);
    rc = rc == FACET_OK ? has_live_cell(&columns, row, live, err) : rc;
    rc = column_walk_close(&columns, rc, err);
    arena_fini(&arena);
    reader->reads.rows++;
    return rc;
}

enum facet_code reader_is_live(struct reader *reader, uint32_t number, struct facet_slice row,
                               bool *live, struct facet_error *err)
{
    *live = true;
    for (size_t i = 0; i < reader->table->family_count; i++) {
        if (reader->due[i].too_many || rowset_has(reader->due[i].rows, number)) {
            return look_up_life(reader, row, live, err);
        }
    }
    return FACET_OK;
}

static struct profile_cursor open_numbers(const struct reader *reader, struct facet_slice start,
                                          bool bulk)
{
    return profile_cursor_open(reader->view, reader->table->numbers,
                               &(struct engine_range){.start.row = start, .bulk = bulk});
}

static enum facet_code fill_stored_rows(struct reader *reader, struct rowset **rows,
                                        struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct filler filler = filler_open(reader, reader->table->numbers, SLICE_EMPTY);
    struct profile_cursor cursor = open_numbers(reader, buffer_slice(&filler.from), true);
    struct rowset *part = rowset_new();
    roaring_bitmap_t *bits = rowset_edit(&part);
    bool cached;
    *rows = filler.resumed != NULL ? rowset_share(filler.resumed) : rowset_new();
    for (struct engine_entry entry; profile_cursor_next(&cursor, &entry); filler.entries++) {
        if (filler_is_full(&filler)) {
            TRY(filler_offer(&filler, part, entry.row, &cached, err));
            roaring_bitmap_or_inplace(rowset_edit(rows), bits);
            roaring_bitmap_clear(bits);
        }
        roaring_bitmap_add(bits, decode_u32(&(struct decoder){.rest = entry.row}));
        reader->reads.entries++;
    }
    TRY(profile_cursor_close(&cursor, FACET_OK, err));
    TRY(filler_offer(&filler, part, SLICE_EMPTY, &cached, err));
    roaring_bitmap_or_inplace(rowset_edit(rows), bits);
out:
    rowset_release(part);
    filler_close(&filler);
    return profile_cursor_close(&cursor, rc, err);
}

enum facet_code reader_stored_rows(struct reader *reader, uint32_t first, uint64_t count,
                                   struct rowset **rows, uint32_t *next, struct facet_error *err)
{
    const struct profile_space *numbers = reader->table->numbers;
    *next = 0;
    *rows = NULL;
    CHECK(profile_view_pin(reader->view, numbers, err));
    *rows = index_bitmaps_find(reader->bitmaps, reader->view, numbers, SLICE_EMPTY);
    if (*rows != NULL) {
        reader->reads.bitmaps++;
        return FACET_OK;
    }
    if (first == 1 && count == UINT64_MAX) {
        return fill_stored_rows(reader, rows, err);
    }
    *rows = rowset_new();
    roaring_bitmap_t *bits = rowset_edit(rows);
    uint32_t start = htobe32(first);
    struct profile_cursor cursor =
        open_numbers(reader, slice_make(&start, sizeof(start)), count == UINT64_MAX);
    for (struct engine_entry entry; *next == 0 && profile_cursor_next(&cursor, &entry);) {
        uint32_t number = decode_u32(&(struct decoder){.rest = entry.row});
        roaring_bitmap_add(bits, number);
        reader->reads.entries++;
        *next = --count == 0 ? number + 1 : 0;
    }
    CHECK(profile_cursor_close(&cursor, FACET_OK, err));
    if (first == 1 && *next == 0) {
        index_bitmaps_offer(reader->bitmaps, reader->view, numbers, SLICE_EMPTY, *rows);
    }
    return FACET_OK;
}

/* One pass over the rows and their cells in order, for when many are due. Without snapshots it also
 * meets rows that are newer than the stored ones in *rows. */
static enum facet_code pass_over_rows(struct reader *reader, struct rowset **rows,
                                      struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct column_walk columns;
    struct profile_cursor cursor = {0};
    struct rowset *stored = *rows;
    *rows = rowset_new();
    arena_reset(&reader->scratch);
    TRY(column_walk_open(&columns, reader->view, reader->table, &PROFILE_SELECT_CURRENT,
                         &reader->scratch, err));
    column_walk_ascend(&columns, SLICE_EMPTY, true, &reader->scratch);
    cursor = profile_cursor_open(reader->view, reader->table->rows,
                                 &(struct engine_range){.bulk = true});
    for (struct engine_entry entry; profile_cursor_next(&cursor, &entry); reader->reads.entries++) {
        struct profile_row row;
        bool live;
        TRY(record_row(entry.value, &row, err));
        TRY(has_live_cell(&columns, entry.row, &live, err));
        if (live) {
            roaring_bitmap_add(rowset_edit(rows), row.number);
        }
    }
    if (!profile_view_has(reader->view, ENGINE_SNAPSHOTS)) {
        roaring_bitmap_and_inplace(rowset_edit(rows), stored->bits);
    }
out:
    rowset_release(stored);
    return column_walk_close(&columns, profile_cursor_close(&cursor, rc, err), err);
}

enum facet_code reader_live_rows(struct reader *reader, struct rowset **rows,
                                 struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct rowset *suspects = rowset_new();
    uint32_t next;
    *rows = NULL;
    TRY(reader_find_due(reader, err));
    TRY(reader_stored_rows(reader, 1, UINT64_MAX, rows, &next, err));
    /* Without snapshots, it is too late to look for more due rows. */
    uint64_t limit = profile_view_has(reader->view, ENGINE_SNAPSHOTS)
                         ? rowset_count(*rows) / ROWS_PER_LOOKUP
                         : 0;
    for (size_t i = 0; i < reader->table->family_count; i++) {
        const struct due_rows *due;
        TRY(find_due_rows(reader, &reader->table->families[i], limit, &due, err));
        if (due->too_many) {
            rc = pass_over_rows(reader, rows, err);
            goto out;
        }
        roaring_bitmap_or_inplace(rowset_edit(&suspects), due->rows->bits);
    }
    struct rowset_cursor cursor = rowset_after(suspects, 0);
    for (uint32_t number; rowset_next(&cursor, &number);) {
        struct facet_slice row;
        bool live = false;
        TRY(read_key(reader, number, &row, err));
        TRY(row.data == NULL ? FACET_OK : look_up_life(reader, row, &live, err));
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

/* Only a cursor shows an entry as of the view's pin. */
static enum facet_code get_pinned(struct reader *reader, const struct profile_space *space,
                                  struct engine_entry *stored, struct facet_error *err)
{
    struct engine_range range = {.start.row = stored->row,
                                 .stop.row =
                                     arena_join(&reader->scratch, stored->row, SLICE("\0"))};
    struct profile_cursor cursor = profile_cursor_open(reader->view, space, &range);
    struct engine_entry found;
    if (profile_cursor_next(&cursor, &found)) {
        stored->value = arena_copy(&reader->scratch, found.value);
    }
    return profile_cursor_close(&cursor, FACET_OK, err);
}

static enum facet_code entry_is_live(struct scanner *scanner, uint32_t number, bool *live,
                                     struct facet_error *err)
{
    struct reader *reader = scanner->reader;
    const struct index_definition *index = scanner->scan->index;
    struct engine_entry stored = {0};
    *live = false;
    CHECK(read_key(reader, number, &stored.row, err));
    if (stored.row.data == NULL) {
        return FACET_OK;
    }
    stored.row = arena_join(&reader->scratch, buffer_slice(&scanner->value), stored.row);
    CHECK(profile_view_has(reader->view, ENGINE_SNAPSHOTS)
              ? profile_view_get(reader->view, index->ready, (struct engine_key){.row = stored.row},
                                 &reader->scratch, &stored.value, err)
              : get_pinned(reader, index->ready, &stored, err));
    reader->reads.entries++;
    struct index_entry entry;
    CHECK(index_entry_read(index, &stored, &entry, err));
    *live = entry.time >= scanner->min_time;
    return FACET_OK;
}

/* Of rows that the current value has stored. */
static enum facet_code drop_expired(struct scanner *scanner, struct rowset **rows,
                                    struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    scanner->reader->reads.bitmaps++;
    struct rowset *suspects = rowset_of(roaring_bitmap_and(scanner->due->bits, (*rows)->bits));
    struct rowset_cursor cursor = rowset_after(suspects, 0);
    for (uint32_t number; rowset_next(&cursor, &number);) {
        bool live;
        TRY(entry_is_live(scanner, number, &live, err));
        if (!live) {
            roaring_bitmap_remove(rowset_edit(rows), number);
        }
    }
out:
    rowset_release(suspects);
    return rc;
}

/* Visits the current value, given all the rows that it has stored, which it takes. */
static enum facet_code visit_bitmap(struct scanner *scanner, struct rowset *stored,
                                    struct facet_error *err)
{
    struct value_rows rows = {.value = buffer_slice(&scanner->value), .many = stored};
    enum facet_code rc = drop_expired(scanner, &rows.many, err);
    if (rc == FACET_OK) {
        scanner->scan->visit(scanner->scan->context, &rows);
    }
    rowset_release(rows.many);
    return rc;
}

/* Visits the current value if the cache has it. */
static enum facet_code visit_cached(struct scanner *scanner, bool *cached, struct facet_error *err)
{
    struct reader *reader = scanner->reader;
    struct rowset *rows = scanner->due == NULL ? NULL
                                               : index_bitmaps_find(reader->bitmaps, reader->view,
                                                                    scanner->scan->index->ready,
                                                                    buffer_slice(&scanner->value));
    if (rows != NULL && !profile_view_has(reader->view, ENGINE_LOCAL_READS) &&
        roaring_bitmap_and_cardinality(scanner->due->bits, rows->bits) >
            rowset_count(rows) / ENTRIES_PER_REMOTE_LOOKUP) {
        rowset_release(rows);
        rows = NULL;
    }
    *cached = rows != NULL;
    return *cached ? visit_bitmap(scanner, rows, err) : FACET_OK;
}

/* The same if it has a stored bitmap. */
static enum facet_code visit_chunks(struct scanner *scanner, bool *found, struct facet_error *err)
{
    struct reader *reader = scanner->reader;
    const struct index_definition *index = scanner->scan->index;
    struct facet_slice value = buffer_slice(&scanner->value);
    struct rowset *rows = NULL;
    CHECK(chunks_find(reader->view, index, value, &rows, err));
    *found = rows != NULL;
    if (*found && !index_bitmaps_offer(reader->bitmaps, reader->view, index->ready, value, rows)) {
        scanner->scan->allowance -= (int64_t)(rowset_count(rows) / PROBE_SHARE);
    }
    return *found ? visit_bitmap(scanner, rows, err) : FACET_OK;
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

/* The current value, as far as it has been read. */
struct reading {
    struct filler filler;          /* Zeroed if the cache is of no use. */
    struct gatherer live, expired; /* Of the part in hand. */
    struct rowset *earlier;        /* The live rows of the parts before it, or NULL. */
};

/* Goes on where an earlier reader has left the value. */
static enum facet_code begin_filling(struct scanner *scanner, struct filler *filler,
                                     struct facet_error *err)
{
    struct reader *reader = scanner->reader;
    *filler = filler_open(reader, scanner->scan->index->ready, buffer_slice(&scanner->value));
    if (filler->resumed == NULL) {
        return FACET_OK;
    }
    arena_reset(&reader->scratch);
    struct facet_slice key =
        arena_join(&reader->scratch, filler->value, buffer_slice(&filler->from));
    profile_cursor_seek(&scanner->cursor, (struct engine_key){.row = key});
    return step(scanner, err);
}

/* The cache holds what is stored, so the expired rows go back in. */
static enum facet_code end_part(struct scanner *scanner, struct reading *reading,
                                struct facet_slice rest, struct facet_error *err)
{
    int64_t entries = (int64_t)reading->filler.entries;
    struct rowset **stored = &reading->expired.many, **live = &reading->live.many;
    bool cached = false;
    spill(&reading->live);
    spill(&reading->expired);
    roaring_bitmap_or_inplace(rowset_edit(stored), (*live)->bits);
    CHECK(filler_offer(&reading->filler, *stored, rest, &cached, err));
    scanner->scan->allowance -= cached ? 0 : entries;
    if (reading->earlier == NULL) {
        reading->earlier = rowset_share(*live);
    } else {
        roaring_bitmap_or_inplace(rowset_edit(&reading->earlier), (*live)->bits);
    }
    rowset_release(*stored);
    rowset_release(*live);
    *stored = *live = NULL;
    return FACET_OK;
}

static enum facet_code visit_filled(struct scanner *scanner, struct reading *reading,
                                    struct facet_error *err)
{
    struct filler *filler = &reading->filler;
    CHECK(end_part(scanner, reading, SLICE_EMPTY, err));
    if (filler->resumed != NULL) {
        CHECK(drop_expired(scanner, &filler->resumed, err));
        roaring_bitmap_or_inplace(rowset_edit(&reading->earlier), filler->resumed->bits);
    }
    scanner->scan->visit(scanner->scan->context,
                         &(struct value_rows){filler->value, .many = reading->earlier});
    return FACET_OK;
}

/* Reads the current value's entries and visits it. Sets *skip if it needed only the first few. */
static enum facet_code visit_stored(struct scanner *scanner, bool *skip, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct value_scan *scan = scanner->scan;
    struct facet_slice value = buffer_slice(&scanner->value);
    struct reading reading = {0};
    struct gatherer *live = &reading.live;
    bool caching = scanner->due != NULL;
    int64_t entries = 0, probe_at = -1;
    if (caching && scan->index->chunks != NULL) {
        probe_at =
            (int64_t)(index_bitmaps_upkeep(scanner->reader->bitmaps)->common_rows / PROBE_SHARE);
    }
    TRY(caching ? begin_filling(scanner, &reading.filler, err) : FACET_OK);
    while (scanner->more && slice_equal(scanner->entry.value, value) &&
           (caching || entries <= scan->allowance)) {
        TRY(entries == probe_at ? visit_chunks(scanner, skip, err) : FACET_OK);
        if (*skip) {
            goto out;
        }
        if (caching && filler_is_full(&reading.filler)) {
            TRY(end_part(scanner, &reading, scanner->entry.row, err));
        }
        if (scanner->entry.time >= scanner->min_time) {
            gather(live, scanner->entry.number);
        } else if (caching) {
            gather(&reading.expired, scanner->entry.number);
        }
        entries++;
        reading.filler.entries++;
        TRY(step(scanner, err));
    }
    /* A failed read looks like the end, so the last value waits until the cursor has closed. */
    if (!scanner->more) {
        TRY(profile_cursor_close(&scanner->cursor, FACET_OK, err));
    }
    if (caching && (live->many != NULL || reading.filler.from.size > 0)) {
        rc = visit_filled(scanner, &reading, err);
        goto out;
    }
    if (live->many != NULL) {
        spill(live);
    }
    scan->allowance -= entries;
    scan->visit(scan->context, &(struct value_rows){value, live->many, live->few, live->few_count});
out:
    rowset_release(live->many);
    rowset_release(reading.expired.many);
    rowset_release(reading.earlier);
    filler_close(&reading.filler);
    return rc;
}

static enum facet_code visit_values(struct scanner *scanner, struct facet_error *err)
{
    CHECK(step(scanner, err));
    while (scanner->more && scanner->scan->allowance >= 0) {
        bool skip;
        buffer_set(&scanner->value, scanner->entry.value);
        CHECK(visit_cached(scanner, &skip, err));
        CHECK(skip ? FACET_OK : visit_stored(scanner, &skip, err));
        if (!skip) {
            continue;
        }
        if (codec_prefix_end(&scanner->value)) {
            scanner->scan->allowance--;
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
    CHECK(profile_view_pin(reader->view, index->ready, err));
    if (scan->since <= live_from) {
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
