/* The recorded store of format 1 is upgraded whole, whatever accident comes in between. */
#include "profile/engine/rocks/db/private.h"
#include "tests/support/server/outcome.h"
#include "tests/support/server/server.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#define REPLACES __attribute__((visibility("default")))

enum {
    ACCIDENTS = 3,
    MEMORY_BYTES = 64 << 20,
};

static struct facet_error err;
static const char *folder, *data, *config; /* A child process would have paths of its own. */
static struct {
    uint64_t digest; /* Of the recorded store. */
    struct store_id id;
    long planned, calls;
} * shared; /* With the test's children. */
static _Atomic unsigned free_mib = 1000;

/* Counts writes, syncs and renames. From call number `at` on, there is a kill or a full disk. */
static struct {
    _Atomic long calls;
    long at;
    bool kills, only_renames;
    bool spares_writes; /* Short appends still fit in the last blocks of their files. */
    bool log_fails;     /* Only RocksDB's LOG finds the disk full. */
} accident;

static bool goes_wrong(bool renaming)
{
    if ((accident.only_renames && !renaming) || ++accident.calls < accident.at ||
        accident.at == 0) {
        return false;
    }
    if (accident.kills) {
        raise(SIGKILL);
    }
    errno = ENOSPC;
    return true;
}

static bool has_name(int file, const char *ending)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
    ssize_t size = readlink(link, path, sizeof(path) - 1), wanted = (ssize_t)strlen(ending);
    return size >= wanted && strcmp(path + size - wanted, ending) == 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
REPLACES int posix_fallocate(int file, off_t start, off_t size)
{
    (void)file, (void)start, (void)size;
    return goes_wrong(false) ? ENOSPC : 0;
}

REPLACES ssize_t write(int file, const void *bytes, size_t size)
{
    if (accident.log_fails && has_name(file, "/LOG")) {
        errno = ENOSPC;
        return -1;
    }
    return !accident.spares_writes && goes_wrong(false) ? -1
                                                        : syscall(SYS_write, file, bytes, size);
}

/* No power is cut here, so a sync need not be waited for. */
REPLACES int fsync(int file)
{
    (void)file;
    return goes_wrong(false) ? -1 : 0;
}

/* Only Facet uses this one: for its marks, and to switch the databases. */
REPLACES int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    bool failed = goes_wrong(true) || renameat2(from_folder, from, to_folder, to, 0) != 0;
    return failed || (accident.kills && goes_wrong(true)) ? -1 : 0;
}

