/* What the files of the RocksDB engine share. */
#ifndef PROFILE_ENGINE_ROCKS_DB_PRIVATE_H
#define PROFILE_ENGINE_ROCKS_DB_PRIVATE_H

#include "base/buffer.h"
#include "profile/engine/log.h"
#include "profile/engine/rocks/db/row_cache.h"
#include "profile/engine/rocks/rocks.h"

#include <pthread.h>
#include <rocksdb/c.h>

#define ROCKS_SCRATCH_FILE "loading.sst"
#define ROCKS_LOG_MARK ".needed"
#define ROCKS_LOG_CF "log"
#define ROCKS_LOG_ID (INT64_MAX - 2) /* In place of a space's id. */
#define ROCKS_DISK_FULL "the disk is full"

enum {
    /* The manifest names each file's first and last key, and only a new one forgets the files that
     * have gone. RocksDB begins one only past this size, so it is small enough to reach at will. */
    ROCKS_MANIFEST_BYTES = 256 * 1024,
    ROCKS_KEEP_BOTTOM = 0,        /* kSkip */
    ROCKS_REWRITE_BOTTOM = 2,     /* kForce */
    ROCKS_REWRITE_OLD_BOTTOM = 3, /* kForceOptimized */
    ROCKS_SLOW_STRETCHES = 16,
    ROCKS_PURGED_AT_ONCE = 32,
    ROCKS_LAYOUTS = ENGINE_STREAMS + 1,
};

/* A column family. It lasts until the engine is closed. */
struct rocks_cf {
    rocksdb_column_family_handle_t *handle;
    enum engine_layout layout;
    char name[24];
    unsigned number; /* That ends its name. */
    bool collecting; /* Compactions move its oldest blobs. Under the blob lock. */
    _Atomic size_t space_count;
    _Atomic uint64_t unflushed_bytes; /* The sum of its spaces'. */
    _Atomic uint64_t deletes;         /* That tombstones.c has not dealt with. */
    _Atomic uint64_t deletes_seen;    /* By its last look. */
    _Atomic int64_t compacted_us;     /* By it, if it holds blobs. */
    struct rocks_cf *next;
};

struct engine_space {
    struct rocks_cf *cf;
    uint64_t id;
    enum engine_layout layout;
    uint64_t prefix; /* The bytes that start its keys. */
    size_t prefix_size;
    uint64_t serial;                    /* Names it in the row cache, since an id may come again. */
    struct engine_space *pages, *large; /* Hold a packed space. */
    struct engine_space *owner;         /* That space, or else itself. */
    enum {
        SPACE_CLOSED,
        SPACE_OPEN,
        SPACE_DROPPED,
    } state;

    _Atomic uint64_t ranged_rows; /* The rocks_row_bit of each row that may have a deleted range. */
    _Atomic int64_t entries;      /* Of a flat space: its puts less its deletes. */
    uint64_t saved_ranged_rows;   /* What the registry has of those two. Under the commit lock. */
    int64_t saved_entries;
    _Atomic uint64_t unflushed_bytes;
    _Atomic uint64_t cached_from; /* Unless 0, the first commit that tells the row cache of it. */
    struct engine_space *next;
};

struct engine_snapshot {
    const rocksdb_snapshot_t *snapshot;
    rocksdb_readoptions_t *point_reads;
    uint64_t commit;
    struct page_memo *memo; /* Of a transaction. */
};

struct rocks_tuning {
    rocksdb_cache_t *cache;
    struct row_cache *rows;
    size_t cache_bytes;        /* For both. */
    _Atomic size_t lent_bytes; /* By the blocks to the rows. */
    size_t prefix_size;        /* Of spaces. */
    rocksdb_options_t *by_layout[ROCKS_LAYOUTS];
    rocksdb_compactionfilter_t *filter;
    /* The ids of dropped spaces whose keys compactions leave out, up to the first 0. */
    _Atomic uint64_t purging[ROCKS_PURGED_AT_ONCE];
    _Atomic uint64_t log_kept_from; /* They leave out the log's records before this too. */
};

/* The keys of a column family from `low` to `high`. */
struct rocks_bounds {
    struct buffer low, high;
};

/* Where cursors of one space have lost time, and the last such step's keys. */
struct slow_stretch {
    struct rocks_cf *cf;
    uint64_t prefix;
    int64_t lost_us;
    struct rocks_bounds bounds;
};

