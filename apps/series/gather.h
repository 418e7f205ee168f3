/* Reading the series that a query selects. They are downsampled as they are read, so memory follows
 * the number of buckets and not of points. */
#ifndef APPS_SERIES_GATHER_H
#define APPS_SERIES_GATHER_H

#include "apps/series/point.h"
#include "apps/series/query.h"
#include "base/buffer.h"
#include "profile/view.h"

/* What the queries of one call share. The caller sets the first group and zeroes the rest. */
struct series_request {
    const struct profile_view *view;
    struct arena *arena;
    int64_t start_ms, end_ms; /* Both inclusive. */
    bool milliseconds;        /* Otherwise the points of each second become one. */

    /* Counted against the limits. */
    uint64_t series, held, steps, groups, returned;
};

/* One series. */
struct series_line {
    struct facet_slice id;                   /* Its row key without the hour: OpenTSDB's TSUID. */
    struct series_tag tags[MAX_SERIES_TAGS]; /* By key. */
    size_t tag_count;
    struct buffer samples; /* Of struct series_sample, by time. */
    struct series_fold last_bucket;
    struct facet_slice group; /* For the caller. */
};

struct series_lines {
    struct series_line **lines; /* Each has a sample in the range, or on both sides of it. */
    size_t count;
    /* The range's first and last buckets. A sample outside them is there to interpolate from. */
    int64_t first_ms, last_ms;
};

/* `found` starts zeroed, lives in the request's arena, and needs its fini after a failure too. */
enum facet_code series_gather(struct series_request *request, const struct series_query *query,
                              struct series_lines *found, struct facet_error *err);
void series_lines_fini(struct series_lines *found);

static inline struct series_sample *series_samples(const struct buffer *samples)
{
    return (struct series_sample *)(void *)samples->data;
}

static inline size_t series_sample_count(const struct buffer *samples)
{
    return samples->size / sizeof(struct series_sample);
}

static inline void series_add_sample(struct buffer *samples, int64_t time_ms, series_number value)
{
    buffer_extend(samples, sizeof(struct series_sample));
    series_samples(samples)[series_sample_count(samples) - 1] =
        (struct series_sample){time_ms, value};
}

/* Counts `more`, and refuses a query that passes the limit of that name. */
enum facet_code series_charge(uint64_t *count, uint64_t more, const char *name, uint64_t limit,
                              struct facet_error *err);

#endif
