/* The log of commits, as a follower or a restore reads it. The input is taken as a record's steps,
 * which are sealed and then applied to the scratch engine, and as each thing that travels with
 * them: a record, the list of epochs, a copy's cursor and an archive's list of files. */
#include "profile/engine/log.h"
#include "base/codec.h"
#include "profile/archive/contents.h"
#include "profile/replica/state.h"
#include "tests/system/fuzz/scratch.h"
#include "tests/system/fuzz/site.h"

static bool apply(struct facet_slice steps)
{
    struct facet_error err;
    struct buffer sealed = {0};
    struct log_record record;
    log_begin_record(&sealed);
    buffer_add(&sealed, steps);
    log_seal_record(&sealed, (struct log_mark){1, .position = 1}, 1);
    struct facet_slice rest = buffer_slice(&sealed);
    REQUIRE(log_next_record(&rest, &record, &err) == FACET_OK);
    REQUIRE(rest.size == 0 && slice_equal(record.steps, steps));
    /* A new space would be there for all later inputs. */
    bool applied =
        !log_makes_space(&record) &&
        fuzz_succeeded(scratch.engine->log->copy_in(scratch.engine, record.steps, &err), &err);
    buffer_fini(&sealed);
    return applied;
}

static bool copy_from(struct facet_slice given)
{
    struct facet_error err;
    struct buffer cursor = {0}, steps = {0};
    buffer_add(&cursor, given);
    bool copied = fuzz_succeeded(scratch.engine->log->copy_out(scratch.engine, &cursor, 100, &steps,
                                                               &(struct log_mark){0}, &err),
                                 &err);
    buffer_fini(&cursor);
    buffer_fini(&steps);
    return copied;
}

static bool list_archive(struct facet_slice stored)
{
    struct archive_contents contents = {0};
    bool sound = archive_contents_decode(stored, &contents);
    archive_contents_fini(&contents);
    return sound;
}

static bool run(struct facet_slice input)
{
    struct facet_error err;
    struct replica_state state;
    fuzz_succeeded(
        log_split_records(input, &site.arena, &(struct log_record *){0}, &(size_t){0}, &err), &err);
    int taken = fuzz_succeeded(replica_state_decode(input, &state, &err), &err);
    taken += list_archive(input);
    if (apply(input)) {
        scratch_read_all();
        taken++;
    }
    taken += copy_from(input);
    scratch_clear();
    return taken > 0;
}

const struct fuzz_target fuzz_log = {"log", .run = run};
