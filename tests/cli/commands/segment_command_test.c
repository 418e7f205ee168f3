/* Segments from the command line, the shell and HTTP, with roles and the names of tags. */
#include "tests/support/server/access.h"
#include "tests/support/server/outcome.h"
#include "tests/support/store/listeners.h"
#include "tests/support/store/segments.h"

#define ROCK "b:play IN (FIND music WHERE i:genre = 'rock')"

static void set_up(void)
{
    server_start();
    FACET("shell", "-c",
          "create 't', 'a', {NAME => 'b', EVENTS => true}; create 'music', 'i'\n"
          "put 'music', 'm1', 'i:genre', 'rock'; put 't', '1', 'b:play', 'm1', 1000\n"
          "create_segment 't', 'rock', \"" ROCK "\", {RETENTION => 60}\n"
          "create_segment 't', 'calm', 'NOT SEGMENT rock'");
}

START_TEST(segments_are_listed_described_replaced_and_dropped)
{
    ck_assert_str_eq(FACET("segment", "list", "t"),
                     "calm\t0\tNOT SEGMENT rock\nrock\t1\t" ROCK "\n");
    ck_assert_str_eq(FACET("segment", "of", "t", "1"), "rock\n");
    ck_assert_str_eq(FACET("shell", "-c", "segments_of 't', '1'"), "rock\n");
    ck_contains(FACET("segment", "describe", "t", "rock"),
                "members\t1\nstream\tup to date\nretention\t1m\ncursor\t");
    ck_assert_str_eq(FACET("count", "t", "SEGMENT rock", "--as-of", "999"), "0\n");

    FACET("merge", "t", "device", "t", "1", "--alias");
    ck_assert_str_eq(FACET("segment", "of", "t", "device"), "rock\n");
    const char *person = FACET("export", "t", "--row", "1");
    ck_contains(person, "{\"table\":\"t\",\"row\":\"1\",\"in_segment\":\"rock\"}\n");
    FACET("import", "t", test_write_file("person.jsonl", slice_of(person)));

    const char *script = FACET("shell", "-c", "describe 't'");
    ck_contains(script, "{RETENTION => 60}\ncreate_segment 't', 'calm', 'NOT SEGMENT rock'\n");
    ck_assert_str_eq(FACET("shell", "-c", test_format("drop 't'\n%sdescribe 't'", script)), script);

    ck_contains(FACET_RUN("segment", "create", "t", "rock", "a:x = 1").err, "Replaced");
    ck_contains(FACET_RUN("segment", "drop", "t", "rock").err, "segment 'calm'");
    FACET("shell", "-c", "drop 'music'; drop_segment 't', 'calm'");
    FACET("segment", "drop", "t", "rock");
    ck_assert_str_eq(FACET("shell", "-c", "list_segments 't'"), "");
}
END_TEST

START_TEST(the_server_records_what_time_and_other_tables_change)
{
    FACET("segment", "create", "t", "brief", "a:x SINCE 100ms");
    FACET("put", "t", "2", "a:x", "1");
    FACET("put", "music", "m1", "i:genre", "pop");
    ck_contains(FACET("watch", "t", "--segment", "rock", "--oldest", "--limit", "2"),
                "\tleave\t1\t");
    ck_contains(FACET("watch", "t", "--segment", "brief", "--oldest", "--limit", "2", "--json"),
                "\",\"row\":\"2\",\"change\":\"leave\",\"time\":");
    ck_contains(FACET_RUN("watch", "t", "--segment", "none").err, "it has rock, calm, brief");
}
END_TEST

static const char *const joining[][7] = {
    {"count", "t", ROCK},
    {"find", "t", ROCK, "--select", "b:play"},
    {"top", "t", "b:play", ROCK},
    {"count", "t", ROCK, "--by", "b:play"},
    {"funnel", "t", ROCK, "b:play", "--within", "1d"},
};

static struct test_run ask_joining(size_t i)
{
    const char *const *words = joining[i];
    return FACET_RUN(words[0], words[1], words[2], words[3], words[4], words[5]);
}

