/* Each step has a window, which slides over its matching events in order of time. Both ends only
 * move forwards, so each event is added once and removed once. */
#include "index/query/timeline.h"

#include "base/error.h"
#include "index/query/match.h"
#include "index/query/query_private.h"
#include "index/query/sum.h"

#include <math.h>
#include <stdlib.h>

struct total {
    struct sum sum;
    long double greatest; /* For MIN, of the negated numbers. */
};

static const struct total no_total = {.greatest = -INFINITY};

struct event {
    int64_t time;
    union {
        size_t *copies; /* How often the window has its value. */
        struct total *total;
    };
};

struct window {
    const struct query_term *step;
    struct arena *scratch;
    struct event *events;
    size_t count;
    size_t start, end;

    struct map values;
    size_t distinct;

    /* An event before `middle` has the total from itself up to there, and `late` is that of the
     * window's others. So nothing is subtracted, which neither an extreme nor a rounded sum bears.
     */
    struct total late;
    size_t middle;
    size_t chosen; /* No sequence can use an earlier event, now or later. */
};

static bool has_totals(const struct query_term *step)
{
    return step->aggregate == AGGREGATE_SUM || step->aggregate == AGGREGATE_MIN ||
           step->aggregate == AGGREGATE_MAX;
}

static int64_t latest_time(const struct query_term *step, int64_t now)
{
    int64_t until = query_resolve_time(step->condition->until, now, INT64_MAX);
    return until - (step->condition->until.kind != TIME_NONE && until > INT64_MIN);
}

/* Reading */

static bool keep_event(void *context, const struct row_value *value)
{
    struct window *window = context;
    const struct query_term *step = window->step;
    struct event event = {.time = value->time};
    if (step->aggregate == AGGREGATE_DISTINCT) {
        struct map_slot *slot = query_value_claim(step, value, &window->values, window->scratch);
        event.copies = slot->value =
            slot->value != NULL ? slot->value : ARENA_NEW(window->scratch, size_t, 1);
    } else if (has_totals(step)) {
        long double number;
        if (!query_term_number(step, value->text, &number)) {
            return true;
        }
        event.total = ARENA_NEW(window->scratch, struct total, 1);
        event.total->greatest = step->aggregate == AGGREGATE_MIN ? -number : number;
        sum_add(&event.total->sum, value->text, number);
    }
    *ARENA_PUSH(window->scratch, window->events, window->count) = event;
    return true;
}

static int order_events(const void *a, const void *b)
{
    int64_t first = ((const struct event *)a)->time, second = ((const struct event *)b)->time;
    return (first > second) - (first < second);
}

static enum facet_code read_events(struct window *window, const struct reader *reader, int64_t to,
                                   struct facet_error *err)
{
    struct query_term wide = *window->step;
    wide.source.max_time = latest_time(&wide, to);
    CHECK((wide.latest ? query_term_visit_latest : query_term_visit)(
        &wide, reader, SLICE_EMPTY, window->scratch, keep_event, window, err));
    if (window->count > 1) {
        qsort(window->events, window->count, sizeof(*window->events), order_events);
    }
    return FACET_OK;
}

/* Sliding */

static void merge(struct total *total, const struct total *part)
{
    sum_merge(&total->sum, &part->sum);
    total->greatest = fmaxl(total->greatest, part->greatest);
}

static void add_event(struct window *window)
{
    const struct event *event = &window->events[window->end++];
    if (window->step->aggregate == AGGREGATE_DISTINCT) {
        window->distinct += (*event->copies)++ == 0;
    } else if (has_totals(window->step)) {
        merge(&window->late, event->total);
    }
}

static void remove_event(struct window *window)
{
    struct event *events = window->events;
    if (window->step->aggregate == AGGREGATE_DISTINCT) {
        window->distinct -= --*events[window->start].copies == 0;
    } else if (has_totals(window->step) && window->start == window->middle) {
        for (size_t i = window->end - 1; i > window->start; i--) {
            merge(events[i - 1].total, events[i].total);
        }
        window->middle = window->end;
        window->late = no_total;
    }
    window->start++;
}

