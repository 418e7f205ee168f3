/* Names for the values of an index, such as tags that are stored by number. An application says
 * which table holds them; queries then take a name in place of a value, and reports show it. */
#ifndef INDEX_QUERY_VALUE_NAMES_H
#define INDEX_QUERY_VALUE_NAMES_H

#include "index/query/rows/reader.h"
#include "index/query/syntax/syntax.h"

/* Each row of the family's table is a value, and the column has its name. */
struct name_column {
    const struct profile_table *table; /* NULL if the index has no names. */
    const struct profile_family *family;
    struct facet_slice qualifier;   /* A query can have it without quotes. */
    const struct name_column *next; /* Of another table that names the same index's values. */
};

/* Leaves *column zeroed if there is none. It heeds no roles. */
typedef enum facet_code (*name_column_finder)(const struct profile_view *view,
                                              const struct profile_table *table,
                                              struct facet_slice index, struct arena *arena,
                                              struct name_column *column, struct facet_error *err);

struct profile_edit;

/* Whether a final edit may change which columns the finder gives, or their rows or names. */
typedef bool (*name_change_test)(const struct profile_edit *edit);

/* Once, before any thread starts. */
void value_names_register(name_column_finder find, name_change_test test);

bool value_names_may_change(const struct profile_edit *edit);

struct value_names {
    struct reader *reader;
    const struct index_definition *index;
    struct arena *arena; /* For every result. */
    struct name_column column;
};

/* `index` may be NULL, and then there are no names. */
enum facet_code value_names_open(struct reader *reader, const struct index_definition *index,
                                 struct arena *arena, struct value_names *names,
                                 struct facet_error *err);

/* Empty if the value has none in the tables that the thread may read. */
enum facet_code value_names_get(const struct value_names *names, struct facet_slice value,
                                struct facet_slice *name, struct facet_error *err);

/* Adds to the literals the values that they name. One that is itself a value, because the table of
 * names lists it or the index holds it, names nothing. If the thread may not read a table of names,
 * any other literal is FACET_DENIED: to pass it over could give a wrong answer, and to look would
 * tell what that table holds. */
enum facet_code value_names_expand(const struct value_names *names, struct query_literal **literals,
                                   size_t *count, struct facet_error *err);

#endif
