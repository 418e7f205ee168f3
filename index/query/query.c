#include "index/query/query.h"

#include "base/error.h"
#include "base/memory.h"

#include <inttypes.h>

enum {
    /* Every page works the plan out again. Past this many entries that the cache cannot keep, for
     * each row that a page may look at, it is cheaper for the pages together to test the rows. */
    INDEX_ENTRIES_A_PAGE_ROW = 10,
    /* Up to this far ahead, stepping a cursor is quicker than seeking. */
    MAX_STEPS = 8,
    /* Without snapshots, so many keys are looked up at once: few at first, for a short page. */
    FIRST_KEYS = 32,
    MOST_KEYS = 2048,
};

struct query {
    struct arena arena, scratch;
    struct query_node *root;
    struct reader reader;
    struct plan plan;
};

enum facet_code query_open(const struct profile_view *view, const struct profile_table *table,
                           struct index_bitmaps *bitmaps, struct facet_slice text, struct args args,
                           struct query **query, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct query *opened = memory_zeroed(1, sizeof(*opened));
    opened->reader = (struct reader){.view = view, .table = table, .bitmaps = bitmaps};
    opened->plan =
        (struct plan){.reader = &opened->reader, .arena = &opened->arena, .allowance = INT64_MAX};
    TRY(query_parse(text, args, &opened->arena, &opened->root, err));
    TRY(query_bind(opened->root, view, table, &opened->arena, err));
out:
    *query = rc == FACET_OK ? opened : NULL;
    if (rc != FACET_OK) {
        query_close(opened);
    }
    return rc;
}

void query_close(struct query *query)
{
    if (query != NULL) {
        plan_fini(&query->plan, query->root);
        reader_fini(&query->reader);
        arena_fini(&query->scratch);
        arena_fini(&query->arena);
        free(query);
    }
}

enum facet_code query_check_select(const struct query *query, const struct profile_select *select,
                                   struct facet_error *err)
{
    for (size_t i = 0; i < select->column_count + select->prefix_count; i++) {
        struct facet_slice name, qualifier;
        const struct profile_family *family;
        slice_split(i < select->column_count ? select->columns[i]
                                             : select->prefixes[i - select->column_count],
                    ':', &name, &qualifier);
        CHECK(profile_table_family(query->reader.table, name, &family, err));
    }
    return FACET_OK;
}

struct reader *query_reader(struct query *query)
{
    return &query->reader;
}

const struct query_step *query_steps(const struct query *query, size_t *count)
{
    *count = query->plan.step_count;
    return query->plan.steps;
}

bool query_is_empty(const struct query *query)
{
    return query->root->kind == QUERY_AND && query->root->first == NULL;
}

static enum facet_code prepare(struct query *query, struct facet_error *err)
{
    return query->plan.sure != NULL ? FACET_OK : plan_run(&query->plan, query->root, err);
}

enum facet_code query_most_rows(struct query *query, uint64_t *count, struct facet_error *err)
{
    CHECK(prepare(query, err));
    *count = rowset_count(query->plan.possible);
    return FACET_OK;
}

static enum facet_code test_node(struct query *query, const struct query_node *node,
                                 uint32_t number, struct facet_slice row, bool *holds,
                                 struct facet_error *err)
{
    if (node->kind == QUERY_TERM && node->term->rows != NULL) {
        *holds = rowset_has(node->term->rows, number);
        return FACET_OK;
    }
    if (node->kind == QUERY_TERM) {
        arena_reset(&query->scratch);
        return query_term_test(node->term, query->reader.view, query->reader.table, row,
                               &query->scratch, holds, err);
    }
    bool decisive = node->kind == QUERY_OR;
    *holds = !decisive;
    for (const struct query_node *operand = node->first; operand != NULL && *holds != decisive;
         operand = operand->next) {
        CHECK(test_node(query, operand, number, row, holds, err));
    }
    *holds ^= node->kind == QUERY_NOT;
    return FACET_OK;
}

