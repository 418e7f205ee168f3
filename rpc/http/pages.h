/* What the HTTP listener serves besides methods. Each of these is an http_page. */
#ifndef RPC_HTTP_PAGES_H
#define RPC_HTTP_PAGES_H

#include "rpc/http/routes.h"

#define HTTP_PAGE(name)                                                                            \
    enum facet_code name(struct rpc_service *service, const struct rpc_caller *caller,             \
                         struct http_reply *reply, struct facet_error *err)

HTTP_PAGE(http_openapi);
HTTP_PAGE(http_metrics);
HTTP_PAGE(http_health);

#endif
