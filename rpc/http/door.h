/* The HTTP door: every method as JSON, plain routes, metrics and the console.
 * docs/reference/http.md. */
#ifndef RPC_HTTP_DOOR_H
#define RPC_HTTP_DOOR_H

#include "rpc/service.h"

struct http_door;

/* Listens where the configuration's `http` says, and serves until it is closed. */
enum facet_code http_door_open(struct rpc_service *service, struct http_door **door,
                               struct facet_error *err);

/* With the port that was picked, if 0 was asked for. */
const char *http_door_url(const struct http_door *door);

/* Refuses new requests, answers those that are running, and frees. Accepts NULL. */
void http_door_close(struct http_door *door);

#endif
