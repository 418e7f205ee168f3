/* Geohash cells are visited in order of their least distance from the centre, until the next is
 * farther than the last place wanted. A cell that turns out crowded is left half read, and the rest
 * of it is queued as quarters. So cells are small where places are dense, an empty ocean costs one
 * seek, and neither an edge nor a pole is a special case. The search starts at the centre's own
 * cell, and the rest of the globe waits in the queue as one item until it is near enough to matter.
 *
 * A cursor is: places so far (varint) | distance (IEEE 754) | row key. Everything up to that
 * distance and key has been returned; an empty key stands before all others. */
#include "base/error.h"
#include "index/derive.h"
#include "index/geo/shortlist.h"
#include "index/geo/source.h"
#include "index/geo/sphere.h"

#include <math.h>

enum {
    MAX_PAGE_PLACES = 4096, /* Their keys are held in memory to be sorted. */
    SAMPLE_ENTRIES = 6,
    CROWD_ENTRIES = 24,
    TRIM_LEVELS = 2,
    HOME_CELLS = 2, /* How far the centre's neighbourhood reaches each way. */

    /* Looking up one row's position costs about as much as reading this many entries. */
    ENTRIES_PER_LOOKUP = 16,
};

/* The part from `from` on of the cell of that level which holds `from`. */
struct cell {
    double least_metres;
    uint64_t from;
    unsigned level;
    bool measured;
    bool outside; /* It stands for everything but that cell. */
};

struct nearing {
    struct geo_source source;
    struct sphere_origin centre;
    struct shortlist list;
    struct heap cells;
    struct geohash_grid home; /* The centre's cell at `home_level`. */
    unsigned home_level;
    struct index_derived derived;
    struct arena scratch;
};

static bool is_nearer(const void *a, const void *b)
{
    return ((const struct cell *)a)->least_metres < ((const struct cell *)b)->least_metres;
}

static uint64_t cell_start(uint64_t hash, unsigned level)
{
    return hash & ~(geohash_span(level) - 1);
}

static uint64_t cell_end(uint64_t hash, unsigned level)
{
    return (hash | (geohash_span(level) - 1)) + 1;
}

/* Most cells never reach the head of the queue, so at first they are measured only roughly. */
static void queue_cell(struct nearing *nearing, uint64_t from, unsigned level)
{
    const struct cell cell = {sphere_rough_least_metres(&nearing->centre, from, level), from,
                              .level = level};
    if (cell.least_metres <= nearing->list.reach_metres) {
        heap_push(&nearing->cells, &cell);
    }
}

/* Queues the cell again by its exact distance, unless earlier pages had all of it. */
static void measure_cell(struct nearing *nearing, struct cell cell)
{
    double done_metres = nearing->list.after.metres;
    cell.least_metres = sphere_least_metres(&nearing->centre, cell.from, cell.level);
    cell.measured = true;
    if (cell.least_metres >= done_metres ||
        sphere_most_metres(&nearing->centre, cell.from, cell.level) >= done_metres) {
        heap_push(&nearing->cells, &cell);
    }
}

static void queue_quarters(struct nearing *nearing, uint64_t from, unsigned level)
{
    for (uint64_t end = cell_end(from, level); from < end; from = cell_end(from, level + 1)) {
        queue_cell(nearing, from, level + 1);
    }
}

static void queue_outside(struct nearing *nearing, uint64_t centre, unsigned level)
{
    if (level > 0) {
        heap_push(&nearing->cells,
                  &(struct cell){sphere_rough_exit_metres(&nearing->centre, centre, level), centre,
                                 level, .outside = true});
    }
}

static void widen(struct nearing *nearing, const struct cell *done)
{
    uint64_t own = cell_start(done->from, done->level), span = geohash_span(done->level);
    uint64_t end = cell_end(own, done->level - 1);
    for (uint64_t from = cell_start(own, done->level - 1); from < end; from += span) {
        if (from != own) {
            queue_cell(nearing, from, done->level);
        }
    }
    queue_outside(nearing, own, done->level - 1);
}

/* A stretch of hashes is an area, so the stretch that a few entries take after the centre tells
 * how small a cell can be and still be worth its seek. Only speed depends on the guess. */
static enum facet_code start_at_home(struct nearing *nearing, struct facet_error *err)
{
    struct geo_source *source = &nearing->source;
    uint64_t centre = geohash_join(geohash_grid_of(nearing->centre.point));
    CHECK(geo_source_seek(source, centre, SLICE_EMPTY, err));
    for (int i = 1; i < SAMPLE_ENTRIES && source->hash != GEO_PAST_LAST_HASH; i++) {
        CHECK(geo_source_next(source, err));
    }
    unsigned level = 0;
    while (level < GEOHASH_LEVELS && geohash_span(level + 1) > source->hash - centre) {
        level++;
    }
    nearing->home_level = level;
    nearing->home = geohash_cell(centre, level);
    queue_cell(nearing, cell_start(centre, level), level);
    queue_outside(nearing, centre, level);
    return FACET_OK;
}

