#include "rpc/thrift/arguments.h"

#include "base/error.h"
#include "base/text.h"

static const struct meaning {
    const char *name;
    enum thrift_type type, items;
    bool required;
} meanings[THRIFT_ARGUMENTS] = {
    [ARG_TABLE] = {"table name", THRIFT_STRING, .required = true},
    [ARG_ROW] = {"row", THRIFT_STRING, .required = true},
    [ARG_ROWS] = {"list of rows", THRIFT_LIST, THRIFT_STRING, .required = true},
    [ARG_COLUMN] = {"column", THRIFT_STRING, .required = true},
    [ARG_COLUMNS] = {"list of columns", THRIFT_LIST, .items = THRIFT_STRING},
    [ARG_VALUE] = {"value", .type = THRIFT_STRING},
    [ARG_TIME] = {"timestamp", THRIFT_I64, .required = true},
    [ARG_SCAN_TIME] = {"timestamp", .type = THRIFT_I64},
    [ARG_VERSIONS] = {"number of versions", .type = THRIFT_I32},
    [ARG_ATTRIBUTES] = {"map of attributes", THRIFT_MAP, .items = THRIFT_STRING},
    [ARG_FAMILIES] = {"list of families", THRIFT_LIST, THRIFT_STRUCT, .required = true},
    [ARG_FAMILY] = {"family name", THRIFT_STRING, .required = true},
    [ARG_TTL] = {"time to live", .type = THRIFT_I32},
    [ARG_MUTATION] = {"mutation", THRIFT_STRUCT, .required = true},
    [ARG_MUTATIONS] = {"list of mutations", THRIFT_LIST, THRIFT_STRUCT, .required = true},
    [ARG_BATCHES] = {"list of batches", THRIFT_LIST, THRIFT_STRUCT, .required = true},
    [ARG_IS_DELETE] = {"flag isDelete", .type = THRIFT_BOOL},
    [ARG_AMOUNT] = {"amount", THRIFT_I64, .required = true},
    [ARG_INCREMENT] = {"increment", THRIFT_STRUCT, .required = true},
    [ARG_INCREMENTS] = {"list of increments", THRIFT_LIST, THRIFT_STRUCT, .required = true},
    [ARG_SCAN] = {"scan", THRIFT_STRUCT, .required = true},
    [ARG_START] = {"start row", .type = THRIFT_STRING},
    [ARG_STOP] = {"stop row", .type = THRIFT_STRING},
    [ARG_PREFIX] = {"prefix", .type = THRIFT_STRING},
    [ARG_FILTER] = {"filter", .type = THRIFT_STRING},
    [ARG_BATCH_SIZE] = {"batch size", .type = THRIFT_I32},
    [ARG_SORTED] = {"flag sortColumns", .type = THRIFT_BOOL},
    [ARG_REVERSED] = {"flag reversed", .type = THRIFT_BOOL},
    [ARG_SCANNER] = {"scanner id", THRIFT_I32, .required = true},
    [ARG_ROW_COUNT] = {"number of rows", THRIFT_I32, .required = true},
};

static bool has_type(struct thrift_value value, const struct meaning *meaning)
{
    struct thrift_walk items = thrift_walk(value);
    return value.type == meaning->type && (items.left == 0 || items.types[0] == meaning->items);
}

/* Attributes are hints, but for these two: ignoring them would keep or show what should not be. */
static enum facet_code check_attributes(struct thrift_value attributes, struct facet_error *err)
{
    struct thrift_walk walk = thrift_walk(attributes);
    for (struct thrift_value key, value; thrift_next(&walk, &key) && thrift_next(&walk, &value);) {
        struct facet_slice name = thrift_as_string(key);
        if (slice_is(name, "_ttl") || slice_is(name, "VISIBILITY")) {
            return error_set(err, FACET_UNSUPPORTED, "the attribute '%s' is not supported",
                             SHOWN(name));
        }
    }
    return FACET_OK;
}

enum facet_code thrift_bind(struct thrift_value fields, const struct thrift_signature *signature,
                            struct thrift_value arguments[THRIFT_ARGUMENTS],
                            struct facet_error *err)
{
    struct thrift_value found[COUNT_OF(signature->fields)] = {0};
    struct thrift_walk walk = thrift_walk(fields);
    for (struct thrift_value field; thrift_next(&walk, &field);) {
        if (walk.id >= 1 && walk.id <= (int)COUNT_OF(found)) {
            found[walk.id - 1] = field;
        }
    }
    for (size_t i = 0; i < COUNT_OF(found); i++) {
        enum thrift_argument argument = signature->fields[i];
        const struct meaning *meaning = &meanings[argument];
        if (argument == ARG_IGNORED) {
            continue;
        }
        if (thrift_given(found[i]) ? !has_type(found[i], meaning) : meaning->required) {
            return error_set(err, FACET_INVALID, "the %s (field %zu) %s", meaning->name, i + 1,
                             thrift_given(found[i]) ? "has the wrong type" : "is missing");
        }
        if (argument == ARG_ATTRIBUTES) {
            CHECK(check_attributes(found[i], err));
        }
        arguments[argument] = found[i];
    }
    return FACET_OK;
}
