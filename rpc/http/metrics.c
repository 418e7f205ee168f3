/* /metrics, in Prometheus's text format. */
#include "rpc/http/pages.h"

#include "base/error.h"
#include "coproc/segments/segments.h"
#include "index/bitmaps.h"
#include "profile/archive/archive.h"
#include "profile/maintenance/storage.h"
#include "profile/replica/replica.h"

#include <inttypes.h>
#include <sys/statvfs.h>

/* The type follows from the name, as Prometheus's conventions have it. */
static void declare(struct buffer *out, const char *name, const char *help)
{
    const char *type = strstr(name, "_total")      ? "counter"
                       : strstr(name, "_duration") ? "histogram"
                                                   : "gauge";
    buffer_format(out, "# HELP facet_%s %s\n# TYPE facet_%s %s\n", name, help, name, type);
}

static void single(struct buffer *out, const char *name, uint64_t value, const char *help)
{
    declare(out, name, help);
    buffer_format(out, "facet_%s %" PRIu64 "\n", name, value);
}

static const char *method_label(const struct rpc_counters *counters)
{
    return counters->method != NULL ? counters->method->name : "none";
}

static void write_latency(struct buffer *out, const struct rpc_counters *counters)
{
    uint64_t up_to[RPC_LATENCY_BOUNDS + 1], calls = 0;
    for (size_t i = 0; i < COUNT_OF(up_to); i++) {
        up_to[i] = calls += counters->by_latency[i];
    }
    if (calls == 0) {
        return;
    }
    const char *name = "facet_call_duration_seconds", *method = method_label(counters);
    for (size_t i = 0; i < RPC_LATENCY_BOUNDS; i++) {
        buffer_format(out, "%s_bucket{method=\"%s\",le=\"%g\"} %" PRIu64 "\n", name, method,
                      (double)rpc_latency_bounds_us[i] / 1e6, up_to[i]);
    }
    buffer_format(out, "%s_bucket{method=\"%s\",le=\"+Inf\"} %" PRIu64 "\n", name, method, calls);
    buffer_format(out, "%s_sum{method=\"%s\"} %.6f\n", name, method,
                  (double)counters->total_us / 1e6);
    buffer_format(out, "%s_count{method=\"%s\"} %" PRIu64 "\n", name, method, calls);
}

static void write_calls(struct buffer *out, const struct rpc_metrics *metrics)
{
    const struct rpc_counters *first = metrics->counters, *last = first + metrics->method_count;
    declare(out, "calls_total", "Calls over any protocol, by method and outcome.");
    for (const struct rpc_counters *counters = first; counters <= last; counters++) {
        for (int code = 0; code < RPC_COUNTED_CODES; code++) {
            if (counters->by_code[code] > 0 || (code == FACET_OK && counters->method != NULL)) {
                buffer_format(out, "facet_calls_total{method=\"%s\",code=\"%s\"} %" PRIu64 "\n",
                              method_label(counters), error_name((enum facet_code)code),
                              counters->by_code[code]);
            }
        }
    }
    declare(out, "call_duration_seconds", "From the start of a call to its result, sync included.");
    for (const struct rpc_counters *counters = first; counters <= last; counters++) {
        write_latency(out, counters);
    }
}

static void write_server(struct buffer *out, const struct rpc_service *service)
{
    const struct rpc_metrics *metrics = service->metrics;
    single(out, "uptime_seconds", (uint64_t)(clock_steady_us() - service->started_us) / 1000000,
           "Since the server started.");
    single(out, "connections", (uint64_t)metrics->connections[RPC_NNG], "Open RPC connections.");
    single(out, "http_connections", (uint64_t)metrics->connections[RPC_HTTP],
           "Open HTTP connections.");
    single(out, "thrift_connections", (uint64_t)metrics->connections[RPC_THRIFT],
           "Open Thrift connections.");
    single(out, "telnet_connections", (uint64_t)metrics->connections[RPC_TELNET],
           "Open connections in OpenTSDB's line protocol.");
    single(out, "waiting_watchers", feed_waits_count(service->store->waits),
           "Calls of watch that wait for a record.");
    struct segments_stats segments = segments_stats(service->store->segments);
    single(out, "segment_changes_total", segments.changes, "Enters and leaves that were recorded.");
    single(out, "segment_lag_seconds", (uint64_t)segments.behind_ms / 1000,
           "How long ago the changes of segments that are being recorded fell due.");
    single(out, "connections_refused_total", metrics->connections_refused,
           "Connections past max_connections, or past the limit on open files.");
    single(out, "connections_stalled_total", metrics->connections_stalled,
           "Connections ended for stalling inside a request or a reply.");
    single(out, "found_rows_total", metrics->found_rows, "Rows and keys that find has returned.");
    single(out, "transfer_bytes", (uint64_t)metrics->transfer_bytes,
           "Memory held for large requests and replies.");
    struct statvfs disk;
    if (statvfs(service->config->data, &disk) == 0) {
        single(out, "disk_free_bytes", (uint64_t)disk.f_bavail * disk.f_frsize,
               "Space left on the data directory's file system.");
    }
}

