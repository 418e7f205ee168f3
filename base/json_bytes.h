/* Any bytes in an attachment's config, whose strings must be UTF-8: they go in as hexadecimal. */
#ifndef BASE_JSON_BYTES_H
#define BASE_JSON_BYTES_H

#include "base/buffer.h"

#include <jansson.h>

json_t *json_bytes_new(struct facet_slice bytes);

/* Adds the bytes to `out`; none for NULL or anything that json_bytes_new did not make. */
void json_bytes_read(const json_t *json, struct buffer *out);

#endif