static bool is_close(uint32_t home, uint32_t place, unsigned levels_up)
{
    return (int64_t)home + HOME_CELLS >= (int64_t)place << levels_up &&
           (int64_t)home - HOME_CELLS < ((int64_t)place + 1) << levels_up;
}

/* A large cell in the centre's neighbourhood is taken to be crowded without a look. */
static bool seems_crowded(const struct nearing *nearing, const struct cell *cell)
{
    if (cell->level >= nearing->home_level) {
        return false;
    }
    struct geohash_grid grid = geohash_cell(cell->from, cell->level);
    unsigned levels_up = nearing->home_level - cell->level;
    return is_close(nearing->home.x, grid.x, levels_up) &&
           is_close(nearing->home.y, grid.y, levels_up);
}

static struct geo_place place_of(const struct nearing *nearing, const struct index_entry *entry)
{
    return (struct geo_place){entry->row, entry->point,
                              sphere_metres(&nearing->centre, entry->point)};
}

static enum facet_code consider_entry(struct nearing *nearing, struct facet_error *err)
{
    const struct index_entry *entry = &nearing->source.entry;
    if (sphere_rough_metres(&nearing->centre, entry->point) > nearing->list.reach_metres) {
        return FACET_OK;
    }
    const struct geo_place place = place_of(nearing, entry);
    bool accepted = false;
    if (shortlist_wants(&nearing->list, &place)) {
        CHECK(geo_source_accepts(&nearing->source, &accepted, err));
    }
    if (accepted) {
        shortlist_add(&nearing->list, &place);
    }
    return FACET_OK;
}

static bool is_in_reach(const struct nearing *nearing, uint64_t hash, unsigned level)
{
    return sphere_rough_least_metres(&nearing->centre, hash, level) <= nearing->list.reach_metres;
}

/* Often only a cell's edge is in reach. Leaving out parts at either end costs no further seek. */
static void trim(const struct nearing *nearing, unsigned level, uint64_t *from, uint64_t *end)
{
    for (unsigned part = level + 1; part <= level + TRIM_LEVELS && part <= GEOHASH_LEVELS; part++) {
        while (*from < *end && !is_in_reach(nearing, *from, part)) {
            *from = cell_end(*from, part);
        }
        while (*from < *end && !is_in_reach(nearing, *end - 1, part)) {
            *end = cell_start(*end - 1, part);
        }
    }
}

/* Entries of one hash are never parted, since no cell could hold only some of them. */
static enum facet_code read_cell(struct nearing *nearing, const struct cell *cell,
                                 struct facet_error *err)
{
    struct geo_source *source = &nearing->source;
    uint64_t from = cell->from, end = cell_end(from, cell->level), last_hash = 0;
    trim(nearing, cell->level, &from, &end);
    if (from >= end) {
        return FACET_OK;
    }
    CHECK(geo_source_seek(source, from, SLICE_EMPTY, err));
    for (size_t count = 0; source->hash < end; count++) {
        if (count >= CROWD_ENTRIES && source->hash != last_hash) {
            queue_quarters(nearing, source->hash, cell->level);
            break;
        }
        last_hash = source->hash;
        CHECK(consider_entry(nearing, err));
        CHECK(geo_source_next(source, err));
    }
    return FACET_OK;
}

/* Every place nearer than this has been considered; infinite once the list is final. */
static double searched_metres(const struct nearing *nearing)
{
    const struct cell *next = heap_first(&nearing->cells);
    return next == NULL || next->least_metres > nearing->list.reach_metres ? INFINITY
                                                                           : next->least_metres;
}

/* It stops for lack of work only when it is further than the page before. */
static enum facet_code search_cells(struct nearing *nearing, int64_t work_to_keep,
                                    struct facet_error *err)
{
    const struct profile_page *page = nearing->source.search->page;
    for (;;) {
        double searched = searched_metres(nearing);
        if (isinf(searched) ||
            (page->work <= work_to_keep && searched > nearing->list.after.metres)) {
            return FACET_OK;
        }
        const struct cell cell = *(struct cell *)heap_pop(&nearing->cells);
        if (cell.outside) {
            widen(nearing, &cell);
        } else if (seems_crowded(nearing, &cell)) {
            queue_quarters(nearing, cell.from, cell.level);
        } else if (!cell.measured) {
            measure_cell(nearing, cell);
        } else {
            CHECK(read_cell(nearing, &cell, err));
        }
    }
}

