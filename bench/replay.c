/* Sends prepared requests to Facet, PostgreSQL or Redis from one thread, and prints the figures as
 * JSON. harness/replay.py writes the file, each request after its 4-byte length, runs this, and
 * explains the arguments. */
#include "base/arena.h"
#include "base/clock.h"
#include "base/codec.h"
#include "base/error.h"
#include "base/text.h"
#include "bench/support/protocols.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    RECEIVE_BYTES = 256 * 1024,
    LONGEST_WAIT_US = 50000,
    FIXED_ARGUMENTS = 9,
    BLANK_ARGUMENTS = 3,
};

/* A mark in the requests that stands for a random number of as many digits. */
struct blank {
    struct facet_slice mark;
    long low, high, drawn;
};

struct call {
    int64_t sent_us;
    struct buffer expected; /* What its reply must contain. */
};

struct connection {
    int socket;
    struct buffer out, in;
    size_t out_sent;
    struct call *calls; /* A ring of `depth`, since replies come in order. */
    size_t sent, answered;
};

struct replay {
    struct arena arena;
    const struct protocol *protocol;
    struct facet_slice requests, unsent, expected;
    struct blank *blanks;
    struct connection *connections;
    struct pollfd *polls;
    size_t blank_count, connection_count, opening_count, depth, turn;
    double rate, seconds;

    int64_t started_us;
    clock_t started_cpu;
    uint32_t *times_us; /* How long each reply took. */
    size_t sent, answered, reply_bytes;
};

static volatile sig_atomic_t stopping;

static void stop(int signal_number)
{
    (void)signal_number;
    stopping = 1;
}

static enum facet_code map_requests(const char *path, struct replay *replay,
                                    struct facet_error *err)
{
    int file = open(path, O_RDONLY);
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    if (bytes == MAP_FAILED) {
        return error_set(err, FACET_IO, "%s is missing or empty", path);
    }
    close(file);
    replay->requests = replay->unsent = slice_make(bytes, size);
    return FACET_OK;
}

static struct facet_slice take_request(struct facet_slice *requests)
{
    struct decoder in = {.rest = *requests};
    size_t size = decode_u32(&in);
    *requests = slice_after(in.rest, size);
    return slice_make(in.rest.data, size);
}

static enum facet_code receive_more(struct connection *connection, int flags,
                                    struct facet_error *err)
{
    struct buffer *in = &connection->in;
    buffer_reserve(in, RECEIVE_BYTES);
    ssize_t got = recv(connection->socket, in->data + in->size, in->capacity - in->size, flags);
    if (got == 0 || (got < 0 && errno != EAGAIN)) {
        return error_set(err, FACET_UNAVAILABLE, "the server closed a connection");
    }
    in->size += got > 0 ? (size_t)got : 0;
    return FACET_OK;
}

static enum facet_code send_opening(const struct protocol *protocol, struct connection *connection,
                                    struct facet_slice request, struct facet_error *err)
{
    send(connection->socket, request.data, request.size, MSG_NOSIGNAL);
    struct reply_end end = {0};
    while (end.size == 0) {
        CHECK(receive_more(connection, 0, err));
        end = protocol->find_end(buffer_slice(&connection->in));
    }
    if (end.failed) {
        return error_set(err, FACET_INVALID, "the server replied %s",
                         SHOWN(buffer_slice(&connection->in)));
    }
    connection->in.size = 0;
    return FACET_OK;
}

static enum facet_code connect_all(const char *url, struct replay *replay, struct facet_error *err)
{
    replay->protocol = protocol_of(url);
    if (replay->protocol == NULL) {
        return error_set(err, FACET_INVALID, "no protocol is known for %s", url);
    }
    replay->connections = ARENA_NEW(&replay->arena, struct connection, replay->connection_count);
    replay->polls = ARENA_NEW(&replay->arena, struct pollfd, replay->connection_count);
    for (size_t i = 0; i < replay->connection_count; i++) {
        struct connection *connection = &replay->connections[i];
        connection->calls = ARENA_NEW(&replay->arena, struct call, replay->depth);
        CHECK(replay->protocol->connect(url, &connection->socket, err));
        replay->polls[i].fd = connection->socket;
        replay->unsent = replay->requests;
        for (size_t j = 0; j < replay->opening_count; j++) {
            CHECK(send_opening(replay->protocol, connection, take_request(&replay->unsent), err));
        }
    }
    replay->requests = replay->unsent;
    return FACET_OK;
}

