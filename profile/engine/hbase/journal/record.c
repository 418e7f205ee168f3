/* Records, their outcomes and the pieces of their notes, as cells. */
#include "profile/engine/hbase/journal/stored.h"

enum {
    FETCHED_BYTES = 4 * 1024 * 1024,
    OUTCOME_TIMESTAMP = 1, /* All who write one agree, and a late one stays under its delete. */
};

enum facet_code journals_damaged(struct facet_error *err)
{
    return error_set(err, FACET_CORRUPT, "a server's journal is damaged");
}

void changes_add(struct changes *changes, struct arena *arena, const struct gateway_change *items,
                 size_t count)
{
    for (size_t i = 0; i < count; i++) {
        *ARENA_PUSH(arena, changes->items, changes->count) = items[i];
    }
}

static struct facet_slice key_of(struct facet_slice prefix, uint32_t journal, uint64_t number,
                                 struct arena *arena)
{
    char rest[sizeof(journal) + sizeof(number)];
    memcpy(rest, &(uint32_t){htobe32(journal)}, sizeof(journal));
    memcpy(rest + sizeof(journal), &(uint64_t){htobe64(number)}, sizeof(number));
    return arena_join(arena, prefix, slice_make(rest, sizeof(rest)));
}

struct facet_slice bucket_key(struct place place, struct arena *arena)
{
    return key_of(BUCKETS, place.journal, place.number - place.number % BUCKET_RECORDS, arena);
}

struct facet_slice piece_key(struct place place, uint32_t piece, struct arena *arena)
{
    return arena_join(arena, key_of(PIECES, place.journal, place.number, arena),
                      slice_make(&(uint32_t){htobe32(piece)}, sizeof(piece)));
}

struct place place_of_cell(struct facet_slice key, const struct gateway_cell *cell)
{
    struct decoder in = {.rest = slice_after(key, BUCKETS.size)};
    struct place place = {.journal = decode_u32(&in)};
    place.number = decode_u64(&in) + decode_byte(&(struct decoder){.rest = cell->qualifier});
    return place;
}

static struct facet_slice qualifier_of(struct place place, bool of_outcome, struct arena *arena)
{
    const unsigned char bytes[] = {(unsigned char)(place.number % BUCKET_RECORDS), 1};
    return arena_copy(arena, slice_make(bytes, 1 + of_outcome));
}

static void put(struct changes *changes, struct arena *arena, struct facet_slice key,
                struct facet_slice qualifier, struct facet_slice value, int64_t timestamp)
{
    *ARENA_PUSH(arena, changes->items, changes->count) = (struct gateway_change){
        GATEWAY_PUT, key, {SLICE(ENTRY_FAMILY), qualifier, arena_copy(arena, value), timestamp}};
}

/* A piece names its row, so that an erasure finds it even if its record never arrived. An erased
 * record keeps its few notes inline, since its old pieces are deleted. */
void record_put(const struct record *record, struct arena *arena, struct changes *changes)
{
    struct buffer out = {0};
    bool apart = record->notes.size > INLINE_BYTES && record->row.size > 0;
    for (size_t at = 0; apart && at < record->notes.size; at += PIECE_BYTES, out.size = 0) {
        size_t left = record->notes.size - at;
        codec_put_sized(&out, record->row);
        buffer_add(&out,
                   slice_make(record->notes.data + at, left < PIECE_BYTES ? left : PIECE_BYTES));
        put(changes, arena, piece_key(record->place, (uint32_t)(at / PIECE_BYTES), arena),
            SLICE_EMPTY, buffer_slice(&out), record->timestamp);
    }
    codec_put_varint(&out, (uint64_t)record->time);
    codec_put_varint(&out, (uint64_t)record->base);
    codec_put_varint(&out, record->place.number - record->undecided);
    codec_put_varint(&out, record->previous.journal);
    codec_put_varint(&out, record->previous.number);
    codec_put_sized(&out, record->row);
    codec_put_varint(&out, record->notes.size);
    buffer_add(&out, apart ? SLICE_EMPTY : record->notes);
    put(changes, arena, bucket_key(record->place, arena), qualifier_of(record->place, false, arena),
        buffer_slice(&out), record->timestamp);
    buffer_fini(&out);
}

void outcome_put(struct place place, enum outcome outcome, struct arena *arena,
                 struct changes *changes)
{
    put(changes, arena, bucket_key(place, arena), qualifier_of(place, true, arena),
        slice_make(&(char){(char)outcome}, 1), OUTCOME_TIMESTAMP);
}

struct gateway_get bucket_get(struct place from, struct arena *arena)
{
    struct gateway_get get = {.row = bucket_key(from, arena)};
    if (from.number % BUCKET_RECORDS != 0) {
        get.select.from = qualifier_of(from, false, arena);
    }
    return get;
}

static bool parse_record(struct place place, const struct gateway_cell *cell, struct record *record)
{
    struct decoder in = {.rest = cell->value};
    *record = (struct record){place, .timestamp = cell->timestamp};
    record->time = (int64_t)decode_varint(&in);
    record->base = (int64_t)decode_varint(&in);
    record->undecided = place.number - decode_varint(&in);
    record->previous.journal = (uint32_t)decode_varint(&in);
    record->previous.number = decode_varint(&in);
    record->row = decode_sized(&in);
    record->notes_size = decode_varint(&in);
    if (record->notes_size == in.rest.size) {
        record->notes = in.rest;
    }
    return !in.failed && (record->notes_size == in.rest.size || in.rest.size == 0);
}

