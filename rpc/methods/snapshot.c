/* The `snapshot` method. */
#include "base/error.h"
#include "profile/maintenance/storage.h"
#include "rpc/access/paths.h"

static enum facet_code snapshot(struct rpc_call *call, struct facet_error *err)
{
    const char *path = NULL;
    CHECK(rpc_output_path(call, wire_get_bytes(call->params, "directory"), &path, err));
    return profile_snapshot(call->store->db, path, err);
}

static const struct rpc_param snapshot_params[] = {
    {"directory", RPC_BYTES, .required = true,
     .help = "An absolute path on the server's machine, missing or empty."},
    {0},
};

const struct rpc_method rpc_snapshot_methods[] = {
    {"snapshot", snapshot, snapshot_params, RPC_LOCAL, .writes = true,
     .help = "Make a data directory with the whole store as it is now."},
    {0},
};
