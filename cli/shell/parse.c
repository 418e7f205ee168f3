/* statement := NAME [ arguments | "(" arguments ")" ] ( line end | ";" )
 * arguments := item { "," item }
 * item      := [ value "=>" | WORD ":" ] value
 * value     := STRING | NUMBER | WORD | "[" arguments "]" | "{" arguments "}"
 *
 * A line goes on after a comma, an arrow or a backslash, and inside brackets. */
#include "cli/shell/parse.h"

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/shell/quoting.h"

#include <ctype.h>

enum {
    END = -1
};

struct reader {
    struct shell_parser *parser;
    struct arena *arena;
    struct facet_error *err;
    size_t at, values, depth;
    size_t open_at; /* The innermost open bracket, or else the statement. */
    bool joined;    /* The text ends in a backslash and a line end. */
};

#define fail_at(in, offset, code, ...)                                                             \
    ((in)->parser->fault = (offset), error_set((in)->err, (code), __VA_ARGS__))

static struct facet_slice rest(const struct reader *in)
{
    return slice_after(in->parser->text, in->at);
}

static struct facet_slice since(const struct reader *in, size_t start)
{
    return slice_make(in->parser->text.data + start, in->at - start);
}

static int peek(const struct reader *in, size_t ahead)
{
    return ahead < rest(in).size ? (unsigned char)rest(in).data[ahead] : END;
}

static bool take(struct reader *in, const char *token)
{
    bool found =
        peek(in, 0) == (unsigned char)token[0] && slice_starts_with(rest(in), slice_of(token));
    in->at += found ? strlen(token) : 0;
    return found;
}

static bool is_one_of(int byte, const char *set)
{
    return byte > 0 && strchr(set, byte) != NULL;
}

static bool starts_word(int byte)
{
    return byte != END && byte < 0x80 && (isalpha(byte) || byte == '_');
}

static bool continues_word(int byte)
{
    return starts_word(byte) || isdigit(byte);
}

/* Text copied from a web page or an editor brings no-break spaces and byte order marks along. */
static void skip_blanks(struct reader *in, bool line_ends)
{
    for (;;) {
        if (take(in, "#")) {
            while (peek(in, 0) != '\n' && peek(in, 0) != END) {
                in->at++;
            }
        } else if (take(in, "\\\n") || take(in, "\\\r\n")) {
            in->joined = peek(in, 0) == END;
        } else if (is_one_of(peek(in, 0), line_ends ? " \t\r\n" : " \t\r")) {
            in->at++;
        } else if (!take(in, "\xC2\xA0") && !take(in, "\xEF\xBB\xBF")) {
            return;
        }
    }
}

/* Examples are pasted with their prompts: hbase> or hbase(main):001:0> or facet>. */
static void skip_prompt(struct reader *in)
{
    size_t start = in->at;
    if (take(in, "hbase") || take(in, "facet")) {
        take(in, "(main)");
        while (is_one_of(peek(in, 0), ":0123456789")) {
            in->at++;
        }
        if (take(in, ">") || take(in, "*")) {
            skip_blanks(in, false);
        } else {
            in->at = start;
        }
    }
}

static void skip_lines(struct reader *in)
{
    size_t before = 0;
    do {
        before = in->at;
        skip_blanks(in, true);
        skip_prompt(in);
    } while (in->at > before);
}

static enum facet_code unexpected(struct reader *in, const char *wanted)
{
    if (peek(in, 0) == END) {
        in->parser->incomplete = true;
        return fail_at(in, in->open_at, FACET_INVALID, "%s; expected %s",
                       in->depth > 0 ? "this bracket is not closed" : "the statement is unfinished",
                       wanted);
    }
    const char *hint = "";
    struct facet_slice found, later;
    slice_split(rest(in), '\n', &found, &later);
    if (slice_starts_with(found, SLICE("\xE2\x80")) && (peek(in, 2) & 0xFA) == 0x98) {
        hint = "; use straight quotes, not curly ones";
    } else if (slice_starts_with(found, SLICE("\xEF\xBC"))) {
        hint = "; use ASCII punctuation, not full-width";
    } else if (is_one_of(peek(in, 0), ".=+*/|(")) {
        hint = "; the shell takes literal values and does not run Ruby code";
    }
    return fail_at(in, in->at, FACET_INVALID, "expected %s, not '%s'%s", wanted, SHOWN(found),
                   hint);
}

