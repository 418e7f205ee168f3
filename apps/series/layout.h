/* How points lie in the table tsdb, as OpenTSDB lays them out. All numbers are big-endian.
 *
 *   row         metric id (3)  hour in seconds (4)  then for each tag, by key id:
 *                                                   key id (3)  value id (3)
 *   qualifier   on a whole second:  12 bits of seconds into the hour, 4 of flags
 *               otherwise:          1111, 22 bits of milliseconds, 00, 4 of flags
 *   flags       8 for a floating-point value, plus the value's size less one
 *
 * Values always have eight bytes, so one time has just two columns that it could be in. A cell's
 * time is its point's, which makes the family's TTL the series' retention. */
#ifndef APPS_SERIES_LAYOUT_H
#define APPS_SERIES_LAYOUT_H

#include "apps/series/point.h"
#include "base/arena.h"

#define SERIES_TABLE "tsdb"
#define SERIES_FAMILY "t"

enum {
    SERIES_ID_BYTES = 3,
    SERIES_HOUR_MS = 3600000,
};

struct series_id {
    char bytes[SERIES_ID_BYTES];
};

/* A row key taken apart. */
struct series_row {
    struct series_id metric;
    int64_t hour_ms;
    struct series_tag_ids {
        struct series_id key, value;
    } tags[MAX_SERIES_TAGS];
    size_t tag_count;
};

static inline int64_t series_hour_of(int64_t time_ms)
{
    return time_ms - time_ms % SERIES_HOUR_MS;
}

/* Puts the row's tags in order first. */
struct facet_slice series_encode_row(struct series_row *row, struct arena *arena);
struct facet_slice series_encode_column(int64_t time_ms, bool is_real, struct arena *arena);
struct facet_slice series_encode_value(struct series_value value, struct arena *arena);

/* These are false for bytes of another shape. */
bool series_decode_row(struct facet_slice key, struct series_row *row);
bool series_decode_cell(struct facet_slice qualifier, struct facet_slice bytes, int64_t *offset_ms,
                        struct series_value *value);

#endif
