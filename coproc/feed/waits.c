#include "coproc/feed/waits.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    SLOTS = 1021, /* Feeds that share one wake each other's readers, which does no harm. */
    SLOTS_A_SPACE = 257,
    LEAST_NAP_US = 2000,
    ASK_EVERY_US = 1000000,
};

struct feed_waits {
    pthread_mutex_t lock; /* Guards the rest. */
    struct slot {
        uint64_t commit; /* The last that added a record. */
        struct feed_waiter *first;
    } slots[SLOTS];
    _Atomic size_t count;

    pthread_t timer; /* Starts with the first waiter. */
    pthread_cond_t changed;
    int64_t next_look_us;
    bool started, stopping;
};

static struct slot *slot_of(struct feed_waits *waits, struct feed_mark mark)
{
    return &waits->slots[(mark.space * SLOTS_A_SPACE + mark.stream) % SLOTS];
}

/* Moves the waiter at `link` to the list `woken`. */
static void take(struct feed_waits *waits, struct feed_waiter **link, struct feed_waiter **woken)
{
    struct feed_waiter *waiter = *link;
    *link = waiter->next;
    waiter->next = *woken;
    *woken = waiter;
    waits->count--;
}

static void unlock_and_wake(struct feed_waits *waits, struct feed_waiter *woken)
{
    pthread_mutex_unlock(&waits->lock);
    for (struct feed_waiter *next; woken != NULL; woken = next) {
        next = woken->next;
        woken->wake(woken->context);
    }
}

static struct feed_waiter *take_overdue(struct feed_waits *waits, int64_t now_us, bool asking)
{
    struct feed_waiter *woken = NULL;
    for (size_t i = 0; i < SLOTS; i++) {
        struct slot *slot = &waits->slots[i];
        for (struct feed_waiter **link = &slot->first, *waiter; (waiter = *link) != NULL;) {
            if (asking && waiter->has_given_up(waiter->context)) {
                waiter->deadline_us = now_us;
            }
            if (waiter->deadline_us <= now_us) {
                take(waits, link, &woken);
                continue;
            }
            if (waiter->deadline_us < waits->next_look_us) {
                waits->next_look_us = waiter->deadline_us;
            }
            link = &waiter->next;
        }
    }
    return woken;
}

static void *keep_time(void *context)
{
    struct feed_waits *waits = context;
    int64_t looked_us = clock_steady_us(), asked_us = looked_us;
    pthread_mutex_lock(&waits->lock);
    while (!waits->stopping) {
        int64_t now_us = clock_steady_us(), earliest_us = looked_us + LEAST_NAP_US;
        int64_t due_us = waits->next_look_us > earliest_us ? waits->next_look_us : earliest_us;
        if (due_us == INT64_MAX) {
            pthread_cond_wait(&waits->changed, &waits->lock);
        } else if (now_us < due_us) {
            clock_wait_until(&waits->changed, &waits->lock, due_us);
        } else {
            bool asking = now_us >= asked_us + ASK_EVERY_US;
            asked_us = asking ? now_us : asked_us;
            looked_us = now_us;
            waits->next_look_us = waits->count > 0 ? asked_us + ASK_EVERY_US : INT64_MAX;
            unlock_and_wake(waits, take_overdue(waits, now_us, asking));
            pthread_mutex_lock(&waits->lock);
        }
    }
    pthread_mutex_unlock(&waits->lock);
    return NULL;
}

struct feed_waits *feed_waits_new(void)
{
    struct feed_waits *waits = memory_zeroed(1, sizeof(*waits));
    pthread_mutex_init(&waits->lock, NULL);
    pthread_cond_init(&waits->changed, NULL);
    waits->next_look_us = INT64_MAX;
    return waits;
}

void feed_waits_free(struct feed_waits *waits)
{
    if (waits != NULL && waits->started) {
        pthread_mutex_lock(&waits->lock);
        waits->stopping = true;
        pthread_cond_signal(&waits->changed);
        pthread_mutex_unlock(&waits->lock);
        pthread_join(waits->timer, NULL);
    }
    free(waits);
}

void feed_waits_add(struct feed_waits *waits, struct feed_waiter *waiter)
{
    pthread_mutex_lock(&waits->lock);
    struct slot *slot = slot_of(waits, waiter->seen);
    if (slot->commit > waiter->seen.commit) {
        waiter->next = NULL;
        unlock_and_wake(waits, waiter);
        return;
    }
    if (!waits->started && pthread_create(&waits->timer, NULL, keep_time, waits) != 0) {
        log_line("cannot start the thread that ends waits");
        abort();
    }
    waits->started = true;
    waiter->next = slot->first;
    slot->first = waiter;
    waits->count++;
    int64_t look_us = clock_steady_us() + ASK_EVERY_US;
    look_us = waiter->deadline_us < look_us ? waiter->deadline_us : look_us;
    if (look_us < waits->next_look_us) {
        waits->next_look_us = look_us;
        pthread_cond_signal(&waits->changed);
    }
    pthread_mutex_unlock(&waits->lock);
}

static void take_all(struct feed_waits *waits, struct slot *slot, struct feed_waiter **woken)
{
    while (slot->first != NULL) {
        take(waits, &slot->first, woken);
    }
}

void feed_waits_announce(struct feed_waits *waits, struct feed_mark added)
{
    struct feed_waiter *woken = NULL;
    pthread_mutex_lock(&waits->lock);
    struct slot *slot = slot_of(waits, added);
    if (added.commit > slot->commit) {
        slot->commit = added.commit;
        take_all(waits, slot, &woken);
    }
    unlock_and_wake(waits, woken);
}

bool feed_waits_any(struct feed_waits *waits, uint64_t space)
{
    pthread_mutex_lock(&waits->lock);
    bool any = slot_of(waits, (struct feed_mark){.space = space})->first != NULL;
    pthread_mutex_unlock(&waits->lock);
    return any;
}

void feed_waits_wake_before(struct feed_waits *waits, uint64_t space, uint64_t end)
{
    struct feed_waiter *woken = NULL;
    pthread_mutex_lock(&waits->lock);
    struct slot *slot = slot_of(waits, (struct feed_mark){.space = space});
    for (struct feed_waiter **link = &slot->first, *waiter; (waiter = *link) != NULL;) {
        if (waiter->seen.space == space && waiter->seen.commit < end) {
            take(waits, link, &woken);
        } else {
            link = &waiter->next;
        }
    }
    unlock_and_wake(waits, woken);
}

void feed_waits_wake_all(struct feed_waits *waits)
{
    struct feed_waiter *woken = NULL;
    pthread_mutex_lock(&waits->lock);
    for (size_t i = 0; i < SLOTS; i++) {
        take_all(waits, &waits->slots[i], &woken);
    }
    unlock_and_wake(waits, woken);
}

size_t feed_waits_count(const struct feed_waits *waits)
{
    return waits->count;
}
