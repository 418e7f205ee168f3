#include "profile/engine/hbase/session.h"

#include "base/memory.h"
#include "profile/engine/hbase/journal.h"

enum {
    MAX_NAMED_KEYS = 64, /* Of one space; then all of it is wanted. */
};

struct engine_snapshot *session_open(struct engine *engine,
                                     const struct engine_session_options *options)
{
    struct engine_snapshot *session = memory_zeroed(1, sizeof(*session));
    session->hbase = hbase_of(engine);
    session->gateway = options->sweeping ? session->hbase->background : session->hbase->gateway;
    session->options = *options;
    session->use = (struct lease_use){.schema = options->schema, .writing = options->writing};
    lease_use_begin(session->hbase->lease, &session->use);
    return session;
}

void session_close(struct engine *engine, struct engine_snapshot *session)
{
    if (session == NULL) {
        return;
    }
    if (session->hbase != NULL) {
        lease_use_end(hbase_of(engine)->lease, &session->use);
    }
    images_forget(session);
    journals_unpin(session);
    arena_fini(&session->rows.arena);
    arena_fini(&session->entries.arena);
    arena_fini(&session->arena);
    buffer_fini(&session->key);
    free(session);
}

enum facet_code session_vouch(struct engine_snapshot *session, enum facet_code rc,
                              struct facet_error *err)
{
    /* A table may be missing because it was dropped while this server had no lease. */
    CHECK(rc == FACET_NOT_FOUND ? FACET_OK : hbase_outcome(rc, err));
    enum facet_code leased = lease_use_check(session->hbase->lease, &session->use, err);
    session->stale |= leased == FACET_CONFLICT;
    return leased != FACET_OK ? leased : hbase_outcome(rc, err);
}

bool session_wants(const struct engine_snapshot *session, size_t count,
                   const struct engine_space *space, struct facet_slice key)
{
    for (const struct want *want = session->wants; count-- > 0; want++) {
        if (want->space == space &&
            (want->key.data == NULL || (key.data != NULL && slice_equal(want->key, key)))) {
            return true;
        }
    }
    return false;
}

static void add_want(struct engine_snapshot *session, struct want want)
{
    if (session_wants(session, session->want_count, want.space, want.key)) {
        return;
    }
    size_t named = 0;
    bool missed_before = false;
    for (size_t i = 0; i < session->want_count; i++) {
        named += session->wants[i].space == want.space;
        missed_before |= session->wants[i].space == want.space && session->wants[i].missed;
    }
    bool all = want.key.data == NULL || named == MAX_NAMED_KEYS || (want.missed && missed_before);
    want.key = all ? slice_make(NULL, 0) : arena_copy(&session->arena, want.key);
    *ARENA_PUSH(&session->arena, session->wants, session->want_count) = want;
}

void session_want(struct engine_snapshot *session, struct engine_space *space,
                  struct facet_slice key)
{
    if (space->kind == SPACE_COLUMNS && key.size <= HBASE_KEY_BYTES) {
        add_want(session, (struct want){space, key, false});
    }
}

void session_learn(struct engine_snapshot *session, const struct engine_space *space,
                   struct facet_slice key)
{
    add_want(session, (struct want){space, key, true});
}

void session_expect(struct engine_snapshot *session, struct engine_space *space,
                    const struct facet_slice *rows, size_t count)
{
    bool of_entries = space->kind == SPACE_ENTRIES || space->kind == SPACE_META;
    struct expected *expected = of_entries ? &session->entries : &session->rows;
    arena_reset(&expected->arena);
    *expected =
        (struct expected){expected->arena, of_entries ? space->id : space->home, .count = 0};
    expected->keys = ARENA_NEW(&expected->arena, struct facet_slice, count);
    for (size_t i = 0; i < count; i++) {
        /* Those above refuse an impossible row when they come to it. HBase would refuse all. */
        if (of_entries || (rows[i].size > 0 && rows[i].size <= HBASE_KEY_BYTES)) {
            expected->keys[expected->count++] = arena_copy(&expected->arena, rows[i]);
        }
    }
}

size_t expected_find(struct expected *expected, uint64_t space, struct facet_slice key)
{
    for (size_t step = 0; expected->space == space && step < expected->count; step++) {
        size_t at = (expected->next + step) % expected->count;
        if (slice_equal(expected->keys[at], key)) {
            expected->next = at;
            return at;
        }
    }
    return expected->count;
}
