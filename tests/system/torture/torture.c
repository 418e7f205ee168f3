/* `make torture`: docs/internals/testing.md describes each part. KILLS sets the size of them all,
 * and SEED the choice of moments. */
#include "tests/support/server/outcome.h"
#include "tests/system/torture/clock.h"
#include "tests/system/torture/erasure.h"
#include "tests/system/torture/failover.h"
#include "tests/system/torture/jobs.h"
#include "tests/system/torture/lanes.h"
#include "tests/system/torture/machine.h"
#include "tests/system/torture/questions.h"
#include "tests/system/torture/shared_rows.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FULL_KILLS = 1000,
    KILL_STORES = 4, /* They share the kills, so that processors can. */
    READ_PARTS = 4,  /* Likewise. */
    CALLS_BEFORE_A_KILL = 400,
    CALLS_OF_A_START = 300,
    RESERVE_BYTES = 32 << 20,
    POLL_US = 500,
};

static int64_t kills, seed;
static uint64_t random_state;

static int64_t below(int64_t bound)
{
    return (int64_t)test_random(&random_state, (uint64_t)bound);
}

static int64_t share_of_kills(int64_t divisor)
{
    return (kills + divisor - 1) / divisor;
}

static void begin(const char *settings, int stream)
{
    random_state = (uint64_t)seed * 100 + (uint64_t)stream;
    machine_init(settings);
    machine_start();
    lanes_create_tables();
    lanes_connect();
}

static void expect_intact(const char *occasion, bool adopt)
{
    const char *wrong = lanes_judge(adopt);
    ck_assert_msg(wrong == NULL, "%s (seed %" PRId64 "): %s", occasion, seed, wrong);
}

static void restart(void)
{
    machine_start();
    lanes_connect();
}

static void expect_failures_to_be(enum facet_code code, const char *words)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        const struct facet_error *err = &lanes[i].caller.err;
        ck_assert_msg(!lanes[i].failed ||
                          (err->code == code && strstr(err->message, words) != NULL),
                      "%s failed with code %d: %s\n%.2000s", lanes[i].name, err->code, err->message,
                      test_read_file(server.log).data);
    }
}

static size_t failed_lanes(size_t among)
{
    size_t count = 0;
    for (size_t i = 0; i < among; i++) {
        count += lanes[i].failed;
    }
    return count;
}

/* The moment is counted in the disk's calls, so that a slow machine does as much work before it. */
static void kill_during_work(void)
{
    /* Now and then a long step ends first, or kills would only ever meet the beginning of one. */
    int64_t choice = below(8);
    const struct lane *awaited = &lanes[choice < LANE_COUNT ? choice : LANE_PUTS];
    int64_t steps = awaited->steps;
    lanes_run();
    while (choice < LANE_COUNT && awaited->steps == steps && failed_lanes(LANE_COUNT) == 0) {
        usleep(POLL_US);
    }
    int64_t moment = disk->calls + below(CALLS_BEFORE_A_KILL);
    while (disk->calls < moment && failed_lanes(LANE_COUNT) == 0) {
        usleep(POLL_US);
    }
    server_kill();
    lanes_stop();
    expect_failures_to_be(FACET_UNAVAILABLE, "");
}

static bool kill_during_recovery(void)
{
    machine_plan_fault(1 + below(CALLS_OF_A_START), 0);
    bool killed = machine_start_and_stop().status == 128 + SIGKILL;
    machine_end_fault();
    return killed;
}

static void endure_kills(int64_t count, bool cut_power)
{
    int64_t recoveries = 0;
    for (int64_t round = 1; round <= count; round++) {
        kill_during_work();
        if (cut_power) {
            machine_drop_unsynced(&random_state);
        }
        if (below(10) == 0) {
            recoveries += kill_during_recovery();
        }
        if (cut_power) {
            machine_drop_unsynced(&random_state);
        }
        restart();
        expect_intact(test_format("round %" PRId64, round), true);
    }
    server_stop();
    FACET("check", server.data);
    printf("%" PRId64 " %s, and %" PRId64 " during recovery; steps:", count,
           cut_power ? "power cuts" : "kills", recoveries);
    for (size_t i = 0; i < LANE_COUNT; i++) {
        printf(" %" PRId64 " %s%s", lanes[i].steps, lanes[i].name, i + 1 < LANE_COUNT ? "," : "\n");
    }
}

START_TEST(kills_lose_nothing_acknowledged)
{
    /* Either durability promises this. */
    begin(_i % 2 == 0 ? "durability = sync" : "durability = os", _i);
    endure_kills(share_of_kills(KILL_STORES), false);
}
END_TEST

START_TEST(power_cuts_lose_nothing_acknowledged)
{
    begin("", 10);
    endure_kills(share_of_kills(5), true);
}
END_TEST

