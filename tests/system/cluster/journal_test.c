/* The servers' journals: their order, their gaps, and how records leave them. steps_test.c breaks
 * off a write at each of its calls. */
#include "coproc/feed/read.h"
#include "profile/write/txn.h"
#include "tests/support/server/cluster.h"
#include "tests/support/server/relay.h"
#include "tests/support/store/journal.h"
#include "tests/support/store/query.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MINUTE_MS = 60000,
    HOUR_MS = 60 * MINUTE_MS,
    LONG_NOTE_BYTES = 1200000,
};

static struct facet_error err;

static void create_table(void)
{
    fixture_open();
    fx.now = clock_now_ms((struct clock){0});
    fixture_create("t", "f");
    query_fixture_index("t", "i", "f:v", INDEX_TEXT);
}

static void pass_minutes(int minutes)
{
    fx.now += (int64_t)minutes * MINUTE_MS;
    ck_ok(profile_sweep(fx.db, &err));
}

/* The cells that HBase has in the journals, but for their directory, or those that hold the text.
 */
static size_t stored_cells(const char *text)
{
    struct profile_view view;
    const struct profile_table *table = NULL;
    profile_view_open(fx.db, &view);
    ck_ok(profile_view_table(&view, SLICE("t"), &table, &err));
    const char *name = test_format("%s:t%" PRIu64 "_entries", cluster_namespace(), table->rows->id);
    profile_view_close(&view);
    struct gateway *gateway = NULL;
    struct gateway_row *rows = NULL;
    size_t count = 0, cells = 0;
    ck_ok(gateway_open(&(struct gateway_options){.addresses = cluster_gateways()}, &gateway, &err));
    ck_ok(gateway_scan(gateway, name,
                       &(struct gateway_scan){SLICE("\0e"), SLICE("\1"), .limit = 100}, &fx.arena,
                       &rows, &count, &err));
    gateway_close(gateway);
    for (size_t i = 0; i < count; i++) {
        for (const struct gateway_cell *cell = rows[i].cells; cell < rows[i].cells + rows[i].count;
             cell++) {
            cells += memmem(cell->value.data, cell->value.size, text, strlen(text)) != NULL;
        }
    }
    return cells;
}

static enum facet_code stage_note(struct profile_txn *txn, void *note, struct facet_error *error)
{
    const struct profile_table *table = NULL;
    ck_assert(profile_view_table(profile_txn_view(txn), SLICE("t"), &table, error) == FACET_OK);
    profile_txn_for_row(txn, table, SLICE("secret-key"));
    profile_txn_note(txn, 'x', table->numbers, SLICE("key"), *(struct facet_slice *)note);
    return FACET_OK;
}

static enum facet_code compare_note(struct engine_tail *tail, const struct engine_record *record,
                                    struct facet_error *error)
{
    (void)error;
    ck_assert_uint_eq(record->note_count, 1);
    tail->full = slice_equal(record->notes[0].value, *(struct facet_slice *)tail->context);
    return FACET_OK;
}

static void note_and_erase(void)
{
    struct buffer text = {0};
    while (text.size < LONG_NOTE_BYTES) {
        buffer_format(&text, "secret-%zu", text.size);
    }
    struct facet_slice note = buffer_slice(&text);
    struct engine_tail tail = {.visit = compare_note, .context = &note};
    struct profile_view view;
    const struct profile_table *table = NULL;
    fixture_put("t", "secret-key", "f:v", "secret-value");
    profile_view_open(fx.other->db, &view);
    ck_ok(profile_view_table(&view, SLICE("t"), &table, &err));
    ck_ok(profile_journal_read(&view, table, &tail, &err));
    ck_ok(profile_transact(fx.db, &(struct profile_row_name){SLICE("t"), SLICE("secret-key")}, 1,
                           stage_note, &note, &err));
    ck_ok(profile_journal_read(&view, table, &tail, &err));
    ck_assert(tail.full);

    fixture_delete("t", "secret-key", "");
    ck_assert_uint_eq(stored_cells("secret"), 3 + 3);
    ck_ok(profile_journal_erase(&view, table,
                                &(struct engine_erased){SLICE("secret-key"), .revision = INT64_MAX},
                                1, &err));
    ck_assert_uint_eq(stored_cells("secret"), 0);
    profile_view_close(&view);
    buffer_fini(&tail.cursor);
    buffer_fini(&text);
}

static void refuse_cursor(struct facet_slice cursor, enum facet_code code)
{
    struct journal_reader reader = {0};
    buffer_set(&reader.tail.cursor, cursor);
    ck_assert_int_eq(journal_reader_try(&reader, &err), code);
    journal_reader_fini(&reader);
}

