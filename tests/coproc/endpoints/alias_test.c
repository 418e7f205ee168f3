/* Aliases: what goes through them, what comes back, and for whom. */
#include "coproc/endpoints/merge.h"
#include "profile/maintenance/erase.h"
#include "tests/support/server/access.h"
#include "tests/support/server/server.h"
#include "tests/support/store/cells.h"
#include "tests/support/store/listeners.h"

#include <pthread.h>
#include <regex.h>
#include <stdio.h>

#define FAMILIES "a versions=1 ttl=500, e events=1"
#define COOKIE "'table':'v','row':'c'"

static struct facet_error err;
static int peer;

static const char *call(const char *caller, const char *method, const char *members)
{
    return peer_call_as(peer, caller, method, test_format("{%s}", members));
}

static const char *succeed(const char *caller, const char *method, const char *members)
{
    const char *reply = call(caller, method, members);
    ck_contains(reply, "{'result':");
    return reply;
}

/* Rows are "table/key". */
static enum facet_code merge(const char *from, const char *into, bool alias,
                             struct facet_error *failure)
{
    struct merge_request request = {.alias = alias};
    slice_split(slice_of(from), '/', &request.source.table, &request.source.row);
    slice_split(slice_of(into), '/', &request.target.table, &request.target.row);
    return merge_rows(fx.db, &request, &(struct merge_report){0}, failure);
}

static enum facet_code erase(const char *table, const char *row)
{
    struct facet_slice key = slice_of(row);
    return profile_erase(fx.store->jobs, slice_of(table), &key, 1,
                         &(struct erase_report){.versions = &(uint64_t){0}}, &err);
}

static const char *const effects[] = {"changed", "unchanged", "too_old"};

static const char *put_at(const char *table, const char *row, int64_t time)
{
    ck_ok(MUTATE(table, row, PUT_AT("e:play", "x", time)));
    return effects[cells_outcomes->effect];
}

/* The visitor c has become the user ann. */
static void setup(void)
{
    listeners_open();
    fixture_create("v", FAMILIES ", own");
    fixture_create("u", FAMILIES ", billing");
    LISTENERS_REOPEN("durability", "os", "tokens",
                     TOKEN_FILE("web write:v", "users write:u", "all admin:*"));
    peer = peer_open(listeners.url);
    fixture_put_at("v", "c", "e:play", "m1", 10);
    fixture_put_at("u", "ann", "a:name", "Secret", fx.now + 5);
    fixture_put("u", "ann", "a:plays", "4141");
    succeed("all", "merge", COOKIE ",'into_table':'u','into_row':'ann','alias':true");
}

START_TEST(writes_land_in_the_target_and_tell_nothing_of_it)
{
    const char *changed = "{'result':{'time':1000000,'effect':'changed'}}";
    ck_assert_str_eq(call("web", "put", COOKIE ",'column':'e:play','value':'m2'"), changed);
    ck_assert_str_eq(call("web", "put", COOKIE ",'column':'e:play','value':'m2','time':1000000"),
                     changed);
    ck_assert_str_eq(call("web", "put", COOKIE ",'column':'a:name','value':'A','time':1000000"),
                     changed);
    ck_contains(call("web", "put", COOKIE ",'column':'a:name','value':'A','time':7"), "too_old");
    ck_assert_str_eq(call("web", "increment", COOKIE ",'column':'a:plays'"), "{'result':{}}");
    ck_assert_str_eq(call("web", "mutate",
                          COOKIE ",'changes':[{'op':'increment','column':'a:plays'},"
                                 "{'op':'append','column':'a:name','value':'!'},{'op':'delete'}]"),
                     "{'result':{'applied':true,'outcomes':[{'effect':'changed','time':1000000},"
                     "{'effect':'changed','time':1000000},{'effect':'unchanged'}]}}");
    ck_assert_str_eq(call("web", "batch",
                          "'table':'v','mutations':[{'row':'b','cells':{'a:x':'1'}},"
                          "{'row':'c','cells':{'a:x':'2'}},{'row':'d','cells':{'a:x':'3'}}]"),
                     "{'result':{'results':[[1,0,0],[1,0,0],[1,0,0]]}}");
    ck_assert_int_eq(
        peer_http_as(listeners.http_url, "web", "PUT", "/v1/tables/v/rows/c", "{'a:y':'4'}").status,
        200);
    ck_assert_str_eq(fixture_get("u", "ann"), "a:name=Secret! a:plays=4143 a:x=2 a:y=4 e:play=m2");
    ck_assert_int_eq(cells_count("v", ""), 2);

    static const char *const refusals[][3] = {
        {"increment", COOKIE ",'column':'a:name'", "its row refuses this increment"},
        {"increment", COOKIE ",'column':'a:plays','by':9223372036854775807", "its row refuses"},
        {"mutate",
         COOKIE ",'changes':[{'column':'a:x','value':'5'}],"
                "'if':{'column':'a:name','test':'present'}",
         "a condition would tell"},
        {"put", COOKIE ",'column':'billing:paid','value':'1'", "unknown family `billing`"},
        {"put", COOKIE ",'column':'own:x','value':'1'", "has no family `own`"},
        {"mutate", COOKIE ",'changes':[{'op':'append','column':'a:plays','value':'x'}]",
         "its row refuses"},
    };
    cells_index("u", "plays", INDEX_COLUMN, "a:plays", INDEX_INT);
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        const char *reply = call("web", refusals[i][0], refusals[i][1]);
        ck_contains(reply, refusals[i][2]);
        ck_assert_msg(!strstr(reply, "Secret") && !strstr(reply, "414") && !strstr(reply, "ann"),
                      "%s", reply);
    }
    ck_contains(call("users", "put", COOKIE ",'column':'a:x','value':'1'"), "denied");
}
END_TEST

