/* Cached bitmaps and events on one server, while another writes. The stores are real; a test stands
 * in one's cursors only to choose the moment of the other's write. */
#include "index/bitmaps.h"
#include "profile/journal.h"
#include "rpc/dispatch/dispatch.h"
#include "rpc/json.h"
#include "tests/support/store/event_twins.h"

#include <pthread.h>

enum {
    ROWS = 300 /* Each age has enough rows to be cached, and to take a scan several steps. */
};

static struct facet_error err;

static const char *key_of(int row)
{
    return test_format("r%03d", row);
}

static void change(struct profile_db *db, const char *row, struct profile_change *changes,
                   size_t count)
{
    struct facet_error failure;
    struct arena arena = {0};
    struct profile_result result;
    struct profile_mutation mutation = {slice_of(row), changes, .change_count = count};
    if (profile_mutate(db, SLICE("t"), &mutation, &arena, &result, &failure) != FACET_OK) {
        ck_abort_msg("%s", failure.message);
    }
    arena_fini(&arena);
}

#define OTHER(row, ...)                                                                            \
    change(fx.other->db, (row), (struct profile_change[]){__VA_ARGS__},                            \
           COUNT_OF(((struct profile_change[]){__VA_ARGS__})))
#define SET(name, text) ((struct profile_change){.column = SLICE(name), .value = slice_of(text)})
#define REMOVE(name) ((struct profile_change){PROFILE_DELETE, .column = SLICE(name)})

/* Even rows are 20 and have played m0, odd rows 21 and m1. */
static void create_users(const char *families)
{
    fixture_create("t", families);
    query_fixture_index("t", "age", "f:age", INDEX_INT);
    index_fixture_report(twins_start_index("play", "a:play", "", 0));
    struct profile_mutation *mutations = ARENA_NEW(&fx.arena, struct profile_mutation, ROWS);
    for (int row = 0; row < ROWS; row++) {
        struct profile_change *changes = ARENA_NEW(&fx.arena, struct profile_change, 2);
        changes[0] = SET("f:age", row % 2 == 0 ? "20" : "21");
        changes[1] = SET("a:play", row % 2 == 0 ? "m0" : "m1");
        mutations[row] =
            (struct profile_mutation){slice_of(key_of(row)), changes, .change_count = 2};
    }
    ck_ok(profile_batch(fx.other->db, SLICE("t"), mutations, ROWS, &fx.arena,
                        ARENA_NEW(&fx.arena, struct profile_result, ROWS), &err));
}

static uint64_t round_trips(void)
{
    struct engine *engine = profile_engine(fx.db);
    struct engine_stats stats;
    engine->ops->stats(engine, &stats);
    return stats.round_trips;
}

static uint64_t count(const char *query)
{
    return query_fixture_count("t", query, NULL);
}

#define ck_warm(query, expected, most_trips)                                                       \
    do {                                                                                           \
        struct query_reads reads;                                                                  \
        uint64_t trips = round_trips();                                                            \
        ck_assert_uint_eq(query_fixture_count("t", (query), &reads), (expected));                  \
        ck_assert_uint_eq(reads.entries + reads.rows, 0);                                          \
        ck_assert_uint_le(round_trips() - trips, (most_trips));                                    \
    } while (0)

static void erase_from_journals(const char *row)
{
    struct profile_view view;
    const struct profile_table *table = NULL;
    profile_view_open(fx.other->db, &view);
    ck_ok(profile_view_table(&view, SLICE("t"), &table, &err));
    ck_ok(profile_journal_erase(
        &view, table, &(struct engine_erased){slice_of(row), .before = INT64_MAX}, 1, &err));
    profile_view_close(&view);
}

static void follow_writes_and_erasures(void)
{
    const char *played = "COUNT(a:play = 'm0') = 1";
    ck_assert_uint_eq(count("age = 20 OR NOT age = 21") + count(played) + count(""), 2 * ROWS);
    ck_warm("age = 20 OR NOT age = 21", ROWS / 2, 1);
    ck_warm(played, ROWS / 2, 1);

    OTHER("r000", SET("f:age", "21"), SET("a:play", "m0"));
    OTHER("new", SET("f:age", "21"), SET("a:play", "m0"));
    OTHER("r002", REMOVE(""));
    ck_warm("age = 21", ROWS / 2 + 2, 2);
    ck_warm("NOT age = 21", ROWS / 2 - 2, 1);
    ck_warm(played, ROWS / 2 - 1, 1);
    fixture_put("t", "r004", "f:age", "21");
    ck_warm("age = 21", ROWS / 2 + 3, 2);

    /* The records are erased before this server has read them. */
    OTHER("r001", REMOVE(""));
    erase_from_journals("r001");
    ck_warm("age = 21", ROWS / 2 + 2, 1);
    ck_warm("", ROWS - 1, 1);
    ck_assert_uint_eq(count(played), ROWS / 2 - 1);
    OTHER("r003", SET("f:age", "20"), SET("a:play", "m0"));
    erase_from_journals("r003");
    ck_assert_uint_eq(count("age = 20"), ROWS / 2 - 2);
    ck_assert_uint_eq(count(played), ROWS / 2);
}

