/* What the methods of time series share. They take OpenTSDB's JSON, where a number or a boolean
 * may come in quotes. */
#ifndef APPS_SERIES_METHODS_H
#define APPS_SERIES_METHODS_H

#include "rpc/method.h"

/* A string as it is, and a number or boolean as text in `arena`; empty for anything else. */
struct facet_slice rpc_series_text(const msgpack_object *value, struct arena *arena);

/* These leave *value alone if the member is absent. */
enum facet_code rpc_series_int(const struct rpc_call *call, const msgpack_object *map,
                               const char *name, int64_t *value, struct facet_error *err);
enum facet_code rpc_series_bool(const struct rpc_call *call, const msgpack_object *map,
                                const char *name, bool *value, struct facet_error *err);

enum facet_code rpc_series_query(struct rpc_call *call, struct facet_error *err);

#endif
