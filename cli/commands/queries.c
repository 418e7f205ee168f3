/* count, find, top and aggregate. */
#include "base/number.h"
#include "cli/cells.h"
#include "cli/explain.h"
#include "cli/grid.h"
#include "cli/output.h"
#include "cli/request.h"

#include <inttypes.h>

enum {
    BAR_CELLS = 40
};

// clang-format off
#define QUERY_OPTIONS \
    CLI_ARG_OPTIONS, \
    {"explain", .help = "Show the plan and what was read, on standard error."}
#define KEY_RANGE_OPTIONS \
    {"start", "KEY", .help = "Only rows from this key on."}, \
    {"stop", "KEY", .help = "Only rows before this key."}, \
    {"prefix", "P", .help = "Only rows whose key starts with P."}, \
    CLI_ESCAPED_OPTION
// clang-format on

/* The table comes first; the query, if any, is argument number `query_at`. */
static enum facet_code query_params(struct cli *cli, size_t query_at, struct wire_list *params,
                                    struct facet_error *err)
{
    *params = cli_params(cli);
    wire_bytes(wire_key(params, "table"), slice_of(cli->arguments[0]));
    if (cli->argument_count > query_at) {
        wire_bytes(wire_key(params, "query"), slice_of(cli->arguments[query_at]));
    }
    wire_bool(wire_key(params, "explain"), cli_switch(cli, "explain"));
    return cli_pass_args(cli, params, err);
}

static void pass_key_range(struct cli *cli, struct wire_list *params)
{
    static const char *const names[] = {"start", "stop", "prefix"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (cli_value(cli, names[i]) != NULL) {
            wire_bytes(wire_key(params, names[i]), cli_bytes(cli, cli_value(cli, names[i])));
        }
    }
}

static enum facet_code pass_count(struct cli *cli, const char *name, struct wire_list *params,
                                  struct facet_error *err)
{
    int64_t count = 0;
    CHECK(cli_int(cli, name, 1, &count, err));
    if (count > 0) {
        wire_int(wire_key(params, name), count);
    }
    return FACET_OK;
}

static enum facet_code call_and_explain(struct cli *cli, const char *method,
                                        const struct wire_list *params,
                                        const msgpack_object **result, struct facet_error *err)
{
    CHECK(cli_call(cli, method, params, result, err));
    struct explanation explanation = {0};
    explain_add(&explanation, *result);
    explain_finish(&explanation);
    return FACET_OK;
}

static enum facet_code run_count(struct cli *cli, struct facet_error *err)
{
    struct wire_list params;
    CHECK(query_params(cli, 1, &params, err));
    const msgpack_object *result;
    CHECK(call_and_explain(cli, "count", &params, &result, err));
    struct buffer line = {0};
    buffer_format(&line, "%" PRId64 "\n", wire_get_int(result, "count", 0));
    output_write(buffer_slice(&line));
    buffer_fini(&line);
    return FACET_OK;
}

/* find */

struct found {
    struct explanation explanation;
    struct cell_printer printer;
    struct buffer lines;
    uint64_t rows, rows_printed; /* Under --column, a row without those cells prints nothing. */
    bool last_printed;
};

static enum facet_code print_found(void *context, const msgpack_object *result,
                                   struct facet_error *err)
{
    struct found *found = context;
    explain_add(&found->explanation, result);
    msgpack_object_array keys = wire_get_array(result, "keys");
    found->lines.size = 0;
    for (uint32_t i = 0; i < keys.size; i++) {
        output_escape(&found->lines, wire_as_bytes(&keys.ptr[i]));
        buffer_add_byte(&found->lines, '\n');
    }
    output_write(buffer_slice(&found->lines));
    msgpack_object_array rows = wire_get_array(result, "rows");
    for (uint32_t i = 0; i < rows.size; i++) {
        if (!wire_get_bool(&rows.ptr[i], "continued")) {
            found->rows++;
            found->last_printed = false;
        }
        if (!found->last_printed && wire_get_array(&rows.ptr[i], "cells").size > 0) {
            found->rows_printed++;
            found->last_printed = true;
        }
    }
    return cells_print_rows(&found->printer, result, err);
}

