/* Commits, syncs and bulk loads. */
#include "base/error.h"
#include "base/memory.h"
#include "profile/engine/rocks/rows/pages.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DELETES_A_RANGE = 1000, /* A guess. */
    ENTRIES_A_COMMIT = 512,
    MOST_REUSED_BYTES = 1024 * 1024,
    ENTRIES_PRECISION = 1024 /* After a crash, a count of entries is off by one in this many. */
};

static void count_bytes(struct engine_space *space, size_t bytes)
{
    atomic_fetch_add_explicit(&space->owner->unflushed_bytes, bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&space->cf->unflushed_bytes, bytes, memory_order_relaxed);
}

bool rocks_takes_write(const struct engine_write *write)
{
    return write->action != ENGINE_DELETE_RANGE || write->space->cf->layout != ENGINE_STREAMS ||
           write->entry.row.size <= ENGINE_STREAM_NAME_BYTES;
}

static void add_write(rocksdb_writebatch_t *batch, const struct engine_write *write,
                      struct buffer *keys)
{
    const struct engine_entry *entry = &write->entry;
    rocksdb_column_family_handle_t *handle = write->space->cf->handle;
    keys->size = 0;
    rocks_put_key(keys, write->space, (struct engine_key){entry->row, entry->key});
    size_t size = keys->size;
    count_bytes(write->space, size + entry->value.size);
    if (write->space->layout == ENGINE_FLAT) {
        write->space->entries += write->action == ENGINE_PUT ? 1 : -1;
    }
    if (write->action != ENGINE_PUT) {
        write->space->cf->deletes += write->action == ENGINE_DELETE ? 1 : DELETES_A_RANGE;
    }
    switch (write->action) {
    case ENGINE_PUT:
        rocksdb_writebatch_put_cf(batch, handle, keys->data, size,
                                  entry->value.size > 0 ? entry->value.data : "",
                                  entry->value.size);
        break;
    case ENGINE_DELETE:
        rocksdb_writebatch_delete_cf(batch, handle, keys->data, size);
        break;
    case ENGINE_DELETE_RANGE:
        assert(rocks_takes_write(write));
        write->space->ranged_rows |= rocks_row_bit(write->space, entry->row);
        rocks_put_key(keys, write->space,
                      write->space->layout == ENGINE_FLAT
                          ? (struct engine_key){.row = entry->value}
                          : (struct engine_key){entry->row, entry->value});
        rocksdb_writebatch_delete_range_cf(batch, handle, keys->data, size, keys->data + size,
                                           keys->size - size);
        break;
    case ENGINE_PUT_LABEL: /* It has become part of a page. */
    case ENGINE_NOTE:
        abort();
    }
}

/* A memtable takes a key far faster just after its neighbour. Sorting also shows which writes a
 * later one replaces. A range must keep its turn, so a commit that has one is left as it is. */
static void add_writes(rocksdb_writebatch_t *batch, const struct engine_write *writes, size_t count)
{
    struct buffer keys = {0};
    const struct engine_write **order = memory_zeroed(count + 1, sizeof(*order));
    bool sorting = true;
    size_t stored = 0;
    for (size_t i = 0; i < count; i++) {
        order[stored] = &writes[i];
        stored += writes[i].action != ENGINE_NOTE;
        sorting = sorting && writes[i].action != ENGINE_DELETE_RANGE;
    }
    count = sorting ? rocks_sort_writes(order, stored) : stored;
    for (size_t i = 0; i < count; i++) {
        add_write(batch, order[i], &keys);
    }
    free(order);
    buffer_fini(&keys);
}

static bool record_is_stale(const struct engine_space *space)
{
    return space->ranged_rows != space->saved_ranged_rows ||
           llabs(space->entries - space->saved_entries) >
               llabs(space->saved_entries) / ENTRIES_PRECISION;
}

/* Whether a commit that failed has left a trace is RocksDB's to say, so its rows are forgotten. */
static void update_rows(struct rocks *rocks, const struct engine_write *writes, size_t count,
                        bool failed)
{
    rocks->last_commit++;
    for (const struct engine_write *write = writes; count-- > 0; write++) {
        const struct engine_space *owner = write->space->owner;
        if ((owner->cached_from != 0 && write->action != ENGINE_NOTE) ||
            (owner->pages == write->space && slice_equal(write->entry.key, PAGE_ROOT))) {
            struct facet_slice page =
                write->action == ENGINE_PUT ? write->entry.value : SLICE_EMPTY;
            row_cache_apply(rocks->tuning.rows,
                            (struct row_cache_key){owner->serial, write->entry.row},
                            rocks->last_commit, failed ? NULL : &page);
        }
    }
    rocks_balance_caches(&rocks->tuning);
}

