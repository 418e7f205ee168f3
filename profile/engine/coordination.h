/* The rest of the seam: how the servers of one store agree on its schema, its jobs and its rows.
 *
 * An engine that several servers use has no snapshots, and commits one row at a time. A table's
 * rows space and its wide spaces make up its rows. Each *entry* of its other flat spaces belongs to
 * one row for good, and follows from that row's cells. */
#ifndef PROFILE_ENGINE_COORDINATION_H
#define PROFILE_ENGINE_COORDINATION_H

#include "base/map.h"
#include "profile/engine/journal.h"

/* Keys of the meta space that start with this sort last, and are no part of the schema. */
#define ENGINE_META_BULK "~"

/* For `put_apart`, to remove an entry for good. The engine never forgets such a removal. */
#define ENGINE_LAST_RANK (INT64_MAX - 1)

/* A row's *annex* is these further keys of the rows space. They are read and committed with its
 * record, and also exist without one. No cursor shows them. */
#define ENGINE_ANNEX_ALIAS "i"
#define ENGINE_ANNEX_MERGE "m"

/* An entry that a write may or may not have changed. */
struct engine_doubt {
    uint64_t space;
    struct facet_slice key, row;
};

/* Derives the entry's value from its row, as `session` shows it; a NULL pointer for none. */
typedef enum facet_code (*engine_resolver)(void *context, struct engine_snapshot *session,
                                           const struct engine_doubt *doubt, struct arena *arena,
                                           struct facet_slice *value, struct facet_error *err);

/* A session stands in for a snapshot, and serves one thread at a time. It shows each row as of one
 * commit, or else turns stale and fails with FACET_CONFLICT, after which a new one may succeed.
 * Cursors with `bulk` go on instead, and may mix the commits of a row. */
struct engine_session_options {
    uint64_t schema; /* The version that its user follows. */
    bool writing;
    bool sweeping; /* Left out of `round_trips`. */
    engine_resolver resolve;
    void *context;
    /* See `pin` in journal.h. NULL stands for any number of notes that were missed. */
    void (*replay)(void *context, const struct engine_note *note, uint64_t commit);
};

/* The writes to one row and to its entries. */
struct engine_row_commit {
    struct engine_space *rows;
    struct facet_slice row;
    struct engine_write *writes;
    size_t write_count;
    bool landed; /* Set by the commit. False if the row has changed since the session read it. */
};

/* Ends long work by failing. */
typedef enum facet_code (*engine_check)(void *context, struct facet_error *err);

enum engine_lock {
    ENGINE_SCHEMA_LOCK,    /* Held for every `commit` to the meta space. */
    ENGINE_EXCLUSIVE_LOCK, /* For transactions that must not run beside each other. */
    ENGINE_ERASURE_LOCK,
    ENGINE_LOCKS,
};

struct engine_coordination {
    /* The meta space, in `arena`, and its version. If that is still *version, the entries may be
     * left out. */
    enum facet_code (*schema_read)(struct engine *engine, struct engine_space *meta,
                                   struct arena *arena, struct engine_entry **entries,
                                   size_t *count, uint64_t *version, struct facet_error *err);
    /* Promises that no session will be opened with an earlier version. */
    void (*schema_adopt)(struct engine *engine, uint64_t version);
    /* Returns once every server has adopted the version, and ended its writes under earlier ones.
     */
    enum facet_code (*schema_await)(struct engine *engine, uint64_t version,
                                    struct facet_error *err);

    /* Among servers; the caller keeps its own threads apart. A server's locks end with its lease.
     * FACET_BUSY if it is still taken after a wait. */
    enum facet_code (*lock)(struct engine *engine, enum engine_lock lock, struct facet_error *err);
    void (*unlock)(struct engine *engine, enum engine_lock lock);

    /* Names this server's lease, or is 0. A server that loses it goes on under another. */
    int64_t (*lease)(struct engine *engine);
    enum facet_code (*lease_is_held)(struct engine *engine, int64_t lease, bool *held,
                                     struct facet_error *err);
    /* True on about one server at a time: for work that need not be done twice. */
    bool (*leads)(struct engine *engine);

    /* The rest only an engine with ENGINE_FAILOVER has. */

    /* Waits briefly for a version that is not adopted yet. */
    bool (*schema_changed)(struct engine *engine);

    /* So long after a schema change, a server has learnt of it or has stopped serving. */
    int64_t (*lease_ms)(struct engine *engine);
    /* By the storage's own clock. */
    int64_t (*now_ms)(struct engine *engine);

    /* Follows `space_open`, and names the rows space of the space's table. A new table's rows
     * start out divided at `splits`. New spaces come to be with the next commit of the schema. */
    void (*space_assign)(struct engine *engine, struct engine_space *space,
                         const struct engine_space *rows, const struct facet_slice *splits,
                         size_t split_count);

