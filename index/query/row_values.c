#include "index/query/row_values.h"

#include "base/error.h"
#include "base/text.h"
#include "index/derive.h"
#include "profile/limits.h"
#include "profile/read/read.h"

enum facet_code query_find_index(const struct profile_table *table, struct facet_slice name,
                                 const struct index_definition **index, struct facet_error *err)
{
    CHECK(index_find(table, name, index, err));
    if ((*index)->source == INDEX_GEO) {
        return error_set(err, FACET_INVALID, "index '%s' holds positions; search it with near",
                         SHOWN(name));
    }
    return FACET_OK;
}

struct collector {
    const struct index_definition *index;
    struct arena *arena;
    struct row_values *values;
    struct buffer encoded;
};

static enum facet_code collect(void *context, const struct profile_cell *cell,
                               struct facet_error *err)
{
    (void)err;
    struct collector *collector = context;
    const struct index_definition *index = collector->index;
    struct facet_slice text = index->source == INDEX_COLUMN
                                  ? cell->value
                                  : slice_after(cell->qualifier, index->qualifier.size);
    if (text.data != NULL && index_encode_value(index, text, &collector->encoded)) {
        struct arena *arena = collector->arena;
        *ARENA_PUSH(arena, collector->values->items, collector->values->count) =
            (struct row_value){arena_copy(arena, text),
                               arena_copy(arena, buffer_slice(&collector->encoded)), cell->time};
    }
    return FACET_OK;
}

static enum facet_code collect_qualifiers(const struct profile_view *view,
                                          const struct profile_table *table, struct facet_slice row,
                                          struct facet_slice start, struct collector *collector,
                                          struct facet_error *err)
{
    const struct index_definition *index = collector->index;
    struct arena *arena = collector->arena;
    if (index->qualifier.size + start.size > MAX_KEY_BYTES) {
        return FACET_OK;
    }
    struct facet_slice prefix =
        arena_join(arena, arena_join(arena, index->family->name, SLICE(":")),
                   arena_join(arena, index->qualifier, start));
    struct profile_select select = PROFILE_SELECT_CURRENT;
    select.prefixes = &prefix;
    select.prefix_count = 1;
    select.keys_only = true;
    struct profile_page page = profile_page_whole(arena);
    page.emit = collect;
    page.context = collector;
    return profile_get(view, table, row, &select, &page, err);
}

enum facet_code row_values_read(const struct profile_view *view, const struct profile_table *table,
                                const struct index_definition *index, struct facet_slice row,
                                struct facet_slice start, struct arena *arena,
                                struct row_values *values, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct collector collector = {.index = index, .arena = arena, .values = values};
    *values = (struct row_values){0};
    if (index->source == INDEX_QUALIFIERS) {
        TRY(collect_qualifiers(view, table, row, start, &collector, err));
    } else {
        struct profile_cell cell;
        TRY(profile_get_cell(view, index->family, row, index->qualifier, arena, &cell, err));
        TRY(collect(&collector, &cell, err));
    }
out:
    buffer_fini(&collector.encoded);
    return rc;
}
