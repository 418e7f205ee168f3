#include "cli/shell/script.h"

#include "base/text.h"
#include "cli/output.h"
#include "cli/shell/verb.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 * 1024,
    SHOWN_BEFORE = 48,
    SHOWN_AFTER = 24
};

static size_t count_lines(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        count += text[i] == '\n';
    }
    return count;
}

static size_t line_start(struct facet_slice text, size_t at)
{
    const char *line_end = memrchr(text.data, '\n', at);
    return line_end == NULL ? 0 : (size_t)(line_end + 1 - text.data);
}

static bool inside_character(struct facet_slice text, size_t at)
{
    return at < text.size && (text.data[at] & 0xC0) == 0x80;
}

static void add_excerpt(struct buffer *out, const char *text, size_t size)
{
    struct facet_slice rest = slice_make(text, size), part;
    while (slice_split(rest, '\t', &part, &rest)) {
        text_escape(out, part);
        buffer_add_byte(out, ' ');
    }
    text_escape(out, part);
}

/* Shows the line around `at`, and a caret under it. */
static void point_at(struct facet_slice text, size_t at)
{
    size_t start = line_start(text, at),
           from = at - start > SHOWN_BEFORE ? at - SHOWN_BEFORE : start;
    while (from < at && inside_character(text, from)) {
        from++;
    }
    size_t to = at, most = from + SHOWN_BEFORE + SHOWN_AFTER;
    while (to < text.size && text.data[to] != '\n' && text.data[to] != '\r' &&
           (to < most || (to < most + 3 && inside_character(text, to)))) {
        to++;
    }
    struct buffer line = {0};
    buffer_add(&line, from > start ? SLICE("  ...") : SLICE("  "));
    add_excerpt(&line, text.data + from, at - from);
    int column = (int)output_width(buffer_slice(&line));
    add_excerpt(&line, text.data + at, to - at);
    bool cut = to < text.size && text.data[to] != '\n' && text.data[to] != '\r';
    output_note("%s%s", buffer_text(&line), cut ? "..." : "");
    output_note("%*s^", column, "");
    buffer_fini(&line);
}

static void report(const struct script *script, size_t at, bool exact, struct facet_error *err)
{
    struct facet_slice text = buffer_slice(&script->text);
    if (script->typed) {
        output_note("error: %s", err->message);
    } else {
        output_note("facet: %s%sline %zu: %s", script->name == NULL ? "" : script->name,
                    script->name == NULL ? "" : ", ",
                    script->lines_before + count_lines(text.data, at) + 1, err->message);
    }
    if (exact) {
        point_at(text, at);
    }
    err->message[0] = '\0';
}

/* Keeps the line that `done` lies in, so that a later error can show all of it. */
static void forget_before(struct script *script, size_t done)
{
    struct buffer *text = &script->text;
    size_t start = done == text->size ? done : line_start(buffer_slice(text), done);
    if (start > 0) {
        script->lines_before += count_lines(text->data, start);
        text->size -= start;
        memmove(text->data, text->data + start, text->size);
    }
    script->done = done - start;
}

/* Sets *more if a statement ran and another may follow. */
static enum facet_code run_next(struct script *script, struct shell_parser *parser, bool ended,
                                struct arena *arena, bool *more, struct facet_error *err)
{
    struct shell_statement statement;
    *more = false;
    enum facet_code rc = shell_parse(parser, arena, &statement, err);
    if (rc != FACET_OK && parser->incomplete && !ended) {
        return FACET_OK;
    }
    if (rc != FACET_OK) {
        report(script, parser->fault, true, err);
        return rc;
    }
    if (statement.name.size == 0) {
        return FACET_OK;
    }
    struct shell shell = {.cli = script->cli, .arena = arena};
    rc = shell_run(&shell, &statement, err);
    if (rc != FACET_OK) {
        bool exact = shell.fault != SHELL_NOWHERE;
        report(script, exact ? shell.fault : statement.at, exact, err);
    }
    script->exited = shell.exits;
    *more = !shell.exits;
    return rc;
}

enum facet_code script_run(struct script *script, bool ended, struct facet_error *err)
{
    struct facet_slice text = buffer_slice(&script->text);
    struct shell_parser parser = {
        .text = slice_make(text.data, ended ? text.size : line_start(text, text.size)),
        .at = script->done};
    struct arena arena = {0};
    enum facet_code rc = FACET_OK;
    for (bool more = true; more && rc == FACET_OK; arena_reset(&arena)) {
        rc = run_next(script, &parser, ended, &arena, &more, err);
    }
    arena_fini(&arena);
    if (rc == FACET_OK && !script->exited && text.size - parser.at > MAX_STATEMENT_BYTES) {
        rc = shell_too_long(err);
        report(script, parser.at, true, err);
    }
    forget_before(script, rc == FACET_OK ? parser.at : text.size);
    return rc;
}

/* An unfinished statement is parsed again after each read, so take as much again as is waiting,
 * if that much is to be had. */
static enum facet_code read_more(struct script *script, int fd, bool *ended,
                                 struct facet_error *err)
{
    struct buffer *text = &script->text;
    const size_t enough = 2 * text->size;
    do {
        buffer_reserve(text, READ_BYTES);
        ssize_t size = read(fd, text->data + text->size, READ_BYTES);
        if (size < 0) {
            return error_set(err, FACET_IO, "cannot read %s: %s",
                             script->name == NULL ? "standard input" : script->name,
                             strerror(errno));
        }
        text->size += (size_t)size;
        *ended = size == 0;
    } while (!*ended && text->size < enough && poll(&(struct pollfd){fd, POLLIN, 0}, 1, 10) > 0);
    return FACET_OK;
}

enum facet_code script_run_stream(struct script *script, int fd, struct facet_error *err)
{
    for (bool ended = false; !ended && !script->exited;) {
        CHECK(read_more(script, fd, &ended, err));
        CHECK(script_run(script, ended, err));
    }
    return FACET_OK;
}

void script_discard(struct script *script)
{
    forget_before(script, script->text.size);
}

void script_fini(struct script *script)
{
    buffer_fini(&script->text);
}
