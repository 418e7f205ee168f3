/* The poller alone. Each test runs once for brief calls, and once for calls that wait. */
#include "rpc/net/poller.h"
#include "tests/support/suite.h"

#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SOCKETS = 8,
    ROUNDS = 200,
};

struct pair {
    struct rpc_polled polled;
    int peer;
    _Atomic int runs;
};

static struct rpc_poller *poller;
static pthread_barrier_t all_running;
static _Atomic bool delaying, delayed;

/* Takes the C library's place, to hold a thread up between getting an event and acting on it. */
int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    int count = epoll_pwait(epfd, events, maxevents, timeout, NULL);
    while (count > 0 && (events[0].events & EPOLLRDHUP) != 0 && delaying) {
        delayed = true;
        usleep(1000);
    }
    return count;
}

static void open_pair(struct pair *pair, void (*run)(struct rpc_polled *))
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    *pair = (struct pair){{.run = run, .socket = ends[0]}, .peer = ends[1]};
}

static void take_byte(struct rpc_polled *polled)
{
    recv(polled->socket, &(char){0}, 1, 0);
    ((struct pair *)polled)->runs++;
}

static void meet_the_others(struct rpc_polled *polled)
{
    take_byte(polled);
    pthread_barrier_wait(&all_running);
}

static void listen_again(struct rpc_polled *polled)
{
    take_byte(polled);
    rpc_poller_await(poller, polled, POLLIN);
}

/* The first half wake by their sockets, and the rest ask for a turn. */
START_TEST(no_socket_waits_for_the_call_on_another)
{
    struct facet_error err;
    struct pair pairs[SOCKETS];
    ck_ok(rpc_poller_open(SOCKETS + 1, _i, &poller, &err));
    pthread_barrier_init(&all_running, NULL, SOCKETS + 1);
    for (size_t i = 0; i < SOCKETS; i++) {
        open_pair(&pairs[i], meet_the_others);
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < SOCKETS / 2; i++) {
            rpc_poller_await(poller, &pairs[i].polled, POLLIN);
            ck_assert_int_eq(send(pairs[i].peer, "x", 1, 0), 1);
        }
        for (size_t i = SOCKETS / 2; i < SOCKETS; i++) {
            rpc_poller_await(poller, &pairs[i].polled, 0);
        }
        pthread_barrier_wait(&all_running);
    }
    for (size_t i = 0; i < SOCKETS; i++) {
        ck_assert_int_eq(pairs[i].runs, ROUNDS);
        rpc_poller_forget(poller, &pairs[i].polled);
    }
    rpc_poller_close(poller);
}
END_TEST

static void ask_for_another_turn(struct rpc_polled *polled)
{
    if (++((struct pair *)polled)->runs < ROUNDS) {
        rpc_poller_await(poller, polled, 0);
    }
}

START_TEST(a_run_that_asks_for_another_turn_gets_it)
{
    struct facet_error err;
    struct pair pair;
    ck_ok(rpc_poller_open(SOCKETS, _i, &poller, &err));
    open_pair(&pair, ask_for_another_turn);
    rpc_poller_await(poller, &pair.polled, 0);
    WAIT_UNTIL(pair.runs >= ROUNDS);
    rpc_poller_close(poller);
    ck_assert_int_eq(pair.runs, ROUNDS);
}
END_TEST

START_TEST(a_late_hang_up_misses_the_next_socket_of_that_number)
{
    struct facet_error err;
    struct pair gone, next;
    ck_ok(rpc_poller_open(2, _i, &poller, &err));
    open_pair(&gone, take_byte);
    rpc_poller_await(poller, &gone.polled, POLLIN);
    ck_assert_int_eq(send(gone.peer, "x", 1, 0), 1);
    WAIT_UNTIL(gone.runs == 1);
    delaying = true;
    close(gone.peer);
    WAIT_UNTIL(delayed);
    rpc_poller_forget(poller, &gone.polled);
    close(gone.polled.socket);

    open_pair(&next, listen_again);
    ck_assert_int_eq(next.polled.socket, gone.polled.socket);
    rpc_poller_await(poller, &next.polled, POLLIN);
    delaying = false;
    ck_assert_int_eq(send(next.peer, "x", 1, 0), 1);
    WAIT_UNTIL(next.runs > 0);
    rpc_poller_close(poller); /* Which waits for the thread that has the late event. */
    ck_assert(!next.polled.hung_up);
    ck_assert_int_eq(next.runs, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("poller");
    TCase *tests = test_case(suite, "poller");
    tcase_add_loop_test(tests, no_socket_waits_for_the_call_on_another, 0, 2);
    tcase_add_loop_test(tests, a_run_that_asks_for_another_turn_gets_it, 0, 2);
    tcase_add_loop_test(tests, a_late_hang_up_misses_the_next_socket_of_that_number, 0, 2);
    return suite;
}