/* What the log of commits keeps. An offset counts the bytes of all earlier records. */
struct rocks_log_span {
    uint64_t first, first_offset, end_offset;
    struct log_mark last;
};

struct rocks_commit_log {
    struct rocks_cf *_Atomic cf; /* Made when first needed. */
    pthread_mutex_t span_lock;   /* The span changes under this and the commit lock. */
    struct rocks_log_span span;
    struct clock clock; /* Under the commit lock, as is the next. */
    struct buffer scratch;
    _Atomic uint64_t first_spared;
    /* Shared by those who use spaces without opening them. A purge waits for them. */
    pthread_rwlock_t spaces_in_use;
    int confirmed_file;
};

struct rocks {
    struct engine engine;
    rocksdb_t *db;
    struct rocks_tuning tuning;
    rocksdb_writeoptions_t *unsynced;
    rocksdb_writebatch_t *_Atomic spare_batch;
    struct rocks_cf *main; /* RocksDB's default one: the registry and the tables' definitions. */
    struct engine_space registry;
    char *directory;
    int lock;
    _Atomic uint64_t failures_survived; /* Background failures, at the last good sync. */
    _Atomic bool stopping_writes;
    struct facet_error write_failure; /* Written by whoever set the flag. */
    /* One sync at a time, with its outcome. A failed append waits for the second lock alone, since
     * a sync by writing may be queued behind it. */
    pthread_mutex_t sync_lock, plain_sync_lock;
    _Atomic int append_failure; /* Its errno. */

    pthread_mutex_t commit_lock; /* Makes a commit, its cached rows and its number one step. */
    uint64_t last_commit;
    pthread_mutex_t create_lock; /* Guards changes of the next two. */
    struct rocks_cf *_Atomic cfs;
    unsigned turns[ROCKS_LAYOUTS];
    pthread_mutex_t spaces_lock; /* Guards the list, and their states. */
    struct engine_space *spaces;
    void *spaces_by_id; /* A search tree of the same. */
    uint64_t last_serial;
    pthread_mutex_t prepare_lock; /* Of commits that come unprepared. */
    pthread_mutex_t purge_lock;
    pthread_mutex_t ingest_lock; /* Guards the scratch file; checkpoints and scrubs too. */
    _Atomic bool ingest_failed;
    pthread_mutex_t blob_lock; /* Guards the options that a compaction of blobs changes. */
    pthread_mutex_t slow_lock; /* Guards the next. */
    struct slow_stretch slow[ROCKS_SLOW_STRETCHES];
    _Atomic int64_t rests_until_us;
    struct rocks_commit_log log;
};

static inline struct rocks *rocks_of(struct engine *engine)
{
    return (struct rocks *)engine;
}

static inline struct facet_slice rocks_prefix(const struct engine_space *space)
{
    return slice_make(&space->prefix, space->prefix_size);
}

/* spaces.c */
enum engine_layout rocks_layout_of(const char *column_family);
struct rocks_cf *rocks_add_cf(struct rocks *rocks, const char *name, enum engine_layout layout,
                              rocksdb_column_family_handle_t *handle);
struct engine_space *rocks_add_space(struct rocks *rocks, struct engine_space content);
/* Frees the space too. */
void rocks_remove_space(struct rocks *rocks, struct engine_space *space);
/* Under the spaces lock; NULL if there is none. */
struct engine_space *rocks_find_space(struct rocks *rocks, uint64_t id);
/* It is open, and in no record of the log. */
enum facet_code rocks_create_space(struct rocks *rocks, uint64_t id, enum engine_layout layout,
                                   struct engine_space **created, struct facet_error *err);
void rocks_put_making(struct buffer *steps, uint64_t id, enum engine_layout layout);
/* Whether nobody has it open, and no schema that is yet to come may want it. */
bool rocks_space_is_unused(const struct rocks *rocks, const struct engine_space *space);
enum facet_code rocks_make_log_cf(struct rocks *rocks, struct facet_error *err);
bool rocks_may_hold_ranges(struct rocks *rocks, const struct rocks_cf *cf);
enum facet_code rocks_load_spaces(struct rocks *rocks, struct facet_error *err);
/* Writes or deletes a space's record in the registry. The first needs the commit lock. */
void rocks_put_record(struct rocks *rocks, rocksdb_writebatch_t *batch, struct engine_space *space,
                      bool present);
