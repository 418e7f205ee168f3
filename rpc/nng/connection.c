#include "rpc/nng/connection.h"

#include "base/error.h"
#include "base/memory.h"
#include "profile/limits.h"
#include "rpc/client/framing.h"
#include "rpc/client/tls.h"
#include "rpc/nng/inbox.h"
#include "rpc/nng/outbox.h"
#include "rpc/params.h"
#include "rpc/syncer.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SMALL_BYTES = 256 * 1024,        /* A buffer up to this size is not charged for. */
    TURN_BYTES = 64 * 1024,          /* Replies go out once there are this many, */
    TURN_US = 5000,                  /* or have been gathered for this long. */
    INLINE_PARSE_BYTES = 512 * 1024, /* A longer request is too slow to parse on the poller. */
    KEEP_PARSED_BYTES = 8 * 1024,    /* Parsed, a request may take 24 times its size. */
    SHORT_PATIENCE_US = 1000000,
    /* The kernel lets nothing interrupt a send, and with TLS only a whole one counts as progress.
     */
    SEND_BYTES = 64 * 1024,
    SENDS_A_TURN = 3,
};

/* Beside the lanes, what a thread of the poller may run: brief calls, or none at all. */
#define BRIEF_ONLY RPC_LANES
#define NO_LANE (RPC_LANES + 1)

struct rpc_connection {
    struct rpc_polled polled;
    struct rpc_task task;
    enum rpc_lane task_lane;
    struct rpc_waiter waiter;
    struct rpc_commons *commons;
    struct rpc_service *service;
    struct tls *tls; /* NULL without. */
    bool admitted;
    bool last_words; /* It ends when the outbox is sent. */
    bool hungry;     /* The inbox holds no whole request. */
    bool drained;    /* Nor did the socket hold more, when it was last read. */
    bool heavy;      /* The last reply was large, so the next read probably is too. */

    struct rpc_inbox inbox;
    struct rpc_outbox outbox;
    size_t sent;
    struct arena arena;
    msgpack_unpacked message; /* The first frame's body, if `parsed`. */
    struct rpc_request request;
    bool parsed;

    pthread_mutex_t lock; /* Guards what follows against the watcher. */
    enum state {
        WORKING,
        RECEIVING,
        SENDING,
        ENDED
    } state;
    int64_t stalled_since_us; /* 0 while nothing is owed either way. */
    bool cut;                 /* By the watcher. */
    _Atomic int64_t charged_bytes;
};

static void expect_input(struct rpc_connection *connection);

static int64_t charge_for(size_t capacity)
{
    return capacity > SMALL_BYTES ? (int64_t)capacity : 0;
}

/* Brings the server's total up to date with this connection's buffers. */
static void recharge(struct rpc_connection *connection, size_t inbox_capacity)
{
    int64_t charge = charge_for(inbox_capacity) + charge_for(connection->outbox.bytes.capacity);
    if (charge != connection->charged_bytes) {
        connection->service->metrics->transfer_bytes += charge - connection->charged_bytes;
        connection->charged_bytes = charge;
    }
}

static int64_t transfer_room(const struct rpc_service *service)
{
    return service->config->max_transfer_bytes - service->metrics->transfer_bytes;
}

static void end(struct rpc_connection *connection)
{
    rpc_poller_forget(connection->commons->poller, &connection->polled);
    tls_free(connection->tls);
    shutdown(connection->polled.socket, SHUT_RDWR);
    close(connection->polled.socket);
    msgpack_unpacked_destroy(&connection->message);
    buffer_fini(&connection->inbox.bytes);
    rpc_outbox_fini(&connection->outbox);
    arena_fini(&connection->arena);
    recharge(connection, 0);
    connection->service->metrics->connections -= connection->admitted;
    pthread_mutex_lock(&connection->lock);
    connection->state = ENDED;
    pthread_mutex_unlock(&connection->lock);
}

/* From here on another thread may have the connection. */
static void await(struct rpc_connection *connection, enum state state, short events, bool progress)
{
    bool owing =
        state == SENDING || !connection->admitted || !rpc_inbox_is_idle(&connection->inbox);
    pthread_mutex_lock(&connection->lock);
    connection->state = state;
    /* Progress earns more time, but not while the server waits to stop. */
    if ((progress && !connection->commons->stopping) || connection->stalled_since_us == 0) {
        connection->stalled_since_us = owing ? clock_steady_us() : 0;
    }
    pthread_mutex_unlock(&connection->lock);
    rpc_poller_await(connection->commons->poller, &connection->polled, events);
}

/* These two return 0 or an errno value. After EAGAIN, *events is what to wait for. */

