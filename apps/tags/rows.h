/* Reading and writing the catalogue's own rows. Every change to them locks CATALOGUE_ROW, so that
 * what it has checked still holds when it commits. */
#ifndef APPS_TAGS_ROWS_H
#define APPS_TAGS_ROWS_H

#include "apps/tags/catalogue.h"
#include "profile/read/read.h"
#include "profile/write/edit.h"

#define CATALOGUE_ROW SLICE("_catalogue")
#define CATALOGUE_USES SLICE("info:use/")     /* and a table: its indexes, with spaces between. */
#define CATALOGUE_GROUPS SLICE("info:group/") /* and a group: its description. */

#define TAG_NAME SLICE("info:name")
#define TAG_GROUP SLICE("info:group")
#define TAG_SOURCE SLICE("info:source")
#define TAG_STATE SLICE("info:state")
#define TAG_INTO SLICE("info:into")

struct tag {
    struct facet_slice id, name, group, source;
    struct facet_slice state, into; /* "merging" or "merged" into that tag; or "deleting". */
};

/* The catalogue in one snapshot. */
struct catalogue_view {
    const struct profile_view *view;
    const struct profile_table *table;
    struct arena *arena;
    struct tag_uses uses;    /* With no counts yet. */
    struct profile_txn *txn; /* NULL when only reading. */
};

typedef enum facet_code (*catalogue_body)(struct catalogue_view *at, void *context,
                                          struct facet_error *err);

/* Both refuse a table that names no use, and so is no catalogue. A change may write
 * CATALOGUE_ROW and the rows of `tags`; its body may run twice. */
enum facet_code catalogue_read(const struct catalogue *catalogue, catalogue_body body,
                               void *context, struct facet_error *err);
enum facet_code catalogue_change(const struct catalogue *catalogue, const struct facet_slice *tags,
                                 size_t count, catalogue_body body, void *context,
                                 struct facet_error *err);

/* One of several changes, all made inside one call of profile_run_exclusively. */
enum facet_code catalogue_step(const struct catalogue *catalogue, const struct facet_slice *tags,
                               size_t count, catalogue_body body, void *context,
                               struct facet_error *err);

struct catalogue_pair {
    struct facet_slice key, value;
};

struct catalogue_pairs {
    struct catalogue_pair *items;
    size_t count;
};

/* The row's columns under a prefix, each by what follows it. */
enum facet_code catalogue_columns(const struct catalogue_view *at, struct facet_slice row,
                                  struct facet_slice prefix, struct catalogue_pairs *pairs,
                                  struct facet_error *err);

/* One column of every tag that has it, by id; or only where it equals `value`, if that is given. */
enum facet_code catalogue_tags_with(const struct catalogue_view *at, struct facet_slice column,
                                    struct facet_slice value, struct catalogue_pairs *pairs,
                                    struct facet_error *err);

/* The id is absent if there is no such tag. */
enum facet_code catalogue_peek_tag(const struct catalogue_view *at, struct facet_slice id,
                                   struct tag *tag, struct facet_error *err);
enum facet_code catalogue_find_tag(const struct catalogue_view *at, struct facet_slice id,
                                   struct tag *tag, struct facet_error *err);

/* FACET_NOT_FOUND unless it was created or a tag is in it. `description` may be NULL. */
enum facet_code catalogue_find_group(const struct catalogue_view *at, struct facet_slice name,
                                     struct facet_slice *description, struct facet_error *err);

/* An empty column stands for the row. */
enum facet_code catalogue_remove(const struct catalogue_view *at, struct facet_slice row,
                                 struct facet_slice column, struct facet_error *err);
enum facet_code catalogue_put(const struct catalogue_view *at, struct facet_slice row,
                              struct facet_slice column, struct facet_slice value,
                              struct facet_error *err);

#endif
