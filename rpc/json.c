#include "rpc/json.h"

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "profile/limits.h"
#include "rpc/wire_json.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <sodium.h>

#define BASE64 sodium_base64_VARIANT_ORIGINAL

/* Jansson spends some hundred bytes on each item, so they are counted before it sees them. */
static enum facet_code check_item_count(struct facet_slice text, struct facet_error *err)
{
    uint64_t items = 0;
    bool quoted = false;
    for (size_t i = 0; i < text.size; i++) {
        char next = text.data[i];
        if (next == '"') {
            quoted = !quoted;
        } else if (quoted) {
            i += next == '\\';
        } else {
            items += next == ',' || next == ':' || next == '[';
        }
    }
    return limit_check("the body's count of items", items, "max_message_items", MAX_MESSAGE_ITEMS,
                       err);
}

static enum facet_code read_body(struct facet_slice text, bool as_list, struct buffer *packed,
                                 struct facet_error *err)
{
    struct facet_slice mark = SLICE("\xEF\xBB\xBF"); /* As editors on Windows save a file. */
    text = slice_after(text, slice_starts_with(text, mark) ? mark.size : 0);
    CHECK(check_item_count(text, err));
    json_error_t fault;
    json_t *json = json_loadb(text.data, text.size,
                              JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (json == NULL) {
        return error_set(err, FACET_INVALID, "the body is not JSON: line %d, column %d: %s",
                         fault.line, fault.column, SHOWN(slice_of(fault.text)));
    }
    enum facet_code rc = FACET_OK;
    if (as_list && !json_is_array(json)) {
        wire_array(packed, 1);
    }
    if (as_list || json_is_object(json)) {
        rc = wire_json(packed, json, err);
    } else {
        rc = error_set(err, FACET_INVALID, "the body must be a JSON object");
    }
    json_decref(json);
    return rc;
}

enum facet_code http_json_read(struct facet_slice text, struct buffer *packed,
                               struct facet_error *err)
{
    return read_body(text, false, packed, err);
}

enum facet_code http_json_read_list(struct facet_slice text, struct buffer *packed,
                                    struct facet_error *err)
{
    return read_body(text, true, packed, err);
}

/* Results are written directly: a tree of a page's cells would cost more than reading them did. */

static void write_string(struct buffer *out, struct facet_slice text)
{
    buffer_add_byte(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        unsigned char next = (unsigned char)text.data[i];
        if (next < ' ' || next == 0x7F) {
            buffer_format(out, "\\u%04x", next);
            continue;
        }
        if (next == '"' || next == '\\') {
            buffer_add_byte(out, '\\');
        }
        buffer_add_byte(out, next);
    }
    buffer_add_byte(out, '"');
}

static void write_bytes(struct buffer *out, struct facet_slice bytes)
{
    if (text_is_utf8(bytes)) {
        write_string(out, bytes);
        return;
    }
    buffer_add(out, SLICE("{\"base64\":\""));
    size_t size = sodium_base64_encoded_len(bytes.size, BASE64);
    sodium_bin2base64(buffer_extend(out, size), size, (const unsigned char *)bytes.data, bytes.size,
                      BASE64);
    out->size--; /* Its terminator. */
    buffer_add(out, SLICE("\"}"));
}

static void write_map(struct buffer *out, msgpack_object_map map)
{
    buffer_add_byte(out, '{');
    for (size_t i = 0; i < map.size; i++) {
        buffer_add(out, i > 0 ? SLICE(",") : SLICE_EMPTY);
        struct facet_slice key = wire_as_bytes(&map.ptr[i].key);
        write_string(out, slice_make(key.data, text_valid_size(key)));
        buffer_add_byte(out, ':');
        http_json_write(out, &map.ptr[i].val);
    }
    buffer_add_byte(out, '}');
}

void http_json_write(struct buffer *out, const msgpack_object *value)
{
    switch (value->type) {
    case MSGPACK_OBJECT_MAP:
        write_map(out, value->via.map);
        break;
    case MSGPACK_OBJECT_ARRAY:
        buffer_add_byte(out, '[');
        for (size_t i = 0; i < value->via.array.size; i++) {
            buffer_add(out, i > 0 ? SLICE(",") : SLICE_EMPTY);
            http_json_write(out, &value->via.array.ptr[i]);
        }
        buffer_add_byte(out, ']');
        break;
    case MSGPACK_OBJECT_STR:
    case MSGPACK_OBJECT_BIN:
        write_bytes(out, wire_as_bytes(value));
        break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        buffer_format(out, "%" PRIu64, value->via.u64);
        break;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        buffer_format(out, "%" PRId64, value->via.i64);
        break;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        buffer_format(out, "%s",
                      isfinite(value->via.f64) ? number_format_float(value->via.f64).text : "null");
        break;
    case MSGPACK_OBJECT_BOOLEAN:
        buffer_add(out, value->via.boolean ? SLICE("true") : SLICE("false"));
        break;
    default:
        buffer_add(out, SLICE("null"));
    }
}