static void write_storage(struct buffer *out, const struct store *store)
{
    struct engine *engine = profile_engine(store->db);
    struct engine_stats stats = {0};
    engine->ops->stats(engine, &stats);
    if (!engine_has(engine, ENGINE_OWN_FILES)) {
        single(out, "hbase_round_trips_total", stats.round_trips,
               "Calls to the gateways, without those for leases, the schema and sweeps.");
        return;
    }
    single(out, "cache_bytes", stats.cache_bytes, "Memory in use by the block cache.");
    single(out, "cache_capacity_bytes", stats.cache_capacity_bytes, "The block cache's budget.");
    single(out, "memtable_bytes", stats.memtable_bytes, "Recent writes held in memory.");
    single(out, "pending_compaction_bytes", stats.pending_compaction_bytes,
           "What compaction has yet to rewrite.");
    single(out, "writes_stalled", stats.writes_stalled,
           "1 while storage slows or stops writes to catch up.");
    struct index_bitmaps_stats bitmaps = index_bitmaps_stats(store->bitmaps);
    single(out, "bitmaps", bitmaps.bitmaps, "Cached index bitmaps.");
    single(out, "bitmap_bytes", bitmaps.bytes, "Memory in use by cached index bitmaps.");
    single(out, "bitmap_capacity_bytes", bitmaps.budget_bytes, "The bitmap cache's budget.");
}

static void seconds(struct buffer *out, const char *name, int64_t ms, const char *help)
{
    declare(out, name, help);
    buffer_format(out, "facet_%s %.3f\n", name, (double)ms / 1000);
}

static void write_followers(struct buffer *out, const struct replica_status *replica)
{
    static const char *const gauges[][2] = {
        {"follower_connected", "1 while the follower has its link."},
        {"follower_lag_records", "Records that the follower lacks."},
        {"follower_lag_seconds", "The age of the first record that the follower lacks."},
    };
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        declare(out, gauges[i][0], gauges[i][1]);
        for (size_t j = 0; j < replica->follower_count; j++) {
            const struct replica_follower *follower = &replica->followers[j];
            const double values[] = {follower->connected, (double)follower->lag_records,
                                     (double)follower->lag_ms / 1000};
            buffer_format(out, "facet_%s{follower=\"%016" PRIx64 "\"} %.15g\n", gauges[i][0],
                          follower->id, values[i]);
        }
    }
}

static void write_replica(struct buffer *out, struct profile_db *db)
{
    struct arena arena = {0};
    struct replica_status replica;
    replica_status(db, &arena, &replica);
    declare(out, "role", "1, for the server's store and its role there.");
    buffer_format(out, "facet_role{store=\"%s\",role=\"%s\"} 1\n", profile_engine(db)->id.text,
                  replica_role_name(&replica));
    single(out, "epoch", replica.epoch, "Rises with each promotion.");
    single(out, "log_position", replica.last.position,
           "Of the log's last record; 0 without a log.");
    single(out, "log_bytes", replica.log_bytes, "The log that this server holds.");
    if (replica.role == REPLICA_FOLLOWER) {
        single(out, "primary_connected", replica.linked, "1 while this follower has its link.");
        single(out, "lag_records", replica.lag_records, "Records that this follower lacks.");
        seconds(out, "lag_seconds", replica.lag_ms, "Since it last had all that its primary had.");
    } else {
        single(out, "waiting_for_standby", replica.waits && replica.standby_away,
               "1 while writes are refused because the standby is away.");
        write_followers(out, &replica);
    }
    arena_fini(&arena);
}

