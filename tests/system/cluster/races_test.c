/* What one server does between two steps of another. The stores are real, on a real HBase; the
 * test stands in their calls of the engine only to choose the moment, or to lose an answer. */
#include "apps/series/put.h"
#include "base/error.h"
#include "coproc/hooks/hook_call.h"
#include "index/definition.h"
#include "profile/engine/coordination.h"
#include "profile/jobs/job.h"
#include "profile/maintenance/alter.h"
#include "profile/write/txn.h"
#include "tests/support/server/cluster.h"
#include "tests/support/server/peer.h"
#include "tests/support/server/relay.h"
#include "tests/support/store/index.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static struct engine_coordination real, own, other; /* The last two may be changed. */
static struct engine_ops real_ops, own_ops;
static _Atomic bool struck;

static void open_stores(void)
{
    fixture_open();
    struct engine *engine = profile_engine(fx.db);
    real = own = other = *engine->coordination;
    real_ops = own_ops = *engine->ops;
    engine->coordination = &own;
    engine->ops = &own_ops;
    profile_engine(fx.other->db)->coordination = &other;
}

static bool first_time(void)
{
    return !atomic_exchange(&struck, true);
}

static void other_changes(const char *row, struct profile_change change)
{
    struct facet_error err;
    struct arena arena = {0};
    struct profile_result result;
    struct profile_mutation mutation = {slice_of(row), &change, .change_count = 1};
    ck_ok(profile_mutate(fx.other->db, SLICE("t"), &mutation, &arena, &result, &err));
    arena_fini(&arena);
}

static const struct profile_space *ready_space(const struct profile_view *view)
{
    struct facet_error err;
    const struct profile_table *table = NULL;
    const struct index_definition *index = NULL;
    ck_ok(profile_view_table(view, SLICE("t"), &table, &err));
    ck_ok(index_find(table, SLICE("i"), &index, &err));
    return index->ready;
}

/* A load that times out, and arrives after all */

static struct engine_entry *delayed;
static size_t delayed_count;

static enum facet_code delay_first_load(struct engine_snapshot *session, struct engine_space *space,
                                        const struct engine_entry *entries, size_t count,
                                        struct facet_error *err)
{
    if (!first_time()) {
        return real.load(session, space, entries, count, err);
    }
    static struct arena arena;
    for (size_t i = 0; i < count; i++) {
        *ARENA_PUSH(&arena, delayed, delayed_count) = (struct engine_entry){
            arena_copy(&arena, entries[i].row), .value = arena_copy(&arena, entries[i].value)};
    }
    other_changes("r0001", (struct profile_change){.column = SLICE("f:v"), .value = SLICE("2")});
    return error_set(err, FACET_IO, "no answer in time");
}

static void load_delayed(void)
{
    struct facet_error err;
    struct profile_view view;
    profile_view_open(fx.db, &view);
    ck_ok(profile_ingest(&view, ready_space(&view), delayed, delayed_count, &err));
    profile_view_close(&view);
}

START_TEST(a_load_that_arrives_after_its_build_changes_nothing)
{
    fixture_create("t", "f");
    index_fixture_rows(3);
    own.load = delay_first_load;
    index_fixture_report(index_fixture_create("f:v", INDEX_INT, 0));
    ck_assert_uint_eq(delayed_count, 3);
    load_delayed();
    ck_assert_str_eq(query_fixture_keys("t", "i = 1"), "");
    ck_assert_str_eq(query_fixture_keys("t", "i = 2"), "r0001 r0002");
    ck_index_agrees();
}
END_TEST

/* A write of the other server's that outlasts the wait for a new schema */

static struct {
    const char *column;
    pthread_t thread;
    sem_t reached, released;
    _Atomic uint64_t awaited; /* The latest version so far. */
    _Atomic uint64_t version; /* The one that it writes under, once it has begun. */
    _Atomic int waits;        /* For later ones. */
} laggard;

static enum facet_code commit_late(struct engine_snapshot *session,
                                   struct engine_row_commit *commits, size_t count,
                                   engine_check check, void *context, struct facet_error *err)
{
    sem_post(&laggard.reached);
    sem_wait(&laggard.released);
    return real.commit_rows(session, commits, count, check, context, err);
}

