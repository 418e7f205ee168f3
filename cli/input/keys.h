/* A file of row keys, one a line, as `facet find` prints them. */
#ifndef CLI_INPUT_KEYS_H
#define CLI_INPUT_KEYS_H

#include "cli/command.h"

struct keys {
    struct facet_slice *items;
    size_t count;
};

/* Adds the file's keys, or with "-" those of standard input, in the command's arena and --encoding.
 * Keys past `most` in all are refused as too many for one erasure. */
enum facet_code keys_read(struct cli *cli, const char *path, size_t most, struct keys *keys,
                          struct facet_error *err);

#endif
