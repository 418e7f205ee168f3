#include "profile/engine/hbase/spaces.h"

#include "base/memory.h"
#include "profile/engine/hbase/journal.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    LARGEST_BLOCK = 1024,
    RETRY_PAUSE_US = 50000,
};

void spaces_name(const struct hbase *hbase, struct engine_space *space)
{
    snprintf(space->rows_table.text, TABLE_NAME_BYTES, "%s:t%" PRIu64, hbase->name_space,
             space->home);
    snprintf(space->entries_table.text, TABLE_NAME_BYTES, "%s:t%" PRIu64 "_entries",
             hbase->name_space, space->home);
    snprintf(space->family, sizeof(space->family), "%c%" PRIu64,
             space->kind == SPACE_BLOBS ? 'b' : 'w', space->id);
    if (space->kind == SPACE_ROWS) {
        snprintf(space->family, sizeof(space->family), GUARD_FAMILY); /* Of the annex. */
    }
    struct buffer prefix = {0};
    codec_put_varint(&prefix, space->id);
    space->prefix = arena_copy(&space->arena, buffer_slice(&prefix));
    buffer_fini(&prefix);
}

enum facet_code spaces_open(struct engine *engine, uint64_t id, enum engine_layout layout,
                            bool create, struct engine_space **opened, struct facet_error *err)
{
    (void)err;
    struct engine_space *space = *opened = memory_zeroed(1, sizeof(*space));
    *space = (struct engine_space){.id = id, .layout = layout, .pending = create};
    pthread_mutex_init(&space->numbers_lock, NULL);
    if (id == META_SPACE_ID) {
        space->entries_table = hbase_of(engine)->meta;
        space->prefix = SLICE_EMPTY;
    }
    return FACET_OK;
}

void spaces_assign(struct engine *engine, struct engine_space *space,
                   const struct engine_space *rows, const struct facet_slice *splits,
                   size_t split_count)
{
    struct hbase *hbase = hbase_of(engine);
    space->home = rows->id;
    space->kind = space == rows                  ? SPACE_ROWS
                  : space->layout == ENGINE_FLAT ? SPACE_ENTRIES
                  : space->layout == ENGINE_BLOB ? SPACE_BLOBS
                                                 : SPACE_COLUMNS;
    spaces_name(hbase, space);
    space->journals = space == rows ? journals_new(space) : rows->journals;
    for (size_t i = 0; space->pending && i < split_count; i++) {
        struct facet_slice split = arena_copy(&space->arena, splits[i]);
        *ARENA_PUSH(&space->arena, space->splits, space->split_count) = split;
    }
    pthread_mutex_lock(&hbase->spaces_lock);
    space->next = hbase->spaces;
    hbase->spaces = space;
    pthread_mutex_unlock(&hbase->spaces_lock);
}

/* Other servers may be reading it still, so destroying is left to garbage_collect. */
void spaces_close(struct engine *engine, struct engine_space *space, bool destroy)
{
    (void)destroy;
    struct hbase *hbase = hbase_of(engine);
    pthread_mutex_lock(&hbase->spaces_lock);
    for (struct engine_space **link = &hbase->spaces; *link != NULL; link = &(*link)->next) {
        if (*link == space) {
            *link = space->next;
            break;
        }
    }
    pthread_mutex_unlock(&hbase->spaces_lock);
    if (space->kind == SPACE_ROWS) {
        journals_free(space->journals);
    }
    buffer_fini(&space->sweep_from);
    arena_fini(&space->arena);
    free(space);
}

bool spaces_is_open(struct hbase *hbase, uint64_t id)
{
    pthread_mutex_lock(&hbase->spaces_lock);
    const struct engine_space *space = hbase->spaces;
    while (space != NULL && space->id != id) {
        space = space->next;
    }
    pthread_mutex_unlock(&hbase->spaces_lock);
    return space != NULL;
}

/* Facet has applied the family's own threshold by the time a value reaches a blob space. */
static struct gateway_family family_of(const struct engine_space *space)
{
    return (struct gateway_family){space->family, .mob = space->kind == SPACE_BLOBS};
}

