/* Calls that change rows. A delete's timestamp is the last time that it removes. */
#include "base/error.h"
#include "base/text.h"
#include "profile/limits.h"
#include "rpc/thrift/calls.h"

enum {
    MAX_ROW_MUTATIONS = 200000, /* With those before it in a part, within max_message_items. */
    PART_MUTATIONS = 10000,     /* A long list of rows goes to `batch` in parts. */
};

/* In HBase the greatest time stands for none. */
static int64_t time_of(const struct thrift_session *session)
{
    struct thrift_value time = session->arguments[ARG_TIME];
    return thrift_given(time) ? thrift_as_number(time) : INT64_MAX;
}

static void write_delete(struct wire_list *change, struct thrift_value column, int64_t time)
{
    thrift_pass_on(change, "column", column);
    if (time != INT64_MAX) {
        wire_int(wire_key(change, "until"), time + 1);
    }
}

static enum facet_code write_change(struct buffer *out, struct thrift_value mutation, int64_t time,
                                    struct facet_error *err)
{
    static const struct thrift_signature signature = {{ARG_IS_DELETE, ARG_COLUMN, ARG_VALUE}};
    struct thrift_value given[THRIFT_ARGUMENTS];
    CHECK(thrift_bind(mutation, &signature, given, err));
    struct wire_list change = wire_open_map(out);
    if (thrift_as_number(given[ARG_IS_DELETE]) != 0) {
        wire_text(wire_key(&change, "op"), "delete");
        write_delete(&change, given[ARG_COLUMN], time);
        return FACET_OK;
    }
    thrift_pass_on(&change, "column", given[ARG_COLUMN]);
    wire_bytes(wire_key(&change, "value"), thrift_as_string(given[ARG_VALUE]));
    if (time != INT64_MAX) {
        wire_int(wire_key(&change, "time"), time);
    }
    return FACET_OK;
}

static enum facet_code write_row(struct wire_list *members, const struct thrift_value *given,
                                 int64_t time, struct facet_error *err)
{
    struct thrift_walk mutations = thrift_walk(given[ARG_MUTATIONS]);
    CHECK(limit_check("the number of mutations of one row", mutations.left, "max_row_mutations",
                      MAX_ROW_MUTATIONS, err));
    thrift_pass_on(members, "row", given[ARG_ROW]);
    wire_array(wire_key(members, "changes"), mutations.left);
    for (struct thrift_value mutation; thrift_next(&mutations, &mutation);) {
        CHECK(write_change(members->out, mutation, time, err));
    }
    return FACET_OK;
}

static enum facet_code mutate_row(struct thrift_session *session, struct facet_error *err)
{
    struct wire_list params = thrift_open_params(session);
    CHECK(write_row(&params, session->arguments, time_of(session), err));
    return thrift_dispatch(session, "mutate", NULL, err);
}

struct batching {
    struct thrift_walk rows; /* Those not yet sent. */
    size_t answered, refused;
    struct facet_error first_refusal;
};

static void note_refusals(struct batching *batching, struct thrift_walk rows,
                          msgpack_object_array results)
{
    struct thrift_value row;
    batching->answered += results.size;
    for (size_t i = 0; i < results.size && thrift_next(&rows, &row); i++) {
        const msgpack_object *error = wire_member(&results.ptr[i], "error");
        if (error != NULL && batching->refused++ == 0) {
            struct facet_slice message = wire_get_bytes(error, "message");
            error_write(&batching->first_refusal,
                        (enum facet_code)wire_get_int(error, "code", FACET_INVALID),
                        "row '%s': %.*s", SHOWN(thrift_as_string(thrift_member(row, 1))),
                        (int)message.size, message.data);
        }
    }
}

