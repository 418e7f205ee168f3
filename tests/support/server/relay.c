#include "tests/support/server/relay.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/thrift/thrift.h"
#include "rpc/wire/framing.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <unistd.h>

struct passage {
    struct relay *relay;
    int near, far;
    struct buffer message;
    int reading; /* The socket that `message` is filled from. */
};

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int dial(const struct relay *relay)
{
    struct sockaddr_in target =
        loopback((uint16_t)strtol(strrchr(relay->target, ':') + 1, NULL, 10));
    int far = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(far, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(far, (struct sockaddr *)&target, sizeof(target)) != 0) {
        shutdown(far, SHUT_RDWR); /* The first exchange then fails. */
    }
    return far;
}

static enum facet_code fill(void *context, struct facet_error *err)
{
    struct passage *passage = context;
    char block[65536];
    ssize_t count = recv(passage->reading, block, sizeof(block), 0);
    if (count <= 0) {
        return error_set(err, FACET_UNAVAILABLE, "hung up");
    }
    buffer_add(&passage->message, slice_make(block, (size_t)count));
    return FACET_OK;
}

static bool fill_to(struct passage *passage, size_t size)
{
    struct facet_error err;
    while (passage->message.size < size && fill(passage, &err) == FACET_OK) {
    }
    return passage->message.size >= size;
}

/* No client here sends a request before it has the last reply, so nothing is left over. */
static bool take(struct passage *passage, int from, bool greeting)
{
    passage->reading = from;
    passage->message.size = 0;
    if (passage->relay->protocol == RELAY_THRIFT) {
        struct thrift_source source = {&passage->message, fill, passage, SIZE_MAX, "none"};
        return thrift_read_message(&source, &(struct thrift_message){0},
                                   &(struct facet_error){0}) == FACET_OK;
    }
    size_t header = framing_header_size(false);
    return fill_to(passage, header) &&
           (greeting ||
            fill_to(passage, header + framing_read_length(passage->message.data, false)));
}

static bool give(struct passage *passage, int to)
{
    return send(to, passage->message.data, passage->message.size, MSG_NOSIGNAL) ==
           (ssize_t)passage->message.size;
}

static bool pass_call(struct passage *passage, bool greeting)
{
    struct relay *relay = passage->relay;
    if (!take(passage, passage->near, greeting)) {
        return false;
    }
    relay->requests += !greeting;
    relay_judge judge = greeting ? NULL : relay->judge;
    enum relay_verdict verdict = judge ? judge(buffer_slice(&passage->message)) : RELAY_PASS;
    if (verdict == RELAY_DELAY) {
        buffer_set(&relay->delayed, buffer_slice(&passage->message));
    }
    bool answered = (verdict == RELAY_PASS || verdict == RELAY_LOSE_REPLY) &&
                    give(passage, passage->far) && take(passage, passage->far, greeting);
    relay->faulted += verdict != RELAY_PASS;
    return answered && verdict == RELAY_PASS && give(passage, passage->near);
}

static void *serve(void *context)
{
    struct passage *passage = context;
    passage->far = dial(passage->relay);
    for (bool greeting = passage->relay->protocol == RELAY_RPC; pass_call(passage, greeting);) {
        greeting = false;
    }
    close(passage->near);
    close(passage->far);
    buffer_fini(&passage->message);
    free(passage);
    return NULL;
}

static void detach(void *(*run)(void *), void *context)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, context) != 0) {
        abort();
    }
    pthread_detach(thread);
}

static void *accept_all(void *context)
{
    struct relay *relay = context;
    for (int near; (near = accept4(relay->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        struct passage *passage = memory_zeroed(1, sizeof(*passage));
        *passage = (struct passage){.relay = relay, .near = near};
        relay->connections++;
        detach(serve, passage);
    }
    return NULL;
}

void relay_start(struct relay *relay, enum relay_protocol protocol, const char *target)
{
    struct sockaddr_in own = loopback(0);
    *relay = (struct relay){.protocol = protocol,
                            .target = target,
                            .listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    setsockopt(relay->listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    ck_assert(bind(relay->listener, (struct sockaddr *)&own, sizeof(own)) == 0 &&
              listen(relay->listener, SOMAXCONN) == 0 &&
              getsockname(relay->listener, (struct sockaddr *)&own, &(socklen_t){sizeof(own)}) ==
                  0);
    relay->address = test_format("127.0.0.1:%d", ntohs(own.sin_port));
    detach(accept_all, relay);
}

bool relay_names(struct facet_slice request, const char *word)
{
    return memmem(request.data, request.size, word, strlen(word)) != NULL;
}

void relay_await_fault(const struct relay *relay, int former)
{
    while (relay->faulted <= former) {
        usleep(1000);
    }
}

void relay_deliver(struct relay *relay)
{
    struct passage passage = {.relay = relay, .far = dial(relay), .message = relay->delayed};
    relay->delayed = (struct buffer){0};
    ck_assert(passage.message.size > 0 && give(&passage, passage.far) &&
              take(&passage, passage.far, false));
    close(passage.far);
    buffer_fini(&passage.message);
}
