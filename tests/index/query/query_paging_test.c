/* The pages of `find`, through the method table. */
#include "rpc/dispatch/dispatch.h"
#include "tests/support/store/query.h"

#include <stdlib.h>

enum {
    ROWS = 300,
    MANY_ROWS = 4000,
};

static struct rpc_config config;
static struct rpc_service *service;

/* One run of `find`. Zeroed fields are left out of the request. */
static struct finder {
    const char *query, *start, *stop, *column;
    int64_t limit, page_cells, page_work;
    bool strict;

    struct facet_slice cursor;
    int pages, rows, cells, largest_page;
    int64_t bitmaps;
    int times_found[MANY_ROWS];
} finder;

static void start_service(void)
{
    rpc_config_init(&config);
    service = rpc_service_new(fx.store, &config);
}

static void set_up(void)
{
    fixture_open();
    fixture_create("t", "f, wide");
    query_fixture_index("t", "odd", "f:odd", INDEX_INT);
    for (int i = 0; i < ROWS; i++) {
        fixture_put("t", test_format("%03d", i * 7 % ROWS), "f:odd", i % 2 ? "1" : "0");
    }
    start_service();
}

/* Each row has a value of its own, so no bitmap is cached. */
static void set_up_many(void)
{
    struct facet_error err;
    static struct profile_change changes[MANY_ROWS];
    static struct profile_mutation mutations[MANY_ROWS];
    static struct profile_result results[MANY_ROWS];
    fixture_open();
    fixture_create("t", "f ttl=100, lasting");
    query_fixture_index("t", "n", "f:n", INDEX_INT);
    for (int i = 0; i < MANY_ROWS; i++) {
        changes[i] = (struct profile_change){
            PROFILE_PUT, SLICE("f:n"), .value = slice_of(test_format("%d", i * 7 % MANY_ROWS))};
        mutations[i] = (struct profile_mutation){slice_of(test_format("%04d", i)), &changes[i],
                                                 .change_count = 1};
    }
    ck_ok(profile_batch(fx.db, SLICE("t"), mutations, MANY_ROWS, &fx.arena, results, &err));
    start_service();
}

static void tear_down(void)
{
    rpc_service_free(service);
    rpc_config_fini(&config);
    fixture_close();
}

static void write_params(struct buffer *out)
{
    struct wire_list params = wire_open_map(out);
    const char *texts[][2] = {
        {"table", "t"}, {"query", finder.query}, {"start", finder.start}, {"stop", finder.stop}};
    const char *names[] = {"limit", "page_cells", "page_work"};
    int64_t numbers[] = {finder.limit, finder.page_cells, finder.page_work};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i][1] != NULL) {
            wire_text(wire_key(&params, texts[i][0]), texts[i][1]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (numbers[i] != 0) {
            wire_int(wire_key(&params, names[i]), numbers[i]);
        }
    }
    if (finder.column != NULL) {
        wire_array(wire_key(&params, "columns"), 1);
        wire_text(out, finder.column);
    }
    if (finder.cursor.size > 0) {
        wire_bytes(wire_key(&params, "cursor"), finder.cursor);
    }
    wire_bool(wire_key(&params, "strict"), finder.strict);
    wire_bool(wire_key(&params, "explain"), true);
}

static void note_key(struct facet_slice key)
{
    finder.rows++;
    finder.times_found[strtol(arena_copy(&fx.arena, key).data, NULL, 10)]++;
}

static void note_page(const msgpack_object *result)
{
    msgpack_object_array keys = wire_get_array(result, "keys");
    msgpack_object_array rows = wire_get_array(result, "rows");
    int size = (int)keys.size;
    for (uint32_t i = 0; i < keys.size; i++) {
        note_key(wire_as_bytes(&keys.ptr[i]));
    }
    for (uint32_t i = 0; i < rows.size; i++) {
        if (!wire_get_bool(&rows.ptr[i], "continued")) {
            note_key(wire_get_bytes(&rows.ptr[i], "row"));
        }
        int cells = (int)wire_get_array(&rows.ptr[i], "cells").size;
        finder.cells += cells;
        size += cells > 0 ? cells : 1;
    }
    finder.pages++;
    finder.bitmaps += wire_get_int(wire_member(result, "read"), "bitmaps", 0);
    finder.largest_page = size > finder.largest_page ? size : finder.largest_page;
    finder.cursor = arena_copy(&fx.arena, wire_get_bytes(result, "cursor"));
}

