#include "base/thrift/thrift.h"

size_t thrift_fixed_size(enum thrift_type type)
{
    switch (type) {
    case THRIFT_BOOL:
    case THRIFT_BYTE:
        return 1;
    case THRIFT_I16:
        return 2;
    case THRIFT_I32:
        return 4;
    case THRIFT_I64:
    case THRIFT_DOUBLE:
        return 8;
    default:
        return 0;
    }
}

static void store(char *at, size_t size, uint64_t value)
{
    for (; size > 0; value >>= 8) {
        at[--size] = (char)(value & 0xFF);
    }
}

void thrift_number(struct buffer *out, enum thrift_type type, int64_t value)
{
    size_t size = thrift_fixed_size(type);
    store(buffer_extend(out, size), size, (uint64_t)value);
}

void thrift_string(struct buffer *out, struct facet_slice bytes)
{
    thrift_number(out, THRIFT_I32, (int64_t)bytes.size);
    buffer_add(out, bytes);
}

struct buffer *thrift_field(struct buffer *out, int id, enum thrift_type type)
{
    buffer_add_byte(out, type);
    thrift_number(out, THRIFT_I16, id);
    return out;
}

void thrift_end_struct(struct buffer *out)
{
    buffer_add_byte(out, THRIFT_NONE);
}

void thrift_number_field(struct buffer *out, int id, enum thrift_type type, int64_t value)
{
    thrift_number(thrift_field(out, id, type), type, value);
}

void thrift_string_field(struct buffer *out, int id, struct facet_slice bytes)
{
    thrift_string(thrift_field(out, id, THRIFT_STRING), bytes);
}

struct thrift_list thrift_open_list(struct buffer *out, enum thrift_type items)
{
    buffer_add_byte(out, items);
    struct thrift_list list = {.out = out, .count_at = out->size};
    thrift_number(out, THRIFT_I32, 0);
    return list;
}

struct thrift_list thrift_open_map(struct buffer *out, enum thrift_type keys,
                                   enum thrift_type values)
{
    buffer_add_byte(out, keys);
    return thrift_open_list(out, values);
}

struct buffer *thrift_item(struct thrift_list *list)
{
    store(list->out->data + list->count_at, 4, ++list->count);
    return list->out;
}

void thrift_begin_message(struct buffer *out, const struct thrift_header *header)
{
    out->size = 0;
    if (header->framed) {
        thrift_number(out, THRIFT_I32, 0);
    }
    buffer_add(out, SLICE("\x80\x01\x00"));
    buffer_add_byte(out, header->kind);
    thrift_string(out, header->name);
    thrift_number(out, THRIFT_I32, header->sequence);
}

void thrift_end_message(struct buffer *out, const struct thrift_header *header)
{
    thrift_end_struct(out);
    if (header->framed) {
        store(out->data, 4, out->size - 4);
    }
}
