/* Scratch memory that is released all at once. Starts zeroed; serves one thread. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/slice.h"

struct arena {
    struct arena_block *blocks;
    size_t used_bytes; /* For callers that enforce a cap. */
};

/* Not zeroed. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_zeroed(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define ARENA_NEW(arena, type, count) ((type *)arena_zeroed((arena), (count), sizeof(type)))

/* The copy is followed by a zero byte, so `.data` also serves as a C string. */
struct facet_slice arena_copy(struct arena *arena, struct facet_slice bytes);
struct facet_slice arena_join(struct arena *arena, struct facet_slice a, struct facet_slice b);

/* Returns `items`, moved if need be, with room for item number `count`. The capacity follows from
 * the count, so the array must have grown by this function alone, from NULL. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size)
    __attribute__((returns_nonnull));

/* Appends to such an array and yields the new, unset item. */
#define ARENA_PUSH(arena, items, count)                                                            \
    ((items) = arena_grow((arena), (items), (count), sizeof(*(items))), &(items)[(count)++])

/* Forgets every allocation but keeps one small block for reuse. */
void arena_reset(struct arena *arena);
void arena_fini(struct arena *arena);

#endif
