/* A parsed command line: the part of a run that only the framework sees. */
#ifndef CLI_INVOCATION_H
#define CLI_INVOCATION_H

#include "cli/command.h"

struct cli_setting {
    const struct cli_option *option;
    const char *value; /* Empty for a switch. */
};

struct cli_private {
    const struct cli_command *command; /* NULL if the line names none. */
    const char *group;                 /* Or it is "index" of `index list`, `index drop`, ... */
    struct cli_setting *settings;
    size_t setting_count;
    bool misused;

    struct facet_client *client;
    struct buffer params, request; /* Behind `cli->params` and cli_params(). */
    msgpack_unpacked reply;
};

/* A command's own options, then those that commands share; NULL past the last. Without a command,
 * the shared ones alone. */
const struct cli_option *invocation_option_at(const struct cli_command *command, size_t position);

/* The second word of the command's name if the first is `group`, and otherwise NULL. */
const char *invocation_group_member(const struct cli_command *command, const char *group);

/* "--" or "-". */
const char *invocation_dashes(const struct cli_option *option);

/* Finds the command and sorts the other words into options and arguments. Succeeds without a
 * command, or with the wrong number of arguments, only if --help or --version is given. */
enum facet_code invocation_parse(struct cli *cli, char **words, size_t count,
                                 struct facet_error *err);

void invocation_fini(struct cli *cli);

#endif
