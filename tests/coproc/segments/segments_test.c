/* Defining segments, what they cost a write, and the corners of their streams. */
#include "tests/support/store/segments.h"

#include "base/error.h"
#include "coproc/endpoints/merge.h"
#include "index/build/build.h"
#include "profile/maintenance/erase.h"
#include "profile/sync.h"
#include "profile/write/txn.h"
#include "tests/support/server/cluster.h"

#include <pthread.h>

#define LAPSED "b:play SINCE 60s AND NOT b:play SINCE 14s"
#define ROCK "b:play IN (FIND music WHERE genre = 'rock')"

static void set_up(void)
{
    fixture_open();
    fixture_create("t", "a, b events=1");
    fixture_create("music", "i");
    query_fixture_index("music", "genre", "i:genre", INDEX_TEXT);
}

static void define(const char *name, const char *query)
{
    segment_fixture_define("t", name, query);
}

static const char *stream(const char *name)
{
    return segment_fixture_stream("t", name);
}

static enum facet_code drop(const char *table, const char *name, struct facet_error *err)
{
    return segments_drop(fx.store->segments, slice_of(table), slice_of(name), err);
}

static bool has_segments(const char *table)
{
    struct profile_view view;
    profile_view_open(fx.db, &view);
    bool has = segment_set_in(&view, slice_of(table)) != NULL;
    profile_view_close(&view);
    return has;
}

/* Definitions */

START_TEST(a_segment_stands_for_its_query)
{
    struct facet_error err;
    fixture_put("music", "m1", "i:genre", "rock");
    fixture_put("t", "1", "b:play", "m1");
    fixture_put("t", "2", "b:play", "m2");
    fixture_put("t", "2", "a:age", "20");
    query_fixture_index("t", "segment", "a:age", INDEX_INT);
    define("lapsed", LAPSED);
    define("rock", ROCK);
    define("in", "segment lapsed AND NOT SEGMENT rock");
    define("all", "");
    fixture_switch();
    ck_assert_str_eq(segment_fixture_of("t", "1"), "all rock");
    fx.now += 15000;
    ck_assert_str_eq(segment_fixture_of("t", "2"), "all in lapsed");
    ck_assert_str_eq(segment_fixture_of("t", "nobody"), "");
    ck_assert_str_eq(query_fixture_keys("t", "SEGMENT 'in' AND segment = 20"), "2");
    ck_assert_str_eq(query_fixture_keys("t", "segment IN (20) OR SEGMENT rock"), "1 2");
    define("rock", "b:play = 'm2'");
    ck_assert_str_eq(query_fixture_keys("t", "SEGMENT 'in'"), "1");
    ck_assert(!has_segments("music"));

    struct opened_query opened;
    ck_fails(query_fixture_open("t", "SEGMENT rok", &opened, &err), FACET_NOT_FOUND,
             "no segment 'rok'; it has lapsed, rock, in, all");
    query_fixture_close(&opened);
    ck_fails(segment_fixture_try("t", "a b", "", &err), FACET_INVALID, "segment");
    ck_fails(segment_fixture_try("t", "x", "a:age = ?", &err), FACET_INVALID, "argument");
    ck_fails(segment_fixture_try("t", "x", "c:d = 1", &err), FACET_NOT_FOUND, "family");
}
END_TEST

START_TEST(time_cannot_make_a_segment_an_error)
{
    fixture_put("t", "1", "b:play", "m1");
    define("s", "b:play SINCE 10s UNTIL 0000001005000");
    fx.now += 20000;
    ck_assert_str_eq(query_fixture_keys("t", "SEGMENT s"), "");
    fixture_reopen();
    ck_assert_str_eq(segment_fixture_of("t", "1"), "");
}
END_TEST

