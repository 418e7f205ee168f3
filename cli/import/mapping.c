#include "cli/import/mapping.h"

#include "base/error.h"
#include "base/map.h"
#include "base/text.h"
#include "cli/input/lines.h"

/* Cuts COLUMN=TEMPLATE at the first = that is not in a field's name. */
static bool split_cell(struct facet_slice text, struct facet_slice *column,
                       struct facet_slice *value)
{
    bool in_name = false;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '=' && !in_name) {
            *column = slice_make(text.data, i);
            *value = slice_after(text, i + 1);
            return true;
        }
        /* A doubled brace goes in and out again. */
        in_name = text.data[i] == '{' ? !in_name : in_name && text.data[i] != '}';
    }
    return false;
}

static enum facet_code parse_cell(struct mapping *mapping, struct arena *arena, const char *text,
                                  struct facet_error *err)
{
    struct cell_mapping cell;
    struct facet_slice column, value, qualifier;
    if (!split_cell(slice_of(text), &column, &value) ||
        !slice_split(column, ':', &cell.family, &qualifier) ||
        memchr(cell.family.data, '{', cell.family.size) != NULL) {
        return error_set(err, FACET_INVALID,
                         "--cell takes FAMILY:QUALIFIER=TEMPLATE, as in 'attr:age={age}', with no "
                         "field in the family; '%s' is not that",
                         SHOWN(slice_of(text)));
    }
    CHECK(template_parse(column, arena, &mapping->fields, &cell.column, err));
    CHECK(template_parse(value, arena, &mapping->fields, &cell.value, err));
    *ARENA_PUSH(arena, mapping->cells, mapping->cell_count) = cell;
    return FACET_OK;
}

static struct cell_mapping listed_cell(struct arena *arena, struct facet_slice column,
                                       struct text_template value)
{
    struct cell_mapping cell = {.value = value};
    struct facet_slice qualifier;
    if (!slice_split(column, ':', &cell.family, &qualifier)) {
        column = arena_join(arena, column, SLICE(":"));
    }
    *ARENA_PUSH(arena, cell.column.parts, cell.column.count) =
        (struct template_part){.text = column};
    return cell;
}

static enum facet_code parse_listed_column(struct mapping *mapping, struct arena *arena,
                                           struct facet_slice column, struct facet_error *err)
{
    char number[24];
    snprintf(number, sizeof(number), "{%zu}", ++mapping->listed_columns);
    struct text_template field;
    CHECK(
        template_parse(arena_copy(arena, slice_of(number)), arena, &mapping->fields, &field, err));
    bool is_row = slice_is(column, "HBASE_ROW_KEY"), is_time = slice_is(column, "HBASE_TS_KEY");
    if ((is_row && mapping->row.count > 0) || (is_time && mapping->timed)) {
        return error_set(err, FACET_INVALID, "--columns gives a second %s",
                         is_row ? "row key" : "time");
    }
    if (is_row) {
        mapping->row = field;
    } else if (is_time) {
        mapping->time = field;
        mapping->timed = true;
    } else if (slice_is(column, "HBASE_CELL_TTL") || slice_is(column, "HBASE_CELL_VISIBILITY") ||
               slice_is(column, "HBASE_ATTRIBUTES_KEY")) {
        return error_set(err, FACET_UNSUPPORTED,
                         "%s in --columns is not supported; an empty name leaves a field out",
                         SHOWN(column));
    } else if (column.size > 0) {
        *ARENA_PUSH(arena, mapping->cells, mapping->cell_count) = listed_cell(arena, column, field);
    }
    return FACET_OK;
}

static enum facet_code parse_columns(struct cli *cli, struct mapping *mapping,
                                     struct facet_error *err)
{
    if (cli_value(cli, "row") != NULL || cli_value(cli, "cell") != NULL ||
        cli_value(cli, "family") != NULL) {
        return error_set(err, FACET_INVALID,
                         "--columns takes the place of --row, --cell and --family");
    }
    struct facet_slice rest = slice_of(cli_value(cli, "columns")), column;
    for (bool more = true; more;) {
        more = slice_split(rest, ',', &column, &rest);
        CHECK(parse_listed_column(mapping, &cli->arena, line_trim(column), err));
    }
    if (mapping->row.count == 0 || mapping->cell_count == 0) {
        return error_set(err, FACET_INVALID,
                         "--columns needs HBASE_ROW_KEY and a column, as in HBASE_ROW_KEY,f:a");
    }
    return FACET_OK;
}

