#include "index/rowset.h"

#include "base/memory.h"

struct rowset *rowset_of(roaring_bitmap_t *bits)
{
    struct rowset *rows = memory_zeroed(1, sizeof(*rows));
    rows->bits = memory_require(bits);
    rows->holders = 1;
    return rows;
}

struct rowset *rowset_new(void)
{
    return rowset_of(roaring_bitmap_create());
}

struct rowset *rowset_share(struct rowset *rows)
{
    rows->holders++;
    return rows;
}

void rowset_release(struct rowset *rows)
{
    if (rows != NULL && --rows->holders == 0) {
        roaring_bitmap_free(rows->bits);
        free(rows);
    }
}

roaring_bitmap_t *rowset_edit(struct rowset **rows)
{
    if ((*rows)->holders > 1) {
        struct rowset *copy = rowset_of(roaring_bitmap_copy((*rows)->bits));
        rowset_release(*rows);
        *rows = copy;
    }
    return (*rows)->bits;
}

struct rowset_cursor rowset_after(const struct rowset *rows, uint32_t number)
{
    struct rowset_cursor cursor;
    roaring_init_iterator(rows->bits, &cursor.at);
    cursor.at.has_value =
        number < UINT32_MAX && roaring_move_uint32_iterator_equalorlarger(&cursor.at, number + 1);
    return cursor;
}

bool rowset_next(struct rowset_cursor *cursor, uint32_t *number)
{
    if (!cursor->at.has_value) {
        return false;
    }
    *number = cursor->at.current_value;
    roaring_advance_uint32_iterator(&cursor->at);
    return true;
}
