#include "index/build/run.h"

#include "base/memory.h"

#include <assert.h>
#include <endian.h>

struct item {
    uint64_t lead; /* The key's first bytes, which decide most comparisons without a cache miss. */
    uint32_t offset;
    uint16_t key_size, value_size;
};

void index_run_add(struct index_run *run, struct facet_slice key, struct facet_slice value)
{
    assert(key.size <= UINT16_MAX && value.size <= UINT16_MAX && run->bytes.size <= UINT32_MAX);
    uint64_t lead = 0;
    memcpy(&lead, key.data, key.size < sizeof(lead) ? key.size : sizeof(lead));
    const struct item item = {be64toh(lead), (uint32_t)run->bytes.size, (uint16_t)key.size,
                              (uint16_t)value.size};
    buffer_add(&run->items, slice_make(&item, sizeof(item)));
    buffer_add(&run->bytes, key);
    buffer_add(&run->bytes, value);
}

static size_t item_count(const struct index_run *run)
{
    return run->items.size / sizeof(struct item);
}

size_t index_run_bytes(const struct index_run *run)
{
    return run->bytes.size + run->items.size + item_count(run) * sizeof(struct engine_entry);
}

static struct facet_slice key_of(const struct item *item, const char *bytes)
{
    return slice_make(bytes + item->offset, item->key_size);
}

static int compare_items(const void *left, const void *right, void *bytes)
{
    const struct item *a = left, *b = right;
    if (a->lead != b->lead) {
        return a->lead < b->lead ? -1 : 1;
    }
    return slice_compare(key_of(a, bytes), key_of(b, bytes));
}

enum facet_code index_run_load(struct index_run *run, const struct profile_view *view,
                               const struct profile_space *space, struct facet_error *err)
{
    size_t count = item_count(run);
    if (count == 0) {
        return FACET_OK;
    }
    struct item *items = (struct item *)run->items.data;
    qsort_r(items, count, sizeof(*items), compare_items, run->bytes.data);

    struct engine_entry *entries = memory_resize(NULL, count * sizeof(*entries));
    for (size_t i = 0; i < count; i++) {
        struct facet_slice key = key_of(&items[i], run->bytes.data);
        entries[i] = (struct engine_entry){
            .row = key,
            .value = slice_make(key.data + key.size, items[i].value_size),
        };
    }
    enum facet_code rc = profile_ingest(view, space, entries, count, err);
    free(entries);
    run->bytes.size = 0;
    run->items.size = 0;
    return rc;
}

void index_run_fini(struct index_run *run)
{
    buffer_fini(&run->bytes);
    buffer_fini(&run->items);
}
