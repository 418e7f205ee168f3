/* Loading the stored schema: at the start, and whenever another server has changed it.
 *
 * A table takes no write under a new definition until every server has adopted that and ended its
 * writes under the old one. So two definitions never write at once, and no server starts to read
 * an index that another has stopped keeping up. */
#include "base/error.h"
#include "base/text.h"
#include "profile/db_private.h"

#include <unistd.h>

enum {
    RETRY_PAUSE_US = 200000
};

enum facet_code db_load_last_number(const struct profile_view *view,
                                    const struct profile_table *table, struct facet_error *err)
{
    if (!profile_view_has(view, ENGINE_ORDERED_COMMITS)) {
        return FACET_OK;
    }
    struct profile_cursor cursor =
        profile_cursor_open(view, table->numbers, &(struct engine_range){.reverse = true});
    struct engine_entry last;
    if (profile_cursor_next(&cursor, &last)) {
        table->numbers->counter = decode_u32(&(struct decoder){.rest = last.row});
    }
    return profile_cursor_close(&cursor, FACET_OK, err);
}

static enum facet_code add_table(const struct profile_view *view, struct facet_slice name,
                                 struct facet_slice text, uint64_t version,
                                 struct catalog **catalog, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const struct profile_table *table = NULL, *built = NULL;
    json_t *document = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    bool known = profile_view_definition(view, name, &table, err) == FACET_OK;
    if (!known || !json_equal(document, catalog_document(table))) {
        TRY(catalog_build_table(view->db, name, document, version, UINT64_MAX, &built, err));
        TRY(db_load_last_number(view, built, err));
        table = built;
    }
    struct catalog *next = catalog_with(*catalog, name, table);
    catalog_release(view->db, *catalog);
    *catalog = next;
out:
    catalog_release_table(view->db, built);
    json_decref(document);
    if (rc != FACET_OK) {
        error_wrap(err, "table '%s'", SHOWN(name));
    }
    return rc;
}

enum facet_code db_load_schema(struct profile_db *db, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct engine *engine = db->engine;
    struct arena arena = {0};
    struct engine_entry *entries = NULL;
    size_t count = 0;
    struct catalog *catalog = catalog_with(NULL, SLICE_EMPTY, NULL);
    struct profile_view view;
    lock_take(&db->adopt_lock);
    profile_view_open(db, &view);
    uint64_t version = view.snapshot->catalog->version;
    TRY(engine->coordination->schema_read(engine, db->meta.stored, &arena, &entries, &count,
                                          &version, err));
    if (version <= view.snapshot->catalog->version) {
        goto out;
    }
    for (size_t i = 0; i < count; i++) {
        const struct engine_entry *entry = &entries[i];
        if (slice_is(entry->row, META_NEXT_SPACE)) {
            db->stored_next_space_id = decode_u64(&(struct decoder){.rest = entry->value});
        } else if (slice_starts_with(entry->row, SLICE(META_SECRET_PREFIX))) {
            TRY(db->load_secret(db, entry->row, err));
        } else if (slice_starts_with(entry->row, SLICE(META_TABLE_PREFIX))) {
            TRY(add_table(&view, slice_after(entry->row, strlen(META_TABLE_PREFIX)), entry->value,
                          version, &catalog, err));
        }
    }
    catalog->version = version;
    db_republish(db, catalog);
    engine->coordination->schema_adopt(engine, version);
out:
    profile_view_close(&view);
    lock_release(&db->adopt_lock);
    catalog_release(db, catalog);
    arena_fini(&arena);
    return rc;
}

static enum facet_code follow(void *context, struct facet_error *err)
{
    struct profile_db *db = context;
    if (!db->engine->coordination->schema_changed(db->engine) ||
        db_load_schema(db, err) == FACET_OK) {
        return FACET_OK;
    }
    error_wrap(err, "cannot take up the latest schema");
    usleep(RETRY_PAUSE_US);
    return err->code;
}

enum facet_code db_follow_schema(struct profile_db *db, struct facet_error *err)
{
    db->follower = (struct ticker){follow, db, .pause_us = 0};
    return engine_has(db->engine, ENGINE_FAILOVER)
               ? ticker_start(&db->follower, "the schema's follower", err)
               : FACET_OK;
}

enum facet_code db_await_table(struct profile_db *db, struct facet_slice name,
                               struct facet_error *err)
{
    struct profile_view view;
    const struct profile_table *table = NULL;
    profile_view_open(db, &view);
    uint64_t version = profile_view_definition(&view, name, &table, err) == FACET_OK
                           ? table->version
                           : view.snapshot->catalog->version;
    profile_view_close(&view);
    return db->engine->coordination->schema_await(db->engine, version, err);
}

enum facet_code db_catch_up(struct profile_db *db, struct facet_slice name, struct facet_error *err)
{
    CHECK(db_load_schema(db, err));
    return db_await_table(db, name, err);
}

enum facet_code profile_fence_table(struct profile_db *db, struct facet_slice name,
                                    engine_check check, void *context, struct facet_error *err)
{
    if (!engine_has(db->engine, ENGINE_FAILOVER)) {
        return FACET_OK;
    }
    CHECK(db_catch_up(db, name, err));
    struct profile_view view;
    profile_view_open(db, &view);
    const struct profile_table *table = profile_view_find(&view, name);
    enum facet_code rc = table == NULL
                             ? FACET_OK
                             : db->engine->coordination->fence(view.stored, table->numbers->stored,
                                                               check, context, err);
    profile_view_close(&view);
    return rc;
}
