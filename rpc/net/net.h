/* A server's network layer: a listener for each protocol, and all their connections. */
#ifndef RPC_NET_NET_H
#define RPC_NET_NET_H

#include "rpc/net/protocol.h"

struct net;

/* Serves those of the protocols, a list that ends in NULL, to which the service's settings give an
 * address. */
enum facet_code net_open(struct rpc_service *service, const struct net_protocol *const *protocols,
                         struct net **net, struct facet_error *err);

/* With the port that was picked, if 0 was asked for. NULL if the protocol is not served. */
const char *net_url(const struct net *net, const struct net_protocol *protocol);

/* Reads the certificate and its key again, for the connections to come, if any listener has TLS.
 * After a failure the old ones stay in use. */
enum facet_code net_reload(struct net *net, struct facet_error *err);

/* Refuses new connections and requests, answers those that are running, and frees. Accepts NULL. */
void net_close(struct net *net);

#endif
