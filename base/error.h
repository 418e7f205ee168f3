/* Reporting failures: a code for programs, and a message that gains context on its way up. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "facet_types.h"

/* Needs a local `rc` and an `out:` label. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        rc = (call);                                                                               \
        if (rc != FACET_OK) {                                                                      \
            goto out;                                                                              \
        }                                                                                          \
    } while (0)

/* For functions with nothing to release. */
#define CHECK(call)                                                                                \
    do {                                                                                           \
        enum facet_code checked = (call);                                                          \
        if (checked != FACET_OK) {                                                                 \
            return checked;                                                                        \
        }                                                                                          \
    } while (0)

/* Fills `err` and yields the code. A macro, so that static analysis sees which code. */
#define error_set(err, code, ...) (error_write((err), (code), __VA_ARGS__), (enum facet_code)(code))

void error_write(struct facet_error *err, enum facet_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "context: " before the message. */
void error_wrap(struct facet_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* FACET_LIMIT, "WHAT is SIZE; the limit NAME is LIMIT", if `size` is past `limit`. */
enum facet_code limit_check(const char *what, uint64_t size, const char *name, uint64_t limit,
                            struct facet_error *err);

/* Whether a write that failed with this code may have been applied. After any other, it was not. */
static inline bool error_leaves_doubt(enum facet_code code)
{
    return code == FACET_TIMEOUT || code == FACET_UNAVAILABLE || code == FACET_IO;
}

/* The code's name on the wire, such as "not_found". */
const char *error_name(enum facet_code code);

#endif