enum facet_code rocks_save_record(struct rocks *rocks, struct engine_space *space, bool present,
                                  struct facet_error *err);
enum facet_code rocks_space_open(struct engine *engine, uint64_t id, enum engine_layout layout,
                                 bool create, struct engine_space **space, struct facet_error *err);
void rocks_space_close(struct engine *engine, struct engine_space *space, bool destroy);
void rocks_destroy_unopened(struct engine *engine);

/* purge.c: removes the spaces that are dropped or have no user. The first leaves for later what it
 * would have to wait for. */
enum facet_code rocks_purge(struct rocks *rocks, struct facet_error *err);
enum facet_code rocks_purge_all(struct rocks *rocks, struct facet_error *err);

/* faults.c */
/* FACET_OK for NULL; otherwise translates RocksDB's message and frees it. */
enum facet_code rocks_outcome(char *message, struct facet_error *err);
bool rocks_is_disk_full(const struct facet_error *err);
enum facet_code rocks_check_room(struct rocks *rocks, uint64_t mebibytes, struct facet_error *err);
/* Fills in the error for that errno. */
enum facet_code rocks_fail_to_write(const char *what, int failure, struct facet_error *err);
/* Before opening for writes or making a column family, which must write to the manifest. */
enum facet_code rocks_probe_room(struct rocks *rocks, struct facet_error *err);
/* Before whatever adds to the store. */
enum facet_code rocks_admit_write(struct rocks *rocks, struct facet_error *err);
/* It may use most of the room that other writes leave, so that a table can be dropped for more. */
enum facet_code rocks_admit_schema_change(struct rocks *rocks, struct facet_error *err);
/* For good. Adds that to the message. */
void rocks_stop_writes(struct rocks *rocks, struct facet_error *err);
/* As rocks_outcome, for a call that may have touched the write-ahead log. */
enum facet_code rocks_log_outcome(struct rocks *rocks, char *message, struct facet_error *err);
/* How often a flush or a compaction has failed. */
uint64_t rocks_background_failures(struct rocks *rocks);

/* Whether RocksDB may have stopped and resumed, as after a full disk. Version 7.8 then half
 * believes that it is still stopped: a flush returns before its end, and an ingest aborts the
 * process. */
bool rocks_was_stopped(struct rocks *rocks);

/* failed_sync.c: the errno that RocksDB is given for a sync's ENOSPC. */
extern const int rocks_sync_without_space;

/* failed_append.c: RocksDB's unsynced write, which returns its message, and its sync, which needs
 * the sync lock. */
char *rocks_append(struct rocks *rocks, rocksdb_writebatch_t *batch);
enum facet_code rocks_sync_plainly(struct rocks *rocks, struct facet_error *err);

/* log_marks.c */
struct rocks_log {
    uint64_t number;
    bool present, marked;
};

/* The write-ahead logs of a data directory, and those of which only a mark is left; ascending. */
enum facet_code rocks_list_logs(const char *directory, struct arena *arena, struct rocks_log **logs,
                                size_t *count, struct facet_error *err);
/* Makes durable what a crash left in the logs. Opening for writes does that by itself. */
enum facet_code rocks_sync_old_logs(const char *directory, struct facet_error *err);
/* Brings the marks up to date. */
enum facet_code rocks_mark_logs(struct rocks *rocks, struct facet_error *err);

/* tuning.c */
enum facet_code rocks_tuning_init(struct rocks_tuning *tuning, size_t memory_bytes,
                                  size_t prefix_size, struct facet_error *err);
void rocks_tuning_fini(struct rocks_tuning *tuning);
/* After the row cache may have grown. */
void rocks_balance_caches(struct rocks_tuning *tuning);

/* read.c */
/* One of 64, by the row's hash. In a flat space, where a range spans rows, all of them. */
uint64_t rocks_row_bit(const struct engine_space *space, struct facet_slice row);
void rocks_put_key(struct buffer *out, const struct engine_space *space, struct engine_key key);
struct engine_snapshot *rocks_snapshot_take(struct engine *engine);
void rocks_snapshot_release(struct engine *engine, struct engine_snapshot *snapshot);
enum facet_code rocks_get(struct engine *engine, struct engine_snapshot *snapshot,
                          struct engine_space *space, struct engine_key key, struct arena *arena,
                          struct facet_slice *value, struct facet_error *err);