static enum facet_code read_string(struct reader *in, struct shell_value *value)
{
    size_t size = quoted_size(rest(in)), fault = 0;
    if (size == 0) {
        in->parser->incomplete = true;
        return fail_at(in, in->at, FACET_INVALID, "this quote is not closed");
    }
    value->kind = SHELL_STRING;
    enum facet_code rc =
        quoted_read(slice_make(rest(in).data, size), in->arena, &value->text, &fault, in->err);
    in->parser->fault = in->at + fault;
    in->at += size;
    return rc;
}

static enum facet_code read_number(struct reader *in, struct shell_value *value)
{
    take(in, "+");
    size_t start = in->at;
    take(in, "-");
    bool octal = peek(in, 0) == '0' && continues_word(peek(in, 1));
    while (continues_word(peek(in, 0)) || (is_one_of(peek(in, 0), ".+-") && isdigit(peek(in, 1)))) {
        in->at++;
    }
    struct facet_slice typed = since(in, start);
    char *digits = arena_alloc(in->arena, typed.size);
    size_t size = 0;
    value->kind = SHELL_INTEGER;
    for (size_t i = 0; i < typed.size; i++) {
        value->kind = is_one_of(typed.data[i], ".eE") ? SHELL_FLOAT : value->kind;
        digits[size] = typed.data[i];
        size += typed.data[i] != '_';
    }
    value->text = slice_make(digits, size);
    double number = 0;
    /* Ruby reads 010 as eight, which is rarely what the writer meant. */
    if (octal || !number_parse_float(value->text, &number)) {
        return fail_at(in, value->at, FACET_INVALID,
                       "%s is no plain decimal number; put it in quotes to keep it as text",
                       SHOWN(typed));
    }
    return FACET_OK;
}

static struct facet_slice read_word(struct reader *in)
{
    size_t start = in->at;
    while (continues_word(peek(in, 0))) {
        in->at++;
    }
    return since(in, start);
}

/* Of a Java constant such as org.apache.hadoop.hbase.HConstants::FOREVER, keeps the last part. */
static void read_constant(struct reader *in, struct shell_value *value)
{
    value->text = read_word(in);
    size_t word_end = in->at;
    while (take(in, ".")) {
        read_word(in);
    }
    if (take(in, "::") && starts_word(peek(in, 0))) {
        value->text = read_word(in);
    } else {
        in->at = word_end;
    }
    bool is_bool = slice_is(value->text, "true") || slice_is(value->text, "false");
    value->kind = is_bool ? SHELL_BOOL : slice_is(value->text, "nil") ? SHELL_NIL : SHELL_WORD;
}

static enum facet_code read_brackets(struct reader *in, struct shell_value *value);

static enum facet_code read_value(struct reader *in, struct shell_value *value)
{
    *value = (struct shell_value){.at = in->at};
    if (++in->values > MAX_STATEMENT_VALUES) {
        return fail_at(in, in->at, FACET_LIMIT,
                       "the statement has too many values; the limit max_statement_values is %d",
                       MAX_STATEMENT_VALUES);
    }
    int first = peek(in, 0);
    if (is_one_of(first, "'\"")) {
        return read_string(in, value);
    }
    if (is_one_of(first, "[{")) {
        return read_brackets(in, value);
    }
    if (isdigit(first) || (is_one_of(first, "+-") && isdigit(peek(in, 1)))) {
        return read_number(in, value);
    }
    if (first == ':' && starts_word(peek(in, 1))) { /* A Ruby symbol. */
        in->at++;
        value->text = read_word(in);
        return FACET_OK;
    }
    if (!starts_word(first)) {
        return unexpected(in, "a value");
    }
    read_constant(in, value);
    return FACET_OK;
}

/* The item has a key if key.data is set. */
static enum facet_code read_item(struct reader *in, struct shell_value *item)
{
    CHECK(read_value(in, item));
    bool has_key = item->kind == SHELL_WORD && take(in, ":");
    skip_blanks(in, in->depth > 0);
    if (!has_key && !take(in, "=>")) {
        return FACET_OK;
    }
    struct shell_value key = *item;
    if (key.kind != SHELL_WORD && key.kind != SHELL_STRING) {
        return fail_at(in, key.at, FACET_INVALID, "expected the name of an option before =>");
    }
    skip_lines(in);
    CHECK(read_value(in, item));
    item->key = key.text;
    item->key_at = key.at;
    skip_blanks(in, in->depth > 0);
    return FACET_OK;
}

