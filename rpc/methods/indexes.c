/* The methods on indexes and jobs; docs/guides/indexes.md describes them. */
#include "base/error.h"
#include "index/build/build.h"
#include "index/build/verify.h"
#include "rpc/methods/cells.h"
#include "rpc/methods/jobs.h"

static struct facet_slice table_of(const struct rpc_call *call)
{
    return wire_get_bytes(call->params, "table");
}

static struct facet_slice index_of(const struct rpc_call *call)
{
    return wire_get_bytes(call->params, "index");
}

static enum facet_code read_geo(const msgpack_object *params, struct index_spec *spec,
                                struct facet_error *err)
{
    msgpack_object_array columns = wire_get_array(params, "geo");
    if (columns.size != 2) {
        return error_set(err, FACET_INVALID, "'geo' takes two columns: latitude, then longitude");
    }
    if (wire_member(params, "type") != NULL) {
        return error_set(err, FACET_INVALID, "an index on 'geo' takes no 'type'");
    }
    *spec = (struct index_spec){INDEX_GEO, INDEX_GEOHASH, wire_as_bytes(&columns.ptr[0]),
                                wire_as_bytes(&columns.ptr[1])};
    return FACET_OK;
}

static enum facet_code read_spec(const msgpack_object *params, struct index_spec *spec,
                                 struct facet_error *err)
{
    const msgpack_object *column = wire_member(params, "column");
    const msgpack_object *qualifiers = wire_member(params, "qualifiers");
    const msgpack_object *type = wire_member(params, "type");
    bool geo = wire_member(params, "geo") != NULL;
    if ((column != NULL) + (qualifiers != NULL) + geo != 1) {
        return error_set(err, FACET_INVALID,
                         "an index takes exactly one of 'column', 'qualifiers' and 'geo'");
    }
    if (geo) {
        return read_geo(params, spec, err);
    }
    *spec = (struct index_spec){.source = column != NULL ? INDEX_COLUMN : INDEX_QUALIFIERS,
                                .type = INDEX_TEXT,
                                .column = wire_as_bytes(column != NULL ? column : qualifiers)};
    return type == NULL ? FACET_OK : index_type_parse(wire_as_bytes(type), &spec->type, err);
}

static enum facet_code run_create_index(struct rpc_call *call, struct facet_error *err)
{
    struct index_spec spec;
    int64_t job = 0;
    CHECK(read_spec(call->params, &spec, err));
    CHECK(index_create(call->store->jobs, table_of(call), index_of(call), &spec, rpc_job_rate(call),
                       &job, err));
    wire_int(wire_key(&call->result, "job"), job);
    return FACET_OK;
}

static enum facet_code run_rebuild_index(struct rpc_call *call, struct facet_error *err)
{
    int64_t job = 0;
    CHECK(index_rebuild(call->store->jobs, table_of(call), index_of(call), rpc_job_rate(call), &job,
                        err));
    wire_int(wire_key(&call->result, "job"), job);
    return FACET_OK;
}

static enum facet_code run_verify_index(struct rpc_call *call, struct facet_error *err)
{
    int64_t job = 0;
    CHECK(index_verify(call->store->jobs, call->store->bitmaps, table_of(call), index_of(call),
                       wire_get_bool(call->params, "repair"), rpc_job_rate(call), &job, err));
    wire_int(wire_key(&call->result, "job"), job);
    return FACET_OK;
}

static enum facet_code run_drop_index(struct rpc_call *call, struct facet_error *err)
{
    return index_drop(call->store->db, table_of(call), index_of(call), err);
}

static void write_index(struct buffer *out, const struct profile_table *table,
                        const struct index_definition *index)
{
    struct wire_list map = wire_open_map(out);
    wire_string(wire_key(&map, "name"), index->name);
    if (index->source == INDEX_GEO) {
        wire_array(wire_key(&map, "geo"), 2);
        wire_bytes(out, index->spec.column);
        wire_bytes(out, index->spec.longitude);
    } else {
        wire_bytes(wire_key(&map, index->source == INDEX_COLUMN ? "column" : "qualifiers"),
                   index->spec.column);
        wire_text(wire_key(&map, "type"), index_type_name(index->type));
    }
    wire_bool(wire_key(&map, "ready"), index->ready != NULL);
    int64_t job = job_of_attachment(profile_table_attachment(table, INDEX_KIND, index->name));
    if (job != 0) {
        wire_int(wire_key(&map, "job"), job);
    }
}

static enum facet_code run_list_indexes(struct rpc_call *call, struct facet_error *err)
{
    struct profile_view view;
    const struct profile_table *table;
    profile_view_open(call->store->db, &view);
    enum facet_code rc = profile_view_definition(&view, table_of(call), &table, err);
    if (rc == FACET_OK) {
        struct wire_list indexes = wire_open_array(wire_key(&call->result, "indexes"));
        const struct index_definition *index;
        for (size_t at = 0; (index = index_next(table, &at)) != NULL;) {
            write_index(wire_item(&indexes), table, index);
        }
    }
    profile_view_close(&view);
    return rc;
}

// clang-format off
#define INDEX_PARAMS RPC_TABLE_PARAM, {"index", RPC_BYTES, "The index's name.", .required = true}
// clang-format on

static const struct rpc_param create_params[] = {
    INDEX_PARAMS,
    {"column", RPC_BYTES, .help = "Index this family:qualifier's value."},
    {"qualifiers", RPC_BYTES, .help = "Index what follows this family:prefix in column names."},
    {"geo", RPC_BYTES, "Index a position: its latitude and longitude columns.", .list = true},
    {"type", RPC_BYTES, .help = "text (the default), int or float."},
    RPC_RATE_PARAM,
    {0},
};

static const struct rpc_param verify_params[] = {
    INDEX_PARAMS,
    {"repair", RPC_BOOL, .help = "Also set right the entries that differ."},
    RPC_RATE_PARAM,
    {0},
};

static const struct rpc_param rebuild_params[] = {INDEX_PARAMS, RPC_RATE_PARAM, {0}};
static const struct rpc_param drop_params[] = {INDEX_PARAMS, {0}};
static const struct rpc_param list_params[] = {RPC_TABLE_PARAM, {0}};

static const struct rpc_param jobs_params[] = {
    {"job", RPC_INT, .help = "One job, with its report; all of them if absent."},
    {0},
};

static const struct rpc_param cancel_params[] = {
    {"job", RPC_INT, "The job's id.", .required = true},
    {0},
};

const struct rpc_method rpc_indexes_methods[] = {
    {"create_index", run_create_index, create_params, RPC_ADMIN, true,
     "Create an index, and start the job that builds it."},
    {"rebuild_index", run_rebuild_index, rebuild_params, RPC_ADMIN, true,
     "Start a job that builds an index anew while the old one answers."},
    {"verify_index", run_verify_index, verify_params, RPC_ADMIN,
     .help = "Start a job that compares an index with the rows."},
    {"drop_index", run_drop_index, drop_params, RPC_ADMIN, true, "Remove an index."},
    {"list_indexes", run_list_indexes, list_params, RPC_READ, .help = "List a table's indexes."},
    {"jobs", rpc_jobs, jobs_params, RPC_READ, .help = "Show running and recent jobs."},
    {"cancel_job", rpc_cancel_job, cancel_params, RPC_ADMIN,
     .help = "Stop a job and undo what it began."},
    {0},
};
