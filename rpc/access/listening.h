/* Where the server may listen. */
#ifndef RPC_ACCESS_LISTENING_H
#define RPC_ACCESS_LISTENING_H

#include "rpc/config.h"
#include "rpc/wire/address.h"

/* For RPC and HTTP: pins the address, and refuses one beyond loopback unless the server
 * has tokens or is told to do without. */
enum facet_code listening_admit(const struct rpc_config *config, struct rpc_address *address,
                                struct facet_error *err);

#endif
