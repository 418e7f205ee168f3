/* HBase's Thrift 1 service, translated onto the method table. docs/reference/thrift.md. */
#ifndef RPC_THRIFT_CONNECTION_H
#define RPC_THRIFT_CONNECTION_H

#include "rpc/net/protocol.h"

extern const struct net_protocol thrift_protocol;

#endif
