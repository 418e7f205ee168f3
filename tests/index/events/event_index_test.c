/* The EVENTS index: that it gives the rows' own answers, whatever befalls the store. */
#include "coproc/endpoints/merge.h"
#include "index/build/build.h"
#include "index/events/block.h"
#include "index/events/changes.h"
#include "index/query/event_plan.h"
#include "profile/engine/rocks/copies/backup.h"
#include "profile/maintenance/erase.h"
#include "profile/maintenance/storage.h"
#include "profile/sync.h"
#include "tests/support/server/server.h"
#include "tests/support/size.h"
#include "tests/support/store/event_twins.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    COMMON_ROWS = 1 /* So a partition has some 70 events, and a fold comes after 4 changes. */
};

static struct facet_error err;

static void set_up(void)
{
    fixture_open();
    fx.common_rows = COMMON_ROWS;
    fixture_reopen();
}

static void sweep(void)
{
    ck_ok(profile_sweep(fx.db, &err));
}

static void erase(const char *row)
{
    uint64_t versions = 0;
    struct facet_slice key = slice_of(row);
    ck_ok(profile_erase(fx.store->jobs, SLICE("t"), &key, 1,
                        &(struct erase_report){.versions = &versions}, &err));
}

/* One mutation with `count` plays in both families, a millisecond apart. */
static void play(const char *row, int64_t time, unsigned count, unsigned songs)
{
    struct profile_change *changes = ARENA_NEW(&fx.arena, struct profile_change, 2 * (size_t)count);
    for (size_t i = 0; i < count; i++) {
        const char *song = test_format("m%zu", i % songs);
        changes[2 * i] = PUT_AT("a:play", song, time + (int64_t)i);
        changes[2 * i + 1] = PUT_AT("b:play", song, time + (int64_t)i);
    }
    ck_ok(cells_mutate("t", slice_of(row), changes, 2 * (size_t)count, &err));
}

static void create_indexed(const char *settings)
{
    twins_create(settings, 1);
    index_fixture_report(twins_start_index("i", "a:play", "", 0));
}

static void befall(int step)
{
    struct merge_report report;
    const struct merge_request merge = {{SLICE("t"), SLICE("r1")},
                                        .target = {SLICE("t"), SLICE("r2")}};
    if (step == 3) {
        ck_ok(merge_rows(fx.db, &merge, &report, &err));
    } else if (step == 5) {
        index_fixture_report(index_fixture_rebuild(0));
    } else if (step == 7) {
        index_fixture_crash_in_sweep(2);
    } else if (step == 9) {
        ck_ok(fixture_alter("t", "a versions=4, b versions=4", &err));
    } else if (step == 10) {
        ck_ok(profile_truncate_table(fx.db, SLICE("t"), &err));
    } else if (step % 2 == 0) {
        sweep();
    }
}

START_TEST(random_questions_have_the_answers_of_the_rows)
{
    static const char *const settings[] = {"versions=1000", "ttl=10 is_mob=1 mob_threshold=20",
                                           "versions=6"};
    unsigned steps = 11, questions = getenv("FACET_TEST_LONG") != NULL ? 300 : TEST_SIZE(20),
             by_index = 0;
    twins_create(settings[_i], 1 + (uint64_t)_i);
    twins_write(_i == 0 ? 0 : 100);
    twins_index();
    for (unsigned step = 0; step < steps; step++) {
        twins_write(40);
        fx.now += 700;
        befall((int)step);
        twins_write(20);
        by_index += twins_check(questions);
        if (step == 8) {
            twins_verify();
        }
    }
    twins_verify();
    ck_assert_uint_gt(by_index, steps * questions / 4);
}
END_TEST

static const char *const alters[][2] = {
    {"versions=1000", "ttl=6"},      {"ttl=10", "ttl=4"}, {"ttl=8", "ttl=0"}, {"ttl=8", "ttl=100"},
    {"versions=1000", "versions=2"},
};

static pthread_t test_thread;
static atomic_int commits_left;

static bool fail_the_pass(enum tap_call call)
{
    return call != TAP_COMMIT || pthread_equal(pthread_self(), test_thread) || commits_left-- > 0;
}

