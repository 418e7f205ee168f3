/* Times as files spell them. Whatever could mean two things is refused, naming the option that
 * decides it. A time without a zone is UTC. */
#ifndef CLI_INPUT_TIMES_H
#define CLI_INPUT_TIMES_H

#include "facet_types.h"

/* Zeroed: numbers are milliseconds, and dates are ISO 8601 or a common spelling. */
struct time_style {
    int64_t unit_ms;    /* Of a plain number, if the user said. */
    const char *format; /* For strptime; a time of day may follow what it matches. */
};

/* From the values of --time-unit and --time-format, which may be NULL. */
enum facet_code time_style_init(struct time_style *style, const char *unit, const char *format,
                                struct facet_error *err);

enum facet_code time_style_parse(const struct time_style *style, struct facet_slice text,
                                 int64_t *time_ms, struct facet_error *err);

#endif
