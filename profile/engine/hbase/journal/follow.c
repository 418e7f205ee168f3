/* Following a table's journals, and showing its entries as of one point in them.
 *
 * Whatever a scan sees has landed, so a round that begins after the scan meets its record. Undoing
 * the changes since the pin then leaves exactly the entries as they were. */
#include "base/memory.h"
#include "profile/engine/hbase/entries.h"
#include "profile/engine/hbase/journal/private.h"
#include "profile/engine/hbase/journal/tail.h"

struct pin {
    struct journals *journals;
    struct history_hold hold;
    struct frontier frontier;
    struct past *past;
    struct pin *next;
};

enum {
    MOST_ROUNDS = 16 /* Of one pin. Seldom is one torn, and hardly ever two in a row. */
};

/* With the replay lock held. */
static void forget_all(const struct engine_snapshot *session, struct follower *follower)
{
    uint64_t commit = ++session->hbase->replayed;
    journal_history_forget(&follower->history, commit);
    session->options.replay(session->options.context, NULL, commit);
}

static void replay_record(void *context, const struct engine_record *record)
{
    const struct tail *tail = context;
    const struct engine_snapshot *session = tail->session;
    struct follower *follower = &tail->rows->journals->follower;
    pthread_mutex_lock(&session->hbase->replay_lock);
    uint64_t commit = ++session->hbase->replayed;
    if (record->row.size == 0) {
        journal_history_forget(&follower->history, commit);
    }
    for (size_t i = 0; i < record->note_count; i++) {
        const struct engine_note *note = &record->notes[i];
        if (note->tag == ENGINE_CHANGE_TAG) {
            journal_history_add(&follower->history, note, commit);
        } else {
            session->options.replay(session->options.context, note, commit);
        }
    }
    pthread_mutex_unlock(&session->hbase->replay_lock);
}

static enum facet_code take_record(struct tail *tail, const struct engine_record *record,
                                   struct facet_error *err)
{
    (void)err;
    struct follower *follower = &tail->rows->journals->follower;
    pasts_add(&follower->pasts, NULL, record);
    pairs_take(&follower->pairs, record, (struct replayer){replay_record, tail});
    return FACET_OK;
}

static enum facet_code read_round(struct engine_snapshot *session, struct journals *journals,
                                  struct facet_error *err)
{
    struct follower *follower = &journals->follower;
    struct tail tail = {session, journals->rows, &follower->frontier, true, .visit = take_record};
    enum facet_code rc = follower->started ? tail_read(&tail, err) : FACET_GONE;
    if (rc != FACET_GONE) {
        return rc;
    }
    struct frontier end = {0};
    tail.frontier = &end;
    rc = tail_start(&tail, false, err);
    frontier_fini(rc == FACET_OK ? &follower->frontier : &end);
    CHECK(rc);
    follower->frontier = end;
    if (follower->started) {
        pthread_mutex_lock(&session->hbase->replay_lock);
        forget_all(session, follower);
        pthread_mutex_unlock(&session->hbase->replay_lock);
    }
    pasts_lose(&follower->pasts);
    pairs_forget(&follower->pairs);
    follower->started = follower->pairs.torn = follower->pairs.unchecked = true;
    return FACET_OK;
}

static enum facet_code take_round(struct engine_snapshot *session, struct journals *journals,
                                  struct facet_error *err)
{
    struct follower *follower = &journals->follower;
    struct pairs *pairs = &follower->pairs;
    uint64_t round = ++follower->rounds;
    bool was_torn = pairs->torn;
    pairs->torn = false;
    enum facet_code rc = read_round(session, journals, err);
    pairs->torn |= was_torn && rc != FACET_OK;
    if (!pairs->torn) {
        pairs->ended.size = 0;
    }
    follower->whole_round = rc == FACET_OK ? round : follower->whole_round;
    return rc;
}

/* Reads on until what has been replayed has both halves of each pair, or neither. */
static enum facet_code mend_pairs(struct engine_snapshot *session, struct journals *journals,
                                  const struct engine_half_finder *finder, struct facet_error *err)
{
    struct follower *follower = &journals->follower;
    struct pairs *pairs = &follower->pairs;
    struct replayer replayer = {replay_record, &(struct tail){session, .rows = journals->rows}};
    for (int rounds = 0; pairs->torn || pairs->unchecked; rounds++) {
        if (rounds == MOST_ROUNDS) {
            session->stale = true;
            return error_set(err, FACET_CONFLICT, "the journals were never read to a whole end");
        }
        CHECK(pairs->torn ? FACET_OK
                          : pairs_check(pairs, session, journals->rows, &follower->frontier, finder,
                                        replayer, err));
        CHECK(take_round(session, journals, err));
    }
    return FACET_OK;
}