/* For an iterator, which ignores deleted ranges. The caller destroys them. */
rocksdb_readoptions_t *rocks_iterator_options(const struct engine_snapshot *snapshot);
bool rocks_iterator_failed(const rocksdb_iterator_t *iterator);
void rocks_cache_rows(struct engine *engine, struct engine_space *space);
struct engine_cursor *rocks_cursor_open(struct engine *engine, struct engine_snapshot *snapshot,
                                        struct engine_space *space,
                                        const struct engine_range *range);
void rocks_cursor_seek(struct engine_cursor *cursor, struct engine_key key);
bool rocks_cursor_next(struct engine_cursor *cursor, struct engine_entry *entry);
enum facet_code rocks_cursor_close(struct engine_cursor *cursor, struct facet_error *err);

/* pages.c, page_cursor.c and page_write.c: the same for packed spaces. */
struct engine_snapshot *rocks_begin(struct engine *engine, struct engine_snapshot *snapshot,
                                    struct arena *arena);
enum facet_code rocks_get_packed(struct rocks *rocks, struct engine_snapshot *snapshot,
                                 struct engine_space *space, struct engine_key key,
                                 struct arena *arena, struct facet_slice *value,
                                 struct facet_error *err);
enum facet_code rocks_get_label(struct engine *engine, struct engine_snapshot *snapshot,
                                struct engine_space *space, struct facet_slice row,
                                struct arena *arena, struct facet_slice *label,
                                struct facet_error *err);
struct page_cursor *page_cursor_open(struct rocks *rocks, struct engine_snapshot *snapshot,
                                     struct engine_space *space, const struct engine_range *range);
void page_cursor_seek(struct page_cursor *cursor, struct engine_key key);
bool page_cursor_next(struct page_cursor *cursor, struct engine_entry *entry);
enum facet_code page_cursor_close(struct page_cursor *cursor, struct facet_error *err);
enum facet_code rocks_prepare(struct engine *engine, struct engine_snapshot *snapshot,
                              struct arena *arena, struct engine_write **writes, size_t *count,
                              struct facet_error *err);

/* preload.c */
void rocks_preload(struct engine *engine, struct engine_snapshot *snapshot,
                   struct engine_space *space, const struct facet_slice *rows, size_t count);

/* sort.c: by space, row and key, keeping the last write of each. Returns how many are left. */
size_t rocks_sort_writes(const struct engine_write **writes, size_t count);

/* write.c */
struct rocks_commit {
    const struct engine_write *writes; /* None is to a packed space. */
    size_t count;
    /* Under the commit lock: adds to the batch what goes into the log, and moves `span` to match.
     */
    enum facet_code (*log)(struct rocks *rocks, rocksdb_writebatch_t *batch,
                           const struct rocks_commit *commit, struct rocks_log_span *span,
                           struct facet_error *err);
    const void *context;
    struct facet_slice steps; /* For its record, before those of the writes. */
};

enum facet_code rocks_write(struct rocks *rocks, const struct rocks_commit *commit,
                            struct facet_error *err);
/* False for a range that ENGINE_STREAMS forbids, which would damage a memtable. */
bool rocks_takes_write(const struct engine_write *write);

enum facet_code rocks_commit(struct engine *engine, const struct engine_write *writes, size_t count,
                             struct facet_error *err);
enum facet_code rocks_sync(struct engine *engine, struct facet_error *err);
enum facet_code rocks_sync_by_writing(struct rocks *rocks, struct facet_error *err);
enum facet_code rocks_ingest(struct engine *engine, struct engine_space *space,
                             const struct engine_entry *entries, size_t count,
                             struct facet_error *err);

/* log_tail.c */
struct rocks_log_key {
    uint64_t prefix, position;
};

struct rocks_log_entry {
    uint64_t position, offset;
    struct facet_slice record;
};

struct rocks_log_key rocks_log_key(uint64_t position);
struct log_step rocks_step_of(const struct engine_write *write);
/* A commit's `log`, for the store's own commits. The next three are parts of others. */
enum facet_code rocks_log_own(struct rocks *rocks, rocksdb_writebatch_t *batch,
                              const struct rocks_commit *commit, struct rocks_log_span *span,
                              struct facet_error *err);