static enum facet_code next_page(struct facet_error *err)
{
    struct buffer request = {0}, reply = {0};
    msgpack_unpacked params, result;
    write_params(&request);
    ck_assert_int_eq(wire_parse(buffer_slice(&request), &params, err), FACET_OK);
    struct rpc_request call = {{.loopback = true}, SLICE("find"), &params.data};
    enum facet_code rc = rpc_dispatch(service, &call, &fx.arena, &reply, err);
    if (rc == FACET_OK) {
        ck_assert_int_eq(wire_parse(buffer_slice(&reply), &result, err), FACET_OK);
        note_page(&result.data);
        msgpack_unpacked_destroy(&result);
    }
    msgpack_unpacked_destroy(&params);
    buffer_fini(&request);
    buffer_fini(&reply);
    return rc;
}

static void all_pages(void)
{
    struct facet_error err;
    do {
        ck_ok(next_page(&err));
    } while (finder.cursor.size > 0);
}

static void widen(const char *row, int columns)
{
    for (int i = 0; i < columns; i++) {
        fixture_put("t", row, test_format("wide:%d", i), "x");
    }
}

/* In number order and in key order, with and without cells. */
START_TEST(unchanged_rows_come_exactly_once_while_others_change)
{
    struct facet_error err;
    finder = (struct finder){"odd = 1", .start = _i % 2 ? "0" : NULL, .column = _i / 2 ? "f" : NULL,
                             .page_cells = 7};
    bool changed[ROWS] = {0};
    uint64_t seed = 5;
    do {
        ck_ok(next_page(&err));
        for (int i = 0; i < 4; i++) {
            int row = (int)test_random(&seed, ROWS);
            changed[row] = true;
            if (i < 2) {
                fixture_delete("t", test_format("%03d", row), "");
            }
            if (i > 0) {
                fixture_put("t", test_format("%03d", row), "f:odd", i % 2 ? "1" : "0");
            }
        }
    } while (finder.cursor.size > 0);
    for (int row = 0; row < ROWS; row++) {
        ck_assert(changed[row] || finder.times_found[row] == row % 2);
    }
    ck_assert_int_eq(finder.largest_page, 7);
    ck_assert_int_gt(finder.pages, 15);
}
END_TEST

START_TEST(a_filter_works_through_a_dead_stretch_in_bounded_pages)
{
    struct facet_error err;
    fixture_put("t", "293", "f:last", "yes");
    finder = (struct finder){"f:last = 'yes'", .page_work = 50};
    query_fixture_count("t", "", NULL);
    uint64_t read_before = fx.tap.entries_read;
    ck_ok(next_page(&err));
    ck_assert_uint_le(fx.tap.entries_read - read_before, 2 * 50 + 1);
    ck_assert_int_eq(finder.rows, 0);
    all_pages();
    ck_assert_int_eq(finder.pages, ROWS / 50);
    ck_assert(finder.rows == 1 && finder.times_found[293] == 1);
}
END_TEST

START_TEST(a_limit_and_a_key_range_hold_over_all_pages)
{
    finder = (struct finder){"odd = 0", .limit = 10, .page_cells = 4};
    all_pages();
    ck_assert(finder.rows == 10 && finder.pages == 3);

    finder = (struct finder){"odd = 0", .start = "100", .stop = "110", .page_cells = 2};
    all_pages();
    ck_assert(finder.rows == 5 && finder.times_found[100] == 1 && finder.times_found[108] == 1);

    finder = (struct finder){"odd = 0", .start = "110", .stop = "100"};
    all_pages();
    ck_assert_int_eq(finder.rows, 0);
}
END_TEST

