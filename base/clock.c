#include "base/clock.h"

#include <time.h>

static int64_t read_us(clockid_t source)
{
    struct timespec now;
    clock_gettime(source, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_now_ms(struct clock clock)
{
    return clock.now_ms != NULL ? clock.now_ms(clock.context) : read_us(CLOCK_REALTIME) / 1000;
}

int64_t clock_uptime_ms(struct clock clock)
{
    return clock.uptime_ms != NULL ? clock.uptime_ms(clock.context)
                                   : read_us(CLOCK_BOOTTIME) / 1000;
}

int64_t clock_steady_us(void)
{
    return read_us(CLOCK_MONOTONIC);
}

bool clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_us)
{
    struct timespec deadline = {deadline_us / 1000000, deadline_us % 1000000 * 1000};
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline) == 0;
}
