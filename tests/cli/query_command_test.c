/* count, find, top and aggregate as a user runs them. */
#include "tests/support/server.h"

#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

static void set_up(void)
{
    server_start();
    FACET("shell", "-c",
          "create 'users', 'attr', 'listen', {NAME => 'bhvr', EVENTS => true}\n"
          "create_index 'users', 'age', {COLUMN => 'attr:age', TYPE => 'int'}\n"
          "create_index 'users', 'tag', {QUALIFIERS => 'bhvr:tag/'}\n"
          "put 'users', 'ann', 'attr:age', '20', 1000\n"
          "put 'users', 'ann', 'bhvr:tag/rock', '7', 1000\n"
          "put 'users', 'ann', 'bhvr:tag/rock', '8', 2000\n"
          "put 'users', 'ann', 'bhvr:tag/pop', '7', 1000\n"
          "put 'users', 'ann', 'listen:1', '10'\n"
          "put 'users', 'ann', 'listen:2', '-4'\n"
          "put 'users', 'bob', 'attr:age', '9', 1000\n"
          "put 'users', 'bob', 'bhvr:tag/rock', '7', 1000\n"
          "put 'users', 'bob', 'listen:1', '10'\n"
          "put 'users', 'bob', 'listen:3', 'many'\n"
          "put 'users', \"cy\\x0A\", 'listen:1', '0.5'\n");
}

static const char *failure(struct test_run run)
{
    ck_assert(run.status != 0 && run.out_size == 0);
    return run.err;
}

START_TEST(count_prints_one_number_and_explains_on_standard_error)
{
    ck_assert_str_eq(FACET("count", "users"), "3\n");
    struct test_run run = FACET_RUN("count", "users", "listen:2 < 0 AND NOT age > 30", "--explain");
    ck_assert_str_eq(test_output(run), "1\n");
    ck_assert_str_eq(run.err, "AND\n"
                              "  NOT\n"
                              "    age > 30: index; 'age' gave 0 rows (bitmaps 0, entries 0)\n"
                              "  listen:2 < 0: filter\n"
                              "read: cached bitmaps 1, entries 0, rows tested 3, pages 1\n");
    ck_contains(failure(FACET_RUN("count", "users", "tag = rock")), "tag = <here>rock");
    ck_contains(failure(FACET_RUN("count", "users", "tags = 'rock'")), "age, tag");
}
END_TEST

START_TEST(find_prints_keys_or_chosen_cells)
{
    ck_assert_str_eq(FACET("find", "users", "NOT tag = 'pop'"), "bob\ncy\\x0A\n");
    ck_assert_str_eq(FACET("find", "users", "age < 30", "--limit", "1"), "ann\n");
    ck_assert_str_eq(FACET("find", "users", "age < 30", "--prefix", "b"), "bob\n");
    struct test_run run =
        FACET_RUN("find", "users", "NOT age = 20", "--column", "attr:a*", "--json");
    ck_assert_str_eq(test_output(run),
                     "{\"row\":\"bob\",\"column\":\"attr:age\",\"time\":1000,\"value\":\"9\"}\n");
    ck_contains(run.err, "1 of the 2 matching rows had none of these columns");
    ck_contains(failure(FACET_RUN("find", "users", "age = 9", "--json")), "needs --column");
}
END_TEST

START_TEST(top_lists_values_by_their_rows)
{
    ck_assert_str_eq(FACET("top", "users", "tag"), "rock\t2\npop\t1\n");
    ck_assert_str_eq(FACET("top", "users", "age"), "9\t1\n20\t1\n");
    ck_assert_str_eq(FACET("top", "users", "tag", "age = 20", "--limit", "1"), "pop\t1\n");
    ck_contains(failure(FACET_RUN("top", "users", "tag", "--limit", "10001")), "max_top_values");
}
END_TEST

