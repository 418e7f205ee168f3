#include "apps/series/layout.h"

#include <math.h>
#include <stdlib.h>

enum {
    HOUR_BYTES = 4,
    HEAD_BYTES = SERIES_ID_BYTES + HOUR_BYTES,
    VALUE_BYTES = 8,
    FLAG_REAL = 8,
    FLAG_SIZE = VALUE_BYTES - 1,
};

#define MILLISECOND_MARK UINT64_C(0xF0000000)

static void put_number(char *out, uint64_t number, size_t size)
{
    for (; size > 0; number >>= 8) {
        out[--size] = (char)number;
    }
}

static uint64_t get_number(struct facet_slice bytes)
{
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        number = number << 8 | (unsigned char)bytes.data[i];
    }
    return number;
}

static int compare_tags(const void *a, const void *b)
{
    return memcmp(a, b, SERIES_ID_BYTES);
}

struct facet_slice series_encode_row(struct series_row *row, struct arena *arena)
{
    qsort(row->tags, row->tag_count, sizeof(*row->tags), compare_tags);
    char head[HEAD_BYTES];
    memcpy(head, row->metric.bytes, SERIES_ID_BYTES);
    put_number(head + SERIES_ID_BYTES, (uint64_t)row->hour_ms / 1000, HOUR_BYTES);
    return arena_join(arena, slice_make(head, sizeof(head)),
                      slice_make(row->tags, row->tag_count * sizeof(*row->tags)));
}

bool series_decode_row(struct facet_slice key, struct series_row *row)
{
    size_t tag_bytes = key.size - HEAD_BYTES;
    if (key.size < HEAD_BYTES || tag_bytes > sizeof(row->tags) ||
        tag_bytes % sizeof(*row->tags) != 0) {
        return false;
    }
    memcpy(row->metric.bytes, key.data, SERIES_ID_BYTES);
    row->hour_ms = 1000 * (int64_t)get_number(slice_make(key.data + SERIES_ID_BYTES, HOUR_BYTES));
    memcpy(row->tags, key.data + HEAD_BYTES, tag_bytes);
    row->tag_count = tag_bytes / sizeof(*row->tags);
    return row->hour_ms % SERIES_HOUR_MS == 0;
}

struct facet_slice series_encode_column(int64_t time_ms, bool is_real, struct arena *arena)
{
    uint64_t offset_ms = (uint64_t)(time_ms % SERIES_HOUR_MS);
    bool whole = offset_ms % 1000 == 0;
    uint64_t offset = whole ? offset_ms / 1000 << 4 : MILLISECOND_MARK | offset_ms << 6;
    char qualifier[4];
    size_t size = whole ? 2 : 4;
    put_number(qualifier, offset | (is_real ? FLAG_REAL : 0) | FLAG_SIZE, size);
    return arena_join(arena, SLICE(SERIES_FAMILY ":"), slice_make(qualifier, size));
}

struct facet_slice series_encode_value(struct series_value value, struct arena *arena)
{
    uint64_t bits = (uint64_t)value.whole;
    if (value.is_real) {
        memcpy(&bits, &value.real, sizeof(bits));
    }
    char *bytes = arena_alloc(arena, VALUE_BYTES);
    put_number(bytes, bits, VALUE_BYTES);
    return slice_make(bytes, VALUE_BYTES);
}

bool series_decode_cell(struct facet_slice qualifier, struct facet_slice bytes, int64_t *offset_ms,
                        struct series_value *value)
{
    if ((qualifier.size != 2 && qualifier.size != 4) || bytes.size != VALUE_BYTES) {
        return false;
    }
    uint64_t packed = get_number(qualifier), bits = get_number(bytes);
    *offset_ms =
        (int64_t)(qualifier.size == 2 ? (packed >> 4) * 1000 : (packed ^ MILLISECOND_MARK) >> 6);
    *value = (struct series_value){.is_real = (packed & FLAG_REAL) != 0, .whole = (int64_t)bits};
    memcpy(&value->real, &bits, sizeof(bits));
    return (packed & FLAG_SIZE) == FLAG_SIZE && *offset_ms < SERIES_HOUR_MS &&
           (!value->is_real || isfinite(value->real));
}
