/* Applying records on a follower, so that its schema and its observers' caches follow. */
#include "base/error.h"
#include "base/text.h"
#include "profile/replica/follower.h"
#include "profile/replica/private.h"

/* What a record changes beside the spaces. One that does is committed by itself. */
struct effects {
    struct facet_slice table, definition; /* A NULL definition drops the table. */
    struct facet_slice state;
    bool makes_space;
};

static bool find_effects(const struct log_record *record, struct effects *effects)
{
    *effects = (struct effects){.makes_space = log_makes_space(record)};
    struct facet_slice steps = record->steps;
    /* Such a commit writes to no other space. */
    for (struct log_step step; log_next_step(&steps, &step) && step.space == META_SPACE_ID;) {
        struct facet_slice value =
            step.action == ENGINE_PUT ? step.entry.value : (struct facet_slice){0};
        if (step.action == ENGINE_NOTE) {
            continue;
        }
        if (slice_starts_with(step.entry.row, SLICE(META_TABLE_PREFIX))) {
            effects->table = slice_after(step.entry.row, strlen(META_TABLE_PREFIX));
            effects->definition = value;
        } else if (slice_is(step.entry.row, META_REPLICA)) {
            effects->state = value;
        }
    }
    return effects->table.size > 0 || effects->state.size > 0 || effects->makes_space;
}

static void pass_note(struct replica *replica, const struct log_step *step)
{
    struct profile_db *db = replica->db;
    const struct profile_note note = {step->space, step->entry.row, step->entry.value};
    const char *tag = step->entry.key.size > 0 ? step->entry.key.data : NULL;
    if (tag != NULL && *tag == ERASURE_NOTE) {
        pthread_mutex_lock(&replica->lock);
        buffer_add(&replica->erased_tables, note.key);
        pthread_mutex_unlock(&replica->lock);
    }
    for (size_t i = 0; i < db->observer_count; i++) {
        const struct profile_observer *observer = &db->observers[i];
        if (observer->replay != NULL && (tag == NULL || *tag == observer->note_tag)) {
            observer->replay(observer->context, tag == NULL ? NULL : &note, db->last_commit);
        }
    }
}

static void pass_notes(struct replica *replica, struct facet_slice steps)
{
    for (struct log_step step; log_next_step(&steps, &step);) {
        if (step.action == ENGINE_NOTE) {
            pass_note(replica, &step);
        }
    }
}

/* `catalog` and `state` are NULL where they stay as they are. */
static enum facet_code commit(struct replica *replica, const struct log_record *records,
                              size_t count, struct catalog *catalog,
                              const struct replica_state *state, struct facet_error *err)
{
    struct profile_db *db = replica->db;
    struct profile_snapshot *before = NULL;
    lock_take(&db->commit_lock);
    enum facet_code rc = db->engine->log->apply(db->engine, records, count, err);
    if (rc == FACET_OK) {
        db->last_commit++;
        for (size_t i = 0; i < count; i++) {
            pass_notes(replica, records[i].steps);
        }
        before = db_publish(db, catalog != NULL ? catalog : db->latest->catalog);
    }
    if (rc == FACET_OK && state != NULL) {
        pthread_mutex_lock(&replica->lock);
        replica->state = *state;
        db->epoch = replica_epoch_number(state);
        pthread_mutex_unlock(&replica->lock);
    }
    lock_release(&db->commit_lock);
    db_release_snapshot(db, before);
    return rc;
}

