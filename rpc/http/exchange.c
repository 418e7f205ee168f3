#include "rpc/http/exchange.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/number.h"
#include "profile/limits.h"
#include "rpc/access/tokens.h"
#include "rpc/http/guard.h"
#include "rpc/http/sockets.h"
#include "rpc/http/translate.h"
#include "rpc/syncer.h"

#include <inttypes.h>
#include <nng/supplemental/http/http.h>
#include <strings.h>

enum {
    SMALL_BYTES = 256 * 1024, /* A body up to this size is read in one step, and not charged for. */
    STEP_BYTES = 1024 * 1024, /* The rest in steps, each within the stall timeout. */
    LINGER_MS = 1000,
};

struct exchange {
    struct rpc_task task;
    enum rpc_lane lane;
    struct rpc_waiter waiter;
    struct http_commons *commons;
    LIST_ENTRY(exchange) link;
    struct rpc_service *service;

    nng_aio *handling, *transfer, *finishing;
    nng_http_req *head;
    nng_http_req *own_head; /* The same, unless it is nng's. */
    nng_http_conn *connection;
    void (*transferred)(struct exchange *exchange); /* What follows a transfer that succeeds. */
    int64_t unread;                                 /* Of the body. */
    bool closing;
    int64_t charged_bytes;

    struct http_match match;
    struct buffer body, params, result, reply_head;
    msgpack_unpacked parsed_params;
    struct rpc_request request;
    struct rpc_receipt receipt;
    struct facet_error
        outcome; /* Of the call. A write that is reported as failed in part syncs too. */
    struct arena arena;
    struct http_reply reply;
    struct facet_slice unsent; /* Of the reply's body. */
};

static const char *header(const struct exchange *exchange, const char *name)
{
    return nng_http_req_get_header(exchange->head, name);
}

static const struct http_dialect *dialect(const struct exchange *exchange)
{
    const struct http_route *route = exchange->match.route;
    return route != NULL && route->dialect != NULL ? route->dialect : &http_own_dialect;
}

/* False, and nothing is counted, if more was asked for while the door is stopping. */
static bool tally(struct http_commons *commons, int64_t *count, int64_t change)
{
    pthread_mutex_lock(&commons->lock);
    bool counted = change < 0 || !commons->stopping;
    *count += counted ? change : 0;
    pthread_cond_broadcast(&commons->changed);
    pthread_mutex_unlock(&commons->lock);
    return counted;
}

/* Makes `bytes` what this exchange holds of the server's transfer memory, if there is room. */
static enum facet_code charge(struct exchange *exchange, size_t bytes, struct facet_error *err)
{
    struct rpc_service *service = exchange->service;
    int64_t more = (bytes > SMALL_BYTES ? (int64_t)bytes : 0) - exchange->charged_bytes;
    if (more > 0 && service->metrics->transfer_bytes + more > service->config->max_transfer_bytes) {
        return error_set(err, FACET_BUSY,
                         "no room for the transfer now; the limit max_transfer_bytes is %" PRId64,
                         service->config->max_transfer_bytes);
    }
    service->metrics->transfer_bytes += more;
    exchange->charged_bytes += more;
    return FACET_OK;
}

static void release(struct exchange *exchange)
{
    if (exchange->own_head != NULL) {
        nng_http_req_free(exchange->own_head);
    }
    exchange->service->metrics->transfer_bytes -= exchange->charged_bytes;
    nng_aio_reap(exchange->finishing);
    msgpack_unpacked_destroy(&exchange->parsed_params);
    buffer_fini(&exchange->body);
    buffer_fini(&exchange->params);
    buffer_fini(&exchange->result);
    buffer_fini(&exchange->reply_head);
    arena_fini(&exchange->arena);
    http_reply_fini(&exchange->reply);
    free(exchange);
}

static void await_next(struct exchange *last);

static void on_finishing(void *context)
{
    struct exchange *exchange = context;
    struct http_commons *commons = exchange->commons;
    pthread_mutex_lock(&commons->lock);
    LIST_REMOVE(exchange, link);
    pthread_mutex_unlock(&commons->lock);
    nng_aio_free(exchange->transfer);
    if (commons->tls && !exchange->closing) {
        await_next(exchange);
        return;
    }
    nng_aio *handling = exchange->handling;
    int outcome = exchange->closing ? NNG_ECLOSED : 0;
    release(exchange);
    nng_aio_set_output(handling, 0, NULL);
    /* In one step: neither the next request nor a closing door may see one without the other. */
    pthread_mutex_lock(&commons->lock);
    nng_aio_finish(handling, outcome);
    commons->open--;
    pthread_cond_broadcast(&commons->changed);
    pthread_mutex_unlock(&commons->lock);
}

