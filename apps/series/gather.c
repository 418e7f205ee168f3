#include "apps/series/gather.h"

#include "apps/series/matcher.h"
#include "apps/series/names.h"
#include "base/error.h"
#include "base/map.h"
#include "base/text.h"
#include "profile/read/read.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_SERIES_MATCHED = 100000,
    MAX_SERIES_POINTS_HELD = 4000000,
    SAMPLES_BEFORE_RANGE = 2, /* A rate needs both. */
};

struct gathering {
    struct series_request *request;
    struct series_lines *found;
    struct series_matcher matcher;
    int64_t interval_ms; /* 0: the whole range. */
    enum series_function function;
    int64_t from_ms, to_ms; /* The range with its margins; both inclusive. */
    bool whole_buckets;     /* Also those that the range cuts. */

    struct map names[SERIES_KINDS]; /* Ids to slices. */
    struct map verdicts;            /* Tags' ids to their line, or to `passed_over`. */
    struct series_line passed_over;

    /* The row being read. Its whole seconds come before its other times, so it is sorted first. */
    struct series_line *line;
    int64_t hour_ms;
    struct buffer points;
};

enum facet_code series_charge(uint64_t *count, uint64_t more, const char *name, uint64_t limit,
                              struct facet_error *err)
{
    *count += more;
    if (*count <= limit) {
        return FACET_OK;
    }
    return error_set(err, FACET_LIMIT,
                     "the query is too large; the limit %s is %" PRIu64
                     ". Downsample it, filter its tags or shorten its range",
                     name, limit);
}

static int compare_samples(const void *left, const void *right)
{
    const struct series_sample *a = left, *b = right;
    return (a->time_ms > b->time_ms) - (a->time_ms < b->time_ms);
}

static int64_t bucket_of(const struct gathering *gathering, int64_t time_ms)
{
    int64_t interval_ms = gathering->interval_ms;
    return interval_ms == 0 ? gathering->request->start_ms : time_ms - time_ms % interval_ms;
}

/* Of the buckets outside the range, only the nearest are kept. */
static enum facet_code add_point(struct gathering *gathering, struct series_sample point,
                                 struct facet_error *err)
{
    struct series_line *line = gathering->line;
    struct series_sample *samples = series_samples(&line->samples);
    size_t count = series_sample_count(&line->samples);
    int64_t bucket_ms = bucket_of(gathering, point.time_ms);
    if (count == 0 || samples[count - 1].time_ms != bucket_ms) {
        if (count > 0 && samples[count - 1].time_ms > gathering->found->last_ms) {
            return FACET_OK;
        }
        if (count == SAMPLES_BEFORE_RANGE && bucket_ms < gathering->found->first_ms) {
            memmove(samples, samples + 1, (count - 1) * sizeof(*samples));
            samples[count - 1].time_ms = bucket_ms;
        } else {
            CHECK(series_charge(&gathering->request->held, 1, "max_series_points_held",
                                MAX_SERIES_POINTS_HELD, err));
            series_add_sample(&line->samples, bucket_ms, 0);
            count++;
        }
        line->last_bucket = (struct series_fold){.function = gathering->function};
    }
    series_fold_add(&line->last_bucket, point.value);
    series_samples(&line->samples)[count - 1].value = series_fold_result(&line->last_bucket);
    return FACET_OK;
}

static enum facet_code finish_row(struct gathering *gathering, struct facet_error *err)
{
    struct series_request *request = gathering->request;
    struct series_line *line = gathering->line;
    struct series_sample *points = series_samples(&gathering->points);
    size_t count = series_sample_count(&gathering->points);
    if (count == 0) {
        return FACET_OK;
    }
    if (line->samples.size == 0) {
        CHECK(series_charge(&request->series, 1, "max_series_matched", MAX_SERIES_MATCHED, err));
        *ARENA_PUSH(request->arena, gathering->found->lines, gathering->found->count) = line;
    }
    qsort(points, count, sizeof(*points), compare_samples);
    for (size_t i = 0; i < count; i++) {
        CHECK(add_point(gathering, points[i], err));
    }
    gathering->points.size = 0;
    return FACET_OK;
}

