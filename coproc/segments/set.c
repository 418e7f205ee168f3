#include "coproc/segments/set.h"

#include "base/error.h"
#include "base/json_bytes.h"
#include "base/memory.h"
#include "coproc/segments/private.h"
#include "profile/limits.h"

#include <stdlib.h>

struct segment_set *segment_set_of(const struct profile_table *table)
{
    /* It comes last. */
    size_t count = table->attachment_count;
    const struct profile_attachment *last = count > 0 ? &table->attachments[count - 1] : NULL;
    return last != NULL && last->observer->open == segment_set_open ? last->state : NULL;
}

struct segment_set *segment_set_in(const struct profile_view *view, struct facet_slice table)
{
    const struct profile_table *found = profile_view_find(view, table);
    return found != NULL ? segment_set_of(found) : NULL;
}

enum facet_code segment_find(const struct profile_table *table, struct facet_slice name,
                             const struct segment **segment, struct facet_error *err)
{
    const json_t *definition = NULL;
    CHECK(saved_find(table, name, &definition, err));
    *segment = map_find(&segment_set_of(table)->by_name, name);
    return FACET_OK;
}

static int order_by_id(const void *a, const void *b)
{
    uint32_t first = ((const struct segment *)a)->id, second = ((const struct segment *)b)->id;
    return (first > second) - (first < second);
}

const struct segment *segment_by_id(const struct segment_set *set, uint32_t id)
{
    return bsearch(&(struct segment){.id = id}, set->all, set->count, sizeof(*set->all),
                   order_by_id);
}

const struct segment *segment_of_join(const struct profile_view *view, struct facet_slice table,
                                      struct facet_slice query, const struct segment_set **set)
{
    *set = segment_set_in(view, table);
    return *set == NULL ? NULL : map_find(&(*set)->joined_by_query, query);
}

bool segment_can_be_judged(const struct profile_view *view, const struct segment *segment)
{
    const struct standing *standing = &segment->standing;
    for (size_t i = 0; i < standing->join_count; i++) {
        const struct segment_set *set = NULL;
        const struct segment *joined =
            segment_of_join(view, standing->joins[i].table, standing->joins[i].query, &set);
        if (joined == NULL || !joined->built) {
            return false;
        }
    }
    return standing->query != NULL;
}

enum facet_code segment_open_query(const struct profile_view *view, const struct segment *segment,
                                   struct query **query, struct facet_error *err)
{
    const struct segment_set *set = segment->set;
    return query_open(view, set->table, set->owner->bitmaps, segment->term, (struct args){0}, query,
                      err);
}

/* Opening */

static enum facet_code damaged(struct facet_error *err)
{
    return error_set(err, FACET_CORRUPT, "the stored definition of a segment is damaged");
}

/* Leaves in `version` the segment's own last edit. */
static enum facet_code read_definition(struct segment_set *set, const char *name, json_t *stored,
                                       struct segment *segment, struct facet_error *err)
{
    json_int_t id = 0, retention = 0, edited = 0;
    json_t *query = NULL;
    bool joined = *name == SEGMENT_UNNAMED;
    if (json_unpack(stored, "{sI sI sI so}", SEGMENT_ID, &id, SEGMENT_RETENTION, &retention,
                    SEGMENT_EDITED, &edited, SEGMENT_QUERY, &query) != 0 ||
        id < 1 || id >= UINT32_MAX || edited < 0 || edited >= UINT32_MAX || retention < 1 ||
        retention > MAX_FEED_RETENTION_SECONDS ||
        limit_check_name("segment", slice_of(name + joined), SEGMENT_NAME_MARKS, err) != FACET_OK) {
        return damaged(err);
    }
    struct buffer text = {0};
    json_bytes_read(query, &text);
    struct facet_slice start = arena_join(&set->arena, SLICE("SEGMENT '"), slice_of(name));
    *segment = (struct segment){
        (uint32_t)id,
        set,
        slice_of(name),
        arena_copy(&set->arena, buffer_slice(&text)),
        arena_join(&set->arena, start, SLICE("'")),
        joined,
        {set->streams, (uint32_t)id, retention, set->owner->waits, .table = set->table},
        .version = edited};
    buffer_fini(&text);
    return FACET_OK;
}

static void add_reader(struct arena *arena, struct segment_readers *readers,
                       struct segment_reader reader)
{
    *ARENA_PUSH(arena, readers->items, readers->count) = reader;
}

static void note_reader(struct segment_set *set, struct map *known, struct segment_reader reader)
{
    struct arena *arena = &set->arena;
    const struct query_term *term = reader.step.term;
    const struct value_source *source = &term->source;
    struct facet_slice name =
        arena_join(arena, source->family->name, source->is_prefix ? SLICE(":*") : SLICE("::"));
    struct map_slot *slot = map_claim(known, arena, arena_join(arena, name, source->qualifier));
    if (slot->value == NULL) {
        size_t *position = slot->value = ARENA_NEW(arena, size_t, 1);
        *position = set->source_count;
        *ARENA_PUSH(arena, set->sources, set->source_count) =
            (struct segment_source){.source = *source};
    }
    struct segment_source *read = &set->sources[*(size_t *)slot->value];
    bool lists = reader.step.match == STANDING_LISTED_VALUE;
    add_reader(arena, lists ? &read->listing : &read->others, reader);
    for (size_t i = 0; lists && i < term->interval_count; i++) {
        slot = map_claim(&read->listing_by_value, arena, term->intervals[i].low.value.text);
        if (slot->value == NULL) {
            slot->value = ARENA_NEW(arena, struct segment_readers, 1);
        }
        add_reader(arena, slot->value, reader);
    }
}

