#include "profile/engine/hbase/journal/past.h"

#include "base/memory.h"
#include "profile/engine/hbase/journal/stored.h"

enum {
    PAST_BYTES = 256 * 1024 * 1024,
    OVERHEAD_BYTES = 128,
    ROW_BYTES = 8 * 1024 * 1024,
};

/* Pasts share it. */
struct kept {
    size_t holders, size;
    char bytes[];
};

struct past {
    struct pasts *all;
    size_t holders, bytes;
    bool lost, met_erasure;
    struct arena arena;
    struct map kept; /* By space and key. */
    TAILQ_ENTRY(past) link;
};

void pasts_init(struct pasts *pasts)
{
    pthread_mutex_init(&pasts->lock, NULL);
    TAILQ_INIT(&pasts->open);
}

static struct facet_slice name_of(uint64_t space, struct facet_slice key, struct arena *arena)
{
    return arena_join(arena, slice_make(&space, sizeof(space)), key);
}

static void let_go(struct kept *kept)
{
    if (kept != NULL && --kept->holders == 0) {
        free(kept);
    }
}

static void lose(struct past *past)
{
    for (size_t i = 0; i < past->kept.capacity; i++) {
        let_go(past->kept.slots[i].value);
    }
    arena_fini(&past->arena);
    past->arena = (struct arena){0};
    past->kept = (struct map){0};
    past->lost = true;
}

static void keep(struct past *past, struct facet_slice name, struct kept *kept)
{
    if (past->lost || map_find(&past->kept, name) != NULL) {
        return;
    }
    map_claim(&past->kept, &past->arena, name)->value = kept;
    kept->holders++;
    past->bytes += OVERHEAD_BYTES + name.size + kept->size;
    if (past->bytes > PAST_BYTES) {
        lose(past);
    }
}

static void add_note(struct pasts *pasts, struct past *only, const struct engine_note *note)
{
    struct arena arena = {0};
    struct facet_slice name = name_of(note->space, note->key, &arena);
    struct kept *kept = memory_resize(NULL, sizeof(*kept) + note->value.size);
    *kept = (struct kept){1, note->value.size};
    memcpy(kept->bytes, note->value.data, note->value.size);
    pthread_mutex_lock(&pasts->lock);
    struct past *past;
    TAILQ_FOREACH(past, &pasts->open, link)
    {
        if (only == NULL || past == only) {
            keep(past, name, kept);
        }
    }
    let_go(kept);
    pthread_mutex_unlock(&pasts->lock);
    arena_fini(&arena);
}

static void note_erasure(struct pasts *pasts)
{
    pthread_mutex_lock(&pasts->lock);
    struct past *past;
    TAILQ_FOREACH(past, &pasts->open, link)
    {
        past->met_erasure |= past->kept.count > 0;
    }
    pthread_mutex_unlock(&pasts->lock);
}

void pasts_add(struct pasts *pasts, struct past *only, const struct engine_record *record)
{
    for (size_t i = 0; i < record->note_count; i++) {
        const struct engine_note *note = &record->notes[i];
        if (note->tag == ENGINE_KEPT_TAG) {
            add_note(pasts, only, note);
        } else if (note->tag == ENGINE_ERASURE_TAG) {
            note_erasure(pasts);
        } else if (note->tag == ENGINE_PAIR_TAG && record->row.size == 0) {
            pasts_lose(pasts);
        }
    }
}

void pasts_lose(struct pasts *pasts)
{
    pthread_mutex_lock(&pasts->lock);
    struct past *past;
    TAILQ_FOREACH(past, &pasts->open, link)
    {
        lose(past);
    }
    pthread_mutex_unlock(&pasts->lock);
}

struct past *past_open(struct pasts *pasts)
{
    struct past *past = memory_zeroed(1, sizeof(*past));
    *past = (struct past){pasts, .holders = 1};
    pthread_mutex_lock(&pasts->lock);
    TAILQ_INSERT_TAIL(&pasts->open, past, link);
    pthread_mutex_unlock(&pasts->lock);
    return past;
}

