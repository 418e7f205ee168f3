#include "base/sort.h"

#include "base/memory.h"

#include <endian.h>
#include <stdlib.h>

enum {
    MOST_INSERTED = 40,
    LEAD_BYTES = 7, /* The eighth says how many of them the key has, or GOES_ON. */
    GOES_ON = LEAD_BYTES + 1,
};

static void sort_by_insertion(struct sort_item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct sort_item item = items[i];
        size_t at = i;
        for (; at > 0 && items[at - 1].lead > item.lead; at--) {
            items[at] = items[at - 1];
        }
        items[at] = item;
    }
}

static void distribute(const struct sort_item *from, struct sort_item *to, size_t count,
                       unsigned shift)
{
    size_t starts[256] = {0};
    for (size_t i = 0; i < count; i++) {
        starts[from[i].lead >> shift & 0xFF]++;
    }
    for (size_t byte = 0, start = 0; byte < COUNT_OF(starts); byte++) {
        start += starts[byte];
        starts[byte] = start - starts[byte];
    }
    for (size_t i = 0; i < count; i++) {
        to[starts[from[i].lead >> shift & 0xFF]++] = from[i];
    }
}

void sort_by_lead(struct sort_item *items, size_t count)
{
    if (count <= MOST_INSERTED) {
        sort_by_insertion(items, count);
        return;
    }
    uint64_t varying = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= items[i].lead ^ items[i - 1].lead;
        sorted &= items[i].lead >= items[i - 1].lead;
    }
    if (sorted) {
        return;
    }
    struct sort_item *spare = memory_resize(NULL, count * sizeof(*items)), *from = items;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if ((varying >> shift & 0xFF) != 0) {
            struct sort_item *to = from == items ? spare : items;
            distribute(from, to, count, shift);
            from = to;
        }
    }
    if (from != items) {
        memcpy(items, from, count * sizeof(*items));
    }
    free(spare);
}

static uint64_t lead_of(struct facet_slice key)
{
    uint64_t lead = 0;
    if (key.size > LEAD_BYTES) {
        memcpy(&lead, key.data, sizeof(lead));
        return (be64toh(lead) & ~UINT64_C(0xFF)) | GOES_ON;
    }
    for (size_t i = 0; i < key.size; i++) {
        lead |= (uint64_t)(unsigned char)key.data[i] << 8 * (LEAD_BYTES - i);
    }
    return lead | key.size;
}

/* The keys share their first `depth` bytes. The largest group of equal leads is left to the loop,
 * so the recursion is shallow however long the keys are. */
// NOLINTNEXTLINE(misc-no-recursion)
static void sort_from(struct sort_item *items, size_t count, size_t depth, sort_key key_of,
                      const void *context)
{
    while (count > 1) {
        for (size_t i = 0; i < count; i++) {
            items[i].lead = lead_of(slice_after(key_of(&items[i], context), depth));
        }
        sort_by_lead(items, count);
        depth += LEAD_BYTES;
        size_t most_start = 0, most_count = 0;
        for (size_t start = 0, end = 0; start < count; start = end) {
            while (++end < count && items[end].lead == items[start].lead) {
            }
            if (end - start == 1 || (items[start].lead & 0xFF) != GOES_ON) {
                continue;
            }
            if (end - start > count / 2) {
                most_start = start;
                most_count = end - start;
            } else {
                sort_from(items + start, end - start, depth, key_of, context);
            }
        }
        items += most_start;
        count = most_count;
    }
}

void sort_by_key(struct sort_item *items, size_t count, sort_key key_of, const void *context)
{
    sort_from(items, count, 0, key_of, context);
}

int sort_compare_slices(const void *a, const void *b)
{
    return slice_compare(*(const struct facet_slice *)a, *(const struct facet_slice *)b);
}
