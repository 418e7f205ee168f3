/* What both searches need: the entries of a GEO index in geohash order, and which of them count. */
#ifndef INDEX_GEO_SOURCE_H
#define INDEX_GEO_SOURCE_H

#include "index/geo/places.h"

#define GEO_PAST_LAST_HASH UINT64_MAX

struct geo_source {
    const struct geo_search *search;
    struct reader *reader;
    const struct index_definition *index;
    struct profile_cursor cursor;
    struct buffer key;

    uint64_t hash; /* Of `entry`, or GEO_PAST_LAST_HASH. */
    struct index_entry entry;
    uint64_t clear_from; /* No entry before this one has a hash from here on. */
};

/* Close it after a failure too. */
enum facet_code geo_source_open(struct geo_source *source, const struct geo_search *search,
                                struct facet_error *err);
enum facet_code geo_source_close(struct geo_source *source, enum facet_code rc,
                                 struct facet_error *err);

/* Each moves to one entry and charges it to the page's work. */
enum facet_code geo_source_seek(struct geo_source *source, uint64_t hash, struct facet_slice row,
                                struct facet_error *err);
enum facet_code geo_source_next(struct geo_source *source, struct facet_error *err);

/* Whether the entry is live and its row matches the query. */
enum facet_code geo_source_accepts(const struct geo_source *source, bool *accepted,
                                   struct facet_error *err);

/* Charges the place to the page's budgets and emits it. */
void geo_source_emit(const struct geo_source *source, const struct geo_place *place);

/* Sets the page's cursor: places so far (varint) | a hash or a distance | a row key. */
void geo_end_page(const struct geo_search *search, uint64_t found, uint64_t reached,
                  struct facet_slice row);

/* Refuses a coordinate past `most` either way, calling it `name`. */
enum facet_code geo_check_degrees(const char *name, double degrees, int most,
                                  struct facet_error *err);

#endif
