/* Fields, aggregates, sequences, joins and past times: what the model in query_model_test.c cannot
 * see, such as costs, refusals, notices and unusual values. */
#include "index/build/build.h"
#include "index/kinds/kinds.h"
#include "index/query/join.h"
#include "index/query/query_private.h"
#include "tests/support/size.h"
#include "tests/support/store/query.h"

static void set_up(void)
{
    fixture_open();
    fixture_create("t", "f versions=2, e events=1, brief events=1 ttl=100");
    fixture_create("songs", "f");
}

static void put_events(const char *row, const char *column, const char *const *values)
{
    for (int64_t i = 0; values[i] != NULL; i++) {
        fixture_put_at("t", row, column, values[i], i);
    }
}

#define PUT_EVENTS(row, column, ...) put_events(row, column, (const char *[]){__VA_ARGS__, NULL})
#define ck_finds(query, keys) ck_assert_str_eq(query_fixture_keys("t", (query)), (keys))

START_TEST(sums_are_exact_in_decimal_and_past_64_bits)
{
    PUT_EVENTS("cents", "e:buy", "33.33", "33.33", "+3334e-2", "free");
    PUT_EVENTS("tenths", "e:buy", "0.1", ".2", "-1.7", "1.70");
    PUT_EVENTS("huge", "e:buy", "9223372036854775807", "9223372036854775807", "1",
               "-9223372036854775807", "-9223372036854775807");
    PUT_EVENTS("far", "e:buy", "1e30", "1e-30");
    fixture_change(
        "t", "counter",
        (struct profile_change){PROFILE_INCREMENT, SLICE("f:n"), .be64 = true, .delta = -5});
    ck_finds("SUM(e:buy) = 100", "cents");
    ck_finds("SUM(e:buy) = 0.3", "tenths");
    ck_finds("SUM(e:buy) = 1", "huge");
    ck_finds("SUM(e:buy) > 100", "far");
    ck_finds("SUM(e:buy) = 0", "counter");
    ck_finds("SUM(f:*) = -5 AND MIN(f:n) = -5", "counter");
    ck_finds("MAX(e:buy) = 9223372036854775807 AND NOT MAX(e:buy) = 9223372036854775806", "huge");
}
END_TEST

START_TEST(fields_take_any_json)
{
    PUT_EVENTS("big", "e:a", "{\"id\":18446744073709551615,\"x\":\"1\"}");
    PUT_EVENTS("both", "e:a",
               "{\"s\":\"\\\"18446744073709551615\",\"n\":[-99999999999999999999,1.5e3],"
               "\"own\":9007199254740993,\"x\":2}");
    PUT_EVENTS("exact", "e:a", "{\"id\":9007199254740993}");
    PUT_EVENTS("nested", "e:a", "{\"x\":{\"b\":[1, 2],\"a\":false},\"a b\":\"\\u0000\"}");
    PUT_EVENTS("other", "e:a", "[{\"x\":1}]", "{\"x\":1} and more", "{\"x\":", "", "1");
    fixture_put("t", "plain", "f:a", "{\"x\":1}");
    fixture_put("t", "plain", "f:a[0]", "2");
    ck_finds("e:a[x = 1]", "big");
    ck_finds("e:a[own = 9007199254740993 AND s = '\"18446744073709551615']", "both");
    ck_finds("e:a[id = 9007199254740993] AND NOT e:a[id = 9007199254740992]", "exact");
    ck_finds("e:a[x.a = false AND x.b = '[1,2]' AND 'a b' = \"\\x00\"]", "nested");
    ck_finds("e:a[NOT x EXISTS]", "exact");
    ck_finds("f:a[x] = 1 AND 'f:a[0]' = 2", "plain");
}
END_TEST

START_TEST(a_sequence_spans_the_whole_range_of_time)
{
    fixture_put_at("t", "r", "e:a", "", INT64_MIN + 1);
    fixture_put_at("t", "r", "e:b", "", INT64_MAX - 1);
    ck_finds("e:a THEN e:b", "r");
    ck_finds("e:a THEN e:b WITHIN 200000000y OR e:b THEN e:a WITHIN 1y OR e:a THEN e:a", "");
}
END_TEST

START_TEST(mistakes_are_named)
{
    static const char *const mistakes[][2] = {
        {"COUNT(e:a) > 'many'", "'many' is not one"},
        {"n[x = 1]", "an index has no fields"},
        {"e:a[x IN (1, 'a')]", "numbers or text, not both"},
        {"e:a THEN nosuch:b", "in the term e:a THEN nosuch:b"},
        {"e:a != 1 SINCE 1d UNTIL 2d", "term e:a != 1 SINCE 1d UNTIL 2d: UNTIL is earlier"},
        {"e:a IN (FIND nosuch)", "unknown table 'nosuch'"},
        {"e:a IN (FIND songs WHERE e:a = 1)", "in the term e:a = 1"},
    };
    query_fixture_index("t", "n", "f:n", INDEX_INT);
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct facet_error err;
        struct opened_query opened;
        ck_assert_int_ne(query_fixture_open("t", mistakes[i][0], &opened, &err), FACET_OK);
        ck_contains(err.message, mistakes[i][1]);
        query_fixture_close(&opened);
    }
}
END_TEST

