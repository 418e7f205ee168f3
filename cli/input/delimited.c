#include "cli/input/delimited.h"

#include "base/error.h"

enum cut {
    CUT_DONE,
    CUT_OPEN,  /* The line ended inside quotes. */
    CUT_STRAY, /* Text follows a closing quote. */
};

static void start_record(struct delimited *reader)
{
    reader->bytes.size = reader->slices.size = reader->count = 0;
    reader->problem.code = FACET_OK;
}

/* `bytes` may still move, so until finish_record() a slice holds only where its field ends. */
static void end_field(struct delimited *reader)
{
    if (reader->count++ < MAX_RECORD_FIELDS) {
        struct facet_slice end = {NULL, reader->bytes.size};
        buffer_add(&reader->slices, slice_make(&end, sizeof(end)));
    }
}

static void finish_record(struct delimited *reader)
{
    if (reader->count > MAX_RECORD_FIELDS) {
        error_write(&reader->problem, FACET_LIMIT, "%zu fields; the limit max_record_fields is %d",
                    reader->count, MAX_RECORD_FIELDS);
        reader->count = 0;
    }
    reader->fields = (struct facet_slice *)reader->slices.data;
    size_t start = 0;
    for (size_t i = 0; i < reader->count; i++) {
        size_t end = reader->fields[i].size;
        reader->fields[i] = slice_make(buffer_slice(&reader->bytes).data + start, end - start);
        start = end;
        if (reader->problem.code == FACET_OK) {
            line_check_encoding(reader->fields[i], &reader->problem);
        }
    }
}

/* Where the first quote stands that is not doubled, or the size if none does. */
static size_t closing_quote(struct facet_slice text)
{
    size_t at = 0;
    while (at < text.size) {
        if (text.data[at] == '"' && (at + 1 == text.size || text.data[at + 1] != '"')) {
            break;
        }
        at += text.data[at] == '"' ? 2 : 1;
    }
    return at;
}

static void add_undoubled(struct delimited *reader, struct facet_slice text)
{
    for (size_t at = 0; at < text.size; at += text.data[at] == '"' ? 2 : 1) {
        buffer_add_byte(&reader->bytes, (unsigned char)text.data[at]);
    }
}

static struct facet_slice without_padding(const struct delimited *reader, struct facet_slice text)
{
    bool padding = reader->padded && reader->count > 0 && slice_starts_with(text, SLICE(" "));
    return slice_after(text, padding);
}

static struct facet_slice after_spaces(struct facet_slice text, char separator)
{
    while (separator != ' ' && slice_starts_with(text, SLICE(" "))) {
        text = slice_after(text, 1);
    }
    return text;
}

/* Moves past the quote that opens the field at *rest, if one does. */
static bool opens_quote(const struct delimited *reader, struct facet_slice *rest)
{
    bool tabs = reader->separator == '\t';
    struct facet_slice text = tabs ? *rest : after_spaces(*rest, reader->separator);
    if (reader->literal_quotes || !slice_starts_with(text, SLICE("\""))) {
        return false;
    }
    text = slice_after(text, 1);
    size_t after = tabs ? closing_quote(text) + 1 : text.size;
    if (after < text.size && text.data[after] != '\t') {
        return false;
    }
    *rest = text;
    return true;
}

/* Adds a line's fields as a spreadsheet means them: quotes may enclose separators and line ends. */
static enum cut cut_line(struct delimited *reader, const struct line *line, bool quoted)
{
    struct facet_slice rest = line->text;
    for (bool more = true; more; quoted = false) {
        if (!quoted) {
            rest = without_padding(reader, rest);
            quoted = opens_quote(reader, &rest);
        }
        if (quoted) {
            size_t size = closing_quote(rest);
            add_undoubled(reader, slice_make(rest.data, size));
            if (size == rest.size) {
                buffer_add(&reader->bytes, line->ending);
                return CUT_OPEN;
            }
            rest = after_spaces(slice_after(rest, size + 1), reader->separator);
        }
        struct facet_slice plain;
        more = slice_split(rest, reader->separator, &plain, &rest);
        if (quoted && plain.size > 0) {
            return CUT_STRAY;
        }
        buffer_add(&reader->bytes, plain);
        end_field(reader);
    }
    return CUT_DONE;
}

