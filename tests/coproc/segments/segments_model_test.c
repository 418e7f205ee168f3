/* Random writes, clock steps, merges, aliases, erasures, changes to joined tables and kills.
 * Replaying each stream must give the members that plain C finds in the rows' cells.
 *
 * Each life of the store is a process, which kills itself before a random commit. What the
 * consumers know is in shared memory. On HBase two stores take turns, and none is killed, since
 * every schema change would then wait out a lease. cluster/streams has the kills there. */
#include "coproc/endpoints/merge.h"
#include "profile/maintenance/erase.h"
#include "profile/sync.h"
#include "profile/write/alias.h"
#include "tests/support/model/segment_consumer.h"
#include "tests/support/server/cluster.h"
#include "tests/support/size.h"
#include "tests/support/store/cells.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRID_MS = 500, /* Every time is a multiple of this, so answers change then or 1 ms later. */
    CLUSTER_SHARE = 12,
};

static struct shared {
    uint64_t random;
    int64_t now;
    int step, kills;
    struct consumer consumers[RULES];
} * shared;

static pthread_mutex_t consuming = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int64_t commits_to_live;
static struct buffer heard[RULES][USERS]; /* The times of the changes since it was last emptied. */

static bool kill_when_due(enum tap_call call)
{
    if (call == TAP_COMMIT && --commits_to_live == 0) {
        pthread_mutex_lock(&consuming);
        kill(getpid(), SIGKILL);
    }
    return true;
}

static void consume(void)
{
    pthread_mutex_lock(&consuming);
    for (size_t i = 0; i < RULES; i++) {
        consumer_read(&shared->consumers[i], i, heard[i]);
    }
    pthread_mutex_unlock(&consuming);
}

/* The checks */

static uint64_t draw(uint64_t bound)
{
    return test_random(&shared->random, bound);
}

/* For steps that would take too long on HBase. */
static bool rarely(uint64_t one_in)
{
    return !cluster_is_given() && draw(one_in) == 0;
}

static void switch_sometimes(void)
{
    if (cluster_is_given() && draw(2) == 0) {
        fixture_switch();
    }
}

static void note_running(void *running, const struct job_status *status)
{
    *(int64_t *)running = status->running ? status->id : *(int64_t *)running;
}

/* On HBase a read that meets a pass's write must start again, which a server does and this not. */
static void outwait_passes(void)
{
    struct facet_error err;
    for (int64_t running = cluster_is_given(); running != 0;) {
        running = 0;
        ck_ok(jobs_visit(fx.store->jobs, 0, note_running, &running, &err));
        ck_ok(running == 0 ? FACET_OK : jobs_wait(fx.store->jobs, running, NULL, &err));
    }
}

/* These hold whether or not the streams have caught up. */
static void check_answers(void)
{
    rules_read();
    size_t user = draw(USERS), asked = draw(RULES);
    const char *listed = segment_fixture_of("users", user_keys[user]);
    for (size_t i = 0; i < RULES; i++) {
        RULE_EXPECT((strstr(listed, rule_segment(i)) != NULL) == rule_holds(i, user), i, user);
    }
    const char *found = query_fixture_keys("users", test_format("SEGMENT %s", rule_segment(asked)));
    for (size_t i = 0; i < USERS; i++) {
        RULE_EXPECT((strstr(found, user_keys[i]) != NULL) == rule_holds(asked, i), asked, i);
    }
}

static void catch_up_and_check(void)
{
    segment_fixture_catch_up();
    rules_read();
    consume();
    for (size_t i = 0; i < RULES; i++) {
        for (size_t j = 0; j < USERS; j++) {
            RULE_EXPECT(shared->consumers[i].members[j] == rule_holds(i, j), i, j);
        }
    }
}

static void step_clock(void)
{
    fx.now = shared->now += GRID_MS * (1 + (int64_t)draw(draw(4) == 0 ? 30 : 4));
}

/* Each change that time causes is recorded once, with the time at which it fell due. */
static void check_times(void)
{
    struct buffer expected[RULES][USERS] = {0};
    catch_up_and_check();
    int64_t start = fx.now;
    step_clock();
    switch_sometimes();
    for (size_t i = 0; i < RULES; i++) {
        for (size_t j = 0; j < USERS && !rule_joins(i); j++) {
            bool was = shared->consumers[i].members[j];
            for (int64_t at = start + 1; at <= fx.now; at += at % GRID_MS == 0 ? 1 : GRID_MS - 1) {
                if (rule_holds_at(i, j, at) != was) {
                    buffer_format(&expected[i][j], " %" PRId64, at);
                    was = !was;
                }
            }
            heard[i][j].size = 0;
        }
    }
    struct facet_error err;
    ck_ok(draw(2) == 0 ? profile_sweep(fx.db, &err) : FACET_OK);
    catch_up_and_check();
    for (size_t i = 0; i < RULES; i++) {
        for (size_t j = 0; j < USERS && !rule_joins(i); j++) {
            RULE_EXPECT(slice_equal(buffer_slice(&heard[i][j]), buffer_slice(&expected[i][j])), i,
                        j);
            buffer_fini(&expected[i][j]);
        }
    }
}

