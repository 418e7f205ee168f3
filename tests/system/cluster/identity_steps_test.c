/* Merges and unique claims, met or broken off at each of their calls to HBase. The tests share
 * their table, which costs most. */
#include "tests/support/server/outcome.h"
#include "tests/support/server/victim.h"

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

static struct trial {
    const char *id; /* In each of its keys and values. */
    struct victim_call call;
} trial;

#define EXPECT_TEXT(text, wanted)                                                                  \
    do {                                                                                           \
        const char *found = (text);                                                                \
        ck_assert_msg(strcmp(found, (wanted)) == 0, "%s: %s gives '%s'", trial.id, #text, found);  \
    } while (0)

static void start_servers(void)
{
    victim_prepare();
    if (cluster_try(witness, "describe_table", "{'table': 't'}", &(struct facet_error){0}) ==
        NULL) {
        SHELL("create 't', {NAME => 'a', ON_MERGE => 'add'}, {NAME => 'e', EVENTS => true};"
              "create_index 't', 'mail', {COLUMN => 'a:mail', UNIQUE => true};"
              "create_index 't', 'played', {EVENTS => 'e:play'}");
        FACET("merge", "t", "first", "t", "merge", "--alias");
    }
}

/* The call that it is killed at is kept, to arrive all the same. False if it had fewer calls, and
 * so succeeded. */
static bool kill_at(int call, const char *method, const char *params)
{
    trial.call = (struct victim_call){method, params, trial.id, .calls_left = call};
    bool held = victim_hold(&trial.call);
    victim_break(&trial.call, RELAY_DELAY, true);
    ck_assert_msg(held || trial.call.acknowledged, "%s: %s", trial.id, trial.call.refusal.message);
    return held;
}

static const char *key(const char *role)
{
    return test_format("%s-%s", trial.id, role);
}

static const char *put_of(const char *role, const char *column, const char *value)
{
    return test_format("{'table': 't', 'row': '%s', 'column': '%s', 'value': '%s'}", key(role),
                       column, value);
}

static const char *merge_of(const char *from, const char *into, bool alias)
{
    return test_format(
        "{'table': 't', 'row': '%s', 'into_table': 't', 'into_row': '%s', 'alias': %s}", key(from),
        key(into), alias ? "true" : "false");
}

static bool add_value(void *text, const struct facet_cell *cell)
{
    buffer_format(text, "%.*s ", (int)cell->value.size, cell->value.data);
    return true;
}

static const char *values_of(const char *role)
{
    struct facet_error err;
    struct buffer text = {0};
    ck_ok(facet_get(witness, "t", slice_of(key(role)), &(struct facet_select){0}, add_value, &text,
                    &err));
    const char *kept = test_format("%s", buffer_text(&text));
    buffer_fini(&text);
    return kept;
}

static const char *finds(const char *index)
{
    return cluster_find(witness, "t", test_format("%s = '%s'", index, trial.id));
}

/* Either reading may be the first to meet the merge. That of the source waits for its end. */
static bool is_merged(bool alias, bool query_first)
{
    if (query_first) {
        struct facet_error err;
        int64_t players = 0;
        ck_ok(facet_count(witness, "t", test_format("played = '%s'", trial.id), &players, &err));
        ck_assert_msg(players == 1, "%s: %ld players", trial.id, players);
    }
    const char *id = trial.id, *source = values_of("source");
    const char *players = finds("played"), *target = values_of("target");
    bool merged = strcmp(target, "10 ") != 0;
    EXPECT_TEXT(players, test_format("%s ", key(merged ? "target" : "source")));
    EXPECT_TEXT(finds("mail"), players);
    EXPECT_TEXT(target, merged ? test_format("%s 11 %s ", id, id) : "10 ");
    EXPECT_TEXT(source, !merged ? test_format("%s 1 %s ", id, id) : alias ? target : "");
    EXPECT_TEXT(values_of("cookie"), merged ? target : values_of("source"));
    return merged;
}

static void put_both_rows(void)
{
    cluster_call(
        witness, "batch",
        test_format("{'table': 't', 'mutations': [{'row': '%s', 'cells': {'a:n': '10'}},"
                    "{'row': '%s', 'cells': {'a:n': '1', 'a:mail': '%s', 'e:play': '%s'}}]}",
                    key("target"), key("source"), trial.id, trial.id));
}

static bool break_merge(int call, bool alias, bool arrives_at_once)
{
    trial.id = test_format("merge%d%d%02d", alias, arrives_at_once, call);
    put_both_rows();
    cluster_call(witness, "merge", merge_of("cookie", "source", true));
    bool killed = kill_at(call, "merge", merge_of("source", "target", alias));
    if (killed && arrives_at_once) {
        relay_deliver(&victim_relay);
    }
    bool merged = is_merged(alias, call % 2 == arrives_at_once);
    ck_assert(merged || killed);
    if (killed && !arrives_at_once) {
        relay_deliver(&victim_relay);
        ck_assert(is_merged(alias, true) || !merged);
    }
    /* The client sends it again, and then an event comes under the oldest key. */
    cluster_call(witness, "merge", merge_of("source", "target", alias));
    cluster_call(witness, "increment",
                 test_format("{'table': 't', 'row': '%s', 'column': 'a:n'}", key("cookie")));
    EXPECT_TEXT(values_of("target"), test_format("%s 12 %s ", trial.id, trial.id));
    return killed;
}

static bool break_claim(int call, bool arrives_at_once)
{
    struct facet_error err = {0};
    trial.id = test_format("claim%d%02d", arrives_at_once, call);
    bool killed = kill_at(call, "put", put_of("first", "a:mail", trial.id));
    if (killed && arrives_at_once) {
        relay_deliver(&victim_relay);
    }
    bool taken = cluster_try(witness, "put", put_of("rival", "a:mail", trial.id), &err) != NULL;
    ck_assert_msg(taken ? killed : err.code == FACET_EXISTS, "%s: %s", trial.id, err.message);
    if (killed && !arrives_at_once) {
        relay_deliver(&victim_relay);
    }
    EXPECT_TEXT(finds("mail"), test_format("%s ", key(taken ? "rival" : "first")));
    EXPECT_TEXT(values_of(taken ? "first" : "rival"), "");
    return killed;
}

START_TEST(a_merge_or_a_claim_broken_off_anywhere_is_whole_or_not_at_all)
{
    for (int arrives_at_once = 0; arrives_at_once < 2; arrives_at_once++) {
        int calls = 0;
        while (break_claim(calls, arrives_at_once)) {
            calls++;
        }
        ck_assert_int_ge(calls, 6);
        /* Up to the target's commit, a merge has the same calls with an alias and without. */
        for (calls = 0; break_merge(calls, !arrives_at_once, arrives_at_once);) {
            calls++;
        }
        ck_assert_int_ge(calls, 12);
    }
    FACET("index", "verify", "t", "mail");
    FACET("index", "verify", "t", "played");
}
END_TEST

/* A server that freezes */

enum {
    MOST_CALLS = 24, /* Of a merge. */
    FROZEN = 2 * MOST_CALLS,
};

/* The first half are left to the witness to end, and the second half's targets are erased. */
static struct frozen_merge {
    char id[16];
    const char *params;
    _Atomic int calls_left;
    _Atomic bool counted;
    bool acknowledged;
    pthread_t caller;
} frozen[FROZEN];

static sem_t stopped, thawed;

static void count_as_stopped(struct frozen_merge *merge)
{
    if (!atomic_exchange(&merge->counted, true)) {
        sem_post(&stopped);
    }
}

static enum relay_verdict hold_each_at_its_call(struct facet_slice request)
{
    bool holds = false;
    int named = 0;
    for (size_t i = 0; i < FROZEN; i++) {
        named += relay_names(request, frozen[i].id);
    }
    /* One that names several also sends another's record, which is late. */
    for (size_t i = 0; named == 1 && i < FROZEN; i++) {
        if (relay_names(request, frozen[i].id) && frozen[i].calls_left-- == 0) {
            count_as_stopped(&frozen[i]);
            holds = true;
        }
    }
    if (holds) {
        sem_wait(&thawed);
    }
    return RELAY_PASS;
}

static void *merge_until_frozen(void *context)
{
    struct frozen_merge *merge = context;
    struct facet_client *client = cluster_connect(victim.url);
    merge->acknowledged =
        cluster_try(client, "merge", merge->params, &(struct facet_error){0}) != NULL;
    facet_close(client);
    count_as_stopped(merge);
    return NULL;
}

static void freeze_in_each_step(void)
{
    sem_init(&stopped, 0, 0);
    sem_init(&thawed, 0, 0);
    for (int i = 0; i < FROZEN; i++) {
        snprintf(frozen[i].id, sizeof(frozen[i].id), "frozen%02d", i);
        trial.id = frozen[i].id;
        put_both_rows();
        frozen[i].params = merge_of("source", "target", true);
        frozen[i].calls_left = i % MOST_CALLS;
    }
    cluster_launch(&victim, victim_relay.address, "hbase_lease = 3s\n");
    victim_relay.judge = hold_each_at_its_call;
    for (size_t i = 0; i < FROZEN; i++) {
        ck_assert_int_eq(pthread_create(&frozen[i].caller, NULL, merge_until_frozen, &frozen[i]),
                         0);
    }
    for (size_t i = 0; i < FROZEN; i++) {
        sem_wait(&stopped);
    }
    ck_assert_int_eq(kill(victim.pid, SIGSTOP), 0);
    victim_relay.judge = NULL;
}

START_TEST(a_frozen_merge_that_goes_on_adds_nothing_twice_and_undoes_no_erasure)
{
    freeze_in_each_step();
    const char *erase[MOST_CALLS + 4] = {test_build_path("facet"), "erase", "t"};
    for (size_t i = 0; i < MOST_CALLS; i++) {
        erase[3 + i] = test_format("%s-target", frozen[MOST_CALLS + i].id);
    }
    ck_contains(test_output(test_run(erase, NULL)), "Still in HBase's files");
    for (size_t i = 0; i < MOST_CALLS; i++) {
        trial.id = frozen[i].id;
        cluster_call(witness, "increment",
                     test_format("{'table': 't', 'row': '%s', 'column': 'a:n'}", key("source")));
    }
    ck_assert_int_eq(kill(victim.pid, SIGCONT), 0);
    for (size_t i = 0; i < FROZEN; i++) {
        sem_post(&thawed);
    }
    for (size_t i = 0; i < FROZEN; i++) {
        pthread_join(frozen[i].caller, NULL);
    }
    for (size_t i = 0; i < FROZEN; i++) {
        const char *id = trial.id = frozen[i].id, *whole = test_format("%s 12 %s ", id, id);
        if (i < MOST_CALLS && !frozen[i].acknowledged) {
            cluster_call(witness, "merge", frozen[i].params);
        }
        EXPECT_TEXT(values_of("target"), i < MOST_CALLS ? whole : "");
        const char *source = values_of("source");
        bool stays = i >= MOST_CALLS && !frozen[i].acknowledged && source[0] != '\0';
        EXPECT_TEXT(source, i < MOST_CALLS ? whole : stays ? test_format("%s 1 %s ", id, id) : "");
        EXPECT_TEXT(finds("played"), i < MOST_CALLS || stays
                                         ? test_format("%s ", key(stays ? "source" : "target"))
                                         : "");
    }
}
END_TEST

/* Readers */

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static int occurrences(const char *text, const char *word)
{
    int count = 0;
    for (; (text = strstr(text, word)) != NULL; text++) {
        count++;
    }
    return count;
}

/* Each person has an event with the trial's id, and a:who has that too. */
static void expect_people(struct facet_client *client, int people)
{
    const char *id = trial.id;
    const char *queries[] = {"played = ?", "a:who = ?", "played = ? AND a:who = ?"};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        const char *args = i < 2 ? test_format("'%s'", id) : test_format("'%s', '%s'", id, id);
        ck_contains(cluster_call(client, "count",
                                 test_format("{'table': 't', 'query': '%s', 'args': [%s]}",
                                             queries[i], args)),
                    test_format("'count':%d}", people));
    }
    const char *rows = cluster_call(
        client, "scan", test_format("{'table': 't', 'prefix': '%s', 'columns': ['a:who']}", id));
    ck_assert_int_eq(occurrences(rows, "a:who"), people);
}

