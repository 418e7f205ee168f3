/* Reads whole rows through libfacet, for bench/blobs.py.
 *
 * compare   times each read and then a bare loopback transfer of as many bytes; prints JSON
 * stream    goes round the rows until it is killed; prints each one's count of cells */
#include "base/clock.h"

#include <facet.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    MAX_ROW_BYTES = 32000000,
    ALIGNMENT = 4096, /* Or the bare transfer could be slowed by where its buffers lie. */
};

static void require(bool fine, const char *what)
{
    if (!fine) {
        fprintf(stderr, "blobs: %s\n", what);
        exit(1);
    }
}

/* Answers each length that it receives with that many bytes, from memory, in one call. */
static void *send_on_demand(void *listener)
{
    int peer = accept(*(int *)listener, NULL, NULL), on = 1;
    setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    static _Alignas(ALIGNMENT) char bytes[MAX_ROW_BYTES];
    memset(bytes, 'x', sizeof(bytes));
    size_t size = 0;
    while (recv(peer, &size, sizeof(size), MSG_WAITALL) == sizeof(size)) {
        require(send(peer, bytes, size, 0) == (ssize_t)size, "the bare sender failed");
    }
    return NULL;
}

static int connect_bare(void)
{
    static int listener;
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    pthread_t sender;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    int bare = socket(AF_INET, SOCK_STREAM, 0);
    require(listener >= 0 && bare >= 0 && bind(listener, (struct sockaddr *)&address, size) == 0 &&
                listen(listener, 1) == 0 &&
                getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
                connect(bare, (struct sockaddr *)&address, size) == 0 &&
                pthread_create(&sender, NULL, send_on_demand, &listener) == 0,
            "cannot set up the bare connection");
    return bare;
}

static int64_t time_bare_transfer(int bare, size_t size)
{
    static _Alignas(ALIGNMENT) char received[MAX_ROW_BYTES];
    require(size <= MAX_ROW_BYTES, "the row is too large");
    int64_t started_us = clock_steady_us();
    require(send(bare, &size, sizeof(size), 0) == sizeof(size) &&
                recv(bare, received, size, MSG_WAITALL) == (ssize_t)size,
            "the bare transfer failed");
    return clock_steady_us() - started_us;
}

struct tally {
    size_t cells, bytes;
    uint64_t ends; /* The sum of the values' first and last bytes. */
};

static bool count_cell(void *context, const struct facet_cell *cell)
{
    struct tally *tally = context;
    const unsigned char *value = (const unsigned char *)cell->value.data;
    tally->cells++;
    tally->bytes += cell->value.size;
    tally->ends += cell->value.size == 0 ? 0U : 0U + value[0] + value[cell->value.size - 1];
    return true;
}

static struct tally read_row(struct facet_client *client, const char *table, const char *row)
{
    struct facet_error err;
    struct tally tally = {0};
    require(facet_get(client, table, facet_text(row), NULL, count_cell, &tally, &err) == FACET_OK,
            err.message);
    return tally;
}

static void compare(struct facet_client *client, const char *table, char **rows, int count)
{
    int bare = connect_bare();
    time_bare_transfer(bare, MAX_ROW_BYTES); /* Grows its buffers. */
    for (int i = 0; i < count; i++) {
        int64_t started_us = clock_steady_us();
        struct tally tally = read_row(client, table, rows[i]);
        int64_t facet_us = clock_steady_us() - started_us;
        printf("{\"cells\": %zu, \"ends\": %" PRIu64 ", \"facet_us\": %" PRId64
               ", \"bare_us\": %" PRId64 "}\n",
               tally.cells, tally.ends, facet_us, time_bare_transfer(bare, tally.bytes));
    }
}

static void stream(struct facet_client *client, const char *table, char **rows, int count)
{
    for (int i = 0;; i = (i + 1) % count) {
        printf("%zu\n", read_row(client, table, rows[i]).cells);
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    require(argc > 4, "usage: blobs compare|stream URL TABLE ROW...");
    struct facet_error err;
    struct facet_client *client = NULL;
    require(facet_open(&(struct facet_options){.url = argv[2]}, &client, &err) == FACET_OK,
            err.message);
    (strcmp(argv[1], "stream") == 0 ? stream : compare)(client, argv[3], argv + 4, argc - 4);
    facet_close(client);
    return 0;
}