static void fall_behind_the_trim(void)
{
    uint64_t before = count("age = 20");
    OTHER("r005", SET("f:age", "20"));
    fx.now = clock_now_ms((struct clock){0}) + 3600 * 1000L;
    ck_ok(profile_sweep(fx.other->db, &err));
    ck_assert_uint_eq(count("age = 20"), before + 1);
    OTHER("r007", SET("f:age", "20"));
    ck_warm("age = 20", before + 2, 1);
}

START_TEST(warm_counts_read_only_the_journals_and_are_exact)
{
    create_users("f, a events=1");
    follow_writes_and_erasures();
    fall_behind_the_trim();
}
END_TEST

static struct engine_ops real_ops, own_ops;
static void (*interruption)(void);

static bool next_and_interrupt(struct engine_cursor *cursor, struct engine_entry *entry)
{
    bool found = real_ops.cursor_next(cursor, entry);
    void (*interrupt)(void) = interruption;
    interruption = NULL;
    if (interrupt != NULL) {
        interrupt();
    }
    return found;
}

/* With nothing cached, and `interrupt` to be called once a scan has taken its first step. */
static void restart(size_t bitmap_bytes, void (*interrupt)(void))
{
    fx.bitmap_bytes = bitmap_bytes;
    fixture_reopen();
    struct engine *engine = profile_engine(fx.db);
    real_ops = own_ops = *engine->ops;
    own_ops.cursor_next = next_and_interrupt;
    engine->ops = &own_ops;
    interruption = interrupt;
}

/* Behind the scan, which has passed the start of age 20 and of m0. */
static void move_back(void)
{
    OTHER("r001", SET("f:age", "20"), REMOVE("a:play"), SET("a:play", "m0"));
}

static void move_ahead(void)
{
    OTHER("r001", SET("f:age", "21"), REMOVE("a:play"), SET("a:play", "m1"));
}

static void trade_terms(void)
{
    OTHER("x", SET("f:age", "21"), REMOVE("f:vip"));
}

static void add_row(void)
{
    OTHER("y", SET("f:age", "21"));
}

static enum facet_code count_visit(struct query_walk *walk, struct facet_slice row,
                                   struct facet_error *error)
{
    (void)row, (void)error;
    ++*(unsigned *)walk->context;
    return FACET_OK;
}

static unsigned count_in_order(bool descending)
{
    unsigned visits = 0;
    struct opened_query opened;
    struct query_walk walk = {.order.descending = descending,
                              .work = INT64_MAX,
                              .visit = count_visit,
                              .context = &visits};
    ck_ok(query_fixture_open("t", "", &opened, &err));
    ck_ok(index_find(query_reader(opened.query)->table, SLICE("age"), &walk.order.index, &err));
    ck_ok(query_walk(opened.query, &walk, &err));
    query_fixture_close(&opened);
    return visits;
}

static void change_rows_during_scans(size_t bitmap_bytes)
{
    const char *queries[] = {"age < 25", "age = 20 OR age = 21", "COUNT(a:play) = 1"};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        restart(bitmap_bytes, move_back);
        ck_assert_uint_eq(count(queries[i]), ROWS);
        ck_assert_uint_eq(count("age = 20"), ROWS / 2 + 1);
        ck_assert_uint_eq(count(queries[i]), ROWS);
        restart(bitmap_bytes, move_ahead);
        ck_assert_uint_eq(count(queries[i]), ROWS);
        ck_assert_uint_eq(count("age = 20"), ROWS / 2);
    }
}

START_TEST(a_row_that_changes_during_a_query_counts_once)
{
    create_users("f, a events=1");
    change_rows_during_scans(16 << 20);
    change_rows_during_scans(1);
    for (int descending = 0; descending <= 1; descending++) {
        restart(1, descending ? move_ahead : move_back);
        ck_assert_uint_eq(count_in_order(descending), ROWS);
    }
    OTHER("x", SET("f:age", "20"), SET("f:vip", "yes"));
    restart(1, trade_terms);
    ck_assert_uint_eq(count("age = 21 OR f:vip = 'yes'"), ROWS / 2 + 1);
    restart(1, add_row);
    ck_assert_ptr_null(strchr(query_fixture_keys("t", "NOT age = 21"), 'y'));
}
END_TEST

/* Large values */

