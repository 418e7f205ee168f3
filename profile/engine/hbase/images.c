/* Reading rows, and keeping to one revision of each. */
#include "base/memory.h"
#include "base/text.h"
#include "profile/engine/hbase/journal.h"

#include <stdio.h>
#include <xxhash.h>

enum {
    FAMILY_LIMIT = 1024,
    WIDEST_LIMIT = 65536,
    WIDENING = 8,
    CELLS_A_TRIP = 256, /* Reading so many more costs about as much as a round trip. */
    FIRST_STRIDE = 64,
    LONGEST_STRIDE = 1024,
    STRIDE_BYTES = 2 * 1024 * 1024,
    GENERATION_BYTES = 8 * 1024 * 1024,
    RESTLESS_US = 10000000,
};

void generation_release(struct generation *generation)
{
    if (generation != NULL && --generation->holders == 0) {
        arena_fini(&generation->arena);
        free(generation);
    }
}

void images_forget(struct engine_snapshot *session)
{
    generation_release(session->young);
    generation_release(session->old);
    session->young = session->old = NULL;
}

static struct facet_slice name_of(struct engine_snapshot *session, uint64_t home,
                                  struct facet_slice row)
{
    session->key.size = 0;
    codec_put_u64(&session->key, home);
    buffer_add(&session->key, row);
    return buffer_slice(&session->key);
}

static struct image *find(struct engine_snapshot *session, uint64_t home, struct facet_slice row)
{
    if (session->young == NULL && session->old == NULL) {
        return NULL;
    }
    struct facet_slice name = name_of(session, home, row);
    struct image *image = session->young == NULL ? NULL : map_find(&session->young->images, name);
    return image != NULL || session->old == NULL ? image : map_find(&session->old->images, name);
}

enum facet_code images_conflict(struct engine_snapshot *session, const struct engine_space *space,
                                struct facet_slice row, struct facet_error *err)
{
    uint64_t hash = XXH3_64bits_withSeed(row.data, row.size, space->home);
    struct restless_row *slot = &session->hbase->restless[hash % RESTLESS_ROWS];
    if (!session->options.writing) {
        slot->hash = hash;
        slot->until_us = clock_steady_us() + RESTLESS_US;
    }
    session->stale = true;
    return error_set(err, FACET_CONFLICT, "row '%s' changed while it was read", SHOWN(row));
}

static bool is_restless(const struct engine_snapshot *session, uint64_t home,
                        struct facet_slice row)
{
    uint64_t hash = XXH3_64bits_withSeed(row.data, row.size, home);
    const struct restless_row *slot = &session->hbase->restless[hash % RESTLESS_ROWS];
    return !session->options.writing && slot->hash == hash && clock_steady_us() < slot->until_us;
}

static struct gateway_selection select_wanted(const struct engine_snapshot *session, uint64_t home,
                                              struct arena *arena)
{
    struct gateway_column *columns =
        ARENA_NEW(arena, struct gateway_column, session->want_count + 3);
    size_t count = 0;
    columns[count++] = guard_column;
    columns[count++] = (struct gateway_column){guard_column.family, SLICE(ENGINE_ANNEX_ALIAS)};
    columns[count++] = (struct gateway_column){guard_column.family, SLICE(ENGINE_ANNEX_MERGE)};
    for (size_t i = 0; i < session->want_count; i++) {
        const struct want *want = &session->wants[i];
        if (want->space->home == home &&
            (want->key.data == NULL ||
             !session_wants(session, session->want_count, want->space, slice_make(NULL, 0)))) {
            columns[count++] = (struct gateway_column){slice_of(want->space->family), want->key};
        }
    }
    return (struct gateway_selection){.columns = columns, .column_count = count};
}

const struct gateway_selection images_all_but_blobs = {
    .filter = {"FamilyFilter(!=,'binaryprefix:b')",
               sizeof("FamilyFilter(!=,'binaryprefix:b')") - 1}};

/* A batch that keeps coming back to a wide row does better to read more of it at once. */
static bool is_too_narrow(const struct engine_snapshot *session, const struct image *image)
{
    return session->options.writing && image->family_limit < WIDEST_LIMIT &&
           image->overruns >= image->family_limit / CELLS_A_TRIP;
}

