#include "index/build/run.h"

#include "base/memory.h"
#include "base/sort.h"

#include <assert.h>

/* An item's number is where its key starts, then the key's size and the value's, in 16 bits each.
 */
void index_run_add(struct index_run *run, struct facet_slice key, struct facet_slice value)
{
    assert(key.size <= UINT16_MAX && value.size <= UINT16_MAX && run->bytes.size <= UINT32_MAX);
    const struct sort_item item = {.number = run->bytes.size << 32 | key.size << 16 | value.size};
    buffer_add(&run->items, slice_make(&item, sizeof(item)));
    buffer_add(&run->bytes, key);
    buffer_add(&run->bytes, value);
}

static size_t item_count(const struct index_run *run)
{
    return run->items.size / sizeof(struct sort_item);
}

size_t index_run_bytes(const struct index_run *run)
{
    return run->bytes.size + run->items.size + item_count(run) * sizeof(struct engine_entry);
}

static struct facet_slice key_of(const struct sort_item *item, const void *bytes)
{
    return slice_make((const char *)bytes + (item->number >> 32), (uint16_t)(item->number >> 16));
}

enum facet_code index_run_load(struct index_run *run, const struct profile_view *view,
                               const struct profile_space *space, struct facet_error *err)
{
    size_t count = item_count(run);
    if (count == 0) {
        return FACET_OK;
    }
    struct sort_item *items = (struct sort_item *)run->items.data;
    sort_by_key(items, count, key_of, run->bytes.data);

    struct engine_entry *entries = memory_resize(NULL, count * sizeof(*entries));
    for (size_t i = 0; i < count; i++) {
        struct facet_slice key = key_of(&items[i], run->bytes.data);
        entries[i] = (struct engine_entry){
            .row = key,
            .value = slice_make(key.data + key.size, (uint16_t)items[i].number),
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
