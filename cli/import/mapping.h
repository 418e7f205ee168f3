/* What the options of an import make of a record: its row, its cells and their time. */
#ifndef CLI_IMPORT_MAPPING_H
#define CLI_IMPORT_MAPPING_H

#include "cli/command.h"
#include "cli/import/lists.h"
#include "cli/import/loader.h"
#include "cli/import/template.h"
#include "cli/input/times.h"

struct cell_mapping {
    struct facet_slice family;
    struct text_template column, value;
};

struct mapping {
    struct template_names fields;
    struct text_template row, time;
    struct cell_mapping *cells;
    size_t cell_count;
    struct facet_slice rest_prefix; /* "F:" for --family F; otherwise empty. */
    size_t listed_columns;          /* How many --columns names; otherwise 0. */
    bool timed, keep_empty;
    char decimal_mark;
    struct list_rules lists;
    struct time_style time_style;
};

/* Reads the options that say what to store. The mapping lives in the run's arena. */
enum facet_code mapping_parse(struct cli *cli, struct mapping *mapping, struct facet_error *err);

/* False only if no record can give a column that starts with `prefix`. */
bool mapping_may_write(const struct mapping *mapping, struct facet_slice prefix);

/* The item points into `record` and `arena`, and may have no cells. A failure is this record's
 * alone. Give the records in the file's order, since the first times decide how later ones read. */
enum facet_code mapping_apply(struct mapping *mapping, const struct record *record,
                              struct arena *arena, struct import_item *item,
                              struct facet_error *err);

#endif
