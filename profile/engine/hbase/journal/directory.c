/* The row that lists a table's journals. Their ids are given in turn, so a reader can tell one that
 * has been removed from one that it has yet to hear of. */
#include "profile/engine/hbase/journal/stored.h"

#include <unistd.h>

enum {
    RETRY_PAUSE_US = 50000
};

static struct facet_slice u32_of(struct arena *arena, uint32_t number)
{
    uint32_t big = htobe32(number);
    return arena_copy(arena, slice_make(&big, sizeof(big)));
}

static bool parse_listing(const struct gateway_cell *cell, struct listing *listing)
{
    struct decoder id = {.rest = cell->qualifier}, in = {.rest = cell->value};
    *listing = (struct listing){decode_u32(&id), .cell = *cell};
    listing->lease = (int64_t)decode_u64(&in);
    listing->end = decode_varint(&in);
    listing->closed_at = decode_i64(&in);
    listing->floor = decode_varint(&in);
    listing->doomed = decode_varint(&in);
    listing->doomed_at = decode_i64(&in);
    listing->swept = decode_varint(&in);
    return decode_done(&id) && decode_done(&in);
}

static struct gateway_cell cell_of(const struct listing *listing, int64_t now, struct arena *arena)
{
    struct buffer out = {0};
    codec_put_u64(&out, (uint64_t)listing->lease);
    codec_put_varint(&out, listing->end);
    codec_put_i64(&out, listing->closed_at);
    codec_put_varint(&out, listing->floor);
    codec_put_varint(&out, listing->doomed);
    codec_put_i64(&out, listing->doomed_at);
    codec_put_varint(&out, listing->swept);
    struct gateway_cell cell = {SLICE(ENTRY_FAMILY), u32_of(arena, listing->journal),
                                arena_copy(arena, buffer_slice(&out)),
                                now > listing->cell.timestamp ? now : listing->cell.timestamp + 1};
    buffer_fini(&out);
    return cell;
}

enum facet_code directory_parse(const struct gateway_row *row, struct arena *arena,
                                struct directory *directory, struct facet_error *err)
{
    *directory = (struct directory){.listings = ARENA_NEW(arena, struct listing, row->count)};
    for (size_t i = 0; i < row->count; i++) {
        const struct gateway_cell *cell = &row->cells[i];
        if (cell->qualifier.size == 0) {
            directory->highest = decode_u32(&(struct decoder){.rest = cell->value});
        } else if (!parse_listing(cell, &directory->listings[directory->count++])) {
            return journals_damaged(err);
        }
    }
    return FACET_OK;
}

enum facet_code directory_read(struct engine_snapshot *session, const struct engine_space *rows,
                               struct arena *arena, struct directory *directory,
                               struct facet_error *err)
{
    struct gateway_row row;
    CHECK(session_vouch(session,
                        gateway_get(session->gateway, rows->entries_table.text,
                                    &(struct gateway_get){.row = DIRECTORY_ROW}, arena, &row, err),
                        err));
    return directory_parse(&row, arena, directory, err);
}

static int compare_listing(const void *journal, const void *listing)
{
    uint32_t a = *(const uint32_t *)journal, b = ((const struct listing *)listing)->journal;
    return (a > b) - (a < b);
}

const struct listing *directory_find(const struct directory *directory, uint32_t journal)
{
    return directory->count == 0 ? NULL
                                 : bsearch(&journal, directory->listings, directory->count,
                                           sizeof(struct listing), compare_listing);
}

bool directory_has_trimmed(const struct directory *directory, struct place place)
{
    const struct listing *listing = directory_find(directory, place.journal);
    return listing != NULL ? place.number < listing->floor : place.journal <= directory->highest;
}

static enum facet_code try_to_add(struct engine_snapshot *session, const struct engine_space *rows,
                                  uint32_t journal, struct arena *arena, bool *applied,
                                  struct facet_error *err)
{
    const struct listing listing = {journal, session->use.id, .floor = 1, .doomed = 1, .swept = 1};
    const struct gateway_cell expected = {SLICE(ENTRY_FAMILY), SLICE_EMPTY,
                                          journal == 1 ? SLICE_EMPTY : u32_of(arena, journal - 1),
                                          0};
    const struct gateway_change changes[] = {
        {GATEWAY_PUT,
         DIRECTORY_ROW,
         {expected.family, SLICE_EMPTY, u32_of(arena, journal), journal}},
        {GATEWAY_PUT, DIRECTORY_ROW, cell_of(&listing, hbase_now_ms(session->hbase), arena)}};
    return hbase_outcome(gateway_check_and_mutate(session->gateway, rows->entries_table.text,
                                                  &expected, changes, COUNT_OF(changes), applied,
                                                  err),
                         err);
}

enum facet_code directory_add(struct engine_snapshot *session, const struct engine_space *rows,
                              uint32_t *journal, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct arena arena = {0};
    int64_t deadline_us = clock_steady_us() + session->hbase->engine.patience_us;
    uint32_t tried = 0;
    for (bool applied = false; !applied; arena_reset(&arena)) {
        struct directory directory;
        TRY(directory_read(session, rows, &arena, &directory, err));
        const struct listing *listed = directory_find(&directory, tried);
        if (listed != NULL && listed->lease == session->use.id) {
            break; /* Only the reply was lost. */
        }
        tried = directory.highest + 1;
        if (try_to_add(session, rows, tried, &arena, &applied, err) != FACET_OK) {
            TRY(clock_steady_us() > deadline_us ? FACET_IO : FACET_OK);
            usleep(RETRY_PAUSE_US);
        }
    }
    *journal = tried;
out:
    arena_fini(&arena);
    return rc;
}

enum facet_code directory_change(struct engine_snapshot *session, const struct engine_space *rows,
                                 struct listing *listing, enum gateway_action action,
                                 struct arena *arena, bool *applied, struct facet_error *err)
{
    const struct gateway_cell expected = listing->cell;
    listing->cell = cell_of(listing, hbase_now_ms(session->hbase), arena);
    const struct gateway_change change = {action, DIRECTORY_ROW, listing->cell};
    return session_vouch(session,
                         gateway_check_and_mutate(session->gateway, rows->entries_table.text,
                                                  &expected, &change, 1, applied, err),
                         err);
}
