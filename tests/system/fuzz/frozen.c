#include "tests/system/fuzz/frozen.h"

#include "base/error.h"
#include "profile/engine/log.h"
#include "tests/system/fuzz/target.h"

_Thread_local struct facet_slice (*frozen_damage)(struct facet_slice value);

static const struct engine_ops *real;
static struct engine_ops operations;
static struct engine_log log_operations;

static struct {
    struct engine_space *handle;
    enum engine_layout layout;
} spaces[128]; /* By id. */

static enum facet_code open_and_note(struct engine *engine, uint64_t id, enum engine_layout layout,
                                     bool create, struct engine_space **space,
                                     struct facet_error *err)
{
    CHECK(real->space_open(engine, id, layout, create, space, err));
    REQUIRE(id < COUNT_OF(spaces));
    spaces[id].handle = *space;
    spaces[id].layout = layout;
    return FACET_OK;
}

static void close_and_forget(struct engine *engine, struct engine_space *space, bool destroy)
{
    for (size_t id = 0; id < COUNT_OF(spaces); id++) {
        spaces[id].handle = spaces[id].handle == space ? NULL : spaces[id].handle;
    }
    real->space_close(engine, space, destroy);
}

static enum facet_code refuse(struct engine *engine, struct facet_error *err)
{
    (void)engine;
    return error_set(err, FACET_IO, "storage: frozen");
}

static enum facet_code open_again(struct engine *engine, uint64_t id, enum engine_layout layout,
                                  bool create, struct engine_space **space, struct facet_error *err)
{
    (void)create;
    if (id >= COUNT_OF(spaces) || spaces[id].handle == NULL || spaces[id].layout != layout) {
        return refuse(engine, err);
    }
    *space = spaces[id].handle;
    return FACET_OK;
}

static void keep_space(struct engine *engine, struct engine_space *space, bool destroy)
{
    (void)engine, (void)space, (void)destroy;
}

static void keep_all(struct engine *engine)
{
    (void)engine;
}

static enum facet_code refuse_commit(struct engine *engine, const struct engine_write *writes,
                                     size_t count, struct facet_error *err)
{
    (void)writes, (void)count;
    return refuse(engine, err);
}

static enum facet_code refuse_ingest(struct engine *engine, struct engine_space *space,
                                     const struct engine_entry *entries, size_t count,
                                     struct facet_error *err)
{
    (void)space, (void)entries, (void)count;
    return refuse(engine, err);
}

static enum facet_code refuse_upkeep(struct engine *engine, struct engine_space *space,
                                     struct facet_error *err)
{
    (void)space;
    return refuse(engine, err);
}

static enum facet_code refuse_copy(struct engine *engine, const char *directory,
                                   struct facet_error *err)
{
    (void)directory;
    return refuse(engine, err);
}

static enum facet_code refuse_backup(struct engine *engine, const char *directory, uint32_t keep,
                                     struct facet_slice erasures, struct engine_backup *made,
                                     struct facet_error *err)
{
    (void)directory, (void)keep, (void)erasures, (void)made;
    return refuse(engine, err);
}

/* A follower's first call would write this, and then begin the log. */
static enum facet_code refuse_file(struct engine *engine, enum log_file file,
                                   struct facet_slice content, struct facet_error *err)
{
    (void)file;
    return content.size == 0 ? FACET_OK : refuse(engine, err);
}

static enum facet_code get(struct engine *engine, struct engine_snapshot *snapshot,
                           struct engine_space *space, struct engine_key key, struct arena *arena,
                           struct facet_slice *value, struct facet_error *err)
{
    CHECK(real->get(engine, snapshot, space, key, arena, value, err));
    if (frozen_damage != NULL && value->data != NULL) {
        *value = frozen_damage(*value);
    }
    return FACET_OK;
}

static bool cursor_next(struct engine_cursor *cursor, struct engine_entry *entry)
{
    bool found = real->cursor_next(cursor, entry);
    if (frozen_damage != NULL && found) {
        entry->value = frozen_damage(entry->value);
    }
    return found;
}

void frozen_prepare(struct engine *engine)
{
    real = engine->ops;
    operations = *real;
    operations.space_open = open_and_note;
    operations.space_close = close_and_forget;
    engine->ops = &operations;
    log_operations = *engine->log;
    engine->log = &log_operations;
}

void frozen_freeze(void)
{
    operations.close = operations.destroy_unopened = keep_all;
    operations.space_open = open_again;
    operations.space_close = keep_space;
    operations.get = get;
    operations.cursor_next = cursor_next;
    operations.commit = refuse_commit;
    operations.ingest = refuse_ingest;
    operations.flush = operations.compact = refuse_upkeep;
    operations.scrub = refuse;
    operations.checkpoint = refuse_copy;
    operations.backup = refuse_backup;
    log_operations.save_file = refuse_file;
}

void frozen_thaw(void)
{
    operations = *real;
}
