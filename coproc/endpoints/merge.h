/* Moving one row into another, in one commit. docs/guides/merge.md gives the rules. */
#ifndef COPROC_ENDPOINTS_MERGE_H
#define COPROC_ENDPOINTS_MERGE_H

#include "profile/read/read.h"
#include "profile/write/txn.h"

enum {
    MAX_MERGE_ADDED = 1000
};

struct merge_request {
    struct profile_row_name source, target;
    /* Only its columns and prefixes count: those to add up where both rows have them. */
    struct profile_select add;
};

/* What became of the source's live versions. Each is counted once. */
struct merge_report {
    uint64_t moved;      /* Now in the target. */
    uint64_t duplicates; /* Events that the target had already. */
    uint64_t added;      /* Current values that went into a sum. */
    uint64_t dropped;    /* The others, of ordinary columns that the target has. */
    uint64_t too_old;    /* For the target's TTL or VERSIONS. */
};

/* After a failure nothing was written. */
enum facet_code merge_rows(struct profile_db *db, const struct merge_request *request,
                           struct merge_report *report, struct facet_error *err);

#endif
