/* Files large enough to be sent in the order of their rows. */
#include "tests/support/server/server.h"
#include "tests/support/size.h"

#include <stdlib.h>

enum {
    LINES = TEST_SIZE(30000),
    ROWS = TEST_SIZE(3000),
    BAD_LINE = TEST_SIZE(15000),
};

static int last_line[ROWS];

/* Each line's value is its number. Row 0 has more lines than the largest batch. */
static const char *write_log(int bad_line)
{
    struct buffer text = {0};
    uint64_t seed = 1;
    for (int line = 1; line <= LINES; line++) {
        size_t row = line % 2 == 0 ? 0 : (size_t)test_random(&seed, ROWS);
        buffer_format(&text, "customer-%04zu,%d%s\n", row, line, line == bad_line ? "x" : "");
        last_line[row] = line == bad_line ? last_line[row] : line;
    }
    const char *path = test_write_file("log.csv", buffer_slice(&text));
    buffer_fini(&text);
    return path;
}

static void setup(void)
{
    server_start();
    FACET("shell", "-c", "create 't', {NAME => 'f', VERSIONS => 1}, {NAME => 'e', EVENTS => true}");
    FACET("shell", "-c", "create_index 't', 'n', {COLUMN => 'f:n', TYPE => 'int'}");
}

#define IMPORT(path, ...) FACET_RUN("import", "t", (path), "--no-header", "--row={1}", __VA_ARGS__)

static long count_events(void)
{
    long count = 0;
    const char *text = FACET("scan", "t", "--versions", "99999", "--json");
    for (; (text = strstr(text, "\"e:n\"")) != NULL; text++) {
        count++;
    }
    return count;
}

START_TEST(every_row_ends_with_its_last_line)
{
    const char *path = write_log(BAD_LINE);
    struct test_run run = IMPORT(path, "--cell=f:n={2}", "--skip-bad-lines");
    ck_contains(run.err, test_format("line %d rejected", BAD_LINE));
    ck_contains(run.err, test_format("read %d lines = %d stored + 0 skipped + 1 rejected (%d cells",
                                     LINES, LINES - 1, LINES - 1));
    ck_assert_int_eq(run.status, 0);
    const char *cells = FACET("scan", "t", "--json");
    for (size_t row = 0; row < ROWS; row++) {
        if (last_line[row] > 0) {
            const char *value = strstr(cells, "\"value\":\"") + strlen("\"value\":\"");
            ck_assert_int_eq(strtol(value, NULL, 10), last_line[row]);
            cells = value;
        }
    }
    FACET("index", "verify", "t", "n");
}
END_TEST

START_TEST(a_refusal_leaves_every_earlier_line_stored_and_a_rerun_the_rest)
{
    struct test_run run =
        IMPORT(write_log(BAD_LINE), "--cell=f:n={2}", "--cell=e:n={2}", "--time=1600000000000");
    ck_assert_int_eq(run.status, 1);
    ck_contains(run.err, test_format("line %d rejected", BAD_LINE));
    long stored = count_events();
    ck_contains(run.err, test_format("read %ld lines = %ld stored", stored + 1, stored));

    run = IMPORT(write_log(0), "--cell=e:n={2}", "--time=1600000000000");
    const char *skipped = strstr(run.err, test_format("already stored: lines 1-%d", BAD_LINE - 1));
    ck_assert_ptr_nonnull(skipped);
    ck_contains(skipped, test_format("= %ld stored + %ld skipped", LINES - stored, stored));
    ck_assert_int_eq(count_events(), LINES);
}
END_TEST

