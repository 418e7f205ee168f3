#include "profile/replica/primary.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "profile/replica/private.h"

#include <inttypes.h>

enum {
    SHIPMENT_BYTES = 1024 * 1024,
    LOOK_US = 10000, /* How soon it is noticed that a waiting follower has gone. */
};

static enum facet_code require_primary(struct replica *replica, struct facet_error *err)
{
    pthread_mutex_lock(&replica->lock);
    enum facet_code rc = replica->db->following ? replica_refuse_write(replica, err) : FACET_OK;
    pthread_mutex_unlock(&replica->lock);
    return rc == FACET_OK && replica->engine->read_only ? db_check_writable(replica->db, err) : rc;
}

static enum facet_code check_store(const struct replica *replica,
                                   const struct replica_caller *caller, struct facet_error *err)
{
    const char *own = replica->engine->id.text;
    return caller->store.size == 0 || slice_is(caller->store, own)
               ? FACET_OK
               : error_set(err, FACET_EXISTS,
                           "the follower holds the store %s, and the primary the store %s",
                           SHOWN(caller->store), own);
}

/* Under the lock: whether the state must change for this call. */
static bool is_news(struct replica *replica, const struct replica_member *caller, bool caught_up)
{
    const struct replica_member *known = replica_state_member(&replica->state, caller->id);
    return known == NULL || strcmp(known->address, caller->address) != 0 ||
           (caught_up && replica->state.standby == 0);
}

/* Under the change lock. */
static enum facet_code add_member(struct replica *replica, const struct replica_member *caller,
                                  bool caught_up, struct facet_error *err)
{
    CHECK(require_primary(replica, err));
    if (caller->id == 0 || caller->id == replica->self.id) {
        return error_set(err, FACET_EXISTS,
                         "the follower has the primary's own id; a server cannot follow itself, "
                         "and a data directory that was copied by hand must lose its file SERVER");
    }
    struct replica_state next = replica->state;
    struct replica_member *member = replica_state_member(&next, caller->id);
    bool joins = member == NULL, appointed = caught_up && next.standby == 0;
    if (joins) {
        CHECK(limit_check("the number of followers", next.follower_count + 1, "max_followers",
                          MAX_FOLLOWERS, err));
        member = &next.followers[next.follower_count++];
    }
    *member = *caller;
    next.standby = appointed ? caller->id : next.standby;
    next.alone = next.alone && !appointed;
    CHECK(replica_change(replica, &next, 0, NULL, err));
    if (joins || appointed) {
        log_line("the follower %016" PRIx64 " at %s %s", caller->id, caller->address,
                 appointed ? "is the standby" : "has joined");
    }
    return FACET_OK;
}

static enum facet_code enlist(struct replica *replica, const struct replica_caller *caller,
                              bool caught_up, struct facet_error *err)
{
    struct replica_member member = {.id = caller->id};
    replica_set_address(member.address, caller->address);
    pthread_mutex_lock(&replica->lock);
    bool news = is_news(replica, &member, caught_up) &&
                (!replica->db->following || !replica_state_member(&replica->state, caller->id));
    pthread_mutex_unlock(&replica->lock);
    if (!news) {
        return FACET_OK;
    }
    pthread_mutex_lock(&replica->change_lock);
    enum facet_code rc = add_member(replica, &member, caught_up, err);
    pthread_mutex_unlock(&replica->change_lock);
    return rc;
}

/* Under the lock. A slot whose follower was forgotten is used again. NULL if the caller is that. */
static struct peer *hear_from(struct replica *replica, uint64_t id)
{
    if (replica_state_member(&replica->state, id) == NULL) {
        return NULL;
    }
    struct peer *peer = replica_peer(replica, id);
    for (struct peer *slot = replica->peers; peer == NULL; slot++) {
        if (replica_state_member(&replica->state, slot->id) == NULL) {
            *(peer = slot) = (struct peer){.id = id};
        }
    }
    peer->heard_us = clock_steady_us();
    return peer;
}