static const char *person(const char *role)
{
    return test_format("{'row': '%s', 'cells': {'a:who': '%s', 'e:play': '%s'}}", key(role),
                       trial.id, trial.id);
}

static struct test_server onlookers[2];
static struct facet_client *onlooker;
static int half_made;

static void launch_onlooker(struct test_server *which)
{
    cluster_launch(which, cluster_gateways(), "read_only = yes\n");
    onlooker = cluster_connect(which->url);
}

/* The second onlooker starts when the target has been written and the source is still there. */
static void look(void)
{
    const char *target =
        cluster_call(onlooker, "get", test_format("{'table': 't', 'row': '%s'}", key("target")));
    const char *found = cluster_call(
        onlooker, "find",
        test_format("{'table': 't', 'query': 'played = ?', 'args': ['%s']}", trial.id));
    ck_assert_int_eq(occurrences(found, trial.id), 1);
    expect_people(onlooker, 1);
    if (strstr(target, "a:who") != NULL && strstr(found, "source") != NULL && half_made++ == 0) {
        facet_close(onlooker);
        launch_onlooker(&onlookers[1]);
        expect_people(onlooker, 1);
    }
}

static enum relay_verdict look_first(struct facet_slice request)
{
    if (relay_names(request, trial.id)) {
        pthread_mutex_lock(&turn);
        if (onlooker != NULL) {
            look();
        }
        pthread_mutex_unlock(&turn);
    }
    return RELAY_PASS;
}