static void *write_late(void *unused)
{
    other_changes("late",
                  (struct profile_change){.column = slice_of(laggard.column), .value = SLICE("7")});
    return unused;
}

static void begin_lagging(const char *column)
{
    laggard.column = column;
    other.commit_rows = commit_late;
    ck_assert(pthread_create(&laggard.thread, NULL, write_late, NULL) == 0);
    sem_wait(&laggard.reached);
    laggard.version = laggard.awaited;
}

static enum facet_code give_up_once(struct engine *engine, uint64_t version,
                                    struct facet_error *err)
{
    laggard.awaited = version;
    int waits = laggard.version != 0 && version > laggard.version ? ++laggard.waits : 0;
    if (waits == 1) {
        return error_set(err, FACET_IO, "a server has not taken up the latest schema");
    }
    if (waits == 2) {
        sem_post(&laggard.released);
        pthread_join(laggard.thread, NULL);
    }
    return real.schema_await(engine, version, err);
}

static enum facet_code lag_from_the_load(struct engine_snapshot *session,
                                         struct engine_space *space,
                                         const struct engine_entry *entries, size_t count,
                                         struct facet_error *err)
{
    if (first_time()) {
        begin_lagging("f:v");
    }
    return real.load(session, space, entries, count, err);
}

START_TEST(a_build_that_goes_on_waits_for_writes_under_the_old_schema)
{
    fixture_create("t", "f");
    index_fixture_rows(3);
    own.load = lag_from_the_load;
    own.schema_await = give_up_once;
    index_fixture_report(index_fixture_create("f:v", INDEX_INT, 0));
    ck_assert_int_ge(laggard.waits, 2);
    ck_assert_str_eq(query_fixture_keys("t", "i = 7"), "late");
}
END_TEST

START_TEST(so_does_an_alter)
{
    struct facet_error err;
    own.schema_await = give_up_once;
    fixture_create("t", "f, g");
    begin_lagging("g:v");
    ck_fails(fixture_alter("t", "g drop=1", &err), FACET_IO, "has not taken up");
    ck_ok(fixture_alter("t", "f", &err));
    ck_assert_uint_eq(query_fixture_count("t", "", NULL), 0);
}
END_TEST

/* An alter that loses its hold, as it would with its lease */

static void copy_id(void *id, const struct job_status *status)
{
    *(int64_t *)id = status->running ? status->id : *(int64_t *)id;
}

static enum facet_code fail_to_write(struct engine_snapshot *session,
                                     struct engine_row_commit *commits, size_t count,
                                     engine_check check, void *context, struct facet_error *err)
{
    return count > 0 && commits[0].write_count > 0
               ? error_set(err, FACET_CORRUPT, "the other server broke off")
               : real.commit_rows(session, commits, count, check, context, err);
}

static void *begin_another_alter(void *unused)
{
    struct facet_error err;
    struct profile_family_spec drop = {SLICE("g"), .drop = true};
    int64_t job = 0;
    uint64_t removed = 0;
    ck_ok(jobs_visit(fx.other->jobs, 0, copy_id, &job, &err));
    ck_ok(jobs_cancel(fx.other->jobs, job, &err));
    other.commit_rows = fail_to_write;
    ck_fails(profile_alter_table(fx.other->jobs, SLICE("t"), &drop, 1, &removed, &err), FACET_IO,
             "other server");
    return unused;
}

static enum facet_code lose_hold_after_pass(struct engine *engine, enum engine_lock lock,
                                            struct facet_error *failure)
{
    static int changes;
    if (lock == ENGINE_SCHEMA_LOCK && ++changes == 2) {
        /* This thread holds its own server's locks, so the other server needs one of its own. */
        pthread_t thread;
        ck_assert_int_eq(pthread_create(&thread, NULL, begin_another_alter, NULL), 0);
        pthread_join(thread, NULL);
    }
    return real.lock(engine, lock, failure);
}

