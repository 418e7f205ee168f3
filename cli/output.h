/* Standard output for results, and standard error for everything said about them. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "base/arena.h"
#include "base/buffer.h"

/* Writes the bytes as they are. A failure shows in the next check. */
void output_write(struct facet_slice bytes);

/* Flushes, and fails if anything could not be written or an interrupt is waiting. */
enum facet_code output_check(struct facet_error *err);

/* Makes the next check fail with FACET_CANCELLED; true if one was waiting already. Safe in a
 * signal handler. */
bool output_interrupt(void);

/* One escaped line on standard error, after all that standard output has been given. */
void output_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As text_escape, and a backslash that would read as an escape becomes \x5C. So
 * output_unescape gives back exactly the bytes, and other backslashes stay as they are. */
void output_escape(struct buffer *out, struct facet_slice bytes);
struct facet_slice output_unescape(struct arena *arena, struct facet_slice text);

/* How many cells of a terminal escaped text takes. */
size_t output_width(struct facet_slice text);

#endif