static enum facet_code run_find(struct cli *cli, struct facet_error *err)
{
    struct wire_list params;
    CHECK(query_params(cli, 1, &params, err));
    pass_key_range(cli, &params);
    CHECK(pass_count(cli, "limit", &params, err));
    const char **columns = NULL;
    size_t count = 0;
    for (const char *name; (name = cli_value_at(cli, "column", count)) != NULL;) {
        *ARENA_PUSH(&cli->arena, columns, count) = name;
    }
    struct found found = {.printer = {.json = cli_switch(cli, "json"), .show_row = true}};
    if (count > 0) {
        cells_select(cli, &params, columns, count);
    } else if (found.printer.json) {
        return cli_misuse(cli, err, "--json prints cells, so it needs --column");
    }
    enum facet_code rc = cli_pages(cli, "find", &params, print_found, &found, err);
    uint64_t unprinted = found.rows - found.rows_printed;
    cells_close(&found.printer);
    buffer_fini(&found.lines);
    if (rc == FACET_OK && unprinted > 0) {
        output_note("%" PRIu64 " of the %" PRIu64 " matching rows had none of these columns",
                    unprinted, found.rows);
    }
    cli_note_resume(cli);
    explain_finish(&found.explanation);
    return rc;
}

/* top */

/* In eighths of a cell, and never nothing. */
static void add_bar(struct grid *grid, int64_t count, int64_t most)
{
    static const char *const tips[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int64_t eighths = count > 0 && count <= most ? (count * BAR_CELLS * 8 + most - 1) / most : 0;
    struct buffer bar = {0};
    for (int64_t i = 0; i < eighths / 8; i++) {
        buffer_add(&bar, SLICE("█"));
    }
    buffer_add(&bar, slice_of(tips[eighths % 8]));
    grid_bytes(grid, buffer_slice(&bar));
    buffer_fini(&bar);
}

static enum facet_code run_top(struct cli *cli, struct facet_error *err)
{
    static const char *const headings[] = {"VALUE", "ROWS", ""};
    struct wire_list params;
    CHECK(query_params(cli, 2, &params, err));
    wire_bytes(wire_key(&params, "index"), slice_of(cli->arguments[1]));
    CHECK(pass_count(cli, "limit", &params, err));
    const msgpack_object *result;
    CHECK(call_and_explain(cli, "top", &params, &result, err));

    bool bars = grid_on_terminal();
    struct grid *grid = grid_open(headings, bars ? 3 : 2);
    msgpack_object_array values = wire_get_array(result, "values");
    int64_t most = 0;
    for (uint32_t i = 0; i < values.size && wire_as_array(&values.ptr[i]).size >= 2; i++) {
        const msgpack_object *pair = wire_as_array(&values.ptr[i]).ptr;
        int64_t count = wire_as_int(&pair[1], 0);
        most = i == 0 ? count : most;
        grid_bytes(grid, wire_as_bytes(&pair[0]));
        grid_int(grid, count);
        if (bars) {
            add_bar(grid, count, most);
        }
    }
    grid_close(grid);
    int64_t distinct = wire_get_int(result, "distinct", 0);
    if (distinct > values.size && cli_value(cli, "limit") == NULL) {
        output_note("%" PRIu32 " of %" PRId64 " values; --limit shows more", values.size, distinct);
    }
    return FACET_OK;
}

/* aggregate */

static const char *const figures[] = {"rows", "count", "sum",      "min",
                                      "max",  "mean",  "unparsed", "distinct"};

static void add_figure(struct grid *grid, const msgpack_object *figure)
{
    if (wire_is_int(figure)) {
        grid_int(grid, wire_as_int(figure, 0));
    } else if (figure == NULL || wire_is_bytes(figure)) {
        grid_bytes(grid, wire_as_bytes(figure));
    } else {
        grid_bytes(grid, slice_of(number_format_float(wire_as_float(figure, 0)).text));
    }
}

static void print_totals(const msgpack_object *result, size_t figure_count)
{
    static const char *const headings[] = {"FIGURE", "VALUE"};
    struct grid *grid = grid_open(headings, COUNT_OF(headings));
    for (size_t i = 0; i < figure_count; i++) {
        grid_bytes(grid, slice_of(figures[i]));
        add_figure(grid, wire_member(result, figures[i]));
    }
    grid_close(grid);
}

static void print_groups(msgpack_object_array groups, size_t figure_count)
{
    static const char *const headings[] = {"GROUP", "ROWS", "COUNT",    "SUM",     "MIN",
                                           "MAX",   "MEAN", "UNPARSED", "DISTINCT"};
    struct grid *grid = grid_open(headings, 1 + figure_count);
    for (uint32_t group = 0; group < groups.size; group++) {
        grid_bytes(grid, wire_get_bytes(&groups.ptr[group], "value"));
        for (size_t i = 0; i < figure_count; i++) {
            add_figure(grid, wire_member(&groups.ptr[group], figures[i]));
        }
    }
    grid_close(grid);
}

static enum facet_code pass_times(struct cli *cli, struct wire_list *params,
                                  struct facet_error *err)
{
    static const char *const names[] = {"since", "until"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int64_t time = 0;
        CHECK(cli_time(cli, names[i], true, &time, err));
        if (cli_value(cli, names[i]) != NULL) {
            wire_int(wire_key(params, names[i]), time);
        }
    }
    return FACET_OK;
}

static enum facet_code run_aggregate(struct cli *cli, struct facet_error *err)
{
    struct wire_list params;
    CHECK(query_params(cli, 2, &params, err));
    cells_select(cli, &params, (const char *[]){cli->arguments[1]}, 1);
    pass_key_range(cli, &params);
    CHECK(pass_times(cli, &params, err));
    if (cli_switch(cli, "all-versions")) {
        wire_int(wire_key(&params, "versions"), INT64_MAX);
    } else {
        CHECK(pass_count(cli, "versions", &params, err));
    }
    if (cli_value(cli, "by") != NULL) {
        wire_bytes(wire_key(&params, "by"), slice_of(cli_value(cli, "by")));
    }
    bool distinct = cli_switch(cli, "distinct");
    wire_bool(wire_key(&params, "distinct"), distinct);
    const msgpack_object *result;
    CHECK(call_and_explain(cli, "aggregate", &params, &result, err));
    size_t figure_count = COUNT_OF(figures) - !distinct;
    if (wire_member(result, "groups") != NULL) {
        print_groups(wire_get_array(result, "groups"), figure_count);
    } else {
        print_totals(result, figure_count);
    }
    return FACET_OK;
}

static const struct cli_option count_options[] = {QUERY_OPTIONS, {0}};

static const struct cli_option find_options[] = {
    {"column", "COLUMN", "Print this family, column or prefix* of each row.", .repeats = true},
    CLI_JSON_OPTION,
    {"limit", "ROWS", .help = "Stop after this many rows."},
    CLI_RESUME_OPTION,
    KEY_RANGE_OPTIONS,
    QUERY_OPTIONS,
    {0},
};

static const struct cli_option top_options[] = {
    {"limit", "N", .help = "How many values to list; 10 by default."},
    QUERY_OPTIONS,
    {0},
};

static const struct cli_option aggregate_options[] = {
    {"by", "INDEX", .help = "Print a line for each value of this index."},
    {"distinct", .help = "Also count the different values."},
    {"versions", "N", .help = "Each column's newest N; by default 1, or every event."},
    {"all-versions", .help = "Take every version of ordinary columns too."},
    {"since", "T", .help = "Only versions from this time or age on."},
    {"until", "T", .help = "Only versions before this time or age."},
    KEY_RANGE_OPTIONS,
    QUERY_OPTIONS,
    {0},
};

const struct cli_command cli_queries_commands[] = {
    {"count", "TABLE [QUERY]",
     "Count the rows that match a query. A query joins terms with AND, OR, NOT and parentheses. A "
     "term compares an index, a family:qualifier column or a family:prefix* by =, !=, <, <=, >, "
     ">=, "
     "IN (...), NOT IN (...), BETWEEN ... AND ..., STARTS WITH or EXISTS, and may end with SINCE "
     "and UNTIL, each with a time or age. On events it holds if any does; LATEST(column) tests "
     "the newest. A ? stands for the next --arg.",
     "facet count users \"tag = '73' AND NOT tag = '24' AND age BETWEEN 18 AND 24\"\n"
     "facet count users 'bhvr:play = ? SINCE 90d' --arg \"$song\"",
     count_options, 1, 2, .run = run_count, .patient = true},
    {"find", "TABLE QUERY",
     "List the rows that match a query. Prints their keys, one a line, or with --column their "
     "cells. 'facet count --help' describes queries.",
     "facet find users \"tag = '73' AND age < 25\" --column attr --limit 20", find_options, 2, 2,
     .run = run_find},
    {"top", "TABLE INDEX [QUERY]",
     "List an index's commonest values with their row counts. With a query, only matching rows "
     "count.",
     "facet top users tag \"age BETWEEN 18 AND 24\" --limit 20", top_options, 2, 3, .run = run_top,
     .patient = true},
    {"aggregate", "TABLE COLUMN [QUERY]",
     "Count, sum and average a column on the server. COLUMN is a family, a column, or a prefix "
     "that ends in *. Values that are not numbers are counted as unparsed.",
     "facet aggregate users 'listen:*' \"tag = '73'\"\n"
     "facet aggregate users attr:age --by tag",
     aggregate_options, 2, 3, .run = run_aggregate, .patient = true},
    {0},
};
