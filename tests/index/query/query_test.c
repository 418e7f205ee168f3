/* What terms mean, and what answering them reads. */
#include "base/error.h"
#include "index/build/build.h"
#include "index/kinds/kinds.h"
#include "index/reports/top.h"
#include "tests/support/store/index.h"

#include <inttypes.h>

#define ck_finds(text, keys) ck_assert_str_eq(query_fixture_keys("t", (text)), (keys))
#define ck_counts(text, count) ck_assert_uint_eq(query_fixture_count("t", (text), &reads), (count))

static struct query_reads reads;

static void set_up(void)
{
    fixture_open();
    fixture_create("t", "f, e events=1, short ttl=10");
}

/* Rows a, b, c and so on. */
static void put_values(const char *column, const char *const *values)
{
    for (char row[] = "a"; *values != NULL; values++, row[0]++) {
        fixture_put("t", row, column, *values);
    }
}

#define PUT_VALUES(column, ...) put_values((column), (const char *[]){__VA_ARGS__, NULL})

/* Row i gets i % values. */
static void put_cycle(const char *column, int rows, int values)
{
    for (int i = 0; i < rows; i++) {
        fixture_put("t", test_format("%04d", i), column, test_format("%d", i % values));
    }
}

static const char *top(const char *index, const char *text, uint64_t limit)
{
    struct facet_error err;
    struct opened_query opened;
    struct query_top found;
    ck_ok(query_fixture_open("t", text, &opened, &err));
    ck_ok(query_top(opened.query,
                    &(struct top_request){slice_of(index), INT64_MIN, INT64_MAX, .limit = limit},
                    &fx.arena, &found, &err));
    query_fixture_close(&opened);
    const char *shown = test_format("of %" PRIu64 ":", found.distinct);
    for (size_t i = 0; i < found.count; i++) {
        shown =
            test_format("%s %s=%" PRIu64, shown, found.values[i].value.data, found.values[i].count);
    }
    return shown;
}

START_TEST(integers_order_as_numbers_to_the_ends_of_their_range)
{
    query_fixture_index("t", "n", "f:n", INDEX_INT);
    PUT_VALUES("f:n", "-9223372036854775808", "-10", "-9", "0", "+09", "10", "9223372036854775806",
               "9223372036854775807");
    ck_finds("n < -9", "a b");
    ck_finds("n BETWEEN -9 AND 9", "c d e");
    ck_finds("n BETWEEN 9 AND -9", "");
    ck_finds("n > -9.5 AND n <= 9.5", "c d e");
    ck_finds("n IN (9, '10', 9.0, 0.5)", "e f");
    ck_finds("n != 0.5 AND n < 1e30 AND n > -1e30", "a b c d e f g h");
    ck_finds("n > 9223372036854775806", "h");
    ck_finds("n > 9223372036854775807 OR n < -9223372036854775808 OR n = 1e19", "");
}
END_TEST

START_TEST(floats_order_as_numbers)
{
    query_fixture_index("t", "x", "f:x", INDEX_FLOAT);
    PUT_VALUES("f:x", "-1e300", "-2.5", "-0.0", "0.1", "2", "1e300");
    ck_finds("x < 0", "a b");
    ck_finds("x = 0 OR x = 1e-1", "c d");
    ck_finds("x > -2.5 AND x != 2", "c d f");
}
END_TEST

START_TEST(a_text_value_is_not_a_prefix_unless_asked)
{
    query_fixture_index("t", "s", "f:s", INDEX_TEXT);
    PUT_VALUES("f:s", "", "73", "rock", "rockabilly", "rocl", "\xFF\xFF");
    fixture_change("t", "z",
                   (struct profile_change){.column = SLICE("f:s"), .value = SLICE("rock\0")});
    ck_finds("s = 'rock'", "c");
    ck_finds("s = \"rock\\x00\" OR s = '' OR s = 73", "a b z");
    ck_finds("s STARTS WITH 'rock'", "c d z");
    ck_finds("s STARTS WITH \"\\xFF\"", "f");
    ck_finds("s > 'rock' AND s <= 'rocl'", "d e z");
    ck_finds("s STARTS WITH ''", "a b c d e f z");
}
END_TEST

START_TEST(any_tag_may_satisfy_a_term_and_not_is_relative_to_live_rows)
{
    query_fixture_index("t", "tag", "e:tag/", INDEX_TEXT);
    fixture_put("t", "both", "e:tag/rock", "1");
    fixture_put("t", "both", "e:tag/pop", "1");
    fixture_put("t", "pop", "e:tag/pop", "1");
    fixture_put("t", "none", "f:age", "1");
    ck_finds("tag = 'rock' AND tag = 'pop'", "both");
    ck_finds("tag != 'rock'", "pop");
    ck_finds("NOT tag = 'rock'", "none pop");
    ck_finds("NOT tag EXISTS", "none");
    ck_finds("NOT tag != 'rock'", "both none");
    ck_finds("", "both none pop");
}
END_TEST

