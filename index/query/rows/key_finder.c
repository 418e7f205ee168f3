#include "index/query/rows/key_finder.h"

#include "base/error.h"
#include "profile/journal.h"

#include <inttypes.h>

enum {
    /* Up to this far ahead, stepping a cursor is quicker than seeking. */
    MAX_STEPS = 8,
    /* Without snapshots, so many keys are looked up at once: few at first, for a short page. */
    FIRST_KEYS = 32,
    MOST_KEYS = 2048,
};

struct key_finder key_finder_open(const struct reader *reader, const struct rowset *set)
{
    struct engine_range all = {0};
    return (struct key_finder){.reader = reader,
                               .cursor =
                                   profile_cursor_open(reader->view, reader->table->numbers, &all),
                               .set = set};
}

enum facet_code key_finder_close(struct key_finder *finder, enum facet_code rc,
                                 struct facet_error *err)
{
    arena_fini(&finder->arena);
    return profile_cursor_close(&finder->cursor, rc, err);
}

static enum facet_code look_up_keys(struct key_finder *finder, uint32_t first,
                                    struct facet_error *err)
{
    const struct profile_view *view = finder->reader->view;
    const struct profile_table *table = finder->reader->table;
    size_t most = finder->count == 0 ? FIRST_KEYS : finder->count * 4;
    most = most < MOST_KEYS ? most : MOST_KEYS;
    arena_reset(&finder->arena);
    struct facet_slice *keys = finder->keys = ARENA_NEW(&finder->arena, struct facet_slice, most);
    struct facet_slice *numbers = ARENA_NEW(&finder->arena, struct facet_slice, most);
    finder->next = finder->count = 0;
    struct rowset_cursor cursor = rowset_after(finder->set, first - 1);
    for (uint32_t number; finder->count < most && rowset_next(&cursor, &number);) {
        number = htobe32(number);
        numbers[finder->count++] = arena_copy(&finder->arena, slice_make(&number, sizeof(number)));
    }
    profile_view_expect(view, table->numbers, numbers, finder->count);
    for (size_t i = 0; i < finder->count; i++) {
        CHECK(profile_view_get(view, table->numbers, (struct engine_key){.row = numbers[i]},
                               &finder->arena, &keys[i], err));
    }
    bool followed = false;
    for (size_t i = 0; i < finder->count; i++) {
        CHECK(profile_view_merged_key(view, table, numbers[i], &followed, &finder->arena, &keys[i],
                                      err));
    }
    profile_view_expect(view, table->rows, keys, finder->count);
    return FACET_OK;
}

enum facet_code key_finder_find(struct key_finder *finder, uint32_t number, struct facet_slice *row,
                                struct facet_error *err)
{
    if (!profile_view_has(finder->reader->view, ENGINE_SNAPSHOTS)) {
        CHECK(finder->next < finder->count ? FACET_OK : look_up_keys(finder, number, err));
        *row = finder->keys[finder->next++];
        return FACET_OK;
    }
    if (number > (uint64_t)finder->at + MAX_STEPS && finder->cursor.stored != NULL) {
        uint32_t target = htobe32(number);
        profile_cursor_seek(&finder->cursor,
                            (struct engine_key){.row = slice_make(&target, sizeof(target))});
    }
    for (struct engine_entry entry; finder->at < number && finder->cursor.stored != NULL;) {
        if (profile_cursor_next(&finder->cursor, &entry)) {
            finder->at = decode_u32(&(struct decoder){.rest = entry.row});
            finder->row = entry.value;
        } else {
            CHECK(profile_cursor_close(&finder->cursor, FACET_OK, err));
        }
    }
    *row = finder->at == number ? finder->row : slice_make(NULL, 0);
    if (finder->at == number || finder->stale) {
        return FACET_OK;
    }
    return error_set(err, FACET_CORRUPT,
                     "an index lists row number %" PRIu32 ", which no row has; verify the indexes",
                     number);
}
