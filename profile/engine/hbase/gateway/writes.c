#include "base/error.h"
#include "profile/engine/hbase/gateway/call.h"

#include <endian.h>

enum {
    DELETE_COLUMNS = 1,
    FSYNC_WAL = 4,
    COMPARE_EQUAL = 2,
};

static void end_mutation(const struct gateway *gateway, struct buffer *out, int durability_id)
{
    if (gateway_wants_fsync(gateway)) {
        thrift_number_field(out, durability_id, THRIFT_I32, FSYNC_WAL);
    }
    thrift_end_struct(out);
}

/* A TPut or a TDelete, of those among the changes of one row that have this action. */
static void write_mutation(const struct gateway *gateway, struct buffer *out,
                           enum gateway_action action, const struct gateway_change *changes,
                           size_t count)
{
    thrift_string_field(out, 1, changes[0].row);
    if (action == GATEWAY_DELETE_ROW) {
        thrift_number_field(out, 3, THRIFT_I64, changes[0].cell.timestamp);
        end_mutation(gateway, out, 7);
        return;
    }
    struct thrift_list list = thrift_open_list(thrift_field(out, 2, THRIFT_LIST), THRIFT_STRUCT);
    for (size_t i = 0; i < count; i++) {
        const struct gateway_change *change = &changes[i];
        if (change->action != action) {
            continue;
        }
        thrift_string_field(thrift_item(&list), 1, change->cell.family);
        thrift_string_field(out, 2, change->cell.qualifier);
        if (action == GATEWAY_PUT) {
            thrift_string_field(out, 3, change->cell.value);
        }
        thrift_number_field(out, action == GATEWAY_PUT ? 4 : 3, THRIFT_I64, change->cell.timestamp);
        thrift_end_struct(out);
    }
    if (action != GATEWAY_PUT) {
        thrift_number_field(out, 4, THRIFT_I32, DELETE_COLUMNS);
    }
    end_mutation(gateway, out, action == GATEWAY_PUT ? 6 : 7);
}

static bool has_action(const struct gateway_change *changes, size_t count,
                       enum gateway_action action)
{
    for (size_t i = 0; i < count; i++) {
        if (changes[i].action == action) {
            return true;
        }
    }
    return false;
}

enum facet_code gateway_check_and_mutate(struct gateway *gateway, const char *table,
                                         const struct gateway_cell *expected,
                                         const struct gateway_change *changes, size_t count,
                                         bool *applied, struct facet_error *err)
{
    *applied = false;
    if (count == 0) {
        return error_set(err, FACET_INVALID, "a conditional write needs a change");
    }
    struct gateway_call call;
    struct buffer *out = gateway_call_begin(&call, gateway, "checkAndMutate", table, GATEWAY_ONCE);
    thrift_string_field(out, 1, slice_of(table));
    thrift_string_field(out, 2, changes[0].row);
    thrift_string_field(out, 3, expected->family);
    thrift_string_field(out, 4, expected->qualifier);
    thrift_number_field(out, 5, THRIFT_I32, COMPARE_EQUAL);
    thrift_string_field(out, 6, expected->value);
    thrift_string_field(thrift_field(out, 7, THRIFT_STRUCT), 1, changes[0].row);
    struct thrift_list list = thrift_open_list(thrift_field(out, 2, THRIFT_LIST), THRIFT_STRUCT);
    const enum gateway_action actions[] = {GATEWAY_DELETE, GATEWAY_PUT};
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (has_action(changes, count, actions[i])) {
            thrift_field(thrift_item(&list), actions[i] == GATEWAY_PUT ? 1 : 2, THRIFT_STRUCT);
            write_mutation(gateway, out, actions[i], changes, count);
            thrift_end_struct(out);
        }
    }
    thrift_end_struct(out);
    int64_t matched = 0;
    CHECK(gateway_call_number(&call, &matched, err));
    *applied = matched != 0;
    return FACET_OK;
}