static void step_writers(int times)
{
    for (int i = 0; i < times; i++) {
        for (size_t lane = 0; lane <= LANE_BLOBS; lane++) {
            lane_step(&lanes[lane]);
        }
    }
}

/* A disk that fills at a random moment, until every writer has been refused. */
static void fill_disk(void)
{
    disk->free_bytes = below(3) == 0 ? 0 : RESERVE_BYTES + below(600000);
    disk->limited = true;
    lanes_run();
    while (failed_lanes(LANE_BLOBS + 1) <= LANE_BLOBS) {
        usleep(POLL_US);
    }
    lanes_stop();
    expect_failures_to_be(FACET_IO, "disk is full");
    expect_intact("on a full disk", true);
}

static void expect_writes_to_resume(void)
{
    disk->limited = false;
    for (int tries = 0; !lane_step(&lanes[LANE_PUTS]); tries++) {
        ck_assert_msg(tries < 120, "with space again: %s", lanes[LANE_PUTS].caller.err.message);
        usleep(250000);
        expect_intact("with space again", true);
    }
    step_writers(3);
    ck_assert_uint_eq(failed_lanes(LANE_COUNT), 0);
}

START_TEST(a_full_disk_refuses_writes_until_there_is_space)
{
    begin("", 11);
    for (int64_t round = 0; round < share_of_kills(50); round++) {
        fill_disk();
        expect_writes_to_resume();
        server_kill();
        machine_drop_unsynced(&random_state);
        restart();
        expect_intact("after a full disk and a power cut", true);
    }
    printf("%" PRId64 " full disks\n", share_of_kills(50));
}
END_TEST

START_TEST(a_server_that_starts_on_a_full_disk_serves_reads)
{
    begin("", 12);
    for (int64_t round = 0; round < share_of_kills(100); round++) {
        step_writers(5);
        fill_disk();
        (round % 2 == 0 ? server_stop : server_kill)();
        disk->free_bytes = round % 3 == 0 ? 0 : below(2 << 20);
        restart();
        expect_intact("after a start on a full disk", false);
        ck_says(FACET_RUN("put", "users", "x", "attr:n", "1"), 1, "disk is full");
        ck_says(machine_start_and_stop(), 1, "in use by another server");
        FACET("backup", test_path("backups"));
        server_stop();
        disk->limited = false;
        restart();
        expect_intact("after a start with space again", true);
    }
}
END_TEST

/* RocksDB stops, and resumes by itself. */
START_TEST(builds_and_erasures_work_after_a_flush_ran_out_of_space)
{
    begin("", 19);
    const char *secret = erasure_draw_secret(&random_state);
    SHELL(test_format("put 'users', '%s', 'attr:v', ''; flush 'users'", secret));
    step_writers(20);
    disk->full_for_tables = true;
    ck_says(FACET_RUN("shell", "-c", "flush 'faces'"), 1, "disk is full");
    disk->full_for_tables = false;
    expect_writes_to_resume();
    ck_assert_msg(lane_step(&lanes[LANE_REBUILDS]), "%s", lanes[LANE_REBUILDS].caller.err.message);
    FACET("erase", "users", secret);
    ck_assert_str_eq(erasure_files_with(secret), "");
    server_kill();
    machine_drop_unsynced(&random_state);
    restart();
    expect_intact("after the rebuild and a power cut", true);
}
END_TEST

static const char *newest_log(void)
{
    return test_output(RUN_IN_SH("ls \"$1\"/db/*.log | tail -n 1", server.data));
}

/* Nothing warns of this: another program takes the last block, or a quota ends. */
START_TEST(a_failed_log_refuses_writes_until_a_restart)
{
    begin("", 18);
    static const char *const calls[] = {"write", "sync"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const char *log = newest_log();
        machine_plan_log_fault(calls[i], ENOSPC);
        ck_says(FACET_RUN("put", "users", "x", "attr:n", "1"), 1, "disk is full");
        ck_says(FACET_RUN("put", "users", "x", "attr:n", "2"), 1, "until the server is restarted");
        expect_intact("after the log failed", true);
        FACET("backup", test_path("backups"));
        server_stop();
        if (strcmp(calls[i], "sync") == 0) {
            /* A flush would begin a new log, and save parts of commits that this one has lost. */
            ck_assert_str_eq(newest_log(), log);
        }
        restart();
        step_writers(2);
        ck_assert_uint_eq(failed_lanes(LANE_COUNT), 0);
        expect_intact("after the restart", true);
    }
}
END_TEST

/* The full run takes every call in turn, and a shorter one a sample. */
static int64_t next_call(int64_t call)
{
    return call + (kills >= FULL_KILLS ? 1 : 1 + below(2 * FULL_KILLS / kills));
}

