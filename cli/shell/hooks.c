#include "cli/shell/hooks.h"

#include "cli/shell/arguments.h"
#include "cli/shell/quoting.h"

#include <inttypes.h>

static void write_options(struct buffer *out, const msgpack_object *hook)
{
    buffer_add(out, SLICE("{PLUGIN => "));
    quoted_write(out, wire_get_bytes(hook, "plugin"));
    if (wire_member(hook, "rights") != NULL) {
        buffer_add(out, SLICE(", RIGHTS => 'server'"));
    }
    buffer_format(out, ", ORDER => %" PRId64 ", ARGUMENTS => {", wire_get_int(hook, "order", 0));
    const msgpack_object *arguments = wire_member(hook, "arguments");
    for (uint32_t i = 0; arguments != NULL && i < arguments->via.map.size; i++) {
        buffer_add(out, i == 0 ? SLICE_EMPTY : SLICE(", "));
        quoted_write(out, wire_as_bytes(&arguments->via.map.ptr[i].key));
        buffer_add(out, SLICE(" => "));
        quoted_write(out, wire_as_bytes(&arguments->via.map.ptr[i].val));
    }
    buffer_add(out, SLICE("}}"));
}

static enum facet_code write_feed(struct shell *shell, const char *quoted_table, struct buffer *out,
                                  struct facet_error *err)
{
    struct wire_list params;
    const msgpack_object *feed = NULL;
    CHECK(shell_table_params(shell, &params, err));
    CHECK(cli_call(shell->cli, "describe_feed", &params, &feed, err));
    if (wire_get_bool(feed, "enabled")) {
        buffer_format(out, "enable_feed %s, {RETENTION => %" PRId64 "}\n", quoted_table,
                      wire_get_int(feed, "retention", 0));
    }
    return FACET_OK;
}

enum facet_code shell_describe_hooks(struct shell *shell, const char *quoted_table,
                                     struct buffer *out, struct facet_error *err)
{
    struct wire_list params;
    const msgpack_object *result = NULL;
    CHECK(shell_table_params(shell, &params, err));
    CHECK(cli_call(shell->cli, "list_hooks", &params, &result, err));
    msgpack_object_array hooks = wire_get_array(result, "hooks");
    for (uint32_t i = 0; i < hooks.size; i++) {
        buffer_format(out, "attach_hook %s, ", quoted_table);
        quoted_write(out, wire_get_bytes(&hooks.ptr[i], "name"));
        buffer_add(out, SLICE(", "));
        write_options(out, &hooks.ptr[i]);
        buffer_format(out, "%s\n", wire_member(&hooks.ptr[i], "failure") ? "  # broken" : "");
    }
    return write_feed(shell, quoted_table, out, err);
}

const struct shell_verb shell_hook_verbs[] = {
    {"attach_hook",
     "'TABLE', 'HOOK' [, {PLUGIN => 'NAME', ORDER => N, RIGHTS => 'server', ARGUMENTS => {...}}]",
     "Have a plugin watch a table's writes. It reads other tables with the writer's rights, unless "
     "RIGHTS gives it the server's. `describe` shows a table's hooks.",
     "attach_hook 'users', 'taste', {PLUGIN => 'lookup', ARGUMENTS => {ON => 'bhvr:play',\n"
     "  FROM => 'music', READ => 'info:tag/*', INTO => 'bhvr:taste/'}}",
     2, 3, shell_call_method, .method = "attach_hook", .second = "hook", .done = "Attached hook"},
    {"detach_hook", "'TABLE', 'HOOK'", "Remove a hook. What it wrote stays.", NULL, 2, 2,
     shell_call_method, .method = "detach_hook", .second = "hook", .done = "Detached hook"},
    {"enable_feed", "'TABLE' [, {RETENTION => SECONDS}]",
     "Start a table's change feed, or change how long it keeps records; 7 days for a new feed.",
     NULL, 1, 2, shell_call_method, .method = "enable_feed", .done = "Enabled the change feed of"},
    {"disable_feed", "'TABLE'", "Stop a table's change feed and remove its records.", NULL, 1, 1,
     shell_call_method, .method = "disable_feed", .done = "Disabled the change feed of"},
    {0},
};
