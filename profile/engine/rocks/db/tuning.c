/* RocksDB's options, and the reasons for them. */
#include "base/codec.h"
#include "base/error.h"
#include "profile/engine/rocks/db/private.h"

#include <assert.h>
#include <unistd.h>

enum {
    MIB = 1024 * 1024,
    LOANS_A_CACHE = 128,
    MAX_OPEN_FILES = 512,
};

static const char common_settings[] =
    "create_if_missing=true;max_background_jobs=4;bytes_per_sync=1048576;"
    /* Leaves the kernel's readahead on: a group's blobs lie side by side, but are read singly. */
    "advise_random_on_open=false;"
    /* Facet commits one batch at a time. */
    "allow_concurrent_memtable_write=false;enable_write_thread_adaptive_yield=false;"
    /* Bounds the time to recover, and keeps reserved blocks out of the disk's use. */
    "max_total_wal_size=268435456;allow_fallocate=false;"
    /* LOG then stays empty, unless it is given a size to roll at. It would hold users' keys, and
       Debian's RocksDB aborts if it cannot write it. */
    "info_log_level=HEADER_LEVEL;keep_log_file_num=1;"
    "stats_dump_period_sec=0;stats_persist_period_sec=0;"
    /* Of whole files, kept in the manifest: `check` and backups compare with them. */
    "file_checksum_gen_factory=FileChecksumGenCrc32cFactory;"
    /* An idle space must cost next to no memory. */
    "arena_block_size=131072;max_write_buffer_number=4;"
    "level_compaction_dynamic_level_bytes=true;target_file_size_base=33554432;"
    /* The kernel reads ahead by itself. RocksDB would ask it to for blocks that are cached, too. */
    "block_based_table_factory={max_auto_readahead_size=0};"
    /* With a compaction filter, RocksDB would rewrite every file once a month. */
    "periodic_compaction_seconds=0;compression=kLZ4Compression;";

/* Below level 0 no two spaces share a file, so one is measured, compacted and dropped alone. */
static const char prefix_settings[] =
    "sst_partitioner_factory={id=SstPartitionerFixedPrefixFactory;length=8};";

/* Commits are sorted, so a key's place is sought from that of its space's last. In RocksDB 7.8 this
 * corrupts a memtable that takes a deleted range, so most other layouts go without. */
static const char packed_settings[] = "memtable_insert_with_hint_prefix_extractor=fixed:8;";

/* Likewise from that of its stream's last. The prefix is a byte longer than a space's and a
 * stream's name, so the start of a deleted range is too short to have one, and does no harm. */
static const char streams_settings[] = "memtable_insert_with_hint_prefix_extractor=fixed:13;";
static_assert(sizeof(uint64_t) + ENGINE_STREAM_NAME_BYTES + 1 == 13, "as in the settings");

static const char blob_settings[] =
    /* What reaches a blob space is large already, and seldom compresses. */
    "enable_blob_files=true;min_blob_size=0;blob_file_size=67108864;"
    /* rocks_tend raises the cutoff while there is garbage to collect. */
    "enable_blob_garbage_collection=true;blob_garbage_collection_age_cutoff=0;"
    "blob_garbage_collection_force_threshold=0.5;"
    /* Its tables hold only keys, so a level of the usual size would stand for many gigabytes. */
    "max_bytes_for_level_base=67108864;";

/* RocksDB's threads read the tuning only between its open and its close. Its own locks see to that,
 * and ThreadSanitizer cannot see them. */
#define ORDERED_BY_ROCKSDB __attribute__((no_sanitize("thread")))

ORDERED_BY_ROCKSDB
static size_t row_end(const struct rocks_tuning *tuning, const char *key, size_t size)
{
    size_t start = tuning->prefix_size;
    size_t part = size > start ? codec_part_size(slice_make(key + start, size - start)) : 0;
    return part == 0 ? 0 : start + part;
}

/* The row is the prefix of a wide key, so that a row read skips files by their bloom filters. */
static char *row_prefix(void *tuning, const char *key, size_t size, size_t *prefix_size)
{
    *prefix_size = row_end(tuning, key, size);
    return (char *)key;
}

