#include "profile/maintenance/sweeper.h"

#include "base/error.h"
#include "profile/db_private.h"
#include "profile/journal.h"
#include "profile/maintenance/alter.h"
#include "profile/maintenance/clock_guard.h"
#include "profile/maintenance/family_pass.h"
#include "profile/maintenance/merge_steps.h"
#include "profile/sync.h"
#include "profile/write/erased.h"

static enum facet_code sweep_keys(struct profile_db *db, struct facet_slice name,
                                  struct facet_error *err)
{
    struct profile_view view;
    const struct profile_table *table = NULL;
    profile_view_open(db, &view);
    enum facet_code rc = FACET_OK;
    if (profile_view_definition(&view, name, &table, err) == FACET_OK) {
        TRY(profile_journal_trim(&view, table, err));
        rc = db->engine->coordination->sweep(view.stored, table->rows->stored, view.now, err);
    }
out:
    profile_view_close(&view);
    return rc;
}

/* After a crash or a promotion. A restore would otherwise finish it, and take what has been written
 * under its keys since. */
static enum facet_code end_broken_erasure(struct profile_db *db, struct facet_error *err)
{
    if (!engine_has(db->engine, ENGINE_OWN_FILES) || !lock_try(&db->erasure_lock)) {
        return FACET_OK;
    }
    enum facet_code rc = erased_end(db, err);
    lock_release(&db->erasure_lock);
    return rc;
}

/* Names are copied so that no view stays open for the length of a sweep. */
struct target {
    struct facet_slice table, family;
    const struct profile_observer *observer; /* In place of a family. With neither: keys. */
};

struct targets {
    struct arena arena;
    struct target *items;
    size_t count;
};

static void add_targets(const struct profile_view *view, const struct profile_table *table,
                        struct targets *all)
{
    struct arena *arena = &all->arena;
    struct facet_slice name = arena_copy(arena, table->name);
    /* An alter sweeps the families that it has marked, and counts what it removes. */
    bool altering = profile_table_attachment(table, PROFILE_JOB_KIND, SLICE(ALTER_JOB)) != NULL;
    for (size_t i = 0; i < table->family_count; i++) {
        const struct profile_family *family = &table->families[i];
        if (family->ttl_seconds > 0 && !(altering && profile_family_is_marked(family))) {
            *ARENA_PUSH(arena, all->items, all->count) =
                (struct target){name, .family = arena_copy(arena, family->name)};
        }
    }
    for (size_t i = 0; i < table->attachment_count; i++) {
        if (table->attachments[i].observer->sweep != NULL) {
            *ARENA_PUSH(arena, all->items, all->count) =
                (struct target){name, .observer = table->attachments[i].observer};
        }
    }
    /* Last, so that the attachments have read the journals before those are trimmed. */
    if (!profile_view_has(view, ENGINE_MULTI_ROW_COMMITS)) {
        *ARENA_PUSH(arena, all->items, all->count) = (struct target){.table = name};
    }
}

static enum facet_code sweep_target(struct profile_db *db, const struct target *target,
                                    struct facet_error *err)
{
    if (target->observer != NULL) {
        return target->observer->sweep(target->observer->context, db, target->table, err);
    }
    return target->family.size == 0
               ? sweep_keys(db, target->table, err)
               : family_pass_run(db, target->table, target->family, FAMILY_PASS_DUE, err);
}

enum facet_code profile_sweep(struct profile_db *db, struct facet_error *err)
{
    db_end_held_views(db, 0);
    if (!profile_takes_writes(db)) {
        return db->engine->ops->tend(db->engine, err);
    }
    struct targets targets = {0};
    struct profile_view view;
    profile_view_open(db, &view);
    for (size_t i = 0; i < view.table_count; i++) {
        add_targets(&view, view.tables[i], &targets);
    }
    profile_view_close(&view);

    /* One table's trouble must not keep the others from being swept. */
    enum facet_code first = db->engine->ops->tend(db->engine, err);
    struct facet_error later;
    enum facet_code merged =
        merge_steps_catch_up(db, MERGES_OVERDUE, first == FACET_OK ? err : &later);
    first = first == FACET_OK ? merged : first;
    clock_guard_save(db);
    first = first == FACET_OK ? end_broken_erasure(db, err) : first;
    for (size_t i = 0; i < targets.count && clock_guard_warning(db) == NULL; i++) {
        enum facet_code rc = sweep_target(db, &targets.items[i], &later);
        if (rc != FACET_OK && first == FACET_OK) {
            first = error_set(err, rc, "sweep of table '%s': %s", targets.items[i].table.data,
                              later.message);
        }
    }
    arena_fini(&targets.arena);
    return first;
}

static enum facet_code follow_journals(struct profile_db *db, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_view view;
    profile_view_open(db, &view);
    for (size_t i = 0; rc == FACET_OK && i < view.table_count; i++) {
        rc = profile_journal_follow(&view, view.tables[i], err);
    }
    profile_view_close(&view);
    return rc;
}

static enum facet_code tick(void *context, struct facet_error *err)
{
    struct profile_db *db = context;
    profile_leave_uncounted();
    profile_show_commits_at_once(); /* What it removes is hidden already. */
    if (engine_has(db->engine, ENGINE_JOURNALS)) {
        follow_journals(db, err); /* What fails is left to the next query, which reports it. */
    }
    return db->engine->coordination->leads(db->engine) ? profile_sweep(db, err) : FACET_OK;
}

enum facet_code sweeper_start(struct profile_db *db, int64_t interval_ms, struct facet_error *err)
{
    db->sweeper = (struct ticker){tick, db, .pause_us = interval_ms * 1000};
    return ticker_start(&db->sweeper, "the sweeper", err);
}

bool sweeper_is_stopping(const struct profile_db *db)
{
    return db->sweeper.stopping;
}
