/* A store among its copies: the primary, which keeps a log for the others, or a follower, which
 * applies it. docs/internals/replication.md explains how they stay in step. */
#ifndef PROFILE_REPLICA_REPLICA_H
#define PROFILE_REPLICA_REPLICA_H

#include "profile/db.h"
#include "profile/engine/log.h"
#include "profile/limits.h"

enum replica_role {
    REPLICA_PRIMARY,
    REPLICA_FOLLOWER, /* Also a former primary that has heard of a newer epoch. */
};

struct replica_follower {
    uint64_t id;
    const char *address;
    bool standby, connected, copying;
    uint64_t position; /* 0 if it has not called since this server started. */
    uint64_t lag_records;
    int64_t lag_ms; /* The age of the first record that it lacks. */
};

struct replica_status {
    enum replica_role role;
    uint32_t epoch;
    struct log_mark last; /* Position 0: it keeps no log. */
    uint64_t first, log_bytes;
    uint64_t erasure; /* A position just after the deletes of the last one. */
    bool shared;      /* Another server has, or has had, a copy of the store. */
    bool set_aside;   /* The data directory holds a store that was set aside. */

    /* Of a follower: */
    const char *primary; /* Its address, or empty. */
    bool linked, standby;
    uint64_t lag_records;
    int64_t lag_ms; /* Since it last had all that the primary had. */

    /* Of a primary: */
    bool waits, standby_away;
    struct replica_follower *followers;
    size_t follower_count;
};

static inline const char *replica_role_name(const struct replica_status *status)
{
    return status->role == REPLICA_PRIMARY ? "primary" : "follower";
}

/* Works on every engine. What it points to lives in `arena`. */
void replica_status(struct profile_db *db, struct arena *arena, struct replica_status *status);

/* FACET_BUSY while a read could show commits from before the start that the standby may lack. A
 * read of a feed must pass both. */
enum facet_code replica_admit_read(struct profile_db *db, struct facet_error *err);
enum facet_code replica_admit_feed_read(struct profile_db *db, struct facet_error *err);

/* Waits for a standby that writes wait for. False if it then lacks a commit so far that is no
 * upkeep. */
bool replica_has_confirmed_writes(struct profile_db *db);

/* The random bits of the latest epoch whose number is `number`, modulo `period`. 0 if the store
 * lists none, and for the first epoch, which has no twin. */
uint32_t replica_epoch_bits(struct profile_db *db, uint32_t number, uint32_t period);

/* Before the listeners close: takes no more writes, and gives the followers that are connected a
 * moment to fetch the rest. */
void replica_drain(struct profile_db *db);

/* The rest needs ENGINE_LOG. */

/* Whether that record is part of this store's history. */
bool replica_has(struct profile_db *db, struct log_mark mark);

/* Adds the records after a position that no crash or promotion of the standby can undo, until
 * `records` has `bytes`. FACET_GONE if the first is no longer kept. */
enum facet_code replica_read_log(struct profile_db *db, uint64_t after, size_t bytes,
                                 struct buffer *records, struct facet_error *err);

/* Returns once all that is committed by now can be read so, or the standby is away. */
void replica_await_standby(struct profile_db *db);

/* The archive has stored the log up to `position`, and has dealt with that erasure. */
void replica_archived(struct profile_db *db, uint64_t position, uint64_t erasure);

#endif