/* Reads on from `line` until the quotes close. If they never do, only that line is used up. */
static enum facet_code read_spanning(struct delimited *reader, struct line line,
                                     struct facet_error *err)
{
    struct lines_position second = lines_tell(reader->lines);
    start_record(reader);
    enum cut cut = cut_line(reader, &line, false);
    bool spans = cut == CUT_OPEN;
    /* Searching again from every doubtful line would take quadratic time. */
    while (cut == CUT_OPEN && reader->line >= reader->doubtful_until) {
        enum facet_code rc = lines_next(reader->lines, &line, err);
        if (rc != FACET_OK && rc != FACET_LIMIT) {
            return rc;
        }
        if (rc == FACET_LIMIT || line.number == 0) {
            break;
        }
        cut = cut_line(reader, &line, true);
    }
    bool misfit = spans && reader->separator == '\t' && reader->count != reader->width;
    if (cut == CUT_DONE && (!misfit || reader->width == 0)) {
        return FACET_OK;
    }
    uint64_t reached = lines_tell(reader->lines).number;
    reader->doubtful_until = reached > reader->doubtful_until ? reached : reader->doubtful_until;
    lines_return(reader->lines, second);
    reader->count = 0;
    error_write(&reader->problem, FACET_INVALID,
                "%s; if quotes are plain text here, add --no-quotes",
                spans ? "a quote is opened and not closed" : "text follows a closing quote");
    return FACET_OK;
}

/* Cuts at every tab and unquotes the fields that are quoted as a whole. True if a quote at the
 * start of a field is left unclosed. */
static bool cut_at_tabs(struct delimited *reader, struct facet_slice rest)
{
    bool unclosed = false;
    start_record(reader);
    for (bool more = true; more; end_field(reader)) {
        struct facet_slice field;
        more = slice_split(without_padding(reader, rest), '\t', &field, &rest);
        struct facet_slice inside = field;
        bool opened = opens_quote(reader, &inside);
        if (opened && closing_quote(inside) < inside.size) {
            add_undoubled(reader, slice_make(inside.data, inside.size - 1));
        } else {
            buffer_add(&reader->bytes, field);
            unclosed |= opened;
        }
    }
    return unclosed;
}

static size_t count_tab_fields(struct facet_slice text)
{
    size_t count = 1;
    for (size_t i = 0; i < text.size; i++) {
        count += text.data[i] == '\t';
    }
    return count;
}

/* A quote that its field leaves open is either text (12" single) or a spreadsheet's way to enclose
 * a tab or a line end. It is text if this line and the next are whole records as they stand, or if
 * the other reading does not give one. */
static enum facet_code read_tabs(struct delimited *reader, struct line line,
                                 struct lines_position start, struct facet_error *err)
{
    if (!cut_at_tabs(reader, line.text)) {
        return FACET_OK;
    }
    struct lines_position second = lines_tell(reader->lines);
    size_t width = reader->width > 0 ? reader->width : reader->count;
    if (reader->count == width && lines_next(reader->lines, &line, err) == FACET_OK &&
        (line.number == 0 || count_tab_fields(line.text) == width)) {
        lines_return(reader->lines, second);
        return FACET_OK;
    }
    lines_return(reader->lines, start);
    CHECK(lines_next(reader->lines, &line, err));
    CHECK(read_spanning(reader, line, err));
    if (reader->problem.code != FACET_OK || (reader->width > 0 && reader->count != width)) {
        lines_return(reader->lines, start);
        CHECK(lines_next(reader->lines, &line, err));
        cut_at_tabs(reader, line.text);
    }
    return FACET_OK;
}

static bool is_blank(const struct delimited *reader)
{
    return reader->problem.code == FACET_OK && line_trim(buffer_slice(&reader->bytes)).size == 0;
}

enum facet_code delimited_next(struct delimited *reader, bool forget, struct facet_error *err)
{
    do {
        if (forget) {
            lines_forget(reader->lines);
        }
        struct lines_position start = lines_tell(reader->lines);
        struct line line;
        CHECK(lines_next(reader->lines, &line, err));
        reader->line = line.number;
        CHECK(reader->separator == '\t' ? read_tabs(reader, line, start, err)
                                        : read_spanning(reader, line, err));
        finish_record(reader);
    } while (reader->line > 0 && is_blank(reader));
    return FACET_OK;
}

void delimited_return(struct delimited *reader, struct lines_position position)
{
    lines_return(reader->lines, position);
    reader->doubtful_until = 0;
}

void delimited_fini(struct delimited *reader)
{
    buffer_fini(&reader->bytes);
    buffer_fini(&reader->slices);
}
