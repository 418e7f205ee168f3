/* The cache of whole rows changes no answer, whatever the snapshot. */
#include "profile/engine/rocks/rocks.h"
#include "profile/engine/rocks/row_cache.h"
#include "tests/support/suite.h"

#include <stdlib.h>

enum {
    ROWS = 400,
    HOT_ROWS = 4,
    KEYS = 6,
    MOMENTS = 3,
    STEPS = 12000,
    MEMORY_BYTES = 1024 * 1024, /* Less than the rows take, so that the rings go round. */
    LONG_BYTES = ROW_CACHE_MAX_ROW_BYTES + 100,
};

static struct facet_error err;
static struct engine *engine;
static struct engine_space *space;
static unsigned seed = 1;
static char text[2 * LONG_BYTES];

static const struct facet_slice keys[KEYS + 1] = {{"", 0},  {"\0", 1}, {"a", 1},   {"ab", 2},
                                                  {"b", 1}, {"c", 1},  {"\xFF", 1}};

struct moment {
    struct engine_snapshot *snapshot;
    struct facet_slice values[ROWS][KEYS]; /* With a NULL pointer where there is none. */
};

static unsigned draw(unsigned bound)
{
    return (unsigned)rand_r(&seed) % bound;
}

/* Some hold zeros, which stored keys escape. */
static struct facet_slice name_of(unsigned row)
{
    static uint16_t names[ROWS];
    names[row] = (uint16_t)row;
    return slice_make(&names[row], sizeof(names[row]));
}

static void commit_some(struct moment *latest, unsigned row)
{
    struct engine_write writes[3];
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        unsigned key = draw(KEYS), kind = draw(20), end = key + 1;
        size_t size = draw(40) == 0 ? LONG_BYTES : draw(3) * draw(900);
        struct facet_slice value = slice_make(kind < 3 ? NULL : text + draw(LONG_BYTES), 0);
        value.size = value.data == NULL ? 0 : size;
        writes[i] = (struct engine_write){
            kind < 3 ? ENGINE_DELETE : ENGINE_PUT, space, {name_of(row), keys[key], value}};
        if (kind == 0 && draw(8) == 0) {
            end += draw(KEYS - key);
            writes[i].action = ENGINE_DELETE_RANGE;
            writes[i].entry.value = keys[end];
        }
        for (; key < end; key++) {
            latest->values[row][key] = value;
        }
    }
    ck_ok(engine->ops->commit(engine, writes, COUNT_OF(writes), &err));
}

static void check_cursor(const struct moment *moment, unsigned row)
{
    bool whole = draw(2) == 0;
    unsigned start = whole ? 0 : draw(KEYS), stop = whole ? 0 : draw(KEYS + 1), key = start;
    const struct engine_range range = {
        {name_of(row), keys[start]}, {name_of(row), keys[stop]}, .one_row = true};
    struct engine_cursor *cursor =
        engine->ops->cursor_open(engine, moment->snapshot, space, &range);
    stop = stop == 0 ? KEYS : stop;
    for (bool found = true; found; key++) {
        if (draw(12) == 0) {
            key = draw(KEYS);
            engine->ops->cursor_seek(cursor, (struct engine_key){name_of(row), keys[key]});
            key = key > start ? key : start;
        }
        while (key < stop && moment->values[row][key].data == NULL) {
            key++;
        }
        struct engine_entry entry;
        found = engine->ops->cursor_next(cursor, &entry);
        if (found != (key < stop) ||
            (found && !(slice_equal(entry.row, name_of(row)) && slice_equal(entry.key, keys[key]) &&
                        slice_equal(entry.value, moment->values[row][key])))) {
            ck_abort_msg("row %u differs at key %u", row, key);
        }
    }
    ck_ok(engine->ops->cursor_close(cursor, &err));
}

static void check_get(const struct moment *moment, unsigned row)
{
    struct arena arena = {0};
    unsigned key = draw(KEYS);
    struct facet_slice value, expected = moment->values[row][key];
    ck_ok(engine->ops->get(engine, moment->snapshot, space,
                           (struct engine_key){name_of(row), keys[key]}, &arena, &value, &err));
    ck_assert((value.data == NULL) == (expected.data == NULL) && slice_equal(value, expected));
    arena_fini(&arena);
}

static void renew(struct moment *moment, const struct moment *latest)
{
    if (moment->snapshot != NULL) {
        engine->ops->snapshot_release(engine, moment->snapshot);
    }
    *moment = *latest;
    moment->snapshot = engine->ops->snapshot_take(engine);
}

START_TEST(old_and_new_snapshots_read_their_own_rows)
{
    static struct moment latest, moments[MOMENTS];
    for (size_t i = 0; i < sizeof(text); i++) {
        text[i] = (char)draw(256);
    }
    ck_ok(
        rocks_open(&(struct rocks_options){test_path("data"), MEMORY_BYTES, false}, &engine, &err));
    ck_ok(engine->ops->space_open(engine, 1, ENGINE_WIDE, true, &space, &err));
    for (unsigned step = 0; step < STEPS; step++) {
        unsigned row = draw(draw(2) == 0 ? ROWS : HOT_ROWS), which = draw(MOMENTS);
        if (draw(5) == 0) {
            commit_some(&latest, row);
        }
        if (moments[which].snapshot == NULL || draw(1 + which * which * 20) == 0) {
            renew(&moments[which], &latest);
        }
        (draw(4) == 0 ? check_get : check_cursor)(&moments[which], row);
    }
    for (size_t i = 0; i < MOMENTS; i++) {
        engine->ops->snapshot_release(engine, moments[i].snapshot);
    }
    engine->ops->space_close(engine, space, false);
    engine->ops->close(engine);
}
END_TEST

START_TEST(it_keeps_the_latest_rows_within_its_capacity)
{
    struct row_cache *cache = row_cache_new(MEMORY_BYTES);
    struct buffer packed = {0}, read = {0};
    row_cache_pack(&packed, SLICE("k"), slice_make(text, 5000));
    for (unsigned row = 0; row < ROWS; row++) {
        row_cache_offer(cache, (struct row_cache_key){1, name_of(row)}, 0, buffer_slice(&packed));
    }
    ck_assert_uint_le(row_cache_bytes(cache), MEMORY_BYTES);
    unsigned kept = 0;
    for (unsigned row = 0; row < ROWS; row++) {
        kept += row_cache_read(cache, (struct row_cache_key){1, name_of(row)}, 0, &read);
    }
    ck_assert(kept > ROWS / 3 && kept * packed.size < MEMORY_BYTES);

    const struct row_cache_key last = {1, name_of(ROWS - 1)};
    ck_assert(!row_cache_read(cache, (struct row_cache_key){2, last.row}, 0, &read));
    row_cache_apply(cache, last, 7, &(struct engine_write){.entry = {.key = SLICE("k")}});
    ck_assert(!row_cache_read(cache, last, 6, &read));
    ck_assert(row_cache_read(cache, last, 7, &read));
    ck_assert(slice_equal(buffer_slice(&read), SLICE("\1k\0")));
    buffer_fini(&packed);
    buffer_fini(&read);
    row_cache_free(cache);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("row_cache");
    TCase *tests = test_case(suite, "row_cache");
    tcase_add_test(tests, old_and_new_snapshots_read_their_own_rows);
    tcase_add_test(tests, it_keeps_the_latest_rows_within_its_capacity);
    return suite;
}