START_TEST(since_looks_at_each_tags_newest_time)
{
    query_fixture_index("t", "tag", "e:tag/", INDEX_TEXT);
    fixture_put_at("t", "a", "e:tag/rock", "1", fx.now - 5000);
    fixture_put_at("t", "a", "e:tag/pop", "1", fx.now - 1000);
    fixture_put_at("t", "b", "e:tag/rock", "1", fx.now - 2000);
    fixture_put_at("t", "b", "e:tag/rock", "1", 0);
    ck_finds("tag = 'rock' SINCE 2s", "b");
    ck_finds("tag = 'rock' SINCE 1999ms", "");
    ck_finds("tag SINCE 1s", "a");
    ck_finds("tag != 'rock' SINCE 2s", "a");
    ck_finds("tag = 'rock' SINCE '1970-01-01'", "a b");
    fixture_change(
        "t", "b",
        (struct profile_change){PROFILE_DELETE, SLICE("e:tag/rock"), .newest_only = true});
    ck_finds("tag = 'rock' SINCE 1m", "a");
}
END_TEST

/* Each kind of index is made after the values, so it lacks those that it cannot hold. */
START_TEST(a_column_term_means_the_same_with_any_index)
{
    const char *long_text = test_format("x%05000d", 0);
    PUT_VALUES("f:v", "7", "07", "7.0", "7.5", "10", "x", long_text, "9007199254740993", "");
    fixture_put("t", "z", "f:other", "7");
    if (_i <= INDEX_FLOAT) {
        query_fixture_index("t", "v", "f:v", (enum index_type)_i);
    }
    ck_finds("f:v = 7", "a b c");
    ck_finds("f:v = '7'", "a");
    ck_finds("f:v > 7", "d e h");
    ck_finds("f:v > '7'", "c d f g h");
    ck_finds("f:v != 7", "d e h");
    ck_finds("NOT f:v = 7", "d e f g h i z");
    ck_finds("f:v != '7'", "b c d e f g h i");
    ck_finds("f:v = 9007199254740992", "");
    ck_finds("f:v > 9007199254740992", "h");
    ck_finds("f:v STARTS WITH 'x'", "f g");
    ck_finds(test_format("f:v IN ('', '%s')", long_text), "g i");
    ck_finds("NOT f:v EXISTS", "z");
}
END_TEST

START_TEST(a_counter_of_eight_bytes_compares_as_its_number)
{
    PUT_VALUES("f:n", "7", "1234567\n");
    struct profile_change count = {PROFILE_INCREMENT, SLICE("f:n"), .be64 = true, .delta = 9};
    fixture_change("t", "c", count);
    count.delta = -9;
    fixture_change("t", "d", count);
    if (_i <= INDEX_FLOAT) {
        query_fixture_index("t", "n", "f:n", (enum index_type)_i);
    }
    ck_finds("f:n > 5", "a c");
    ck_finds("f:n = -9", "d");
    ck_counts("NOT f:n > 5", 2);
}
END_TEST

START_TEST(a_term_that_cannot_mean_anything_is_refused)
{
    static const struct {
        const char *text;
        enum facet_code code;
        const char *words;
    } cases[] = {
        {"agee = 1", FACET_NOT_FOUND, "age, name; a column is written family:qualifier"},
        {"name = 'x' OR g:x = 1", FACET_NOT_FOUND, "short"},
        {"age = 'old'", FACET_INVALID, "in the term age = 'old': the index holds numbers"},
        {"age STARTS WITH '1'", FACET_INVALID, "STARTS WITH needs text"},
        {"name > 5", FACET_INVALID, "the index holds text"},
        {"f:x BETWEEN 1 AND 'z'", FACET_INVALID, "numbers or text, not both"},
    };
    query_fixture_index("t", "age", "f:age", INDEX_INT);
    query_fixture_index("t", "name", "f:name", INDEX_TEXT);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct facet_error err;
        struct opened_query opened;
        ck_fails(query_fixture_open("t", cases[i].text, &opened, &err), cases[i].code,
                 cases[i].words);
        query_fixture_close(&opened);
    }
}
END_TEST

