/* The RPC door: nng's REQ/REP protocol with msgpack bodies, served from plain nng streams. nng's
 * own REP socket is not used, because one reader that stalls can starve the others or lose replies.
 */
#ifndef RPC_NNG_SERVER_H
#define RPC_NNG_SERVER_H

#include "rpc/service.h"

struct rpc_server;

/* Listens where the service's configuration says, and serves until it is closed. */
enum facet_code rpc_server_open(struct rpc_service *service, struct rpc_server **server,
                                struct facet_error *err);

/* With the port that was picked, if 0 was asked for. */
const char *rpc_server_url(const struct rpc_server *server);

/* Refuses new connections and requests, answers those that are running, and frees. Accepts NULL. */
void rpc_server_close(struct rpc_server *server);

#endif