static enum facet_code add_item(struct reader *in, struct shell_value *into,
                                const struct shell_value *item)
{
    if (into->kind == SHELL_MAP && item->key.data == NULL) {
        if (!is_one_of(peek(in, 0), ",}")) {
            return unexpected(in, "=>");
        }
        return fail_at(in, item->at, FACET_INVALID, "an option is written NAME => value");
    }
    if (into->kind == SHELL_LIST && item->key.data != NULL) {
        /* Options without braces gather in a map that starts where its first key does. */
        struct shell_value *last = into->count == 0 ? NULL : &into->items[into->count - 1];
        if (last == NULL || last->kind != SHELL_MAP || last->count == 0 ||
            last->at != last->items[0].key_at) {
            last = ARENA_PUSH(in->arena, into->items, into->count);
            *last = (struct shell_value){.kind = SHELL_MAP, .at = item->key_at};
        }
        into = last;
    }
    *ARENA_PUSH(in->arena, into->items, into->count) = *item;
    return FACET_OK;
}

/* Stops before `closer`, which may follow a last comma. */
static enum facet_code read_items(struct reader *in, struct shell_value *into, const char *closer)
{
    do {
        skip_lines(in);
        if (is_one_of(peek(in, 0), closer)) {
            break;
        }
        struct shell_value item;
        CHECK(read_item(in, &item));
        CHECK(add_item(in, into, &item));
    } while (take(in, ","));
    return FACET_OK;
}

static enum facet_code read_brackets(struct reader *in, struct shell_value *value)
{
    int opener = peek(in, 0);
    const char *closer = opener == '{' ? "}" : opener == '[' ? "]" : ")";
    if (++in->depth > MAX_STATEMENT_NESTING) {
        return fail_at(in, in->at, FACET_LIMIT,
                       "brackets are nested too deeply; the limit max_statement_nesting is %d",
                       MAX_STATEMENT_NESTING);
    }
    size_t outer = in->open_at;
    in->open_at = in->at++;
    value->kind = opener == '{' ? SHELL_MAP : SHELL_LIST;
    CHECK(read_items(in, value, closer));
    if (!take(in, closer)) {
        return unexpected(in, opener == '{'   ? "a comma or }"
                              : opener == '[' ? "a comma or ]"
                                              : "a comma or )");
    }
    in->depth--;
    in->open_at = outer;
    return FACET_OK;
}

static bool at_statement_end(struct reader *in)
{
    skip_blanks(in, false);
    return is_one_of(peek(in, 0), ";\n") || (peek(in, 0) == END && !in->joined);
}

enum facet_code shell_too_long(struct facet_error *err)
{
    return error_set(err, FACET_LIMIT,
                     "the statement is too long; the limit max_statement_bytes is %d",
                     MAX_STATEMENT_BYTES);
}

enum facet_code shell_parse(struct shell_parser *parser, struct arena *arena,
                            struct shell_statement *statement, struct facet_error *err)
{
    struct reader in = {.parser = parser, .arena = arena, .err = err, .at = parser->at};
    do {
        skip_lines(&in);
    } while (take(&in, ";"));
    parser->at = in.open_at = in.at;
    parser->incomplete = false;
    *statement = (struct shell_statement){.at = in.at};
    if (peek(&in, 0) == END) {
        return FACET_OK;
    }
    if (!starts_word(peek(&in, 0))) {
        return unexpected(&in, "a statement");
    }
    statement->name = read_word(&in);

    struct shell_value arguments = {.kind = SHELL_LIST};
    if (!at_statement_end(&in)) {
        CHECK(peek(&in, 0) == '(' ? read_brackets(&in, &arguments)
                                  : read_items(&in, &arguments, ""));
    }
    if (!at_statement_end(&in)) {
        return unexpected(&in, "a comma or the end of the statement");
    }
    if (in.at - statement->at > MAX_STATEMENT_BYTES) {
        parser->fault = statement->at;
        return shell_too_long(err);
    }
    statement->arguments = arguments.items;
    statement->count = arguments.count;
    parser->at = in.at;
    return FACET_OK;
}
