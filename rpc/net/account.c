#include "rpc/net/account.h"

#include "base/error.h"
#include "base/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_TURNED_AWAY = 64,
    TURNED_AWAY_SHARE = 8, /* At most one socket in this many. */
    RESERVED_SHARE = 16,
};

int64_t net_transfer_room(const struct rpc_service *service)
{
    return service->config->max_transfer_bytes - service->metrics->transfer_bytes;
}

bool net_charge(struct net_connection *connection, size_t bytes)
{
    int64_t growth = (int64_t)bytes - connection->charged_bytes;
    if (growth != 0) {
        connection->service->metrics->transfer_bytes += growth;
        connection->charged_bytes = (int64_t)bytes;
    }
    return growth <= 0 || net_transfer_room(connection->service) >= 0;
}

enum facet_code net_no_room(const struct rpc_service *service, const char *what,
                            struct facet_error *err)
{
    return error_set(err, FACET_BUSY,
                     "no room for the %s now; the limit max_transfer_bytes is %" PRId64, what,
                     service->config->max_transfer_bytes);
}

void net_slots_init(struct net_slots *slots, const struct rpc_config *config, size_t listeners)
{
    int64_t descriptors = sysconf(_SC_OPEN_MAX), sockets = descriptors / 2;
    int64_t share = sockets / TURNED_AWAY_SHARE;
    slots->turned_away = share < MAX_TURNED_AWAY ? share : MAX_TURNED_AWAY;
    slots->admitted = sockets - slots->turned_away;
    slots->reserved = slots->admitted / RESERVED_SHARE;
    slots->listeners = (int64_t)listeners;
    snprintf(slots->listener_full, sizeof(slots->listener_full),
             "too many connections; the limit max_connections is %" PRId64,
             config->max_connections);
    snprintf(slots->server_full, sizeof(slots->server_full),
             "too many connections for the server's limit of %" PRId64 " open files", descriptors);
    if (slots->admitted < slots->listeners * config->max_connections) {
        log_line("the limit of %" PRId64 " open files (ulimit -n) leaves room for %" PRId64
                 " connections in all",
                 descriptors, slots->admitted);
    }
}

const char *net_slots_check(const struct net_slots *slots, const struct rpc_service *service,
                            const struct net_protocol *protocol)
{
    const _Atomic int64_t *counts = service->metrics->connections;
    int64_t own = counts[protocol->name], all = 0;
    for (size_t i = 0; i < RPC_PROTOCOLS; i++) {
        all += counts[i];
    }
    int64_t held_back = own < slots->reserved ? 0 : slots->reserved * (slots->listeners - 1);
    return own >= service->config->max_connections ? slots->listener_full
           : all + held_back >= slots->admitted    ? slots->server_full
                                                   : NULL;
}

_Atomic int64_t *net_count_of(const struct net_connection *connection)
{
    return connection->refusal != NULL
               ? &connection->loop->turned_away
               : &connection->service->metrics->connections[connection->protocol->name];
}
