/* HBase's formatters, such as toLong, which show a value that Java's Bytes class encoded. */
#ifndef CLI_SHELL_FORMATTERS_H
#define CLI_SHELL_FORMATTERS_H

#include "base/buffer.h"

struct formatter;

/* NULL if there is none of that name. */
const struct formatter *formatter_find(struct facet_slice name);

/* If the column is written family:qualifier:formatter, cuts the formatter off and returns it. */
const struct formatter *formatter_take(struct facet_slice *column);

/* Replaces the content of `out`. Fails if the value has the wrong size. */
enum facet_code formatter_apply(const struct formatter *formatter, struct facet_slice value,
                                struct buffer *out, struct facet_error *err);

#endif
