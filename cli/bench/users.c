#include "cli/bench/users.h"

#include "cli/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

/* A user's value is the remainder of their number. The first two are indexed, and have no common
 * factor, so that one user in every AGES * REGIONS has a given pair. */
enum {
    AGES = 50,
    REGIONS = 31,
    INDEXED = 2,
};

static const struct {
    const char *column;
    int64_t values;
} attributes[] = {
    {"a:age", AGES},       {"a:region", REGIONS}, {"a:name", INT64_MAX}, {"a:email", INT64_MAX},
    {"a:gender", 2},       {"a:language", 40},    {"a:plan", 3},         {"a:device", 4},
    {"a:joined", 1000003}, {"a:seen", 100003},    {"a:plays", 10007},    {"a:score", 101},
};

struct numeral {
    char text[24];
};

static struct numeral numeral_of(int64_t number)
{
    struct numeral numeral;
    snprintf(numeral.text, sizeof(numeral.text), "%" PRId64, number);
    return numeral;
}

static int64_t scatter(int64_t number, int64_t bound)
{
    return (int64_t)(XXH3_64bits(&number, sizeof(number)) % (uint64_t)bound);
}

enum facet_code users_create_table(struct cli *cli, const struct users *users,
                                   struct facet_error *err)
{
    struct wire_list params = cli_params(cli);
    wire_text(wire_key(&params, "table"), users->table);
    wire_array(wire_key(&params, "families"), 1);
    struct wire_list family = wire_open_map(params.out);
    wire_text(wire_key(&family, "name"), "a");
    wire_int(wire_key(&family, "versions"), 1);
    return cli_call(cli, "create_table", &params, NULL, err);
}

enum facet_code users_create_indexes(struct cli *cli, const struct users *users,
                                     struct facet_error *err)
{
    for (size_t i = 0; i < INDEXED; i++) {
        struct wire_list params = cli_params(cli);
        const msgpack_object *result = NULL;
        wire_text(wire_key(&params, "table"), users->table);
        wire_text(wire_key(&params, "index"), strchr(attributes[i].column, ':') + 1);
        wire_text(wire_key(&params, "column"), attributes[i].column);
        wire_text(wire_key(&params, "type"), "int");
        CHECK(cli_call(cli, "create_index", &params, &result, err));
        CHECK(cli_job_wait(cli, wire_get_int(result, "job", 0), &result, err));
    }
    return FACET_OK;
}

static struct wire_list open_params(struct caller *caller, const struct users *users)
{
    caller->params.size = 0;
    struct wire_list params = wire_open_map(&caller->params);
    wire_text(wire_key(&params, "table"), users->table);
    return params;
}

static enum facet_code call(struct caller *caller, const char *method, struct facet_error *err)
{
    struct facet_slice reply;
    CHECK(facet_call(caller->client, method, buffer_slice(&caller->params), &reply, err));
    msgpack_unpacked_destroy(&caller->reply);
    return wire_parse_reply(reply, &caller->reply, err);
}

static enum facet_code require(bool right, const char *method, struct facet_error *err)
{
    return right ? FACET_OK : error_set(err, FACET_INVALID, "'%s' gave a wrong answer", method);
}

/* Gives `user` the first `count` attributes of the user `like`. */
static void add_mutation(struct wire_list *mutation, int64_t user, int64_t like, size_t count)
{
    wire_text(wire_key(mutation, "row"), numeral_of(user).text);
    wire_array(wire_key(mutation, "changes"), count);
    for (size_t i = 0; i < count; i++) {
        struct wire_list change = wire_open_map(mutation->out);
        wire_text(wire_key(&change, "column"), attributes[i].column);
        wire_text(wire_key(&change, "value"), numeral_of(like % attributes[i].values).text);
    }
}

enum facet_code users_load(struct caller *caller, const void *users, int64_t number,
                           struct facet_error *err)
{
    int64_t first = number * USERS_A_BATCH, count = ((const struct users *)users)->count;
    struct wire_list params = open_params(caller, users);
    struct wire_list mutations = wire_open_array(wire_key(&params, "mutations"));
    for (int64_t user = first; user < first + USERS_A_BATCH && user < count; user++) {
        struct wire_list mutation = wire_open_map(wire_item(&mutations));
        add_mutation(&mutation, user, user, COUNT_OF(attributes));
    }
    CHECK(call(caller, "batch", err));
    msgpack_object_array results = wire_get_array(&caller->reply.data, "results");
    for (uint32_t i = 0; i < results.size; i++) {
        const msgpack_object *error = wire_member(&results.ptr[i], "error");
        if (error != NULL) {
            struct facet_slice message = wire_get_bytes(error, "message");
            return error_set(err, FACET_INVALID, "%.*s", (int)message.size, message.data);
        }
    }
    return FACET_OK;
}

struct profile_check {
    int64_t user;
    size_t right_cells;
};

static bool check_cell(void *context, const struct facet_cell *cell)
{
    struct profile_check *check = context;
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        if (slice_is(cell->column, attributes[i].column)) {
            struct numeral right = numeral_of(check->user % attributes[i].values);
            check->right_cells += slice_is(cell->value, right.text);
        }
    }
    return true;
}

enum facet_code users_get(struct caller *caller, const void *users, int64_t number,
                          struct facet_error *err)
{
    const struct users *all = users;
    struct profile_check check = {.user = scatter(number, all->count)};
    struct numeral row = numeral_of(check.user);
    CHECK(facet_get(caller->client, all->table, slice_of(row.text), NULL, check_cell, &check, err));
    return require(check.right_cells == COUNT_OF(attributes), "get", err);
}

enum facet_code users_count(struct caller *caller, const void *users, int64_t number,
                            struct facet_error *err)
{
    const struct users *all = users;
    int64_t pairs = (int64_t)AGES * REGIONS, first = scatter(number, pairs), count = 0;
    char query[64];
    snprintf(query, sizeof(query), "age = %" PRId64 " AND region = %" PRId64, first % AGES,
             first % REGIONS);
    CHECK(facet_count(caller->client, all->table, query, &count, err));
    return require(count == all->count / pairs + (first < all->count % pairs), "count", err);
}

enum facet_code users_put(struct caller *caller, const void *users, int64_t number,
                          struct facet_error *err)
{
    struct wire_list params = open_params(caller, users);
    add_mutation(&params, scatter(number, ((const struct users *)users)->count), number, INDEXED);
    CHECK(call(caller, "mutate", err));
    return require(wire_get_bool(&caller->reply.data, "applied"), "mutate", err);
}
