#include "base/map.h"

#include <xxhash.h>

/* Address randomisation makes this differ between runs, so keys cannot be chosen to collide. */
static uint64_t hash_of(struct facet_slice key)
{
    static const char anchor = 0;
    return XXH3_64bits_withSeed(key.data, key.size, (uintptr_t)&anchor);
}

static struct map_slot *probe(const struct map *map, struct facet_slice key, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->key.data == NULL || (slot->hash == hash && slice_equal(slot->key, key))) {
            return slot;
        }
    }
}

static void grow(struct map *map, struct arena *arena)
{
    struct map old = *map;
    map->capacity = old.capacity == 0 ? 8 : 2 * old.capacity;
    map->slots = ARENA_NEW(arena, struct map_slot, map->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].key.data != NULL) {
            *probe(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
        }
    }
}

struct map_slot *map_claim(struct map *map, struct arena *arena, struct facet_slice key)
{
    if (4 * map->count >= 3 * map->capacity) {
        grow(map, arena);
    }
    uint64_t hash = hash_of(key);
    struct map_slot *slot = probe(map, key, hash);
    if (slot->key.data == NULL) {
        *slot = (struct map_slot){.key = arena_copy(arena, key), .hash = hash};
        map->count++;
    }
    return slot;
}

void *map_find(const struct map *map, struct facet_slice key)
{
    return map->count == 0 ? NULL : probe(map, key, hash_of(key))->value;
}
