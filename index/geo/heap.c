#include "index/geo/heap.h"

#include <assert.h>

void heap_push(struct heap *heap, const void *item)
{
    size_t hole = heap->count++;
    heap->items.size = hole * heap->item_size;
    buffer_extend(&heap->items, 2 * heap->item_size); /* Popping needs a spare slot. */
    for (; hole > 0 && heap->precedes(item, heap_at(heap, (hole - 1) / 2)); hole = (hole - 1) / 2) {
        memcpy(heap_at(heap, hole), heap_at(heap, (hole - 1) / 2), heap->item_size);
    }
    memcpy(heap_at(heap, hole), item, heap->item_size);
}

void *heap_pop(struct heap *heap)
{
    assert(heap->count > 0);
    void *spare = heap->items.data + heap->items.size - heap->item_size;
    void *last = heap_at(heap, --heap->count);
    memcpy(spare, last, heap->item_size);
    memmove(last, heap->items.data, heap->item_size);
    size_t hole = 0;
    for (size_t child = 1; child < heap->count; hole = child, child = 2 * hole + 1) {
        if (child + 1 < heap->count &&
            heap->precedes(heap_at(heap, child + 1), heap_at(heap, child))) {
            child++;
        }
        if (!heap->precedes(heap_at(heap, child), spare)) {
            break;
        }
        memcpy(heap_at(heap, hole), heap_at(heap, child), heap->item_size);
    }
    memcpy(heap_at(heap, hole), spare, heap->item_size);
    return last;
}