/* A new batch grows by copying, into memory that the kernel must first clear. */
static void keep_for_reuse(struct rocks *rocks, rocksdb_writebatch_t *batch)
{
    size_t size = 0;
    rocksdb_writebatch_data(batch, &size);
    if (size <= MOST_REUSED_BYTES) {
        rocksdb_writebatch_clear(batch);
        batch = atomic_exchange(&rocks->spare_batch, batch);
    }
    if (batch != NULL) {
        rocksdb_writebatch_destroy(batch);
    }
}

/* Under the commit lock. Returns RocksDB's message. */
static char *write_locked(struct rocks *rocks, rocksdb_writebatch_t *batch,
                          const struct rocks_commit *commit, const struct rocks_log_span *span)
{
    const struct engine_write *writes = commit->writes;
    for (size_t i = 0; i < commit->count; i++) {
        if (record_is_stale(writes[i].space)) {
            rocks_put_record(rocks, batch, writes[i].space, true);
        }
    }
    char *message = rocks_append(rocks, batch);
    update_rows(rocks, writes, commit->count, message != NULL);
    for (size_t i = 0; message != NULL && i < commit->count; i++) {
        writes[i].space->saved_ranged_rows = 0;
    }
    if (message == NULL && (span->last.position != 0 || rocks->log.span.last.position != 0)) {
        pthread_mutex_lock(&rocks->log.span_lock);
        rocks->log.span = *span;
        pthread_mutex_unlock(&rocks->log.span_lock);
    }
    return message;
}

enum facet_code rocks_write(struct rocks *rocks, const struct rocks_commit *commit,
                            struct facet_error *err)
{
    rocksdb_writebatch_t *batch = atomic_exchange(&rocks->spare_batch, NULL);
    batch = batch != NULL ? batch : rocksdb_writebatch_create();
    add_writes(batch, commit->writes, commit->count);
    pthread_mutex_lock(&rocks->commit_lock);
    struct rocks_log_span span = rocks->log.span;
    enum facet_code rc = commit->log(rocks, batch, commit, &span, err);
    char *message = rc == FACET_OK ? write_locked(rocks, batch, commit, &span) : NULL;
    pthread_mutex_unlock(&rocks->commit_lock);
    keep_for_reuse(rocks, batch);
    return rc == FACET_OK ? rocks_log_outcome(rocks, message, err) : rc;
}

static enum facet_code write_batch(struct rocks *rocks, const struct engine_write *writes,
                                   size_t count, struct facet_error *err)
{
    return rocks_write(rocks, &(struct rocks_commit){writes, count, .log = rocks_log_own}, err);
}

static enum facet_code prepare_and_write(struct rocks *rocks, const struct engine_write *writes,
                                         size_t count, struct facet_error *err)
{
    struct engine *engine = &rocks->engine;
    struct arena arena = {0};
    struct engine_write *prepared = (struct engine_write *)writes; /* They are left as they are. */
    pthread_mutex_lock(&rocks->prepare_lock);
    struct engine_snapshot *latest = rocks_snapshot_take(engine);
    enum facet_code rc =
        rocks_prepare(engine, rocks_begin(engine, latest, &arena), &arena, &prepared, &count, err);
    rocks_snapshot_release(engine, latest);
    rc = rc == FACET_OK ? write_batch(rocks, prepared, count, err) : rc;
    pthread_mutex_unlock(&rocks->prepare_lock);
    arena_fini(&arena);
    return rc;
}

enum facet_code rocks_commit(struct engine *engine, const struct engine_write *writes, size_t count,
                             struct facet_error *err)
{
    struct rocks *rocks = rocks_of(engine);
    bool of_schema = count > 0, prepared = true;
    for (size_t i = 0; i < count; i++) {
        of_schema = of_schema && writes[i].space->id == META_SPACE_ID;
        prepared = prepared && writes[i].space->layout != ENGINE_PACKED;
    }
    CHECK((of_schema ? rocks_admit_schema_change : rocks_admit_write)(rocks, err));
    return (prepared ? write_batch : prepare_and_write)(rocks, writes, count, err);
}

static enum facet_code write_synced(struct rocks *rocks, struct facet_error *err)
{
    char *message = NULL;
    rocksdb_writebatch_t *empty = rocksdb_writebatch_create();
    rocksdb_writeoptions_t *synced = rocksdb_writeoptions_create();
    rocksdb_writeoptions_set_sync(synced, 1);
    rocksdb_write(rocks->db, synced, empty, &message);
    rocksdb_writeoptions_destroy(synced);
    rocksdb_writebatch_destroy(empty);
    return rocks_log_outcome(rocks, message, err);
}

