/* The `backup` method. */
#include "base/error.h"
#include "profile/maintenance/storage.h"
#include "rpc/access/paths.h"
#include "rpc/methods/cells.h"

static enum facet_code backup(struct rpc_call *call, struct facet_error *err)
{
    const char *path = NULL;
    int64_t keep = 0;
    struct engine_backup made = {0};
    CHECK(rpc_output_path(call, wire_get_bytes(call->params, "directory"), &path, err));
    CHECK(rpc_positive(call->params, "keep", &keep, err));
    CHECK(
        profile_backup(call->store->db, path, keep > UINT32_MAX ? 0 : (uint32_t)keep, &made, err));
    wire_int(wire_key(&call->result, "id"), made.id);
    wire_int(wire_key(&call->result, "bytes"), (int64_t)made.bytes);
    return FACET_OK;
}

static const struct rpc_param backup_params[] = {
    {"directory", RPC_BYTES, .required = true,
     .help = "An absolute path on the server's machine: missing, empty or holding backups."},
    {"keep", RPC_INT, .help = "Afterwards delete all but this many backups, the newest."},
    {0},
};

const struct rpc_method rpc_backup_methods[] = {
    {"backup", backup, backup_params, RPC_LOCAL,
     .help = "Add a backup of the whole store to a directory of backups."},
    {0},
};
