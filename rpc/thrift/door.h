/* The Thrift door: HBase's Thrift 1 service, translated onto the method table.
 * docs/reference/thrift.md. */
#ifndef RPC_THRIFT_DOOR_H
#define RPC_THRIFT_DOOR_H

#include "rpc/service.h"

struct thrift_door;

/* Listens where the configuration's `thrift` says, and serves until it is closed. */
enum facet_code thrift_door_open(struct rpc_service *service, struct thrift_door **door,
                                 struct facet_error *err);

/* HOST:PORT, with the port that was picked, if 0 was asked for. */
const char *thrift_door_address(const struct thrift_door *door);

/* Refuses new calls, answers those that are running, and frees. Accepts NULL. */
void thrift_door_close(struct thrift_door *door);

#endif
