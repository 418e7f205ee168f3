#include "index/query/top.h"

#include "base/error.h"
#include "index/query/row_values.h"

#include <stdlib.h>

struct contender {
    struct buffer value; /* Encoded. */
    uint64_t rows;
};

/* Gathers up to twice the limit, then keeps the better half. */
struct ranking {
    const struct rowset *among; /* NULL: all rows. */
    struct contender *contenders;
    size_t count, limit;
    uint64_t to_beat, distinct;
};

static int order_contenders(const void *first, const void *second)
{
    const struct contender *a = first, *b = second;
    if (a->rows != b->rows) {
        return a->rows > b->rows ? -1 : 1;
    }
    return slice_compare(buffer_slice(&a->value), buffer_slice(&b->value));
}

static void keep_best(struct ranking *ranking)
{
    qsort(ranking->contenders, ranking->count, sizeof(struct contender), order_contenders);
    if (ranking->count >= ranking->limit) {
        ranking->count = ranking->limit;
        ranking->to_beat = ranking->contenders[ranking->limit - 1].rows;
    }
}

static uint64_t count_among(const struct rowset *among, const struct value_rows *rows)
{
    if (rows->many != NULL) {
        return among == NULL ? rowset_count(rows->many)
                             : roaring_bitmap_and_cardinality(among->bits, rows->many->bits);
    }
    uint64_t count = 0;
    for (size_t i = 0; i < rows->few_count; i++) {
        count += among == NULL || rowset_has(among, rows->few[i]);
    }
    return count;
}

/* Values come in ascending order, so a later one loses a tie. */
static void rank_value(void *context, const struct value_rows *rows)
{
    struct ranking *ranking = context;
    uint64_t count = count_among(ranking->among, rows);
    ranking->distinct += count > 0;
    if (count > ranking->to_beat) {
        struct contender *contender = &ranking->contenders[ranking->count++];
        buffer_set(&contender->value, rows->value);
        contender->rows = count;
    }
    if (ranking->count == 2 * ranking->limit) {
        keep_best(ranking);
    }
}

static void list_best(struct ranking *ranking, enum index_type type, struct arena *arena,
                      struct query_top *top)
{
    keep_best(ranking);
    *top = (struct query_top){ARENA_NEW(arena, struct top_value, ranking->count), ranking->count,
                              ranking->distinct};
    for (size_t i = 0; i < ranking->count; i++) {
        const struct contender *best = &ranking->contenders[i];
        top->values[i] =
            (struct top_value){index_text(type, buffer_slice(&best->value), arena), best->rows};
    }
}

enum facet_code query_top(struct query *query, struct facet_slice index, uint64_t limit,
                          struct arena *arena, struct query_top *top, struct facet_error *err)
{
    struct reader *reader = query_reader(query);
    struct ranking ranking = {.limit = limit};
    struct value_scan scan = {
        .since = INT64_MIN, .allowance = INT64_MAX, .visit = rank_value, .context = &ranking};
    if (limit == 0) {
        return error_set(err, FACET_INVALID, "the limit must be at least 1");
    }
    CHECK(limit_check("the number of values asked for", limit, "max_top_values", MAX_TOP_VALUES,
                      err));
    CHECK(query_find_index(reader->table, index, &scan.index, err));
    CHECK(index_require_ready(scan.index, err));
    if (!query_is_empty(query)) {
        CHECK(query_rows(query, &ranking.among, err));
    }
    ranking.contenders = ARENA_NEW(arena, struct contender, 2 * limit);
    enum facet_code rc = reader_scan_values(reader, &scan, err);
    if (rc == FACET_OK) {
        list_best(&ranking, scan.index->type, arena, top);
    }
    for (size_t i = 0; i < 2 * limit; i++) {
        buffer_fini(&ranking.contenders[i].value);
    }
    return rc;
}