/* All are of one table. */
static enum facet_code create(struct hbase *hbase, struct engine_space *const *spaces, size_t count,
                              struct arena *arena, struct facet_error *err)
{
    const struct engine_space *rows = NULL;
    struct gateway_change *listings = ARENA_NEW(arena, struct gateway_change, count);
    struct gateway_family *families = ARENA_NEW(arena, struct gateway_family, count + 1);
    size_t family_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct engine_space *space = spaces[i];
        struct facet_slice listing =
            arena_join(arena, hbase_u64(arena, space->home), hbase_u64(arena, space->kind));
        listings[i] = (struct gateway_change){
            GATEWAY_PUT, SPACES_ROW, {SLICE(META_FAMILY), hbase_u64(arena, space->id), listing, 1}};
        rows = space->kind == SPACE_ROWS ? space : rows;
        if (space->layout != ENGINE_FLAT) {
            families[family_count++] = family_of(space);
        }
    }
    CHECK(gateway_write(hbase->background, hbase->meta.text, listings, count, true, err));
    if (rows == NULL) {
        for (size_t i = 0; i < family_count; i++) {
            CHECK(gateway_set_family(hbase->background, spaces[0]->rows_table.text, &families[i],
                                     err));
        }
        return FACET_OK;
    }
    families[family_count++] = (struct gateway_family){.name = GUARD_FAMILY};
    /* Ids are never used twice, so a table can exist only because a reply was lost. */
    enum facet_code rc = gateway_create_table(hbase->background, rows->rows_table.text, families,
                                              family_count, rows->splits, rows->split_count, err);
    CHECK(rc == FACET_EXISTS ? FACET_OK : rc);
    /* Only its delete marker stops a confirmation that arrives late from reviving an entry. */
    struct gateway_family entries = {.name = ENTRY_FAMILY, .keeps_deletes = true};
    rc = gateway_create_table(hbase->background, rows->entries_table.text, &entries, 1, NULL, 0,
                              err);
    return rc == FACET_EXISTS ? FACET_OK : rc;
}

/* They belong to the one schema change under way, which keeps them open. */
enum facet_code spaces_create_pending(struct hbase *hbase, struct facet_error *err)
{
    struct arena arena = {0};
    struct engine_space **pending = NULL;
    size_t count = 0;
    pthread_mutex_lock(&hbase->spaces_lock);
    for (struct engine_space *space = hbase->spaces; space != NULL; space = space->next) {
        if (space->pending) {
            *ARENA_PUSH(&arena, pending, count) = space;
            space->pending = false;
        }
    }
    pthread_mutex_unlock(&hbase->spaces_lock);
    enum facet_code rc = count == 0 ? FACET_OK : create(hbase, pending, count, &arena, err);
    arena_fini(&arena);
    return hbase_outcome(rc, err);
}

/* Blocks start small, so that servers which make few rows leave few gaps. A block whose reply was
 * lost is just such a gap. */
static enum facet_code take_block(struct hbase *hbase, struct engine_space *space,
                                  struct facet_error *err)
{
    uint64_t size = space->block_size == 0 || space->kind == SPACE_META ? 1 : space->block_size * 2;
    size = size < LARGEST_BLOCK ? size : LARGEST_BLOCK;
    uint64_t id = htobe64(space->home);
    struct gateway_column column = {SLICE(META_FAMILY), slice_make(&id, sizeof(id))};
    int64_t sum = 0, deadline_us = clock_steady_us() + hbase->engine.patience_us;
    enum facet_code rc = FACET_OK;
    while ((rc = gateway_increment(hbase->gateway, hbase->meta.text, NUMBERS_ROW, column,
                                   (int64_t)size, &sum, err)) != FACET_OK) {
        if (clock_steady_us() > deadline_us) {
            return hbase_outcome(rc, err);
        }
        usleep(RETRY_PAUSE_US);
    }
    space->last_number = (uint64_t)sum - size;
    space->numbers_left = space->block_size = size;
    return FACET_OK;
}

uint64_t spaces_numbers_taken(struct hbase *hbase, const struct engine_space *space)
{
    struct arena arena = {0};
    struct gateway_column column = {SLICE(META_FAMILY), hbase_u64(&arena, space->home)};
    struct gateway_get get = {NUMBERS_ROW, {.columns = &column, .column_count = 1}, 0};
    struct gateway_row row;
    enum facet_code rc = gateway_get(hbase->background, hbase->meta.text, &get, &arena, &row,
                                     &(struct facet_error){0});
    uint64_t taken = rc == FACET_OK && row.count > 0 ? hbase_read_u64(row.cells[0].value) : 0;
    arena_fini(&arena);
    return taken;
}

enum facet_code spaces_next_number(struct engine *engine, struct engine_space *space,
                                   uint64_t *number, struct facet_error *err)
{
    pthread_mutex_lock(&space->numbers_lock);
    enum facet_code rc =
        space->numbers_left > 0 ? FACET_OK : take_block(hbase_of(engine), space, err);
    if (rc == FACET_OK) {
        space->numbers_left--;
        *number = ++space->last_number;
    }
    pthread_mutex_unlock(&space->numbers_lock);
    return rc;
}
