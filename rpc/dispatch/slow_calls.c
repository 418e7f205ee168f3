#include "rpc/dispatch/slow_calls.h"

#include "base/error.h"
#include "base/log.h"

#include <inttypes.h>

enum {
    LINES_A_SECOND = 20 /* A stalled disk makes every write slow, and must not flood the log. */
};

/* Its rank among this second's slow calls, from 1. There is one log, so there is one count. */
static int64_t count_call(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int64_t second, count;
    int64_t now = clock_steady_us() / 1000000;
    pthread_mutex_lock(&lock);
    int64_t rank = count = now == second ? count + 1 : 1;
    second = now;
    pthread_mutex_unlock(&lock);
    return rank;
}

void rpc_log_slow_call(const struct rpc_receipt *receipt, enum facet_code code, int64_t elapsed_us)
{
    int64_t rank = count_call();
    if (rank > LINES_A_SECOND) {
        return;
    }
    struct buffer line = {0};
    buffer_format(&line, "%s took %" PRId64 " ms: %s, door %s", receipt->counters->method->name,
                  elapsed_us / 1000, error_name(code), rpc_protocol_name(receipt->protocol));
    if (*receipt->token != '\0') {
        buffer_format(&line, ", token '%s'", receipt->token);
    }
    if (*receipt->table != '\0') {
        buffer_format(&line, ", table '%s'", receipt->table);
    }
    log_line("slow call: %s%s", buffer_text(&line),
             rank == LINES_A_SECOND ? "; no more are logged in this second" : "");
    buffer_fini(&line);
}
