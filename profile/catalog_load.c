/* Following the schema that several servers share.
 *
 * A table takes no write under a new definition until every server has adopted that and ended its
 * writes under the old one. So two definitions never write at once, and no server starts to read
 * an index that another has stopped keeping up. */
#include "profile/cluster/cluster.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

#include <unistd.h>

enum {
    RETRY_PAUSE_US = 200000
};

static enum facet_code add_table(const struct profile_view *view, struct facet_slice name,
                                 struct facet_slice text, uint64_t version,
                                 struct catalog **catalog, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const struct profile_table *table = NULL, *built = NULL;
    json_t *document = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    bool known = profile_view_definition(view, name, &table, err) == FACET_OK;
    if (!known || !json_equal(document, catalog_document(table))) {
        TRY(catalog_build_table(view->db, name, document, UINT64_MAX, &built, err));
        catalog_set_version(built, version);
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

enum facet_code cluster_adopt(struct profile_db *db, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const struct engine_sharing *sharing = db->engine->sharing;
    struct arena arena = {0};
    struct engine_entry *entries = NULL;
    size_t count = 0;
    uint64_t version = 0;
    struct catalog *catalog = catalog_with(NULL, SLICE_EMPTY, NULL);
    struct profile_view view;
    lock_take(&db->adopt_lock);
    profile_view_open(db, &view);
    TRY(sharing->schema_read(db->engine, &arena, &entries, &count, &version, err));
    if (version <= db->schema_version) {
        goto out;
    }
    for (const struct engine_entry *entry = entries; entry < entries + count; entry++) {
        if (slice_is(entry->row, META_NEXT_SPACE)) {
            db->stored_next_space_id = decode_u64(&(struct decoder){.rest = entry->value});
        } else if (slice_starts_with(entry->row, SLICE(META_TABLE_PREFIX))) {
            TRY(add_table(&view, slice_after(entry->row, strlen(META_TABLE_PREFIX)), entry->value,
                          version, &catalog, err));
        }
    }
    lock_take(&db->commit_lock);
    db->schema_version = version;
    struct profile_moment *before = db_publish(db, catalog);
    lock_release(&db->commit_lock);
    db_release_moment(db, before);
    sharing->schema_adopt(db->engine, version);
out:
    profile_view_close(&view);
    lock_release(&db->adopt_lock);
    catalog_release(db, catalog);
    arena_fini(&arena);
    return rc;
}

static void *follow(void *context)
{
    struct profile_db *db = context;
    for (enum facet_code last = FACET_OK; db->following;) {
        struct facet_error err;
        enum facet_code rc =
            db->engine->sharing->schema_changed(db->engine) ? cluster_adopt(db, &err) : FACET_OK;
        if (rc != FACET_OK) {
            if (rc != last) {
                log_line("cannot take up the latest schema: %s", err.message);
            }
            usleep(RETRY_PAUSE_US);
        }
        last = rc;
    }
    return NULL;
}

enum facet_code cluster_follow(struct profile_db *db, struct facet_error *err)
{
    CHECK(cluster_adopt(db, err));
    db->following = true;
    if (pthread_create(&db->follower, NULL, follow, db) != 0) {
        db->following = false;
        return error_set(err, FACET_BUSY, "cannot start a thread");
    }
    return FACET_OK;
}

void cluster_stop_following(struct profile_db *db)
{
    if (atomic_exchange(&db->following, false)) {
        pthread_join(db->follower, NULL);
    }
}

enum facet_code cluster_await_table(struct profile_db *db, struct facet_slice name,
                                    struct facet_error *err)
{
    struct profile_view view;
    const struct profile_table *table = NULL;
    profile_view_open(db, &view);
    uint64_t version = profile_view_definition(&view, name, &table, err) == FACET_OK
                           ? table->version
                           : view.moment->schema_version;
    profile_view_close(&view);
    return db->engine->sharing->schema_await(db->engine, version, err);
}

enum facet_code cluster_catch_up(struct profile_db *db, struct facet_slice name,
                                 struct facet_error *err)
{
    if (db->engine->sharing == NULL) {
        return FACET_OK;
    }
    CHECK(cluster_adopt(db, err));
    return cluster_await_table(db, name, err);
}

enum facet_code profile_refuse_on_cluster(struct profile_db *db, const char *what,
                                          const char *instead, struct facet_error *err)
{
    return db->engine->sharing == NULL
               ? FACET_OK
               : error_set(err, FACET_UNSUPPORTED, "%s is not available on HBase: %s", what,
                           instead);
}

enum facet_code profile_take_turn(struct profile_db *db, struct facet_error *err)
{
    lock_take(&db->turn_lock);
    const struct engine_sharing *sharing = db->engine->sharing;
    enum facet_code rc =
        sharing == NULL ? FACET_OK : sharing->lock(db->engine, ENGINE_ALTER_LOCK, true, err);
    if (rc != FACET_OK) {
        lock_release(&db->turn_lock);
    } else if (sharing != NULL && (rc = cluster_adopt(db, err)) != FACET_OK) {
        profile_end_turn(db);
    }
    return rc;
}

void profile_end_turn(struct profile_db *db)
{
    if (db->engine->sharing != NULL) {
        db->engine->sharing->unlock(db->engine, ENGINE_ALTER_LOCK);
    }
    lock_release(&db->turn_lock);
}
