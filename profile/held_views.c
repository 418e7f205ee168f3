#include "profile/held_views.h"

#include "profile/db_private.h"

#include <assert.h>
#include <sodium.h>
#include <stdlib.h>

static bool ends_sooner(const struct held_view *a, const struct held_view *b)
{
    if (a->id == 0 || b->id == 0) {
        return a->id == 0;
    }
    return a->precious != b->precious ? b->precious : a->used_ms < b->used_ms;
}

uint64_t profile_view_hold(const struct profile_view *view, bool precious)
{
    struct profile_db *db = view->db;
    struct held_view held = {
        .view = *view, .used_ms = clock_now_ms(db->clock), .precious = precious};
    if (!profile_view_has(view, ENGINE_SNAPSHOTS)) {
        held.view.stored = precious ? db->engine->journals->keep_pin(view->stored) : NULL;
        if (held.view.stored == NULL) {
            return 0;
        }
    }
    /* Random, so that a cursor from another server or from before a restart finds nothing. */
    randombytes_buf(&held.id, sizeof(held.id));
    held.id |= 1;
    lock_take(&db->snapshot_lock);
    struct held_view *slot = db->held;
    for (struct held_view *other = db->held; other < db->held + MAX_HELD_VIEWS && slot->id != 0;
         other++) {
        slot = ends_sooner(other, slot) ? other : slot;
    }
    struct held_view ended = {0};
    if (slot->precious && !precious) {
        held.id = 0;
    } else {
        view->snapshot->references++;
        ended = *slot;
        *slot = held;
    }
    lock_release(&db->snapshot_lock);
    profile_view_close(&ended.view);
    return held.id;
}

static struct held_view *find(struct profile_db *db, uint64_t id)
{
    assert(lock_is_held(LOCK_SNAPSHOT));
    for (size_t i = 0; id != 0 && i < MAX_HELD_VIEWS; i++) {
        if (db->held[i].id == id) {
            return &db->held[i];
        }
    }
    return NULL;
}

bool profile_view_resume(struct profile_db *db, uint64_t id, struct profile_view *view)
{
    if (!engine_has(db->engine, ENGINE_SNAPSHOTS)) {
        return false;
    }
    int64_t now = clock_now_ms(db->clock);
    lock_take(&db->snapshot_lock);
    struct held_view *held = find(db, id);
    if (held != NULL) {
        held->used_ms = now;
        held->view.snapshot->references++;
        *view = held->view;
    }
    lock_release(&db->snapshot_lock);
    return held != NULL;
}

bool profile_view_resume_pin(const struct profile_view *view, const struct profile_table *table,
                             uint64_t id)
{
    struct profile_db *db = view->db;
    lock_take(&db->snapshot_lock);
    struct held_view *held = find(db, id);
    bool resumed = held != NULL && db->engine->journals->resume(view->stored, table->rows->stored,
                                                                held->view.stored);
    if (resumed) {
        held->used_ms = view->now;
    }
    lock_release(&db->snapshot_lock);
    return resumed;
}

void profile_view_let_go(struct profile_db *db, uint64_t id)
{
    struct profile_view ended = {0};
    lock_take(&db->snapshot_lock);
    struct held_view *held = find(db, id);
    if (held != NULL) {
        ended = held->view;
        *held = (struct held_view){0};
    }
    lock_release(&db->snapshot_lock);
    profile_view_close(&ended);
}

void db_end_held_views(struct profile_db *db, uint64_t before_serial)
{
    struct profile_view ended[MAX_HELD_VIEWS];
    size_t count = 0;
    int64_t now = clock_now_ms(db->clock);
    lock_take(&db->snapshot_lock);
    for (struct held_view *held = db->held; held < db->held + MAX_HELD_VIEWS; held++) {
        if (held->id != 0 && (held->view.snapshot->serial < before_serial ||
                              llabs(now - held->used_ms) > HELD_VIEW_IDLE_MS)) {
            ended[count++] = held->view;
            *held = (struct held_view){0};
        }
    }
    lock_release(&db->snapshot_lock);
    for (size_t i = 0; i < count; i++) {
        profile_view_close(&ended[i]);
    }
    db_end_memos(db, before_serial > 0);
}
