#include "index/query/syntax.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/number.h"
#include "base/syntax_error.h"
#include "base/timestamp.h"
#include "profile/limits.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

struct parser {
    struct facet_slice text;
    struct args args;
    struct arena *arena;
    struct facet_error *err;
    size_t terms, depth;

    /* The token ahead. */
    enum token_kind {
        TOKEN_END,
        TOKEN_WORD,
        TOKEN_QUOTED,
        TOKEN_SIGN,
    } kind;
    struct facet_slice token;
    size_t start, end, previous_end;
};

static enum facet_code fail_at(const struct parser *parser, size_t at, const char *problem)
{
    error_write(parser->err, FACET_INVALID, "%s", problem);
    error_point_at(parser->err, "syntax error", parser->text, at);
    return FACET_INVALID;
}

static enum facet_code fail(const struct parser *parser, const char *problem)
{
    return fail_at(parser, parser->start, problem);
}

static bool is_one_of(char byte, const char *bytes)
{
    return byte != '\0' && strchr(bytes, byte) != NULL;
}

/* `escape` starts with a backslash. Returns how many bytes it takes, or 0 if it is unknown. */
static size_t read_escape(struct facet_slice escape, char *byte)
{
    const char *at = escape.data;
    if (escape.size >= 4 && at[1] == 'x' && isxdigit((unsigned char)at[2]) &&
        isxdigit((unsigned char)at[3])) {
        *byte = (char)strtol((char[]){at[2], at[3], '\0'}, NULL, 16);
        return 4;
    }
    if (escape.size >= 2 && is_one_of(at[1], "\\\"'nt")) {
        *byte = (char)(at[1] == 'n' ? '\n' : at[1] == 't' ? '\t' : at[1]);
        return 2;
    }
    return 0;
}

/* Either quote is written twice to stand for itself; only double quotes know backslashes. */
static enum facet_code read_quoted(struct parser *parser, struct buffer *bytes)
{
    struct facet_slice text = parser->text;
    char quote = text.data[parser->start];
    for (size_t at = parser->start + 1, size; at < text.size; at += size) {
        char byte = text.data[at];
        size = byte == quote ? 2 : 1;
        if (byte == quote && (at + 1 == text.size || text.data[at + 1] != quote)) {
            parser->end = at + 1;
            parser->token = arena_copy(parser->arena, buffer_slice(bytes));
            return FACET_OK;
        }
        if (byte == '\\' && quote == '"') {
            size = read_escape(slice_after(text, at), &byte);
        }
        if (size == 0) {
            return fail_at(parser, at, "the escapes are \\xHH, \\n, \\t, \\\" and \\\\");
        }
        buffer_add_byte(bytes, (unsigned char)byte);
    }
    return fail(parser, "this quote is not closed");
}

static enum facet_code advance(struct parser *parser)
{
    struct facet_slice text = parser->text;
    size_t at = parser->previous_end = parser->end;
    while (at < text.size && is_one_of(text.data[at], " \t\r\n")) {
        at++;
    }
    parser->start = at;
    if (at == text.size) {
        parser->kind = TOKEN_END;
    } else if (is_one_of(text.data[at], "'\"")) {
        parser->kind = TOKEN_QUOTED;
        struct buffer bytes = {0};
        enum facet_code rc = read_quoted(parser, &bytes);
        buffer_fini(&bytes);
        return rc;
    } else if (is_one_of(text.data[at], "(),")) {
        parser->kind = TOKEN_SIGN;
        at++;
    } else if (is_one_of(text.data[at], "=!<>")) {
        parser->kind = TOKEN_SIGN;
        while (at < text.size && is_one_of(text.data[at], "=!<>")) {
            at++;
        }
    } else {
        parser->kind = TOKEN_WORD;
        while (at < text.size && !is_one_of(text.data[at], " \t\r\n'\"(),=!<>")) {
            at++;
        }
    }
    parser->end = at;
    parser->token = slice_make(text.data + parser->start, at - parser->start);
    return FACET_OK;
}

/* Whether the token ahead is this keyword or sign. */
static bool sees(const struct parser *parser, const char *word)
{
    return parser->kind != TOKEN_QUOTED && parser->token.size == strlen(word) &&
           strncasecmp(parser->token.data, word, parser->token.size) == 0;
}

static enum facet_code expect(struct parser *parser, const char *word, const char *problem)
{
    return sees(parser, word) ? advance(parser) : fail(parser, problem);
}

/* Points an argument's failure at the token ahead. */
static enum facet_code at_token(const struct parser *parser, enum facet_code rc)
{
    if (rc != FACET_OK) {
        error_point_at(parser->err, "wrong argument", parser->text, parser->start);
    }
    return rc;
}

static enum facet_code take_arg(struct parser *parser, const struct facet_arg **arg)
{
    return at_token(parser, args_take(&parser->args, arg, parser->err));
}