static unsigned char has_row_prefix(void *tuning, const char *key, size_t size)
{
    return row_end(tuning, key, size) != 0;
}

static const char *row_prefix_name(void *tuning)
{
    (void)tuning;
    return "facet.row";
}

static void free_nothing(void *state)
{
    (void)state;
}

// NOLINTBEGIN(readability-non-const-parameter): the signature is RocksDB's.
ORDERED_BY_ROCKSDB
static unsigned char is_being_purged(void *state, int level, const char *key, size_t size,
                                     const char *value, size_t value_size, char **new_value,
                                     size_t *new_size, unsigned char *changed)
{
    (void)level, (void)value, (void)value_size, (void)new_value, (void)new_size, (void)changed;
    struct rocks_tuning *tuning = state;
    struct decoder in = {.rest = {key, size}};
    uint64_t own = decode_u64(&in) / 2, id = 0;
    if (own == ROCKS_LOG_ID) {
        return decode_u64(&in) < tuning->log_kept_from && !in.failed;
    }
    for (size_t i = 0; i < ROCKS_PURGED_AT_ONCE && (id = tuning->purging[i]) != 0; i++) {
        if (id == own) {
            return 1;
        }
    }
    return 0;
}
// NOLINTEND(readability-non-const-parameter)

static const char *filter_name(void *state)
{
    (void)state;
    return "facet.purge";
}

static void set_table_format(rocksdb_options_t *options, enum engine_layout layout,
                             rocksdb_cache_t *cache)
{
    rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
    rocksdb_block_based_options_set_block_cache(table, cache);
    rocksdb_block_based_options_set_filter_policy(table,
                                                  rocksdb_filterpolicy_create_bloom_full(10));
    /* Otherwise these would grow with the data, outside the budget. */
    rocksdb_block_based_options_set_cache_index_and_filter_blocks(table, 1);
    rocksdb_block_based_options_set_pin_l0_filter_and_index_blocks_in_cache(table, 1);
    /* In one piece, a filter or index that fell out of the cache would cost a read megabytes. */
    rocksdb_block_based_options_set_index_type(
        table, rocksdb_block_based_table_index_type_two_level_index_search);
    rocksdb_block_based_options_set_partition_filters(table, 1);
    /* A filter holds rows or keys. With both, RocksDB 7.8 can count past the end of a part, which
     * then grows twentyfold. */
    rocksdb_block_based_options_set_whole_key_filtering(table, layout == ENGINE_FLAT ||
                                                                   layout == ENGINE_STREAMS);
    if (layout == ENGINE_PACKED) {
        /* Beside a page, a whole key is short, and a read steps over fewer pages to find its own.
         */
        rocksdb_block_based_options_set_block_restart_interval(table, 2);
    }
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_block_based_options_destroy(table);
}

/* Connections may take half of the process's descriptors. Of the rest, half stays free for the log,
 * compactions, backups and the files that readers pin. */
static void limit_open_files(rocksdb_options_t *options)
{
    long share = sysconf(_SC_OPEN_MAX) / 4;
    rocksdb_options_set_max_open_files(options,
                                       share < MAX_OPEN_FILES ? (int)share : MAX_OPEN_FILES);
    rocksdb_options_set_table_cache_numshardbits(options, 4); /* Each shard rounds its part up. */
}