static const char *notice_of(const char *text, int64_t time)
{
    struct facet_error err;
    struct profile_view view;
    const struct profile_table *table;
    struct profile_as_of as_of = {.time = time};
    struct query *query;
    const struct rowset *rows;
    struct buffer notice = {0};
    profile_view_open(fx.db, &view);
    ck_ok(profile_view_table(&view, SLICE("t"), &table, &err));
    ck_ok(query_open_with(&view, table, fx.store->bitmaps,
                          &(struct query_text){.query = slice_of(text)}, &as_of, &query, &err));
    ck_ok(query_rows(query, &rows, &err));
    profile_as_of_notice(&as_of, &notice);
    const char *result = test_format("%s", buffer_text(&notice));
    buffer_fini(&notice);
    query_close(query);
    profile_view_close(&view);
    return result;
}

START_TEST(a_read_of_the_past_says_when_versions_may_be_gone)
{
    query_fixture_index("t", "n", "f:n", INDEX_INT);
    for (int64_t time = 10; time <= 30; time += 10) {
        fixture_put_at("t", "r", "f:n", time == 10 ? "1" : "2", time);
        fixture_put_at("t", "r", "e:a", "1", time);
    }
    fixture_put_at("t", "r", "f:once", "1", 30);
    ck_contains(notice_of("n = 1", 19), "VERSIONS keeps of family 'f'");
    ck_contains(notice_of("e:a IN (FIND t WHERE f:n = 1) OR NOT f:n = 1", 19), "VERSIONS keeps");
    ck_assert_str_eq(notice_of("n = 1", 20), "");
    ck_assert_str_eq(notice_of("f:once = 1 OR COUNT(e:a) > 1", 19), "");

    ck_contains(notice_of("brief:a SINCE 60s", fx.now - 40000), "TTL keeps of family 'brief'");
    ck_contains(notice_of("", 25), "TTL keeps");
    ck_assert_str_eq(notice_of("brief:a SINCE 60s", fx.now - 39999), "");
    ck_assert_str_eq(notice_of("brief:a EXISTS", fx.now), "");
}
END_TEST

START_TEST(a_moved_query_counts_ages_afresh_and_forgets_its_joins)
{
    struct facet_error err;
    struct opened_query opened;
    fixture_put("t", "r", "e:a", "m1");
    ck_ok(query_fixture_open("t", "e:a IN (FIND songs) SINCE 1s", &opened, &err));
    for (int round = 0; round < 3; round++) {
        struct profile_view view;
        bool matches;
        profile_view_open(fx.db, &view);
        query_move(opened.query, &view);
        ck_ok(query_test_row(opened.query, SLICE("r"), &matches, &err));
        ck_assert_int_eq(matches, round == 1);
        query_move(opened.query, &opened.view);
        profile_view_close(&view);
        fixture_put("songs", "m1", "f:a", "");
        fx.now += 1000;
    }
    query_fixture_close(&opened);
}
END_TEST

/* Each user has an address and three plays, and each song a genre. */
static void add_rows(size_t count)
{
    struct facet_error err;
    struct profile_mutation *users = ARENA_NEW(&fx.arena, struct profile_mutation, count);
    struct profile_mutation *songs = ARENA_NEW(&fx.arena, struct profile_mutation, count);
    struct profile_result *results = ARENA_NEW(&fx.arena, struct profile_result, count);
    for (size_t i = 0; i < count; i++) {
        struct profile_change *changes = ARENA_NEW(&fx.arena, struct profile_change, 6);
        struct facet_slice key = slice_of(test_format("%05zu", i));
        changes[0] = (struct profile_change){PROFILE_PUT, SLICE("f:genre"), .value = SLICE("rock")};
        changes[1] = (struct profile_change){PROFILE_PUT, SLICE("f:mail"), .value = key};
        changes[2] = (struct profile_change){PROFILE_PUT, SLICE("f:song"), .value = key};
        for (int j = 0; j < 3; j++) {
            changes[3 + j] =
                (struct profile_change){PROFILE_PUT, SLICE("e:play"), key, j, .timed = true};
        }
        songs[i] = (struct profile_mutation){key, changes, .change_count = 1};
        users[i] = (struct profile_mutation){key, changes + 1, .change_count = 5};
    }
    ck_ok(profile_batch(fx.db, SLICE("songs"), songs, count, &fx.arena, results, &err));
    ck_ok(profile_batch(fx.db, SLICE("t"), users, count, &fx.arena, results, &err));
}

static enum facet_code count_row(struct query_walk *walk, struct facet_slice row,
                                 struct facet_error *err)
{
    (void)row;
    (void)err;
    ++*(int *)walk->context;
    return FACET_OK;
}