static enum facet_code add_arg(struct parser *parser, const struct facet_arg *arg,
                               struct query_condition *condition)
{
    struct query_literal *literal =
        ARENA_PUSH(parser->arena, condition->literals, condition->literal_count);
    literal->type = arg->kind == FACET_ARG_TEXT      ? LITERAL_TEXT
                    : arg->kind == FACET_ARG_UNTYPED ? LITERAL_UNTYPED
                                                     : LITERAL_NUMBER;
    return at_token(parser, args_text(arg, parser->arena, &literal->text, parser->err));
}

static enum facet_code parse_literal(struct parser *parser, struct query_condition *condition)
{
    double number = 0;
    const struct facet_arg *arg;
    if (sees(parser, "?")) {
        CHECK(take_arg(parser, &arg));
        CHECK(add_arg(parser, arg, condition));
    } else if (parser->kind == TOKEN_QUOTED || number_parse_float(parser->token, &number)) {
        *ARENA_PUSH(parser->arena, condition->literals, condition->literal_count) =
            (struct query_literal){parser->token,
                                   parser->kind == TOKEN_QUOTED ? LITERAL_TEXT : LITERAL_NUMBER};
    } else {
        return fail(parser, "expected a number, or text in quotes");
    }
    return advance(parser);
}

static enum facet_code parse_list_arg(struct parser *parser, struct query_condition *condition)
{
    const struct facet_arg *list;
    CHECK(take_arg(parser, &list));
    if (list->kind != FACET_ARG_LIST) {
        return at_token(parser, error_set(parser->err, FACET_INVALID,
                                          "IN ? takes a list; for single values write IN (?, ?)"));
    }
    for (size_t i = 0; i < list->count; i++) {
        CHECK(add_arg(parser, &list->items[i], condition));
    }
    return advance(parser);
}

static enum facet_code parse_list(struct parser *parser, struct query_condition *condition)
{
    if (sees(parser, "?")) {
        return parse_list_arg(parser, condition);
    }
    CHECK(expect(parser, "(", "expected ( after IN"));
    CHECK(parse_literal(parser, condition));
    while (sees(parser, ",")) {
        CHECK(advance(parser));
        CHECK(parse_literal(parser, condition));
    }
    return expect(parser, ")", "expected a comma or )");
}

static enum facet_code parse_not_in(struct parser *parser, struct query_condition *condition)
{
    CHECK(expect(parser, "IN", "expected IN after NOT"));
    return parse_list(parser, condition);
}

static enum facet_code parse_bounds(struct parser *parser, struct query_condition *condition)
{
    CHECK(parse_literal(parser, condition));
    CHECK(expect(parser, "AND", "expected the AND of BETWEEN"));
    return parse_literal(parser, condition);
}

static enum facet_code parse_prefix(struct parser *parser, struct query_condition *condition)
{
    CHECK(expect(parser, "WITH", "expected WITH after STARTS"));
    if (parser->kind != TOKEN_QUOTED && !sees(parser, "?")) {
        return fail(parser, "expected text in quotes");
    }
    CHECK(parse_literal(parser, condition));
    condition->literals->type = LITERAL_TEXT;
    return FACET_OK;
}

