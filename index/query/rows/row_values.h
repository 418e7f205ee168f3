/* The values that a term or an index ranges over in one row, worked out from its live cells. */
#ifndef INDEX_QUERY_ROW_VALUES_H
#define INDEX_QUERY_ROW_VALUES_H

#include "index/query/rows/reader.h"
#include "profile/read/as_of.h"
#include "profile/read/read.h"

/* index_find, for an index whose values can be compared and counted. */
enum facet_code query_find_index(const struct profile_table *table, struct facet_slice name,
                                 const struct index_definition **index, struct facet_error *err);

/* Which cells give the values. */
struct value_source {
    const struct profile_family *family;
    struct facet_slice qualifier;
    bool is_prefix;
    bool every_event;            /* Otherwise each column's current version. */
    bool keys_only;              /* The cells' values are of no interest. */
    int64_t min_time, max_time;  /* Both inclusive. */
    struct facet_slice field;    /* If not empty, the values are this field of the cells' JSON. */
    struct profile_as_of *as_of; /* Or NULL. Set it with value_source_limit. */
    struct value_supplier *supplier; /* If set, it gives the cells in place of a view. */

    /* If set, the values are this index's: those that it can hold, and for QUALIFIERS the rest of
     * each qualifier. */
    const struct index_definition *index;
};

struct value_supplier {
    enum facet_code (*supply)(struct value_supplier *supplier, const struct value_source *source,
                              profile_emitter emit, void *context, struct facet_error *err);
};

static inline bool value_source_covers(const struct value_source *source,
                                       const struct profile_family *family,
                                       struct facet_slice qualifier)
{
    return source->family == family &&
           (source->is_prefix ? slice_starts_with(qualifier, source->qualifier)
                              : slice_equal(qualifier, source->qualifier));
}

/* What the entries of the index with this name are made from. It may be an EVENTS index. */
enum facet_code value_source_find(const struct profile_table *table, struct facet_slice name,
                                  struct value_source *source, struct facet_error *err);

/* Keeps the source to the versions up to the reader's `as_of`, if it has one. Call it last. */
void value_source_limit(struct value_source *source, const struct reader *reader);

/* Tells the source's `as_of` if its window, which must be final, reaches past the TTL. Reading rows
 * does so too, but an index may answer in their place. */
void value_source_note_ttl(const struct value_source *source, const struct reader *reader);

struct row_value {
    struct facet_slice text;
    struct facet_slice cell;    /* The whole value, of which `text` may be a field. */
    struct facet_slice encoded; /* Only from an index. */
    int64_t time;
};

/* The value is valid during the call. Returns false once it has seen enough. */
typedef bool (*row_value_visitor)(void *context, const struct row_value *value);

/* By column, and newest first within one. Memory does not grow with the number of values. */
enum facet_code row_values_visit(const struct profile_view *view, const struct profile_table *table,
                                 const struct value_source *source, struct facet_slice row,
                                 struct arena *scratch, row_value_visitor visitor, void *context,
                                 struct facet_error *err);

struct row_values {
    struct row_value *items;
    size_t count;
};

/* All that the index has for the row, as of the reader's time, in `arena`. */
enum facet_code row_values_read(const struct reader *reader, const struct index_definition *index,
                                struct facet_slice row, struct arena *arena,
                                struct row_values *values, struct facet_error *err);

#endif
