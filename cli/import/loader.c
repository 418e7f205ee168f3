#include "cli/import/loader.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/input/interrupt.h"
#include "rpc/wire/wire.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    BATCH_LINES = 4000,
    BATCH_CELLS = 20000,
    BATCH_BYTES = 2 * 1024 * 1024, /* A batch ends with the line that reaches one of these. */
    BUSY_TRIES = 100,
    BUSY_PAUSE_US = 100000,
};

/* Lines that are not sent wait in the batch too, so that the account keeps the file's order. */
struct entry {
    struct import_origin origin;
    enum import_fate fate; /* FATE_STORED: the server's result decides. */
    const char *reason;
};

struct batch {
    struct facet_client *client;
    const char *method;
    struct arena arena;
    struct entry entries[BATCH_LINES];
    size_t count, cell_count;
    struct buffer params;
    struct wire_list items;

    /* Written by the sending thread. */
    enum facet_code rc;
    struct facet_error err;
    struct facet_slice reply;
};

struct loader {
    struct loader_options options;
    struct tally tally;
    struct batch batches[2];
    struct batch *filling, *flying; /* `flying` is NULL while no thread runs. */
    pthread_t sender;
    bool stopped;
    struct item_preview preview;
};

static void start_batch(struct loader *loader, struct batch *batch)
{
    arena_reset(&batch->arena);
    batch->client = loader->options.client;
    batch->count = batch->cell_count = batch->params.size = 0;
    struct wire_list params = wire_open_map(&batch->params);
    const char *table = loader->options.table;
    if (table != NULL) {
        wire_text(wire_key(&params, "table"), table);
    }
    batch->method = table != NULL ? "batch" : "series_put";
    batch->items = wire_open_array(wire_key(&params, table != NULL ? "mutations" : "points"));
    loader->filling = batch;
}

struct loader *loader_open(const struct loader_options *options)
{
    struct loader *loader = memory_zeroed(1, sizeof(*loader));
    loader->options = *options;
    loader->tally = (struct tally){
        .unit = options->unit,
        .piece = options->table != NULL ? "cell" : "point",
        .dry_run = options->dry_run,
        .started_us = clock_steady_us(),
    };
    start_batch(loader, &loader->batches[0]);
    interrupt_defer();
    return loader;
}

static void *send_batch(void *context)
{
    struct batch *batch = context;
    /* Only "busy" promises that nothing was done. */
    for (int tries = 1;; tries++) {
        batch->rc = facet_call(batch->client, batch->method, buffer_slice(&batch->params),
                               &batch->reply, &batch->err);
        if (batch->rc != FACET_BUSY || tries == BUSY_TRIES) {
            return NULL;
        }
        usleep(BUSY_PAUSE_US);
    }
}

static enum facet_code refuse_bad_lines(const struct loader *loader, struct facet_error *err)
{
    const char *unit = loader->options.unit;
    if (loader->options.dry_run) {
        return error_set(err, FACET_INVALID,
                         "the import would stop at a bad %s; --skip-bad-lines leaves them out",
                         unit);
    }
    return error_set(err, FACET_INVALID,
                     "stopped because of the rejected %s above; what was stored stays. Mend it and "
                     "import again, "
                     "or add --skip-bad-lines",
                     unit);
}

/* A refusal that is not the line's fault, such as a full disk, must never be skipped. */
static enum facet_code count_refusal(struct loader *loader, struct import_origin origin,
                                     const msgpack_object *error, struct facet_error *err)
{
    enum facet_code code = (enum facet_code)wire_get_int(error, "code", FACET_IO);
    struct buffer reason = {0};
    text_escape(&reason, wire_get_bytes(error, "message"));
    tally_add(&loader->tally, origin, FATE_REJECTED, buffer_text(&reason));
    bool own_fault = code == FACET_INVALID || code == FACET_LIMIT || code == FACET_REFUSED;
    if (!own_fault) {
        error_write(err, code, "%s", buffer_text(&reason));
    }
    buffer_fini(&reason);
    return own_fault ? FACET_OK : code;
}

