/* The methods that search a GEO index; docs/guides/places.md describes them. */
#include "index/geo/places.h"
#include "base/error.h"
#include "rpc/methods/paging.h"
#include "rpc/methods/query_call.h"

#include <math.h>

enum {
    DEFAULT_NEAREST = 10
};

struct answer {
    struct geo_search search;
    struct profile_page page;
    struct wire_list places;
    bool with_distance;
};

static void write_place(void *context, const struct geo_place *place)
{
    struct answer *answer = context;
    struct buffer *out = wire_item(&answer->places);
    wire_array(out, answer->with_distance ? 5 : 4);
    wire_bytes(out, place->row);
    wire_float(out, place->point.latitude);
    wire_float(out, place->point.longitude);
    wire_text(out, geohash_format(geohash_join(geohash_grid_of(place->point))).text);
    if (answer->with_distance) {
        wire_float(out, place->metres);
    }
}

static enum facet_code open_answer(struct answer *answer, struct rpc_call *call,
                                   struct query *query, int64_t default_limit,
                                   struct facet_error *err)
{
    int64_t limit = default_limit;
    CHECK(rpc_positive(call->params, "limit", &limit, err));
    answer->search = (struct geo_search){.query = query,
                                         .index = wire_get_bytes(call->params, "index"),
                                         .limit = (uint64_t)limit,
                                         .page = &answer->page,
                                         .emit = write_place,
                                         .context = answer};
    answer->places = wire_open_array(wire_key(&call->result, "places"));
    return rpc_paging_page(call, &answer->page, err);
}

static void end_answer(struct answer *answer, struct rpc_call *call)
{
    answer->page.holds_view = true; /* Or a row that moves might come twice, or never. */
    rpc_paging_end(call, query_reader(answer->search.query)->table, &answer->page);
}

static double number(const struct rpc_call *call, const char *name)
{
    return wire_as_float(wire_member(call->params, name), INFINITY);
}

static enum facet_code answer_near(struct rpc_call *call, struct query *query,
                                   struct facet_error *err)
{
    struct answer answer = {.with_distance = true};
    bool bounded = wire_member(call->params, "radius") != NULL;
    CHECK(open_answer(&answer, call, query, bounded ? INT64_MAX : DEFAULT_NEAREST, err));
    const struct geo_point centre = {number(call, "lat"), number(call, "lon")};
    CHECK(geo_near(&answer.search, centre, number(call, "radius"), err));
    end_answer(&answer, call);
    return FACET_OK;
}

static enum facet_code answer_box(struct rpc_call *call, struct query *query,
                                  struct facet_error *err)
{
    struct answer answer = {0};
    CHECK(open_answer(&answer, call, query, INT64_MAX, err));
    const struct geo_box box = {number(call, "south"), number(call, "west"), number(call, "north"),
                                number(call, "east")};
    CHECK(geo_inside(&answer.search, box, err));
    end_answer(&answer, call);
    return FACET_OK;
}

static enum facet_code run_near(struct rpc_call *call, struct facet_error *err)
{
    return rpc_with_query(call, answer_near, err);
}

static enum facet_code run_box(struct rpc_call *call, struct facet_error *err)
{
    return rpc_with_query(call, answer_box, err);
}

static bool near_is_quick(const msgpack_object *params)
{
    return wire_member(params, "query") == NULL && wire_member(params, "radius") == NULL &&
           wire_get_int(params, "limit", 0) <= RPC_QUICK_ROWS;
}

static const struct rpc_param near_params[] = {
    RPC_QUERY_PARAMS,
    {"index", RPC_BYTES, "A GEO index.", .required = true},
    {"lat", RPC_FLOAT, "The centre's latitude, in degrees.", .required = true},
    {"lon", RPC_FLOAT, "The centre's longitude, in degrees.", .required = true},
    {"radius", RPC_FLOAT, .help = "Only places within this many metres."},
    {"limit", RPC_INT, .help = "The most places, over all pages; 10 if there is no radius."},
    RPC_RESUME_PARAM,
    RPC_PAGE_PARAMS,
    {0},
};

static const struct rpc_param box_params[] = {
    RPC_QUERY_PARAMS,
    {"index", RPC_BYTES, "A GEO index.", .required = true},
    {"south", RPC_FLOAT, "The least latitude, in degrees.", .required = true},
    {"west", RPC_FLOAT, "The longitude where the box begins, going east.", .required = true},
    {"north", RPC_FLOAT, "The greatest latitude.", .required = true},
    {"east", RPC_FLOAT, "The longitude where it ends.", .required = true},
    {"limit", RPC_INT, .help = "The most places, over all pages."},
    RPC_RESUME_PARAM,
    RPC_PAGE_PARAMS,
    {0},
};

const struct rpc_method rpc_places_methods[] = {
    {"near", run_near, near_params, RPC_READ, .is_quick = near_is_quick,
     .help = "Read a page of the rows nearest to a point, nearest first.",
     .result = "places:[(bytes float float text float)] " RPC_PAGE_RESULT RPC_PLAN_RESULT},
    {"box", run_box, box_params, RPC_READ,
     .help = "Read a page of the rows between two latitudes and two longitudes.",
     .result = "places:[(bytes float float text)] " RPC_PAGE_RESULT RPC_PLAN_RESULT},
    {0},
};
