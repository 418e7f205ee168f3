/* The part of Ruby that HBase shell statements are written in: a name and literal arguments.
 * Parsing reads nothing but the text, and evaluates nothing. */
#ifndef CLI_SHELL_PARSE_H
#define CLI_SHELL_PARSE_H

#include "base/arena.h"

enum {
    MAX_STATEMENT_BYTES = 16 * 1024 * 1024,
    MAX_STATEMENT_VALUES = 100000,
    MAX_STATEMENT_NESTING = 8,
};

enum shell_kind {
    SHELL_STRING,
    SHELL_INTEGER,
    SHELL_FLOAT,
    SHELL_BOOL,
    SHELL_NIL,
    SHELL_WORD, /* A bare constant, such as FOREVER. */
    SHELL_LIST,
    SHELL_MAP,
};

struct shell_value {
    enum shell_kind kind;
    size_t at;               /* Where it starts in the text. */
    struct facet_slice text; /* A string's bytes, or a number's or a word's spelling. */
    struct shell_value *items;
    size_t count;

    /* For an item of a map. */
    struct facet_slice key;
    size_t key_at;
};

struct shell_statement {
    struct facet_slice name; /* Empty if the text holds no further statement. */
    size_t at;
    struct shell_value *arguments; /* Options without braces arrive as one map. */
    size_t count;
};

/* Set `text` and leave the rest zeroed. */
struct shell_parser {
    struct facet_slice text;
    size_t at;       /* Where the next statement is looked for. */
    size_t fault;    /* After a failure: the offset to point at. */
    bool incomplete; /* After a failure: more lines could mend it. */
};

/* Reads the next statement, which points into the text and `arena`. A failure leaves `at` at the
 * statement's start. */
enum facet_code shell_parse(struct shell_parser *parser, struct arena *arena,
                            struct shell_statement *statement, struct facet_error *err);

/* The failure for a statement past MAX_STATEMENT_BYTES. */
enum facet_code shell_too_long(struct facet_error *err);

#endif