static uint32_t limit_after(const struct engine_snapshot *session, const struct image *image)
{
    return image == NULL ? FAMILY_LIMIT
                         : image->family_limit * (is_too_narrow(session, image) ? WIDENING : 1);
}

static size_t stride_up_to(const struct engine_snapshot *session, size_t most)
{
    size_t stride = session->stride == 0 ? FIRST_STRIDE : session->stride;
    return stride < most ? stride : most;
}

/* The row, and those expected after it that lack something. */
static size_t plan_gets(struct engine_snapshot *session, uint64_t home, struct facet_slice row,
                        struct arena *arena, struct gateway_get **gets)
{
    struct expected *expected = &session->rows;
    struct gateway_selection wanted = select_wanted(session, home, arena);
    size_t stride =
        session->options.writing ? LONGEST_STRIDE : stride_up_to(session, LONGEST_STRIDE);
    size_t count = 0, next = expected_find(expected, home, row);
    struct map planned = {0};
    for (*gets = NULL;; row = expected->keys[next]) {
        const struct image *image = find(session, home, row);
        bool alone = count == 0 && next + 1 >= expected->count;
        struct map_slot *slot = alone ? NULL : map_claim(&planned, arena, row);
        if ((slot == NULL || slot->value == NULL) &&
            (count == 0 || image == NULL || image->want_count < session->want_count)) {
            *ARENA_PUSH(arena, *gets, count) =
                is_restless(session, home, row)
                    ? (struct gateway_get){row, images_all_but_blobs, 0}
                    : (struct gateway_get){row, wanted, limit_after(session, image)};
        }
        if (++next >= expected->count || count == stride || slot == NULL) {
            return count;
        }
        slot->value = session;
    }
}

/* False if the session has shown another revision of the row, which then stays. */
static bool keep_image(struct engine_snapshot *session, uint64_t home, struct facet_slice row,
                       struct image fresh, bool loose)
{
    const struct image *known = find(session, home, row);
    if (known != NULL && known->shown && known->guard.revision != fresh.guard.revision && !loose) {
        return false;
    }
    fresh.shown = known != NULL && known->shown;
    struct generation *generation = session->young;
    struct image *kept = arena_alloc(&generation->arena, sizeof(*kept));
    *kept = fresh;
    map_claim(&generation->images, &generation->arena, name_of(session, home, row))->value = kept;
    return true;
}

static void adapt(struct engine_snapshot *session, size_t rows, size_t bytes)
{
    session->stride = STRIDE_BYTES / (bytes / rows + 1) + 1;
    if (!session->options.writing && session->young->arena.used_bytes > GENERATION_BYTES) {
        generation_release(session->old);
        session->old = session->young;
        session->young = NULL;
    }
}

static struct arena *young_arena(struct engine_snapshot *session)
{
    if (session->young == NULL) {
        session->young = memory_zeroed(1, sizeof(*session->young));
        session->young->holders = 1;
    }
    return &session->young->arena;
}

bool images_are_wanted(const struct engine_snapshot *session, const struct engine_space *space)
{
    bool wanted = false;
    for (size_t i = 0; i < session->want_count; i++) {
        wanted |= session->wants[i].space->home == space->home;
    }
    return wanted && !session->options.writing;
}

