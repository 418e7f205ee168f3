#include "rpc/wire_json.h"

#include "base/error.h"
#include "base/text.h"

#include <sodium.h>

static struct facet_slice string_of(const json_t *json)
{
    return slice_make(json_string_value(json), json_string_length(json));
}

static enum facet_code pack_base64(struct buffer *out, struct facet_slice text,
                                   struct facet_error *err)
{
    struct buffer bytes = {0};
    buffer_reserve(&bytes, text.size);
    bool valid =
        sodium_base642bin((unsigned char *)bytes.data, bytes.capacity, text.data, text.size, "\r\n",
                          &bytes.size, NULL, sodium_base64_VARIANT_ORIGINAL) == 0;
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
