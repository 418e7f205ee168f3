/* The methods that count rows by their values or their steps; docs/reference/reports.md describes
 * them. */
#include "base/error.h"
#include "index/reports/funnel.h"
#include "index/reports/groups.h"
#include "index/reports/retention.h"
#include "index/reports/top.h"
#include "rpc/methods/query_call.h"

enum {
    DEFAULT_TOP_VALUES = 10
};

enum facet_code rpc_count_groups(struct rpc_call *call, struct query *query,
                                 struct facet_error *err)
{
    const struct facet_slice *keys = NULL;
    size_t key_count = rpc_slices(call, "by", &keys);
    struct query_groups groups;
    CHECK(query_groups(query, keys, key_count, call->arena, &groups, err));
    wire_int(wire_key(&call->result, "count"), (int64_t)groups.rows);
    wire_int(wire_key(&call->result, "ungrouped"), (int64_t)groups.ungrouped);
    struct buffer *out = wire_key(&call->result, "groups");
    wire_array(out, groups.count);
    for (size_t i = 0; i < groups.count; i++) {
        wire_array(out, key_count + 1);
        for (size_t j = 0; j < key_count; j++) {
            wire_bytes(out, groups.items[i]->values[j].text);
        }
        wire_int(out, (int64_t)groups.items[i]->rows);
    }
    return FACET_OK;
}

/* top */

static enum facet_code write_top(struct wire_list *result, const struct query_top *top, bool lifts,
                                 struct facet_error *err)
{
    struct buffer *out = wire_key(result, "values");
    size_t bytes = 0;
    bool named = false;
    wire_array(out, top->count);
    for (size_t j = 0; j < top->count; j++) {
        const struct top_value *each = &top->values[j];
        bytes += each->value.size + each->name.size;
        named |= each->name.size > 0;
        CHECK(limit_check("the size of the values", bytes, "max_page_bytes", MAX_PAGE_BYTES, err));
        wire_array(out, 2);
        wire_bytes(out, each->value);
        wire_int(out, (int64_t)each->count);
    }
    if (lifts) {
        wire_array(wire_key(result, "lifts"), top->count);
        for (size_t i = 0; i < top->count; i++) {
            wire_float(out, top->values[i].lift);
        }
    }
    if (named) {
        wire_array(wire_key(result, "names"), top->count);
        for (size_t i = 0; i < top->count; i++) {
            wire_bytes(out, top->values[i].name);
        }
    }
    if (top->distinct_is_exact) {
        wire_int(wire_key(result, "distinct"), (int64_t)top->distinct);
    } else {
        wire_bool(wire_key(result, "more"), top->distinct > top->count);
    }
    return FACET_OK;
}

static enum facet_code answer_top(struct rpc_call *call, struct query *query,
                                  struct facet_error *err)
{
    int64_t limit = wire_get_int(call->params, "limit", DEFAULT_TOP_VALUES), min_rows = 1;
    CHECK(rpc_positive(call->params, "min_rows", &min_rows, err));
    struct top_request request = {.index = wire_get_bytes(call->params, "index"),
                                  .one_row = wire_member(call->params, "row") != NULL,
                                  .row = call->row,
                                  .by_events = wire_get_bool(call->params, "events"),
                                  .by_lift = wire_get_bool(call->params, "lift"),
                                  .containing = wire_get_bytes(call->params, "containing"),
                                  .min_count = (uint64_t)min_rows,
                                  .limit = limit < 0 ? 0 : (uint64_t)limit};
    if (min_rows > 1 && (request.by_events || request.one_row)) {
        return error_set(err, FACET_INVALID,
                         "min_rows is for counts of rows, so it takes neither events nor row");
    }
    struct query_top top;
    CHECK(rpc_times(call->params, &request.min_time, &request.max_time, err));
    CHECK(query_top(query, &request, call->arena, &top, err));
    return write_top(&call->result, &top, request.by_lift, err);
}

static enum facet_code run_top(struct rpc_call *call, struct facet_error *err)
{
    struct facet_slice column = wire_get_bytes(call->params, "column");
    bool has_column = wire_member(call->params, "column") != NULL;
    if (has_column == (wire_member(call->params, "index") != NULL)) {
        return error_set(err, FACET_INVALID, "top needs either 'index' or 'column'");
    }
    struct query_text text = {.steps = &column, .step_count = has_column, .counts_cells = true};
    return rpc_with_text(call, text, answer_top, err);
}

/* funnel and retention */

static void write_counts(struct buffer *out, const uint64_t *counts, size_t count)
{
    wire_array(out, count);
    for (size_t i = 0; i < count; i++) {
        wire_int(out, (int64_t)counts[i]);
    }
}

