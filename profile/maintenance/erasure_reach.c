/* An erasure's second step: finding the keys that were merged in, and removing every mention. */
#include "base/error.h"
#include "profile/db_private.h"
#include "profile/maintenance/erasure.h"
#include "profile/maintenance/merge_log.h"
#include "profile/schema/schema.h"
#include "profile/write/alias.h"

struct reached_table *erasure_add_table(struct erasure *erasure, struct facet_slice name)
{
    struct arena *arena = &erasure->arena;
    struct map_slot *slot = map_claim(&erasure->by_name, arena, name);
    if (slot->value == NULL) {
        struct reached_table *added = ARENA_NEW(arena, struct reached_table, 1);
        added->name = arena_copy(arena, name);
        slot->value = *ARENA_PUSH(arena, erasure->tables, erasure->table_count) = added;
    }
    return slot->value;
}

bool erasure_add_key(struct erasure *erasure, struct facet_slice table, struct profile_erased row)
{
    static struct reached_key named;
    struct arena *arena = &erasure->arena;
    struct reached_table *reached = erasure_add_table(erasure, table);
    struct map_slot *slot = map_claim(&reached->keys, arena, row.row);
    if (slot->value != NULL) {
        return false;
    }
    row.row = slot->key;
    *ARENA_PUSH(arena, reached->rows, reached->count) = row;
    slot->value = &named;
    if (row.merged) {
        struct reached_key *key = ARENA_NEW(arena, struct reached_key, 1);
        *key =
            (struct reached_key){{reached->name, row.row}, true, .times = {INT64_MIN, INT64_MIN}};
        slot->value = *ARENA_PUSH(arena, erasure->merged_keys, erasure->merged) = key;
    }
    return true;
}

static struct reached_key *find_key(const struct erasure *erasure, struct profile_row_name name)
{
    const struct reached_table *table = map_find(&erasure->by_name, name.table);
    return table == NULL ? NULL : map_find(&table->keys, name.row);
}

/* Newest first, so a key joins at its last merge that matters. What was merged into it after that
 * has been passed by then, and is someone else's. */
static void follow_merge(void *context, const struct merge_log_entry *entry)
{
    struct erasure *erasure = context;
    if (find_key(erasure, entry->target) != NULL) {
        erasure_add_key(
            erasure, entry->source.table,
            (struct profile_erased){entry->source.row, .merged = true, .ends = entry->ends});
    }
    struct reached_key *key = find_key(erasure, entry->source);
    if (key == NULL) {
        return;
    }
    if (!engine_has(jobs_db(erasure->jobs)->engine, ENGINE_MULTI_ROW_COMMITS)) {
        erasure_add_table(erasure, entry->target.table); /* Its receipt named the source. */
    }
    *ARENA_PUSH(&erasure->arena, erasure->merges, erasure->merge_count) =
        arena_copy(&erasure->arena, entry->key);
    if (key->merged) {
        struct erased_key *times = &key->times;
        times->before = entry->held_before > times->before ? entry->held_before : times->before;
        times->at = entry->time > times->at ? entry->time : times->at;
    }
}

static enum facet_code tell_observers(const struct profile_view *view,
                                      const struct reached_table *reached, struct facet_error *err)
{
    const struct profile_table *table = profile_view_find(view, reached->name);
    for (size_t i = 0; table != NULL && i < table->attachment_count; i++) {
        const struct profile_attachment *attachment = &table->attachments[i];
        const struct profile_observer *observer = attachment->observer;
        if (observer->erase != NULL) {
            CHECK(observer->erase(observer->context, attachment, view, table, reached->rows,
                                  reached->count, err));
        }
    }
    return FACET_OK;
}

struct stretch {
    const struct erasure *erasure;
    struct reached_key *const *keys;
    size_t count;
};

/* An alias from one reached key to another is left where its chain was cut before the erasure. */
static enum facet_code remove_cut_alias(struct profile_txn *txn, const struct erasure *erasure,
                                        struct profile_row_name key, struct facet_error *err)
{
    const struct profile_view *view = profile_txn_view(txn);
    struct profile_row_ref from = {profile_view_find(view, key.table), key.row};
    struct alias alias = {0};
    CHECK(from.table == NULL ? FACET_OK
                             : alias_get(view, from, profile_txn_arena(txn), &alias, err));
    if (alias.to_name.size > 0 &&
        find_key(erasure, (struct profile_row_name){alias.to_name, alias.to.row}) != NULL) {
        alias_remove(txn, &alias);
    }
    return FACET_OK;
}

