/* The groups of the catalogue's tags. Rows elsewhere never name a group, so none of them changes.
 */
#include "apps/tags/methods.h"

#include "base/error.h"
#include "base/sort.h"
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

static enum facet_code create(struct catalogue_view *at, void *call, struct facet_error *err)
{
    return add_group(at, given(call, "group"), given(call, "description"), err);
}

static enum facet_code run_create_group(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    return catalogue_change(&catalogue, NULL, 0, create, call, err);
}

struct tag_group {
    struct facet_slice name; /* First, for sorting. */
    struct facet_slice description;
    int64_t tags;
};

/* By name; also those that only an imported tag names. */
static enum facet_code list(struct catalogue_view *at, void *context, struct facet_error *err)
{
    struct rpc_call *call = context;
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
    qsort(all, mentions, sizeof(*all), sort_compare_slices);
    struct wire_list groups = wire_open_array(wire_key(&call->result, "groups"));
    for (size_t i = 0; i < mentions;) {
        struct tag_group group = {.name = all[i].name};
        for (; i < mentions && slice_equal(all[i].name, group.name); i++) {
            group.tags += all[i].tags;
            group.description = all[i].tags == 0 ? all[i].description : group.description;
        }
        struct wire_list map = wire_open_map(wire_item(&groups));
        wire_bytes(wire_key(&map, "group"), group.name);
        wire_int(wire_key(&map, "tags"), group.tags);
        write_if_present(&map, "description", group.description);
        bytes += group.name.size + group.description.size;
    }
    return limit_check("the size of the list of groups", bytes, "max_page_bytes", MAX_PAGE_BYTES,
                       err);
}

static enum facet_code run_list_groups(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    return catalogue_read(&catalogue, list, call, err);
}

/* The ways in which a group ends. */
enum tag_group_fate {
    TAG_GROUP_RENAME,       /* Its tags go to a new group. */
    TAG_GROUP_MERGE,        /* They go to one that exists. */
    TAG_GROUP_DELETE,       /* It must have none. */
    TAG_GROUP_FORCE_DELETE, /* They stay, in no group. */
};

