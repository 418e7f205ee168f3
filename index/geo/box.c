/* One pass over the index in geohash order, which leaps over the stretches outside the box.
 *
 * A cursor is: places so far (varint) | the next entry's hash | its row key. */
#include "index/geo/source.h"

#include "base/error.h"

enum {
    MAX_PATCHES = 5,
    STEPS_WORTH_A_SEEK = 4,
};

/* The box as rectangles that do not wrap. The 180th meridian has two names and a pole has many. */
struct region {
    struct patch {
        struct geo_box box;
        struct geohash_grid low, high;
    } patches[MAX_PATCHES];
    size_t count;
};

static void add_patch(struct region *region, struct geo_box box)
{
    region->patches[region->count++] =
        (struct patch){box, geohash_grid_of((struct geo_point){box.south, box.west}),
                       geohash_grid_of((struct geo_point){box.north, box.east})};
}

static struct region region_of(struct geo_box box)
{
    const double edge = GEO_MAX_LONGITUDE, pole = GEO_MAX_LATITUDE;
    struct region region = {0};
    if (box.west > box.east) {
        add_patch(&region, (struct geo_box){box.south, box.west, box.north, edge});
        box.west = -edge;
    } else if (box.west == -edge) {
        add_patch(&region, (struct geo_box){box.south, edge, box.north, edge});
    }
    if (box.east == edge) {
        add_patch(&region, (struct geo_box){box.south, -edge, box.north, -edge});
    }
    if (box.north == pole) {
        add_patch(&region, (struct geo_box){pole, -edge, pole, edge});
    }
    if (box.south == -pole) {
        add_patch(&region, (struct geo_box){-pole, -edge, -pole, edge});
    }
    add_patch(&region, box);
    return region;
}

static bool holds(const struct region *region, struct geo_point point)
{
    for (size_t i = 0; i < region->count; i++) {
        const struct geo_box *box = &region->patches[i].box;
        if (point.latitude >= box->south && point.latitude <= box->north &&
            point.longitude >= box->west && point.longitude <= box->east) {
            return true;
        }
    }
    return false;
}

static bool touches(const struct region *region, uint64_t first, uint64_t last)
{
    struct geohash_grid low = geohash_split(first), high = geohash_split(last);
    for (size_t i = 0; i < region->count; i++) {
        const struct patch *patch = &region->patches[i];
        if (low.x <= patch->high.x && high.x >= patch->low.x && low.y <= patch->high.y &&
            high.y >= patch->low.y) {
            return true;
        }
    }
    return false;
}

/* The region's least hash from `from` on: up past the cells that miss it, and down into the first
 * that does not. */
static uint64_t next_hash_in(const struct region *region, uint64_t from)
{
    unsigned level = GEOHASH_LEVELS;
    while (from < geohash_span(0)) {
        if (!touches(region, from, from + geohash_span(level) - 1)) {
            from += geohash_span(level);
            while (level > 0 && from % geohash_span(level - 1) == 0) {
                level--;
            }
        } else if (level < GEOHASH_LEVELS) {
            level++;
        } else {
            return from;
        }
    }
    return GEO_PAST_LAST_HASH;
}

static enum facet_code move_on(struct geo_source *source, const struct region *region,
                               unsigned *misses, struct facet_error *err)
{
    if (*misses < STEPS_WORTH_A_SEEK) {
        return geo_source_next(source, err);
    }
    *misses = 0;
    uint64_t next = next_hash_in(region, source->hash);
    return next == source->hash ? geo_source_next(source, err)
                                : geo_source_seek(source, next, SLICE_EMPTY, err);
}

static enum facet_code sweep(struct geo_source *source, const struct region *region,
                             struct facet_error *err)
{
    const struct geo_search *search = source->search;
    uint64_t found = 0;
    if (search->page->after.size == 0) {
        CHECK(geo_source_seek(source, next_hash_in(region, 0), SLICE_EMPTY, err));
    } else {
        struct decoder in = {.rest = search->page->after};
        found = decode_varint(&in);
        uint64_t hash = decode_u64(&in);
        if (in.failed || in.rest.size == 0) {
            return error_set(err, FACET_INVALID, "the cursor is not from box");
        }
        CHECK(geo_source_seek(source, hash, in.rest, err));
    }
    unsigned misses = 0;
    for (bool first = true; source->hash != GEO_PAST_LAST_HASH; first = false) {
        if (found >= search->limit || (!first && profile_page_full(search->page))) {
            geo_end_page(search, found, source->hash, source->entry.row);
            break;
        }
        bool accepted = holds(region, source->entry.point);
        misses = accepted ? 0 : misses + 1;
        if (accepted) {
            CHECK(geo_source_accepts(source, &accepted, err));
        }
        if (accepted) {
            geo_source_emit(source, &(struct geo_place){source->entry.row, source->entry.point, 0});
            found++;
        }
        CHECK(move_on(source, region, &misses, err));
    }
    return FACET_OK;
}

enum facet_code geo_inside(const struct geo_search *search, struct geo_box box,
                           struct facet_error *err)
{
    CHECK(geo_check_degrees("south", box.south, GEO_MAX_LATITUDE, err));
    CHECK(geo_check_degrees("north", box.north, GEO_MAX_LATITUDE, err));
    CHECK(geo_check_degrees("west", box.west, GEO_MAX_LONGITUDE, err));
    CHECK(geo_check_degrees("east", box.east, GEO_MAX_LONGITUDE, err));
    if (box.south > box.north) {
        return error_set(err, FACET_INVALID, "south is %.15g, which is above north, %.15g",
                         box.south, box.north);
    }
    struct geo_source source;
    const struct region region = region_of(box);
    enum facet_code rc = geo_source_open(&source, search, err);
    return geo_source_close(&source, rc == FACET_OK ? sweep(&source, &region, err) : rc, err);
}