START_TEST(wide_rows_span_pages_and_rows_without_the_columns_still_come)
{
    widen("007", 25);
    widen("293", 25);
    finder = (struct finder){"odd = 1", .column = "wide", .page_cells = 10};
    all_pages();
    ck_assert(finder.rows == ROWS / 2 && finder.cells == 50 && finder.largest_page == 10);

    finder = (struct finder){"odd = 1", .column = "wide", .limit = 1, .page_cells = 10};
    all_pages();
    ck_assert(finder.rows == 1 && finder.cells == 25);
}
END_TEST

START_TEST(a_strict_find_fails_if_a_row_changes_between_its_pages)
{
    struct facet_error err;
    widen("007", 25);
    finder = (struct finder){"odd = 1", .column = "wide", .page_cells = 10, .strict = true};
    ck_ok(next_page(&err));
    fixture_put("t", "007", "f:odd", "0");
    ck_assert_int_eq(next_page(&err), FACET_CONFLICT);
}
END_TEST

START_TEST(a_bad_request_is_refused)
{
    struct facet_error err;
    widen("007", 25);
    finder = (struct finder){"odd = 1", .column = "wide", .page_cells = 10};
    ck_ok(next_page(&err));
    struct finder resumed = finder;
    for (finder.cursor.size--; finder.cursor.size > 0; finder.cursor.size--) {
        ck_fails(next_page(&err), FACET_INVALID, "cursor");
    }
    finder = resumed;
    finder.column = NULL;
    ck_fails(next_page(&err), FACET_INVALID, "a find with columns");
    finder = (struct finder){"odd = 1", .limit = -1};
    ck_fails(next_page(&err), FACET_INVALID, "at least 1");
    finder = (struct finder){"odd = 5", .column = "nosuch:x"};
    ck_fails(next_page(&err), FACET_NOT_FOUND, "nosuch");
}
END_TEST

static uint64_t entries_for(struct finder wanted)
{
    uint64_t before = fx.tap.entries_read;
    finder = wanted;
    all_pages();
    return fx.tap.entries_read - before;
}

START_TEST(later_pages_do_not_read_the_index_again)
{
    static const char *const queries[] = {"n < 2000", "NOT n >= 2000", "n < 2000 SINCE 1d"};
    uint64_t entries = entries_for(
        (struct finder){queries[_i % 3], .start = _i / 3 ? "0" : NULL, .page_cells = 40});
    ck_assert_int_eq(finder.rows, 2000);
    ck_assert_uint_lt(entries, 6 * MANY_ROWS);
}
END_TEST

START_TEST(later_pages_do_not_unite_large_bitmaps_again)
{
    enum {
        VALUES = 8,
        PAGES = 50
    };
    struct facet_error err;
    query_fixture_index("t", "few", "lasting:few", INDEX_INT);
    for (int i = 0; i < MANY_ROWS; i++) {
        fixture_put("t", test_format("%04d", i), "lasting:few", test_format("%d", i % VALUES));
    }
    finder = (struct finder){.query = _i == 0 ? "few >= 0" : "few IN (0, 1, 2, 3, 4, 5, 6, 7)"};
    all_pages(); /* The cache now has every value. */
    finder = (struct finder){finder.query, .page_cells = 1};
    while (finder.pages < PAGES) {
        ck_ok(next_page(&err));
    }
    ck_assert_int_eq(finder.rows, PAGES);
    ck_assert_int_ge(finder.bitmaps, VALUES);
    ck_assert_int_lt(finder.bitmaps, PAGES * VALUES / 2);
}
END_TEST

START_TEST(later_pages_leave_out_what_no_longer_matches_and_need_no_memo)
{
    struct facet_error err;
    finder = (struct finder){"n < 2000", .page_cells = 40};
    ck_ok(next_page(&err));
    fixture_delete("t", "0100", "");
    fixture_put("t", "0101", "f:n", "3000");
    fixture_delete("t", "3714", ""); /* The last that matches. */
    for (int i = 0; i < 5; i++) {
        ck_ok(next_page(&err));
    }
    if (_i == 1) {
        rpc_service_free(service);
        fixture_reopen();
        service = rpc_service_new(fx.store, &config);
    }
    all_pages();
    for (int i = 0; i < MANY_ROWS; i++) {
        bool matches = i * 7 % MANY_ROWS < 2000 && i != 100 && i != 101 && i != 3714;
        ck_assert_msg(finder.times_found[i] == matches, "row %d", i);
    }
}
END_TEST

