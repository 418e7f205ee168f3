/* A priority queue of items of one type. Set `item_size` and `precedes`, and zero the rest. */
#ifndef INDEX_GEO_HEAP_H
#define INDEX_GEO_HEAP_H

#include "base/buffer.h"

struct heap {
    size_t item_size;
    bool (*precedes)(const void *a, const void *b);
    size_t count;
    struct buffer items;
};

static inline void *heap_at(const struct heap *heap, size_t position)
{
    return heap->items.data + position * heap->item_size;
}

/* The item that no other precedes; NULL if there is none. */
static inline void *heap_first(const struct heap *heap)
{
    return heap->count > 0 ? heap->items.data : NULL;
}

/* Copies an item from outside the heap. */
void heap_push(struct heap *heap, const void *item);

/* Moves the first item to just past the others, where it stays until the next push. So popping
 * them all sorts the items, the first one last. */
void *heap_pop(struct heap *heap);

#endif
