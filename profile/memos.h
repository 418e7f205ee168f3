/* What one page of a read has worked out for the next. A memo only saves work: the next page must
 * do without it after a restart, on another server, or when later memos have taken its room. */
#ifndef PROFILE_MEMOS_H
#define PROFILE_MEMOS_H

#include "base/buffer.h"
#include "profile/db.h"

enum {
    MAX_MEMOS = 64,
    MAX_MEMO_BYTES = 16 * 1024 * 1024,
    ALL_MEMO_BYTES = 2 * MAX_MEMO_BYTES,
};

struct profile_memo {
    struct buffer bytes;
    size_t mark; /* For its user. */
};

/* Takes the memo and leaves it zeroed. It ends as a held view does: when idle, or by an erasure. */
void profile_memo_put(struct profile_db *db, struct facet_slice name, struct profile_memo *memo);

/* Removes the memo of that name and hands it over; zeroed if there is none. */
struct profile_memo profile_memo_take(struct profile_db *db, struct facet_slice name);

#endif
