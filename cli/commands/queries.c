/* count, find and aggregate. */
#include "base/number.h"
#include "base/text.h"
#include "cli/cells.h"
#include "cli/explain.h"
#include "cli/fields.h"
#include "cli/grid.h"
#include "cli/groups.h"
#include "cli/output.h"
#include "cli/request.h"

#include <inttypes.h>
#include <stdio.h>

// clang-format off
#define KEY_RANGE_OPTIONS \
    {"start", "KEY", "Only rows from this key on.", .pass = CLI_BYTES}, \
    {"stop", "KEY", "Only rows before this key.", .pass = CLI_BYTES}, \
    {"prefix", "P", "Only rows whose key starts with P.", .pass = CLI_BYTES}, \
    CLI_ESCAPED_OPTION
// clang-format on

/* count */

static enum facet_code run_count(struct cli *cli, struct facet_error *err)
{
    if (cli_switch(cli, "by")) {
        return groups_count(cli, &cli->params, slice_of(cli_value(cli, "by")), err);
    }
    const msgpack_object *result;
    CHECK(explain_call(cli, "count", &cli->params, &result, err));
    printf("%" PRId64 "\n", wire_get_int(result, "count", 0));
    return FACET_OK;
}

/* find */

struct found {
    struct explanation explanation;
    struct cell_printer printer;
    struct field_printer fields;
    uint64_t rows, rows_printed; /* Under --column, a row without those cells prints nothing. */
    bool last_printed;
};

static enum facet_code print_found(void *context, const msgpack_object *result,
                                   struct facet_error *err)
{
    struct found *found = context;
    explain_add(&found->explanation, result);
    field_printer_add(&found->fields, result);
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

static bool read_percent(struct facet_slice text, double *share)
{
    if (text.size == 0 || text.data[text.size - 1] != '%') {
        return number_parse_float(text, share) && *share >= 0 && *share < 1;
    }
    /* Dividing by 100 could give another double than the one that 0.07 stands for. */
    char decimal[64];
    int size = snprintf(decimal, sizeof(decimal), "%.*se-2", (int)text.size - 1, text.data);
    return size < (int)sizeof(decimal) && number_parse_float(slice_of(decimal), share) &&
           *share >= 0 && *share <= 1;
}

static enum facet_code pass_sample(struct cli *cli, struct facet_error *err)
{
    const char *given = cli_value(cli, "sample");
    if (given == NULL) {
        return cli_switch(cli, "seed") ? cli_misuse(cli, err, "--seed needs --sample") : FACET_OK;
    }
    struct facet_slice first, last;
    bool ranged = slice_split(slice_of(given), '-', &first, &last);
    double from = 0, until = 0;
    if ((ranged && !read_percent(first, &from)) || !read_percent(ranged ? last : first, &until) ||
        from >= until) {
        return cli_misuse(cli, err, "--sample takes a share such as 10%% or 10%%-20%%, not '%s'",
                          SHOWN(slice_of(given)));
    }
    wire_float(wire_key(&cli->params, "sample"), until);
    wire_float(wire_key(&cli->params, "sample_from"), from);
    return FACET_OK;
}

static void pass_select(struct cli *cli)
{
    struct wire_list names = wire_open_array(wire_key(&cli->params, "select"));
    const char *given;
    for (size_t i = 0; (given = cli_value_at(cli, "select", i)) != NULL; i++) {
        struct facet_slice rest = slice_of(given), name;
        for (bool more = true; more;) {
            more = slice_split(rest, ',', &name, &rest);
            wire_bytes(wire_item(&names), cli_bytes(cli, arena_copy(&cli->arena, name).data));
        }
    }
}

static enum facet_code run_find(struct cli *cli, struct facet_error *err)
{
    const char **columns = NULL;
    size_t count = cli_values(cli, "column", &columns);
    bool json = cli_switch(cli, "json"), csv = cli_switch(cli, "csv");
    struct found found = {.printer = {.json = json, .show_row = true}, .fields.json = json};
    if (json && csv) {
        return cli_misuse(cli, err, "give --csv or --json, not both");
    }
    if (count > 0 && (csv || cli_switch(cli, "select"))) {
        return cli_misuse(cli, err, "--column prints a cell a line, so it cannot go with --%s",
                          csv ? "csv; use --select" : "select");
    }
    CHECK(pass_sample(cli, err));
    if (count > 0) {
        cells_select(cli, columns, count);
    } else if (cli_switch(cli, "select")) {
        pass_select(cli);
    }
    enum facet_code rc = cli_pages_ahead(cli, "find", &cli->params, print_found, &found, err);
    uint64_t unprinted = found.rows - found.rows_printed;
    cells_close(&found.printer);
    field_printer_close(&found.fields);
    if (rc == FACET_OK && unprinted > 0) {
        output_note("%" PRIu64 " of the %" PRIu64 " matching rows had none of these columns",
                    unprinted, found.rows);
    }
    cli_note_resume(cli);
    explain_finish(&found.explanation);
    return rc;
}

/* aggregate */

static const char *const figures[] = {"rows", "count", "sum",      "min",
                                      "max",  "mean",  "unparsed", "distinct"};

static void print_totals(const msgpack_object *result, size_t figure_count)
{
    struct grid *grid = GRID_OPEN("FIGURE", "VALUE");
    for (size_t i = 0; i < figure_count; i++) {
        grid_bytes(grid, slice_of(figures[i]));
        grid_value(grid, wire_member(result, figures[i]));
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
            grid_value(grid, wire_member(&groups.ptr[group], figures[i]));
        }
    }
    grid_close(grid);
}

