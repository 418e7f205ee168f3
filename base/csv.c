#include "base/csv.h"

#include "base/number.h"
#include "base/short_slice.h"
#include "base/text.h"

#define BREAKS ";\t\r\n"

/* Sixteen characters, which one instruction compares. */
union characters {
    signed char all __attribute__((vector_size(16)));
    uint64_t halves __attribute__((vector_size(16)));
};

static inline bool are_plain(uint64_t some, uint64_t others)
{
    union characters in = {.halves = {some, others}};
    union characters care = {(in.all < ' ') | (in.all == '"') | (in.all == ',') | (in.all == ';') |
                             (in.all == 0x7F)};
    return (care.halves[0] | care.halves[1]) == 0;
}

static inline uint64_t load(const char *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

/* The text is not empty. Its parts overlap or repeat to fill the sixteen. */
static inline bool is_plain(struct facet_slice text)
{
    const char *at = text.data, *end = at + text.size;
    if (text.size < 8) {
        const char few[] = {at[0], at[text.size / 2], end[-1], end[-1]};
        uint64_t word = text.size < 4 ? load(few, 4) << 32 | load(few, 4)
                                      : load(at, 4) << 32 | load(end - 4, 4);
        return are_plain(word, word);
    }
    for (; end - at > 16; at += 16) {
        if (!are_plain(load(at, 8), load(at + 8, 8))) {
            return false;
        }
    }
    return are_plain(load(end - at < 8 ? end - 8 : at, 8), load(end - 8, 8));
}

/* Spreadsheets may trim spaces and quotes first. */
static struct facet_slice trimmed(struct facet_slice text)
{
    while (text.size > 0 && (text.data[0] == ' ' || text.data[0] == '"')) {
        text = slice_after(text, 1);
    }
    return text;
}

bool csv_starts_with_sign(struct facet_slice text)
{
    static const char *const signs[] = {"=", "+", "-", "@", "＝", "＋", "－", "＠"};
    text = trimmed(text);
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (slice_starts_with(text, slice_of(signs[i]))) {
            return true;
        }
    }
    return false;
}

static bool may_be_formula(struct facet_slice text)
{
    return csv_starts_with_sign(text) && !number_parse_float(trimmed(text), &(double){0});
}

/* The place of the first of these characters, or the size. */
static size_t find_any(struct facet_slice text, const char *characters)
{
    size_t at = 0;
    while (at < text.size && (text.data[at] == '\0' || strchr(characters, text.data[at]) == NULL)) {
        at++;
    }
    return at;
}

static void put_escaped(struct buffer *out, struct facet_slice text)
{
    for (bool more = true; more;) {
        struct facet_slice run;
        more = slice_split(text, '"', &run, &text);
        text_escape(out, run);
        buffer_add(out, more ? SLICE("\"\"") : SLICE_EMPTY);
    }
}

/* A spreadsheet that expects another separator ignores the quotes, and starts a cell after each
 * break. So every part between breaks is guarded. */
static void put_guarded(struct buffer *out, struct facet_slice text)
{
    for (;;) {
        struct facet_slice part = slice_make(text.data, find_any(text, BREAKS));
        buffer_add(out, may_be_formula(part) ? SLICE("'") : SLICE_EMPTY);
        put_escaped(out, part);
        if (part.size == text.size) {
            return;
        }
        buffer_add(out, slice_make(text.data + part.size, 1));
        text = slice_after(text, part.size + 1);
    }
}

__attribute__((noinline)) static void put_with_care(struct buffer *out, struct facet_slice text)
{
    bool quoted = text.size == 0 || find_any(text, "\"," BREAKS) < text.size;
    struct facet_slice quote = quoted ? SLICE("\"") : SLICE_EMPTY;
    buffer_add(out, quote);
    put_guarded(out, text);
    buffer_add(out, quote);
}

void csv_put_field(struct buffer *out, struct facet_slice text)
{
    int first = text.size > 0 ? (unsigned char)text.data[0] : 0;
    if (first >= '0' && first != '=' && first != '@' && is_plain(text)) {
        short_slice_copy(buffer_extend(out, text.size), text);
    } else {
        put_with_care(out, text);
    }
}
