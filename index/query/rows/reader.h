/* Reads the live rows of a table, and of each value of an index, as sets of row numbers: from the
 * bitmap cache where it can, and without what has expired but is not swept yet. */
#ifndef INDEX_QUERY_READER_H
#define INDEX_QUERY_READER_H

#include "index/bitmaps.h"
#include "index/definition.h"
#include "profile/limits.h"

struct query_reads {
    uint64_t bitmaps; /* Taken from the cache, or from chunks. */
    uint64_t entries; /* Of reverse tables and lists of rows. */
    uint64_t rows;    /* Whose cells had to be read to decide. */
};

/* Set the first four fields and zero the rest. */
struct reader {
    const struct profile_view *view;
    const struct profile_table *table;
    struct index_bitmaps *bitmaps;
    struct profile_as_of *as_of; /* The query's, or NULL. The functions below ignore it. */

    struct query_reads reads;
    uint64_t kept_entries; /* Those of them that went into the cache. */
    struct arena scratch;  /* Reset at will by the functions below. */
    struct due_rows {
        struct rowset *rows; /* NULL until looked for. */
        bool too_many;       /* Then `rows` is empty, and any row may be due. */
    } due[MAX_FAMILIES];
};

void reader_fini(struct reader *reader);

/* The caller releases *rows of these two. */
enum facet_code reader_live_rows(struct reader *reader, struct rowset **rows,
                                 struct facet_error *err);

/* Stored rows, live or not: at least `count` of those from the number `first` on. Sets *next to the
 * number at which more may follow, or to 0. */
enum facet_code reader_stored_rows(struct reader *reader, uint32_t first, uint64_t count,
                                   struct rowset **rows, uint32_t *next, struct facet_error *err);

/* Finds the rows that await the sweeper. Call it before listing rows: without snapshots, a row that
 * is swept in between is then in neither list. */
enum facet_code reader_find_due(struct reader *reader, struct facet_error *err);

/* After that: whether a stored row still has a live cell. */
enum facet_code reader_is_live(struct reader *reader, uint32_t number, struct facet_slice row,
                               bool *live, struct facet_error *err);

/* The rows under one value: in `many`, or if that is NULL in `few`. There may be none. */
struct value_rows {
    struct facet_slice value; /* Encoded. */
    struct rowset *many;
    const uint32_t *few;
    size_t few_count;
};

struct value_scan {
    const struct index_definition *index; /* Ready. */
    struct facet_slice start, stop;       /* Keys between values; an empty stop is no end. */
    bool one_value;                       /* `start` is that value. */
    int64_t since;                        /* Only entries from this time on. */

    /* Counts down for each entry read that leaves no bitmap in the cache, or only leads to one, and
     * so would have to be read again next time. Once it is negative the scan has given up part of
     * the way. */
    int64_t allowance;

    void (*visit)(void *context, const struct value_rows *rows);
    void *context;
};

/* Visits the values in ascending order. */
enum facet_code reader_scan_values(struct reader *reader, struct value_scan *scan,
                                   struct facet_error *err);

#endif
