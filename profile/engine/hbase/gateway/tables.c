/* A gateway's errors do not say reliably what went wrong, and other servers may be making the same
 * change. So each step is judged by what is true after it. */
#include "base/clock.h"
#include "base/error.h"
#include "profile/engine/hbase/gateway/call.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOOM_ROW = 1,
    ENCODING_FAST_DIFF = 4,
    AVAILABLE_WITHIN_US = 120 * 1000000,
    POLL_US = 50000,
};

static void split_name(const char *table, struct facet_slice *space, struct facet_slice *name)
{
    if (!slice_split(slice_of(table), ':', space, name)) {
        *name = *space;
        *space = SLICE("default");
    }
}

static void write_name(struct buffer *out, const char *table)
{
    struct facet_slice space, name;
    split_name(table, &space, &name);
    thrift_string_field(thrift_field(out, 1, THRIFT_STRUCT), 1, space);
    thrift_string_field(out, 2, name);
    thrift_end_struct(out);
}

/* For the methods whose first argument is a TTableName. */
static struct buffer *begin_on_table(struct gateway_call *call, struct gateway *gateway,
                                     const char *method, const char *table,
                                     enum gateway_manner manner)
{
    write_name(gateway_call_begin(call, gateway, method, table, manner), table);
    return &call->request;
}

static bool is_true(struct gateway *gateway, const char *question, const char *table,
                    enum facet_code *rc, struct facet_error *err)
{
    struct gateway_call call;
    int64_t answer = 0;
    begin_on_table(&call, gateway, question, table, GATEWAY_REPEATED);
    *rc = gateway_call_number(&call, &answer, err);
    return answer != 0;
}

static enum facet_code order(struct gateway *gateway, const char *method, const char *table,
                             struct facet_error *err)
{
    struct gateway_call call;
    begin_on_table(&call, gateway, method, table, GATEWAY_PATIENT);
    return gateway_call_finish(&call, NULL, NULL, err);
}

static void write_family(struct buffer *out, const struct gateway_family *family)
{
    thrift_string_field(out, 1, slice_of(family->name));
    if (family->mob) {
        char threshold[24];
        snprintf(threshold, sizeof(threshold), "%" PRId64, family->mob_threshold);
        struct thrift_list attributes =
            thrift_open_map(thrift_field(out, 2, THRIFT_MAP), THRIFT_STRING, THRIFT_STRING);
        thrift_string(thrift_item(&attributes), SLICE("IS_MOB"));
        thrift_string(out, SLICE("true"));
        thrift_string(thrift_item(&attributes), SLICE("MOB_THRESHOLD"));
        thrift_string(out, slice_of(threshold));
    }
    if (family->keeps_deletes) {
        struct thrift_list settings =
            thrift_open_map(thrift_field(out, 3, THRIFT_MAP), THRIFT_STRING, THRIFT_STRING);
        thrift_string(thrift_item(&settings), SLICE("hbase.hstore.time.to.purge.deletes"));
        thrift_string(out, SLICE("3600000"));
    }
    thrift_number_field(out, 5, THRIFT_I32, BLOOM_ROW);
    thrift_number_field(out, 8, THRIFT_I32, ENCODING_FAST_DIFF);
    thrift_number_field(out, 10, THRIFT_I32, 1); /* Versions. */
    thrift_end_struct(out);
}

static struct gateway_family read_family(struct thrift_value descriptor, struct arena *arena)
{
    struct gateway_family family = {
        .name = arena_copy(arena, thrift_as_string(thrift_member(descriptor, 1))).data};
    struct thrift_walk attributes = thrift_walk(thrift_member(descriptor, 2));
    for (struct thrift_value key, value;
         thrift_next(&attributes, &key) && thrift_next(&attributes, &value);) {
        const char *text = arena_copy(arena, thrift_as_string(value)).data;
        if (slice_is(thrift_as_string(key), "IS_MOB")) {
            family.mob = strcasecmp(text, "true") == 0;
        } else if (slice_is(thrift_as_string(key), "MOB_THRESHOLD")) {
            family.mob_threshold = strtoll(text, NULL, 10);
        }
    }
    return family;
}

