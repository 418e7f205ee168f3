#include "rpc/thrift/door.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "rpc/net/listener.h"
#include "rpc/thrift/connection.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    REAP_INTERVAL_MS = 500,
    MAX_TURNED_AWAY = 64, /* Connections past the limit that may wait to be told so. */
};

struct client {
    struct thrift_door *door;
    pthread_t thread;
    int socket;
    bool loopback, admitted;
    _Atomic bool ended;
    struct client *next;
};

struct thrift_door {
    struct thrift_commons commons;
    struct rpc_address_text address;
    int listener;
    pthread_t keeper;
    bool keeping;
    struct client *clients; /* Only the keeper touches the list. */
    _Atomic int64_t admitted, turned_away;
};

static _Atomic int64_t *count_of(const struct client *client)
{
    return client->admitted ? &client->door->admitted : &client->door->turned_away;
}

static void end_client(struct client *client)
{
    --*count_of(client);
    close(client->socket);
}

static void *serve_client(void *context)
{
    struct client *client = context;
    thrift_serve(&client->door->commons, client->socket, client->loopback, client->admitted);
    end_client(client);
    client->ended = true;
    return NULL;
}

static void reap(struct thrift_door *door, bool all)
{
    for (struct client **link = &door->clients; *link != NULL;) {
        struct client *client = *link;
        if (all || client->ended) {
            pthread_join(client->thread, NULL);
            *link = client->next;
            free(client);
        } else {
            link = &client->next;
        }
    }
}

static void welcome(struct thrift_door *door, int socket, bool loopback)
{
    const struct rpc_service *service = door->commons.service;
    struct client *client = memory_zeroed(1, sizeof(*client));
    client->door = door;
    client->socket = socket;
    client->loopback = loopback;
    client->admitted = door->admitted < service->config->max_connections;
    service->metrics->connections_refused += !client->admitted;
    bool hopeless = ++*count_of(client) > MAX_TURNED_AWAY && !client->admitted;
    if (hopeless || pthread_create(&client->thread, NULL, serve_client, client) != 0) {
        end_client(client);
        free(client);
        return;
    }
    client->next = door->clients;
    door->clients = client;
}

/* The keeper accepts connections, and joins the threads of those that have ended. */
static void *keep(void *context)
{
    struct thrift_door *door = context;
    struct pollfd waits[] = {{door->commons.stop_signal, POLLIN, 0}, {door->listener, POLLIN, 0}};
    while (poll(waits, 2, REAP_INTERVAL_MS), !door->commons.stopping) {
        reap(door, false);
        bool loopback = false;
        int socket = rpc_accept(door->listener, &loopback);
        if (socket >= 0) {
            welcome(door, socket, loopback);
        }
    }
    shutdown(door->listener, SHUT_RDWR);
    reap(door, true);
    return NULL;
}

enum facet_code thrift_door_open(struct rpc_service *service, struct thrift_door **opened,
                                 struct facet_error *err)
{
    const struct rpc_config *config = service->config;
    struct rpc_address address;
    *opened = NULL;
    CHECK(rpc_address_parse(config->thrift, &address, err));
    CHECK(rpc_address_pin(&address, config->thrift_beyond_loopback, "thrift_beyond_loopback", err));

    enum facet_code rc = FACET_OK;
    struct thrift_door *door = memory_zeroed(1, sizeof(*door));
    door->commons.service = service;
    /* So that an id from before a restart is not taken for a scanner opened after it. */
    door->commons.next_scanner_id = (uint32_t)clock_now_ms((struct clock){0}) * 1000;
    door->commons.stop_signal = eventfd(0, EFD_CLOEXEC);
    TRY(rpc_listen(&address, &door->listener, err));
    door->address = rpc_address_format("", &address);
    door->keeping =
        door->commons.stop_signal >= 0 && pthread_create(&door->keeper, NULL, keep, door) == 0;
    if (!door->keeping) {
        TRY(error_set(err, FACET_IO, "cannot start a thread to accept Thrift connections"));
    }
    *opened = door;
    door = NULL;
out:
    thrift_door_close(door);
    return rc;
}

const char *thrift_door_address(const struct thrift_door *door)
{
    return door->address.text;
}

void thrift_door_close(struct thrift_door *door)
{
    if (door == NULL) {
        return;
    }
    door->commons.stopping = true;
    if (door->keeping) {
        eventfd_write(door->commons.stop_signal, 1);
        pthread_join(door->keeper, NULL);
    }
    if (door->listener >= 0) {
        close(door->listener);
    }
    if (door->commons.stop_signal >= 0) {
        close(door->commons.stop_signal);
    }
    free(door);
}
