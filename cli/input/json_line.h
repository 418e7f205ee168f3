/* One JSON object as named fields, each number kept as it was written. */
#ifndef CLI_INPUT_JSON_LINE_H
#define CLI_INPUT_JSON_LINE_H

#include "base/arena.h"
#include "cli/input/records.h"

/* Sets the record's names, values and count, which point into `arena` and `text`. */
enum facet_code json_line_parse(struct facet_slice text, struct arena *arena, struct record *record,
                                struct facet_error *err);

#endif
