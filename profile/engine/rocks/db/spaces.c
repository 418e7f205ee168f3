/* Opening and closing spaces, and the column families that they share.
 *
 * RocksDB rewrites a file that lists all column families whenever one is made or dropped, and
 * writers wait for that. So there are a few for each layout, made as they are first needed and
 * never dropped, and a space is a prefix of keys in one. A record in the registry says which:
 *
 *     u64 id -> layout | number of the column family | u64 ranged rows | u64 entries */
#include "base/clock.h"
#include "base/codec.h"
#include "base/error.h"
#include "base/memory.h"
#include "profile/engine/rocks/db/private.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REGISTRY_ID (INT64_MAX - 1)

/* Spaces take them in turn, so the families of a table share none until it has more than these.
 * Blob spaces have more, since they cannot be measured or compacted apart. */
static const struct {
    const char *name;
    unsigned count;
} pools[ROCKS_LAYOUTS] = {
    [ENGINE_FLAT] = {"flat", 4},     [ENGINE_WIDE] = {"wide", 4},       [ENGINE_BLOB] = {"blob", 8},
    [ENGINE_PACKED] = {"packed", 4}, [ENGINE_STREAMS] = {"streams", 1},
};

enum engine_layout rocks_layout_of(const char *column_family)
{
    enum engine_layout layout = ROCKS_LAYOUTS - 1;
    while (layout != ENGINE_FLAT &&
           !slice_starts_with(slice_of(column_family), slice_of(pools[layout].name))) {
        layout--;
    }
    return layout;
}

struct rocks_cf *rocks_add_cf(struct rocks *rocks, const char *name, enum engine_layout layout,
                              rocksdb_column_family_handle_t *handle)
{
    struct rocks_cf *cf = memory_zeroed(1, sizeof(*cf));
    *cf = (struct rocks_cf){handle, .layout = layout, .next = rocks->cfs};
    cf->deletes = layout == ENGINE_BLOB; /* Those before the start are unknown. */
    cf->compacted_us = clock_steady_us();
    snprintf(cf->name, sizeof(cf->name), "%s", name);
    cf->number = (unsigned)strtoul(name + strcspn(name, "0123456789"), NULL, 10);
    rocks->cfs = cf;
    if (strcmp(name, ROCKS_LOG_CF) == 0) {
        rocks->log.cf = cf;
    }
    return cf;
}

static struct rocks_cf *find_cf(const struct rocks *rocks, enum engine_layout layout,
                                unsigned number)
{
    struct rocks_cf *cf = rocks->cfs;
    while (cf != NULL && (cf == rocks->main || cf == rocks->log.cf || cf->layout != layout ||
                          cf->number != number)) {
        cf = cf->next;
    }
    return cf;
}

static enum facet_code create_cf(struct rocks *rocks, const char *name, enum engine_layout layout,
                                 struct rocks_cf **cf, struct facet_error *err)
{
    CHECK(rocks_probe_room(rocks, err));
    char *message = NULL;
    rocksdb_column_family_handle_t *handle =
        rocksdb_create_column_family(rocks->db, rocks->tuning.by_layout[layout], name, &message);
    /* It is made even if the list of options, which nothing reads, could not be written. */
    if (message != NULL && handle != NULL && strstr(message, "OPTIONS") != NULL) {
        rocksdb_free(message);
        message = NULL;
    }
    /* After these it keeps a half-made column family, on which a new manifest would abort. */
    bool half_made = message != NULL && (strstr(message, "While open directory") != NULL ||
                                         strstr(message, "While mkdir") != NULL);
    enum facet_code rc = rocks_outcome(message, err);
    if (half_made) {
        rocks_stop_writes(rocks, err);
    }
    *cf = rc == FACET_OK ? rocks_add_cf(rocks, name, layout, handle) : NULL;
    return rc;
}

