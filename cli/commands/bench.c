/* facet bench: times a server on a table of its own, which it drops again. */
#include "cli/bench/users.h"
#include "cli/grid.h"
#include "cli/input/interrupt.h"
#include "cli/output.h"

#include <inttypes.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>

enum {
    MAX_ROWS = 1000000000,
    MAX_CONNECTIONS = 1000,
    MAX_SECONDS = 86400,
};

static const struct {
    const char *name;
    enum facet_code (*call)(struct caller *caller, const void *users, int64_t number,
                            struct facet_error *err);
} works[] = {{"get", users_get}, {"count", users_count}, {"put", users_put}};

struct bench {
    struct users users;
    int64_t connections;
    double seconds;
    struct clients *clients;
    struct timing timings[COUNT_OF(works)];
};

static enum facet_code read_options(struct cli *cli, struct bench *bench, struct facet_error *err)
{
    CHECK(cli_int(cli, "rows", 1, &bench->users.count, err));
    CHECK(cli_int(cli, "connections", 1, &bench->connections, err));
    CHECK(cli_float(cli, "seconds", &bench->seconds, err));
    if (bench->users.count > MAX_ROWS) {
        return cli_misuse(cli, err, "--rows must be at most %d", MAX_ROWS);
    }
    if (bench->connections > MAX_CONNECTIONS) {
        return cli_misuse(cli, err, "--connections must be at most %d", MAX_CONNECTIONS);
    }
    if (bench->seconds <= 0 || bench->seconds > MAX_SECONDS) {
        return cli_misuse(cli, err, "--seconds must be above 0 and at most %d", MAX_SECONDS);
    }
    return FACET_OK;
}

static enum facet_code measure(struct cli *cli, struct bench *bench, struct facet_error *err)
{
    const struct users *users = &bench->users;
    CHECK(users_create_indexes(cli, users, err));
    output_note("Loading %" PRId64 " rows into the new table '%s'", users->count, users->table);
    int64_t batches = (users->count + USERS_A_BATCH - 1) / USERS_A_BATCH;
    struct task load = {users_load, users, batches, .most_us = INT64_MAX / 2};
    CHECK(clients_run(bench->clients, &load, &(struct timing){0}, err));
    for (size_t i = 0; i < COUNT_OF(works); i++) {
        output_note("Timing %s for %g s", works[i].name, bench->seconds);
        struct task task = {works[i].call, users, INT64_MAX, (int64_t)(bench->seconds * 1e6)};
        CHECK(clients_run(bench->clients, &task, &bench->timings[i], err));
    }
    return FACET_OK;
}

static bool drop_table(struct cli *cli, const char *table)
{
    struct facet_error err;
    struct wire_list params = cli_params(cli);
    wire_text(wire_key(&params, "table"), table);
    bool dropped = cli_call(cli, "drop_table", &params, NULL, &err) == FACET_OK;
    if (!dropped) {
        output_note("Could not drop the table '%s': %s", table, err.message);
    }
    return dropped;
}

static void print_timings(const struct bench *bench)
{
    struct grid *grid = GRID_OPEN("CALL", "A SECOND", "P50 MS", "P99 MS");
    for (size_t i = 0; i < COUNT_OF(works); i++) {
        grid_bytes(grid, slice_of(works[i].name));
        grid_int(grid, (int64_t)bench->timings[i].per_second);
        grid_format(grid, "%.3f", bench->timings[i].p50_ms);
        grid_format(grid, "%.3f", bench->timings[i].p99_ms);
    }
    grid_close(grid);
}

static enum facet_code run_bench(struct cli *cli, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    char table[32];
    snprintf(table, sizeof(table), "facet_bench_%08" PRIx32, randombytes_random());
    struct bench bench = {{table, .count = 100000}, .connections = 32, .seconds = 3};
    TRY(read_options(cli, &bench, err));
    TRY(clients_open(cli, (size_t)bench.connections, &bench.clients, err));

    /* While the table exists, neither Ctrl-C nor a closed pipe may end the process. */
    interrupt_defer();
    signal(SIGPIPE, SIG_IGN);
    TRY(users_create_table(cli, &bench.users, err));
    rc = measure(cli, &bench, err);
    bool dropped = drop_table(cli, table);
    signal(SIGPIPE, SIG_DFL);
    if (rc == FACET_OK) {
        print_timings(&bench);
        rc = dropped ? FACET_OK : error_set(err, FACET_IO, "drop '%s' in the shell", table);
    } else {
        interrupt_deliver(err);
    }
out:
    clients_close(bench.clients);
    return rc;
}

static const struct cli_option options[] = {
    {"rows", "N", .help = "Users in the table; 100000."},
    {"connections", "N", .help = "Each has one call in flight; 32."},
    {"seconds", "S", .help = "How long each kind of call is timed; 3."},
    {0},
};

const struct cli_command cli_bench_commands[] = {
    {"bench", "",
     "Time the server: reading a profile of 12 attributes, counting by two indexes, and a put that "
     "changes both. It works in a new table and drops it again. No other table is touched, but "
     "other clients are slowed while it runs.",
     "facet bench --connections 8", options, .run = run_bench},
    {0},
};