START_TEST(reads_follow_an_alias_for_a_reader_of_both_tables)
{
    const char *rows = "'table':'v','rows':['c','d','c'],'columns':['e']";
    fixture_put_at("v", "d", "e:play", "own", 3);
    ck_assert_str_eq(call("all", "get", rows),
                     "{'result':{'rows':[{'row':'c','cells':[['e:play',10,'m1']]},"
                     "{'row':'d','cells':[['e:play',3,'own']]},"
                     "{'row':'c','cells':[['e:play',10,'m1']]}]}}");
    ck_contains(call("all", "history", COOKIE), "Secret");
    ck_contains(
        peer_http_as(listeners.http_url, "all", "GET", "/v1/tables/v/rows/c/cells/a:name", NULL)
            .json,
        "Secret");
    const char *fields = "'table':'v','rows':['c','d','c'],'times':[10,10,9],'select':['e:play']";
    ck_contains(call("all", "select", fields), "'values':['m1','own',null]");
    ck_contains(call("web", "select", fields), "lacks the role read on table `u`");
    ck_contains(call("all", "top", COOKIE ",'column':'e:play'"), "'values':[['m1',1]]");
    ck_contains(call("web", "top", COOKIE ",'column':'e:play'"),
                "lacks the role read on table `u`");
    static const char *const methods[] = {"get", "history", "list_aliases", "segments_of"};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        ck_contains(call("web", methods[i], COOKIE), "lacks the role read on table `u`");
        ck_contains(call("users", methods[i], COOKIE), "lacks the role read on table `v`");
    }
    ck_assert_str_eq(call("web", "list_aliases", "'table':'v'"),
                     "{'result':{'aliases':[{'table':'v','row':'c'}]}}");
    ck_assert_str_eq(call("users", "list_aliases", "'table':'u','row':'ann'"),
                     "{'result':{'aliases':[],'withheld':1}}");
    ck_assert_str_eq(call("users", "list_aliases", "'table':'u','row':'ann','merged':true"),
                     "{'result':{'aliases':[],'withheld':1}}");
    ck_ok(profile_set_disabled(fx.db, SLICE("u"), true, &err));
    ck_contains(call("all", "get", COOKIE), "disabled");
    ck_contains(call("web", "put", COOKIE ",'column':'a:x','value':'1'"), "disabled");
}
END_TEST