static void note_counted(struct segment_set *set, const struct segment *segment, size_t at)
{
    const struct standing_step *step = &segment->standing.steps[at];
    const struct value_source *source = &step->term->source;
    size_t i = 0;
    while (i < set->counted_count &&
           !value_source_covers(set->counted[i].source, source->family, source->qualifier)) {
        i++;
    }
    if (step->times_wanted == 0 || i == MAX_COUNTED_COLUMNS) {
        return;
    }
    if (i == set->counted_count) {
        set->counted[set->counted_count++] =
            (struct counted_column){source, segment->id, (uint64_t)segment->version, .step = at};
    }
    if (step->times_wanted > set->counted[i].wanted) {
        set->counted[i].wanted = step->times_wanted;
    }
}

/* A segment that does not fit is for check_schema to refuse, which can say who needs what. */
static void bind(struct segment_set *set, struct segment *segment, const json_t *stored,
                 struct saved_use *named_use)
{
    struct saved_use *use = segment->joined ? &(struct saved_use){0} : named_use;
    struct facet_slice text = segment->joined ? segment->query : segment->term;
    struct facet_error err;
    use->last_edited = segment->version;
    if (standing_open(&segment->standing, set->table, text, use, &err) != FACET_OK) {
        standing_close(&segment->standing);
        if (!segment->joined && set->misfit == NULL) {
            set->misfit = segment;
            set->failure = err;
        }
    }
    const json_t *settled = json_object_get(stored, SEGMENT_SETTLED);
    segment->version = use->last_edited + set->table->alters;
    segment->built = settled != NULL;
    segment->settled = json_integer_value(settled) == segment->version;
    for (size_t i = 0; i < segment->standing.step_count; i++) {
        const struct query_term *step = segment->standing.steps[i].term;
        segment->may_have_names |= step->condition->name_count > 0 && !step->numeric;
    }
    set->has_joins |= segment->standing.join_count > 0;
    set->needs_life |= segment->standing.needs_life;
}

static int order_by_name(const void *a, const void *b)
{
    return slice_compare((*(const struct segment *const *)a)->name,
                         (*(const struct segment *const *)b)->name);
}

static enum facet_code fill(struct segment_set *set, json_t *all, struct facet_error *err)
{
    struct arena *arena = &set->arena;
    struct saved_use use = {0};
    struct map sources = {0};
    set->all = ARENA_NEW(arena, struct segment, json_object_size(all));
    set->named = ARENA_NEW(arena, const struct segment *, json_object_size(all));
    for (void *at = json_object_iter(all); at != NULL; at = json_object_iter_next(all, at)) {
        CHECK(read_definition(set, json_object_iter_key(at), json_object_iter_value(at),
                              &set->all[set->count++], err));
    }
    qsort(set->all, set->count, sizeof(*set->all), order_by_id);
    for (size_t i = 0; i < set->count; i++) {
        struct segment *segment = &set->all[i];
        bind(set, segment, json_object_get(all, segment->name.data), &use);
        for (size_t j = 0; j < segment->standing.step_count; j++) {
            note_reader(set, &sources, (struct segment_reader){i, segment->standing.steps[j]});
            note_counted(set, segment, j);
        }
        if (segment->joined) {
            map_claim(&set->joined_by_query, arena, segment->query)->value = segment;
        } else {
            map_claim(&set->by_name, arena, segment->name)->value = segment;
            set->named[set->named_count++] = segment;
        }
    }
    qsort(set->named, set->named_count, sizeof(*set->named), order_by_name);
    return FACET_OK;
}

static void set_free(struct segment_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        standing_close(&set->all[i].standing);
    }
    arena_fini(&set->arena);
    free(set);
}

enum facet_code segment_set_open(void *context, const struct profile_table *table,
                                 struct profile_attachment *attachment, struct facet_error *err)
{
    struct profile_space *const *spaces = attachment->spaces;
    for (size_t i = 0; i <= SEGMENT_PROGRESS_SPACE; i++) {
        CHECK(spaces[i] != NULL ? FACET_OK : damaged(err));
    }
    if (!slice_is(attachment->name, SEGMENTS_ATTACHMENT) ||
        attachment != &table->attachments[table->attachment_count - 1] ||
        profile_table_attachment(table, SEGMENTS_ATTACHMENT, attachment->name) != attachment) {
        return damaged(err);
    }
    struct segment_set *set = memory_zeroed(1, sizeof(*set));
    *set = (struct segment_set){table,
                                context,
                                .states = spaces[SEGMENT_STATES_SPACE],
                                .due = spaces[SEGMENT_DUE_SPACE],
                                .streams = spaces[SEGMENT_STREAMS_SPACE],
                                .progress = spaces[SEGMENT_PROGRESS_SPACE],
                                .opened_us = clock_steady_us()};
    for (size_t i = 0; i < table->family_count; i++) {
        set->mortal |=
            table->families[i].ttl_seconds > 0 || profile_family_is_marked(&table->families[i]);
    }
    enum facet_code rc = fill(set, json_object_get(attachment->config, SEGMENTS_ATTACHMENT), err);
    if (rc != FACET_OK) {
        set_free(set);
        return rc;
    }
    attachment->state = set;
    return FACET_OK;
}

/* A segment may have gone, which those who watch it should learn now. */
void segment_set_close(void *context, struct profile_attachment *attachment)
{
    const struct segments *segments = context;
    set_free(attachment->state);
    feed_waits_wake_all(segments->waits);
}