START_TEST(cycles_are_refused)
{
    struct facet_error err;
    define("a", "a:x = 1");
    define("b", "SEGMENT a");
    segment_fixture_define("music", "m", "i:by IN (FIND t WHERE SEGMENT b)");
    ck_fails(segment_fixture_try("t", "a", "SEGMENT a", &err), FACET_INVALID, "cycle");
    ck_fails(segment_fixture_try("t", "a", "NOT SEGMENT b", &err), FACET_INVALID, "cycle");
    ck_fails(segment_fixture_try("t", "a", "a:x IN (FIND music WHERE SEGMENT m)", &err),
             FACET_INVALID, "cycle");
    fixture_put("t", "1", "a:x", "1");
    ck_assert_str_eq(segment_fixture_of("t", "1"), "a b");
}
END_TEST

START_TEST(what_a_segment_names_cannot_be_dropped)
{
    struct facet_error err;
    define("rock", ROCK);
    define("fans", "SEGMENT rock AND a:age < 25");
    ck_fails(drop("t", "rock", &err), FACET_REFUSED, "segment 'fans' of table 't'");
    ck_fails(fixture_alter("t", "a drop=1", &err), FACET_REFUSED, "segment 'fans'");
    ck_fails(index_drop(fx.db, SLICE("music"), SLICE("genre"), &err), FACET_REFUSED, "genre");
    ck_fails(profile_drop_table(fx.db, SLICE("music"), &err), FACET_REFUSED, "'music'");
    ck_ok(profile_set_disabled(fx.db, SLICE("music"), true, &err));
    fixture_put("t", "1", "b:play", "m1");
    ck_assert_uint_eq(query_fixture_count("t", "SEGMENT rock", NULL), 0);
    ck_ok(drop("t", "fans", &err));
    ck_fails(drop("t", "fans", &err), FACET_NOT_FOUND, "it has rock");
    ck_ok(profile_drop_table(fx.db, SLICE("t"), &err));
    ck_ok(index_drop(fx.db, SLICE("music"), SLICE("genre"), &err));
    segment_fixture_catch_up();
    ck_assert(!has_segments("music"));
}
END_TEST

START_TEST(segments_have_limits)
{
    struct facet_error err;
    fixture_create("u", "a");
    ck_ok(segment_fixture_try("u", "s1", "a:x = 1", &err));
    for (int i = 2; i <= MAX_SEGMENT_DEPTH; i++) {
        ck_ok(segment_fixture_try("u", test_format("s%d", i), test_format("SEGMENT s%d", i - 1),
                                  &err));
    }
    ck_fails(segment_fixture_try("u", "deeper", "SEGMENT s8", &err), FACET_LIMIT,
             "max_segment_depth is 8");
    struct buffer text = {0};
    for (int i = 0; i < 100; i++) {
        buffer_format(&text, "%sSEGMENT s1", i > 0 ? " OR " : "");
    }
    ck_fails(segment_fixture_try("u", "s1", test_format("a:x = '%0200000d'", 1), &err), FACET_LIMIT,
             "max_segment_bytes is 1048576");
    ck_ok(segment_fixture_try("u", "s2", buffer_text(&text), &err));
    ck_fails(
        segment_fixture_try("u", "s1", "a:x = 1 OR a:y = 1 OR a:z = 1 OR a:v = 1 OR a:w = 1", &err),
        FACET_LIMIT, "max_segment_terms is 4096");
    buffer_fini(&text);
}
END_TEST

/* Streams */

START_TEST(a_stream_tells_of_writes_time_and_replacement)
{
    struct facet_error err;
    fixture_put_at("t", "old", "b:play", "m1", fx.now - 20000);
    define("lapsed", LAPSED);
    fixture_put("t", "new", "b:play", "m1");
    fx.now += 100000;
    ck_assert_str_eq(stream("lapsed"), "+old@0");
    fixture_put("t", "new", "b:play", "m2");
    ck_assert_str_eq(stream("lapsed"), "+old@0 +new@14001 -new@60001");
    fixture_reopen();
    segment_fixture_catch_up();
    define("lapsed", "b:play = 'm1'");
    ck_assert_str_eq(stream("lapsed"),
                     "+old@0 +new@14001 -new@60001 -old@40001 +new@100000 +old@100000");
    define("lapsed", "b:play = 'm2'");
    ck_contains(stream("lapsed"), "+old@100000 -old@100000");

    define("other", "a:x = 1");
    ck_ok(drop("t", "lapsed", &err));
    define("lapsed", "b:play = 'm2'");
    ck_assert_str_eq(stream("lapsed"), "+new@100000");
    ck_ok(profile_truncate_table(fx.db, SLICE("t"), &err));
    fixture_put("t", "next", "b:play", "m2");
    ck_assert_str_eq(stream("lapsed"), "+next@100000");
}
END_TEST

