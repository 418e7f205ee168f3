#include "profile/schema/redefine.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "profile/cluster/cluster.h"

json_t *redefine_new_space(const struct redefinition *change)
{
    return json_integer((json_int_t)change->view->db->next_space_id++);
}

static enum facet_code commit_alone(const struct redefinition *change,
                                    const struct profile_table *table,
                                    const struct engine_write *writes, size_t count,
                                    struct facet_error *err)
{
    struct profile_db *db = change->view->db;
    struct catalog *catalog = catalog_with(change->view->moment->catalog, change->name, table);
    struct profile_moment *before = NULL;

    pthread_mutex_lock(&db->commit_lock);
    enum facet_code rc = db->engine->ops->commit(db->engine, writes, count, err);
    if (rc == FACET_OK) {
        db->last_commit++;
        before = db_publish(db, catalog);
    }
    pthread_mutex_unlock(&db->commit_lock);

    db_release_moment(db, before);
    catalog_release(db, catalog);
    return rc;
}

static enum facet_code commit_shared(struct profile_db *db, const struct engine_write *writes,
                                     size_t count, struct facet_error *err)
{
    CHECK(db->engine->ops->commit(db->engine, writes, count, err));
    return cluster_adopt(db, err);
}

/* What a failed change leaves in a shared engine goes only later, so its ids must stay used. */
static enum facet_code use_up_ids(struct profile_db *db, struct facet_error *err)
{
    uint64_t next = htobe64(db->next_space_id);
    struct engine_write write = {
        ENGINE_PUT,
        db->meta.stored,
        {.row = SLICE(META_NEXT_SPACE), .value = slice_make(&next, sizeof(next))}};
    return db->engine->ops->commit(db->engine, &write, 1, err);
}

static enum facet_code commit(const struct redefinition *change, const struct profile_table *table,
                              struct facet_error *err)
{
    struct profile_db *db = change->view->db;
    struct buffer key = {0}, next_space = {0};
    buffer_add(&key, SLICE(META_TABLE_PREFIX));
    buffer_add(&key, change->name);
    codec_put_u64(&next_space, db->next_space_id);
    char *text = table == NULL ? NULL : memory_require(json_dumps(change->document, JSON_COMPACT));
    struct engine_write writes[] = {
        {table == NULL ? ENGINE_DELETE : ENGINE_PUT,
         db->meta.stored,
         {.row = buffer_slice(&key), .value = text == NULL ? SLICE_EMPTY : slice_of(text)}},
        {ENGINE_PUT,
         db->meta.stored,
         {.row = SLICE(META_NEXT_SPACE), .value = buffer_slice(&next_space)}},
    };
    enum facet_code rc = db->engine->sharing != NULL
                             ? commit_shared(db, writes, COUNT_OF(writes), err)
                             : commit_alone(change, table, writes, COUNT_OF(writes), err);
    free(text);
    buffer_fini(&key);
    buffer_fini(&next_space);
    return rc;
}

static enum facet_code redefine(struct profile_db *db, struct facet_slice name, bool create,
                                redefine_edit edit, void *context, struct facet_error *err)
{
    struct profile_view view;
    profile_view_open(db, &view);
    struct redefinition change = {.view = &view, .name = name};
    const struct profile_table *next = NULL;
    uint64_t first_new_space = db->next_space_id;

    enum facet_code rc = profile_view_definition(&view, name, &change.table, err);
    if (create) {
        rc = rc != FACET_OK
                 ? FACET_OK
                 : error_set(err, FACET_EXISTS, "table '%s' already exists", SHOWN(name));
    }
    TRY(rc);
    change.document = create ? NULL : json_deep_copy(catalog_document(change.table));
    TRY(edit(&change, context, err));
    if (view.shared && db->next_space_id > first_new_space) {
        TRY(use_up_ids(db, err));
    }
    if (change.document != NULL) {
        TRY(catalog_build_table(db, name, change.document, first_new_space, &next, err));
    }
    /* Until the sync, either definition may be the one that a restart finds, so the spaces of both
     * are kept. That restart destroys the others. */
    catalog_keep_spaces(next);
    TRY(commit(&change, next, err));
    TRY(profile_sync_always(db, err));
    catalog_discard_spaces(change.table, next);
out:
    catalog_release_table(db, next);
    json_decref(change.document);
    profile_view_close(&view);
    return rc;
}

/* The first wait is for a change whose server died before it had spread. */
static enum facet_code redefine_shared(struct profile_db *db, struct facet_slice name, bool create,
                                       redefine_edit edit, void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const struct engine_sharing *sharing = db->engine->sharing;
    CHECK(sharing->lock(db->engine, ENGINE_SCHEMA_LOCK, true, err));
    TRY(cluster_catch_up(db, name, err));
    db->next_space_id = db->stored_next_space_id;
    TRY(redefine(db, name, create, edit, context, err));
out:
    sharing->unlock(db->engine, ENGINE_SCHEMA_LOCK);
    return rc == FACET_OK ? cluster_await_table(db, name, err) : rc;
}

enum facet_code redefine_table(struct profile_db *db, struct facet_slice name, bool create,
                               redefine_edit edit, void *context, struct facet_error *err)
{
    CHECK(db_check_writable(db, err));
    pthread_mutex_lock(&db->schema_lock);
    enum facet_code rc = (db->engine->sharing != NULL ? redefine_shared : redefine)(
        db, name, create, edit, context, err);
    pthread_mutex_unlock(&db->schema_lock);
    return rc;
}