/* Under the lock. */
static enum facet_code judge(struct replica *replica, const struct replica_fetch *fetch,
                             enum replica_verdict *verdict, struct facet_error *err)
{
    /* A primary that has stopped writing still has records to hand over. */
    if (replica->opened_following) {
        return replica_refuse_write(replica, err);
    }
    struct log_extent extent = replica_extent(replica);
    if (replica_holds(replica, fetch->at)) {
        bool kept = extent.last.position != 0 && fetch->at.position + 1 >= extent.first;
        *verdict = kept ? REPLICA_IN_STEP : REPLICA_BEHIND;
    } else {
        CHECK(check_store(replica, &fetch->caller, err));
        *verdict = REPLICA_DIVERGED;
    }
    uint32_t own = replica_epoch_number(&replica->state), its = log_epoch_number(fetch->at.epoch);
    if (*verdict == REPLICA_DIVERGED && its >= own) {
        return error_set(err, FACET_CONFLICT,
                         "the follower has records of epoch %" PRIu32
                         " that the primary, in epoch %" PRIu32 ", lacks; promote the follower, "
                         "or empty its data directory",
                         its, own);
    }
    return *verdict != REPLICA_IN_STEP && replica->db->following
               ? replica_refuse_write(replica, err)
               : FACET_OK;
}

/* Under the lock. Returns how far the caller may read. */
static uint64_t note_and_wait(struct replica *replica, struct peer *peer,
                              const struct replica_fetch *fetch)
{
    uint64_t id = peer->id;
    peer->position = fetch->at.position;
    peer->connection = fetch->connection;
    peer->scrubbed = fetch->scrubbed;
    peer->copying = fetch->copying;
    peer->set_aside = fetch->set_aside;
    if (id == replica->state.standby && !fetch->copying) {
        replica_confirm(replica, fetch->at);
    }
    pthread_cond_broadcast(&replica->peer_heard);
    int64_t now_us = peer->heard_us, deadline_us = now_us + fetch->wait_us;
    bool left = false;
    peer->calls++;
    while (replica_limit_for(replica, id) <= fetch->at.position && now_us < deadline_us && !left &&
           !replica->draining) {
        if (!clock_wait_until(&replica->log_synced, &replica->lock, now_us + LOOK_US)) {
            left = fetch->has_left != NULL && fetch->has_left(fetch->connection);
        }
        now_us = clock_steady_us();
    }
    peer->calls--;
    peer->heard_us = peer->heard_us != 0 ? now_us : 0;
    return peer->offered = replica_limit_for(replica, id);
}

enum facet_code replica_ship(struct profile_db *db, const struct replica_fetch *fetch,
                             struct replica_shipment *shipment, struct facet_error *err)
{
    struct replica *replica = db->replica;
    if (log_epoch_number(fetch->at.epoch) > db->epoch) {
        const struct replica_caller unnamed = {.store = fetch->caller.store};
        CHECK(replica_supersede(db, &unnamed, log_epoch_number(fetch->at.epoch),
                                &shipment->superseded, err));
    }
    pthread_mutex_lock(&replica->lock);
    enum facet_code rc = judge(replica, fetch, &shipment->verdict, err);
    const struct peer *known = replica_peer(replica, fetch->caller.id);
    uint64_t offered = known != NULL && known->offered != 0 ? known->offered : replica->synced;
    pthread_mutex_unlock(&replica->lock);
    if (rc != FACET_OK || shipment->verdict != REPLICA_IN_STEP) {
        return rc;
    }
    CHECK(enlist(replica, &fetch->caller, !fetch->copying && fetch->at.position >= offered, err));

    pthread_mutex_lock(&replica->lock);
    struct peer *peer = hear_from(replica, fetch->caller.id);
    shipment->last = peer != NULL ? note_and_wait(replica, peer, fetch) : 0;
    if (db->following && shipment->last <= fetch->at.position &&
        fetch->caller.id != replica->successor) {
        rc = replica_refuse_write(replica, err);
    }
    pthread_mutex_unlock(&replica->lock);
    CHECK(rc);
    rc = db->engine->log->read(db->engine, fetch->at.position, shipment->last, SHIPMENT_BYTES,
                               &shipment->records, err);
    shipment->verdict = rc == FACET_GONE ? REPLICA_BEHIND : REPLICA_IN_STEP;
    return rc == FACET_GONE ? FACET_OK : rc;
}

void replica_hang_up(struct profile_db *db, const void *connection)
{
    struct replica *replica = db->replica;
    if (replica == NULL) {
        return;
    }
    pthread_mutex_lock(&replica->lock);
    for (size_t i = 0; i < MAX_FOLLOWERS; i++) {
        struct peer *peer = &replica->peers[i];
        if (peer->connection == connection) {
            peer->connection = NULL;
            peer->heard_us = 0;
        }
    }
    pthread_cond_broadcast(&replica->peer_heard);
    pthread_mutex_unlock(&replica->lock);
}