enum facet_code gateway_describe_table(struct gateway *gateway, const char *table,
                                       struct arena *arena, struct gateway_family **families,
                                       size_t *count, struct facet_error *err)
{
    struct gateway_call call;
    struct thrift_value result;
    *families = NULL;
    *count = 0;
    begin_on_table(&call, gateway, "getTableDescriptor", table, GATEWAY_REPEATED);
    CHECK(gateway_call_finish(&call, arena, &result, err));
    struct thrift_walk columns = thrift_walk(thrift_member(result, 2));
    while (thrift_next(&columns, &result)) {
        *ARENA_PUSH(arena, *families, *count) = read_family(result, arena);
    }
    return FACET_OK;
}

enum likeness {
    ABSENT,
    DIFFERENT,
    SAME,
};

/* Gives the least likeness of the wanted families to the table's. */
static enum facet_code compare_families(struct gateway *gateway, const char *table,
                                        const struct gateway_family *wanted, size_t wanted_count,
                                        enum likeness *least, struct facet_error *err)
{
    struct arena arena = {0};
    struct gateway_family *found = NULL;
    size_t count = 0;
    enum facet_code rc = gateway_describe_table(gateway, table, &arena, &found, &count, err);
    *least = SAME;
    for (size_t j = 0; j < wanted_count; j++) {
        const struct gateway_family *want = &wanted[j];
        enum likeness likeness = ABSENT;
        for (size_t i = 0; i < count; i++) {
            if (strcmp(found[i].name, want->name) == 0) {
                bool same = found[i].mob == want->mob &&
                            (!want->mob || found[i].mob_threshold == want->mob_threshold);
                likeness = same ? SAME : DIFFERENT;
            }
        }
        *least = likeness < *least ? likeness : *least;
    }
    arena_fini(&arena);
    return rc;
}

static enum facet_code read_back(struct gateway *gateway, const char *table,
                                 const struct gateway_family *families, size_t count,
                                 struct facet_error *err)
{
    enum likeness likeness = ABSENT;
    CHECK(compare_families(gateway, table, families, count, &likeness, err));
    if (likeness != SAME) {
        return error_set(err, FACET_CORRUPT,
                         "HBase did not keep the families of %s as they were sent; a gateway that "
                         "runs with --framed garbles the attributes of a MOB family",
                         table);
    }
    return FACET_OK;
}

static enum facet_code find_namespace(struct gateway *gateway, struct facet_slice space,
                                      bool *found, struct facet_error *err)
{
    struct gateway_call call;
    struct arena arena = {0};
    struct thrift_value result = {0};
    gateway_call_begin(&call, gateway, "listNamespaces", NULL, GATEWAY_REPEATED);
    enum facet_code rc = gateway_call_finish(&call, &arena, &result, err);
    *found = false;
    for (struct thrift_walk names = thrift_walk(result); thrift_next(&names, &result);) {
        *found = *found || slice_equal(thrift_as_string(result), space);
    }
    arena_fini(&arena);
    return rc;
}

static enum facet_code ensure_namespace(struct gateway *gateway, const char *table,
                                        struct facet_error *err)
{
    struct facet_slice space, name;
    bool found = false;
    split_name(table, &space, &name);
    CHECK(find_namespace(gateway, space, &found, err));
    if (found) {
        return FACET_OK;
    }
    struct gateway_call call;
    struct buffer *out =
        gateway_call_begin(&call, gateway, "createNamespace", NULL, GATEWAY_PATIENT);
    thrift_string_field(thrift_field(out, 1, THRIFT_STRUCT), 1, space);
    thrift_end_struct(out);
    enum facet_code rc = gateway_call_finish(&call, NULL, NULL, err);
    if (rc != FACET_OK) {
        find_namespace(gateway, space, &found, &(struct facet_error){0});
    }
    return found ? FACET_OK : rc;
}

/* Whoever made it may not have finished. */
static enum facet_code report_existing(struct gateway *gateway, const char *table,
                                       struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    int64_t deadline_us = clock_steady_us() + AVAILABLE_WITHIN_US;
    while (!is_true(gateway, "isTableAvailable", table, &rc, err)) {
        CHECK(rc);
        if (is_true(gateway, "isTableDisabled", table, &rc, err)) {
            break;
        }
        if (clock_steady_us() > deadline_us) {
            return error_set(err, FACET_TIMEOUT, "the HBase table %s is not available", table);
        }
        usleep(POLL_US);
    }
    return error_set(err, FACET_EXISTS, "the HBase table %s exists", table);
}

