/* What an expression says of a row, and then of each of its cells. */
#ifndef PROFILE_FILTER_JUDGE_H
#define PROFILE_FILTER_JUDGE_H

#include "profile/filter/syntax.h"
#include "profile/read/read.h"

struct row_trial {
    const struct profile_view *view;
    const struct profile_table *table;
    struct facet_slice row;
    uint64_t rows_returned;
    bool reverse;
    const struct profile_select *select; /* Without the filter. */
    struct arena *scratch;
};

/* Sets `this_row` in the node and its parts. */
enum facet_code filter_judge_row(struct filter_node *node, const struct row_trial *trial,
                                 struct facet_error *err);

struct cell_ruling {
    enum filter_outcome outcome;
    enum profile_verdict kept; /* In what form the cell is returned, if it passes. */
};

/* For a cell of the row judged last. Counting filters keep their counts in `progress`. */
enum facet_code filter_judge_cell(const struct filter_node *node, const struct profile_cell *cell,
                                  struct profile_progress *progress, struct cell_ruling *ruling,
                                  struct facet_error *err);

/* Counter n has tallies 2n and 2n + 1. The first two are the caller's. */
_Static_assert(2 * (MAX_FILTER_COUNTERS + 1) <= PROFILE_TALLIES, "every counter needs its tallies");

#endif
