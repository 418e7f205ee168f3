#include "tests/support/doors.h"

struct test_doors doors;

static _Atomic int held_kind = -1, broken_kind = -1, held_count;

static bool intercept(enum tap_call call)
{
    if (held_kind == (int)call) {
        held_count++;
        WAIT_UNTIL(held_kind != (int)call);
        held_count--;
    }
    return broken_kind != (int)call;
}

void storage_hold(enum tap_call call)
{
    held_kind = (int)call;
    fx.tap.before = intercept;
}

void storage_break(enum tap_call call)
{
    broken_kind = (int)call;
    fx.tap.before = intercept;
}

void storage_wait_for_held(int count)
{
    WAIT_UNTIL(held_count >= count);
}

void storage_release(void)
{
    held_kind = broken_kind = -1;
}

void *doors_stop_listening(void *unused)
{
    net_close(doors.net);
    doors.net = NULL;
    return unused;
}

void doors_stop_serving(void)
{
    doors_stop_listening(NULL);
    if (doors.service != NULL) {
        for (size_t i = 0; i < RPC_PROTOCOLS; i++) {
            ck_assert_int_eq(doors.service->metrics->connections[i], 0);
        }
        ck_assert_int_eq(doors.service->metrics->transfer_bytes, 0);
    }
    rpc_service_free(doors.service);
    doors.service = NULL;
}

void doors_reopen(const char *const *settings)
{
    struct facet_error err;
    doors_stop_serving();
    for (; *settings != NULL; settings += 2) {
        ck_ok(rpc_config_set(&doors.config, settings[0], settings[1], &err));
    }
    doors.service = rpc_service_new(fx.store, &doors.config);
    ck_ok(rpc_service_prepare(doors.service, &err));
    const struct net_protocol *protocols[] = {&rpc_protocol, &http_protocol, &thrift_protocol,
                                              NULL};
    ck_ok(net_open(doors.service, protocols, &doors.net, &err));
    doors.url = test_format("%s", net_url(doors.net, &rpc_protocol));
    doors.http_url = test_format("%s", net_url(doors.net, &http_protocol));
}

void doors_open(void)
{
    fixture_open();
    rpc_config_init(&doors.config);
    DOORS_REOPEN("data", test_path("data"), "listen", "tcp://127.0.0.1:0", "http", "127.0.0.1:0");
}

void doors_close(void)
{
    storage_release();
    doors_stop_serving();
    rpc_config_fini(&doors.config);
    fixture_close();
}
