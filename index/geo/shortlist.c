#include "index/geo/shortlist.h"

#include "base/memory.h"

#include <assert.h>

static bool is_farther(const void *left, const void *right)
{
    const struct geo_place *a = left, *b = right;
    return a->metres != b->metres ? a->metres > b->metres : slice_compare(a->row, b->row) > 0;
}

struct shortlist shortlist_new(struct geo_place after, double radius_metres, size_t capacity)
{
    return (struct shortlist){.after = after,
                              .reach_metres = radius_metres,
                              .capacity = capacity,
                              .places = {sizeof(struct geo_place), .precedes = is_farther}};
}

void shortlist_fini(struct shortlist *list)
{
    for (size_t i = 0; i < list->places.count; i++) {
        free((char *)shortlist_at(list, i)->row.data);
    }
    buffer_fini(&list->places.items);
    list->places.count = 0;
}

bool shortlist_wants(const struct shortlist *list, const struct geo_place *place)
{
    return place->metres <= list->reach_metres && is_farther(place, &list->after) &&
           (list->places.count < list->capacity || is_farther(heap_first(&list->places), place));
}

void shortlist_add(struct shortlist *list, const struct geo_place *place)
{
    assert(shortlist_wants(list, place));
    char *row = NULL;
    if (list->places.count == list->capacity) {
        row = (char *)((struct geo_place *)heap_pop(&list->places))->row.data;
    }
    struct geo_place kept = *place;
    kept.row.data = memcpy(memory_resize(row, place->row.size), place->row.data, place->row.size);
    heap_push(&list->places, &kept);
    if (list->places.count == list->capacity) {
        list->reach_metres = ((struct geo_place *)heap_first(&list->places))->metres;
    }
}

size_t shortlist_sort(struct shortlist *list)
{
    size_t count = list->places.count;
    while (list->places.count > 0) {
        heap_pop(&list->places);
    }
    list->places.count = count;
    return count;
}

const struct geo_place *shortlist_at(const struct shortlist *list, size_t position)
{
    return heap_at(&list->places, position);
}
