#include "tests/system/torture/shared_rows.h"

#include "base/number.h"
#include "tests/support/suite.h"
#include "tests/system/torture/caller.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

enum {
    CLIENTS = 8
};

static const char *const rows[] = {"shared-a", "shared-b", "shared-c"};

struct adder {
    struct caller caller;
    pthread_t thread;
    enum shared_method method;
    int64_t times;
};

static bool take_number(void *number, const struct facet_cell *cell)
{
    return number_parse_int(cell->value, number);
}

static int64_t read_counter(struct caller *caller, const char *row)
{
    struct facet_error err;
    int64_t number = 0;
    ck_ok(facet_get(caller->client, "users", slice_of(row), NULL, take_number, &number, &err));
    return number;
}

static void write_counter(struct wire_list *map, int64_t number)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRId64, number);
    wire_text(wire_key(map, "column"), "attr:n");
    wire_text(wire_key(map, "value"), text);
}

static bool replace_counter(struct caller *caller, const char *row, bool guarded)
{
    int64_t seen = read_counter(caller, row);
    struct wire_list *params = caller_begin(caller, "users");
    wire_text(wire_key(params, "row"), row);
    struct wire_list changes = wire_open_array(wire_key(params, "changes"));
    struct wire_list put = wire_open_map(wire_item(&changes));
    write_counter(&put, seen + 1);
    if (guarded) {
        struct wire_list condition = wire_open_map(wire_key(params, "if"));
        write_counter(&condition, seen);
    }
    if (caller_send(caller, "mutate") != FACET_OK) {
        ck_abort_msg("%s", caller->err.message);
    }
    return wire_get_bool(&caller->result.data, "applied");
}

static void *keep_adding(void *context)
{
    struct adder *adder = context;
    struct facet_error err;
    for (int64_t done = 0; done < adder->times;) {
        const char *row = rows[(size_t)done % COUNT_OF(rows)];
        if (adder->method == SHARED_INCREMENT) {
            ck_ok(facet_increment(adder->caller.client, "users", slice_of(row), SLICE("attr:n"), 1,
                                  NULL, &err));
            done++;
        } else {
            done += replace_counter(&adder->caller, row, adder->method == SHARED_CHECK_AND_MUTATE);
        }
    }
    return NULL;
}

int64_t shared_rows_lost(enum shared_method method, int64_t times)
{
    static struct adder adders[CLIENTS];
    static struct caller own;
    struct facet_error err;
    caller_connect(&own);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        ck_ok(facet_put(own.client, "users", slice_of(rows[i]), SLICE("attr:n"), SLICE("0"), &err));
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        caller_connect(&adders[i].caller);
        /* The two guarded ways must hold against each other too. */
        adders[i].method = method == SHARED_CHECK_AND_MUTATE && i < 2 ? SHARED_INCREMENT : method;
        adders[i].times = times;
        ck_assert_int_eq(pthread_create(&adders[i].thread, NULL, keep_adding, &adders[i]), 0);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        pthread_join(adders[i].thread, NULL);
    }
    int64_t lost = CLIENTS * times;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        lost -= read_counter(&own, rows[i]);
    }
    return lost;
}