static int send_some(struct rpc_connection *connection, short *events)
{
    struct facet_slice rest =
        slice_after(buffer_slice(&connection->outbox.bytes), connection->sent);
    rest.size = rest.size < SEND_BYTES ? rest.size : SEND_BYTES;
    if (connection->tls != NULL) {
        int failure = tls_send(connection->tls, rest, events);
        connection->sent += failure == 0 ? rest.size : 0;
        return failure;
    }
    ssize_t count = send(connection->polled.socket, rest.data, rest.size, MSG_NOSIGNAL);
    connection->sent += count < 0 ? 0 : (size_t)count;
    *events = POLLOUT;
    return count < 0 ? errno : 0;
}

static int receive_some(struct rpc_connection *connection, short *events)
{
    struct buffer *in = &connection->inbox.bytes;
    size_t room = in->capacity - in->size;
    if (connection->tls != NULL) {
        size_t count = 0;
        int failure = tls_receive(connection->tls, in->data + in->size, room, &count, events);
        in->size += failure == 0 ? count : 0;
        return failure;
    }
    ssize_t count = recv(connection->polled.socket, in->data + in->size, room, 0);
    in->size += count < 0 ? 0 : (size_t)count;
    connection->drained = count < (ssize_t)room;
    *events = POLLIN;
    return count < 0 ? errno : count == 0 ? ECONNRESET : 0;
}

/* Fresh memory costs more than filling it does, so a reader of large pages keeps its buffer while
 * there is plenty of room. */
static void trim_outbox(struct rpc_connection *connection)
{
    struct buffer *out = &connection->outbox.bytes;
    bool plenty = transfer_room(connection->service) >
                  connection->service->config->max_transfer_bytes / 4 * 3;
    if (out->capacity > SMALL_BYTES && !(connection->heavy && plenty)) {
        struct buffer kept = {0};
        buffer_add(&kept, buffer_slice(out));
        buffer_fini(out);
        *out = kept;
    }
}

/* `fresh` if the replies have not waited for the peer yet. A worker sends all that the peer takes;
 * other threads have more connections to serve, and send one piece. */
static void send_rest(struct rpc_connection *connection, bool fresh, bool by_worker)
{
    struct buffer *out = &connection->outbox.bytes;
    size_t sent_before = connection->sent;
    short events = 0;
    int failure = send_some(connection, &events);
    for (int pieces = 1; by_worker && failure == 0 && connection->sent < out->size; pieces++) {
        if (pieces % SENDS_A_TURN == 0) {
            sched_yield(); /* To a small call that woke on this processor. */
        }
        failure = send_some(connection, &events);
    }
    if (failure != 0 && failure != EAGAIN) {
        end(connection);
    } else if (connection->sent < out->size) {
        await(connection, SENDING, (short)(failure == 0 ? 0 : events),
              fresh || connection->sent > sent_before);
    } else {
        out->size = connection->sent = 0;
        trim_outbox(connection);
        expect_input(connection);
    }
}

static void on_synced(void *context, const struct facet_error *failure)
{
    struct rpc_connection *connection = context;
    rpc_outbox_synced(&connection->outbox, failure);
    send_rest(connection, true, false);
}

static void flush(struct rpc_connection *connection, bool by_worker)
{
    connection->heavy = connection->outbox.bytes.size > SMALL_BYTES;
    if (!connection->heavy) {
        trim_outbox(connection);
    }
    recharge(connection, connection->inbox.bytes.capacity);
    if (rpc_outbox_needs_sync(&connection->outbox)) {
        rpc_syncer_wait(connection->service->syncer, &connection->waiter);
    } else {
        send_rest(connection, true, by_worker);
    }
}

static void refuse(struct rpc_connection *connection, const struct rpc_frame *frame,
                   const struct facet_error *err)
{
    rpc_metrics_count(rpc_metrics_find(connection->service->metrics, SLICE_EMPTY), err->code, 0);
    rpc_outbox_refuse(&connection->outbox, frame->trace, err);
    rpc_inbox_take(&connection->inbox, frame);
}

static void expect_input(struct rpc_connection *connection)
{
    if (connection->last_words || connection->commons->stopping) {
        end(connection);
        return;
    }
    if (!connection->hungry) {
        await(connection, RECEIVING, 0, true);
        return;
    }
    struct rpc_inbox *inbox = &connection->inbox;
    size_t capacity = rpc_inbox_capacity_wanted(inbox);
    recharge(connection, capacity);
    struct rpc_frame frame;
    if (capacity > inbox->bytes.capacity && capacity > SMALL_BYTES &&
        transfer_room(connection->service) < 0 &&
        rpc_inbox_peek(inbox, &frame) == RPC_INBOX_FRAME) {
        struct facet_error err;
        error_write(&err, FACET_BUSY,
                    "no room for the request now; the limit max_transfer_bytes is %" PRId64,
                    connection->service->config->max_transfer_bytes);
        refuse(connection, &frame, &err);
        flush(connection, false);
        return;
    }
    rpc_inbox_make_room(inbox, capacity);
    await(connection, RECEIVING, connection->drained ? POLLIN : 0, true);
}

