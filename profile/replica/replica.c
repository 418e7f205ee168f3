/* Starting and stopping, and the thread that ships and trims the log. */
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "profile/replica/private.h"

enum {
    UPKEEP_US = 50000,
    TRIM_US = 1000000,
    DRAIN_US = 2000000,
    DEFAULT_TIMEOUT_MS = 5000,
    DEFAULT_LOG_BYTES = 1024 * 1024 * 1024,
    /* Kept though no reader needs it, for a restored backup or for the others after a promotion. */
    SPARED_LOG_BYTES = 64 * 1024 * 1024,
};

bool replica_holds(const struct replica *replica, struct log_mark mark)
{
    const struct replica_state *state = &replica->state;
    uint64_t last = replica_extent(replica).last.position;
    uint64_t end = last != 0 ? last + 1 : state->ended_at;
    for (size_t i = state->epoch_count; i-- > 0; end = state->epochs[i].first) {
        if (state->epochs[i].epoch == mark.epoch) {
            return mark.position >= state->epochs[i].first && mark.position < end;
        }
    }
    return false;
}

bool replica_has(struct profile_db *db, struct log_mark mark)
{
    pthread_mutex_lock(&db->replica->lock);
    bool held = replica_holds(db->replica, mark);
    pthread_mutex_unlock(&db->replica->lock);
    return held;
}

uint32_t replica_epoch_bits(struct profile_db *db, uint32_t number, uint32_t period)
{
    uint32_t bits = 0;
    if (db->epoch == 1) {
        return 0;
    }
    pthread_mutex_lock(&db->replica->lock);
    const struct replica_state *state = &db->replica->state;
    for (size_t i = 0; i < state->epoch_count; i++) {
        uint32_t own = log_epoch_number(state->epochs[i].epoch);
        bits = own > 1 && own % period == number % period ? (uint32_t)state->epochs[i].epoch : bits;
    }
    pthread_mutex_unlock(&db->replica->lock);
    return bits;
}

enum facet_code replica_refuse_write(const struct replica *replica, struct facet_error *err)
{
    const char *why = replica->self.standing == REPLICA_LEADS        ? "is stopping"
                      : replica->self.standing == REPLICA_SUPERSEDED ? "is no longer the primary"
                                                                     : "is a follower";
    return error_set(err, FACET_READ_ONLY, "this server %s%s%s", why,
                     *replica->primary != '\0' ? "; the primary is " : "", replica->primary);
}

enum facet_code replica_save_self(struct replica *replica, const struct replica_self *self,
                                  struct facet_error *err)
{
    CHECK(replica_self_save(replica->engine, self, err));
    pthread_mutex_lock(&replica->lock);
    replica->self = *self;
    pthread_mutex_unlock(&replica->lock);
    return FACET_OK;
}

void replica_stop_writes(struct replica *replica)
{
    struct profile_db *db = replica->db;
    db->following = true;
    replica->engine->log->follow(replica->engine, db->stored_next_space_id);
}

static enum facet_code trim(struct replica *replica, struct facet_error *err)
{
    pthread_mutex_lock(&replica->lock);
    uint64_t needed = replica->options.archiving ? replica->archive.position : UINT64_MAX - 1;
    for (size_t i = 0; !replica->db->following && i < replica->state.follower_count; i++) {
        const struct peer *peer = replica_peer(replica, replica->state.followers[i].id);
        uint64_t position = peer != NULL ? peer->position : 0;
        needed = position < needed ? position : needed;
    }
    pthread_mutex_unlock(&replica->lock);
    return replica->engine->log->trim(replica->engine, needed + 1, SPARED_LOG_BYTES,
                                      replica->options.log_bytes, err);
}

/* Only what is synced is shipped, and nobody else waits for the commits of the sweeper or a job. */
static enum facet_code keep_up(void *context, struct facet_error *err)
{
    struct replica *replica = context;
    struct profile_db *db = replica->db;
    if (!db->logging || replica->engine->write_failure != NULL) {
        return FACET_OK;
    }
    if (clock_steady_us() - replica->trimmed_us >= TRIM_US) {
        replica->trimmed_us = clock_steady_us();
        replica->set_aside = replica->engine->log->has_set_aside(replica->engine);
        replica_sync_confirmed(replica);
        CHECK(trim(replica, err));
    }
    pthread_mutex_lock(&replica->lock);
    bool away = replica_standby_is_away(replica);
    pthread_mutex_unlock(&replica->lock);
    if (away != replica->was_away && db->waits && !db->following) {
        log_line(away ? "no standby is here, so writes are refused" : "the standby is here");
        replica->was_away = away;
    }
    CHECK(away ? FACET_OK : profile_sync_always(db, err));
    return replica_sync_locally(replica, err);
}

enum facet_code replica_start_threads(struct replica *replica, struct facet_error *err)
{
    if (replica->upkeep.running || replica->engine->read_only) {
        return FACET_OK;
    }
    replica->upkeep = (struct ticker){keep_up, replica, .pause_us = UPKEEP_US};
    replica->scrubber = (struct ticker){replica_scrub_if_due, replica, .pause_us = UPKEEP_US};
    CHECK(ticker_start(&replica->upkeep, "the thread that keeps the log", err));
    return ticker_start(&replica->scrubber, "the thread that follows erasures", err);
}

