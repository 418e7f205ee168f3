/* A pass over a query's rows, at a cost that follows the rows wanted and not the indexes' size.
 *
 * Whether reading an index or testing rows is cheaper shows only by doing it. So a walk that may be
 * short does both in turns, with four times the effort in each, until either is through. A page
 * whose plan was dear leaves the rows that it found in a memo, and later pages only test those. */
#include "base/error.h"
#include "index/query/rows/key_finder.h"
#include "index/query/walker.h"

#include <sodium.h>
#include <xxhash.h>

enum {
    FIRST_TURN_ROWS = 32,
    TURN_GROWTH = 4,
    MAX_LISTED_ROWS = 32768,
    ROWS_A_SEEK = 16, /* Passing so many in order costs about as much as seeking one. */
};

/* Starts the position of a walk that chose to go by key. No row has this number. */
#define CHOSE_KEYS SLICE("\0\0\0\0")

bool walker_wants(const struct walker *walker, struct facet_slice row)
{
    const struct query_walk *walk = walker->walk;
    return (walk->sample == NULL || sample_has(walk->sample, row)) &&
           (walk->start.size == 0 || slice_compare(row, walk->start) >= 0) &&
           (walk->stop.size == 0 || slice_compare(row, walk->stop) < 0);
}

enum facet_code walker_offer(struct walker *walker, uint32_t number, struct facet_slice row,
                             struct facet_error *err)
{
    bool matches = false, ordered = false;
    walker->walk->work--;
    walker->turn--;
    if (walker_wants(walker, row)) {
        CHECK(query_matches(walker->query, number, row, &matches, err));
    }
    if (matches && walker->only_unordered) {
        CHECK(walker_is_ordered(walker, row, &ordered, err));
    }
    if (!matches || ordered) {
        return FACET_OK;
    }
    walker->visited++;
    return walker->walk->visit(walker->walk, row, err);
}

/* Sets *next if it pauses. */
static enum facet_code walk_set(struct walker *walker, const struct rowset *set, uint32_t first,
                                uint32_t *next, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct key_finder finder = key_finder_open(&walker->query->reader, set);
    finder.stale = walker->memo.bytes.size > 0;
    struct rowset_cursor cursor = rowset_after(set, first - 1);
    for (uint32_t number; rowset_next(&cursor, &number);) {
        struct facet_slice row;
        if (walker_must_pause(walker)) {
            *next = number;
            break;
        }
        TRY(key_finder_find(&finder, number, &row, err));
        TRY(row.data == NULL ? FACET_OK : walker_offer(walker, number, row, err));
    }
out:
    return key_finder_close(&finder, rc, err);
}

/* The position is the number to resume with. */
enum facet_code walk_numbers(struct walker *walker, struct facet_slice from,
                             struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct query *query = walker->query;
    const struct plan_set *possible = &query->plan.possible;
    struct rowset *listed = NULL;
    struct decoder position = {.rest = from};
    uint32_t next = from.size == 0 ? 1 : decode_u32(&position), none;
    if (!decode_done(&position) || next == 0) {
        return error_set(err, FACET_INVALID, "the cursor is not from this query");
    }
    if (possible->inverted && rowset_count(possible->rows) > 0) {
        TRY(reader_stored_rows(&query->reader, 1, UINT64_MAX, &listed, &none, err));
        plan_narrow(&query->plan, (struct plan_set){rowset_share(listed), false});
    }
    /* If any row may match, they are listed only as far as the walk gets. */
    for (uint64_t count = FIRST_TURN_ROWS; next != 0 && !walker_must_pause(walker);
         count *= count < MAX_LISTED_ROWS ? TURN_GROWTH : 1) {
        uint32_t first = next;
        next = 0;
        if (possible->inverted) {
            rowset_release(listed);
            TRY(reader_stored_rows(&query->reader, first, count, &listed, &next, err));
        }
        TRY(walk_set(walker, possible->inverted ? listed : possible->rows, first, &next, err));
    }
    next = htobe32(next);
    walker->walk->position =
        next == 0 ? SLICE_EMPTY : arena_copy(&query->arena, slice_make(&next, sizeof(next)));
out:
    rowset_release(listed);
    return rc;
}

