/* A kind of shell statement is a row of data: checks, `help` and completion all read it. */
#ifndef CLI_SHELL_VERB_H
#define CLI_SHELL_VERB_H

#include "cli/command.h"
#include "cli/shell/parse.h"

#define SHELL_NOWHERE SIZE_MAX

/* One statement as it runs. */
struct shell {
    struct cli *cli;
    const struct shell_verb *verb;
    const struct shell_value *arguments; /* Their number is within the verb's bounds. */
    size_t count;
    struct arena *arena;   /* Reset after the statement. */
    struct buffer ignored; /* The names of options that had no effect. */
    size_t fault;          /* What a failure points at, or SHELL_NOWHERE. */
    bool exits;
};

#define shell_fail(shell, offset, err, code, ...)                                                  \
    ((shell)->fault = (offset), error_set((err), (code), __VA_ARGS__))

/* Lists of options end with a zeroed row. */
struct shell_option {
    const char *name;
    const char *refusal;  /* Why Facet cannot honour it. */
    const char *harmless; /* HBase's default, which is accepted in spite of the refusal. */
};

/* Lists of verbs end with a zeroed row. */
struct shell_verb {
    const char *name;
    const char *usage; /* The arguments after the name. */
    const char *help;
    const char *example; /* Whole lines; NULL if the usage says it all. */
    size_t min_arguments, max_arguments;
    enum facet_code (*run)(struct shell *shell, struct facet_error *err);
    const char *alias;

    const struct shell_option *options;
    const char *const *tuning; /* HBase's options that mean nothing here; ends in NULL. */

    /* For shell_call_method(), which is all that a verb without `run` does. */
    const char *method;
    const char *second; /* The parameter that the argument after the table becomes. */
    const char *done;   /* What to tell a person afterwards, such as "Dropped table". */
};

/* NULL past the last. */
const struct shell_verb *shell_verb_at(size_t position);

/* NULL if there is none. */
const struct shell_verb *shell_verb_find(struct facet_slice name);

/* Checks and runs a statement. Set `cli` and `arena` first. */
enum facet_code shell_run(struct shell *shell, const struct shell_statement *statement,
                          struct facet_error *err);

/* Runs a verb of the form `'TABLE' [, 'NAME'] [, {OPTIONS}]` that is one call of its `method`. The
 * options become parameters under their names in lower case, so the server checks them.
 * `result` may be NULL. */
enum facet_code shell_call_method(struct shell *shell, const msgpack_object **result,
                                  struct facet_error *err);

/* A copy of the name through toupper or tolower: options are upper case, parameters lower. */
struct facet_slice shell_recase(struct arena *arena, struct facet_slice name, int (*change)(int));

/* Says "WHAT NAME", if a person is watching. */
void shell_confirm(const char *what, struct facet_slice name);

#endif
