/* The test that a filter puts to some bytes: an operator and a comparator, such as >= 'binary:m'.
 */
#ifndef PROFILE_FILTER_COMPARATOR_H
#define PROFILE_FILTER_COMPARATOR_H

#include "base/arena.h"
#include "base/buffer.h"

/* An operator is the set of outcomes that pass, with the stored bytes on the left. */
enum {
    COMPARE_LESS = 1,
    COMPARE_EQUAL = 2,
    COMPARE_GREATER = 4,
};

struct comparator {
    unsigned passing;
    struct facet_slice operand;
    bool prefix;             /* Only as many bytes as the operand has are compared. */
    struct pattern *pattern; /* For regexstring and substring. */
};

/* Owns the patterns of one expression, and the budget of work that they share. Starts zeroed. */
struct patterns {
    struct pattern *newest;
    int64_t steps, bytes;
    size_t position;
    struct buffer repaired;
};

void patterns_fini(struct patterns *patterns);

/* Reads "KIND:OPERAND", which it borrows. `passing` is already set. */
enum facet_code comparator_parse(struct comparator *comparator, struct facet_slice text,
                                 struct patterns *patterns, struct facet_error *err);

/* FACET_LIMIT if a pattern takes too much work. */
enum facet_code comparator_test(const struct comparator *comparator, struct facet_slice stored,
                                bool *passes, struct facet_error *err);

/* Whether all bytes that sort after `stored`, or with `reverse` before it, fail as it did. */
bool comparator_fails_beyond(const struct comparator *comparator, struct facet_slice stored,
                             bool reverse);

#endif