static enum facet_code parse_comparison(struct parser *parser, struct query_condition *condition)
{
    static const struct {
        const char *word;
        enum query_comparison comparison;
        enum facet_code (*parse_operands)(struct parser *, struct query_condition *);
    } forms[] = {
        {"=", QUERY_IN, parse_literal},
        {"!=", QUERY_NOT_IN, parse_literal},
        {"<>", QUERY_NOT_IN, parse_literal},
        {"<", QUERY_LESS, parse_literal},
        {"<=", QUERY_LESS_OR_EQUAL, parse_literal},
        {">", QUERY_GREATER, parse_literal},
        {">=", QUERY_GREATER_OR_EQUAL, parse_literal},
        {"IN", QUERY_IN, parse_list},
        {"NOT", QUERY_NOT_IN, parse_not_in},
        {"BETWEEN", QUERY_BETWEEN, parse_bounds},
        {"STARTS", QUERY_STARTS_WITH, parse_prefix},
        {"EXISTS", QUERY_EXISTS, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (sees(parser, forms[i].word)) {
            condition->comparison = forms[i].comparison;
            CHECK(advance(parser));
            return forms[i].parse_operands ? forms[i].parse_operands(parser, condition) : FACET_OK;
        }
    }
    condition->comparison = QUERY_EXISTS;
    if (sees(parser, "SINCE") || sees(parser, "UNTIL")) {
        return FACET_OK;
    }
    return fail(
        parser,
        "expected =, !=, <, <=, >, >=, IN, NOT IN, BETWEEN, STARTS WITH, EXISTS, SINCE or UNTIL");
}

static enum facet_code parse_time(struct parser *parser, const char *keyword,
                                  struct query_time *time)
{
    if (!sees(parser, keyword)) {
        return FACET_OK;
    }
    CHECK(advance(parser));
    struct facet_slice text = parser->token;
    if (sees(parser, "?")) {
        const struct facet_arg *arg;
        CHECK(take_arg(parser, &arg));
        CHECK(at_token(parser, args_text(arg, parser->arena, &text, parser->err)));
    }
    if (timestamp_is_ambiguous(text)) {
        return fail(parser, "this number " TIMESTAMP_AMBIGUOUS);
    }
    time->kind = timestamp_parse_age(text, &time->ms) ? TIME_AGE : TIME_ABSOLUTE;
    if (time->kind != TIME_AGE && !timestamp_parse(text, &time->ms)) {
        return fail(parser, "expected an age such as 90d, an ISO 8601 time or milliseconds");
    }
    return advance(parser);
}

/* A * makes a prefix only outside quotes: f:a* or 'f:a b'*. */
static enum facet_code parse_name(struct parser *parser, struct query_condition *condition)
{
    if (parser->kind == TOKEN_END || parser->kind == TOKEN_SIGN || sees(parser, "AND") ||
        sees(parser, "OR") || sees(parser, "?")) {
        return fail(parser, "expected an index or a family:qualifier column");
    }
    bool quoted = parser->kind == TOKEN_QUOTED;
    condition->name = parser->token;
    condition->is_prefix = !quoted && parser->token.data[parser->token.size - 1] == '*';
    condition->name.size -= condition->is_prefix;
    CHECK(advance(parser));
    if (quoted && sees(parser, "*")) {
        condition->is_prefix = true;
        return advance(parser);
    }
    return FACET_OK;
}

/* A word is a function only before a parenthesis, so an index may have the same name. */
static enum facet_code parse_subject(struct parser *parser, struct query_condition *condition)
{
    bool may_be_latest = sees(parser, "LATEST");
    CHECK(parse_name(parser, condition));
    condition->latest = may_be_latest && sees(parser, "(");
    if (!condition->latest) {
        return FACET_OK;
    }
    CHECK(advance(parser));
    CHECK(parse_name(parser, condition));
    return expect(parser, ")", "expected the ) of LATEST");
}

static enum facet_code parse_term(struct parser *parser, struct query_condition *condition)
{
    size_t start = parser->start;
    CHECK(parse_subject(parser, condition));
    CHECK(limit_check("the number of terms in the query", ++parser->terms, "max_query_terms",
                      MAX_QUERY_TERMS, parser->err));
    CHECK(parse_comparison(parser, condition));
    CHECK(parse_time(parser, "SINCE", &condition->since));
    CHECK(parse_time(parser, "UNTIL", &condition->until));
    condition->source = slice_make(parser->text.data + start, parser->previous_end - start);
    return FACET_OK;
}

static struct query_node *new_node(struct parser *parser, enum query_node_kind kind)
{
    struct query_node *node = ARENA_NEW(parser->arena, struct query_node, 1);
    node->kind = kind;
    return node;
}

static enum facet_code parse_chain(struct parser *parser, enum query_node_kind kind,
                                   struct query_node **node);

static enum facet_code parse_operand(struct parser *parser, struct query_node **node)
{
    bool negated = sees(parser, "NOT");
    if (!negated && !sees(parser, "(")) {
        *node = new_node(parser, QUERY_TERM);
        return parse_term(parser, &(*node)->condition);
    }
    CHECK(limit_check("the nesting of the query", ++parser->depth, "max_query_depth",
                      MAX_QUERY_DEPTH, parser->err));
    CHECK(advance(parser));
    if (negated) {
        *node = new_node(parser, QUERY_NOT);
        CHECK(parse_operand(parser, &(*node)->first));
    } else {
        CHECK(parse_chain(parser, QUERY_OR, node));
        CHECK(expect(parser, ")", "expected AND, OR or )"));
    }
    parser->depth--;
    return FACET_OK;
}

/* AND binds tighter, so the operands of OR are chains of AND. */
static enum facet_code parse_chain(struct parser *parser, enum query_node_kind kind,
                                   struct query_node **node)
{
    struct query_node *chain = new_node(parser, kind);
    for (struct query_node **link = &chain->first;; link = &(*link)->next) {
        CHECK(kind == QUERY_OR ? parse_chain(parser, QUERY_AND, link)
                               : parse_operand(parser, link));
        if (!sees(parser, kind == QUERY_OR ? "OR" : "AND")) {
            *node = link == &chain->first ? *link : chain;
            return FACET_OK;
        }
        CHECK(advance(parser));
    }
}

enum facet_code query_parse(struct facet_slice text, struct args args, struct arena *arena,
                            struct query_node **root, struct facet_error *err)
{
    CHECK(limit_check("the query's size", text.size, "max_query_bytes", MAX_QUERY_BYTES, err));
    struct parser parser = {
        .text = text.size == 0 ? SLICE_EMPTY : text, .args = args, .arena = arena, .err = err};
    CHECK(advance(&parser));
    if (parser.kind == TOKEN_END) {
        *root = new_node(&parser, QUERY_AND);
    } else {
        CHECK(parse_chain(&parser, QUERY_OR, root));
    }
    return parser.kind == TOKEN_END ? args_finish(&parser.args, err)
                                    : fail(&parser, "expected AND, OR or the end");
}
