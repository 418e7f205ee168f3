#include "profile/read/history_space.h"

struct profile_cursor history_space_open(const struct profile_view *view,
                                         const struct column_address *column,
                                         const struct version_range *range)
{
    struct buffer keys = {0};
    record_put_version_key(&keys, column->qualifier, range->newest.time, range->newest.tie);
    size_t start_size = keys.size;
    record_put_version_bound(&keys, column->qualifier, range->min_time);
    struct profile_cursor cursor = profile_cursor_open(
        view, column->family->history,
        &(struct engine_range){.start = {column->row, slice_make(keys.data, start_size)},
                               .stop = {column->row, slice_after(buffer_slice(&keys), start_size)},
                               .one_row = true,
                               .reverse = range->oldest_first});
    buffer_fini(&keys);
    return cursor;
}

static bool has_surplus(const struct version_walk *walk)
{
    return walk->head->count > (uint64_t)walk->column.family->versions;
}

static enum facet_code find_last_kept(struct version_walk *walk, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_version last = walk->head->newest;
    struct profile_cursor cursor =
        history_space_open(walk->view, &walk->column,
                           &(struct version_range){last, .min_time = walk->head->oldest_time});
    struct engine_entry entry;
    int64_t left = walk->column.family->versions;
    do {
        walk->last_time = last.time;
        buffer_set(&walk->last_tie, last.tie);
    } while (--left > 0 && profile_cursor_next(&cursor, &entry) &&
             (rc = record_version(entry.key, entry.value, &last, err)) == FACET_OK);
    return profile_cursor_close(&cursor, rc, err);
}

bool version_walk_next(struct version_walk *walk, struct profile_version *version,
                       struct facet_error *err)
{
    const struct profile_head *head = walk->head;
    struct version_range *range = &walk->range;
    if (head->newest.time < range->min_time) {
        return false;
    }
    if (!walk->past_head) {
        walk->past_head = true;
        if (record_compare_versions(&head->newest, &range->newest) >= 0) {
            *version = range->newest = head->newest;
            return true;
        }
    }
    if (walk->history.stored == NULL) {
        range->min_time = head->oldest_time > range->min_time ? head->oldest_time : range->min_time;
        if (head->count < 2 || range->newest.time < range->min_time) {
            return false;
        }
        if (has_surplus(walk) && (walk->failure = find_last_kept(walk, err)) != FACET_OK) {
            return false;
        }
        walk->history = history_space_open(walk->view, &walk->column, range);
    }
    struct engine_entry entry;
    if (!profile_cursor_next(&walk->history, &entry)) {
        return false;
    }
    walk->failure = record_version(entry.key, entry.value, version, err);
    struct profile_version last = {.time = walk->last_time, .tie = buffer_slice(&walk->last_tie)};
    return walk->failure == FACET_OK &&
           (!has_surplus(walk) || record_compare_versions(version, &last) <= 0);
}

enum facet_code version_walk_close(struct version_walk *walk, enum facet_code rc,
                                   struct facet_error *err)
{
    buffer_fini(&walk->last_tie);
    return profile_cursor_close(&walk->history, rc != FACET_OK ? rc : walk->failure, err);
}
