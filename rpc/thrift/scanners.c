/* Scanners. One is only the parameters of `scan` and a cursor, so it holds nothing in the store and
 * need not time out. It belongs to its connection, and goes with it. */
#include "base/error.h"
#include "base/memory.h"
#include "rpc/thrift/calls.h"
#include "rpc/thrift/results.h"

/* For one connection. Past either, the scanner that has been idle longest is closed. */
enum {
    MAX_SCANNERS = 256,
    MAX_SCANNER_BYTES = 1024 * 1024,
};

struct thrift_scanner {
    int32_t id;
    struct thrift_read read;
    struct buffer params, cursor;
    uint32_t param_count;
    bool ended;
    size_t counted_bytes;
    struct thrift_scanner *next;
};

static void close_at(struct thrift_session *session, struct thrift_scanner **link)
{
    struct thrift_scanner *scanner = *link;
    *link = scanner->next;
    session->scanner_bytes -= scanner->counted_bytes;
    buffer_fini(&scanner->params);
    buffer_fini(&scanner->cursor);
    free(scanner);
}

void thrift_close_scanners(struct thrift_session *session)
{
    while (session->scanners != NULL) {
        close_at(session, &session->scanners);
    }
}

/* Counts the first scanner's memory anew, and makes room for it. */
static void keep_within_limits(struct thrift_session *session)
{
    struct thrift_scanner *first = session->scanners;
    session->scanner_bytes -= first->counted_bytes;
    first->counted_bytes = first->params.size + first->cursor.capacity;
    session->scanner_bytes += first->counted_bytes;
    size_t count = 1, bytes = first->counted_bytes;
    for (struct thrift_scanner **link = &first->next; *link != NULL;) {
        bytes += (*link)->counted_bytes;
        if (++count > MAX_SCANNERS || bytes > MAX_SCANNER_BYTES) {
            close_at(session, link);
        } else {
            link = &(*link)->next;
        }
    }
}

/* Moves the scanner that the call names to the front. */
static enum facet_code find_scanner(struct thrift_session *session, struct facet_error *err)
{
    int32_t id = (int32_t)thrift_as_number(session->arguments[ARG_SCANNER]);
    for (struct thrift_scanner **link = &session->scanners; *link != NULL; link = &(*link)->next) {
        struct thrift_scanner *scanner = *link;
        if (scanner->id == id) {
            *link = scanner->next;
            scanner->next = session->scanners;
            session->scanners = scanner;
            return FACET_OK;
        }
    }
    return error_set(err, FACET_INVALID,
                     "unknown scanner %d: it was closed, was opened on another connection, or gave "
                     "way to newer ones (max_scanners is %d, max_scanner_bytes is %d); scan again "
                     "from the last row received",
                     id, MAX_SCANNERS, MAX_SCANNER_BYTES);
}

static struct wire_list write_scan(struct thrift_session *session)
{
    const struct thrift_value *given = session->arguments;
    struct facet_slice start = thrift_as_string(given[ARG_START]);
    struct facet_slice stop = thrift_as_string(given[ARG_STOP]);
    bool one_row = start.size > 0 && slice_equal(start, stop); /* As HBase's gateway has it. */
    struct wire_list params = thrift_open_params(session);
    wire_bytes(wire_key(&params, "start"), start);
    wire_bytes(wire_key(&params, "stop"),
               one_row ? arena_join(&session->arena, stop, SLICE("\0")) : stop);
    wire_bool(wire_key(&params, "reverse"), !one_row && thrift_as_number(given[ARG_REVERSED]) != 0);
    thrift_pass_on(&params, "prefix", given[ARG_PREFIX]);
    thrift_pass_on(&params, "columns", given[ARG_COLUMNS]);
    thrift_pass_on(&params, "until", given[ARG_SCAN_TIME]);
    thrift_pass_on(&params, "filter", given[ARG_FILTER]);
    return params;
}

static enum facet_code open_scanner(struct thrift_session *session, struct facet_error *err)
{
    static const struct thrift_signature scan = {{ARG_START, ARG_STOP, ARG_SCAN_TIME, ARG_COLUMNS,
                                                  ARG_IGNORED, ARG_FILTER, ARG_BATCH_SIZE,
                                                  ARG_SORTED, ARG_REVERSED}};
    struct thrift_value *given = session->arguments;
    if (thrift_given(given[ARG_SCAN])) {
        CHECK(thrift_bind(given[ARG_SCAN], &scan, given, err));
    }
    struct wire_list params = write_scan(session), trial = params;
    size_t size = params.out->size;
    CHECK(limit_check("the size of the scan", size, "max_scanner_bytes", MAX_SCANNER_BYTES, err));

