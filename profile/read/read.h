/* Reading live cells, a page at a time. */
#ifndef PROFILE_READ_READ_H
#define PROFILE_READ_READ_H

#include "profile/read/as_of.h"
#include "profile/record.h"
#include "profile/view.h"

struct profile_cell {
    struct facet_slice row;
    const struct profile_family *family;
    struct facet_slice qualifier;
    int64_t time;
    struct facet_slice value; /* Empty when values were not asked for. */
    size_t size;              /* Of the stored value, either way. */
    bool in_mob;
};

enum profile_verdict {
    PROFILE_KEEP,
    PROFILE_KEEP_KEY,  /* Return the cell with an empty value. */
    PROFILE_KEEP_SIZE, /* Return it with the value's size, in four big-endian bytes, as its value.
                        */
    PROFILE_SKIP,      /* Pass over this cell or row. */
    PROFILE_SKIP_ROW,  /* Pass over the rest of the row. */
    PROFILE_STOP,      /* End the read. */
};

enum {
    PROFILE_TALLIES = 8
};

/* Where a read stands. Cursors carry it, so a filter that counts needs no state of its own. */
struct profile_progress {
    uint64_t rows;    /* Returned before this row. */
    uint64_t columns; /* Of this row, selected and offered to the filter before this column. */
    uint64_t cells;   /* Of this row, returned so far. */
    uint64_t tallies[PROFILE_TALLIES]; /* The filter's own; zero at a row's start. */
};

struct profile_filter {
    /* Called before a row's cells, and again when a page resumes inside it. */
    enum facet_code (*row)(void *context, const struct profile_view *view,
                           const struct profile_table *table, struct facet_slice row,
                           const struct profile_progress *progress, enum profile_verdict *verdict,
                           struct facet_error *err);
    /* Called for each cell that the selection yields, after its version limit. */
    enum facet_code (*cell)(void *context, const struct profile_cell *cell,
                            struct profile_progress *progress, enum profile_verdict *verdict,
                            struct facet_error *err);
    void *context;
    bool needs_values; /* Without it, `cell` is called before a MOB value is loaded. */
};

/* Start from PROFILE_SELECT_CURRENT. With no columns and no prefixes, every column is selected. */
struct profile_select {
    const struct facet_slice *columns; /* "family" or "family:qualifier". */
    size_t column_count;
    const struct facet_slice *prefixes; /* "family:start of a qualifier". */
    size_t prefix_count;
    int64_t min_time, max_time; /* Both inclusive. */
    int64_t versions;           /* The most for one column, newest first. */
    bool keys_only;
    const struct profile_filter *filter;
    struct profile_as_of *as_of; /* If set, it learns what is no longer kept. It narrows nothing. */
};

#define PROFILE_SELECT_CURRENT                                                                     \
    ((struct profile_select){.min_time = INT64_MIN, .max_time = INT64_MAX, .versions = 1})

/* The current cells of one family, column or prefix. It borrows *name. */
struct profile_select profile_select_one(const struct facet_slice *name, bool is_prefix);

/* The cell is valid during the call. A failure ends the read. */
typedef enum facet_code (*profile_emitter)(void *context, const struct profile_cell *cell,
                                           struct facet_error *err);

/* One reply's worth of reading. Budgets count down, so several reads can share a page. */
struct profile_page {
    int64_t cells, bytes, work;
    bool strict;              /* FACET_CONFLICT if the row changed since the page before. */
    bool spares_room;         /* See profile_page_takes_row. */
    struct facet_slice after; /* The cursor of the page before; empty at first. */
    struct arena *arena;      /* Holds `next`. */

    profile_emitter emit;
    void *context;

    struct facet_slice next;   /* Set by the read: where to go on, or empty at the end. */
    struct facet_slice resume; /* Set where a limit ends the read: a cursor that counts afresh. */
    bool continued;            /* Set before the first cell: its row began on an earlier page. */
    bool split;                /* Set with `next`: it lies inside a row that has returned cells. */
    bool holds_view;           /* Set with `next`: it is best to go on in this same view. */
    int64_t spare_cells, spare_bytes; /* See profile_page_takes_row. */
    int64_t rows, max_rows; /* Rows with cells that have ended on this page; the most, or 0. */
};

