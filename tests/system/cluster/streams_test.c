/* The change feed and segments' streams through two servers. A relay stands between the victim and
 * its gateway. The tests share one table, and each has rows of its own. */
#include "coproc/endpoints/merge.h"
#include "coproc/segments/read.h"
#include "profile/maintenance/erase.h"
#include "profile/observer.h"
#include "profile/write/apart.h"
#include "tests/support/server/cluster.h"
#include "tests/support/server/outcome.h"
#include "tests/support/server/peer.h"
#include "tests/support/server/relay.h"
#include "tests/support/store/fixture.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

enum {
    WAIT_MS = 20000,
    WRITERS = 4,
    WRITES = 13, /* Odd, so that each writer ends with the flag down. */
    BUSY_ROWS = 2,
    DAY_MS = 24 * 3600 * 1000,
};

static struct test_server victim, witness_server;
static struct facet_client *witness;
static struct relay relay;

/* Consumers */

struct consumer {
    const char *segment; /* NULL for the feed. */
    const char *after;
    json_t *rows; /* For each, the values that f:n was given, or its enters and leaves. */
    size_t count;
};

static const char *text_of(const json_t *object, const char *member)
{
    return json_string_value(json_object_get(object, member));
}

static const char *heard(const struct consumer *consumer, const char *row)
{
    const char *text = text_of(consumer->rows, row);
    return text != NULL ? text : "";
}

static void hear(struct consumer *consumer, const json_t *record)
{
    const char *row = text_of(record, "row"), *word = text_of(record, "change");
    const json_t *changes = json_object_get(record, "changes");
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        word = strcmp(text_of(change, "column"), "f:n") == 0 ? text_of(change, "value") : word;
    }
    if (word != NULL) {
        json_object_set_new(consumer->rows, row, json_sprintf("%s%s ", heard(consumer, row), word));
        consumer->count++;
    }
}

/* Returns how many records the page had. */
static size_t consume(struct consumer *consumer, struct facet_client *client, int wait_ms)
{
    const char *params = test_format(
        "{'table': 't', 'wait': %d%s%s}", wait_ms,
        consumer->segment != NULL ? test_format(", 'segment': '%s'", consumer->segment) : "",
        consumer->after != NULL ? test_format(", 'after': '%s'", consumer->after) : "");
    json_t *page = json_loads(json_longhand(cluster_call(client, "watch", params)), 0, NULL);
    const json_t *records = json_object_get(page, "records");
    size_t count = json_array_size(records);
    for (size_t i = 0; i < count; i++) {
        hear(consumer, json_array_get(records, i));
    }
    consumer->after = test_format("%s", text_of(page, "after"));
    json_decref(page);
    return count;
}

static json_t *all_rows; /* Owns those of the test's consumers. */

static json_t *new_rows(void)
{
    json_t *rows = json_object();
    json_array_append_new(all_rows, rows);
    return rows;
}

static struct consumer consumer_from_now(const char *segment)
{
    struct consumer consumer = {segment, .rows = new_rows()};
    consume(&consumer, witness, 0);
    return consumer;
}

static void await_words(struct consumer *consumer, const char *row, const char *words)
{
    while (strlen(heard(consumer, row)) < strlen(words)) {
        const char *before = consumer->after;
        int64_t deadline_us = clock_steady_us() + WAIT_MS * INT64_C(1000);
        while (consume(consumer, witness, WAIT_MS) == 0) {
            ck_assert_msg(clock_steady_us() < deadline_us, "after %s, %s stays at '%s', not '%s'",
                          before, row, heard(consumer, row), words);
        }
    }
    ck_assert_msg(strcmp(heard(consumer, row), words) == 0, "%s has '%s', not '%s'", row,
                  heard(consumer, row), words);
}

/* Servers */

static const char *mutation(const char *row, const char *changes)
{
    return test_format("{'table': 't', 'row': '%s', 'changes': [%s]}", row, changes);
}

static const char *counting(const char *row, int flag)
{
    return mutation(row, test_format("{'op': 'increment', 'column': 'f:n'},"
                                     "{'column': 'f:flag', 'value': '%d'}",
                                     flag));
}

