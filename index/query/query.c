#include "index/query/query.h"

#include "base/error.h"
#include "base/memory.h"
#include "index/query/join.h"
#include "index/query/match.h"
#include "index/query/query_private.h"
#include "index/query/rows/key_finder.h"
#include "profile/journal.h"

struct query *query_new(const struct profile_view *view, const struct profile_table *table,
                        struct index_bitmaps *bitmaps, struct profile_as_of *as_of)
{
    struct query *query = memory_zeroed(1, sizeof(*query));
    query->reader = (struct reader){view, table, bitmaps, .as_of = as_of};
    query->use = &query->own_use;
    query->plan =
        (struct plan){.reader = &query->reader, .arena = &query->arena, .allowance = INT64_MAX};
    return query;
}

enum facet_code query_open(const struct profile_view *view, const struct profile_table *table,
                           struct index_bitmaps *bitmaps, struct facet_slice text, struct args args,
                           struct query **query, struct facet_error *err)
{
    return query_open_with(view, table, bitmaps, &(struct query_text){.query = text, .args = args},
                           NULL, query, err);
}

enum facet_code query_open_with(const struct profile_view *view, const struct profile_table *table,
                                struct index_bitmaps *bitmaps, const struct query_text *text,
                                struct profile_as_of *as_of, struct query **query,
                                struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct query *opened = query_new(view, table, bitmaps, as_of);
    struct query_tree tree;
    opened->text = *text;
    TRY(query_parse(text, &opened->arena, &tree, err));
    TRY(query_bind(opened, &tree, err));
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
        joins_close(query->joins);
        reader_fini(&query->reader);
        arena_fini(&query->scratch);
        arena_fini(&query->arena);
        free(query);
    }
}

typedef void (*step_visitor)(void *context, struct query_term *step);

static void visit_steps(struct query_term *first, step_visitor visit, void *context)
{
    for (struct query_term *step = first; step != NULL; step = step->then) {
        visit(context, step);
    }
}

static void visit_tree(const struct query_node *node, step_visitor visit, void *context)
{
    for (; node != NULL; node = node->next) {
        visit_steps(node->term, visit, context);
        visit_tree(node->first, visit, context);
    }
}

static void count_ages_afresh(void *reader, struct query_term *step)
{
    query_bind_window(step, reader);
}

void query_move(struct query *query, const struct profile_view *view)
{
    struct reader *reader = &query->reader;
    plan_fini(&query->plan, query->root);
    query->plan.allowance = INT64_MAX;
    reader_fini(reader);
    *reader = (struct reader){view, reader->table, reader->bitmaps, .as_of = reader->as_of};
    visit_steps(query->steps, count_ages_afresh, reader);
    visit_tree(query->root, count_ages_afresh, reader);
    joins_move(query->joins, view);
}

struct query_term *query_first_step(const struct query *query)
{
    return query->steps;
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

size_t query_segment_depth(const struct query *query)
{
    return query->use->depth;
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

struct row_test {
    struct query *query;
    uint32_t number; /* 0 if the plan's sets are not to be asked. */
    struct facet_slice row;
};

static enum facet_code test_term(void *context, const struct query_term *term, bool *holds,
                                 struct facet_error *err)
{
    const struct row_test *test = context;
    struct query *query = test->query;
    if (term->rows != NULL && test->number != 0) {
        *holds = rowset_has(term->rows, test->number) != term->rows_fail;
        return FACET_OK;
    }
    arena_reset(&query->scratch);
    return query_term_test(term, &query->reader, test->row, &query->scratch, holds, err);
}

enum facet_code query_test_row(struct query *query, struct facet_slice row, bool *matches,
                               struct facet_error *err)
{
    struct row_test test = {query, 0, row};
    query->reader.reads.rows++;
    CHECK(query_node_test(query->root, test_term, &test, matches, err));
    if (!*matches || !query->needs_life) {
        return FACET_OK;
    }
    CHECK(query->life != NULL ? FACET_OK : query_bind_life(query, err));
    return query_node_test(query->life, test_term, &test, matches, err);
}

/* The plan's sets are as of the view's pin, and a row's cells as of now. One that has changed in
 * between might match in both states and in no mixture, so it is judged by its cells alone. */
static enum facet_code judge_if_changed(struct query *query, struct facet_slice row, bool *matches,
                                        struct facet_error *err)
{
    const struct reader *reader = &query->reader;
    bool changed = false;
    if (profile_view_has(reader->view, ENGINE_JOURNALS)) {
        CHECK(profile_view_is_past_pin(reader->view, reader->table, row, &changed, err));
    }
    return changed ? query_test_row(query, row, matches, err) : FACET_OK;
}

enum facet_code query_matches(struct query *query, uint32_t number, struct facet_slice row,
                              bool *matches, struct facet_error *err)
{
    CHECK(prepare(query, err));
    *matches = plan_set_has(query->plan.possible, number);
    if (*matches && query->plan.has_expired) {
        CHECK(reader_is_live(&query->reader, number, row, matches, err));
    }
    if (!*matches) {
        return FACET_OK;
    }
    const struct plan_set sure = query->plan.sure;
    if (!plan_set_has(sure, number)) {
        query->reader.reads.rows++;
        CHECK(query_node_test(query->root, test_term, &(struct row_test){query, number, row},
                              matches, err));
    } else if (!sure.inverted || query_is_empty(query)) {
        return FACET_OK; /* But a row may be missing from an inverted set only because it is new. */
    }
    return judge_if_changed(query, row, matches, err);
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

enum facet_code query_audience(struct query *query, const struct rowset **rows,
                               struct facet_error *err)
{
    *rows = NULL;
    return query_is_empty(query) ? FACET_OK : query_rows(query, rows, err);
}

void query_explain_report(struct query *query, struct facet_slice what, bool by_index)
{
    *ARENA_PUSH(&query->arena, query->plan.steps, query->plan.step_count) =
        (struct query_step){.what = what, .how = by_index ? "index" : "rows", .rows = -1};
}
