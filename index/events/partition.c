#include "index/events/partition.h"

#include "base/codec.h"
#include "base/error.h"

enum {
    HAS_REMOVALS = 1,
    HAS_LONG_VALUES = 2,
    LEVELS = 65,
    /* Changes that are spread over all times bring all blocks to a large merge at once. A commit
     * that has so much leaves the rest of those to later folds. */
    MERGED_BYTES = 16 * 1024 * 1024,
    MOST_UNMERGED = 24,
};

static void set_key(struct buffer *key, struct partition_bound last)
{
    buffer_set(key, SLICE("d"));
    codec_put_i64(key, last.time);
    codec_put_u32(key, last.row);
}

/*     varint id | flags | least time | greatest time | varint bytes | varint changed bytes
 *     | for each block: sized first value | varint folds */
void partition_stage(struct profile_txn *txn, const struct profile_space *space,
                     const struct partition *partition)
{
    struct buffer key = {0}, value = {0};
    set_key(&key, partition->last);
    codec_put_varint(&value, partition->id);
    buffer_add_byte(&value, (partition->has_removals ? HAS_REMOVALS : 0) |
                                (partition->has_long_values ? HAS_LONG_VALUES : 0));
    codec_put_i64(&value, partition->min_time);
    codec_put_i64(&value, partition->max_time);
    codec_put_varint(&value, partition->bytes);
    codec_put_varint(&value, partition->changed_bytes);
    for (size_t i = 0; i < partition->block_count; i++) {
        codec_put_sized(&value, partition->blocks[i].first);
        codec_put_varint(&value, partition->blocks[i].folds);
    }
    profile_txn_put(txn, space, buffer_slice(&key), buffer_slice(&value));
    buffer_fini(&key);
    buffer_fini(&value);
}

static bool decode_partition(const struct engine_entry *stored, struct arena *arena,
                             struct partition *partition)
{
    struct decoder key = {.rest = slice_after(stored->row, 1)};
    struct decoder in = {.rest = arena_copy(arena, stored->value)};
    *partition = (struct partition){.last.time = decode_i64(&key)};
    partition->last.row = decode_u32(&key);
    partition->id = decode_varint(&in);
    unsigned flags = decode_byte(&in);
    partition->has_removals = (flags & HAS_REMOVALS) != 0;
    partition->has_long_values = (flags & HAS_LONG_VALUES) != 0;
    partition->min_time = decode_i64(&in);
    partition->max_time = decode_i64(&in);
    partition->bytes = decode_varint(&in);
    partition->changed_bytes = decode_varint(&in);
    do {
        struct partition_block *block =
            ARENA_PUSH(arena, partition->blocks, partition->block_count);
        block->first = decode_sized(&in);
        block->folds = decode_varint(&in);
        in.failed |= block->folds == UINT64_MAX;
    } while (!in.failed && in.rest.size > 0);
    return decode_done(&key) && !in.failed && partition->blocks[0].first.size == 0;
}

enum facet_code partitions_list(const struct event_space *from, int64_t min_time, int64_t max_time,
                                struct arena *arena, struct partition **partitions, size_t *count,
                                struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct buffer start = {0};
    set_key(&start, (struct partition_bound){min_time, 0});
    const struct engine_range range = {
        .start.row = buffer_slice(&start), .stop.row = SLICE("e"), .intact = true};
    struct profile_cursor cursor = profile_cursor_open(from->view, from->space, &range);
    *partitions = NULL;
    *count = 0;
    for (struct engine_entry stored; profile_cursor_next(&cursor, &stored);) {
        struct partition partition;
        TRY(decode_partition(&stored, arena, &partition) ? FACET_OK
                                                         : event_index_damaged(from->index, err));
        if (partition.min_time > max_time) {
            break;
        }
        *ARENA_PUSH(arena, *partitions, *count) = partition;
    }
out:
    buffer_fini(&start);
    return profile_cursor_close(&cursor, rc, err);
}

/* Notes sorted events, or changes, in the partition's times and flags. */
static void partition_note(struct partition *partition, const struct event *events, size_t count)
{
    for (const struct event *event = events; event < &events[count]; event++) {
        partition->min_time = event->time < partition->min_time ? event->time : partition->min_time;
        partition->max_time = event->time > partition->max_time ? event->time : partition->max_time;
        partition->has_removals |= event->removed;
        partition->has_long_values |= event->value.data[0] == EVENT_LONG_VALUE;
    }
}

/* Levels */

struct level_key {
    char bytes[1 + sizeof(uint64_t) + sizeof(uint32_t) + 1];
};

static struct facet_slice level_key(struct level_key *key, const struct partition *partition,
                                    size_t block, unsigned level)
{
    key->bytes[0] = 'b';
    memcpy(&key->bytes[1], &(uint64_t){htobe64(partition->id)}, sizeof(uint64_t));
    memcpy(&key->bytes[1 + sizeof(uint64_t)], &(uint32_t){htobe32((uint32_t)block)},
           sizeof(uint32_t));
    key->bytes[sizeof(key->bytes) - 1] = (char)level;
    return slice_make(key->bytes, sizeof(key->bytes));
}

