#include "apps/series/answer.h"

#include "base/codec.h"
#include "base/error.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_SERIES_FILTERS = 64,
    MAX_SERIES_STEPS = 200000000, /* One series' part in one time of a result. */
    MAX_SERIES_RESULTS = 10000,
    MAX_SERIES_POINTS = 400000,
};

#define NO_TIME INT64_MAX

/* The change per second, or NaN for none. */
static series_number rate_between(struct series_sample before, struct series_sample now,
                                  const struct series_rate *rate)
{
    series_number change = now.value - before.value;
    series_number span_ms = (series_number)(now.time_ms - before.time_ms);
    if (!(rate->counter && change < 0)) {
        return change * 1000 / span_ms;
    }
    change += (series_number)(rate->counter_max > 0 ? rate->counter_max : INT64_MAX);
    change = change * 1000 / span_ms;
    bool was_reset = rate->reset_value > 0 && change > (series_number)rate->reset_value;
    return rate->drop_resets ? NAN : was_reset ? 0 : change;
}

/* Replaces the samples by their rates. The first has none, and goes. */
static void take_rate(struct buffer *buffer, const struct series_rate *rate)
{
    struct series_sample *samples = series_samples(buffer);
    size_t count = series_sample_count(buffer), kept = 0;
    for (size_t i = 1; i < count; i++) {
        series_number value = rate_between(samples[i - 1], samples[i], rate);
        if (!isnan(value)) {
            samples[kept++] = (struct series_sample){samples[i].time_ms, value};
        }
    }
    buffer->size = kept * sizeof(*samples);
}

/* With a fill policy, every bucket that starts before the end has a sample. */
static bool is_filled(const struct series_query *query)
{
    return query->downsample.fill != SERIES_FILL_NONE && query->downsample.interval_ms > 0;
}

/* Where a walk over time stands in one series: `next` is its first sample not yet passed. */
struct reading {
    const struct series_sample *samples;
    size_t count, next;
    struct series_sample filled; /* The last bucket passed, for the rate of a filled series. */
};

/* The series' part in the result at `time_ms`, or NaN for none. Moves past that time. */
static series_number value_at(struct reading *reading, const struct series_query *query,
                              int64_t time_ms)
{
    bool more = reading->next < reading->count;
    if (more && reading->samples[reading->next].time_ms == time_ms) {
        return reading->samples[reading->next++].value;
    }
    if (query->downsample.fill != SERIES_FILL_NONE) {
        return query->downsample.fill == SERIES_FILL_ZERO ? 0 : NAN;
    }
    if (reading->next == 0 || !more) {
        return NAN;
    }
    const struct series_sample *after = &reading->samples[reading->next], *before = after - 1;
    /* OpenTSDB holds a rate until the next one, whatever the aggregator. */
    if (query->rate.wanted) {
        return before->value;
    }
    if (query->aggregator->reach != SERIES_INTERPOLATES) {
        return NAN;
    }
    return before->value + (after->value - before->value) *
                               (series_number)(time_ms - before->time_ms) /
                               (series_number)(after->time_ms - before->time_ms);
}

/* The fills are not held in memory, so the rates of a filled series are taken on the way. */
static series_number part_at(struct reading *reading, const struct series_query *query,
                             int64_t time_ms)
{
    struct series_sample before = reading->filled;
    reading->filled = (struct series_sample){time_ms, value_at(reading, query, time_ms)};
    return query->rate.wanted && is_filled(query)
               ? rate_between(before, reading->filled, &query->rate)
               : reading->filled.value;
}

static int64_t next_sample_time(const struct reading *readings, size_t count)
{
    int64_t time_ms = NO_TIME;
    for (size_t i = 0; i < count; i++) {
        const struct reading *reading = &readings[i];
        if (reading->next < reading->count && reading->samples[reading->next].time_ms < time_ms) {
            time_ms = reading->samples[reading->next].time_ms;
        }
    }
    return time_ms;
}

static struct reading read_from(const struct series_line *line, int64_t time_ms)
{
    struct reading reading = {series_samples(&line->samples), series_sample_count(&line->samples),
                              .filled = {-1, NAN}};
    while (reading.next < reading.count && reading.samples[reading.next].time_ms < time_ms) {
        reading.next++;
    }
    return reading;
}

/* The group's first sample from `from_ms` on. */
static int64_t first_sample_time(const struct series_group *group, int64_t from_ms)
{
    int64_t first_ms = NO_TIME;
    for (size_t i = 0; i < group->line_count; i++) {
        struct reading reading = read_from(group->lines[i], from_ms);
        int64_t time_ms = next_sample_time(&reading, 1);
        first_ms = time_ms < first_ms ? time_ms : first_ms;
    }
    return first_ms;
}

