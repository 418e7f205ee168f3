#include "rpc/net/watch.h"

#include "rpc/net/account.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SHORT_PATIENCE_US = 1000000,
    SHED_PAUSE_US = 50,
};

void net_watch_add(struct net_watch *watch, struct net_connection *connection)
{
    buffer_add(&watch->connections, slice_make(&connection, sizeof(void *)));
}

/* With the lock held, and only while it waits: then its socket is still open. */
static void cut(struct net_connection *connection)
{
    connection->cut = true;
    shutdown(connection->polled.socket, SHUT_RDWR); /* Which wakes it. */
}

/* A stalled peer is given less time when it is in somebody's way. */
static int64_t patience_us(const struct net_connection *connection)
{
    const struct rpc_config *config = connection->service->config;
    if (connection->state == NET_IDLE && connection->refusal == NULL &&
        !connection->protocol->sheds_idle) {
        return INT64_MAX;
    }
    bool hoarding = connection->charged_bytes > 0 &&
                    net_transfer_room(connection->service) < config->max_transfer_bytes / 2;
    int64_t usual_us = config->stall_timeout_ms * 1000;
    bool in_the_way = hoarding || connection->refusal != NULL || connection->loop->stopping;
    return in_the_way && usual_us > SHORT_PATIENCE_US ? SHORT_PATIENCE_US : usual_us;
}

/* True once it has ended. */
static bool look_at(struct net_connection *connection)
{
    pthread_mutex_lock(&connection->lock);
    enum net_state state = connection->state;
    if (!connection->cut && state != NET_WORKING && state != NET_ENDED) {
        bool late = clock_steady_us() - connection->since_us > patience_us(connection);
        connection->service->metrics->connections_stalled +=
            late && state != NET_IDLE && state != NET_LINGERING;
        if (late || (connection->loop->stopping && state != NET_SENDING)) {
            cut(connection);
        }
    }
    pthread_mutex_unlock(&connection->lock);
    return state == NET_ENDED;
}

size_t net_watch_look(struct net_watch *watch)
{
    struct net_connection **connections = (void *)watch->connections.data;
    size_t kept = 0;
    for (size_t i = 0; i < watch->connections.size / sizeof(void *); i++) {
        if (!look_at(connections[i])) {
            connections[kept++] = connections[i];
            continue;
        }
        if (connections[i]->has_thread) {
            pthread_join(connections[i]->thread, NULL);
        }
        free(connections[i]);
    }
    watch->connections.size = kept * sizeof(void *);
    return kept;
}

/* With the lock held. Bytes that have come but are not yet read may be a request. */
static bool is_unused(const struct net_connection *connection)
{
    enum net_state state = connection->state;
    return (state == NET_IDLE || state == NET_IN_HEAD || state == NET_LINGERING) &&
           poll(&(struct pollfd){connection->polled.socket, POLLIN, 0}, 1, 0) == 0;
}

static struct net_connection *longest_unused(const struct net_watch *watch,
                                             const struct net_protocol *only, int64_t least_us)
{
    struct net_connection **connections = (void *)watch->connections.data, *found = NULL;
    int64_t since_us = clock_steady_us() - least_us;
    for (size_t i = 0; i < watch->connections.size / sizeof(void *); i++) {
        struct net_connection *next = connections[i];
        if (next->protocol->sheds_idle && next->refusal == NULL &&
            (only == NULL || next->protocol == only)) {
            pthread_mutex_lock(&next->lock);
            if (next->since_us < since_us && is_unused(next)) {
                since_us = next->since_us;
                found = next;
            }
            pthread_mutex_unlock(&next->lock);
        }
    }
    return found;
}

bool net_watch_shed(struct net_watch *watch, const struct net_protocol *only, int64_t least_us)
{
    struct net_connection *victim = longest_unused(watch, only, least_us);
    if (victim == NULL) {
        return false;
    }
    pthread_mutex_lock(&victim->lock);
    bool shed = is_unused(victim);
    if (shed) {
        cut(victim);
    }
    pthread_mutex_unlock(&victim->lock);
    while (shed && !look_at(victim)) {
        usleep(SHED_PAUSE_US);
    }
    return shed;
}
