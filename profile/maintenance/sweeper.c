/* The thread that frees expired cells. Reads and counts never wait for it. */
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "profile/cluster/cluster.h"
#include "profile/maintenance/alter.h"
#include "profile/maintenance/clock_guard.h"
#include "profile/maintenance/family_pass.h"
#include "profile/sync.h"

struct sweeper {
    int64_t interval_ms;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stop_asked;
    _Atomic bool stopping;
};

static _Thread_local bool is_sweeper;

static enum facet_code sweep_keys(struct profile_db *db, struct facet_slice name,
                                  struct facet_error *err)
{
    struct profile_view view;
    const struct profile_table *table = NULL;
    profile_view_open(db, &view);
    enum facet_code rc =
        profile_view_definition(&view, name, &table, err) == FACET_OK
            ? db->engine->sharing->sweep(view.snapshot, table->rows->stored, view.now, err)
            : FACET_OK;
    profile_view_close(&view);
    return rc;
}

enum facet_code profile_sweep(struct profile_db *db, struct facet_error *err)
{
    db_end_held_views(db, 0);
    /* Names are copied so that no view stays open for the length of a sweep. */
    struct arena arena = {0};
    struct target {
        struct facet_slice table, family;
        const struct profile_observer *observer; /* In place of a family. With neither: keys. */
    } *targets = NULL;
    size_t count = 0;
    struct profile_view view;
    profile_view_open(db, &view);
    for (size_t i = 0; i < view.table_count; i++) {
        const struct profile_table *table = view.tables[i];
        if (db->engine->sharing != NULL) {
            *ARENA_PUSH(&arena, targets, count) =
                (struct target){.table = arena_copy(&arena, table->name)};
        }
        /* An alter sweeps the families that it has marked, and counts what it removes. */
        bool altering = profile_table_attachment(table, PROFILE_JOB_KIND, SLICE(ALTER_JOB)) != NULL;
        for (size_t j = 0; j < table->family_count; j++) {
            if (table->families[j].ttl_seconds > 0 &&
                !(altering && profile_family_is_marked(&table->families[j]))) {
                *ARENA_PUSH(&arena, targets, count) =
                    (struct target){arena_copy(&arena, table->name),
                                    .family = arena_copy(&arena, table->families[j].name)};
            }
        }
        for (size_t j = 0; j < table->attachment_count; j++) {
            if (table->attachments[j].observer->sweep != NULL) {
                *ARENA_PUSH(&arena, targets, count) = (struct target){
                    arena_copy(&arena, table->name), .observer = table->attachments[j].observer};
            }
        }
    }
    profile_view_close(&view);

    /* One table's trouble must not keep the others from being swept. */
    enum facet_code first = db->engine->ops->tend(db->engine, err);
    clock_guard_save(db);
    for (size_t i = 0; i < count && clock_guard_warning(db) == NULL; i++) {
        struct facet_error failure;
        const struct profile_observer *observer = targets[i].observer;
        enum facet_code rc =
            observer != NULL ? observer->sweep(observer->context, db, targets[i].table, &failure)
            : targets[i].family.size == 0
                ? sweep_keys(db, targets[i].table, &failure)
                : upkeep_family(db, targets[i].table, targets[i].family, UPKEEP_DUE, &failure);
        if (rc != FACET_OK && first == FACET_OK) {
            first = error_set(err, rc, "sweep of table '%s': %s", targets[i].table.data,
                              failure.message);
        }
    }
    arena_fini(&arena);
    return first;
}

static bool rest(struct sweeper *sweeper)
{
    int64_t deadline_us = clock_steady_us() + sweeper->interval_ms * 1000;
    pthread_mutex_lock(&sweeper->lock);
    while (!sweeper->stopping &&
           clock_wait_until(&sweeper->stop_asked, &sweeper->lock, deadline_us)) {
    }
    pthread_mutex_unlock(&sweeper->lock);
    return !sweeper->stopping;
}

static void *run(void *context)
{
    struct profile_db *db = context;
    enum facet_code last = FACET_OK;
    is_sweeper = true;
    profile_show_commits_at_once(); /* What it removes is hidden already. */
    while (rest(db->sweeper)) {
        const struct engine_sharing *sharing = db->engine->sharing;
        if (sharing != NULL && !sharing->leads(db->engine)) {
            continue;
        }
        struct facet_error err;
        enum facet_code rc = profile_sweep(db, &err);
        if (rc != FACET_OK && rc != FACET_CANCELLED && rc != last) {
            log_line("%s", err.message);
        }
        last = rc;
    }
    return NULL;
}

enum facet_code upkeep_start_sweeper(struct profile_db *db, int64_t interval_ms,
                                     struct facet_error *err)
{
    if (interval_ms <= 0) {
        return FACET_OK;
    }
    struct sweeper *sweeper = db->sweeper = memory_zeroed(1, sizeof(*sweeper));
    sweeper->interval_ms = interval_ms;
    pthread_mutex_init(&sweeper->lock, NULL);
    pthread_cond_init(&sweeper->stop_asked, NULL);
    int failure = pthread_create(&sweeper->thread, NULL, run, db);
    if (failure != 0) {
        free(sweeper);
        db->sweeper = NULL;
        return error_set(err, FACET_BUSY, "cannot start the sweeper: %s", strerror(failure));
    }
    return FACET_OK;
}

bool upkeep_is_stopping(const struct profile_db *db)
{
    return db->sweeper != NULL && db->sweeper->stopping;
}

bool upkeep_is_sweeper(void)
{
    return is_sweeper;
}

void upkeep_stop_sweeper(struct profile_db *db)
{
    struct sweeper *sweeper = db->sweeper;
    if (sweeper == NULL) {
        return;
    }
    pthread_mutex_lock(&sweeper->lock);
    sweeper->stopping = true;
    pthread_cond_signal(&sweeper->stop_asked);
    pthread_mutex_unlock(&sweeper->lock);
    pthread_join(sweeper->thread, NULL);
    free(sweeper);
    db->sweeper = NULL;
}
