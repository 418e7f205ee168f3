/* What the files of this folder share. */
#ifndef PROFILE_REPLICA_PRIVATE_H
#define PROFILE_REPLICA_PRIVATE_H

#include "profile/db_private.h"
#include "profile/replica/open.h"
#include "profile/replica/replica.h"
#include "profile/replica/state.h"

/* What the primary has heard from a follower since it started. */
struct peer {
    uint64_t id; /* 0 in a free slot. */
    uint64_t position, scrubbed;
    uint64_t offered; /* The last position that it could have had at its last call. */
    int64_t heard_us; /* 0 once it is known to have gone. */
    unsigned calls;   /* That are running. */
    const void *connection;
    bool copying, set_aside;
};

/* The last positions, or 0, of the unconfirmed commits that each kind of read could show. */
struct doubts {
    _Atomic uint64_t reads, feeds;
};

struct replica {
    struct profile_db *db;
    struct engine *engine;
    struct replica_options options;
    replica_scrub scrub;

    /* One change of `state`, of `self` or of the role at a time. Its holder may read those without
     * the next lock. It is taken before the store's locks, but after the erasure lock. */
    pthread_mutex_t change_lock;

    pthread_mutex_t lock; /* Guards the rest. The store's are not taken under it. */
    pthread_cond_t log_synced, peer_heard;
    struct replica_state state;
    struct replica_self self;
    uint64_t synced, confirmed; /* The last positions on this disk, and on the standby's. */
    struct doubts doubts;       /* From before the start. */
    struct peer peers[MAX_FOLLOWERS];
    struct peer archive;
    uint64_t successor; /* The follower that it is handing over to. */
    bool draining;

    /* Of a follower: */
    char primary[MAX_ADDRESS_BYTES + 1];
    bool opened_following; /* And not promoted since. */
    bool linked;
    uint64_t primary_position;
    int64_t caught_up_us;
    struct buffer erased_tables; /* Their sized names, since the last scrub. */
    bool erased_unknown;         /* There may be others. */

    struct ticker upkeep, scrubber;
    int64_t trimmed_us, scrub_after_us; /* For those threads, as is the next. */
    bool was_away;
    _Atomic bool set_aside, confirmed_unsynced;
};

static inline struct log_extent replica_extent(const struct replica *replica)
{
    return replica->engine->log->extent(replica->engine);
}

/* replica.c */

/* Under the lock. */
bool replica_holds(const struct replica *replica, struct log_mark mark);
enum facet_code replica_refuse_write(const struct replica *replica, struct facet_error *err);

/* The next three need the change lock. */
enum facet_code replica_start_threads(struct replica *replica, struct facet_error *err);
enum facet_code replica_save_self(struct replica *replica, const struct replica_self *self,
                                  struct facet_error *err);
/* No commit of its own is made afterwards. */
void replica_stop_writes(struct replica *replica);

/* change.c */

/* With the change lock: commits `next` with the notes, and syncs this disk. It begins or ends the
 * log, as `next` needs one or not. With a number, it begins that epoch. */
enum facet_code replica_change(struct replica *replica, struct replica_state *next,
                               uint32_t new_epoch, const struct engine_write *note,
                               struct facet_error *err);

/* standby.c */

enum facet_code replica_sync_locally(struct replica *replica, struct facet_error *err);
/* As a store's `sync` and `admit`. */
enum facet_code replica_sync(struct profile_db *db, struct facet_error *err);
enum facet_code replica_admit_write(const struct profile_db *db, struct facet_error *err);
/* Makes the last confirmation outlast a power cut. */
void replica_sync_confirmed(struct replica *replica);

/* Under the lock: */
struct peer *replica_peer(struct replica *replica, uint64_t id); /* NULL if it has not called. */
bool replica_is_connected(const struct replica *replica, const struct peer *peer);
bool replica_standby_is_away(struct replica *replica);
void replica_confirm(struct replica *replica, struct log_mark mark);
/* The last position that this reader of the log may have. */
uint64_t replica_limit_for(const struct replica *replica, uint64_t id);

/* doubts.c */

enum facet_code replica_load_confirmed(struct replica *replica, struct facet_error *err);
/* Under the lock. */
void replica_settle_doubts(struct replica *replica, uint64_t confirmed);

/* erasure.c */

enum facet_code replica_scrub_if_due(void *replica, struct facet_error *err);

#endif