enum facet_code query_matches(struct query *query, uint32_t number, struct facet_slice row,
                              bool *matches, struct facet_error *err)
{
    CHECK(prepare(query, err));
    *matches = rowset_has(query->plan.sure, number);
    if (*matches || !rowset_has(query->plan.possible, number)) {
        return FACET_OK;
    }
    query->reader.reads.rows++;
    return test_node(query, query->root, number, row, matches, err);
}

/* Finds the keys of ascending row numbers. */
struct key_finder {
    struct profile_cursor cursor;
    struct buffer target;
    uint32_t at;

    /* Without snapshots they are looked up instead, a stretch of the set at a time. */
    const struct reader *reader;
    const struct rowset *set;
    struct arena arena;
    struct facet_slice *keys;
    size_t next, count;
};

/* It must be asked for each number of the set in turn, from any on. */
static struct key_finder key_finder_open(const struct query *query, const struct rowset *set)
{
    const struct reader *reader = &query->reader;
    struct engine_range all = {0};
    return (struct key_finder){.cursor =
                                   profile_cursor_open(reader->view, reader->table->numbers, &all),
                               .reader = reader,
                               .set = set};
}

static enum facet_code key_finder_close(struct key_finder *finder, enum facet_code rc,
                                        struct facet_error *err)
{
    buffer_fini(&finder->target);
    arena_fini(&finder->arena);
    return profile_cursor_close(&finder->cursor, rc, err);
}

static enum facet_code look_up_keys(struct key_finder *finder, uint32_t first,
                                    struct facet_error *err)
{
    const struct profile_view *view = finder->reader->view;
    const struct profile_table *table = finder->reader->table;
    size_t most = finder->count == 0 ? FIRST_KEYS : finder->count * 4;
    most = most < MOST_KEYS ? most : MOST_KEYS;
    arena_reset(&finder->arena);
    struct facet_slice *keys = finder->keys = ARENA_NEW(&finder->arena, struct facet_slice, most);
    finder->next = finder->count = 0;
    struct rowset_cursor cursor = rowset_after(finder->set, first - 1);
    for (uint32_t number; finder->count < most && rowset_next(&cursor, &number);) {
        number = htobe32(number);
        keys[finder->count++] = arena_copy(&finder->arena, slice_make(&number, sizeof(number)));
    }
    profile_view_expect(view, table->numbers, keys, finder->count);
    for (size_t i = 0; i < finder->count; i++) {
        CHECK(profile_view_get(view, table->numbers, (struct engine_key){.row = keys[i]},
                               &finder->arena, &keys[i], err));
    }
    profile_view_expect(view, table->rows, keys, finder->count);
    return FACET_OK;
}

/* Without snapshots the row may have gone since an index listed it: then its pointer is NULL. */
static enum facet_code find_key(struct key_finder *finder, uint32_t number, struct facet_slice *row,
                                struct facet_error *err)
{
    if (!profile_view_has(finder->reader->view, ENGINE_SNAPSHOTS)) {
        CHECK(finder->next < finder->count ? FACET_OK : look_up_keys(finder, number, err));
        *row = finder->keys[finder->next++];
        return FACET_OK;
    }
    if (number - finder->at > MAX_STEPS) {
        finder->target.size = 0;
        codec_put_u32(&finder->target, number);
        profile_cursor_seek(&finder->cursor,
                            (struct engine_key){.row = buffer_slice(&finder->target)});
    }
    struct engine_entry entry;
    while (finder->at < number && profile_cursor_next(&finder->cursor, &entry)) {
        finder->at = decode_u32(&(struct decoder){.rest = entry.row});
        *row = entry.value;
    }
    if (finder->at == number) {
        return FACET_OK;
    }
    CHECK(profile_cursor_close(&finder->cursor, FACET_OK, err));
    return error_set(err, FACET_CORRUPT,
                     "an index lists row number %" PRIu32 ", which no row has; verify the indexes",
                     number);
}

