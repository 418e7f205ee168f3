/* Making one number of several, within a series' bucket or across series. */
#ifndef APPS_SERIES_FOLD_H
#define APPS_SERIES_FOLD_H

#include "facet_types.h"

/* Wide enough for 64-bit counters to stay exact. NaN stands for no value. */
typedef long double series_number;

struct series_sample {
    int64_t time_ms;
    series_number value;
};

enum series_function {
    SERIES_SUM,
    SERIES_AVG,
    SERIES_MIN,
    SERIES_MAX,
    SERIES_COUNT,
    SERIES_FIRST,
    SERIES_LAST,
};

/* Starts zeroed but for its function. */
struct series_fold {
    enum series_function function;
    uint64_t count;
    series_number value;
};

static inline void series_fold_add(struct series_fold *fold, series_number next)
{
    enum series_function function = fold->function;
    if (fold->count++ == 0 || function == SERIES_LAST ||
        (function == SERIES_MIN && next < fold->value) ||
        (function == SERIES_MAX && next > fold->value)) {
        fold->value = next;
    } else if (function == SERIES_SUM || function == SERIES_AVG) {
        fold->value += next;
    }
}

/* After at least one number. */
static inline series_number series_fold_result(const struct series_fold *fold)
{
    series_number count = (series_number)fold->count;
    return fold->function == SERIES_COUNT ? count
           : fold->function == SERIES_AVG ? fold->value / count
                                          : fold->value;
}

#endif