/* nng's timer may be about to lock the connection for a transfer that has just ended, so nng must
 * not get the connection back, and free it, before then. Freeing the transfer waits for the timer,
 * but cannot be done in the transfer's own callback. */
static void finish(struct exchange *exchange)
{
    exchange->finishing = rpc_aio_new(on_finishing, exchange);
    nng_aio_begin(exchange->finishing);
    nng_aio_finish(exchange->finishing, 0);
}

static void on_transfer(void *context)
{
    struct exchange *exchange = context;
    if (nng_aio_result(exchange->transfer) != 0) {
        exchange->closing = true;
        finish(exchange);
    } else {
        exchange->transferred(exchange);
    }
}

static void transmit(struct exchange *exchange, struct facet_slice first, struct facet_slice second,
                     void (*transferred)(struct exchange *exchange))
{
    nng_iov parts[] = {{(void *)first.data, first.size}, {(void *)second.data, second.size}};
    exchange->transferred = transferred;
    nng_aio_set_iov(exchange->transfer, second.size > 0 ? 2 : 1, parts);
    nng_http_conn_write_all(exchange->connection, exchange->transfer);
}

static void receive(struct exchange *exchange, size_t most,
                    void (*transferred)(struct exchange *exchange))
{
    size_t size = (uint64_t)exchange->unread < most ? (size_t)exchange->unread : most;
    exchange->unread -= (int64_t)size;
    exchange->transferred = transferred;
    nng_aio_set_iov(exchange->transfer, 1, &(nng_iov){buffer_extend(&exchange->body, size), size});
    nng_http_conn_read_all(exchange->connection, exchange->transfer);
}

/* Closing with bytes unread would reset the connection, and the client might never see why it was
 * refused. */
static void linger(struct exchange *exchange)
{
    /* nng may still hold the end of a TLS reply, so the client is left to close first. */
    if (exchange->unread <= 0 && exchange->closing && exchange->commons->tls) {
        exchange->unread = 1;
    }
    if (exchange->unread <= 0) {
        finish(exchange);
        return;
    }
    exchange->body.size = 0;
    nng_aio_set_timeout(exchange->transfer, LINGER_MS);
    receive(exchange, SMALL_BYTES, linger);
}

static struct facet_slice next_step(struct exchange *exchange)
{
    struct facet_slice step = exchange->unsent;
    step.size = step.size < STEP_BYTES ? step.size : STEP_BYTES;
    exchange->unsent = slice_after(exchange->unsent, step.size);
    return step;
}

static void send_rest(struct exchange *exchange)
{
    if (exchange->unsent.size > 0) {
        transmit(exchange, next_step(exchange), SLICE_EMPTY, send_rest);
    } else {
        linger(exchange);
    }
}

static void send_reply(struct exchange *exchange, const struct facet_error *failure)
{
    if (failure != NULL) {
        dialect(exchange)->fail(&exchange->reply, failure);
    }
    /* A body that was not read must never be taken for the next request. */
    exchange->closing |= exchange->unread != 0;
    http_reply_head(&exchange->reply, exchange->closing, &exchange->reply_head);
    bool head_only = strcmp(nng_http_req_get_method(exchange->head), "HEAD") == 0;
    exchange->unsent = head_only ? SLICE_EMPTY : buffer_slice(&exchange->reply.body);
    transmit(exchange, buffer_slice(&exchange->reply_head), next_step(exchange), send_rest);
}

static void stop_running(struct exchange *exchange, const struct facet_error *failure)
{
    tally(exchange->commons, &exchange->commons->running, -1);
    send_reply(exchange, failure);
}

static void conclude(void *context, const struct facet_error *failure)
{
    struct exchange *exchange = context;
    if (failure != NULL) {
        exchange->reply.status = 0; /* The sync failed, so the result's status is void. */
    } else if (exchange->outcome.code != FACET_OK) {
        failure = &exchange->outcome;
    }
    rpc_dispatch_end(&exchange->receipt, failure != NULL ? failure->code : FACET_OK);
    stop_running(exchange, failure);
}

static enum facet_code write_result(struct exchange *exchange, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    msgpack_unpacked result;
    TRY(wire_parse_reply(buffer_slice(&exchange->result), &result, err));
    TRY(dialect(exchange)->result(&exchange->match, exchange->request.params, &result.data,
                                  &exchange->reply, err));
out:
    msgpack_unpacked_destroy(&result);
    return rc;
}

static enum facet_code call(struct exchange *exchange, struct facet_error *err)
{
    CHECK(rpc_dispatch_begin(exchange->service, &exchange->request, &exchange->arena,
                             &exchange->result, &exchange->receipt, err));
    CHECK(write_result(exchange, err));
    buffer_fini(&exchange->result);
    arena_fini(&exchange->arena);
    /* A write is done, so its reply cannot be refused any more. */
    bool writes = exchange->receipt.counters->method->writes;
    return writes ? FACET_OK
                  : charge(exchange, exchange->body.size + exchange->reply.body.size, err);
}