START_TEST(it_answers_as_the_rows_do_while_an_alter_is_half_done)
{
    const char *settings = test_format("a %1$s, b %1$s", alters[_i][1]);
    twins_create(alters[_i][0], 5 + (uint64_t)_i);
    twins_index();
    twins_write(100);
    sweep();
    twins_write(10);
    twins_check(5); /* Caches the blocks. */
    fx.now += 1500;
    test_thread = pthread_self();
    commits_left = _i % 2;
    fx.tap.before = fail_the_pass;
    ck_fails(fixture_alter("t", settings, &err), FACET_IO, "the new settings are in force");
    twins_check(TEST_SIZE(30));
    twins_write(20);
    fx.now += 500;
    sweep();
    twins_check(TEST_SIZE(30));
    ck_ok(jobs_cancel(fx.store->jobs, job_fixture_status(0).id, &err));
    fx.tap.before = NULL;
    ck_ok(fixture_alter("t", settings, &err));
    ck_assert_uint_gt(twins_check(TEST_SIZE(30)), 0);
    twins_verify();
}
END_TEST

START_TEST(its_family_goes_only_after_it_and_leaves_no_event_for_the_next)
{
    create_indexed("");
    play("r", 0, 200, 7);
    sweep();
    ck_assert_int_eq(cells_count("t", "a:play = 'm1'"), 1);
    ck_assert_int_ne(fixture_alter("t", "a drop=1", &err), FACET_OK);
    ck_contains(err.message, "index 'i'");
    ck_ok(index_drop(fx.db, SLICE("t"), SLICE("i"), &err));
    ck_ok(fixture_alter("t", "a drop=1", &err));
    ck_ok(fixture_alter("t", "a events=1", &err));
    index_fixture_report(twins_start_index("i", "a:play", "", 0));
    play("s", 0, 3, 3);
    ck_assert_str_eq(query_fixture_keys("t", "a:play = 'm1'"), "s");
    ck_ok(fixture_alter("t", "b drop=1", &err));
    ck_assert_str_eq(query_fixture_keys("t", "COUNT(a:play) < 9"), "s");
    ck_index_agrees();
}
END_TEST

START_TEST(a_long_stretch_that_goes_at_once_leaves_the_index)
{
    create_indexed("");
    play("r", 0, 2600, 7);
    play("s", 0, 10, 7);
    sweep();
    ck_ok(MUTATE("t", "r", PUT_AT("a:play", "late", 50), PUT_AT("b:play", "late", 50),
                 DELETE("a:play", .timed = true, .time = 10, .max_time = 1200),
                 DELETE("b:play", .timed = true, .time = 10, .max_time = 1200),
                 DELETE("a:play", .timed = true, .time = 5, .max_time = 2600),
                 DELETE("b:play", .timed = true, .time = 5, .max_time = 2600),
                 PUT_AT("a:play", "m2", 100), PUT_AT("b:play", "m2", 100)));
    ck_assert_str_eq(query_fixture_keys("t", "COUNT(i) = 6"), "r");
    ck_index_agrees();
    sweep();
    ck_assert_uint_eq(twins_compare("COUNT(@:play = 'm2') = 2").rows, 0);
    ck_index_agrees();
}
END_TEST

START_TEST(a_reader_keeps_to_its_snapshot_across_folds)
{
    create_indexed("");
    play("old", 0, 300, 3);
    struct opened_query before;
    const struct rowset *rows;
    ck_ok(query_fixture_open("t", "COUNT(i = 'm1') = 100", &before, &err));
    fixture_delete("t", "old", "");
    play("new", 0, 600, 3);
    ck_assert_uint_eq(query_fixture_count("t", "COUNT(i = 'm1') = 100", NULL), 0);
    sweep();
    ck_assert_uint_eq(query_fixture_count("t", "COUNT(i = 'm1') = 200", NULL), 1);
    ck_ok(query_rows(before.query, &rows, &err));
    ck_assert_uint_eq(rowset_count(rows), 1);
    ck_assert(rowset_has(rows, 1));
    query_fixture_close(&before);
}
END_TEST

static _Atomic bool writing;

