/* Beginning, ending and reading the log. */
#include "base/error.h"
#include "profile/engine/rocks/log/private.h"

#include <inttypes.h>

static struct log_extent extent(struct engine *engine)
{
    struct rocks_log_span span = rocks_log_span(rocks_of(engine));
    return (struct log_extent){span.first, span.last, span.end_offset - span.first_offset};
}

static enum facet_code read_records(struct engine *engine, uint64_t after, uint64_t last,
                                    size_t bytes, struct buffer *records, struct facet_error *err)
{
    struct rocks *rocks = rocks_of(engine);
    struct rocks_log_span span = rocks_log_span(rocks);
    uint64_t next = after + 1;
    last = last < span.last.position ? last : span.last.position;
    bool kept = span.last.position != 0 && next >= span.first;
    if (kept && next <= last) {
        struct rocks_log_key key = rocks_log_key(next);
        rocksdb_iterator_t *iterator = rocks_log_iterator(rocks);
        rocksdb_iter_seek(iterator, (const char *)&key, sizeof(key));
        for (struct rocks_log_entry entry;
             rocks_log_entry(iterator, &entry) && entry.position == next;) {
            buffer_add(records, entry.record);
            if (next++ == last || records->size >= bytes) {
                break;
            }
            rocksdb_iter_next(iterator);
        }
        CHECK(rocks_close_log_iterator(iterator, err));
        kept = next > after + 1;
    }
    return kept ? FACET_OK
                : error_set(err, FACET_GONE, "the log no longer holds position %" PRIu64, next);
}

static enum facet_code log_beginning(struct rocks *rocks, rocksdb_writebatch_t *batch,
                                     const struct rocks_commit *commit, struct rocks_log_span *span,
                                     struct facet_error *err)
{
    (void)err;
    const struct log_mark *mark = commit->context;
    bool follows = span->last.position != 0 && mark->position == span->last.position + 1;
    rocks_log_steps(rocks, batch, *mark, commit, span);
    if (!follows) {
        /* No store has the record before it, so it only marks the place. */
        span->first = mark->position + 1;
        span->first_offset = span->end_offset;
        rocks_put_log_start(rocks, batch, span);
    }
    return FACET_OK;
}

static enum facet_code begin(struct engine *engine, struct log_mark mark,
                             const struct engine_write *writes, size_t count,
                             struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct rocks *rocks = rocks_of(engine);
    CHECK(rocks_admit_schema_change(rocks, err));
    bool starts = extent(engine).last.position == 0;
    if (starts) {
        pthread_mutex_lock(&rocks->ingest_lock); /* A load that is under way is in no record. */
    }
    TRY(rocks->log.cf != NULL ? FACET_OK : rocks_make_log_cf(rocks, err));
    TRY(rocks_write(rocks, &(struct rocks_commit){writes, count, log_beginning, .context = &mark},
                    err));
out:
    if (starts) {
        pthread_mutex_unlock(&rocks->ingest_lock);
    }
    return rc;
}

static enum facet_code log_end(struct rocks *rocks, rocksdb_writebatch_t *batch,
                               const struct rocks_commit *commit, struct rocks_log_span *span,
                               struct facet_error *err)
{
    (void)commit, (void)err;
    *span = (struct rocks_log_span){0};
    rocks_put_log_start(rocks, batch, span);
    return FACET_OK;
}

static enum facet_code end(struct engine *engine, const struct engine_write *writes, size_t count,
                           struct facet_error *err)
{
    struct rocks *rocks = rocks_of(engine);
    CHECK(rocks_admit_schema_change(rocks, err));
    return rocks_write(rocks, &(struct rocks_commit){writes, count, .log = log_end}, err);
}

static void set_clock(struct engine *engine, struct clock clock)
{
    struct rocks *rocks = rocks_of(engine);
    pthread_mutex_lock(&rocks->commit_lock);
    rocks->log.clock = clock;
    pthread_mutex_unlock(&rocks->commit_lock);
}

static void follow(struct engine *engine, uint64_t first_spared)
{
    struct rocks *rocks = rocks_of(engine);
    pthread_mutex_lock(&rocks->commit_lock);
    rocks->log.first_spared = first_spared;
    pthread_mutex_unlock(&rocks->commit_lock);
}

const struct engine_log rocks_log_operations = {
    .extent = extent,
    .read = read_records,
    .apply = rocks_apply,
    .begin = begin,
    .end = end,
    .set_clock = set_clock,
    .trim = rocks_trim_log,
    .compact = rocks_compact_log,
    .copy_out = rocks_copy_out,
    .copy_in = rocks_copy_in,
    .follow = follow,
    .load_file = rocks_load_file,
    .save_file = rocks_save_file,
    .sync_file = rocks_sync_file,
    .has_set_aside = rocks_has_set_aside,
    .drop_copy = rocks_drop_copy,
};