enum facet_code gateway_create_table(struct gateway *gateway, const char *table,
                                     const struct gateway_family *families, size_t family_count,
                                     const struct facet_slice *splits, size_t split_count,
                                     struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    if (is_true(gateway, "tableExists", table, &rc, err)) {
        return report_existing(gateway, table, err);
    }
    CHECK(rc);
    CHECK(ensure_namespace(gateway, table, err));

    struct gateway_call call;
    struct buffer *out = gateway_call_begin(&call, gateway, "createTable", table, GATEWAY_PATIENT);
    write_name(thrift_field(out, 1, THRIFT_STRUCT), table);
    struct thrift_list list = thrift_open_list(thrift_field(out, 2, THRIFT_LIST), THRIFT_STRUCT);
    for (size_t i = 0; i < family_count; i++) {
        write_family(thrift_item(&list), &families[i]);
    }
    thrift_end_struct(out);
    if (split_count > 0) {
        list = thrift_open_list(thrift_field(out, 2, THRIFT_LIST), THRIFT_STRING);
    }
    for (size_t i = 0; i < split_count; i++) {
        thrift_string(thrift_item(&list), splits[i]);
    }
    enum facet_code created = gateway_call_finish(&call, NULL, NULL, err);
    if (created == FACET_OK) {
        return read_back(gateway, table, families, family_count, err);
    }
    bool exists = is_true(gateway, "tableExists", table, &rc, &(struct facet_error){0});
    return exists ? report_existing(gateway, table, err) : created;
}

enum facet_code gateway_drop_table(struct gateway *gateway, const char *table,
                                   struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct facet_error ignored;
    if (!is_true(gateway, "tableExists", table, &rc, err)) {
        return rc;
    }
    /* It may be disabled already. If it stays enabled, deleting says so. */
    order(gateway, "disableTable", table, &ignored);
    enum facet_code deleted = order(gateway, "deleteTable", table, err);
    bool gone = deleted == FACET_OK ||
                (!is_true(gateway, "tableExists", table, &rc, &ignored) && rc == FACET_OK);
    return gone ? FACET_OK : deleted;
}

enum facet_code gateway_set_family(struct gateway *gateway, const char *table,
                                   const struct gateway_family *family, struct facet_error *err)
{
    enum likeness likeness = ABSENT;
    CHECK(compare_families(gateway, table, family, 1, &likeness, err));
    if (likeness == SAME) {
        return FACET_OK;
    }
    struct gateway_call call;
    const char *method = likeness == ABSENT ? "addColumnFamily" : "modifyColumnFamily";
    struct buffer *out = begin_on_table(&call, gateway, method, table, GATEWAY_PATIENT);
    write_family(thrift_field(out, 2, THRIFT_STRUCT), family);
    enum facet_code rc = gateway_call_finish(&call, NULL, NULL, err);
    if (rc == FACET_OK) {
        return read_back(gateway, table, family, 1, err);
    }
    return read_back(gateway, table, family, 1, &(struct facet_error){0}) ? rc : FACET_OK;
}

enum facet_code gateway_drop_family(struct gateway *gateway, const char *table, const char *family,
                                    struct facet_error *err)
{
    struct gateway_family named = {.name = family};
    enum likeness likeness = ABSENT;
    CHECK(compare_families(gateway, table, &named, 1, &likeness, err));
    if (likeness == ABSENT) {
        return FACET_OK;
    }
    struct gateway_call call;
    struct buffer *out =
        begin_on_table(&call, gateway, "deleteColumnFamily", table, GATEWAY_PATIENT);
    thrift_string_field(out, 2, slice_of(family));
    enum facet_code rc = gateway_call_finish(&call, NULL, NULL, err);
    struct facet_error ignored;
    bool gone = rc == FACET_OK ||
                (compare_families(gateway, table, &named, 1, &likeness, &ignored) == FACET_OK &&
                 likeness == ABSENT);
    return gone ? FACET_OK : rc;
}