static enum facet_code name_of(struct gathering *gathering, enum series_kind kind,
                               struct series_id id, struct facet_slice *name,
                               struct facet_error *err)
{
    struct arena *arena = gathering->request->arena;
    struct map_slot *slot =
        map_claim(&gathering->names[kind], arena, slice_make(id.bytes, SERIES_ID_BYTES));
    if (slot->value == NULL) {
        slot->value = ARENA_NEW(arena, struct facet_slice, 1);
        CHECK(series_name_of(gathering->request->view, kind, id, arena, slot->value, err));
    }
    *name = *(struct facet_slice *)slot->value;
    return FACET_OK;
}

static int compare_tags(const void *a, const void *b)
{
    return slice_compare(((const struct series_tag *)a)->key, ((const struct series_tag *)b)->key);
}

/* Sets the gathering's line. Filters run once for a series, however many hours it has. */
static enum facet_code find_line(struct gathering *gathering, const struct series_row *row,
                                 struct facet_error *err)
{
    struct arena *arena = gathering->request->arena;
    struct facet_slice ids = slice_make(row->tags, row->tag_count * sizeof(*row->tags));
    struct map_slot *slot = map_claim(&gathering->verdicts, arena, ids);
    if (slot->value == NULL) {
        struct series_line line = {.tag_count = row->tag_count};
        bool passes = false;
        for (size_t i = 0; i < row->tag_count; i++) {
            CHECK(name_of(gathering, SERIES_TAG_KEY, row->tags[i].key, &line.tags[i].key, err));
            CHECK(
                name_of(gathering, SERIES_TAG_VALUE, row->tags[i].value, &line.tags[i].value, err));
        }
        CHECK(series_matcher_test(&gathering->matcher, line.tags, line.tag_count, &passes, err));
        slot->value = &gathering->passed_over;
        if (passes) {
            qsort(line.tags, line.tag_count, sizeof(*line.tags), compare_tags);
            line.id = arena_join(arena, slice_make(row->metric.bytes, SERIES_ID_BYTES), ids);
            slot->value = memcpy(ARENA_NEW(arena, struct series_line, 1), &line, sizeof(line));
        }
    }
    gathering->line = slot->value;
    return FACET_OK;
}

static enum facet_code refuse_foreign(struct facet_slice row, struct facet_error *err)
{
    return error_set(err, FACET_INVALID,
                     "the row '%s' of '" SERIES_TABLE "' holds something other than points",
                     SHOWN(row));
}

static enum facet_code start_row(void *context, const struct profile_view *view,
                                 const struct profile_table *table, struct facet_slice key,
                                 const struct profile_progress *progress,
                                 enum profile_verdict *verdict, struct facet_error *err)
{
    (void)view, (void)table, (void)progress;
    struct gathering *gathering = context;
    struct series_row row;
    CHECK(finish_row(gathering, err));
    if (!series_decode_row(key, &row)) {
        return refuse_foreign(key, err);
    }
    CHECK(find_line(gathering, &row, err));
    gathering->hour_ms = row.hour_ms;
    *verdict = gathering->line == &gathering->passed_over ? PROFILE_SKIP : PROFILE_KEEP;
    return FACET_OK;
}

static enum facet_code take_cell(void *context, const struct profile_cell *cell,
                                 struct facet_error *err)
{
    struct gathering *gathering = context;
    struct series_value value;
    int64_t time_ms = 0;
    if (!series_decode_cell(cell->qualifier, cell->value, &time_ms, &value)) {
        return refuse_foreign(cell->row, err);
    }
    time_ms += gathering->hour_ms;
    int64_t bucket_ms = bucket_of(gathering, time_ms);
    bool in_margin =
        bucket_ms < gathering->found->first_ms || bucket_ms > gathering->found->last_ms;
    if (in_margin || gathering->whole_buckets
            ? time_ms >= gathering->from_ms && time_ms <= gathering->to_ms
            : time_ms >= gathering->request->start_ms && time_ms <= gathering->request->end_ms) {
        series_add_sample(&gathering->points, time_ms,
                          value.is_real ? (series_number)value.real : (series_number)value.whole);
    }
    return FACET_OK;
}

