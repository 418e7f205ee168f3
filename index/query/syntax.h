/* The query language as a tree. Parsing needs nothing but the text; docs/reference/queries.md has
 * the grammar. */
#ifndef INDEX_QUERY_SYNTAX_H
#define INDEX_QUERY_SYNTAX_H

#include "base/args.h"

enum {
    MAX_QUERY_BYTES = 256 * 1024,
    MAX_QUERY_TERMS = 256,
    MAX_QUERY_DEPTH = 32, /* Of parentheses and NOT. */
};

struct query_literal {
    struct facet_slice text; /* Unquoted text, or a number as it was written. */
    enum query_literal_type {
        LITERAL_NUMBER,
        LITERAL_TEXT,
        LITERAL_UNTYPED, /* An argument that may serve as either. */
    } type;
};

struct query_time {
    enum {
        TIME_NONE,
        TIME_ABSOLUTE,
        TIME_AGE,
    } kind;
    int64_t ms;
};

enum query_comparison {
    QUERY_IN,     /* Also = */
    QUERY_NOT_IN, /* Also != and <> */
    QUERY_LESS,
    QUERY_LESS_OR_EQUAL,
    QUERY_GREATER,
    QUERY_GREATER_OR_EQUAL,
    QUERY_BETWEEN,
    QUERY_STARTS_WITH,
    QUERY_EXISTS,
};

struct query_condition {
    struct facet_slice source; /* The term as it was written. */
    struct facet_slice name;   /* Of a prefix, without the *. */
    bool is_prefix, latest;
    enum query_comparison comparison;
    struct query_literal *literals;
    size_t literal_count;
    struct query_time since, until;
};

struct query_node {
    enum query_node_kind {
        QUERY_TERM,
        QUERY_NOT,
        QUERY_AND, /* With no operands it holds for every row: the empty query. */
        QUERY_OR,
    } kind;
    struct query_node *first, *next; /* Its first operand, and its parent's next one. */
    struct query_condition condition;
    struct query_term *term; /* For whoever binds the tree to a table. */
};

/* The tree lives in `arena` and points into `text` and `args`. FACET_INVALID shows the position of
 * an error. */
enum facet_code query_parse(struct facet_slice text, struct args args, struct arena *arena,
                            struct query_node **root, struct facet_error *err);

#endif
