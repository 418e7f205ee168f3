/* The values that the names in segments stand for, such as the ids of tags.
 *
 * A query looks them up each time. A standing query cannot, so the table's definition holds them,
 * and is changed when they change. Until then, readers must not go by the stored answers. */
#include "base/error.h"
#include "base/json_bytes.h"
#include "base/scope.h"
#include "coproc/segments/private.h"
#include "index/query/value_names.h"
#include "profile/write/edit.h"

enum {
    NOTE_TAG = 'n'
};

static enum facet_code add_name(const struct value_names *names, struct query_literal name,
                                json_t *all, struct facet_error *err)
{
    struct query_literal *values = &name;
    size_t count = 1;
    CHECK(value_names_expand(names, &values, &count, err));
    struct facet_slice key = saved_name_key(names->index, name.text, names->arena);
    json_t *stored = json_array();
    for (size_t i = 1; i < count; i++) {
        json_array_append_new(stored, json_bytes_new(values[i].text));
    }
    if (count > 1) {
        json_object_setn(all, key.data, key.size, stored);
    }
    json_decref(stored);
    return FACET_OK;
}

enum facet_code names_look_up(const struct segments *segments, const struct profile_view *view,
                              const struct standing *standing, json_t *all, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct reader reader = {view, standing->table, .bitmaps = segments->bitmaps};
    for (size_t i = 0; i < standing->step_count; i++) {
        const struct query_term *step = standing->steps[i].term;
        struct value_names names = {0};
        if (step->condition->name_count > 0) {
            TRY(value_names_open(&reader, step->source.index, &arena, &names, err));
        }
        for (size_t j = 0; names.column.table != NULL && j < step->condition->name_count; j++) {
            TRY(add_name(&names, step->condition->literals[j], all, err));
        }
    }
out:
    reader_fini(&reader);
    arena_fini(&arena);
    return rc;
}

enum facet_code names_of_table(const struct profile_view *view, const struct segment_set *set,
                               json_t *all, struct facet_error *err)
{
    for (size_t i = 0; set != NULL && i < set->count; i++) {
        const struct standing *standing = &set->all[i].standing;
        CHECK(standing->query == NULL ? FACET_OK
                                      : names_look_up(set->owner, view, standing, all, err));
    }
    return FACET_OK;
}

/* A segment's readers need no role on the tables of names. */
static enum facet_code compare_names(const struct profile_view *view, const struct segment_set *set,
                                     bool *changed, struct facet_error *err)
{
    json_t *all = json_object();
    bool was_bound = scope_bind_tables(false);
    enum facet_code rc = names_of_table(view, set, all, err);
    scope_bind_tables(was_bound);
    *changed = rc == FACET_OK && set != NULL && !json_equal(all, saved_names(set->table));
    json_decref(all);
    return rc;
}

enum facet_code names_follow(struct segments *segments, struct facet_slice table, bool *busy,
                             struct facet_error *err)
{
    bool changed = false;
    struct profile_view view;
    profile_view_open(segments->db, &view);
    enum facet_code rc = compare_names(&view, segment_set_in(&view, table), &changed, err);
    profile_view_close(&view);
    *busy |= changed;
    return changed ? define_refresh_names(segments, table, err) : rc;
}

/* Readers */

/* One reader looks the names up for all, after each commit that may have changed them. */
static enum facet_code check_set(const struct profile_view *view, struct segment_set *set,
                                 bool *current, struct facet_error *err)
{
    uint64_t last = set->names_checked, after = last / 2;
    bool changed = last % 2 != 0;
    if (after != view->commit + 1 && (after > view->commit || view->schema_commit >= after ||
                                      set->owner->last_names_commit >= after)) {
        CHECK(compare_names(view, set, &changed, err));
        set->names_checked = 2 * (view->commit + 1) + changed;
    }
    *current = !changed;
    return FACET_OK;
}

enum facet_code names_are_current(const struct profile_view *view, const struct segment *segment,
                                  bool *current, struct facet_error *err)
{
    *current = true;
    if (!profile_view_has(view, ENGINE_ORDERED_COMMITS)) {
        return FACET_OK;
    }
    if (segment->may_have_names) {
        CHECK(check_set(view, segment_set_of(segment->set->table), current, err));
    }
    for (size_t i = 0; *current && i < segment->standing.join_count; i++) {
        const struct standing_join *join = &segment->standing.joins[i];
        const struct segment_set *set = NULL;
        const struct segment *joined = segment_of_join(view, join->table, join->query, &set);
        CHECK(joined == NULL ? FACET_OK : names_are_current(view, joined, current, err));
    }
    return FACET_OK;
}

static void note_commit(struct profile_txn *txn, uint64_t commit, void *segments)
{
    (void)txn;
    ((struct segments *)segments)->last_names_commit = commit;
}

static void replay(void *segments, const struct profile_note *note, uint64_t commit)
{
    (void)note;
    note_commit(NULL, commit, segments);
}

static enum facet_code watch_edit(void *context, const struct profile_attachment *attachment,
                                  struct profile_edit *edit, struct facet_error *err)
{
    (void)attachment, (void)err;
    struct segments *segments = context;
    if (!profile_view_has(profile_txn_view(edit->txn), ENGINE_ORDERED_COMMITS) ||
        !value_names_may_change(edit)) {
        return FACET_OK;
    }
    void **noted = profile_txn_slot(edit->txn, &segments->last_names_commit);
    if (*noted == NULL) {
        *noted = segments;
        profile_txn_defer(edit->txn, PROFILE_ORDERED, note_commit, segments);
        profile_txn_note(edit->txn, NOTE_TAG, edit->table->rows, SLICE_EMPTY, SLICE_EMPTY);
    }
    return FACET_OK;
}

struct profile_observer segments_names_observer(struct segments *segments)
{
    return (struct profile_observer){.kind = "names",
                                     .context = segments,
                                     .every_table = true,
                                     .note_tag = NOTE_TAG,
                                     .stage = watch_edit,
                                     .replay = replay};
}
