/* The open connections, and the ending of those that stall or are in the way. For one thread. */
#ifndef RPC_NET_WATCH_H
#define RPC_NET_WATCH_H

#include "rpc/net/connection.h"

/* Starts zeroed. */
struct net_watch {
    struct buffer connections; /* Pointers. */
};

/* Takes the connection, and frees it once it has ended. */
void net_watch_add(struct net_watch *watch, struct net_connection *connection);

/* Cuts the connections that are out of time, and when the server is stopping, those that are owed
 * nothing. Returns how many have yet to end. */
size_t net_watch_look(struct net_watch *watch);

/* Ends the connection that has gone longest without a request, and for at least `least_us`, among
 * those whose clients expect that. Waits until it has given up its slot. False if there is none.
 * `only` may be NULL. */
bool net_watch_shed(struct net_watch *watch, const struct net_protocol *only, int64_t least_us);

#endif
