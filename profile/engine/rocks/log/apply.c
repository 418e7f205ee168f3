/* Committing the steps of another store: its records, and the parts of a copy of it. */
#include "base/error.h"
#include "profile/engine/rocks/log/private.h"

#include <inttypes.h>

static enum facet_code damaged(struct facet_error *err)
{
    return error_set(err, FACET_CORRUPT, "the log has a step that this server does not know");
}

/* The id of a space whose schema change was lost in a crash comes again. */
static enum facet_code make_space(struct rocks *rocks, const struct log_step *step,
                                  struct facet_error *err)
{
    struct engine *engine = &rocks->engine;
    unsigned layout = step->entry.row.size == 1 ? (unsigned char)*step->entry.row.data : UINT8_MAX;
    pthread_mutex_lock(&rocks->spaces_lock);
    struct engine_space *space = rocks_find_space(rocks, step->space);
    bool valid = layout < ROCKS_LAYOUTS && (space == NULL || space->state != SPACE_OPEN);
    if (valid && space != NULL) {
        space->state = SPACE_DROPPED;
    }
    pthread_mutex_unlock(&rocks->spaces_lock);
    CHECK(valid ? FACET_OK : damaged(err));
    CHECK(space != NULL ? rocks_purge_all(rocks, err) : FACET_OK);
    CHECK(rocks_create_space(rocks, step->space, layout, &space, err));
    rocks_space_close(engine, space, false);
    return FACET_OK;
}

/* NULL if it has been dropped: a load may outlast the index that it was for. */
static struct engine_space *space_of(struct rocks *rocks, const struct log_step *step)
{
    pthread_mutex_lock(&rocks->spaces_lock);
    struct engine_space *space = rocks_find_space(rocks, step->space);
    space = space != NULL && space->state != SPACE_DROPPED ? space : NULL;
    pthread_mutex_unlock(&rocks->spaces_lock);
    if (space == NULL || space->layout != ENGINE_PACKED) {
        return space;
    }
    return step->large ? space->large : space->pages;
}

static enum facet_code make_spaces(struct rocks *rocks, struct facet_slice steps,
                                   struct facet_error *err)
{
    for (struct log_step step; log_next_step(&steps, &step) && step.action == LOG_MAKE_SPACE;) {
        CHECK(make_space(rocks, &step, err));
    }
    return FACET_OK;
}

/* RocksDB would stop at a range that runs backwards, and one among pages spoils the memtable. */
static bool is_sound(const struct engine_write *write)
{
    const struct engine_entry *entry = &write->entry;
    return write->action != ENGINE_DELETE_RANGE ||
           (rocks_takes_write(write) && write->space->cf->layout != ENGINE_PACKED &&
            slice_compare(write->space->layout == ENGINE_FLAT ? entry->row : entry->key,
                          entry->value) <= 0);
}

static enum facet_code add_writes(struct rocks *rocks, struct facet_slice steps,
                                  struct buffer *writes, struct facet_error *err)
{
    for (struct log_step step; log_next_step(&steps, &step);) {
        if (step.action == ENGINE_NOTE || step.action == LOG_MAKE_SPACE) {
            continue;
        }
        CHECK(step.action <= ENGINE_DELETE_RANGE ? FACET_OK : damaged(err));
        const struct engine_write write = {step.action, space_of(rocks, &step), step.entry};
        if (write.space != NULL) {
            CHECK(is_sound(&write) ? FACET_OK : damaged(err));
            buffer_add(writes, slice_make(&write, sizeof(write)));
        }
    }
    return steps.size == 0 ? FACET_OK : damaged(err);
}

struct run {
    const struct log_record *records;
    size_t count;
};

static enum facet_code log_run(struct rocks *rocks, rocksdb_writebatch_t *batch,
                               const struct rocks_commit *commit, struct rocks_log_span *span,
                               struct facet_error *err)
{
    (void)err;
    const struct run *run = commit->context;
    for (size_t i = 0; i < run->count; i++) {
        const struct log_record *record = &run->records[i];
        if (record->bytes.size > 0) {
            rocks_put_log_record(rocks, batch, record->mark, record->bytes, span);
        }
    }
    return FACET_OK;
}

/* Only its first record may make spaces. */
static enum facet_code commit_run(struct rocks *rocks, struct run run, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct buffer writes = {0};
    CHECK(rocks_admit_write(rocks, err));
    CHECK(make_spaces(rocks, run.records->steps, err));
    pthread_rwlock_rdlock(&rocks->log.spaces_in_use);
    for (size_t i = 0; i < run.count; i++) {
        TRY(add_writes(rocks, run.records[i].steps, &writes, err));
    }
    TRY(rocks_write(rocks,
                    &(struct rocks_commit){(const struct engine_write *)writes.data,
                                           writes.size / sizeof(struct engine_write), log_run,
                                           .context = &run},
                    err));
out:
    pthread_rwlock_unlock(&rocks->log.spaces_in_use);
    buffer_fini(&writes);
    return rc;
}

enum facet_code rocks_apply(struct engine *engine, const struct log_record *records, size_t count,
                            struct facet_error *err)
{
    struct rocks *rocks = rocks_of(engine);
    struct log_mark last = rocks_log_span(rocks).last;
    for (size_t i = 0; i < count; last = records[i++].mark) {
        const struct log_record *next = &records[i];
        if (last.position == 0 || next->mark.position != last.position + 1 ||
            next->previous_epoch != last.epoch) {
            return error_set(err, FACET_CONFLICT,
                             "record %" PRIu64 " of epoch %" PRIu32
                             " does not follow the store's last, record %" PRIu64
                             " of epoch %" PRIu32,
                             next->mark.position, log_epoch_number(next->mark.epoch), last.position,
                             log_epoch_number(last.epoch));
        }
    }
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (++end < count && !log_makes_space(&records[end])) {
        }
        CHECK(commit_run(rocks, (struct run){records + start, end - start}, err));
    }
    return FACET_OK;
}

enum facet_code rocks_copy_in(struct engine *engine, struct facet_slice steps,
                              struct facet_error *err)
{
    return commit_run(rocks_of(engine), (struct run){&(struct log_record){.steps = steps}, 1}, err);
}