static void set_pin(struct engine_snapshot *session, struct follower *follower, struct pin *pin)
{
    pthread_mutex_lock(&session->hbase->replay_lock);
    pin->hold.commit = session->hbase->replayed;
    pthread_mutex_unlock(&session->hbase->replay_lock);
    journal_history_hold(&follower->history, &pin->hold);
    frontier_copy(&pin->frontier, &follower->frontier);
    if (session->resumed != NULL && past_is_of(session->resumed, &follower->pasts)) {
        pin->past = past_share(session->resumed);
        return;
    }
    pin->past = past_open(&follower->pasts);
    const struct first_half *half;
    TAILQ_FOREACH(half, &follower->pairs.held, link)
    {
        pasts_add(&follower->pasts, pin->past, &half->record);
    }
}

/* Any round that begins after the call will do, so the threads that wait share the next. */
static enum facet_code lock_and_read(struct engine_snapshot *session, struct journals *journals,
                                     struct facet_error *err)
{
    struct follower *follower = &journals->follower;
    uint64_t earlier = follower->rounds;
    pthread_mutex_lock(&follower->lock);
    return follower->whole_round <= earlier ? take_round(session, journals, err) : FACET_OK;
}

static enum facet_code catch_up(struct engine_snapshot *session, struct journals *journals,
                                struct facet_error *err)
{
    enum facet_code rc = lock_and_read(session, journals, err);
    pthread_mutex_unlock(&journals->follower.lock);
    return rc;
}

enum facet_code journals_follow(struct engine_snapshot *session, struct engine_space *rows,
                                struct facet_error *err)
{
    return rows->journals->follower.started ? catch_up(session, rows->journals, err) : FACET_OK;
}

static const struct pin *find_pin(const struct engine_snapshot *session,
                                  const struct engine_space *space)
{
    const struct pin *pin = session->pins;
    while (pin != NULL && pin->journals != space->journals) {
        pin = pin->next;
    }
    return pin;
}

enum facet_code journals_pin(struct engine_snapshot *session, struct engine_space *space,
                             const struct engine_half_finder *finder, struct facet_error *err)
{
    if (find_pin(session, space) != NULL) {
        return FACET_OK;
    }
    struct journals *journals = space->journals;
    struct pin *pin = ARENA_NEW(&session->arena, struct pin, 1);
    *pin = (struct pin){journals, .next = session->pins};
    enum facet_code rc = lock_and_read(session, journals, err);
    rc = rc == FACET_OK ? mend_pairs(session, journals, finder, err) : rc;
    if (rc == FACET_OK) {
        set_pin(session, &journals->follower, pin);
        session->pins = pin;
    }
    pthread_mutex_unlock(&journals->follower.lock);
    CHECK(rc);
    if (pin->past == session->resumed && !past_is_sound(pin->past)) {
        return error_set(err, FACET_GONE, "what merges have changed is no longer kept");
    }
    return session_vouch(session, FACET_OK, err); /* The round may have been another's. */
}

void journals_unpin(struct engine_snapshot *session)
{
    for (struct pin *pin = session->pins; pin != NULL; pin = pin->next) {
        journal_history_release(&pin->journals->follower.history, &pin->hold);
        frontier_fini(&pin->frontier);
        past_release(pin->past);
    }
    past_release(session->resumed);
}

struct engine_snapshot *journals_keep_pin(struct engine_snapshot *session)
{
    if (session->pins == NULL) {
        return NULL;
    }
    struct engine_snapshot *kept = memory_zeroed(1, sizeof(*kept));
    kept->resumed = past_share(session->pins->past);
    return kept;
}

bool journals_resume(struct engine_snapshot *session, struct engine_space *rows,
                     const struct engine_snapshot *kept)
{
    if (past_is_of(kept->resumed, &rows->journals->follower.pasts)) {
        session->resumed = past_share(kept->resumed);
    }
    return session->resumed != NULL;
}

enum facet_code journals_get_kept(struct engine_snapshot *session, struct engine_space *space,
                                  struct facet_slice key, struct arena *arena,
                                  struct facet_slice *value, struct facet_error *err)
{
    const struct pin *pin = find_pin(session, space);
    *value = slice_make(NULL, 0);
    return pin == NULL || session->options.writing
               ? FACET_OK
               : past_get(pin->past, space->id, key, arena, value, err);
}

bool journals_pinned_at(const struct engine_snapshot *session, const struct engine_space *space,
                        uint64_t *commit)
{
    const struct pin *pin = find_pin(session, space);
    *commit = pin != NULL ? pin->hold.commit : 0;
    return pin != NULL;
}

bool journals_changes(const struct engine_snapshot *session, const struct engine_space *space,
                      uint64_t commit, struct arena *arena, struct engine_change **changes,
                      size_t *count)
{
    struct history_question question = {space->id, .from = commit};
    return journals_pinned_at(session, space, &question.to) &&
           journal_history_changes(&space->journals->follower.history, &question, arena, changes,
                                   count);
}