/* COLUMN or COLUMN[FIELD]. As in a query, a number in brackets is no field. */
static enum facet_code select_values(struct cli *cli, const char *text, struct facet_error *err)
{
    const char *open = strrchr(text, '['), *last = text + strlen(text) - (*text != '\0');
    struct facet_slice path = open != NULL && *last == ']'
                                  ? slice_make(open + 1, (size_t)(last - open - 1))
                                  : SLICE_EMPTY;
    if (path.size > 0 && !number_parse_int(path, &(int64_t){0})) {
        bool quoted =
            path.size > 2 && memchr(open + 2, '\'', path.size - 1) == last - 1 && open[1] == '\'';
        if (!quoted && strpbrk(open, " =<>!'\"") != NULL) {
            return cli_misuse(cli, err,
                              "COLUMN may end in a field, as in bhvr:play[ms], and tests nothing");
        }
        path = arena_copy(&cli->arena, slice_make(path.data + quoted, path.size - 2 * quoted));
        wire_bytes(wire_key(&cli->params, "field"), cli_bytes(cli, path.data));
        text = arena_copy(&cli->arena, slice_make(text, (size_t)(open - text))).data;
    }
    cells_select(cli, &text, 1);
    return FACET_OK;
}

static enum facet_code run_aggregate(struct cli *cli, struct facet_error *err)
{
    if (cli->argument_count > 2) {
        wire_bytes(wire_key(&cli->params, "query"), slice_of(cli->arguments[2]));
    }
    CHECK(select_values(cli, cli->arguments[1], err));
    if (cli_switch(cli, "all-versions")) {
        wire_int(wire_key(&cli->params, "versions"), INT64_MAX);
    } else if (cli_switch(cli, "versions")) {
        int64_t versions = 0;
        CHECK(cli_int(cli, "versions", 1, &versions, err));
        wire_int(wire_key(&cli->params, "versions"), versions);
    }
    const msgpack_object *result;
    CHECK(explain_call(cli, "aggregate", &cli->params, &result, err));
    size_t figure_count = COUNT_OF(figures) - !cli_switch(cli, "distinct");
    if (wire_member(result, "groups") != NULL) {
        print_groups(wire_get_array(result, "groups"), figure_count);
    } else {
        print_totals(result, figure_count);
    }
    return FACET_OK;
}

static const struct cli_option count_options[] = {
    {"by", "KEY,...",
     .help = "Count each group of these indexes' or columns' values. age:10 makes buckets of 10."},
    CLI_QUERY_OPTIONS,
    {0},
};

