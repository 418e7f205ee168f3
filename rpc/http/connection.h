/* HTTP: every method as JSON, plain routes, metrics and the console. docs/reference/http.md. */
#ifndef RPC_HTTP_CONNECTION_H
#define RPC_HTTP_CONNECTION_H

#include "rpc/net/protocol.h"

extern const struct net_protocol http_protocol;

#endif