START_TEST(an_alter_does_not_declare_a_later_one_finished)
{
    struct facet_error err;
    fixture_create("t", "f, g");
    fixture_put("t", "r", "g:v", "1");
    own.lock = lose_hold_after_pass;
    ck_fails(fixture_alter("t", "g versions=1", &err), FACET_CANCELLED, "taken over");
    ck_assert_uint_eq(query_fixture_count("t", "", NULL), 0);
}
END_TEST

/* Jobs that keep failing */

struct stumbler {
    int runs, failures;
    uint64_t rows_a_run;
};

static enum facet_code stumble(struct job *job, void *context, struct facet_error *err)
{
    struct stumbler *stumbler = context;
    if (++stumbler->runs > stumbler->failures) {
        return job_save(job, NULL, NULL, err);
    }
    struct job_checkpoint checkpoint = {.done = stumbler->rows_a_run * (uint64_t)stumbler->runs};
    CHECK(checkpoint.done == 0 ? FACET_OK : job_save(job, &checkpoint, NULL, err));
    return error_set(err, FACET_IO, "a region is away");
}

static enum facet_code begin_as_is(const struct profile_table *table,
                                   const struct profile_attachment *present,
                                   struct profile_attachment_spec *next, void *context,
                                   struct facet_error *err)
{
    (void)table, (void)present, (void)next, (void)context, (void)err;
    return FACET_OK;
}

static enum facet_code run_stumbler(struct stumbler *stumbler, struct facet_error *err)
{
    static const struct job_type type = {"stumble", INDEX_ATTACHMENT, .run = stumble};
    struct job_request request = {&type, SLICE("t"), SLICE("i"), .context = stumbler,
                                  .begin = begin_as_is};
    int64_t id = 0;
    CHECK(jobs_start(fx.store->jobs, &request, &id, err));
    return jobs_wait(fx.store->jobs, id, NULL, err);
}

START_TEST(a_job_gives_up_only_if_it_gets_no_further)
{
    struct facet_error err;
    fixture_create("t", "f");
    query_fixture_index("t", "i", "f:v", INDEX_INT);
    struct stumbler moving = {.failures = 11, .rows_a_run = 5}, stuck = {.failures = 11};
    ck_ok(run_stumbler(&moving, &err));
    ck_fails(run_stumbler(&stuck, &err), FACET_IO, "a region is away");
    ck_assert_int_eq(stuck.runs, 10);
}
END_TEST

/* Changes under a reader */

static const struct engine_space *watched;

static struct engine_cursor *delete_before_counting(struct engine *engine,
                                                    struct engine_snapshot *session,
                                                    struct engine_space *space,
                                                    const struct engine_range *range)
{
    if (space == watched && first_time()) {
        other_changes("r0000", (struct profile_change){.action = PROFILE_DELETE});
    }
    return real_ops.cursor_open(engine, session, space, range);
}

START_TEST(a_deleted_row_does_not_hide_an_extra_entry_from_verify)
{
    struct facet_error err;
    struct profile_view view;
    struct buffer key = {0};
    fixture_create("t", "f");
    query_fixture_index("t", "i", "f:v", INDEX_TEXT);
    index_fixture_rows(3);
    ck_assert(index_encode(INDEX_TEXT, SLICE("stray"), &key));
    buffer_add(&key, SLICE("r0002"));
    profile_view_open(fx.db, &view);
    struct engine_entry stray = {buffer_slice(&key), .value = SLICE("\3\0\0\0\0\0\0\0\0")};
    ck_ok(profile_ingest(&view, ready_space(&view), &stray, 1, &err));
    watched = ready_space(&view)->stored;
    profile_view_close(&view);
    buffer_fini(&key);

    own_ops.cursor_open = delete_before_counting;
    const char *report = index_fixture_verify(true);
    ck_contains(report, "'missing':0,'extra':1,'stale':0");
    ck_index_agrees();
}
END_TEST

static enum facet_code skip_row(struct query_walk *walk, struct facet_slice row,
                                struct facet_error *err)
{
    (void)walk, (void)row, (void)err;
    return FACET_OK;
}

