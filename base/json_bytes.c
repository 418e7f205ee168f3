#include "base/json_bytes.h"

#include "base/memory.h"

#include <sodium.h>

json_t *json_bytes_new(struct facet_slice bytes)
{
    size_t size = 2 * bytes.size + 1;
    char *hex = memory_zeroed(size, 1);
    json_t *json = json_string(sodium_bin2hex(hex, size, (const void *)bytes.data, bytes.size));
    free(hex);
    return memory_require(json);
}

void json_bytes_read(const json_t *json, struct buffer *out)
{
    size_t size = json_string_length(json) / 2;
    if (size > 0 && sodium_hex2bin((unsigned char *)buffer_extend(out, size), size,
                                   json_string_value(json), 2 * size, NULL, NULL, NULL) != 0) {
        out->size -= size;
    }
}