/* With the largest budgets that a reply may have. */
struct profile_page profile_page_bounded(struct arena *arena);
/* With a quarter of the cells and an eighth of the bytes. Framed, and with a last cell of up to
 * 256 KiB, it stays under 1 MiB. */
struct profile_page profile_page_small(struct arena *arena);
/* With none, for code beside the data that consumes cells as they come. */
struct profile_page profile_page_whole(struct arena *arena, profile_emitter emit, void *context);

static inline bool profile_page_full(const struct profile_page *page)
{
    return page->cells <= 0 || page->bytes <= 0 || page->work <= 0 ||
           (page->max_rows > 0 && page->rows >= page->max_rows);
}

/* Whether another row may begin. A page that spares room keeps a fifth of its first budgets for
 * its last row, so that only a wider one is ever split. */
bool profile_page_takes_row(const struct profile_page *page);

/* Charges the cell to the page's budgets and emits it. */
static inline enum facet_code profile_page_emit(struct profile_page *page,
                                                const struct profile_cell *cell,
                                                struct facet_error *err)
{
    page->cells--;
    page->bytes -= (int64_t)(cell->row.size + cell->family->name.size + cell->qualifier.size +
                             cell->value.size);
    return page->emit(page->context, cell, err);
}

/* A hint that saves a round trip: rows that are read from now on bring these cells along. */
void profile_want(const struct profile_view *view, const struct profile_table *table,
                  const struct profile_select *select, struct arena *arena);

/* Cells by family, qualifier, and newest first. */
enum facet_code profile_get(const struct profile_view *view, const struct profile_table *table,
                            struct facet_slice row, const struct profile_select *select,
                            struct profile_page *page, struct facet_error *err);

/* Rows in [low, high), whichever the direction; an empty bound is open. */
struct profile_rows {
    struct facet_slice low, high;
    bool reverse;
    uint64_t limit; /* Rows returned over all pages; 0: no limit. */
};

/* Narrows the range to the rows that start with `prefix`. */
void profile_rows_narrow(struct profile_rows *rows, struct facet_slice prefix, struct arena *arena);

enum facet_code profile_scan(const struct profile_view *view, const struct profile_table *table,
                             const struct profile_rows *rows, const struct profile_select *select,
                             struct profile_page *page, struct facet_error *err);

/* Every selected version of a row, newest first; equal times by column. `limit` counts cells over
 * all pages, 0 for none. The selection's version limit and filter do not apply. */
enum facet_code profile_history(const struct profile_view *view, const struct profile_table *table,
                                struct facet_slice row, const struct profile_select *select,
                                uint64_t limit, struct profile_page *page, struct facet_error *err);

/* A column's current value, in `arena`; the value's pointer is NULL if it has no live version. */
enum facet_code profile_get_cell(const struct profile_view *view,
                                 const struct profile_family *family, struct facet_slice row,
                                 struct facet_slice qualifier, struct arena *arena,
                                 struct profile_cell *cell, struct facet_error *err);

/* A column's stored head, expired or not, in `arena`; zeroed if there is none. */
enum facet_code profile_get_head(const struct profile_view *view,
                                 const struct profile_family *family, struct facet_slice row,
                                 struct facet_slice qualifier, struct arena *arena,
                                 struct profile_head *head, struct facet_error *err);

/* The row's stored record, expired or not; zeroed if there is none. */
enum facet_code profile_get_row(const struct profile_view *view, const struct profile_table *table,
                                struct facet_slice key, struct arena *arena,
                                struct profile_row *row, struct facet_error *err);

/* The same for its label in one family. */
enum facet_code profile_get_label(const struct profile_view *view,
                                  const struct profile_family *family, struct facet_slice row,
                                  struct arena *arena, struct profile_label *label,
                                  struct facet_error *err);

/* Loads a MOB version's value into `arena`, unless it is there already. */
enum facet_code profile_load_value(const struct profile_view *view,
                                   const struct profile_family *family, struct facet_slice row,
                                   struct facet_slice qualifier, struct profile_version *version,
                                   struct arena *arena, struct facet_error *err);

#endif