/* Lowers *next to when it changes again. */
static void slide(struct window *window, int64_t now, int64_t *next)
{
    const struct query_term *step = window->step;
    int64_t latest = latest_time(step, now);
    int64_t since = query_resolve_time(step->condition->since, now, INT64_MIN);
    int64_t live_from = profile_family_live_from(step->source.family, now);
    int64_t earliest = since > live_from ? since : live_from;
    while (window->end < window->count && window->events[window->end].time <= latest) {
        add_event(window);
    }
    while (window->start < window->end && window->events[window->start].time < earliest) {
        remove_event(window);
    }
    if (window->end < window->count) {
        timeline_note_gain(next, step, window->events[window->end].time);
    }
    if (window->start < window->end) {
        timeline_note_loss(next, step, window->events[window->start].time);
    }
}

/* Answers */

static enum facet_code test_aggregate(const struct window *window, bool *holds,
                                      struct facet_error *err)
{
    enum query_aggregate aggregate = window->step->aggregate;
    size_t count = window->end - window->start;
    struct total total = window->late;
    if (window->start < window->middle) {
        merge(&total, window->events[window->start].total);
    }
    long double number = aggregate == AGGREGATE_COUNT      ? count
                         : aggregate == AGGREGATE_DISTINCT ? window->distinct
                         : aggregate == AGGREGATE_SUM      ? sum_total(&total.sum)
                         : aggregate == AGGREGATE_MIN      ? -total.greatest
                                                           : total.greatest;
    *holds = count > 0 || (aggregate != AGGREGATE_MIN && aggregate != AGGREGATE_MAX);
    return *holds ? query_term_accepts_total(window->step, number, holds, err) : FACET_OK;
}

/* Of two sequences, the earlier event of each step makes a third. So it is enough to look for the
 * earliest, which time only moves later. A plain term is a sequence of one step. */
static bool has_sequence(struct window *windows, size_t count)
{
    int64_t within_ms = count > 1 ? windows->step->within_ms : INT64_MAX;
    for (;; windows->chosen++) {
        int64_t last = 0;
        for (size_t i = 0; i < count; i++) {
            struct window *it = &windows[i];
            it->chosen = it->chosen > it->start ? it->chosen : it->start;
            while (it > windows && it->chosen < it->end && it->events[it->chosen].time <= last) {
                it->chosen++;
            }
            if (it->chosen == it->end) {
                return false;
            }
            last = it->events[it->chosen].time;
        }
        uint64_t length = (uint64_t)last - (uint64_t)windows->events[windows->chosen].time;
        if (within_ms == INT64_MAX || length <= (uint64_t)within_ms) {
            return true;
        }
    }
}

enum facet_code timeline_trace(const struct query_term *term, const struct reader *reader,
                               int64_t to, struct arena *scratch, struct arena *arena,
                               struct timeline *timeline, struct facet_error *err)
{
    struct window windows[MAX_QUERY_STEPS];
    size_t count = 0;
    const struct query_term *step = term;
    do {
        windows[count] = (struct window){step, scratch, .late = no_total};
        CHECK(read_events(&windows[count++], reader, to, err));
    } while ((step = step->then) != NULL);
    *timeline = (struct timeline){0};
    bool holds = false;
    for (int64_t now = reader->view->now, next; now <= to; now = next) {
        bool held = holds;
        next = to + 1;
        for (size_t i = 0; i < count; i++) {
            slide(&windows[i], now, &next);
        }
        if (term->aggregate == AGGREGATE_NONE) {
            holds = has_sequence(windows, count);
        } else {
            CHECK(test_aggregate(windows, &holds, err));
        }
        if (now == reader->view->now) {
            timeline->holds = holds;
        } else if (holds != held) {
            *ARENA_PUSH(arena, timeline->turns, timeline->count) = now;
        }
    }
    return FACET_OK;
}
