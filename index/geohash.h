/* Geohashes of twelve characters as 60-bit numbers: 30 bits of longitude and 30 of latitude, taken
 * in turn. Those that share their first 2n bits fill a rectangle, a cell of level n. */
#ifndef INDEX_GEOHASH_H
#define INDEX_GEOHASH_H

#include "facet_types.h"

enum {
    GEOHASH_LEVELS = 30,
    GEOHASH_CHARACTERS = 12,
    GEO_MAX_LATITUDE = 90,
    GEO_MAX_LONGITUDE = 180,
};

/* In degrees. */
struct geo_point {
    double latitude, longitude;
};

/* A point's column and line among the cells of the last level, from the south-west. */
struct geohash_grid {
    uint32_t x, y;
};

struct geohash_grid geohash_grid_of(struct geo_point point);
uint64_t geohash_join(struct geohash_grid grid);
struct geohash_grid geohash_split(uint64_t hash);

/* How many hashes a cell of this level holds. */
static inline uint64_t geohash_span(unsigned level)
{
    return UINT64_C(1) << (2 * (GEOHASH_LEVELS - level));
}

/* The column and line of the hash's cell among those of that level. */
static inline struct geohash_grid geohash_cell(uint64_t hash, unsigned level)
{
    return geohash_split(hash >> (2 * (GEOHASH_LEVELS - level)));
}

struct geohash_text {
    char text[GEOHASH_CHARACTERS + 1];
};
struct geohash_text geohash_format(uint64_t hash);

/* The least hash that starts with `text`. */
bool geohash_parse(struct facet_slice text, uint64_t *hash);

#endif
