#include "cli/shell/formatters.h"

#include "base/codec.h"
#include "base/error.h"
#include "base/number.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct formatter {
    const char *name;
    size_t size; /* 0 for any. */
    void (*write)(struct buffer *out, struct facet_slice value);
};

/* Big-endian and signed. */
static int64_t integer_of(struct facet_slice value)
{
    uint64_t bits = (value.data[0] & 0x80) != 0 ? UINT64_MAX : 0;
    for (size_t i = 0; i < value.size; i++) {
        bits = bits << 8 | (unsigned char)value.data[i];
    }
    return (int64_t)bits;
}

static void write_integer(struct buffer *out, struct facet_slice value)
{
    buffer_format(out, "%" PRId64, integer_of(value));
}

static void write_boolean(struct buffer *out, struct facet_slice value)
{
    buffer_add(out, value.data[0] != 0 ? SLICE("true") : SLICE("false"));
}

static void write_double(struct buffer *out, struct facet_slice value)
{
    union codec_double read = {.bits = (uint64_t)integer_of(value)};
    if (isfinite(read.number)) {
        buffer_add(out, slice_of(number_format_float(read.number).text));
    } else {
        buffer_format(out, "%g", read.number);
    }
}

/* With the fewest digits that read back the same. */
static void write_float(struct buffer *out, struct facet_slice value)
{
    union {
        int32_t bits;
        float number;
    } read = {(int32_t)integer_of(value)};
    int digits = FLT_DIG;
    do {
        out->size = 0;
        buffer_format(out, "%.*g", digits, (double)read.number);
    } while (digits++ < FLT_DECIMAL_DIG && strtof(buffer_text(out), NULL) != read.number);
}

static void write_hex(struct buffer *out, struct facet_slice value)
{
    for (size_t i = 0; i < value.size; i++) {
        buffer_format(out, "%02x", (unsigned char)value.data[i]);
    }
}

static const struct formatter formatters[] = {
    {"toLong", 8, write_integer},    {"toInt", 4, write_integer}, {"toShort", 2, write_integer},
    {"toDouble", 8, write_double},   {"toFloat", 4, write_float}, {"toHex", 0, write_hex},
    {"toBoolean", 1, write_boolean}, {"toString", 0, buffer_add}, {"toStringBinary", 0, buffer_add},
};

const struct formatter *formatter_find(struct facet_slice name)
{
    const struct facet_slice with_class = SLICE("c(org.apache.hadoop.hbase.util.Bytes).");
    name = slice_after(name, slice_starts_with(name, with_class) ? with_class.size : 0);
    for (size_t i = 0; i < COUNT_OF(formatters); i++) {
        if (slice_is(name, formatters[i].name)) {
            return &formatters[i];
        }
    }
    return NULL;
}

const struct formatter *formatter_take(struct facet_slice *column)
{
    struct facet_slice family, qualifier;
    slice_split(*column, ':', &family, &qualifier);
    const char *colon = memrchr(qualifier.data, ':', qualifier.size);
    if (colon == NULL) {
        return NULL;
    }
    size_t kept = (size_t)(colon - column->data);
    const struct formatter *formatter = formatter_find(slice_after(*column, kept + 1));
    column->size = formatter == NULL ? column->size : kept;
    return formatter;
}

enum facet_code formatter_apply(const struct formatter *formatter, struct facet_slice value,
                                struct buffer *out, struct facet_error *err)
{
    if (formatter->size != 0 && value.size != formatter->size) {
        return error_set(err, FACET_INVALID, "%s reads %zu bytes, but the value has %zu",
                         formatter->name, formatter->size, value.size);
    }
    out->size = 0;
    formatter->write(out, value);
    return FACET_OK;
}
