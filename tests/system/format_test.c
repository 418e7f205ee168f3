/* What each release stored still opens, and what its clients sent still gets the same answers.
 * tests/system/format/record.py made the archives, and says what is in them. */
#include "base/codec.h"
#include "coproc/feed/feed.h"
#include "profile/engine/rocks/rocks.h"
#include "profile/jobs/job.h"
#include "rpc/method.h"
#include "rpc/wire/framing.h"
#include "tests/support/server/peer.h"
#include "tests/support/server/server.h"
#include "tests/support/store/cells.h"
#include "tests/support/store/listeners.h"

#include <math.h>
#include <signal.h>
#include <unistd.h>

static struct facet_error err;
static msgpack_unpacked recording;

static void unpack(const char *archive)
{
    const char *tar[] = {"tar", "-xof", archive, "-C", test_path(""), NULL};
    test_output(test_run(tar, NULL));
    ck_ok(wire_parse(test_read_file(test_path("calls")), &recording, &err));
}

static void unpack_format_1(void)
{
    unpack("tests/system/format/1.tar.gz");
}

static void unpack_format_2(void)
{
    unpack("tests/system/format/2.tar.xz");
}

static void forget_recording(void)
{
    msgpack_unpacked_destroy(&recording);
}

/* A map may have gained members, as the protocol allows. */
// NOLINTNEXTLINE(misc-no-recursion): wire_parse has bounded the depth
static bool matches(const msgpack_object *recorded, const msgpack_object *now)
{
    if (slice_is(wire_as_bytes(recorded), "(varies)")) {
        return true;
    }
    bool same = recorded->type == now->type;
    if (same && recorded->type == MSGPACK_OBJECT_ARRAY) {
        same = recorded->via.array.size == now->via.array.size;
        for (uint32_t i = 0; same && i < recorded->via.array.size; i++) {
            same = matches(&recorded->via.array.ptr[i], &now->via.array.ptr[i]);
        }
        return same;
    }
    if (same && recorded->type == MSGPACK_OBJECT_MAP) {
        for (uint32_t i = 0; same && i < recorded->via.map.size; i++) {
            const msgpack_object_kv *old = &recorded->via.map.ptr[i];
            same = false;
            for (uint32_t j = 0; !same && j < now->via.map.size; j++) {
                const msgpack_object_kv *new = &now->via.map.ptr[j];
                same = msgpack_object_equal(old->key, new->key) && matches(&old->val, &new->val);
            }
        }
        return same;
    }
    if (same && recorded->type == MSGPACK_OBJECT_FLOAT64) {
        /* Mathematical libraries differ in the last digits of a distance. */
        return fabs(recorded->via.f64 - now->via.f64) <= fabs(recorded->via.f64) * 1e-12;
    }
    return msgpack_object_equal(*recorded, *now);
}

static const char *show(const msgpack_object *object)
{
    struct buffer packed = {0};
    wire_object(&packed, object);
    const char *text = peer_show(buffer_slice(&packed));
    buffer_fini(&packed);
    return text;
}

static void wait_for_job(int peer, int64_t job)
{
    struct facet_slice token = wire_get_bytes(&recording.data, "token");
    struct buffer body = {0};
    struct wire_list request = wire_open_map(&body);
    wire_text(wire_key(&request, "method"), "jobs");
    wire_string(wire_key(&request, "token"), token);
    struct wire_list params = wire_open_map(wire_key(&request, "params"));
    wire_int(wire_key(&params, "job"), job);
    const char *reply = NULL;
    WAIT_UNTIL((peer_send_frame(peer, buffer_slice(&body)),
                strstr(reply = peer_reply(peer, 0), "'state':'running'") == NULL));
    ck_contains(reply, "'state':'done'");
    buffer_fini(&body);
}

static void replay_call(int peer, const msgpack_object *call)
{
    msgpack_unpacked reply;
    struct facet_slice request = wire_get_bytes(call, "request");
    peer_send_frame(peer, request);
    struct facet_slice header = peer_receive(peer, framing_header_size(false));
    struct facet_slice frame = peer_receive(peer, framing_read_length(header.data, false));
    ck_ok(wire_parse(slice_after(frame, FRAMING_WORD_BYTES), &reply, &err));
    if (!matches(wire_member(call, "reply"), &reply.data)) {
        ck_abort_msg("%.400s\nwas answered\n%.1500s\nand is now answered\n%.1500s",
                     peer_show(request), show(wire_member(call, "reply")), show(&reply.data));
    }
    const msgpack_object *job = wire_member(wire_member(&reply.data, "result"), "job");
    if (job != NULL) {
        wait_for_job(peer, wire_as_int(job, 0));
    }
    msgpack_unpacked_destroy(&reply);
}

static int64_t frozen_time(void *context)
{
    (void)context;
    return fx.now;
}

static struct engine *open_engine(const char *data)
{
    struct engine *engine = NULL;
    ck_ok(rocks_open(&(struct rocks_options){.directory = data, .memory_bytes = 128 << 20}, &engine,
                     &err));
    return engine;
}

