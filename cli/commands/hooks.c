/* Attaching hooks, applying them to existing rows, and calling their endpoints. */
#include "base/text.h"
#include "cli/grid.h"
#include "cli/job.h"
#include "cli/output.h"

#include <inttypes.h>

static enum facet_code add_arguments(struct cli *cli, size_t first, struct wire_list *params,
                                     struct facet_error *err)
{
    wire_map(wire_key(params, "arguments"), cli->argument_count - first);
    for (size_t i = first; i < cli->argument_count; i++) {
        struct facet_slice name, value;
        if (!slice_split(slice_of(cli->arguments[i]), '=', &name, &value)) {
            return cli_misuse(cli, err, "write an argument as NAME=VALUE, not '%s'", SHOWN(name));
        }
        wire_string(params->out, name);
        wire_bytes(params->out, value);
    }
    return FACET_OK;
}

static enum facet_code run_attach(struct cli *cli, struct facet_error *err)
{
    int64_t order = 0;
    CHECK(cli_int(cli, "order", INT32_MIN, &order, err));
    wire_int(wire_key(&cli->params, "order"), order);
    CHECK(add_arguments(cli, 2, &cli->params, err));
    return cli_call(cli, "attach_hook", &cli->params, NULL, err);
}

static void print_hook(struct grid *grid, const msgpack_object *hook)
{
    struct buffer text = {0};
    grid_members(grid, hook, "name plugin order");
    grid_format(grid, "%s",
                wire_member(hook, "failure") != NULL ? "broken"
                : wire_member(hook, "job") != NULL   ? "backfilling"
                                                     : "ready");
    const msgpack_object *arguments = wire_member(hook, "arguments");
    for (uint32_t i = 0; arguments != NULL && i < arguments->via.map.size; i++) {
        buffer_add(&text, i == 0 ? SLICE_EMPTY : SLICE(" "));
        buffer_add(&text, wire_as_bytes(&arguments->via.map.ptr[i].key));
        buffer_add_byte(&text, '=');
        buffer_add(&text, wire_as_bytes(&arguments->via.map.ptr[i].val));
    }
    grid_bytes(grid, buffer_slice(&text));
    text.size = 0;
    msgpack_object_array endpoints = wire_get_array(hook, "endpoints");
    for (uint32_t i = 0; i < endpoints.size; i++) {
        buffer_add(&text, i == 0 ? SLICE_EMPTY : SLICE(" "));
        buffer_add(&text, wire_as_bytes(&endpoints.ptr[i]));
    }
    grid_bytes(grid, buffer_slice(&text));
    grid_format(grid, "%s", wire_member(hook, "rights") != NULL ? "server" : "caller");
    buffer_fini(&text);
}

static enum facet_code run_list(struct cli *cli, struct facet_error *err)
{
    const msgpack_object *result = NULL;
    CHECK(cli_call(cli, "list_hooks", &cli->params, &result, err));
    msgpack_object_array hooks = wire_get_array(result, "hooks");
    struct grid *grid =
        GRID_OPEN("HOOK", "PLUGIN", "ORDER", "STATE", "ARGUMENTS", "ENDPOINTS", "RIGHTS");
    for (uint32_t i = 0; i < hooks.size; i++) {
        print_hook(grid, &hooks.ptr[i]);
    }
    grid_close(grid);
    for (uint32_t i = 0; i < hooks.size; i++) {
        struct facet_slice failure = wire_get_bytes(&hooks.ptr[i], "failure");
        if (failure.size > 0) {
            output_note("Hook %s: %.*s", SHOWN(wire_get_bytes(&hooks.ptr[i], "name")),
                        (int)failure.size, failure.data);
        }
    }
    return FACET_OK;
}

static enum facet_code run_backfill(struct cli *cli, struct facet_error *err)
{
    const msgpack_object *result = NULL, *report = NULL;
    CHECK(cli_call(cli, "backfill_hook", &cli->params, &result, err));
    CHECK(cli_job_wait(cli, wire_get_int(result, "job", 0), &report, err));
    int64_t refused = wire_get_int(report, "refused", 0);
    output_note("Rows %" PRId64 ": %" PRId64 " changed, %" PRId64 " refused",
                wire_get_int(report, "rows", 0), wire_get_int(report, "changed", 0), refused);
    if (refused == 0) {
        return FACET_OK;
    }
    struct facet_slice first = wire_get_bytes(report, "first_refusal");
    return error_set(err, FACET_REFUSED, "%.*s%smend what was refused and run the backfill again",
                     (int)first.size, first.size == 0 ? "" : first.data,
                     first.size == 0 ? "" : "; ");
}

static enum facet_code run_call(struct cli *cli, struct facet_error *err)
{
    const msgpack_object *result = NULL;
    CHECK(add_arguments(cli, 3, &cli->params, err));
    CHECK(cli_call(cli, "call_endpoint", &cli->params, &result, err));
    struct grid *grid = GRID_OPEN("NAME", "VALUE");
    msgpack_object_array pairs = wire_get_array(result, "pairs");
    for (uint32_t i = 0; i < pairs.size; i++) {
        msgpack_object_array pair = wire_as_array(&pairs.ptr[i]);
        for (uint32_t j = 0; pair.size == 2 && j < pair.size; j++) {
            grid_bytes(grid, wire_as_bytes(&pair.ptr[j]));
        }
    }
    grid_close(grid);
    return FACET_OK;
}

static const struct cli_option attach_options[] = {
    {"plugin", "NAME", "The plugin to run; by default the hook's name.", .pass = CLI_BYTES},
    {"order", "N", .help = "Lower runs first; 0 by default."},
    {"rights", "WHOSE", "Read other tables as the caller (the default) or the server.",
     .pass = CLI_BYTES},
    {0},
};

static const struct cli_option backfill_options[] = {CLI_RATE_OPTION, {0}};

const struct cli_command cli_hooks_commands[] = {
    {"hook attach", "TABLE HOOK [NAME=VALUE...]",
     "Have a plugin watch a table's writes. The plugin is lookup, which is built in, or a file in "
     "the folder that the server's configuration names.",
     "facet hook attach users age_band --plugin band column=attr:age into=attr:age_band",
     attach_options, 2, SIZE_MAX, .params = "table hook", .run = run_attach},
    {"hook list", "TABLE", "List a table's hooks in the order they run.", "facet hook list users",
     .min_arguments = 1, .max_arguments = 1, .params = "table", .run = run_list},
    {"hook backfill", "TABLE HOOK",
     "Apply a hook to the rows that are there already. It waits for the end, and fails if a row "
     "was refused. Writes go on, and so does the job if this command is interrupted.",
     "facet hook backfill users age_band", backfill_options, 2, 2, .params = "table hook",
     .run = run_backfill},
    {"hook call", "TABLE HOOK ENDPOINT [NAME=VALUE...]",
     "Run an endpoint of a hook's plugin, and print its answer.",
     "facet hook call users age_band histogram \"query=gender = 'f'\"", .min_arguments = 3,
     .max_arguments = SIZE_MAX, .params = "table hook endpoint", .run = run_call, .patient = true},
    {"hook detach", "TABLE HOOK", "Remove a hook. What it wrote stays.",
     "facet hook detach users age_band", .min_arguments = 2, .max_arguments = 2,
     .params = "table hook", .method = "detach_hook"},
    {0},
};