static void *sweep_meanwhile(void *unused)
{
    struct facet_error failure;
    profile_show_commits_at_once();
    while (writing) {
        ck_assert_int_eq(profile_sweep(fx.db, &failure), FACET_OK);
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return unused;
}

START_TEST(builds_and_folds_lose_nothing_that_is_written_meanwhile)
{
    twins_create("", 4);
    twins_write(100);
    pthread_t sweeper;
    writing = true;
    pthread_create(&sweeper, NULL, sweep_meanwhile, NULL);
    for (int build = 0; build < 2; build++) {
        int64_t job =
            build == 0 ? twins_start_index("i", "a:play", "", 300) : index_fixture_rebuild(300);
        do {
            twins_write(5);
            twins_compare("COUNT(@:play SINCE 3s) > 5");
        } while (!jobs_await(fx.store->jobs, job, 2000));
        index_fixture_report(job);
    }
    writing = false;
    pthread_join(sweeper, NULL);
    ck_index_agrees();
}
END_TEST

START_TEST(a_build_that_was_cut_short_starts_again)
{
    twins_create("", 5);
    twins_write(100);
    int64_t job = twins_start_index("i", "a:play", "", 50);
    WAIT_UNTIL(job_fixture_status(job).done > 0);
    twins_write(20);
    fixture_reopen();
    twins_write(20);
    index_fixture_report(job);
    ck_index_agrees();
}
END_TEST

START_TEST(a_build_takes_more_than_it_holds_at_once)
{
    twins_create("", 7);
    struct profile_change changes[110];
    for (unsigned row = 0; row < 20; row++) {
        for (unsigned i = 0; i < COUNT_OF(changes); i++) {
            changes[i] = PUT_AT("a:play", test_format("%-4000u", row + i), i);
        }
        ck_ok(
            cells_mutate("t", slice_of(test_format("r%u", row)), changes, COUNT_OF(changes), &err));
    }
    const char *report = index_fixture_report(twins_start_index("i", "a:play", "", 0));
    ck_contains(report, "'rows':20,'entries':2200");
    ck_assert_uint_eq(query_fixture_count("t", "i STARTS WITH '7 '", NULL), 8);
    ck_index_agrees();
}
END_TEST

START_TEST(a_question_reads_only_its_window_and_its_values)
{
    create_indexed("");
    struct query_reads first = {0};
    for (int64_t day = 0; day < 10; day++) {
        for (unsigned row = 0; row < 4; row++) {
            play(test_format("r%u", row), fx.now - 1000 * day - 100, 100, 50);
        }
        sweep();
        struct query_reads all = twins_compare("COUNT(@:play SINCE 1s) = 100");
        first = day == 0 ? all : first;
        ck_assert_uint_eq(all.rows, 0);
        ck_assert_uint_le(all.bitmaps, first.bitmaps * 3 / 2);
        ck_assert_uint_lt(twins_compare("@:play = 'm7' SINCE 1s").bitmaps, all.bitmaps / 4);
    }
}
END_TEST

START_TEST(the_plan_names_the_index_unless_few_rows_are_left)
{
    create_indexed("");
    for (unsigned row = 0; row < 5; row++) {
        play(test_format("r%u", row), 0, 5 + row, 9);
    }
    static const char *const cases[][2] = {
        {"COUNT(a:play) < 7", "index"},
        {"a:play = 'm1' THEN b:play = 'm6'", "index, and filter for the rows that it gave"},
        {"i = 'm8' AND COUNT(i) > 1", "filter, which costs less here than the index"},
        {"LATEST(a:play) = 'm4'", "filter"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct opened_query opened;
        const struct rowset *rows;
        size_t count = 0;
        ck_ok(query_fixture_open("t", cases[i][0], &opened, &err));
        ck_ok(query_rows(opened.query, &rows, &err));
        const struct query_step *last = query_steps(opened.query, &count);
        last += count - 1;
        ck_assert_str_eq(last->how, cases[i][1]);
        ck_assert(slice_is(last->index, cases[i][1][0] == 'i' ? "i" : ""));
        query_fixture_close(&opened);
    }
}
END_TEST

static void skip_numbers(uint64_t count)
{
    struct profile_view view;
    const struct profile_table *table;
    profile_view_open(fx.db, &view);
    ck_ok(profile_view_table(&view, SLICE("t"), &table, &err));
    table->numbers->counter += count;
    profile_view_close(&view);
}

START_TEST(rows_far_apart_are_counted_a_band_at_a_time)
{
    twins_create("", 6);
    twins_index();
    for (unsigned row = 0; row < 3; row++) {
        play(test_format("r%u", row), 0, 3 + row, 2);
        fixture_put("t", test_format("r%u", row), "a:rating/1", test_format("%u", row));
        skip_numbers(row == 0 ? 750000 : 2500000);
    }
    ck_assert_str_eq(query_fixture_keys("t", "i = 'm0' THEN i = 'm1' THEN i = 'm0' THEN i = 'm1'"),
                     "r1 r2");
    ck_assert_uint_eq(query_fixture_count("t", "SUM(rated) >= 1", NULL), 2);
    skip_numbers(28000000);
    play("r3", 0, 260, 2);
    ck_assert_str_eq(query_fixture_keys("t", "COUNT(i) != 4"), "r0 r2 r3");
}
END_TEST

/* With rows this far apart, the first two events that a scan finds are listed, and no others. */
START_TEST(few_rows_and_many_are_found_alike)
{
    create_indexed("");
    skip_numbers(2100);
    for (unsigned row = 0; row < 6; row++) {
        play(test_format("r%u", row), 10 * (int64_t)row, 1 + row, 6);
        play("r5", 100 + row, 1, 1);
        if (row % 2 == 0) {
            sweep();
        }
    }
    ck_assert_str_eq(query_fixture_keys("t", "i = 'm5'"), "r5");
    ck_assert_uint_eq(query_fixture_count("t", "i = 'm0' SINCE 0000000000104", NULL), 1);
    for (unsigned song = 0; song < 6; song++) {
        ck_assert_uint_eq(query_fixture_count("t", test_format("i = 'm%u'", song), NULL), 6 - song);
    }
}
END_TEST

static void note_count(void *chart, struct facet_slice value, uint64_t count)
{
    buffer_format(chart, " %.*s=%" PRIu64, (int)value.size, value.data, count);
}

static const char *chart_of(const char *step, bool by_rows, size_t limit)
{
    struct profile_view view;
    const struct profile_table *table;
    struct query *query = NULL;
    struct buffer chart = {0};
    struct facet_slice text = slice_of(step);
    bool served = false;
    profile_view_open(fx.db, &view);
    ck_ok(profile_view_table(&view, SLICE("t"), &table, &err));
    ck_ok(query_open_with(&view, table, fx.store->bitmaps,
                          &(struct query_text){.steps = &text, .step_count = 1}, NULL, &query,
                          &err));
    ck_ok(event_plan_chart(query_reader(query), query_first_step(query), by_rows, limit, NULL,
                           &served, note_count, &chart, &err));
    const char *result = served ? test_format("%s", buffer_text(&chart)) : "not served";
    buffer_fini(&chart);
    query_close(query);
    profile_view_close(&view);
    return result;
}

/* One song leads in no partition, and yet over all of them. */
START_TEST(a_short_chart_counts_few_values_and_misses_none)
{
    fx.common_rows = 8;
    fixture_reopen();
    create_indexed("");
    for (int64_t day = 0; day < 4; day++) {
        struct profile_change changes[700];
        for (size_t i = 0; i < COUNT_OF(changes); i++) {
            const char *song = i % 7 < 3   ? test_format("hit%" PRId64, day)
                               : i % 7 < 5 ? "steady"
                                           : test_format("rare%zu", i);
            changes[i] = PUT_AT("a:play", song, 1000 * day + (int64_t)i);
        }
        ck_ok(cells_mutate("t", slice_of(test_format("r%d", (int)day)), changes, COUNT_OF(changes),
                           &err));
        sweep();
    }
    ck_ok(MUTATE("t", "r0", DELETE("a:play", .timed = true, .time = 3, .max_time = 3)));
    ck_assert_str_eq(chart_of("i", false, 1), " hit0=300 hit1=300 hit2=300 hit3=300 steady=799");
    ck_contains(chart_of("i", false, 6), " rare5=4 ");
    ck_assert_str_eq(chart_of("i < 'rare103'", true, 0), " hit0=1 hit1=1 hit2=1 hit3=1");
    fixture_put("t", "r0", "a:play", test_format("%5000d", 1));
    ck_assert_str_eq(chart_of("i", false, 1), "not served");
}
END_TEST

/* The leader is under the first threshold both in the partition and in the journal. */
START_TEST(a_short_chart_allows_for_what_the_journal_has)
{
    fx.common_rows = 512;
    fixture_reopen();
    create_indexed("");
    struct profile_change changes[2100];
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        changes[i] = PUT_AT("a:play", i < 1000 ? "rising" : "old", (int64_t)i);
    }
    ck_ok(cells_mutate("t", SLICE("r0"), changes, COUNT_OF(changes), &err));
    sweep();
    ck_assert_str_eq(chart_of("i", false, 1), " old=1100");
    ck_ok(cells_mutate("t", SLICE("r1"), changes, 101, &err));
    ck_assert_str_eq(chart_of("i", false, 1), " old=1100 rising=1101");
}
END_TEST

static uint64_t stored_bytes(void)
{
    struct profile_view view;
    const struct profile_table *table;
    const struct index_definition *index;
    profile_view_open(fx.db, &view);
    ck_ok(profile_view_table(&view, SLICE("t"), &table, &err));
    ck_ok(index_find(table, SLICE("i"), &index, &err));
    uint64_t bytes = 0;
    struct profile_cursor cursor =
        profile_cursor_open(&view, index->ready, &(struct engine_range){0});
    for (struct engine_entry entry; profile_cursor_next(&cursor, &entry);) {
        bytes += entry.row.size + entry.value.size;
    }
    ck_ok(profile_cursor_close(&cursor, FACET_OK, &err));
    profile_view_close(&view);
    return bytes;
}

START_TEST(an_event_takes_a_few_bytes_until_it_expires)
{
    fx.common_rows = 16;
    fixture_reopen();
    create_indexed("ttl=10");
    play("r", fx.now - 3000, 3000, 20);
    sweep();
    ck_assert_uint_lt(stored_bytes(), UINT64_C(3000) * 4);
    fx.now += 9000;
    ck_assert_str_eq(query_fixture_keys("t", "COUNT(i) = 999"), "r");
    fx.now += 2000;
    ck_assert_uint_eq(query_fixture_count("t", "i EXISTS", NULL), 0);
    sweep();
    ck_assert_uint_lt(stored_bytes(), 10);
}
END_TEST

START_TEST(a_put_reads_nothing_for_the_index)
{
    create_indexed("");
    play("r", 0, 10, 3);
    uint64_t reads[2];
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        uint64_t before = fx.tap.calls[TAP_GET] + fx.tap.calls[TAP_CURSOR];
        fixture_put_at("t", "r", i == 0 ? "a:play" : "b:play", "late", 5);
        fixture_put_at("t", "r", i == 0 ? "a:play" : "b:play", "new", 50);
        reads[i] = fx.tap.calls[TAP_GET] + fx.tap.calls[TAP_CURSOR] - before;
    }
    ck_assert_uint_eq(reads[0], reads[1]);
}
END_TEST