/* The position is the key to resume with. */
enum facet_code walk_keys(struct walker *walker, struct facet_slice from, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct query_walk *walk = walker->walk;
    struct reader *reader = &walker->query->reader;
    struct engine_range range = {.start.row =
                                     slice_compare(from, walk->start) > 0 ? from : walk->start,
                                 .stop.row = walk->stop};
    walk->position = SLICE_EMPTY;
    if (walk->stop.size > 0 && slice_compare(range.start.row, walk->stop) >= 0) {
        return FACET_OK;
    }
    struct profile_cursor cursor = profile_cursor_open(reader->view, reader->table->rows, &range);
    for (struct engine_entry entry; profile_cursor_next(&cursor, &entry);) {
        struct profile_row record;
        reader->reads.entries++;
        if (walker_must_pause(walker)) {
            walk->position = arena_copy(&walker->query->arena, entry.row);
            break;
        }
        TRY(record_row(entry.value, &record, err));
        TRY(walker_offer(walker, record.number, entry.row, err));
    }
out:
    return profile_cursor_close(&cursor, rc, err);
}

/* Whether so many of the table's rows may match that it is quickest to pass them all. */
static enum facet_code is_dense(struct walker *walker, bool *dense, struct facet_error *err)
{
    const struct reader *reader = &walker->query->reader;
    struct plan_set possible = walker->query->plan.possible;
    struct profile_cursor cursor = profile_cursor_open(reader->view, reader->table->numbers,
                                                       &(struct engine_range){.reverse = true});
    struct engine_entry last;
    uint64_t rows =
        profile_cursor_next(&cursor, &last) ? decode_u32(&(struct decoder){.rest = last.row}) : 0;
    uint64_t listed = rowset_count(possible.rows);
    *dense = possible.inverted ? listed + rows / ROWS_A_SEEK <= rows : listed >= rows / ROWS_A_SEEK;
    return profile_cursor_close(&cursor, FACET_OK, err);
}

void query_walk_back(struct query *query, struct query_walk *walk, struct facet_slice row)
{
    walk->position =
        arena_join(&query->arena, query_walk_is_ranged(walk) ? SLICE_EMPTY : CHOSE_KEYS, row);
}

/* Walks as far as the turn goes. */
static enum facet_code walk_on(struct walker *walker, bool may_choose, struct facet_error *err)
{
    struct query_walk *walk = walker->walk;
    struct facet_slice from = walk->position;
    if (walk->order.index != NULL) {
        return walk_in_order(walker, from, err);
    }
    if (query_walk_is_ranged(walk)) {
        walk->by_key = true;
    } else if (slice_starts_with(from, CHOSE_KEYS)) {
        walk->by_key = true;
        from = slice_after(from, CHOSE_KEYS.size);
    } else if (from.size == 0 && may_choose) {
        CHECK(is_dense(walker, &walk->by_key, err));
    }
    CHECK((walk->by_key ? walk_keys : walk_numbers)(walker, from, err));
    if (walk->by_key && walk->position.size > 0) {
        query_walk_back(walker->query, walk, walk->position);
    }
    return FACET_OK;
}

/* A memo is a byte for `inverted`, and then the rows. Its mark is how many rows its last page
 * gave. */
static void write_memo(struct buffer *out, struct plan_set set)
{
    buffer_add_byte(out, set.inverted);
    rowset_serialize(set.rows, out);
}

static enum facet_code make_plan(struct walker *walker, int64_t allowance, struct facet_error *err)
{
    struct query *query = walker->query;
    struct facet_slice memo = buffer_slice(&walker->memo.bytes);
    plan_fini(&query->plan, query->root);
    query->plan.allowance = allowance;
    CHECK(plan_run(&query->plan, query->root, err));
    walker->spent += allowance - query->plan.allowance;
    if (memo.size > 0) {
        roaring_bitmap_t *bits =
            roaring_bitmap_portable_deserialize_safe(memo.data + 1, memo.size - 1);
        plan_narrow(&query->plan, (struct plan_set){rowset_of(bits), memo.data[0] != 0});
    }
    return FACET_OK;
}

