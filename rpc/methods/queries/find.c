/* The `find` method: a page of the matching rows' keys and fields, or of their chosen cells. */
#include "base/error.h"
#include "rpc/dispatch/dispatch.h"
#include "rpc/methods/paging.h"
#include "rpc/methods/queries/field_batches.h"
#include "rpc/methods/query_call.h"
#include "rpc/metrics.h"

#include <inttypes.h>

/* A cursor is these fields in turn, as a varint, three sized strings and a varint unless it is 0.
 */
struct position {
    uint64_t found;           /* Rows on the pages so far. */
    struct facet_slice walk;  /* Where the walk resumes; empty if it has ended. */
    struct facet_slice row;   /* A row whose cells go on, */
    struct facet_slice cells; /* and the cursor inside it; empty if there is no such row. */
    uint64_t memo;            /* The walk's. */
};

struct finding {
    struct rpc_call *call;
    const struct reader *reader;
    uint64_t limit;
    struct position position;
    struct profile_page page;

    struct query_order order;
    struct sample sample; /* Zeroed if there is none. */

    bool with_cells;
    struct field_page fields;
    struct field_batches *batches; /* Once the page has turned out long. */
    struct profile_select select;
    struct rpc_rows rows;
};

static enum facet_code read_cursor(struct facet_slice cursor, struct position *position,
                                   struct facet_error *err)
{
    struct decoder in = {.rest = cursor};
    position->found = decode_varint(&in);
    position->walk = decode_sized(&in);
    position->row = decode_sized(&in);
    position->cells = decode_sized(&in);
    position->memo = in.rest.size > 0 ? decode_varint(&in) : 0;
    return decode_done(&in) ? FACET_OK
                            : error_set(err, FACET_INVALID, "the cursor is not from find");
}

static void write_cursor(const struct finding *finding)
{
    const struct position *position = &finding->position;
    struct buffer cursor = {0};
    bool at_limit = position->found >= finding->limit && position->cells.size == 0;
    codec_put_varint(&cursor, at_limit ? 0 : position->found);
    codec_put_sized(&cursor, position->walk);
    codec_put_sized(&cursor, position->row);
    codec_put_sized(&cursor, position->cells);
    if (position->memo != 0) {
        codec_put_varint(&cursor, position->memo);
    }
    /* In an index's order, a row whose value changes might come twice, or never. */
    struct profile_page end = {.split = finding->page.split,
                               .holds_view = finding->order.index != NULL};
    if (position->walk.size > 0 || position->cells.size > 0) {
        *(at_limit ? &end.resume : &end.next) = buffer_slice(&cursor);
    }
    rpc_paging_end(finding->call, finding->reader->table, &end);
    buffer_fini(&cursor);
}

static enum facet_code add_cells(struct finding *finding, struct facet_slice row,
                                 struct facet_error *err)
{
    struct position *position = &finding->position;
    struct profile_page *page = &finding->page;
    page->after = position->cells;
    rpc_rows_start(&finding->rows, row, position->cells.size > 0);
    CHECK(profile_get(finding->reader->view, finding->reader->table, row, &finding->select, page,
                      err));
    position->cells = page->next;
    position->row = page->next.size > 0 ? arena_copy(finding->call->arena, row) : SLICE_EMPTY;
    return FACET_OK;
}

static bool page_is_over(const struct finding *finding)
{
    return !profile_page_takes_row(&finding->page) || finding->position.cells.size > 0 ||
           finding->position.found >= finding->limit;
}

static enum facet_code add_fields(struct finding *finding, const struct query_walk *walk,
                                  struct facet_slice row, struct facet_error *err)
{
    if (finding->batches != NULL) {
        field_batches_add(finding->batches, row, &finding->page);
        return FACET_OK;
    }
    CHECK(fields_read(&finding->fields.fields, row, err));
    field_page_add(&finding->fields, row, &finding->page);
    if (walk->by_key) {
        finding->batches = field_batches_start(&finding->fields, &finding->page);
    }
    return FACET_OK;
}

static enum facet_code walk_rows(struct finding *finding, struct query *query,
                                 struct query_walk *walk, struct facet_error *err)
{
    enum facet_code rc = query_walk(query, walk, err);
    if (finding->batches != NULL) {
        struct field_rest rest;
        rc = field_batches_finish(finding->batches, &rest, rc, err);
        if (rest.rows > 0) {
            finding->position.found -= rest.rows;
            query_walk_back(query, walk, rest.first);
        }
    }
    return rc;
}

static enum facet_code add_row(struct query_walk *walk, struct facet_slice row,
                               struct facet_error *err)
{
    struct finding *finding = walk->context;
    struct profile_page *page = &finding->page;
    int64_t cells_before = page->cells;
    if (finding->with_cells) {
        CHECK(add_cells(finding, row, err));
    } else {
        CHECK(add_fields(finding, walk, row, err));
    }
    /* A key without cells takes room in the page too. */
    if (page->cells == cells_before) {
        page->cells--;
        page->bytes -= (int64_t)row.size;
    }
    finding->position.found++;
    if (page_is_over(finding)) {
        walk->work = 0;
    }
    return FACET_OK;
}

