#include "cli/request.h"

#include "base/text.h"
#include "rpc/wire_json.h"

static enum facet_code pass_json(struct cli *cli, const char *text, struct wire_list *params,
                                 struct facet_error *err)
{
    json_t *json = json_loads(text, JSON_ALLOW_NUL, NULL);
    enum facet_code rc =
        json_is_array(json)
            ? wire_json(wire_key(params, "args"), json, err)
            : cli_misuse(cli, err, "--args takes a JSON array, not '%s'", SHOWN(slice_of(text)));
    json_decref(json);
    return rc;
}

enum facet_code cli_pass_args(struct cli *cli, struct wire_list *params, struct facet_error *err)
{
    const char *json = cli_value(cli, "args");
    if (!cli_switch(cli, "arg")) {
        return json == NULL ? FACET_OK : pass_json(cli, json, params, err);
    }
    if (json != NULL) {
        return cli_misuse(cli, err, "give --arg or --args, not both");
    }
    struct wire_list args = wire_open_array(wire_key(params, "args"));
    for (const char *value; (value = cli_value_at(cli, "arg", args.count)) != NULL;) {
        struct wire_list arg = wire_open_map(wire_item(&args));
        wire_bytes(wire_key(&arg, "untyped"), cli_bytes(cli, value));
    }
    return FACET_OK;
}
