/* A filter that depends on a row's cells reads ahead for them. The verdict is then known before the
 * first cell goes out, however many pages the row takes. */
#include "base/error.h"
#include "profile/filter/judge.h"

/* A reading of the row that ends at the first cell it is looking for. */
struct search {
    const struct filter_node *node;
    bool any_cell, found;
};

typedef enum facet_code (*cell_test)(void *search, const struct profile_cell *cell,
                                     struct profile_progress *progress,
                                     enum profile_verdict *verdict, struct facet_error *err);

static enum facet_code read_ahead(const struct row_trial *trial, struct profile_select select,
                                  cell_test test, bool needs_values, struct search *search,
                                  struct facet_error *err)
{
    struct profile_filter filter = {.cell = test, .context = search, .needs_values = needs_values};
    struct profile_page page = profile_page_whole(trial->scratch, NULL, NULL);
    select.filter = &filter;
    return profile_get(trial->view, trial->table, trial->row, &select, &page, err);
}

static enum profile_verdict note_cell(struct search *search, bool found)
{
    search->any_cell = true;
    search->found = found;
    return found ? PROFILE_STOP : PROFILE_SKIP;
}

static enum facet_code find_any(void *search, const struct profile_cell *cell,
                                struct profile_progress *progress, enum profile_verdict *verdict,
                                struct facet_error *err)
{
    (void)cell, (void)progress, (void)err;
    *verdict = note_cell(search, true);
    return FACET_OK;
}

static enum facet_code find_match(void *context, const struct profile_cell *cell,
                                  struct profile_progress *progress, enum profile_verdict *verdict,
                                  struct facet_error *err)
{
    (void)progress;
    struct search *search = context;
    bool passes = false;
    CHECK(comparator_test(&search->node->comparator, cell->value, &passes, err));
    *verdict = note_cell(search, passes);
    return FACET_OK;
}

static enum facet_code find_failure(void *context, const struct profile_cell *cell,
                                    struct profile_progress *progress,
                                    enum profile_verdict *verdict, struct facet_error *err)
{
    struct search *search = context;
    struct cell_ruling ruling;
    CHECK(filter_judge_cell(search->node, cell, progress, &ruling, err));
    *verdict = note_cell(search, ruling.outcome != FILTER_PASSES);
    return FACET_OK;
}

static bool is_selected(const struct profile_select *select, struct facet_slice family,
                        struct facet_slice column)
{
    bool selected = select->column_count == 0 && select->prefix_count == 0;
    for (size_t i = 0; i < select->column_count && !selected; i++) {
        selected =
            slice_equal(select->columns[i], family) || slice_equal(select->columns[i], column);
    }
    for (size_t i = 0; i < select->prefix_count && !selected; i++) {
        selected = slice_starts_with(column, select->prefixes[i]);
    }
    return selected;
}

/* As in HBase, a column that the read does not select counts as missing. */
static enum facet_code test_column(const struct filter_node *node, const struct row_trial *trial,
                                   bool *passes, struct facet_error *err)
{
    const struct profile_family *family = NULL;
    CHECK(profile_table_family(trial->table, node->texts[0], &family, err));
    struct facet_slice column = arena_join(
        trial->scratch, arena_join(trial->scratch, family->name, SLICE(":")), node->texts[1]);
    bool fails_if_missing = node->flags[0], newest_only = node->flag_count == 0 || node->flags[1];
    struct search search = {.node = node};
    if (is_selected(trial->select, family->name, column)) {
        struct profile_select select = {.columns = &column,
                                        .column_count = 1,
                                        .min_time = trial->select->min_time,
                                        .max_time = trial->select->max_time,
                                        .versions = newest_only ? 1 : PROFILE_UNLIMITED_VERSIONS};
        CHECK(read_ahead(trial, select, find_match, true, &search, err));
    }
    *passes = search.any_cell ? search.found : !fails_if_missing;
    return FACET_OK;
}

