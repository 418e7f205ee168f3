#include "profile/filter/filter.h"

#include "base/error.h"
#include "base/memory.h"
#include "profile/filter/judge.h"

struct filter {
    struct profile_filter callbacks;
    struct filter_tree tree;
    struct profile_select select; /* What the filter is shown. */
    uint64_t versions;            /* The most for one column to return. */
    bool reverse;
    struct arena scratch;
};

static const enum profile_verdict verdicts[] = {
    [FILTER_ENDS_READ] = PROFILE_STOP,
    [FILTER_ENDS_ROW] = PROFILE_SKIP_ROW,
    [FILTER_FAILS] = PROFILE_SKIP,
    [FILTER_PASSES] = PROFILE_KEEP,
};

static enum facet_code on_row(void *context, const struct profile_view *view,
                              const struct profile_table *table, struct facet_slice row,
                              const struct profile_progress *progress,
                              enum profile_verdict *verdict, struct facet_error *err)
{
    struct filter *filter = context;
    arena_reset(&filter->scratch);
    struct row_trial trial = {.view = view,
                              .table = table,
                              .row = row,
                              .rows_returned = progress->rows,
                              .reverse = filter->reverse,
                              .select = &filter->select,
                              .scratch = &filter->scratch};
    CHECK(filter_judge_row(filter->tree.root, &trial, err));
    *verdict = verdicts[filter->tree.root->this_row];
    return FACET_OK;
}

static enum facet_code on_cell(void *context, const struct profile_cell *cell,
                               struct profile_progress *progress, enum profile_verdict *verdict,
                               struct facet_error *err)
{
    const struct filter *filter = context;
    uint64_t *returned = &progress->tallies[0], *column = returned + 1;
    if (*column != progress->columns) {
        *column = progress->columns;
        *returned = 0;
    }
    struct cell_ruling ruling = {.outcome = FILTER_FAILS};
    if (*returned < filter->versions) {
        CHECK(filter_judge_cell(filter->tree.root, cell, progress, &ruling, err));
    }
    bool kept = ruling.outcome == FILTER_PASSES;
    *returned += kept;
    *verdict = kept ? ruling.kept : verdicts[ruling.outcome];
    return FACET_OK;
}

/* Spares the scan the rows that a filter on keys is bound to fail. */
static void narrow(const struct filter_node *node, struct profile_rows *rows, struct arena *arena)
{
    const struct comparator *test = &node->comparator;
    if (node->kind == FILTER_AND) {
        for (const struct filter_node *part = node->first; part != NULL; part = part->next) {
            narrow(part, rows, arena);
        }
    } else if (node->kind == FILTER_PREFIX) {
        profile_rows_narrow(rows, node->texts[0], arena);
    } else if (node->kind == FILTER_ROW && test->pattern == NULL) {
        if (test->prefix && test->passing == COMPARE_EQUAL) {
            profile_rows_narrow(rows, test->operand, arena);
        }
        if ((test->passing & COMPARE_LESS) == 0 && slice_compare(test->operand, rows->low) > 0) {
            rows->low = test->operand;
        }
        if ((test->passing & COMPARE_GREATER) == 0 && !test->prefix) {
            struct facet_slice high = arena_join(arena, test->operand, SLICE("\0"));
            bool tighter = rows->high.size == 0 || slice_compare(high, rows->high) < 0;
            rows->high = tighter ? high : rows->high;
        }
    }
}

enum facet_code filter_open(struct facet_slice text, struct args args,
                            struct profile_select *select, struct profile_rows *rows,
                            struct filter **opened, struct facet_error *err)
{
    struct filter *filter = memory_zeroed(1, sizeof(*filter));
    struct filter_tree *tree = &filter->tree;
    enum facet_code rc = filter_parse(text, args, tree, err);
    if (rc != FACET_OK || tree->root == NULL) {
        filter_close(filter);
        *opened = NULL;
        return rc;
    }
    /* A WHILE has to see the rows that its neighbours fail. */
    if (rows != NULL && !filter_tree_has(tree, FILTER_WHILE)) {
        narrow(tree->root, rows, &tree->arena);
    }
    filter->reverse = rows != NULL && rows->reverse;
    /* Asking for a time is asking for older versions, so the limit then counts those that pass. */
    filter->versions = (uint64_t)select->versions;
    if (filter_tree_has(tree, FILTER_TIMESTAMPS)) {
        select->versions = PROFILE_UNLIMITED_VERSIONS;
    }
    filter->select = *select;
    filter->callbacks = (struct profile_filter){
        .row = on_row,
        .cell = on_cell,
        .context = filter,
        .needs_values =
            filter_tree_has(tree, FILTER_VALUE) || filter_tree_has(tree, FILTER_COLUMN_VALUE),
    };
    select->filter = &filter->callbacks;
    *opened = filter;
    return FACET_OK;
}

void filter_close(struct filter *filter)
{
    if (filter != NULL) {
        filter_tree_fini(&filter->tree);
        arena_fini(&filter->scratch);
        free(filter);
    }
}
