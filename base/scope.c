#include "base/scope.h"

#include "base/clock.h"
#include "base/error.h"

#include <inttypes.h>

enum {
    STEPS_A_READING = 64,
    ASKING_INTERVAL_US = 10000,
};

static _Thread_local struct scope *current;

struct scope *scope_set(struct scope *scope)
{
    struct scope *before = current;
    current = scope;
    return before;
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

enum facet_code scope_check_admin(struct facet_slice table, struct facet_error *err)
{
    bool bound = current != NULL && current->check_admin != NULL;
    return bound ? current->check_admin(current->context, table, err) : FACET_OK;
}

struct scope_gain *scope_gain(void)
{
    return current != NULL ? current->gain : NULL;
}

static void look_at_clock(struct scope *scope)
{
    int64_t elapsed_us = clock_steady_us() - scope->started_us;
    if (scope->has_left != NULL && elapsed_us - scope->asked_us > ASKING_INTERVAL_US) {
        scope->asked_us = elapsed_us;
        scope->abandoned = scope->has_left(scope->caller);
    }
    scope->overdue =
        scope->abandoned || (scope->limit_ms > 0 && elapsed_us > scope->limit_ms * 1000);
}

bool scope_is_overdue(void)
{
    struct scope *scope = current;
    if (scope != NULL && (scope->limit_ms > 0 || scope->has_left != NULL) && !scope->overdue &&
        ++scope->steps % STEPS_A_READING == 0) {
        look_at_clock(scope);
    }
    return scope != NULL && scope->overdue;
}

enum facet_code scope_overdue_error(struct facet_error *err)
{
    if (current->abandoned) {
        return error_set(err, FACET_UNAVAILABLE, "the client has left");
    }
    return error_set(err, FACET_LIMIT,
                     "the read took too long; the limit max_call_time is %" PRId64 " ms",
                     current->limit_ms);
}
