/* Waiting for the standby. A sync of the store ends when the standby has confirmed it, and until
 * then clients neither get a reply nor see the commit. */
#include "base/error.h"
#include "profile/replica/private.h"

#include <stdatomic.h>

enum {
    /* Time enough to connect again. It also paces a watcher that is woken in vain. */
    GRACE_US = 250000
};

struct peer *replica_peer(struct replica *replica, uint64_t id)
{
    for (size_t i = 0; i < MAX_FOLLOWERS; i++) {
        struct peer *peer = &replica->peers[i];
        if (peer->id == id && id != 0) {
            return peer;
        }
    }
    return NULL;
}

bool replica_is_connected(const struct replica *replica, const struct peer *peer)
{
    return peer != NULL && peer->heard_us != 0 &&
           (peer->calls > 0 ||
            clock_steady_us() - peer->heard_us < replica->options.timeout_ms * 1000);
}

bool replica_standby_is_away(struct replica *replica)
{
    const struct peer *standby = replica_peer(replica, replica->state.standby);
    return replica->db->waits && (!replica_is_connected(replica, standby) || standby->copying);
}

uint64_t replica_limit_for(const struct replica *replica, uint64_t id)
{
    uint64_t standby = replica->state.standby;
    bool all = !replica->db->waits || standby == 0 || id == standby ||
               (id != 0 && id == replica->successor);
    return all || replica->synced < replica->confirmed ? replica->synced : replica->confirmed;
}

/* Without the file, a restart could not tell that the standby has all, and would refuse reads. */
void replica_confirm(struct replica *replica, struct log_mark mark)
{
    if (mark.position <= replica->confirmed) {
        return;
    }
    struct facet_error ignored;
    const uint64_t stored[] = {htobe64(mark.position), htobe64(mark.epoch)};
    if (!replica->engine->read_only) {
        replica->engine->log->save_file(replica->engine, LOG_FILE_CONFIRMED,
                                        slice_make(stored, sizeof(stored)), &ignored);
        replica->confirmed_unsynced = true;
    }
    replica->confirmed = mark.position;
    replica_settle_doubts(replica, mark.position);
    pthread_cond_broadcast(&replica->log_synced);
}

void replica_sync_confirmed(struct replica *replica)
{
    struct facet_error ignored; /* An earlier position only makes a restart more careful. */
    if (replica->options.wait_for_standby && atomic_exchange(&replica->confirmed_unsynced, false)) {
        replica->engine->log->sync_file(replica->engine, LOG_FILE_CONFIRMED, &ignored);
    }
}

enum facet_code replica_admit_write(const struct profile_db *db, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct replica *replica = db->replica;
    pthread_mutex_lock(&replica->lock);
    if (db->following) {
        rc = replica_refuse_write(replica, err);
    } else if (replica_standby_is_away(replica)) {
        rc = error_set(err, FACET_BUSY,
                       "writes wait for a standby, and %s; `facet promote --alone` lifts the wait",
                       replica->state.standby == 0 ? "none has joined" : "it is away");
    }
    pthread_mutex_unlock(&replica->lock);
    return rc;
}

static void note_synced(struct replica *replica, uint64_t position)
{
    pthread_mutex_lock(&replica->lock);
    replica->synced = position > replica->synced ? position : replica->synced;
    pthread_mutex_unlock(&replica->lock);
    pthread_cond_broadcast(&replica->log_synced);
}

static enum facet_code sync_up_to(struct replica *replica, uint64_t position,
                                  struct facet_error *err)
{
    pthread_mutex_lock(&replica->lock);
    bool due = replica->synced < position;
    pthread_mutex_unlock(&replica->lock);
    if (due) {
        CHECK(replica->engine->ops->sync(replica->engine, err));
        note_synced(replica, position);
    }
    return FACET_OK;
}

enum facet_code replica_sync_locally(struct replica *replica, struct facet_error *err)
{
    return sync_up_to(replica, replica_extent(replica).last.position, err);
}

static bool is_settled(const struct replica *replica, uint64_t position)
{
    return !replica->db->waits || replica->confirmed >= position;
}

static enum facet_code await_standby(struct replica *replica, uint64_t position,
                                     struct facet_error *err)
{
    int64_t deadline_us = clock_steady_us() + replica->options.timeout_ms * 1000;
    bool away = false;
    pthread_mutex_lock(&replica->lock);
    while (!is_settled(replica, position) && !replica->draining) {
        int64_t now_us = clock_steady_us();
        if (!away && (away = replica_standby_is_away(replica)) && now_us + GRACE_US < deadline_us) {
            deadline_us = now_us + GRACE_US;
        }
        if (now_us >= deadline_us) {
            struct peer *standby = replica_peer(replica, replica->state.standby);
            if (standby != NULL && !away) {
                standby->heard_us = 0;
            }
            break;
        }
        clock_wait_until(&replica->peer_heard, &replica->lock, deadline_us);
    }
    bool settled = is_settled(replica, position);
    pthread_mutex_unlock(&replica->lock);
    return settled ? FACET_OK
                   : error_set(err, FACET_TIMEOUT,
                               "the standby is away and has not confirmed the write, which takes "
                               "effect if it comes back");
}

enum facet_code replica_sync(struct profile_db *db, struct facet_error *err)
{
    struct replica *replica = db->replica;
    uint64_t position = replica_extent(replica).last.position;
    CHECK(position == 0 ? db->engine->ops->sync(db->engine, err)
                        : sync_up_to(replica, position, err));
    return db->waits ? await_standby(replica, position, err) : FACET_OK;
}

enum facet_code replica_read_log(struct profile_db *db, uint64_t after, size_t bytes,
                                 struct buffer *records, struct facet_error *err)
{
    struct replica *replica = db->replica;
    CHECK(replica_sync_locally(replica, err));
    pthread_mutex_lock(&replica->lock);
    uint64_t limit = replica_limit_for(replica, 0);
    pthread_mutex_unlock(&replica->lock);
    return db->engine->log->read(db->engine, after, limit, bytes, records, err);
}

void replica_await_standby(struct profile_db *db)
{
    struct facet_error ignored; /* Whoever reads the log next finds out. */
    replica_sync(db, &ignored);
}

void replica_archived(struct profile_db *db, uint64_t position, uint64_t erasure)
{
    struct replica *replica = db->replica;
    pthread_mutex_lock(&replica->lock);
    replica->archive = (struct peer){.position = position, .scrubbed = erasure};
    pthread_mutex_unlock(&replica->lock);
    pthread_cond_broadcast(&replica->peer_heard);
}