static enum facet_code test_key(struct filter_node *node, struct comparator comparator,
                                const struct row_trial *trial, struct facet_error *err)
{
    bool passes = false;
    CHECK(comparator_test(&comparator, trial->row, &passes, err));
    if (!passes) {
        bool last = comparator_fails_beyond(&comparator, trial->row, trial->reverse);
        node->this_row = last ? FILTER_ENDS_READ : FILTER_ENDS_ROW;
    }
    return FACET_OK;
}

static enum facet_code judge_list(struct filter_node *node, const struct row_trial *trial,
                                  struct facet_error *err)
{
    bool all = node->kind == FILTER_AND;
    node->this_row = all ? FILTER_PASSES : FILTER_ENDS_READ;
    for (struct filter_node *part = node->first; part != NULL; part = part->next) {
        /* Once an AND has failed, a part matters only if it might end the read. */
        bool reads_ahead = part->kind == FILTER_SINGLE_COLUMN_VALUE || part->kind == FILTER_SKIP;
        if (all && node->this_row != FILTER_PASSES && reads_ahead) {
            continue;
        }
        CHECK(filter_judge_row(part, trial, err));
        if (all ? part->this_row < node->this_row : part->this_row > node->this_row) {
            node->this_row = part->this_row;
        }
    }
    return FACET_OK;
}

static bool looks_at_values(const struct filter_node *node)
{
    bool looks = node->kind == FILTER_VALUE || node->kind == FILTER_COLUMN_VALUE;
    for (const struct filter_node *part = node->first; part != NULL; part = part->next) {
        looks |= looks_at_values(part);
    }
    return looks;
}

static enum facet_code judge_wrapper(struct filter_node *node, const struct row_trial *trial,
                                     struct facet_error *err)
{
    struct search search = {.node = node->first};
    CHECK(filter_judge_row(node->first, trial, err));
    node->this_row = node->first->this_row;
    if (node->kind == FILTER_SKIP && node->this_row == FILTER_PASSES) {
        CHECK(read_ahead(trial, *trial->select, find_failure, looks_at_values(node), &search, err));
        node->this_row = search.found ? FILTER_ENDS_ROW : FILTER_PASSES;
    } else if (node->kind == FILTER_WHILE && node->this_row == FILTER_ENDS_ROW) {
        /* A row with nothing to show, such as one that has expired, must not end the read. */
        CHECK(read_ahead(trial, *trial->select, find_any, false, &search, err));
        node->this_row = search.found ? FILTER_ENDS_READ : FILTER_ENDS_ROW;
    }
    return FACET_OK;
}

enum facet_code filter_judge_row(struct filter_node *node, const struct row_trial *trial,
                                 struct facet_error *err)
{
    unsigned until_stop = COMPARE_EQUAL | (trial->reverse ? COMPARE_GREATER : COMPARE_LESS);
    bool passes = true;
    node->this_row = FILTER_PASSES;
    switch (node->kind) {
    case FILTER_AND:
    case FILTER_OR:
        return judge_list(node, trial, err);
    case FILTER_SKIP:
    case FILTER_WHILE:
        return judge_wrapper(node, trial, err);
    case FILTER_ROW:
        return test_key(node, node->comparator, trial, err);
    case FILTER_PREFIX:
        return test_key(node, (struct comparator){COMPARE_EQUAL, node->texts[0], .prefix = true},
                        trial, err);
    case FILTER_INCLUSIVE_STOP:
        return test_key(node, (struct comparator){until_stop, .operand = node->texts[0]}, trial,
                        err);
    case FILTER_PAGE:
        passes = trial->rows_returned < (uint64_t)node->numbers[0];
        node->this_row = passes ? FILTER_PASSES : FILTER_ENDS_READ;
        return FACET_OK;
    case FILTER_SINGLE_COLUMN_VALUE:
        CHECK(test_column(node, trial, &passes, err));
        node->this_row = passes ? FILTER_PASSES : FILTER_ENDS_ROW;
        return FACET_OK;
    default:
        return FACET_OK;
    }
}