/* The steps */

static struct profile_change draw_change(void)
{
    static const char *const columns[] = {
        "bhvr:play", "bhvr:play", "bhvr:play",  "bhvr:play",  "attr:age", "attr:name", "few:buy",
        "few:buy",   "bhvr:view", "bhvr:tag/a", "bhvr:tag/b", "bhvr",     ""};
    size_t which = draw(COUNT_OF(columns));
    const char *column = columns[which];
    int64_t time = fx.now + GRID_MS * (draw(2) == 0 ? 0 : 4 - (int64_t)draw(20));
    if (strchr(column, ':') == NULL ? draw(3) == 0 : draw(8) == 0) {
        return (struct profile_change){PROFILE_DELETE, slice_of(column), .time = time - 2 * SECOND,
                                       .max_time = time, .timed = draw(2) == 0};
    }
    column = strchr(column, ':') == NULL ? "bhvr:play" : column;
    int value = (int)draw(SONGS);
    const char *text = strstr(column, "play")  ? song_keys[value]
                       : strstr(column, "age") ? test_format("%d", 20 + 2 * value)
                       : strstr(column, "buy") ? test_format("%d", value - 1)
                       : strstr(column, "view")
                           ? test_format("{\"track\":\"m%d\",\"ms\":%d}", value, 1 + (draw(4) > 0))
                           : test_format("%d", value % 2);
    return (struct profile_change){PROFILE_PUT, slice_of(column), slice_of(text), time,
                                   .timed = true};
}

static void write_users(void)
{
    struct facet_error err;
    struct profile_change changes[3][3];
    struct profile_mutation mutations[3];
    struct profile_result results[3];
    size_t total = 1 + draw(3);
    for (size_t i = 0; i < total; i++) {
        mutations[i] = (struct profile_mutation){slice_of(user_keys[draw(USERS)]), changes[i],
                                                 .change_count = 1 + draw(3)};
        for (size_t j = 0; j < mutations[i].change_count; j++) {
            changes[i][j] = draw_change();
        }
    }
    ck_ok(profile_batch(fx.db, SLICE("users"), mutations, total, &fx.arena, results, &err));
}

/* What a write changes is in the stream at once. */
static void check_write(void)
{
    catch_up_and_check();
    write_users();
    switch_sometimes();
    rules_read();
    consume();
    for (size_t i = 0; i < RULES; i++) {
        for (size_t j = 0; j < USERS && (i != DEEP || !rule_joins(i)); j++) {
            RULE_EXPECT(shared->consumers[i].members[j] == rule_holds(i, j), i, j);
        }
    }
}

static void write_music(void)
{
    const char *song = song_keys[draw(SONGS)];
    uint64_t kind = draw(10);
    if (kind == 0) {
        fixture_delete("music", song, "");
    } else if (kind < 4) {
        fixture_put("music", song, "info:tag", draw(2) == 0 ? "rock" : "pop");
    } else if (kind < 6) {
        fixture_put("music", song, "info:by", user_keys[draw(USERS)]);
    } else {
        fixture_put_at("music", song, "log:spin", test_format("%d", shared->step), fx.now);
    }
}

static void merge_users(void)
{
    struct facet_error err;
    struct merge_report report;
    size_t source = draw(USERS), target = (source + 1 + draw(USERS - 1)) % USERS;
    const struct merge_request request = {
        {SLICE("users"), slice_of(user_keys[source])},
        {SLICE("users"), slice_of(user_keys[target])},
        &(struct merge_rule){PROFILE_MERGE_NEWEST, .name = SLICE("attr")},
        .rule_count = 1,
        .alias = rarely(3)};
    /* Or every key would soon be an alias, and a merge might lead back to its source. */
    for (size_t i = 0; !cluster_is_given() && i < USERS; i++) {
        ck_ok(alias_drop(fx.db, (struct profile_row_name){SLICE("users"), slice_of(user_keys[i])},
                         &(bool){0}, &err));
    }
    enum facet_code rc = merge_rows(fx.db, &request, &report, &err);
    ck_ok(rc == FACET_NOT_FOUND ? FACET_OK : rc);
}

static void erase_one(void)
{
    struct facet_error err;
    bool song = draw(3) == 0;
    struct facet_slice row = slice_of(song ? song_keys[draw(SONGS)] : user_keys[draw(USERS)]);
    struct erase_report report = {.versions = &(uint64_t){0}};
    enum facet_code rc =
        profile_erase(fx.store->jobs, slice_of(song ? "music" : "users"), &row, 1, &report, &err);
    buffer_fini(&report.to_compact);
    ck_ok(rc == FACET_BUSY ? FACET_OK : rc);
}

