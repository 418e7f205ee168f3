/* What can still be done when the disk has little or no room. */
#include "tests/support/server/outcome.h"
#include "tests/support/server/server.h"
#include "tests/support/store/cells.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

static _Atomic unsigned free_mib = 1000;

/* Takes the place of the C library's, for the store in this process. */
int fstatvfs(int file, struct statvfs *status)
{
    (void)file;
    *status = (struct statvfs){.f_frsize = 1 << 20, .f_blocks = 1000, .f_bavail = free_mib};
    return 0;
}

START_TEST(tables_can_be_dropped_and_truncated_when_puts_are_refused)
{
    struct facet_error err;
    fixture_create("t", "f");
    fixture_create("u", "f");
    fixture_put("t", "r", "f:a", "1");
    free_mib = 1;
    ck_fails(profile_drop_table(fx.db, SLICE("u"), &err), FACET_IO, "the disk is full");
    free_mib = 31;
    ck_fails(MUTATE("t", "r", PUT("f:a", "2")), FACET_IO, "the disk is full");
    ck_ok(profile_drop_table(fx.db, SLICE("u"), &err));
    ck_ok(profile_truncate_table(fx.db, SLICE("t"), &err));
    ck_assert_str_eq(fixture_get("t", "r"), "");
}
END_TEST

START_TEST(a_server_that_cannot_write_its_files_says_so)
{
    server_start();
    server_stop();
    const char *serve = test_format("ulimit -f 8; '%s' serve --data \"$1\" --listen "
                                    "tcp://127.0.0.1:0",
                                    test_build_path("facet"));
    ck_says(RUN_IN_SH(serve, server.data), 1, "File too large");
}
END_TEST

enum {
    LOG_BYTES = 1024 * 1024
};

static _Atomic bool syncing;

static void *sync_until_it_fails(void *context)
{
    struct facet_error err;
    struct engine *engine = profile_engine(fx.db);
    while (engine->ops->sync(engine, &err) == FACET_OK) {
        syncing = true;
    }
    ck_contains(err.message, "File too large");
    return context;
}

START_TEST(a_log_that_fails_amid_syncs_ends_no_process)
{
    struct facet_error err;
    struct rlimit usual;
    pthread_t syncer;
    fixture_create("t", "f");
    syncing = false;
    pthread_create(&syncer, NULL, sync_until_it_fails, NULL);
    WAIT_UNTIL(syncing);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){LOG_BYTES, usual.rlim_max});
    ck_fails(MUTATE("t", "r", PUT("f:a", test_format("%0*d", LOG_BYTES, 0))), FACET_IO,
             "until the server is restarted");
    pthread_join(syncer, NULL);
    setrlimit(RLIMIT_FSIZE, &usual);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("full_disk");
    TCase *reserve = test_case(suite, "reserve");
    tcase_add_checked_fixture(reserve, fixture_open, fixture_close);
    tcase_add_test(reserve, tables_can_be_dropped_and_truncated_when_puts_are_refused);
    tcase_add_loop_test(reserve, a_log_that_fails_amid_syncs_ends_no_process, 0, 8);
    tcase_add_test(test_case(suite, "start"), a_server_that_cannot_write_its_files_says_so);
    return suite;
}
