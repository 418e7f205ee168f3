/* Group commit. Finished writes wait here, holding no thread, and one sync answers them all. */
#ifndef RPC_DISPATCH_SYNCER_H
#define RPC_DISPATCH_SYNCER_H

#include "profile/db.h"

struct rpc_waiter {
    /* Runs on the syncer's thread, so it must not block. `failure` is NULL on success. */
    void (*synced)(void *context, const struct facet_error *failure);
    void *context;
    struct rpc_waiter *next;
};

struct rpc_syncer *rpc_syncer_new(struct profile_db *db);

/* Answers those that wait first. */
void rpc_syncer_free(struct rpc_syncer *syncer);

/* Returns at once. The waiter is called after a sync that began after this call. */
void rpc_syncer_wait(struct rpc_syncer *syncer, struct rpc_waiter *waiter);

#endif
