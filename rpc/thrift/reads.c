/* Calls that read rows by key. A timestamp is the first time that is left out. */
#include "rpc/thrift/calls.h"
#include "rpc/thrift/results.h"

/* The calls that name a single column return its cells, and the others rows. */
static enum facet_code get(struct thrift_session *session, struct facet_error *err)
{
    const struct thrift_value *given = session->arguments;
    struct wire_list params = thrift_open_params(session);
    thrift_pass_on(&params, "row", given[ARG_ROW]);
    thrift_pass_on(&params, "rows", given[ARG_ROWS]);
    thrift_pass_on(&params, "columns", given[ARG_COLUMNS]);
    thrift_pass_on(&params, "until", given[ARG_TIME]);
    thrift_pass_on(&params, "versions", given[ARG_VERSIONS]);
    struct thrift_read read = {"get", .shape = THRIFT_ROWS};
    if (thrift_given(given[ARG_COLUMN])) {
        read.shape = THRIFT_CELLS;
        wire_array(wire_key(&params, "columns"), 1);
        wire_bytes(params.out, thrift_as_string(given[ARG_COLUMN]));
    }
    return thrift_return_results(session, &read, params, err);
}

const struct thrift_call thrift_read_calls[] = {
    {"getRow", get, ON_TABLE(ARG_ROW), THROWS_IO_ERROR},
    {"getRowTs", get, ON_TABLE(ARG_ROW, ARG_TIME), THROWS_IO_ERROR},
    {"getRowWithColumns", get, ON_TABLE(ARG_ROW, ARG_COLUMNS), THROWS_IO_ERROR},
    {"getRowWithColumnsTs", get, ON_TABLE(ARG_ROW, ARG_COLUMNS, ARG_TIME), THROWS_IO_ERROR},
    {"getRows", get, ON_TABLE(ARG_ROWS), THROWS_IO_ERROR},
    {"getRowsTs", get, ON_TABLE(ARG_ROWS, ARG_TIME), THROWS_IO_ERROR},
    {"getRowsWithColumns", get, ON_TABLE(ARG_ROWS, ARG_COLUMNS), THROWS_IO_ERROR},
    {"getRowsWithColumnsTs", get, ON_TABLE(ARG_ROWS, ARG_COLUMNS, ARG_TIME), THROWS_IO_ERROR},
    {"get", get, ON_TABLE(ARG_ROW, ARG_COLUMN), THROWS_IO_ERROR},
    {"getVer", get, ON_TABLE(ARG_ROW, ARG_COLUMN, ARG_VERSIONS), THROWS_IO_ERROR},
    {"getVerTs", get, ON_TABLE(ARG_ROW, ARG_COLUMN, ARG_TIME, ARG_VERSIONS), THROWS_IO_ERROR},
    {0},
};
