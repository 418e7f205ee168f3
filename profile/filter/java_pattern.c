#include "profile/filter/java_pattern.h"

#include "base/error.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    MAX_CLASS_DEPTH = 32
};

struct translation {
    struct facet_slice rest;
    bool nests;   /* A [ in a class opens another, as in Java. */
    bool unicode; /* Java's flag U. */
    bool unclosed, too_deep;
    bool doubtful; /* An operand of && that Java reads otherwise than its manual says. */
};

static bool take(struct translation *in, struct facet_slice start)
{
    bool found = slice_starts_with(in->rest, start);
    in->rest = slice_after(in->rest, found ? start.size : 0);
    return found;
}

static void copy(struct translation *in, size_t size, struct buffer *out)
{
    size = size < in->rest.size ? size : in->rest.size;
    buffer_add(out, slice_make(in->rest.data, size));
    in->rest = slice_after(in->rest, size);
}

/* Up to and including `end`, or else all. */
static size_t size_through(struct facet_slice text, struct facet_slice end)
{
    const char *at = memmem(text.data, text.size, end.data, end.size);
    return at == NULL ? text.size : (size_t)(at - text.data) + end.size;
}

/* Reads \uHHHH; -1 if something else follows. */
static long take_unit(struct translation *in)
{
    char hex[5] = {0};
    if (in->rest.size < 6 || !slice_starts_with(in->rest, SLICE("\\u"))) {
        return -1;
    }
    memcpy(hex, in->rest.data + 2, 4);
    if (strspn(hex, "0123456789abcdefABCDEF") != 4) {
        return -1;
    }
    in->rest = slice_after(in->rest, 6);
    return strtol(hex, NULL, 16);
}

/* Java's names for POSIX's classes, which are of ASCII. Its "Is" before a property adds nothing. */
static void translate_property(struct translation *in, bool in_class, struct buffer *out)
{
    static const char *const posix[] = {"Lower", "Upper",  "ASCII", "Alpha", "Digit",
                                        "Alnum", "Punct",  "Graph", "Print", "Blank",
                                        "Cntrl", "XDigit", "Space"};
    char letter = in->rest.data[1];
    in->rest = slice_after(in->rest, strlen("\\p{"));
    struct facet_slice name, after;
    bool closed = slice_split(in->rest, '}', &name, &after);
    in->rest = after;
    for (size_t i = 0; i < COUNT_OF(posix) && closed; i++) {
        if (slice_is(name, posix[i])) {
            buffer_format(out, "%s[:%s", in_class ? "" : "[", letter == 'P' ? "^" : "");
            for (const char *at = posix[i]; *at != '\0'; at++) {
                buffer_format(out, "%c", tolower(*at));
            }
            buffer_add(out, in_class ? SLICE(":]") : SLICE(":]]"));
            return;
        }
    }
    buffer_format(out, "\\%c{", letter);
    buffer_add(out, slice_after(name, slice_starts_with(name, SLICE("Is")) ? 2 : 0));
    buffer_add(out, closed ? SLICE("}") : SLICE_EMPTY);
}

static bool is_long_octal(struct facet_slice text)
{
    return text.size >= 5 && text.data[1] == '0' && text.data[2] >= '0' && text.data[2] <= '3' &&
           text.data[3] >= '0' && text.data[3] <= '7' && text.data[4] >= '0' && text.data[4] <= '7';
}

static void translate_escape(struct translation *in, bool in_class, struct buffer *out)
{
    long code = take_unit(in);
    if (code >= 0) {
        struct translation ahead = *in;
        long low = code >= 0xD800 && code < 0xDC00 ? take_unit(&ahead) : -1;
        if (low >= 0xDC00 && low < 0xE000) {
            code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
            *in = ahead;
        }
        buffer_format(out, "\\x{%lX}", code);
    } else if (slice_starts_with(in->rest, SLICE("\\p{")) ||
               slice_starts_with(in->rest, SLICE("\\P{"))) {
        translate_property(in, in_class, out);
    } else if (is_long_octal(in->rest)) {
        buffer_format(out, "\\o{%.3s}", in->rest.data + 2);
        in->rest = slice_after(in->rest, 5);
    } else if (slice_starts_with(in->rest, SLICE("\\Q"))) {
        copy(in, size_through(in->rest, SLICE("\\E")), out);
    } else {
        copy(in, slice_starts_with(in->rest, SLICE("\\c")) ? 3 : 2, out);
    }
}

/* Of [:alpha:] or [:^alpha:] at the start; otherwise 0. */
static size_t posix_class_size(struct facet_slice text)
{
    size_t size = slice_starts_with(text, SLICE("[:^")) ? 3 : 2, first = size;
    if (!slice_starts_with(text, SLICE("[:"))) {
        return 0;
    }
    while (size < text.size && islower((unsigned char)text.data[size])) {
        size++;
    }
    return size > first && slice_starts_with(slice_after(text, size), SLICE(":]")) ? size + 2 : 0;
}

/* Characters and ranges, as far as PCRE2 reads them as Java does. A ] that comes `first` is one. */
static void translate_members(struct translation *in, bool first, struct buffer *out)
{
    for (; in->rest.size > 0; first = false) {
        char next = in->rest.data[0];
        size_t posix = posix_class_size(in->rest);
        if ((next == ']' && !first) || (next == '[' && posix == 0 && in->nests) ||
            slice_starts_with(in->rest, SLICE("&&"))) {
            return;
        }
        if (next == '\\') {
            translate_escape(in, true, out);
        } else {
            copy(in, posix > 0 ? posix : 1, out);
        }
    }
}

