/* A data point of a time series, and OpenTSDB's rules for writing one down. */
#ifndef APPS_SERIES_POINT_H
#define APPS_SERIES_POINT_H

#include "facet_types.h"

enum {
    MAX_SERIES_TAGS = 8
};

/* A row key has four bytes for its hour, in seconds. */
#define SERIES_LAST_TIME_MS INT64_C(4294967295999)

struct series_tag {
    struct facet_slice key, value;
};

struct series_value {
    bool is_real;
    int64_t whole;
    double real;
};

/* Starts zeroed, and borrows its names. */
struct series_point {
    struct facet_slice metric;
    struct series_tag tags[MAX_SERIES_TAGS];
    size_t tag_count;
    int64_t time_ms;
    struct series_value value;
};

/* Up to ten digits are seconds and may have a fraction of three; up to 14 are milliseconds. */
enum facet_code series_parse_timestamp(struct facet_slice text, int64_t *time_ms,
                                       struct facet_error *err);

enum facet_code series_parse_value(struct facet_slice text, struct series_value *value,
                                   struct facet_error *err);

/* Refuses a second value for a key, and a tag too many. */
enum facet_code series_add_tag(struct series_point *point, struct series_tag tag,
                               struct facet_error *err);

/* Whether the names, the tags and the time can be stored. */
enum facet_code series_check_point(const struct series_point *point, struct facet_error *err);

/* Reads and checks "METRIC TIMESTAMP VALUE KEY=VALUE...", perhaps after telnet's "put". */
enum facet_code series_parse_line(struct facet_slice line, struct series_point *point,
                                  struct facet_error *err);

/* NULL if no tag has this key. */
const struct series_tag *series_find_tag(const struct series_tag *tags, size_t count,
                                         struct facet_slice key);

#endif