static uint64_t reads_of_put(const char *column, const char *value)
{
    uint64_t before = fx.tap.calls[TAP_GET] + fx.tap.calls[TAP_CURSOR];
    fx.now++;
    fixture_put("t", "1", column, value);
    return fx.tap.calls[TAP_GET] + fx.tap.calls[TAP_CURSOR] - before;
}

START_TEST(a_put_reads_its_row_once_and_only_if_a_segment_may_change)
{
    for (int i = 0; i < 20; i++) {
        reads_of_put("b:play", "m1");
    }
    reads_of_put("a:name", "x");
    uint64_t name = reads_of_put("a:name", "y"), play = reads_of_put("b:play", "m1");
    define("none", "NOT a:age EXISTS");
    define("song", "b:play = 'm9' SINCE 1d");
    ck_assert_uint_eq(reads_of_put("a:name", "z"), name);
    ck_assert_uint_eq(reads_of_put("b:play", "m1"), play);
    for (int i = 0; i < 10; i++) {
        define(test_format("s%d", i), test_format("COUNT(b:play SINCE 1d) > %d", 100 + i));
    }
    define("few", "COUNT(b:play SINCE 1d) < 100");
    ck_assert_uint_eq(reads_of_put("b:play", "m1"), play + 1); /* Its state. */
    for (int i = 0; i < 10; i++) {
        define(test_format("d%d", i), test_format("COUNT(DISTINCT b:play SINCE 1d) > %d", 5 + i));
    }
    ck_assert_uint_eq(reads_of_put("b:play", "m1"), play + 2); /* And its history. */

    uint64_t before = fx.tap.entries_read;
    ck_assert_str_eq(segment_fixture_of("t", "1"), "few none");
    ck_assert_uint_eq(fx.tap.entries_read, before + 1);
}
END_TEST

static uint64_t entries_read_by_play(void)
{
    uint64_t before = fx.tap.entries_read;
    fixture_put("t", "1", "b:play", "m1");
    return fx.tap.entries_read - before;
}

START_TEST(a_play_after_a_long_pause_reads_no_history)
{
    for (int i = 0; i < 5; i++) {
        fx.now += 2000;
        entries_read_by_play();
    }
    define("any", "b:play SINCE 1s");
    fx.now += 2000;
    segment_fixture_catch_up();
    uint64_t without_history = entries_read_by_play();
    define("thrice", "COUNT(b:play SINCE 1s) >= 3");
    fx.now += 2000;
    segment_fixture_catch_up();
    ck_assert_uint_eq(entries_read_by_play(), without_history);
}
END_TEST

START_TEST(counting_a_play_reads_no_history)
{
    for (int i = 0; i < 20; i++, fx.now += 1000) {
        reads_of_put("b:play", "m1");
    }
    uint64_t play = reads_of_put("b:play", "m1");
    define("always", "b:play SINCE 1d");
    define("often", "COUNT(b:play SINCE 5s) >= 8");
    define("varied", "COUNT(DISTINCT b:play SINCE 5s) >= 12");
    for (int i = 0; i < 3; i++) {
        ck_assert_str_eq(stream("often"), "");
        ck_assert_uint_eq(reads_of_put("b:play", "m1"), play + 1); /* Its state. */
    }
    ck_assert_str_eq(stream("often"), "+1@20024");
}
END_TEST