/* The entries read to find one user, by key and then by an index. */
static uint64_t cost_of_one_user(const char *text)
{
    struct facet_error err;
    struct opened_query opened;
    int found = 0;
    struct query_walk walk = {SLICE("00007"), SLICE("00008"), .work = INT64_MAX, .visit = count_row,
                              .context = &found};
    uint64_t before = fx.tap.entries_read;
    ck_ok(query_fixture_open("t", text, &opened, &err));
    ck_ok(query_walk(opened.query, &walk, &err));
    query_fixture_close(&opened);
    ck_assert_int_eq(found, 1);
    ck_assert_uint_eq(query_fixture_count("t", test_format("%s AND mail = '00007'", text), NULL),
                      1);
    return fx.tap.entries_read - before;
}

START_TEST(a_question_about_one_user_does_not_grow_with_the_tables)
{
    static const char *const questions[] = {
        "e:play IN (FIND songs WHERE genre = 'rock')",
        "f:song IN (FIND songs WHERE genre = 'rock')",
        "COUNT(e:play NOT IN (FIND songs WHERE f:genre = 'jazz')) = 3",
        "COUNT(e:play) < 5",
        "e:play THEN e:play IN (FIND songs) WITHIN 1d",
    };
    query_fixture_index("t", "mail", "f:mail", INDEX_TEXT);
    query_fixture_index("t", "song", "f:song", INDEX_TEXT);
    query_fixture_index("songs", "genre", "f:genre", INDEX_TEXT);
    if (_i == 1) {
        struct facet_error err;
        int64_t job;
        const struct index_spec spec = {index_kinds[INDEX_EVENTS], INDEX_EVENT,
                                        .columns = {SLICE("e:play")}};
        ck_ok(index_create(fx.store->jobs, SLICE("t"), SLICE("played"), &spec, 0, &job, &err));
        ck_ok(jobs_wait(fx.store->jobs, job, NULL, &err));
    }
    add_rows(TEST_SIZE(2000));
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        uint64_t entries = cost_of_one_user(questions[i]);
        ck_assert_msg(entries < 60, "%s read %d entries", questions[i], (int)entries);
    }
}
END_TEST

START_TEST(a_join_reads_each_named_row_once)
{
    struct query_reads reads;
    fixture_put("songs", "m1", "f:genre", "rock");
    PUT_EVENTS("a", "e:play", "m1", "m2", "m1", "m2");
    PUT_EVENTS("b", "e:play", "m2", "m1");
    ck_assert_uint_eq(query_fixture_count("t", "COUNT(e:play IN (FIND songs)) = 2", &reads), 1);
    ck_assert_uint_eq(reads.rows, 2 + 2);
}
END_TEST

START_TEST(the_joins_of_a_query_share_the_memory_for_their_keys)
{
    struct facet_error err;
    char key[MAX_KEY_BYTES + 1] = {0};
    memset(key, 'k', MAX_KEY_BYTES);
    for (int i = 0; i < 2500; i++) { /* 10 MB, so that the lists of eight joins do not fit. */
        key[0] = (char)('0' + i / 50);
        key[1] = (char)('0' + i % 50);
        fixture_put("songs", key, "f:a", "");
    }
    query_fixture_index("t", "song", "f:song", INDEX_TEXT);
    fixture_put("t", "r", "f:song", key);
    const char *text = "song NOT IN (FIND songs)";
    for (int i = 1; i < MAX_QUERY_JOINS; i++) {
        text = test_format("%s OR song %s (FIND songs)", text,
                           i == MAX_QUERY_JOINS - 1 ? "IN" : "NOT IN");
    }
    struct opened_query opened;
    const struct rowset *rows;
    int listed = 0;
    ck_ok(query_fixture_open("t", text, &opened, &err));
    ck_ok(query_rows(opened.query, &rows, &err));
    ck_assert_uint_eq(rowset_count(rows), 1);
    for (const struct query_join *join = opened.query->joins; join != NULL; join = join->next) {
        listed += join->term->join == NULL;
    }
    ck_assert(listed > 0 && listed < MAX_QUERY_JOINS);
    query_fixture_close(&opened);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("query_events");
    TCase *tests = test_case(suite, "events");
    tcase_add_checked_fixture(tests, set_up, fixture_close);
    tcase_add_test(tests, sums_are_exact_in_decimal_and_past_64_bits);
    tcase_add_test(tests, fields_take_any_json);
    tcase_add_test(tests, a_sequence_spans_the_whole_range_of_time);
    tcase_add_test(tests, mistakes_are_named);
    tcase_add_test(tests, a_read_of_the_past_says_when_versions_may_be_gone);
    tcase_add_test(tests, a_moved_query_counts_ages_afresh_and_forgets_its_joins);
    tcase_add_loop_test(tests, a_question_about_one_user_does_not_grow_with_the_tables, 0, 2);
    tcase_add_test(tests, a_join_reads_each_named_row_once);
    tcase_add_test(tests, the_joins_of_a_query_share_the_memory_for_their_keys);
    return suite;
}
