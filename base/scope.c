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
    bool bound = current != NULL && current->binds_tables;
    return bound ? current->check_table(current->context, table, err) : FACET_OK;
}

bool scope_bind_tables(bool binds)
{
    bool was = current != NULL && current->binds_tables;
    if (current != NULL) {
        current->binds_tables = binds;
    }
    return was;
}

bool scope_is_overdue(void)
{
    struct scope *scope = current;
    if (scope != NULL && scope->limit_ms > 0 && ++scope->steps % STEPS_A_READING == 0) {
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
