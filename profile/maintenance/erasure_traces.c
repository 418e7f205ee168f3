/* An erasure's last step without ENGINE_OWN_FILES: deleting all else that names the rows, so that
 * the storage's own compaction leaves nothing of them. */
#include "base/error.h"
#include "profile/db_private.h"
#include "profile/journal.h"
#include "profile/maintenance/erasure.h"
#include "profile/read/read.h"
#include "profile/write/txn.h"

#include <sodium.h>
#include <unistd.h>

enum {
    KEYS_A_STEP = 1024,
    CLOCK_MARGIN_MS = 100, /* Each server knows the storage's clock to within a round trip. */
    MAX_ROUNDS = 4,
};

static enum facet_code check_job(void *job, struct facet_error *err)
{
    return job_check_now(job, err);
}

enum facet_code erasure_outwait_writes(struct erasure *erasure, struct facet_slice name,
                                       struct facet_error *err)
{
    struct profile_db *db = jobs_db(erasure->jobs);
    CHECK(erased_share(db, err));
    return profile_fence_table(db, name, check_job, erasure->job, err);
}

struct round {
    struct erasure *erasure;
    int64_t before, latest; /* See `remove_keys` in coordination.h. */
};

typedef enum facet_code (*table_step)(const struct profile_view *view,
                                      const struct profile_table *table,
                                      const struct reached_table *reached, struct round *round,
                                      struct facet_error *err);

static enum facet_code each_table(table_step step, struct round *round, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct erasure *erasure = round->erasure;
    for (size_t i = 0; rc == FACET_OK && i < erasure->table_count; i++) {
        struct profile_view view;
        profile_view_open(jobs_db(erasure->jobs), &view);
        const struct reached_table *reached = erasure->tables[i];
        const struct profile_table *table = profile_view_find(&view, reached->name);
        if (table != NULL && reached->count > 0) {
            rc = step(&view, table, reached, round, err);
        }
        profile_view_close(&view);
    }
    return rc;
}

/* A note needs a row's commit, and nobody else writes to a random key. */
static enum facet_code stage_notice(struct profile_txn *txn, void *name, struct facet_error *err)
{
    (void)err;
    const struct profile_table *table =
        profile_view_find(profile_txn_view(txn), *(struct facet_slice *)name);
    if (table != NULL) {
        uint64_t key[2];
        randombytes_buf(key, sizeof(key));
        profile_txn_for_row(txn, table, slice_make(key, sizeof(key)));
        profile_txn_note(txn, ENGINE_ERASURE_TAG, table->rows, SLICE_EMPTY, SLICE_EMPTY);
    }
    return FACET_OK;
}

/* Any server may be keeping the rows for an export, as they were before a merge. */
static enum facet_code tell_readers(const struct profile_view *view,
                                    const struct profile_table *table,
                                    const struct reached_table *reached, struct round *round,
                                    struct facet_error *err)
{
    (void)round;
    struct facet_slice name = reached->name;
    return profile_view_meets_merges(view, table)
               ? profile_transact(view->db, NULL, 0, stage_notice, &name, err)
               : FACET_OK;
}

/* A merged key that has a row again is someone else's, and observers may still need its latest
 * records. */
static enum facet_code erase_records(const struct profile_view *view,
                                     const struct profile_table *table,
                                     const struct reached_table *reached, struct round *round,
                                     struct facet_error *err)
{
    struct arena *arena = &round->erasure->arena;
    struct engine_erased *erased = ARENA_NEW(arena, struct engine_erased, reached->count);
    for (size_t i = 0; i < reached->count; i++) {
        struct profile_row row = {0};
        if (reached->rows[i].merged) {
            CHECK(profile_get_row(view, table, reached->rows[i].row, arena, &row, err));
        }
        const struct reached_key *key = map_find(&reached->keys, reached->rows[i].row);
        erased[i] = (struct engine_erased){reached->rows[i].row,
                                           row.number != 0 ? round->erasure->deleted_at : INT64_MAX,
                                           key->revision};
    }
    return profile_journal_erase(view, table, erased, reached->count, err);
}

