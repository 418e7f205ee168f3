/* The store's insides, for this folder alone. */
#ifndef PROFILE_DB_PRIVATE_H
#define PROFILE_DB_PRIVATE_H

#include "base/ticker.h"
#include "profile/catalog.h"
#include "profile/engine/coordination.h"
#include "profile/held_views.h"
#include "profile/locks.h"
#include "profile/memos.h"
#include "profile/observer.h"
#include "profile/record.h"

#include <xxhash.h>

/* The meta space holds each table's definition, and the next id for a space. */
#define META_TABLE_PREFIX "table/"
#define META_NEXT_SPACE "next_space"
#define META_CLOCK "clock"
#define META_DROPPED_PREFIX "dropped/"              /* The names of dropped tables, for erasure. */
#define META_MERGE_PREFIX ENGINE_META_BULK "merge/" /* A start need not read these many keys. */
#define META_PENDING_PREFIX ENGINE_META_BULK "in_merge/"
#define META_ERASED_PREFIX ENGINE_META_BULK "erased/"
#define META_ERASING_PREFIX ENGINE_META_BULK "erasing/"
#define META_SECRET_PREFIX ENGINE_META_BULK "erasure_secret/"

enum {
    ERASURE_SECRET_LISTS = 256
};

/* The data and the schema as of one commit, which views share. Every commit publishes a new one. */
struct profile_snapshot {
    _Atomic size_t references;
    struct profile_db *db;
    struct engine_snapshot *stored;
    struct catalog *catalog;
    uint64_t commit, schema_commit;
    uint64_t serial;
    struct profile_snapshot *older, *newer; /* Those still in use, under the snapshot lock. */
};

struct held_view {
    uint64_t id; /* 0 in a free slot. */
    struct profile_view view;
    int64_t used_ms;
    bool precious;
};

struct memos {
    pthread_mutex_t lock; /* Guards the rest. */
    struct kept_memo {
        XXH128_hash_t name;
        struct profile_memo memo;
        int64_t put_ms;
    } kept[MAX_MEMOS]; /* Oldest first. */
    size_t count, bytes;
};

/* locks.h gives the order of the locks. */
struct profile_db {
    struct engine *engine;
    struct clock clock;
    struct clock_guard *clock_guard;
    /* Its time `now`, less a gap at the start that may be a wrong clock's and not downtime. */
    int64_t (*sure_time)(const struct clock_guard *guard, int64_t now);
    bool skip_sync;
    struct profile_observer *observers;
    size_t observer_count;
    engine_resolver resolve_doubt;
    struct profile_space meta;
    _Atomic uint64_t next_revision;

    /* One erasure or backup at a time, so that no backup holds an erasure that is half done. */
    struct lock erasure_lock;
    struct erasure_secret *_Atomic erasure_secrets[ERASURE_SECRET_LISTS]; /* By table. */
    enum facet_code (*load_secret)(struct profile_db *db, struct facet_slice key,
                                   struct facet_error *err);

    struct lock exclusive_lock; /* For profile_transact_exclusively. */
    struct lock schema_lock;    /* One schema change at a time; guards next_space_id. */
    uint64_t next_space_id;
    pthread_mutex_t spaces_lock; /* Guards the open spaces. */
    void *spaces;                /* A search tree, by id. */
    struct row_locks *row_locks, *claim_locks;

    /* See write/commit.c. The snapshot lock guards the three after the first. */
    struct lock shared_lock; /* Held by the thread that commits those that wait. */
    struct profile_txn *waiting;
    size_t waiting_count;
    bool redefining;
    _Atomic size_t locking; /* Threads that are taking row locks. */

    struct lock commit_lock; /* Orders commits. With it, `latest` can be read too. */
    _Atomic uint64_t last_commit;
    struct lock snapshot_lock;
    struct profile_snapshot *latest;
    /* The last that is on disk, if clients must read it instead. NULL if that is `latest`. */
    struct profile_snapshot *synced;
    uint64_t hidden_commit;                /* The last that they must not see before its sync. */
    struct held_view held[MAX_HELD_VIEWS]; /* Under the snapshot lock. */

    struct memos memos;

