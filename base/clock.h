/* Reading the time. The store takes its clock as an argument, so that tests never sleep. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it is the system's clock. */
struct clock {
    int64_t (*now_ms)(void *context);
    void *context;
    /* A test that leaves these out has a clock that never leaps: its time passes. */
    int64_t (*uptime_ms)(void *context);
    const char *boot_id;
};

/* Milliseconds since 1970, UTC. */
int64_t clock_now_ms(struct clock clock);

/* Milliseconds since the machine started, the time that it slept included. Never set. */
int64_t clock_uptime_ms(struct clock clock);

/* For durations: microseconds from an arbitrary start, never set back. */
int64_t clock_steady_us(void);

/* Waits on `condition` until clock_steady_us() reaches the deadline; false once it has. */
bool clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_us);

#endif
