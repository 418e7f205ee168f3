/* Entries gathered in memory, to be sorted and loaded into a space as one file. */
#ifndef INDEX_BUILD_RUN_H
#define INDEX_BUILD_RUN_H

#include "base/buffer.h"
#include "profile/write/txn.h"

/* Starts zeroed. */
struct index_run {
    struct buffer bytes; /* Keys and values. */
    struct buffer items;
};

void index_run_add(struct index_run *run, struct facet_slice key, struct facet_slice value);

/* The memory that it takes to hold and load the run. */
size_t index_run_bytes(const struct index_run *run);

/* Empties the run, also on failure. */
enum facet_code index_run_load(struct index_run *run, const struct profile_view *view,
                               const struct profile_space *space, struct facet_error *err);

void index_run_fini(struct index_run *run);

#endif