enum {
    SMALL_CACHE_BYTES = 16384, /* Its ring holds 32 changes, */
    FLOOD_TAGS = 40,           /* which one write of this many outruns. */
    MANY_ROUNDS = 17,          /* More attempts than a call may fail in. */
    ENTRIES_BEFORE_WRITES = 11 /* Two parts of four, and some of the third. */
};

static struct {
    bool is_young[ROWS];
    unsigned seed, steps, rounds, last_round;
    void (*outrun)(void);
} churn;

static void flood(void)
{
    struct profile_change changes[FLOOD_TAGS];
    for (int i = 0; i < FLOOD_TAGS; i++) {
        changes[i] = (struct profile_change){churn.rounds % 2 == 0 ? PROFILE_PUT : PROFILE_DELETE,
                                             .column = slice_of(test_format("f:tag/%d", i)),
                                             .value = SLICE("1")};
    }
    change(fx.other->db, "r000", changes, FLOOD_TAGS);
}

/* The server then forgets the table's changes, as it does when they outgrow their memory. */
static void erase_a_row(void)
{
    OTHER("gone", SET("f:vip", "yes"));
    OTHER("gone", REMOVE(""));
    erase_from_journals("gone");
}

/* Anywhere: behind the scan, in its part or ahead of it. */
static void trade_ages(void)
{
    for (int young = 0; young <= 1; young++) {
        int row = 0;
        do {
            row = rand_r(&churn.seed) % ROWS;
        } while (churn.is_young[row] == young);
        churn.is_young[row] = young;
        OTHER(key_of(row), SET("f:age", young ? "20" : "21"));
    }
}

static struct engine_cursor *open_and_count(struct engine *engine, struct engine_snapshot *snapshot,
                                            struct engine_space *space,
                                            const struct engine_range *range)
{
    churn.steps = 0;
    return real_ops.cursor_open(engine, snapshot, space, range);
}

static bool next_and_churn(struct engine_cursor *cursor, struct engine_entry *entry)
{
    if (churn.rounds < churn.last_round && ++churn.steps == ENTRIES_BEFORE_WRITES) {
        trade_ages();
        churn.outrun();
        churn.rounds++;
        ck_assert_uint_eq(count("age = 99"), 0); /* Another query reads the journals. */
        churn.steps = ENTRIES_BEFORE_WRITES;
    }
    return real_ops.cursor_next(cursor, entry);
}

static void restart_under_writes(size_t bitmap_bytes, void (*outrun)(void))
{
    fx.common_rows = 1;
    restart(bitmap_bytes, NULL);
    own_ops.cursor_open = open_and_count;
    own_ops.cursor_next = next_and_churn;
    churn.outrun = outrun;
}

/* As a client does. Returns how often the writes outran it, which is at most `rounds`. */
static unsigned check_count_call(const char *query, int64_t expected, unsigned rounds)
{
    unsigned before = churn.rounds;
    churn.last_round = before + rounds;
    struct rpc_config config;
    struct buffer request = {0}, reply = {0};
    msgpack_unpacked params, result;
    rpc_config_init(&config);
    struct rpc_service *service = rpc_service_new(fx.store, &config);
    const char *json = test_format("{\"table\": \"t\", \"query\": \"%s\"}", query);
    ck_ok(wire_json_read(slice_of(json), false, &request, &err));
    ck_ok(wire_parse(buffer_slice(&request), &params, &err));
    struct rpc_request call = {{.loopback = true}, SLICE("count"), &params.data};
    ck_ok(rpc_dispatch(service, &call, &fx.arena, &reply, &err));
    ck_ok(wire_parse(buffer_slice(&reply), &result, &err));
    ck_assert_int_eq(wire_get_int(&result.data, "count", -1), expected);
    msgpack_unpacked_destroy(&result);
    msgpack_unpacked_destroy(&params);
    buffer_fini(&request);
    buffer_fini(&reply);
    rpc_service_free(service);
    rpc_config_fini(&config);
    churn.last_round = 0;
    return churn.rounds - before;
}

static void check_cached_young_rows(void)
{
    ck_warm("age = 20", ROWS / 2, 2);
    const char *keys = query_fixture_keys("t", "age = 20");
    for (int row = 0; row < ROWS; row++) {
        ck_assert_int_eq(strstr(keys, key_of(row)) != NULL, churn.is_young[row]);
    }
}

START_TEST(a_value_that_outlasts_every_pin_is_counted_and_cached)
{
    create_users("f, a events=1");
    query_fixture_index("t", "tag", "f:tag/", INDEX_TEXT);
    for (int row = 0; row < ROWS; row++) {
        churn.is_young[row] = row % 2 == 0;
    }
    restart_under_writes(SMALL_CACHE_BYTES, flood);
    ck_assert_uint_eq(check_count_call("age = 20", ROWS / 2, MANY_ROUNDS), MANY_ROUNDS);
    check_cached_young_rows();

    restart_under_writes(SMALL_CACHE_BYTES, erase_a_row);
    ck_assert_uint_gt(check_count_call("age = 20", ROWS / 2, MANY_ROUNDS), 1);
    check_cached_young_rows();

    churn.outrun = flood;
    ck_assert_uint_eq(check_count_call("NOT age = 20", ROWS / 2, 3), 3);
    ck_warm("", ROWS, 2);

    /* Starting again would gain nothing. */
    restart_under_writes(1, flood);
    ck_assert_uint_eq(check_count_call("age = 20", ROWS / 2, 3), 1);
}
END_TEST

