#include "cli/invocation.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/spelling.h"

#include <ctype.h>

enum {
    CONNECTION_OPTIONS = 2
};

static const struct cli_option shared_options[] = {
    {"url", "URL",
     .help =
         "The server, or several with commas; by default $FACET_URL, or " FACET_DEFAULT_URL "."},
    {"timeout", "SECONDS", .help = "How long to wait for one answer; 0 waits for ever."},
    {"help", .help = "Explain the command, with an example."},
    {"version", .help = "Print the program's version."},
};

const struct cli_option *invocation_option_at(const struct cli_command *command, size_t position)
{
    const struct cli_option *own = command == NULL ? NULL : command->options;
    for (; own != NULL && own->name != NULL; own++) {
        if (position-- == 0) {
            return own;
        }
    }
    position += command != NULL && command->local ? CONNECTION_OPTIONS : 0;
    return position < COUNT_OF(shared_options) ? &shared_options[position] : NULL;
}

const char *invocation_group_member(const struct cli_command *command, const char *group)
{
    struct facet_slice first, second;
    bool two_words = slice_split(slice_of(command->name), ' ', &first, &second);
    return two_words && slice_is(first, group) ? second.data : NULL;
}

const char *invocation_dashes(const struct cli_option *option)
{
    return option->name[1] == '\0' ? "-" : "--";
}

/* "-" and negative numbers are arguments. */
static bool looks_like_option(const char *word)
{
    return word[0] == '-' && (word[1] == '-' || isalpha((unsigned char)word[1]));
}

struct option_word {
    const struct cli_option *option; /* NULL if the command has none of that name. */
    struct facet_slice name;
    const char *value; /* What follows "=", or NULL. */
};

static struct option_word read_option(const struct cli_command *command, const char *word)
{
    word = strcmp(word, "-h") == 0 ? "--help" : word;
    size_t dashes = word[1] == '-' ? 2 : 1;
    const char *end = strchrnul(word, '=');
    struct option_word found = {.name = slice_make(word + dashes, (size_t)(end - word) - dashes),
                                .value = *end == '=' ? end + 1 : NULL};
    for (size_t i = 0; (found.option = invocation_option_at(command, i)) != NULL; i++) {
        if (slice_is(found.name, found.option->name) && (dashes == 2 || found.name.size == 1)) {
            break;
        }
    }
    return found;
}

/* Options may stand before the name, and only the command knows which of them take a value. */
static bool names_command(const struct cli_command *command, char **words, size_t count)
{
    struct facet_slice rest = slice_of(command->name), part;
    for (size_t i = 0; i < count && rest.size > 0; i++) {
        if (looks_like_option(words[i])) {
            struct option_word word = read_option(command, words[i]);
            i += word.option != NULL && word.option->value != NULL && word.value == NULL;
            continue;
        }
        slice_split(rest, ' ', &part, &rest);
        if (!slice_is(part, words[i])) {
            return false;
        }
    }
    return rest.size == 0;
}

static const struct cli_command *find_command(char **words, size_t count)
{
    const struct cli_command *command = NULL, *longest = NULL;
    for (size_t i = 0; (command = cli_command_at(i)) != NULL; i++) {
        if (names_command(command, words, count) &&
            (longest == NULL || strlen(command->name) > strlen(longest->name))) {
            longest = command;
        }
    }
    return longest;
}

static bool is_group(const char *word)
{
    const struct cli_command *command = NULL;
    for (size_t i = 0; (command = cli_command_at(i)) != NULL; i++) {
        if (invocation_group_member(command, word) != NULL) {
            return true;
        }
    }
    return false;
}

static enum facet_code unknown_member(struct cli *cli, struct facet_error *err)
{
    struct buffer choices = {0};
    const struct cli_command *command = NULL;
    for (size_t i = 0; (command = cli_command_at(i)) != NULL; i++) {
        const char *member = invocation_group_member(command, cli->own->group);
        if (member != NULL) {
            buffer_format(&choices, "%s%s", choices.size > 0 ? ", " : "", member);
        }
    }
    enum facet_code rc = cli_misuse(cli, err, "'%s' is followed by one of: %s", cli->own->group,
                                    buffer_text(&choices));
    buffer_fini(&choices);
    return rc;
}

