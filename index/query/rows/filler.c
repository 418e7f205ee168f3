#include "index/query/rows/filler.h"

#include "base/error.h"
#include "base/scope.h"

/* Both are in terms of `common_rows`, so that tests can make them small. */
enum {
    COMMONS_A_PART = 4,   /* A part is read in about a tenth of a second. */
    BITMAPS_A_COMMON = 4, /* Passing over a cached value may take two round trips. */
};

static uint64_t common_rows(const struct reader *reader)
{
    return index_bitmaps_upkeep(reader->bitmaps)->common_rows;
}

struct filler filler_open(struct reader *reader, const struct profile_space *space,
                          struct facet_slice value)
{
    struct filler filler = {reader, space, value, .part_entries = UINT64_MAX};
    if (profile_view_has(reader->view, ENGINE_JOURNALS)) {
        filler.part_entries = COMMONS_A_PART * common_rows(reader);
        filler.resumed =
            index_bitmaps_find_start(reader->bitmaps, reader->view, space, value, &filler.from);
    }
    return filler;
}

void filler_close(struct filler *filler)
{
    rowset_release(filler->resumed);
    buffer_fini(&filler->from);
}

/* The next attempt repeats all that this one has not kept, and gains nothing once the call's parts
 * push each other out of the cache. */
static bool gains_by_restart(const struct reader *reader, uint64_t in_hand,
                             const struct scope_gain *gain)
{
    uint64_t work =
        reader->reads.entries + reader->reads.bitmaps * common_rows(reader) / BITMAPS_A_COMMON;
    return reader->kept_entries > 0 && work <= 2 * reader->kept_entries + in_hand &&
           gain->bytes <= index_bitmaps_stats(reader->bitmaps).budget_bytes;
}

enum facet_code filler_offer(struct filler *filler, const struct rowset *stored,
                             struct facet_slice rest, bool *cached, struct facet_error *err)
{
    struct reader *reader = filler->reader;
    struct index_part part = {stored, buffer_slice(&filler->from), .rest = rest};
    *cached = index_bitmaps_offer_part(reader->bitmaps, reader->view, filler->space, filler->value,
                                       &part);
    uint64_t in_hand = part.taken ? 0 : filler->entries;
    reader->kept_entries += filler->entries - in_hand;
    buffer_set(&filler->from, rest);
    filler->entries = 0;

    struct scope_gain *gain = scope_gain();
    if (gain == NULL) {
        return FACET_OK;
    }
    gain->bytes += part.bytes;
    bool gains = gains_by_restart(reader, in_hand, gain);
    gain->made |= gains;
    return gains && part.late ? error_set(err, FACET_CONFLICT,
                                          "the table changed too much while it was being read")
                              : FACET_OK;
}
