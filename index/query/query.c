#include "index/query/query.h"

#include "base/error.h"
#include "base/memory.h"
#include "index/query/key_finder.h"
#include "index/query/query_private.h"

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
    return query->plan.sure.rows != NULL ? FACET_OK : plan_run(&query->plan, query->root, err);
}

enum facet_code query_most_rows(struct query *query, uint64_t *count, struct facet_error *err)
{
    CHECK(prepare(query, err));
    CHECK(plan_list_rows(&query->plan, err));
    *count = rowset_count(query->plan.possible.rows);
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
    *matches = plan_set_has(query->plan.possible, number);
    if (*matches && query->plan.has_expired) {
        CHECK(reader_is_live(&query->reader, number, row, matches, err));
    }
    if (!*matches || plan_set_has(query->plan.sure, number)) {
        return FACET_OK;
    }
    query->reader.reads.rows++;
    return test_node(query, query->root, number, row, matches, err);
}

/* Tests every row that the plan left open, so that none is. */
static enum facet_code test_open_rows(struct query *query, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct plan *plan = &query->plan;
    struct rowset *open =
        rowset_of(roaring_bitmap_andnot(plan->possible.rows->bits, plan->sure.rows->bits));
    struct key_finder finder = key_finder_open(&query->reader, open);
    struct rowset_cursor cursor = rowset_after(open, 0);
    for (uint32_t number; rowset_next(&cursor, &number);) {
        struct facet_slice row = {0};
        bool matches = false;
        TRY(key_finder_find(&finder, number, &row, err));
        TRY(row.data == NULL ? FACET_OK : query_matches(query, number, row, &matches, err));
        if (matches) {
            roaring_bitmap_add(rowset_edit(&plan->sure.rows), number);
        }
    }
    rowset_release(plan->possible.rows);
    plan->possible.rows = rowset_share(plan->sure.rows);
out:
    rowset_release(open);
    return key_finder_close(&finder, rc, err);
}

enum facet_code query_rows(struct query *query, const struct rowset **rows, struct facet_error *err)
{
    CHECK(prepare(query, err));
    CHECK(plan_list_rows(&query->plan, err));
    if (query->plan.sure.rows != query->plan.possible.rows) {
        CHECK(test_open_rows(query, err));
    }
    *rows = query->plan.sure.rows;
    return FACET_OK;
}