static void change_schema(void)
{
    struct facet_error err;
    size_t name = draw(RULES);
    if (rarely(10)) {
        ck_ok(profile_truncate_table(fx.db, SLICE("music"), &err));
        return;
    }
    if (draw(6) > 0) {
        ck_ok(
            segment_fixture_try("users", rule_segment(name), rule_query(name, draw(2) == 1), &err));
        return;
    }
    static const char *const settings[] = {"attr ttl=15, bhvr ttl=12, few ttl=20",
                                           "attr ttl=0, bhvr ttl=0, few ttl=0",
                                           "bhvr ttl=7",
                                           "few versions=2",
                                           "few versions=4",
                                           "bhvr versions=6"};
    enum facet_code rc = fixture_alter("users", settings[draw(COUNT_OF(settings))], &err);
    ck_ok(rc == FACET_BUSY ? FACET_OK : rc); /* One that a kill cut short is at work. */
}

static void take_step(void)
{
    struct facet_error err;
    uint64_t kind = draw(100);
    switch_sometimes();
    if (kind < 35) {
        write_users();
    } else if (kind < 50) {
        write_music();
    } else if (kind < 65) {
        step_clock();
    } else if (kind < 73) {
        check_write();
    } else if (kind < 81) {
        check_times();
    } else if (kind < 86) {
        merge_users();
    } else if (kind < 90) {
        ck_ok(profile_sweep(fx.db, &err));
    } else if (kind < 94) {
        consume();
    } else if (cluster_is_given() ? kind < 97 : kind < 99 || draw(3) > 0) {
        change_schema();
    } else {
        erase_one();
    }
    outwait_passes();
    switch_sometimes();
    check_answers();
    arena_reset(&fx.arena);
}

static void create_all(bool expiring)
{
    struct facet_error err;
    fixture_create("users",
                   expiring ? "attr ttl=15, bhvr events=1 ttl=12, few events=1 versions=3 ttl=20"
                            : "attr, bhvr events=1 versions=20, few events=1 versions=3");
    fixture_create("music",
                   expiring ? "info ttl=25, log events=1 ttl=10" : "info, log events=1 versions=9");
    query_fixture_index("users", "age", "attr:age", INDEX_INT);
    query_fixture_index("users", "tag", "bhvr:tag/", INDEX_TEXT);
    if (!cluster_is_given()) {
        cells_index("users", "played", INDEX_EVENTS, "bhvr:play", INDEX_EVENT);
    }
    for (int i = 0; i < 10; i++) {
        write_users();
        write_music();
    }
    ck_ok(segment_fixture_try("music", "hot", "COUNT(log:spin SINCE 6s) >= 2", &err));
    for (size_t i = 0; i < RULES; i++) {
        ck_ok(segment_fixture_try("users", rule_segment(i), rule_query(i, draw(2) == 1), &err));
    }
}

static void live(bool expiring, int steps)
{
    profile_show_commits_at_once();
    fx.now = shared->now;
    fx.data = test_path("data");
    fx.bitmap_bytes = 1 << 20;
    (cluster_is_given() ? fixture_open : fixture_reopen)();
    if (shared->kills == 0) {
        create_all(expiring);
    }
    outwait_passes();
    commits_to_live = 1 + (int64_t)draw(TEST_SIZE(250));
    fx.tap.before = kill_when_due;
    for (; shared->step < steps; shared->step++) {
        take_step();
    }
    fx.tap.before = NULL;
    catch_up_and_check();
    fixture_close();
    _exit(0);
}

START_TEST(replaying_each_stream_gives_the_members)
{
    int steps = getenv("FACET_TEST_LONG") != NULL ? 6000 : TEST_SIZE(500), status = 0;
    steps /= cluster_is_given() ? CLUSTER_SHARE : 1;
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *shared = (struct shared){.random = (uint64_t)_i + 1, .now = FIXTURE_START_MS};
    const char *data = test_path(test_format("seed%d", _i));
    mkdir(data, 0700);
    for (;; shared->kills++) {
        pid_t child = fork();
        if (child == 0) {
            unlink(test_path("data")); /* An earlier life may have had this process's id. */
            ck_assert_int_eq(symlink(data, test_path("data")), 0);
            live(_i % 2 == 0, steps);
        }
        waitpid(child, &status, 0);
        if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) {
            break;
        }
    }
    ck_assert_msg(status == 0, "seed %d failed at step %d", _i, shared->step);
    int changes = 0;
    for (size_t i = 0; i < RULES; i++) {
        changes += shared->consumers[i].changes;
    }
    ck_assert(shared->kills > 0 || cluster_is_given());
    ck_assert_int_gt(changes, steps / 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("segments_model");
    TCase *model = test_case(suite, "model");
    tcase_add_loop_test(model, replaying_each_stream_gives_the_members, 0,
                        getenv("FACET_TEST_LONG") != NULL ? 8 : 2 - cluster_is_given());
    return suite;
}