START_TEST(records_keep_each_rows_order_until_they_are_erased_or_trimmed)
{
    struct journal_reader reader = {0}, by_pages = {.page = 7}, idle = {0};
    ck_ok(journal_reader_try(&idle, &err));
    /* More than one HBase row of records, and many in one millisecond. */
    struct profile_mutation batch[270];
    struct profile_result results[COUNT_OF(batch)];
    const struct profile_change put = {.column = SLICE("f:v"), .value = SLICE("first")};
    for (size_t i = 0; i < COUNT_OF(batch); i++) {
        batch[i] =
            (struct profile_mutation){slice_of(test_format("r%zu", i)), &put, .change_count = 1};
    }
    ck_ok(profile_batch(fx.db, SLICE("t"), batch, COUNT_OF(batch), &fx.arena, results, &err));
    for (unsigned i = 0; i < 20; i++) {
        fixture_switch();
        fixture_put("t", "r0", "f:v", test_format("%u", i));
        fixture_put("t", "r0", "f:unindexed", "");
        ck_assert_uint_eq(journal_reader_count(&reader, "r0"), i + 2);
    }
    note_and_erase();
    ck_assert_uint_eq(journal_reader_count(&by_pages, "r0"), 21);
    ck_assert_uint_eq(by_pages.records, COUNT_OF(batch) + 23);
    ck_assert_uint_eq(by_pages.erased, 3);

    struct facet_slice cursor = arena_copy(&fx.arena, buffer_slice(&by_pages.tail.cursor));
    refuse_cursor(slice_make(cursor.data, cursor.size - 1), FACET_INVALID);
    ((char *)cursor.data)[cursor.size - 1]++;
    refuse_cursor(cursor, FACET_GONE);

    fixture_reopen();
    pass_minutes(9);
    ck_assert_uint_gt(stored_cells("first"), 0);
    ck_ok(journal_reader_try(&by_pages, &err));
    for (int i = 0; i < 3; i++) {
        pass_minutes(10);
    }
    ck_assert_uint_eq(stored_cells(""), 0);
    ck_assert_int_eq(journal_reader_try(&idle, &err), FACET_GONE);
    fixture_put("t", "r0", "f:v", "last");
    ck_assert_uint_eq(journal_reader_count(&by_pages, "r0"), 22);
    ck_assert_uint_eq(stored_cells(""), 2);
    journal_reader_fini(&reader);
    journal_reader_fini(&by_pages);
    journal_reader_fini(&idle);
}
END_TEST

static _Atomic int seconds_ahead;

/* Takes the place of the C library's, so that the engine's own clocks can be set. */
int clock_gettime(clockid_t source, struct timespec *now)
{
    int rc = (int)syscall(SYS_clock_gettime, source, now);
    now->tv_sec += source != CLOCK_MONOTONIC ? seconds_ahead : 0;
    return rc;
}

static enum facet_code count_record(struct feed_page *page, const struct feed_record *record,
                                    struct facet_error *error)
{
    (void)record, (void)error;
    ++*(int *)page->context;
    return FACET_OK;
}

static int count_feed(void)
{
    int count = 0;
    struct feed_page page = {
        .oldest = true, .records = 1, .bytes = 1, .emit = count_record, .context = &count};
    ck_ok(feed_read(fx.db, SLICE("t"), &page, &err));
    return count;
}

/* A trim that began before there was a feed passes the cursor of its first publishing. */
static void enable_feed_during_a_trim(void)
{
    struct profile_view view;
    profile_view_open(fx.db, &view);
    ck_ok(feed_enable(fx.db, SLICE("t"), FEED_RETENTION_UNSAID, &err));
    ck_assert_int_eq(count_feed(), 0);
    ck_ok(profile_transact(fx.db, &(struct profile_row_name){SLICE("t"), SLICE("secret-key")}, 1,
                           stage_note, &SLICE("not for the feed"), &err));
    ck_ok(profile_journal_trim(&view, profile_view_find(&view, SLICE("t")), &err));
    profile_view_close(&view);
}

/* The feed has caught up at one time, and then a record arrives that is an hour older. */
START_TEST(a_trim_never_stops_the_feed)
{
    fx.now += HOUR_MS;
    if (_i == 0) {
        enable_feed_during_a_trim();
    }
    ck_ok(feed_enable(fx.db, SLICE("t"), FEED_RETENTION_UNSAID, &err));
    fixture_put("t", "published", "f:v", "x");
    seconds_ahead = HOUR_MS / 1000;
    WAIT_UNTIL(count_feed() == 1);
    seconds_ahead = 0;
    fixture_put("t", "unpublished", "f:v", "x");
    pass_minutes(1);
    WAIT_UNTIL(count_feed() == 2);

    struct journal_reader kept = {0};
    ck_assert_uint_eq(journal_reader_count(&kept, "unpublished"), 1);
    ck_assert_uint_eq(kept.records, 1);
    journal_reader_fini(&kept);
}
END_TEST