enum facet_code journals_is_past_pin(struct engine_snapshot *session, struct engine_space *rows,
                                     struct facet_slice row, bool *past, struct facet_error *err)
{
    const struct pin *pin = find_pin(session, rows);
    struct image *image = NULL;
    *past = false;
    if (pin != NULL) {
        CHECK(images_row(session, rows, row, &image, err));
        *past = !frontier_has_passed(&pin->frontier, image->guard.last);
    }
    return FACET_OK;
}

static struct gateway_row confirmed_row(const struct engine_space *space, struct facet_slice key,
                                        struct facet_slice value, struct arena *arena)
{
    struct gateway_change change = entry_confirmation(space, key, value, 0, arena);
    struct gateway_cell *cell = arena_alloc(arena, sizeof(*cell));
    *cell = change.cell;
    return (struct gateway_row){change.row, cell, value.data != NULL};
}

/* The rows are asked before the journals are, which must know of all that the rows show. */
static enum facet_code resolve_doubts(struct engine_snapshot *session,
                                      const struct engine_space *space, struct journal_step *step,
                                      struct arena *arena, struct facet_error *err)
{
    for (size_t i = 0; i < step->count; i++) {
        struct gateway_row *row = &step->rows[i];
        if (slice_compare(row->key, step->low) >= 0 && slice_starts_with(row->key, space->prefix) &&
            entry_doubted_row(row).size > 0) {
            struct facet_slice value;
            CHECK(entry_value(session, space, row, arena, &value, err));
            *row = confirmed_row(space, slice_after(row->key, space->prefix.size), value, arena);
        }
    }
    return FACET_OK;
}

struct undoing {
    const struct engine_space *space;
    struct journal_step *step;
    struct arena *arena;
};

static void undo(void *context, const struct engine_change *changes, size_t count)
{
    if (count == 0) {
        return;
    }
    const struct undoing *undoing = context;
    const struct engine_space *space = undoing->space;
    struct journal_step *step = undoing->step;
    struct arena *arena = undoing->arena;
    struct gateway_row *rows = ARENA_NEW(arena, struct gateway_row, step->count + count);
    size_t kept = 0, at = 0;
    int sign = step->reverse ? -1 : 1;
    for (size_t i = 0; i < count; i++) {
        const struct engine_change *change = &changes[step->reverse ? count - 1 - i : i];
        struct gateway_row former = confirmed_row(space, change->key, change->after, arena);
        while (at < step->count && sign * slice_compare(step->rows[at].key, former.key) < 0) {
            rows[kept++] = step->rows[at++];
        }
        at += at < step->count && slice_equal(step->rows[at].key, former.key);
        rows[kept++] = former;
    }
    while (at < step->count) {
        rows[kept++] = step->rows[at++];
    }
    step->rows = rows;
    step->count = kept;
}

enum facet_code journals_rewind(struct engine_snapshot *session, const struct engine_space *space,
                                struct journal_step *step, struct arena *arena,
                                struct facet_error *err)
{
    struct history_question question = {space->id, UINT64_MAX, .passes_repairs = true};
    if (!journals_pinned_at(session, space, &question.to)) {
        return FACET_OK;
    }
    CHECK(resolve_doubts(session, space, step, arena, err));
    CHECK(catch_up(session, space->journals, err));
    question.low = slice_after(step->low, space->prefix.size);
    if (slice_starts_with(step->high, space->prefix)) {
        question.high = slice_after(step->high, space->prefix.size);
    }
    struct undoing undoing = {space, step, arena};
    pairs_undo(&space->journals->follower.pairs, question, arena, undo, &undoing);
    struct engine_change *changes = NULL;
    size_t count = 0;
    if (!journal_history_changes(&space->journals->follower.history, &question, arena, &changes,
                                 &count)) {
        session->stale = true;
        return error_set(err, FACET_CONFLICT, "the table changed too much while it was being read");
    }
    undo(&undoing, changes, count);
    return FACET_OK;
}

enum facet_code journals_rewind_rows(struct engine_snapshot *session,
                                     const struct engine_space *space, struct gateway_row *rows,
                                     size_t count, struct arena *arena, const bool **former,
                                     struct facet_error *err)
{
    const struct pin *pin = session->options.writing ? NULL : find_pin(session, space);
    bool *replaced = ARENA_NEW(arena, bool, count), changed = false;
    *former = replaced;
    if (pin == NULL) {
        return FACET_OK;
    }
    for (size_t i = 0; i < count; i++) {
        struct guard guard;
        CHECK(guard_of(&rows[i], &guard, err));
        changed |= !frontier_has_passed(&pin->frontier, guard.last);
    }
    CHECK(changed ? catch_up(session, pin->journals, err) : FACET_OK);
    for (size_t i = 0; i < count; i++) {
        struct facet_slice kept;
        CHECK(past_get(pin->past, space->home, rows[i].key, arena, &kept, err));
        replaced[i] = kept.data != NULL;
        CHECK(replaced[i] ? past_decode_row(kept, arena, &rows[i], err) : FACET_OK);
    }
    return FACET_OK;
}