START_TEST(a_fault_at_each_call_of_the_work_loses_nothing)
{
    begin("", 13);
    int64_t faults = 0, felt = 0, call = 0;
    for (bool came = true; came; faults += came) {
        /* The same steps each time. */
        lanes[LANE_REBUILDS].steps = lanes[LANE_COLLECTIONS].steps = 0;
        machine_plan_fault(call = next_call(call), below(3) == 0 ? ENOSPC : EIO);
        step_writers(2);
        lane_step(&lanes[LANE_REBUILDS]);
        lane_step(&lanes[LANE_COLLECTIONS]);
        step_writers(1);
        came = machine_end_fault();
        const char *occasion = test_format("'%s' at call %" PRId64 ", %s",
                                           strerror(disk->fault_errno), call, disk->fault_name);
        felt += failed_lanes(LANE_COUNT) > 0;
        expect_failures_to_be(FACET_IO, "");
        expect_intact(occasion, false);
        server_kill();
        machine_drop_unsynced(&random_state);
        restart();
        expect_intact(test_format("%s, and a power cut", occasion), true);
    }
    ck_assert_int_gt(felt, 0);
    printf("%" PRId64 " faults during work, of which %" PRId64 " failed a call\n", faults, felt);
}
END_TEST

START_TEST(a_fault_at_each_call_of_a_recovery_loses_nothing)
{
    begin("", 14);
    int64_t faults = 0, felt = 0, call = 0;
    for (bool came = true; came; faults += came) {
        step_writers(1);
        server_kill();
        machine_plan_fault(call = next_call(call), EIO);
        struct test_run run = machine_start_and_stop();
        came = machine_end_fault();
        const char *occasion = test_format("fault at call %" PRId64 ", %s", call, disk->fault_name);
        ck_assert_msg(run.status == 1, "%s: status %d: %.900s", occasion, run.status, run.err);
        felt += strstr(run.err, "Input/output error") != NULL;
        machine_drop_unsynced(&random_state);
        restart();
        expect_intact(occasion, true);
    }
    ck_assert_int_gt(felt, 0);
    printf("%" PRId64 " faults during recovery, of which %" PRId64 " stopped it\n", faults, felt);
}
END_TEST

static void expect_right_answers(const char *occasion)
{
    for (size_t i = 0; i < QUESTION_COUNT; i++) {
        ck_assert_msg(question_ask(i, occasion), "%s: a question failed with no fault", occasion);
    }
}

/* A start empties the caches, and undoes what a compaction or a rebuild did to the files. */
START_TEST(a_fault_at_each_read_gives_an_error_or_the_right_answer)
{
    random_state = (uint64_t)seed * 100 + 20 + (uint64_t)_i;
    machine_init("");
    machine_start();
    questions_load();
    int64_t faults = 0, felt = 0, read = 0;
    for (bool came = true; came; faults += came) {
        server_stop();
        machine_split_files();
        machine_start();
        const char *secret = erasure_draw_secret(&random_state);
        questions_rewrite_some(secret);
        ck_contains(erasure_files_with(secret), ".sst");
        /* Some reads may fail harmlessly, and a short run would skip the rest of a count's few. */
        machine_plan_read_fault(read = felt == 0 ? read + 1 : next_call(read));
        const char *occasion = test_format("question %d, fault at read %" PRId64, _i, read);
        bool answered = question_ask((size_t)_i, occasion);
        came = machine_end_read_fault();
        ck_assert(answered || came);
        felt += !answered;
        if (server.pid == 0) {
            machine_start();
            while (strstr(FACET("job", "list"), "running") != NULL) {
                usleep(POLL_US);
            }
        }
        expect_right_answers(occasion);
        erasure_insist("t", secret);
        const char *left = erasure_files_with(secret);
        ck_assert_msg(*left == '\0', "%s: an erasure left the secret in %s", occasion, left);
    }
    ck_assert_int_gt(felt, 0);
    printf("%" PRId64 " failed reads, of which %" PRId64 " failed the call\n", faults, felt);
}
END_TEST

START_TEST(shared_counters_come_out_exact)
{
    begin("", 15);
    ck_assert_int_eq(shared_rows_lost(SHARED_INCREMENT, 100 + kills), 0);
    ck_assert_int_eq(shared_rows_lost(SHARED_CHECK_AND_MUTATE, 100 + kills), 0);
    expect_intact("after the counting", true);
    ck_assert_int_gt(shared_rows_lost(SHARED_READ_AND_PUT, 100), 0);
}
END_TEST

START_TEST(leaps_of_the_clock_change_no_answer)
{
    clock_endure_leaps(2 + kills / 10, (uint64_t)seed);
}
END_TEST

/* Each fault costs an erasure, so even the full run takes a sample of the calls. */
START_TEST(a_receipt_is_true_whichever_call_failed_before_it)
{
    uint64_t random = (uint64_t)seed;
    machine_init("");
    machine_start();
    erasure_endure_faults(2 + 2 * FULL_KILLS / kills, &random);
}
END_TEST

