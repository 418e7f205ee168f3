#include "profile/engine/hbase/journal/pairs.h"

#include "base/memory.h"

void pairs_init(struct pairs *pairs)
{
    pthread_mutex_init(&pairs->lock, NULL);
    TAILQ_INIT(&pairs->held);
}

uint64_t pair_of(const struct engine_record *record, bool *is_second)
{
    for (size_t i = 0; i < record->note_count; i++) {
        if (record->notes[i].tag == ENGINE_PAIR_TAG) {
            struct decoder in = {.rest = record->notes[i].value};
            uint64_t pair = decode_u64(&in);
            *is_second = decode_byte(&in) != 0;
            return pair;
        }
    }
    *is_second = false;
    return 0;
}

static void hold(struct pairs *pairs, uint64_t pair, const struct engine_record *record)
{
    struct first_half *half = memory_zeroed(1, sizeof(*half));
    struct arena *arena = &half->arena;
    struct engine_note *notes = ARENA_NEW(arena, struct engine_note, record->note_count);
    half->pair = pair;
    half->record = (struct engine_record){arena_copy(arena, record->row), record->time,
                                          record->base, notes, record->note_count};
    journal_history_init(&half->changes);
    journal_history_hold(&half->changes, &half->hold);
    for (size_t i = 0; i < record->note_count; i++) {
        const struct engine_note *note = &record->notes[i];
        notes[i] = (struct engine_note){note->tag, note->space, arena_copy(arena, note->key),
                                        arena_copy(arena, note->value)};
        if (note->tag == ENGINE_CHANGE_TAG) {
            journal_history_add(&half->changes, &notes[i], 1);
        }
    }
    pthread_mutex_lock(&pairs->lock);
    TAILQ_INSERT_TAIL(&pairs->held, half, link);
    pthread_mutex_unlock(&pairs->lock);
}

static void drop(struct pairs *pairs, struct first_half *half)
{
    pthread_mutex_lock(&pairs->lock);
    TAILQ_REMOVE(&pairs->held, half, link);
    pthread_mutex_unlock(&pairs->lock);
    journal_history_fini(&half->changes);
    arena_fini(&half->arena);
    free(half);
}

/* In this order, so that a reader who asks here first and the history next cannot miss it. */
static void release(struct pairs *pairs, struct first_half *half, struct replayer replayer)
{
    replayer.replay(replayer.context, &half->record);
    drop(pairs, half);
}

void pairs_forget(struct pairs *pairs)
{
    for (struct first_half *half = TAILQ_FIRST(&pairs->held), *next; half != NULL; half = next) {
        next = TAILQ_NEXT(half, link);
        drop(pairs, half);
    }
    buffer_fini(&pairs->ended);
}

static bool has_ended(const struct pairs *pairs, uint64_t pair)
{
    const uint64_t *ended = (const uint64_t *)pairs->ended.data;
    bool found = false;
    for (size_t i = 0; i < pairs->ended.size / sizeof(pair); i++) {
        found |= ended[i] == pair;
    }
    return found;
}

static bool changes_entries(const struct engine_record *record)
{
    bool changes = false;
    for (size_t i = 0; i < record->note_count; i++) {
        changes |= record->notes[i].tag == ENGINE_CHANGE_TAG && record->notes[i].value.size > 0;
    }
    return changes;
}

void pairs_take(struct pairs *pairs, const struct engine_record *record, struct replayer replayer)
{
    bool is_second = false, matched = false;
    uint64_t pair = pair_of(record, &is_second);
    for (struct first_half *half = TAILQ_FIRST(&pairs->held), *next; half != NULL; half = next) {
        next = TAILQ_NEXT(half, link);
        bool completes = half->pair == pair;
        if (completes || (slice_equal(half->record.row, record->row) && changes_entries(record))) {
            matched |= completes;
            pairs->torn |= !completes;
            release(pairs, half, replayer);
        }
    }
    if (is_second && !matched) {
        buffer_add(&pairs->ended, slice_make(&pair, sizeof(pair)));
        pairs->torn = true;
    }
    if (pair != 0 && !is_second && record->row.size > 0 && !has_ended(pairs, pair)) {
        hold(pairs, pair, record);
    } else {
        replayer.replay(replayer.context, record);
    }
}

void pairs_undo(struct pairs *pairs, struct history_question question, struct arena *arena,
                void (*undo)(void *context, const struct engine_change *changes, size_t count),
                void *context)
{
    question.to = 0;
    pthread_mutex_lock(&pairs->lock);
    struct first_half *half;
    TAILQ_FOREACH(half, &pairs->held, link)
    {
        struct engine_change *changes = NULL;
        size_t count = 0;
        journal_history_changes(&half->changes, &question, arena, &changes, &count);
        undo(context, changes, count);
    }
    pthread_mutex_unlock(&pairs->lock);
}

/* After a start */

/* Leaves *record zeroed if it has been trimmed. The place is of one that has landed. */
static enum facet_code read_record(struct engine_snapshot *session, const struct engine_space *rows,
                                   struct place place, struct arena *arena, struct record *record,
                                   struct facet_error *err)
{
    struct gateway_get get = bucket_get(place, arena);
    struct gateway_row bucket;
    struct records found = {0};
    *record = (struct record){0};
    CHECK(session_vouch(
        session, gateway_get(session->gateway, rows->entries_table.text, &get, arena, &bucket, err),
        err));
    CHECK(bucket_parse(&bucket, arena, &found, err));
    if (found.count == 0 || found.items[0].place.number != place.number) {
        return FACET_OK;
    }
    *record = found.items[0];
    record->outcome = LANDED;
    return records_fetch_notes(session, rows, (struct records){record, 1}, arena, err);
}

/* The half is the row's last record, but for those that change no entry. */
static enum facet_code hold_if_passed(struct pairs *pairs, struct engine_snapshot *session,
                                      const struct engine_space *rows,
                                      const struct frontier *frontier, struct engine_half half,
                                      struct arena *arena, struct facet_error *err)
{
    struct guard guard;
    CHECK(session_vouch(
        session, guard_read(session->gateway, rows->rows_table.text, half.row, arena, &guard, err),
        err));
    for (struct record record = {.previous = guard.last}; record.previous.journal != 0;) {
        struct engine_record shown;
        CHECK(read_record(session, rows, record.previous, arena, &record, err));
        CHECK(record_show(&record, arena, &shown, err));
        if (pair_of(&shown, &(bool){false}) == half.pair) {
            if (shown.row.size > 0 && frontier_has_passed(frontier, record.place)) {
                hold(pairs, half.pair, &shown);
            }
            break;
        }
    }
    return FACET_OK;
}

enum facet_code pairs_check(struct pairs *pairs, struct engine_snapshot *session,
                            const struct engine_space *rows, const struct frontier *frontier,
                            const struct engine_half_finder *finder, struct replayer replayer,
                            struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct engine_half *halves = NULL;
    size_t count = 0;
    pairs->torn = true;
    TRY(finder->find(finder->context, rows->id, &arena, &halves, &count, err));
    for (struct first_half *half = TAILQ_FIRST(&pairs->held), *next; half != NULL; half = next) {
        next = TAILQ_NEXT(half, link);
        size_t at = 0;
        while (at < count && halves[at].pair != half->pair) {
            at++;
        }
        if (at < count) {
            halves[at] = halves[--count];
        } else {
            release(pairs, half, replayer);
        }
    }
    for (size_t i = 0; i < count; i++) {
        TRY(hold_if_passed(pairs, session, rows, frontier, halves[i], &arena, err));
    }
    pairs->unchecked = false;
out:
    arena_fini(&arena);
    return rc;
}