/* Tests every row that the plan left open, so that none is. */
static enum facet_code test_open_rows(struct query *query, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct plan *plan = &query->plan;
    struct rowset *open = rowset_of(roaring_bitmap_andnot(plan->possible->bits, plan->sure->bits));
    struct key_finder finder = key_finder_open(query, open);
    struct rowset_cursor cursor = rowset_after(open, 0);
    for (uint32_t number; rowset_next(&cursor, &number);) {
        struct facet_slice row = {0};
        bool matches = false;
        TRY(find_key(&finder, number, &row, err));
        TRY(row.data == NULL ? FACET_OK : query_matches(query, number, row, &matches, err));
        if (matches) {
            roaring_bitmap_add(rowset_edit(&plan->sure), number);
        }
    }
    rowset_release(plan->possible);
    plan->possible = rowset_share(plan->sure);
out:
    rowset_release(open);
    return key_finder_close(&finder, rc, err);
}

enum facet_code query_rows(struct query *query, const struct rowset **rows, struct facet_error *err)
{
    CHECK(prepare(query, err));
    if (query->plan.sure != query->plan.possible) {
        CHECK(test_open_rows(query, err));
    }
    *rows = query->plan.sure;
    return FACET_OK;
}

/* Sets *paused if the walk must resume with this row. */
static enum facet_code offer_row(struct query *query, struct query_walk *walk, uint32_t number,
                                 struct facet_slice row, bool *paused, struct facet_error *err)
{
    *paused = walk->work <= 0;
    if (*paused) {
        return FACET_OK;
    }
    walk->work--;
    bool matches;
    CHECK(query_matches(query, number, row, &matches, err));
    return matches ? walk->visit(walk, row, err) : FACET_OK;
}

/* The position is the number to resume with. */
static enum facet_code walk_numbers(struct query *query, struct query_walk *walk,
                                    struct facet_slice from, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct decoder position = {.rest = from};
    uint32_t first = from.size == 0 ? 1 : decode_u32(&position);
    if (!decode_done(&position) || first == 0) {
        return error_set(err, FACET_INVALID, "the cursor is not from this query");
    }
    struct key_finder finder = key_finder_open(query, query->plan.possible);
    struct rowset_cursor cursor = rowset_after(query->plan.possible, first - 1);
    bool paused = false;
    uint32_t number = 0;
    while (!paused && rowset_next(&cursor, &number)) {
        struct facet_slice row = {0};
        TRY(find_key(&finder, number, &row, err));
        TRY(row.data == NULL ? FACET_OK : offer_row(query, walk, number, row, &paused, err));
    }
    if (paused) {
        finder.target.size = 0;
        codec_put_u32(&finder.target, number);
        walk->position = arena_copy(&query->arena, buffer_slice(&finder.target));
    }
out:
    return key_finder_close(&finder, rc, err);
}

/* The position is the key to resume with. */
static enum facet_code walk_keys(struct query *query, struct query_walk *walk,
                                 struct facet_slice from, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct engine_range range = {.start.row =
                                     slice_compare(from, walk->start) > 0 ? from : walk->start,
                                 .stop.row = walk->stop};
    if (walk->stop.size > 0 && slice_compare(range.start.row, walk->stop) >= 0) {
        return FACET_OK;
    }
    struct profile_cursor cursor =
        profile_cursor_open(query->reader.view, query->reader.table->rows, &range);
    struct engine_entry entry;
    bool paused = false;
    while (!paused && profile_cursor_next(&cursor, &entry)) {
        struct profile_row record;
        query->reader.reads.entries++;
        TRY(record_row(entry.value, &record, err));
        TRY(offer_row(query, walk, record.number, entry.row, &paused, err));
    }
    if (paused) {
        walk->position = arena_copy(&query->arena, entry.row);
    }
out:
    return profile_cursor_close(&cursor, rc, err);
}

enum facet_code query_walk(struct query *query, struct query_walk *walk, struct facet_error *err)
{
    /* Without cached bitmaps, the list of rows to test would be read for every page. */
    if (walk->work != INT64_MAX && profile_view_has(query->reader.view, ENGINE_ORDERED_COMMITS)) {
        query->plan.allowance = walk->work * INDEX_ENTRIES_A_PAGE_ROW;
    }
    CHECK(prepare(query, err));
    struct facet_slice from = walk->position;
    walk->position = SLICE_EMPTY;
    return walk->start.size > 0 || walk->stop.size > 0 ? walk_keys(query, walk, from, err)
                                                       : walk_numbers(query, walk, from, err);
}
