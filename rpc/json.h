/* JSON to msgpack and back. Apart from wire.h, because libfacet does not link Jansson. */
#ifndef RPC_JSON_H
#define RPC_JSON_H

#include "rpc/wire/wire.h"

#include <jansson.h>

/* An object {"base64": TEXT} becomes the bytes that it spells. Only bad base64 fails. */
enum facet_code wire_json(struct buffer *out, json_t *json, struct facet_error *err);

/* The same for a request's body, which must be an object. With `as_list` it becomes an array: its
 * own, or one that holds its single value. */
enum facet_code wire_json_read(struct facet_slice text, bool as_list, struct buffer *packed,
                               struct facet_error *err);

/* As HTTP answers: bytes that are not UTF-8 become {"base64": TEXT}. */
void wire_json_write(struct buffer *out, const msgpack_object *value);

/* A string, which ends before any bytes that are not UTF-8. */
void wire_json_text(struct buffer *out, struct facet_slice text);

/* As commands print JSON Lines: a member whose bytes are not UTF-8 is called NAME_base64. */
void wire_json_write_line(struct buffer *out, const msgpack_object *map);

/* One such member. Without `as_text` it is in base64 whatever its bytes are. */
void wire_json_member(struct buffer *out, struct facet_slice name, struct facet_slice bytes,
                      bool as_text);

#endif
