/* The job that settles segments: it reviews every row of a table, for all that need it at once.
 *
 * It stores no checkpoint, which would name a row. A pass that a stop cuts short begins again, and
 * writes nothing for the rows that it had done. */
#include "base/error.h"
#include "coproc/segments/private.h"
#include "coproc/segments/review.h"
#include "profile/sync.h"

enum {
    ROWS_A_LISTING = 512,
    JOINED_POLL_MS = 5,
    RETRY_US = 10 * 1000000,
    /* A pass this young begins again for a new segment, so that a script of many needs only one. */
    YOUNG_US = 1000000,
    SHOW_EVERY_US = 1000000,
};

/* One for each table that ever had a pass, under the lock of the passes. */
struct pass_entry {
    struct segments *segments;
    struct facet_slice table;
    int64_t job; /* 0 unless one will look at the definitions again. */
    int64_t failed_us;
};

struct pass {
    struct job *job;
    struct pass_entry *entry;
    struct profile_db *db;
    int64_t started_us, shown_us;

    uint64_t space; /* Of the table's progress. */
    struct arena arena;
    uint32_t *ids;
    int64_t *versions;
    struct facet_slice *cursors; /* Into what each joins, from before the first row. */
    size_t count;
};

static bool is_wanted(const struct segment *segment)
{
    return !segment->settled && segment->standing.query != NULL;
}

static bool needs_pass(const struct segment_set *set)
{
    bool needs = false;
    for (size_t i = 0; set != NULL && i < set->count; i++) {
        needs |= is_wanted(&set->all[i]);
    }
    return needs;
}

/* With the lock of the passes held. */
static bool table_needs_pass(const struct segments *segments, struct facet_slice table)
{
    struct profile_view view;
    profile_view_open(segments->db, &view);
    bool needs = needs_pass(segment_set_in(&view, table));
    profile_view_close(&view);
    return needs;
}

static enum facet_code go_on(void *context, struct facet_error *err)
{
    struct pass *pass = context;
    if (clock_steady_us() - pass->shown_us >= SHOW_EVERY_US) {
        progress_show_pass(pass->db, pass->entry->table, true);
        pass->shown_us = clock_steady_us();
    }
    return job_check_now(pass->job, err);
}

static uint64_t numbers_taken(const struct profile_view *view, const struct profile_table *table)
{
    struct engine *engine = profile_engine(view->db);
    struct engine_space_stats stats = {.estimated_entries = table->numbers->counter};
    if (!profile_view_has(view, ENGINE_ORDERED_COMMITS)) {
        engine->ops->space_stats(engine, table->numbers->stored, &stats);
    }
    return stats.estimated_entries;
}

static enum facet_code choose_segments(struct profile_txn *txn, void *context,
                                       struct facet_error *err)
{
    struct pass *pass = context;
    const struct profile_view *view = profile_txn_view(txn);
    const struct segment_set *set = segment_set_in(view, pass->entry->table);
    pass->count = 0;
    if (set == NULL) {
        return FACET_OK;
    }
    pass->space = set->progress->id;
    pass->ids = ARENA_NEW(&pass->arena, uint32_t, set->count);
    pass->versions = ARENA_NEW(&pass->arena, int64_t, set->count);
    pass->cursors = ARENA_NEW(&pass->arena, struct facet_slice, set->count);
    for (size_t i = 0; i < set->count; i++) {
        const struct segment *each = &set->all[i];
        if (is_wanted(each) && segment_can_be_judged(view, each)) {
            pass->ids[pass->count] = each->id;
            pass->versions[pass->count] = each->version;
            CHECK(follow_find_ends(view, each, &pass->arena, &pass->cursors[pass->count++], err));
        }
    }
    if (pass->count > 0) {
        job_expect_rows(pass->job, numbers_taken(view, set->table));
    }
    return FACET_OK;
}

/* Whether the definitions still call for this pass. */
static bool is_worth_finishing(const struct pass *pass, const struct profile_view *view,
                               const struct segment_set *set)
{
    if (set == NULL || set->progress->id != pass->space) {
        return false;
    }
    size_t own = 0, wanted = 0;
    for (size_t i = 0; i < pass->count; i++) {
        const struct segment *segment = segment_by_id(set, pass->ids[i]);
        own += segment != NULL && segment->version == pass->versions[i];
    }
    for (size_t i = 0; i < set->count; i++) {
        wanted += is_wanted(&set->all[i]) && segment_can_be_judged(view, &set->all[i]);
    }
    return own > 0 && (own == wanted || clock_steady_us() - pass->started_us > YOUNG_US);
}

/* Lists nothing, and forgets the segments, if the pass is to end early. */
static enum facet_code list_rows(struct pass *pass, struct buffer *from, struct arena *arena,
                                 struct facet_slice *rows, size_t *count, struct facet_error *err)
{
    struct profile_view view;
    struct profile_cursor cursor = {0};
    profile_view_open(pass->db, &view);
    const struct segment_set *set = segment_set_in(&view, pass->entry->table);
    *count = 0;
    if (is_worth_finishing(pass, &view, set)) {
        cursor = profile_cursor_open(
            &view, set->table->rows,
            &(struct engine_range){.start.row = buffer_slice(from), .bulk = true});
        for (struct engine_entry entry;
             *count < ROWS_A_LISTING && profile_cursor_next(&cursor, &entry);) {
            rows[(*count)++] = arena_copy(arena, entry.row);
        }
    } else {
        pass->count = 0;
    }
    if (*count > 0) {
        buffer_set(from, rows[*count - 1]);
        buffer_add_byte(from, 0);
    }
    enum facet_code rc = profile_cursor_close(&cursor, FACET_OK, err);
    profile_view_close(&view);
    return rc;
}

