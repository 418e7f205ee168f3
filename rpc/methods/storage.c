/* Methods about a table's files. */
#include "profile/maintenance/storage.h"
#include "base/error.h"
#include "rpc/dispatch.h"
#include "rpc/methods/cells.h"

static enum facet_code flush(struct rpc_call *call, struct facet_error *err)
{
    struct facet_slice table;
    CHECK(rpc_writable_table(call, &table, err));
    return profile_flush_table(call->store->db, table, err);
}

static enum facet_code compact(struct rpc_call *call, struct facet_error *err)
{
    struct facet_slice table;
    CHECK(rpc_writable_table(call, &table, err));
    return profile_compact_table(call->store->db, table, err);
}

static int64_t total_bytes(struct engine_space_stats stats)
{
    return (int64_t)(stats.file_bytes + stats.memory_bytes + stats.blob_bytes);
}

static void write_family(struct buffer *out, const struct profile_view *view,
                         const struct profile_family *family)
{
    struct engine_space_stats mob = profile_space_stats(view, family->mob);
    struct wire_list map = wire_open_map(out);
    wire_string(wire_key(&map, "name"), family->name);
    if (view->shared) {
        return;
    }
    wire_int(wire_key(&map, "inline_bytes"),
             total_bytes(profile_space_stats(view, family->current)) +
                 total_bytes(profile_space_stats(view, family->history)));
    wire_int(wire_key(&map, "blob_bytes"), total_bytes(mob));
    wire_int(wire_key(&map, "garbage_bytes"), (int64_t)mob.blob_garbage_bytes);
}

/* HBase's gateways tell no sizes, so there they are left out. */
static void write_table(struct buffer *out, const struct profile_view *view,
                        const struct profile_table *table, struct arena *arena)
{
    const struct profile_space **spaces = NULL;
    size_t count = profile_table_spaces(table, arena, &spaces);
    int64_t bytes = 0;
    for (size_t i = 0; i < count && !view->shared; i++) {
        bytes += total_bytes(profile_space_stats(view, spaces[i]));
    }
    struct wire_list map = wire_open_map(out);
    wire_string(wire_key(&map, "name"), table->name);
    /* A number is written once for each row, so this estimate does not grow with updates. */
    wire_int(wire_key(&map, "rows"),
             (int64_t)profile_space_stats(view, table->numbers).estimated_entries);
    if (!view->shared) {
        wire_int(wire_key(&map, "bytes"), bytes);
    }
    struct wire_list families = wire_open_array(wire_key(&map, "families"));
    for (size_t i = 0; i < table->family_count; i++) {
        write_family(wire_item(&families), view, &table->families[i]);
    }
}

static enum facet_code stats(struct rpc_call *call, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    const msgpack_object *name = wire_member(call->params, "table");
    const struct profile_table *only = NULL;
    struct profile_view view;
    profile_view_open(call->store->db, &view);
    if (name != NULL) {
        TRY(profile_view_definition(&view, wire_as_bytes(name), &only, err));
    }
    struct wire_list tables = wire_open_array(wire_key(&call->result, "tables"));
    for (size_t i = 0; i < view.table_count; i++) {
        if ((only == NULL || only == view.tables[i]) &&
            rpc_call_may(call, RPC_READ, view.tables[i]->name)) {
            write_table(wire_item(&tables), &view, view.tables[i], call->arena);
        }
    }
out:
    profile_view_close(&view);
    return rc;
}

static const struct rpc_param table_params[] = {RPC_TABLE_PARAM, {0}};

static const struct rpc_param stats_params[] = {
    {"table", RPC_BYTES, .help = "One table; absent for all."},
    {0},
};

const struct rpc_method rpc_storage_methods[] = {
    {"stats", stats, stats_params, RPC_READ, .help = "The sizes of tables and their families."},
    {"flush", flush, table_params, RPC_ADMIN, .writes = true,
     .help = "Move a table's recent writes from memory to its files."},
    {"compact", compact, table_params, RPC_ADMIN, .writes = true,
     .help = "Give back the disk that removed cells took."},
    {0},
};