static struct test_server victim;
static struct relay relay;
static sem_t reached, released;
static const char *held_call;
static _Atomic int holds;

static bool names(struct facet_slice request, const char *text)
{
    return memmem(request.data, request.size, text, strlen(text)) != NULL;
}

static enum relay_verdict hold_slow_row(struct facet_slice request)
{
    if (!names(request, held_call) || !names(request, "slow") || holds-- <= 0) {
        return RELAY_PASS;
    }
    sem_post(&reached);
    sem_wait(&released);
    return RELAY_DELAY;
}

static void *put_through_victim(void *row)
{
    struct facet_error ignored;
    struct facet_client *client = cluster_connect(victim.url);
    const char *params = test_format("{'table': 't', 'row': '%s', 'column': 'f:v', 'value': 'x'}",
                                     (const char *)row);
    bool acknowledged = cluster_try(client, "put", params, &ignored) != NULL;
    facet_close(client);
    return acknowledged ? row : NULL;
}

static pthread_t start_held_put(const char *row, const char *call)
{
    pthread_t writer;
    held_call = call;
    holds = 1;
    relay.judge = hold_slow_row;
    ck_assert_int_eq(pthread_create(&writer, NULL, put_through_victim, (void *)row), 0);
    sem_wait(&reached);
    return writer;
}

static void release(pthread_t writer)
{
    int before = relay.faulted;
    sem_post(&released);
    relay_await_fault(&relay, before);
    pthread_join(writer, NULL);
}

static uint64_t count_rows(void)
{
    return query_fixture_count("t", "", NULL);
}

START_TEST(no_acknowledged_write_lies_beyond_a_gap_and_a_dead_servers_journal_ends)
{
    struct journal_reader reader = {0};
    sem_init(&reached, 0, 0);
    sem_init(&released, 0, 0);
    relay_start(&relay, RELAY_THRIFT, cluster_file("gateway-1"));
    cluster_launch(&victim, relay.address, "hbase_lease = 2s\n");
    ck_assert_uint_eq(count_rows(), 0);

    /* The earlier record is on its way, so the later write sends it too. */
    pthread_t writer = start_held_put("slow-1", "putMultiple");
    ck_assert_ptr_nonnull(put_through_victim("quick"));
    ck_assert_uint_eq(count_rows(), 1);
    ck_assert_uint_eq(journal_reader_count(&reader, "quick"), 0);
    ck_assert_int_gt(reader.tail.held_since, 0);
    release(writer);
    relay_deliver(&relay);
    ck_assert_uint_eq(count_rows(), 2);
    ck_assert_uint_eq(journal_reader_count(&reader, "quick"), 1);

    /* It dies with a commit on its way, and beyond that a gap, which is filled once it is closed.
     */
    writer = start_held_put("slow-2", "checkAndMutate");
    pthread_t last = start_held_put("slow-3", "putMultiple");
    server_end(&victim, SIGKILL);
    sem_post(&released);
    relay_await_fault(&relay, 1);
    size_t open_size = reader.tail.cursor.size;
    while (reader.tail.cursor.size == open_size) {
        usleep(100000);
        pass_minutes(1);
        fx.now -= (int64_t)2 * MINUTE_MS;
        pass_minutes(1);
        ck_ok(journal_reader_try(&reader, &err));
    }
    relay_deliver(&relay);
    release(writer);
    pthread_join(last, NULL);
    relay_deliver(&relay);
    ck_assert_str_eq(fixture_get("t", "slow-2"), "");
    ck_assert_uint_eq(count_rows(), 2);
    ck_assert_str_eq(query_fixture_keys("t", "i = 'x'"), "quick slow-1");
    fixture_put("t", "slow-2", "f:v", "x");
    ck_assert_uint_eq(journal_reader_count(&reader, "slow-2"), 1);
    ck_assert_uint_eq(reader.records, 3);
    journal_reader_fini(&reader);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("journal");
    TCase *tests = test_case(suite, "journal");
    tcase_add_checked_fixture(tests, create_table, fixture_close);
    tcase_add_test(tests, records_keep_each_rows_order_until_they_are_erased_or_trimmed);
    tcase_add_loop_test(tests, a_trim_never_stops_the_feed, 0, 2);
    tcase_add_test(tests, no_acknowledged_write_lies_beyond_a_gap_and_a_dead_servers_journal_ends);
    return suite;
}
