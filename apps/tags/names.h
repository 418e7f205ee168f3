/* Lets queries and reports use the names that a catalogue gives to tags. */
#ifndef APPS_TAGS_NAMES_H
#define APPS_TAGS_NAMES_H

#include "index/query/value_names.h"

/* A name_column_finder. It finds every catalogue that lists the index, in the order of their names.
 */
enum facet_code tag_find_names(const struct profile_view *view, const struct profile_table *table,
                               struct facet_slice index, struct arena *arena,
                               struct name_column *column, struct facet_error *err);

/* A name_change_test. */
bool tag_may_change_names(const struct profile_edit *edit);

#endif
