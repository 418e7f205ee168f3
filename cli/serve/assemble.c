#include "cli/serve/assemble.h"

#include "apps/series/methods.h"
#include "apps/tags/catalogue.h"
#include "rpc/methods/core.h"

extern const struct http_route console_routes[];

void serve_assemble(void)
{
    rpc_core_register();
    http_routes_add(http_core_routes);
    series_register();
    tag_register();
    http_routes_add(console_routes);
}
