#include "rpc/methods/queries/field_batches.h"

#include "base/error.h"
#include "base/memory.h"
#include "rpc/methods/cells.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    BATCH_ROWS = 256,
    MOST_WAITING = 2,           /* With more, the caller reads one itself. */
    BATCHES_TO_PAY = 8,         /* The page must have room for so many. */
    BYTES_A_REPORT = 64 * 1024, /* A thread tells the other when it has read so much. */
};

struct batch {
    struct buffer keys; /* Each is sized. */
    size_t rows;
    struct facet_slice unread; /* The end of `keys`. */
    struct field_lines lines;
    enum facet_code rc;
    struct facet_error err;
};

struct field_batches {
    struct field_page *page;
    _Atomic int64_t bytes; /* What is left of that budget. */

    /* The second thread's own. */
    pthread_t thread;
    struct fields fields;
    struct profile_as_of as_of;
    struct arena arena;

    pthread_mutex_t lock; /* For these three. The caller fills the batch after the `filled`. */
    size_t filled, taken;
    bool ended;
    pthread_cond_t changed;
    struct batch items[MAX_PAGE_CELLS / BATCH_ROWS + 1];
};

static void read_batch(struct field_batches *batches, struct batch *batch, struct fields *fields)
{
    field_lines_init(&batch->lines, batches->page->lines.csv, fields->count);
    struct decoder keys = {.rest = buffer_slice(&batch->keys)};
    int64_t unreported = 0;
    for (bool room = batches->bytes > 0; room && keys.rest.size > 0;) {
        struct facet_slice row = decode_sized(&keys);
        if ((batch->rc = fields_read(fields, row, &batch->err)) != FACET_OK) {
            batches->bytes = 0;
            break;
        }
        field_lines_add(&batch->lines, row, fields);
        unreported += (int64_t)fields->row_bytes;
        if (unreported >= BYTES_A_REPORT || keys.rest.size == 0) {
            room = atomic_fetch_sub(&batches->bytes, unreported) > unreported;
            unreported = 0;
        }
    }
    batch->unread = keys.rest;
}

/* With the lock, which it lets go of meanwhile. */
static void read_next(struct field_batches *batches, struct fields *fields)
{
    struct batch *batch = &batches->items[batches->taken++];
    pthread_mutex_unlock(&batches->lock);
    read_batch(batches, batch, fields);
    pthread_mutex_lock(&batches->lock);
}

static void *help(void *context)
{
    struct field_batches *batches = context;
    pthread_mutex_lock(&batches->lock);
    while (batches->taken < batches->filled || !batches->ended) {
        if (batches->taken < batches->filled) {
            read_next(batches, &batches->fields);
        } else {
            pthread_cond_wait(&batches->changed, &batches->lock);
        }
    }
    pthread_mutex_unlock(&batches->lock);
    return NULL;
}

static enum facet_code free_batches(struct field_batches *batches, enum facet_code rc,
                                    struct facet_error *err)
{
    rc = fields_close(&batches->fields, rc, err);
    arena_fini(&batches->arena);
    pthread_cond_destroy(&batches->changed);
    pthread_mutex_destroy(&batches->lock);
    free(batches);
    return rc;
}

static bool would_pay(const struct field_page *page, const struct profile_page *budgets)
{
    return page->lines.rows == BATCH_ROWS && page->fields.count > 0 &&
           profile_view_has(&page->call->view, ENGINE_SNAPSHOTS) &&
           budgets->cells >= BATCHES_TO_PAY * BATCH_ROWS &&
           budgets->bytes >= BATCHES_TO_PAY * (MAX_PAGE_BYTES - budgets->bytes);
}

struct field_batches *field_batches_start(struct field_page *page,
                                          const struct profile_page *budgets)
{
    if (!would_pay(page, budgets)) {
        return NULL;
    }
    struct field_batches *batches = memory_zeroed(1, sizeof(*batches));
    batches->page = page;
    batches->bytes = budgets->bytes;
    pthread_mutex_init(&batches->lock, NULL);
    pthread_cond_init(&batches->changed, NULL);
    const struct newest_reader *reader = &page->fields.reader;
    struct profile_as_of *as_of = NULL;
    if (reader->select.as_of != NULL) {
        batches->as_of = *reader->select.as_of;
        as_of = &batches->as_of;
    }
    const struct facet_slice *names;
    size_t count = rpc_slices(page->call, "select", &names);
    struct facet_error err;
    if (fields_open(&batches->fields, reader->columns.view, reader->columns.table, names, count,
                    as_of, &batches->arena, &err) != FACET_OK ||
        pthread_create(&batches->thread, NULL, help, batches) != 0) {
        free_batches(batches, FACET_BUSY, &err);
        return NULL;
    }
    return batches;
}

static void hand_over(struct field_batches *batches, bool last)
{
    pthread_mutex_lock(&batches->lock);
    batches->filled += batches->items[batches->filled].rows > 0;
    batches->ended = last;
    pthread_cond_signal(&batches->changed);
    while (batches->filled - batches->taken > (last ? 0 : MOST_WAITING)) {
        read_next(batches, &batches->page->fields);
    }
    pthread_mutex_unlock(&batches->lock);
}

void field_batches_add(struct field_batches *batches, struct facet_slice row,
                       struct profile_page *budgets)
{
    struct batch *batch = &batches->items[batches->filled];
    codec_put_sized(&batch->keys, row);
    budgets->cells--;
    if (++batch->rows == BATCH_ROWS) {
        hand_over(batches, false);
        budgets->bytes = batches->bytes;
    }
}

enum facet_code field_batches_finish(struct field_batches *batches, struct field_rest *rest,
                                     enum facet_code rc, struct facet_error *err)
{
    struct field_page *page = batches->page;
    hand_over(batches, true);
    pthread_join(batches->thread, NULL);
    *rest = (struct field_rest){0};
    for (size_t i = 0; i < batches->filled; i++) {
        struct batch *batch = &batches->items[i];
        if (rc == FACET_OK && batch->rc != FACET_OK) {
            rc = batch->rc;
            *err = batch->err;
        }
        if (rest->rows > 0) {
            rest->rows += batch->rows;
        } else {
            field_lines_append(&page->lines, &batch->lines);
            rest->rows = batch->rows - batch->lines.rows;
            rest->first = arena_copy(page->call->arena,
                                     decode_sized(&(struct decoder){.rest = batch->unread}));
        }
        field_lines_fini(&batch->lines);
        buffer_fini(&batch->keys);
    }
    struct profile_as_of *as_of = page->fields.reader.select.as_of;
    if (as_of != NULL && as_of->by_versions == NULL) {
        as_of->by_versions = batches->as_of.by_versions;
    }
    return free_batches(batches, rc, err);
}
