/* Connections, each with a thread, that repeat a call for `facet bench` and time it. */
#ifndef CLI_BENCH_CLIENTS_H
#define CLI_BENCH_CLIENTS_H

#include "cli/command.h"

/* What one thread has to itself. */
struct caller {
    struct facet_client *client;
    struct buffer params;
    msgpack_unpacked reply;
};

struct task {
    /* Runs on many threads at once. Each call gets another number, counting from 0. */
    enum facet_code (*call)(struct caller *caller, const void *context, int64_t number,
                            struct facet_error *err);
    const void *context;
    int64_t most_calls, most_us; /* Whichever comes first ends it, after one call at least. */
};

struct timing {
    double per_second, p50_ms, p99_ms;
};

struct clients;

/* Close it after a failure too. */
enum facet_code clients_open(struct cli *cli, size_t size, struct clients **clients,
                             struct facet_error *err);

/* The first failure stops all threads, as does a deferred interrupt. None runs after the return. */
enum facet_code clients_run(struct clients *clients, const struct task *task, struct timing *timing,
                            struct facet_error *err);

/* Accepts NULL. */
void clients_close(struct clients *clients);

#endif
