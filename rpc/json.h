/* JSON to msgpack and back. Bytes that are not UTF-8 travel as {"base64": "..."}. */
#ifndef RPC_JSON_H
#define RPC_JSON_H

#include "rpc/wire.h"

/* Appends the msgpack form of one JSON object. */
enum facet_code http_json_read(struct facet_slice text, struct buffer *packed,
                               struct facet_error *err);

/* Appends an array: the text's own, or one that holds its single value. */
enum facet_code http_json_read_list(struct facet_slice text, struct buffer *packed,
                                    struct facet_error *err);

void http_json_write(struct buffer *out, const msgpack_object *value);

#endif