/* Each row comes once, since a commit has one record for each of its rows. */
START_TEST(a_feed_sees_the_order_of_the_file)
{
    struct buffer text = {0};
    for (int row = 5000; row > 0; row--) {
        buffer_format(&text, "%060d,%d\n", row, row);
    }
    FACET("feed", "enable", "t");
    ck_assert_int_eq(
        IMPORT(test_write_file("rows.csv", buffer_slice(&text)), "--cell=f:n={2}").status, 0);
    buffer_fini(&text);
    const char *records = FACET("watch", "t", "--oldest", "--once", "--json");
    for (int row = 5000; row > 0; row--) {
        records = strstr(records, "\"row\":\"") + strlen("\"row\":\"");
        ck_assert_int_eq(strtol(records, NULL, 10), row);
    }
}
END_TEST

/* The alias sorts after its row, and its line comes first. */
START_TEST(a_row_ends_with_its_last_line_under_any_of_its_keys)
{
    struct buffer text = {0};
    buffer_add(&text, SLICE("visitor,1\nuser,2\n"));
    for (int row = 0; row < 5000; row++) {
        buffer_format(&text, "%060d,3\n", row);
    }
    /* Aliases into the table are listed first, and change no order. */
    FACET("shell", "-c", "create 'a', 'f'; put 'a', 'guest', 'f:n', '0'");
    FACET("merge", "a", "guest", "t", "other", "--alias");
    FACET("put", "t", "visitor", "f:n", "0");
    FACET("merge", "t", "visitor", "t", "user", "--alias");
    ck_assert_int_eq(
        IMPORT(test_write_file("rows.csv", buffer_slice(&text)), "--cell=f:n={2}").status, 0);
    buffer_fini(&text);
    ck_assert_str_eq(FACET("get", "t", "user", "f:n", "--raw"), "2");
}
END_TEST

/* The keys descend, and the first and the last line have the same value. */
static const char *write_rivals(void)
{
    struct buffer text = {0};
    buffer_add(&text, SLICE("key,mail\nz,0\n"));
    for (int row = 5000; row >= 0; row--) {
        buffer_format(&text, "%060d,%d\n", row, row);
    }
    const char *path = test_write_file("rivals.csv", buffer_slice(&text));
    buffer_fini(&text);
    return path;
}

static const struct {
    const char *source, *option;
} unique_cases[] = {
    {"COLUMN => 'f:mail'", "--cell=f:mail={mail}"},
    {"COLUMN => 'f:mail'", "--family=f"},
    {"QUALIFIERS => 'f:mail/'", "--cell=f:mail/{mail}=1"},
};

START_TEST(a_unique_value_goes_to_the_first_line_that_has_it)
{
    FACET("shell", "-c",
          test_format("create_index 't', 'mail', {%s, UNIQUE => true}", unique_cases[_i].source));
    struct test_run run =
        FACET_RUN("import", "t", write_rivals(), "--row={key}", unique_cases[_i].option);
    ck_contains(run.err, "line 5003 rejected");
    ck_assert_str_eq(FACET("find", "t", "mail = '0'"), "z\n");
}
END_TEST

/* An index gives its rows in the order in which they were made. */
START_TEST(a_unique_index_on_another_column_does_not_stop_the_sorting)
{
    FACET("shell", "-c", "create_index 't', 'mail', {COLUMN => 'f:mail', UNIQUE => true}");
    FACET("import", "t", write_rivals(), "--row={key}", "--cell=f:n=1");
    const char *rows = FACET("find", "t", "n = 1");
    ck_contains(rows, "\nz\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("window");
    TCase *files = test_case(suite, "files");
    tcase_add_checked_fixture(files, setup, server_stop);
    tcase_add_test(files, every_row_ends_with_its_last_line);
    tcase_add_test(files, a_refusal_leaves_every_earlier_line_stored_and_a_rerun_the_rest);
    tcase_add_test(files, a_feed_sees_the_order_of_the_file);
    tcase_add_test(files, a_row_ends_with_its_last_line_under_any_of_its_keys);
    tcase_add_loop_test(files, a_unique_value_goes_to_the_first_line_that_has_it, 0,
                        COUNT_OF(unique_cases));
    tcase_add_test(files, a_unique_index_on_another_column_does_not_stop_the_sorting);
    return suite;
}