/* What can be told before the body has arrived. */
static enum facet_code admit(struct rpc_connection *connection, const struct rpc_frame *frame,
                             struct facet_error *err)
{
    const struct rpc_config *config = connection->service->config;
    if (!connection->admitted) {
        connection->last_words = true;
        return error_set(err, FACET_BUSY,
                         "too many connections; the limit max_connections is %" PRId64,
                         config->max_connections);
    }
    return limit_check("the request's size", frame->body_size, "max_request_bytes",
                       (uint64_t)config->max_request_bytes, err);
}

static enum facet_code parse(struct rpc_connection *connection, struct facet_slice body,
                             struct facet_error *err)
{
    static const struct rpc_param envelope[] = {
        {"method", RPC_BYTES, .required = true},
        {"params", .type = RPC_MAP},
        {"token", .type = RPC_BYTES},
        {0},
    };
    const msgpack_object *message = &connection->message.data;
    enum facet_code rc = FACET_OK;
    TRY(wire_parse(body, &connection->message, err));
    TRY(rpc_params_check(envelope, message, err));
    connection->request.method = wire_get_bytes(message, "method");
    connection->request.params = wire_member(message, "params");
    connection->request.caller.token = wire_get_bytes(message, "token");
    connection->parsed = true;
out:
    if (rc != FACET_OK) {
        msgpack_unpacked_destroy(&connection->message);
        error_wrap(err, "bad request");
    }
    return rc;
}

static void answer(struct rpc_connection *connection, const struct rpc_frame *frame)
{
    int64_t room = transfer_room(connection->service);
    rpc_outbox_answer(&connection->outbox, frame->trace, connection->service, &connection->request,
                      &connection->arena, room > SMALL_BYTES ? (size_t)room : SMALL_BYTES);
    arena_reset(&connection->arena);
    msgpack_unpacked_destroy(&connection->message);
    connection->parsed = false;
    rpc_inbox_take(&connection->inbox, frame);
}

/* Deals with a whole frame if this thread, which belongs to `lane`, may. If not, returns false and
 * leaves the right lane in `task_lane`. */
static bool serve(struct rpc_connection *connection, const struct rpc_frame *frame,
                  enum rpc_lane lane)
{
    struct facet_error err;
    bool in_a_hurry = lane >= RPC_LANES || lane == RPC_LANE_QUICK;
    if (!connection->parsed && in_a_hurry && frame->body.size > INLINE_PARSE_BYTES) {
        connection->task_lane = RPC_LANE_WRITE; /* As nearly all long requests are. */
        return false;
    }
    if (!connection->parsed && parse(connection, frame->body, &err) != FACET_OK) {
        refuse(connection, frame, &err);
        return true;
    }
    enum rpc_lane wanted = rpc_dispatch_lane(connection->service, &connection->request);
    if (wanted == RPC_LANE_QUICK && connection->heavy) {
        wanted = RPC_LANE_LONG;
    }
    bool brief = wanted == RPC_LANE_QUICK ||
                 (wanted == RPC_LANE_WRITE && frame->body.size <= KEEP_PARSED_BYTES &&
                  rpc_dispatch_writes_one_row(&connection->request));
    if (wanted == lane || (brief && lane == BRIEF_ONLY) ||
        (wanted == RPC_LANE_QUICK && lane != NO_LANE)) {
        answer(connection, frame);
        return true;
    }
    /* However many connections wait for a worker, they hold no more than they are charged for. */
    if (frame->body.size > KEEP_PARSED_BYTES) {
        msgpack_unpacked_destroy(&connection->message);
        connection->parsed = false;
    }
    connection->task_lane = wanted;
    return false;
}

