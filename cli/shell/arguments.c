#include "cli/shell/arguments.h"

#include "base/number.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cli/spelling.h"
#include "rpc/thrift/namespace.h"

#include <inttypes.h>
#include <strings.h>

/* More than any verb knows, and few enough to compare each with each. */
enum {
    MAX_OPTIONS = 100
};

void shell_explain_mistyped(struct shell *shell, const struct shell_value *value,
                            const char *wanted, struct facet_error *err)
{
    shell->fault = value->at;
    if (value->kind == SHELL_LIST || value->kind == SHELL_MAP) {
        error_write(err, FACET_INVALID, "expected %s, not %s", wanted,
                    value->kind == SHELL_LIST ? "a list" : "options");
    } else {
        const char *quote = value->kind == SHELL_STRING ? "'" : "";
        error_write(err, FACET_INVALID, "expected %s, not %s%s%s", wanted, quote,
                    SHOWN(value->text), quote);
    }
}

static bool same_word(struct facet_slice a, struct facet_slice b)
{
    return a.size == b.size && (a.size == 0 || strncasecmp(a.data, b.data, a.size) == 0);
}

bool shell_is_word(struct facet_slice text, const char *word)
{
    return same_word(text, slice_of(word));
}

enum facet_code shell_bytes(struct shell *shell, const struct shell_value *value,
                            struct facet_slice *bytes, struct facet_error *err)
{
    if (value == NULL) {
        return FACET_OK;
    }
    if (value->kind != SHELL_STRING && value->kind != SHELL_INTEGER && value->kind != SHELL_FLOAT &&
        value->kind != SHELL_BOOL) {
        return shell_mistyped(shell, value, "text in quotes", err);
    }
    *bytes = value->text;
    return FACET_OK;
}

enum facet_code shell_int(struct shell *shell, const struct shell_value *value, int64_t least,
                          int64_t *number, struct facet_error *err)
{
    if (value != NULL && !number_parse_int(value->text, number)) {
        return shell_mistyped(shell, value, "a whole number of 64 bits", err);
    }
    if (value != NULL && *number < least) {
        return shell_fail(shell, value->at, err, FACET_INVALID,
                          "expected %" PRId64 " or more, not %" PRId64, least, *number);
    }
    return FACET_OK;
}

enum facet_code shell_column(struct shell *shell, const struct shell_value *value,
                             struct facet_slice *column, struct facet_error *err)
{
    struct facet_slice family, qualifier;
    CHECK(shell_bytes(shell, value, column, err));
    if (!slice_split(*column, ':', &family, &qualifier)) {
        *column = arena_join(shell->arena, family, SLICE(":"));
    }
    return FACET_OK;
}

enum facet_code shell_time(struct shell *shell, const struct shell_value *value, int64_t *time_ms,
                           struct facet_error *err)
{
    if (value != NULL && !timestamp_parse(value->text, time_ms)) {
        return shell_mistyped(shell, value, "milliseconds or a date such as '2010-03-01'", err);
    }
    return FACET_OK;
}

enum facet_code shell_versions(struct shell *shell, const struct shell_value *value,
                               int64_t *versions, struct facet_error *err)
{
    static const char *const all[] = {"UNLIMITED", "ALL_VERSIONS", "MAX_VALUE", "2147483647"};
    for (size_t i = 0; value != NULL && i < COUNT_OF(all); i++) {
        if (shell_is_word(value->text, all[i])) {
            *versions = 0;
            return FACET_OK;
        }
    }
    return shell_int(shell, value, 1, versions, err);
}

enum facet_code shell_add_bytes(struct shell *shell, const struct shell_value *value,
                                struct wire_list *params, const char *name, struct facet_error *err)
{
    if (value != NULL) {
        struct facet_slice bytes = SLICE_EMPTY;
        CHECK(shell_bytes(shell, value, &bytes, err));
        wire_bytes(wire_key(params, name), bytes);
    }
    return FACET_OK;
}

enum facet_code shell_add_bool(struct shell *shell, const struct shell_value *value,
                               struct wire_list *params, const char *name, struct facet_error *err)
{
    if (value != NULL) {
        bool truth = shell_is_word(value->text, "true");
        if (!truth && !shell_is_word(value->text, "false")) {
            return shell_mistyped(shell, value, "true or false", err);
        }
        wire_bool(wire_key(params, name), truth);
    }
    return FACET_OK;
}