static enum facet_code read_params(struct exchange *exchange, struct facet_error *err)
{
    exchange->match.body = buffer_slice(&exchange->body);
    CHECK(dialect(exchange)->request(&exchange->match, &exchange->arena, &exchange->params, err));
    CHECK(wire_parse(buffer_slice(&exchange->params), &exchange->parsed_params, err));
    exchange->request.params = &exchange->parsed_params.data;
    return FACET_OK;
}

static void on_worker(struct rpc_task *task)
{
    struct exchange *exchange = (struct exchange *)task;
    struct rpc_service *service = exchange->service;
    struct facet_error err;
    http_page page = exchange->match.route->page;
    if (page != NULL) {
        enum facet_code rc = page(service, &exchange->request.caller, &exchange->reply, &err);
        stop_running(exchange, rc == FACET_OK ? NULL : &err);
        return;
    }
    if (exchange->request.params == NULL && read_params(exchange, &err) != FACET_OK) {
        rpc_metrics_count(rpc_metrics_find(service->metrics, exchange->request.method), err.code,
                          0);
        stop_running(exchange, &err);
        return;
    }
    enum rpc_lane lane = rpc_dispatch_lane(service, &exchange->request);
    if (lane != exchange->lane && lane != RPC_LANE_QUICK) {
        /* Parsed, a request takes many times what it is charged for, so it does not wait so. */
        msgpack_unpacked_destroy(&exchange->parsed_params);
        buffer_fini(&exchange->params);
        arena_fini(&exchange->arena);
        exchange->request.params = NULL;
        exchange->lane = lane;
        rpc_workers_add(service->workers, lane, task);
        return;
    }
    exchange->outcome.code = call(exchange, &exchange->outcome);
    if (exchange->receipt.needs_sync) {
        rpc_syncer_wait(service->syncer, &exchange->waiter);
    } else {
        conclude(exchange, NULL);
    }
}

static void start_running(struct exchange *exchange)
{
    struct facet_error err;
    if (!tally(exchange->commons, &exchange->commons->running, 1)) {
        error_write(&err, FACET_BUSY, "the server is stopping");
        send_reply(exchange, &err);
        return;
    }
    /* By the method alone; the worker looks again when it has read the parameters. */
    exchange->lane = rpc_dispatch_lane(exchange->service, &exchange->request);
    if (exchange->lane == RPC_LANE_QUICK && exchange->body.size > SMALL_BYTES) {
        exchange->lane = RPC_LANE_LONG;
    }
    rpc_workers_add(exchange->service->workers, exchange->lane, &exchange->task);
}

/* Memory is taken as the body arrives, not on the word of Content-Length. */
static void read_body(struct exchange *exchange)
{
    struct facet_error err;
    if (charge(exchange, exchange->body.size, &err) != FACET_OK) {
        send_reply(exchange, &err);
    } else if (exchange->unread > 0) {
        receive(exchange, exchange->body.size == 0 ? SMALL_BYTES : STEP_BYTES, read_body);
    } else {
        start_running(exchange);
    }
}

static enum facet_code read_length(struct exchange *exchange, struct facet_error *err)
{
    const char *length = header(exchange, "Content-Length");
    if (header(exchange, "Transfer-Encoding") != NULL ||
        (length != NULL &&
         (!number_parse_int(slice_of(length), &exchange->unread) || exchange->unread < 0))) {
        exchange->unread = INT64_MAX;
        exchange->reply.status = 411;
        return error_set(err, FACET_INVALID,
                         "a body needs a Content-Length that is a number, and cannot be chunked");
    }
    return FACET_OK;
}

/* Dispatch checks the token again. Doing it here spares reading a stranger's body. */
static enum facet_code check_token(struct exchange *exchange, struct facet_error *err)
{
    const char *credentials = header(exchange, "Authorization");
    if (credentials != NULL && strncasecmp(credentials, "Bearer ", strlen("Bearer ")) == 0) {
        exchange->request.caller.token = slice_of(credentials + strlen("Bearer "));
    }
    if (exchange->match.route->needs_no_token) {
        return FACET_OK;
    }
    struct token_hold hold;
    enum facet_code rc =
        tokens_identify(exchange->service->tokens, &exchange->request.caller, &hold, err);
    tokens_release(&hold);
    if (rc != FACET_OK) {
        exchange->reply.status = 401;
        buffer_add(&exchange->reply.headers, SLICE("WWW-Authenticate: Bearer\r\n"));
    }
    return rc;
}

