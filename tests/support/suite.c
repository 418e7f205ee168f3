#include "tests/support/suite.h"

#include "base/arena.h"
#include "cli/serve/assemble.h"

#include <errno.h>
#include <ftw.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct arena texts;
static pthread_mutex_t texts_lock = PTHREAD_MUTEX_INITIALIZER;
static const char *root;
static int skipped;

static const char *setting(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value != NULL && *value != '\0' ? value : fallback;
}

TCase *test_case(Suite *suite, const char *name)
{
    TCase *added = tcase_create(name);
    tcase_set_timeout(added, 240);
    suite_add_tcase(suite, added);
    return added;
}

const char *test_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0) {
        abort();
    }
    pthread_mutex_lock(&texts_lock);
    const char *kept = arena_copy(&texts, slice_of(text)).data;
    pthread_mutex_unlock(&texts_lock);
    free(text);
    return kept;
}

const char *test_path(const char *name)
{
    const char *own = test_format("%s/%d", root, (int)getpid());
    mkdir(own, 0700);
    return test_format("%s/%s", own, name);
}

const char *test_write_file(const char *name, struct facet_slice content)
{
    const char *path = test_path(name);
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    ck_assert(content.size == 0 || fwrite(content.data, content.size, 1, file) == 1);
    ck_assert_int_eq(fclose(file), 0);
    return path;
}

const char *test_data_path(const char *name)
{
    const char *folder = setting("FACET_TEST_DATA", ""), *path = test_format("%s/%s", folder, name);
    return *folder != '\0' && access(path, R_OK) == 0 ? path : NULL;
}

void test_skip(const TTest *test, const char *reason)
{
    printf("Skipped %s: %s.\n", test->name, reason);
    skipped++;
}

void test_add_with_data(TCase *tests, const TTest *test, const char *name)
{
    if (test_data_path(name) != NULL) {
        tcase_add_test(tests, test);
    } else {
        test_skip(test, test_format("it needs %s in the folder that FACET_TEST_DATA names", name));
    }
}

const char *test_build_path(const char *name)
{
    return test_format("%s/%s", setting("FACET_BUILD", "build"), name);
}

/* SplitMix64. */
uint64_t test_random(uint64_t *state, uint64_t bound)
{
    uint64_t mixed = *state += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBU;
    return (mixed ^ (mixed >> 31)) % bound;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

/* For scripts/tally. A short line is appended whole, though suites run side by side. */
static void add_to_tally(int passed, int failed)
{
    FILE *tally = fopen(setting("FACET_TEST_TALLY", "/dev/null"), "a");
    if (tally != NULL) {
        fprintf(tally, "%s %d %d %d\n", program_invocation_short_name, passed, failed, skipped);
        fclose(tally);
    }
}

int main(void)
{
    root = mkdtemp((char *)test_format("%s/facet-test-XXXXXX", setting("TMPDIR", "/tmp")));
    if (root == NULL) {
        perror("cannot make a temporary directory");
        return EXIT_FAILURE;
    }
    serve_assemble();
    SRunner *runner = srunner_create(test_suite());
    fflush(stdout); /* Or each test's process would print it again. */
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    add_to_tally(srunner_ntests_run(runner) - failed, failed);
    srunner_free(runner);
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
