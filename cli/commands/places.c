/* near and box. */
#include "base/number.h"
#include "cli/explain.h"
#include "cli/grid.h"
#include "cli/request.h"

/* The members of a place in a result. */
enum {
    PLACE_ROW,
    PLACE_LATITUDE,
    PLACE_LONGITUDE,
    PLACE_GEOHASH,
    PLACE_METRES,
};

struct listing {
    struct grid *grid;
    struct explanation explanation;
    bool with_distance;
};

static void print_degrees(struct grid *grid, const msgpack_object *degrees)
{
    grid_format(grid, "%s", number_format_float(wire_as_float(degrees, 0)).text);
}

static enum facet_code print_places(void *context, const msgpack_object *result,
                                    struct facet_error *err)
{
    struct listing *listing = context;
    explain_add(&listing->explanation, result);
    msgpack_object_array places = wire_get_array(result, "places");
    for (uint32_t i = 0; i < places.size; i++) {
        msgpack_object_array place = wire_as_array(&places.ptr[i]);
        if (place.size <= (listing->with_distance ? PLACE_METRES : PLACE_GEOHASH)) {
            return error_set(err, FACET_INVALID, "the server sent a place that is cut short");
        }
        grid_bytes(listing->grid, wire_as_bytes(&place.ptr[PLACE_ROW]));
        if (listing->with_distance) {
            grid_format(listing->grid, "%.1f", wire_as_float(&place.ptr[PLACE_METRES], 0));
        }
        grid_bytes(listing->grid, wire_as_bytes(&place.ptr[PLACE_GEOHASH]));
        print_degrees(listing->grid, &place.ptr[PLACE_LATITUDE]);
        print_degrees(listing->grid, &place.ptr[PLACE_LONGITUDE]);
    }
    return FACET_OK;
}

static enum facet_code pass_number(struct cli *cli, const char *name, struct wire_list *params,
                                   struct facet_error *err)
{
    double number = 0;
    if (cli_value(cli, name) == NULL) {
        return cli_misuse(cli, err, "--%s is missing", name);
    }
    CHECK(cli_float(cli, name, &number, err));
    wire_float(wire_key(params, name), number);
    return FACET_OK;
}

static enum facet_code list_places(struct cli *cli, const char *method, struct wire_list *params,
                                   bool with_distance, struct facet_error *err)
{
    static const char *const near_headings[] = {"ROW", "METRES", "GEOHASH", "LAT", "LON"};
    static const char *const box_headings[] = {"ROW", "GEOHASH", "LAT", "LON"};
    static const char *const arguments[] = {"table", "index", "query"};
    for (size_t i = 0; i < cli->argument_count && i < COUNT_OF(arguments); i++) {
        wire_bytes(wire_key(params, arguments[i]), slice_of(cli->arguments[i]));
    }
    CHECK(cli_pass_args(cli, params, err));
    int64_t limit = 0;
    CHECK(cli_int(cli, "limit", 1, &limit, err));
    if (limit > 0) {
        wire_int(wire_key(params, "limit"), limit);
    }
    wire_bool(wire_key(params, "explain"), cli_switch(cli, "explain"));

    struct listing listing = {.with_distance = with_distance};
    listing.grid = with_distance ? grid_open(near_headings, COUNT_OF(near_headings))
                                 : grid_open(box_headings, COUNT_OF(box_headings));
    enum facet_code rc = cli_pages(cli, method, params, print_places, &listing, err);
    grid_close(listing.grid);
    cli_note_resume(cli);
    explain_finish(&listing.explanation);
    return rc;
}

static enum facet_code run_near(struct cli *cli, struct facet_error *err)
{
    struct wire_list params = cli_params(cli);
    CHECK(pass_number(cli, "lat", &params, err));
    CHECK(pass_number(cli, "lon", &params, err));
    if (cli_value(cli, "radius") != NULL) {
        CHECK(pass_number(cli, "radius", &params, err));
    }
    return list_places(cli, "near", &params, true, err);
}

static enum facet_code run_box(struct cli *cli, struct facet_error *err)
{
    static const char *const edges[] = {"south", "west", "north", "east"};
    struct wire_list params = cli_params(cli);
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        CHECK(pass_number(cli, edges[i], &params, err));
    }
    return list_places(cli, "box", &params, false, err);
}

static const struct cli_option near_options[] = {
    {"lat", "Y", .help = "The centre's latitude, in degrees north."},
    {"lon", "X", .help = "The centre's longitude, in degrees east."},
    {"radius", "METRES", .help = "Only rows within this distance."},
    {"limit", "N", .help = "The most rows; 10 if there is no radius."},
    CLI_RESUME_OPTION,
    CLI_ARG_OPTIONS,
    {"explain", .help = "Show the plan and what was read, on standard error."},
    {0},
};

static const struct cli_option box_options[] = {
    {"south", "Y", .help = "The least latitude."},
    {"west", "X", .help = "The longitude where the box begins, going east."},
    {"north", "Y", .help = "The greatest latitude."},
    {"east", "X", .help = "The longitude where it ends."},
    {"limit", "N", .help = "The most rows."},
    CLI_RESUME_OPTION,
    CLI_ARG_OPTIONS,
    {"explain", .help = "Show the plan and what was read, on standard error."},
    {0},
};

const struct cli_command cli_places_commands[] = {
    {"near", "TABLE INDEX [QUERY] --lat Y --lon X",
     "List the rows nearest to a point, nearest first. A line gives the key, the distance in "
     "metres, the geohash, the latitude and the longitude.",
     "facet near spots where \"type = 'Free'\" --lat 40.761 --lon -73.97 --radius 500",
     near_options, 2, 3, .run = run_near},
    {"box", "TABLE INDEX [QUERY] --south Y --west X --north Y --east X",
     "List the rows inside a box, edges included. A line gives the key, the geohash, the latitude "
     "and the longitude.",
     "facet box spots where --south 40.75 --west -73.99 --north 40.77 --east -73.96", box_options,
     2, 3, .run = run_box},
    {0},
};