struct past *past_share(struct past *past)
{
    pthread_mutex_lock(&past->all->lock);
    past->holders++;
    pthread_mutex_unlock(&past->all->lock);
    return past;
}

void past_release(struct past *past)
{
    if (past == NULL) {
        return;
    }
    struct pasts *pasts = past->all;
    pthread_mutex_lock(&pasts->lock);
    if (--past->holders == 0) {
        TAILQ_REMOVE(&pasts->open, past, link);
        lose(past);
        free(past);
    }
    pthread_mutex_unlock(&pasts->lock);
}

bool past_is_of(const struct past *past, const struct pasts *pasts)
{
    return past->all == pasts;
}

bool past_is_sound(struct past *past)
{
    pthread_mutex_lock(&past->all->lock);
    bool sound = !past->lost && !past->met_erasure;
    pthread_mutex_unlock(&past->all->lock);
    return sound;
}

enum facet_code past_get(struct past *past, uint64_t space, struct facet_slice key,
                         struct arena *arena, struct facet_slice *value, struct facet_error *err)
{
    pthread_mutex_lock(&past->all->lock);
    bool lost = past->lost;
    const struct kept *kept =
        past->kept.count == 0 ? NULL : map_find(&past->kept, name_of(space, key, arena));
    *value =
        kept == NULL ? slice_make(NULL, 0) : arena_copy(arena, slice_make(kept->bytes, kept->size));
    pthread_mutex_unlock(&past->all->lock);
    return lost ? error_set(err, FACET_CONFLICT, "the table changed too much while it was read")
                : FACET_OK;
}

/* Rows: varint count | for each cell: sized family | sized qualifier | timestamp | sized value */

static bool is_annex(const struct gateway_cell *cell)
{
    return slice_is(cell->family, GUARD_FAMILY) && cell->qualifier.size > 0;
}

enum facet_code past_encode_row(struct engine_snapshot *session, const struct engine_space *rows,
                                struct facet_slice row, struct arena *arena,
                                struct facet_slice *value, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena scratch = {0};
    struct buffer out = {0};
    struct gateway_get get = {row, images_all_but_blobs, FORMER_FAMILY_LIMIT};
    struct gateway_row stored;
    TRY(session_vouch(
        session, gateway_get(session->gateway, rows->rows_table.text, &get, &scratch, &stored, err),
        err));
    size_t count = 0;
    for (size_t i = 0; i < stored.count; i++) {
        if (!is_annex(&stored.cells[i])) {
            stored.cells[count++] = stored.cells[i];
        }
    }
    codec_put_varint(&out, count);
    for (size_t i = 0; i < count && out.size <= ROW_BYTES; i++) {
        codec_put_sized(&out, stored.cells[i].family);
        codec_put_sized(&out, stored.cells[i].qualifier);
        codec_put_varint(&out, (uint64_t)stored.cells[i].timestamp);
        codec_put_sized(&out, stored.cells[i].value);
    }
    *value = out.size <= ROW_BYTES ? arena_copy(arena, buffer_slice(&out)) : SLICE_EMPTY;
out:
    buffer_fini(&out);
    arena_fini(&scratch);
    return rc;
}

enum facet_code past_decode_row(struct facet_slice value, struct arena *arena,
                                struct gateway_row *row, struct facet_error *err)
{
    if (value.size == 0) {
        return error_set(err, FACET_CONFLICT, "a large row was merged while the table was read");
    }
    struct decoder in = {.rest = value};
    uint64_t count = decode_varint(&in);
    CHECK(count > value.size ? journals_damaged(err) : FACET_OK);
    row->cells = ARENA_NEW(arena, struct gateway_cell, count);
    row->count = count;
    for (size_t i = 0; i < count; i++) {
        struct gateway_cell *cell = &row->cells[i];
        cell->family = decode_sized(&in);
        cell->qualifier = decode_sized(&in);
        cell->timestamp = (int64_t)decode_varint(&in);
        cell->value = decode_sized(&in);
    }
    return decode_done(&in) ? FACET_OK : journals_damaged(err);
}