static bool is_on_disk(const char *text)
{
    const char *grep[] = {"grep", "-rlsF", text, test_path("data"), NULL};
    return test_run(grep, NULL).out[0] != '\0';
}

/* They are in a block, in a block that a later level takes them from, and in the journal. */
START_TEST(erasure_leaves_no_value_in_blocks_or_journal)
{
    static const char *const secrets[] = {"Qz7Xk2Wv9Jy4", "Hb3Np8Ld5Gc1", "Tf6Rs0Ue8Ka2"};
    create_indexed("");
    play("other", 0, 500, 5);
    fixture_put_at("t", "r", "a:play", secrets[0], 20);
    fixture_put_at("t", "r", "a:play", secrets[1], 400);
    sweep();
    ck_ok(MUTATE("t", "r", DELETE("a:play", .newest_only = true)));
    play("other", 1000, 10, 5);
    sweep();
    fixture_put_at("t", "r", "a:play", secrets[2], 30);
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        ck_assert(is_on_disk(secrets[i]));
    }
    erase("r");
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        ck_assert(!is_on_disk(secrets[i]));
    }
    ck_assert_str_eq(query_fixture_keys("t", "COUNT(i) > 0"), "other");
    ck_index_agrees();
}
END_TEST

START_TEST(a_backup_has_the_blocks_and_the_journal)
{
    struct engine_backup made;
    create_indexed("");
    play("folded", 0, 200, 5);
    sweep();
    play("journaled", 0, 200, 5);
    ck_ok(profile_backup(fx.db, test_path("backups"), 0, &made, &err));
    fixture_close();
    test_output(test_run((const char *[]){"rm", "-r", test_path("data"), NULL}, NULL));
    const struct rocks_restoration newest = {test_path("backups"), .data = test_path("data")};
    ck_ok(rocks_restore_backup(&newest, &made, &err));
    fixture_open();
    play("later", 0, 200, 5);
    ck_assert_str_eq(query_fixture_keys("t", "COUNT(i = 'm1') = 40"), "folded journaled later");
    ck_index_agrees();
}
END_TEST

