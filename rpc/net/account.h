/* What clients may hold of a server, whichever protocol they speak: connections, descriptors, and
 * memory for requests and replies in transit. */
#ifndef RPC_NET_ACCOUNT_H
#define RPC_NET_ACCOUNT_H

#include "rpc/net/connection.h"

enum {
    NET_SMALL_BYTES = 256 * 1024, /* A buffer up to this size is not charged for. */
};

static inline size_t net_if_large(size_t bytes)
{
    return bytes > NET_SMALL_BYTES ? bytes : 0;
}

/* What is left of max_transfer_bytes; it may be negative. */
int64_t net_transfer_room(const struct rpc_service *service);

/* Makes `bytes` what the connection holds. False if that is more than before and past the limit. */
bool net_charge(struct net_connection *connection, size_t bytes);

/* The FACET_BUSY that follows, for `what`, such as a "request". */
enum facet_code net_no_room(const struct rpc_service *service, const char *what,
                            struct facet_error *err);

/* Sockets get half of the process's descriptors. The other half is for storage. */
struct net_slots {
    int64_t admitted;    /* The most connections, of all listeners together. */
    int64_t reserved;    /* Of those, for each listener, so that none can shut the others out. */
    int64_t turned_away; /* The most that may wait to be told that they are too many. */
    int64_t listeners;
    char listener_full[96], server_full[96]; /* The refusals. */
};

void net_slots_init(struct net_slots *slots, const struct rpc_config *config, size_t listeners);

/* NULL if there is a slot for one more connection of the protocol, or else one of the refusals. */
const char *net_slots_check(const struct net_slots *slots, const struct rpc_service *service,
                            const struct net_protocol *protocol);

/* The number that the connection is counted in. */
_Atomic int64_t *net_count_of(const struct net_connection *connection);

#endif
