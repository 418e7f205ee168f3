#include "base/error.h"
#include "profile/filter/judge.h"

static bool is_column(const struct filter_node *node, const struct profile_cell *cell)
{
    return slice_equal(cell->family->name, node->texts[0]) &&
           slice_equal(cell->qualifier, node->texts[1]);
}

static bool has_prefix(const struct filter_node *node, struct facet_slice qualifier)
{
    for (size_t i = 0; i < node->text_count; i++) {
        if (slice_starts_with(qualifier, node->texts[i])) {
            return true;
        }
    }
    return false;
}

/* An empty bound is open. */
static bool is_in_range(const struct filter_node *node, struct facet_slice qualifier)
{
    struct facet_slice min = node->texts[0], max = node->texts[1];
    return (min.size == 0 || slice_compare(min, qualifier) < (int)node->flags[0]) &&
           (max.size == 0 || slice_compare(qualifier, max) < (int)node->flags[1]);
}

static bool has_time(const struct filter_node *node, int64_t time)
{
    for (size_t i = 0; i < node->number_count; i++) {
        if (node->numbers[i] == time) {
            return true;
        }
    }
    return false;
}

/* For the filters that look at nothing but the cell. */
static enum facet_code test_cell(const struct filter_node *node, const struct profile_cell *cell,
                                 bool *passes, struct facet_error *err)
{
    switch (node->kind) {
    case FILTER_FAMILY:
        return comparator_test(&node->comparator, cell->family->name, passes, err);
    case FILTER_QUALIFIER:
        return comparator_test(&node->comparator, cell->qualifier, passes, err);
    case FILTER_VALUE:
    case FILTER_COLUMN_VALUE:
        *passes = node->kind == FILTER_VALUE || is_column(node, cell);
        return *passes ? comparator_test(&node->comparator, cell->value, passes, err) : FACET_OK;
    case FILTER_COLUMN_PREFIXES:
        *passes = has_prefix(node, cell->qualifier);
        return FACET_OK;
    case FILTER_COLUMN_RANGE:
        *passes = is_in_range(node, cell->qualifier);
        return FACET_OK;
    default:
        *passes = node->kind != FILTER_TIMESTAMPS || has_time(node, cell->time);
        return FACET_OK;
    }
}

/* Counts the columns that get this far, and passes one version of each that is in the window. */
static enum filter_outcome count_column(const struct filter_node *node, uint64_t limit,
                                        uint64_t offset, struct profile_progress *progress)
{
    uint64_t *count = &progress->tallies[2 * node->counter], *last_column = count + 1;
    if (*count >= offset + limit) {
        return FILTER_ENDS_ROW;
    }
    if (*last_column == progress->columns + 1) {
        return FILTER_FAILS;
    }
    *last_column = progress->columns + 1;
    return ++*count > offset ? FILTER_PASSES : FILTER_FAILS;
}

/* As in HBase, AND stops at the first part that fails, so later parts count only what earlier ones
 * passed, while OR asks every part. */
static enum facet_code judge_list(const struct filter_node *node, const struct profile_cell *cell,
                                  struct profile_progress *progress, struct cell_ruling *ruling,
                                  struct facet_error *err)
{
    bool all = node->kind == FILTER_AND;
    ruling->outcome = FILTER_ENDS_READ;
    for (const struct filter_node *part = node->first; part != NULL; part = part->next) {
        struct cell_ruling own;
        CHECK(filter_judge_cell(part, cell, progress, &own, err));
        if (own.outcome == FILTER_PASSES && own.kept != PROFILE_KEEP) {
            ruling->kept = own.kept;
        }
        if (all || own.outcome > ruling->outcome) {
            ruling->outcome = own.outcome;
        }
        if (all && own.outcome != FILTER_PASSES) {
            break;
        }
    }
    return FACET_OK;
}

enum facet_code filter_judge_cell(const struct filter_node *node, const struct profile_cell *cell,
                                  struct profile_progress *progress, struct cell_ruling *ruling,
                                  struct facet_error *err)
{
    *ruling = (struct cell_ruling){.outcome = node->this_row, .kept = PROFILE_KEEP};
    if (node->this_row != FILTER_PASSES) {
        return FACET_OK;
    }
    bool passes = true;
    switch (node->kind) {
    case FILTER_AND:
    case FILTER_OR:
        return judge_list(node, cell, progress, ruling, err);
    case FILTER_SKIP:
        return filter_judge_cell(node->first, cell, progress, ruling, err);
    case FILTER_WHILE:
        CHECK(filter_judge_cell(node->first, cell, progress, ruling, err));
        ruling->outcome = ruling->outcome == FILTER_PASSES ? FILTER_PASSES : FILTER_ENDS_READ;
        return FACET_OK;
    case FILTER_FIRST_KEY_ONLY:
        ruling->outcome = count_column(node, 1, 0, progress);
        return FACET_OK;
    case FILTER_COLUMN_PAGINATION:
        ruling->outcome =
            count_column(node, (uint64_t)node->numbers[0], (uint64_t)node->numbers[1], progress);
        return FACET_OK;
    case FILTER_KEY_ONLY:
        ruling->kept = node->flags[0] ? PROFILE_KEEP_SIZE : PROFILE_KEEP_KEY;
        return FACET_OK;
    default:
        CHECK(test_cell(node, cell, &passes, err));
        ruling->outcome = passes ? FILTER_PASSES : FILTER_FAILS;
        return FACET_OK;
    }
}