/* The next in turn, unless a later one has no space. */
static enum facet_code choose_cf(struct rocks *rocks, enum engine_layout layout,
                                 struct rocks_cf **cf, struct facet_error *err)
{
    unsigned count = pools[layout].count, number = 0;
    for (unsigned i = 0; i <= count; i++) {
        number = (rocks->turns[layout] + i) % count;
        *cf = find_cf(rocks, layout, number);
        if (*cf == NULL || (*cf)->space_count == 0) {
            break;
        }
    }
    rocks->turns[layout] = number + 1;
    if (*cf != NULL) {
        return FACET_OK;
    }
    char name[16];
    snprintf(name, sizeof(name), "%s%u", pools[layout].name, number);
    return create_cf(rocks, name, layout, cf, err);
}

enum facet_code rocks_make_log_cf(struct rocks *rocks, struct facet_error *err)
{
    pthread_mutex_lock(&rocks->create_lock);
    enum facet_code rc = create_cf(rocks, ROCKS_LOG_CF, ENGINE_FLAT, &(struct rocks_cf *){0}, err);
    pthread_mutex_unlock(&rocks->create_lock);
    return rc;
}

/* No column family may be made during a backup. On a follower nothing else sees to that, and
 * waiting would hold up a primary that waits for it. So it shares one if it can. */
static enum facet_code choose_cf_beside_backups(struct rocks *rocks, enum engine_layout layout,
                                                struct rocks_cf **cf, struct facet_error *err)
{
    if (pthread_mutex_trylock(&rocks->ingest_lock) != 0) {
        if ((*cf = find_cf(rocks, layout, 0)) != NULL) {
            return FACET_OK;
        }
        pthread_mutex_lock(&rocks->ingest_lock);
    }
    pthread_mutex_lock(&rocks->create_lock);
    enum facet_code rc = choose_cf(rocks, layout, cf, err);
    pthread_mutex_unlock(&rocks->create_lock);
    pthread_mutex_unlock(&rocks->ingest_lock);
    return rc;
}

/* Streams differ only in their column family. */
static enum engine_layout layout_of_keys(enum engine_layout layout)
{
    return layout == ENGINE_STREAMS ? ENGINE_FLAT : layout;
}

static struct engine_space space_in(struct rocks_cf *cf, uint64_t id, enum engine_layout layout)
{
    return (struct engine_space){cf, id, layout_of_keys(layout), htobe64(id * 2),
                                 .prefix_size = sizeof(uint64_t)};
}

