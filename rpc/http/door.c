#include "rpc/http/door.h"

#include "base/error.h"
#include "base/memory.h"
#include "rpc/access/listening.h"
#include "rpc/http/exchange.h"
#include "rpc/http/sockets.h"

#include <arpa/inet.h>
#include <nng/supplemental/http/http.h>

enum {
    GRACE_US = 1000000, /* For clients to take their replies when the server stops. */
    CANCEL_AGAIN_US = 10000,
};

struct http_door {
    struct http_commons commons;
    struct rpc_address_text url;
    nng_http_server *server;
};

static void on_request(nng_aio *handling)
{
    struct http_door *door = nng_http_handler_get_data(nng_aio_get_input(handling, 1));
    http_exchange_start(&door->commons, handling);
}

/* One handler takes every path and verb. It owns the door, since nng may still call it for a moment
 * after the server has been released. */
static nng_http_handler *new_handler(struct http_door *door)
{
    nng_http_handler *handler = NULL;
    nng_http_handler_alloc(&handler, "", on_request);
    memory_require(handler);
    nng_http_handler_set_tree(handler);
    nng_http_handler_set_method(handler, NULL);
    nng_http_handler_collect_body(handler, false, 0);
    nng_http_handler_set_data(handler, door, free);
    return handler;
}

static struct rpc_address_text url_of(const struct rpc_address *address)
{
    return rpc_address_format(address->tls ? "https://" : "http://", address);
}

/* These return an error of nng's. */

static int hold_server(const struct rpc_address *address, nng_tls_config *tls,
                       nng_http_server **server)
{
    nng_url *url = NULL;
    int failure = nng_url_parse(&url, url_of(address).text);
    if (failure == 0) {
        failure = nng_http_server_hold(server, url);
        nng_url_free(url);
    }
    if (failure == 0 && tls != NULL && (failure = nng_http_server_set_tls(*server, tls)) != 0) {
        nng_http_server_release(*server);
    }
    return failure;
}

static int start_server(struct http_door *door, struct rpc_address *address)
{
    nng_http_handler *handler = new_handler(door);
    nng_sockaddr bound;
    int failure = nng_http_server_add_handler(door->server, handler);
    if (failure != 0) {
        nng_http_handler_free(handler);
        return failure;
    }
    if ((failure = nng_http_server_start(door->server)) == 0 &&
        (failure = nng_http_server_get_addr(door->server, &bound)) == 0) {
        address->port =
            ntohs(bound.s_family == NNG_AF_INET ? bound.s_in.sa_port : bound.s_in6.sa_port);
        door->url = url_of(address);
    }
    return failure;
}

enum facet_code http_door_open(struct rpc_service *service, struct http_door **opened,
                               struct facet_error *err)
{
    const struct rpc_config *config = service->config;
    struct rpc_address address;
    *opened = NULL;
    CHECK(rpc_address_parse(config->http, &address, err));
    address.tls = *config->tls_certificate != '\0' || *config->tls_key != '\0';
    CHECK(listening_admit(config, &address, err));
    nng_tls_config *tls = NULL;
    if (address.tls) {
        CHECK(listening_load_tls(config, &tls, err));
    }

    nng_http_server *server = NULL;
    int failure = hold_server(&address, tls, &server);
    if (tls != NULL) {
        nng_tls_config_free(tls);
    }
    if (failure != 0) {
        return rpc_listen_failure(&address, failure, err);
    }
    struct http_door *door = memory_zeroed(1, sizeof(*door));
    door->server = server;
    door->commons.service = service;
    door->commons.loopback = address.loopback;
    door->commons.tls = address.tls;
    pthread_mutex_init(&door->commons.lock, NULL);
    pthread_cond_init(&door->commons.changed, NULL);
    if ((failure = start_server(door, &address)) != 0) {
        nng_http_server_release(server);
        return rpc_listen_failure(&address, failure, err);
    }
    *opened = door;
    return FACET_OK;
}

const char *http_door_url(const struct http_door *door)
{
    return door->url.text;
}

static bool exchanges_end_within(struct http_commons *commons, int64_t patience_us)
{
    int64_t deadline_us = clock_steady_us() + patience_us;
    while (commons->open > 0 && clock_wait_until(&commons->changed, &commons->lock, deadline_us)) {
    }
    return commons->open == 0;
}

void http_door_close(struct http_door *door)
{
    if (door == NULL) {
        return;
    }
    struct http_commons *commons = &door->commons;
    pthread_mutex_lock(&commons->lock);
    commons->stopping = true;
    while (commons->running > 0) {
        pthread_cond_wait(&commons->changed, &commons->lock);
    }
    /* Stopping would break off the transfers too, but nng 1.11 then frees what they still use. */
    for (int64_t us = GRACE_US; !exchanges_end_within(commons, us); us = CANCEL_AGAIN_US) {
        http_exchanges_cancel(commons);
    }
    pthread_mutex_unlock(&commons->lock);

    nng_http_server_stop(door->server);
    /* nng 1.11 would free a TLS server while its last accept is still being cancelled, and abort.
     * Stopped, it serves nobody, and a process opens only one door. */
    if (!commons->tls) {
        nng_http_server_release(door->server);
    }
}
