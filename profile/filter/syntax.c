/*     or      and {OR and}
 *     and     unary {AND unary}
 *     unary   SKIP unary | WHILE unary | ( or ) | Name ( [argument {, argument}] )
 */
#include "profile/filter/syntax.h"

#include "base/error.h"
#include "base/number.h"
#include "base/syntax_error.h"
#include "base/text.h"

#include <ctype.h>
#include <strings.h>

/* A letter for each argument: text, number, flag, operator, comparator. The list may end at a |,
 * and + repeats the letter before it. */
static const struct form {
    const char *name;
    enum filter_kind kind;
    const char *arguments, *usage;
} forms[] = {
    {"SingleColumnValueFilter", FILTER_SINGLE_COLUMN_VALUE, "ttoc|ff",
     "'family', 'qualifier', =, 'binary:value'[, filterIfMissing, latestVersionOnly]"},
    {"PrefixFilter", FILTER_PREFIX, "t", "'prefix'"},
    {"RowFilter", FILTER_ROW, "oc", "=, 'binary:row'"},
    {"InclusiveStopFilter", FILTER_INCLUSIVE_STOP, "t", "'row'"},
    {"PageFilter", FILTER_PAGE, "n", "rows"},
    {"FamilyFilter", FILTER_FAMILY, "oc", "=, 'binary:family'"},
    {"QualifierFilter", FILTER_QUALIFIER, "oc", "=, 'binary:qualifier'"},
    {"ValueFilter", FILTER_VALUE, "oc", "=, 'binary:value'"},
    {"ColumnValueFilter", FILTER_COLUMN_VALUE, "ttoc", "'family', 'qualifier', =, 'binary:value'"},
    {"ColumnPrefixFilter", FILTER_COLUMN_PREFIXES, "t", "'prefix'"},
    {"MultipleColumnPrefixFilter", FILTER_COLUMN_PREFIXES, "t+", "'prefix', ..."},
    {"ColumnRangeFilter", FILTER_COLUMN_RANGE, "tftf", "'min', inclusive, 'max', inclusive"},
    {"ColumnPaginationFilter", FILTER_COLUMN_PAGINATION, "nn", "limit, offset"},
    {"TimestampsFilter", FILTER_TIMESTAMPS, "|n+", "time, ..."},
    {"FirstKeyOnlyFilter", FILTER_FIRST_KEY_ONLY, "", ""},
    {"KeyOnlyFilter", FILTER_KEY_ONLY, "|f", "[lenAsVal]"},
};

struct parser {
    struct facet_slice text;
    struct args args;
    size_t at;    /* The next byte to read. */
    size_t token; /* Where the token read or looked at last starts, which is where errors point. */
    size_t depth, terms, counters;
    struct filter_tree *tree;
    struct facet_error *err;
};

/* Moves to the next token and returns its first byte, or -1 at the end. */
static int peek(struct parser *parser)
{
    while (parser->at < parser->text.size &&
           isspace((unsigned char)parser->text.data[parser->at])) {
        parser->at++;
    }
    parser->token = parser->at;
    return parser->at < parser->text.size ? (unsigned char)parser->text.data[parser->at] : -1;
}

static bool take(struct parser *parser, const char *mark)
{
    peek(parser);
    bool found = slice_starts_with(slice_after(parser->text, parser->at), slice_of(mark));
    parser->at += found ? strlen(mark) : 0;
    return found;
}

static struct facet_slice read_word(struct parser *parser)
{
    peek(parser);
    const char *bytes = parser->text.data;
    while (parser->at < parser->text.size &&
           (isalnum((unsigned char)bytes[parser->at]) || bytes[parser->at] == '-')) {
        parser->at++;
    }
    return slice_make(bytes + parser->token, parser->at - parser->token);
}

static bool take_word(struct parser *parser, const char *word)
{
    bool found = slice_is(read_word(parser), word);
    parser->at = found ? parser->at : parser->token;
    return found;
}

static bool is_in_any_case(struct facet_slice word, const char *wanted)
{
    return word.size == strlen(wanted) && strncasecmp(word.data, wanted, word.size) == 0;
}

static enum facet_code expected(const struct parser *parser, const char *what)
{
    return error_set(parser->err, FACET_INVALID, "expected %s", what);
}

static enum facet_code take_arg(struct parser *parser, struct facet_slice *text)
{
    const struct facet_arg *arg;
    CHECK(args_take(&parser->args, &arg, parser->err));
    return args_text(arg, &parser->tree->arena, text, parser->err);
}