START_TEST(a_filter_reads_only_the_rows_that_indexes_leave_open)
{
    query_fixture_index("t", "s", "f:s", INDEX_TEXT);
    query_fixture_index("t", "id", "f:id", INDEX_INT);
    put_cycle("f:s", 200, 40);
    put_cycle("f:id", 200, 200);
    put_cycle("f:plain", 200, 3);
    ck_counts("f:plain = 0 AND s = '1'", 1);
    ck_assert_uint_eq(reads.rows, 5);
    ck_counts("f:plain = 0 OR s != '1'", 196);
    ck_assert_uint_eq(reads.rows, 5);
    ck_counts("f:s = '1' OR f:id < 2", 6);
    ck_assert_uint_eq(reads.rows, 0);

    /* Nor is a long range read for the sake of one row. */
    ck_counts("id >= 0 AND id = 7", 1);
    ck_assert_uint_eq(reads.rows, 1);
    ck_assert_uint_lt(reads.entries, 30);
}
END_TEST

START_TEST(common_values_are_answered_from_bitmaps_that_follow_writes)
{
    query_fixture_index("t", "n", "f:n", INDEX_INT);
    put_cycle("f:n", 300, 3);
    ck_counts("NOT n IN (0, 1)", 100);
    ck_assert_uint_eq(reads.entries, 500);
    fixture_put("t", "0000", "f:n", "2");
    fixture_put("t", "new", "f:other", "2");
    fixture_delete("t", "0002", "");
    uint64_t read_before = fx.tap.entries_read;
    ck_counts("NOT n IN (0, 1)", 101);
    ck_assert_uint_eq(reads.bitmaps, 3);
    ck_assert_uint_eq(fx.tap.entries_read, read_before);

    struct facet_error err;
    ck_ok(profile_truncate_table(fx.db, SLICE("t"), &err));
    ck_counts("n = 0 OR NOT n = 1", 0);
}
END_TEST

START_TEST(rare_values_cost_no_bitmaps)
{
    query_fixture_index("t", "mail", "f:mail", INDEX_TEXT);
    put_cycle("f:mail", 1002, 1000);
    ck_counts("mail STARTS WITH ''", 1002);
    ck_assert_str_eq(top("mail", "", 4), "of 1000: 0=2 1=2 10=1 100=1");
    ck_assert_uint_eq(index_bitmaps_stats(fx.store->bitmaps).bitmaps, 0);
}
END_TEST

START_TEST(the_cache_keeps_to_its_budget_and_to_what_was_used_last)
{
    fx.bitmap_bytes = 1600; /* For three bitmaps. */
    fixture_reopen();
    query_fixture_index("t", "n", "f:n", INDEX_INT);
    put_cycle("f:n", 500, 5);
    for (int value = 1; value < 5; value++) {
        ck_counts(test_format("n = %d", value), 100);
        ck_assert_uint_eq(reads.bitmaps, 0);
        ck_counts("n = 0", 100);
        ck_assert_uint_eq(reads.bitmaps, value > 1);
        ck_assert_uint_le(index_bitmaps_stats(fx.store->bitmaps).bytes, 1600);
    }
    ck_assert_uint_eq(index_bitmaps_stats(fx.store->bitmaps).bitmaps, 3);
    for (int i = 0; i < 600; i++) {
        fixture_put("t", test_format("more%d", i), "f:n", "0");
    }
    ck_assert_uint_le(index_bitmaps_stats(fx.store->bitmaps).bitmaps, 1);
    ck_counts("n = 0", 700);
}
END_TEST

START_TEST(counts_drop_the_moment_a_cell_expires)
{
    query_fixture_index("t", "n", "short:n", INDEX_INT);
    put_cycle("short:n", 200, 2);
    fixture_put("t", "0000", "f:stays", "1");
    fx.now += 1;
    fixture_put("t", "0001", "short:n", "1");
    fx.now += 9998;
    ck_counts("n = 1 OR NOT n = 1", 200);
    fx.now += 1;
    for (int swept = 0; swept < 2; swept++) {
        ck_counts("n = 1", 1);
        ck_counts("", 2);
        ck_finds("NOT n EXISTS", "0000");
        ck_assert_str_eq(top("n", "", 10), "of 1: 1=1");
        struct facet_error err;
        ck_ok(profile_sweep(fx.db, &err));
    }
}
END_TEST

START_TEST(counts_are_exact_when_thousands_of_rows_await_the_sweeper)
{
    query_fixture_index("t", "n", "short:n", INDEX_INT);
    put_cycle("short:n", 4200, 2);
    ck_counts("n = 1", 2100);
    fx.now += 10000;
    fixture_put("t", "new", "short:n", "1");
    ck_counts("n = 1", 1);
    ck_assert_uint_eq(reads.bitmaps, 0);
    ck_counts("NOT n = 0", 1);
}
END_TEST

