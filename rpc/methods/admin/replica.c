/* Methods about a store's primary and followers, for administrators. */
#include "base/error.h"
#include "base/text.h"
#include "profile/archive/archive.h"
#include "profile/maintenance/storage.h"
#include "profile/replica/follower.h"
#include "rpc/access/grants.h"
#include "rpc/dispatch/dispatch.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    ID_DIGITS = 16
};

static void write_follower(struct buffer *out, const struct replica_follower *follower)
{
    char id[ID_DIGITS + 1];
    snprintf(id, sizeof(id), "%016" PRIx64, follower->id);
    struct wire_list map = wire_open_map(out);
    wire_text(wire_key(&map, "id"), id);
    wire_text(wire_key(&map, "address"), follower->address);
    wire_bool(wire_key(&map, "standby"), follower->standby);
    wire_bool(wire_key(&map, "connected"), follower->connected);
    wire_bool(wire_key(&map, "copying"), follower->copying);
    wire_int(wire_key(&map, "position"), (int64_t)follower->position);
    wire_int(wire_key(&map, "lag_records"), (int64_t)follower->lag_records);
    wire_int(wire_key(&map, "lag_ms"), follower->lag_ms);
}

/* A failure's message names folders of the server's machine, so only administrators get it. */
static void write_archive(struct buffer *out, const struct rpc_call *call)
{
    struct archive_status archive = archive_status(call->store->archive);
    struct wire_list map = wire_open_map(out);
    wire_int(wire_key(&map, "position"), (int64_t)archive.position);
    wire_int(wire_key(&map, "age_ms"), archive.age_ms);
    wire_int(wire_key(&map, "bytes"), (int64_t)archive.bytes);
    if (archive.restorable) {
        wire_int(wire_key(&map, "from"), archive.from_ms);
        wire_int(wire_key(&map, "until"), archive.until_ms);
    }
    if (archive.failure.code != FACET_OK) {
        wire_text(wire_key(&map, "failure"),
                  grants_allow(call->token, RPC_ADMIN, SLICE(RPC_EVERY_TABLE))
                      ? archive.failure.message
                      : "see the server's log");
    }
}

static enum facet_code run_status(struct rpc_call *call, struct facet_error *err)
{
    (void)err;
    struct replica_status status;
    struct wire_list *result = &call->result;
    replica_status(call->store->db, call->arena, &status);
    wire_text(wire_key(result, "store"), profile_engine(call->store->db)->id.text);
    wire_text(wire_key(result, "role"), replica_role_name(&status));
    wire_int(wire_key(result, "epoch"), status.epoch);
    wire_int(wire_key(result, "position"), (int64_t)status.last.position);
    if (status.last.position != 0) {
        wire_int(wire_key(result, "time"), status.last.time);
        wire_int(wire_key(result, "log_bytes"), (int64_t)status.log_bytes);
    }
    wire_bool(wire_key(result, "set_aside"), status.set_aside);
    if (status.role == REPLICA_FOLLOWER) {
        wire_text(wire_key(result, "primary"), status.primary);
        wire_bool(wire_key(result, "linked"), status.linked);
        wire_bool(wire_key(result, "standby"), status.standby);
        wire_int(wire_key(result, "lag_records"), (int64_t)status.lag_records);
        wire_int(wire_key(result, "lag_ms"), status.lag_ms);
    }
    wire_bool(wire_key(result, "wait_for_standby"), status.waits);
    wire_bool(wire_key(result, "standby_away"), status.standby_away);
    int64_t backup_age_ms = 0;
    if (profile_backup_age(call->store->db, &backup_age_ms)) {
        wire_int(wire_key(result, "backup_age_ms"), backup_age_ms);
    }
    if (call->store->archive != NULL) {
        write_archive(wire_key(result, "archive"), call);
    }
    struct wire_list followers = wire_open_array(wire_key(result, "followers"));
    for (size_t i = 0; i < status.follower_count; i++) {
        write_follower(wire_item(&followers), &status.followers[i]);
    }
    return FACET_OK;
}

