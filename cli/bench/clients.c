#include "cli/bench/clients.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cli/input/interrupt.h"

#include <math.h>
#include <stdatomic.h>

/* Times are counted in steps of about 2%, so that memory does not grow with the run. */
enum {
    STEPS_A_DOUBLING = 32,
    STEPS = 64 * STEPS_A_DOUBLING,
};

struct run {
    const struct task *task;
    int64_t deadline_us;
    atomic_int_fast64_t next_number, calls, calls_by_step[STEPS];
    atomic_flag failed;
    atomic_bool stopping;
    struct facet_error error; /* Written by whoever sets `failed`. */
};

struct member {
    struct caller caller;
    pthread_t thread;
    struct run *run;
};

struct clients {
    size_t size;
    struct member members[];
};

enum facet_code clients_open(struct cli *cli, size_t size, struct clients **clients,
                             struct facet_error *err)
{
    *clients = memory_zeroed(1, sizeof(**clients) + size * sizeof(struct member));
    (*clients)->size = size;
    for (size_t i = 0; i < size; i++) {
        CHECK(cli_connect(cli, &(*clients)->members[i].caller.client, err));
    }
    return FACET_OK;
}

static enum facet_code repeat(struct caller *caller, struct run *run, struct facet_error *err)
{
    while (!run->stopping) {
        int64_t number = run->next_number++, started_us = clock_steady_us();
        if (number >= run->task->most_calls || (number > 0 && started_us >= run->deadline_us)) {
            break;
        }
        if (interrupt_check(err) != FACET_OK) {
            return error_set(err, FACET_CANCELLED, "interrupted");
        }
        CHECK(run->task->call(caller, run->task->context, number, err));
        double taken_us = fmax(1, (double)(clock_steady_us() - started_us));
        run->calls_by_step[lround(log2(taken_us) * STEPS_A_DOUBLING)]++;
        run->calls++;
    }
    return FACET_OK;
}

static void fail(struct run *run, const struct facet_error *err)
{
    if (!atomic_flag_test_and_set(&run->failed)) {
        run->error = *err;
        run->stopping = true;
    }
}

static void *work(void *context)
{
    struct member *member = context;
    struct facet_error err;
    if (repeat(&member->caller, member->run, &err) != FACET_OK) {
        fail(member->run, &err);
    }
    return NULL;
}

static double percentile_ms(const struct run *run, int64_t percent)
{
    int step = 0;
    for (int64_t within = run->calls_by_step[0]; within * 100 < run->calls * percent;) {
        within += run->calls_by_step[++step];
    }
    return exp2((double)step / STEPS_A_DOUBLING) / 1000;
}

enum facet_code clients_run(struct clients *clients, const struct task *task, struct timing *timing,
                            struct facet_error *err)
{
    int64_t started_us = clock_steady_us();
    struct run run = {task, started_us + task->most_us, .failed = ATOMIC_FLAG_INIT};
    size_t started = 0;
    for (; started < clients->size; started++) {
        struct member *member = &clients->members[started];
        member->run = &run;
        int problem = pthread_create(&member->thread, NULL, work, member);
        if (problem != 0) {
            error_write(err, FACET_IO, "cannot start a thread: %s", strerror(problem));
            fail(&run, err);
            break;
        }
    }
    for (size_t i = 0; i < started; i++) {
        pthread_join(clients->members[i].thread, NULL);
    }
    if (run.stopping) {
        *err = run.error;
        return err->code;
    }
    double seconds = (double)(clock_steady_us() - started_us) / 1e6;
    *timing = (struct timing){(double)run.calls / seconds, percentile_ms(&run, 50),
                              percentile_ms(&run, 99)};
    return FACET_OK;
}

void clients_close(struct clients *clients)
{
    if (clients == NULL) {
        return;
    }
    for (size_t i = 0; i < clients->size; i++) {
        struct caller *caller = &clients->members[i].caller;
        facet_close(caller->client);
        buffer_fini(&caller->params);
        msgpack_unpacked_destroy(&caller->reply);
    }
    free(clients);
}
