#include "rpc/dispatch/workers.h"

#include "base/blocking.h"
#include "base/log.h"
#include "base/memory.h"
#include "profile/limits.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

enum {
    LEAST_WIDTH = 4,
    SLOW_LANE_FACTOR = 4,
    MOST_BLOCKED_BYTES = 8 * 1024 * 1024, /* Parsed, these requests take several times as much. */
};

struct lane {
    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t wake;
    struct rpc_task *first, **end;
    size_t queued, idle, running, width;
    size_t blocked,
        blocked_bytes; /* Threads that have given up their places, and their requests. */
    pthread_t *threads;
    size_t thread_count;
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

struct worker {
    struct lane *lane;
    size_t request_bytes;
    bool blocked;
};

static void *work(void *context);

/* If the system has no thread to give, those that the lane has will do. */
static void add_thread(struct lane *lane)
{
    lane->threads = memory_resize(lane->threads, (lane->thread_count + 1) * sizeof(*lane->threads));
    if (pthread_create(&lane->threads[lane->thread_count], NULL, work, lane) == 0) {
        lane->thread_count++;
    } else if (lane->thread_count == 0) {
        log_line("cannot start a worker thread");
        abort();
    }
}

/* Unlocks the lane, and sees that a thread takes what is queued if there is a place for it. */
static void unlock_and_wake(struct lane *lane)
{
    if (lane->queued > lane->idle && lane->thread_count - lane->blocked < lane->width) {
        add_thread(lane);
    }
    bool wanted = lane->queued > 0 && lane->running < lane->width;
    pthread_mutex_unlock(&lane->lock);
    if (wanted) {
        pthread_cond_signal(&lane->wake);
    }
}

static void on_blocking(void *context, bool blocked)
{
    struct worker *worker = context;
    struct lane *lane = worker->lane;
    pthread_mutex_lock(&lane->lock);
    if (blocked && lane->blocked_bytes + worker->request_bytes <= MOST_BLOCKED_BYTES) {
        worker->blocked = true;
        lane->running--;
        lane->blocked++;
        lane->blocked_bytes += worker->request_bytes;
    } else if (worker->blocked) {
        worker->blocked = false;
        lane->running++;
        lane->blocked--;
        lane->blocked_bytes -= worker->request_bytes;
    }
    unlock_and_wake(lane);
}

static void *work(void *context)
{
    struct lane *lane = context;
    struct worker worker = {.lane = lane};
    blocking_watch(on_blocking, &worker);
    pthread_mutex_lock(&lane->lock);
    while (lane->first != NULL || !lane->stopping) {
        struct rpc_task *task = lane->first;
        if (task == NULL || lane->running >= lane->width) {
            lane->idle++;
            pthread_cond_wait(&lane->wake, &lane->lock);
            lane->idle--;
            continue;
        }
        lane->first = task->next;
        if (--lane->queued == 0) {
            lane->end = &lane->first;
        }
        lane->running++;
        pthread_mutex_unlock(&lane->lock);
        worker.request_bytes = task->request_bytes;
        task->run(task);
        pthread_mutex_lock(&lane->lock);
        lane->running--;
    }
    pthread_cond_broadcast(&lane->wake); /* To those that were waiting for a place. */
    pthread_mutex_unlock(&lane->lock);
    return NULL;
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
        lane->width = slow ? SLOW_LANE_FACTOR * width : width;
        lane->width = i == RPC_LANE_FOLLOW ? 2 * MAX_FOLLOWERS : lane->width;
        add_thread(lane);
    }
    return workers;
}

void rpc_workers_free(struct rpc_workers *workers)
{
    for (size_t j = 0; j < RPC_LANES; j++) {
        struct lane *lane = &workers->lanes[j];
        pthread_mutex_lock(&lane->lock);
        lane->stopping = true;
        pthread_cond_broadcast(&lane->wake);
        for (size_t i = 0; i < lane->thread_count; i++) {
            pthread_t thread = lane->threads[i];
            pthread_mutex_unlock(&lane->lock);
            pthread_join(thread, NULL);
            pthread_mutex_lock(&lane->lock);
        }
        pthread_mutex_unlock(&lane->lock);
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
    lane->queued++;
    unlock_and_wake(lane);
}
