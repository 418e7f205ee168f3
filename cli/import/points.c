#include "cli/import/points.h"

#include "base/number.h"
#include "base/text.h"
#include "cli/import/source.h"
#include "cli/import/template.h"
#include "cli/input/decimals.h"
#include "cli/input/lines.h"
#include "cli/input/times.h"

struct point_mapping {
    struct template_names fields;
    struct text_template metric, time, value;
    struct tag_mapping {
        struct facet_slice key;
        struct text_template value;
    } * tags;
    size_t tag_count;
    struct time_style time_style;
    char decimal_mark;
};

static enum facet_code parse_template(struct cli *cli, const char *option, const char *fallback,
                                      struct point_mapping *mapping, struct text_template *parsed,
                                      struct facet_error *err)
{
    const char *text = cli_value(cli, option) != NULL ? cli_value(cli, option) : fallback;
    return template_parse(slice_of(text), &cli->arena, &mapping->fields, parsed, err);
}

static enum facet_code parse_mapping(struct cli *cli, struct point_mapping *mapping,
                                     struct facet_error *err)
{
    CHECK(time_style_init(&mapping->time_style, cli_value(cli, "time-unit"),
                          cli_value(cli, "time-format"), err));
    CHECK(decimal_parse_mark(cli_value(cli, "decimal"), &mapping->decimal_mark, err));
    CHECK(parse_template(cli, "metric", "", mapping, &mapping->metric, err));
    CHECK(parse_template(cli, "time", "{timestamp}", mapping, &mapping->time, err));
    CHECK(parse_template(cli, "value", "{value}", mapping, &mapping->value, err));
    for (const char *text; (text = cli_value_at(cli, "tag", mapping->tag_count)) != NULL;) {
        struct tag_mapping tag;
        struct facet_slice value;
        if (!slice_split(slice_of(text), '=', &tag.key, &value)) {
            return error_set(err, FACET_INVALID, "--tag takes KEY=TEMPLATE, not '%s'",
                             SHOWN(slice_of(text)));
        }
        CHECK(template_parse(value, &cli->arena, &mapping->fields, &tag.value, err));
        *ARENA_PUSH(&cli->arena, mapping->tags, mapping->tag_count) = tag;
    }
    if (mapping->tag_count == 0) {
        return error_set(err, FACET_INVALID, "a series needs a tag, as in --tag host=web01");
    }
    return FACET_OK;
}

/* Unless told otherwise, a number's length says what it counts, as everywhere in OpenTSDB. */
static enum facet_code parse_time(struct time_style *style, struct facet_slice text,
                                  int64_t *time_ms, struct facet_error *err)
{
    double number = 0;
    if (style->unit_ns != 0 || style->format != NULL || !number_parse_float(text, &number)) {
        return time_style_parse(style, text, time_ms, err);
    }
    if (number < 1e8) {
        return error_set(err, FACET_INVALID,
                         "the time %s could be a date, a spreadsheet's days or seconds in the "
                         "early 1970s; say which with --time-format or --time-unit",
                         SHOWN(text));
    }
    return series_parse_timestamp(text, time_ms, err);
}

static struct facet_slice fill(const struct text_template *parsed, const struct record *record,
                               struct arena *arena)
{
    return line_trim(template_fill(parsed, record->wanted, arena).text);
}

static enum facet_code map_point(struct point_mapping *mapping, const struct record *record,
                                 struct arena *arena, struct series_point *point,
                                 struct facet_error *err)
{
    *point = (struct series_point){.metric = fill(&mapping->metric, record, arena)};
    CHECK(parse_time(&mapping->time_style, fill(&mapping->time, record, arena), &point->time_ms,
                     err));
    struct facet_slice value = fill(&mapping->value, record, arena);
    CHECK(decimal_read(mapping->decimal_mark, record, arena, &value, err));
    CHECK(series_parse_value(value, &point->value, err));
    for (size_t i = 0; i < mapping->tag_count; i++) {
        struct series_tag tag = {mapping->tags[i].key,
                                 fill(&mapping->tags[i].value, record, arena)};
        if (tag.value.size > 0) {
            CHECK(series_add_tag(point, tag, err));
        }
    }
    return series_check_point(point, err);
}

static enum facet_code take_record(void *context, const struct record *record, struct arena *arena,
                                   struct loader *loader, struct facet_error *err)
{
    struct point_mapping *mapping = context;
    struct import_origin origin = {.line = record->line};
    struct series_point point;
    if (fill(&mapping->value, record, arena).size == 0) {
        return loader_skip(loader, origin, FATE_NO_POINT, err);
    }
    return map_point(mapping, record, arena, &point, err) == FACET_OK
               ? loader_store_point(loader, origin, &point, err)
               : loader_reject(loader, origin, err->message, err);
}

static enum facet_code import_records(struct cli *cli, struct facet_error *err)
{
    struct point_mapping mapping = {0};
    struct records_options reading;
    if (parse_mapping(cli, &mapping, err) != FACET_OK) {
        cli_mark_misuse(cli);
        return err->code;
    }
    CHECK(source_parse_reading(cli, &reading, err));
    reading.wanted = mapping.fields.names;
    reading.wanted_count = mapping.fields.count;
    return source_import(cli, cli->arguments[0], NULL, &reading, NULL, take_record, &mapping, err);
}

static enum facet_code load_lines(struct lines *lines, struct loader *loader,
                                  struct facet_error *err)
{
    for (bool first = true;; lines_forget(lines)) {
        struct line line;
        struct series_point point;
        CHECK(lines_next(lines, &line, err));
        struct import_origin origin = {.line = line.number};
        struct facet_slice text = line_trim(line.text);
        if (line.number == 0) {
            return FACET_OK;
        }
        if (text.size == 0 || text.data[0] == '#') {
            continue;
        }
        if (line_check_encoding(text, err) == FACET_OK &&
            series_parse_line(text, &point, err) == FACET_OK) {
            CHECK(loader_store_point(loader, origin, &point, err));
        } else {
            struct facet_error reason;
            error_write(&reason, err->code, "%s%s", err->message,
                        first ? " (CSV, TSV and JSON Lines need --metric and --tag)" : "");
            CHECK(loader_reject(loader, origin, reason.message, err));
        }
        first = false;
    }
}

static enum facet_code import_lines(struct cli *cli, struct facet_error *err)
{
    static const char *const for_records[] = {
        "time",      "value",     "tag",       "time-unit",         "time-format",
        "separator", "no-header", "no-quotes", "allow-short-lines", "escapes",
        "null",      "decimal",
    };
    for (size_t i = 0; i < COUNT_OF(for_records); i++) {
        if (cli_switch(cli, for_records[i])) {
            return cli_misuse(cli, err, "--%s needs --metric", for_records[i]);
        }
    }
    enum facet_code rc = FACET_OK;
    FILE *file = NULL;
    struct lines *lines = NULL;
    struct loader *loader = NULL;
    CHECK(source_open(cli->arguments[0], &file, err));
    TRY(lines_open(file, cli_value(cli, "encoding"), &lines, err));
    TRY(source_open_loader(cli, NULL, "line", &loader, err));
    loader_follow(loader, lines_stream(lines));
    rc = loader_finish(loader, load_lines(lines, loader, err), err);
out:
    lines_close(lines);
    fclose(file);
    return rc;
}

enum facet_code points_import(struct cli *cli, struct facet_error *err)
{
    return cli_switch(cli, "metric") ? import_records(cli, err) : import_lines(cli, err);
}
