#include "base/error.h"
#include "base/scope.h"
#include "base/text.h"
#include "profile/db_private.h"

static _Thread_local bool uncounted;

void profile_leave_uncounted(void)
{
    uncounted = true;
}

void db_open_view(struct profile_db *db, bool writing, struct profile_view *view)
{
    struct engine *engine = db->engine;
    lock_take(&db->snapshot_lock);
    struct profile_snapshot *snapshot = writing ? db->latest : db_snapshot_to_read(db);
    snapshot->references++;
    struct engine_snapshot *stored = snapshot->stored;
    if (!engine_has(engine, ENGINE_SNAPSHOTS)) {
        /* Under the lock, so that no later schema is adopted in between. */
        stored = engine->coordination->session_open(
            engine, &(struct engine_session_options){snapshot->catalog->version, writing, uncounted,
                                                     db->resolve_doubt, snapshot, db_replay_note});
    }
    lock_release(&db->snapshot_lock);
    *view = (struct profile_view){.db = db,
                                  .now = clock_now_ms(db->clock),
                                  .commit = snapshot->commit,
                                  .schema_commit = snapshot->schema_commit,
                                  .tables = snapshot->catalog->tables,
                                  .table_count = snapshot->catalog->count,
                                  .snapshot = snapshot,
                                  .stored = stored,
                                  .capabilities = engine->capabilities};
    view->sure_now = db->sure_time == NULL ? view->now : db->sure_time(db->clock_guard, view->now);
}

void profile_view_open(struct profile_db *db, struct profile_view *view)
{
    db_open_view(db, false, view);
}

void profile_view_close(struct profile_view *view)
{
    if (view->snapshot != NULL && view->stored != view->snapshot->stored) {
        view->db->engine->ops->snapshot_release(view->db->engine, view->stored);
    }
    db_release_snapshot(view->db, view->snapshot);
    *view = (struct profile_view){0};
}

static void note_lookup(struct profile_lookups *lookups, const struct profile_table *found)
{
    size_t i = 0;
    while (i < lookups->count && lookups->tables[i] != found) {
        i++;
    }
    if (found == NULL || i == COUNT_OF(lookups->tables)) {
        lookups->incomplete = true;
    } else if (i == lookups->count) {
        lookups->tables[lookups->count++] = found;
    }
}

bool db_schema_holds(const struct profile_view *view)
{
    const struct catalog *latest = view->db->latest->catalog;
    const struct profile_lookups *lookups = view->lookups;
    bool holds = lookups->count > 0 && !lookups->incomplete;
    for (size_t i = 0; holds && latest != view->snapshot->catalog && i < lookups->count; i++) {
        holds = catalog_find(latest, lookups->tables[i]->name) == lookups->tables[i];
    }
    return holds || latest == view->snapshot->catalog;
}

const struct profile_table *profile_view_find(const struct profile_view *view,
                                              struct facet_slice name)
{
    /* A view that a schema change is checked in has other tables than its snapshot. */
    const struct catalog own = {.tables = (const struct profile_table **)view->tables,
                                .count = view->table_count};
    const struct profile_table *found = catalog_find(&own, name);
    if (view->lookups != NULL) {
        note_lookup(view->lookups, found);
    }
    return found;
}

enum facet_code profile_view_definition(const struct profile_view *view, struct facet_slice name,
                                        const struct profile_table **table, struct facet_error *err)
{
    CHECK(scope_check_table(name, err));
    const struct profile_table *found = profile_view_find(view, name);
    struct facet_slice indexed;
    if (found == NULL && profile_indexed_table(name, &indexed)) {
        return error_set(err, FACET_NOT_FOUND,
                         "'%s' is reserved for reading the indexes of '%s' with get and scan",
                         SHOWN(name), SHOWN(indexed));
    }
    if (found == NULL) {
        /* It names no others: the caller may have no right to know of them. */
        return error_set(err, FACET_NOT_FOUND, "unknown table '%s'", SHOWN(name));
    }
    *table = found;
    return FACET_OK;
}

enum facet_code profile_view_table(const struct profile_view *view, struct facet_slice name,
                                   const struct profile_table **table, struct facet_error *err)
{
    CHECK(profile_view_definition(view, name, table, err));
    return (*table)->disabled ? error_set(err, FACET_REFUSED, "table '%s' is disabled", SHOWN(name))
                              : FACET_OK;
}

enum facet_code profile_view_get(const struct profile_view *view, const struct profile_space *space,
                                 struct engine_key key, struct arena *arena,
                                 struct facet_slice *value, struct facet_error *err)
{
    struct engine *engine = view->db->engine;
    return engine->ops->get(engine, view->stored, space->stored, key, arena, value, err);
}

void profile_view_want(const struct profile_view *view, const struct profile_space *space,
                       struct facet_slice key)
{
    if (!profile_view_has(view, ENGINE_LOCAL_READS)) {
        view->db->engine->coordination->want(view->stored, space->stored, key);
    }
}

void profile_view_want_all(const struct profile_view *view, const struct profile_table *table)
{
    for (size_t i = 0; i < table->family_count; i++) {
        profile_view_want(view, table->families[i].current, slice_make(NULL, 0));
        profile_view_want(view, table->families[i].history, slice_make(NULL, 0));
    }
}

void profile_view_expect(const struct profile_view *view, const struct profile_space *space,
                         const struct facet_slice *rows, size_t count)
{
    if (!profile_view_has(view, ENGINE_LOCAL_READS)) {
        view->db->engine->coordination->expect(view->stored, space->stored, rows, count);
    }
}

void profile_view_preload(const struct profile_view *view, const struct profile_space *space,
                          const struct facet_slice *rows, size_t count)
{
    struct engine *engine = view->db->engine;
    if (profile_view_has(view, ENGINE_MULTI_ROW_COMMITS)) {
        engine->ops->preload(engine, view->stored, space->stored, rows, count);
    }
}

struct profile_cursor profile_cursor_open(const struct profile_view *view,
                                          const struct profile_space *space,
                                          const struct engine_range *range)
{
    struct engine *engine = view->db->engine;
    return (struct profile_cursor){
        engine->ops, engine->ops->cursor_open(engine, view->stored, space->stored, range)};
}

enum facet_code profile_cursor_close(struct profile_cursor *cursor, enum facet_code rc,
                                     struct facet_error *err)
{
    if (cursor->stored == NULL) {
        return rc;
    }
    struct facet_error later;
    enum facet_code own = cursor->ops->cursor_close(cursor->stored, rc == FACET_OK ? err : &later);
    cursor->stored = NULL;
    return rc == FACET_OK ? own : rc;
}
