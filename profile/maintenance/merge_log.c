/* An entry in the meta space:
 *     key    META_MERGE_PREFIX | u64 number
 *     value  source table | source row | target table | target row (each sized)
 *            | twice: varint space | varint position (the end of a log of the source table, or 0)
 *            | time | held_before */
#include "profile/maintenance/merge_log.h"

#include "base/error.h"
#include "profile/db_private.h"
#include "profile/write/txn_private.h"

static struct profile_cursor open_newest_first(const struct profile_view *view)
{
    return profile_cursor_open(
        view, &view->db->meta,
        &(struct engine_range){.start.row = SLICE(META_MERGE_PREFIX), .reverse = true});
}

/* The meta space's counter is the next number, once a merge has loaded it. */
static enum facet_code load_counter(const struct profile_view *view, struct facet_error *err)
{
    uint64_t unloaded = 0, last = 0;
    if (view->db->meta.counter != unloaded) {
        return FACET_OK;
    }
    struct profile_cursor cursor = open_newest_first(view);
    struct engine_entry entry;
    if (profile_cursor_next(&cursor, &entry)) {
        last = decode_u64(
            &(struct decoder){.rest = slice_after(entry.row, strlen(META_MERGE_PREFIX))});
    }
    CHECK(profile_cursor_close(&cursor, FACET_OK, err));
    atomic_compare_exchange_strong(&view->db->meta.counter, &unloaded, last + 1);
    return FACET_OK;
}

void merge_log_stage(struct profile_txn *txn, uint64_t number, const struct profile_table *table,
                     int64_t deleted_by, struct merge_log_entry entry)
{
    struct profile_log_ends ends = {0};
    size_t count = table == NULL ? 0 : table->attachment_count;
    for (size_t i = 0, found = 0; i < count && found < COUNT_OF(ends.each); i++) {
        if (table->attachments[i].observer->log_end != NULL) {
            ends.each[found++] =
                table->attachments[i].observer->log_end(&table->attachments[i], deleted_by);
        }
    }
    buffer_add(&txn->key, SLICE(META_MERGE_PREFIX));
    codec_put_u64(&txn->key, number);
    codec_put_sized(&txn->value, entry.source.table);
    codec_put_sized(&txn->value, entry.source.row);
    codec_put_sized(&txn->value, entry.target.table);
    codec_put_sized(&txn->value, entry.target.row);
    for (size_t i = 0; i < COUNT_OF(ends.each); i++) {
        codec_put_varint(&txn->value, ends.each[i].space);
        codec_put_varint(&txn->value, ends.each[i].position);
    }
    codec_put_i64(&txn->value, entry.time);
    codec_put_i64(&txn->value, entry.held_before);
    txn_stage(txn, ENGINE_PUT, &txn->view.db->meta,
              (struct engine_entry){.row = txn_keep(txn, &txn->key),
                                    .value = txn_keep(txn, &txn->value)});
}

struct pending {
    const struct profile_edit *source, *target;
    int64_t held_before;
};

static void stage_entry(struct profile_txn *txn, uint64_t commit, void *context)
{
    (void)commit;
    const struct pending *merge = context;
    const struct profile_edit *source = merge->source, *target = merge->target;
    merge_log_stage(txn, txn->view.db->meta.counter++, source->table, txn->view.now,
                    (struct merge_log_entry){.source = {source->table->name, source->row},
                                             .target = {target->table->name, target->row},
                                             .time = txn->view.now,
                                             .held_before = merge->held_before});
}

/* Deferring once more puts the entry behind the records that observers place for this commit. */
static void go_last(struct profile_txn *txn, uint64_t commit, void *context)
{
    (void)commit;
    profile_txn_defer(txn, PROFILE_ORDERED, stage_entry, context);
}

enum facet_code merge_log_add(struct profile_edit *source, const struct profile_edit *target,
                              int64_t held_before, struct facet_error *err)
{
    CHECK(load_counter(&source->txn->view, err));
    struct pending *merge = ARENA_NEW(&source->txn->arena, struct pending, 1);
    *merge = (struct pending){source, target, held_before};
    profile_txn_defer(source->txn, PROFILE_ORDERED, go_last, merge);
    return FACET_OK;
}

enum facet_code merge_log_visit(const struct profile_view *view,
                                void (*visit)(void *context, const struct merge_log_entry *entry),
                                void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_cursor cursor = open_newest_first(view);
    for (struct engine_entry stored; profile_cursor_next(&cursor, &stored);) {
        struct decoder in = {.rest = stored.value};
        struct merge_log_entry entry = {.key = stored.row};
        entry.source.table = decode_sized(&in);
        entry.source.row = decode_sized(&in);
        entry.target.table = decode_sized(&in);
        entry.target.row = decode_sized(&in);
        for (size_t i = 0; i < COUNT_OF(entry.ends.each); i++) {
            entry.ends.each[i].space = decode_varint(&in);
            entry.ends.each[i].position = decode_varint(&in);
        }
        entry.time = decode_i64(&in);
        entry.held_before = decode_i64(&in);
        if (!decode_done(&in)) {
            TRY(error_set(err, FACET_CORRUPT, "the list of merges is damaged"));
        }
        visit(context, &entry);
    }
out:
    return profile_cursor_close(&cursor, rc, err);
}

struct lineage {
    struct arena arena;
    struct buffer name;
    struct map keys; /* Those with a value were the row's at the entry in hand. */
    void (*visit)(void *context, const struct merge_log_entry *entry);
    void *context;
};

static struct facet_slice name_of(struct lineage *lineage, struct profile_row_name key)
{
    lineage->name.size = 0;
    codec_put_sized(&lineage->name, key.table);
    buffer_add(&lineage->name, key.row);
    return buffer_slice(&lineage->name);
}

static void trace_back(void *context, const struct merge_log_entry *entry)
{
    struct lineage *lineage = context;
    void *own = map_find(&lineage->keys, name_of(lineage, entry->target));
    struct facet_slice source = name_of(lineage, entry->source);
    if (own != NULL || map_find(&lineage->keys, source) != NULL) {
        map_claim(&lineage->keys, &lineage->arena, source)->value = own;
    }
    if (own != NULL) {
        lineage->visit(lineage->context, entry);
    }
}

enum facet_code merge_log_visit_into(const struct profile_view *view, struct profile_row_name row,
                                     void (*visit)(void *context,
                                                   const struct merge_log_entry *entry),
                                     void *context, struct facet_error *err)
{
    struct lineage lineage = {.visit = visit, .context = context};
    map_claim(&lineage.keys, &lineage.arena, name_of(&lineage, row))->value = &lineage;
    enum facet_code rc = merge_log_visit(view, trace_back, &lineage, err);
    buffer_fini(&lineage.name);
    arena_fini(&lineage.arena);
    return rc;
}
