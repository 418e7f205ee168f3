/* Answering a query in OpenTSDB's order: filter, group, downsample, interpolate, aggregate, rate.
 * Only a counter's rate is taken earlier, since it is one series that rolls over or is reset. */
#ifndef APPS_SERIES_ANSWER_H
#define APPS_SERIES_ANSWER_H

#include "apps/series/gather.h"

/* Series that were combined into one. Valid during the call that is given it. */
struct series_group {
    struct series_line *const *lines;
    size_t line_count;
    struct series_tag tags[MAX_SERIES_TAGS]; /* Those that all its series share. */
    size_t tag_count;
    struct facet_slice varying[MAX_SERIES_TAGS]; /* Keys that all have, with different values. */
    size_t varying_count;
    const struct series_sample *samples;
    size_t sample_count;
};

typedef void (*series_emit)(void *context, const struct series_group *group);

/* Gives `emit` each group, in the order of their tags. */
enum facet_code series_answer(struct series_request *request, const struct series_query *query,
                              series_emit emit, void *context, struct facet_error *err);

#endif
