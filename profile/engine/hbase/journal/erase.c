/* Taking rows out of the journals. Their records keep their numbers and their order. */
#include "profile/engine/hbase/entries.h"
#include "profile/engine/hbase/journal/settle.h"

enum {
    ROWS_A_STEP = 16
};

struct erasure {
    struct engine_snapshot *session;
    const struct engine_space *rows;
    struct arena arena;
    struct map bounds; /* By row, to a struct engine_erased. */
    struct map places; /* Of the records that it has overwritten. */
    engine_redactor redact;
    void *context;
    struct arena step;
    struct changes changes;
};

static bool is_erased(const struct erasure *erasure, struct facet_slice row, int64_t time,
                      int64_t base)
{
    const struct engine_erased *bounds = row.size == 0 ? NULL : map_find(&erasure->bounds, row);
    return bounds != NULL && (time < bounds->before || base < bounds->revision);
}

static enum facet_code overwrite(struct erasure *erasure, struct record *record,
                                 struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct buffer kept = {0};
    struct engine_record shown = {0};
    if (record->outcome == LANDED) {
        TRY(records_fetch_notes(erasure->session, erasure->rows, (struct records){record, 1},
                                &arena, err));
        TRY(record_show(record, &arena, &shown, err));
    }
    struct engine_note last = {0};
    for (size_t i = 0; i < shown.note_count; i++) {
        struct engine_note note = shown.notes[i];
        if (note.tag != ENGINE_PAIR_TAG) {
            note.value = erasure->redact(erasure->context, &shown, &note, &arena);
        }
        note.key = SLICE_EMPTY;
        if (note.value.data != NULL && (note.tag != last.tag || note.space != last.space ||
                                        !slice_equal(note.value, last.value))) {
            note_put(&kept, &note);
            last = note;
        }
    }
    map_claim(&erasure->places, &erasure->arena, piece_key(record->place, 0, &arena))->value =
        erasure;
    record->row = SLICE_EMPTY;
    record->notes = buffer_slice(&kept);
    record->timestamp++;
    record_put(record, &erasure->step, &erasure->changes);
out:
    buffer_fini(&kept);
    arena_fini(&arena);
    return rc;
}

static enum facet_code erase_records(struct erasure *erasure, const struct gateway_row *bucket,
                                     struct facet_error *err)
{
    struct records records = {0}, erased = {0};
    CHECK(bucket_parse(bucket, &erasure->step, &records, err));
    for (size_t i = 0; i < records.count; i++) {
        const struct record *record = &records.items[i];
        if (is_erased(erasure, record->row, record->time, record->base)) {
            *ARENA_PUSH(&erasure->step, erased.items, erased.count) = *record;
        }
    }
    CHECK(settle_all(erasure->session, erasure->rows, erased, err));
    for (size_t i = 0; i < erased.count; i++) {
        CHECK(overwrite(erasure, &erased.items[i], err));
    }
    return FACET_OK;
}

static enum facet_code erase_piece(struct erasure *erasure, const struct gateway_row *piece,
                                   struct facet_error *err)
{
    (void)err;
    struct gateway_change change = {GATEWAY_DELETE, piece->key, piece->cells[0]};
    struct facet_slice row = decode_sized(&(struct decoder){.rest = change.cell.value});
    struct facet_slice first =
        piece_key(place_of_cell(piece->key, &change.cell), 0, &erasure->step);
    changes_add(&erasure->changes, &erasure->step, &change,
                is_erased(erasure, row, change.cell.timestamp, INT64_MAX) ||
                    map_find(&erasure->places, first) != NULL);
    return FACET_OK;
}

static enum facet_code pass(struct erasure *erasure, struct facet_slice prefix,
                            enum facet_code (*visit)(struct erasure *erasure,
                                                     const struct gateway_row *row,
                                                     struct facet_error *err),
                            struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct engine_snapshot *session = erasure->session;
    const char *table = erasure->rows->entries_table.text;
    struct buffer from = {0}, stop = {0};
    buffer_add(&from, prefix);
    buffer_add(&stop, prefix);
    codec_prefix_end(&stop);
    for (size_t count = ROWS_A_STEP; count == ROWS_A_STEP;) {
        struct gateway_scan scan = {buffer_slice(&from), buffer_slice(&stop), .select.bulk = true,
                                    .limit = ROWS_A_STEP};
        struct gateway_row *rows = NULL;
        arena_reset(&erasure->step);
        erasure->changes = (struct changes){0};
        TRY(session_vouch(
            session,
            gateway_scan(session->gateway, table, &scan, &erasure->step, &rows, &count, err), err));
        for (size_t i = 0; i < count; i++) {
            TRY(visit(erasure, &rows[i], err));
            buffer_set(&from, rows[i].key);
            buffer_add_byte(&from, 0);
        }
        TRY(entries_write(session, table, erasure->changes.items, erasure->changes.count, err));
    }
out:
    buffer_fini(&from);
    buffer_fini(&stop);
    return rc;
}

enum facet_code journals_erase(struct engine_snapshot *session, struct engine_space *rows,
                               const struct engine_erased *erased, size_t count,
                               engine_redactor redact, void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct erasure erasure = {session, rows, .redact = redact, .context = context};
    for (size_t i = 0; i < count; i++) {
        const struct engine_erased *row = &erased[i];
        struct map_slot *slot = map_claim(&erasure.bounds, &erasure.arena, row->row);
        struct engine_erased *bounds = slot->value =
            slot->value != NULL ? slot->value : ARENA_NEW(&erasure.arena, struct engine_erased, 1);
        bounds->before = row->before > bounds->before ? row->before : bounds->before;
        bounds->revision = row->revision > bounds->revision ? row->revision : bounds->revision;
    }
    TRY(pass(&erasure, BUCKETS, erase_records, err));
    rc = pass(&erasure, PIECES, erase_piece, err);
out:
    arena_fini(&erasure.step);
    arena_fini(&erasure.arena);
    return rc;
}
