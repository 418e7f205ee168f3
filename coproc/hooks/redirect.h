/* Writes of a value that has been given up for another, as a merged tag is.
 *
 * The attachment has the name of an index. Each value that a write would give that index is looked
 * up as a row key in another table, where one column may hold the value to write instead. */
#ifndef COPROC_HOOKS_REDIRECT_H
#define COPROC_HOOKS_REDIRECT_H

#include "profile/write/edit.h"

struct profile_observer redirect_observer(void);

/* It has no effect while the index, the table `from` or its column is missing. */
enum facet_code redirect_attach(struct profile_db *db, struct facet_slice table,
                                struct facet_slice index, struct facet_slice from,
                                struct facet_slice column, struct facet_error *err);

#endif
