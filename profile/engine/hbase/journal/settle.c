#include "profile/engine/hbase/journal/settle.h"

#include "profile/engine/hbase/entries.h"

enum {
    ROWS_A_TRIP = 2048,
    MAX_FENCES = 8,
};

struct settling {
    struct engine_snapshot *session;
    const struct engine_space *rows;
    int64_t fence_before;
    struct arena arena;
    struct record **asked, **overtaken;
    size_t asked_count, overtaken_count;
};

static enum facet_code get_many(struct settling *settling, const char *table,
                                const struct gateway_get *gets, size_t count,
                                struct gateway_row **found, struct facet_error *err)
{
    struct engine_snapshot *session = settling->session;
    *found = ARENA_NEW(&settling->arena, struct gateway_row, count);
    for (size_t at = 0; at < count; at += ROWS_A_TRIP) {
        size_t size = count - at < ROWS_A_TRIP ? count - at : ROWS_A_TRIP;
        CHECK(session_vouch(session,
                            gateway_get_many(session->gateway, table, gets + at, size,
                                             &settling->arena, *found + at, err),
                            err));
    }
    return FACET_OK;
}

/* Leaves in `asked` those that it has fenced, to be asked again. */
static enum facet_code ask_rows(struct settling *settling, struct facet_error *err)
{
    struct engine_snapshot *session = settling->session;
    const char *table = settling->rows->rows_table.text;
    size_t count = settling->asked_count;
    struct gateway_get *gets = ARENA_NEW(&settling->arena, struct gateway_get, count);
    for (size_t i = 0; i < count; i++) {
        gets[i] = (struct gateway_get){settling->asked[i]->row,
                                       .select = {.columns = &guard_column, .column_count = 1}};
    }
    struct gateway_row *found = NULL;
    CHECK(get_many(settling, table, gets, count, &found, err));
    settling->asked_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct record *record = settling->asked[i];
        struct guard guard;
        CHECK(guard_of(&found[i], &guard, err));
        if (guard.last.journal == record->place.journal &&
            guard.last.number == record->place.number) {
            record->outcome = LANDED;
        } else if (guard.revision != record->base) {
            *ARENA_PUSH(&settling->arena, settling->overtaken, settling->overtaken_count) = record;
        } else if (record->time < settling->fence_before) {
            /* Whatever became of this call, the guard tells. */
            guard_fence(session->gateway, table, record->row, &guard, hbase_now_ms(session->hbase),
                        err);
            settling->asked[settling->asked_count++] = record;
        }
    }
    return FACET_OK;
}

static bool share_bucket(const struct record *a, const struct record *b)
{
    return a->place.journal == b->place.journal &&
           a->place.number / BUCKET_RECORDS == b->place.number / BUCKET_RECORDS &&
           a->place.number < b->place.number;
}

/* Their rows have moved on. If one of them landed, its outcome was stored before that. */
static enum facet_code read_outcomes(struct settling *settling, struct facet_error *err)
{
    struct record **overtaken = settling->overtaken;
    struct gateway_get *gets = NULL;
    size_t count = 0, records = settling->overtaken_count;
    for (size_t i = 0; i < records; i++) {
        if (i == 0 || !share_bucket(overtaken[i - 1], overtaken[i])) {
            *ARENA_PUSH(&settling->arena, gets, count) =
                bucket_get(overtaken[i]->place, &settling->arena);
        }
    }
    struct gateway_row *bucket = NULL;
    struct records again = {0};
    CHECK(get_many(settling, settling->rows->entries_table.text, gets, count, &bucket, err));
    for (size_t i = 0, at = 0; i < records; i++) {
        if (i == 0 || !share_bucket(overtaken[i - 1], overtaken[i])) {
            again = (struct records){0};
            at = 0;
            CHECK(bucket_parse(bucket++, &settling->arena, &again, err));
        }
        while (at < again.count && again.items[at].place.number != overtaken[i]->place.number) {
            at++;
        }
        if (at == again.count) {
            return error_set(err, FACET_GONE, "a record was trimmed while it was being read");
        }
        overtaken[i]->outcome = again.items[at].outcome == LANDED ? LANDED : LOST;
    }
    return FACET_OK;
}

static enum facet_code settle(struct settling *settling, const struct records *lists, size_t count,
                              struct facet_error *err)
{
    for (size_t j = 0; j < count; j++) {
        const struct records *list = &lists[j];
        for (size_t i = 0; i < list->count; i++) {
            struct record *record = &list->items[i];
            if (record->outcome == PENDING && record->row.size == 0) {
                record->outcome = LOST; /* An erased one has its outcome, so this fills a gap. */
            } else if (record->outcome == PENDING) {
                *ARENA_PUSH(&settling->arena, settling->asked, settling->asked_count) = record;
            }
        }
    }
    for (int fences = 0; settling->asked_count > 0; fences++) {
        if (fences == MAX_FENCES) {
            return error_set(err, FACET_IO, "HBase does not let an unfinished commit be fenced");
        }
        CHECK(ask_rows(settling, err));
    }
    return read_outcomes(settling, err);
}

enum facet_code settle_some(struct engine_snapshot *session, const struct engine_space *rows,
                            const struct records *lists, size_t count, struct facet_error *err)
{
    struct settling settling = {session, rows, .fence_before = INT64_MIN};
    if (!session->hbase->engine.read_only) {
        settling.fence_before = hbase_now_ms(session->hbase) - ABANDONED_MS;
    }
    enum facet_code rc = settle(&settling, lists, count, err);
    arena_fini(&settling.arena);
    return rc;
}

enum facet_code settle_all(struct engine_snapshot *session, const struct engine_space *rows,
                           struct records records, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct settling settling = {session, rows, .fence_before = INT64_MAX};
    struct changes outcomes = {0};
    TRY(settle(&settling, &records, 1, err));
    for (size_t i = 0; i < records.count; i++) {
        const struct record *record = &records.items[i];
        if (!record->outcome_is_stored) {
            outcome_put(record->place, record->outcome, &settling.arena, &outcomes);
        }
    }
    rc = entries_write(session, rows->entries_table.text, outcomes.items, outcomes.count, err);
out:
    arena_fini(&settling.arena);
    return rc;
}

enum facet_code journals_note_landed(struct engine_snapshot *session, struct engine_space *rows,
                                     const struct place *places, size_t count,
                                     struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct directory directory = {0};
    struct changes outcomes = {0};
    TRY(count == 0 ? FACET_OK : directory_read(session, rows, &arena, &directory, err));
    for (size_t i = 0; i < count; i++) {
        if (!directory_has_trimmed(&directory, places[i])) {
            outcome_put(places[i], LANDED, &arena, &outcomes);
        }
    }
    rc = entries_write(session, rows->entries_table.text, outcomes.items, outcomes.count, err);
out:
    arena_fini(&arena);
    return rc;
}
