#include "rpc/dispatch/workers.h"

#include "base/log.h"
#include "base/memory.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

enum {
    LEAST_WIDTH = 4,
    SLOW_LANE_FACTOR = 4,
};

struct lane {
    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t wake;
    struct rpc_task *first, **end;
    size_t queued, idle;
    pthread_t *threads;
    size_t thread_count, max_threads;
    bool stopping;
};

struct rpc_workers {
    struct lane lanes[RPC_LANES];
};

size_t rpc_processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

static void *work(void *context)
{
    struct lane *lane = context;
    pthread_mutex_lock(&lane->lock);
    while (lane->first != NULL || !lane->stopping) {
        struct rpc_task *task = lane->first;
        if (task == NULL) {
            lane->idle++;
            pthread_cond_wait(&lane->wake, &lane->lock);
            lane->idle--;
            continue;
        }
        lane->first = task->next;
        if (--lane->queued == 0) {
            lane->end = &lane->first;
        }
        pthread_mutex_unlock(&lane->lock);
        task->run(task);
        pthread_mutex_lock(&lane->lock);
    }
    pthread_mutex_unlock(&lane->lock);
    return NULL;
}

/* If the system has no thread to give, those that the lane has will do. */
static void add_thread(struct lane *lane)
{
    if (pthread_create(&lane->threads[lane->thread_count], NULL, work, lane) == 0) {
        lane->thread_count++;
    } else if (lane->thread_count == 0) {
        log_line("cannot start a worker thread");
        abort();
    }
}

struct rpc_workers *rpc_workers_new(size_t width)
{
    if (width == 0) {
        width = 2 * rpc_processor_count() > LEAST_WIDTH ? 2 * rpc_processor_count() : LEAST_WIDTH;
    }
    struct rpc_workers *workers = memory_zeroed(1, sizeof(*workers));
    for (size_t i = 0; i < RPC_LANES; i++) {
        struct lane *lane = &workers->lanes[i];
        bool slow = i == RPC_LANE_LONG || i == RPC_LANE_ADMIN;
        pthread_mutex_init(&lane->lock, NULL);
        pthread_cond_init(&lane->wake, NULL);
        lane->end = &lane->first;
        lane->max_threads = slow ? SLOW_LANE_FACTOR * width : width;
        lane->threads = memory_zeroed(lane->max_threads, sizeof(*lane->threads));
        add_thread(lane);
    }
    return workers;
}

void rpc_workers_free(struct rpc_workers *workers)
{
    for (struct lane *lane = workers->lanes; lane < workers->lanes + RPC_LANES; lane++) {
        pthread_mutex_lock(&lane->lock);
        lane->stopping = true;
        pthread_cond_broadcast(&lane->wake);
        pthread_mutex_unlock(&lane->lock);
        for (size_t i = 0; i < lane->thread_count; i++) {
            pthread_join(lane->threads[i], NULL);
        }
        free(lane->threads);
    }
    free(workers);
}

void rpc_workers_add(struct rpc_workers *workers, enum rpc_lane which, struct rpc_task *task)
{
    struct lane *lane = &workers->lanes[which];
    task->next = NULL;
    pthread_mutex_lock(&lane->lock);
    *lane->end = task;
    lane->end = &task->next;
    if (++lane->queued > lane->idle && lane->thread_count < lane->max_threads) {
        add_thread(lane);
    }
    pthread_mutex_unlock(&lane->lock);
    pthread_cond_signal(&lane->wake);
}
