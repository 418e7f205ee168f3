#include "base/scope.h"

#include "base/clock.h"
#include "base/error.h"

#include <inttypes.h>

enum {
    STEPS_A_READING = 64
};

static _Thread_local struct scope *current;

void scope_set(struct scope *scope)
{
    current = scope;
}

enum facet_code scope_check_table(struct facet_slice table, struct facet_error *err)
{
    return current == NULL ? FACET_OK : current->check_table(current->context, table, err);
}

bool scope_is_overdue(void)
{
    struct scope *scope = current;
    if (scope != NULL && ++scope->steps % STEPS_A_READING == 0) {
        scope->overdue = clock_steady_us() - scope->started_us > scope->limit_ms * 1000;
    }
    return scope != NULL && scope->overdue;
}

enum facet_code scope_overdue_error(struct facet_error *err)
{
    return error_set(err, FACET_LIMIT,
                     "the read took too long; the limit max_call_time is %" PRId64 " ms",
                     current->limit_ms);
}
