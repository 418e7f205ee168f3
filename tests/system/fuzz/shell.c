/* A script for `facet shell`: its syntax, each statement's arguments, and what they print. */
#include "cli/shell/parse.h"
#include "tests/system/fuzz/site.h"

static bool parses(struct facet_slice text)
{
    struct facet_error err;
    struct shell_parser parser = {.text = text};
    struct shell_statement statement;
    while (fuzz_succeeded(shell_parse(&parser, &site.arena, &statement, &err), &err)) {
        if (statement.name.size == 0) {
            return true;
        }
    }
    REQUIRE(parser.fault <= text.size);
    return false;
}

static bool run(struct facet_slice input)
{
    site_command((const char *[]){"shell", site_file(input), NULL});
    return parses(input);
}

const struct fuzz_target fuzz_shell = {"shell", .run = run};
