/* What every suite shares. Each NAME_test.c is a program that defines test_suite(). */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include "base/buffer.h"

#include <check.h>
#include <time.h>

Suite *test_suite(void);

/* A case with a timeout that allows for sanitizers and a busy machine. */
TCase *test_case(Suite *suite, const char *name);

/* These need a `struct facet_error err` in scope. Passing costs no message to Check's runner. */
#define ck_ok(call)                                                                                \
    do {                                                                                           \
        if ((call) != FACET_OK) {                                                                  \
            ck_abort_msg("%s: %s", #call, err.message);                                            \
        }                                                                                          \
    } while (0)

#define ck_fails(call, wanted, words)                                                              \
    do {                                                                                           \
        ck_assert_int_eq((call), (wanted));                                                        \
        ck_contains(err.message, (words));                                                         \
    } while (0)

#define ck_contains(text, words)                                                                   \
    ck_assert_msg(strstr((text), (words)) != NULL, "'%s' is not in: %.900s", (words), (text))

/* Waits, for as long as the test may take. */
#define WAIT_UNTIL(condition)                                                                      \
    while (!(condition)) {                                                                         \
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);                                   \
    }

/* Formats into memory that lasts until the test ends. */
const char *test_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A path in this test's own directory, which is removed when the suite ends. */
const char *test_path(const char *name);

/* Writes that file and returns its path. */
const char *test_write_file(const char *name, struct facet_slice content);

/* The path of a published data set's file under $FACET_TEST_DATA, or NULL if it is not there. */
const char *test_data_path(const char *name);

/* In place of tcase_add_test, for a test that cannot run here or as this user. It is counted. */
void test_skip(const TTest *test, const char *reason);

/* Adds the test, or skips it if that file or folder of a data set is missing. */
void test_add_with_data(TCase *tests, const TTest *test, const char *name);

/* A path in the build directory, such as "facet". */
const char *test_build_path(const char *name);

/* A number below `bound` from a seeded sequence that is the same everywhere. */
uint64_t test_random(uint64_t *state, uint64_t bound);

#endif