REPLACES int fstatvfs(int file, struct statvfs *status)
{
    (void)file;
    *status = (struct statvfs){.f_frsize = 1 << 20, .f_blocks = 1000, .f_bavail = free_mib};
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static enum facet_code open_engine(bool read_only, struct engine **engine)
{
    return rocks_open(&(struct rocks_options){data, MEMORY_BYTES, read_only}, engine, &err);
}

/* Of every entry of every space. */
static uint64_t digest_of(struct engine *engine)
{
    uint64_t sum = 0, entries = 0;
    struct engine_snapshot *snapshot = engine->ops->snapshot_take(engine);
    for (struct engine_space *space = rocks_of(engine)->spaces; space; space = space->next) {
        uint64_t hash = space->id;
        struct engine_cursor *cursor =
            engine->ops->cursor_open(engine, snapshot, space, &(struct engine_range){0});
        for (struct engine_entry entry; engine->ops->cursor_next(cursor, &entry); entries++) {
            hash = XXH3_64bits_withSeed(entry.row.data, entry.row.size, hash);
            hash = XXH3_64bits_withSeed(entry.key.data, entry.key.size, hash);
            hash = XXH3_64bits_withSeed(entry.value.data, entry.value.size, hash);
        }
        ck_ok(engine->ops->cursor_close(cursor, &err));
        sum += hash;
    }
    engine->ops->snapshot_release(engine, snapshot);
    ck_assert_uint_gt(entries, 1000);
    return sum;
}

static const char *in_data(const char *command)
{
    return test_output(RUN_IN_SH(test_format("cd \"$1\" && %s", command), data));
}

static void unpack(void)
{
    test_output(RUN_IN_SH("rm -rf \"$1\"/data && tar -xzof tests/system/format/1.tar.gz -C \"$1\"",
                          folder));
    struct engine *engine = NULL;
    ck_ok(open_engine(true, &engine));
    shared->digest = digest_of(engine);
    shared->id = engine->id;
    engine->ops->close(engine);
}

static void expect_upgrade(void)
{
    struct engine *engine = NULL;
    ck_ok(open_engine(false, &engine));
    ck_ok(engine_check_not_failed(engine, &err));
    ck_assert_uint_eq(digest_of(engine), shared->digest);
    engine->ops->close(engine);
    ck_assert_str_eq(in_data("ls; cat FORMAT"),
                     test_format("FORMAT\ndb\nfacet 2\nstore %s\n", shared->id.text));
}

START_TEST(a_read_only_server_answers_from_format_1_and_changes_nothing)
{
    const char *sums = "find . -type f | sort | xargs cksum", *before = in_data(sums);
    const char *const flags[] = {"--read-only", "--config", config, NULL};
    server_start_with(flags);
    const char *export = FACET("export", "users");
    ck_contains(export, "attr:age");
    server_stop();
    FACET("check", data);
    ck_assert_str_eq(in_data(sums), before);

    expect_upgrade();
    server_start_with(flags);
    ck_assert_str_eq(FACET("export", "users"), export);
    server_stop();
}
END_TEST

static const char *answers_about_events(void)
{
    return test_format("%s%s%s", FACET("top", "users", "bhvr:*", "--events", "--limit", "99"),
                       FACET("find", "users", "COUNT(DISTINCT bhvr:*) > 2"),
                       FACET("count", "users", "bhvr:* = 'm1' THEN bhvr:* = 'm2'"));
}

/* The upgrade ends before the server listens, so an index can only be asked for around it. */
START_TEST(an_index_of_events_is_refused_before_the_upgrade_and_whole_after_it)
{
    const char *create = "create_index 'users', 'did', {EVENTS => 'bhvr:*'}";
    server_start_with((const char *[]){"--read-only", "--config", config, NULL});
    const char *before = answers_about_events();
    ck_says(FACET_RUN("shell", "-c", create), 1, "read-only");
    server_stop();
    server_start_with((const char *[]){"--config", config, NULL});
    SHELL(create);
    ck_contains(FACET_RUN("count", "users", "bhvr:* = 'm1'", "--explain").err, "did");
    ck_assert_str_eq(answers_about_events(), before);
    FACET("delete", "users", "u0", "bhvr:play"); /* Its event was stored by format 1. */
    ck_assert_str_ne(answers_about_events(), before);
    FACET("index", "verify", "users", "did");
    server_stop();
}
END_TEST

START_TEST(the_old_backups_take_new_ones_and_are_still_restored)
{
    server_start_with((const char *[]){"--config", config, NULL});
    server_logged("upgrade: done");
    FACET("put", "slow", "new", "f:a", "1");
    FACET("backup", test_path("backup"));
    server_stop();
    ck_contains(test_read_file(test_path("backup/BACKUPS")).data, "facet 2\n");
    FACET("check", test_path("backup"));
    test_output(RUN_IN_SH("rm -r \"$1\"", data));
    FACET("restore", test_path("backup"), "--id", "1", "--data", data);
    server_start_with((const char *[]){"--config", config, NULL});
    ck_assert_int_gt(strtol(FACET("count", "users"), NULL, 10), 0);
    ck_assert_ptr_null(strstr(FACET("scan", "slow", "--prefix", "new"), "f:a"));
    server_stop();
}
END_TEST

START_TEST(without_room_it_is_served_for_reading_and_left_as_it_was)
{
    struct engine *engine = NULL;
    free_mib = 39;
    ck_ok(open_engine(false, &engine));
    ck_fails(engine_check_not_failed(engine, &err), FACET_IO, "MiB free for the data directory");
    ck_contains(err.message, "needs an upgrade");
    ck_assert_uint_eq(digest_of(engine), shared->digest);
    engine->ops->close(engine);
    ck_assert_str_eq(in_data("ls; cat FORMAT"), "FORMAT\ndb\nfacet 1\n");
    free_mib = 1000;
    expect_upgrade();
}
END_TEST

/* The test's own process never opens a store, since RocksDB's threads do not survive a fork. */
static int in_a_child(void (*work)(void))
{
    pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return status;
}

static void upgrade_with_accident(void)
{
    struct engine *engine = NULL;
    accident.at = shared->planned;
    open_engine(false, &engine);
    shared->calls = accident.calls;
}

static void expect_readable(void)
{
    struct engine *engine = NULL;
    ck_ok(open_engine(true, &engine));
    ck_assert_uint_eq(digest_of(engine), shared->digest);
    engine->ops->close(engine);
    FACET("check", data);
}

static void recover_from(long call)
{
    ck_assert_int_eq(in_a_child(unpack), 0);
    shared->planned = call;
    shared->calls = LONG_MAX;
    int status = in_a_child(upgrade_with_accident);
    ck_assert(call == 0 || (accident.kills ? WIFSIGNALED(status) : status == 0) ||
              shared->calls < call);
    /* Release 1 must never find anything but its own database. */
    in_data("grep -q 'facet 2' FORMAT || grep -q 'CFOptions \"f0' db/OPTIONS-*");
    ck_assert(!accident.only_renames || in_a_child(expect_readable) == 0);
    ck_assert_msg(in_a_child(expect_upgrade) == 0, "after an accident at call %ld", call);
}

/* ACCIDENTS=1000 in the environment tries nearly every call. */
START_TEST(a_kill_or_a_full_disk_at_a_random_call_loses_nothing)
{
    uint64_t random = 5 + (uint64_t)_i;
    const char *wanted = getenv("ACCIDENTS");
    long count = wanted == NULL ? ACCIDENTS : strtol(wanted, NULL, 10);
    accident.kills = _i == 0;
    recover_from(0);
    long calls = shared->calls, step = calls / count + 1;
    ck_assert_int_gt(calls, 50);
    for (long call = 1; call < calls; call += step) {
        recover_from(call + (long)test_random(&random, (uint64_t)step));
    }
}
END_TEST

/* Debian's RocksDB aborts if it cannot write its LOG. */
START_TEST(a_disk_that_fills_just_after_the_look_for_room_ends_no_process)
{
    struct engine *engine = NULL;
    struct engine_space *space = NULL;
    accident.log_fails = true;
    ck_ok(open_engine(false, &engine));
    ck_ok(engine->ops->space_open(engine, 2, ENGINE_WIDE, true, &space, &err));
    engine->ops->close(engine);
}
END_TEST

START_TEST(a_quota_that_ends_between_two_column_families_is_an_error)
{
    struct engine *engine = NULL;
    struct engine_space *space = NULL;
    ck_ok(open_engine(false, &engine));
    ck_ok(engine->ops->space_open(engine, 1, ENGINE_FLAT, true, &space, &err));
    accident.spares_writes = true;
    accident.at = 1;
    ck_fails(engine->ops->space_open(engine, 2, ENGINE_WIDE, true, &space, &err), FACET_IO,
             "the disk is full");
    accident.at = 0;
    ck_ok(engine->ops->space_open(engine, 2, ENGINE_WIDE, true, &space, &err));
    engine->ops->close(engine);
}
END_TEST

/* The renames are of the copy's mark, the store's mark, the old database and the new one. */
START_TEST(a_kill_after_each_step_of_the_switch_loses_nothing)
{
    accident.kills = accident.only_renames = true;
    recover_from(2L * _i);
    ck_assert_int_eq(shared->calls, LONG_MAX);
}
END_TEST

static void setup(void)
{
    folder = test_path("");
    data = test_path("data");
    config = test_write_file("facet.conf",
                             slice_of(test_format("plugins = %s\n", test_build_path("plugins"))));
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(shared != MAP_FAILED);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("upgrade");
    TCase *plain = test_case(suite, "plain"), *accidents = test_case(suite, "accidents");
    tcase_add_checked_fixture(plain, setup, NULL);
    tcase_add_checked_fixture(plain, unpack, NULL);
    tcase_add_test(plain, a_read_only_server_answers_from_format_1_and_changes_nothing);
    tcase_add_test(plain, an_index_of_events_is_refused_before_the_upgrade_and_whole_after_it);
    tcase_add_test(plain, the_old_backups_take_new_ones_and_are_still_restored);
    tcase_add_test(plain, without_room_it_is_served_for_reading_and_left_as_it_was);
    tcase_add_checked_fixture(accidents, setup, NULL);
    tcase_add_loop_test(accidents, a_kill_or_a_full_disk_at_a_random_call_loses_nothing, 0, 2);
    tcase_add_test(accidents, a_disk_that_fills_just_after_the_look_for_room_ends_no_process);
    tcase_add_test(accidents, a_quota_that_ends_between_two_column_families_is_an_error);
    tcase_add_loop_test(accidents, a_kill_after_each_step_of_the_switch_loses_nothing, 2, 5);
    return suite;
}
