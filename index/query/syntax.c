#include "index/query/syntax.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/number.h"
#include "base/place.h"
#include "base/timestamp.h"
#include "profile/limits.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

struct parser {
    struct facet_slice text;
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
    place_error(parser->err, "syntax error", parser->text, at);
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

static enum facet_code parse_literal(struct parser *parser, struct query_condition *condition)
{
    double number = 0;
    if (parser->kind != TOKEN_QUOTED && !number_parse_float(parser->token, &number)) {
        return fail(parser, "expected a number, or text in quotes");
    }
    *ARENA_PUSH(parser->arena, condition->literals, condition->literal_count) =
        (struct query_literal){parser->token, parser->kind == TOKEN_QUOTED};
    return advance(parser);
}

static enum facet_code parse_list(struct parser *parser, struct query_condition *condition)
{
    CHECK(expect(parser, "(", "expected ( after IN"));
    CHECK(parse_literal(parser, condition));
    while (sees(parser, ",")) {
        CHECK(advance(parser));
        CHECK(parse_literal(parser, condition));
    }
    return expect(parser, ")", "expected a comma or )");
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
    return parser->kind == TOKEN_QUOTED ? parse_literal(parser, condition)
                                        : fail(parser, "expected text in quotes");
}

static enum facet_code parse_comparison(struct parser *parser, struct query_condition *condition)
{
    static const struct {
        const char *word;
        enum query_comparison comparison;
        enum facet_code (*parse_operands)(struct parser *, struct query_condition *);
    } forms[] = {
        {"=", QUERY_IN, parse_literal},
        {"!=", QUERY_NOT_EQUAL, parse_literal},
        {"<", QUERY_LESS, parse_literal},
        {"<=", QUERY_LESS_OR_EQUAL, parse_literal},
        {">", QUERY_GREATER, parse_literal},
        {">=", QUERY_GREATER_OR_EQUAL, parse_literal},
        {"IN", QUERY_IN, parse_list},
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
    if (sees(parser, "SINCE")) {
        return FACET_OK;
    }
    return fail(parser, "expected =, !=, <, <=, >, >=, IN, BETWEEN, STARTS WITH, EXISTS or SINCE");
}

static enum facet_code parse_since(struct parser *parser, struct query_condition *condition)
{
    condition->since = INT64_MIN;
    if (!sees(parser, "SINCE")) {
        return FACET_OK;
    }
    CHECK(advance(parser));
    condition->since_is_age = timestamp_parse_age(parser->token, &condition->since);
    if (!condition->since_is_age && !timestamp_parse(parser->token, &condition->since)) {
        return fail(parser, "expected an age such as 90d, an ISO 8601 time or milliseconds");
    }
    return advance(parser);
}

static enum facet_code parse_term(struct parser *parser, struct query_condition *condition)
{
    if (parser->kind == TOKEN_END || parser->kind == TOKEN_SIGN || sees(parser, "AND") ||
        sees(parser, "OR")) {
        return fail(parser, "expected an index or a family:qualifier column");
    }
    CHECK(limit_check("the number of terms in the query", ++parser->terms, "max_query_terms",
                      MAX_QUERY_TERMS, parser->err));
    size_t start = parser->start;
    condition->name = parser->token;
    CHECK(advance(parser));
    CHECK(parse_comparison(parser, condition));
    CHECK(parse_since(parser, condition));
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

enum facet_code query_parse(struct facet_slice text, struct arena *arena, struct query_node **root,
                            struct facet_error *err)
{
    CHECK(limit_check("the query's size", text.size, "max_query_bytes", MAX_QUERY_BYTES, err));
    struct parser parser = {
        .text = text.size == 0 ? SLICE_EMPTY : text, .arena = arena, .err = err};
    CHECK(advance(&parser));
    if (parser.kind == TOKEN_END) {
        *root = new_node(&parser, QUERY_AND);
        return FACET_OK;
    }
    CHECK(parse_chain(&parser, QUERY_OR, root));
    return parser.kind == TOKEN_END ? FACET_OK : fail(&parser, "expected AND, OR or the end");
}
