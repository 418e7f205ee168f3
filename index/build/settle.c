#include "index/build/settle.h"

#include "base/error.h"
#include "index/derive.h"

struct batch {
    struct index_settler *settler;
    struct index_derived derived;
    const struct profile_table *table;
    const struct index_definition *index;
    const struct profile_space *space;
};

static enum facet_code settle_key(struct profile_txn *txn, struct batch *batch,
                                  struct facet_slice key, struct facet_error *err)
{
    const struct profile_view *view = profile_txn_view(txn);
    struct arena *arena = profile_txn_arena(txn);
    struct facet_slice stored = {0};
    CHECK(index_derive_key(view, batch->table, batch->index, key, arena, &batch->derived, err));
    /* In a shared engine a load may still be on its way, and only a commit prevails over it. So
     * there even an entry that is right is written, or deleted, again. */
    if (!view->shared) {
        CHECK(profile_view_get(view, batch->space, (struct engine_key){.row = key}, arena, &stored,
                               err));
    }

    size_t value_size = index_value_size(batch->index->type, key);
    profile_txn_for_row(txn, batch->table, slice_after(key, value_size));
    bool wanted = batch->derived.outcome == INDEX_ENTRY;
    if (wanted && (stored.data == NULL || !slice_equal(stored, batch->derived.value))) {
        profile_txn_put(txn, batch->space, key, batch->derived.value);
    } else if (!wanted && (stored.data != NULL || view->shared)) {
        profile_txn_delete(txn, batch->space, key);
    }
    /* The row number in a wrong entry may be another row's, so the bitmap is made anew. */
    if (batch->space == batch->index->ready && value_size > 0) {
        index_bitmaps_stage_forget(batch->settler->bitmaps, txn, batch->space,
                                   slice_make(key.data, value_size));
    }
    return FACET_OK;
}

/* If a drop, a truncation or a rebuild has replaced the space, nothing is left to settle. */
static enum facet_code settle_batch(struct profile_txn *txn, void *context, struct facet_error *err)
{
    struct batch *batch = context;
    const struct index_settler *settler = batch->settler;
    if (profile_view_definition(profile_txn_view(txn), settler->of->table->name, &batch->table,
                                err) != FACET_OK) {
        return FACET_OK;
    }
    const struct profile_attachment *attachment =
        profile_table_attachment(batch->table, INDEX_KIND, settler->of->attachment->name);
    batch->space = attachment == NULL ? NULL : attachment->spaces[settler->space];
    if (batch->space == NULL ||
        batch->space->id != settler->of->attachment->spaces[settler->space]->id) {
        return FACET_OK;
    }
    batch->index = attachment->state;
    profile_txn_allow_parts(txn);
    for (size_t i = 0; i < settler->key_count; i++) {
        CHECK(settle_key(txn, batch, settler->keys[i], err));
    }
    return FACET_OK;
}

static enum facet_code flush(struct index_settler *settler, struct facet_error *err)
{
    const struct index_definition *index = settler->of->attachment->state;
    struct profile_row_name rows[INDEX_SETTLE_BATCH];
    for (size_t i = 0; i < settler->key_count; i++) {
        struct facet_slice key = settler->keys[i];
        rows[i].table = settler->of->table->name;
        rows[i].row = slice_after(key, index_value_size(index->type, key));
    }
    struct batch batch = {.settler = settler};
    enum facet_code rc =
        profile_transact(settler->of->view.db, rows, settler->key_count, settle_batch, &batch, err);
    buffer_fini(&batch.derived.bytes);
    settler->settled += settler->key_count;
    settler->key_count = 0;
    arena_reset(&settler->arena);
    return rc;
}

enum facet_code index_settler_add(struct index_settler *settler, struct facet_slice key,
                                  struct facet_error *err)
{
    settler->keys[settler->key_count++] = arena_copy(&settler->arena, key);
    return settler->key_count == INDEX_SETTLE_BATCH ? flush(settler, err) : FACET_OK;
}

enum facet_code index_settler_finish(struct index_settler *settler, enum facet_code rc,
                                     struct facet_error *err)
{
    if (rc == FACET_OK && settler->key_count > 0) {
        rc = flush(settler, err);
    }
    arena_fini(&settler->arena);
    return rc;
}