/* Java ends an operand that follows && early if a & comes right after its leading classes. If other
 * members follow those classes, it binds a later && to the members alone. */
enum operand {
    OPERAND_PLAIN,
    OPERAND_CLASSES,      /* It follows &&, and has nothing but classes so far. */
    OPERAND_THEN_MEMBERS, /* Members have followed those. */
};

/* The members get brackets of their own, where the first must not take on a meaning. */
static void add_alternative(struct buffer *any, struct facet_slice members)
{
    bool special = members.data[0] != '\0' && strchr("^:.=", members.data[0]) != NULL;
    buffer_add(any, special ? SLICE("|[\\") : SLICE("|["));
    buffer_add(any, members);
    buffer_add_byte(any, ']');
}

/* After the [. Each operand of && becomes a lookahead, as [A[B]&&C] does (?=[A]|[B])(?=[C]). */
static void translate_class(struct translation *in, int depth, struct buffer *out)
{
    in->too_deep |= depth > MAX_CLASS_DEPTH;
    bool negated = take(in, SLICE("^")), closed = false;
    struct buffer members = {0}, any = {0}, all = {0};
    translate_members(in, true, &members);
    if (in->rest.size == 0 || in->rest.data[0] == ']' || in->too_deep) {
        in->unclosed |= in->rest.size == 0;
        buffer_add(out, negated ? SLICE("[^") : SLICE("["));
        buffer_add(out, buffer_slice(&members));
        copy(in, in->too_deep ? SIZE_MAX : 1, out);
        buffer_fini(&members);
        return;
    }
    enum operand operand = OPERAND_PLAIN;
    while (!closed && in->rest.size > 0) {
        if (members.size > 0) {
            if (operand == OPERAND_CLASSES) {
                in->doubtful |= members.data[0] == '&';
                operand = any.size > 0 ? OPERAND_THEN_MEMBERS : OPERAND_PLAIN;
            }
            add_alternative(&any, buffer_slice(&members));
            members.size = 0;
        }
        closed = take(in, SLICE("]"));
        bool intersects = !closed && take(in, SLICE("&&"));
        if (closed || intersects) {
            in->doubtful |= (operand == OPERAND_CLASSES && any.size == 0) ||
                            (operand == OPERAND_THEN_MEMBERS && intersects);
            operand = OPERAND_CLASSES;
        }
        if ((closed || intersects) && any.size > 0) {
            buffer_add(&all, SLICE("(?="));
            buffer_add(&all, slice_after(buffer_slice(&any), 1));
            buffer_add_byte(&all, ')');
            any.size = 0;
        } else if (!closed && in->nests && posix_class_size(in->rest) == 0 &&
                   take(in, SLICE("["))) {
            buffer_add_byte(&any, '|');
            translate_class(in, depth + 1, &any);
        }
        if (!closed) {
            translate_members(in, false, &members);
        }
    }
    in->unclosed |= !closed;
    buffer_add(out, negated ? SLICE("(?:(?!") : SLICE("(?:(?:"));
    buffer_add(out, buffer_slice(&all));
    buffer_add(out, closed && all.size > 0 ? SLICE(")(?s:.))") : SLICE("["));
    buffer_fini(&members);
    buffer_fini(&any);
    buffer_fini(&all);
}

/* After "(?". To PCRE2, U means "ungreedy", and it folds the case of all letters without a u. */
static void translate_flags(struct translation *in, struct buffer *out)
{
    size_t size = 0;
    while (size < in->rest.size && in->rest.data[size] != '\0' &&
           strchr("imsuxU", in->rest.data[size]) != NULL) {
        size++;
    }
    for (size_t i = 0; i < size; i++) {
        char flag = in->rest.data[i];
        in->unicode |= flag == 'U';
        buffer_add(out, slice_make(&flag, flag != 'U' && flag != 'u'));
    }
    in->rest = slice_after(in->rest, size);
}

static void translate(struct translation *in, struct buffer *out)
{
    while (in->rest.size > 0) {
        if (in->rest.data[0] == '\\') {
            translate_escape(in, false, out);
        } else if (take(in, SLICE("["))) {
            translate_class(in, 1, out);
        } else if (take(in, SLICE("(?"))) {
            buffer_add(out, SLICE("(?"));
            translate_flags(in, out);
        } else {
            copy(in, 1, out);
        }
    }
}

enum facet_code java_pattern_translate(struct facet_slice pattern, struct buffer *out,
                                       struct facet_error *err)
{
    struct translation in = {pattern, .nests = true};
    struct buffer text = {0};
    translate(&in, &text);
    if (in.unclosed && !in.too_deep) { /* Not Java's, but perhaps PCRE2's, as [^[] is. */
        in = (struct translation){pattern, .nests = false};
        text.size = 0;
        translate(&in, &text);
    }
    buffer_format(out, "%s", in.unicode ? "(*UCP)" : "");
    buffer_add(out, buffer_slice(&text));
    buffer_fini(&text);
    if (in.doubtful) {
        return error_set(err, FACET_INVALID,
                         "bad pattern (an operand of && is empty or ambiguous; put each in "
                         "brackets of its own, as in [A&&[[B]C]&&D], and write a plain & as \\&)");
    }
    return in.too_deep ? error_set(err, FACET_INVALID,
                                   "bad pattern (classes nest more than %d deep)", MAX_CLASS_DEPTH)
                       : FACET_OK;
}
