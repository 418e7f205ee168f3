#include "base/json_field.h"

#include "base/number.h"

#include <ctype.h>

/* Copies the JSON, with an exponent after each integer past 64 bits. */
static void spell_long_integers_as_floats(struct facet_slice json, struct buffer *out)
{
    bool quoted = false;
    for (size_t start = 0, end = 0; start < json.size; start = end) {
        while (!quoted && end < json.size && json.data[end] != '\0' &&
               strchr("-+.eE0123456789", json.data[end]) != NULL) {
            end++;
        }
        if (end == start) {
            quoted ^= json.data[end] == '"';
            end += json.data[end] == '\\' && end + 1 < json.size ? 2 : 1;
        }
        struct facet_slice token = slice_make(json.data + start, end - start);
        size_t sign = *token.data == '-', digits = 0;
        while (sign + digits < token.size && isdigit((unsigned char)token.data[sign + digits])) {
            digits++;
        }
        buffer_add(out, token);
        if (digits > 0 && sign + digits == token.size && !number_parse_int(token, &(int64_t){0})) {
            buffer_add(out, SLICE("e0"));
        }
    }
}

json_t *json_field_parse(struct facet_slice bytes)
{
    json_error_t error;
    if (bytes.size == 0) {
        return NULL;
    }
    json_t *object = json_loadb(bytes.data, bytes.size, JSON_ALLOW_NUL, &error);
    /* One integer past 64 bits must neither hide nor round the other fields. */
    if (object == NULL && json_error_code(&error) == json_error_numeric_overflow) {
        struct buffer spelt = {0};
        spell_long_integers_as_floats(bytes, &spelt);
        object = json_loadb(spelt.data, spelt.size, JSON_ALLOW_NUL, NULL);
        buffer_fini(&spelt);
    }
    return object;
}

static int add_text(const char *text, size_t size, void *out)
{
    buffer_add(out, slice_make(text, size));
    return 0;
}

bool json_field_of(const json_t *object, struct facet_slice path, struct buffer *out)
{
    const json_t *value = object;
    for (bool more = true; more;) {
        struct facet_slice name;
        more = slice_split(path, '.', &name, &path);
        value = json_object_getn(value, name.data, name.size);
    }
    out->size = 0;
    if (value == NULL || json_is_null(value)) {
        return false;
    }
    if (json_is_string(value)) {
        buffer_add(out, slice_make(json_string_value(value), json_string_length(value)));
    } else if (json_is_integer(value)) {
        buffer_format(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_real(value)) {
        buffer_add(out, slice_of(number_format_float(json_real_value(value)).text));
    } else {
        json_dump_callback(value, add_text, out, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    }
    return true;
}

bool json_field(struct facet_slice bytes, struct facet_slice path, struct buffer *out)
{
    json_t *object = json_field_parse(bytes);
    bool found = json_field_of(object, path, out);
    json_decref(object);
    return found;
}