START_TEST(a_full_disk_during_any_job_spoils_nothing)
{
    uint64_t random = (uint64_t)seed;
    machine_init("");
    jobs_endure_full_disks(share_of_kills(50), &random);
}
END_TEST

/* The rest show that the judge sees a loss when there is one. */

static void expect_a_loss(const char *words)
{
    restart();
    const char *wrong = lanes_judge(true);
    ck_assert_msg(wrong != NULL, "the loss went unnoticed");
    ck_contains(wrong, words);
}

START_TEST(without_syncs_a_power_cut_is_seen_to_lose_writes)
{
    begin("durability = os", 16);
    step_writers(300);
    server_kill();
    machine_drop_unsynced(&random_state);
    expect_a_loss("acknowledged steps");
}
END_TEST

START_TEST(a_log_that_goes_missing_is_seen)
{
    begin("", 17);
    server_stop();
    restart();
    step_writers(1);
    server_kill();
    test_output(RUN_IN_SH("rm \"$1\"/db/*.log", server.data));
    ck_says(machine_start_and_stop(), 1, ".log is missing");
    test_output(RUN_IN_SH("rm \"$1\"/db/*.needed", server.data));
    expect_a_loss("acknowledged steps");
}
END_TEST

START_TEST(a_standby_has_all_that_was_acknowledged_or_seen)
{
    failover_run(true, share_of_kills(2), (uint64_t)seed * 100 + 18);
}
END_TEST

START_TEST(a_follower_has_a_prefix_of_the_commits)
{
    failover_run(false, share_of_kills(2), (uint64_t)seed * 100 + 19);
}
END_TEST

START_TEST(a_failover_without_the_wait_is_seen_to_lose_writes)
{
    failover_control();
}
END_TEST

static int64_t setting(const char *name, int64_t fallback)
{
    const char *text = getenv(name);
    int64_t value = text == NULL ? 0 : strtoll(text, NULL, 10);
    return value > 0 ? value : fallback;
}

static TCase *part(Suite *suite, const char *name)
{
    TCase *added = test_case(suite, name);
    tcase_set_timeout(added, 240 + 10 * (double)kills);
    return added;
}

Suite *test_suite(void)
{
    kills = setting("KILLS", FULL_KILLS);
    seed = setting("SEED", 1);
    setvbuf(stdout, NULL, _IOLBF, 0);
    Suite *suite = suite_create("torture");
    for (int i = 0; i < KILL_STORES; i++) {
        tcase_add_loop_test(part(suite, test_format("kills-%d", i + 1)),
                            kills_lose_nothing_acknowledged, i, i + 1);
    }
    tcase_add_test(part(suite, "power"), power_cuts_lose_nothing_acknowledged);
    TCase *full = part(suite, "full");
    tcase_add_test(full, a_full_disk_refuses_writes_until_there_is_space);
    tcase_add_test(full, a_server_that_starts_on_a_full_disk_serves_reads);
    tcase_add_test(full, builds_and_erasures_work_after_a_flush_ran_out_of_space);
    tcase_add_test(full, a_failed_log_refuses_writes_until_a_restart);
    tcase_add_test(part(suite, "faults"), a_fault_at_each_call_of_the_work_loses_nothing);
    tcase_add_test(part(suite, "recovery"), a_fault_at_each_call_of_a_recovery_loses_nothing);
    for (int i = 0, all = QUESTION_COUNT + UPKEEP_COUNT; i < READ_PARTS; i++) {
        tcase_add_loop_test(part(suite, test_format("reads-%d", i + 1)),
                            a_fault_at_each_read_gives_an_error_or_the_right_answer,
                            all * i / READ_PARTS, all * (i + 1) / READ_PARTS);
    }
    tcase_add_test(part(suite, "shared"), shared_counters_come_out_exact);
    tcase_add_test(part(suite, "clock"), leaps_of_the_clock_change_no_answer);
    tcase_add_test(part(suite, "erasure"), a_receipt_is_true_whichever_call_failed_before_it);
    tcase_add_test(part(suite, "jobs"), a_full_disk_during_any_job_spoils_nothing);
    tcase_add_test(part(suite, "standby"), a_standby_has_all_that_was_acknowledged_or_seen);
    tcase_add_test(part(suite, "replica"), a_follower_has_a_prefix_of_the_commits);
    TCase *controls = part(suite, "controls");
    tcase_add_test(controls, without_syncs_a_power_cut_is_seen_to_lose_writes);
    tcase_add_test(controls, a_log_that_goes_missing_is_seen);
    tcase_add_test(controls, a_failover_without_the_wait_is_seen_to_lose_writes);
    return suite;
}