/* Sends the puts or the deletes, if there are any. Sets *begun once something has been applied. */
static enum facet_code write_kind(struct gateway *gateway, const char *table, bool puts,
                                  const struct gateway_change *changes, size_t count,
                                  bool repeatable, bool *begun, struct facet_error *err)
{
    if (!has_action(changes, count, puts ? GATEWAY_PUT : GATEWAY_DELETE) &&
        (puts || !has_action(changes, count, GATEWAY_DELETE_ROW))) {
        return FACET_OK;
    }
    size_t middle = 0; /* A place between two mutations. */
    struct gateway_call call;
    struct buffer *out = gateway_call_begin(&call, gateway, puts ? "putMultiple" : "deleteMultiple",
                                            table, repeatable ? GATEWAY_REPEATED : GATEWAY_ONCE);
    thrift_string_field(out, 1, slice_of(table));
    struct thrift_list list = thrift_open_list(thrift_field(out, 2, THRIFT_LIST), THRIFT_STRUCT);
    for (size_t first = 0, end = 0; first < count; first = end) {
        enum gateway_action action = changes[first].action;
        while (end < count && changes[end].action == action &&
               slice_equal(changes[end].row, changes[first].row)) {
            end++;
        }
        if ((action == GATEWAY_PUT) == puts) {
            write_mutation(gateway, thrift_item(&list), action, changes + first, end - first);
        }
        middle = middle == 0 || first <= count / 2 ? first : middle;
    }
    enum facet_code rc = gateway_call_finish(&call, NULL, NULL, err);
    *begun |= rc == FACET_OK;
    if (rc != FACET_LIMIT || middle == 0) {
        return rc;
    }
    CHECK(write_kind(gateway, table, puts, changes, middle, repeatable, begun, err));
    return write_kind(gateway, table, puts, changes + middle, count - middle, repeatable, begun,
                      err);
}

enum facet_code gateway_write(struct gateway *gateway, const char *table,
                              const struct gateway_change *changes, size_t count, bool repeatable,
                              struct facet_error *err)
{
    bool begun = false;
    enum facet_code rc = write_kind(gateway, table, true, changes, count, repeatable, &begun, err);
    if (rc == FACET_OK) {
        rc = write_kind(gateway, table, false, changes, count, repeatable, &begun, err);
    }
    if (begun && (rc == FACET_BUSY || rc == FACET_LIMIT)) {
        rc = err->code = FACET_UNAVAILABLE; /* It is no longer true that nothing was done. */
    }
    return rc;
}

enum facet_code gateway_increment(struct gateway *gateway, const char *table,
                                  struct facet_slice row, struct gateway_column column,
                                  int64_t amount, int64_t *sum, struct facet_error *err)
{
    struct gateway_call call;
    struct buffer *out = gateway_call_begin(&call, gateway, "increment", table, GATEWAY_ONCE);
    thrift_string_field(out, 1, slice_of(table));
    thrift_string_field(thrift_field(out, 2, THRIFT_STRUCT), 1, row);
    struct thrift_list list = thrift_open_list(thrift_field(out, 2, THRIFT_LIST), THRIFT_STRUCT);
    thrift_string_field(thrift_item(&list), 1, column.family);
    thrift_string_field(out, 2, column.qualifier);
    thrift_number_field(out, 3, THRIFT_I64, amount);
    thrift_end_struct(out);
    end_mutation(gateway, out, 5);

    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct thrift_value result;
    TRY(gateway_call_finish(&call, &arena, &result, err));
    struct gateway_row counted = gateway_read_row(result, &arena);
    uint64_t stored = 0;
    if (counted.count != 1 || counted.cells[0].value.size != sizeof(stored)) {
        TRY(error_set(err, FACET_IO, "HBase gave no sum for a counter in %s", table));
    }
    memcpy(&stored, counted.cells[0].value.data, sizeof(stored));
    *sum = (int64_t)be64toh(stored);
out:
    arena_fini(&arena);
    return rc;
}
