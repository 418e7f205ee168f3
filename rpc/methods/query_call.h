/* What the methods that take a query share: one view, the query, and its explanation. */
#ifndef RPC_METHODS_QUERY_CALL_H
#define RPC_METHODS_QUERY_CALL_H

#include "index/query/query.h"
#include "rpc/methods/cells.h"

// clang-format off
#define RPC_QUERY_PARAMS \
    RPC_TABLE_PARAM, \
    {"query", RPC_BYTES, .help = "Which rows; all of them if absent."}, \
    RPC_ARGS_PARAM, \
    {"explain", RPC_BOOL, .help = "Also return the plan and what was read."}
#define RPC_AS_OF_PARAM \
    {"as_of", RPC_TIME, .help = "Only versions up to and including this time; ages count from it."}
#define RPC_KEY_RANGE_PARAMS \
    {"start", RPC_BYTES, .help = "Only rows from this key on."}, \
    {"stop", RPC_BYTES, .help = "Only rows before this key."}, \
    {"prefix", RPC_BYTES, .help = "Only rows whose key starts so."}
// clang-format on

/* What rpc_with_query adds to a method's `result`, without and with `as_of`. */
#define RPC_PLAN_RESULT                                                                            \
    "plan?:[Step={depth:int step:text by?:text index?:text rows?:int bitmaps?:int "                \
    "entries?:int}] read?:{bitmaps:int entries:int rows:int} "
#define RPC_QUERY_RESULT RPC_PLAN_RESULT "notice?:text "

typedef enum facet_code (*rpc_query_handler)(struct rpc_call *call, struct query *query,
                                             struct facet_error *err);

/* Opens the call's query in a new view, runs the handler, and adds the explanation if asked. It
 * passes on `as_of`, for the methods that list it. */
enum facet_code rpc_with_query(struct rpc_call *call, rpc_query_handler handler,
                               struct facet_error *err);

/* The same; `text` has all but the query and the arguments. If the call is about one `row` and that
 * is an alias, the query is of its target's table. Either way, `call->row` is the row to read. */
enum facet_code rpc_with_text(struct rpc_call *call, struct query_text text,
                              rpc_query_handler handler, struct facet_error *err);

/* Adds `notice` to the result, if the read reached past what is kept. */
void rpc_add_notice(struct rpc_call *call, const struct profile_as_of *as_of);

struct profile_rows rpc_key_range(const struct rpc_call *call);

/* Handlers, each in the file of its name. */
enum facet_code rpc_find(struct rpc_call *call, struct query *query, struct facet_error *err);
enum facet_code rpc_aggregate(struct rpc_call *call, struct query *query, struct facet_error *err);

/* For `count` with `by`; in reports.c. */
enum facet_code rpc_count_groups(struct rpc_call *call, struct query *query,
                                 struct facet_error *err);

#endif