static void create_table(void)
{
    static bool created;
    if (created) {
        return;
    }
    created = true;
    cluster_launch(&witness_server, cluster_gateways(), "");
    const char *schema = "create 't', 'f', {NAME => 'e', EVENTS => true};"
                         "create_segment 't', 'flagged', \"f:flag = '1'\";"
                         "create_segment 't', 'recent', \"e:seen SINCE 2s\";"
                         "create_segment 't', 'fan', \"f:idol IN (FIND t WHERE f:star = '1')\"";
    FACET("shell", "--url", witness_server.url, "-c", schema);
    FACET("feed", "enable", "t", "--url", witness_server.url);
    server_end(&witness_server, SIGTERM);
}

static void launch_victim(void)
{
    cluster_launch(&victim, relay.address, "hbase_lease = 5s\n");
}

/* A trial holds back one of the victim's calls. */
static struct trial {
    const char *words[2]; /* The calls that count have both. */
    _Atomic int calls_left;
    _Atomic bool held;
    enum relay_verdict verdict;
    const char *method, *params;
    bool acknowledged;
    pthread_t caller;
} trial;

static sem_t reached, released;

static void start_servers(void)
{
    all_rows = json_array();
    sem_init(&reached, 0, 0);
    sem_init(&released, 0, 0);
    cluster_launch(&witness_server, cluster_gateways(), "");
    witness = cluster_connect(witness_server.url);
    relay_start(&relay, RELAY_THRIFT, cluster_file("gateway-1"));
    launch_victim();
}

static void stop_servers(void)
{
    json_decref(all_rows);
    facet_close(witness);
    server_end(&victim, SIGTERM);
    server_end(&witness_server, SIGTERM);
}

static enum relay_verdict hold_one_call(struct facet_slice request)
{
    for (size_t i = 0; i < COUNT_OF(trial.words); i++) {
        if (memmem(request.data, request.size, trial.words[i], strlen(trial.words[i])) == NULL) {
            return RELAY_PASS;
        }
    }
    if (trial.calls_left-- != 0) {
        return RELAY_PASS;
    }
    trial.held = true;
    sem_post(&reached);
    sem_wait(&released);
    return trial.verdict;
}

static void *call_victim(void *unused)
{
    struct facet_error err;
    struct facet_client *client = cluster_connect(victim.url);
    trial.acknowledged = cluster_try(client, trial.method, trial.params, &err) != NULL;
    facet_close(client);
    if (!trial.held) {
        sem_post(&reached);
    }
    return unused;
}

/* False if the victim has answered without making that call. */
static bool begin_trial(void)
{
    relay.judge = hold_one_call;
    ck_assert_int_eq(pthread_create(&trial.caller, NULL, call_victim, NULL), 0);
    sem_wait(&reached);
    return trial.held;
}

static void end_trial(bool kills)
{
    int faults = relay.faulted;
    if (trial.held && kills) {
        server_end(&victim, SIGKILL);
    }
    if (trial.held) {
        sem_post(&released);
    }
    if (trial.held && trial.verdict != RELAY_PASS) {
        relay_await_fault(&relay, faults);
    }
    pthread_join(trial.caller, NULL);
    relay.judge = NULL;
    ck_assert(trial.acknowledged || (trial.held && kills));
    if (victim.pid == 0) {
        launch_victim();
    }
}

static const struct fault {
    bool kills;
    enum relay_verdict verdict;
} faults[] = {{true, RELAY_LOSE_REQUEST},
              {true, RELAY_LOSE_REPLY},
              {true, RELAY_DELAY},
              {false, RELAY_LOSE_REPLY},
              {false, RELAY_DELAY}};

/* Racing */

static void *write_many(void *url)
{
    struct facet_client *client = cluster_connect(url);
    for (int i = 0; i < WRITES * BUSY_ROWS; i++) {
        cluster_call(client, "mutate",
                     counting(test_format("busy-%d", i % BUSY_ROWS), i / BUSY_ROWS % 2));
    }
    facet_close(client);
    return NULL;
}

