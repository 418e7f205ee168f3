#include "cli/input/lines.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <strings.h>

enum {
    CHUNK_BYTES = 64 * 1024,
    STEP_BYTES = 256,
};

struct lines {
    struct stream *stream;
    bool ended, after_cr;
    iconv_t converter; /* NULL for UTF-8. */
    size_t unit_bytes; /* How far to step over what cannot be decoded. */
    struct buffer raw; /* Read, and not yet decoded. */
    struct buffer window;
    uint64_t window_offset; /* Offsets count decoded bytes from the start of the stream. */
    uint64_t kept_offset;
    struct lines_position position;
};

enum facet_code lines_open(FILE *file, const char *encoding, struct lines **lines,
                           struct facet_error *err)
{
    iconv_t converter = encoding == NULL ? NULL : iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1) {
        return error_set(err, FACET_INVALID, "unknown encoding '%s'; `iconv -l` lists the names",
                         SHOWN(slice_of(encoding)));
    }
    *lines = memory_zeroed(1, sizeof(**lines));
    (*lines)->stream = stream_open(file);
    (*lines)->converter = converter;
    (*lines)->unit_bytes = encoding != NULL && strncasecmp(encoding, "utf-16", 6) == 0 ? 2 : 1;
    buffer_reserve(&(*lines)->window, CHUNK_BYTES);
    return FACET_OK;
}

void lines_close(struct lines *lines)
{
    if (lines == NULL) {
        return;
    }
    if (lines->converter != NULL) {
        iconv_close(lines->converter);
    }
    stream_close(lines->stream);
    buffer_fini(&lines->raw);
    buffer_fini(&lines->window);
    free(lines);
}

static void drop_front(struct buffer *buffer, size_t size)
{
    if (size > 0) {
        buffer->size -= size;
        memmove(buffer->data, buffer->data + size, buffer->size);
    }
}

/* Returns errno, or 0. A NULL input flushes a character that iconv holds back. */
static int convert(struct lines *lines, char **input, size_t *left)
{
    size_t room = CHUNK_BYTES;
    char *output = buffer_extend(&lines->window, room);
    int problem = iconv(lines->converter, input, left, &output, &room) == (size_t)-1 ? errno : 0;
    lines->window.size -= room;
    return problem;
}

static void decode(struct lines *lines)
{
    char *input = lines->raw.data;
    size_t left = lines->raw.size;
    while (left > 0) {
        int problem = convert(lines, &input, &left);
        if (problem == EINVAL && !lines->ended) {
            break; /* The rest of the character is in the next chunk. */
        }
        if (problem != 0 && problem != E2BIG) {
            /* Never valid in UTF-8, so this line alone is refused. */
            buffer_add_byte(&lines->window, 0xFF);
            size_t step = left < lines->unit_bytes ? left : lines->unit_bytes;
            input += step;
            left -= step;
        }
    }
    drop_front(&lines->raw, lines->raw.size - left);
    if (lines->ended) {
        convert(lines, NULL, NULL);
    }
}

struct stream *lines_stream(const struct lines *lines)
{
    return lines->stream;
}

enum facet_code lines_read_more(struct lines *lines, struct facet_error *err)
{
    if (lines->kept_offset > lines->window_offset) {
        drop_front(&lines->window, lines->kept_offset - lines->window_offset);
        lines->window_offset = lines->kept_offset;
    }
    struct buffer *target = lines->converter == NULL ? &lines->window : &lines->raw;
    size_t before = target->size;
    CHECK(stream_read(lines->stream, target, err));
    lines->ended = target->size == before;
    if (lines->converter != NULL) {
        decode(lines);
    }
    return FACET_OK;
}

static struct facet_slice unread(const struct lines *lines)
{
    return slice_after(buffer_slice(&lines->window), lines->position.offset - lines->window_offset);
}