static enum facet_code run_promote(struct rpc_call *call, struct facet_error *err)
{
    const struct rpc_service *service = call->service;
    struct profile_db *db = call->store->db;
    struct replica_promotion promotion = {.alone = wire_get_bool(call->params, "alone")};
    bool handed_over = replica_next_epoch(db) != 0 && service->take_over != NULL &&
                       service->take_over(service->link);
    CHECK(replica_promote(db, &promotion, err));
    struct replica_status status;
    replica_status(db, call->arena, &status);
    struct wire_list *result = &call->result;
    wire_int(wire_key(result, "epoch"), promotion.epoch);
    wire_int(wire_key(result, "position"), (int64_t)promotion.position);
    wire_text(wire_key(result, "was"), !promotion.was_follower ? "primary"
                                       : promotion.was_standby ? "standby"
                                                               : "replica");
    wire_bool(wire_key(result, "handed_over"), handed_over);
    wire_bool(wire_key(result, "may_lack_writes"),
              promotion.was_follower && !handed_over && !promotion.was_awaited);
    wire_bool(wire_key(result, "wait_for_standby"), status.waits);
    return FACET_OK;
}

static enum facet_code read_id(struct rpc_call *call, uint64_t *id, struct facet_error *err)
{
    struct facet_slice text = arena_copy(call->arena, wire_get_bytes(call->params, "follower"));
    if (text.size != ID_DIGITS || strspn(text.data, "0123456789abcdef") != ID_DIGITS) {
        return error_set(err, FACET_INVALID, "'%s' is not a follower's id, as `facet status` gives",
                         SHOWN(text));
    }
    *id = strtoull(text.data, NULL, 16);
    return FACET_OK;
}

static enum facet_code run_name_standby(struct rpc_call *call, struct facet_error *err)
{
    uint64_t id = 0;
    CHECK(read_id(call, &id, err));
    return replica_name_standby(call->store->db, id, err);
}

static enum facet_code run_forget(struct rpc_call *call, struct facet_error *err)
{
    uint64_t id = 0;
    CHECK(read_id(call, &id, err));
    return replica_forget(call->store->db, id, err);
}

static const struct rpc_param promote_params[] = {
    {"alone", RPC_BOOL,
     .help = "Lift wait_for_standby until a standby joins. A primary takes this too."},
    {0},
};

static const struct rpc_param follower_params[] = {
    {"follower", RPC_BYTES, .required = true, .help = "Its id.", .audited = true},
    {0},
};

const struct rpc_method rpc_replica_methods[] = {
    {"status", run_status, .role = RPC_READ, .role_table = RPC_NO_TABLE, .is_quick = rpc_always,
     .about_server = true,
     .help = "The server's role, epoch and position, its followers and its archive.",
     .result = "store:text role:'primary'|'follower' epoch:int position:int time?:int "
               "log_bytes?:int set_aside:bool primary?:text linked?:bool standby?:bool "
               "lag_records?:int lag_ms?:int wait_for_standby:bool standby_away:bool "
               "backup_age_ms?:int "
               "archive?:{position:int age_ms:int bytes:int from?:int until?:int failure?:text} "
               "followers:[{id:text address:text standby:bool connected:bool copying:bool "
               "position:int lag_records:int lag_ms:int}]"},
    {"promote", run_promote, promote_params, RPC_ADMIN, RPC_NEEDS_LOG,
     .help = "Make this follower the primary, in a new epoch.",
     .result = "epoch:int position:int was:'primary'|'standby'|'replica' handed_over:bool "
               "may_lack_writes:bool wait_for_standby:bool"},
    {"name_standby", run_name_standby, follower_params, RPC_ADMIN, RPC_NEEDS_LOG,
     .help = "Make a follower the standby."},
    {"forget_follower", run_forget, follower_params, RPC_ADMIN, RPC_NEEDS_LOG,
     .help = "Take a follower that is gone for good off the list."},
    {0},
};