START_TEST(a_page_of_many_matches_does_not_list_the_whole_table)
{
    struct facet_error err;
    struct opened_query opened;
    fixture_create("t", "f");
    index_fixture_rows(30);
    query_fixture_index("t", "i", "f:v", INDEX_INT);
    ck_ok(query_fixture_open("t", "i < 5", &opened, &err));
    ck_ok(query_walk(opened.query, &(struct query_walk){.work = 1, .visit = skip_row}, &err));
    ck_assert_uint_eq(query_reader(opened.query)->reads.entries, 15);
    query_fixture_close(&opened);
}
END_TEST

static bool change_row_once(void *context, const struct facet_cell *cell)
{
    (void)context, (void)cell;
    if (first_time()) {
        other_changes("r0000",
                      (struct profile_change){.column = SLICE("f:w"), .value = SLICE("1")});
    }
    return true;
}

static enum facet_code read_in_two_steps(struct facet_hook_call *call)
{
    struct facet_select one = {.columns = &SLICE("f:v"), .column_count = 1};
    CHECK(call->host->get(call, "t", SLICE("r0000"), &one, change_row_once, NULL));
    return call->host->get(call, "t", SLICE("r0000"), NULL, change_row_once, NULL);
}

/* The code is what makes the server call it again. */
START_TEST(a_row_that_changes_under_an_endpoint_is_a_conflict)
{
    struct facet_error err;
    fixture_create("t", "f");
    index_fixture_rows(1);
    const struct facet_endpoint endpoints[] = {{"read", read_in_two_steps, NULL}, {0}};
    const struct facet_plugin code = {.endpoints = endpoints};
    const struct hook hook = {"t", "h", .plugin.code = &code};
    struct hook_answer answer = {.arena = &fx.arena};
    struct profile_view view;
    profile_view_open(fx.db, &view);
    ck_fails(hook_call_endpoint(&hook, &view, SLICE("read"), NULL, 0, &answer, &err),
             FACET_CONFLICT, "changed while it was read");
    profile_view_close(&view);
}
END_TEST

static void put_points(struct profile_db *db, int first, int count)
{
    struct facet_error err;
    struct arena arena = {0};
    struct series_put *puts = ARENA_NEW(&arena, struct series_put, (size_t)count);
    for (int i = 0; i < count; i++) {
        const char *line = test_format("load %d 1 host=a", 3600000 + first + i);
        ck_ok(series_parse_line(slice_of(line), &puts[i].point, &err));
    }
    ck_ok(series_put_all(db, puts, (size_t)count, &arena, &err));
    for (int i = 0; i < count; i++) {
        ck_assert(puts[i].error == NULL && puts[i].effect == SERIES_ADDED);
    }
    arena_fini(&arena);
}

static enum facet_code add_point_after_get(struct engine *engine, struct engine_snapshot *session,
                                           struct engine_space *space, struct engine_key key,
                                           struct arena *arena, struct facet_slice *value,
                                           struct facet_error *err)
{
    CHECK(real_ops.get(engine, session, space, key, arena, value, err));
    if (key.row.size > strlen("host") && first_time()) {
        put_points(fx.other->db, 3000, 1);
    }
    return FACET_OK;
}

START_TEST(two_servers_add_points_to_one_wide_row)
{
    put_points(fx.db, 0, 1100);
    own_ops.get = add_point_after_get;
    put_points(fx.db, 1100, 70);
    ck_assert(struck);
}
END_TEST

/* What a server says of itself */

static enum relay_verdict lose_all(struct facet_slice request)
{
    (void)request;
    usleep(20000);
    return RELAY_LOSE_REQUEST;
}

static const char *fetch(const char *url, const char *page)
{
    return peer_http(url, "GET", page, NULL).body.data;
}

