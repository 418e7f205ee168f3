/* A stable sort in linear time. It moves small items, and looks at each key about once for every
 * seven bytes that are needed to tell it from its neighbours. */
#ifndef BASE_SORT_H
#define BASE_SORT_H

#include "base/slice.h"

struct sort_item {
    uint64_t lead;
    union {
        const void *pointer;
        uint64_t number;
    };
};

typedef struct facet_slice (*sort_key)(const struct sort_item *item, const void *context);

void sort_by_lead(struct sort_item *items, size_t count);

/* In the order of slice_compare. Overwrites the leads, and leaves equal keys with equal ones. */
void sort_by_key(struct sort_item *items, size_t count, sort_key key_of, const void *context);

/* For qsort, of slices or of structs that start with one. */
int sort_compare_slices(const void *a, const void *b);

#endif