static const struct cli_option find_options[] = {
    {"select", "FIELD,...", "Print these indexes, columns or prefixes* after each key.",
     .repeats = true},
    {"column", "COLUMN", "Print this family, column or prefix*, with a line for each cell.",
     .repeats = true},
    {"csv", .help = "Print CSV with a header, safe to open in a spreadsheet.", .pass = CLI_SWITCH},
    {"json", .help = "Print one JSON object for each row, or with --column for each cell."},
    {"order-by", "INDEX[:desc]", "In this index's order. Rows without a value come last.",
     .pass = CLI_BYTES},
    {"sample", "SHARE", .help = "Only 10% of the rows, or 10%-20%, by a hash of seed and key."},
    {"seed", "TEXT", "Each seed gives other samples.", .pass = CLI_BYTES},
    {"limit", "ROWS", "Stop after this many rows.", .pass = CLI_COUNT},
    CLI_RESUME_OPTION,
    KEY_RANGE_OPTIONS,
    CLI_QUERY_OPTIONS,
    {0},
};

static const struct cli_option aggregate_options[] = {
    {"by", "INDEX", "Print a line for each value of this index.", .pass = CLI_BYTES},
    {"distinct", .help = "Also count the different values.", .pass = CLI_SWITCH},
    {"versions", "N", .help = "Each column's newest N; by default 1, or every event."},
    {"all-versions", .help = "Take every version of ordinary columns too."},
    {"since", "T", "Only versions from this time or age on.", .pass = CLI_TIME_OR_AGE},
    {"until", "T", "Only versions before this time or age.", .pass = CLI_TIME_OR_AGE},
    KEY_RANGE_OPTIONS,
    CLI_QUERY_OPTIONS,
    {0},
};

const struct cli_command cli_queries_commands[] = {
    {"count", "TABLE [QUERY]",
     "Count the rows that match a query. A query joins terms with AND, OR, NOT and parentheses. A "
     "term compares an index, a family:qualifier column or a family:prefix* by =, !=, <, <=, >, "
     ">=, "
     "IN (...), NOT IN (...), BETWEEN ... AND ..., STARTS WITH or EXISTS, and may end with SINCE "
     "and UNTIL, each with a time or age. On events it holds if any does; LATEST(column) tests "
     "the newest. column[field = 1] tests a JSON field. Further terms are COUNT(term) >= 5, "
     "COUNT(DISTINCT term), SUM, MIN and MAX; term THEN term WITHIN 7d; and column IN (FIND table "
     "WHERE query). A ? stands for the next --arg.",
     "facet count users \"tag = '73' AND NOT tag = '24' AND age BETWEEN 18 AND 24\"\n"
     "facet count users 'bhvr:play = ? SINCE 90d' --arg \"$song\"\n"
     "facet count users 'bhvr:play SINCE 30d' --by gender,age:10",
     count_options, 1, 2, .params = "table query", .run = run_count, .patient = true},
    {"find", "TABLE QUERY",
     "List the rows that match a query. Each line has a row's key, and the fields of "
     "--select. "
     "'facet count --help' describes queries.",
     "facet find users \"tag = '73' AND age < 25\" --select attr:email,age --csv\n"
     "facet find users 'SEGMENT lapsed' --select age --order-by age:desc --limit 20\n"
     "facet find users 'SEGMENT lapsed' --sample 10% --seed spring",
     find_options, 2, 2, .params = "table query", .run = run_find},
    {"aggregate", "TABLE COLUMN [QUERY]",
     "Count, sum and average a column on the server. COLUMN is a family, a column, or a prefix "
     "that ends in *, and may be followed by a field of JSON values in brackets. Values that are "
     "not numbers are counted as unparsed.",
     "facet aggregate users 'listen:*' \"tag = '73'\"\n"
     "facet aggregate users 'bhvr:play[ms]'\n"
     "facet aggregate users attr:age --by tag",
     aggregate_options, 2, 3, .params = "table", .run = run_aggregate, .patient = true},
    {0},
};
