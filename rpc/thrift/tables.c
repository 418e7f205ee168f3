/* Calls that define and describe tables. */
#include "base/error.h"
#include "profile/limits.h"
#include "rpc/thrift/calls.h"

/* HBase writes "no limit" as the greatest i32, and Facet as 0. */
static int64_t limit_to_facet(int64_t limit)
{
    return limit == INT32_MAX || limit < 0 ? 0 : limit;
}

static int64_t limit_to_hbase(int64_t limit)
{
    return limit == 0 || limit > INT32_MAX ? INT32_MAX : limit;
}

static enum facet_code on_table(struct thrift_session *session, const char *method,
                                const msgpack_object **result, struct facet_error *err)
{
    thrift_open_params(session);
    return thrift_dispatch(session, method, result, err);
}

static enum facet_code enable_table(struct thrift_session *session, struct facet_error *err)
{
    return on_table(session, "enable_table", NULL, err);
}

static enum facet_code disable_table(struct thrift_session *session, struct facet_error *err)
{
    return on_table(session, "disable_table", NULL, err);
}

static enum facet_code compact(struct thrift_session *session, struct facet_error *err)
{
    return on_table(session, "compact", NULL, err);
}

static enum facet_code delete_table(struct thrift_session *session, struct facet_error *err)
{
    const msgpack_object *table = NULL;
    CHECK(on_table(session, "describe_table", &table, err));
    if (wire_get_bool(table, "enabled")) { /* Programs written for HBase count on this guard. */
        return error_set(err, FACET_REFUSED, "the table is enabled; disable it first");
    }
    return on_table(session, "drop_table", NULL, err);
}

static enum facet_code is_enabled(struct thrift_session *session, struct facet_error *err)
{
    const msgpack_object *table = NULL;
    CHECK(on_table(session, "describe_table", &table, err));
    thrift_number(thrift_return(session, THRIFT_BOOL), THRIFT_BOOL,
                  wire_get_bool(table, "enabled"));
    return FACET_OK;
}

static enum facet_code get_names(struct thrift_session *session, struct facet_error *err)
{
    const msgpack_object *result = NULL;
    CHECK(on_table(session, "list_tables", &result, err));
    msgpack_object_array tables = wire_get_array(result, "tables");
    struct thrift_list names = thrift_open_list(thrift_return(session, THRIFT_LIST), THRIFT_STRING);
    for (size_t i = 0; i < tables.size; i++) {
        thrift_string(thrift_item(&names), wire_as_bytes(&tables.ptr[i]));
    }
    return FACET_OK;
}

static enum facet_code get_families(struct thrift_session *session, struct facet_error *err)
{
    const msgpack_object *table = NULL;
    CHECK(on_table(session, "describe_table", &table, err));
    msgpack_object_array families = wire_get_array(table, "families");
    struct thrift_list descriptors =
        thrift_open_map(thrift_return(session, THRIFT_MAP), THRIFT_STRING, THRIFT_STRUCT);
    for (const msgpack_object *family = families.ptr; descriptors.count < families.size; family++) {
        struct facet_slice name =
            arena_join(&session->arena, wire_get_bytes(family, "name"), SLICE(":"));
        struct buffer *out = thrift_item(&descriptors);
        thrift_string(out, name);
        thrift_string_field(out, 1, name);
        thrift_number_field(out, 2, THRIFT_I32,
                            limit_to_hbase(wire_get_int(family, "versions", 0)));
        thrift_number_field(out, 9, THRIFT_I32, limit_to_hbase(wire_get_int(family, "ttl", 0)));
        thrift_end_struct(out);
    }
    return FACET_OK;
}

/* A table is one region, open at both ends. As in HBase, an unknown table has none. */
static enum facet_code get_regions(struct thrift_session *session, struct facet_error *err)
{
    enum facet_code rc = on_table(session, "describe_table", NULL, err);
    struct thrift_list regions =
        thrift_open_list(thrift_return(session, THRIFT_LIST), THRIFT_STRUCT);
    if (rc == FACET_OK) {
        struct buffer *out = thrift_item(&regions);
        thrift_string_field(out, 1, SLICE_EMPTY);
        thrift_string_field(out, 2, SLICE_EMPTY);
        thrift_number_field(out, 3, THRIFT_I64, 1);
        thrift_string_field(out, 4, thrift_as_string(session->arguments[ARG_TABLE]));
        thrift_number_field(out, 5, THRIFT_BYTE, 1);
        thrift_end_struct(out);
    }
    return rc == FACET_NOT_FOUND ? FACET_OK : rc;
}

static enum facet_code write_family(struct buffer *out, struct thrift_value descriptor,
                                    struct facet_error *err)
{
    static const struct thrift_signature signature = {{ARG_FAMILY, ARG_VERSIONS, [8] = ARG_TTL}};
    struct thrift_value given[THRIFT_ARGUMENTS];
    CHECK(thrift_bind(descriptor, &signature, given, err));
    struct facet_slice name = thrift_as_string(given[ARG_FAMILY]);
    name.size -= name.size > 0 && name.data[name.size - 1] == ':';
    struct wire_list family = wire_open_map(out);
    wire_bytes(wire_key(&family, "name"), name);
    wire_int(wire_key(&family, "ttl"), limit_to_facet(thrift_as_number(given[ARG_TTL])));
    if (thrift_given(given[ARG_VERSIONS])) {
        int64_t versions = thrift_as_number(given[ARG_VERSIONS]);
        if (versions < 1) {
            return error_set(err, FACET_INVALID, "maxVersions must be at least 1");
        }
        wire_int(wire_key(&family, "versions"), limit_to_facet(versions));
    }
    return FACET_OK;
}

static enum facet_code create_table(struct thrift_session *session, struct facet_error *err)
{
    struct wire_list params = thrift_open_params(session);
    struct wire_list families = wire_open_array(wire_key(&params, "families"));
    struct thrift_walk descriptors = thrift_walk(session->arguments[ARG_FAMILIES]);
    CHECK(
        limit_check("the number of families", descriptors.left, "max_families", MAX_FAMILIES, err));
    for (struct thrift_value descriptor; thrift_next(&descriptors, &descriptor);) {
        CHECK(write_family(wire_item(&families), descriptor, err));
    }
    return thrift_dispatch(session, "create_table", NULL, err);
}

const struct thrift_call thrift_table_calls[] = {
    {"getTableNames", get_names, {{ARG_IGNORED}}, THROWS_IO_ERROR},
    {"createTable", create_table, {{ARG_TABLE, ARG_FAMILIES}}, THROWS_ALREADY_EXISTS},
    {"deleteTable", delete_table, {{ARG_TABLE}}, THROWS_IO_ERROR},
    {"enableTable", enable_table, {{ARG_TABLE}}, THROWS_IO_ERROR},
    {"disableTable", disable_table, {{ARG_TABLE}}, THROWS_IO_ERROR},
    {"isTableEnabled", is_enabled, {{ARG_TABLE}}, THROWS_IO_ERROR},
    {"compact", compact, {{ARG_TABLE}}, THROWS_IO_ERROR},
    {"majorCompact", compact, {{ARG_TABLE}}, THROWS_IO_ERROR},
    {"getColumnDescriptors", get_families, {{ARG_TABLE}}, THROWS_IO_ERROR},
    {"getTableRegions", get_regions, {{ARG_TABLE}}, THROWS_IO_ERROR},
    {0},
};
