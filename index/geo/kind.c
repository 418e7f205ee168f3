/* A GEO index holds each row's position under its geohash. An entry's detail is the position:
 *
 *     latitude | longitude (codec_put_double) */
#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "index/derive.h"
#include "index/geo/places.h"

#include <math.h>

static const int max_degrees[] = {GEO_MAX_LATITUDE, GEO_MAX_LONGITUDE};

static bool parse_degrees(size_t column, struct facet_slice text, double *degrees)
{
    return text.size <= MAX_KEY_BYTES && number_parse_float(text, degrees) &&
           fabs(*degrees) <= max_degrees[column];
}

static enum facet_code check(const struct index_definition *index, size_t column,
                             struct facet_slice text, struct facet_error *err)
{
    double degrees;
    if (!parse_degrees(column, text, &degrees)) {
        return error_set(err, FACET_INVALID, "'%s' is not a %s from -%d to %d", SHOWN(text),
                         index->kind->roles[column], max_degrees[column], max_degrees[column]);
    }
    return FACET_OK;
}

static const struct index_input *encode(const struct index_definition *index,
                                        const struct index_input *inputs, struct index_entry *entry,
                                        struct buffer *out)
{
    (void)index;
    if (!parse_degrees(0, inputs[0].text, &entry->point.latitude)) {
        return &inputs[0];
    }
    if (!parse_degrees(1, inputs[1].text, &entry->point.longitude)) {
        return &inputs[1];
    }
    codec_put_u64(out, geohash_join(geohash_grid_of(entry->point)));
    return NULL;
}

static void put_point(const struct index_entry *entry, struct buffer *out)
{
    codec_put_double(out, entry->point.latitude);
    codec_put_double(out, entry->point.longitude);
}

static bool read_point(struct decoder *in, struct index_entry *entry)
{
    entry->point.latitude = decode_double(in);
    entry->point.longitude = decode_double(in);
    return fabs(entry->point.latitude) <= GEO_MAX_LATITUDE &&
           fabs(entry->point.longitude) <= GEO_MAX_LONGITUDE;
}

static void format_point(const struct index_entry *entry, struct buffer *out)
{
    buffer_format(out, "%s,%s", number_format_float(entry->point.latitude).text,
                  number_format_float(entry->point.longitude).text);
}

const struct index_kind geo_kind = {
    "geo",
    "Index a position: its latitude and longitude columns.",
    .column_count = 2,
    .roles = {"latitude", "longitude"},
    .type = INDEX_GEOHASH,
    .unqueryable = "holds positions; search it with near",
    .check = check,
    .encode = encode,
    .put_detail = put_point,
    .read_detail = read_point,
    .format_detail = format_point,
};