static enum facet_code stage_fault(struct profile_txn *txn, void *which, struct facet_error *error)
{
    const struct profile_table *table = NULL;
    const struct index_definition *index = NULL;
    ck_assert(profile_view_table(profile_txn_view(txn), SLICE("t"), &table, error) == FACET_OK &&
              index_find(table, SLICE("i"), &index, error) == FACET_OK);
    const struct event changes[] = {{SLICE("\2m1"), 1, 1, true}, {SLICE("\2m9"), 7, 1, false}};
    if (*(int *)which < 2) {
        return event_changes_stage(txn, index, index->ready, &changes[*(int *)which], error);
    }
    profile_txn_delete_range(txn, index->ready, SLICE("b"), SLICE("c"));
    return FACET_OK;
}

START_TEST(verify_names_what_is_wrong_and_repair_mends_it)
{
    static const char *const reports[] = {
        "'missing':1,'extra':0,'stale':0,'repaired':0,'examples':[{'problem':'missing','row':'r','"
        "value':'m1'}]",
        "'missing':0,'extra':1,'stale':0,'repaired':0,'examples':[{'problem':'extra','row':'r','"
        "value':'m9'}]",
        "'stale':1,'repaired':0",
    };
    create_indexed("");
    play("r", 0, 100, 5);
    sweep();
    int which = _i;
    ck_ok(profile_transact(fx.db, NULL, 0, stage_fault, &which, &err));
    if (_i == 2) {
        struct opened_query opened;
        const struct rowset *rows;
        ck_ok(query_fixture_open("t", "i EXISTS", &opened, &err));
        ck_fails(query_rows(opened.query, &rows, &err), FACET_CORRUPT, "repair or rebuild");
        query_fixture_close(&opened);
    }
    const char *found = index_fixture_verify(false), *mended = index_fixture_verify(true);
    ck_contains(found, reports[_i]);
    ck_contains(mended, "'repaired':1");
    ck_index_agrees();
    ck_assert_str_eq(query_fixture_keys("t", "COUNT(i) = 100"), "r");
}
END_TEST