/* A scan can limit only a row's cells in all. A row that reaches the limit is left to a get. */
enum facet_code images_scan(struct engine_snapshot *session, const struct engine_space *space,
                            struct gateway_scan *scan, struct generation **holder,
                            struct gateway_row **rows, size_t *count, struct facet_error *err)
{
    struct arena *arena = young_arena(session);
    size_t bytes_before = arena->used_bytes;
    (*holder = session->young)->holders++;
    char filter[48];
    snprintf(filter, sizeof(filter), "ColumnPaginationFilter(%d,0)", FAMILY_LIMIT);
    struct gateway_scan wide = *scan;
    wide.limit = scan->limit = (uint32_t)stride_up_to(session, scan->limit);
    wide.select = select_wanted(session, space->home, arena);
    wide.select.bulk = scan->select.bulk;
    for (size_t i = 0; i < wide.select.column_count; i++) {
        if (wide.select.columns[i].qualifier.data == NULL) {
            wide.select.filter = slice_of(filter);
        }
    }
    CHECK(session_vouch(
        session,
        gateway_scan(session->gateway, space->rows_table.text, &wide, arena, rows, count, err),
        err));
    const bool *former = NULL;
    CHECK(journals_rewind_rows(session, space, *rows, *count, arena, &former, err));
    for (const struct gateway_row *row = *rows; row < *rows + *count; row++) {
        struct image fresh = {session->young, .row = *row, .want_count = session->want_count,
                              .family_limit = FAMILY_LIMIT};
        CHECK(guard_of(row, &fresh.guard, err));
        if (!former[row - *rows] && row->count < FAMILY_LIMIT && fresh.guard.record.size > 0) {
            keep_image(session, space->home, row->key, fresh, false);
        }
    }
    adapt(session, *count + (*count == 0), arena->used_bytes - bytes_before);
    return FACET_OK;
}

static enum facet_code load(struct engine_snapshot *session, const struct engine_space *space,
                            struct facet_slice row, bool loose, struct facet_error *err)
{
    struct arena *arena = young_arena(session);
    struct gateway *gateway = session->gateway;
    const char *table = space->rows_table.text;
    size_t bytes_before = arena->used_bytes;
    struct gateway_get *gets = NULL;
    size_t count = plan_gets(session, space->home, row, arena, &gets);
    struct gateway_row *rows = ARENA_NEW(arena, struct gateway_row, count);
    CHECK(session_vouch(session, gateway_get_many(gateway, table, gets, count, arena, rows, err),
                        err));
    const bool *former = NULL;
    for (size_t i = 0; i < count; i++) {
        rows[i].key = gets[i].row;
    }
    CHECK(journals_rewind_rows(session, space, rows, count, arena, &former, err));
    for (size_t i = 0; i < count; i++) {
        uint32_t limit = former[i] ? FORMER_FAMILY_LIMIT : gets[i].family_limit;
        struct image fresh = {session->young, .row = rows[i],
                              .want_count =
                                  limit == 0 || former[i] ? SIZE_MAX : session->want_count,
                              .family_limit = limit == 0 ? UINT32_MAX : limit, .former = former[i]};
        CHECK(guard_of(&rows[i], &fresh.guard, err));
        /* A row that does not exist has no cells to miss. */
        fresh.want_count = fresh.guard.record.size == 0 ? SIZE_MAX : fresh.want_count;
        if (!keep_image(session, space->home, gets[i].row, fresh, loose && i == 0) && i == 0) {
            return images_conflict(session, space, row, err);
        }
    }
    adapt(session, count + (count == 0), arena->used_bytes - bytes_before);
    return FACET_OK;
}

static bool has(const struct engine_snapshot *session, const struct image *image,
                const struct engine_space *space, struct facet_slice key)
{
    return image->want_count == SIZE_MAX || session_wants(session, image->want_count, space, key);
}

/* The row's image, read again if it lacks the key of a space of columns. */
static enum facet_code cover(struct engine_snapshot *session, const struct engine_space *space,
                             struct engine_key key, bool needs_key, bool loose,
                             struct image **image, struct facet_error *err)
{
    *image = find(session, space->home, key.row);
    if (*image == NULL ||
        (needs_key && (!has(session, *image, space, key.key) || is_too_narrow(session, *image)))) {
        if (needs_key) {
            session_learn(session, space, key.key);
        }
        CHECK(load(session, space, key.row, loose, err));
        *image = find(session, space->home, key.row);
    }
    (*image)->shown = true;
    return FACET_OK;
}

enum facet_code images_row(struct engine_snapshot *session, const struct engine_space *space,
                           struct facet_slice row, struct image **image, struct facet_error *err)
{
    return cover(session, space, (struct engine_key){.row = row}, false, false, image, err);
}

enum facet_code images_revision(struct engine_snapshot *session, struct engine_space *rows,
                                struct facet_slice row, int64_t *revision, struct facet_error *err)
{
    struct image *image = NULL;
    CHECK(images_row(session, rows, row, &image, err));
    *revision = image->guard.revision;
    return FACET_OK;
}

