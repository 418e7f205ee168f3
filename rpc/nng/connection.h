/* One client of the RPC door.
 *
 * A connection does one thing at a time: it receives, runs the requests that came, in order, waits
 * for one sync if any of them wrote, sends their replies together, and starts again. So pipelined
 * requests share their system calls and their sync, and a client that does not read is not read
 * from. While it waits for its peer or for the disk it holds no thread. */
#ifndef RPC_NNG_CONNECTION_H
#define RPC_NNG_CONNECTION_H

#include "rpc/net/poller.h"
#include "rpc/service.h"

#include <stdatomic.h>

/* What the connections of one door share. */
struct rpc_commons {
    struct rpc_service *service;
    struct rpc_poller *poller;
    struct ssl_ctx_st *tls; /* NULL without. */
    bool ipc;
    _Atomic bool stopping;
    _Atomic int64_t spare_threads; /* How many more of the poller's threads may run a call. */
};

struct rpc_connection;

/* Takes the socket and starts serving it. One that is not `admitted` is past max_connections: it
 * is told so in answer to its first request, and then ends. */
struct rpc_connection *rpc_connection_start(struct rpc_commons *commons, int socket, bool local,
                                            bool admitted);

/* Called now and then. Ends the connection if its peer has stalled, or if the door is stopping and
 * nothing is left to answer. True once it has ended, for whatever reason; then the caller frees it.
 */
bool rpc_connection_watch(struct rpc_connection *connection);

#endif