static void end_groups_with_tags(struct facet_client *client)
{
    struct facet_error err;
    FACET("put", "t", "_catalogue", "info:use/t", "i");
    FACET("put", "t", "rap", "info:group", "genre");
    FACET("put", "t", "pop", "info:group", "genre");
    FACET("group", "create", "t", "style");
    ck_assert_ptr_null(cluster_try(client, "rename_tag_group",
                                   "{'table': 't', 'group': 'genre', 'name': 'style'}", &err));
    ck_assert_int_eq(err.code, FACET_EXISTS);
    FACET("group", "rename", "t", "genre", "kind");
    ck_assert_str_eq(cluster_call(client, "list_tag_groups", "{'table': 't'}"),
                     "{'groups':[{'group':'kind','tags':2},{'group':'style','tags':0}]}");
    FACET("group", "merge", "t", "kind", "style");
    ck_assert_ptr_null(
        cluster_try(client, "delete_tag_group", "{'table': 't', 'group': 'style'}", &err));
    ck_contains(err.message, "group 'style' has 2 tags");
    FACET("group", "delete", "t", "style", "--force");
    ck_assert_str_eq(cluster_call(client, "list_tag_groups", "{'table': 't'}"), "{'groups':[]}");
    ck_assert_str_eq(cluster_call(client, "list_tags", "{'table': 't'}"),
                     "{'tags':[{'tag':'pop','name':'pop'},{'tag':'rap','name':'rap'}]}");
}

START_TEST(a_server_claims_no_more_than_it_knows)
{
    static struct relay relay;
    relay_start(&relay, RELAY_THRIFT, cluster_file("gateway-1"));
    cluster_launch(&server, relay.address, "http = 127.0.0.1:0\nhbase_timeout = 4s\n");
    const char *http = server_logged("HTTP on ");
    setenv("FACET_URL", server.url, 1);
    struct facet_client *client = cluster_connect(server.url);
    cluster_call(client, "create_table", "{'table': 't', 'families': [{'name': 'info'}]}");

    end_groups_with_tags(client);

    ck_assert_ptr_null(strstr(cluster_call(client, "stats", "{}"), "bytes"));
    ck_contains(FACET("stats"), "-\tinfo\t-");
    const char *metrics = fetch(http, "/metrics");
    ck_contains(metrics, "facet_table_rows{");
    ck_assert_ptr_null(strstr(metrics, "facet_table_bytes{"));

    /* It is well again without a write to show it. */
    relay.judge = lose_all;
    ck_contains(FACET_RUN("put", "t", "rap", "info:name", "Rap").err, "HBase");
    relay.judge = NULL;
    ck_contains(fetch(http, "/health"), "\"ok\"");
    facet_close(client);
    server_end(&server, SIGTERM);
}
END_TEST

START_TEST(a_server_that_cannot_reach_hbase_is_not_healthy)
{
    static struct relay relay;
    relay_start(&relay, RELAY_THRIFT, cluster_file("gateway-1"));
    cluster_launch(&server, relay.address, "http = 127.0.0.1:0\nhbase_lease = 3s\n");
    const char *http = server_logged("HTTP on ");
    relay.judge = lose_all;
    ck_contains(fetch(http, "/health"), "HBase does not answer");
    relay.judge = NULL;
    server_end(&server, SIGTERM);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("races");
    TCase *tests = test_case(suite, "stores");
    tcase_add_checked_fixture(tests, open_stores, fixture_close);
    tcase_add_test(tests, a_load_that_arrives_after_its_build_changes_nothing);
    tcase_add_test(tests, a_build_that_goes_on_waits_for_writes_under_the_old_schema);
    tcase_add_test(tests, so_does_an_alter);
    tcase_add_test(tests, an_alter_does_not_declare_a_later_one_finished);
    tcase_add_test(tests, a_job_gives_up_only_if_it_gets_no_further);
    tcase_add_test(tests, a_deleted_row_does_not_hide_an_extra_entry_from_verify);
    tcase_add_test(tests, a_row_that_changes_under_an_endpoint_is_a_conflict);
    tcase_add_test(tests, a_page_of_many_matches_does_not_list_the_whole_table);
    tcase_add_test(tests, two_servers_add_points_to_one_wide_row);
    tests = test_case(suite, "servers");
    tcase_add_test(tests, a_server_claims_no_more_than_it_knows);
    tcase_add_test(tests, a_server_that_cannot_reach_hbase_is_not_healthy);
    return suite;
}
