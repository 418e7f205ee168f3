/* Stands between clients and a real server on loopback, so that a test can act between any two of
 * their calls. Its threads last until the test ends. */
#ifndef TESTS_SUPPORT_RELAY_H
#define TESTS_SUPPORT_RELAY_H

#include "tests/support/suite.h"

enum relay_protocol {
    RELAY_RPC,
    RELAY_THRIFT,
};

enum relay_verdict {
    RELAY_PASS,
    RELAY_LOSE_REQUEST, /* Hangs up, and the server hears nothing. */
    RELAY_LOSE_REPLY,   /* Hangs up once the server has answered. */
    RELAY_DELAY,        /* Hangs up, and keeps the request for relay_deliver. */
};

/* Runs on the connection's thread before each request goes on, and may block. */
typedef enum relay_verdict (*relay_judge)(struct facet_slice request);

struct relay {
    const char *address;       /* HOST:PORT */
    _Atomic relay_judge judge; /* NULL passes everything. */
    _Atomic int connections, requests;
    _Atomic int faulted; /* Verdicts other than RELAY_PASS that have been carried out. */
    /* Private. */
    enum relay_protocol protocol;
    const char *target;
    int listener;
    struct buffer delayed;
};

/* `target` ends in the server's port. The relay must stay where it is. */
void relay_start(struct relay *relay, enum relay_protocol protocol, const char *target);

bool relay_names(struct facet_slice request, const char *word);

/* Waits until `faulted` is past `former`. */
void relay_await_fault(const struct relay *relay, int former);

/* Sends the delayed Thrift request at last, and waits for its reply. */
void relay_deliver(struct relay *relay);

#endif
