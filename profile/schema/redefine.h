/* The one way a table's definition changes: edit its document, build it, commit it, publish it. */
#ifndef PROFILE_SCHEMA_REDEFINE_H
#define PROFILE_SCHEMA_REDEFINE_H

#include "profile/schema/schema.h"

struct redefinition {
    const struct profile_view *view;
    struct facet_slice name;
    const struct profile_table *table; /* NULL only when creating. */
    json_t *document;                  /* A copy to edit; left NULL, the table is dropped. */
    int64_t job;
    const json_t *checkpoint; /* Unless NULL, it is stored for that job in the same commit. */
};

typedef enum facet_code (*redefine_edit)(struct redefinition *change, void *context,
                                         struct facet_error *err);

/* With `create` the table must not exist, and otherwise it must. */
enum facet_code redefine_table(struct profile_db *db, struct facet_slice name, bool create,
                               redefine_edit edit, void *context, struct facet_error *err);

/* An id for a space that building the document will create. */
json_t *redefine_new_space(const struct redefinition *change);

#endif
