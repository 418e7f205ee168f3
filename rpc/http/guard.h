/* Keeps out the pages of other sites, which a browser on this machine lets reach loopback too. */
#ifndef RPC_HTTP_GUARD_H
#define RPC_HTTP_GUARD_H

#include "rpc/config.h"
#include "rpc/http/request.h"

/* FACET_DENIED unless the request comes from a program, the address bar or the console. A link on
 * another site may lead to the root page. */
enum facet_code http_guard(const struct rpc_config *config, const struct http_request *request,
                           struct facet_error *err);

/* False for a name from `http_hosts`, which is taken for a proxy's. `host` may be NULL. */
bool http_is_direct_host(const struct rpc_config *config, const char *host);

/* A browser sends this type to another site only after asking it, and this server never agrees. */
bool http_is_json_type(const char *content_type);

#endif