START_TEST(deletes_and_erasures_do_not_follow_an_alias)
{
    const char *before = fixture_versions("u", "ann");
    ck_contains(succeed("web", "delete", COOKIE), "'changed':false");
    ck_contains(succeed("web", "delete", COOKIE ",'column':'e:play'"), "'changed':false");
    ck_contains(call("all", "get", COOKIE), "Secret");
    ck_ok(erase("v", "c"));
    ck_assert_str_eq(fixture_versions("u", "ann"), before);
    ck_assert_str_eq(call("all", "list_aliases", "'table':'u'"), "{'result':{'aliases':[]}}");
    ck_assert_str_eq(put_at("u", "ann", 11), "changed");
    /* What the key did before its erasure does not reach the next person to get it either. */
    ck_ok(merge("v/c", "u/bob", true, &err));
    ck_assert_str_eq(put_at("v", "c", 10), "too_old");
    ck_assert_str_eq(put_at("v", "c", fx.now + 1), "changed");
}
END_TEST

START_TEST(chains_end_at_the_last_target_and_never_close)
{
    ck_ok(merge("u/ann", "u/anna", true, &err));
    ck_ok(merge("v/c", "u/ann", true, &err));
    fixture_put("v", "d", "a:d", "1");
    ck_contains(call("web", "merge", "'table':'v','row':'d','into_table':'v','into_row':'c'"),
                "lacks the role write on table `u`");
    ck_ok(merge("v/d", "v/c", true, &err));
    ck_fails(merge("u/anna", "v/c", true, &err), FACET_INVALID, "its own alias");
    ck_fails(merge("v/c", "u/bob", true, &err), FACET_EXISTS, "drop that alias first");
    /* Without an alias of its own, the row still takes those that it has along. */
    ck_ok(merge("u/anna", "u/last", false, &err));
    fixture_put("v", "c", "a:c", "1");
    ck_assert_str_eq(fixture_get("u", "last"), "a:c=1 a:d=1 a:name=Secret a:plays=4141 e:play=m1");
    ck_assert_int_eq(cells_count("u", "") + cells_count("v", ""), 1);

    ck_contains(succeed("users", "drop_alias", "'table':'u','row':'ann'"), "'changed':true");
    ck_contains(succeed("users", "drop_alias", "'table':'u','row':'ann'"), "'changed':false");
    fixture_put("v", "c", "a:c", "2");
    ck_assert_str_eq(fixture_get("u", "ann"), "a:c=2");
}
END_TEST

START_TEST(an_alias_ends_with_either_table)
{
    const char *table = _i % 2 == 0 ? "u" : "v";
    ck_ok((_i < 2 ? profile_truncate_table : profile_drop_table)(fx.db, slice_of(table), &err));
    if (_i >= 2) {
        fixture_create(table, FAMILIES);
    }
    fixture_put("v", "c", "a:x", "1");
    ck_assert_str_eq(fixture_get("v", "c"), "a:x=1");
    ck_assert_str_eq(call("all", "list_aliases", "'table':'v'"), "{'result':{'aliases':[]}}");
    ck_ok(merge("v/c", "u/bob", true, &err));
    ck_ok(erase("u", "ann"));
    ck_contains(call("all", "get", COOKIE), "a:x");
}
END_TEST

START_TEST(a_replay_is_dropped_under_the_key_its_aliases_and_what_was_merged_in)
{
    fixture_put_at("v", "shared", "e:play", "x", 20);
    ck_ok(merge("v/shared", "u/ann", false, &err));
    ck_ok(merge("u/ann", "u/anna", true, &err));
    fx.now += 100;
    ck_contains(succeed("all", "erase", "'table':'u','rows':['anna']"), "'aliases':2,'merged':1");
    listeners_stop_serving();
    ck_ok(profile_truncate_table(fx.db, SLICE("v"), &err));
    ck_ok(profile_drop_table(fx.db, SLICE("u"), &err));
    fixture_reopen();
    fixture_create("u", FAMILIES);
    static const char *const keys[][2] = {{"u", "anna"}, {"u", "ann"}, {"v", "c"}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        ck_assert_str_eq(put_at(keys[i][0], keys[i][1], INT64_MIN), "too_old");
        ck_assert_str_eq(put_at(keys[i][0], keys[i][1], fx.now), "too_old");
    }
    ck_assert_str_eq(put_at("v", "shared", 20), "too_old");
    ck_assert_int_eq(cells_count("u", "") + cells_count("v", ""), 0);

    ck_assert_str_eq(put_at("v", "shared", 21), "changed");
    ck_assert_str_eq(put_at("v", "anna", 20), "changed");
    ck_ok(merge("v/anna", "u/anna", false, &err));
    ck_assert_str_eq(fixture_get("u", "anna"), "");
    ck_assert_str_eq(put_at("u", "anna", fx.now + 1), "changed");
    fixture_put("v", "c", "a:x", "new");
    ck_assert_str_eq(fixture_get("v", "c"), "a:x=new");
}
END_TEST