static enum facet_code answer_funnel(struct rpc_call *call, struct query *query,
                                     struct facet_error *err)
{
    struct query_funnel funnel;
    CHECK(query_funnel(query, wire_get_int(call->params, "within", 0), &funnel, err));
    write_counts(wire_key(&call->result, "rows"), funnel.rows, funnel.step_count);
    return FACET_OK;
}

static enum facet_code answer_retention(struct rpc_call *call, struct query *query,
                                        struct facet_error *err)
{
    int64_t every = 1, count = 1;
    CHECK(rpc_positive(call->params, "every", &every, err));
    CHECK(rpc_positive(call->params, "periods", &count, err));
    struct periods periods = {wire_get_int(call->params, "since", 0), every, (size_t)count};
    uint64_t *rows = NULL;
    CHECK(query_retention(query, periods, call->arena, &rows, err));
    struct buffer *out = wire_key(&call->result, "periods");
    wire_array(out, periods.count);
    for (size_t i = 0; i < periods.count; i++) {
        const uint64_t *line = rows + i * periods.count + i;
        struct wire_list period = wire_open_map(out);
        wire_int(wire_key(&period, "start"), periods.since + (int64_t)i * every);
        wire_int(wire_key(&period, "rows"), (int64_t)line[0]);
        write_counts(wire_key(&period, "returned"), line + 1, periods.count - i - 1);
    }
    return FACET_OK;
}

static enum facet_code with_steps(struct rpc_call *call, rpc_query_handler handler,
                                  struct facet_error *err)
{
    struct query_text text = {.counts_cells = true};
    text.step_count = rpc_slices(call, "steps", &text.steps);
    return rpc_with_text(call, text, handler, err);
}

static enum facet_code run_funnel(struct rpc_call *call, struct facet_error *err)
{
    return with_steps(call, answer_funnel, err);
}

static enum facet_code run_retention(struct rpc_call *call, struct facet_error *err)
{
    return with_steps(call, answer_retention, err);
}

static const struct rpc_param top_params[] = {
    RPC_QUERY_PARAMS,
    RPC_AS_OF_PARAM,
    {"index", RPC_BYTES, .help = "The index whose values are counted."},
    {"column", RPC_BYTES, .help = "In its place, a column or prefix, written as in a query."},
    {"since", RPC_TIME, .help = "Only values from this time on."},
    {"until", RPC_TIME, .help = "Only values before this time."},
    {"events", RPC_BOOL, .help = "Count events, and not rows."},
    {"row", RPC_BYTES, .help = "Count only this row's events."},
    {"lift", RPC_BOOL, .help = "Rank by a value's share of the matching rows over that of all."},
    {"min_rows", RPC_INT, .help = "Leave out values with fewer matching rows."},
    {"containing", RPC_BYTES, .help = "Only values with this in their text or name, in any case."},
    {"limit", RPC_INT, .help = "The most values; 10 by default."},
    {0},
};

static const struct rpc_param funnel_params[] = {
    RPC_QUERY_PARAMS,
    RPC_AS_OF_PARAM,
    {"steps", RPC_BYTES, "Terms, in the order of the steps.", .required = true, .list = true},
    {"within", RPC_INT, "The most milliseconds from the first step to a later.", .required = true},
    {0},
};

static const struct rpc_param retention_params[] = {
    RPC_QUERY_PARAMS,
    RPC_AS_OF_PARAM,
    {"steps", RPC_BYTES, "A term, and perhaps a second that counts as a return.", .required = true,
     .list = true},
    {"since", RPC_TIME, "When the first period starts.", .required = true},
    {"every", RPC_INT, "The length of a period, in milliseconds.", .required = true},
    {"periods", RPC_INT, "How many there are.", .required = true},
    {0},
};

const struct rpc_method rpc_reports_methods[] = {
    {"top", run_top, top_params, RPC_READ,
     .help = "List the commonest values of an index or a column.",
     .result = "values:[(bytes int)] lifts?:[float] names?:[bytes] distinct?:int "
               "more?:bool " RPC_QUERY_RESULT},
    {"funnel", run_funnel, funnel_params, RPC_READ,
     .help = "Count the rows that reach each step of a sequence.",
     .result = "rows:[int] " RPC_QUERY_RESULT},
    {"retention", run_retention, retention_params, RPC_READ,
     .help = "Count the rows of each period that come back in later ones.",
     .result = "periods:[{start:int rows:int returned:[int]}] " RPC_QUERY_RESULT},
    {0},
};