    pthread_mutex_t sync_lock; /* Guards the next two. */
    bool syncing;
    uint64_t synced_commit;
    pthread_cond_t sync_ended;

    struct ticker sweeper;
    pthread_rwlock_t
        compaction_lock; /* Shared by flushes and compactions, which hold spaces open. */

    struct lock adopt_lock; /* One db_load_schema at a time. */
    _Atomic uint64_t stored_next_space_id;
    struct ticker follower;

    /* See maintenance/merge_steps.h. None that began before that time is pending. */
    enum facet_code (*await_merge)(struct profile_db *db, const struct pending_merge *merge,
                                   struct facet_error *err);
    _Atomic int64_t pending_merges_from;
    engine_half_search find_halves;

    /* Set by replica/. */
    struct replica *replica; /* NULL without ENGINE_LOG. */
    _Atomic bool logging, following, waits;
    _Atomic uint32_t epoch;
    enum facet_code (*admit_write)(const struct profile_db *db, struct facet_error *err);
    enum facet_code (*sync_log)(struct profile_db *db, struct facet_error *err);
};

/* With the commit lock held: lets views see all that is committed, under `catalog`. Returns the
 * snapshot before, to be released once the lock is, since that may destroy spaces. */
struct profile_snapshot *db_publish(struct profile_db *db, struct catalog *catalog);
void db_release_snapshot(struct profile_db *db, struct profile_snapshot *snapshot);

/* With the snapshot lock held, for a commit just published: has clients go on reading `before`,
 * unless they read an older one already. Returns it if it is not needed. */
struct profile_snapshot *db_hide_commit(struct profile_db *db, struct profile_snapshot *before);

/* For a thread that commits for others: sets what profile_show_commits_at_once does, and returns
 * what it was. */
bool db_swap_shown_at_once(bool on);

/* With the snapshot lock held: the one that this thread's reads see. */
struct profile_snapshot *db_snapshot_to_read(const struct profile_db *db);

/* As profile_view_open. Other servers' schema changes wait for a view that is `writing`. */
void db_open_view(struct profile_db *db, bool writing, struct profile_view *view);

/* With the commit lock held: whether the tables that a transaction's view has looked up are still
 * defined as it saw them. */
bool db_schema_holds(const struct profile_view *view);

/* Publishes a snapshot without a commit, and returns its serial. A NULL catalog stays as it is. */
uint64_t db_republish(struct profile_db *db, struct catalog *catalog);

/* Ends the held views that are idle, or from before that serial. */
void db_end_held_views(struct profile_db *db, uint64_t before_serial);

/* Ends the memos that are idle, or all of them. */
void db_end_memos(struct profile_db *db, bool all);

/* Waits until every view that is open now has closed, and ends those that are held. False if that
 * takes too long. */
bool db_outwait_views(struct profile_db *db, int64_t patience_us);

enum facet_code db_check_writable(const struct profile_db *db, struct facet_error *err);

/* Starting from the real time, a row that is deleted and made again never repeats a revision. */
static inline uint64_t db_first_revision(void)
{
    return (uint64_t)clock_now_ms((struct clock){0}) << 20;
}

/* journal.c: a session's `replay`, whose context is its snapshot. */
void db_replay_note(void *snapshot, const struct engine_note *note, uint64_t commit);

/* catalog_load.c */

/* For a server that makes every commit, and so counts the table's rows itself. */
enum facet_code db_load_last_number(const struct profile_view *view,
                                    const struct profile_table *table, struct facet_error *err);

/* Publishes the stored schema, unless this server has that version already. */
enum facet_code db_load_schema(struct profile_db *db, struct facet_error *err);

/* Has `follower` do so whenever another server changes the schema. */
enum facet_code db_follow_schema(struct profile_db *db, struct facet_error *err);

/* Returns when every server follows the table's present definition, or knows that it has gone. */
enum facet_code db_await_table(struct profile_db *db, struct facet_slice name,
                               struct facet_error *err);

/* The same for its latest definition. Work that is taken up again starts with this, since the
 * change that began it may have failed while it spread. */
enum facet_code db_catch_up(struct profile_db *db, struct facet_slice name,
                            struct facet_error *err);

#endif