static enum facet_code combine(struct series_request *request, const struct series_query *query,
                               const struct series_group *group, int64_t first_ms, int64_t last_ms,
                               struct buffer *out, struct facet_error *err)
{
    size_t count = group->line_count;
    struct reading *readings = ARENA_NEW(request->arena, struct reading, count);
    for (size_t i = 0; i < count; i++) {
        readings[i] = read_from(group->lines[i], first_ms);
    }
    int64_t interval_ms = query->downsample.interval_ms;
    bool fills = is_filled(query);
    int64_t bucket_ms = fills ? request->start_ms - request->start_ms % interval_ms : NO_TIME;
    for (bool first = true;; first = false) {
        int64_t time_ms = next_sample_time(readings, count);
        if (bucket_ms < request->end_ms) {
            time_ms = bucket_ms;
            bucket_ms = interval_ms < NO_TIME - bucket_ms ? bucket_ms + interval_ms : NO_TIME;
        }
        if (time_ms > last_ms) {
            return FACET_OK;
        }
        CHECK(series_charge(&request->steps, count, "max_series_steps", MAX_SERIES_STEPS, err));
        CHECK(series_charge(&request->returned, 1, "max_series_points", MAX_SERIES_POINTS, err));
        struct series_fold fold = {.function = query->aggregator->function};
        for (size_t i = 0; i < count; i++) {
            series_number value = part_at(&readings[i], query, time_ms);
            if (!isnan(value)) {
                series_fold_add(&fold, value);
            }
        }
        /* A rate's first bucket has none, and only the policies nan and null show a gap. */
        bool gap = fold.count == 0 && query->downsample.fill == SERIES_FILL_ZERO;
        if (!(fills && query->rate.wanted && (first || gap))) {
            series_add_sample(out, time_ms, fold.count > 0 ? series_fold_result(&fold) : NAN);
        }
    }
}

static void find_shared_tags(struct series_group *group)
{
    const struct series_line *first = group->lines[0];
    for (size_t j = 0; j < first->tag_count; j++) {
        const struct series_tag *tag = &first->tags[j];
        bool everywhere = true, same = true;
        for (size_t i = 1; i < group->line_count && everywhere; i++) {
            const struct series_line *line = group->lines[i];
            const struct series_tag *other = series_find_tag(line->tags, line->tag_count, tag->key);
            everywhere = other != NULL;
            same = same && everywhere && slice_equal(other->value, tag->value);
        }
        if (same) {
            group->tags[group->tag_count++] = *tag;
        } else if (everywhere) {
            group->varying[group->varying_count++] = tag->key;
        }
    }
}

static bool groups_by(const struct series_query *query, struct facet_slice key)
{
    bool groups = query->aggregator->reach == SERIES_APART;
    for (size_t i = 0; i < query->filter_count && !groups; i++) {
        groups = query->filters[i].groups && slice_equal(query->filters[i].key, key);
    }
    return groups;
}

static int compare_lines(const void *left, const void *right)
{
    const struct series_line *a = *(struct series_line *const *)left;
    const struct series_line *b = *(struct series_line *const *)right;
    int order = slice_compare(a->group, b->group);
    return order != 0 ? order : slice_compare(a->id, b->id);
}

static void sort_into_groups(const struct series_query *query, struct series_lines *found,
                             struct arena *arena)
{
    struct buffer key = {0};
    for (size_t i = 0; i < found->count; i++) {
        struct series_line *line = found->lines[i];
        key.size = 0;
        for (size_t j = 0; j < line->tag_count; j++) {
            const struct series_tag *tag = &line->tags[j];
            if (groups_by(query, tag->key)) {
                codec_put_part(&key, tag->key);
                codec_put_part(&key, tag->value);
            }
        }
        line->group = arena_copy(arena, buffer_slice(&key));
    }
    buffer_fini(&key);
    if (found->count > 0) {
        qsort((void *)found->lines, found->count, sizeof(struct series_line *), compare_lines);
    }
}

static enum facet_code check_query(const struct series_query *query, struct facet_error *err)
{
    if (query->metric.size == 0) {
        return error_set(err, FACET_INVALID, "the query names no metric");
    }
    if (query->rate.counter_max < 0 || query->rate.reset_value < 0) {
        return error_set(err, FACET_INVALID, "a counter's maximum and reset value are positive");
    }
    return limit_check("the number of filters", query->filter_count, "max_series_filters",
                       MAX_SERIES_FILTERS, err);
}

enum facet_code series_answer(struct series_request *request, const struct series_query *query,
                              series_emit emit, void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct series_lines found = {0};
    struct buffer samples = {0};
    TRY(check_query(query, err));
    TRY(series_gather(request, query, &found, err));
    sort_into_groups(query, &found, request->arena);
    for (size_t next = 0; next < found.count;) {
        struct series_group group = {.lines = &found.lines[next]};
        while (next < found.count && slice_equal(found.lines[next]->group, group.lines[0]->group)) {
            next++;
            group.line_count++;
        }
        int64_t first_ms = first_sample_time(&group, found.first_ms);
        if (first_ms > found.last_ms) {
            continue;
        }
        if (query->rate.wanted && !is_filled(query)) {
            for (size_t i = 0; i < group.line_count; i++) {
                take_rate(&group.lines[i]->samples, &query->rate);
            }
        }
        samples.size = 0;
        TRY(series_charge(&request->groups, 1, "max_series_results", MAX_SERIES_RESULTS, err));
        TRY(combine(request, query, &group, first_ms, found.last_ms, &samples, err));
        find_shared_tags(&group);
        group.samples = series_samples(&samples);
        group.sample_count = series_sample_count(&samples);
        emit(context, &group);
    }
out:
    series_lines_fini(&found);
    buffer_fini(&samples);
    return rc;
}
