/* Naming what a misspelt word probably meant. */
#ifndef CLI_SPELLING_H
#define CLI_SPELLING_H

#include "base/slice.h"

/* Set `word`, offer every right spelling, then ask for the hint. */
struct spelling {
    struct facet_slice word;
    size_t distance; /* Of the names in `nearest`. */
    char nearest[160], hint[192];
};

void spelling_offer(struct spelling *spelling, const char *name);

/* Compares with `compared`, but suggests `prefix` and `name`. */
void spelling_offer_as(struct spelling *spelling, struct facet_slice compared, const char *prefix,
                       const char *name);

/* "; did you mean 'a' or 'b'?", or "" if nothing was near. */
const char *spelling_hint(struct spelling *spelling);

#endif
