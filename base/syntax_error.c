#include "base/syntax_error.h"

#include "base/error.h"
#include "base/text.h"

enum {
    CONTEXT_BYTES = 30
};

static bool is_inside_character(struct facet_slice text, size_t at)
{
    return at < text.size && ((unsigned char)text.data[at] & 0xC0) == 0x80;
}

void error_point_at(struct facet_error *err, const char *what, struct facet_slice text, size_t at)
{
    size_t character = 1;
    for (size_t i = 0; i < at; i++) {
        character += !is_inside_character(text, i);
    }
    size_t from = at > CONTEXT_BYTES ? at - CONTEXT_BYTES : 0;
    size_t to = text.size - at > CONTEXT_BYTES ? at + CONTEXT_BYTES : text.size;
    while (from < at && is_inside_character(text, from)) {
        from++;
    }
    while (to > at && is_inside_character(text, to)) {
        to--;
    }
    struct facet_error cause = *err;
    error_write(err, cause.code, "%s at character %zu: %s: %s%s<here>%s%s", what, character,
                cause.message, from > 0 ? "..." : "",
                SHOWN(slice_make(text.data + from, at - from)),
                SHOWN(slice_make(text.data + at, to - at)), to < text.size ? "..." : "");
}