START_TEST(a_join_follows_its_table_through_a_truncate_a_drop_and_a_new_one)
{
    const char *with[COUNT_OF(joining)], *without[COUNT_OF(joining)];
    SHELL("create_index 't', 'played', {EVENTS => 'b:play'}");
    for (size_t i = 0; i < COUNT_OF(joining); i++) {
        with[i] = test_output(ask_joining(i));
    }
    ck_says(FACET_RUN("shell", "-c", "drop 'music'"), 1, "segment 'calm' of table 't'");
    SHELL("truncate 'music'");
    ck_assert_str_eq(FACET("segment", "of", "t", "1"), "calm\n");
    for (size_t i = 0; i < COUNT_OF(joining); i++) {
        without[i] = test_output(ask_joining(i));
        ck_assert_str_ne(without[i], with[i]);
    }
    ck_contains(FACET("watch", "t", "--segment", "rock", "--oldest", "--limit", "2"),
                "\tleave\t1\t");
    SHELL("drop_segment 't', 'calm'; drop_segment 't', 'rock'; drop 'music'");
    for (size_t i = 0; i < COUNT_OF(joining); i++) {
        ck_says(ask_joining(i), 1, "unknown table 'music'");
    }
    ck_says(FACET_RUN("segment", "create", "t", "rock", ROCK), 1, "unknown table 'music'");
    SHELL("create 'music', 'i'; create_segment 't', 'rock', \"" ROCK "\"");
    for (size_t i = 0; i < COUNT_OF(joining); i++) {
        ck_assert_str_eq(test_output(ask_joining(i)), without[i]);
    }
    FACET("put", "music", "m1", "i:genre", "rock");
    ck_assert_str_eq(FACET("segment", "of", "t", "1"), "rock\n");
    for (size_t i = 0; i < COUNT_OF(joining); i++) {
        ck_assert_str_eq(test_output(ask_joining(i)), with[i]);
    }
    ck_contains(FACET("watch", "t", "--segment", "rock", "--oldest", "--limit", "1"),
                "\tenter\t1\t");
}
END_TEST

START_TEST(a_backup_has_segments_and_their_streams)
{
    const char *before = FACET("watch", "t", "--segment", "rock", "--oldest", "--once");
    FACET("backup", test_path("backups"));
    server_stop();
    FACET("restore", test_path("backups"), "--data", test_path("restored"));
    server.data = test_path("restored");
    server_launch(&server, (const char *[]){NULL});
    ck_assert_str_eq(FACET("segment", "of", "t", "1", "--url", server.url), "rock\n");
    ck_assert_str_eq(
        FACET("watch", "t", "--segment", "rock", "--oldest", "--once", "--url", server.url),
        before);
}
END_TEST

START_TEST(a_segment_shows_a_join_to_readers_who_could_not_make_it)
{
    fixture_create("t", "b events=1");
    fixture_create("music", "i");
    fixture_put("music", "m1", "i:genre", "rock");
    fixture_put("t", "1", "b:play", "m1");
    LISTENERS_REOPEN("tokens", TOKEN_FILE("both admin:t read:music", "own admin:t", "app read:t",
                                          "label admin:music"));
    int peer = peer_open(listeners.url);
    const char *create = "{'table':'t','segment':'rock','query':'b:play IN (FIND music)'}";
    ck_contains(peer_call_as(peer, "own", "create_segment", create), "'denied'");
    ck_contains(peer_call_as(peer, "both", "create_segment", create), "'replaced':false");
    ck_contains(peer_call_as(peer, "own", "create_segment",
                             "{'table':'t','segment':'fans','query':'SEGMENT rock'}"),
                "'result'");
    ck_contains(peer_call_as(peer, "app", "count", "{'table':'t','query':'SEGMENT fans'}"),
                "'count':1");
    ck_contains(peer_call_as(peer, "app", "count",
                             "{'table':'t','query':'SEGMENT fans AND b:play IN (FIND music)'}"),
                "'denied'");
    const char *url = listeners.http_url;
    ck_assert_str_eq(peer_http_as(url, "app", "GET", "/v1/tables/t/rows/1/segments", NULL).json,
                     "{'segments':['fans','rock']}");
    ck_contains(peer_http_as(url, "app", "GET", "/v1/tables/t/segments/fans", NULL).json,
                "'depth':2");
    ck_contains(
        peer_http_as(url, "app", "GET", "/v1/tables/t/watch?segment=fans&oldest&wait=200000", NULL)
            .json,
        "'row':'1','change':'enter'");
    ck_contains(peer_call_as(peer, "label", "drop_table", "{'table':'music'}"),
                "a segment of another table");
}
END_TEST