/* The clock stands at the recording's time, when nothing in the archive has expired. */
static void open_store(struct engine *engine)
{
    struct store_options options = {.clock.now_ms = frozen_time,
                                    .bitmap_bytes = 1 << 20,
                                    .plugin_folder = test_build_path("plugins")};
    fx.now = wire_get_int(&recording.data, "now", 0);
    ck_ok(store_open(engine, &options, &fx.store, &err));
    fx.db = fx.store->db;
}

static void replay_on(const char *data, const char *list)
{
    open_store(open_engine(data));
    rpc_config_init(&listeners.config);
    LISTENERS_REOPEN("data", data, "listen", "tcp://127.0.0.1:0", "http", "127.0.0.1:0", "tokens",
                     test_path("tokens"));
    ck_assert_int_eq(chdir(test_path("")), 0); /* The snapshot and the backup go there. */

    int peer = peer_open(listeners.url);
    msgpack_object_array calls = wire_get_array(&recording.data, list);
    ck_assert_uint_gt(calls.size, 0);
    for (uint32_t i = 0; i < calls.size; i++) {
        replay_call(peer, &calls.ptr[i]);
    }
    close(peer);
    listeners_close();
}

START_TEST(the_data_directory_answers_as_recorded)
{
    replay_on(test_path("data"), "calls");
}
END_TEST

START_TEST(the_backup_answers_as_recorded)
{
    FACET("restore", test_path("backup"), "--data", test_path("restored"));
    replay_on(test_path("restored"), "calls");
}
END_TEST

/* The first backup is of the empty store, so all that is asked comes from the log. */
START_TEST(the_archives_log_answers_as_recorded)
{
    FACET("restore", test_path("backup"), "--data", test_path("restored"), "--id=1",
          "--until=latest");
    replay_on(test_path("restored"), "calls");
}
END_TEST

START_TEST(the_primary_answers_followers_as_recorded)
{
    replay_on(test_path("data"), "primary");
}
END_TEST

START_TEST(the_follower_is_promoted_as_recorded)
{
    replay_on(test_path("follower"), "follower");
}
END_TEST

START_TEST(the_follower_catches_up_from_the_primarys_log)
{
    open_store(open_engine(test_path("data")));
    rpc_config_init(&listeners.config);
    LISTENERS_REOPEN("data", test_path("data"), "listen", "tcp://127.0.0.1:0", "http",
                     "127.0.0.1:0");
    server = (struct test_server){.data = test_path("follower"), .log = test_path("log")};
    server_launch(&server, (const char *[]){"--follow", listeners.url, NULL});
    WAIT_UNTIL(
        strcmp(FACET_RUN("count", "crowd", "tag = 'all'", "--url", server.url).out, "4199\n") == 0);
    server_end(&server, SIGTERM);
    ck_assert_ptr_null(strstr(test_read_file(server.log).data, "copying the store"));
    listeners_close();
}
END_TEST

START_TEST(a_sweep_finds_what_is_due_and_notes_where_the_feed_begins)
{
    open_store(open_engine(test_path("data")));
    int64_t recorded = fx.now;
    ck_assert_int_eq(cells_count("users", "brief:visit EXISTS"), 1);
    fx.now = INT64_C(4000000000000) + 3600000;
    ck_ok(profile_sweep(fx.db, &err));
    fx.now = recorded; /* So that a cell which was merely hidden shows again. */
    ck_assert_int_eq(cells_count("users", "brief:visit EXISTS"), 0);

    struct profile_view view;
    const struct profile_table *table = NULL;
    struct feed feed;
    struct facet_slice last;
    profile_view_open(fx.db, &view);
    ck_ok(profile_view_table(&view, SLICE("users"), &table, &err));
    ck_assert(feed_of(table, &feed));
    ck_ok(profile_view_get(&view, feed.records,
                           (struct engine_key){.row = SLICE("\0\0\0\0\0\0\0\0")}, &fx.arena, &last,
                           &err));
    int64_t committed = (int64_t)(decode_u64(&(struct decoder){.rest = last}) >> 20);
    ck_assert(committed <= recorded && committed > recorded - 60000);
    profile_view_close(&view);
    fixture_close();
}
END_TEST

/* What only a crash at the right moment leaves in a definition cannot be recorded. So these tests
 * spell it out, and put it after some text of the stored one. A later member replaces an earlier.
 */
static void amend(struct engine *engine, const char *table, const char *after, const char *added)
{
    const struct engine_ops *ops = engine->ops;
    struct engine_write write = {ENGINE_PUT, .entry.row = slice_of(test_format("table/%s", table))};
    struct facet_slice stored;
    ck_ok(ops->space_open(engine, 0, ENGINE_FLAT, false, &write.space, &err));
    struct engine_snapshot *snapshot = ops->snapshot_take(engine);
    ck_ok(ops->get(engine, snapshot, write.space, (struct engine_key){.row = write.entry.row},
                   &fx.arena, &stored, &err));
    ops->snapshot_release(engine, snapshot);
    const char *text = test_format("%.*s", (int)stored.size, stored.data);
    const char *found = strstr(text, json_longhand(after));
    ck_assert_ptr_nonnull(found);
    const char *rest = found + strlen(after);
    write.entry.value =
        slice_of(test_format("%.*s,%s%s", (int)(rest - text), text, json_longhand(added), rest));
    ck_ok(ops->commit(engine, &write, 1, &err));
    ops->space_close(engine, write.space, false);
}

