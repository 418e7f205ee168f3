#include "tests/support/server/victim.h"

#include <semaphore.h>
#include <signal.h>

struct test_server victim, witness_server;
struct facet_client *witness;
struct relay victim_relay;

static struct victim_call *present;
static sem_t reached, released;

void victim_prepare(void)
{
    sem_init(&reached, 0, 0);
    sem_init(&released, 0, 0);
    cluster_launch(&witness_server, cluster_gateways(), "");
    setenv("FACET_URL", witness_server.url, 1);
    witness = cluster_connect(witness_server.url);
    relay_start(&victim_relay, RELAY_THRIFT, cluster_file("gateway-1"));
}

void victim_clear_away(void)
{
    facet_close(witness);
    if (victim.pid != 0) {
        server_end(&victim, SIGTERM);
    }
    if (witness_server.pid != 0) {
        server_end(&witness_server, SIGTERM);
    }
}

void victim_launch(void)
{
    if (victim.pid == 0) {
        cluster_launch(&victim, victim_relay.address, "hbase_lease = 5s\n");
    }
}

static enum relay_verdict hold_one_call(struct facet_slice request)
{
    struct victim_call *call = present;
    if (!relay_names(request, call->word) ||
        (call->verb != NULL && !relay_names(request, call->verb)) || call->calls_left-- != 0) {
        return RELAY_PASS;
    }
    call->held = true;
    sem_post(&reached);
    sem_wait(&released);
    return call->verdict;
}

static void *call_victim(void *context)
{
    struct victim_call *call = context;
    struct facet_client *client = cluster_connect(victim.url);
    call->acknowledged = cluster_try(client, call->method, call->params, &call->refusal) != NULL;
    facet_close(client);
    if (!call->held) {
        sem_post(&reached);
    }
    return NULL;
}

bool victim_hold(struct victim_call *call)
{
    victim_launch();
    present = call;
    victim_relay.judge = hold_one_call;
    ck_assert_int_eq(pthread_create(&call->caller, NULL, call_victim, call), 0);
    sem_wait(&reached);
    victim_relay.judge = NULL;
    return call->held;
}

void victim_break(struct victim_call *call, enum relay_verdict verdict, bool kills)
{
    if (call->held) {
        if (kills) {
            server_end(&victim, SIGKILL);
        }
        int before = victim_relay.faulted;
        call->verdict = verdict;
        sem_post(&released);
        relay_await_fault(&victim_relay, before);
    }
    pthread_join(call->caller, NULL);
}