enum facet_code replica_copy(struct profile_db *db, const struct replica_caller *caller,
                             struct replica_part *part, struct facet_error *err)
{
    struct replica *replica = db->replica;
    CHECK(require_primary(replica, err));
    CHECK(check_store(replica, caller, err));
    CHECK(enlist(replica, caller, false, err));
    pthread_mutex_lock(&replica->lock);
    struct peer *peer = hear_from(replica, caller->id);
    if (peer != NULL) {
        peer->copying = true;
        peer->scrubbed = 0;
    }
    part->erasure = replica->state.erasure;
    pthread_mutex_unlock(&replica->lock);
    CHECK(db->engine->log->copy_out(db->engine, &part->cursor, SHIPMENT_BYTES, &part->steps,
                                    &part->at, err));
    return replica_sync_locally(replica, err);
}

enum facet_code replica_supersede(struct profile_db *db, const struct replica_caller *caller,
                                  uint64_t epoch, bool *stepped_down, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct replica *replica = db->replica;
    CHECK(limit_check("the epoch", epoch, "max_epoch", MAX_EPOCH, err));
    CHECK(caller->store.size > 0 ? check_store(replica, caller, err)
                                 : error_set(err, FACET_INVALID, "the caller names no store"));
    pthread_mutex_lock(&replica->change_lock);
    struct replica_self self = replica->self;
    bool led = self.standing == REPLICA_LEADS && !replica->opened_following;
    if (epoch <= db->epoch || db->engine->read_only ||
        (!led && (self.standing != REPLICA_SUPERSEDED || epoch < self.seen_epoch))) {
        goto out;
    }
    replica_stop_writes(replica);
    *stepped_down = led;
    self.id = self.id != 0 ? self.id : replica_new_id();
    self.standing = REPLICA_SUPERSEDED;
    self.seen_epoch = (uint32_t)epoch;
    if (led || caller->id != 0) {
        replica_set_address(self.other, caller->address);
    }
    TRY(replica_save_self(replica, &self, err));
    TRY(replica_sync_locally(replica, err));
    pthread_mutex_lock(&replica->lock);
    replica->successor = caller->id != 0 ? caller->id : replica->successor;
    replica_set_address(replica->primary, slice_of(self.other));
    pthread_mutex_unlock(&replica->lock);
    if (led) {
        log_line("epoch %" PRIu64 " has begun%s%s; this server takes no more writes, and should be "
                 "started again with --follow",
                 epoch, *self.other != '\0' ? " at " : "", self.other);
    }
out:
    pthread_mutex_unlock(&replica->change_lock);
    return rc;
}

static enum facet_code change_member(struct replica *replica, uint64_t id, bool forget,
                                     struct facet_error *err)
{
    CHECK(require_primary(replica, err));
    struct replica_state next = replica->state;
    if (replica_state_member(&next, id) == NULL) {
        return error_set(err, FACET_NOT_FOUND,
                         "unknown follower %016" PRIx64 "; `facet status` lists them", id);
    }
    pthread_mutex_lock(&replica->lock);
    bool connected = replica_is_connected(replica, replica_peer(replica, id));
    pthread_mutex_unlock(&replica->lock);
    if (forget && connected) {
        return error_set(err, FACET_BUSY,
                         "the follower is connected, and would join again at once; stop it first");
    }
    if (forget) {
        replica_state_remove(&next, id);
    } else {
        next.standby = id;
        next.alone = false;
    }
    return replica_change(replica, &next, 0, NULL, err);
}

enum facet_code replica_name_standby(struct profile_db *db, uint64_t id, struct facet_error *err)
{
    pthread_mutex_lock(&db->replica->change_lock);
    enum facet_code rc = change_member(db->replica, id, false, err);
    pthread_mutex_unlock(&db->replica->change_lock);
    return rc;
}

enum facet_code replica_forget(struct profile_db *db, uint64_t id, struct facet_error *err)
{
    pthread_mutex_lock(&db->replica->change_lock);
    enum facet_code rc = change_member(db->replica, id, true, err);
    pthread_mutex_unlock(&db->replica->change_lock);
    return rc;
}
