#include "rpc/thrift/connection.h"

#include "base/clock.h"
#include "base/error.h"
#include "rpc/thrift/calls.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

enum {
    RECEIVE_BYTES = 16 * 1024,
    TICK_MS = 100,
    SHORT_PATIENCE_MS = 1000,
};

struct connection {
    struct thrift_session session;
    int socket;
    bool admitted;
    bool refused;        /* The stream is of no more use, and the peer is being told. */
    int64_t progress_us; /* When the peer last took or gave bytes. */
};

/* A stalled peer is given less time when it is in somebody's way. */
static int64_t patience_ms(const struct connection *connection)
{
    const struct thrift_commons *commons = connection->session.commons;
    const struct rpc_config *config = commons->service->config;
    bool hoarding = connection->session.charged_bytes > 0 &&
                    commons->service->metrics->transfer_bytes > config->max_transfer_bytes / 2;
    bool in_the_way = hoarding || !connection->admitted || commons->stopping;
    return in_the_way && config->stall_timeout_ms > SHORT_PATIENCE_MS ? SHORT_PATIENCE_MS
                                                                      : config->stall_timeout_ms;
}

/* Progress earns more time, unless the connection is only waiting to end. */
static void note_progress(struct connection *connection)
{
    if (connection->admitted && !connection->refused && !connection->session.commons->stopping) {
        connection->progress_us = clock_steady_us();
    }
}

static bool is_out_of_time(const struct connection *connection)
{
    return clock_steady_us() - connection->progress_us > patience_ms(connection) * 1000;
}

/* Waits for the socket. A peer may be idle between calls for ever, but not in the middle of one. */
static bool wait_for(struct connection *connection, short event, bool idle)
{
    struct thrift_commons *commons = connection->session.commons;
    struct pollfd waits[] = {{connection->socket, event, 0}, {commons->stop_signal, POLLIN, 0}};
    while (event == POLLOUT || !commons->stopping) {
        if (poll(waits, event == POLLOUT ? 1 : 2, idle ? -1 : TICK_MS) > 0 &&
            waits[0].revents != 0) {
            return true;
        }
        if (!idle && is_out_of_time(connection)) {
            commons->service->metrics->connections_stalled++;
            return false;
        }
    }
    return false;
}

/* Zero once the connection is over. */
static size_t receive(struct connection *connection, char *into, size_t room, bool idle)
{
    while (wait_for(connection, POLLIN, idle)) {
        ssize_t size = recv(connection->socket, into, room, 0);
        if (size >= 0 || (errno != EAGAIN && errno != EINTR)) {
            note_progress(connection);
            return size > 0 ? (size_t)size : 0;
        }
    }
    return 0;
}

/* The inbox grows with the bytes that have come, never with a length that they declare. */
static enum facet_code fill_inbox(void *context, struct facet_error *err)
{
    struct connection *connection = context;
    struct buffer *inbox = &connection->session.inbox;
    buffer_reserve(inbox, RECEIVE_BYTES);
    CHECK(thrift_session_charge(&connection->session, err));
    size_t size = receive(connection, inbox->data + inbox->size, inbox->capacity - inbox->size,
                          inbox->size == 0 && connection->admitted);
    inbox->size += size;
    return size > 0 ? FACET_OK : error_set(err, FACET_UNAVAILABLE, "the connection has ended");
}

static bool send_reply(struct connection *connection)
{
    thrift_session_trim(&connection->session);
    struct facet_slice rest = buffer_slice(&connection->session.reply);
    connection->progress_us = clock_steady_us();
    while (rest.size > 0) {
        ssize_t size = send(connection->socket, rest.data, rest.size, MSG_NOSIGNAL);
        if (size > 0) {
            rest = slice_after(rest, (size_t)size);
            note_progress(connection);
        } else if ((errno != EAGAIN && errno != EINTR) || !wait_for(connection, POLLOUT, false)) {
            return false;
        }
    }
    connection->session.reply.size = 0;
    thrift_session_trim(&connection->session);
    return true;
}

/* The peer reads only when it has sent all, and closing on unread bytes would lose it the reason.
 */
static void refuse_and_end(struct connection *connection, const struct thrift_message *message,
                           const struct facet_error *cause)
{
    thrift_refuse(&connection->session, message, cause);
    connection->refused = true;
    connection->session.inbox.size = 0;
    if (send_reply(connection) && shutdown(connection->socket, SHUT_WR) == 0) {
        char unwanted[RECEIVE_BYTES];
        while (receive(connection, unwanted, sizeof(unwanted), false) > 0 &&
               !is_out_of_time(connection)) {
        }
    }
}

static bool serve_call(struct connection *connection)
{
    struct thrift_session *session = &connection->session;
    const struct rpc_config *config = session->commons->service->config;
    struct thrift_source source = {&session->inbox, fill_inbox, connection,
                                   (size_t)config->max_request_bytes, "max_request_bytes"};
    struct thrift_message message;
    struct facet_error err;
    enum facet_code rc = thrift_read_message(&source, &message, &err);
    if (rc == FACET_OK && !connection->admitted) {
        rc = error_set(&err, FACET_BUSY, "too many clients; the limit max_connections is %" PRId64,
                       config->max_connections);
    }
    if (rc != FACET_OK) {
        if (rc != FACET_UNAVAILABLE) {
            refuse_and_end(connection, &message, &err);
        }
        return false;
    }
    thrift_answer(session, &message);
    session->inbox.size -= message.size;
    memmove(session->inbox.data, session->inbox.data + message.size, session->inbox.size);
    return send_reply(connection);
}

void thrift_serve(struct thrift_commons *commons, int socket, bool loopback, bool admitted)
{
    struct connection connection = {
        .session = {commons, .caller = {.door = RPC_DOOR_THRIFT, .loopback = loopback}},
        .socket = socket,
        .admitted = admitted,
        .progress_us = clock_steady_us(),
    };
    while (!commons->stopping && serve_call(&connection)) {
    }
    thrift_close_scanners(&connection.session);
    thrift_session_fini(&connection.session);
}