static void *read_through_both(void *context)
{
    struct consumer *consumer = context;
    struct facet_client *clients[] = {cluster_connect(victim.url),
                                      cluster_connect(witness_server.url)};
    for (int i = 0; consumer->count < (size_t)WRITERS * WRITES * BUSY_ROWS; i++) {
        consume(consumer, clients[i % 2], WAIT_MS);
    }
    facet_close(clients[0]);
    facet_close(clients[1]);
    return NULL;
}

START_TEST(each_row_keeps_its_order_while_writers_and_readers_race)
{
    struct consumer feeds[] = {consumer_from_now(NULL), consumer_from_now(NULL)};
    struct consumer flagged = consumer_from_now("flagged");
    pthread_t threads[WRITERS + COUNT_OF(feeds)];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        const char *url = i % 2 == 0 ? victim.url : witness_server.url;
        ck_assert_int_eq(pthread_create(&threads[i], NULL,
                                        i < WRITERS ? write_many : read_through_both,
                                        i < WRITERS ? (void *)url : &feeds[i - WRITERS]),
                         0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    const char *counts = "";
    for (int i = 1; i <= WRITERS * WRITES; i++) {
        counts = test_format("%s%d ", counts, i);
    }
    ck_assert_str_eq(feeds[0].after, feeds[1].after);
    ck_assert_uint_gt(consume(&flagged, witness, 0), WRITES);
    for (int i = 0; i < BUSY_ROWS; i++) {
        const char *row = test_format("busy-%d", i), *turns = "";
        ck_assert_str_eq(heard(&feeds[0], row), counts);
        ck_assert_str_eq(heard(&feeds[1], row), counts);
        while (strlen(turns) < strlen(heard(&flagged, row))) {
            turns = test_format("%senter leave ", turns);
        }
        ck_assert_str_eq(heard(&flagged, row), turns);
    }
}
END_TEST

static bool somebody_waits(void)
{
    return strstr(
               peer_http(server_await_line(&victim, "HTTP on "), "GET", "/metrics", NULL).body.data,
               "waiting_watchers 1") != NULL;
}

START_TEST(a_waiting_watch_hears_of_a_write_through_another_server)
{
    server_end(&victim, SIGTERM);
    cluster_launch(&victim, relay.address, "http = 127.0.0.1:0\n");
    const char *segment = _i == 0 ? "" : ", 'segment': 'flagged'";
    const char *row = test_format("awaited-%d", _i);
    int peer = peer_open(victim.url);
    peer_send_frame(
        peer, peer_request("watch", test_format("{'table': 't', 'wait': 300000%s}", segment)));
    WAIT_UNTIL(somebody_waits());
    cluster_call(witness, "mutate", counting(row, 1));
    ck_contains(peer_reply(peer, 0), row);
}
END_TEST

/* The write has read that its idol is no star. The search for that one's fans cannot find it. */
START_TEST(a_write_that_commits_after_a_join_was_followed_is_looked_at_again)
{
    const char *idolising = "{'column': 'f:idol', 'value': 'idol'}";
    struct consumer fans = consumer_from_now("fan");
    cluster_call(witness, "mutate", mutation("early-fan", idolising));
    trial = (struct trial){{"checkAndMutate", "late-fan"},
                           .method = "mutate",
                           .params = mutation("late-fan", idolising)};
    ck_assert(begin_trial());
    cluster_call(witness, "mutate", mutation("idol", "{'column': 'f:star', 'value': '1'}"));
    await_words(&fans, "early-fan", "enter ");
    end_trial(false);
    await_words(&fans, "late-fan", "enter ");
    cluster_call(witness, "mutate", mutation("idol", "{'op': 'delete'}"));
    await_words(&fans, "early-fan", "enter leave ");
    await_words(&fans, "late-fan", "enter leave ");
}
END_TEST

/* Kills */

static const char *broken_row(int number)
{
    return test_format("broken-%03d-key", number);
}

/* The row is written before and after, so a record that is missing, late or repeated shows. */
static bool break_write(const struct fault *fault, int call, const char *row)
{
    cluster_call(witness, "mutate", counting(row, 0));
    trial = (struct trial){{row, row},
                           call,
                           .verdict = fault->verdict,
                           .method = "mutate",
                           .params = mutation(row, "{'op': 'increment', 'column': 'f:n'},"
                                                   "{'column': 'f:flag', 'value': '1'},"
                                                   "{'column': 'e:seen', 'value': 'x'}")};
    bool held = begin_trial();
    end_trial(fault->kills);
    bool late = held && fault->verdict == RELAY_DELAY;
    if (late && fault->kills) {
        relay_deliver(&relay);
    }
    cluster_call(witness, "mutate", counting(row, 0));
    if (late && !fault->kills) {
        relay_deliver(&relay);
    }
    return held;
}

START_TEST(a_write_broken_off_anywhere_is_recorded_once_if_it_landed)
{
    struct consumer feed = consumer_from_now(NULL), flagged = consumer_from_now("flagged"),
                    recent = consumer_from_now("recent");
    int rows = 0, landed = 0;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        int call = 0;
        for (; break_write(&faults[i], call, broken_row(rows++)); call++) {
            consume(&feed, witness, 0);
        }
        ck_assert_int_ge(call, 4); /* The read, the journal, the row, and the due list. */
    }
    /* Whatever is recorded late or twice comes before this. */
    const char *last = broken_row(rows);
    break_write(&faults[0], INT32_MAX, last);
    await_words(&recent, last, "enter leave ");
    for (int i = 0; i <= rows; i++) {
        const char *row = broken_row(i);
        bool there =
            strstr(cluster_call(witness, "get", test_format("{'table': 't', 'row': '%s'}", row)),
                   "e:seen") != NULL;
        await_words(&feed, row, there ? "1 2 3 " : "1 2 ");
        await_words(&flagged, row, there ? "enter leave " : "");
        await_words(&recent, row, there ? "enter leave " : "");
        landed += there;
    }
    ck_assert(landed > 0 && landed < rows);
    ck_assert_uint_eq(consume(&feed, witness, 0) + consume(&flagged, witness, 0), 0);
}
END_TEST