static int compare_ids(const void *left, const void *right)
{
    const struct engine_space *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

struct engine_space *rocks_add_space(struct rocks *rocks, struct engine_space content)
{
    struct engine_space *space =
        memory_zeroed(content.layout == ENGINE_PACKED ? 3 : 1, sizeof(*space));
    *space = content;
    space->owner = space;
    if (space->layout == ENGINE_PACKED) {
        content.layout = ENGINE_WIDE;
        content.owner = space;
        *(space->pages = space + 1) = content;
        content.prefix = htobe64(content.id * 2 + 1);
        *(space->large = space + 2) = content;
    }
    pthread_mutex_lock(&rocks->spaces_lock);
    space->serial = ++rocks->last_serial;
    space->cf->space_count++;
    space->next = rocks->spaces;
    rocks->spaces = space;
    memory_require(tsearch(space, &rocks->spaces_by_id, compare_ids));
    pthread_mutex_unlock(&rocks->spaces_lock);
    return space;
}

void rocks_remove_space(struct rocks *rocks, struct engine_space *space)
{
    pthread_mutex_lock(&rocks->spaces_lock);
    struct engine_space **link = &rocks->spaces;
    while (*link != space) {
        link = &(*link)->next;
    }
    *link = space->next;
    tdelete(space, &rocks->spaces_by_id, compare_ids);
    space->cf->space_count--;
    pthread_mutex_unlock(&rocks->spaces_lock);
    free(space);
}

void rocks_put_record(struct rocks *rocks, rocksdb_writebatch_t *batch, struct engine_space *space,
                      bool present)
{
    struct buffer record = {0};
    buffer_add(&record, rocks_prefix(&rocks->registry));
    codec_put_u64(&record, space->id);
    size_t key_size = record.size;
    buffer_add_byte(&record, space->cf->layout);
    buffer_add_byte(&record, space->cf->number);
    codec_put_u64(&record, space->saved_ranged_rows = space->ranged_rows);
    codec_put_u64(&record, (uint64_t)(space->saved_entries = space->entries));
    if (present) {
        rocksdb_writebatch_put_cf(batch, rocks->main->handle, record.data, key_size,
                                  record.data + key_size, record.size - key_size);
    } else {
        rocksdb_writebatch_delete_cf(batch, rocks->main->handle, record.data, key_size);
    }
    buffer_fini(&record);
}

enum facet_code rocks_save_record(struct rocks *rocks, struct engine_space *space, bool present,
                                  struct facet_error *err)
{
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    pthread_mutex_lock(&rocks->commit_lock);
    rocks_put_record(rocks, batch, space, present);
    char *message = rocks_append(rocks, batch);
    pthread_mutex_unlock(&rocks->commit_lock);
    rocksdb_writebatch_destroy(batch);
    return rocks_log_outcome(rocks, message, err);
}

/* Only a read-only store keeps what its logs held in memory, where nothing counts ranges. */
bool rocks_may_hold_ranges(struct rocks *rocks, const struct rocks_cf *cf)
{
    char *totals =
        rocksdb_property_value_cf(rocks->db, cf->handle, "rocksdb.aggregated-table-properties");
    bool none_in_files = totals != NULL && strstr(totals, "# range deletions=0;") != NULL;
    rocksdb_free(totals);
    return !none_in_files || rocks_property(rocks, cf, "rocksdb.num-entries-active-mem-table") > 0;
}

static enum facet_code load_space(struct rocks *rocks, const struct engine_entry *entry,
                                  struct facet_error *err)
{
    struct decoder key = {.rest = entry->row}, in = {.rest = entry->value};
    uint64_t id = decode_u64(&key);
    unsigned layout = decode_byte(&in), number = decode_byte(&in);
    struct engine_space space =
        space_in(id == META_SPACE_ID ? rocks->main : find_cf(rocks, layout, number), id, layout);
    space.ranged_rows = space.saved_ranged_rows = decode_u64(&in);
    space.entries = space.saved_entries = (int64_t)decode_u64(&in);
    if (!decode_done(&key) || !decode_done(&in) || layout >= ROCKS_LAYOUTS || space.cf == NULL) {
        return error_set(err, FACET_CORRUPT, "storage: the list of spaces is damaged");
    }
    if (space.ranged_rows != 0 && !rocks_may_hold_ranges(rocks, space.cf)) {
        space.ranged_rows = space.saved_ranged_rows = 0;
    }
    rocks->turns[layout] = id == META_SPACE_ID ? 0 : number + 1;
    rocks_add_space(rocks, space);
    return FACET_OK;
}

enum facet_code rocks_load_spaces(struct rocks *rocks, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    rocks->registry = space_in(rocks->main, REGISTRY_ID, ENGINE_FLAT);
    struct engine_snapshot *snapshot = rocks_snapshot_take(&rocks->engine);
    struct engine_cursor *cursor =
        rocks_cursor_open(&rocks->engine, snapshot, &rocks->registry, &(struct engine_range){0});
    for (struct engine_entry entry; rc == FACET_OK && rocks_cursor_next(cursor, &entry);) {
        rc = load_space(rocks, &entry, err);
    }
    enum facet_code closed = rocks_cursor_close(cursor, err);
    rocks_snapshot_release(&rocks->engine, snapshot);
    return closed == FACET_OK ? rc : closed;
}

enum facet_code rocks_create_space(struct rocks *rocks, uint64_t id, enum engine_layout layout,
                                   struct engine_space **created, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct engine_space space = space_in(rocks->main, id, layout);
    CHECK(rocks_admit_schema_change(rocks, err));
    bool following = rocks->log.first_spared != 0 && id != META_SPACE_ID;
    CHECK(following ? choose_cf_beside_backups(rocks, layout, &space.cf, err) : FACET_OK);
    pthread_mutex_lock(&rocks->create_lock);
    TRY(id == META_SPACE_ID || following ? FACET_OK : choose_cf(rocks, layout, &space.cf, err));
    TRY(rocks_save_record(rocks, &space, true, err));
    space.state = SPACE_OPEN;
    *created = rocks_add_space(rocks, space);
out:
    pthread_mutex_unlock(&rocks->create_lock);
    return rc;
}

struct engine_space *rocks_find_space(struct rocks *rocks, uint64_t id)
{
    struct engine_space **node =
        tfind(&(struct engine_space){.id = id}, &rocks->spaces_by_id, compare_ids);
    return node != NULL ? *node : NULL;
}

void rocks_put_making(struct buffer *steps, uint64_t id, enum engine_layout layout)
{
    const char byte = (char)layout;
    log_put_step(steps, &(struct log_step){LOG_MAKE_SPACE, id, .entry.row = {&byte, 1}});
}

static enum facet_code log_making(struct rocks *rocks, struct engine_space *space,
                                  struct facet_error *err)
{
    pthread_mutex_lock(&rocks->log.span_lock);
    bool logging = rocks->log.span.last.position != 0;
    pthread_mutex_unlock(&rocks->log.span_lock);
    if (!logging) {
        return FACET_OK;
    }
    struct buffer steps = {0};
    rocks_put_making(&steps, space->id, space->cf->layout);
    enum facet_code rc = rocks_write(
        rocks, &(struct rocks_commit){.log = rocks_log_own, .steps = buffer_slice(&steps)}, err);
    buffer_fini(&steps);
    if (rc != FACET_OK) {
        rocks_space_close(&rocks->engine, space, true);
    }
    return rc;
}

enum facet_code rocks_space_open(struct engine *engine, uint64_t id, enum engine_layout layout,
                                 bool create, struct engine_space **space, struct facet_error *err)
{
    struct rocks *rocks = rocks_of(engine);
    pthread_mutex_lock(&rocks->spaces_lock);
    struct engine_space *found = rocks_find_space(rocks, id);
    bool dropped = found != NULL && found->state == SPACE_DROPPED;
    /* A store that awaits its upgrade has nothing packed. */
    bool fits =
        found != NULL && !dropped &&
        (found->layout == layout_of_keys(layout) ||
         (found->prefix_size == 0 && layout == ENGINE_PACKED && found->layout == ENGINE_WIDE));
    if (fits) {
        found->state = SPACE_OPEN;
        *space = found;
    }
    pthread_mutex_unlock(&rocks->spaces_lock);
    if (fits) {
        return FACET_OK;
    }
    if (!create || engine->read_only || (found != NULL && !dropped)) {
        return error_set(err, FACET_CORRUPT, "storage: space %" PRIu64 " is missing", id);
    }
    /* The id of a space whose schema change was lost in a crash comes again. */
    CHECK(dropped ? rocks_purge_all(rocks, err) : FACET_OK);
    CHECK(rocks_create_space(rocks, id, layout, space, err));
    return log_making(rocks, *space, err);
}

void rocks_space_close(struct engine *engine, struct engine_space *space, bool destroy)
{
    pthread_mutex_lock(&rocks_of(engine)->spaces_lock);
    space->state = destroy && !engine->read_only ? SPACE_DROPPED : SPACE_CLOSED;
    pthread_mutex_unlock(&rocks_of(engine)->spaces_lock);
}

bool rocks_space_is_unused(const struct rocks *rocks, const struct engine_space *space)
{
    uint64_t first_spared = rocks->log.first_spared;
    return space->state == SPACE_CLOSED && (first_spared == 0 || space->id < first_spared);
}

void rocks_destroy_unopened(struct engine *engine)
{
    struct rocks *rocks = rocks_of(engine);
    if (engine->read_only) {
        return;
    }
    unlinkat(rocks->lock, ROCKS_SCRATCH_FILE, 0);
    pthread_mutex_lock(&rocks->spaces_lock);
    for (struct engine_space *space = rocks->spaces; space != NULL; space = space->next) {
        space->state = rocks_space_is_unused(rocks, space) ? SPACE_DROPPED : space->state;
    }
    pthread_mutex_unlock(&rocks->spaces_lock);
}