START_TEST(a_read_only_server_meets_the_person_once_at_each_step_of_a_merge)
{
    trial.id = "onlooked";
    cluster_call(witness, "batch",
                 test_format("{'table': 't', 'mutations': [%s]}", person("source")));
    server_end(&witness_server, SIGTERM); /* It would complete the merge. */
    victim_launch();
    launch_onlooker(&onlookers[0]);
    struct facet_client *merger = cluster_connect(victim.url);
    victim_relay.judge = look_first;
    cluster_call(merger, "merge", merge_of("source", "target", false));
    facet_close(merger);
    pthread_mutex_lock(&turn);
    ck_assert_int_gt(half_made, 0);
    EXPECT_TEXT(cluster_find(onlooker, "t", "played = 'onlooked'"), "onlooked-target ");
    facet_close(onlooker);
    server_end(&onlookers[0], SIGTERM);
    server_end(&onlookers[1], SIGTERM);
    onlooker = NULL;
    pthread_mutex_unlock(&turn);
}
END_TEST

enum {
    PEOPLE = 70, /* So that the two rows of each are read in different round trips. */
    RACED_MERGES = 12,
};

static _Atomic int merged_people;

static const char *role_of(int person, bool source)
{
    return test_format("%c%02d", source == (person % 2 == 0) ? 'a' : 'z', person);
}