START_TEST(top_draws_bars_on_a_terminal)
{
    int terminal;
    const char *program = test_build_path("facet");
    pid_t child = forkpty(&terminal, NULL, NULL, NULL);
    if (child == 0) {
        execl(program, "facet", "top", "users", "tag", NULL);
        _exit(127);
    }
    char screen[2000] = {0};
    size_t size = 0;
    for (ssize_t got; (got = read(terminal, screen + size, sizeof(screen) - 1 - size)) > 0;) {
        size += (size_t)got;
    }
    waitpid(child, NULL, 0);
    close(terminal);
    const char *half = "████████████████████";
    ck_contains(screen, test_format("2  %s%s\r\n", half, half));
    ck_contains(screen, test_format("1  %s\r\n", half));
}
END_TEST

START_TEST(aggregate_sums_numbers_and_counts_the_rest)
{
    ck_assert_str_eq(FACET("aggregate", "users", "listen:*", "--distinct"),
                     "rows\t3\ncount\t5\nsum\t16.5\nmin\t-4\nmax\t10\nmean\t4.125\nunparsed\t1\n"
                     "distinct\t4\n");
    ck_contains(FACET("aggregate", "users", "listen:1", "tag = 'rock'"), "count\t2\nsum\t20\n");
    ck_contains(FACET("aggregate", "users", "listen", "--start", "b", "--stop", "c"),
                "rows\t1\ncount\t2\nsum\t10\n");
    ck_assert_str_eq(FACET("aggregate", "users", "listen:3"),
                     "rows\t1\ncount\t1\nsum\t0\nmin\t\nmax\t\nmean\t\nunparsed\t1\n");
    ck_contains(FACET("aggregate", "users", "bhvr:tag/rock", "--all-versions"), "count\t3\n");
    ck_contains(FACET("aggregate", "users", "bhvr", "--all-versions", "--since", "2000"),
                "count\t1\nsum\t8\n");
    ck_contains(failure(FACET_RUN("aggregate", "users", "nosuch:x", "age = 1")), "nosuch");
}
END_TEST

START_TEST(aggregate_counts_a_row_in_each_of_its_groups)
{
    ck_assert_str_eq(FACET("aggregate", "users", "listen:1", "--by", "tag", "--distinct"),
                     "pop\t1\t1\t10\t10\t10\t10\t0\t1\nrock\t2\t2\t20\t10\t10\t10\t0\t1\n");
    ck_assert_str_eq(FACET("aggregate", "users", "listen", "--by", "age"),
                     "9\t1\t2\t10\t10\t10\t10\t1\n20\t1\t2\t6\t-4\t10\t3\t0\n");
    ck_contains(failure(FACET_RUN("aggregate", "users", "listen", "--by", "x")), "age, tag");
}
END_TEST

START_TEST(sums_stay_exact_past_the_range_of_their_values)
{
    static const char *const cases[][3] = {
        {"9007199254740993", "2", "sum\t9007199254740995\nmin\t2\nmax\t9007199254740993\n"},
        {"9223372036854775807", "776627963145224194", "sum\t10000000000000000001\n"},
        {"-9223372036854775808", "-9223372036854775808", "sum\t-18446744073709551616\n"},
        {"1.5e308", "1.5e308", "sum\t3e+308\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FACET("put", "users", "ann", "attr:big", "--", cases[i][0]);
        FACET("put", "users", "bob", "attr:big", "--", cases[i][1]);
        ck_contains(FACET("aggregate", "users", "attr:big"), cases[i][2]);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("query_command");
    TCase *commands = test_case(suite, "commands");
    tcase_add_checked_fixture(commands, set_up, server_stop);
    tcase_add_test(commands, count_prints_one_number_and_explains_on_standard_error);
    tcase_add_test(commands, find_prints_keys_or_chosen_cells);
    tcase_add_test(commands, top_lists_values_by_their_rows);
    tcase_add_test(commands, top_draws_bars_on_a_terminal);
    tcase_add_test(commands, aggregate_sums_numbers_and_counts_the_rest);
    tcase_add_test(commands, aggregate_counts_a_row_in_each_of_its_groups);
    tcase_add_test(commands, sums_stay_exact_past_the_range_of_their_values);
    return suite;
}
