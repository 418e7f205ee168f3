#include "tests/system/fuzz/scratch.h"

#include "profile/engine/rocks/db/private.h"
#include "profile/engine/rocks/rocks.h"
#include "tests/system/fuzz/site.h"

enum {
    INPUTS_A_COMPACTION = 256 /* Or each would step over what all before it deleted. */
};

struct scratch scratch;

void scratch_open(const char *directory)
{
    struct facet_error err;
    const struct rocks_options options = {.directory = directory, .memory_bytes = 64 << 20};
    REQUIRE(rocks_open(&options, &scratch.engine, &err) == FACET_OK);
    for (size_t i = 0; i < COUNT_OF(scratch.spaces); i++) {
        REQUIRE(scratch.engine->ops->space_open(scratch.engine, i + 1, (enum engine_layout)i, true,
                                                &scratch.spaces[i], &err) == FACET_OK);
    }
}

void scratch_close(void)
{
    for (size_t i = 0; i < COUNT_OF(scratch.spaces); i++) {
        scratch.engine->ops->space_close(scratch.engine, scratch.spaces[i], false);
    }
    scratch.engine->ops->close(scratch.engine);
}

static bool pass_over(struct engine_space *space, bool deleting)
{
    struct facet_error err;
    struct engine *engine = scratch.engine;
    struct engine_snapshot *snapshot = engine->ops->snapshot_take(engine);
    struct engine_cursor *cursor =
        engine->ops->cursor_open(engine, snapshot, space, &(struct engine_range){0});
    for (struct engine_entry entry; engine->ops->cursor_next(cursor, &entry);) {
        arena_copy(&site.arena, entry.value); /* So that ASan looks at it. */
        const struct engine_write write = {ENGINE_DELETE, space, {entry.row, .key = entry.key}};
        REQUIRE(!deleting || engine->ops->commit(engine, &write, 1, &err) == FACET_OK);
    }
    bool sound = fuzz_succeeded(engine->ops->cursor_close(cursor, &err), &err);
    engine->ops->snapshot_release(engine, snapshot);
    return sound;
}

bool scratch_read_all(void)
{
    bool sound = true;
    for (size_t i = 0; i < COUNT_OF(scratch.spaces); i++) {
        sound = pass_over(scratch.spaces[i], false) && sound;
    }
    return sound;
}

void scratch_clear(void)
{
    static unsigned inputs;
    struct facet_error err;
    bool due = ++inputs % INPUTS_A_COMPACTION == 0;
    for (size_t i = 0; i < COUNT_OF(scratch.spaces); i++) {
        struct engine_space *space = scratch.spaces[i];
        REQUIRE(i == ENGINE_PACKED ? pass_over(space->pages, true) && pass_over(space->large, true)
                                   : pass_over(space, true));
        REQUIRE(!due || scratch.engine->ops->compact(scratch.engine, space, &err) == FACET_OK);
    }
}
