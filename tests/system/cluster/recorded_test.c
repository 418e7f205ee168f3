/* A namespace of format 2 still opens whole. tests/system/format/record-namespace made it. */
#include "tests/support/server/cluster.h"
#include "tests/support/server/outcome.h"

#include <limits.h>
#include <signal.h>

static void load_format_2(void)
{
    HBASE("load", cluster_namespace(),
          realpath("tests/system/format/2.hbase", (char[PATH_MAX]){0}));
}

static const char *regulars(void)
{
    return FACET("watch", "fans", "--segment=regulars", "--oldest", "--once");
}

START_TEST(what_release_2_stored_opens_whole_and_its_build_ends)
{
    cluster_launch(&server, cluster_gateways(), "");
    setenv("FACET_URL", server.url, 1);
    ck_assert_str_eq(test_format("%s%s", FACET("export", "users"), FACET("export", "fans")),
                     test_read_file("tests/system/format/2.export").data);
    ck_assert_str_eq(FACET("count", "users", "age = 1 AND tag = 't1'"), "2\n");
    ck_assert_str_eq(FACET("top", "fans", "played"), "one\t1\ntwo\t1\n");
    ck_assert_str_eq(FACET("segment", "of", "fans", "visitor"), "regulars\n");
    ck_contains(FACET_RUN("put", "fans", "bob", "f:email", "ANN@example.org").err, "unique");
    FACET("put", "fans", "erased", "e:play", "one", "--time=8");
    ck_assert_str_eq(FACET("find", "fans", "e:play = 'one'"), "ann\n");

    /* The recorded records expire in time, but the stored state still says that ann is a member. */
    FACET("delete", "fans", "ann", "e:play");
    WAIT_UNTIL(strstr(regulars(), "leave") != NULL);

    server_logged("taking over job");
    WAIT_UNTIL(strstr(FACET("job", "list"), "running") == NULL);
    ck_assert_str_eq(FACET("count", "users", "city = 'c2'"), "15\n");
    FACET("index", "verify", "fans", "played");
    server_end(&server, SIGTERM);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("recorded");
    TCase *tests = test_case(suite, "format 2");
    tcase_add_unchecked_fixture(tests, load_format_2, NULL);
    tcase_add_test(tests, what_release_2_stored_opens_whole_and_its_build_ends);
    return suite;
}