static void count_point(struct tally *tally, struct import_origin origin, struct facet_slice effect)
{
    enum import_fate fate = slice_is(effect, "unchanged")  ? FATE_UNCHANGED
                            : slice_is(effect, "too_old")  ? FATE_TOO_OLD
                            : slice_is(effect, "replaced") ? FATE_REPLACED
                                                           : FATE_STORED;
    tally->cells += fate == FATE_STORED;
    tally_add(tally, origin, fate, NULL);
}

static enum facet_code count_result(struct loader *loader, struct import_origin origin,
                                    const msgpack_object *result, struct facet_error *err)
{
    if (wire_is_bytes(result)) {
        count_point(&loader->tally, origin, wire_as_bytes(result));
        return FACET_OK;
    }
    msgpack_object_array counts = wire_as_array(result);
    if (counts.size < 3) {
        return count_refusal(loader, origin, wire_member(result, "error"), err);
    }
    uint64_t changed = (uint64_t)wire_as_int(&counts.ptr[0], 0);
    uint64_t too_old = (uint64_t)wire_as_int(&counts.ptr[2], 0);
    loader->tally.cells += changed;
    loader->tally.cells_too_old += too_old;
    enum import_fate stored = too_old > 0 ? FATE_PARTLY_TOO_OLD : FATE_STORED;
    enum import_fate skipped = too_old > 0 ? FATE_TOO_OLD : FATE_UNCHANGED;
    tally_add(&loader->tally, origin, changed > 0 ? stored : skipped, NULL);
    return FACET_OK;
}

/* `results` is NULL for a batch that was not sent. */
static enum facet_code count_batch(struct loader *loader, const struct batch *batch,
                                   const msgpack_object *results, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    for (size_t i = 0; i < batch->count; i++) {
        const struct entry *entry = &batch->entries[i];
        if (entry->fate == FATE_STORED && results != NULL) {
            enum facet_code counted = count_result(loader, entry->origin, results++, err);
            rc = counted != FACET_OK ? counted : rc;
        } else {
            tally_add(&loader->tally, entry->origin, entry->fate, entry->reason);
        }
    }
    bool goes_on = loader->options.skip_bad_lines || loader->options.dry_run;
    if (rc == FACET_OK && !goes_on && loader->tally.groups[FATE_REJECTED].count > 0) {
        return refuse_bad_lines(loader, err);
    }
    tally_show_progress(&loader->tally);
    return rc;
}

static enum facet_code report_unconfirmed(const struct batch *batch, struct facet_error *err)
{
    *err = batch->err;
    if (batch->entries[0].origin.path != NULL) {
        error_wrap(err, "%zu more files were sent and not confirmed", batch->count);
    } else {
        error_wrap(err, "lines %" PRIu64 " to %" PRIu64 " were sent and not confirmed",
                   batch->entries[0].origin.line, batch->entries[batch->count - 1].origin.line);
    }
    return batch->rc;
}

/* Waits for the batch in flight and counts its results. */
static enum facet_code land(struct loader *loader, struct facet_error *err)
{
    struct batch *batch = loader->flying;
    if (batch == NULL) {
        return FACET_OK;
    }
    pthread_join(loader->sender, NULL);
    loader->flying = NULL;
    if (batch->rc != FACET_OK) {
        return report_unconfirmed(batch, err);
    }
    enum facet_code rc = FACET_OK;
    msgpack_unpacked reply;
    TRY(wire_parse_reply(batch->reply, &reply, err));
    msgpack_object_array results = wire_get_array(&reply.data, "results");
    if (results.size != batch->items.count) {
        TRY(error_set(err, FACET_IO, "the server gave %u results for %u items", results.size,
                      batch->items.count));
    }
    TRY(count_batch(loader, batch, results.ptr, err));
out:
    msgpack_unpacked_destroy(&reply);
    return rc;
}

