/* Damaged storage. A store is opened and answers one call of seeds/stored.txt, while one of the
 * values that it reads is damaged: a table's document, a row, a version, an index entry, a job, a
 * feed record or a point. Keys steer the engine itself, so those go straight to their decoders,
 * and so does the file that `facet check` reads as a journal.
 *
 *     [which call] [which value] [change of its size, signed] [bytes to XOR over it]
 */
#include "apps/series/layout.h"
#include "base/memory.h"
#include "index/definition.h"
#include "index/events/block.h"
#include "index/rowset.h"
#include "profile/engine/rocks/files/journal.h"
#include "profile/record.h"
#include "tests/system/fuzz/frozen.h"
#include "tests/system/fuzz/site.h"

static struct arena calls_arena;
static struct stored_call {
    struct facet_slice method, params;
} * calls;
static size_t call_count;

static struct {
    unsigned spared; /* Values to go before the damaged one. */
    int growth;
    struct facet_slice mask;
    char *made;
} damage;

static struct facet_slice damage_one(struct facet_slice value)
{
    if (damage.spared-- > 0) {
        return value;
    }
    frozen_damage = NULL;
    int64_t wanted = (int64_t)value.size + damage.growth;
    size_t size = wanted < 0 ? 0 : (size_t)wanted;
    damage.made = memory_resize(NULL, size);
    for (size_t i = 0; i < size; i++) {
        damage.made[i] = (char)((i < value.size ? value.data[i] : 0) ^
                                (i < damage.mask.size ? damage.mask.data[i] : 0));
    }
    return slice_make(damage.made, size);
}

static void decode_key(struct facet_slice key)
{
    struct facet_error err;
    struct profile_version version;
    struct profile_due due;
    struct series_row row;
    struct series_value value;
    struct buffer text = {0};
    int64_t offset_ms = 0;
    fuzz_succeeded(record_version(key, SLICE("\0v"), &version, &err), &err);
    fuzz_succeeded(record_due(key, &due, &err), &err);
    series_decode_row(key, &row);
    series_decode_cell(key, SLICE("\1"), &offset_ms, &value);
    static const enum index_type types[] = {INDEX_TEXT, INDEX_INT, INDEX_FLOAT};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        size_t size = index_value_size(types[i], key);
        if (size > 0) {
            index_decode(types[i], slice_make(key.data, size), &text);
        }
    }
    buffer_fini(&text);
}

/* The site is too small to have a stored bitmap, or a block of events with many values. */
static void decode_packed(struct facet_slice bytes)
{
    struct rowset *rows = rowset_new();
    rowset_add_chunk(rows, 1, bytes);
    rowset_release(rows);
    struct event_list list = {0};
    struct event_block *block = event_block_decode(bytes);
    if (block != NULL) {
        event_block_list(block, false, &list);
    }
    event_block_release(block);
    event_list_fini(&list);
}

static bool run(struct facet_slice input)
{
    struct facet_error err;
    struct decoder in = {.rest = input};
    const struct stored_call *call = &calls[decode_byte(&in) % call_count];
    damage.spared = decode_byte(&in);
    int growth = (int)decode_byte(&in);
    damage.growth = growth <= INT8_MAX ? growth : growth - (UINT8_MAX + 1);
    damage.mask = in.rest;
    decode_key(in.rest);
    decode_packed(in.rest);
    fuzz_succeeded(journal_read(site_file(in.rest), NULL, NULL, &err), &err);

    /* A store of its own, since it may keep what it has read. */
    struct store *sound = site.service->store, *store = NULL;
    frozen_damage = damage_one;
    bool opened = fuzz_succeeded(site_open_store(&store, &err), &err);
    if (opened) {
        site.service->store = store;
        site_call(call->method, call->params, NULL);
        site.service->store = sound;
        store_close(store);
    }
    frozen_damage = NULL;
    free(damage.made);
    damage.made = NULL;
    return opened;
}

/* Harmless inputs, each a mutation away from damage to another value. */
static void sow(struct facet_slice entry, fuzz_sink sink)
{
    struct facet_slice method, params;
    site_read_call(entry, &method, &params);
    *ARENA_PUSH(&calls_arena, calls, call_count) =
        (struct stored_call){arena_copy(&calls_arena, method), arena_copy(&calls_arena, params)};
    for (char spared = 0; spared < 40; spared += 8) {
        char input[32] = {(char)(call_count - 1), spared};
        sink(slice_make(input, sizeof(input)));
    }
}

const struct fuzz_target fuzz_stored = {"stored", run, sow};