static enum facet_code unknown_command(struct cli *cli, const char *word, struct facet_error *err)
{
    if (cli->own->group != NULL) {
        return unknown_member(cli, err);
    }
    struct spelling spelling = {.word = slice_of(word)};
    const struct cli_command *command = NULL;
    for (size_t i = 0; (command = cli_command_at(i)) != NULL; i++) {
        struct facet_slice first, second;
        slice_split(slice_of(command->name), ' ', &first, &second);
        spelling_offer_as(&spelling, first, "", command->name);
        spelling_offer_as(&spelling, second, "", command->name);
    }
    return cli_misuse(cli, err, "unknown command '%s'%s", SHOWN(spelling.word),
                      spelling_hint(&spelling));
}

static enum facet_code unknown_option(struct cli *cli, const char *typed, struct facet_slice name,
                                      struct facet_error *err)
{
    struct spelling spelling = {.word = name};
    const struct cli_option *option = NULL;
    for (size_t i = 0; (option = invocation_option_at(cli->own->command, i)) != NULL; i++) {
        spelling_offer_as(&spelling, slice_of(option->name), invocation_dashes(option),
                          option->name);
    }
    const char *hint = spelling_hint(&spelling);
    return cli_misuse(cli, err, "unknown option '%s'%s", SHOWN(slice_of(typed)),
                      *hint != '\0' ? hint : "; an argument that starts with a dash goes after --");
}

/* `words` starts at the option and ends in NULL. Adds 1 to *at if the next word is its value. */
static enum facet_code take_option(struct cli *cli, char **words, size_t *at,
                                   struct facet_error *err)
{
    struct cli_private *own = cli->own;
    struct option_word word = read_option(own->command, words[0]);
    const struct cli_option *option = word.option;
    if (option == NULL) {
        return unknown_option(cli, words[0], word.name, err);
    }
    const char *dashes = invocation_dashes(option);
    if (option->value == NULL && word.value != NULL) {
        return cli_misuse(cli, err, "%s%s takes no value", dashes, option->name);
    }
    if (option->value != NULL && word.value == NULL) {
        if (words[1] == NULL ||
            (looks_like_option(words[1]) && read_option(own->command, words[1]).option != NULL)) {
            return cli_misuse(cli, err, "%s%s needs a value: %s%s %s", dashes, option->name, dashes,
                              option->name, option->value);
        }
        word.value = words[1];
        ++*at;
    }
    if (option->value != NULL && !option->repeats && cli_switch(cli, option->name)) {
        return cli_misuse(cli, err, "%s%s is given twice", dashes, option->name);
    }
    *ARENA_PUSH(&cli->arena, own->settings, own->setting_count) =
        (struct cli_setting){option, word.value == NULL ? "" : word.value};
    return FACET_OK;
}

static enum facet_code check_arguments(struct cli *cli, struct facet_error *err)
{
    const struct cli_command *command = cli->own->command;
    if (cli_switch(cli, "help") || cli_switch(cli, "version")) {
        return FACET_OK;
    }
    if (command == NULL) {
        return cli->own->group != NULL ? unknown_member(cli, err)
                                       : cli_misuse(cli, err, "no command is given");
    }
    if (cli->argument_count < command->min_arguments) {
        return cli_misuse(cli, err, "%s needs more arguments", command->name);
    }
    if (cli->argument_count > command->max_arguments) {
        return cli_misuse(cli, err, "unexpected argument '%s'; text with spaces needs quotes",
                          SHOWN(slice_of(cli->arguments[command->max_arguments])));
    }
    return FACET_OK;
}

enum facet_code invocation_parse(struct cli *cli, char **words, size_t count,
                                 struct facet_error *err)
{
    const struct cli_command *command = cli->own->command = find_command(words, count);
    size_t name_words = command == NULL ? 0 : 1 + (strchr(command->name, ' ') != NULL);
    bool options_ended = false;
    cli->arguments = ARENA_NEW(&cli->arena, char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        if (!options_ended && strcmp(words[i], "--") == 0) {
            options_ended = true;
        } else if (!options_ended && looks_like_option(words[i])) {
            CHECK(take_option(cli, &words[i], &i, err));
        } else if (name_words > 0) {
            name_words--;
        } else if (command != NULL) {
            cli->arguments[cli->argument_count++] = words[i];
        } else if (cli->own->group == NULL && is_group(words[i])) {
            cli->own->group = words[i];
        } else {
            return unknown_command(cli, words[i], err);
        }
    }
    return check_arguments(cli, err);
}

void invocation_fini(struct cli *cli)
{
    facet_close(cli->own->client);
    msgpack_unpacked_destroy(&cli->own->reply);
    buffer_fini(&cli->own->params);
    buffer_fini(&cli->own->request);
    arena_fini(&cli->arena);
}