/* No term reads the column while it changes, and it ends with the same count and newest time. */
START_TEST(stored_times_do_not_outlive_their_events)
{
    struct facet_error err;
    define("always", "a:on EXISTS");
    define("often", "a:on = 1 AND COUNT(b:play SINCE 10s) >= 3");
    fixture_put("t", "1", "a:on", "1");
    const int64_t ages[] = {90000, 50000, 40000, 1000, 0};
    for (size_t i = 0; i < COUNT_OF(ages); i++) {
        fixture_put_at("t", "1", "b:play", "m1", fx.now - ages[i]);
    }
    fixture_put_at("t", "1", "a:on", "0", fx.now + 1);
    const struct profile_change loss = {PROFILE_DELETE, SLICE("b:play"), .time = fx.now - 40000,
                                        .max_time = fx.now - 40000, .timed = true};
    ck_ok(profile_mutate(fx.db, SLICE("t"),
                         &(struct profile_mutation){SLICE("1"), &loss, .change_count = 1},
                         &fx.arena, &(struct profile_result){0}, &err));
    fixture_put_at("t", "1", "b:play", "m1", fx.now - 2000);
    fixture_put_at("t", "1", "a:on", "1", fx.now + 2);
    ck_assert_str_eq(stream("often"), "+1@0");
}
END_TEST

START_TEST(counts_and_lists_turn_at_their_bounds)
{
    struct facet_error err;
    ck_ok(fixture_alter("t", "e events=1 ttl=8", &err));
    define("three", "COUNT(b:play SINCE 10s) >= 3");
    define("over", "COUNT(b:play SINCE 10s) > 3");
    define("two", "COUNT(b:play SINCE 10s) = 2");
    define("different", "COUNT(DISTINCT b:play SINCE 10s) >= 2");
    define("listed", "b:play IN ('', 'm7') SINCE 10s");
    define("number", "b:play = 7 SINCE 10s");
    define("mortal", "COUNT(e:play) >= 3");
    const char *values[] = {"m1", "m1", "", "7.0"};
    for (size_t i = 0; i < COUNT_OF(values); i++, fx.now += 1000) {
        fixture_put("t", "1", "b:play", values[i]);
        fixture_put("t", "1", "e:play", values[i]);
    }
    fx.now += 20000;
    segment_fixture_catch_up();
    ck_assert_str_eq(stream("three"), "+1@2000 -1@11001");
    ck_assert_str_eq(stream("over"), "+1@3000 -1@10001");
    ck_assert_str_eq(stream("two"), "+1@1000 -1@2000 +1@11001 -1@12001");
    ck_assert_str_eq(stream("different"), "+1@2000 -1@12001");
    ck_assert_str_eq(stream("listed"), "+1@2000 -1@12001");
    ck_assert_str_eq(stream("number"), "+1@3000 -1@13001");
    ck_assert_str_eq(stream("mortal"), "+1@2000 -1@9000");
}
END_TEST

static void *boot(void *unused)
{
    fixture_boot();
    return unused;
}

/* The store is opened by a thread whose commits are hidden until a sync, as the server's are. */
START_TEST(readers_see_what_falls_due_after_a_start_before_any_write)
{
    pthread_t opener;
    define("active", "b:play SINCE 1s");
    fixture_put("t", "1", "b:play", "m1");
    ck_assert_int_eq(pthread_create(&opener, NULL, boot, NULL), 0);
    pthread_join(opener, NULL);
    fx.now += 2000;
    segment_fixture_catch_up();
    profile_see_only_synced(true);
    const char *seen = stream("active");
    profile_see_only_synced(false);
    ck_assert_str_eq(seen, "+1@0 -1@1001");
}
END_TEST

static uint64_t entries_read_to_find(const char *segments)
{
    uint64_t before = fx.tap.entries_read;
    ck_assert_str_eq(segment_fixture_of("t", "1"), segments);
    return fx.tap.entries_read - before;
}

START_TEST(asking_reads_one_record_unless_a_join_may_have_news)
{
    struct facet_error err;
    fixture_put("music", "m1", "i:genre", "rock");
    fixture_put("t", "1", "b:play", "m1");
    define("rock", ROCK);
    ck_assert_uint_eq(entries_read_to_find("rock"), 1);
    fixture_put("music", "m1", "i:genre", "pop");
    ck_assert_uint_gt(entries_read_to_find(""), 1);
    fixture_put("music", "m1", "i:genre", "rock");
    segment_fixture_catch_up();
    ck_assert_uint_eq(entries_read_to_find("rock"), 1);

    define("new", "b:play IN (FIND music WHERE i:genre SINCE 1s)");
    ck_assert_uint_gt(entries_read_to_find("new rock"), 1);
    fx.now += 2000;
    ck_assert_uint_gt(entries_read_to_find("rock"), 1);
    ck_ok(profile_truncate_table(fx.db, SLICE("music"), &err));
    ck_assert_uint_gt(entries_read_to_find(""), 1);
}
END_TEST