static enum facet_code clear_doubts(const struct profile_view *view,
                                    const struct profile_table *table,
                                    const struct reached_table *reached, struct round *round,
                                    struct facet_error *err)
{
    const struct profile_space **spaces = NULL;
    size_t count = profile_table_spaces(table, &round->erasure->arena, &spaces);
    for (size_t i = 0; i < count; i++) {
        CHECK(view->db->engine->coordination->clear_doubts(
            view->stored, spaces[i]->stored, &reached->keys, check_job, round->erasure->job, err));
    }
    return FACET_OK;
}

static enum facet_code remove_keys(const struct profile_view *view,
                                   const struct profile_table *table,
                                   const struct reached_table *reached, struct round *round,
                                   struct facet_error *err)
{
    for (size_t done = 0; done < reached->count; done += KEYS_A_STEP) {
        struct facet_slice keys[KEYS_A_STEP];
        size_t count = 0;
        for (; count < KEYS_A_STEP && done + count < reached->count; count++) {
            keys[count] = reached->rows[done + count].row;
        }
        CHECK(job_check_now(round->erasure->job, err));
        CHECK(view->db->engine->coordination->remove_keys(
            view->stored, table->rows->stored, keys, count, round->before, &round->latest, err));
    }
    return FACET_OK;
}

/* A key may go once no write that is under way or to come can be dated as early as its last. */
static enum facet_code remove_all_keys(struct erasure *erasure, struct facet_error *err)
{
    struct profile_db *db = jobs_db(erasure->jobs);
    struct round round = {.erasure = erasure};
    for (int rounds = 0; rounds < MAX_ROUNDS; rounds++) {
        round.latest = 0;
        CHECK(each_table(remove_keys, &round, err));
        if (round.latest == 0 && rounds > 0) {
            return FACET_OK;
        }
        round.before = round.latest + 1;
        int64_t wait_ms =
            round.before + CLOCK_MARGIN_MS - db->engine->coordination->now_ms(db->engine);
        if (wait_ms > db->engine->patience_us / 1000) {
            return error_set(err, FACET_IO, "a row was written by a server whose clock is ahead");
        }
        for (; wait_ms > 0; wait_ms -= CLOCK_MARGIN_MS) {
            usleep(CLOCK_MARGIN_MS * 1000);
        }
        CHECK(erased_share(db, err));
    }
    return error_set(err, FACET_CONFLICT, "other clients keep writing and deleting these rows");
}

/* Any table that has been merged from may have held an alias or a mark that names an erased row. */
static void name_tables(struct erasure *erasure)
{
    struct profile_db *db = jobs_db(erasure->jobs);
    struct buffer names = {0};
    struct profile_view view;
    profile_view_open(db, &view);
    db->engine->coordination->name_tables(db->meta.stored, &names);
    for (size_t i = 0; i < view.table_count; i++) {
        const struct profile_table *table = view.tables[i];
        if (table->aliases != NULL || map_find(&erasure->by_name, table->name) != NULL) {
            db->engine->coordination->name_tables(table->rows->stored, &names);
        }
    }
    profile_view_close(&view);
    erasure->to_compact = arena_copy(&erasure->arena, buffer_slice(&names));
    buffer_fini(&names);
}

enum facet_code erasure_remove_traces(struct erasure *erasure, struct facet_error *err)
{
    struct profile_db *db = jobs_db(erasure->jobs);
    CHECK(each_table(tell_readers, &(struct round){.erasure = erasure}, err));
    CHECK(each_table(erase_records, &(struct round){.erasure = erasure}, err));
    CHECK(each_table(clear_doubts, &(struct round){.erasure = erasure}, err));
    CHECK(remove_all_keys(erasure, err));
    CHECK(erasure_outwait_views(db, err));
    CHECK(db->engine->coordination->remove_dropped(db->engine, check_job, erasure->job, err));
    CHECK(erasure_delete_merges(erasure, err));
    name_tables(erasure);
    return FACET_OK;
}