    /* The least of pages shows now whether the table, the columns and the filter are sound. */
    wire_int(wire_key(&trial, "page_work"), 1);
    wire_bool(wire_key(&trial, "keys_only"), true);
    CHECK(thrift_dispatch(session, "scan", NULL, err));

    /* Ids count from the start time, so that one from before a restart is not taken for a new one.
     */
    static _Atomic int64_t opened;
    int64_t batch_size = thrift_as_number(given[ARG_BATCH_SIZE]);
    struct thrift_scanner *scanner = memory_zeroed(1, sizeof(*scanner));
    *scanner = (struct thrift_scanner){
        .id = (int32_t)((session->net.service->started_us + opened++) & INT32_MAX),
        .read = {.method = "scan",
                 .shape = thrift_as_number(given[ARG_SORTED]) ? THRIFT_SORTED_ROWS : THRIFT_ROWS,
                 .cells_per_result = batch_size > 0 ? batch_size : 0,
                 .cursor = &scanner->cursor},
        .param_count = params.count,
        .next = session->scanners,
    };
    buffer_add(&scanner->params, slice_make(params.out->data, size));
    session->scanners = scanner;
    keep_within_limits(session);
    thrift_number(thrift_return(session, THRIFT_I32), THRIFT_I32, scanner->id);
    enum facet_code rc = thrift_session_charge(session, err);
    if (rc != FACET_OK) {
        close_at(session, &session->scanners);
    }
    return rc;
}

/* After a failure the scanner stands where it stood, so no row is lost. */
static enum facet_code advance(struct thrift_session *session, struct facet_error *err)
{
    struct thrift_value count = session->arguments[ARG_ROW_COUNT];
    CHECK(find_scanner(session, err));
    struct thrift_scanner *scanner = session->scanners;
    scanner->read.max_results = thrift_given(count) ? thrift_as_number(count) : 1;
    if (scanner->read.max_results < 1) {
        return error_set(err, FACET_INVALID, "the number of rows must be at least 1");
    }
    if (scanner->ended) {
        thrift_open_list(thrift_return(session, THRIFT_LIST), THRIFT_STRUCT);
        return FACET_OK;
    }
    buffer_set(&session->params, buffer_slice(&scanner->params));
    struct wire_list params = {.out = &session->params, .count = scanner->param_count};
    CHECK(thrift_return_results(session, &scanner->read, params, err));
    scanner->ended = scanner->cursor.size == 0;
    keep_within_limits(session);
    return FACET_OK;
}

static enum facet_code close_scanner(struct thrift_session *session, struct facet_error *err)
{
    CHECK(find_scanner(session, err));
    close_at(session, &session->scanners);
    return FACET_OK;
}

const struct thrift_call thrift_scanner_calls[] = {
    {"scannerGetList", advance, {{ARG_SCANNER, ARG_ROW_COUNT}}, THROWS_ILLEGAL_ARGUMENT},
    {"scannerGet", advance, {{ARG_SCANNER}}, THROWS_ILLEGAL_ARGUMENT},
    {"scannerClose", close_scanner, {{ARG_SCANNER}}, THROWS_ILLEGAL_ARGUMENT},
    {"scannerOpenWithScan", open_scanner, ON_TABLE(ARG_SCAN), THROWS_IO_ERROR},
    {"scannerOpen", open_scanner, ON_TABLE(ARG_START, ARG_COLUMNS), THROWS_IO_ERROR},
    {"scannerOpenTs", open_scanner, ON_TABLE(ARG_START, ARG_COLUMNS, ARG_SCAN_TIME),
     THROWS_IO_ERROR},
    {"scannerOpenWithStop", open_scanner, ON_TABLE(ARG_START, ARG_STOP, ARG_COLUMNS),
     THROWS_IO_ERROR},
    {"scannerOpenWithStopTs", open_scanner,
     ON_TABLE(ARG_START, ARG_STOP, ARG_COLUMNS, ARG_SCAN_TIME), THROWS_IO_ERROR},
    {"scannerOpenWithPrefix", open_scanner, ON_TABLE(ARG_PREFIX, ARG_COLUMNS), THROWS_IO_ERROR},
    {0},
};
