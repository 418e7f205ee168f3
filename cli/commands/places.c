/* near and box. */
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
        grid_value(listing->grid, &place.ptr[PLACE_LATITUDE]);
        grid_value(listing->grid, &place.ptr[PLACE_LONGITUDE]);
    }
    return FACET_OK;
}

static enum facet_code list_places(struct cli *cli, const char *method, const char *const *required,
                                   struct facet_error *err)
{
    for (; *required != NULL; required++) {
        if (!cli_switch(cli, *required)) {
            return cli_misuse(cli, err, "--%s is missing", *required);
        }
    }
    struct listing listing = {.with_distance = strcmp(method, "near") == 0};
    listing.grid = listing.with_distance ? GRID_OPEN("ROW", "METRES", "GEOHASH", "LAT", "LON")
                                         : GRID_OPEN("ROW", "GEOHASH", "LAT", "LON");
    enum facet_code rc = cli_pages(cli, method, &cli->params, print_places, &listing, err);
    grid_close(listing.grid);
    cli_note_resume(cli);
    explain_finish(&listing.explanation);
    return rc;
}

static enum facet_code run_near(struct cli *cli, struct facet_error *err)
{
    return list_places(cli, "near", (const char *[]){"lat", "lon", NULL}, err);
}

static enum facet_code run_box(struct cli *cli, struct facet_error *err)
{
    return list_places(cli, "box", (const char *[]){"south", "west", "north", "east", NULL}, err);
}

static const struct cli_option near_options[] = {
    {"lat", "Y", "The centre's latitude, in degrees north.", .pass = CLI_FLOAT},
    {"lon", "X", "The centre's longitude, in degrees east.", .pass = CLI_FLOAT},
    {"radius", "METRES", "Only rows within this distance.", .pass = CLI_FLOAT},
    {"limit", "N", "The most rows; 10 if there is no radius.", .pass = CLI_COUNT},
    CLI_RESUME_OPTION,
    CLI_ARG_OPTIONS,
    {"explain", .help = "Show the plan and what was read, on standard error.", .pass = CLI_SWITCH},
    {0},
};

static const struct cli_option box_options[] = {
    {"south", "Y", "The least latitude.", .pass = CLI_FLOAT},
    {"west", "X", "The longitude where the box begins, going east.", .pass = CLI_FLOAT},
    {"north", "Y", "The greatest latitude.", .pass = CLI_FLOAT},
    {"east", "X", "The longitude where it ends.", .pass = CLI_FLOAT},
    {"limit", "N", "The most rows.", .pass = CLI_COUNT},
    CLI_RESUME_OPTION,
    CLI_ARG_OPTIONS,
    {"explain", .help = "Show the plan and what was read, on standard error.", .pass = CLI_SWITCH},
    {0},
};

const struct cli_command cli_places_commands[] = {
    {"near", "TABLE INDEX [QUERY] --lat Y --lon X",
     "List the rows nearest to a point, nearest first. A line gives the key, the distance in "
     "metres, the geohash, the latitude and the longitude.",
     "facet near spots where \"type = 'Free'\" --lat 40.761 --lon -73.97 --radius 500",
     near_options, 2, 3, .params = "table index query", .run = run_near},
    {"box", "TABLE INDEX [QUERY] --south Y --west X --north Y --east X",
     "List the rows inside a box, edges included. A line gives the key, the geohash, the latitude "
     "and the longitude.",
     "facet box spots where --south 40.75 --west -73.99 --north 40.77 --east -73.96", box_options,
     2, 3, .params = "table index query", .run = run_box},
    {0},
};
