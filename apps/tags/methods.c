/* The methods on the tag catalogue; docs/guides/catalogue.md describes them. */
#include "apps/tags/catalogue.h"

#include "base/error.h"
#include "rpc/methods/cells.h"

static struct catalogue catalogue_of(const struct rpc_call *call)
{
    return (struct catalogue){call->store->db, call->table, call->arena};
}

/* With a NULL pointer only if the parameter is absent. */
static struct facet_slice given(const struct rpc_call *call, const char *name)
{
    const msgpack_object *member = wire_member(call->params, name);
    return member == NULL ? slice_make(NULL, 0) : arena_copy(call->arena, wire_as_bytes(member));
}

static struct tag tag_of(const struct rpc_call *call)
{
    return (struct tag){.id = given(call, "tag"),
                        .name = given(call, "name"),
                        .group = given(call, "group"),
                        .source = given(call, "source")};
}

static void write_if_present(struct wire_list *map, const char *name, struct facet_slice bytes)
{
    if (bytes.size > 0) {
        wire_bytes(wire_key(map, name), bytes);
    }
}

static void write_tag(struct wire_list *map, const struct tag *tag)
{
    wire_bytes(wire_key(map, "tag"), tag->id);
    wire_bytes(wire_key(map, "name"), tag->name.size > 0 ? tag->name : tag->id);
    write_if_present(map, "group", tag->group);
    write_if_present(map, "source", tag->source);
    write_if_present(map, "state", tag->state);
    write_if_present(map, "into", tag->into);
}

static void write_uses(struct rpc_call *call, const struct tag_uses *uses, bool with_cells)
{
    struct wire_list list = wire_open_array(wire_key(&call->result, "uses"));
    for (size_t i = 0; i < uses->count; i++) {
        const struct tag_use *use = &uses->items[i];
        struct wire_list map = wire_open_map(wire_item(&list));
        wire_string(wire_key(&map, "table"), use->table);
        wire_string(wire_key(&map, "index"), use->index);
        wire_int(wire_key(&map, "rows"), (int64_t)use->rows);
        if (with_cells) {
            wire_int(wire_key(&map, "cells"), (int64_t)use->cells);
            wire_int(wire_key(&map, "duplicates"), (int64_t)use->duplicates);
        }
    }
}

static enum facet_code run_create_tag(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    struct tag tag = tag_of(call);
    return tag_create(&catalogue, &tag, err);
}

static enum facet_code run_update_tag(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    struct tag tag = tag_of(call);
    return tag_update(&catalogue, &tag, err);
}

static enum facet_code run_list_tags(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    struct tag_page page = {.cursor = wire_get_bytes(call->params, "cursor")};
    CHECK(tag_list(&catalogue, given(call, "group"), &page, err));
    struct wire_list tags = wire_open_array(wire_key(&call->result, "tags"));
    for (size_t i = 0; i < page.count; i++) {
        struct wire_list map = wire_open_map(wire_item(&tags));
        write_tag(&map, &page.tags[i]);
    }
    rpc_write_cursor(call, page.cursor);
    return FACET_OK;
}

static enum facet_code run_describe_tag(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    struct tag tag;
    struct tag_uses uses;
    CHECK(tag_describe(&catalogue, given(call, "tag"), &tag, &uses, err));
    write_tag(&call->result, &tag);
    write_uses(call, &uses, false);
    return FACET_OK;
}

/* Merges if `into` is given, which only merge_tag takes, and otherwise deletes. */
static enum facet_code run_retire_tag(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    struct facet_slice id = given(call, "tag"), into = given(call, "into");
    struct facet_slice cursor = wire_get_bytes(call->params, "cursor");
    bool force = wire_get_bool(call->params, "force");
    struct tag_uses done;
    CHECK(into.data != NULL
              ? tag_merge(call->store->jobs, &catalogue, id, into, &cursor, &done, err)
              : tag_delete(call->store->jobs, &catalogue, id, force, &cursor, &done, err));
    write_uses(call, &done, true);
    rpc_write_cursor(call, cursor);
    return FACET_OK;
}

static enum facet_code run_create_group(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    return tag_group_create(&catalogue, given(call, "group"), given(call, "description"), err);
}