/* nng accepts connections without limit, so it is the requests under way that are counted. */
static enum facet_code check_crowd(struct exchange *exchange, struct facet_error *err)
{
    int64_t most = exchange->service->config->max_connections;
    pthread_mutex_lock(&exchange->commons->lock);
    bool crowded = exchange->commons->open > most;
    pthread_mutex_unlock(&exchange->commons->lock);
    if (crowded) {
        exchange->closing = true;
        return error_set(err, FACET_BUSY,
                         "too many requests at once; the limit max_connections is %" PRId64, most);
    }
    return FACET_OK;
}

/* Everything that can be judged from the head. */
static enum facet_code admit(struct exchange *exchange, struct facet_error *err)
{
    const struct rpc_config *config = exchange->service->config;
    const char *verb = nng_http_req_get_method(exchange->head);
    const char *target = nng_http_req_get_uri(exchange->head);
    struct http_provenance from = {header(exchange, "Host"), header(exchange, "Origin"),
                                   header(exchange, "Sec-Fetch-Site"),
                                   header(exchange, "Sec-Fetch-Mode")};
    CHECK(read_length(exchange, err));
    CHECK(http_guard(config, &from, strcspn(target, "?") == 1, err));
    CHECK(http_route_find(verb, target, &exchange->match, &exchange->reply, err));
    CHECK(check_token(exchange, err));
    CHECK(check_crowd(exchange, err));
    if (strcmp(verb, "POST") == 0 && !http_is_json_type(header(exchange, "Content-Type"))) {
        exchange->reply.status = 415;
        return error_set(err, FACET_INVALID,
                         "a POST needs the header 'Content-Type: " HTTP_JSON "' (curl --json)");
    }
    exchange->request.method = exchange->match.method;
    return limit_check("the request's size", (uint64_t)exchange->unread, "max_request_bytes",
                       (uint64_t)config->max_request_bytes, err);
}

static struct exchange *new_exchange(struct http_commons *commons, nng_aio *handling)
{
    struct exchange *exchange = memory_zeroed(1, sizeof(*exchange));
    *exchange = (struct exchange){
        .task.run = on_worker,
        .waiter = {.synced = conclude, .context = exchange},
        .commons = commons,
        .service = commons->service,
        .handling = handling,
        .transfer = rpc_aio_new(on_transfer, exchange),
        .head = nng_aio_get_input(handling, 0),
        .connection = nng_aio_get_input(handling, 2),
        .request.caller = {.door = RPC_DOOR_HTTP, .loopback = commons->loopback},
    };
    nng_aio_set_timeout(exchange->transfer,
                        (nng_duration)commons->service->config->stall_timeout_ms);
    pthread_mutex_lock(&commons->lock);
    LIST_INSERT_HEAD(&commons->cancellable, exchange, link);
    pthread_mutex_unlock(&commons->lock);
    return exchange;
}

static void begin(struct exchange *exchange)
{
    const char *persistence = header(exchange, "Connection");
    exchange->closing = strcmp(nng_http_req_get_version(exchange->head), "HTTP/1.1") != 0 ||
                        (persistence != NULL && strcasestr(persistence, "close") != NULL);
    struct facet_error err;
    if (admit(exchange, &err) != FACET_OK) {
        rpc_metrics_count(rpc_metrics_find(exchange->service->metrics, SLICE_EMPTY), err.code, 0);
        send_reply(exchange, &err);
    } else if (exchange->unread > 0 && header(exchange, "Expect") != NULL) {
        transmit(exchange, SLICE("HTTP/1.1 100 Continue\r\n\r\n"), SLICE_EMPTY, read_body);
    } else {
        read_body(exchange);
    }
}

/* nng's TLS reports a broken socket only to a transfer that is under way at that moment, and nng
 * would wait without end for the next request of a client that left during this one. So here that
 * request is read with a timeout, and nng gets the connection back only to close it. */
static void await_next(struct exchange *last)
{
    struct exchange *exchange = new_exchange(last->commons, last->handling);
    release(last);
    nng_http_req_alloc(&exchange->own_head, NULL);
    exchange->head = memory_require(exchange->own_head);
    exchange->transferred = begin;
    nng_http_conn_read_req(exchange->connection, exchange->head, exchange->transfer);
}

void http_exchanges_cancel(struct http_commons *commons)
{
    for (struct exchange *exchange = LIST_FIRST(&commons->cancellable); exchange != NULL;
         exchange = LIST_NEXT(exchange, link)) {
        nng_aio_cancel(exchange->transfer);
    }
}

void http_exchange_start(struct http_commons *commons, nng_aio *handling)
{
    if (tally(commons, &commons->open, 1)) {
        begin(new_exchange(commons, handling));
    } else {
        nng_aio_finish(handling, NNG_ECLOSED);
    }
}