/* A record's key is in the call that copies it. The witness may get there first. */
static void break_publishing(const struct fault *fault, int step, struct consumer *feed, int *rows)
{
    for (bool held = false; !held;) {
        const char *row = test_format("published-%03d-key", (*rows)++);
        cluster_call(witness, "mutate", counting(row, 0));
        trial = (struct trial){{"_entries", step == 1 ? row : "checkAndMutate"},
                               step / 2,
                               .verdict = fault->verdict,
                               .method = "watch",
                               .params = "{'table': 't'}"};
        held = begin_trial();
        end_trial(fault->kills);
        cluster_call(witness, "mutate", counting(row, 0));
        await_words(feed, row, "1 2 ");
        if (held && fault->verdict == RELAY_DELAY) {
            relay_deliver(&relay);
        }
    }
}

/* The steps are to reserve positions, to copy the records there, and to move the end. */
START_TEST(publishing_broken_off_anywhere_shows_each_record_once)
{
    struct consumer feed = consumer_from_now(NULL);
    struct consumer again = {.after = feed.after, .rows = new_rows()};
    int rows = 0;
    for (size_t i = 1; i < COUNT_OF(faults); i++) {
        for (int step = 0; step < 3; step++) {
            break_publishing(&faults[i], step, &feed, &rows);
        }
    }
    cluster_call(witness, "mutate", counting("published-last", 0));
    await_words(&feed, "published-last", "1 ");
    await_words(&again, "published-last", "1 ");
    ck_assert_int_eq((int)feed.count, 2 * rows + 1);
    ck_assert(json_equal(feed.rows, again.rows));
}
END_TEST

/* Erasure and retention, on a clock that the test sets */

static enum facet_code list_record(struct feed_page *page, const struct feed_record *record,
                                   struct facet_error *err)
{
    (void)err;
    struct facet_slice row = record->row.size > 0 ? record->row : SLICE("?");
    buffer_format(page->context, "%.*s ", (int)row.size, row.data);
    return FACET_OK;
}