START_TEST(an_alias_to_an_erased_row_is_gone_and_a_new_one_lets_no_replay_in)
{
    const char *old = ",'column':'e:play','value':'m1','time':10";
    succeed("all", "create_segment", "'table':'u','segment':'all','query':''");
    ck_ok(erase("u", "ann"));
    fx.now += 100;
    ck_assert_str_eq(call("all", "list_aliases", "'table':'v'"), "{'result':{'aliases':[]}}");
    ck_assert_str_eq(call("web", "segments_of", COOKIE), "{'result':{'segments':[]}}");
    ck_contains(call("web", "put", test_format(COOKIE "%s", old)), "too_old");
    /* The device is someone else's now, who must not reach the erased row. */
    fixture_put("v", "c", "a:name", "Bob");
    ck_assert_int_eq(cells_count("u", ""), 0);

    ck_ok(merge("v/d", "u/ann", true, &err));
    ck_contains(call("web", "put", test_format("'table':'v','row':'d'%s", old)), "too_old");
    ck_assert_int_eq(cells_count("u", "SEGMENT all"), 0);
    ck_assert_str_eq(put_at("v", "d", fx.now), "changed");
    ck_assert_str_eq(fixture_get("u", "ann"), "e:play=x");
    ck_contains(call("all", "segments_of", "'table':'v','row':'d'"), "['all']");
    ck_ok(erase("u", "ann"));
    ck_assert_str_eq(put_at("v", "d", fx.now), "too_old");
    ck_assert_str_eq(fixture_get("v", "c"), "a:name=Bob");
}
END_TEST

static uint64_t reads_for_a_put_and_a_get(const char *row)
{
    uint64_t before = fx.tap.calls[TAP_GET] + fx.tap.calls[TAP_CURSOR];
    succeed("all", "put",
            test_format("'table':'plain','row':'%s','column':'f:a','value':'1','time':5", row));
    succeed("all", "get", test_format("'table':'plain','row':'%s'", row));
    return fx.tap.calls[TAP_GET] + fx.tap.calls[TAP_CURSOR] - before;
}

START_TEST(a_table_without_aliases_or_erasures_reads_nothing_for_them)
{
    fixture_create("plain", "f, g");
    reads_for_a_put_and_a_get("first");
    uint64_t usual = reads_for_a_put_and_a_get("second");
    ck_ok(erase("u", "ann"));
    ck_ok(merge("v/d", "plain/target", true, &err));
    ck_fails(merge("plain/first", "u/bob", true, &err), FACET_NOT_FOUND, "unknown family");
    ck_assert_uint_eq(reads_for_a_put_and_a_get("third"), usual);
    ck_ok(merge("plain/first", "plain/second", true, &err));
    ck_assert_uint_eq(reads_for_a_put_and_a_get("fourth"), usual + 2);
    ck_ok(erase("plain", "second"));
    ck_assert_uint_eq(reads_for_a_put_and_a_get("fifth"), usual + 3);
}
END_TEST

enum {
    WRITERS = 6,
    VISITORS = 24,
    EVENTS_EACH = 6,
};

static pthread_barrier_t start_line;

/* Each visitor signs up, and then that account is merged into another, while events arrive. */
static void *play_or_sign_up(void *argument)
{
    size_t thread = *(size_t *)argument;
    struct arena arena = {0};
    struct facet_error failure;
    for (int visitor = 0; visitor < VISITORS; visitor++) {
        char cookie[16], account[16], last[16], track[16];
        snprintf(cookie, sizeof(cookie), "v/c%d", visitor);
        snprintf(account, sizeof(account), "u/a%d", visitor);
        snprintf(last, sizeof(last), "u/z%d", visitor);
        pthread_barrier_wait(&start_line);
        if (thread >= WRITERS) {
            ck_assert(merge(thread == WRITERS ? cookie : account,
                            thread == WRITERS ? account : last, true, &failure) == FACET_OK);
        }
        for (int i = 0; thread < WRITERS && i < EVENTS_EACH; i += 2) {
            snprintf(track, sizeof(track), "%zu-%d", thread, i);
            const struct profile_change puts[] = {PUT("e:play", track), PUT("e:like", track)};
            const struct profile_mutation both[] = {
                {slice_of(cookie + 2), puts, .change_count = 1},
                {slice_of(cookie + 2), puts + 1, .change_count = 1}};
            struct profile_result results[2];
            if (thread % 2 == 0) {
                fixture_change("v", cookie + 2, puts[0]);
                fixture_change("v", cookie + 2, puts[1]);
            } else {
                ck_assert(profile_batch(fx.db, SLICE("v"), both, 2, &arena, results, &failure) ==
                          FACET_OK);
            }
        }
    }
    arena_fini(&arena);
    return NULL;
}

