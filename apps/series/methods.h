/* What the methods of time series share. They take OpenTSDB's JSON, where a number or a boolean
 * may come in quotes. */
#ifndef APPS_SERIES_METHODS_H
#define APPS_SERIES_METHODS_H

#include "rpc/http/routes.h"

/* Adds the methods, routes and rule for grants. Once, before any thread starts. */
void series_register(void);

extern const struct http_route series_routes[];

/* These leave *value alone if the member is absent. */
enum facet_code series_read_int(const struct rpc_call *call, const msgpack_object *map,
                                const char *name, int64_t *value, struct facet_error *err);
enum facet_code series_read_bool(const struct rpc_call *call, const msgpack_object *map,
                                 const char *name, bool *value, struct facet_error *err);

enum facet_code series_run_query(struct rpc_call *call, struct facet_error *err);

#endif
