/* A hash map from bytes to pointers that lives in an arena. Starts zeroed; nothing is removed. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/arena.h"

struct map_slot {
    struct facet_slice key; /* A NULL pointer marks a free slot. */
    uint64_t hash;
    void *value;
};

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

/* Finds the key's slot, or adds one with a copy of the key and a NULL value. The slot is valid
 * until the next addition. */
struct map_slot *map_claim(struct map *map, struct arena *arena, struct facet_slice key);

/* NULL if absent. */
void *map_find(const struct map *map, struct facet_slice key);

#endif
