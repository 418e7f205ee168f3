/* A thread that does one thing again and again, with a pause before each time. */
#ifndef BASE_TICKER_H
#define BASE_TICKER_H

#include "base/clock.h"
#include "facet_types.h"

struct ticker {
    /* A failure is logged, unless it is FACET_CANCELLED or the last tick failed likewise. */
    enum facet_code (*tick)(void *context, struct facet_error *err);
    void *context;
    int64_t pause_us;

    /* Left zeroed by the caller: */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stop_asked;
    bool running;
    _Atomic bool stopping; /* A long tick may look at this. */
};

/* `name` is for the message. */
enum facet_code ticker_start(struct ticker *ticker, const char *name, struct facet_error *err);

/* Waits for a tick that is under way. Accepts a ticker that was never started. */
void ticker_stop(struct ticker *ticker);

#endif
