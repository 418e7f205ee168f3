#include "base/ticker.h"

#include "base/error.h"
#include "base/log.h"

#include <string.h>

static bool rest(struct ticker *ticker)
{
    int64_t deadline_us = clock_steady_us() + ticker->pause_us;
    pthread_mutex_lock(&ticker->lock);
    while (!ticker->stopping && clock_wait_until(&ticker->stop_asked, &ticker->lock, deadline_us)) {
    }
    pthread_mutex_unlock(&ticker->lock);
    return !ticker->stopping;
}

static void *run(void *context)
{
    struct ticker *ticker = context;
    for (enum facet_code last = FACET_OK; rest(ticker);) {
        struct facet_error err;
        enum facet_code rc = ticker->tick(ticker->context, &err);
        if (rc != FACET_OK && rc != FACET_CANCELLED && rc != last) {
            log_line("%s", err.message);
        }
        last = rc;
    }
    return NULL;
}

enum facet_code ticker_start(struct ticker *ticker, const char *name, struct facet_error *err)
{
    pthread_mutex_init(&ticker->lock, NULL);
    pthread_cond_init(&ticker->stop_asked, NULL);
    int failure = pthread_create(&ticker->thread, NULL, run, ticker);
    ticker->running = failure == 0;
    return failure == 0
               ? FACET_OK
               : error_set(err, FACET_BUSY, "cannot start %s: %s", name, strerror(failure));
}

void ticker_stop(struct ticker *ticker)
{
    if (ticker->running) {
        pthread_mutex_lock(&ticker->lock);
        ticker->stopping = true;
        pthread_cond_signal(&ticker->stop_asked);
        pthread_mutex_unlock(&ticker->lock);
        pthread_join(ticker->thread, NULL);
        ticker->running = false;
    }
}
