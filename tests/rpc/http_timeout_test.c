/* A transfer that ends at the very moment at which nng's timer gives up on it. */
#include "tests/support/doors.h"
#include "tests/support/peer.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    PAUSE_US = 1500000, /* Longer than a closing door waits for its clients. */
    LAG_US = 5000,
};

static atomic_bool armed, holding;
static sem_t paused;

static bool thread_is(const char *wanted)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return strcmp(name, wanted) == 0;
}

/* The timer lets go of its own lock before it takes the connection's. This holds it in between,
 * as a busy scheduler may. Callbacks lag meanwhile, so that the connection is the first thing that
 * nng sets out to free. */
__attribute__((visibility("default"))) int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    static int (*_Atomic real)(pthread_mutex_t *);
    if (real == NULL) {
        int (*found)(pthread_mutex_t *) = NULL;
        *(void **)&found = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
        real = found;
    }
    int result = real(mutex);
    if (armed && thread_is("nng:aio:expire") && atomic_exchange(&armed, false)) {
        holding = true;
        sem_post(&paused);
        usleep(PAUSE_US);
        holding = false;
    } else if (holding && thread_is("nng:task")) {
        usleep(LAG_US);
    }
    return result;
}

START_TEST(the_door_may_close_just_as_a_clients_time_runs_out)
{
    DOORS_REOPEN("stall_timeout", "100ms");
    ck_assert_int_eq(sem_init(&paused, 0, 0), 0);
    armed = true;
    int peer = peer_connect(doors.http_url);
    peer_send_http(peer, "PUT", "/v1/tables/t/rows/r/cells/f:a", "Content-Length: 8\r\n",
                   SLICE("half"));
    sem_wait(&paused);
    DOORS_REOPEN("stall_timeout", "1m");
    ck_assert_msg(!holding, "the connection was freed under the timer");

    ck_assert_uint_eq(peer_wait_for_end(peer), 0);
    ck_assert_int_eq(peer_http(doors.http_url, "GET", "/health", NULL).status, 200);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("http_timeout");
    TCase *tests = test_case(suite, "http_timeout");
    tcase_add_checked_fixture(tests, doors_open, doors_close);
    tcase_add_test(tests, the_door_may_close_just_as_a_clients_time_runs_out);
    return suite;
}