static enum facet_code read_text(struct parser *parser, struct facet_slice *text)
{
    if (take(parser, "?")) {
        return take_arg(parser, text);
    }
    if (!take(parser, "'")) {
        return expected(parser, "text in single quotes");
    }
    const char *bytes = parser->text.data;
    size_t start = parser->at, end = start;
    for (; end < parser->text.size; end++) {
        if (bytes[end] == '\'' && (++end == parser->text.size || bytes[end] != '\'')) {
            char *copy = arena_alloc(&parser->tree->arena, end - start);
            size_t size = 0;
            for (size_t i = start; i < end - 1; i += bytes[i] == '\'' ? 2 : 1) {
                copy[size++] = bytes[i];
            }
            *text = slice_make(copy, size);
            parser->at = end;
            return FACET_OK;
        }
    }
    return error_set(parser->err, FACET_INVALID, "the quote is never closed");
}

static enum facet_code read_operator(struct parser *parser, unsigned *passing)
{
    static const struct {
        const char *mark;
        unsigned passing;
    } operators[] = {
        {"<=", COMPARE_LESS | COMPARE_EQUAL},
        {">=", COMPARE_GREATER | COMPARE_EQUAL},
        {"!=", COMPARE_LESS | COMPARE_GREATER},
        {"<", COMPARE_LESS},
        {">", COMPARE_GREATER},
        {"=", COMPARE_EQUAL},
    };
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (take(parser, operators[i].mark)) {
            *passing = operators[i].passing;
            return FACET_OK;
        }
    }
    return expected(parser, "one of < <= = != >= >");
}

/* An argument fills only the operand, as in binary:?, so that it cannot make itself a pattern. */
static enum facet_code read_comparator(struct parser *parser, struct facet_slice *text)
{
    if (peek(parser) == '\'') {
        return read_text(parser, text);
    }
    struct facet_slice kind = read_word(parser);
    if (kind.size == 0 || !take(parser, ":?")) {
        parser->token = (size_t)(kind.data - parser->text.data);
        return expected(parser, "text in single quotes, or a form such as binary:?");
    }
    struct arena *arena = &parser->tree->arena;
    CHECK(take_arg(parser, text));
    *text = arena_join(arena, arena_join(arena, kind, SLICE(":")), *text);
    return FACET_OK;
}

static enum facet_code read_number(struct parser *parser, int64_t *number)
{
    struct facet_slice word = read_word(parser);
    if (word.size == 0 && take(parser, "?")) {
        CHECK(take_arg(parser, &word));
    }
    return number_parse_int(word, number) ? FACET_OK : expected(parser, "a whole number");
}

static enum facet_code read_argument(struct parser *parser, char type, struct filter_node *node)
{
    struct arena *arena = &parser->tree->arena;
    struct facet_slice word;
    int64_t number = 0;
    switch (type) {
    case 't':
        return read_text(parser, ARENA_PUSH(arena, node->texts, node->text_count));
    case 'o':
        return read_operator(parser, &node->comparator.passing);
    case 'c':
        CHECK(read_comparator(parser, &word));
        return comparator_parse(&node->comparator, word, &parser->tree->patterns, parser->err);
    case 'n':
        CHECK(read_number(parser, &number));
        if (number < 0 && node->kind != FILTER_TIMESTAMPS) {
            return expected(parser, "a number that is not negative");
        }
        *ARENA_PUSH(arena, node->numbers, node->number_count) = number;
        return FACET_OK;
    default:
        word = read_word(parser);
        node->flags[node->flag_count++] = is_in_any_case(word, "true");
        bool known = is_in_any_case(word, "true") || is_in_any_case(word, "false");
        return known ? FACET_OK : expected(parser, "true or false");
    }
}

static enum facet_code read_arguments(struct parser *parser, const struct form *form,
                                      struct filter_node *node)
{
    if (!take(parser, "(")) {
        return expected(parser, "(");
    }
    const char *type = form->arguments;
    for (bool first = true;; first = false) {
        bool may_end = *type == '\0' || *type == '|' || *type == '+';
        if (may_end && take(parser, ")")) {
            return FACET_OK;
        }
        if (*type == '\0') {
            return expected(parser, ")");
        }
        if (!first && !take(parser, ",")) {
            return expected(parser, may_end ? "a comma or )" : "a comma and another argument");
        }
        type += *type == '|' ? 1 : *type == '+' ? -1 : 0;
        CHECK(read_argument(parser, *type++, node));
    }
}

static enum facet_code refuse_name(const struct parser *parser, struct facet_slice name)
{
    static const char *const left_out[] = {"SingleColumnValueExcludeFilter", "ColumnCountGetFilter",
                                           "DependentColumnFilter"};
    if (name.size == 0) {
        return expected(parser, "a filter, such as PrefixFilter('a')");
    }
    for (size_t i = 0; i < COUNT_OF(left_out); i++) {
        if (slice_is(name, left_out[i])) {
            return error_set(parser->err, FACET_UNSUPPORTED, "%s is not supported", left_out[i]);
        }
    }
    struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        buffer_format(&known, "%s%s", i > 0 ? ", " : "", forms[i].name);
    }
    error_write(parser->err, FACET_INVALID, "unknown filter '%s' (there are %s)", SHOWN(name),
                buffer_text(&known));
    buffer_fini(&known);
    return FACET_INVALID;
}

