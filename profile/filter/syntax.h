/* A filter expression as a tree. */
#ifndef PROFILE_FILTER_SYNTAX_H
#define PROFILE_FILTER_SYNTAX_H

#include "base/args.h"
#include "profile/filter/comparator.h"

enum {
    MAX_FILTER_BYTES = 65536,
    MAX_FILTER_TERMS = 256,
    MAX_FILTER_DEPTH = 32,
    MAX_FILTER_COUNTERS = 3, /* Their counts travel in the cursor. */
};

enum filter_kind {
    FILTER_AND,
    FILTER_OR,
    FILTER_SKIP,
    FILTER_WHILE,

    /* These pass or fail a whole row. */
    FILTER_ROW,
    FILTER_PREFIX,
    FILTER_INCLUSIVE_STOP,
    FILTER_PAGE,
    FILTER_SINGLE_COLUMN_VALUE,

    /* These pass or fail a cell. */
    FILTER_FAMILY,
    FILTER_QUALIFIER,
    FILTER_VALUE,
    FILTER_COLUMN_VALUE,
    FILTER_COLUMN_PREFIXES,
    FILTER_COLUMN_RANGE,
    FILTER_TIMESTAMPS,
    FILTER_FIRST_KEY_ONLY,
    FILTER_COLUMN_PAGINATION,
    FILTER_KEY_ONLY,
};

/* Worst first: AND takes the least of its parts, and OR the greatest. */
enum filter_outcome {
    FILTER_ENDS_READ,
    FILTER_ENDS_ROW,
    FILTER_FAILS,
    FILTER_PASSES,
};

struct filter_node {
    enum filter_kind kind;
    size_t at;                        /* Where it starts in the text. */
    struct filter_node *first, *next; /* Its parts, and the next part of its parent. */

    /* The arguments, by type, in the order written. */
    struct comparator comparator;
    struct facet_slice *texts;
    size_t text_count;
    int64_t *numbers;
    size_t number_count;
    bool flags[2];
    size_t flag_count;

    size_t counter;               /* From 1, for a filter that counts cells or columns. */
    enum filter_outcome this_row; /* What is known before looking at the row's cells. */
};

struct filter_tree {
    struct filter_node *root; /* NULL for blank text. */
    unsigned kinds;           /* Bit k is set if a node of kind k occurs. */
    struct patterns patterns;
    struct arena arena;
};

/* `tree` starts zeroed, must not move, and needs filter_tree_fini() after a failure too. */
enum facet_code filter_parse(struct facet_slice text, struct args args, struct filter_tree *tree,
                             struct facet_error *err);
void filter_tree_fini(struct filter_tree *tree);

static inline bool filter_tree_has(const struct filter_tree *tree, enum filter_kind kind)
{
    return (tree->kinds >> kind & 1) != 0;
}

#endif