static enum facet_code review_table(struct pass *pass, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct buffer from = {0};
    struct facet_slice rows[ROWS_A_LISTING];
    for (size_t count = ROWS_A_LISTING; count == ROWS_A_LISTING; arena_reset(&arena)) {
        TRY(go_on(pass, err));
        TRY(list_rows(pass, &from, &arena, rows, &count, err));
        TRY(review_rows(pass->db, pass->entry->table, rows, count, pass->ids, pass->count, err));
        for (size_t i = 0; i < count; i++) {
            TRY(job_count_row(pass->job, err));
        }
    }
out:
    buffer_fini(&from);
    arena_fini(&arena);
    return rc;
}

static enum facet_code mark_settled(const struct profile_table *table,
                                    const struct profile_attachment *present,
                                    struct profile_attachment_spec *next, void *context,
                                    struct facet_error *err)
{
    (void)err;
    const struct pass *pass = context;
    const struct segment_set *set = segment_set_of(table);
    json_t *all = json_object_get(next->config, SEGMENTS_ATTACHMENT);
    next->remove = present == NULL;
    for (size_t i = 0; set != NULL && set->progress->id == pass->space && i < pass->count; i++) {
        const struct segment *segment = segment_by_id(set, pass->ids[i]);
        if (segment != NULL) {
            json_object_set_new(json_object_get(all, segment->name.data), SEGMENT_SETTLED,
                                json_integer(pass->versions[i]));
        }
    }
    return FACET_OK;
}

static enum facet_code make_pass(struct pass *pass, struct facet_error *err)
{
    CHECK(go_on(pass, err));
    CHECK(profile_transact(pass->db, NULL, 0, choose_segments, pass, err));
    if (pass->count == 0) {
        return job_rest(pass->job, JOINED_POLL_MS, err); /* For the pass of a joined table. */
    }
    CHECK(profile_fence_table(pass->db, pass->entry->table, go_on, pass, err));
    CHECK(review_table(pass, err));
    for (size_t i = 0; i < pass->count; i++) {
        CHECK(follow_save(pass->db,
                          (struct follow_place){pass->entry->table, pass->space, pass->ids[i],
                                                pass->versions[i], pass->cursors[i]},
                          err));
    }
    enum facet_code rc =
        pass->count == 0
            ? FACET_OK
            : profile_update_attachment(pass->db, pass->entry->table, SEGMENTS_ATTACHMENT,
                                        SLICE(SEGMENTS_ATTACHMENT), mark_settled, pass, err);
    return rc == FACET_NOT_FOUND ? FACET_OK : rc;
}

static bool goes_on(struct pass_entry *entry, enum facet_code rc)
{
    struct segments *segments = entry->segments;
    pthread_mutex_lock(&segments->passes_lock);
    bool needed = rc == FACET_OK && table_needs_pass(segments, entry->table);
    entry->job = needed ? entry->job : 0;
    entry->failed_us = rc == FACET_OK ? 0 : clock_steady_us();
    pthread_mutex_unlock(&segments->passes_lock);
    return needed;
}

static enum facet_code run_passes(struct job *job, void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    profile_show_commits_at_once(); /* They change no answer. */
    struct pass_entry *entry = context;
    for (int64_t shown_us = 0; goes_on(entry, rc);) {
        struct pass pass = {job, entry, job_db(job), clock_steady_us(), .shown_us = shown_us};
        rc = make_pass(&pass, err);
        shown_us = pass.shown_us;
        arena_fini(&pass.arena);
    }
    progress_show_pass(job_db(job), entry->table, false);
    return rc;
}

static const struct job_type pass_job = {"segments", .run = run_passes, .transient = true,
                                         .must_finish = true, .names_foreign_rows = true};

static enum facet_code is_left_to_another(const struct segments *segments, struct facet_slice table,
                                          bool *left, struct facet_error *err)
{
    struct profile_view view;
    profile_view_open(segments->db, &view);
    const struct segment_set *set = segment_set_in(&view, table);
    enum facet_code rc = profile_view_has(&view, ENGINE_FAILOVER) && needs_pass(set)
                             ? progress_has_pass(&view, set, left, err)
                             : FACET_OK;
    profile_view_close(&view);
    return rc;
}

enum facet_code pass_start(struct segments *segments, struct facet_slice table, bool urgent,
                           int64_t *job, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    bool left = false;
    *job = 0;
    CHECK(urgent ? FACET_OK : is_left_to_another(segments, table, &left, err));
    pthread_mutex_lock(&segments->passes_lock);
    if (!left && table_needs_pass(segments, table)) {
        struct map_slot *slot = map_claim(&segments->passes, &segments->passes_arena, table);
        if (slot->value == NULL) {
            slot->value = ARENA_NEW(&segments->passes_arena, struct pass_entry, 1);
        }
        struct pass_entry *entry = slot->value;
        if (entry->segments == NULL) {
            *entry = (struct pass_entry){segments, .table = slot->key};
        }
        bool rested = entry->failed_us == 0 || clock_steady_us() - entry->failed_us > RETRY_US;
        if (entry->job == 0 && (urgent || rested)) {
            const struct job_request request = {&pass_job, table, SLICE(SEGMENTS_ATTACHMENT),
                                                JOB_DEFAULT_RATE, .context = entry};
            rc = jobs_start(segments->jobs, &request, &entry->job, err);
        }
        *job = entry->job;
    }
    pthread_mutex_unlock(&segments->passes_lock);
    return rc;
}
