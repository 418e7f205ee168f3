/* The tag catalogue: an ordinary table that says what tags are called, which group each is in,
 * where it came from, and which indexes hold tags. docs/guides/catalogue.md gives its rows.
 *
 * Results live in the arena of struct catalogue. Bytes that are absent have a NULL pointer. */
#ifndef APPS_TAGS_CATALOGUE_H
#define APPS_TAGS_CATALOGUE_H

#include "base/arena.h"
#include "profile/jobs/job.h"

/* Adds its methods. Once, before any thread starts. */
void tag_register(void);

struct catalogue {
    struct profile_db *db;
    struct facet_slice table;
    struct arena *arena;
};

struct tag {
    struct facet_slice id, name, group, source;
    struct facet_slice state, into; /* "merging" or "merged" into that tag; or "deleting". */
};

/* Of `tag`, these read the id, name, group and source. An update leaves alone what is absent, and
 * removes what is empty. */
enum facet_code tag_create(const struct catalogue *catalogue, const struct tag *tag,
                           struct facet_error *err);
enum facet_code tag_update(const struct catalogue *catalogue, const struct tag *tag,
                           struct facet_error *err);

struct tag_page {
    struct facet_slice cursor; /* Empty at first and at the end. */
    struct tag *tags;
    size_t count;
};

/* The next tags by id, all or those of one group. */
enum facet_code tag_list(const struct catalogue *catalogue, struct facet_slice group,
                         struct tag_page *page, struct facet_error *err);

/* An index that holds tags, and what was found or done there. */
struct tag_use {
    struct facet_slice table, index;
    uint64_t rows;
    uint64_t cells;      /* Versions that were moved or removed. */
    uint64_t duplicates; /* Versions that a merge dropped, since the other tag had them. */
};

struct tag_uses {
    struct tag_use *items;
    size_t count;
};

enum facet_code tag_describe(const struct catalogue *catalogue, struct facet_slice id,
                             struct tag *tag, struct tag_uses *uses, struct facet_error *err);

/* Merging and deleting are jobs. A call waits a second for its job, and leaves a cursor if that is
 * still running; the last call has the counts in `done`. Each row changes in one commit. Work that
 * failed or was cancelled is finished by starting it again. */
enum facet_code tag_merge(struct jobs *jobs, const struct catalogue *catalogue,
                          struct facet_slice id, struct facet_slice into,
                          struct facet_slice *cursor, struct tag_uses *done,
                          struct facet_error *err);

/* Without `force`, a tag in use is refused with the count of its rows. */
enum facet_code tag_delete(struct jobs *jobs, const struct catalogue *catalogue,
                           struct facet_slice id, bool force, struct facet_slice *cursor,
                           struct tag_uses *done, struct facet_error *err);

/* Goes on with the merges and deletes that were running when a server stopped. */
enum facet_code tag_resume_jobs(struct jobs *jobs, struct facet_error *err);

struct tag_group {
    struct facet_slice name, description;
    uint64_t tags;
};

enum facet_code tag_group_create(const struct catalogue *catalogue, struct facet_slice name,
                                 struct facet_slice description, struct facet_error *err);

/* By name; also those that only an imported tag names. */
enum facet_code tag_group_list(const struct catalogue *catalogue, struct tag_group **groups,
                               size_t *count, struct facet_error *err);

/* The ways in which a group ends. */
enum tag_group_fate {
    TAG_GROUP_RENAME,       /* Its tags go to a new group. */
    TAG_GROUP_MERGE,        /* They go to one that exists. */
    TAG_GROUP_DELETE,       /* It must have none. */
    TAG_GROUP_FORCE_DELETE, /* They stay, in no group. */
};

/* In one commit. *tags is how many it had. */
enum facet_code tag_group_end(const struct catalogue *catalogue, struct facet_slice name,
                              enum tag_group_fate fate, struct facet_slice into, uint64_t *tags,
                              struct facet_error *err);

#endif
