/* Searching a GEO index among the rows that match a query, a page at a time. */
#ifndef INDEX_GEO_PLACES_H
#define INDEX_GEO_PLACES_H

#include "index/query/query.h"

extern const struct index_kind geo_kind;

struct geo_place {
    struct facet_slice row;
    struct geo_point point;
    double metres; /* From the centre; geo_near only. */
};

struct geo_search {
    struct query *query;
    struct facet_slice index;
    uint64_t limit;            /* Places over all pages; at least 1. */
    struct profile_page *page; /* Its budgets and cursors; a place counts as a cell. */

    /* The place is valid during the call. */
    void (*emit)(void *context, const struct geo_place *place);
    void *context;
};

/* Nearest first, and at equal distances by row key. The radius is inclusive, and may be infinite.
 */
enum facet_code geo_near(const struct geo_search *search, struct geo_point centre,
                         double radius_metres, struct facet_error *err);

/* Edges included. With `west` past `east` it crosses the 180th meridian. */
struct geo_box {
    double south, west, north, east;
};

/* By geohash, then row key. */
enum facet_code geo_inside(const struct geo_search *search, struct geo_box box,
                           struct facet_error *err);

#endif
