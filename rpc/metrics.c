#include "rpc/metrics.h"

#include "base/memory.h"

const int64_t rpc_latency_bounds_us[RPC_LATENCY_BOUNDS] = {
    25,    50,    100,   250,    500,    1000,    2500,    5000,
    10000, 25000, 50000, 100000, 250000, 1000000, 5000000, 30000000,
};

struct rpc_metrics *rpc_metrics_new(void)
{
    struct rpc_metrics *metrics = memory_zeroed(1, sizeof(*metrics));
    while (rpc_method_at(metrics->method_count) != NULL) {
        metrics->method_count++;
    }
    metrics->counters = ARENA_NEW(&metrics->arena, struct rpc_counters, metrics->method_count + 1);
    for (size_t i = 0; i < metrics->method_count; i++) {
        struct rpc_counters *counters = &metrics->counters[i];
        counters->method = rpc_method_at(i);
        map_claim(&metrics->by_name, &metrics->arena, slice_of(counters->method->name))->value =
            counters;
    }
    return metrics;
}

void rpc_metrics_free(struct rpc_metrics *metrics)
{
    arena_fini(&metrics->arena);
    free(metrics);
}

struct rpc_counters *rpc_metrics_find(const struct rpc_metrics *metrics, struct facet_slice method)
{
    struct rpc_counters *counters = map_find(&metrics->by_name, method);
    return counters != NULL ? counters : &metrics->counters[metrics->method_count];
}

void rpc_metrics_count(struct rpc_counters *counters, enum facet_code code, int64_t elapsed_us)
{
    size_t bucket = 0;
    while (bucket < RPC_LATENCY_BOUNDS && elapsed_us > rpc_latency_bounds_us[bucket]) {
        bucket++;
    }
    counters->by_code[(size_t)code % RPC_COUNTED_CODES]++;
    counters->by_latency[bucket]++;
    counters->total_us += (uint64_t)elapsed_us;
}