static _Atomic int reads_left;

static bool fail_one_read(enum tap_call call)
{
    return (call != TAP_GET && call != TAP_CURSOR) || reads_left-- != 0;
}

START_TEST(a_failed_read_fails_the_question_or_the_fold_and_loses_nothing)
{
    create_indexed("");
    play("r", 0, 150, 2);
    sweep();
    bool failed = true;
    for (int reads = 0; failed; reads++) {
        struct opened_query opened;
        const struct rowset *rows = NULL;
        play("r", 1000 + 10 * (int64_t)reads, 4, 2);
        ck_ok(
            query_fixture_open("t", test_format("COUNT(i) = %d", 154 + 4 * reads), &opened, &err));
        fx.tap.before = fail_one_read;
        reads_left = reads;
        enum facet_code asked = query_rows(opened.query, &rows, &err);
        ck_assert(reads_left < 0 ? asked == FACET_IO
                                 : asked == FACET_OK && rowset_count(rows) == 1);
        query_fixture_close(&opened);
        reads_left = reads;
        failed = profile_sweep(fx.db, &err) != FACET_OK || asked != FACET_OK;
        fx.tap.before = NULL;
    }
    ck_index_agrees();
}
END_TEST

static void list_block(struct facet_slice bytes, struct event_list *list)
{
    struct event_block *block = event_block_decode(bytes);
    event_list_clear(list);
    if (block != NULL) {
        event_block_list(block, false, list);
    }
    event_block_release(block);
}

