/* A set of row numbers that threads can share. */
#ifndef INDEX_ROWSET_H
#define INDEX_ROWSET_H

#include <roaring/roaring.h>
#include <stdatomic.h>

struct rowset {
    roaring_bitmap_t *bits; /* Change it only through rowset_edit. */
    _Atomic size_t holders;
};

/* Takes a bitmap that CRoaring has just made. */
struct rowset *rowset_of(roaring_bitmap_t *bits);
struct rowset *rowset_new(void);

struct rowset *rowset_share(struct rowset *rows);

/* Accepts NULL. */
void rowset_release(struct rowset *rows);

/* The bits to change. If the set is shared, *rows first becomes a copy of its own. */
roaring_bitmap_t *rowset_edit(struct rowset **rows);

static inline uint64_t rowset_count(const struct rowset *rows)
{
    return roaring_bitmap_get_cardinality(rows->bits);
}

static inline bool rowset_has(const struct rowset *rows, uint32_t number)
{
    return roaring_bitmap_contains(rows->bits, number);
}

/* The rows of `a` that are in `b` or, with `without`, are not. */
struct rowset *rowset_intersect(const struct rowset *a, const struct rowset *b, bool without);

/* Goes through the numbers in ascending order. The set must not change meanwhile. */
struct rowset_cursor {
    roaring_uint32_iterator_t at;
};

/* Starts with the least number greater than `number`; row numbers begin at 1. */
struct rowset_cursor rowset_after(const struct rowset *rows, uint32_t number);
bool rowset_next(struct rowset_cursor *cursor, uint32_t *number);

#endif
