#include "rpc/dispatch/dispatch.h"

#include "base/error.h"
#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"
#include "profile/replica/replica.h"
#include "profile/sync.h"
#include "profile/write/txn.h"
#include "rpc/access/audit.h"
#include "rpc/access/grants.h"
#include "rpc/access/tokens.h"
#include "rpc/dispatch/slow_calls.h"
#include "rpc/params.h"

enum {
    MAX_READ_ATTEMPTS = 16
};

static void describe_unknown(struct facet_slice name, struct facet_error *err)
{
    struct buffer known = {0};
    const struct rpc_method *method = NULL;
    for (size_t i = 0; (method = rpc_method_at(i)) != NULL; i++) {
        buffer_format(&known, "%s%s", i > 0 ? ", " : "", method->name);
    }
    error_write(err, FACET_NOT_FOUND, "unknown method '%s'; the methods are %s", SHOWN(name),
                buffer_text(&known));
    buffer_fini(&known);
}

static enum facet_code check_allowed(const struct rpc_call *call, const struct rpc_method *method,
                                     struct facet_error *err)
{
    CHECK(grants_admit(call->token, method, call->params, err));
    if (method->role == RPC_LOCAL && !call->caller->loopback &&
        *call->config->output_folder == '\0') {
        return error_set(err, FACET_DENIED,
                         "the server has no output_folder, so it can be called only from its own "
                         "machine");
    }
    if (method->writes) {
        return call->config->read_only ? error_set(err, FACET_READ_ONLY, "the server is read-only")
                                       : profile_admit_write(call->store->db, err);
    }
    return method->role == RPC_READ && !method->about_server
               ? replica_admit_read(call->store->db, err)
               : FACET_OK;
}

/* Decides whether this caller may make this call, and reads its parameters. */
static enum facet_code admit(struct rpc_call *call, const struct rpc_request *request,
                             const struct rpc_method *method, struct facet_error *err)
{
    if (method == NULL) {
        describe_unknown(request->method, err);
        return FACET_NOT_FOUND;
    }
    struct profile_db *db = call->store->db;
    enum facet_code rc = check_allowed(call, method, err);
    if (rc != FACET_OK) {
        error_wrap(err, "'%s' refused", method->name);
        return rc;
    }
    rc = rpc_params_read(method->params, &call->params, db, call->arena, err);
    if (rc != FACET_OK) {
        error_wrap(err, "%s", method->name);
        return rc;
    }
    struct facet_slice indexed;
    if (method->writes &&
        profile_indexed_table(wire_get_bytes(request->params, "table"), &indexed)) {
        return error_set(err, FACET_READ_ONLY,
                         "a name that ends in '" PROFILE_INDEX_SUFFIX
                         "' is reserved for reading the indexes of a table; use '%s' instead",
                         SHOWN(indexed));
    }
    return profile_require(db, method->needs, method->name, method->instead, err);
}

static enum facet_code check_readable(const void *token, struct facet_slice table,
                                      struct facet_error *err)
{
    return grants_require(token, RPC_READ, table, err);
}

static enum facet_code check_admin(const void *token, struct facet_slice table,
                                   struct facet_error *err)
{
    return grants_require(token, RPC_ADMIN, table, err);
}

/* Only a read has a time limit, or ends with its client. A write is bounded by its size and must
 * not stop halfway. */
static enum facet_code run(struct rpc_call *call, const struct rpc_method *method,
                           int64_t started_us, struct buffer *result, struct facet_error *err)
{
    bool reads = method->role == RPC_READ;
    struct scope scope = {.check_table = check_readable,
                          .check_admin = check_admin,
                          .context = call->token,
                          .binds_tables = reads,
                          .started_us = started_us,
                          .limit_ms = reads ? call->service->config->max_call_ms : 0,
                          .has_left = reads ? call->caller->has_left : NULL,
                          .caller = call->caller->connection};
    size_t start = result->size;
    /* Without snapshots, a read starts again if a row changes between two of its round trips. */
    bool restarts = reads && !engine_has(profile_engine(call->store->db), ENGINE_SNAPSHOTS);
    enum facet_code rc = FACET_OK;
    struct scope_gain gain = {0};
    scope.gain = restarts ? &gain : NULL;
    scope_set(&scope);
    unsigned attempts = 0;
    do {
        gain.made = false;
        result->size = start;
        call->result = wire_open_map(result);
        rc = method->run(call, err);
        profile_view_close(&call->view);
    } while (rc == FACET_CONFLICT && restarts && (gain.made || ++attempts < MAX_READ_ATTEMPTS));
    scope_set(NULL);
    if (rc == FACET_IO || rc == FACET_CORRUPT) {
        log_line("%s failed: %s", method->name, err->message);
    }
    if (rc != FACET_OK) {
        result->size = start;
    }
    return rc;
}

static void keep_name(char kept[MAX_NAME_BYTES + 1], struct facet_slice name)
{
    if (name.size > 0) {
        memcpy(kept, name.data, name.size < MAX_NAME_BYTES ? name.size : MAX_NAME_BYTES);
    }
}

enum facet_code rpc_dispatch_commit(struct rpc_receipt *receipt, struct facet_error *err)
{
    enum facet_code rc = profile_txn_finish(receipt->uncommitted, err);
    receipt->uncommitted = NULL;
    if (rc != FACET_OK) {
        log_line("%s failed: %s", receipt->counters->method->name, err->message);
    }
    return rc;
}

