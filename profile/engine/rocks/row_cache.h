/* Whole rows of wide spaces, which spares a read its iterator. Commits keep them up to date.
 *
 * Commits are numbered, and a reader names the last that it sees. It is given a row only if no
 * later commit has changed it, and may add one only on the same terms. */
#ifndef PROFILE_ENGINE_ROCKS_ROW_CACHE_H
#define PROFILE_ENGINE_ROCKS_ROW_CACHE_H

#include "base/codec.h"
#include "profile/engine/engine.h"

enum {
    ROW_CACHE_MAX_ROW_BYTES = 8192 /* Packed, with its key. */
};

struct row_cache;

struct row_cache_key {
    uint64_t space; /* Never used for another. */
    struct facet_slice row;
};

/* It takes its memory as it fills. */
struct row_cache *row_cache_new(size_t capacity_bytes);
void row_cache_free(struct row_cache *cache);
size_t row_cache_bytes(const struct row_cache *cache);

/* A packed row is its keys and values in order, each after its size. */
void row_cache_pack(struct buffer *packed, struct facet_slice key, struct facet_slice value);

/* Skips the keys before `from`, and takes the next entry off `rest`. False if there is none. */
bool row_cache_unpack(struct facet_slice *rest, struct facet_slice from, struct facet_slice *key,
                      struct facet_slice *value);

bool row_cache_read(struct row_cache *cache, struct row_cache_key key, uint64_t seen,
                    struct buffer *packed);
void row_cache_offer(struct row_cache *cache, struct row_cache_key key, uint64_t seen,
                     struct facet_slice packed);

/* For each write of a commit, in order, before any reader sees that commit. NULL forgets the row.
 */
void row_cache_apply(struct row_cache *cache, struct row_cache_key key, uint64_t commit,
                     const struct engine_write *write);

#endif
