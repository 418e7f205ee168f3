#include "index/definition.h"

#include "base/error.h"
#include "base/json_bytes.h"
#include "base/memory.h"
#include "base/text.h"
#include "profile/write/edit.h"

static const char *const source_names[] = {"column", "qualifiers", "geo"};
static const char *const type_names[] = {"text", "int", "float", "geohash"};

/* `count` if the name is not there. */
static size_t position_of(const char *const *names, size_t count, struct facet_slice name)
{
    size_t at = 0;
    while (at < count && !slice_is(name, names[at])) {
        at++;
    }
    return at;
}

const char *index_type_name(enum index_type type)
{
    return type_names[type];
}

enum facet_code index_type_parse(struct facet_slice name, enum index_type *type,
                                 struct facet_error *err)
{
    *type = (enum index_type)position_of(type_names, INDEX_GEOHASH, name);
    if (*type == INDEX_GEOHASH) {
        return error_set(err, FACET_INVALID, "unknown index type '%s'; use text, int or float",
                         SHOWN(name));
    }
    return FACET_OK;
}

void index_spec_save(const struct index_spec *spec, json_t *config)
{
    json_object_set_new(config, "source", json_string(source_names[spec->source]));
    json_object_set_new(config, "column", json_bytes_new(spec->column));
    if (spec->source == INDEX_GEO) {
        json_object_set_new(config, "longitude", json_bytes_new(spec->longitude));
    } else {
        json_object_set_new(config, "type", json_string(type_names[spec->type]));
    }
}

void index_set_catching_up(json_t *config, bool catching_up)
{
    json_object_set_new(config, "settling", json_boolean(catching_up));
}

static struct facet_slice text_member(const json_t *config, const char *name)
{
    const json_t *member = json_object_get(config, name);
    return slice_make(json_string_value(member), json_string_length(member));
}

/* The spec's columns follow the definition in its block. */
static struct index_definition *new_with_columns(const json_t *config)
{
    struct buffer block = {0};
    memset(buffer_extend(&block, sizeof(struct index_definition)), 0,
           sizeof(struct index_definition));
    size_t column_at = block.size;
    json_bytes_read(json_object_get(config, "column"), &block);
    size_t longitude_at = block.size;
    json_bytes_read(json_object_get(config, "longitude"), &block);

    struct index_definition *index = (struct index_definition *)block.data;
    index->spec.column = slice_make(block.data + column_at, longitude_at - column_at);
    index->spec.longitude = slice_after(buffer_slice(&block), longitude_at);
    return index;
}

static enum facet_code resolve_column(const struct profile_table *table, struct facet_slice column,
                                      const struct profile_family **family,
                                      struct facet_slice *qualifier, struct facet_error *err)
{
    struct facet_slice name;
    slice_split(column, ':', &name, qualifier);
    for (size_t i = 0; i < table->family_count; i++) {
        if (table->families[i].dropping && slice_equal(table->families[i].name, name)) {
            return error_set(err, FACET_INVALID, "it reads family '%s'; drop the index first",
                             SHOWN(name));
        }
    }
    return profile_table_column(table, column, family, qualifier, err);
}

static enum facet_code resolve(const struct profile_table *table, const json_t *config,
                               struct index_definition *index, struct facet_error *err)
{
    size_t source =
        position_of(source_names, COUNT_OF(source_names), text_member(config, "source"));
    if (source == COUNT_OF(source_names)) {
        return error_set(err, FACET_CORRUPT, "its stored definition names no known source");
    }
    index->source = (enum index_source)source;
    CHECK(resolve_column(table, index->spec.column, &index->family, &index->qualifier, err));
    if (index->source != INDEX_GEO) {
        return index_type_parse(text_member(config, "type"), &index->type, err);
    }
    if (slice_equal(index->spec.column, index->spec.longitude)) {
        return error_set(err, FACET_INVALID, "latitude and longitude must be different columns");
    }
    index->type = INDEX_GEOHASH;
    return resolve_column(table, index->spec.longitude, &index->longitude_family,
                          &index->longitude_qualifier, err);
}

enum facet_code index_definition_new(const struct profile_table *table,
                                     const struct profile_attachment *attachment,
                                     struct index_definition **index, struct facet_error *err)
{
    struct index_definition *made = new_with_columns(attachment->config);
    enum facet_code rc = resolve(table, attachment->config, made, err);
    if (rc != FACET_OK) {
        error_wrap(err, "index '%s'", SHOWN(attachment->name));
        free(made);
        return rc;
    }
    made->name = attachment->name;
    made->spec.source = made->source;
    made->spec.type = made->type;
    made->ready = attachment->spaces[INDEX_READY_SPACE];
    if (json_is_true(json_object_get(attachment->config, "settling"))) {
        made->building = attachment->spaces[INDEX_BUILDING_SPACE];
    } else {
        made->notes = attachment->spaces[INDEX_NOTES_SPACE];
    }
    *index = made;
    return FACET_OK;
}

const struct index_definition *index_next(const struct profile_table *table, size_t *position)
{
    while (*position < table->attachment_count) {
        const struct profile_attachment *attachment = &table->attachments[(*position)++];
        if (strcmp(attachment->observer->kind, INDEX_KIND) == 0) {
            return attachment->state;
        }
    }
    return NULL;
}

enum facet_code index_find(const struct profile_table *table, struct facet_slice name,
                           const struct index_definition **index, struct facet_error *err)
{
    const struct profile_attachment *found = profile_table_attachment(table, INDEX_KIND, name);
    if (found != NULL) {
        *index = found->state;
        return FACET_OK;
    }
    struct buffer known = {0};
    const struct index_definition *other;
    for (size_t at = 0; (other = index_next(table, &at)) != NULL;) {
        buffer_format(&known, "%s%s", known.size == 0 ? "its indexes are " : ", ",
                      other->name.data);
    }
    error_write(err, FACET_NOT_FOUND, "unknown index '%s' of table '%s'; %s", SHOWN(name),
                table->name.data, known.size == 0 ? "it has none" : buffer_text(&known));
    buffer_fini(&known);
    return FACET_NOT_FOUND;
}

enum facet_code index_require_ready(const struct index_definition *index, struct facet_error *err)
{
    if (index->ready != NULL) {
        return FACET_OK;
    }
    bool building = index->notes != NULL || index->building != NULL;
    return error_set(err, FACET_BUSY, "index '%s' is %s", index->name.data,
                     building ? "still being built" : "not built; rebuild it");
}