START_TEST(rows_too_large_to_keep_in_memory_get_the_same_answers)
{
    struct facet_error err;
    enum {
        EVENTS = 1500,
        COLUMNS = 100
    };
    ck_ok(fixture_alter("t", "m events=1 is_mob=1 mob_threshold=4", &err));
    define("events", "COUNT(b:play STARTS WITH '0') = 1501 AND COUNT(DISTINCT b:play) = 1501");
    define("columns", "COUNT(b:tag/* = '1') = 101");
    define("blobs", "SUM(m:x) = 300000");
    struct profile_change *changes =
        ARENA_NEW(&fx.arena, struct profile_change, EVENTS + 2 * COLUMNS);
    for (int i = 0; i < EVENTS + 2 * COLUMNS; i++) {
        changes[i] = (struct profile_change){
            .column = slice_of(i < EVENTS ? "b:play" : test_format("b:tag/%d", i / 2)),
            .value = slice_of(test_format(i < EVENTS ? "%01000d" : "%d", i < EVENTS ? i : i % 2))};
    }
    struct profile_result result;
    const struct profile_mutation all = {SLICE("1"), changes, .change_count = EVENTS + 2 * COLUMNS};
    ck_ok(profile_mutate(fx.db, SLICE("t"), &all, &fx.arena, &result, &err));
    fixture_put("t", "1", "m:x", "100000");
    ck_assert_str_eq(segment_fixture_of("t", "1"), "");
    fixture_put("t", "1", "b:play", "0");
    fixture_put("t", "1", "b:tag/8", "1");
    fixture_put("t", "1", "m:x", "200000");
    ck_assert_str_eq(segment_fixture_of("t", "1"), "blobs columns events");
}
END_TEST

START_TEST(many_rows_fall_due_at_once)
{
    enum {
        ROWS = 2200
    }; /* With their long keys, they take two listings of the due list. */
    struct facet_error err;
    struct profile_mutation *all = ARENA_NEW(&fx.arena, struct profile_mutation, ROWS);
    const struct profile_change play = {.column = SLICE("b:play"), .value = SLICE("m1")};
    for (int i = 0; i < ROWS; i++) {
        all[i] = (struct profile_mutation){slice_of(test_format("%04000d", i)), &play,
                                           .change_count = 1};
    }
    ck_ok(profile_batch(fx.db, SLICE("t"), all, ROWS, &fx.arena,
                        ARENA_NEW(&fx.arena, struct profile_result, ROWS), &err));
    define("active", "b:play SINCE 1s");
    ck_assert_uint_eq(segments_stats(fx.store->segments).changes, ROWS);
    fx.now += 1001;
    ck_assert_uint_eq(query_fixture_count("t", "SEGMENT active", NULL), 0);
    uint64_t commits = fx.tap.calls[TAP_COMMIT];
    segment_fixture_catch_up();
    ck_assert_uint_eq(segments_stats(fx.store->segments).changes, (uint64_t)2 * ROWS);
    ck_assert_uint_ge(fx.tap.calls[TAP_COMMIT] - commits, ROWS / 128);
}
END_TEST

static void *change_genre(void *followed)
{
    fixture_put("music", "m1", "i:genre", "pop");
    if (*(bool *)followed) {
        segment_fixture_catch_up();
    }
    return NULL;
}

struct race {
    struct profile_change change;
    bool followed;
};

