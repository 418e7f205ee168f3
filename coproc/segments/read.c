#include "coproc/segments/read.h"

#include "base/error.h"
#include "coproc/segments/judge.h"
#include "coproc/segments/private.h"

static enum facet_code test_by_query(const struct profile_view *view, const struct segment *segment,
                                     struct facet_slice row, bool *holds, struct facet_error *err)
{
    struct query *query = NULL;
    CHECK(segment_open_query(view, segment, &query, err));
    enum facet_code rc = query_test_row(query, row, holds, err);
    query_close(query);
    return rc;
}

enum facet_code segments_of_row(const struct profile_view *view, const struct profile_table *table,
                                struct facet_slice row,
                                void (*visit)(void *context, const struct segment *segment),
                                void *context, struct facet_error *err)
{
    const struct segment_set *set = segment_set_of(table);
    if (set == NULL) {
        return FACET_OK;
    }
    enum facet_code rc = FACET_OK;
    struct judge judge = judge_open(view, set, row, NULL);
    struct row_state state;
    TRY(state_read(view, set, row, &judge.cells.arena, &state, err));
    for (size_t i = 0; i < set->named_count; i++) {
        bool holds = false, current = false;
        TRY(names_are_current(view, set->named[i], &current, err));
        TRY(current ? judge_now(&judge, set->named[i], &state, &holds, err)
                    : test_by_query(view, set->named[i], row, &holds, err));
        if (holds) {
            visit(context, set->named[i]);
        }
    }
out:
    return judge_close(&judge, rc, err);
}

enum facet_code segments_depth_of(const struct profile_view *view, const struct segment *segment,
                                  size_t *depth, struct facet_error *err)
{
    struct query *query = NULL;
    CHECK(segment_open_query(view, segment, &query, err));
    *depth = query_segment_depth(query);
    query_close(query);
    return FACET_OK;
}

enum facet_code segments_find_stream(const struct profile_table *table, struct facet_slice name,
                                     struct feed *stream, struct facet_error *err)
{
    const struct segment *segment = NULL;
    CHECK(segment_find(table, name, &segment, err));
    *stream = segment->stream;
    return FACET_OK;
}

bool segments_any_stream(const struct profile_table *table, struct feed *stream)
{
    const struct segment_set *set = segment_set_of(table);
    *stream = set != NULL && set->count > 0 ? set->all->stream : (struct feed){0};
    return stream->records != NULL;
}

struct segment_change segments_change_in(const struct feed_record *record)
{
    uint64_t delay_ms = decode_varint(&(struct decoder){.rest = record->changes});
    return (struct segment_change){(record->flags & FEED_ROW_GONE) == 0,
                                   (int64_t)((uint64_t)record->time - delay_ms)};
}