static enum facet_code check_length(const struct lines *lines, size_t ahead,
                                    struct facet_error *err)
{
    if (lines->position.offset + ahead - lines->kept_offset > MAX_RECORD_BYTES) {
        return error_set(err, FACET_LIMIT,
                         "line %" PRIu64 " is too long; the limit max_record_bytes is %d",
                         lines->position.number + 1, MAX_RECORD_BYTES);
    }
    return FACET_OK;
}

/* In short steps, lest a file with only CR be searched to its end for LF at every line. */
static size_t find_line_end(struct facet_slice text, size_t at)
{
    for (; at < text.size; at += STEP_BYTES) {
        size_t left = text.size - at;
        struct facet_slice step = slice_make(text.data + at, left < STEP_BYTES ? left : STEP_BYTES),
                           after;
        bool found = slice_split(step, '\n', &step, &after);
        if (slice_split(step, '\r', &step, &after) || found) {
            return at + step.size;
        }
    }
    return text.size;
}

enum facet_code lines_next(struct lines *lines, struct line *line, struct facet_error *err)
{
    struct facet_slice rest;
    size_t size = 0;
    for (;;) {
        rest = unread(lines);
        size = find_line_end(rest, size);
        CHECK(check_length(lines, size, err));
        /* One byte further tells CR from CRLF. */
        if (size + 1 < rest.size || (size < rest.size && rest.data[size] == '\n') || lines->ended) {
            break;
        }
        CHECK(lines_read_more(lines, err));
    }
    struct facet_slice ending = slice_after(rest, size);
    ending.size = slice_starts_with(ending, SLICE("\r\n")) ? 2 : ending.size > 0;
    *line = (struct line){.text = slice_make(rest.data, size), .ending = ending};
    if (rest.size > 0) {
        line->number = ++lines->position.number;
        lines->position.offset += size + ending.size;
    }
    /* On any line, since files that are joined each bring their byte order mark. */
    if (slice_starts_with(line->text, SLICE("\xEF\xBB\xBF"))) {
        line->text = slice_after(line->text, 3);
    }
    return FACET_OK;
}

enum facet_code lines_next_byte(struct lines *lines, int *byte, struct facet_error *err)
{
    CHECK(check_length(lines, 0, err));
    while (unread(lines).size == 0 && !lines->ended) {
        CHECK(lines_read_more(lines, err));
    }
    struct facet_slice rest = unread(lines);
    *byte = rest.size > 0 ? (unsigned char)rest.data[0] : EOF;
    lines->position.offset += rest.size > 0;
    lines->position.number += *byte == '\r' || (*byte == '\n' && !lines->after_cr);
    lines->after_cr = *byte == '\r';
    return FACET_OK;
}

struct lines_position lines_tell(const struct lines *lines)
{
    return lines->position;
}

void lines_return(struct lines *lines, struct lines_position position)
{
    lines->position = position;
    lines->after_cr = false;
}

void lines_forget(struct lines *lines)
{
    lines->kept_offset = lines->position.offset;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

struct facet_slice line_trim_start(struct facet_slice text)
{
    while (text.size > 0 && is_blank(text.data[0])) {
        text = slice_after(text, 1);
    }
    return text;
}

struct facet_slice line_trim(struct facet_slice text)
{
    while (text.size > 0 && is_blank(text.data[text.size - 1])) {
        text.size--;
    }
    return line_trim_start(text);
}

enum facet_code line_check_encoding(struct facet_slice text, struct facet_error *err)
{
    size_t valid = text_valid_size(text);
    if (valid == text.size) {
        return FACET_OK;
    }
    struct facet_slice near = slice_after(text, valid);
    near.size = near.size < 16 ? near.size : 16;
    return error_set(err, FACET_INVALID,
                     "invalid bytes at '%s'; name the file's encoding with --encoding, such as "
                     "latin1, gb18030 or utf-16 (the default is utf-8)",
                     SHOWN(near));
}
