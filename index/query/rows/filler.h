/* Puts a value's rows into the cache while its entries are being read.
 *
 * On a cluster a large value takes minutes to read, and no pin lasts that long under writes. So it
 * is cached in parts, and a call that can start again does so once its pin has grown too old for
 * the cache. A later reader goes on after the last part. */
#ifndef INDEX_QUERY_FILLER_H
#define INDEX_QUERY_FILLER_H

#include "index/query/rows/reader.h"

struct filler {
    struct reader *reader;
    const struct profile_space *space;
    struct facet_slice value;
    struct rowset *resumed; /* What the cache had of the value, expired rows too; or NULL. */
    struct buffer from;     /* Where the part in hand begins: an entry's key after the value. */
    uint64_t entries;       /* Of that part. The caller counts them. */
    uint64_t part_entries;
};

/* Borrows the value. The caller reads its entries from `from` on. */
struct filler filler_open(struct reader *reader, const struct profile_space *space,
                          struct facet_slice value);
void filler_close(struct filler *filler);

static inline bool filler_is_full(const struct filler *filler)
{
    return filler->entries >= filler->part_entries;
}

/* Ends the part before the key `rest`, or if that is empty at the value's end. Sets whether the
 * cache has it. FACET_CONFLICT if the call had better start again. */
enum facet_code filler_offer(struct filler *filler, const struct rowset *stored,
                             struct facet_slice rest, bool *cached, struct facet_error *err);

#endif