/* The keys of the records after the cursor, with ? for a marker. It starts an empty cursor. */
static const char *rows_after(struct feed_cursor *cursor, const char *segment)
{
    struct facet_error err;
    struct buffer rows = {0};
    struct feed_page page = {segment != NULL ? segments_find_stream : NULL,
                             slice_of(segment != NULL ? segment : ""),
                             slice_of(cursor->text),
                             .records = 1,
                             .bytes = 1,
                             .emit = list_record,
                             .context = &rows};
    ck_ok(feed_read(fx.db, SLICE("t"), &page, &err));
    *cursor = cursor->text[0] == 0 ? page.next : *cursor;
    const char *text = test_format("%s", buffer_text(&rows));
    buffer_fini(&rows);
    return text;
}

/* None of the records has been published. The key that was merged is someone else's by now. */
START_TEST(erasure_reaches_the_records_that_are_still_in_the_journals)
{
    struct facet_error err;
    struct feed_cursor feed = {0}, flagged = {0};
    fx.now = clock_now_ms((struct clock){0});
    rows_after(&feed, NULL);
    rows_after(&flagged, "flagged");
    fixture_put("t", "gone", "f:flag", "1");
    fixture_put("t", "merged", "f:flag", "1");
    fixture_switch();
    fixture_put("t", "other", "f:flag", "1");
    fixture_delete("t", "merged", "");
    int64_t merged_at = fx.now++;
    fixture_put("t", "merged", "f:flag", "1");
    fixture_delete("t", "gone", "");
    fixture_switch();

    struct profile_view view;
    profile_view_open(fx.db, &view);
    const struct profile_table *table = profile_view_find(&view, SLICE("t"));
    for (size_t i = 0; i < table->attachment_count; i++) {
        const struct profile_attachment *attachment = &table->attachments[i];
        const struct profile_observer *observer = attachment->observer;
        struct profile_erased rows[] = {
            {.row = SLICE("gone")},
            {SLICE("merged"), true, .ends = {{observer->log_end(attachment, merged_at)}}}};
        ck_ok(observer->erase(observer->context, attachment, &view, table, rows, 2, &err));
    }
    profile_view_close(&view);
    ck_assert_str_eq(rows_after(&feed, NULL), "? ? other ? merged ? ? ");
    ck_assert_str_eq(rows_after(&flagged, "flagged"), "? ? other ? merged ? ? ");
}
END_TEST

/* The key leaves the segment by one clock, and is merged by another that is behind. */
START_TEST(erasure_reaches_a_merged_keys_records_that_are_dated_after_the_merge)
{
    struct facet_error err;
    struct feed_cursor flagged = {0};
    fx.now = clock_now_ms((struct clock){0});
    rows_after(&flagged, "flagged");
    fixture_put("t", "cookie", "f:other", "1");
    fixture_put("t", "cookie", "f:flag", "1");
    fixture_delete("t", "cookie", "f:flag");
    fixture_switch();
    fx.now -= 5000;
    const struct merge_request request = {{SLICE("t"), SLICE("cookie")},
                                          .target = {SLICE("t"), SLICE("kept")}};
    ck_ok(merge_rows(fx.db, &request, &(struct merge_report){0}, &err));
    fx.now = clock_now_ms((struct clock){0});
    fixture_put("t", "cookie", "f:flag", "1");

    struct erase_report report = {.versions = &(uint64_t){0}};
    ck_ok(profile_erase(fx.store->jobs, SLICE("t"), &request.target.row, 1, &report, &err));
    buffer_fini(&report.to_compact);
    ck_assert_str_eq(rows_after(&flagged, "flagged"), "? ? cookie ");
}
END_TEST

static enum facet_code count_record(struct feed_page *page, const struct feed_record *record,
                                    struct facet_error *err)
{
    (void)record, (void)err;
    ++*(int *)page->context;
    return FACET_OK;
}