enum facet_code bucket_parse(const struct gateway_row *bucket, struct arena *arena,
                             struct records *records, struct facet_error *err)
{
    struct record *last = NULL;
    for (size_t i = 0; i < bucket->count; i++) {
        const struct gateway_cell *cell = &bucket->cells[i];
        struct place place = place_of_cell(bucket->key, cell);
        if (cell->qualifier.size == 1) {
            last = ARENA_PUSH(arena, records->items, records->count);
            CHECK(parse_record(place, cell, last) ? FACET_OK : journals_damaged(err));
        } else if (last != NULL && last->place.number == place.number) {
            unsigned outcome = decode_byte(&(struct decoder){.rest = cell->value});
            CHECK(outcome == LANDED || outcome == LOST ? FACET_OK : journals_damaged(err));
            last->outcome = (enum outcome)outcome;
            last->outcome_is_stored = true;
        }
    }
    return FACET_OK;
}

void records_keep_run(struct records *records, uint64_t first)
{
    size_t kept = 0;
    for (size_t i = 0; i < records->count; i++) {
        if (records->items[i].place.number == first + kept) {
            records->items[kept++] = records->items[i];
        }
    }
    records->count = kept;
}

enum facet_code journals_find_undecided(struct engine_snapshot *session,
                                        const struct engine_space *rows,
                                        const struct listing *listing, uint64_t *number,
                                        struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    struct gateway_scan scan = {
        bucket_key((struct place){listing->journal, UINT64_MAX}, &arena),
        bucket_key((struct place){listing->journal - 1, UINT64_MAX}, &arena), true, .limit = 1};
    struct gateway_row *last = NULL;
    struct records records = {0};
    size_t count = 0;
    TRY(session_vouch(
        session,
        gateway_scan(session->gateway, rows->entries_table.text, &scan, &arena, &last, &count, err),
        err));
    TRY(count == 0 ? FACET_OK : bucket_parse(last, &arena, &records, err));
    *number = listing->floor;
    for (size_t i = 0; i < records.count; i++) {
        *number = records.items[i].undecided > *number ? records.items[i].undecided : *number;
    }
out:
    arena_fini(&arena);
    return rc;
}

static enum facet_code join_pieces(struct engine_snapshot *session, struct record *record,
                                   const struct gateway_row **piece, struct arena *arena,
                                   struct facet_error *err)
{
    char *notes = arena_alloc(arena, record->notes_size);
    for (size_t at = 0; at < record->notes_size; at += PIECE_BYTES, ++*piece) {
        if ((*piece)->count == 0) {
            session->stale = true;
            return error_set(err, FACET_CONFLICT, "a record was removed while it was being read");
        }
        struct decoder in = {.rest = (*piece)->cells[0].value};
        size_t left = record->notes_size - at;
        decode_sized(&in);
        decode_into(&in, notes + at, left < PIECE_BYTES ? left : PIECE_BYTES);
        CHECK(decode_done(&in) ? FACET_OK : journals_damaged(err));
    }
    record->notes = slice_make(notes, record->notes_size);
    return FACET_OK;
}

static bool lacks_notes(const struct record *record)
{
    return record->outcome == LANDED && record->notes.data == NULL;
}

enum facet_code records_fetch_notes(struct engine_snapshot *session,
                                    const struct engine_space *rows, struct records records,
                                    struct arena *arena, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena scratch = {0};
    struct gateway_get *gets = NULL;
    size_t count = 0, taken = 0;
    for (uint64_t bytes = 0; taken < records.count && bytes < FETCHED_BYTES; taken++) {
        const struct record *record = &records.items[taken];
        for (uint64_t at = 0; lacks_notes(record) && at < record->notes_size; at += PIECE_BYTES) {
            *ARENA_PUSH(&scratch, gets, count) = (struct gateway_get){
                .row = piece_key(record->place, (uint32_t)(at / PIECE_BYTES), &scratch)};
        }
        bytes += record->notes_size;
    }
    struct gateway_row *pieces = ARENA_NEW(&scratch, struct gateway_row, count);
    const struct gateway_row *piece = pieces;
    TRY(session_vouch(session,
                      gateway_get_many(session->gateway, rows->entries_table.text, gets, count,
                                       &scratch, pieces, err),
                      err));
    for (size_t i = 0; i < taken; i++) {
        struct record *record = &records.items[i];
        TRY(lacks_notes(record) ? join_pieces(session, record, &piece, arena, err) : FACET_OK);
    }
out:
    arena_fini(&scratch);
    return rc;
}

void note_put(struct buffer *notes, const struct engine_note *note)
{
    buffer_add_byte(notes, (unsigned char)note->tag);
    codec_put_varint(notes, note->space);
    codec_put_sized(notes, note->key);
    codec_put_sized(notes, note->value);
}

enum facet_code record_show(const struct record *record, struct arena *arena,
                            struct engine_record *shown, struct facet_error *err)
{
    struct engine_note *notes = NULL;
    size_t count = 0;
    struct decoder in = {.rest = record->notes};
    while (!in.failed && in.rest.size > 0) {
        struct engine_note *note = ARENA_PUSH(arena, notes, count);
        note->tag = (char)decode_byte(&in);
        note->space = decode_varint(&in);
        note->key = decode_sized(&in);
        note->value = decode_sized(&in);
    }
    *shown = (struct engine_record){record->row, record->time, record->base, notes, count};
    return in.failed ? journals_damaged(err) : FACET_OK;
}