START_TEST(alters_that_were_cut_short_are_finished)
{
    struct engine *engine = open_engine(test_path("data"));
    amend(engine, "users", "'versions':3", "'versions':1,'unsettled':true");
    amend(engine, "users", "'is_mob':true", "'dropping':true");
    amend(engine, "users", "'ttl':3600", "'live_from':4000000000001");
    open_store(engine);
    ck_ok(fixture_alter("users", "attr versions=3", &err));
    const char *cells = fixture_versions("users", "u0");
    ck_contains(cells, "attr:age=27@10 attr:band=");
    ck_assert_ptr_null(strstr(cells, "media:"));
    ck_assert_ptr_null(strstr(cells, "brief:"));
    fixture_close();
}
END_TEST

static void expect_report(int64_t job, const char *expected)
{
    json_t *report = NULL;
    ck_ok(jobs_wait(fx.store->jobs, job, &report, &err));
    char *text = json_dumps(report, JSON_COMPACT);
    ck_contains(json_shorthand(slice_of(text)), expected);
    free(text);
    json_decref(report);
}

/* The rows before a checkpoint were never really done, so the counts show where each job went on.
 */
START_TEST(jobs_go_on_from_their_checkpoints)
{
    bool catching_up = _i == 1;
    struct engine *engine = open_engine(test_path("data"));
    amend(engine, "slow", "'type':'backfill','rate':1",
          "'rate':0,'cursor':'000001f400','done':500,"
          "'report':{'rows':500,'changed':490,'refused':10}");
    amend(engine, "slow", "'type':'build_index','rate':1",
          "'rate':0,'cursor':'35','done':445,"
          "'report':{'rows':445,'entries':440,'unparsed':5,'examples':[]}");
    if (catching_up) {
        amend(engine, "slow", "'settling':false", "'settling':true");
    }
    open_store(engine);
    expect_report(1798314329230, "'rows':600,'changed':590,'refused':10");
    ck_assert_int_eq(cells_count("slow", "f:band EXISTS"), 1 + 100); /* One was done before. */
    expect_report(1798314329231, catching_up ? "'rows':445,'entries':440,'unparsed':5"
                                             : "'rows':600,'entries':595,'unparsed':5");
    ck_assert_int_eq(cells_count("slow", "n = '5'"), catching_up ? 0 : 155);
    fixture_close();
}
END_TEST

START_TEST(every_method_has_a_recorded_call)
{
    const char *lists[] = {"calls", "primary", "follower"};
    struct buffer succeeded = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        msgpack_object_array calls = wire_get_array(&recording.data, lists[i]);
        for (const msgpack_object *call = calls.ptr; call < calls.ptr + calls.size; call++) {
            if (wire_member(wire_member(call, "reply"), "result") != NULL) {
                buffer_format(&succeeded, "%.80s", peer_show(wire_get_bytes(call, "request")));
            }
        }
    }
    ck_assert_ptr_nonnull(rpc_method_at(0));
    const struct rpc_method *method = NULL;
    for (size_t i = 0; (method = rpc_method_at(i)) != NULL; i++) {
        ck_assert_msg(strstr(buffer_text(&succeeded), test_format("'method':'%s'", method->name)),
                      "no call of %s is recorded; see tests/system/format/record.py", method->name);
    }
    buffer_fini(&succeeded);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("format");
    TCase *tests = test_case(suite, "format 1");
    tcase_add_checked_fixture(tests, unpack_format_1, forget_recording);
    tcase_add_test(tests, the_data_directory_answers_as_recorded);
    tcase_add_test(tests, the_backup_answers_as_recorded);
    tcase_add_test(tests, a_sweep_finds_what_is_due_and_notes_where_the_feed_begins);
    tcase_add_test(tests, alters_that_were_cut_short_are_finished);
    tcase_add_loop_test(tests, jobs_go_on_from_their_checkpoints, 0, 2);

    tests = test_case(suite, "format 2");
    tcase_add_checked_fixture(tests, unpack_format_2, forget_recording);
    tcase_add_test(tests, the_data_directory_answers_as_recorded);
    tcase_add_test(tests, the_backup_answers_as_recorded);
    tcase_add_test(tests, the_archives_log_answers_as_recorded);
    tcase_add_test(tests, the_primary_answers_followers_as_recorded);
    tcase_add_test(tests, the_follower_is_promoted_as_recorded);
    tcase_add_test(tests, the_follower_catches_up_from_the_primarys_log);
    tcase_add_test(tests, every_method_has_a_recorded_call);
    return suite;
}
