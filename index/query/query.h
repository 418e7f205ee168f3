/* Which rows of a table match a query, in one view. docs/reference/queries.md gives
 * the language. A query serves one thread, and after a failure can only be closed. */
#ifndef INDEX_QUERY_QUERY_H
#define INDEX_QUERY_QUERY_H

#include "index/query/plan.h"
#include "index/query/rows/sample.h"
#include "profile/read/read.h"

struct query;

/* Parses the text and checks it against the table, reading nothing yet. Empty text matches every
 * live row. The view, the text and its arguments must outlive the query. */
enum facet_code query_open(const struct profile_view *view, const struct profile_table *table,
                           struct index_bitmaps *bitmaps, struct facet_slice text, struct args args,
                           struct query **query, struct facet_error *err);

/* The same with steps, or as of a time, which may be NULL and must outlive the query. Either
 * function checks the thread's right to each joined table: see base/scope.h. */
enum facet_code query_open_with(const struct profile_view *view, const struct profile_table *table,
                                struct index_bitmaps *bitmaps, const struct query_text *text,
                                struct profile_as_of *as_of, struct query **query,
                                struct facet_error *err);

/* Moves the query to another view of the same schema, or to its own view's new `now`. It forgets
 * what it has read, and counts ages afresh. */
void query_move(struct query *query, const struct profile_view *view);

/* Accepts NULL. */
void query_close(struct query *query);

/* The numbers of the matching rows, owned by the query. */
enum facet_code query_rows(struct query *query, const struct rowset **rows,
                           struct facet_error *err);

/* The most rows that can match, as far as the indexes tell. */
enum facet_code query_most_rows(struct query *query, uint64_t *count, struct facet_error *err);

/* Whether one stored row matches. The first call consults the indexes; later ones read the row's
 * cells only if those leave it open. */
enum facet_code query_matches(struct query *query, uint32_t number, struct facet_slice row,
                              bool *matches, struct facet_error *err);

/* Whether the row is live and matches. It reads only that row, and the rows of joined tables that
 * its values name. */
enum facet_code query_test_row(struct query *query, struct facet_slice row, bool *matches,
                               struct facet_error *err);

struct query_order {
    const struct index_definition *index; /* NULL for none. */
    bool descending;
};

/* Reads INDEX, INDEX:asc or INDEX:desc. */
enum facet_code query_read_order(const struct query *query, struct facet_slice text,
                                 struct query_order *order, struct facet_error *err);

/* A pass over the matching rows. Without an order, it goes by their numbers or, given a bound, by
 * their keys. */
struct query_walk {
    struct facet_slice start, stop; /* Keys in [start, stop); an empty bound is open. */
    const struct sample *sample;    /* Or NULL. */
    struct query_order order;
    bool likes_keys; /* `visit` is quicker by key, so it goes by key if many rows may match. */

    /* Rows to look at before pausing, counted down; `visit` may lower it too. INT64_MAX for a
     * single pass. Anything less also bounds what is read of the indexes for each page. */
    int64_t work;
    uint64_t wanted; /* If not 0, `visit` will end the walk after so many rows. */

    /* The key is valid during the call. */
    enum facet_code (*visit)(struct query_walk *walk, struct facet_slice row,
                             struct facet_error *err);
    void *context;

    /* Empty at first and at the end; otherwise where to resume, in this view or a later one. The
     * walk sets it to bytes that the query owns. */
    struct facet_slice position;
    /* Goes with the position, and is 0 at first. It names the rows that an earlier page found worth
     * looking at, so a row that has come to match since then may be left out. */
    uint64_t memo;

    bool by_key; /* Set before `visit`: the keys ascend. */
};

enum facet_code query_walk(struct query *query, struct query_walk *walk, struct facet_error *err);

/* After a walk `by_key`: moves its position back to a row that it visited. */
void query_walk_back(struct query *query, struct query_walk *walk, struct facet_slice row);

/* Refuses a selection with an unknown family, which reading would notice only if a row matched. */
enum facet_code query_check_select(const struct query *query, const struct profile_select *select,
                                   struct facet_error *err);

/* For reading more in the same view, and for the count of all that was read. */
struct reader *query_reader(struct query *query);

/* The plan that ran, each step before its operands. */
const struct query_step *query_steps(const struct query *query, size_t *count);

/* Adds to that plan how a report read the events of a step or a column. */
void query_explain_report(struct query *query, struct facet_slice what, bool by_index);

/* The matching rows, owned by the query; or NULL, at no cost, if it has no terms. */
enum facet_code query_audience(struct query *query, const struct rowset **rows,
                               struct facet_error *err);

/* The first of the steps that it was opened with, or NULL; `then` links them. The caller may narrow
 * their windows, and then calls value_source_note_ttl. */
struct query_term *query_first_step(const struct query *query);

/* How deeply the segments that it names are nested; 0 if it names none. */
size_t query_segment_depth(const struct query *query);

/* Whether it has no terms. */
bool query_is_empty(const struct query *query);

#endif