static void put_people(const char *id)
{
    trial.id = id;
    const char *rows = "";
    for (int i = 0; i < 2 * PEOPLE; i++) {
        bool source = (i < PEOPLE) == (i % PEOPLE % 2 == 0);
        const char *role = role_of(i % PEOPLE, source);
        rows = test_format("%s%s%s", rows, i > 0 ? "," : "",
                           source ? person(role)
                                  : test_format("{'row': '%s', 'cells': {'a:n': '1'}}", key(role)));
    }
    cluster_call(witness, "batch", test_format("{'table': 't', 'mutations': [%s]}", rows));
}

/* From both ends in turn, and in both directions. */
static void merge_next_person(void)
{
    int done = merged_people++, person = done % 2 == 0 ? done / 2 : PEOPLE - 1 - done / 2;
    ck_assert_int_lt(done, PEOPLE);
    cluster_call(witness, "merge", merge_of(role_of(person, true), role_of(person, false), false));
}

static enum relay_verdict merge_first(struct facet_slice request)
{
    if (relay_names(request, trial.id)) {
        pthread_mutex_lock(&turn);
        merge_next_person();
        pthread_mutex_unlock(&turn);
    }
    return RELAY_PASS;
}

/* With two merges before each page. */
static int people_in_pages(struct facet_client *client, const char *erased, struct facet_error *err)
{
    int people = 0;
    for (const char *cursor = ""; cursor != NULL;) {
        const char *page = cluster_try(
            client, "scan",
            test_format("{'table': 't', 'prefix': '%s', 'snapshot': true, 'page_rows': 50%s}",
                        trial.id, cursor),
            err);
        if (page == NULL) {
            return -1;
        }
        people += occurrences(page, "a:who");
        merge_next_person();
        merge_next_person();
        if (erased != NULL) {
            FACET("erase", "t", erased);
        }
        cursor = strstr(page, "'cursor':");
        cursor = cursor == NULL ? NULL : test_format(", %.*s", (int)strlen(cursor) - 1, cursor);
    }
    return people;
}

