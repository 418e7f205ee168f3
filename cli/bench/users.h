/* The calls of `facet bench`, on made-up users of 12 attributes. Each checks its answer. */
#ifndef CLI_BENCH_USERS_H
#define CLI_BENCH_USERS_H

#include "cli/bench/clients.h"

enum {
    USERS_A_BATCH = 100
};

/* The context of the tasks below. */
struct users {
    const char *table;
    int64_t count;
};

/* Fails if a table of that name exists. */
enum facet_code users_create_table(struct cli *cli, const struct users *users,
                                   struct facet_error *err);
enum facet_code users_create_indexes(struct cli *cli, const struct users *users,
                                     struct facet_error *err);

/* Stores the batch of that number. */
enum facet_code users_load(struct caller *caller, const void *users, int64_t number,
                           struct facet_error *err);

enum facet_code users_get(struct caller *caller, const void *users, int64_t number,
                          struct facet_error *err);

/* Counts by both indexes. It expects the values that were loaded, so it goes before any put. */
enum facet_code users_count(struct caller *caller, const void *users, int64_t number,
                            struct facet_error *err);

/* Changes both indexed attributes of a user. */
enum facet_code users_put(struct caller *caller, const void *users, int64_t number,
                          struct facet_error *err);

#endif