static bool has_more(const struct replay *replay, int64_t now_us)
{
    return !stopping &&
           (replay->seconds == 0 ? replay->unsent.size > 0
                                 : (double)(now_us - replay->started_us) < replay->seconds * 1e6);
}

static int64_t next_due_us(const struct replay *replay)
{
    return replay->started_us +
           (replay->rate == 0 ? 0 : (int64_t)((double)replay->sent * 1e6 / replay->rate));
}

static void add_filled(const struct replay *replay, struct buffer *out, struct facet_slice form)
{
    size_t start = out->size;
    buffer_add(out, form);
    for (size_t i = 0; form.size > 0 && i < replay->blank_count; i++) {
        struct facet_slice mark = replay->blanks[i].mark;
        char *at = out->data + start, *end = out->data + out->size;
        while ((at = memmem(at, (size_t)(end - at), mark.data, mark.size)) != NULL) {
            long number = replay->blanks[i].drawn;
            for (size_t digit = mark.size; digit > 0; digit--, number /= 10) {
                at[digit - 1] = (char)('0' + number % 10);
            }
        }
    }
}

static void queue_request(struct replay *replay, struct connection *connection, int64_t now_us)
{
    for (size_t i = 0; i < replay->blank_count; i++) {
        struct blank *blank = &replay->blanks[i];
        blank->drawn = blank->low + lrand48() % (blank->high - blank->low);
    }
    replay->unsent = replay->unsent.size > 0 ? replay->unsent : replay->requests;
    struct facet_slice request = take_request(&replay->unsent);
    if (replay->protocol->frame != NULL) {
        replay->protocol->frame(&connection->out, request.size);
    }
    add_filled(replay, &connection->out, request);
    struct call *call = &connection->calls[connection->sent++ % replay->depth];
    call->sent_us = now_us;
    call->expected.size = 0;
    add_filled(replay, &call->expected, replay->expected);
    replay->sent++;
}

static void send_queued(struct connection *connection)
{
    struct facet_slice rest = slice_after(buffer_slice(&connection->out), connection->out_sent);
    if (rest.size > 0) {
        ssize_t sent = send(connection->socket, rest.data, rest.size, MSG_DONTWAIT | MSG_NOSIGNAL);
        connection->out_sent += sent > 0 ? (size_t)sent : 0; /* Receiving notices a failure. */
    }
    if (connection->out_sent == connection->out.size) {
        connection->out.size = connection->out_sent = 0;
    }
}

static enum facet_code receive_replies(struct replay *replay, struct connection *connection,
                                       struct facet_error *err)
{
    CHECK(receive_more(connection, MSG_DONTWAIT, err));
    struct buffer *in = &connection->in;
    int64_t now_us = clock_steady_us();
    struct facet_slice rest = buffer_slice(in);
    for (struct reply_end end; (end = replay->protocol->find_end(rest)).size > 0;) {
        const struct call *call = &connection->calls[connection->answered++ % replay->depth];
        const struct buffer *expected = &call->expected;
        if (end.failed || (expected->size > 0 &&
                           memmem(rest.data, end.size, expected->data, expected->size) == NULL)) {
            return error_set(err, FACET_INVALID, "the server replied %s",
                             SHOWN(slice_make(rest.data, end.size)));
        }
        *ARENA_PUSH(&replay->arena, replay->times_us, replay->answered) =
            (uint32_t)(now_us - call->sent_us);
        replay->reply_bytes += end.size;
        rest = slice_after(rest, end.size);
    }
    if (rest.size < in->size) {
        memmove(in->data, rest.data, rest.size);
        in->size = rest.size;
    }
    return FACET_OK;
}

