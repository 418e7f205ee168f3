/* Locks on rows. Rows share a fixed set of stripes, so a lock costs no memory. */
#ifndef PROFILE_WRITE_ROW_LOCKS_H
#define PROFILE_WRITE_ROW_LOCKS_H

#include "profile/write/txn.h"

enum {
    ROW_LOCK_STRIPES = 1 << 16,
    ROW_LOCK_QUEUES = 64
};

struct row_locks {
    pthread_mutex_t mutex; /* Guards `held`. */
    bool held[ROW_LOCK_STRIPES];
    pthread_cond_t freed[ROW_LOCK_QUEUES];
};

struct row_lock_set {
    uint16_t *stripes; /* Ascending, which is why sets cannot deadlock. */
    size_t count;
};

void row_locks_init(struct row_locks *locks);
struct row_lock_set row_locks_acquire(struct row_locks *locks, const struct profile_row_name *rows,
                                      size_t count, struct arena *arena);
void row_locks_release(struct row_locks *locks, struct row_lock_set set);
bool row_locks_cover(struct row_lock_set set, struct profile_row_name name);

#endif