enum facet_code shell_table(struct shell *shell, struct facet_slice *table, struct facet_error *err)
{
    CHECK(shell_bytes(shell, &shell->arguments[0], table, err));
    *table = without_default_namespace(*table);
    return FACET_OK;
}

enum facet_code shell_table_params(struct shell *shell, struct wire_list *params,
                                   struct facet_error *err)
{
    struct facet_slice table = SLICE_EMPTY;
    *params = cli_params(shell->cli);
    CHECK(shell_table(shell, &table, err));
    wire_bytes(wire_key(params, "table"), table);
    return FACET_OK;
}

enum facet_code shell_call_on_table(struct shell *shell, const char *method,
                                    const msgpack_object **result, struct facet_error *err)
{
    struct wire_list params;
    CHECK(shell_table_params(shell, &params, err));
    return cli_call(shell->cli, method, &params, result, err);
}

const struct shell_value *shell_option(const struct shell_value *options, const char *name)
{
    for (size_t i = 0; options != NULL && i < options->count; i++) {
        if (shell_is_word(options->items[i].key, name) && options->items[i].kind != SHELL_NIL) {
            return &options->items[i];
        }
    }
    return NULL;
}

void shell_ignore(struct shell *shell, const char *name)
{
    for (struct facet_slice rest = buffer_slice(&shell->ignored), noted; rest.size > 0;) {
        slice_split(rest, ' ', &noted, &rest);
        if (slice_is(noted, name)) {
            return;
        }
    }
    buffer_format(&shell->ignored, "%s%s", shell->ignored.size > 0 ? " " : "", name);
}

static enum facet_code check_option(struct shell *shell, const struct shell_value *given,
                                    struct facet_error *err)
{
    const struct shell_verb *verb = shell->verb;
    struct spelling spelling = {.word = given->key};
    for (const char *const *name = verb->tuning; name != NULL && *name != NULL; name++) {
        if (shell_is_word(given->key, *name)) {
            shell_ignore(shell, *name);
            return FACET_OK;
        }
        spelling_offer(&spelling, *name);
    }
    for (const struct shell_option *known = verb->options; known != NULL && known->name; known++) {
        if (!shell_is_word(given->key, known->name)) {
            spelling_offer(&spelling, known->name);
        } else if (known->refusal == NULL ||
                   (known->harmless != NULL && shell_is_word(given->text, known->harmless))) {
            return FACET_OK;
        } else {
            return shell_fail(shell, given->key_at, err, FACET_UNSUPPORTED,
                              "%s is not supported: %s", known->name, known->refusal);
        }
    }
    return shell_fail(shell, given->key_at, err, FACET_INVALID, "%s has no option %s%s", verb->name,
                      SHOWN(given->key), spelling_hint(&spelling));
}

enum facet_code shell_check_repeats(struct shell *shell, const struct shell_value *options,
                                    struct facet_error *err)
{
    if (options->count > MAX_OPTIONS) {
        return shell_fail(shell, options->at, err, FACET_LIMIT,
                          "too many options; the limit max_options is %d", MAX_OPTIONS);
    }
    for (size_t i = 0; i < options->count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (same_word(options->items[earlier].key, options->items[i].key)) {
                return shell_fail(shell, options->items[i].key_at, err, FACET_INVALID,
                                  "%s is given twice", SHOWN(options->items[i].key));
            }
        }
    }
    return FACET_OK;
}

enum facet_code shell_check_options(struct shell *shell, const struct shell_value *options,
                                    struct facet_error *err)
{
    for (size_t i = 0; i < options->count; i++) {
        CHECK(check_option(shell, &options->items[i], err));
    }
    return shell_check_repeats(shell, options, err);
}

enum facet_code shell_take_options(struct shell *shell, size_t required,
                                   const struct shell_value **options, struct facet_error *err)
{
    *options = NULL;
    if (shell->count <= required || shell->arguments[shell->count - 1].kind != SHELL_MAP) {
        return FACET_OK;
    }
    *options = &shell->arguments[--shell->count];
    return shell_check_options(shell, *options, err);
}
