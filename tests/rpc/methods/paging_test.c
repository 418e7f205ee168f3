/* What holds between the pages of one read. */
#include "profile/held_views.h"
#include "profile/limits.h"
#include "rpc/wire/wire.h"
#include "tests/support/server/outcome.h"
#include "tests/support/store/cells.h"
#include "tests/support/store/listeners.h"

#include <facet.h>
#include <stdlib.h>

static struct facet_error err;
static struct facet_client *client;

struct read {
    const char *method, *flag; /* `flag` names a parameter that is true. */
    int64_t page_rows;
    struct facet_slice cursor;
    size_t cells, changed; /* So far; `changed` counts the value "new". */
    bool split;
};

static enum facet_code next_page(struct read *read)
{
    struct buffer request = {0};
    struct wire_list params = wire_open_map(&request);
    wire_text(wire_key(&params, "table"), "t");
    wire_bytes(wire_key(&params, "cursor"), read->cursor);
    if (strcmp(read->method, "get") == 0) {
        wire_text(wire_key(&params, "row"), "a");
    } else if (strcmp(read->method, "find") == 0) {
        wire_text(wire_key(&params, "query"), "");
        wire_array(wire_key(&params, "columns"), 0);
    }
    if (read->flag != NULL) {
        wire_bool(wire_key(&params, read->flag), true);
    }
    if (read->page_rows > 0) {
        wire_int(wire_key(&params, "page_rows"), read->page_rows);
    }
    struct facet_slice reply;
    enum facet_code rc = facet_call(client, read->method, buffer_slice(&request), &reply, &err);
    buffer_fini(&request);
    if (rc != FACET_OK) {
        return rc;
    }
    msgpack_unpacked page;
    ck_ok(wire_parse_reply(reply, &page, &err));
    msgpack_object_array rows = wire_get_array(&page.data, "rows");
    for (size_t i = 0; i < rows.size; i++) {
        msgpack_object_array cells = wire_get_array(&rows.ptr[i], "cells");
        for (size_t j = 0; j < cells.size; j++, read->cells++) {
            read->changed += slice_is(wire_as_bytes(&cells.ptr[j].via.array.ptr[2]), "new");
        }
    }
    read->split = wire_get_bool(&page.data, "split");
    read->cursor = arena_copy(&fx.arena, wire_get_bytes(&page.data, "cursor"));
    msgpack_unpacked_destroy(&page);
    return FACET_OK;
}

static enum facet_code finish(struct read *read)
{
    enum facet_code rc = FACET_OK;
    while (rc == FACET_OK && read->cursor.size > 0) {
        rc = next_page(read);
    }
    return rc;
}

static struct read begin(const char *method, const char *flag, int64_t page_rows)
{
    struct read read = {method, flag, page_rows, .cursor = SLICE_EMPTY};
    ck_ok(next_page(&read));
    ck_assert_uint_gt(read.cursor.size, 0);
    return read;
}

/* Each cell is an eighth of a page. */
static void widen(const char *row, int cells)
{
    const char *value = test_format("%0*d", MAX_PAGE_BYTES / 8, 0);
    for (int i = 0; i < cells; i++) {
        fixture_put("t", row, test_format("f:%d", i), value);
    }
}

static void setup(void)
{
    listeners_open();
    fixture_create("t", "f");
    fixture_put("t", "a", "f:z", "old");
    fixture_put("t", "b", "f:z", "old");
    fixture_put("t", "c", "f:z", "zqxjkvbw");
    setenv("FACET_URL", listeners.url, 1);
    ck_ok(facet_open(NULL, &client, &err));
}

static void teardown(void)
{
    facet_close(client);
    listeners_close();
}

static const char *const methods[] = {"get", "scan", "find"};

START_TEST(a_wide_row_is_read_at_one_revision_or_not_at_all)
{
    widen("a", 9);
    struct read read = begin(methods[_i], NULL, 0);
    fixture_put("t", "a", "f:z", "new");
    ck_ok(finish(&read));
    ck_assert(read.cells >= 10 && read.changed == 0);

    read = begin(methods[_i], NULL, 0);
    fixture_put("t", "a", "f:z", "newer");
    fx.now += HELD_VIEW_IDLE_MS + 1;
    ck_ok(profile_sweep(fx.db, &err));
    ck_fails(finish(&read), FACET_CONFLICT, "changed between pages");
}
END_TEST

START_TEST(a_page_ends_before_a_row_that_might_not_fit)
{
    widen("a", 7);
    widen("b", 2);
    struct read read = begin(methods[_i], NULL, 0);
    ck_assert(!read.split && read.cells == 8);
}
END_TEST