static enum facet_code parse_templates(struct cli *cli, struct mapping *mapping,
                                       struct facet_error *err)
{
    const char *row = cli_value(cli, "row"), *family = cli_value(cli, "family");
    if (row == NULL || *row == '\0') {
        return error_set(err, FACET_INVALID, "name the row key with --row, as in --row '{id}'");
    }
    CHECK(template_parse(slice_of(row), &cli->arena, &mapping->fields, &mapping->row, err));
    for (size_t i = 0; cli_value_at(cli, "cell", i) != NULL; i++) {
        CHECK(parse_cell(mapping, &cli->arena, cli_value_at(cli, "cell", i), err));
    }
    if (family != NULL) {
        mapping->rest_prefix = arena_join(&cli->arena, slice_of(family), SLICE(":"));
    } else if (mapping->cell_count == 0) {
        return error_set(err, FACET_INVALID,
                         "say what to store, with --family F or --cell 'F:name={field}'");
    }
    return FACET_OK;
}

enum facet_code mapping_parse(struct cli *cli, struct mapping *mapping, struct facet_error *err)
{
    const char *time = cli_value(cli, "time");
    const char *unit = cli_value(cli, "time-unit"), *format = cli_value(cli, "time-format");
    *mapping = (struct mapping){.timed = time != NULL, .keep_empty = cli_switch(cli, "keep-empty")};
    CHECK(time_style_init(&mapping->time_style, unit, format, err));
    CHECK(cli_value(cli, "columns") != NULL ? parse_columns(cli, mapping, err)
                                            : parse_templates(cli, mapping, err));
    if (time != NULL) {
        return template_parse(slice_of(time), &cli->arena, &mapping->fields, &mapping->time, err);
    }
    if (!mapping->timed && (unit != NULL || format != NULL)) {
        return error_set(err, FACET_INVALID, "--time-unit and --time-format need --time");
    }
    return FACET_OK;
}

static void add_named_cells(const struct mapping *mapping, const struct record *record,
                            struct arena *arena, struct import_item *item)
{
    for (size_t i = 0; i < mapping->cell_count; i++) {
        const struct cell_mapping *cell = &mapping->cells[i];
        struct filled_template column = template_fill(&cell->column, record, arena);
        struct filled_template value = template_fill(&cell->value, record, arena);
        bool empty = column.empty_count > 0 ||
                     (value.empty_count > 0 && value.empty_count == cell->value.field_count);
        if (!empty || mapping->keep_empty) {
            item->cells[item->cell_count++] = (struct import_cell){column.text, value.text};
        }
    }
}

static enum facet_code add_other_fields(const struct mapping *mapping, const struct record *record,
                                        struct arena *arena, struct import_item *item,
                                        struct facet_error *err)
{
    bool *used = ARENA_NEW(arena, bool, record->count);
    for (size_t i = 0; i < mapping->fields.count; i++) {
        if (record->positions[i] < record->count) {
            used[record->positions[i]] = true;
        }
    }
    struct map stored = {0};
    for (size_t i = 0; i < record->count; i++) {
        if (used[i] || (record->values[i].size == 0 && !mapping->keep_empty)) {
            continue;
        }
        struct map_slot *slot = map_claim(&stored, arena, record->names[i]);
        if (slot->value != NULL) {
            return error_set(err, FACET_INVALID,
                             "more than one field is named '%s'; rename one, or store it by its "
                             "number with --cell 'F:name={%zu}'",
                             SHOWN(record->names[i]), i + 1);
        }
        slot->value = item;
        item->cells[item->cell_count++] = (struct import_cell){
            arena_join(arena, mapping->rest_prefix, record->names[i]), record->values[i]};
    }
    return FACET_OK;
}

enum facet_code mapping_apply(const struct mapping *mapping, const struct record *record,
                              struct arena *arena, struct import_item *item,
                              struct facet_error *err)
{
    struct filled_template row = template_fill(&mapping->row, record, arena);
    if (row.empty_count > 0) {
        return error_set(err, FACET_INVALID, "the row key's field '%s' is empty or missing",
                         SHOWN(row.empty_name));
    }
    *item = (struct import_item){.row = row.text, .timed = mapping->timed};
    item->cells = ARENA_NEW(arena, struct import_cell, mapping->cell_count + record->count);
    add_named_cells(mapping, record, arena, item);
    if (mapping->rest_prefix.size > 0) {
        CHECK(add_other_fields(mapping, record, arena, item, err));
    }
    if (!mapping->timed || item->cell_count == 0) {
        return FACET_OK;
    }
    return time_style_parse(&mapping->time_style, template_fill(&mapping->time, record, arena).text,
                            &item->time_ms, err);
}
