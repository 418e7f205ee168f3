/* What a term means in one table: where its values come from and which of them it accepts. */
#ifndef INDEX_QUERY_TERM_H
#define INDEX_QUERY_TERM_H

#include "index/query/row_values.h"
#include "index/query/syntax.h"
#include "index/rowset.h"
#include "profile/view.h"

/* Text or a number, with the other left zero. A long double holds every int64_t and every double
 * exactly, so the two compare without rounding. */
struct query_value {
    struct facet_slice text;
    long double number;
};

struct query_bound {
    enum {
        BOUND_NONE,
        BOUND_INCLUDED,
        BOUND_EXCLUDED,
    } kind;
    struct query_value value;
};

struct query_interval {
    struct query_bound low, high;
};

struct query_term {
    struct value_source source;
    bool latest; /* Only the newest of a prefix's values is tested. */
    bool numeric;
    struct query_interval *intervals; /* Ascending and disjoint. */
    size_t interval_count;

    /* What the plan may read in place of the rows: the index that the term names, or one that it
     * borrows. `coverage` says how the rows under the term's intervals relate to those that match.
     */
    const struct index_definition *index;
    enum {
        COVERS_EXACTLY,
        COVERS_SOME, /* They match, and so may rows that are not in the index. */
        COVERS_MORE, /* Only they can match. */
    } coverage;

    struct rowset *rows; /* Set by the plan, if it found exactly the rows that match. */
};

/* Sets `term` in every term of the tree, and may rewrite the tree. */
enum facet_code query_bind(struct query_node *node, const struct profile_view *view,
                           const struct profile_table *table, struct arena *arena,
                           struct facet_error *err);

/* Whether it accepts only listed values, as = and IN do. */
bool query_term_is_list(const struct query_term *term);

/* Decides from the row's live cells. */
enum facet_code query_term_test(const struct query_term *term, const struct profile_view *view,
                                const struct profile_table *table, struct facet_slice row,
                                struct arena *scratch, bool *holds, struct facet_error *err);

/* The keys of the term's index that an interval covers; an empty `stop` is no end. False if it
 * covers none. */
bool query_term_keys(const struct query_term *term, const struct query_interval *interval,
                     struct buffer *start, struct buffer *stop);

/* Reads decimal text as an integer if it is one, and otherwise as a double. */
bool query_parse_number(struct facet_slice text, long double *number);

#endif