/* The caller is known, so even a refusal is worth a line of the audit log. */
static enum facet_code admit_and_run(struct rpc_call *call, const struct rpc_request *request,
                                     struct rpc_receipt *receipt, struct buffer *result,
                                     struct facet_error *err)
{
    const struct rpc_method *method = receipt->counters->method;
    struct audit *audit = call->service->audit;
    struct audit_call audited = {request, method, .token = call->token};
    bool auditing = method != NULL && (method->role == RPC_ADMIN || method->role == RPC_LOCAL);
    enum facet_code rc = FACET_OK;
    TRY(admit(call, request, method, err));
    if (auditing) {
        audit_start(audit, &audited);
    }
    /* A write sees what is not yet synced, and so could its refusal or its unmet condition tell. */
    bool sees_unsynced = method->writes || receipt->needs_sync;
    bool syncs = !call->service->config->skip_sync;
    receipt->needs_sync = syncs && sees_unsynced;
    profile_see_only_synced(syncs && !sees_unsynced && method->role == RPC_READ);
    size_t start = result->size;
    rc = run(call, method, receipt->started_us, result, err);
    profile_see_only_synced(false);
    if (call->audited && !auditing) {
        auditing = true;
        audit_start(audit, &audited);
    }
    receipt->uncommitted = call->waiting;
    if (call->waiting != NULL && !receipt->shares_commit) {
        rc = rpc_dispatch_commit(receipt, err);
        result->size = rc == FACET_OK ? result->size : start;
    }
out:
    if (auditing) {
        audit_end(audit, &audited, rc);
    }
    return rc;
}

enum facet_code rpc_dispatch_begin(struct rpc_service *service, const struct rpc_request *request,
                                   struct arena *arena, struct buffer *result,
                                   struct rpc_receipt *receipt, struct facet_error *err)
{
    *receipt = (struct rpc_receipt){
        .needs_sync = receipt->needs_sync, /* Set if it was sent behind an unsynced write. */
        .shares_commit = receipt->shares_commit,
        .service = service,
        .counters = rpc_metrics_find(service->metrics, request->method),
        .started_us = clock_steady_us(),
        .protocol = request->caller.protocol,
    };
    enum facet_code rc = FACET_OK;
    struct token_hold hold;
    TRY(tokens_identify(service->tokens, &request->caller, &hold, err));
    keep_name(receipt->token, hold.token != NULL ? hold.token->name : SLICE_EMPTY);
    struct rpc_call call = {
        .store = service->store,
        .params = request->params,
        .table = wire_get_bytes(request->params, "table"),
        .arena = arena,
        .service = service,
        .config = service->config,
        .caller = &request->caller,
        .token = hold.token,
    };
    keep_name(receipt->table, call.table);
    TRY(admit_and_run(&call, request, receipt, result, err));
out:
    tokens_release(&hold);
    struct rpc_wait *wait = request->caller.wait;
    if (wait != NULL) {
        receipt->waits = wait->asked;
        wait->asked = false;
        wait->waiter.deadline_us = receipt->waits ? wait->waiter.deadline_us : 0;
    }
    return rc;
}

void rpc_dispatch_end(const struct rpc_receipt *receipt, enum facet_code code)
{
    int64_t elapsed_us = clock_steady_us() - receipt->started_us;
    rpc_metrics_count(receipt->counters, code, elapsed_us);
    const struct rpc_method *method = receipt->counters->method;
    if (method != NULL && method->role == RPC_WRITE && (code == FACET_OK || code == FACET_IO)) {
        receipt->service->metrics->writes_failing = code == FACET_IO;
    }
    if (method != NULL && method->role != RPC_FOLLOW &&
        elapsed_us >= receipt->service->config->slow_call_ms * 1000) {
        rpc_log_slow_call(receipt, code, elapsed_us);
    }
}

enum facet_code rpc_dispatch(struct rpc_service *service, const struct rpc_request *request,
                             struct arena *arena, struct buffer *result, struct facet_error *err)
{
    size_t start = result->size;
    struct rpc_receipt receipt = {0};
    enum facet_code rc = rpc_dispatch_begin(service, request, arena, result, &receipt, err);
    if (receipt.needs_sync && profile_sync(service->store->db, err) != FACET_OK) {
        rc = err->code;
        result->size = start;
    }
    rpc_dispatch_end(&receipt, rc);
    return rc;
}

static bool is_quick(const struct rpc_method *method, const struct rpc_request *request)
{
    return method->is_quick != NULL && method->is_quick(request->params);
}

enum rpc_lane rpc_dispatch_lane(const struct rpc_service *service,
                                const struct rpc_request *request)
{
    const struct rpc_method *method = rpc_metrics_find(service->metrics, request->method)->method;
    /* A cursor shows that the call is part of a long read. */
    if (method == NULL || (!method->writes && wire_member(request->params, "cursor") == NULL &&
                           is_quick(method, request))) {
        return RPC_LANE_QUICK;
    }
    if (method->role >= RPC_ADMIN) {
        return method->role == RPC_FOLLOW ? RPC_LANE_FOLLOW : RPC_LANE_ADMIN;
    }
    return method->writes ? RPC_LANE_WRITE : RPC_LANE_LONG;
}

bool rpc_dispatch_writes_one_row(const struct rpc_request *request)
{
    const struct rpc_method *method = rpc_method_find(request->method);
    return method != NULL && method->writes && is_quick(method, request);
}