static enum facet_code sync_in_turn(struct rocks *rocks,
                                    enum facet_code (*how)(struct rocks *, struct facet_error *),
                                    struct facet_error *err)
{
    pthread_mutex_lock(&rocks->sync_lock);
    enum facet_code rc = engine_check_not_failed(&rocks->engine, err);
    rc = rc == FACET_OK ? how(rocks, err) : rc;
    pthread_mutex_unlock(&rocks->sync_lock);
    return rc;
}

/* Slower than a plain sync, since commits wait. But it first asks whether RocksDB has stopped. */
enum facet_code rocks_sync_by_writing(struct rocks *rocks, struct facet_error *err)
{
    return sync_in_turn(rocks, write_synced, err);
}

enum facet_code rocks_sync(struct engine *engine, struct facet_error *err)
{
    /* Debian's RocksDB aborts when asked to sync a log on which anything has failed. */
    struct rocks *rocks = rocks_of(engine);
    uint64_t failures = rocks_background_failures(rocks);
    if (failures != rocks->failures_survived) {
        CHECK(rocks_sync_by_writing(rocks, err));
        rocks->failures_survived = failures;
        return FACET_OK;
    }
    return sync_in_turn(rocks, rocks_sync_plainly, err);
}

static char *write_table_file(const struct rocks *rocks, const struct engine_space *space,
                              const char *path, const struct engine_entry *entries, size_t count)
{
    char *message = NULL;
    rocksdb_envoptions_t *file_options = rocksdb_envoptions_create();
    rocksdb_sstfilewriter_t *writer =
        rocksdb_sstfilewriter_create(file_options, rocks->tuning.by_layout[ENGINE_FLAT]);
    rocksdb_sstfilewriter_open(writer, path, &message);
    struct buffer key = {0};
    for (size_t i = 0; message == NULL && i < count; i++) {
        key.size = 0;
        rocks_put_key(&key, space, (struct engine_key){.row = entries[i].row});
        rocksdb_sstfilewriter_put(writer, key.data, key.size, entries[i].value.data,
                                  entries[i].value.size, &message);
    }
    buffer_fini(&key);
    if (message == NULL) {
        rocksdb_sstfilewriter_finish(writer, &message);
    }
    rocksdb_sstfilewriter_destroy(writer);
    rocksdb_envoptions_destroy(file_options);
    return message;
}

static enum facet_code commit_entries(struct rocks *rocks, struct engine_space *space,
                                      const struct engine_entry *entries, size_t count,
                                      struct facet_error *err)
{
    struct engine_write writes[ENTRIES_A_COMMIT];
    for (size_t done = 0; done < count;) {
        size_t taken = 0;
        while (taken < ENTRIES_A_COMMIT && done < count) {
            writes[taken++] = (struct engine_write){ENGINE_PUT, space, entries[done++]};
        }
        CHECK(rocks_commit(&rocks->engine, writes, taken, err));
    }
    return rocks_sync_by_writing(rocks, err);
}

enum facet_code rocks_ingest(struct engine *engine, struct engine_space *space,
                             const struct engine_entry *entries, size_t count,
                             struct facet_error *err)
{
    if (count == 0) {
        return FACET_OK;
    }
    struct rocks *rocks = rocks_of(engine);
    CHECK(rocks_admit_write(rocks, err));
    pthread_mutex_lock(&rocks->ingest_lock);
    if (engine->log->extent(engine).last.position != 0) {
        /* A file could not be added in one step with its records. */
        pthread_mutex_unlock(&rocks->ingest_lock);
        return commit_entries(rocks, space, entries, count, err);
    }
    struct buffer scratch = {0};
    buffer_format(&scratch, "%s/" ROCKS_SCRATCH_FILE, rocks->directory);
    const char *path = buffer_text(&scratch);
    unlink(path); /* After a crash it may be a second link to a live file. */
    char *message = write_table_file(rocks, space, path, entries, count);
    bool was_stopped = rocks_was_stopped(rocks);
    if (message == NULL && !was_stopped) {
        rocksdb_ingestexternalfileoptions_t *options = rocksdb_ingestexternalfileoptions_create();
        rocksdb_ingestexternalfileoptions_set_move_files(options, 1);
        rocksdb_ingest_external_file_cf(rocks->db, space->cf->handle, &path, 1, options, &message);
        rocksdb_ingestexternalfileoptions_destroy(options);
        rocks->ingest_failed = message != NULL;
        space->entries += message == NULL ? (int64_t)count : 0;
    }
    unlink(path);
    pthread_mutex_unlock(&rocks->ingest_lock);
    buffer_fini(&scratch);
    CHECK(rocks_outcome(message, err));
    return was_stopped ? commit_entries(rocks, space, entries, count, err) : FACET_OK;
}
