#include "cli/shell/quoting.h"

#include "base/error.h"
#include "base/text.h"

#include <ctype.h>
#include <utf8proc.h>

size_t quoted_size(struct facet_slice text)
{
    for (size_t at = 1; at < text.size; at += text.data[at] == '\\' ? 2 : 1) {
        if (text.data[at] == text.data[0]) {
            return at + 1;
        }
    }
    return 0;
}

/* No escape is shorter than what it stands for, so `to` never runs out of room. The closing quote
 * ends every run of digits. */
struct decoding {
    const char *from;
    char *to;
};

static size_t read_digits(struct decoding *string, int base, size_t most, int32_t *value)
{
    size_t count = 0;
    for (*value = 0; count < most && isxdigit((unsigned char)*string->from); count++) {
        int letter = tolower((unsigned char)*string->from);
        int digit = isdigit(letter) ? letter - '0' : letter - 'a' + 10;
        if (digit >= base) {
            break;
        }
        *value = *value * base + digit;
        string->from++;
    }
    return count;
}

static bool read_code_point(struct decoding *string)
{
    bool braced = *string->from == '{';
    string->from += braced;
    int32_t point = 0;
    size_t digits = read_digits(string, 16, braced ? 6 : 4, &point);
    if ((braced ? digits == 0 || *string->from++ != '}' : digits != 4) ||
        !utf8proc_codepoint_valid(point)) {
        return false;
    }
    string->to += utf8proc_encode_char(point, (utf8proc_uint8_t *)string->to);
    return true;
}

/* Reads what follows a backslash in double quotes. */
static enum facet_code read_escape(struct decoding *string, struct facet_error *err)
{
    static const char letters[] = "abefnrstv", meanings[] = "\a\b\033\f\n\r \t\v";
    int32_t byte = 0;
    if (read_digits(string, 8, 3, &byte) > 0) {
        *string->to++ = (char)byte;
        return FACET_OK;
    }
    char letter = *string->from++;
    const char *known = memchr(letters, letter, sizeof(letters) - 1);
    if (letter == 'x') {
        if (read_digits(string, 16, 2, &byte) == 0) {
            return error_set(err, FACET_INVALID, "\\x needs hexadecimal digits, as in \\x1F");
        }
        *string->to++ = (char)byte;
    } else if (letter == 'u') {
        if (!read_code_point(string)) {
            return error_set(err, FACET_INVALID, "\\u needs a code point, as in \\u4E2D");
        }
    } else if (letter == 'c' || letter == 'C' || letter == 'M') {
        return error_set(err, FACET_UNSUPPORTED, "write Ruby's \\%c escape as \\xHH", letter);
    } else if (known != NULL) {
        *string->to++ = meanings[known - letters];
    } else if (letter != '\n') {
        *string->to++ = letter;
    }
    return FACET_OK;
}

enum facet_code quoted_read(struct facet_slice quoted, struct arena *arena,
                            struct facet_slice *bytes, size_t *fault, struct facet_error *err)
{
    const bool doubled = quoted.data[0] == '"';
    const char *end = quoted.data + quoted.size - 1;
    char *start = arena_alloc(arena, quoted.size);
    struct decoding string = {quoted.data + 1, start};
    while (string.from < end) {
        *fault = (size_t)(string.from - quoted.data);
        char byte = *string.from++, next = *string.from;
        if (doubled && byte == '#' && next == '{') {
            return error_set(err, FACET_UNSUPPORTED,
                             "the shell does not run Ruby code; write \\#{ for these characters");
        }
        if (doubled && byte == '\\') {
            CHECK(read_escape(&string, err));
        } else if (byte == '\\' && (next == '\\' || next == '\'')) {
            *string.to++ = *string.from++;
        } else if (byte != '\r' || next != '\n') { /* As in Ruby, a CRLF line end reads as LF. */
            *string.to++ = byte;
        }
    }
    *bytes = slice_make(start, (size_t)(string.to - start));
    return FACET_OK;
}

static void add_backslashed(struct buffer *out, struct facet_slice bytes, const char *special)
{
    for (size_t i = 0; i < bytes.size; i++) {
        if (bytes.data[i] != '\0' && strchr(special, bytes.data[i]) != NULL) {
            buffer_add_byte(out, '\\');
        }
        buffer_add_byte(out, (unsigned char)bytes.data[i]);
    }
}

void quoted_write(struct buffer *out, struct facet_slice bytes)
{
    struct buffer body = {0};
    text_escape(&body, bytes);
    bool printable = body.size == bytes.size;
    body.size = 0;
    add_backslashed(&body, bytes, printable ? "\\'" : "\\\"#");
    buffer_add_byte(out, printable ? '\'' : '"');
    text_escape(out, buffer_slice(&body));
    buffer_add_byte(out, printable ? '\'' : '"');
    buffer_fini(&body);
}