size_t count_before(const void *items, size_t count, size_t size, size_t offset,
                    struct facet_slice key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        const struct facet_slice *member =
            (const void *)((const char *)items + middle * size + offset);
        if (slice_compare(*member, key) < 0) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

static struct stretch stretch_of(const struct image *image, const struct engine_space *space)
{
    const struct gateway_row *row = &image->row;
    struct facet_slice name = slice_of(space->family);
    struct facet_slice successor = slice_make(name.data, name.size + 1); /* With its zero byte. */
    size_t first = COUNT_BEFORE(row->cells, row->count, family, name);
    size_t count = COUNT_BEFORE(row->cells, row->count, family, successor) - first;
    return (struct stretch){count == 0 ? NULL : row->cells + first, count,
                            count < image->family_limit};
}

enum facet_code images_stretch(struct engine_snapshot *session, const struct engine_space *space,
                               struct engine_key key, bool loose, struct image **image,
                               struct stretch *stretch, struct facet_error *err)
{
    bool blobs = space->kind == SPACE_BLOBS;
    CHECK(cover(session, space, key, !blobs, loose, image, err));
    *stretch = blobs ? (struct stretch){.whole = (*image)->guard.record.size == 0}
                     : stretch_of(*image, space);
    return FACET_OK;
}

/* A cell that is no newer than the image was the same then, whatever has happened to the row. */
static enum facet_code get_apart(struct engine_snapshot *session, const struct engine_space *space,
                                 struct engine_key key, int64_t revision, struct arena *arena,
                                 struct facet_slice *value, struct facet_error *err)
{
    struct gateway_column columns[] = {guard_column, {slice_of(space->family), key.key}};
    struct gateway_get get = {key.row, {.columns = columns, .column_count = COUNT_OF(columns)}, 0};
    struct gateway_row row;
    struct guard guard;
    CHECK(session_vouch(
        session, gateway_get(session->gateway, space->rows_table.text, &get, arena, &row, err),
        err));
    CHECK(guard_of(&row, &guard, err));
    if (row.count == 2 && row.cells[1].timestamp <= revision) {
        *value = arena_copy(arena, row.cells[1].value);
    } else if (guard.revision != revision) {
        return images_conflict(session, space, key.row, err);
    }
    return FACET_OK;
}

static struct facet_slice annex_of(const struct gateway_row *row, struct facet_slice key)
{
    for (size_t i = 0; i < row->count && slice_is(row->cells[i].family, GUARD_FAMILY); i++) {
        if (slice_equal(row->cells[i].qualifier, key)) {
            return row->cells[i].value;
        }
    }
    return slice_make(NULL, 0);
}

enum facet_code images_get(struct engine_snapshot *session, const struct engine_space *space,
                           struct engine_key key, struct arena *arena, struct facet_slice *value,
                           struct facet_error *err)
{
    struct image *image = NULL;
    key.key = key.key.size == 0 ? SLICE_EMPTY : key.key;
    CHECK(cover(session, space, key, space->kind == SPACE_COLUMNS, false, &image, err));
    if (space->kind == SPACE_ROWS && key.key.size > 0) {
        struct facet_slice annex = annex_of(&image->row, key.key);
        *value = annex.data == NULL ? annex : arena_copy(arena, annex);
        return FACET_OK;
    }
    if (image->guard.record.size == 0) {
        return FACET_OK;
    }
    if (space->kind == SPACE_ROWS) {
        *value = arena_copy(arena, image->guard.record);
        return FACET_OK;
    }
    struct stretch stretch =
        space->kind == SPACE_BLOBS ? (struct stretch){0} : stretch_of(image, space);
    size_t at = COUNT_BEFORE(stretch.cells, stretch.count, qualifier, key.key);
    if (at == stretch.count && !stretch.whole) {
        image->overruns += space->kind == SPACE_COLUMNS;
        return get_apart(session, space, key, image->guard.revision, arena, value, err);
    }
    if (at < stretch.count && slice_equal(stretch.cells[at].qualifier, key.key)) {
        *value = arena_copy(arena, stretch.cells[at].value);
    }
    return FACET_OK;
}
