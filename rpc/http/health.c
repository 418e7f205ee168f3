/* /health: whether the server can serve, for load balancers. */
#include "rpc/http/pages.h"

#include "base/error.h"
#include "profile/archive/archive.h"
#include "profile/engine/coordination.h"
#include "profile/maintenance/clock_guard.h"
#include "profile/maintenance/storage.h"
#include "profile/replica/replica.h"

#include <inttypes.h>

/* A cluster recovers by itself, and a server that a balancer has set aside gets no write to show
 * it. So there the lease is looked up instead. */
static const char *ailment(const struct rpc_service *service)
{
    struct engine *engine = profile_engine(service->store->db);
    const struct engine_coordination *coordination = engine->coordination;
    if (!engine_has(engine, ENGINE_FAILOVER)) {
        return service->metrics->writes_failing ? "storage failed the last write" : NULL;
    }
    bool held = false;
    struct facet_error unshown; /* It names the gateways, and this page needs no token. */
    if (coordination->lease_is_held(engine, coordination->lease(engine), &held, &unshown) !=
        FACET_OK) {
        return "HBase does not answer";
    }
    return held ? NULL : "this server has lost its lease";
}

/* Returns a warning, or NULL. The page needs no token, so it names no address or folder. */
static const char *write_health_of_copies(struct buffer *out, const struct store *store)
{
    const char *warning = NULL;
    struct arena arena = {0};
    struct replica_status replica;
    replica_status(store->db, &arena, &replica);
    int64_t lag_ms = replica.lag_ms, backup_age_ms = 0;
    for (size_t i = 0; i < replica.follower_count; i++) {
        lag_ms = replica.followers[i].lag_ms > lag_ms ? replica.followers[i].lag_ms : lag_ms;
    }
    arena_fini(&arena);
    if (replica.last.position > 0) {
        buffer_format(out, ",\"role\":\"%s\",\"epoch\":%" PRIu32 ",\"lag_ms\":%" PRId64,
                      replica_role_name(&replica), replica.epoch, lag_ms);
    }
    if (profile_backup_age(store->db, &backup_age_ms)) {
        buffer_format(out, ",\"backup_age_ms\":%" PRId64, backup_age_ms);
    }
    if (store->archive != NULL) {
        struct archive_status archive = archive_status(store->archive);
        buffer_format(out, ",\"archive_age_ms\":%" PRId64, archive.age_ms);
        warning = archive.failure.code != FACET_OK ? "the archive is failing" : NULL;
    }
    if (replica.role == REPLICA_FOLLOWER) {
        return replica.linked ? warning : "there is no link to the primary";
    }
    return replica.waits && replica.standby_away ? "writes wait for the standby, which is away"
                                                 : warning;
}

HTTP_PAGE(http_health)
{
    (void)caller;
    const char *trouble = ailment(service);
    if (trouble != NULL) {
        reply->status = 503;
        return error_set(err, FACET_IO, "%s; see the server's log", trouble);
    }
    /* Still 200: the server answers rightly, and a balancer must not set it aside. */
    buffer_add(&reply->body, SLICE("{\"status\":\"ok\""));
    const char *warning = write_health_of_copies(&reply->body, service->store);
    warning = warning != NULL ? warning : clock_guard_warning(service->store->db);
    if (warning != NULL) {
        buffer_format(&reply->body, ",\"warning\":\"%s\"", warning);
    }
    buffer_add(&reply->body, SLICE("}\n"));
    return FACET_OK;
}
