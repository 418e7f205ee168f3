#include "profile/write/row_locks.h"

#include "base/memory.h"
#include "profile/locks.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    ROW_LOCK_STRIPES = 1 << 16,
    ROW_LOCK_QUEUES = 64
};

struct row_locks {
    pthread_mutex_t mutex; /* Guards `held`. */
    bool held[ROW_LOCK_STRIPES];
    pthread_cond_t freed[ROW_LOCK_QUEUES];
};

struct row_locks *row_locks_new(void)
{
    struct row_locks *locks = memory_zeroed(1, sizeof(*locks));
    pthread_mutex_init(&locks->mutex, NULL);
    for (size_t i = 0; i < ROW_LOCK_QUEUES; i++) {
        pthread_cond_init(&locks->freed[i], NULL);
    }
    return locks;
}

static int compare_stripes(const void *a, const void *b)
{
    return *(const uint16_t *)a - *(const uint16_t *)b;
}

static uint16_t stripe_of(struct profile_row_name name)
{
    uint64_t table = XXH3_64bits(name.table.data, name.table.size);
    return (uint16_t)XXH3_64bits_withSeed(name.row.data, name.row.size, table);
}

bool row_locks_cover(struct row_lock_set set, struct profile_row_name name)
{
    uint16_t stripe = stripe_of(name);
    return bsearch(&stripe, set.stripes, set.count, sizeof(stripe), compare_stripes) != NULL;
}

struct row_lock_set row_locks_acquire(struct row_locks *locks, const struct profile_row_name *rows,
                                      size_t count, struct arena *arena)
{
    struct row_lock_set set = {.stripes = ARENA_NEW(arena, uint16_t, count)};
    for (size_t i = 0; i < count; i++) {
        set.stripes[i] = stripe_of(rows[i]);
    }
    qsort(set.stripes, count, sizeof(*set.stripes), compare_stripes);

    lock_rank_enter(LOCK_ROWS);
    pthread_mutex_lock(&locks->mutex);
    for (size_t i = 0; i < count; i++) {
        uint16_t stripe = set.stripes[i];
        if (set.count > 0 && set.stripes[set.count - 1] == stripe) {
            continue;
        }
        while (locks->held[stripe]) {
            pthread_cond_wait(&locks->freed[stripe % ROW_LOCK_QUEUES], &locks->mutex);
        }
        locks->held[stripe] = true;
        set.stripes[set.count++] = stripe;
    }
    pthread_mutex_unlock(&locks->mutex);
    return set;
}

void row_locks_release(struct row_locks *locks, struct row_lock_set set)
{
    pthread_mutex_lock(&locks->mutex);
    for (size_t i = 0; i < set.count; i++) {
        locks->held[set.stripes[i]] = false;
        pthread_cond_broadcast(&locks->freed[set.stripes[i] % ROW_LOCK_QUEUES]);
    }
    pthread_mutex_unlock(&locks->mutex);
    lock_rank_leave(LOCK_ROWS);
}
