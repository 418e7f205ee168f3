/* The log of slow calls. It names no row and quotes no query, which an erasure could not reach. */
#ifndef RPC_DISPATCH_SLOW_CALLS_H
#define RPC_DISPATCH_SLOW_CALLS_H

#include "rpc/dispatch/dispatch.h"

void rpc_log_slow_call(const struct rpc_receipt *receipt, enum facet_code code, int64_t elapsed_us);

#endif
