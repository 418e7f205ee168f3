/* The pages of a packed row, which the other targets see only from above. The input is the root
 * page. A line feed and what follows it is a page before that, whose last key is "m". */
#include "profile/engine/rocks/rows/pages.h"
#include "tests/system/fuzz/scratch.h"
#include "tests/system/fuzz/site.h"

#define ROW SLICE("row")

/* As far as a transaction goes before its commit. */
static void edit(struct engine_space *space, enum engine_action action, struct facet_slice key)
{
    static const char value[PAGE_VALUE_BYTES];
    struct facet_error err;
    struct engine *engine = scratch.engine;
    struct engine_snapshot *latest = engine->ops->snapshot_take(engine);
    struct engine_snapshot *own = engine->ops->begin(engine, latest, &site.arena);
    struct facet_slice found;
    fuzz_succeeded(engine->ops->get_label(engine, own, space, ROW, &site.arena, &found, &err),
                   &err);
    fuzz_succeeded(engine->ops->get(engine, own, space, (struct engine_key){ROW, key}, &site.arena,
                                    &found, &err),
                   &err);
    struct engine_write *writes = &(struct engine_write){
        action, space, {ROW, key, slice_make(value, action == ENGINE_PUT ? sizeof(value) : 0)}};
    fuzz_succeeded(engine->ops->prepare(engine, own, &site.arena, &writes, &(size_t){1}, &err),
                   &err);
    engine->ops->snapshot_release(engine, latest);
}

static bool run(struct facet_slice input)
{
    struct facet_error err;
    struct engine_space *space = scratch.spaces[ENGINE_PACKED];
    struct engine_write writes[] = {
        {ENGINE_PUT, space->large, {ROW, SLICE("large"), SLICE("value")}},
        {ENGINE_PUT, space->pages, {ROW, .key = PAGE_ROOT}},
        {ENGINE_PUT, space->pages, {ROW, .key = SLICE("\0m")}},
    };
    bool spilled = slice_split(input, '\n', &writes[1].entry.value, &writes[2].entry.value);
    REQUIRE(scratch.engine->ops->commit(scratch.engine, writes, 2 + spilled, &err) == FACET_OK);
    bool sound = scratch_read_all();
    for (const char *key = "amz"; *key != '\0'; key++) {
        edit(space, ENGINE_PUT, slice_make(key, 1));
        edit(space, ENGINE_DELETE, slice_make(key, 1));
    }
    scratch_clear();
    return sound;
}

const struct fuzz_target fuzz_page = {"page", .run = run};
