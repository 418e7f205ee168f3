#include "profile/read/pending_merge.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/db_private.h"

static void put_end(struct buffer *out, const struct merge_end *end)
{
    codec_put_sized(out, end->table);
    codec_put_varint(out, end->rows_id);
    codec_put_sized(out, end->row);
}

struct facet_slice pending_merge_encode(const struct pending_merge *merge, struct arena *arena)
{
    struct buffer out = {0};
    codec_put_u64(&out, merge->number);
    codec_put_i64(&out, merge->began);
    codec_put_i64(&out, merge->due);
    codec_put_i64(&out, merge->time);
    codec_put_i64(&out, merge->held_before);
    buffer_add_byte(&out, merge->alias);
    put_end(&out, &merge->source);
    put_end(&out, &merge->target);
    struct facet_slice bytes = arena_copy(arena, buffer_slice(&out));
    buffer_fini(&out);
    return bytes;
}

static void decode_end(struct decoder *in, struct merge_end *end)
{
    end->table = decode_sized(in);
    end->rows_id = decode_varint(in);
    end->row = decode_sized(in);
}

enum facet_code pending_merge_decode(struct facet_slice bytes, struct pending_merge *merge,
                                     struct facet_error *err)
{
    struct decoder in = {.rest = bytes};
    merge->number = decode_u64(&in);
    merge->began = decode_i64(&in);
    merge->due = decode_i64(&in);
    merge->time = decode_i64(&in);
    merge->held_before = decode_i64(&in);
    merge->alias = decode_byte(&in) != 0;
    decode_end(&in, &merge->source);
    decode_end(&in, &merge->target);
    return decode_done(&in) ? FACET_OK
                            : error_set(err, FACET_CORRUPT, "the record of a merge is damaged");
}

enum facet_code pending_merge_get(const struct profile_view *view,
                                  const struct profile_table *table, struct facet_slice row,
                                  struct arena *arena, struct pending_merge *merge,
                                  struct facet_error *err)
{
    struct facet_slice bytes;
    *merge = (struct pending_merge){0};
    CHECK(profile_view_get(view, table->rows, (struct engine_key){row, SLICE(ENGINE_ANNEX_MERGE)},
                           arena, &bytes, err));
    return bytes.data == NULL ? FACET_OK : pending_merge_decode(bytes, merge, err);
}

enum facet_code pending_merge_check(const struct profile_view *view,
                                    const struct profile_table *table, struct facet_slice row,
                                    bool as_target, struct arena *arena, struct facet_error *err)
{
    if (profile_view_has(view, ENGINE_MULTI_ROW_COMMITS)) {
        return FACET_OK;
    }
    struct pending_merge merge;
    CHECK(pending_merge_get(view, table, row, arena, &merge, err));
    bool is_source = merge.source.rows_id == table->rows->id && slice_equal(merge.source.row, row);
    if (merge.number == 0 || !(is_source || as_target)) {
        return FACET_OK;
    }
    if (view->lookups != NULL) {
        struct pending_merge *kept = ARENA_NEW(arena, struct pending_merge, 1);
        *kept = merge;
        view->lookups->merge = kept;
    } else {
        CHECK(view->db->await_merge(view->db, &merge, err));
    }
    return error_set(err, FACET_CONFLICT, "row '%s' was being merged", SHOWN(row));
}

const struct profile_table *merge_end_table(const struct profile_view *view,
                                            const struct merge_end *end)
{
    const struct profile_table *table = profile_view_find(view, end->table);
    return table != NULL && table->rows->id == end->rows_id ? table : NULL;
}

/* Their listings */

/* By time, so that a reader can pass over what is left of those that have ended. */
struct facet_slice pending_merge_key(int64_t began, uint64_t number, struct arena *arena)
{
    struct buffer key = {0};
    buffer_add(&key, SLICE(META_PENDING_PREFIX));
    codec_put_i64(&key, began);
    codec_put_u64(&key, number);
    struct facet_slice kept = arena_copy(arena, buffer_slice(&key));
    buffer_fini(&key);
    return kept;
}

static bool has_had_merges(const struct profile_view *view)
{
    bool any = false;
    for (size_t i = 0; i < view->table_count; i++) {
        any |= view->tables[i]->aliases != NULL;
    }
    return any;
}

enum facet_code pending_merge_list(struct profile_db *db, bool surely, struct arena *arena,
                                   struct pending_merge **merges, size_t *count,
                                   struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct profile_view view;
    struct profile_cursor cursor = {0};
    profile_view_open(db, &view);
    if (!surely && !has_had_merges(&view)) {
        goto out;
    }
    /* One that began earlier and is not listed by now will go no further. Its listing may still
     * arrive, though, and that names its rows. */
    int64_t next_from = db->engine->coordination->now_ms(db->engine) - 2 * MERGE_LISTING_MS;
    int64_t from = surely ? 0 : db->pending_merges_from;
    cursor = profile_cursor_open(
        &view, &db->meta,
        &(struct engine_range){.start.row = pending_merge_key(from, 0, arena),
                               .stop.row = pending_merge_key(INT64_MAX, 0, arena)});
    for (struct engine_entry stored; profile_cursor_next(&cursor, &stored);) {
        struct pending_merge *merge = ARENA_PUSH(arena, *merges, *count);
        TRY(pending_merge_decode(arena_copy(arena, stored.value), merge, err));
        next_from = merge->began < next_from ? merge->began : next_from;
    }
    TRY(profile_cursor_close(&cursor, FACET_OK, err));
    db->pending_merges_from = next_from;
out:
    rc = profile_cursor_close(&cursor, rc, err);
    profile_view_close(&view);
    return rc;
}

/* The receipt is read first, so the mark shows that the source was not deleted when it was there.
 */
static enum facet_code is_half_made(const struct profile_view *view,
                                    const struct pending_merge *merge, struct arena *arena,
                                    bool *half, struct facet_error *err)
{
    const struct profile_table *table = merge_end_table(view, &merge->target);
    const struct facet_slice rows[] = {merge->target.row, merge->source.row};
    *half = table != NULL;
    for (size_t i = 0; *half && i < COUNT_OF(rows); i++) {
        struct pending_merge stored;
        CHECK(pending_merge_get(view, table, rows[i], arena, &stored, err));
        *half = stored.number == merge->number;
    }
    return FACET_OK;
}

enum facet_code pending_merge_find_halves(void *db, uint64_t rows, struct arena *arena,
                                          struct engine_half **halves, size_t *count,
                                          struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct pending_merge *merges = NULL;
    size_t merge_count = 0;
    CHECK(pending_merge_list(db, false, arena, &merges, &merge_count, err));
    for (size_t i = 0; rc == FACET_OK && i < merge_count; i++) {
        const struct pending_merge *merge = &merges[i];
        bool half = false;
        if (merge->source.rows_id == rows && merge->target.rows_id == rows) {
            struct profile_view view;
            profile_view_open(db, &view);
            rc = is_half_made(&view, merge, arena, &half, err);
            profile_view_close(&view);
        }
        if (rc == FACET_OK && half) {
            *ARENA_PUSH(arena, *halves, *count) =
                (struct engine_half){merge->number, merge->target.row};
        }
    }
    return rc;
}