static enum facet_code take_turns(struct walker *walker, struct facet_error *err)
{
    struct query_walk *walk = walker->walk;
    struct plan *plan = &walker->query->plan;
    bool by_key = query_walk_is_ranged(walk), paged = walk->work != INT64_MAX;
    /* Over the network, to test rows is too slow to be the way out of a long index. */
    bool bounded = walk->work < INT64_MAX / ENTRIES_A_PAGE_ROW &&
                   profile_view_has(plan->reader->view, ENGINE_LOCAL_READS);
    int64_t most = bounded ? walk->work * ENTRIES_A_PAGE_ROW : INT64_MAX;
    int64_t rows = INT64_MAX;
    /* In an index's order, the first row that matches may lie anywhere. */
    bool may_be_short = walk->order.index == NULL &&
                        (by_key || (walk->wanted > 0 && walk->wanted < (uint64_t)walk->work));
    if (walker->memo.bytes.size > 0) {
        most = (int64_t)walker->memo.mark; /* Enough for terms that cached bitmaps answer. */
    } else if (may_be_short) {
        rows = FIRST_TURN_ROWS + (by_key ? 0 : (int64_t)walk->wanted);
    }
    for (bool planned = plan->sure.rows != NULL;; rows *= TURN_GROWTH) {
        bool trial = !planned && rows < most / ENTRIES_PER_TEST;
        if (!planned) {
            CHECK(make_plan(walker, trial ? rows * ENTRIES_PER_TEST : most, err));
        }
        if (!paged && !by_key) {
            CHECK(plan_list_rows(plan, err));
        }
        trial = trial && plan->allowance < 0;
        walker->turn = trial ? rows : INT64_MAX;
        CHECK(walk_on(walker,
                      walk->likes_keys && !trial &&
                          profile_view_has(plan->reader->view, ENGINE_LOCAL_READS),
                      err));
        if (!trial || walk->position.size == 0 || walk->work <= 0) {
            return FACET_OK;
        }
    }
}

static uint64_t hash_args(const struct facet_arg *args, size_t count, uint64_t hash)
{
    for (size_t i = 0; i < count; i++) {
        const struct facet_arg *arg = &args[i];
        hash += arg->kind + 1;
        if (arg->kind == FACET_ARG_LIST) {
            hash =
                hash_args(arg->items, arg->count, XXH3_64bits_withSeed("", 0, hash + arg->count));
        } else if (arg->kind == FACET_ARG_INT) {
            hash = XXH3_64bits_withSeed(&arg->integer, sizeof(arg->integer), hash);
        } else if (arg->kind == FACET_ARG_FLOAT) {
            hash = XXH3_64bits_withSeed(&arg->real, sizeof(arg->real), hash);
        } else {
            hash = XXH3_64bits_withSeed(arg->text.data, arg->text.size, hash);
        }
    }
    return hash;
}

/* Part of a memo's name, so that a cursor which is sent with another query finds none. */
static uint64_t hash_question(const struct query *query)
{
    const struct query_text *text = &query->text;
    const struct profile_as_of *as_of = query->reader.as_of;
    uint64_t hash = XXH3_64bits_withSeed(text->query.data, text->query.size,
                                         as_of != NULL ? (uint64_t)as_of->time : INT64_MAX);
    return hash_args(text->args.items, text->args.count, hash);
}

enum facet_code query_walk(struct query *query, struct query_walk *walk, struct facet_error *err)
{
    const struct reader *reader = &query->reader;
    struct walker walker = {.query = query, .walk = walk};
    uint64_t name[] = {walk->memo, reader->table->rows->id, hash_question(query)};
    if (walk->memo != 0) {
        walker.memo = profile_memo_take(reader->view->db, slice_make(name, sizeof(name)));
    }
    enum facet_code rc = take_turns(&walker, err);
    bool goes_on = rc == FACET_OK && walk->position.size > 0 &&
                   (walk->wanted == 0 || (uint64_t)walker.visited < walk->wanted);
    bool dear = query->plan.allowance < 0 || walker.spent > walker.visited * ENTRIES_PER_TEST;
    if (goes_on && (walker.narrowed || (dear && walker.memo.bytes.size == 0))) {
        walker.memo.bytes.size = 0;
        write_memo(&walker.memo.bytes, query->plan.possible);
        /* Random, so that a cursor from another server or from before a restart finds nothing. */
        randombytes_buf(name, sizeof(*name));
        name[0] |= 1;
    }
    walk->memo = goes_on && walker.memo.bytes.size > 0 ? name[0] : 0;
    if (walk->memo != 0) {
        walker.memo.mark = (size_t)walker.visited;
        profile_memo_put(reader->view->db, slice_make(name, sizeof(name)), &walker.memo);
    }
    buffer_fini(&walker.memo.bytes);
    return rc;
}