static enum facet_code write_while_genre_changes(struct profile_txn *txn, void *context,
                                                 struct facet_error *err)
{
    struct race *race = context;
    const struct profile_table *table = NULL;
    struct profile_edit *edit = NULL;
    pthread_t thread;
    pthread_create(&thread, NULL, change_genre, &race->followed);
    pthread_join(thread, NULL);
    CHECK(profile_view_table(profile_txn_view(txn), SLICE("t"), &table, err));
    CHECK(profile_edit_open(txn, table, SLICE("1"), &edit, err));
    return profile_edit_apply(edit, &race->change, NULL, err);
}

static void race_with_genre(struct race race)
{
    struct facet_error err;
    ck_ok(profile_transact(fx.db, &(struct profile_row_name){SLICE("t"), SLICE("1")}, 1,
                           write_while_genre_changes, &race, &err));
}

START_TEST(a_write_that_races_with_a_joined_table_is_looked_at_again)
{
    fixture_put("music", "m1", "i:genre", "rock");
    define("rock", ROCK);
    race_with_genre((struct race){{.column = SLICE("b:play"), .value = SLICE("m1")}, true});
    ck_assert_str_eq(segment_fixture_of("t", "1"), "");
    segment_fixture_catch_up();
    ck_assert_str_eq(stream("rock"), "+1@0 -1@0");
}
END_TEST

START_TEST(a_delete_that_races_with_a_joined_table_leaves_no_member)
{
    fixture_put("music", "m1", "i:genre", "rock");
    fixture_put_at("t", "1", "b:play", "m1", fx.now - 5000);
    fixture_put("t", "1", "b:play", "m2");
    define("no_rock", "NOT " ROCK " SINCE 10s");
    fx.now += 6000;
    race_with_genre((struct race){.change.action = PROFILE_DELETE});
    ck_assert_str_eq(segment_fixture_of("t", "1"), "");
    segment_fixture_catch_up();
    ck_assert_str_eq(stream("no_rock"), "+1@5001 -1@6000");
}
END_TEST

START_TEST(a_row_that_will_expire_is_no_member_for_having_been_joined)
{
    fixture_create("brief", "b events=1 ttl=10");
    fixture_create("songs", "i");
    fixture_put("songs", "m1", "i:tag", "rock");
    fixture_put("brief", "fan", "b:play", "m1");
    fixture_put("brief", "other", "b:play", "m2");
    segment_fixture_define("brief", "fans", "b:play IN (FIND songs)");
    ck_assert_str_eq(segment_fixture_of("brief", "other"), "");
    fx.now += 20000;
    segment_fixture_catch_up();
    ck_assert_str_eq(segment_fixture_stream("brief", "fans"), "+fan@0 -fan@10000");
}
END_TEST

START_TEST(a_joined_table_may_be_truncated_or_left_far_behind)
{
    struct facet_error err;
    fixture_put("t", "1", "b:play", "m1");
    fixture_put("music", "m1", "i:genre", "rock");
    define("rock", ROCK);
    define("total", "COUNT(b:play) IN (FIND music)");
    ck_ok(profile_truncate_table(fx.db, SLICE("music"), &err));
    segment_fixture_catch_up();
    fixture_put("music", "m1", "i:genre", "rock");
    fx.now += 86400000;
    ck_ok(profile_sweep(fx.db, &err));
    segment_fixture_catch_up();
    fixture_put("music", "1", "i:genre", "pop");
    segment_fixture_catch_up();
    ck_assert_str_eq(stream("rock"), "+1@0 -1@0 +1@86400000");
    ck_assert_str_eq(stream("total"), "+1@86400000");
}
END_TEST

START_TEST(a_clock_that_is_set_back_brings_members_back)
{
    fixture_put("t", "1", "b:play", "m1");
    define("active", "b:play SINCE 1h");
    fx.now += 7200000;
    segment_fixture_catch_up();
    fx.now -= 7200000;
    fixture_reopen();
    segment_fixture_catch_up();
    ck_assert_str_eq(segment_fixture_of("t", "1"), "active");
    ck_assert_str_eq(stream("active"), "+1@0 -1@3600001 +1@0");
}
END_TEST

