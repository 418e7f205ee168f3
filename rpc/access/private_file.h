/* Small files that decide who gets in: tokens, keys and certificates. */
#ifndef RPC_ACCESS_PRIVATE_FILE_H
#define RPC_ACCESS_PRIVATE_FILE_H

#include "base/buffer.h"

enum {
    MAX_PRIVATE_FILE_BYTES = 16 * 1024 * 1024
};

/* Refuses a file that every user may write to. */
enum facet_code private_file_read(const char *path, struct buffer *content,
                                  struct facet_error *err);

/* Durably replaces the content by what `change` makes of it, one process at a time. A missing file
 * counts as empty and is made for its owner alone; one that exists keeps its owner and mode. */
enum facet_code private_file_update(const char *path,
                                    enum facet_code (*change)(void *context, struct facet_slice old,
                                                              struct buffer *content,
                                                              struct facet_error *err),
                                    void *context, struct facet_error *err);

#endif
