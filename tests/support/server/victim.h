/* Two servers on the cluster. A relay stands between the victim and its gateway, so that a test can
 * break off its work at any call to HBase. The witness looks at what is left. */
#ifndef TESTS_SUPPORT_VICTIM_H
#define TESTS_SUPPORT_VICTIM_H

#include "tests/support/server/cluster.h"
#include "tests/support/server/relay.h"

#include <pthread.h>

extern struct test_server victim, witness_server;
extern struct facet_client *witness;
extern struct relay victim_relay;

/* A fixture. The victim is not launched yet, and commands go to the witness. */
void victim_prepare(void);
void victim_clear_away(void);

/* Unless it is running. */
void victim_launch(void);

struct victim_call {
    const char *method, *params;
    const char *word;       /* Only the calls to HBase that have it count. */
    const char *verb;       /* If it is set, only those of that method. */
    _Atomic int calls_left; /* Before the one that is held. */

    _Atomic bool held;
    bool acknowledged;
    struct facet_error refusal;

    /* Private. */
    enum relay_verdict verdict;
    pthread_t caller;
};

/* Sends it to the victim, and returns once a call is held. False if it has ended with fewer. */
bool victim_hold(struct victim_call *call);

/* Always follows. Lets the held call meet that fault, and waits for the victim's answer or death.
 */
void victim_break(struct victim_call *call, enum relay_verdict verdict, bool kills);

#endif