static bool next_and_flood(struct engine_cursor *cursor, struct engine_entry *entry)
{
    if (++churn.steps == ROWS / 3) {
        flood();
        ck_assert_uint_eq(count("age = 99"), 0);
    }
    return real_ops.cursor_next(cursor, entry);
}

/* A reader that cannot start again leaves the value's start in the cache. */
static void go_on_from_a_start_that_has_expired(void)
{
    struct query_reads reads;
    query_fixture_index("t", "tag", "f:tag/", INDEX_TEXT);
    OTHER("old",
          {.column = SLICE("f:age"), .value = SLICE("20"), .timed = true, .time = fx.now - 9000});
    fx.common_rows = 1;
    restart(SMALL_CACHE_BYTES, NULL);
    own_ops.cursor_next = next_and_flood;
    churn.steps = churn.rounds = 0;
    ck_assert_uint_eq(count("age = 20"), ROWS / 2 + 1);
    fx.now += 2000;
    ck_assert_uint_eq(query_fixture_count("t", "age = 20", &reads), ROWS / 2);
    ck_assert_uint_gt(reads.entries, ROWS / 8);
    ck_assert_uint_lt(reads.entries, ROWS / 4);
}

static void sweep_on_the_other(void)
{
    ck_ok(profile_sweep(fx.other->db, &err));
}

START_TEST(a_row_that_is_swept_during_a_query_stays_expired)
{
    create_users("f ttl=10, a events=1 ttl=10");
    restart(16 << 20, NULL);
    fx.now += 5000;
    OTHER("old",
          {.column = SLICE("f:age"), .value = SLICE("20"), .timed = true, .time = fx.now - 9000});
    ck_assert_uint_eq(count("age = 20"), ROWS / 2 + 1);
    ck_assert_uint_eq(count(""), ROWS + 1);
    fx.now += 2000;
    ck_assert_uint_eq(count("age = 20"), ROWS / 2);
    interruption = sweep_on_the_other;
    ck_assert_uint_eq(count("age = 20 OR NOT age = 21"), ROWS / 2);
    ck_warm("age = 20", ROWS / 2, 3);
    go_on_from_a_start_that_has_expired();
}
END_TEST

struct mover {
    struct profile_db *db;
    unsigned seed;
    _Atomic int *running;
};

static void *move_rows(void *context)
{
    struct mover *mover = context;
    for (int i = 0; i < 60; i++) {
        char row[] = {'r', '0', '0', (char)('0' + rand_r(&mover->seed) % 10), 0};
        bool young = rand_r(&mover->seed) % 2 == 0;
        struct profile_change changes[] = {SET("f:age", young ? "20" : "21"), REMOVE("a:play"),
                                           SET("a:play", young ? "m0" : "m1")};
        change(mover->db, row, changes, COUNT_OF(changes));
    }
    --*mover->running;
    return NULL;
}

START_TEST(every_query_sees_one_state_while_two_servers_write)
{
    create_users("f, a events=1");
    _Atomic int running = 4;
    pthread_t threads[4];
    struct mover movers[4];
    for (unsigned i = 0; i < COUNT_OF(threads); i++) {
        movers[i] = (struct mover){i % 2 == 0 ? fx.db : fx.other->db, i, &running};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, move_rows, &movers[i]), 0);
    }
    while (running > 0) {
        ck_assert_uint_eq(count("(age = 20 AND a:play = 'm0') OR (age = 21 AND a:play = 'm1')"),
                          ROWS);
        ck_assert_uint_eq(count("age < 25 AND COUNT(a:play) = 1"), ROWS);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    uint64_t young = count("age = 20");
    fixture_reopen();
    ck_assert_uint_eq(count("age = 20"), young);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("caches");
    TCase *tests = test_case(suite, "caches");
    tcase_add_checked_fixture(tests, fixture_open, fixture_close);
    tcase_add_test(tests, warm_counts_read_only_the_journals_and_are_exact);
    tcase_add_test(tests, a_row_that_changes_during_a_query_counts_once);
    tcase_add_test(tests, a_row_that_is_swept_during_a_query_stays_expired);
    tcase_add_test(tests, a_value_that_outlasts_every_pin_is_counted_and_cached);
    tcase_add_test(tests, every_query_sees_one_state_while_two_servers_write);
    return suite;
}