static enum facet_code scan_hours(struct gathering *gathering, struct series_id metric,
                                  struct facet_error *err)
{
    const struct series_request *request = gathering->request;
    const struct profile_table *table = NULL;
    if (request->start_ms > SERIES_LAST_TIME_MS) {
        return FACET_OK;
    }
    CHECK(profile_view_table(request->view, SLICE(SERIES_TABLE), &table, err));
    int64_t end_ms =
        gathering->to_ms < SERIES_LAST_TIME_MS ? gathering->to_ms : SERIES_LAST_TIME_MS;
    struct series_row first = {metric, .hour_ms = series_hour_of(gathering->from_ms)};
    struct series_row past = {metric, .hour_ms = series_hour_of(end_ms) + 1000};
    struct profile_rows rows = {.low = series_encode_row(&first, request->arena),
                                .high = series_encode_row(&past, request->arena)};
    struct profile_filter filter = {.row = start_row, .context = gathering};
    struct profile_select select = profile_select_one(&SLICE(SERIES_FAMILY), false);
    select.filter = &filter;
    struct profile_page page = profile_page_whole(request->arena, take_cell, gathering);
    CHECK(profile_scan(request->view, table, &rows, &select, &page, err));
    return finish_row(gathering, err);
}

/* A series that reports at other times than the rest would drop out of a sum at both ends of the
 * range, so whole buckets are read for an hour, and at least one bucket, around it. A rate needs
 * them for its first time, and a part of a bucket would distort it. */
static void set_range(struct gathering *gathering, const struct series_query *query)
{
    int64_t start_ms = gathering->request->start_ms, end_ms = gathering->request->end_ms;
    int64_t interval_ms = gathering->interval_ms;
    gathering->found->first_ms = bucket_of(gathering, start_ms);
    gathering->found->last_ms = bucket_of(gathering, end_ms);
    gathering->whole_buckets = query->rate.wanted && interval_ms > 0;
    if ((query->aggregator->reach == SERIES_INTERPOLATES || query->rate.wanted) &&
        query->downsample.fill == SERIES_FILL_NONE && interval_ms > 0 &&
        interval_ms <= SERIES_LAST_TIME_MS) {
        int64_t margin_ms = interval_ms > SERIES_HOUR_MS ? interval_ms : SERIES_HOUR_MS;
        start_ms = start_ms < margin_ms ? 0 : bucket_of(gathering, start_ms - margin_ms);
        end_ms = bucket_of(gathering, end_ms + margin_ms) + interval_ms - 1;
    } else if (gathering->whole_buckets) {
        start_ms = gathering->found->first_ms;
        end_ms = gathering->found->last_ms + (interval_ms - 1);
    }
    gathering->from_ms = start_ms;
    gathering->to_ms = end_ms;
}

static void drop_lines_beside_range(struct series_lines *found)
{
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        struct buffer *buffer = &found->lines[i]->samples;
        const struct series_sample *samples = series_samples(buffer);
        if (samples[0].time_ms > found->last_ms ||
            samples[series_sample_count(buffer) - 1].time_ms < found->first_ms) {
            buffer_fini(buffer);
        } else {
            found->lines[kept++] = found->lines[i];
        }
    }
    found->count = kept;
}

enum facet_code series_gather(struct series_request *request, const struct series_query *query,
                              struct series_lines *found, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct gathering gathering = {request, found, .interval_ms = request->milliseconds ? 1 : 1000,
                                  .function = query->aggregator->function};
    if (query->downsample.text.size > 0) {
        gathering.interval_ms = query->downsample.interval_ms;
        gathering.function = query->downsample.function;
    }
    set_range(&gathering, query);
    struct series_id metric, key;
    TRY(series_matcher_init(&gathering.matcher, query, request->arena, err));
    TRY(series_id_of(request->view, SERIES_METRIC, query->metric, request->arena, &metric, err));
    /* A misspelt key would otherwise look like a time without data. */
    for (size_t i = 0; i < query->filter_count; i++) {
        TRY(series_id_of(request->view, SERIES_TAG_KEY, query->filters[i].key, request->arena, &key,
                         err));
    }
    TRY(scan_hours(&gathering, metric, err));
    drop_lines_beside_range(found);
out:
    series_matcher_fini(&gathering.matcher);
    buffer_fini(&gathering.points);
    return rc;
}

void series_lines_fini(struct series_lines *found)
{
    for (size_t i = 0; i < found->count; i++) {
        buffer_fini(&found->lines[i]->samples);
    }
}
