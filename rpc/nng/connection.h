/* RPC: nng's REQ/REP protocol with msgpack bodies. docs/reference/protocol.md. nng's own REP socket
 * is not used, because one reader that stalls can starve the others or lose replies. */
#ifndef RPC_NNG_CONNECTION_H
#define RPC_NNG_CONNECTION_H

#include "rpc/net/protocol.h"

extern const struct net_protocol rpc_protocol;

#endif
