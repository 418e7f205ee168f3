/* The versions of one column that a transaction has put or removed, in order. A write may bring
 * hundreds of thousands, in any order, so they are a treap as well as a list. Starts zeroed. */
#ifndef PROFILE_WRITE_STAGED_VERSIONS_H
#define PROFILE_WRITE_STAGED_VERSIONS_H

#include "base/arena.h"
#include "profile/record.h"

struct staged_version {
    struct profile_version version;
    bool removed;
    struct staged_version *older, *newer;
    struct staged_version *subtrees[2]; /* Of older ones, and of newer. */
};

struct staged_versions {
    struct staged_version *root, *oldest;
};

/* Replaces the one with the same time and tie, if there is one. */
void staged_versions_set(struct staged_versions *staged, struct arena *arena,
                         const struct profile_version *version, bool removed);

/* The newest that is not newer than `version`, or NULL. */
struct staged_version *staged_versions_up_to(const struct staged_versions *staged,
                                             const struct profile_version *version);

#endif