START_TEST(a_damaged_block_is_refused_or_stays_in_bounds)
{
    const struct event events[] = {{SLICE("\2rock"), INT64_MIN, 7, false},
                                   {SLICE("\2rockabilly"), 5, UINT32_MAX, false},
                                   {SLICE("\2rockabilly"), INT64_MAX, 1, false}};
    struct buffer bytes = {0};
    struct event_list list = {0};
    event_block_encode(events, COUNT_OF(events), false, &bytes);
    for (size_t size = 0; size < bytes.size; size++) {
        ck_assert_ptr_null(event_block_decode(slice_make(bytes.data, size)));
    }
    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        unsigned char *byte = (unsigned char *)&bytes.data[bit / 8],
                      mask = (unsigned char)(1U << bit % 8);
        *byte ^= mask;
        list_block(buffer_slice(&bytes), &list);
        *byte ^= mask;
    }
    list_block(buffer_slice(&bytes), &list);
    ck_assert_uint_eq(list.count, COUNT_OF(events));
    for (size_t i = 0; i < list.count; i++) {
        ck_assert_int_eq(event_compare(&list.events[i], &events[i]), 0);
    }
    event_list_fini(&list);
    buffer_fini(&bytes);
}
END_TEST

START_TEST(it_needs_a_family_of_events)
{
    fixture_create("t", "f");
    const struct index_spec spec = {index_kinds[INDEX_EVENTS], INDEX_EVENT,
                                    .columns = {SLICE("f:v")}};
    int64_t job = 0;
    ck_fails(index_create(fx.store->jobs, SLICE("t"), SLICE("i"), &spec, 0, &job, &err),
             FACET_INVALID, "family 'f' does not hold events");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("event_index");
    TCase *answers = test_case(suite, "answers");
    tcase_add_checked_fixture(answers, set_up, fixture_close);
    tcase_add_loop_test(answers, random_questions_have_the_answers_of_the_rows, 0, 3);
    tcase_add_test(answers, a_reader_keeps_to_its_snapshot_across_folds);
    tcase_add_test(answers, a_question_reads_only_its_window_and_its_values);
    tcase_add_test(answers, the_plan_names_the_index_unless_few_rows_are_left);
    tcase_add_test(answers, rows_far_apart_are_counted_a_band_at_a_time);
    tcase_add_test(answers, few_rows_and_many_are_found_alike);
    tcase_add_test(answers, a_short_chart_counts_few_values_and_misses_none);
    tcase_add_test(answers, a_short_chart_allows_for_what_the_journal_has);
    TCase *upkeep = test_case(suite, "upkeep");
    tcase_add_checked_fixture(upkeep, set_up, fixture_close);
    tcase_add_loop_test(upkeep, it_answers_as_the_rows_do_while_an_alter_is_half_done, 0,
                        COUNT_OF(alters));
    tcase_add_test(upkeep, its_family_goes_only_after_it_and_leaves_no_event_for_the_next);
    tcase_add_test(upkeep, a_long_stretch_that_goes_at_once_leaves_the_index);
    tcase_add_test(upkeep, builds_and_folds_lose_nothing_that_is_written_meanwhile);
    tcase_add_test(upkeep, a_build_that_was_cut_short_starts_again);
    tcase_add_test(upkeep, a_build_takes_more_than_it_holds_at_once);
    tcase_add_test(upkeep, an_event_takes_a_few_bytes_until_it_expires);
    tcase_add_test(upkeep, a_put_reads_nothing_for_the_index);
    tcase_add_test(upkeep, erasure_leaves_no_value_in_blocks_or_journal);
    tcase_add_test(upkeep, a_backup_has_the_blocks_and_the_journal);
    tcase_add_loop_test(upkeep, verify_names_what_is_wrong_and_repair_mends_it, 0, 3);
    tcase_add_test(upkeep, a_failed_read_fails_the_question_or_the_fold_and_loses_nothing);
    tcase_add_test(upkeep, a_damaged_block_is_refused_or_stays_in_bounds);
    tcase_add_test(upkeep, it_needs_a_family_of_events);
    return suite;
}