static enum facet_code send_part(struct thrift_session *session, struct batching *batching,
                                 struct facet_error *err)
{
    static const struct thrift_signature signature = {{ARG_ROW, ARG_MUTATIONS}};
    struct thrift_walk sent = batching->rows;
    struct wire_list params = thrift_open_params(session);
    struct wire_list mutations = wire_open_array(wire_key(&params, "mutations"));
    struct thrift_value row, given[THRIFT_ARGUMENTS];
    size_t count = 0;
    while (count < PART_MUTATIONS && params.out->size < MAX_PAGE_BYTES &&
           thrift_next(&batching->rows, &row)) {
        CHECK(thrift_bind(row, &signature, given, err));
        struct wire_list mutation = wire_open_map(wire_item(&mutations));
        CHECK(write_row(&mutation, given, time_of(session), err));
        count += 1 + thrift_walk(given[ARG_MUTATIONS]).left;
    }
    const msgpack_object *result = NULL;
    CHECK(thrift_dispatch(session, "batch", &result, err));
    note_refusals(batching, sent, wire_get_array(result, "results"));
    return FACET_OK;
}

/* IllegalArgument would say that nothing was applied. */
static enum facet_code fail_after(size_t applied, struct facet_error *err)
{
    err->code = applied > 0 ? FACET_IO : err->code;
    return err->code;
}

static enum facet_code mutate_rows(struct thrift_session *session, struct facet_error *err)
{
    struct batching batching = {.rows = thrift_walk(session->arguments[ARG_BATCHES])};
    size_t count = batching.rows.left;
    while (batching.rows.left > 0) {
        if (send_part(session, &batching, err) == FACET_OK) {
            continue;
        }
        if (batching.answered > 0) {
            error_wrap(err, "after %zu of %zu rows were written",
                       batching.answered - batching.refused, count);
        }
        return fail_after(batching.answered - batching.refused, err);
    }
    if (batching.refused == 0) {
        return FACET_OK;
    }
    *err = batching.first_refusal;
    if (count > 1) {
        error_wrap(err, "%zu of %zu rows were written and %zu refused; the first",
                   count - batching.refused, count, batching.refused);
    }
    return fail_after(count - batching.refused, err);
}

static enum facet_code delete_all(struct thrift_session *session, struct facet_error *err)
{
    struct wire_list params = thrift_open_params(session);
    thrift_pass_on(&params, "row", session->arguments[ARG_ROW]);
    write_delete(&params, session->arguments[ARG_COLUMN], time_of(session));
    return thrift_dispatch(session, "delete", NULL, err);
}

static enum facet_code put_if(struct thrift_session *session, const char *test, bool *applied,
                              struct facet_error *err)
{
    const struct thrift_value *given = session->arguments;
    struct wire_list params = thrift_open_params(session);
    thrift_pass_on(&params, "row", given[ARG_ROW]);
    wire_array(wire_key(&params, "changes"), 1);
    CHECK(write_change(params.out, given[ARG_MUTATION], INT64_MAX, err));
    struct wire_list condition = wire_open_map(wire_key(&params, "if"));
    thrift_pass_on(&condition, "column", given[ARG_COLUMN]);
    wire_text(wire_key(&condition, "test"), test);
    if (strcmp(test, "=") == 0) {
        wire_bytes(wire_key(&condition, "value"), thrift_as_string(given[ARG_VALUE]));
    }
    const msgpack_object *result = NULL;
    CHECK(thrift_dispatch(session, "mutate", &result, err));
    *applied = wire_get_bool(result, "applied");
    return FACET_OK;
}

/* To expect nothing is to expect a missing cell, or an empty one. */
static enum facet_code check_and_put(struct thrift_session *session, struct facet_error *err)
{
    bool applied = false;
    if (thrift_as_string(session->arguments[ARG_VALUE]).size == 0) {
        CHECK(put_if(session, "absent", &applied, err));
    }
    if (!applied) {
        CHECK(put_if(session, "=", &applied, err));
    }
    thrift_number(thrift_return(session, THRIFT_BOOL), THRIFT_BOOL, applied);
    return FACET_OK;
}

