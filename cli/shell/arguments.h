/* Reading a statement's values the way HBase's shell does. Failures point at the value. */
#ifndef CLI_SHELL_ARGUMENTS_H
#define CLI_SHELL_ARGUMENTS_H

#include "cli/shell/verb.h"

/* Fails with "expected WANTED, not ...". */
#define shell_mistyped(shell, value, wanted, err)                                                  \
    (shell_explain_mistyped((shell), (value), (wanted), (err)), FACET_INVALID)
void shell_explain_mistyped(struct shell *shell, const struct shell_value *value,
                            const char *wanted, struct facet_error *err);

/* Whether the text is `word`, whatever its case. */
bool shell_is_word(struct facet_slice text, const char *word);

/* Numbers and booleans may come in quotes, and where bytes are wanted they count as their text. A
 * NULL value, which is an option not given, leaves the result alone. */
enum facet_code shell_bytes(struct shell *shell, const struct shell_value *value,
                            struct facet_slice *bytes, struct facet_error *err);
enum facet_code shell_int(struct shell *shell, const struct shell_value *value, int64_t least,
                          int64_t *number, struct facet_error *err);

/* One column, where a bare family stands for its empty qualifier. */
enum facet_code shell_column(struct shell *shell, const struct shell_value *value,
                             struct facet_slice *column, struct facet_error *err);

/* Milliseconds, or ISO 8601 as results show it. */
enum facet_code shell_time(struct shell *shell, const struct shell_value *value, int64_t *time_ms,
                           struct facet_error *err);

/* A number, or 0 for UNLIMITED and HBase's ways to say so. */
enum facet_code shell_versions(struct shell *shell, const struct shell_value *value,
                               int64_t *versions, struct facet_error *err);

/* These add a parameter, unless the value is NULL. */
enum facet_code shell_add_bytes(struct shell *shell, const struct shell_value *value,
                                struct wire_list *params, const char *name,
                                struct facet_error *err);
enum facet_code shell_add_bool(struct shell *shell, const struct shell_value *value,
                               struct wire_list *params, const char *name, struct facet_error *err);

/* The table that the first argument names. */
enum facet_code shell_table(struct shell *shell, struct facet_slice *table,
                            struct facet_error *err);

/* Opens a request's parameters with that table. */
enum facet_code shell_table_params(struct shell *shell, struct wire_list *params,
                                   struct facet_error *err);

/* Calls a method that takes that table alone. `result` may be NULL. */
enum facet_code shell_call_on_table(struct shell *shell, const char *method,
                                    const msgpack_object **result, struct facet_error *err);

/* NULL if `options` is NULL or lacks it. */
const struct shell_value *shell_option(const struct shell_value *options, const char *name);

/* Fails on an option that the verb does not know or cannot honour, and notes those it ignores. */
enum facet_code shell_check_options(struct shell *shell, const struct shell_value *options,
                                    struct facet_error *err);
enum facet_code shell_check_repeats(struct shell *shell, const struct shell_value *options,
                                    struct facet_error *err);

/* If a map ends the arguments and more than `required` of them are given, checks it and takes it
 * off. Otherwise *options is NULL. */
enum facet_code shell_take_options(struct shell *shell, size_t required,
                                   const struct shell_value **options, struct facet_error *err);

/* Adds a name to the notice about what had no effect. */
void shell_ignore(struct shell *shell, const char *name);

#endif