static enum facet_code note_revision(struct profile_txn *txn, struct reached_key *key,
                                     struct facet_error *err)
{
    const struct profile_view *view = profile_txn_view(txn);
    const struct profile_table *table = profile_view_find(view, key->name.table);
    if (table == NULL || !profile_view_has(view, ENGINE_JOURNALS)) {
        return FACET_OK;
    }
    return view->db->engine->coordination->revision(view->stored, table->rows->stored,
                                                    key->name.row, &key->revision, err);
}

/* Such a key may be someone else's by now, so it shuts out only the times that it held. */
static enum facet_code stage_merged(struct profile_txn *txn, const struct profile_row_ref *ends,
                                    void *context, struct facet_error *err)
{
    (void)ends;
    const struct stretch *stretch = context;
    profile_txn_allow_parts(txn);
    for (size_t i = 0; i < stretch->count; i++) {
        struct reached_key *key = stretch->keys[i];
        CHECK(note_revision(txn, key, err));
        CHECK(remove_cut_alias(txn, stretch->erasure, key->name, err));
        CHECK(stretch->erasure->again ? FACET_OK
                                      : erased_note(txn, key->name, key->times, false, err));
    }
    return FACET_OK;
}

static enum facet_code close_merged_keys(const struct erasure *erasure, struct facet_error *err)
{
    for (size_t done = 0; done < erasure->merged; done += ERASED_A_COMMIT) {
        struct profile_row_name names[ERASED_A_COMMIT];
        struct stretch stretch = {erasure, erasure->merged_keys + done, 0};
        for (; stretch.count < ERASED_A_COMMIT && done + stretch.count < erasure->merged;
             stretch.count++) {
            names[stretch.count] = stretch.keys[stretch.count]->name;
        }
        CHECK(alias_transact(jobs_db(erasure->jobs), names, stretch.count, stage_merged, &stretch,
                             err));
    }
    return FACET_OK;
}

enum facet_code erasure_forget_jobs(struct jobs *jobs, struct facet_slice name,
                                    struct facet_error *err)
{
    struct profile_db *db = jobs_db(jobs);
    int64_t job = 0;
    if (engine_has(db->engine, ENGINE_FAILOVER)) {
        CHECK(db_load_schema(db, err));
        struct profile_view view;
        profile_view_open(db, &view);
        const struct profile_table *table = profile_view_find(&view, name);
        for (size_t i = 0; table != NULL && job == 0 && i < table->attachment_count; i++) {
            job = job_of_attachment(&table->attachments[i]);
        }
        profile_view_close(&view);
    }
    return job == 0 ? jobs_forget_table(jobs, name, err) : jobs_refuse_erasure(job, name, err);
}

enum facet_code erasure_remove_mentions(struct erasure *erasure, struct facet_error *err)
{
    struct profile_db *db = jobs_db(erasure->jobs);
    struct profile_view view;
    profile_view_open(db, &view);
    enum facet_code rc = merge_log_visit(&view, follow_merge, erasure, err);
    rc = rc == FACET_OK ? close_merged_keys(erasure, err) : rc;
    for (size_t i = 0; rc == FACET_OK && i < erasure->table_count; i++) {
        if (erasure->tables[i]->count > 0 || profile_view_has(&view, ENGINE_OWN_FILES)) {
            rc = tell_observers(&view, erasure->tables[i], err);
        }
    }
    profile_view_close(&view);
    /* The named table too, for a job that began before the rows were gone. */
    for (size_t i = 0; rc == FACET_OK && i < erasure->table_count; i++) {
        rc = erasure_forget_jobs(erasure->jobs, erasure->tables[i]->name, err);
    }
    return rc;
}

/* Oldest first, so that after a failure the entries that are left can still be found. */
static enum facet_code delete_merges(struct profile_txn *txn, void *context,
                                     struct facet_error *err)
{
    (void)err;
    const struct erasure *erasure = context;
    for (size_t i = 1; i <= ERASED_A_COMMIT && i <= erasure->merge_count; i++) {
        profile_txn_delete(txn, &profile_txn_view(txn)->db->meta,
                           erasure->merges[erasure->merge_count - i]);
    }
    return FACET_OK;
}

enum facet_code erasure_delete_merges(struct erasure *erasure, struct facet_error *err)
{
    while (erasure->merge_count > 0) {
        CHECK(profile_transact(jobs_db(erasure->jobs), NULL, 0, delete_merges, erasure, err));
        erasure->merge_count -=
            erasure->merge_count < ERASED_A_COMMIT ? erasure->merge_count : ERASED_A_COMMIT;
    }
    return FACET_OK;
}
