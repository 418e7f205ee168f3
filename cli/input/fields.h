/* Finding a field by the name that a user gave for it. */
#ifndef CLI_INPUT_FIELDS_H
#define CLI_INPUT_FIELDS_H

#include "facet_types.h"

#define FIELD_MISSING SIZE_MAX
#define FIELD_AMBIGUOUS (SIZE_MAX - 1)

/* The position of `wanted` among `names`. Failing an exact match, letter case, outer spaces and a
 * leading # do not count. */
size_t field_find(const struct facet_slice *names, size_t count, struct facet_slice wanted);

/* The position that a name such as "2" stands for (here 1), or FIELD_MISSING. */
size_t field_number(struct facet_slice name);

#endif
