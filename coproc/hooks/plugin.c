#include "coproc/hooks/plugin.h"

#include "base/error.h"
#include "base/text.h"
#include "coproc/hooks/lookup.h"
#include "profile/limits.h"

#include <dlfcn.h>
#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

static enum facet_code open_library(const char *path, struct plugin *plugin,
                                    struct facet_error *err)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        return error_set(err, FACET_NOT_FOUND, "%s: %s", path, strerror(errno));
    }
    /* A link could lead out of the folder, and opening a pipe would never return. */
    if (!S_ISREG(status.st_mode)) {
        return error_set(err, FACET_INVALID, "%s is not a regular file; links are not followed",
                         path);
    }
    plugin->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (plugin->library == NULL) {
        return error_set(err, FACET_INVALID, "%s", dlerror());
    }
    plugin->code = dlsym(plugin->library, "facet_plugin");
    if (plugin->code == NULL) {
        return error_set(err, FACET_INVALID, "%s does not define facet_plugin", path);
    }
    if (plugin->code->version < 1 || plugin->code->version > FACET_COPROC_VERSION) {
        return error_set(
            err, FACET_UNSUPPORTED,
            "%s was built for version %u of facet_coproc.h; this server has version %d", path,
            (unsigned)plugin->code->version, FACET_COPROC_VERSION);
    }
    return FACET_OK;
}

enum facet_code plugin_load(const char *folder, struct facet_slice name, struct plugin *plugin,
                            struct facet_error *err)
{
    *plugin = (struct plugin){0};
    if (slice_is(name, "lookup")) {
        *plugin = (struct plugin){.code = &lookup_plugin, .check = lookup_check};
        return FACET_OK;
    }
    /* With neither slash nor dot, the name cannot be a path. */
    CHECK(limit_check_name("plugin", name, "_-", err));
    if (*folder == '\0') {
        return error_set(err, FACET_NOT_FOUND,
                         "plugin '%s' is not built in, and the server's configuration names no "
                         "`plugins` folder",
                         SHOWN(name));
    }
    struct buffer path = {0};
    buffer_format(&path, "%s/%.*s.so", folder, (int)name.size, name.data);
    enum facet_code rc = open_library(buffer_text(&path), plugin, err);
    buffer_fini(&path);
    if (rc != FACET_OK) {
        plugin_unload(plugin);
        error_wrap(err, "cannot load plugin '%s'", SHOWN(name));
    }
    return rc;
}

void plugin_unload(struct plugin *plugin)
{
    if (plugin->library != NULL) {
        dlclose(plugin->library);
    }
    *plugin = (struct plugin){0};
}

static bool is_named(const struct facet_parameter *parameter, struct facet_slice name)
{
    return name.size == strlen(parameter->name) &&
           strncasecmp(name.data, parameter->name, name.size) == 0;
}

static enum facet_code refuse_unknown(const struct facet_parameter *parameters, size_t count,
                                      struct facet_slice name, struct facet_error *err)
{
    struct buffer known = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_format(&known, "%s%s", i == 0 ? "" : ", ", parameters[i].name);
    }
    error_write(err, FACET_INVALID, "unknown argument '%s'; it takes %s", SHOWN(name),
                count == 0 ? "none" : buffer_text(&known));
    buffer_fini(&known);
    return FACET_INVALID;
}

enum facet_code plugin_bind(const struct facet_parameter *parameters,
                            const struct plugin_argument *given, size_t count, struct arena *arena,
                            const struct facet_slice **values, struct facet_error *err)
{
    size_t declared = 0;
    while (parameters != NULL && parameters[declared].name != NULL) {
        declared++;
    }
    struct facet_slice *bound = ARENA_NEW(arena, struct facet_slice, declared);
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < declared && !is_named(&parameters[at], given[i].name)) {
            at++;
        }
        if (at == declared) {
            return refuse_unknown(parameters, declared, given[i].name, err);
        }
        if (bound[at].data != NULL) {
            return error_set(err, FACET_INVALID, "argument '%s' is given twice",
                             parameters[at].name);
        }
        bound[at] = arena_copy(arena, given[i].value);
    }
    for (size_t at = 0; at < declared; at++) {
        if (bound[at].data == NULL && parameters[at].fallback == NULL) {
            return error_set(err, FACET_INVALID, "argument '%s' is required", parameters[at].name);
        }
        if (bound[at].data == NULL) {
            bound[at] = slice_of(parameters[at].fallback);
        }
    }
    *values = bound;
    return FACET_OK;
}