#define INCREMENT_FIELDS ARG_TABLE, ARG_ROW, ARG_COLUMN, ARG_AMOUNT

static enum facet_code add_amount(struct thrift_session *session, const msgpack_object **result,
                                  struct facet_error *err)
{
    struct wire_list params = thrift_open_params(session);
    thrift_pass_on(&params, "row", session->arguments[ARG_ROW]);
    thrift_pass_on(&params, "column", session->arguments[ARG_COLUMN]);
    thrift_pass_on(&params, "by", session->arguments[ARG_AMOUNT]);
    wire_text(wire_key(&params, "encoding"), "be64");
    return thrift_dispatch(session, "increment", result, err);
}

static enum facet_code atomic_increment(struct thrift_session *session, struct facet_error *err)
{
    const msgpack_object *result = NULL;
    CHECK(add_amount(session, &result, err));
    thrift_number(thrift_return(session, THRIFT_I64), THRIFT_I64, wire_get_int(result, "value", 0));
    return FACET_OK;
}

static enum facet_code increment(struct thrift_session *session, struct facet_error *err)
{
    static const struct thrift_signature signature = {{INCREMENT_FIELDS}};
    CHECK(thrift_bind(session->arguments[ARG_INCREMENT], &signature, session->arguments, err));
    return add_amount(session, NULL, err);
}

static enum facet_code increment_rows(struct thrift_session *session, struct facet_error *err)
{
    struct thrift_walk increments = thrift_walk(session->arguments[ARG_INCREMENTS]);
    for (size_t done = 0; thrift_next(&increments, &session->arguments[ARG_INCREMENT]); done++) {
        enum facet_code rc = session->net.loop->stopping
                                 ? error_set(err, FACET_UNAVAILABLE, "the server is stopping")
                                 : increment(session, err);
        if (rc != FACET_OK) {
            error_wrap(err, "after %zu increments", done);
            return rc;
        }
    }
    return FACET_OK;
}

const struct thrift_call thrift_write_calls[] = {
    {"mutateRows", mutate_rows, ON_TABLE(ARG_BATCHES), THROWS_ILLEGAL_ARGUMENT},
    {"mutateRowsTs", mutate_rows, ON_TABLE(ARG_BATCHES, ARG_TIME), THROWS_ILLEGAL_ARGUMENT},
    {"mutateRow", mutate_row, ON_TABLE(ARG_ROW, ARG_MUTATIONS), THROWS_ILLEGAL_ARGUMENT},
    {"mutateRowTs", mutate_row, ON_TABLE(ARG_ROW, ARG_MUTATIONS, ARG_TIME),
     THROWS_ILLEGAL_ARGUMENT},
    {"checkAndPut", check_and_put,
     ON_TABLE(ARG_ROW, ARG_COLUMN, ARG_IGNORED, ARG_VALUE, ARG_MUTATION), THROWS_ILLEGAL_ARGUMENT},
    {"deleteAll", delete_all, ON_TABLE(ARG_ROW, ARG_COLUMN), THROWS_IO_ERROR},
    {"deleteAllTs", delete_all, ON_TABLE(ARG_ROW, ARG_COLUMN, ARG_TIME), THROWS_IO_ERROR},
    {"deleteAllRow", delete_all, ON_TABLE(ARG_ROW), THROWS_IO_ERROR},
    {"deleteAllRowTs", delete_all, ON_TABLE(ARG_ROW, ARG_TIME), THROWS_IO_ERROR},
    /* HBase answers a value that is no counter with IOError, though this call has both. */
    {"atomicIncrement", atomic_increment, {{INCREMENT_FIELDS}}, THROWS_IO_ERROR},
    {"increment", increment, {{ARG_INCREMENT}}, THROWS_IO_ERROR},
    {"incrementRows", increment_rows, {{ARG_INCREMENTS}}, THROWS_IO_ERROR},
    {0},
};
