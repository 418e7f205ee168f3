#include "base/error.h"

#include "base/slice.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* A cut may fall inside a character, and messages travel as UTF-8. */
static void keep_whole_characters(struct facet_error *err)
{
    err->message[text_valid_size(slice_of(err->message))] = '\0';
}

void error_write(struct facet_error *err, enum facet_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);
    keep_whole_characters(err);
    err->code = code;
}

void error_wrap(struct facet_error *err, const char *format, ...)
{
    struct facet_error inner = *err;
    char context[sizeof(err->message)];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof(context), format, args);
    va_end(args);
    error_write(err, inner.code, "%s: %s", context, inner.message);
}

const char *error_name(enum facet_code code)
{
    static const char *const names[] = {
        "ok",      "invalid",     "not_found", "exists",    "limit",       "conflict",
        "refused", "read_only",   "busy",      "timeout",   "unavailable", "io",
        "corrupt", "unsupported", "denied",    "cancelled", "gone",
    };
    return (size_t)code < COUNT_OF(names) ? names[code] : "unknown";
}

enum facet_code limit_check(const char *what, uint64_t size, const char *name, uint64_t limit,
                            struct facet_error *err)
{
    if (size <= limit) {
        return FACET_OK;
    }
    return error_set(err, FACET_LIMIT, "%s is %" PRIu64 "; the limit %s is %" PRIu64, what, size,
                     name, limit);
}