/* Sends what is due, and returns how long nothing more will be. */
static int64_t send_due(struct replay *replay)
{
    int64_t now_us = clock_steady_us();
    size_t first = replay->turn;
    for (size_t i = 0; i < replay->connection_count; i++) {
        size_t at = (first + i) % replay->connection_count;
        struct connection *connection = &replay->connections[at];
        while (connection->sent - connection->answered < replay->depth &&
               has_more(replay, now_us) && next_due_us(replay) <= now_us) {
            queue_request(replay, connection, now_us);
            replay->turn = at + 1;
        }
        send_queued(connection);
        replay->polls[at].events = connection->out.size > 0 ? POLLIN | POLLOUT : POLLIN;
    }
    int64_t wait_us = next_due_us(replay) - now_us;
    return wait_us > 0 && wait_us < LONGEST_WAIT_US ? wait_us : LONGEST_WAIT_US;
}

static enum facet_code run(struct replay *replay, struct facet_error *err)
{
    replay->started_us = clock_steady_us();
    replay->started_cpu = clock();
    srand48(replay->started_us); /* Each round asks for other rows. */
    while (replay->answered < replay->sent || has_more(replay, clock_steady_us())) {
        struct timespec wait = {.tv_nsec = send_due(replay) * 1000};
        if (ppoll(replay->polls, replay->connection_count, &wait, NULL) <= 0) {
            continue;
        }
        for (size_t i = 0; i < replay->connection_count; i++) {
            if ((replay->polls[i].revents & ~POLLOUT) != 0) {
                CHECK(receive_replies(replay, &replay->connections[i], err));
            }
        }
    }
    return replay->sent > 0 ? FACET_OK : error_set(err, FACET_INVALID, "no request was sent");
}

static int order_times(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

static void print_figures(struct replay *replay)
{
    double seconds = (double)(clock_steady_us() - replay->started_us) / 1e6;
    double cpu_seconds = (double)(clock() - replay->started_cpu) / CLOCKS_PER_SEC;
    const uint32_t *times_us = replay->times_us;
    size_t calls = replay->answered, median = calls / 2, p99 = calls * 99 / 100;
    qsort(replay->times_us, calls, sizeof(uint32_t), order_times);
    printf("{\"calls\": %zu, \"seconds\": %f, \"client_cpu_seconds\": %f, \"reply_bytes\": %zu, "
           "\"p50_ms\": %f, \"p99_ms\": %f, \"longest_ms\": %f}\n",
           calls, seconds, cpu_seconds, replay->reply_bytes, times_us[median] / 1e3,
           times_us[p99] / 1e3, times_us[calls - 1] / 1e3);
    fflush(stdout);
}

static void read_arguments(int count, char **arguments, struct replay *replay)
{
    replay->connection_count = strtoul(arguments[3], NULL, 10);
    replay->depth = strtoul(arguments[4], NULL, 10);
    replay->rate = strtod(arguments[5], NULL);
    replay->seconds = strtod(arguments[6], NULL);
    replay->opening_count = strtoul(arguments[7], NULL, 10);
    replay->expected = slice_of(arguments[8]);
    for (int i = FIXED_ARGUMENTS; i < count; i += BLANK_ARGUMENTS) {
        *ARENA_PUSH(&replay->arena, replay->blanks, replay->blank_count) =
            (struct blank){slice_of(arguments[i]), strtol(arguments[i + 1], NULL, 10),
                           .high = strtol(arguments[i + 2], NULL, 10)};
    }
}

int main(int count, char **arguments)
{
    if (count < FIXED_ARGUMENTS || (count - FIXED_ARGUMENTS) % BLANK_ARGUMENTS != 0) {
        fputs("usage: replay URL FILE CONNECTIONS DEPTH RATE SECONDS OPENINGS EXPECTED "
              "[MARK LOW HIGH]...\n",
              stderr);
        return 2;
    }
    static struct replay replay;
    read_arguments(count, arguments, &replay);
    enum facet_code rc = FACET_OK;
    struct facet_error err;
    signal(SIGTERM, stop);
    TRY(map_requests(arguments[2], &replay, &err));
    TRY(connect_all(arguments[1], &replay, &err));
    puts("connected");
    fflush(stdout);
    TRY(run(&replay, &err));
    print_figures(&replay);
    /* PostgreSQL's processes end with their connections, so these stay until they are measured. */
    getchar();
out:
    if (rc != FACET_OK) {
        fprintf(stderr, "replay: %s\n", err.message);
    }
    return rc != FACET_OK;
}