/* A partition that a fold has just made has no level 0 yet. */
static bool uses_level(const struct partition *partition, size_t block, unsigned level)
{
    return level == 0 ? partition->bytes > 0
                      : (partition->blocks[block].folds >> (level - 1) & 1) != 0;
}

void partition_stage_delete(struct profile_txn *txn, const struct profile_space *space,
                            const struct partition *partition)
{
    for (size_t block = 0; block < partition->block_count; block++) {
        for (unsigned level = 0; level < LEVELS; level++) {
            struct level_key key;
            if (uses_level(partition, block, level)) {
                profile_txn_delete(txn, space, level_key(&key, partition, block, level));
            }
        }
    }
    struct buffer key = {0};
    set_key(&key, partition->last);
    profile_txn_delete(txn, space, buffer_slice(&key));
    buffer_fini(&key);
}

/* Returns its size. */
static size_t stage_level(struct profile_txn *txn, const struct profile_space *space,
                          struct facet_slice key, const struct event *events, size_t count)
{
    struct buffer added = {0}, value = {0};
    event_block_encode(events, count, false, &added);
    codec_put_sized(&value, buffer_slice(&added));
    event_block_encode(events, count, true, &value);
    profile_txn_put(txn, space, key, buffer_slice(&value));
    size_t size = value.size;
    buffer_fini(&added);
    buffer_fini(&value);
    return size;
}

/* Sets the level's events and removals, which the caller releases after a failure too. */
static enum facet_code read_level(const struct event_space *from, struct facet_slice key,
                                  struct event_block *halves[2], struct facet_error *err)
{
    struct arena arena = {0};
    struct decoder in = {0};
    enum facet_code rc = profile_view_get(from->view, from->space, (struct engine_key){.row = key},
                                          &arena, &in.rest, err);
    if (rc == FACET_OK) {
        halves[0] = event_block_decode(decode_sized(&in));
        halves[1] = event_block_decode(in.rest);
        rc = halves[0] != NULL && halves[1] != NULL ? FACET_OK
                                                    : event_index_damaged(from->index, err);
    }
    arena_fini(&arena);
    return rc;
}

static enum facet_code list_level(const struct event_space *from, struct facet_slice key,
                                  struct event_list *list, struct facet_error *err)
{
    struct event_block *halves[2] = {0};
    enum facet_code rc = read_level(from, key, halves, err);
    for (size_t i = 0; i < COUNT_OF(halves); i++) {
        if (rc == FACET_OK) {
            event_block_list(halves[i], i == 1, list);
        }
        event_block_release(halves[i]);
    }
    return rc;
}

void partition_stage_block(struct profile_txn *txn, const struct profile_space *space,
                           struct partition *partition, size_t block, const struct event *events,
                           size_t count)
{
    struct level_key key;
    partition_note(partition, events, count);
    partition->bytes +=
        stage_level(txn, space, level_key(&key, partition, block, 0), events, count);
}

enum facet_code partition_stage_changes(struct profile_txn *txn, const struct event_space *to,
                                        struct partition *partition, size_t block,
                                        const struct event *changes, size_t count,
                                        struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct event_list merged = {0};
    struct level_key key;
    uint64_t *folds = &partition->blocks[block].folds;
    unsigned level = 1 + (unsigned)__builtin_ctzll(~*folds);
    bool merges = profile_txn_arena(txn)->used_bytes < MERGED_BYTES || level > MOST_UNMERGED;
    for (unsigned lower = 1; merges && lower < level; lower++) {
        TRY(list_level(to, level_key(&key, partition, block, lower), &merged, err));
        profile_txn_delete(txn, to->space, level_key(&key, partition, block, lower));
    }
    memcpy(event_list_extend(&merged, count), changes, count * sizeof(*changes));
    size_t total = merged.count;
    event_list_net(&merged);
    size_t size = stage_level(txn, to->space, level_key(&key, partition, block, level),
                              merged.events, merged.count);
    partition_note(partition, changes, count);
    partition->changed_bytes += size * count / total + 1;
    *folds = merges ? *folds + 1 : *folds | (*folds + 1);
out:
    event_list_fini(&merged);
    return rc;
}

enum facet_code partition_read_block(const struct event_space *from,
                                     const struct partition *partition, size_t block,
                                     struct event_block **merged, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct level_key key;
    if (partition->blocks[block].folds == 0) {
        struct event_block *halves[2] = {0};
        rc = read_level(from, level_key(&key, partition, block, 0), halves, err);
        *merged = rc == FACET_OK ? halves[0] : NULL;
        event_block_release(rc == FACET_OK ? NULL : halves[0]);
        event_block_release(halves[1]);
        return rc;
    }
    struct event_list list = {0};
    for (unsigned level = 0; rc == FACET_OK && level < LEVELS; level++) {
        if (uses_level(partition, block, level)) {
            rc = list_level(from, level_key(&key, partition, block, level), &list, err);
        }
    }
    event_list_net(&list);
    *merged = rc == FACET_OK ? event_block_of(&list, false) : NULL;
    event_list_fini(&list);
    return rc;
}