START_TEST(sign_ups_racing_with_their_visitors_events_strand_none)
{
    pthread_t threads[WRITERS + 2];
    size_t numbers[COUNT_OF(threads)];
    ck_ok(profile_truncate_table(fx.db, SLICE("v"), &err));
    ck_ok(profile_truncate_table(fx.db, SLICE("u"), &err));
    pthread_barrier_init(&start_line, NULL, COUNT_OF(threads));
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        numbers[i] = i;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, play_or_sign_up, &numbers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    ck_assert_int_eq(cells_count("v", ""), 0);
    ck_assert_int_eq(cells_count("u", ""), VISITORS);
    for (int visitor = 0; visitor < VISITORS; visitor++) {
        struct cells_read read = cells_read_of("u", test_format("z%d", visitor));
        ck_assert_uint_eq(cells_finish(&read), WRITERS * EVENTS_EACH);
    }
}
END_TEST

START_TEST(the_commands_list_export_and_drop_aliases)
{
    const char *script =
        "create 'v', 'a'; create 'u', 'a', {NAME => 'm', IS_MOB => true, MOB_THRESHOLD => 2};"
        "put 'v', 'c', 'a:n', '1', 5; put 'u', '7', 'a:n', '1', 6; put 'u', '7', 'm:x', 'blob', 7;"
        "put 'u', '8', 'a:n', '2'";
    FACET("shell", "-c", script);
    FACET("merge", "v", "c", "u", "6", "--alias");
    FACET("merge", "u", "6", "u", "7", "--alias");
    ck_contains(FACET_RUN("merge", "v", "=d", "u", "8", "--alias").err, "an alias all the same");
    server_kill();
    server_start();
    ck_assert_str_eq(FACET("alias", "list", "v"), "v\t=d\tu\t8\nv\tc\tu\t6\n");
    ck_assert_str_eq(FACET("alias", "list", "u"), "u\t6\tu\t7\nv\tc\tu\t6\nv\t=d\tu\t8\n");
    ck_assert_str_eq(FACET("shell", "-c", "list_aliases 'v', 'c'"), "u\t6\tu\t7\nv\tc\tu\t6\n");

    const char *person = FACET("export", "u", "--row", "7");
    ck_contains(json_shorthand(slice_of(person)),
                "{'row':'7','column':'a:n','time':6,'value':'1'}\n"
                "{'row':'7','column':'a:n','time':5,'value':'1'}\n"
                "{'row':'7','column':'m:x','time':7,'value':'blob'}\n"
                "{'table':'u','row':'7','alias_table':'u','alias':'6'}\n"
                "{'table':'u','row':'6','alias_table':'v','alias':'c'}\n");
    ck_contains(FACET("export", "u", "--row", "8", "--csv"), "\n\"8\",\"alias in v\",,\"'=d\"\n");
    FACET("shell", "-c", "create 'copy', 'a', 'm'");
    FACET("import", "copy", test_write_file("person.jsonl", slice_of(person)));
    ck_contains(person, FACET("export", "copy"));

    ck_assert_str_eq(FACET("increment", "v", "c", "a:n", "40"), "");
    ck_assert_str_eq(FACET("shell", "-c", "append 'v', 'c', 'a:n', '0'; incr 'v', 'c', 'a:b'"), "");
    ck_assert_str_eq(FACET("get", "v", "c", "a:n", "--raw"), "410");
    FACET("alias", "drop", "v", "c");
    FACET("shell", "-c", "drop_alias 'v', '=d'");
    ck_assert_str_eq(FACET("alias", "list", "v"), "");
    ck_assert_str_eq(FACET("increment", "v", "c", "a:n"), "1\n");
}
END_TEST

