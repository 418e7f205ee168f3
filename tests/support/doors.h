/* The server's doors in front of the fixture's store, inside the test's process, so that a test can
 * hold up storage or make it fail while real clients call. */
#ifndef TESTS_SUPPORT_DOORS_H
#define TESTS_SUPPORT_DOORS_H

#include "rpc/http/connection.h"
#include "rpc/net/net.h"
#include "rpc/nng/connection.h"
#include "rpc/thrift/connection.h"
#include "tests/support/fixture.h"

struct test_doors {
    struct rpc_config config;
    struct rpc_service *service;
    struct net *net;
    const char *url, *http_url; /* On free loopback ports. */
};

extern struct test_doors doors;

/* For tcase_add_checked_fixture. They open and close the fixture too. */
void doors_open(void);
void doors_close(void);

/* Leaves the fixture open, so that its store can be reopened before the doors are. */
void doors_stop_serving(void);

/* Closes the doors and opens them again with more keys and values, ending in NULL. */
#define DOORS_REOPEN(...) doors_reopen((const char *[]){__VA_ARGS__, NULL})
void doors_reopen(const char *const *settings);

/* Closes the listeners and no more. It can be a thread's function. */
void *doors_stop_listening(void *unused);

/* From now on, engine calls of this kind wait until they are released. */
void storage_hold(enum tap_call call);
void storage_wait_for_held(int count);
void storage_release(void);

/* From now on they fail, until storage_release. */
void storage_break(enum tap_call call);

#endif
