/* The options that fill each ? of a command's query or filter. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "cli/command.h"

// clang-format off
#define CLI_ARG_OPTIONS \
    {"arg", "VALUE", "The value of the next ?, taken as it is.", .repeats = true}, \
    {"args", "JSON", .help = "All of those values as a JSON array, in which a list fills IN ?."}
// clang-format on

/* Adds `args` to the parameters, if either option is given. */
enum facet_code cli_pass_args(struct cli *cli, struct wire_list *params, struct facet_error *err);

#endif
