/* Ruby's strings: single quotes know only \\ and \', double quotes also \n, \xHH, \u and more. */
#ifndef CLI_SHELL_QUOTING_H
#define CLI_SHELL_QUOTING_H

#include "base/arena.h"
#include "base/buffer.h"

/* The size of the string that `text` starts with, quotes included; 0 if it is not closed. */
size_t quoted_size(struct facet_slice text);

/* Decodes a whole string. On failure *fault is the offset of the bad escape within it. */
enum facet_code quoted_read(struct facet_slice quoted, struct arena *arena,
                            struct facet_slice *bytes, size_t *fault, struct facet_error *err);

/* Writes a string that reads back as `bytes` and is safe to print. */
void quoted_write(struct buffer *out, struct facet_slice bytes);

#endif
