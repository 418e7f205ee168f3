/* Times as people write them. */
#ifndef BASE_TIMESTAMP_H
#define BASE_TIMESTAMP_H

#include "facet_types.h"

/* 2010-03-01, or with a time after T or a space: 12:30, 12:30:05 or 12:30:05.250, and a zone:
 * Z, +08, +0800 or +08:00. UTC without a zone. False for a day that does not exist. */
bool timestamp_parse_iso(struct facet_slice text, int64_t *time_ms);

/* Milliseconds, or ISO 8601 as above. */
bool timestamp_parse(struct facet_slice text, int64_t *time_ms);

/* For SINCE, UNTIL and their options, where a bare number must be 0 or have 13 digits. Any other
 * may have been meant as a year, a day or seconds, and as milliseconds would lie in 1970. */
bool timestamp_is_ambiguous(struct facet_slice text);
#define TIMESTAMP_AMBIGUOUS                                                                        \
    "may be a year, a day or seconds; write a date such as 2010-03-01, an age such as 90d, or "    \
    "milliseconds in 13 digits"

/* A whole number and a unit: ms, s, m, h, d, w or y (365 days). */
bool timestamp_parse_age(struct facet_slice text, int64_t *age_ms);

struct timestamp_text {
    char text[48];
};

/* 2010-03-01T12:30:05.250Z; plain milliseconds outside the years 0 to 9999. */
struct timestamp_text timestamp_format(int64_t time_ms);

#endif
