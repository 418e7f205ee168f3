#include "cli/import/mapping.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/input/decimals.h"
#include "cli/input/lines.h"
#include "cli/output.h"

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

static bool is_in_a_qualifier(const struct mapping *mapping, size_t wanted)
{
    for (size_t i = 0; i < mapping->cell_count; i++) {
        const struct text_template *column = &mapping->cells[i].column;
        for (size_t j = 0; j < column->count; j++) {
            if (column->parts[j].is_field && column->parts[j].wanted == wanted) {
                return true;
            }
        }
    }
    return false;
}

static enum facet_code parse_split(struct mapping *mapping, struct arena *arena, const char *text,
                                   struct facet_error *err)
{
    struct facet_slice name, separator;
    if (!slice_split(slice_of(text), '=', &name, &separator) || separator.size == 0) {
        return error_set(err, FACET_INVALID,
                         "--split takes FIELD=SEPARATOR, as in tags='|', not '%s'",
                         SHOWN(slice_of(text)));
    }
    size_t wanted = field_find(mapping->fields.names, mapping->fields.count, name);
    if (!is_in_a_qualifier(mapping, wanted)) {
        return error_set(err, FACET_INVALID,
                         "--split makes a cell for each element, so its field must be in a "
                         "qualifier, as in --cell 'F:tag/{%s}=1'",
                         SHOWN(name));
    }
    if (mapping->lists.separators == NULL) {
        mapping->lists.separators = ARENA_NEW(arena, struct facet_slice, mapping->fields.count);
    }
    mapping->lists.separators[wanted] = output_unescape(arena, separator);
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
        CHECK(template_parse(slice_of(time), &cli->arena, &mapping->fields, &mapping->time, err));
        /* A fixed time is the user's own word, as in any other command. */
        mapping->time_style.milliseconds = mapping->time.field_count == 0;
    }
    CHECK(decimal_parse_mark(cli_value(cli, "decimal"), &mapping->decimal_mark, err));
    mapping->lists.nulls.count = cli_values(cli, "null", &mapping->lists.nulls.words);
    for (size_t i = 0; cli_value_at(cli, "split", i) != NULL; i++) {
        CHECK(parse_split(mapping, &cli->arena, cli_value_at(cli, "split", i), err));
    }
    if (!mapping->timed && (unit != NULL || format != NULL)) {
        return error_set(err, FACET_INVALID, "--time-unit and --time-format need --time");
    }
    return FACET_OK;
}

static bool one_starts_the_other(struct facet_slice a, struct facet_slice b)
{
    return slice_starts_with(a, b) || slice_starts_with(b, a);
}

bool mapping_may_write(const struct mapping *mapping, struct facet_slice prefix)
{
    bool may = mapping->rest_prefix.size > 0 && one_starts_the_other(mapping->rest_prefix, prefix);
    for (size_t i = 0; i < mapping->cell_count; i++) {
        /* A family holds no field, so the first part is literal. */
        may |= one_starts_the_other(mapping->cells[i].column.parts[0].text, prefix);
    }
    return may;
}
