#include "index/query/rows/row_values.h"

#include "base/error.h"
#include "base/json_field.h"
#include "base/text.h"
#include "index/derive.h"
#include "profile/limits.h"
#include "profile/read/read.h"

enum facet_code query_find_index(const struct profile_table *table, struct facet_slice name,
                                 const struct index_definition **index, struct facet_error *err)
{
    CHECK(index_find(table, name, index, err));
    const char *reason = (*index)->kind->unqueryable;
    if (reason != NULL) {
        return error_set(err, FACET_INVALID, "index '%s' %s", SHOWN(name), reason);
    }
    return FACET_OK;
}

static struct value_source value_source_of(const struct index_definition *index)
{
    /* An EVENTS index is only another name for its column. */
    return (struct value_source){.family = index->columns[0].family,
                                 .qualifier = index->columns[0].qualifier,
                                 .is_prefix = index->is_prefix,
                                 .keys_only = index->kind->in_qualifier,
                                 .min_time = INT64_MIN,
                                 .max_time = INT64_MAX,
                                 .field = index->field,
                                 .index = index->kind->holds_events ? NULL : index};
}

enum facet_code value_source_find(const struct profile_table *table, struct facet_slice name,
                                  struct value_source *source, struct facet_error *err)
{
    const struct index_definition *index;
    CHECK(index_find(table, name, &index, err));
    CHECK(index->kind->holds_events ? FACET_OK : query_find_index(table, name, &index, err));
    *source = value_source_of(index);
    return FACET_OK;
}

void value_source_limit(struct value_source *source, const struct reader *reader)
{
    struct profile_as_of *as_of = source->as_of = reader->as_of;
    if (as_of != NULL) {
        source->max_time = as_of->time < source->max_time ? as_of->time : source->max_time;
    }
}

void value_source_note_ttl(const struct value_source *source, const struct reader *reader)
{
    if (source->as_of != NULL) {
        profile_as_of_note_ttl(source->as_of, reader->view, source->family, source->min_time);
    }
}

struct visit {
    const struct value_source *source;
    row_value_visitor visitor;
    void *context;
    struct buffer encoded, field;
    bool enough;
};

static enum facet_code offer(void *context, const struct profile_cell *cell,
                             struct facet_error *err)
{
    (void)err;
    struct visit *visit = context;
    const struct index_definition *index = visit->source->index;
    struct row_value value = {.text = cell->value, .cell = cell->value, .time = cell->time};
    if (index != NULL && index->kind->in_qualifier) {
        value.text = slice_after(cell->qualifier, index->columns[0].qualifier.size);
    }
    if (visit->source->field.size > 0) {
        if (!json_field(cell->value, visit->source->field, &visit->field)) {
            return FACET_OK;
        }
        value.text = buffer_slice(&visit->field);
    }
    if (cell->time < visit->source->min_time || cell->time > visit->source->max_time ||
        (index != NULL && !index_encode_value(index, value.text, &visit->encoded))) {
        return FACET_OK;
    }
    value.encoded = buffer_slice(&visit->encoded);
    if (index != NULL && index->fold_case) {
        visit->field.size = 0;
        index_decode(INDEX_TEXT, value.encoded, &visit->field);
        value.text = buffer_slice(&visit->field);
    }
    visit->enough = !visit->visitor(visit->context, &value);
    return visit->enough ? FACET_CANCELLED : FACET_OK;
}

static enum facet_code offer_cells(const struct profile_view *view,
                                   const struct profile_table *table, struct facet_slice row,
                                   struct arena *scratch, struct visit *visit,
                                   struct facet_error *err)
{
    const struct value_source *source = visit->source;
    if (!source->is_prefix && !source->every_event && !source->keys_only && source->as_of == NULL) {
        struct profile_cell cell;
        CHECK(profile_get_cell(view, source->family, row, source->qualifier, scratch, &cell, err));
        return cell.value.data == NULL ? FACET_OK : offer(visit, &cell, err);
    }
    if (source->qualifier.size > MAX_KEY_BYTES || source->min_time > source->max_time) {
        return FACET_OK;
    }
    struct facet_slice name = arena_join(
        scratch, arena_join(scratch, source->family->name, SLICE(":")), source->qualifier);
    struct profile_select select = profile_select_one(&name, source->is_prefix);
    select.keys_only = source->keys_only;
    select.min_time = source->min_time;
    select.as_of = source->as_of;
    select.max_time = source->as_of != NULL ? source->as_of->time : INT64_MAX;
    /* Without every_event, an upper bound would bring an older version in place of the current. */
    if (source->every_event) {
        select.max_time = source->max_time;
        select.versions = PROFILE_UNLIMITED_VERSIONS;
    }
    struct profile_page page = profile_page_whole(scratch, offer, visit);
    return profile_get(view, table, row, &select, &page, err);
}

enum facet_code row_values_visit(const struct profile_view *view, const struct profile_table *table,
                                 const struct value_source *source, struct facet_slice row,
                                 struct arena *scratch, row_value_visitor visitor, void *context,
                                 struct facet_error *err)
{
    struct visit visit = {.source = source, .visitor = visitor, .context = context};
    struct value_supplier *supplier = source->supplier;
    enum facet_code rc = supplier != NULL ? supplier->supply(supplier, source, offer, &visit, err)
                                          : offer_cells(view, table, row, scratch, &visit, err);
    buffer_fini(&visit.encoded);
    buffer_fini(&visit.field);
    return rc == FACET_CANCELLED && visit.enough ? FACET_OK : rc;
}

struct collector {
    struct arena *arena;
    struct row_values *values;
};

static bool collect(void *context, const struct row_value *value)
{
    struct collector *collector = context;
    struct arena *arena = collector->arena;
    *ARENA_PUSH(arena, collector->values->items, collector->values->count) =
        (struct row_value){.text = arena_copy(arena, value->text),
                           .encoded = arena_copy(arena, value->encoded),
                           .time = value->time};
    return true;
}

enum facet_code row_values_read(const struct reader *reader, const struct index_definition *index,
                                struct facet_slice row, struct arena *arena,
                                struct row_values *values, struct facet_error *err)
{
    struct value_source source = value_source_of(index);
    value_source_limit(&source, reader);
    *values = (struct row_values){0};
    return row_values_visit(reader->view, reader->table, &source, row, arena, collect,
                            &(struct collector){arena, values}, err);
}