static enum facet_code look_up_row(struct query_walk *walk, struct facet_slice row,
                                   struct facet_error *err)
{
    struct nearing *nearing = walk->context;
    const struct index_definition *index = nearing->source.index;
    struct reader *reader = nearing->source.reader;
    struct index_input inputs[INDEX_MAX_COLUMNS];
    arena_reset(&nearing->scratch);
    reader->reads.rows++;
    for (size_t i = 0; i < INDEX_MAX_COLUMNS; i++) {
        CHECK(index_input_load(reader->view, index, row, index->columns[i], &nearing->scratch,
                               &inputs[i], err));
    }
    index_derive(index, row, 0, inputs, &nearing->derived);
    if (nearing->derived.outcome != INDEX_ENTRY) {
        return FACET_OK;
    }
    const struct engine_entry stored = {.row = nearing->derived.key,
                                        .value = nearing->derived.value};
    struct index_entry entry;
    CHECK(index_entry_read(index, &stored, &entry, err));
    const struct geo_place place = place_of(nearing, &entry);
    if (index_entry_live(index, &entry, reader->view->now) &&
        shortlist_wants(&nearing->list, &place)) {
        shortlist_add(&nearing->list, &place);
    }
    return FACET_OK;
}

/* Rows that few others resemble may be anywhere. Once the cells have cost as much as looking up
 * all the query's rows would, it does that instead. */
static enum facet_code fill_list(struct nearing *nearing, struct facet_error *err)
{
    const struct geo_search *search = nearing->source.search;
    uint64_t rows = UINT64_MAX;
    if (!query_is_empty(search->query)) {
        CHECK(query_most_rows(search->query, &rows, err));
    }
    int64_t work = search->page->work;
    bool few = rows < (uint64_t)work / ENTRIES_PER_LOOKUP;
    const struct shortlist empty = nearing->list;

    CHECK(start_at_home(nearing, err));
    CHECK(search_cells(nearing, few ? work - (int64_t)rows * ENTRIES_PER_LOOKUP : 0, err));
    if (!few || isinf(searched_metres(nearing))) {
        return FACET_OK;
    }
    shortlist_fini(&nearing->list);
    nearing->list = empty;
    nearing->cells.count = 0;
    struct query_walk walk = {.work = INT64_MAX, .visit = look_up_row, .context = nearing};
    return query_walk(search->query, &walk, err);
}

static void end_page(const struct geo_search *search, uint64_t found, const struct geo_place *last)
{
    geo_end_page(search, found, (union codec_double){.number = last->metres}.bits, last->row);
}

static void emit_list(struct nearing *nearing, uint64_t found)
{
    const struct geo_search *search = nearing->source.search;
    const struct geo_place searched = {.metres = searched_metres(nearing)};
    size_t count = shortlist_sort(&nearing->list);
    for (size_t i = 0; i < count; i++) {
        const struct geo_place *place = shortlist_at(&nearing->list, i);
        if (place->metres >= searched.metres) {
            break;
        }
        geo_source_emit(&nearing->source, place);
        if (++found == search->limit || i + 1 == nearing->list.capacity ||
            search->page->bytes <= 0) {
            end_page(search, found, place);
            return;
        }
    }
    if (!isinf(searched.metres)) {
        end_page(search, found, &searched);
    }
}

static enum facet_code read_cursor(const struct geo_search *search, uint64_t *found,
                                   struct geo_place *after, struct facet_error *err)
{
    if (search->page->after.size == 0) {
        return FACET_OK;
    }
    struct decoder in = {.rest = search->page->after};
    *found = decode_varint(&in);
    after->metres = decode_double(&in);
    after->row = in.rest;
    return in.failed || *found >= search->limit || !isfinite(after->metres)
               ? error_set(err, FACET_INVALID, "the cursor is not from this search")
               : FACET_OK;
}

enum facet_code geo_near(const struct geo_search *search, struct geo_point centre,
                         double radius_metres, struct facet_error *err)
{
    CHECK(geo_check_degrees("the latitude", centre.latitude, GEO_MAX_LATITUDE, err));
    CHECK(geo_check_degrees("the longitude", centre.longitude, GEO_MAX_LONGITUDE, err));
    if (isnan(radius_metres) || radius_metres < 0) {
        return error_set(err, FACET_INVALID, "the radius is %.15g; it must be 0 metres or more",
                         radius_metres);
    }
    uint64_t found = 0;
    struct geo_place after = {0};
    CHECK(read_cursor(search, &found, &after, err));
    uint64_t room =
        search->page->cells < MAX_PAGE_PLACES ? (uint64_t)search->page->cells : MAX_PAGE_PLACES;
    uint64_t wanted = search->limit - found;

    enum facet_code rc = FACET_OK;
    struct nearing nearing = {
        .centre = sphere_origin_at(centre),
        .list = shortlist_new(after, radius_metres, wanted < room ? wanted : room),
        .cells = {sizeof(struct cell), .precedes = is_nearer},
    };
    TRY(geo_source_open(&nearing.source, search, err));
    TRY(fill_list(&nearing, err));
    emit_list(&nearing, found);
out:
    shortlist_fini(&nearing.list);
    buffer_fini(&nearing.cells.items);
    buffer_fini(&nearing.derived.bytes);
    arena_fini(&nearing.scratch);
    return geo_source_close(&nearing.source, rc, err);
}
