/* The methods on the catalogue's tags; docs/applications/catalogue.md describes them. */
#include "apps/tags/methods.h"

#include "apps/tags/declaration.h"
#include "apps/tags/names.h"
#include "apps/tags/uses.h"
#include "base/error.h"
#include "base/text.h"
#include "coproc/store.h"
#include "profile/limits.h"
#include "rpc/methods/cells.h"

enum {
    TAGS_A_PAGE = 2000
};

static struct tag tag_of(const struct rpc_call *call)
{
    return (struct tag){.id = given(call, "tag"),
                        .name = given(call, "name"),
                        .group = given(call, "group"),
                        .source = given(call, "source")};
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
    struct wire_list items = wire_open_array(wire_key(&call->result, "uses"));
    for (size_t i = 0; i < uses->count; i++) {
        const struct tag_use *use = &uses->items[i];
        struct wire_list map = wire_open_map(wire_item(&items));
        wire_string(wire_key(&map, "table"), use->table);
        wire_string(wire_key(&map, "index"), use->index);
        wire_int(wire_key(&map, "rows"), (int64_t)use->rows);
        if (with_cells) {
            wire_int(wire_key(&map, "cells"), (int64_t)use->cells);
            wire_int(wire_key(&map, "duplicates"), (int64_t)use->duplicates);
        }
    }
}

/* Leaves alone what is absent, and removes what is empty. */
static enum facet_code store_field(const struct catalogue_view *at, struct facet_slice id,
                                   struct facet_slice column, struct facet_slice value,
                                   struct facet_error *err)
{
    if (value.data == NULL) {
        return FACET_OK;
    }
    return value.size == 0 ? catalogue_remove(at, id, column, err)
                           : catalogue_put(at, id, column, value, err);
}

static enum facet_code store_tag(const struct catalogue_view *at, const struct tag *tag,
                                 struct facet_error *err)
{
    if (tag->group.size > 0) {
        CHECK(catalogue_find_group(at, tag->group, NULL, err));
    }
    /* Without a name, removing the other two would remove the tag. */
    CHECK(catalogue_put(at, tag->id, TAG_NAME, tag->name.size > 0 ? tag->name : tag->id, err));
    CHECK(store_field(at, tag->id, TAG_GROUP, tag->group, err));
    return store_field(at, tag->id, TAG_SOURCE, tag->source, err);
}

static enum facet_code create(struct catalogue_view *at, void *context, struct facet_error *err)
{
    const struct tag *tag = context;
    struct tag present;
    CHECK(catalogue_peek_tag(at, tag->id, &present, err));
    if (present.id.data != NULL) {
        return error_set(err, FACET_EXISTS, "catalogue '%s' already has a tag '%s'",
                         at->table->name.data, SHOWN(tag->id));
    }
    return store_tag(at, tag, err);
}

static enum facet_code run_create_tag(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    struct tag tag = tag_of(call);
    return catalogue_change(&catalogue, &tag.id, 1, create, &tag, err);
}

static enum facet_code update(struct catalogue_view *at, void *context, struct facet_error *err)
{
    struct tag tag = *(const struct tag *)context, present;
    CHECK(catalogue_find_tag(at, tag.id, &present, err));
    tag.name = tag.name.data != NULL ? tag.name : present.name;
    return store_tag(at, &tag, err);
}

static enum facet_code run_update_tag(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    struct tag tag = tag_of(call);
    return catalogue_change(&catalogue, &tag.id, 1, update, &tag, err);
}

static enum facet_code list(struct catalogue_view *at, void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct rpc_call *call = context;
    struct facet_slice group = given(call, "group"), start = wire_get_bytes(call->params, "cursor");
    if (group.data != NULL && start.size == 0) {
        CHECK(catalogue_find_group(at, group, NULL, err));
    }
    struct profile_cursor rows =
        profile_cursor_open(at->view, at->table->rows, &(struct engine_range){.start.row = start});
    struct wire_list tags = wire_open_array(wire_key(&call->result, "tags"));
    size_t seen = 0, used_before = at->arena->used_bytes;
    for (struct engine_entry row; profile_cursor_next(&rows, &row); seen++) {
        struct facet_slice id = arena_copy(at->arena, row.row);
        if (seen == TAGS_A_PAGE || at->arena->used_bytes - used_before > MAX_PAGE_BYTES) {
            rpc_write_cursor(call, id);
            break;
        }
        struct tag tag = {0};
        if (!slice_equal(id, CATALOGUE_ROW)) {
            TRY(catalogue_peek_tag(at, id, &tag, err));
        }
        if (tag.id.data != NULL && (group.data == NULL || slice_equal(tag.group, group))) {
            struct wire_list map = wire_open_map(wire_item(&tags));
            write_tag(&map, &tag);
        }
    }
out:
    return profile_cursor_close(&rows, rc, err);
}

static enum facet_code run_list_tags(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    return catalogue_read(&catalogue, list, call, err);
}

static enum facet_code describe(struct catalogue_view *at, void *context, struct facet_error *err)
{
    struct rpc_call *call = context;
    struct tag tag;
    CHECK(catalogue_find_tag(at, given(call, "tag"), &tag, err));
    CHECK(tag_uses_count(at->view, &at->uses, tag.id, err));
    write_tag(&call->result, &tag);
    write_uses(call, &at->uses, false);
    return FACET_OK;
}

static enum facet_code run_describe_tag(struct rpc_call *call, struct facet_error *err)
{
    struct catalogue catalogue = catalogue_of(call);
    return catalogue_read(&catalogue, describe, call, err);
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

// clang-format off
#define TAG_PARAMS \
    CATALOGUE_PARAM, {"tag", RPC_BYTES, "The tag's id.", .required = true, .audited = true}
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

static const struct rpc_param describe_tag_params[] = {TAG_PARAMS, {0}};

#define TAG "tag:bytes name:bytes group?:bytes source?:bytes state?:bytes into?:bytes "
#define RETIRED "uses:[{table:text index:text rows:int cells:int duplicates:int}] cursor?:bytes"

static const struct rpc_method methods[] = {
    {"create_tag", run_create_tag, write_tag_params, RPC_WRITE, true,
     .help = "Add a tag to a catalogue."},
    {"update_tag", run_update_tag, write_tag_params, RPC_WRITE, true,
     .help = "Change a tag's name, group or source."},
    {"list_tags", run_list_tags, list_tags_params, RPC_READ, .help = "List a page of tags.",
     .result = "tags:[Tag={" TAG "}] cursor?:bytes"},
    {"describe_tag", run_describe_tag, describe_tag_params, RPC_READ,
     .help = "Show a tag, and count the rows that have it.",
     .result = TAG "uses:[{table:text index:text rows:int}]"},
    /* These two rewrite the tables that the catalogue lists, and any of its writers can list one.
     */
    {"merge_tag", run_retire_tag, merge_tag_params, RPC_ADMIN, true,
     .help = "Move a tag's cells to another tag; call again while there is a cursor.",
     .role_table = RPC_EVERY_TABLE, .result = RETIRED},
    {"delete_tag", run_retire_tag, delete_tag_params, RPC_ADMIN, true,
     .help = "Delete a tag; call again while there is a cursor.", .role_table = RPC_EVERY_TABLE,
     .result = RETIRED},
    {0},
};

void tag_register(void)
{
    store_add_observer(tag_declaration_observer());
    value_names_register(tag_find_names, tag_may_change_names);
    rpc_methods_add(methods);
    rpc_methods_add(tag_group_methods);
}
