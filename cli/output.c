#include "cli/output.h"

#include "base/error.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

/* A stream remembers that it failed, but not why. */
static int write_errno;
static atomic_bool interrupted;

void output_write(struct facet_slice bytes)
{
    if (bytes.size > 0 && fwrite(bytes.data, 1, bytes.size, stdout) < bytes.size) {
        write_errno = errno;
    }
}

static void flush(void)
{
    if (fflush(stdout) != 0) {
        write_errno = errno;
    }
}

enum facet_code output_check(struct facet_error *err)
{
    flush();
    if (ferror(stdout)) {
        return error_set(err, FACET_IO, "cannot write to standard output: %s",
                         strerror(write_errno != 0 ? write_errno : EIO));
    }
    if (atomic_exchange(&interrupted, false)) {
        return error_set(err, FACET_CANCELLED, "interrupted");
    }
    return FACET_OK;
}

bool output_interrupt(void)
{
    return atomic_exchange(&interrupted, true);
}

void output_note(const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);

    struct buffer line = {0};
    text_escape(&line, slice_of(text));
    flush();
    fprintf(stderr, "%s\n", buffer_text(&line));
    buffer_fini(&line);
}

static bool is_escape_at(struct facet_slice text, size_t at)
{
    const char *c = text.data + at;
    return c[0] == '\\' && text.size - at >= 4 && c[1] == 'x' && isxdigit((unsigned char)c[2]) &&
           isxdigit((unsigned char)c[3]);
}

void output_escape(struct buffer *out, struct facet_slice bytes)
{
    size_t done = 0;
    for (size_t at = 0; at < bytes.size; at++) {
        if (is_escape_at(bytes, at)) {
            text_escape(out, slice_make(bytes.data + done, at - done));
            buffer_add(out, SLICE("\\x5C"));
            done = at + 1;
        }
    }
    text_escape(out, slice_after(bytes, done));
}

struct facet_slice output_unescape(struct arena *arena, struct facet_slice text)
{
    char *bytes = arena_alloc(arena, text.size + 1);
    size_t size = 0;
    for (size_t at = 0; at < text.size; at++) {
        if (is_escape_at(text, at)) {
            const char digits[] = {text.data[at + 2], text.data[at + 3], '\0'};
            bytes[size++] = (char)strtol(digits, NULL, 16);
            at += 3;
        } else {
            bytes[size++] = text.data[at];
        }
    }
    return slice_make(bytes, size);
}

size_t output_width(struct facet_slice text)
{
    size_t width = 0;
    while (text.size > 0) {
        utf8proc_int32_t point = 0;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data,
                                                 (utf8proc_ssize_t)text.size, &point);
        width += size > 0 ? (size_t)utf8proc_charwidth(point) : 1;
        text = slice_after(text, size > 0 ? (size_t)size : 1);
    }
    return width;
}