/* Without the members that depend on the clock. */
static const char *export_of(const char *table, const char *row, const char *format)
{
    const char *text = format != NULL
                           ? FACET("export", table, "--row", row, format)
                           : json_shorthand(slice_of(FACET("export", table, "--row", row)));
    regex_t times;
    regmatch_t found;
    regcomp(&times, ",'time':[0-9]+|'(cursor|committed)':[^,]*,|[-0-9]+T[:.0-9]+Z", REG_EXTENDED);
    while (regexec(&times, text, 1, &found, 0) == 0) {
        text = test_format("%.*s%s", (int)found.rm_so, text, text + found.rm_eo);
    }
    regfree(&times);
    return text;
}

START_TEST(one_persons_export_has_their_merges_and_records_and_nobody_elses)
{
    FACET("shell", "-c", "create 'v', 'a'; create 'u', 'a'; create_segment 'u', 'all', ''");
    FACET("shell", "-c", "put 'v', 'tab', 'a:x', '1', 5; put 'v', 'pc', 'a:x', '1', 5");
    FACET("feed", "enable", "u");
    FACET("merge", "v", "tab", "v", "pc");
    FACET("merge", "v", "pc", "u", "bob");
    FACET("put", "v", "pc", "a:y", "2");
    FACET("merge", "v", "pc", "u", "ann", "--alias");
    FACET("delete", "u", "ann", "a:y");
    const char *ann =
        "{'table':'u','row':'ann','alias_table':'v','alias':'pc'}\n"
        "{'table':'u','row':'ann','merged_table':'v','merged':'pc'}\n"
        "{'row':'ann','change':'enter','table':'u','segment':'all'}\n"
        "{'row':'ann','change':'leave','table':'u','segment':'all'}\n"
        "{'row':'ann','changes':[{'op':'put','column':'a:y','value':'2'}],'table':'u'}\n";
    ck_contains(export_of("u", "ann", NULL), ann);
    ck_assert_str_eq(export_of("v", "pc", NULL), export_of("u", "ann", NULL));
    ck_assert_str_eq(export_of("u", "bob", "--csv"), "\xEF\xBB\xBFrow,column,time,value\n"
                                                     "\"bob\",\"a:x\",,\"1\"\n"
                                                     "\"bob\",\"merged from v\",,\"pc\"\n"
                                                     "\"pc\",\"merged from v\",,\"tab\"\n"
                                                     "\"bob\",\"segment\",,\"all\"\n"
                                                     "\"bob\",\"segment enter\",,\"all\"\n"
                                                     "\"bob\",\"feed put a:x\",,\"1\"\n");
    const char *file = test_write_file("bob.jsonl", slice_of(FACET("export", "u", "--row", "bob")));
    ck_contains(FACET_RUN("import", "v", file).err, "no cells: 5");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("alias");
    TCase *rules = test_case(suite, "rules");
    tcase_add_checked_fixture(rules, setup, listeners_close);
    tcase_add_test(rules, writes_land_in_the_target_and_tell_nothing_of_it);
    tcase_add_test(rules, reads_follow_an_alias_for_a_reader_of_both_tables);
    tcase_add_test(rules, deletes_and_erasures_do_not_follow_an_alias);
    tcase_add_test(rules, chains_end_at_the_last_target_and_never_close);
    tcase_add_loop_test(rules, an_alias_ends_with_either_table, 0, 4);
    tcase_add_test(rules, a_replay_is_dropped_under_the_key_its_aliases_and_what_was_merged_in);
    tcase_add_test(rules, an_alias_to_an_erased_row_is_gone_and_a_new_one_lets_no_replay_in);
    tcase_add_test(rules, a_table_without_aliases_or_erasures_reads_nothing_for_them);
    tcase_add_test(rules, sign_ups_racing_with_their_visitors_events_strand_none);
    TCase *commands = test_case(suite, "commands");
    tcase_add_checked_fixture(commands, server_start, server_stop);
    tcase_add_test(commands, the_commands_list_export_and_drop_aliases);
    tcase_add_test(commands, one_persons_export_has_their_merges_and_records_and_nobody_elses);
    return suite;
}
