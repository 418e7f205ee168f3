/* Many clients at once on the same few rows. */
#ifndef TESTS_SYSTEM_TORTURE_SHARED_ROWS_H
#define TESTS_SYSTEM_TORTURE_SHARED_ROWS_H

#include <stdint.h>

enum shared_method {
    SHARED_INCREMENT,
    SHARED_CHECK_AND_MUTATE,
    SHARED_READ_AND_PUT, /* Unguarded, so it must lose updates. */
};

/* Each client adds one, `times` times, to counters in the table `users`. Returns how many of those
 * additions the counters lack at the end. */
int64_t shared_rows_lost(enum shared_method method, int64_t times);

#endif
