#include "cli/input/interrupt.h"

#include "base/error.h"
#include "cli/output.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int received;

static void note(int number)
{
    received = number;
}

static void defer(int number)
{
    struct sigaction present;
    /* A shell starts a script's background commands with SIGINT ignored. */
    if (sigaction(number, NULL, &present) == 0 && present.sa_handler != SIG_IGN) {
        sigaction(number, &(struct sigaction){.sa_handler = note, .sa_flags = (int)SA_RESETHAND},
                  NULL);
    }
}

void interrupt_defer(void)
{
    defer(SIGINT);
    defer(SIGTERM);
}

enum facet_code interrupt_check(struct facet_error *err)
{
    return received == 0 ? FACET_OK
                         : error_set(err, FACET_CANCELLED, "interrupted; what was stored stays");
}

void interrupt_deliver(const struct facet_error *err)
{
    if (received != 0) {
        output_note("facet: %s", err->message);
        raise(received);
    }
}
