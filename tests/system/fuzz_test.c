/* Keeps the fuzz targets and their seeds in working order; `make fuzz` does the fuzzing. */
#include "tests/support/suite.h"
#include "tests/system/fuzz/site.h"

#include <stdio.h>

static const struct fuzz_target *target;
static int seeds, accepted;

static void run_seed(struct facet_slice input)
{
    seeds++;
    accepted += site_run(target, input);
}

/* One test, since filling the site costs more than all the seeds. */
START_TEST(the_seeds_get_past_their_parsers)
{
    ck_assert(freopen("/dev/null", "w", stdout) && freopen(test_path("log"), "w", stderr));
    site_open(test_path("."));
    for (size_t i = 0; (target = fuzz_target_at(i)) != NULL; i++) {
        seeds = accepted = 0;
        fuzz_seeds(target, run_seed);
        /* A few are meant to be refused. */
        ck_assert_msg(4 * accepted > 3 * seeds, "%s: only %d of %d seeds were accepted",
                      target->name, accepted, seeds);
    }
    site_close();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("fuzz");
    tcase_add_test(test_case(suite, "seeds"), the_seeds_get_past_their_parsers);
    return suite;
}