static enum facet_code launch(struct loader *loader, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct batch *batch = loader->filling;
    TRY(land(loader, err));
    if (batch->items.count == 0) {
        TRY(count_batch(loader, batch, NULL, err));
    } else if (pthread_create(&loader->sender, NULL, send_batch, batch) == 0) {
        loader->flying = batch;
    } else {
        TRY(error_set(err, FACET_IO, "cannot start a thread"));
    }
    start_batch(loader, &loader->batches[batch == &loader->batches[0]]);
out:
    loader->stopped = rc != FACET_OK;
    return rc;
}

static enum facet_code drain(struct loader *loader, struct facet_error *err)
{
    CHECK(launch(loader, err));
    enum facet_code rc = land(loader, err);
    loader->stopped = rc != FACET_OK;
    return rc;
}

static enum facet_code add_entry(struct loader *loader, struct entry entry, struct facet_error *err)
{
    struct batch *batch = loader->filling;
    if (entry.origin.path != NULL) {
        entry.origin.path = arena_copy(&batch->arena, slice_of(entry.origin.path)).data;
    }
    batch->entries[batch->count++] = entry;
    bool full = batch->count == BATCH_LINES || batch->cell_count >= BATCH_CELLS ||
                batch->params.size >= BATCH_BYTES;
    CHECK(full ? launch(loader, err) : FACET_OK);
    return interrupt_check(err);
}

enum facet_code loader_store(struct loader *loader, struct import_origin origin,
                             const struct import_item *item, struct facet_error *err)
{
    if (item->cell_count == 0) {
        return loader_skip(loader, origin, FATE_NO_VALUE, err);
    }
    if (item_check_limits(item, err) != FACET_OK) {
        return loader_reject(loader, origin, err->message, err);
    }
    if (loader->options.dry_run) {
        item_preview(&loader->preview, item);
    } else {
        item_write(wire_item(&loader->filling->items), item);
        loader->filling->cell_count += item->cell_count;
    }
    return add_entry(loader, (struct entry){.origin = origin, .fate = FATE_STORED}, err);
}

enum facet_code loader_store_point(struct loader *loader, struct import_origin origin,
                                   const struct series_point *point, struct facet_error *err)
{
    if (loader->options.dry_run) {
        item_preview_point(&loader->preview, point);
    } else {
        item_write_point(wire_item(&loader->filling->items), point);
    }
    return add_entry(loader, (struct entry){.origin = origin, .fate = FATE_STORED}, err);
}

enum facet_code loader_skip(struct loader *loader, struct import_origin origin,
                            enum import_fate fate, struct facet_error *err)
{
    return add_entry(loader, (struct entry){.origin = origin, .fate = fate}, err);
}

enum facet_code loader_reject(struct loader *loader, struct import_origin origin,
                              const char *reason, struct facet_error *err)
{
    reason = arena_copy(&loader->filling->arena, slice_of(reason)).data;
    CHECK(add_entry(loader, (struct entry){origin, FATE_REJECTED, reason}, err));
    return loader->options.skip_bad_lines || loader->options.dry_run ? FACET_OK
                                                                     : drain(loader, err);
}

enum facet_code loader_finish(struct loader *loader, enum facet_code rc, struct facet_error *err)
{
    /* What was read before a failure to read is good, and is stored like any earlier batch. */
    struct facet_error late;
    if (!loader->stopped && drain(loader, &late) != FACET_OK) {
        *err = late;
        rc = late.code;
    }
    if (rc == FACET_OK && !loader->options.skip_bad_lines &&
        loader->tally.groups[FATE_REJECTED].count > 0) {
        rc = refuse_bad_lines(loader, err);
    }
    loader->tally.cells += loader->preview.count;
    grid_close(loader->preview.grid);
    fflush(stdout);
    tally_print(&loader->tally);
    tally_fini(&loader->tally);
    for (size_t i = 0; i < COUNT_OF(loader->batches); i++) {
        arena_fini(&loader->batches[i].arena);
        buffer_fini(&loader->batches[i].params);
    }
    facet_close(loader->options.client);
    free(loader);
    if (rc != FACET_OK) {
        interrupt_deliver(err);
    }
    return rc;
}
