/* Coordination with no other server: every lock is free, and only this one changes the schema. */
#include "profile/engine/coordination.h"

static enum facet_code schema_read(struct engine *engine, struct engine_space *meta,
                                   struct arena *arena, struct engine_entry **entries,
                                   size_t *count, uint64_t *version, struct facet_error *err)
{
    if (*version > 0) {
        return FACET_OK;
    }
    const struct engine_ops *ops = engine->ops;
    struct engine_snapshot *snapshot = ops->snapshot_take(engine);
    struct engine_cursor *cursor = ops->cursor_open(
        engine, snapshot, meta, &(struct engine_range){.stop.row = SLICE(ENGINE_META_BULK)});
    for (struct engine_entry entry; ops->cursor_next(cursor, &entry);) {
        struct engine_entry copy = {.row = arena_copy(arena, entry.row),
                                    .value = arena_copy(arena, entry.value)};
        *ARENA_PUSH(arena, *entries, *count) = copy;
    }
    enum facet_code rc = ops->cursor_close(cursor, err);
    ops->snapshot_release(engine, snapshot);
    *version = 1;
    return rc;
}

static void schema_adopt(struct engine *engine, uint64_t version)
{
    (void)engine, (void)version;
}

static enum facet_code schema_await(struct engine *engine, uint64_t version,
                                    struct facet_error *err)
{
    (void)engine, (void)version, (void)err;
    return FACET_OK;
}

static enum facet_code lock(struct engine *engine, enum engine_lock which, struct facet_error *err)
{
    (void)engine, (void)which, (void)err;
    return FACET_OK;
}

static void unlock(struct engine *engine, enum engine_lock which)
{
    (void)engine, (void)which;
}

static int64_t lease(struct engine *engine)
{
    (void)engine;
    return 0;
}

static enum facet_code lease_is_held(struct engine *engine, int64_t id, bool *held,
                                     struct facet_error *err)
{
    (void)engine, (void)err;
    *held = id == 0;
    return FACET_OK;
}

static bool leads(struct engine *engine)
{
    (void)engine;
    return true;
}

const struct engine_coordination engine_standalone = {
    .schema_read = schema_read,
    .schema_adopt = schema_adopt,
    .schema_await = schema_await,
    .lock = lock,
    .unlock = unlock,
    .lease = lease,
    .lease_is_held = lease_is_held,
    .leads = leads,
};
