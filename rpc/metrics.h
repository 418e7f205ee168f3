/* Counts of calls and connections. Any thread may add to them or read them. */
#ifndef RPC_METRICS_H
#define RPC_METRICS_H

#include "base/map.h"
#include "rpc/method.h"

#include <stdatomic.h>

enum {
    RPC_LATENCY_BOUNDS = 16,
    RPC_COUNTED_CODES = 32,
};

extern const int64_t rpc_latency_bounds_us[RPC_LATENCY_BOUNDS];

struct rpc_counters {
    const struct rpc_method *method; /* NULL for requests that name no method. */
    _Atomic uint64_t by_code[RPC_COUNTED_CODES];
    _Atomic uint64_t by_latency[RPC_LATENCY_BOUNDS + 1]; /* Each call in one; the last is open. */
    _Atomic uint64_t total_us;
};

struct rpc_metrics {
    struct rpc_counters *counters; /* One for each method, then one for the rest. */
    size_t method_count;
    _Atomic int64_t connections[RPC_PROTOCOLS]; /* Open now. */
    _Atomic int64_t transfer_bytes; /* What connections hold against max_transfer_bytes. */
    _Atomic uint64_t connections_refused, connections_stalled;
    _Atomic uint64_t found_rows;
    _Atomic bool writes_failing; /* Storage failed the last write that reached it. */
    struct map by_name;
    struct arena arena;
};

struct rpc_metrics *rpc_metrics_new(void);
void rpc_metrics_free(struct rpc_metrics *metrics);

/* Never NULL. */
struct rpc_counters *rpc_metrics_find(const struct rpc_metrics *metrics, struct facet_slice method);

void rpc_metrics_count(struct rpc_counters *counters, enum facet_code code, int64_t elapsed_us);

#endif