static void write_backups(struct buffer *out, const struct store *store)
{
    int64_t age_ms = 0;
    if (profile_backup_age(store->db, &age_ms)) {
        seconds(out, "backup_age_seconds", age_ms, "Since this server's last backup.");
    }
    if (store->archive == NULL) {
        return;
    }
    struct archive_status archive = archive_status(store->archive);
    seconds(out, "archive_age_seconds", archive.age_ms, "Since the archive last had every record.");
    single(out, "archive_failing", archive.failure.code != FACET_OK,
           "1 if the last attempt to add to the archive failed.");
    single(out, "archive_restorable", archive.restorable,
           "1 if the archive's newest records continue a backup.");
    single(out, "archive_bytes", archive.bytes, "The archived log.");
}

/* A gauge with a sample for each item of a list in a method's result. */
struct listed_gauge {
    const char *name, *help;
    const char *member; /* Of an item; holds the value. */
    struct {
        const char *label, *member;
    } labels[5];
};

static void write_label_value(struct buffer *out, const msgpack_object *value)
{
    struct facet_slice text = wire_as_bytes(value);
    if (wire_is_int(value)) {
        buffer_format(out, "%" PRId64, wire_as_int(value, 0));
    }
    for (size_t i = 0; i < text.size; i++) {
        char next = text.data[i];
        bool special = next == '\\' || next == '"' || next == '\n';
        buffer_format(out, special ? "\\%c" : "%c", next == '\n' ? 'n' : next);
    }
}

static void write_listed(struct buffer *out, const struct listed_gauge *gauge,
                         msgpack_object_array items)
{
    declare(out, gauge->name, gauge->help);
    for (const msgpack_object *item = items.ptr; items.size > 0; item++, items.size--) {
        if (wire_member(item, gauge->member) == NULL) {
            continue;
        }
        buffer_format(out, "facet_%s{", gauge->name);
        for (size_t i = 0; i < COUNT_OF(gauge->labels) && gauge->labels[i].label != NULL; i++) {
            buffer_format(out, "%s%s=\"", i > 0 ? "," : "", gauge->labels[i].label);
            write_label_value(out, wire_member(item, gauge->labels[i].member));
            buffer_add_byte(out, '"');
        }
        buffer_format(out, "} %" PRId64 "\n", wire_get_int(item, gauge->member, 0));
    }
}

/* Prometheus itself uses the label "job". */
// clang-format off
#define JOB_LABELS {{"id", "job"}, {"kind", "kind"}, {"table", "table"}, {"name", "name"}, {"state", "state"}}
// clang-format on

static const struct source {
    const char *method, *list;
    struct listed_gauge gauges[2];
} sources[] = {
    {"stats",
     "tables",
     {{"table_bytes", "A table's size in storage.", "bytes", {{"table", "name"}}},
      {"table_rows", "An estimate of a table's rows.", "rows", {{"table", "name"}}}}},
    {"jobs",
     "jobs",
     {{"job_done", "How much of a job is done.", "done", JOB_LABELS},
      {"job_size", "How much a job has to do in all.", "total", JOB_LABELS}}},
};

static enum facet_code write_source(struct buffer *out, const struct source *source,
                                    struct rpc_service *service, const struct rpc_caller *caller,
                                    struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct buffer packed = {0};
    msgpack_unpacked result = {0};
    struct rpc_request request = {.caller = *caller, .method = slice_of(source->method)};
    TRY(rpc_dispatch(service, &request, &arena, &packed, err));
    TRY(wire_parse_reply(buffer_slice(&packed), &result, err));
    for (size_t i = 0; i < COUNT_OF(source->gauges); i++) {
        write_listed(out, &source->gauges[i], wire_get_array(&result.data, source->list));
    }
out:
    msgpack_unpacked_destroy(&result);
    buffer_fini(&packed);
    arena_fini(&arena);
    return rc;
}

HTTP_PAGE(http_metrics)
{
    reply->type = "text/plain; version=0.0.4; charset=utf-8";
    write_calls(&reply->body, service->metrics);
    write_server(&reply->body, service);
    write_storage(&reply->body, service->store);
    if (engine_has(profile_engine(service->store->db), ENGINE_LOG)) {
        write_replica(&reply->body, service->store->db);
        write_backups(&reply->body, service->store);
    }
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        CHECK(write_source(&reply->body, &sources[i], service, caller, err));
    }
    return FACET_OK;
}