static enum facet_code run_list_groups(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    struct tag_group *groups = NULL;
    size_t count = 0;
    CHECK(tag_group_list(&catalogue, &groups, &count, err));
    struct wire_list list = wire_open_array(wire_key(&call->result, "groups"));
    for (size_t i = 0; i < count; i++) {
        struct wire_list map = wire_open_map(wire_item(&list));
        wire_bytes(wire_key(&map, "group"), groups[i].name);
        wire_int(wire_key(&map, "tags"), (int64_t)groups[i].tags);
        write_if_present(&map, "description", groups[i].description);
    }
    return FACET_OK;
}

static enum facet_code end_group(struct rpc_call *call, enum tag_group_fate fate,
                                 struct facet_slice into, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    uint64_t tags = 0;
    CHECK(tag_group_end(&catalogue, given(call, "group"), fate, into, &tags, err));
    wire_int(wire_key(&call->result, "tags"), (int64_t)tags);
    return FACET_OK;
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
#define CATALOGUE_PARAM \
    {"table", RPC_BYTES, "The catalogue's table.", .required = true, .audited = true}
#define TAG_PARAMS \
    CATALOGUE_PARAM, {"tag", RPC_BYTES, "The tag's id.", .required = true, .audited = true}
#define GROUP_PARAMS CATALOGUE_PARAM, {"group", RPC_BYTES, "The group's name.", .required = true}
#define CURSOR_PARAM {"cursor", RPC_BYTES, .help = "The cursor of the call before."}
// clang-format on

static const struct rpc_param write_tag_params[] = {
    TAG_PARAMS,
    {"name", RPC_BYTES, .help = "What the tag is called; its id if empty."},
    {"group", RPC_BYTES, .help = "Its group; none if empty."},
    {"source", RPC_BYTES, .help = "Where its data comes from."},
    {0},
};

static const struct rpc_param list_tags_params[] = {
    CATALOGUE_PARAM,
    {"group", RPC_BYTES, .help = "Only this group's tags."},
    CURSOR_PARAM,
    {0},
};

static const struct rpc_param merge_tag_params[] = {
    TAG_PARAMS,
    {"into", RPC_BYTES, "The id of the tag that stays.", .required = true, .audited = true},
    CURSOR_PARAM,
    {0},
};

static const struct rpc_param delete_tag_params[] = {
    TAG_PARAMS,
    {"force", RPC_BOOL, .help = "Also take it from every row that has it."},
    CURSOR_PARAM,
    {0},
};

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

static const struct rpc_param describe_tag_params[] = {TAG_PARAMS, {0}};
static const struct rpc_param list_groups_params[] = {CATALOGUE_PARAM, {0}};

static const struct rpc_method methods[] = {
    {"create_tag", run_create_tag, write_tag_params, RPC_WRITE, true,
     .help = "Add a tag to a catalogue."},
    {"update_tag", run_update_tag, write_tag_params, RPC_WRITE, true,
     .help = "Change a tag's name, group or source."},
    {"list_tags", run_list_tags, list_tags_params, RPC_READ, .help = "List a page of tags."},
    {"describe_tag", run_describe_tag, describe_tag_params, RPC_READ,
     .help = "Show a tag, and count the rows that have it."},
    /* These two rewrite the tables that the catalogue lists, and any of its writers can list one.
     */
    {"merge_tag", run_retire_tag, merge_tag_params, RPC_ADMIN, true,
     .help = "Move a tag's cells to another tag; call again while there is a cursor.",
     .role_table = RPC_EVERY_TABLE},
    {"delete_tag", run_retire_tag, delete_tag_params, RPC_ADMIN, true,
     .help = "Delete a tag; call again while there is a cursor.", .role_table = RPC_EVERY_TABLE},
    {"create_tag_group", run_create_group, create_group_params, RPC_WRITE, true,
     .help = "Add a group of tags."},
    {"list_tag_groups", run_list_groups, list_groups_params, RPC_READ,
     .help = "List the groups, each with its count of tags."},
    {"rename_tag_group", run_rename_group, rename_group_params, RPC_WRITE, true,
     .help = "Rename a group."},
    {"merge_tag_group", run_merge_group, merge_group_params, RPC_WRITE, true,
     .help = "Move a group's tags to another group."},
    {"delete_tag_group", run_delete_group, delete_group_params, RPC_WRITE, true,
     .help = "Delete a group."},
    {0},
};

void tag_register(void)
{
    rpc_methods_add(methods);
}