static enum facet_code redefine(struct replica *replica, const struct log_record *record,
                                const struct effects *effects, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_db *db = replica->db;
    const struct profile_table *next = NULL;
    struct catalog *catalog = NULL;
    struct profile_view view;
    profile_view_open(db, &view);
    if (effects->definition.data != NULL) {
        json_t *document =
            json_loadb(effects->definition.data, effects->definition.size, JSON_ALLOW_NUL, NULL);
        rc = catalog_build_table(db, effects->table, document, 0, UINT64_MAX, &next, err);
        json_decref(document);
        TRY(rc);
    }
    catalog = catalog_with(view.snapshot->catalog, effects->table, next);
    TRY(commit(replica, record, 1, catalog, NULL, err));
    /* Until the sync, a restart may find the old definition. */
    TRY(profile_sync_always(db, err));
    catalog_discard_spaces(catalog_find(view.snapshot->catalog, effects->table), next);
out:
    if (rc != FACET_OK) {
        error_wrap(err, "table '%s'", SHOWN(effects->table));
    }
    catalog_release(db, catalog);
    catalog_release_table(db, next);
    profile_view_close(&view);
    return rc;
}

static enum facet_code apply_alone(struct replica *replica, const struct log_record *record,
                                   const struct effects *effects, struct facet_error *err)
{
    if (effects->state.size > 0) {
        struct replica_state state;
        CHECK(replica_state_decode(effects->state, &state, err));
        return commit(replica, record, 1, NULL, &state, err);
    }
    return effects->makes_space ? commit(replica, record, 1, NULL, NULL, err)
                                : redefine(replica, record, effects, err);
}

static enum facet_code apply_all(struct replica *replica, const struct log_record *records,
                                 size_t count, struct facet_error *err)
{
    if (!replica->db->following) {
        return error_set(err, FACET_CONFLICT, "this server has been promoted");
    }
    struct effects effects;
    for (size_t start = 0, end = 0; start < count; start = ++end) {
        while (end < count && !find_effects(&records[end], &effects)) {
            end++;
        }
        CHECK(end > start ? commit(replica, records + start, end - start, NULL, NULL, err)
                          : FACET_OK);
        CHECK(end < count ? apply_alone(replica, &records[end], &effects, err) : FACET_OK);
    }
    return FACET_OK;
}

enum facet_code replica_apply(struct profile_db *db, struct facet_slice records,
                              struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct log_record *parsed = NULL;
    size_t count = 0;
    TRY(log_split_records(records, &arena, &parsed, &count, err));
    pthread_mutex_lock(&db->replica->change_lock);
    rc = apply_all(db->replica, parsed, count, err);
    rc = rc == FACET_OK ? profile_sync_always(db, err) : rc;
    pthread_mutex_unlock(&db->replica->change_lock);
out:
    arena_fini(&arena);
    return rc;
}

enum facet_code replica_describe(struct profile_db *db, struct replica_fetch *fetch,
                                 struct facet_error *err)
{
    struct replica *replica = db->replica;
    fetch->at = replica_extent(replica).last;
    CHECK(replica_sync_locally(replica, err));
    pthread_mutex_lock(&replica->lock);
    fetch->caller.id = replica->self.id;
    fetch->caller.store = slice_of(db->engine->id.text);
    fetch->scrubbed = replica->self.scrubbed;
    if (replica->options.archiving && replica->archive.scrubbed < fetch->scrubbed) {
        fetch->scrubbed = replica->archive.scrubbed; /* Its archive is a part of it. */
    }
    fetch->set_aside = replica->set_aside;
    pthread_mutex_unlock(&replica->lock);
    return FACET_OK;
}

bool replica_is_awaited(struct profile_db *db)
{
    struct replica *replica = db->replica;
    pthread_mutex_lock(&replica->lock);
    bool awaited = replica->state.waits && replica->state.standby == replica->self.id;
    pthread_mutex_unlock(&replica->lock);
    return awaited;
}

void replica_note_link(struct profile_db *db, const char *primary, bool linked, uint64_t last)
{
    struct replica *replica = db->replica;
    pthread_mutex_lock(&replica->lock);
    if (db->following && replica->self.standing == REPLICA_FOLLOWS) {
        replica_set_address(replica->primary, slice_of(primary));
        replica->linked = linked;
        replica->primary_position = linked ? last : replica->primary_position;
        if (linked && replica->synced >= last) {
            replica->caught_up_us = clock_steady_us();
        }
    }
    pthread_mutex_unlock(&replica->lock);
}