START_TEST(a_segment_follows_the_names_of_tags)
{
    fixture_create("t", "a");
    segment_fixture_name_tags("t");
    fixture_put("t", "1", "a:tag/73", "");
    fixture_put("t", "2", "a:tag/24", "");
    segment_fixture_define("t", "others", "NOT tag = 'rock'");
    ck_assert_str_eq(segment_fixture_of("t", "1"), "");
    fixture_put("tags", "24", "info:name", "rock");
    fixture_put("tags", "73", "info:name", "metal");
    ck_assert_str_eq(query_fixture_keys("t", "SEGMENT others"), "1");
    ck_assert_str_eq(segment_fixture_of("t", "1"), "others");
    ck_assert_str_eq(segment_fixture_of("t", "2"), "");
    segment_fixture_catch_up();
    ck_assert_str_eq(segment_fixture_stream("t", "others"), "+2@0 +1@0 -2@0");

    LISTENERS_REOPEN("tokens", TOKEN_FILE("own admin:t"));
    ck_contains(peer_call_as(peer_open(listeners.url), "own", "create_segment",
                             "{'table':'t','segment':'s','query':'tag = `metal`'}"),
                "'denied'");
}
END_TEST

/* No thread follows the names here, so the stored answers stay out of date. */
START_TEST(a_rows_segments_follow_any_change_of_a_name_at_once)
{
    struct facet_error err;
    fixture_create("t", "b events=1");
    fixture_create("music", "a");
    segment_fixture_name_tags("music");
    fixture_put("music", "m1", "a:tag/73", "");
    fixture_put("t", "1", "b:play", "m1");
    segment_fixture_define("t", "fans", "b:play IN (FIND music WHERE tag = 'rock')");
    LISTENERS_REOPEN("tokens", TOKEN_FILE("app read:t"));
    int peer = peer_open(listeners.url);
    const char *row = "{'table':'t','row':'1'}";
    ck_contains(peer_call_as(peer, "app", "segments_of", row), "['fans']");
    if (_i == 0) {
        fixture_put("tags", "73", "info:name", "metal");
    } else if (_i == 1) {
        fixture_put("tags", "rock", "info:group", "an id comes before a name");
    } else if (_i == 2) {
        fixture_put("tags", "_catalogue", "info:use/music", "other");
    } else {
        ck_ok(profile_truncate_table(fx.db, SLICE("tags"), &err));
    }
    ck_contains(peer_call_as(peer, "app", "segments_of", row), "'segments':[]");
    fixture_put("t", "2", "b:play", "m1");
    ck_assert_str_eq(segment_fixture_of("t", "2"), "");
    segment_fixture_catch_up();
    ck_assert_str_eq(segment_fixture_stream("t", "fans"), "+1@0 +2@0 -1@0 -2@0");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("segment_command");
    TCase *commands = test_case(suite, "commands");
    tcase_add_checked_fixture(commands, set_up, server_stop);
    tcase_add_test(commands, segments_are_listed_described_replaced_and_dropped);
    tcase_add_test(commands, the_server_records_what_time_and_other_tables_change);
    tcase_add_test(commands, a_join_follows_its_table_through_a_truncate_a_drop_and_a_new_one);
    tcase_add_test(commands, a_backup_has_segments_and_their_streams);
    TCase *rights = test_case(suite, "rights");
    tcase_add_checked_fixture(rights, listeners_open, listeners_close);
    tcase_add_test(rights, a_segment_shows_a_join_to_readers_who_could_not_make_it);
    tcase_add_test(rights, a_segment_follows_the_names_of_tags);
    tcase_add_loop_test(rights, a_rows_segments_follow_any_change_of_a_name_at_once, 0, 4);
    return suite;
}