START_TEST(an_index_that_is_building_is_answered_from_the_rows)
{
    struct facet_error err;
    put_cycle("f:n", 300, 3);
    struct index_spec spec = {index_kinds[INDEX_COLUMN], INDEX_INT, .columns = {SLICE("f:n")}};
    int64_t job;
    ck_ok(index_create(fx.store->jobs, SLICE("t"), SLICE("n"), &spec, 1, &job, &err));
    ck_counts("n >= 1", 200);
    ck_assert_uint_eq(reads.rows, 300);

    struct opened_query opened;
    struct query_top found;
    ck_ok(query_fixture_open("t", "", &opened, &err));
    ck_fails(query_top(opened.query,
                       &(struct top_request){SLICE("n"), INT64_MIN, INT64_MAX, .limit = 1},
                       &fx.arena, &found, &err),
             FACET_BUSY, "built");
    query_fixture_close(&opened);
}
END_TEST

/* While the index is being built, rows are tested instead. */
START_TEST(a_qualifier_that_the_index_left_out_matches_by_no_plan)
{
    struct facet_error err;
    fixture_put("t", "a", "f:tag/07", "");
    fixture_put("t", "b", "f:tag/7", "");
    fixture_put("t", "c", "f:tag/7.0", "");
    struct index_spec spec = {index_kinds[INDEX_QUALIFIERS], _i, .columns = {SLICE("f:tag/")}};
    int64_t job;
    index_fixture_hold(TAP_INGEST);
    ck_ok(index_create(fx.store->jobs, SLICE("t"), SLICE("tag"), &spec, 0, &job, &err));
    ck_finds("tag = 7", "b");
    ck_finds("NOT tag EXISTS", "a c");
    index_fixture_release();
    ck_contains(index_fixture_report(job), "'unparsed':2");
    ck_finds("tag = 7", "b");
    ck_finds("NOT tag EXISTS", "a c");
}
END_TEST

static int calls_until_fault;

static bool fail_one_call(enum tap_call call)
{
    (void)call;
    return calls_until_fault-- != 0;
}

START_TEST(a_failed_read_is_an_error_and_leaves_no_wrong_bitmap)
{
    query_fixture_index("t", "n", "short:n", INDEX_INT);
    fixture_put("t", "expired", "short:n", "1");
    fx.now += 10000;
    put_cycle("short:n", 200, 2);
    fixture_put("t", "odd", "f:x", "1");
    enum facet_code rc = FACET_IO;
    for (int fault = 0; rc != FACET_OK; fault++) {
        struct facet_error err;
        struct opened_query opened;
        const struct rowset *rows;
        ck_ok(query_fixture_open("t", "n = 1 OR NOT n >= 0 AND f:x = 1", &opened, &err));
        calls_until_fault = fault;
        fx.tap.before = fail_one_call;
        rc = query_rows(opened.query, &rows, &err);
        fx.tap.before = NULL;
        ck_assert(rc == FACET_OK ? rowset_count(rows) == 101 && fault > 3 : rc == FACET_IO);
        query_fixture_close(&opened);
    }
    ck_counts("n = 0 OR NOT n = 0", 201);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("query");
    TCase *meaning = test_case(suite, "meaning");
    tcase_add_checked_fixture(meaning, set_up, fixture_close);
    tcase_add_test(meaning, integers_order_as_numbers_to_the_ends_of_their_range);
    tcase_add_test(meaning, floats_order_as_numbers);
    tcase_add_test(meaning, a_text_value_is_not_a_prefix_unless_asked);
    tcase_add_test(meaning, any_tag_may_satisfy_a_term_and_not_is_relative_to_live_rows);
    tcase_add_test(meaning, since_looks_at_each_tags_newest_time);
    tcase_add_loop_test(meaning, a_column_term_means_the_same_with_any_index, 0, INDEX_FLOAT + 2);
    tcase_add_loop_test(meaning, a_counter_of_eight_bytes_compares_as_its_number, 0,
                        INDEX_FLOAT + 2);
    tcase_add_test(meaning, a_term_that_cannot_mean_anything_is_refused);
    tcase_add_test(meaning, counts_drop_the_moment_a_cell_expires);
    tcase_add_test(meaning, counts_are_exact_when_thousands_of_rows_await_the_sweeper);
    tcase_add_test(meaning, an_index_that_is_building_is_answered_from_the_rows);
    tcase_add_loop_test(meaning, a_qualifier_that_the_index_left_out_matches_by_no_plan, INDEX_INT,
                        INDEX_FLOAT + 1);
    TCase *reading = test_case(suite, "reading");
    tcase_add_checked_fixture(reading, set_up, fixture_close);
    tcase_add_test(reading, a_filter_reads_only_the_rows_that_indexes_leave_open);
    tcase_add_test(reading, common_values_are_answered_from_bitmaps_that_follow_writes);
    tcase_add_test(reading, rare_values_cost_no_bitmaps);
    tcase_add_test(reading, the_cache_keeps_to_its_budget_and_to_what_was_used_last);
    tcase_add_test(reading, a_failed_read_is_an_error_and_leaves_no_wrong_bitmap);
    return suite;
}