START_TEST(each_stream_has_its_own_cursors_and_retention)
{
    struct facet_error err;
    struct segment_spec brief = {SLICE("t"), SLICE("brief"), SLICE(""), .retention_seconds = 10};
    ck_ok(segments_define(fx.store->segments, &brief, &err));
    define("long", "");
    struct feed_page start = {segments_find_stream, .name = SLICE("brief")}, page = start;
    ck_ok(feed_read(fx.db, SLICE("t"), &start, &err));
    fixture_put("t", "1", "a:x", "1");
    fx.now += 120000;
    fixture_put("t", "2", "a:x", "1");
    ck_ok(profile_sweep(fx.db, &err));
    ck_assert_str_eq(stream("brief"), "+2@120000");
    ck_assert_str_eq(stream("long"), "+1@0 +2@120000");
    page.after = slice_of(start.next.text);
    ck_fails(feed_read(fx.db, SLICE("t"), &page, &err), FACET_GONE, "retention of 10 seconds");
    page.name = SLICE("long");
    ck_fails(feed_read(fx.db, SLICE("t"), &page, &err), FACET_GONE, "another segment");
}
END_TEST

START_TEST(erasure_marks_only_the_streams_that_knew_the_person)
{
    struct facet_error err;
    struct merge_report merged;
    define("one", "a:x = 1");
    define("two", "a:x = 2");
    ck_ok(feed_enable(fx.db, SLICE("t"), FEED_RETENTION_UNSAID, &err));
    fixture_put("t", "device", "a:x", "1");
    fixture_put("t", "other", "a:x", "2");
    const struct merge_request request = {{SLICE("t"), SLICE("device")},
                                          .target = {SLICE("t"), SLICE("person")}};
    ck_ok(merge_rows(fx.db, &request, &merged, &err));
    fixture_put("t", "device", "a:x", "1");
    ck_ok(profile_erase(fx.store->jobs, SLICE("t"), &SLICE("person"), 1,
                        &(struct erase_report){.versions = &(uint64_t){0}}, &err));
    ck_assert_str_eq(stream("one"), "? ? ? +device@0 ? ?");
    ck_assert_str_eq(stream("two"), "+other@0");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("segments");
    TCase *definitions = test_case(suite, "definitions");
    tcase_add_checked_fixture(definitions, set_up, fixture_close);
    tcase_add_test(definitions, a_segment_stands_for_its_query);
    tcase_add_test(definitions, time_cannot_make_a_segment_an_error);
    tcase_add_test(definitions, cycles_are_refused);
    tcase_add_test(definitions, what_a_segment_names_cannot_be_dropped);
    tcase_add_test(definitions, segments_have_limits);
    if (cluster_is_given()) {
        return suite;
    }
    TCase *streams = test_case(suite, "streams");
    tcase_add_checked_fixture(streams, set_up, fixture_close);
    tcase_add_test(streams, a_stream_tells_of_writes_time_and_replacement);
    tcase_add_test(streams, a_put_reads_its_row_once_and_only_if_a_segment_may_change);
    tcase_add_test(streams, a_play_after_a_long_pause_reads_no_history);
    tcase_add_test(streams, counting_a_play_reads_no_history);
    tcase_add_test(streams, stored_times_do_not_outlive_their_events);
    tcase_add_test(streams, counts_and_lists_turn_at_their_bounds);
    tcase_add_test(streams, readers_see_what_falls_due_after_a_start_before_any_write);
    tcase_add_test(streams, asking_reads_one_record_unless_a_join_may_have_news);
    tcase_add_test(streams, rows_too_large_to_keep_in_memory_get_the_same_answers);
    tcase_add_test(streams, many_rows_fall_due_at_once);
    tcase_add_test(streams, a_write_that_races_with_a_joined_table_is_looked_at_again);
    tcase_add_test(streams, a_delete_that_races_with_a_joined_table_leaves_no_member);
    tcase_add_test(streams, a_row_that_will_expire_is_no_member_for_having_been_joined);
    tcase_add_test(streams, a_joined_table_may_be_truncated_or_left_far_behind);
    tcase_add_test(streams, a_clock_that_is_set_back_brings_members_back);
    tcase_add_test(streams, each_stream_has_its_own_cursors_and_retention);
    tcase_add_test(streams, erasure_marks_only_the_streams_that_knew_the_person);
    return suite;
}
