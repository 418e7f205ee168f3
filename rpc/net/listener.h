/* Listening sockets. Nothing here blocks. */
#ifndef RPC_NET_LISTENER_H
#define RPC_NET_LISTENER_H

#include "rpc/wire/address.h"

/* Fills in the port, if the address left it to the system. *listener is -1 after a failure. */
enum facet_code rpc_listen(struct rpc_address *address, int *listener, struct facet_error *err);

/* A new connection, or -1 if none is waiting. *local tells whether its peer is on this machine.
 * A failure is logged and takes a moment, since trying again at once would not mend it. */
int rpc_accept(int listener, bool *local);

#endif