static enum facet_code read_feed(struct feed_cursor *cursor, int *count, struct facet_error *err)
{
    struct feed_page page = {.after = slice_of(cursor->text),
                             .oldest = true,
                             .records = 1,
                             .bytes = 1,
                             .emit = count_record,
                             .context = count};
    *count = 0;
    enum facet_code rc = feed_read(fx.db, SLICE("t"), &page, err);
    *cursor = rc == FACET_OK ? page.next : *cursor;
    return rc;
}

static int stored_entries(void)
{
    struct facet_error err;
    struct profile_view view;
    struct feed feed;
    int count = 0;
    profile_view_open(fx.db, &view);
    ck_assert(feed_of(profile_view_find(&view, SLICE("t")), &feed));
    struct profile_cursor cursor =
        profile_cursor_open(&view, feed.records, &(struct engine_range){0});
    for (struct engine_entry entry; profile_cursor_next(&cursor, &entry); count++) {
    }
    ck_ok(profile_cursor_close(&cursor, FACET_OK, &err));
    profile_view_close(&view);
    return count;
}

/* HBase never drops a delete marker that is dated in the future. Such a one would hide this. */
static void put_at_the_floor_tomorrow(void)
{
    struct facet_error err;
    struct profile_view view;
    struct feed feed;
    struct feed_key key;
    uint64_t floor = 0;
    profile_view_open(fx.db, &view);
    ck_assert(feed_of(profile_view_find(&view, SLICE("t")), &feed));
    ck_ok(feed_read_floor(&view, &feed, &floor, &err));
    struct engine_entry entry = {feed_key(&feed, floor, &key), .value = SLICE("x")};
    ck_ok(profile_put_apart(&view, feed.records, &entry, 1, profile_shared_now(&view) + DAY_MS,
                            &err));
    profile_view_close(&view);
}

START_TEST(records_past_retention_leave_hbase_and_a_cursor_before_them_is_gone)
{
    struct facet_error err;
    struct feed_cursor early = {0}, end;
    int count = 0;
    fx.now = clock_now_ms((struct clock){0}) + DAY_MS;
    ck_ok(read_feed(&early, &count, &err));
    fixture_put("t", "kept", "f:n", "1");
    end = early;
    ck_ok(read_feed(&end, &count, &err));
    ck_assert_int_eq(count, 1);
    fx.now += INT64_C(8) * DAY_MS;
    ck_fails(read_feed(&early, &count, &err), FACET_GONE, "retention");
    fixture_put("t", "kept", "f:n", "2");
    fixture_switch();
    ck_ok(profile_sweep(fx.db, &err));
    fixture_switch();
    ck_fails(read_feed(&early, &count, &err), FACET_GONE, "retention");
    ck_ok(read_feed(&end, &count, &err));
    ck_assert_int_eq(count, 1);
    ck_assert_int_eq(stored_entries(), 3); /* With the head and the floor. */
    put_at_the_floor_tomorrow();
    ck_assert_int_eq(stored_entries(), 4);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("streams");
    TCase *servers = test_case(suite, "servers"), *stores = test_case(suite, "stores");
    cluster_namespace();
    tcase_add_unchecked_fixture(servers, create_table, NULL);
    tcase_add_checked_fixture(servers, start_servers, stop_servers);
    tcase_add_test(servers, each_row_keeps_its_order_while_writers_and_readers_race);
    tcase_add_loop_test(servers, a_waiting_watch_hears_of_a_write_through_another_server, 0, 2);
    tcase_add_test(servers, a_write_that_commits_after_a_join_was_followed_is_looked_at_again);
    tcase_add_test(servers, a_write_broken_off_anywhere_is_recorded_once_if_it_landed);
    tcase_add_test(servers, publishing_broken_off_anywhere_shows_each_record_once);
    tcase_add_unchecked_fixture(stores, create_table, NULL);
    tcase_add_checked_fixture(stores, fixture_open, fixture_close);
    tcase_add_test(stores, erasure_reaches_the_records_that_are_still_in_the_journals);
    tcase_add_test(stores, erasure_reaches_a_merged_keys_records_that_are_dated_after_the_merge);
    tcase_add_test(stores, records_past_retention_leave_hbase_and_a_cursor_before_them_is_gone);
    return suite;
}
