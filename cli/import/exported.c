#include "cli/import/exported.h"

#include "base/number.h"
#include "base/text.h"
#include "cli/import/source.h"
#include "cli/output.h"

#include <sodium.h>

struct reading {
    struct cli *cli;
    const msgpack_object *table;
    bool begun;
    size_t passed_over;
    struct buffer row, column, value; /* Of the line before. */
    int64_t time_ms;
};

bool exported_is_meant(const struct cli *cli)
{
    static const char *const mapping[] = {"row",  "cell",      "family",      "columns",
                                          "time", "time-unit", "time-format", "split",
                                          "null", "decimal"};
    for (size_t i = 0; i < COUNT_OF(mapping); i++) {
        if (cli_switch(cli, mapping[i])) {
            return false;
        }
    }
    return true;
}

static const struct facet_slice *find_field(const struct record *record, const char *name)
{
    for (size_t i = 0; i < record->count; i++) {
        if (slice_is(record->names[i], name)) {
            return &record->values[i];
        }
    }
    return NULL;
}

static enum facet_code read_bytes(const struct record *record, const char *name,
                                  const char *base64_name, struct arena *arena,
                                  struct facet_slice *bytes, struct facet_error *err)
{
    const struct facet_slice *text = find_field(record, name);
    const struct facet_slice *base64 = find_field(record, base64_name);
    if ((text == NULL) == (base64 == NULL)) {
        return error_set(err, FACET_INVALID, "a line of an export has either '%s' or '%s'", name,
                         base64_name);
    }
    if (text != NULL) {
        *bytes = *text;
        return FACET_OK;
    }
    uint8_t *decoded = arena_alloc(arena, base64->size + 1);
    *bytes = slice_make(decoded, 0);
    if (sodium_base642bin(decoded, base64->size, base64->data, base64->size, NULL, &bytes->size,
                          NULL, sodium_base64_VARIANT_ORIGINAL) != 0) {
        return error_set(err, FACET_INVALID, "'%s' is not base64", base64_name);
    }
    return FACET_OK;
}

static enum facet_code read_item(const struct record *record, struct arena *arena,
                                 struct import_item *item, struct facet_error *err)
{
    struct import_cell *cell = ARENA_NEW(arena, struct import_cell, 1);
    *item = (struct import_item){.cells = cell, .cell_count = 1, .timed = true};
    CHECK(read_bytes(record, "row", "row_base64", arena, &item->row, err));
    CHECK(read_bytes(record, "column", "column_base64", arena, &cell->column, err));
    CHECK(read_bytes(record, "value", "value_base64", arena, &cell->value, err));
    const struct facet_slice *time = find_field(record, "time");
    if (time == NULL || !number_parse_int(*time, &item->time_ms)) {
        return error_set(err, FACET_INVALID, "a line of an export has a 'time' in milliseconds");
    }
    if (record->count > 4) {
        return error_set(err, FACET_INVALID,
                         "a line of an export has only a row, a column, a time and a value");
    }
    return FACET_OK;
}

/* Events of one millisecond are neighbours in an export, and an ordinary family keeps only one. */
static enum facet_code check_family(struct reading *reading, const struct import_item *item,
                                    struct facet_error *err)
{
    const struct import_cell *cell = item->cells;
    struct facet_slice name, qualifier;
    slice_split(cell->column, ':', &name, &qualifier);
    msgpack_object_array families = wire_get_array(reading->table, "families");
    const msgpack_object *family = NULL;
    for (size_t i = 0; i < families.size; i++) {
        family =
            slice_equal(wire_get_bytes(&families.ptr[i], "name"), name) ? &families.ptr[i] : family;
    }
    if (family == NULL) {
        return error_set(err, FACET_INVALID, "the table has no family '%s'", SHOWN(name));
    }
    if (!wire_get_bool(family, "events") && item->time_ms == reading->time_ms &&
        slice_equal(item->row, buffer_slice(&reading->row)) &&
        slice_equal(cell->column, buffer_slice(&reading->column)) &&
        !slice_equal(cell->value, buffer_slice(&reading->value))) {
        return error_set(err, FACET_INVALID,
                         "a second value at the same time, which needs '%s' to be an EVENTS family",
                         SHOWN(name));
    }
    buffer_set(&reading->row, item->row);
    buffer_set(&reading->column, cell->column);
    buffer_set(&reading->value, cell->value);
    reading->time_ms = item->time_ms;
    return FACET_OK;
}

/* The export of one row ends with such lines, which no put can store. */
static bool is_about_a_row(const struct record *record)
{
    static const char *const kinds[] = {"alias_table", "merged_table", "in_segment", "cursor"};
    bool is_kind = false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        is_kind |= find_field(record, kinds[i]) != NULL;
    }
    return is_kind && find_field(record, "table") != NULL && find_field(record, "column") == NULL;
}

static enum facet_code take_line(void *context, const struct record *record, struct arena *arena,
                                 struct loader *loader, struct facet_error *err)
{
    struct reading *reading = context;
    if (is_about_a_row(record)) {
        reading->passed_over++;
        return FACET_OK;
    }
    struct import_origin origin = {.line = record->line};
    struct import_item item;
    enum facet_code rc = read_item(record, arena, &item, err);
    if (rc != FACET_OK && !reading->begun) {
        return cli_misuse(reading->cli, err,
                          "this is not the JSON Lines of `facet export`, so name the row key with "
                          "--row, as in --row '{id}'");
    }
    reading->begun = true;
    if (rc != FACET_OK || check_family(reading, &item, err) != FACET_OK) {
        return loader_reject(loader, origin, err->message, err);
    }
    return loader_store(loader, origin, &item, err);
}

static enum facet_code ask_about_table(struct cli *cli, const char *method,
                                       const msgpack_object **result, struct facet_error *err)
{
    struct wire_list params = cli_params(cli);
    wire_text(wire_key(&params, "table"), cli->arguments[0]);
    return cli_call(cli, method, &params, result, err);
}

/* No client may write past a hook, since it can be there to refuse. */
static enum facet_code check_hooks(struct cli *cli, struct facet_error *err)
{
    const msgpack_object *result = NULL;
    CHECK(ask_about_table(cli, "list_hooks", &result, err));
    msgpack_object_array hooks = wire_get_array(result, "hooks");
    if (hooks.size == 0 || cli_switch(cli, "run-hooks")) {
        return FACET_OK;
    }
    return error_set(err, FACET_REFUSED,
                     "without --row the file is taken for an export, which already holds what "
                     "hooks added, and the table has the hook '%s'. For an exact copy, attach "
                     "hooks after the import; --run-hooks lets them act on every cell again",
                     SHOWN(wire_get_bytes(hooks.ptr, "name")));
}

enum facet_code exported_import(struct cli *cli, struct facet_error *err)
{
    struct reading reading = {.cli = cli};
    struct records_options options;
    CHECK(source_parse_reading(cli, &options, err));
    CHECK(check_hooks(cli, err));
    CHECK(ask_about_table(cli, "describe_table", &reading.table, err));
    enum facet_code rc = source_import(cli, cli->arguments[1], cli->arguments[0], &options, NULL,
                                       take_line, &reading, err);
    if (reading.passed_over > 0) {
        output_note("lines passed over, as they are no cells: %zu", reading.passed_over);
    }
    buffer_fini(&reading.row);
    buffer_fini(&reading.column);
    buffer_fini(&reading.value);
    return rc;
}
