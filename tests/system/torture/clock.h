/* Random work on a store whose wall clock leaps both ways, judged by a model that knows only the
 * true time. The store is in the test's process, so that hours can pass at once. */
#ifndef TESTS_SYSTEM_TORTURE_CLOCK_H
#define TESTS_SYSTEM_TORTURE_CLOCK_H

#include <stdint.h>

void clock_endure_leaps(int64_t leaps, uint64_t seed);

#endif
