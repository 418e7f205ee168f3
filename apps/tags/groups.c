/* The groups of the catalogue's tags. Rows elsewhere never name a group, so none of them changes.
 */
#include "apps/tags/rows.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/limits.h"

#include <stdlib.h>

static enum facet_code add_group(const struct catalogue_view *at, struct facet_slice name,
                                 struct facet_slice description, struct facet_error *err)
{
    enum facet_code found = catalogue_find_group(at, name, NULL, err);
    if (found == FACET_OK) {
        return error_set(err, FACET_EXISTS, "catalogue '%s' already has a group '%s'",
                         at->table->name.data, SHOWN(name));
    }
    CHECK(found == FACET_NOT_FOUND ? FACET_OK : found);
    return catalogue_put(at, CATALOGUE_ROW, arena_join(at->arena, CATALOGUE_GROUPS, name),
                         description, err);
}

static enum facet_code create(struct catalogue_view *at, void *context, struct facet_error *err)
{
    const struct tag_group *group = context;
    return add_group(at, group->name, group->description, err);
}

enum facet_code tag_group_create(const struct catalogue *catalogue, struct facet_slice name,
                                 struct facet_slice description, struct facet_error *err)
{
    return catalogue_change(catalogue, NULL, 0, create, &(struct tag_group){name, description, 0},
                            err);
}

struct listing {
    struct tag_group *groups;
    size_t count;
};

static int compare_groups(const void *a, const void *b)
{
    return slice_compare(((const struct tag_group *)a)->name, ((const struct tag_group *)b)->name);
}

static enum facet_code list(struct catalogue_view *at, void *context, struct facet_error *err)
{
    struct listing *listing = context;
    struct catalogue_pairs created, members;
    CHECK(catalogue_columns(at, CATALOGUE_ROW, CATALOGUE_GROUPS, &created, err));
    CHECK(catalogue_tags_with(at, TAG_GROUP, slice_make(NULL, 0), &members, err));

    /* One item for each mention, and then equal names are folded together. */
    size_t mentions = 0, bytes = 0;
    struct tag_group *all = ARENA_NEW(at->arena, struct tag_group, created.count + members.count);
    for (size_t i = 0; i < created.count; i++) {
        all[mentions++] = (struct tag_group){created.items[i].key, created.items[i].value, 0};
    }
    for (size_t i = 0; i < members.count; i++) {
        all[mentions] = (struct tag_group){.name = members.items[i].value, .tags = 1};
        mentions += members.items[i].value.size > 0;
    }
    qsort(all, mentions, sizeof(*all), compare_groups);
    *listing = (struct listing){.groups = all};
    for (size_t i = 0; i < mentions; i++) {
        struct tag_group mention = all[i];
        if (listing->count == 0 || !slice_equal(all[listing->count - 1].name, mention.name)) {
            all[listing->count++] = (struct tag_group){.name = mention.name};
            bytes += mention.name.size;
        }
        struct tag_group *group = &all[listing->count - 1];
        group->tags += mention.tags;
        group->description = mention.tags == 0 ? mention.description : group->description;
        bytes += mention.description.size;
    }
    return limit_check("the size of the list of groups", bytes, "max_page_bytes", MAX_PAGE_BYTES,
                       err);
}

enum facet_code tag_group_list(const struct catalogue *catalogue, struct tag_group **groups,
                               size_t *count, struct facet_error *err)
{
    struct listing listing = {0};
    CHECK(catalogue_read(catalogue, list, &listing, err));
    *groups = listing.groups;
    *count = listing.count;
    return FACET_OK;
}

struct ending {
    struct facet_slice name, into;
    enum tag_group_fate fate;
    struct facet_slice *members; /* As found before their rows were locked. */
    size_t member_count;
};

static enum facet_code find_members(struct catalogue_view *at, void *context,
                                    struct facet_error *err)
{
    struct ending *ending = context;
    struct catalogue_pairs members;
    CHECK(catalogue_find_group(at, ending->name, NULL, err));
    CHECK(catalogue_tags_with(at, TAG_GROUP, ending->name, &members, err));
    ending->members = ARENA_NEW(at->arena, struct facet_slice, members.count);
    ending->member_count = members.count;
    for (size_t i = 0; i < members.count; i++) {
        ending->members[i] = members.items[i].key;
    }
    return FACET_OK;
}

static enum facet_code check_members(struct catalogue_view *at, const struct ending *ending,
                                     struct facet_error *err)
{
    struct ending now = *ending;
    CHECK(find_members(at, &now, err));
    bool same = now.member_count == ending->member_count;
    for (size_t i = 0; same && i < now.member_count; i++) {
        same = slice_equal(now.members[i], ending->members[i]);
    }
    return same ? FACET_OK
                : error_set(err, FACET_CONFLICT, "the tags of group '%s' just changed; try again",
                            SHOWN(ending->name));
}

static enum facet_code ready_heir(const struct catalogue_view *at, const struct ending *ending,
                                  struct facet_error *err)
{
    struct facet_slice description;
    if (ending->fate == TAG_GROUP_RENAME) {
        CHECK(catalogue_find_group(at, ending->name, &description, err));
        return add_group(at, ending->into, description, err);
    }
    if (ending->fate == TAG_GROUP_MERGE && slice_equal(ending->name, ending->into)) {
        return error_set(err, FACET_INVALID, "a group cannot be merged into itself");
    }
    if (ending->fate == TAG_GROUP_MERGE) {
        return catalogue_find_group(at, ending->into, NULL, err);
    }
    if (ending->fate == TAG_GROUP_DELETE && ending->member_count > 0) {
        return error_set(
            err, FACET_REFUSED, "group '%s' has %zu tag%s; a forced delete leaves them in no group",
            SHOWN(ending->name), ending->member_count, ending->member_count == 1 ? "" : "s");
    }
    return FACET_OK;
}

/* An imported tag may have no column but its group, and must not go with it. */
static enum facet_code ungroup(const struct catalogue_view *at, struct facet_slice id,
                               struct facet_error *err)
{
    struct tag tag;
    CHECK(catalogue_find_tag(at, id, &tag, err));
    if (tag.name.data == NULL) {
        CHECK(catalogue_put(at, id, TAG_NAME, id, err));
    }
    return catalogue_remove(at, id, TAG_GROUP, err);
}

static enum facet_code end(struct catalogue_view *at, void *context, struct facet_error *err)
{
    const struct ending *ending = context;
    CHECK(check_members(at, ending, err));
    CHECK(ready_heir(at, ending, err));
    if (ending->member_count > 0) {
        CHECK(profile_require(at->view->db, ENGINE_MULTI_ROW_COMMITS,
                              "renaming, merging or deleting a group that has tags",
                              "move its tags one by one first", err));
    }
    for (size_t i = 0; i < ending->member_count; i++) {
        CHECK(ending->fate == TAG_GROUP_FORCE_DELETE
                  ? ungroup(at, ending->members[i], err)
                  : catalogue_put(at, ending->members[i], TAG_GROUP, ending->into, err));
    }
    return catalogue_remove(at, CATALOGUE_ROW,
                            arena_join(at->arena, CATALOGUE_GROUPS, ending->name), err);
}

enum facet_code tag_group_end(const struct catalogue *catalogue, struct facet_slice name,
                              enum tag_group_fate fate, struct facet_slice into, uint64_t *tags,
                              struct facet_error *err)
{
    struct ending ending = {name, into, .fate = fate};
    CHECK(catalogue_read(catalogue, find_members, &ending, err));
    *tags = ending.member_count;
    return catalogue_change(catalogue, ending.members, ending.member_count, end, &ending, err);
}