void rocks_log_steps(struct rocks *rocks, rocksdb_writebatch_t *batch, struct log_mark mark,
                     const struct rocks_commit *commit, struct rocks_log_span *span);
void rocks_put_log_record(struct rocks *rocks, rocksdb_writebatch_t *batch, struct log_mark mark,
                          struct facet_slice record, struct rocks_log_span *span);
void rocks_put_log_start(struct rocks *rocks, rocksdb_writebatch_t *batch,
                         const struct rocks_log_span *span);
rocksdb_iterator_t *rocks_log_iterator(struct rocks *rocks);
bool rocks_log_entry(const rocksdb_iterator_t *iterator, struct rocks_log_entry *entry);
enum facet_code rocks_close_log_iterator(rocksdb_iterator_t *iterator, struct facet_error *err);
enum facet_code rocks_load_log(struct rocks *rocks, struct facet_error *err);

/* log/log.c */
extern const struct engine_log rocks_log_operations;

/* upkeep.c */
struct rocks_bounds rocks_bounds_of(const struct engine_space *space);
void rocks_bounds_fini(struct rocks_bounds *bounds);
/* Takes in the files below level 0 that overlap the bounds. False if there is none. */
bool rocks_widen_to_files(struct rocks *rocks, const struct rocks_cf *cf,
                          struct rocks_bounds *bounds);
/* Widens the bounds, unless they are empty and so mean all. `bottom` is one of the
 * ROCKS_..._BOTTOM. It fails only if it cannot begin. */
enum facet_code rocks_compact_keys(struct rocks *rocks, const struct rocks_cf *cf,
                                   struct rocks_bounds *bounds, unsigned char bottom,
                                   struct facet_error *err);
/* Under the blob lock. */
enum facet_code rocks_set_collecting(struct rocks *rocks, struct rocks_cf *cf, bool on,
                                     struct facet_error *err);
/* `with_blobs` rewrites the column family's blob files too, and so all of its spaces. */
enum facet_code rocks_compact_space(struct rocks *rocks, const struct engine_space *space,
                                    bool with_blobs, struct facet_error *err);
enum facet_code rocks_flush_cf(struct rocks *rocks, struct rocks_cf *cf, struct facet_error *err);
enum facet_code rocks_flush(struct engine *engine, struct engine_space *space,
                            struct facet_error *err);
enum facet_code rocks_flush_every_space(struct rocks *rocks, struct facet_error *err);
enum facet_code rocks_compact(struct engine *engine, struct engine_space *space,
                              struct facet_error *err);
enum facet_code rocks_tend(struct engine *engine, struct facet_error *err);

/* tombstones.c */
void rocks_note_slow_step(struct rocks *rocks, const struct engine_space *space,
                          struct facet_slice low, struct facet_slice high, int64_t lost_us);
void rocks_clear_tombstones(struct rocks *rocks);

/* stats.c */
uint64_t rocks_property(struct rocks *rocks, const struct rocks_cf *cf, const char *name);
/* Takes what has been flushed off its spaces' unflushed bytes. */
void rocks_note_flushes(struct rocks *rocks, struct rocks_cf *cf);
void rocks_space_stats(struct engine *engine, struct engine_space *space,
                       struct engine_space_stats *stats);
void rocks_stats(struct engine *engine, struct engine_stats *stats);

/* scrub.c */
enum facet_code rocks_scrub(struct engine *engine, struct facet_error *err);

/* checkpoint.c */
enum facet_code rocks_checkpoint(struct engine *engine, const char *directory,
                                 struct facet_error *err);

/* clone.c: `directory` must be missing or empty. A clone that is set needs closing. */
enum facet_code rocks_open_clone(const struct rocks *rocks, const char *directory,
                                 struct engine **opened, struct facet_error *err);

/* backup.c */
enum facet_code rocks_backup(struct engine *engine, const char *directory, uint32_t keep,
                             struct facet_slice erasures, struct engine_backup *made,
                             struct facet_error *err);

/* check.c: names the first log or manifest that is damaged or missing. */
enum facet_code rocks_check_journals(const char *directory, struct facet_error *err);

#endif
