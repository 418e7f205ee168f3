/* facet series: loading, printing and listing time series. */
#include "apps/series/query.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/timestamp.h"
#include "cli/grid.h"
#include "cli/import/points.h"
#include "cli/import/source.h"
#include "cli/output.h"

#include <math.h>

/* OpenTSDB's spellings come first, so that a point's own timestamp in seconds means that time. */
static enum facet_code read_time(const struct cli *cli, const char *name, int64_t *time_ms,
                                 struct facet_error *err)
{
    const char *text = cli_value(cli, name);
    /* Ten digits can only be OpenTSDB's seconds. */
    bool unclear = text != NULL && strlen(text) != 10 && timestamp_is_ambiguous(slice_of(text));
    if (text != NULL && !unclear &&
        series_parse_time(slice_of(text), clock_now_ms((struct clock){0}), time_ms, err) ==
            FACET_OK) {
        return FACET_OK;
    }
    return cli_time(cli, name, true, time_ms, err);
}

/* Within what OpenTSDB's times can say. */
static void add_time(struct wire_list *params, const char *name, int64_t time_ms)
{
    time_ms = time_ms < 0 ? -1 : time_ms > SERIES_LAST_TIME_MS ? SERIES_LAST_TIME_MS + 1 : time_ms;
    wire_text(wire_key(params, name), timestamp_format(time_ms).text);
}

/* As a query would name it: cpu{dc=lax,host=*}, where * marks tags that were aggregated. */
static void write_name(struct buffer *out, const msgpack_object *series)
{
    const msgpack_object *tags = wire_member(series, "tags");
    msgpack_object_array varying = wire_get_array(series, "aggregateTags");
    size_t count = tags != NULL && tags->type == MSGPACK_OBJECT_MAP ? tags->via.map.size : 0;
    buffer_set(out, wire_get_bytes(series, "metric"));
    for (size_t i = 0; i < count + varying.size; i++) {
        buffer_add_byte(out, i == 0 ? '{' : ',');
        buffer_add(out,
                   wire_as_bytes(i < count ? &tags->via.map.ptr[i].key : &varying.ptr[i - count]));
        buffer_add_byte(out, '=');
        buffer_add(out, i < count ? wire_as_bytes(&tags->via.map.ptr[i].val) : SLICE("*"));
    }
    buffer_add(out, count + varying.size > 0 ? SLICE("}") : SLICE_EMPTY);
}

static void print_point(struct grid *grid, struct facet_slice name, msgpack_object_array point)
{
    const msgpack_object *value = point.size == 2 ? &point.ptr[1] : NULL;
    double real = wire_as_float(value, NAN);
    grid_bytes(grid, name);
    grid_time(grid, wire_as_int(point.ptr, 0));
    if (wire_is_int(value)) {
        grid_format(grid, "%lld", (long long)wire_as_int(value, 0));
    } else {
        grid_format(grid, "%s", isnan(real) ? "" : number_format_float(real).text);
    }
}

static enum facet_code run_query(struct cli *cli, struct facet_error *err)
{
    int64_t since_ms = 0, until_ms = 0;
    CHECK(read_time(cli, "since", &since_ms, err));
    CHECK(read_time(cli, "until", &until_ms, err));
    struct wire_list params = cli_params(cli);
    add_time(&params, "start", since_ms);
    if (cli_switch(cli, "until")) {
        add_time(&params, "end", until_ms - (until_ms > 0));
    }
    wire_bool(wire_key(&params, "msResolution"), true);
    wire_array(wire_key(&params, "queries"), cli->argument_count);
    for (size_t i = 0; i < cli->argument_count; i++) {
        const char *query = cli->arguments[i];
        bool bare = query[strcspn(query, ":{")] != ':';
        wire_string(params.out,
                    arena_join(&cli->arena, bare ? SLICE("none:") : SLICE_EMPTY, slice_of(query)));
    }
    const msgpack_object *result = NULL;
    CHECK(cli_call(cli, "series_query", &params, &result, err));

    msgpack_object_array results = wire_get_array(result, "results");
    struct grid *grid = GRID_OPEN("SERIES", "TIME", "VALUE");
    struct buffer name = {0};
    for (size_t i = 0; i < results.size; i++) {
        msgpack_object_array points = wire_get_array(&results.ptr[i], "dps");
        write_name(&name, &results.ptr[i]);
        for (size_t at = 0; at < points.size; at++) {
            print_point(grid, buffer_slice(&name), wire_as_array(&points.ptr[at]));
        }
    }
    grid_close(grid);
    buffer_fini(&name);
    if (results.size == 0) {
        output_note("no series with these tags has a point in this range");
    }
    return FACET_OK;
}

static enum facet_code run_list(struct cli *cli, struct facet_error *err)
{
    int64_t limit = INT64_MAX;
    CHECK(cli_int(cli, "limit", 1, &limit, err));
    struct wire_list params = cli_params(cli);
    wire_text(wire_key(&params, "type"), cli->argument_count > 0 ? cli->arguments[0] : "metrics");
    wire_text(wire_key(&params, "q"), cli->argument_count > 1 ? cli->arguments[1] : "");
    wire_int(wire_key(&params, "max"), limit);
    const msgpack_object *result = NULL;
    CHECK(cli_call(cli, "series_suggest", &params, &result, err));
    msgpack_object_array names = wire_get_array(result, "names");
    struct grid *grid = GRID_OPEN("NAME");
    for (size_t i = 0; i < names.size; i++) {
        grid_bytes(grid, wire_as_bytes(&names.ptr[i]));
    }
    grid_close(grid);
    return FACET_OK;
}

static const struct cli_option import_options[] = {
    {"metric", "TEMPLATE", .help = "Read CSV, TSV or JSON Lines, as this metric or '{field}'."},
    {"tag", "KEY=TEMPLATE", "A tag of the points; one is needed.", .repeats = true},
    {"time", "TEMPLATE", .help = "A date, seconds or milliseconds; '{timestamp}' by default."},
    {"value", "TEMPLATE", .help = "The number; '{value}' by default."},
    SOURCE_OPTIONS,
    {0},
};

static const struct cli_option query_options[] = {
    {"since", "T",
     .help = "Only points from this date, second or millisecond on, or within an age such as 6h."},
    {"until", "T", .help = "Only points before this time; up to now by default."},
    {0},
};

static const struct cli_option list_options[] = {
    {"limit", "N", .help = "Only the first N names."},
    {0},
};

const struct cli_command cli_series_commands[] = {
    {"series import", "(FILE | -)",
     "Load points of time series. Without --metric, each line is as for OpenTSDB: METRIC TIMESTAMP "
     "VALUE KEY=VALUE..., in seconds or milliseconds and in any order.",
     "facet series import points.txt\n"
     "facet series import cpu.csv --metric sys.cpu --tag host=web42",
     import_options, 1, 1, .run = points_import},
    {"series query", "QUERY... [--since T] [--until T]",
     "Print time series. A QUERY is OpenTSDB's AGGREGATOR:[rate:][DOWNSAMPLER:]METRIC{FILTERS}, or "
     "just METRIC{FILTERS} for each series as it is stored.",
     "facet series query 'sys.cpu{host=web42}' --since 6h\n"
     "facet series query 'avg:1h-max:sys.cpu{pool=*}' --since 2014-02-20 --until 2014-02-21",
     query_options, 1, SIZE_MAX, .run = run_query, .patient = true},
    {"series list", "[metrics | tagk | tagv] [PREFIX]",
     "List the names of metrics, tag keys or tag values.", "facet series list tagv web",
     list_options, 0, 2, .run = run_list},
    {0},
};