/* A row that has begun is finished even if it no longer matches, so that `strict` can object. */
static enum facet_code fill_page(struct finding *finding, struct query *query, bool first,
                                 struct facet_error *err)
{
    struct position *position = &finding->position;
    struct profile_rows range = rpc_key_range(finding->call);
    struct query_walk walk = {.start = range.low,
                              .stop = range.high,
                              .sample = finding->sample.until > 0 ? &finding->sample : NULL,
                              .order = finding->order,
                              .likes_keys = finding->fields.fields.count > 0,
                              .work = finding->page.work,
                              .wanted = finding->limit - position->found,
                              .visit = add_row,
                              .context = finding,
                              .position = position->walk,
                              .memo = position->memo};
    if (position->cells.size > 0 && !finding->with_cells) {
        return error_set(err, FACET_INVALID, "the cursor is from a find with columns");
    }
    if (position->cells.size > 0) {
        CHECK(add_cells(finding, position->row, err));
    }
    if ((first || position->walk.size > 0) && !page_is_over(finding)) {
        CHECK(walk_rows(finding, query, &walk, err));
        position->walk = walk.position;
        position->memo = walk.memo;
    }
    return FACET_OK;
}

static enum facet_code read_sample(const struct rpc_call *call, struct sample *sample,
                                   struct facet_error *err)
{
    const msgpack_object *seed = wire_member(call->params, "seed");
    const msgpack_object *until = wire_member(call->params, "sample");
    const msgpack_object *from = wire_member(call->params, "sample_from");
    if (until == NULL) {
        return seed == NULL && from == NULL ? FACET_OK
                                            : error_set(err, FACET_INVALID, "'%s' needs 'sample'",
                                                        seed != NULL ? "seed" : "sample_from");
    }
    if (seed != NULL && !wire_is_bytes(seed) && !wire_is_int(seed)) {
        return error_set(err, FACET_INVALID, "the seed is text or an integer");
    }
    /* So that 7 picks the same rows from every client, whichever type it gives. */
    char digits[24];
    snprintf(digits, sizeof(digits), "%" PRId64, wire_as_int(seed, 0));
    *sample = sample_of(wire_is_int(seed) ? slice_of(digits) : wire_as_bytes(seed),
                        wire_as_float(from, 0), wire_as_float(until, 0));
    if (!(sample->until > 0 && sample->until <= 1)) {
        return error_set(err, FACET_INVALID,
                         "'sample' is a share above 0 and up to 1, such as 0.1 for 10%%");
    }
    return sample->from >= 0 && sample->from < sample->until
               ? FACET_OK
               : error_set(err, FACET_INVALID, "a sample starts at 0 or more, and before its end");
}

static const char *first_given(const struct rpc_call *call, const char *const *names)
{
    while (*names != NULL && wire_member(call->params, *names) == NULL) {
        names++;
    }
    return *names;
}

/* A page has cells or fields, and each has parameters of its own. */
static enum facet_code choose_form(struct finding *finding, struct facet_error *err)
{
    const struct rpc_call *call = finding->call;
    finding->with_cells = first_given(call, (const char *[]){"columns", "prefixes", NULL}) != NULL;
    if (finding->with_cells &&
        (wire_member(call->params, "select") != NULL || wire_get_bool(call->params, "csv"))) {
        return error_set(err, FACET_INVALID,
                         "'select' and 'csv' give fields, and 'columns' and 'prefixes' give cells; "
                         "ask for one or the other");
    }
    const char *of_cells = first_given(call, (const char *[]){"versions", "since", "until", NULL});
    return of_cells == NULL || finding->with_cells
               ? FACET_OK
               : error_set(err, FACET_INVALID, "'%s' needs 'columns' or 'prefixes'", of_cells);
}

enum facet_code rpc_find(struct rpc_call *call, struct query *query, struct facet_error *err)
{
    int64_t limit = INT64_MAX;
    CHECK(rpc_positive(call->params, "limit", &limit, err));
    struct finding finding = {
        .call = call, .reader = query_reader(query), .limit = (uint64_t)limit};
    CHECK(rpc_select(call, &finding.select, err));
    finding.select.as_of = finding.reader->as_of;
    CHECK(query_check_select(query, &finding.select, err));
    CHECK(rpc_paging_page(call, &finding.page, err));
    bool first = finding.page.after.size == 0;
    if (!first) {
        CHECK(read_cursor(finding.page.after, &finding.position, err));
    }
    CHECK(choose_form(&finding, err));
    CHECK(read_sample(call, &finding.sample, err));
    const msgpack_object *order = wire_member(call->params, "order_by");
    if (order != NULL) {
        CHECK(query_read_order(query, wire_as_bytes(order), &finding.order, err));
    }
    finding.page.spares_room &= finding.with_cells;
    enum facet_code rc = FACET_OK;
    if (finding.with_cells) {
        rpc_rows_init(&finding.rows, call, &finding.page);
    } else {
        rc = field_page_open(&finding.fields, call, finding.reader->table, finding.reader->as_of,
                             wire_get_bytes(call->params, "cursor").size == 0, err);
    }
    uint64_t found_before = finding.position.found;
    rc = field_page_close(&finding.fields,
                          rc == FACET_OK ? fill_page(&finding, query, first, err) : rc, err);
    call->service->metrics->found_rows += finding.position.found - found_before;
    if (rc == FACET_OK) {
        write_cursor(&finding);
    }
    return rc;
}