    /* From 1, never the same twice, and with few gaps. Those of the meta space also ascend. */
    enum facet_code (*next_number)(struct engine *engine, struct engine_space *space,
                                   uint64_t *number, struct facet_error *err);

    /* `snapshot_release` closes it. */
    struct engine_snapshot *(*session_open)(struct engine *engine,
                                            const struct engine_session_options *options);
    bool (*session_is_stale)(const struct engine_snapshot *session);

    /* Of a row's last commit, also if that deleted it; 0 if there was none. Whichever server made
     * any of its commits, that one's clock had not passed this time. */
    enum facet_code (*revision)(struct engine_snapshot *session, struct engine_space *rows,
                                struct facet_slice row, int64_t *revision, struct facet_error *err);

    /* Hints that save round trips. The first names a key of a wide space, or with a NULL pointer
     * all its keys, as wanted of every row. The second names the rows of a flat space that will be
     * read next. Both copy their bytes. */
    void (*want)(struct engine_snapshot *session, struct engine_space *space,
                 struct facet_slice key);
    void (*expect)(struct engine_snapshot *session, struct engine_space *space,
                   const struct facet_slice *rows, size_t count);

    /* Commits rows of one table, each by itself, durably and at most once. After FACET_IO, one that
     * has not `landed` may have all the same.
     *
     * `check`, unless it is NULL, may still refuse them once others can see their entries in doubt.
     * Another row's commit whose entry it reads has then landed, or never will. So of two commits
     * that check each other's entries, one sees the other or stops it. */
    enum facet_code (*commit_rows)(struct engine_snapshot *session,
                                   struct engine_row_commit *commits, size_t count,
                                   engine_check check, void *context, struct facet_error *err);

    /* Writes keys that start with ENGINE_META_BULK, durably, each by itself and under no lock. */
    enum facet_code (*write_bulk)(struct engine_snapshot *session,
                                  const struct engine_write *writes, size_t count,
                                  struct facet_error *err);

    /* In place of `ingest`. Whatever a commit does to an entry, before or after, prevails. */
    enum facet_code (*load)(struct engine_snapshot *session, struct engine_space *space,
                            const struct engine_entry *entries, size_t count,
                            struct facet_error *err);

    /* For a flat space whose entries belong to no row. Of the writes to one key, that of the
     * highest rank prevails, whenever it arrives. A value with a NULL pointer removes the entry.
     * After a failure, any of them may have been written. */
    enum facet_code (*put_apart)(struct engine_snapshot *session, struct engine_space *space,
                                 const struct engine_entry *entries, size_t count, int64_t rank,
                                 struct facet_error *err);
    /* The same for one entry, if it has the `expected` value. It must never get a value twice.
     * *swapped may be false although it was written, if it has been replaced again since. */
    enum facet_code (*swap_apart)(struct engine_snapshot *session, struct engine_space *space,
                                  const struct engine_entry *next, struct facet_slice expected,
                                  int64_t rank, bool *swapped, struct facet_error *err);

    /* A server that has lost its lease may have commits on their way, and `schema_await` does not
     * wait for those. After this, none lands in the table that has this space of row numbers. */
    enum facet_code (*fence)(struct engine_snapshot *session, struct engine_space *numbers,
                             engine_check check, void *context, struct facet_error *err);

    /* For an erasure. Reads a whole space, and settles the entries in doubt of those rows. */
    enum facet_code (*clear_doubts)(struct engine_snapshot *session, struct engine_space *space,
                                    const struct map *rows, engine_check check, void *context,
                                    struct facet_error *err);

    /* Removes at once the keys of those rows that have no record or annex, if they were last
     * written before that time of `now_ms`. Otherwise raises *latest to when they were. No commit
     * that began before that time may be under way. */
    enum facet_code (*remove_keys)(struct engine_snapshot *session, struct engine_space *rows,
                                   const struct facet_slice *keys, size_t count, int64_t before,
                                   int64_t *latest, struct facet_error *err);

    /* Returns when nothing is left of the spaces that this server has closed for good. */
    enum facet_code (*remove_dropped)(struct engine *engine, engine_check check, void *context,
                                      struct facet_error *err);

    /* Adds a line for each of the storage's own tables that holds a rows space's table, or the meta
     * space. */
    void (*name_tables)(const struct engine_space *space, struct buffer *names);

    /* Removes a share of the keys that a table's deleted rows have left. For one thread. */
    enum facet_code (*sweep)(struct engine_snapshot *session, struct engine_space *rows,
                             int64_t now, struct facet_error *err);
};

/* For an engine that one server has to itself. */
extern const struct engine_coordination engine_standalone;

#endif
