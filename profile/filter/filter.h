/* HBase's filter language, as a filter on reads. docs/reference/filters.md gives the meaning. */
#ifndef PROFILE_FILTER_FILTER_H
#define PROFILE_FILTER_FILTER_H

#include "base/args.h"
#include "profile/read/read.h"

struct filter;

/* Parses `text` and makes `select`, which is otherwise complete, use it. For a scan, `rows` is the
 * range, which may be narrowed; for a get it is NULL. Blank text filters nothing and
 * yields NULL, as does a failure. A filter serves one request on one thread, for any number of
 * rows, and borrows the arguments and the selection's columns until it is closed. */
enum facet_code filter_open(struct facet_slice text, struct args args,
                            struct profile_select *select, struct profile_rows *rows,
                            struct filter **filter, struct facet_error *err);

/* Accepts NULL. */
void filter_close(struct filter *filter);

#endif