START_TEST(a_cursor_does_not_narrow_another_query)
{
    struct facet_error err;
    finder = (struct finder){"n < 2000", .page_cells = 40};
    ck_ok(next_page(&err));
    finder.query = "n >= 2000";
    all_pages();
    ck_assert_int_eq(finder.rows, 40 + 2000);
}
END_TEST

START_TEST(a_limit_or_a_short_key_range_reads_little_of_a_long_index)
{
    ck_assert_uint_lt(entries_for((struct finder){"n < 3600", .limit = 10}), MANY_ROWS / 4);
    ck_assert_int_eq(finder.rows, 10);
    ck_assert_uint_lt(entries_for((struct finder){"n SINCE 1d", .start = "0007", .stop = "0008"}),
                      MANY_ROWS / 4);
    ck_assert(finder.rows == 1 && finder.times_found[7] == 1);
    /* Nor does a rare match cost a look at every row. */
    ck_assert_uint_lt(entries_for((struct finder){"n = 3993", .limit = 10}), 10);
    ck_assert_int_eq(finder.rows, 1);
}
END_TEST

START_TEST(rows_that_await_the_sweeper_are_not_looked_up_one_by_one)
{
    fixture_put("t", "0005", "lasting:x", "1");
    fx.now += 99000;
    fixture_put("t", "0009", "f:n", "1");
    for (int i = 0; i < 200; i++) {
        fixture_put_at("t", test_format("x%d", i), "f:n", "1", fx.now - 99000);
    }
    fx.now += 2000;
    uint64_t calls = fx.tap.calls[TAP_GET] + fx.tap.calls[TAP_CURSOR];
    ck_assert_uint_eq(query_fixture_count("t", "", NULL), 2);
    ck_assert_uint_lt(fx.tap.calls[TAP_GET] + fx.tap.calls[TAP_CURSOR] - calls, 20);
    ck_assert_uint_lt(entries_for((struct finder){"", .limit = 1}), MANY_ROWS + 200);
    ck_assert(finder.rows == 1 && finder.times_found[5] == 1);
    ck_assert_str_eq(query_fixture_keys("t", "NOT n = 7"), "0005 0009");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("query_paging");
    TCase *pages = test_case(suite, "pages");
    tcase_add_checked_fixture(pages, set_up, tear_down);
    tcase_add_loop_test(pages, unchanged_rows_come_exactly_once_while_others_change, 0, 4);
    tcase_add_test(pages, a_filter_works_through_a_dead_stretch_in_bounded_pages);
    tcase_add_test(pages, a_limit_and_a_key_range_hold_over_all_pages);
    tcase_add_test(pages, wide_rows_span_pages_and_rows_without_the_columns_still_come);
    tcase_add_test(pages, a_strict_find_fails_if_a_row_changes_between_its_pages);
    tcase_add_test(pages, a_bad_request_is_refused);
    TCase *costs = test_case(suite, "costs");
    tcase_add_checked_fixture(costs, set_up_many, tear_down);
    tcase_add_loop_test(costs, later_pages_do_not_read_the_index_again, 0, 4);
    tcase_add_loop_test(costs, later_pages_do_not_unite_large_bitmaps_again, 0, 2);
    tcase_add_loop_test(costs, later_pages_leave_out_what_no_longer_matches_and_need_no_memo, 0, 2);
    tcase_add_test(costs, a_cursor_does_not_narrow_another_query);
    tcase_add_test(costs, a_limit_or_a_short_key_range_reads_little_of_a_long_index);
    tcase_add_test(costs, rows_that_await_the_sweeper_are_not_looked_up_one_by_one);
    return suite;
}
