#include "rpc/json.h"

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "profile/limits.h"

#include <inttypes.h>
#include <math.h>
#include <sodium.h>

#define BASE64 sodium_base64_VARIANT_ORIGINAL

static struct facet_slice string_of(const json_t *json)
{
    return slice_make(json_string_value(json), json_string_length(json));
}

static enum facet_code pack_base64(struct buffer *out, struct facet_slice text,
                                   struct facet_error *err)
{
    struct buffer bytes = {0};
    buffer_reserve(&bytes, text.size);
    bool valid = sodium_base642bin((unsigned char *)bytes.data, bytes.capacity, text.data,
                                   text.size, "\r\n", &bytes.size, NULL, BASE64) == 0;
    wire_bytes(out, buffer_slice(&bytes));
    buffer_fini(&bytes);
    return valid ? FACET_OK : error_set(err, FACET_INVALID, "'%s' is not base64", SHOWN(text));
}

enum facet_code wire_json(struct buffer *out, json_t *json, struct facet_error *err)
{
    const json_t *base64 = json_object_size(json) == 1 ? json_object_get(json, "base64") : NULL;
    if (json_is_string(base64)) {
        return pack_base64(out, string_of(base64), err);
    }
    switch (json_typeof(json)) {
    case JSON_OBJECT:
        wire_map(out, json_object_size(json));
        for (void *at = json_object_iter(json); at != NULL; at = json_object_iter_next(json, at)) {
            wire_text(out, json_object_iter_key(at));
            CHECK(wire_json(out, json_object_iter_value(at), err));
        }
        break;
    case JSON_ARRAY:
        wire_array(out, json_array_size(json));
        for (size_t i = 0; i < json_array_size(json); i++) {
            CHECK(wire_json(out, json_array_get(json, i), err));
        }
        break;
    case JSON_STRING:
        wire_string(out, string_of(json));
        break;
    case JSON_INTEGER:
        wire_int(out, json_integer_value(json));
        break;
    case JSON_REAL:
        wire_float(out, json_real_value(json));
        break;
    case JSON_NULL:
        wire_nil(out);
        break;
    default:
        wire_bool(out, json_is_true(json));
    }
    return FACET_OK;
}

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

enum facet_code wire_json_read(struct facet_slice text, bool as_list, struct buffer *packed,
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

/* Results are written directly: a tree of a page's cells would cost more than reading them did. */

enum dialect {
    HTTP,
    LINES,
};

static void write_control(struct buffer *out, unsigned char control, enum dialect dialect)
{
    static const char letters[0x80] = {
        ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    if (dialect == HTTP) {
        buffer_format(out, "\\u%04x", control);
    } else if (letters[control] != '\0') {
        buffer_format(out, "\\%c", letters[control]);
    } else {
        buffer_format(out, "\\u%04X", control);
    }
}

static void write_string(struct buffer *out, struct facet_slice text, enum dialect dialect)
{
    buffer_add_byte(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        unsigned char next = (unsigned char)text.data[i];
        if (next < ' ' || (next == 0x7F && dialect == HTTP)) {
            write_control(out, next, dialect);
            continue;
        }
        if (next == '"' || next == '\\') {
            buffer_add_byte(out, '\\');
        }
        buffer_add_byte(out, next);
    }
    buffer_add_byte(out, '"');
}

static void write_base64(struct buffer *out, struct facet_slice bytes)
{
    buffer_add_byte(out, '"');
    size_t size = sodium_base64_encoded_len(bytes.size, BASE64);
    sodium_bin2base64(buffer_extend(out, size), size, (const unsigned char *)bytes.data, bytes.size,
                      BASE64);
    out->data[out->size - 1] = '"'; /* In place of its terminator. */
}

void wire_json_text(struct buffer *out, struct facet_slice text)
{
    write_string(out, slice_make(text.data, text_valid_size(text)), HTTP);
}

void wire_json_member(struct buffer *out, struct facet_slice name, struct facet_slice bytes,
                      bool as_text)
{
    as_text = as_text && text_is_utf8(bytes);
    wire_json_text(out, name);
    out->size--; /* The closing quote. */
    buffer_add(out, as_text ? SLICE("\":") : SLICE("_base64\":"));
    if (as_text) {
        write_string(out, bytes, LINES);
    } else {
        write_base64(out, bytes);
    }
}

static void write_value(struct buffer *out, const msgpack_object *value, enum dialect dialect);

static void write_map(struct buffer *out, msgpack_object_map map, enum dialect dialect)
{
    buffer_add_byte(out, '{');
    for (size_t i = 0; i < map.size; i++) {
        buffer_add(out, i > 0 ? SLICE(",") : SLICE_EMPTY);
        struct facet_slice name = wire_as_bytes(&map.ptr[i].key);
        if (dialect == LINES && wire_is_bytes(&map.ptr[i].val)) {
            wire_json_member(out, name, wire_as_bytes(&map.ptr[i].val), true);
            continue;
        }
        wire_json_text(out, name);
        buffer_add_byte(out, ':');
        write_value(out, &map.ptr[i].val, dialect);
    }
    buffer_add_byte(out, '}');
}

static void write_value(struct buffer *out, const msgpack_object *value, enum dialect dialect)
{
    switch (value->type) {
    case MSGPACK_OBJECT_MAP:
        write_map(out, value->via.map, dialect);
        break;
    case MSGPACK_OBJECT_ARRAY:
        buffer_add_byte(out, '[');
        for (size_t i = 0; i < value->via.array.size; i++) {
            buffer_add(out, i > 0 ? SLICE(",") : SLICE_EMPTY);
            write_value(out, &value->via.array.ptr[i], dialect);
        }
        buffer_add_byte(out, ']');
        break;
    case MSGPACK_OBJECT_STR:
    case MSGPACK_OBJECT_BIN:
        if (text_is_utf8(wire_as_bytes(value))) {
            write_string(out, wire_as_bytes(value), dialect);
            break;
        }
        buffer_add(out, SLICE("{\"base64\":"));
        write_base64(out, wire_as_bytes(value));
        buffer_add_byte(out, '}');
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

void wire_json_write(struct buffer *out, const msgpack_object *value)
{
    write_value(out, value, HTTP);
}

void wire_json_write_line(struct buffer *out, const msgpack_object *map)
{
    write_value(out, map, LINES);
}