START_TEST(a_read_does_not_go_on_in_a_table_that_was_replaced)
{
    widen("a", 7);
    struct read read = begin(methods[_i], NULL, 0);
    ck_ok(profile_truncate_table(fx.db, SLICE("t"), &err));
    ck_fails(finish(&read), FACET_CONFLICT, "truncated or replaced");
}
END_TEST

/* The first page is full of long keys. Then the last row becomes the first. */
START_TEST(a_row_that_moves_in_an_order_between_pages_comes_once)
{
    static const char *const commands[] = {"find t '' --order-by lat",
                                           "near t at --lat 0 --lon 0 --limit 9999",
                                           "box t at --south 0 --west 0 --north 9 --east 9"};
    enum {
        ROWS = MAX_PAGE_BYTES / MAX_KEY_BYTES * 2 + 50
    };
    FACET("shell", "-c", "create_index 't', 'lat', {COLUMN => 'f:lat'}");
    FACET("shell", "-c", "create_index 't', 'at', {GEO => ['f:lat', 'f:lon']}");
    for (int i = 0; i <= ROWS; i++) {
        const char *row = i < ROWS ? test_format("%0*d", MAX_KEY_BYTES, i) : "mover";
        ck_ok(MUTATE("t", row, PUT("f:lat", i < ROWS ? "1" : "8"), PUT("f:lon", "1")));
    }
    struct test_run run = RUN_IN_SH(
        test_format("\"$0\" %s | { dd bs=1 count=1 status=none; \"$0\" put t mover f:lat 0.5 >&2; "
                    "cat; } | grep -c mover",
                    commands[_i]),
        "");
    ck_assert_str_eq(run.out, "1\n");
}
END_TEST

/* The export is held up by its pipe, after its first page. */
START_TEST(an_export_holds_one_snapshot)
{
    static const char *const changes[] = {"merge t c t 0", "shell -c \"truncate 't'\""};
    widen("b", 9);
    const char *before = FACET("export", "t");
    struct test_run run = RUN_IN_SH(
        test_format("\"$0\" export t | { dd bs=1 count=1 status=none; \"$0\" %s >&2; cat; }",
                    changes[_i]),
        "");
    ck_contains(run.err, "exported rows 3, cells 12");
    ck_assert(strcmp(run.out, before) == 0);
    ck_assert_str_eq(fixture_get("t", "c"), "");
}
END_TEST

START_TEST(an_erasure_ends_a_snapshot_and_leaves_no_byte)
{
    struct read read = begin("scan", "snapshot", 1);
    FACET("erase", "t", "c");
    ck_assert_int_eq(RUN_IN_SH("grep -r -q -a zqxjkvbw \"$1\"", test_path("")).status, 1);
    ck_fails(finish(&read), FACET_GONE, "an erasure");
}
END_TEST

START_TEST(a_snapshot_lasts_while_it_is_used)
{
    struct read used = begin("scan", "snapshot", 1), idle = begin("scan", "snapshot", 1);
    fixture_put("t", "c", "f:z", "new");
    fx.now += HELD_VIEW_IDLE_MS;
    ck_ok(next_page(&used));
    fx.now += 1;
    ck_ok(profile_sweep(fx.db, &err));
    ck_fails(finish(&idle), FACET_GONE, "idle minutes");
    ck_ok(finish(&used));
    ck_assert(used.cells == 3 && used.changed == 0);
}
END_TEST

START_TEST(the_snapshot_that_was_left_longest_makes_room)
{
    struct read oldest = begin("scan", "snapshot", 1);
    fx.now++;
    struct read second = begin("scan", "snapshot", 1);
    fx.now++;
    for (int i = 1; i < MAX_HELD_VIEWS; i++) {
        begin("scan", "snapshot", 1);
    }
    widen("a", 9);
    begin("get", NULL, 0); /* A wide row takes no snapshot's place. */
    ck_fails(finish(&oldest), FACET_GONE, "later snapshots");
    ck_ok(finish(&second));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("paging");
    TCase *tests = test_case(suite, "paging");
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_loop_test(tests, a_wide_row_is_read_at_one_revision_or_not_at_all, 0, 3);
    tcase_add_loop_test(tests, a_page_ends_before_a_row_that_might_not_fit, 1, 3);
    tcase_add_loop_test(tests, a_read_does_not_go_on_in_a_table_that_was_replaced, 1, 3);
    tcase_add_loop_test(tests, a_row_that_moves_in_an_order_between_pages_comes_once, 0, 3);
    tcase_add_loop_test(tests, an_export_holds_one_snapshot, 0, 2);
    tcase_add_test(tests, an_erasure_ends_a_snapshot_and_leaves_no_byte);
    tcase_add_test(tests, a_snapshot_lasts_while_it_is_used);
    tcase_add_test(tests, the_snapshot_that_was_left_longest_makes_room);
    return suite;
}