struct ending {
    const struct catalogue *catalogue;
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

static enum facet_code begin(struct catalogue_view *at, void *ending, struct facet_error *err)
{
    CHECK(check_members(at, ending, err));
    return ready_heir(at, ending, err);
}

/* An imported tag may have no column but its group, and must not go with it. */
static enum facet_code ungroup(const struct catalogue_view *at, const struct tag *tag,
                               struct facet_error *err)
{
    if (tag->name.data == NULL) {
        CHECK(catalogue_put(at, tag->id, TAG_NAME, tag->id, err));
    }
    return catalogue_remove(at, tag->id, TAG_GROUP, err);
}

static enum facet_code move_members(struct catalogue_view *at, void *context,
                                    struct facet_error *err)
{
    const struct ending *ending = context;
    profile_txn_allow_parts(at->txn);
    for (size_t i = 0; i < ending->member_count; i++) {
        struct tag tag;
        CHECK(catalogue_peek_tag(at, ending->members[i], &tag, err));
        if (slice_equal(tag.group, ending->name)) {
            CHECK(ending->fate == TAG_GROUP_FORCE_DELETE
                      ? ungroup(at, &tag, err)
                      : catalogue_put(at, tag.id, TAG_GROUP, ending->into, err));
        }
    }
    return FACET_OK;
}

static enum facet_code remove_group(struct catalogue_view *at, void *context,
                                    struct facet_error *err)
{
    const struct ending *ending = context;
    return catalogue_remove(at, CATALOGUE_ROW,
                            arena_join(at->arena, CATALOGUE_GROUPS, ending->name), err);
}

static enum facet_code end(struct catalogue_view *at, void *ending, struct facet_error *err)
{
    CHECK(begin(at, ending, err));
    CHECK(move_members(at, ending, err));
    return remove_group(at, ending, err);
}

/* Wherever it is cut short, each tag is in its old group or its new one, and both exist. */
static enum facet_code end_in_steps(void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct ending *ending = context;
    const struct catalogue *catalogue = ending->catalogue;
    CHECK(catalogue_step(catalogue, NULL, 0, begin, ending, err));
    TRY(catalogue_step(catalogue, ending->members, ending->member_count, move_members, ending,
                       err));
    rc = catalogue_step(catalogue, NULL, 0, remove_group, ending, err);
out:
    if (rc != FACET_OK) {
        error_wrap(err, "some tags may have left group '%s'; %s to finish", SHOWN(ending->name),
                   ending->fate == TAG_GROUP_RENAME ? "merge it into the new one" : "call again");
    }
    return rc;
}

/* In one commit, if the engine can. */
static enum facet_code end_group(struct rpc_call *call, enum tag_group_fate fate,
                                 struct facet_slice into, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    struct ending ending = {&catalogue, given(call, "group"), into, .fate = fate};
    CHECK(catalogue_read(&catalogue, find_members, &ending, err));
    wire_int(wire_key(&call->result, "tags"), (int64_t)ending.member_count);
    if (ending.member_count > 0 &&
        !engine_has(profile_engine(catalogue.db), ENGINE_MULTI_ROW_COMMITS)) {
        return profile_run_exclusively(catalogue.db, end_in_steps, &ending, err);
    }
    return catalogue_change(&catalogue, ending.members, ending.member_count, end, &ending, err);
}

static enum facet_code run_rename_group(struct rpc_call *call, struct facet_error *err)
{
    return end_group(call, TAG_GROUP_RENAME, given(call, "name"), err);
}

static enum facet_code run_merge_group(struct rpc_call *call, struct facet_error *err)
{
    return end_group(call, TAG_GROUP_MERGE, given(call, "into"), err);
}

static enum facet_code run_delete_group(struct rpc_call *call, struct facet_error *err)
{
    bool force = wire_get_bool(call->params, "force");
    return end_group(call, force ? TAG_GROUP_FORCE_DELETE : TAG_GROUP_DELETE, SLICE_EMPTY, err);
}

// clang-format off
#define GROUP_PARAMS CATALOGUE_PARAM, {"group", RPC_BYTES, "The group's name.", .required = true}
// clang-format on

static const struct rpc_param create_group_params[] = {
    GROUP_PARAMS,
    {"description", RPC_BYTES, .help = "What its tags stand for."},
    {0},
};

static const struct rpc_param rename_group_params[] = {
    GROUP_PARAMS,
    {"name", RPC_BYTES, "The new name.", .required = true},
    {0},
};

static const struct rpc_param merge_group_params[] = {
    GROUP_PARAMS,
    {"into", RPC_BYTES, "The group that stays.", .required = true},
    {0},
};

static const struct rpc_param delete_group_params[] = {
    GROUP_PARAMS,
    {"force", RPC_BOOL, .help = "Also if it has tags, which are then in no group."},
    {0},
};

static const struct rpc_param list_groups_params[] = {CATALOGUE_PARAM, {0}};

const struct rpc_method tag_group_methods[] = {
    {"create_tag_group", run_create_group, create_group_params, RPC_WRITE, true,
     .help = "Add a group of tags."},
    {"list_tag_groups", run_list_groups, list_groups_params, RPC_READ,
     .help = "List the groups, each with its count of tags.",
     .result = "groups:[{group:bytes tags:int description?:bytes}]"},
    {"rename_tag_group", run_rename_group, rename_group_params, RPC_WRITE, true,
     .help = "Rename a group.", .result = "tags:int"},
    {"merge_tag_group", run_merge_group, merge_group_params, RPC_WRITE, true,
     .help = "Move a group's tags to another group.", .result = "tags:int"},
    {"delete_tag_group", run_delete_group, delete_group_params, RPC_WRITE, true,
     .help = "Delete a group.", .result = "tags:int"},
    {0},
};
