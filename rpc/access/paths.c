#include "rpc/access/paths.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/limits.h"
#include "rpc/dispatch.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Like realpath, but the last parts need not exist. False if they could lead elsewhere once they
 * do: through a .. among them, or a link whose target is missing. */
static bool resolve(struct facet_slice path, struct buffer *resolved)
{
    bool missing = false;
    for (struct facet_slice part; path.size > 0;) {
        slice_split(path, '/', &part, &path);
        if (part.size == 0 || slice_is(part, ".")) {
            continue;
        }
        buffer_add_byte(resolved, '/');
        buffer_add(resolved, part);
        char real[PATH_MAX];
        struct stat status;
        if (!missing && realpath(buffer_text(resolved), real) != NULL) {
            buffer_set(resolved, slice_of(strcmp(real, "/") == 0 ? "" : real));
        } else if (slice_is(part, "..") || lstat(buffer_text(resolved), &status) == 0 ||
                   errno != ENOENT) {
            return false;
        } else {
            missing = true;
        }
    }
    return true;
}

static bool lies_inside(struct facet_slice path, const char *folder)
{
    char real[PATH_MAX];
    if (realpath(folder, real) == NULL) {
        return false;
    }
    struct facet_slice outer = slice_of(strcmp(real, "/") == 0 ? "" : real);
    return slice_starts_with(path, outer) &&
           (path.size == outer.size || path.data[outer.size] == '/');
}

enum facet_code rpc_output_path(const struct rpc_call *call, struct facet_slice given,
                                const char **path, struct facet_error *err)
{
    CHECK(limit_check("the path's size", given.size, "max_path_bytes", MAX_PATH_BYTES, err));
    if (!slice_starts_with(given, SLICE("/")) || memchr(given.data, '\0', given.size) != NULL) {
        return error_set(err, FACET_INVALID,
                         "the directory must be an absolute path without zero bytes");
    }
    if (rpc_call_caller(call)->loopback) {
        *path = arena_copy(call->arena, given).data;
        return FACET_OK;
    }
    const char *folder = rpc_call_service(call)->config->output_folder;
    struct buffer resolved = {0};
    bool allowed = resolve(given, &resolved) && lies_inside(buffer_slice(&resolved), folder);
    *path = arena_copy(call->arena, buffer_slice(&resolved)).data;
    buffer_fini(&resolved);
    /* One answer for every cause, so that it tells nothing of the files elsewhere. */
    return allowed
               ? FACET_OK
               : error_set(err, FACET_DENIED, "'%s' is not inside the server's output_folder, %s",
                           SHOWN(given), SHOWN(slice_of(folder)));
}