static struct filter_node *new_node(struct parser *parser, enum filter_kind kind)
{
    struct filter_node *node = ARENA_NEW(&parser->tree->arena, struct filter_node, 1);
    node->kind = kind;
    node->at = parser->token;
    parser->tree->kinds |= 1U << kind;
    return node;
}

static enum facet_code read_filter(struct parser *parser, struct filter_node **out)
{
    struct facet_error *err = parser->err;
    struct facet_slice name = read_word(parser);
    const struct form *form = forms;
    while (!slice_is(name, form->name)) {
        if (++form == forms + COUNT_OF(forms)) {
            return refuse_name(parser, name);
        }
    }
    CHECK(limit_check("the number of filters", ++parser->terms, "max_filter_terms",
                      MAX_FILTER_TERMS, err));
    struct filter_node *node = *out = new_node(parser, form->kind);
    if (node->kind == FILTER_FIRST_KEY_ONLY || node->kind == FILTER_COLUMN_PAGINATION) {
        node->counter = ++parser->counters;
        CHECK(limit_check("the number of FirstKeyOnly and ColumnPagination filters", node->counter,
                          "max_filter_counters", MAX_FILTER_COUNTERS, err));
    }
    enum facet_code rc = read_arguments(parser, form, node);
    if (rc != FACET_OK) {
        error_wrap(err, "%s(%s)", form->name, form->usage);
    }
    return rc;
}

static enum facet_code read_list(struct parser *parser, enum filter_kind kind,
                                 struct filter_node **out);

static enum facet_code read_unary(struct parser *parser, struct filter_node **out)
{
    bool skip = take_word(parser, "SKIP"), wraps = skip || take_word(parser, "WHILE");
    if (!wraps && !take(parser, "(")) {
        return read_filter(parser, out);
    }
    CHECK(limit_check("the nesting", ++parser->depth, "max_filter_depth", MAX_FILTER_DEPTH,
                      parser->err));
    if (wraps) {
        *out = new_node(parser, skip ? FILTER_SKIP : FILTER_WHILE);
        CHECK(read_unary(parser, &(*out)->first));
    } else {
        CHECK(read_list(parser, FILTER_OR, out));
        if (!take(parser, ")")) {
            return expected(parser, "AND, OR or )");
        }
    }
    parser->depth--;
    return FACET_OK;
}

static enum facet_code read_list(struct parser *parser, enum filter_kind kind,
                                 struct filter_node **out)
{
    struct filter_node *first = NULL, **tail = &first;
    do {
        CHECK(kind == FILTER_OR ? read_list(parser, FILTER_AND, tail) : read_unary(parser, tail));
        tail = &(*tail)->next;
    } while (take_word(parser, kind == FILTER_OR ? "OR" : "AND"));
    *out = first;
    if (first->next != NULL) {
        *out = new_node(parser, kind);
        (*out)->first = first;
    }
    return FACET_OK;
}

/* Where a WHILE does not end the read, later pages would have to remember that it had failed. */
static enum facet_code check_whiles(struct parser *parser, const struct filter_node *node,
                                    bool ends_read)
{
    if (node->kind == FILTER_WHILE && !ends_read) {
        parser->token = node->at;
        return error_set(parser->err, FACET_UNSUPPORTED,
                         "WHILE is not supported inside OR or SKIP");
    }
    for (const struct filter_node *part = node->first; part != NULL; part = part->next) {
        CHECK(check_whiles(parser, part,
                           ends_read && node->kind != FILTER_OR && node->kind != FILTER_SKIP));
    }
    return FACET_OK;
}

static enum facet_code read_expression(struct parser *parser)
{
    if (peek(parser) < 0) {
        return FACET_OK;
    }
    CHECK(read_list(parser, FILTER_OR, &parser->tree->root));
    if (peek(parser) >= 0) {
        return expected(parser, "AND or OR, in capitals, or the end");
    }
    return check_whiles(parser, parser->tree->root, true);
}

enum facet_code filter_parse(struct facet_slice text, struct args args, struct filter_tree *tree,
                             struct facet_error *err)
{
    CHECK(limit_check("the filter's size", text.size, "max_filter_bytes", MAX_FILTER_BYTES, err));
    struct parser parser = {.text = text, .args = args, .tree = tree, .err = err};
    enum facet_code rc = read_expression(&parser);
    if (rc != FACET_OK) {
        error_point_at(err, "error in the filter", text, parser.token);
        return rc;
    }
    return args_finish(&parser.args, err);
}

void filter_tree_fini(struct filter_tree *tree)
{
    patterns_fini(&tree->patterns);
    arena_fini(&tree->arena);
}