static _Atomic bool racing;

static void *merge_people(void *unused)
{
    for (int i = 0; i < RACED_MERGES; i++) {
        merge_next_person();
    }
    racing = false;
    return unused;
}

static void race_with_merges(struct facet_client *asker)
{
    pthread_t merger;
    racing = true;
    ck_assert_int_eq(pthread_create(&merger, NULL, merge_people, NULL), 0);
    while (racing) {
        expect_people(asker, PEOPLE);
    }
    pthread_join(merger, NULL);
}

START_TEST(reads_with_a_merge_between_any_two_round_trips_meet_each_person_once)
{
    struct facet_error err;
    put_people("steady");
    victim_launch();
    struct facet_client *asker = cluster_connect(victim.url);
    victim_relay.judge = merge_first;
    expect_people(asker, PEOPLE);
    victim_relay.judge = NULL;
    pthread_mutex_lock(&turn);
    ck_assert_int_ge(merged_people, 8);
    pthread_mutex_unlock(&turn);

    ck_assert_int_eq(people_in_pages(asker, NULL, &err), PEOPLE);
    race_with_merges(asker);
    ck_assert_int_eq(people_in_pages(asker, key(role_of(0, false)), &err), -1);
    ck_assert_int_eq(err.code, FACET_GONE);
    facet_close(asker);
}
END_TEST

START_TEST(a_read_by_unique_values_follows_a_merge_between_its_pages)
{
    trial.id = "paged";
    cluster_call(witness, "put", put_of("first", "a:mail", "paged-1"));
    cluster_call(witness, "put", put_of("source", "a:mail", "paged-2"));
    const char *get = "'table': 't', 'by': 'mail', 'rows': ['paged-1', 'paged-2'], "
                      "'snapshot': true, 'page_rows': 1";
    const char *cursor =
        strstr(cluster_call(witness, "get", test_format("{%s}", get)), "'cursor':");
    ck_assert_ptr_nonnull(cursor);
    cluster_call(witness, "merge", merge_of("source", "target", false));
    ck_contains(cluster_call(witness, "get", test_format("{%s, %s", get, cursor)), key("target"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("identity_steps");
    cluster_namespace();
    TCase *tests = test_case(suite, "readers");
    tcase_add_checked_fixture(tests, start_servers, victim_clear_away);
    tcase_add_test(tests, a_read_only_server_meets_the_person_once_at_each_step_of_a_merge);
    tcase_add_test(tests, reads_with_a_merge_between_any_two_round_trips_meet_each_person_once);
    tcase_add_test(tests, a_read_by_unique_values_follows_a_merge_between_its_pages);
    tests = test_case(suite, "frozen");
    tcase_add_checked_fixture(tests, start_servers, victim_clear_away);
    tcase_add_test(tests, a_frozen_merge_that_goes_on_adds_nothing_twice_and_undoes_no_erasure);
    tests = test_case(suite, "kills");
    tcase_add_checked_fixture(tests, start_servers, victim_clear_away);
    tcase_add_test(tests, a_merge_or_a_claim_broken_off_anywhere_is_whole_or_not_at_all);
    return suite;
}
