#include "rpc/nng/server.h"

#include "base/error.h"
#include "base/memory.h"
#include "rpc/access/listening.h"
#include "rpc/metrics.h"
#include "rpc/net/listener.h"
#include "rpc/net/workers.h"
#include "rpc/nng/connection.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WATCH_INTERVAL_MS = 200,
    DRAIN_INTERVAL_US = 2000,
    MAX_INLINE_THREADS = 16,
    MAX_TURNED_AWAY = 64, /* Connections past the limit that may wait to be told so. */
};

struct rpc_server {
    struct rpc_commons commons;
    struct rpc_address_text url;
    struct rpc_address address;
    int listener;
    pthread_t keeper;
    bool keeping;
    struct buffer connections; /* Pointers, which only the keeper touches. */
};

static size_t connection_count(const struct rpc_server *server)
{
    return server->connections.size / sizeof(struct rpc_connection *);
}

static void watch_connections(struct rpc_server *server)
{
    struct rpc_connection **connections = (void *)server->connections.data;
    size_t kept = 0;
    for (size_t i = 0; i < connection_count(server); i++) {
        if (rpc_connection_watch(connections[i])) {
            free(connections[i]);
        } else {
            connections[kept++] = connections[i];
        }
    }
    server->connections.size = kept * sizeof(*connections);
}

static void welcome(struct rpc_server *server, int socket, bool local)
{
    const struct rpc_service *service = server->commons.service;
    size_t most = (size_t)service->config->max_connections + MAX_TURNED_AWAY;
    if (connection_count(server) >= most) {
        watch_connections(server);
    }
    bool admitted = service->metrics->connections < service->config->max_connections;
    service->metrics->connections_refused += !admitted;
    if (!admitted && connection_count(server) >= most) {
        close(socket);
        return;
    }
    struct rpc_connection *connection =
        rpc_connection_start(&server->commons, socket, local, admitted);
    buffer_add(&server->connections, slice_make(&connection, sizeof(connection)));
}

static void accept_one(struct rpc_server *server)
{
    bool local = false;
    poll(&(struct pollfd){server->listener, POLLIN, 0}, 1, WATCH_INTERVAL_MS);
    int socket = server->commons.stopping ? -1 : rpc_accept(server->listener, &local);
    if (socket >= 0) {
        welcome(server, socket, local);
    }
}

/* The keeper accepts connections, ends those that stall and frees those that have ended. */
static void *keep(void *context)
{
    struct rpc_server *server = context;
    int64_t watched_us = 0;
    while (!server->commons.stopping) {
        accept_one(server);
        if (clock_steady_us() - watched_us > WATCH_INTERVAL_MS * 1000 / 2) {
            watch_connections(server);
            watched_us = clock_steady_us();
        }
    }
    while (connection_count(server) > 0) {
        watch_connections(server);
        usleep(DRAIN_INTERVAL_US);
    }
    return NULL;
}

static enum facet_code start_listening(struct rpc_server *server, struct facet_error *err)
{
    struct rpc_address *address = &server->address;
    const struct rpc_config *config = server->commons.service->config;
    if (address->tls) {
        CHECK(listening_load_openssl(config, &server->commons.tls, err));
    }
    CHECK(rpc_listen(address, &server->listener, err));
    /* Without tokens, the socket's mode is all that keeps other users out. */
    if (address->ipc && *config->tokens != '\0' && chmod(address->host, 0666) != 0) {
        return error_set(err, FACET_IO, "cannot open %s to all users", address->host);
    }
    server->url = rpc_address_url(address);
    return FACET_OK;
}

enum facet_code rpc_server_open(struct rpc_service *service, struct rpc_server **opened,
                                struct facet_error *err)
{
    const struct rpc_config *config = service->config;
    struct rpc_address address;
    *opened = NULL;
    if (config->max_transfer_bytes < 2 * config->max_request_bytes) {
        return error_set(err, FACET_INVALID,
                         "max_transfer_bytes must be at least twice max_request_bytes");
    }
    CHECK(rpc_address_parse_url(config->listen, &address, err));
    CHECK(listening_admit(config, &address, err));

    enum facet_code rc = FACET_OK;
    struct rpc_server *server = memory_zeroed(1, sizeof(*server));
    size_t threads = 2 * rpc_processor_count();
    threads = threads < MAX_INLINE_THREADS ? threads : MAX_INLINE_THREADS;
    bool calls_wait = profile_engine(service->store->db)->sharing != NULL;
    threads = calls_wait && config->workers > 0 ? (size_t)config->workers : threads;
    server->address = address;
    server->listener = -1;
    server->commons.service = service;
    server->commons.ipc = address.ipc;
    server->commons.spare_threads = (int64_t)threads;
    TRY(start_listening(server, err));
    TRY(rpc_poller_open(threads + 1, calls_wait, &server->commons.poller, err));
    server->keeping = pthread_create(&server->keeper, NULL, keep, server) == 0;
    if (!server->keeping) {
        TRY(error_set(err, FACET_IO, "cannot start a thread to accept connections"));
    }
    *opened = server;
    server = NULL;
out:
    rpc_server_close(server);
    return rc;
}

const char *rpc_server_url(const struct rpc_server *server)
{
    return server->url.text;
}

void rpc_server_close(struct rpc_server *server)
{
    if (server == NULL) {
        return;
    }
    server->commons.stopping = true;
    if (server->listener >= 0 && server->address.ipc) {
        unlink(server->address.host);
    }
    if (server->keeping) {
        shutdown(server->listener, SHUT_RDWR); /* Which wakes the keeper. */
        pthread_join(server->keeper, NULL);
    }
    if (server->listener >= 0) {
        close(server->listener);
    }
    rpc_poller_close(server->commons.poller);
    SSL_CTX_free(server->commons.tls);
    buffer_fini(&server->connections);
    free(server);
}
