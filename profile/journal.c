#include "profile/journal.h"

#include "base/error.h"
#include "profile/db_private.h"

enum {
    LEAST_KEPT_MS = 10 * 60 * 1000 /* A server that falls further behind empties its caches. */
};

static const struct engine_journals *journals_of(const struct profile_view *view)
{
    return view->db->engine->journals;
}

enum facet_code profile_journal_read(const struct profile_view *view,
                                     const struct profile_table *table, struct engine_tail *tail,
                                     struct facet_error *err)
{
    return journals_of(view)->read(view->stored, table->rows->stored, tail, err);
}

static struct facet_slice redact(void *context, const struct engine_record *record,
                                 const struct engine_note *note, struct arena *arena)
{
    const struct profile_db *db = context;
    for (size_t i = 0; i < db->observer_count; i++) {
        const struct profile_observer *observer = &db->observers[i];
        if (observer->redact != NULL && observer->note_tag == note->tag) {
            return observer->redact(record, note, arena);
        }
    }
    return slice_make(NULL, 0);
}

enum facet_code profile_journal_erase(const struct profile_view *view,
                                      const struct profile_table *table,
                                      const struct engine_erased *rows, size_t count,
                                      struct facet_error *err)
{
    return journals_of(view)->erase(view->stored, table->rows->stored, rows, count, redact,
                                    view->db, err);
}

void db_replay_note(void *snapshot, const struct engine_note *note, uint64_t commit)
{
    const struct profile_db *db = ((const struct profile_snapshot *)snapshot)->db;
    for (size_t i = 0; i < db->observer_count; i++) {
        const struct profile_observer *observer = &db->observers[i];
        if (observer->replay != NULL && note == NULL) {
            observer->replay(observer->context, NULL, commit);
        } else if (observer->replay != NULL && note->tag == observer->note_tag) {
            observer->replay(observer->context,
                             &(struct profile_note){note->space, note->key, note->value}, commit);
        }
    }
}

enum facet_code profile_view_pin(const struct profile_view *view, const struct profile_space *space,
                                 struct facet_error *err)
{
    const struct engine_half_finder finder = {view->db->find_halves, view->db};
    return profile_view_has(view, ENGINE_JOURNALS)
               ? journals_of(view)->pin(view->stored, space->stored, &finder, err)
               : FACET_OK;
}

bool profile_view_meets_merges(const struct profile_view *view, const struct profile_table *table)
{
    return profile_view_has(view, ENGINE_JOURNALS) && table->aliases != NULL;
}

enum facet_code profile_view_pin_merges(const struct profile_view *view,
                                        const struct profile_table *table, struct facet_error *err)
{
    return profile_view_meets_merges(view, table) ? profile_view_pin(view, table->rows, err)
                                                  : FACET_OK;
}

/* A table's first merge waits until every server has the schema that tells of it. */
enum facet_code profile_view_check_merges(const struct profile_view *view,
                                          const struct profile_table *table,
                                          struct facet_error *err)
{
    if (!profile_view_has(view, ENGINE_JOURNALS) || table->aliases != NULL) {
        return FACET_OK;
    }
    struct profile_view latest;
    profile_view_open(view->db, &latest);
    const struct profile_table *now = profile_view_find(&latest, table->name);
    bool began = now != NULL && now->aliases != NULL;
    profile_view_close(&latest);
    return began ? error_set(err, FACET_CONFLICT, "rows were merged while the table was read")
                 : FACET_OK;
}

enum facet_code profile_view_merged_key(const struct profile_view *view,
                                        const struct profile_table *table,
                                        struct facet_slice number, bool *followed,
                                        struct arena *arena, struct facet_slice *row,
                                        struct facet_error *err)
{
    if (row->data != NULL || !profile_view_has(view, ENGINE_JOURNALS)) {
        return FACET_OK;
    }
    CHECK(*followed ? FACET_OK : profile_journal_follow(view, table, err));
    *followed = true;
    return journals_of(view)->get_kept(view->stored, table->numbers->stored, number, arena, row,
                                       err);
}

bool profile_view_pinned_at(const struct profile_view *view, const struct profile_space *space,
                            uint64_t *commit)
{
    *commit = view->commit;
    return profile_view_has(view, ENGINE_JOURNALS)
               ? journals_of(view)->pinned_at(view->stored, space->stored, commit)
               : profile_view_has(view, ENGINE_ORDERED_COMMITS);
}

bool profile_view_changes(const struct profile_view *view, const struct profile_space *space,
                          uint64_t commit, struct arena *arena, struct engine_change **changes,
                          size_t *count)
{
    return journals_of(view)->changes(view->stored, space->stored, commit, arena, changes, count);
}

enum facet_code profile_view_is_past_pin(const struct profile_view *view,
                                         const struct profile_table *table, struct facet_slice row,
                                         bool *past, struct facet_error *err)
{
    return journals_of(view)->is_past_pin(view->stored, table->rows->stored, row, past, err);
}

enum facet_code profile_journal_follow(const struct profile_view *view,
                                       const struct profile_table *table, struct facet_error *err)
{
    return journals_of(view)->follow(view->stored, table->rows->stored, err);
}

enum facet_code profile_journal_trim(const struct profile_view *view,
                                     const struct profile_table *table, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct engine_kept kept = {.age_ms = LEAST_KEPT_MS};
    for (size_t i = 0; i < table->attachment_count; i++) {
        const struct profile_attachment *attachment = &table->attachments[i];
        if (attachment->observer->journal_cursor != NULL) {
            struct facet_slice *cursor = ARENA_PUSH(&arena, kept.cursors, kept.cursor_count);
            TRY(attachment->observer->journal_cursor(attachment, view, &arena, cursor, err));
        }
    }
    rc = journals_of(view)->trim(view->stored, table->rows->stored, view->now, &kept, err);
out:
    arena_fini(&arena);
    return rc;
}
