/* The folded events of an index lie in partitions by time, each cut into blocks by value.
 *
 *     'b' | u64 id | u32 block | byte level     sized block of events | block of removals
 *     'd' | last time | u32 last row            the partition, as partition_stage writes it
 *
 * A partition takes the events up to its last time and row that no earlier one takes.
 *
 * A block is written whole at level 0. Later changes go to its other levels, which work like the
 * bits of a counter: a fold merges the lowest levels that are in use into the next that is not. So
 * a few changes cost little, and a reader has few levels to merge. */
#ifndef INDEX_EVENTS_PARTITION_H
#define INDEX_EVENTS_PARTITION_H

#include "index/events/block.h"
#include "index/events/changes.h"

/* Rows divide the events of one millisecond. */
struct partition_bound {
    int64_t time;
    uint32_t row;
};

#define PARTITION_NO_BOUND ((struct partition_bound){INT64_MAX, UINT32_MAX})

static inline bool partition_bound_takes(struct partition_bound last, int64_t time, uint32_t row)
{
    return time < last.time || (time == last.time && row <= last.row);
}

struct partition {
    struct partition_bound last;
    uint64_t id;                   /* New whenever its blocks are written whole. */
    int64_t min_time, max_time;    /* No event lies outside them. */
    uint64_t bytes, changed_bytes; /* At level 0, and folded into the others since. */
    bool has_removals, has_long_values;
    struct partition_block {
        struct facet_slice first; /* It takes the values from this on. Empty in the first block. */
        uint64_t folds;           /* Level n + 1 is in use if bit n is set. */
    } * blocks;
    size_t block_count;
};

/* The partitions that may have events in [min_time, max_time], in order, in `arena`. */
enum facet_code partitions_list(const struct event_space *from, int64_t min_time, int64_t max_time,
                                struct arena *arena, struct partition **partitions, size_t *count,
                                struct facet_error *err);

void partition_stage(struct profile_txn *txn, const struct profile_space *space,
                     const struct partition *partition);

/* Deletes it with all its blocks. */
void partition_stage_delete(struct profile_txn *txn, const struct profile_space *space,
                            const struct partition *partition);

/* Writes sorted events as a block's level 0. */
void partition_stage_block(struct profile_txn *txn, const struct profile_space *space,
                           struct partition *partition, size_t block, const struct event *events,
                           size_t count);

/* Folds sorted changes into a block's other levels. */
enum facet_code partition_stage_changes(struct profile_txn *txn, const struct event_space *to,
                                        struct partition *partition, size_t block,
                                        const struct event *changes, size_t count,
                                        struct facet_error *err);

/* The block with its levels merged. The caller releases it. */
enum facet_code partition_read_block(const struct event_space *from,
                                     const struct partition *partition, size_t block,
                                     struct event_block **merged, struct facet_error *err);

#endif