/* Takes one turn: serves the frames that are here, then hands the connection on. */
static void advance(struct rpc_connection *connection, enum rpc_lane lane)
{
    const struct buffer *out = &connection->outbox.bytes;
    int64_t turn_end_us = clock_steady_us() + TURN_US;
    connection->hungry = false;
    while (!connection->last_words && !connection->commons->stopping) {
        struct rpc_frame frame;
        struct facet_error err;
        enum rpc_inbox_state state = rpc_inbox_peek(&connection->inbox, &frame);
        if (state != RPC_INBOX_FRAME) {
            connection->last_words = state == RPC_INBOX_BROKEN;
            connection->hungry = true;
            break;
        }
        if (out->size > 0 && (out->size >= TURN_BYTES || clock_steady_us() >= turn_end_us)) {
            break;
        }
        if (admit(connection, &frame, &err) != FACET_OK) {
            refuse(connection, &frame, &err);
        } else if (frame.body.size < frame.body_size) {
            connection->hungry = true;
            break;
        } else if (!serve(connection, &frame, lane)) {
            if (out->size > 0 && connection->task_lane != RPC_LANE_WRITE) {
                break; /* Finished replies do not wait for a slow call. */
            }
            rpc_workers_add(connection->service->workers, connection->task_lane, &connection->task);
            return;
        }
    }
    if (out->size > 0) {
        flush(connection, lane < RPC_LANES);
    } else {
        expect_input(connection);
    }
}

static void on_worker(struct rpc_task *task)
{
    struct rpc_connection *connection =
        (struct rpc_connection *)((char *)task - offsetof(struct rpc_connection, task));
    advance(connection, connection->task_lane);
}

/* A brief call takes less time than handing it to a worker would, so it runs on the poller's
 * thread, as long as one of those stays free to keep every other connection moving. */
static void advance_inline(struct rpc_connection *connection)
{
    struct rpc_commons *commons = connection->commons;
    if (commons->spare_threads-- > 0) {
        advance(connection, BRIEF_ONLY);
        commons->spare_threads++;
    } else {
        commons->spare_threads++;
        advance(connection, NO_LANE);
    }
}

static void on_ready(struct rpc_polled *polled)
{
    struct rpc_connection *connection = (struct rpc_connection *)polled;
    pthread_mutex_lock(&connection->lock);
    bool was_sending = connection->state == SENDING, cut = connection->cut;
    connection->state = WORKING;
    pthread_mutex_unlock(&connection->lock);

    short events = 0;
    int failure = cut ? ECONNRESET : 0;
    if (!cut && !was_sending) {
        connection->drained = false;
        failure = connection->hungry ? receive_some(connection, &events) : 0;
    }
    if (failure == EAGAIN) {
        await(connection, RECEIVING, events, false);
    } else if (failure != 0) {
        end(connection);
    } else if (was_sending) {
        send_rest(connection, false, false);
    } else {
        advance_inline(connection);
    }
}

struct rpc_connection *rpc_connection_start(struct rpc_commons *commons, int socket, bool local,
                                            bool admitted)
{
    struct rpc_connection *connection = memory_zeroed(1, sizeof(*connection));
    *connection = (struct rpc_connection){
        .polled = {.run = on_ready, .socket = socket},
        .task.run = on_worker,
        .waiter = {.synced = on_synced, .context = connection},
        .commons = commons,
        .service = commons->service,
        .tls = commons->tls != NULL ? tls_accept(commons->tls, socket) : NULL,
        .admitted = admitted,
        .hungry = true,
        .inbox.ipc = commons->ipc,
        .outbox.ipc = commons->ipc,
        .request.caller = {.door = RPC_DOOR_NNG, .loopback = local},
    };
    pthread_mutex_init(&connection->lock, NULL);
    commons->service->metrics->connections += admitted;
    buffer_add(&connection->outbox.bytes, FRAMING_REP_GREETING);
    await(connection, SENDING, 0, true);
    return connection;
}

/* A stalled peer is given less time when it is in somebody's way. */
static int64_t patience_us(const struct rpc_connection *connection)
{
    const struct rpc_config *config = connection->service->config;
    bool hoarding = connection->charged_bytes > 0 &&
                    transfer_room(connection->service) < config->max_transfer_bytes / 2;
    int64_t usual_us = config->stall_timeout_ms * 1000;
    bool in_the_way = hoarding || !connection->admitted || connection->commons->stopping;
    return in_the_way && usual_us > SHORT_PATIENCE_US ? SHORT_PATIENCE_US : usual_us;
}

bool rpc_connection_watch(struct rpc_connection *connection)
{
    pthread_mutex_lock(&connection->lock);
    enum state state = connection->state;
    if (!connection->cut && (state == RECEIVING || state == SENDING)) {
        bool stalled = connection->stalled_since_us != 0 &&
                       clock_steady_us() - connection->stalled_since_us > patience_us(connection);
        connection->service->metrics->connections_stalled += stalled;
        connection->cut = stalled || (state == RECEIVING && connection->commons->stopping);
        if (connection->cut) {
            shutdown(connection->polled.socket, SHUT_RDWR); /* Which wakes it. */
        }
    }
    pthread_mutex_unlock(&connection->lock);
    return state == ENDED;
}