static enum facet_code layout_options(struct rocks_tuning *tuning, enum engine_layout layout,
                                      size_t memtable_bytes, struct facet_error *err)
{
    struct buffer settings = {0};
    buffer_format(&settings,
                  "%s%s%smax_manifest_file_size=%d;db_write_buffer_size=%zu;write_buffer_size=%zu",
                  common_settings, prefix_settings,
                  layout == ENGINE_BLOB      ? blob_settings
                  : layout == ENGINE_PACKED  ? packed_settings
                  : layout == ENGINE_STREAMS ? streams_settings
                                             : "",
                  ROCKS_MANIFEST_BYTES, memtable_bytes,
                  memtable_bytes / 2 < 64 * MIB ? memtable_bytes / 2 : 64 * MIB);
    rocksdb_options_t *defaults = rocksdb_options_create();
    rocksdb_options_t *options = tuning->by_layout[layout] = rocksdb_options_create();
    set_table_format(defaults, layout, tuning->cache);
    char *message = NULL;
    rocksdb_get_options_from_string(defaults, buffer_text(&settings), options, &message);
    rocksdb_options_destroy(defaults);
    buffer_fini(&settings);

    limit_open_files(options);
    /* Stretches of tombstones slow every read that crosses them. */
    rocksdb_options_add_compact_on_deletion_collector_factory(options, 8192, 4096);
    if (layout != ENGINE_FLAT && layout != ENGINE_STREAMS) {
        rocksdb_options_set_prefix_extractor(
            options, rocksdb_slicetransform_create(tuning, free_nothing, row_prefix, has_row_prefix,
#if ROCKSDB_MAJOR < 11
                                                   NULL, /* in_range, which was never called. */
#endif
                                                   row_prefix_name));
    }
    if (layout == ENGINE_PACKED) {
        /* Most reads are of rows that were not written lately, and need not search a memtable. */
        rocksdb_options_set_memtable_prefix_bloom_size_ratio(options, 0.005);
    }
    if (layout == ENGINE_FLAT) {
        /* Nor need a write search one for its row's record. */
        rocksdb_options_set_memtable_prefix_bloom_size_ratio(options, 0.015);
        rocksdb_options_set_memtable_whole_key_filtering(options, 1);
    }
    if (layout == ENGINE_BLOB) {
        rocksdb_options_set_blob_cache(options, tuning->cache);
    } else {
        /* A filter is shown every value, so it would load every blob. */
        rocksdb_options_set_compaction_filter(options, tuning->filter);
    }
    return rocks_outcome(message, err);
}

enum facet_code rocks_tuning_init(struct rocks_tuning *tuning, size_t memory_bytes,
                                  size_t prefix_size, struct facet_error *err)
{
    /* Memtables that are being flushed come on top of their share, hence the slack. */
    size_t memtable_bytes = memory_bytes / 4;
    tuning->prefix_size = prefix_size;
    tuning->cache_bytes = memory_bytes / 8 * 5;

    rocksdb_lru_cache_options_t *cache = rocksdb_lru_cache_options_create();
    rocksdb_lru_cache_options_set_capacity(cache, tuning->cache_bytes);
    rocksdb_lru_cache_options_set_num_shard_bits(cache, 3); /* A shard must fit large blobs. */
    tuning->cache = rocksdb_cache_create_lru_opts(cache);
    rocksdb_lru_cache_options_destroy(cache);
    tuning->rows = row_cache_new(tuning->cache_bytes / 2);
    tuning->filter =
        rocksdb_compactionfilter_create(tuning, free_nothing, is_being_purged, filter_name);

    for (enum engine_layout layout = ENGINE_FLAT; layout <= ENGINE_STREAMS; layout++) {
        CHECK(layout_options(tuning, layout, memtable_bytes, err));
    }
    return FACET_OK;
}

void rocks_balance_caches(struct rocks_tuning *tuning)
{
    size_t needed = row_cache_bytes(tuning->rows);
    if (needed > tuning->lent_bytes && needed <= tuning->cache_bytes / 2) {
        size_t lent = needed + tuning->cache_bytes / LOANS_A_CACHE;
        tuning->lent_bytes = lent;
        rocksdb_cache_set_capacity(tuning->cache, tuning->cache_bytes - lent);
    }
}

void rocks_tuning_fini(struct rocks_tuning *tuning)
{
    row_cache_free(tuning->rows);
    for (size_t i = 0; i < COUNT_OF(tuning->by_layout); i++) {
        if (tuning->by_layout[i] != NULL) {
            rocksdb_options_destroy(tuning->by_layout[i]);
        }
    }
    if (tuning->cache != NULL) {
        rocksdb_cache_destroy(tuning->cache);
        rocksdb_compactionfilter_destroy(tuning->filter);
    }
    *tuning = (struct rocks_tuning){0};
}
