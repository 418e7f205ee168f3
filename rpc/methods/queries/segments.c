/* The methods on saved segments; docs/guides/segments.md describes them. Their streams are read by
 * `watch`, in feed.c. */
#include "base/error.h"
#include "coproc/segments/define.h"
#include "coproc/segments/read.h"
#include "profile/limits.h"
#include "profile/read/alias.h"
#include "rpc/methods/cells.h"

static struct facet_slice name_of(const struct rpc_call *call)
{
    return wire_get_bytes(call->params, "segment");
}

static enum facet_code run_create(struct rpc_call *call, struct facet_error *err)
{
    struct segment_spec spec = {call->table, name_of(call), wire_get_bytes(call->params, "query"),
                                .retention_seconds =
                                    wire_get_int(call->params, "retention", FEED_RETENTION_UNSAID)};
    CHECK(segments_define(call->store->segments, &spec, err));
    wire_bool(wire_key(&call->result, "replaced"), spec.replaced);
    if (spec.job != 0) {
        wire_int(wire_key(&call->result, "job"), spec.job);
    }
    return FACET_OK;
}

static enum facet_code run_drop(struct rpc_call *call, struct facet_error *err)
{
    return segments_drop(call->store->segments, call->table, name_of(call), err);
}

static enum facet_code write_segment(struct rpc_call *call, struct wire_list *map,
                                     const struct segment *segment, struct facet_error *err)
{
    size_t depth = 0;
    CHECK(segments_depth_of(rpc_view(call), segment, &depth, err));
    wire_string(wire_key(map, "name"), segment->name);
    wire_bytes(wire_key(map, "query"), segment->query);
    wire_int(wire_key(map, "depth"), (int64_t)depth);
    wire_int(wire_key(map, "retention"), segment->stream.retention_seconds);
    wire_bool(wire_key(map, "settled"), segment->settled);
    return FACET_OK;
}

static enum facet_code run_list(struct rpc_call *call, struct facet_error *err)
{
    const struct profile_table *table = NULL;
    CHECK(profile_view_definition(rpc_view(call), call->table, &table, err));
    const struct segment_set *set = segment_set_of(table);
    struct wire_list all = wire_open_array(wire_key(&call->result, "segments"));
    for (size_t i = 0; set != NULL && i < set->named_count; i++) {
        struct wire_list map = wire_open_map(wire_item(&all));
        CHECK(write_segment(call, &map, set->named[i], err));
    }
    return FACET_OK;
}

static enum facet_code run_describe(struct rpc_call *call, struct facet_error *err)
{
    const struct profile_table *table = NULL;
    const struct segment *segment = NULL;
    CHECK(profile_view_definition(rpc_view(call), call->table, &table, err));
    CHECK(segment_find(table, name_of(call), &segment, err));
    CHECK(write_segment(call, &call->result, segment, err));
    if (!table->disabled) {
        struct feed_page end = {segments_find_stream, .name = segment->name};
        CHECK(feed_read(call->store->db, call->table, &end, err));
        wire_text(wire_key(&call->result, "after"), end.next.text);
    }
    return FACET_OK;
}

static void write_name(void *names, const struct segment *segment)
{
    wire_string(wire_item(names), segment->name);
}

/* Opening an alias's target by its name checks the caller's role there. */
static enum facet_code run_segments_of(struct rpc_call *call, struct facet_error *err)
{
    const struct profile_view *view = rpc_view(call);
    struct profile_row_ref row = {.row = wire_get_bytes(call->params, "row")};
    CHECK(profile_view_table(view, call->table, &row.table, err));
    CHECK(limit_check_row(row.row, err));
    CHECK(alias_follow_to_read(view, &row, call->arena, err));
    struct wire_list names = wire_open_array(wire_key(&call->result, "segments"));
    return segments_of_row(view, row.table, row.row, write_name, &names, err);
}

// clang-format off
#define SEGMENT_PARAMS \
    RPC_TABLE_PARAM, {"segment", RPC_BYTES, "The segment's name.", .required = true, .audited = true}
// clang-format on

static const struct rpc_param create_params[] = {
    SEGMENT_PARAMS,
    {"query", RPC_BYTES, "Its members are the rows that match this.", .required = true},
    {"retention", RPC_INT,
     .help = "How many seconds its stream keeps a record. Left out, a segment keeps its own, and a "
             "new one gets 7 days."},
    {0},
};

static const struct rpc_param segment_params[] = {SEGMENT_PARAMS, {0}};

static const struct rpc_param row_params[] = {
    RPC_TABLE_PARAM,
    {"row", RPC_BYTES, "The row's key.", .required = true},
    {0},
};

#define SEGMENT "name:text query:bytes depth:int retention:int settled:bool "

const struct rpc_method rpc_segments_methods[] = {
    {"create_segment", run_create, create_params, RPC_ADMIN, .writes = true,
     .help = "Save a query as a segment, or replace a segment's query.",
     .result = "replaced:bool job?:int"},
    {"drop_segment", run_drop, segment_params, RPC_ADMIN, .writes = true,
     .help = "Remove a segment and its stream."},
    {"list_segments", run_list, rpc_table_params, RPC_READ, .help = "List a table's segments.",
     .result = "segments:[Segment={" SEGMENT "}]"},
    {"describe_segment", run_describe, segment_params, RPC_READ,
     .help = "A segment's definition, and the cursor at the end of its stream.",
     .result = SEGMENT "after?:text"},
    {"segments_of", run_segments_of, row_params, RPC_READ, .is_quick = rpc_always,
     .help = "The names of the segments that a row is in.", .result = "segments:[text]"},
    {0},
};
