/* Printing cells: as a grid, or as one JSON object a line. */
#ifndef CLI_CELLS_H
#define CLI_CELLS_H

#include "cli/command.h"

// clang-format off
#define CLI_JSON_OPTION {"json", .help = "Print one JSON object for each cell."}
// clang-format on

struct printed_cell {
    struct facet_slice row, column, value;
    int64_t time, size;
    bool in_base64; /* In JSON, even if the value is UTF-8. */
};

/* Set the first group of fields, leave the rest zeroed, and end with cells_close(). */
struct cell_printer {
    bool json;
    bool show_row;  /* The grid has a ROW column. JSON always names the row. */
    bool keys_only; /* Sizes stand in place of values. */
    /* If set, cells_print_rows() gives each cell to this instead of printing it. */
    enum facet_code (*take)(struct cell_printer *printer, struct printed_cell *cell,
                            struct facet_error *err);
    void *context;

    uint64_t rows, cells; /* Met by cells_print_rows() so far. */
    struct grid *grid;
    struct buffer text;
};

/* Reads the [column, time, value] of a reply. */
struct printed_cell cells_read(struct facet_slice row, const msgpack_object *cell);

void cells_print(struct cell_printer *printer, const struct printed_cell *cell);

/* Prints the "rows" of a `get` or `scan` result. Fits cli_pages(), the printer as its context. */
enum facet_code cells_print_rows(void *printer, const msgpack_object *result,
                                 struct facet_error *err);

void cells_close(struct cell_printer *printer);

/* Calls `put`, and says so if the cell was too old to be kept. */
enum facet_code cells_put(struct cli *cli, const struct wire_list *params, struct facet_error *err);

/* Adds `columns` and `prefixes` to `cli->params`. Each name is a family, a column, or a prefix
 * that ends in *; `count` may be 0. */
void cells_select(struct cli *cli, const char *const *names, size_t count);

/* Sorts an option's values into two parameters in the same way. */
void cells_pass_option(struct cli *cli, const char *option, const char *whole,
                       const char *prefixes);

/* Whether a COLUMN argument ends in a star. */
bool cells_is_prefix(const char *name);

#endif