static struct replica *new_replica(struct profile_db *db, const struct replica_options *options)
{
    struct replica *replica = memory_zeroed(1, sizeof(*replica));
    replica->db = db;
    replica->engine = db->engine;
    replica->options = *options;
    replica->options.log_bytes = options->log_bytes > 0 ? options->log_bytes : DEFAULT_LOG_BYTES;
    replica->options.timeout_ms =
        options->timeout_ms > 0 ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    pthread_mutex_init(&replica->change_lock, NULL);
    pthread_mutex_init(&replica->lock, NULL);
    pthread_cond_init(&replica->log_synced, NULL);
    pthread_cond_init(&replica->peer_heard, NULL);
    replica->caught_up_us = clock_steady_us();
    return replica;
}

enum facet_code replica_open(struct profile_db *db, const struct replica_options *options,
                             replica_scrub scrub, struct facet_error *err)
{
    if (!engine_has(db->engine, ENGINE_LOG)) {
        return FACET_OK;
    }
    struct replica *replica = db->replica = new_replica(db, options);
    replica->scrub = scrub;
    db->admit_write = replica_admit_write;
    db->sync_log = replica_sync;
    CHECK(replica_state_read(db->engine, db->meta.stored, &replica->state, err));
    CHECK(replica_self_load(db->engine, &replica->self, err));
    const struct replica_self *self = &replica->self;
    replica->synced = replica_extent(replica).last.position;
    replica->erased_unknown = self->scrubbed < replica->state.erasure;
    replica->set_aside = db->engine->log->has_set_aside(db->engine);
    db->logging = replica->synced != 0;
    db->epoch = replica_epoch_number(&replica->state);
    if (options->following || self->standing != REPLICA_LEADS) {
        replica->opened_following = true;
        replica_stop_writes(replica);
    }
    if (self->standing == REPLICA_JOINS && !db->engine->read_only) {
        CHECK(db->engine->log->drop_copy(db->engine, err)); /* No erasure would reach it. */
    }
    if (self->standing == REPLICA_SUPERSEDED) {
        replica_set_address(replica->primary, slice_of(self->other));
    }
    return replica_load_confirmed(replica, err);
}

/* A backup or a snapshot that takes writes parts ways with the store that it was made from. */
static enum facet_code settle(struct replica *replica, struct facet_error *err)
{
    struct replica_state next = replica->state;
    bool forked = next.epoch_count > 0 && replica->self.id == 0;
    if (forked) {
        next.follower_count = next.standby = 0;
        next.alone = false;
    }
    bool wanted = replica->options.archiving || next.follower_count > 0;
    CHECK(replica->engine->log->save_file(replica->engine, LOG_FILE_RESTORED, SLICE_EMPTY, err));
    if (forked || wanted != replica->db->logging ||
        (wanted && next.waits != replica->options.wait_for_standby)) {
        CHECK(replica_change(replica, &next, forked ? replica_epoch_number(&next) + 1 : 0, NULL,
                             err));
    }
    replica->db->waits = replica->options.wait_for_standby && !replica->state.alone;
    return FACET_OK;
}

enum facet_code replica_start(struct profile_db *db, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct replica *replica = db->replica;
    if (replica == NULL || db->engine->read_only) {
        return FACET_OK;
    }
    db->engine->log->set_clock(db->engine, db->clock);
    pthread_mutex_lock(&replica->change_lock);
    TRY(db->following ? FACET_OK : settle(replica, err));
    TRY(db->logging ? replica_start_threads(replica, err) : FACET_OK);
out:
    pthread_mutex_unlock(&replica->change_lock);
    return rc;
}

static bool followers_have_all(struct replica *replica)
{
    for (size_t i = 0; i < MAX_FOLLOWERS; i++) {
        const struct peer *peer = &replica->peers[i];
        if (replica_is_connected(replica, peer) && !peer->copying &&
            peer->position < replica_limit_for(replica, peer->id)) {
            return false;
        }
    }
    return true;
}

void replica_drain(struct profile_db *db)
{
    struct replica *replica = db->replica;
    struct facet_error err;
    if (replica == NULL || db->following || db->engine->read_only) {
        return;
    }
    pthread_mutex_lock(&replica->change_lock);
    bool has_followers = replica->state.follower_count > 0;
    if (has_followers) {
        replica_stop_writes(replica);
    }
    pthread_mutex_unlock(&replica->change_lock);
    if (!has_followers || replica_sync_locally(replica, &err) != FACET_OK) {
        return;
    }
    int64_t deadline_us = clock_steady_us() + DRAIN_US;
    pthread_mutex_lock(&replica->lock);
    while (!followers_have_all(replica) &&
           clock_wait_until(&replica->peer_heard, &replica->lock, deadline_us)) {
    }
    replica->draining = true;
    pthread_cond_broadcast(&replica->log_synced);
    pthread_cond_broadcast(&replica->peer_heard);
    pthread_mutex_unlock(&replica->lock);
}

void replica_stop(struct profile_db *db)
{
    if (db->replica != NULL) {
        ticker_stop(&db->replica->scrubber);
        ticker_stop(&db->replica->upkeep);
        replica_sync_confirmed(db->replica);
    }
}

void replica_free(struct profile_db *db)
{
    if (db->replica != NULL) {
        buffer_fini(&db->replica->erased_tables);
        free(db->replica);
    }
}
