#include "base/error.h"
#include "base/thrift/thrift.h"

enum {
    BINARY_MARK = 0x80,
    COMPACT_MARK = 0x82,
    VERSION_1 = 0x8001,
};

struct reader {
    const struct thrift_source *source;
    size_t at;
    size_t frame_end; /* 0 without a frame. */
    struct facet_error *err;
};

static uint64_t load(const char *at, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) {
        value = value << 8 | (unsigned char)at[i];
    }
    return value;
}

static enum facet_code check_room(const struct reader *in, uint64_t size)
{
    if (in->frame_end != 0 && in->at + size > in->frame_end) {
        return error_set(in->err, FACET_INVALID, "the message is longer than its frame");
    }
    return limit_check("the least size of the message", in->at + size, in->source->max_bytes_name,
                       in->source->max_bytes, in->err);
}

static enum facet_code pass(struct reader *in, uint64_t size)
{
    const struct thrift_source *source = in->source;
    CHECK(check_room(in, size));
    in->at += size;
    while (source->bytes->size < in->at) {
        if (source->fill == NULL) {
            return error_set(in->err, FACET_INVALID, "the message is cut short");
        }
        CHECK(source->fill(source->context, in->err));
    }
    return FACET_OK;
}

static enum facet_code read_unsigned(struct reader *in, size_t size, uint64_t *value)
{
    CHECK(pass(in, size));
    *value = load(in->source->bytes->data + in->at - size, size);
    return FACET_OK;
}

static enum facet_code pass_value(struct reader *in, uint64_t type, unsigned depth);

static enum facet_code pass_fields(struct reader *in, unsigned depth)
{
    for (;;) {
        uint64_t type = 0;
        CHECK(read_unsigned(in, 1, &type));
        if (type == THRIFT_NONE) {
            return FACET_OK;
        }
        CHECK(pass(in, 2));
        CHECK(pass_value(in, type, depth));
    }
}

static enum facet_code pass_items(struct reader *in, size_t type_count, unsigned depth)
{
    uint64_t types[2] = {0}, count = 0;
    for (size_t i = 0; i < type_count; i++) {
        CHECK(read_unsigned(in, 1, &types[i]));
    }
    CHECK(read_unsigned(in, 4, &count));
    CHECK(check_room(in, count * type_count)); /* No item is smaller than a byte. */
    for (uint64_t i = 0; i < count * type_count; i++) {
        CHECK(pass_value(in, types[i % type_count], depth));
    }
    return FACET_OK;
}

static enum facet_code pass_value(struct reader *in, uint64_t type, unsigned depth)
{
    uint64_t size = thrift_fixed_size((enum thrift_type)type);
    if (type == THRIFT_STRING) {
        CHECK(read_unsigned(in, 4, &size));
        return pass(in, size);
    }
    if (size > 0) {
        return pass(in, size);
    }
    if (type < THRIFT_STRUCT || type > THRIFT_LIST) {
        return error_set(in->err, FACET_INVALID, "%u is no Thrift type", (unsigned)type);
    }
    CHECK(limit_check("the nesting", depth + 1, "max_nesting", MAX_THRIFT_NESTING, in->err));
    return type == THRIFT_STRUCT ? pass_fields(in, depth + 1)
                                 : pass_items(in, type == THRIFT_MAP ? 2 : 1, depth + 1);
}

/* A message starts with its top bit set, and a frame's size does not. */
static enum facet_code read_version(struct reader *in, struct thrift_message *message,
                                    uint64_t *frame_size)
{
    uint64_t word = 0;
    CHECK(read_unsigned(in, 4, &word));
    message->header.framed = word >> 24 < BINARY_MARK;
    if (message->header.framed) {
        *frame_size = word;
        CHECK(read_unsigned(in, 4, &word));
    }
    message->compact = word >> 24 == COMPACT_MARK;
    if (word >> 16 != VERSION_1) {
        return error_set(in->err, FACET_UNSUPPORTED,
                         "%s; use Thrift's binary protocol, buffered or framed",
                         message->compact ? "the compact protocol is not supported"
                                          : "this is not the start of a message");
    }
    message->header.kind = (enum thrift_kind)(word & 0xFF);
    return FACET_OK;
}

enum facet_code thrift_read_message(const struct thrift_source *source,
                                    struct thrift_message *message, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    struct reader in = {.source = source, .err = err};
    uint64_t frame_size = 0, sequence = 0;
    *message = (struct thrift_message){0};
    CHECK(read_version(&in, message, &frame_size));
    size_t name_at = in.at + 4;
    CHECK(pass_value(&in, THRIFT_STRING, 0));
    size_t name_size = in.at - name_at;
    TRY(read_unsigned(&in, 4, &sequence));
    message->header.sequence = (int32_t)sequence;

    /* The frame is judged only now, so that a refusal can name the call that it answers. */
    if (message->header.framed) {
        TRY(limit_check("the size of the frame", frame_size + 4, source->max_bytes_name,
                        source->max_bytes, err));
        in.frame_end = frame_size + 4;
    }
    size_t body_at = in.at;
    TRY(pass_value(&in, THRIFT_STRUCT, 0));
    if (in.at < in.frame_end) {
        TRY(error_set(err, FACET_INVALID, "the message is shorter than its frame"));
    }
    message->body = (struct thrift_value){
        THRIFT_STRUCT, slice_make(source->bytes->data + body_at, in.at - body_at)};
    message->size = in.at;
out:
    message->header.name = slice_make(source->bytes->data + name_at, name_size);
    return rc;
}

int64_t thrift_as_number(struct thrift_value value)
{
    size_t size = value.type == THRIFT_DOUBLE ? 0 : thrift_fixed_size(value.type);
    if (size == 0) {
        return 0;
    }
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((load(value.encoded.data, size) ^ sign) - sign);
}

struct facet_slice thrift_as_string(struct thrift_value value)
{
    return value.type == THRIFT_STRING ? slice_after(value.encoded, 4) : SLICE_EMPTY;
}

struct thrift_walk thrift_walk(struct thrift_value container)
{
    if (container.type < THRIFT_MAP) {
        return (struct thrift_walk){container.encoded,
                                    .in_struct = container.type == THRIFT_STRUCT};
    }
    const char *head = container.encoded.data;
    size_t type_count = container.type == THRIFT_MAP ? 2 : 1;
    return (struct thrift_walk){
        .rest = slice_after(container.encoded, type_count + 4),
        .types = {(enum thrift_type)load(head, 1),
                  (enum thrift_type)load(head + type_count - 1, 1)},
        .left = load(head + type_count, 4) * type_count,
    };
}

/* The size of the value that `bytes`, which have been checked, start with. */
static size_t measure(struct facet_slice bytes, enum thrift_type type)
{
    size_t size = thrift_fixed_size(type);
    if (size > 0 || type == THRIFT_STRING) {
        return size > 0 ? size : 4 + load(bytes.data, 4);
    }
    struct thrift_walk walk = thrift_walk((struct thrift_value){type, bytes});
    for (struct thrift_value part; thrift_next(&walk, &part);) {
    }
    return bytes.size - walk.rest.size + (type == THRIFT_STRUCT);
}

bool thrift_next(struct thrift_walk *walk, struct thrift_value *value)
{
    enum thrift_type type = walk->types[0];
    if (walk->left > 0) {
        walk->left--;
        walk->types[0] = walk->types[1];
        walk->types[1] = type;
    } else if (walk->in_struct && walk->rest.data[0] != THRIFT_NONE) {
        type = (enum thrift_type)load(walk->rest.data, 1);
        walk->id = (int16_t)load(walk->rest.data + 1, 2);
        walk->rest = slice_after(walk->rest, 3);
    } else {
        return false;
    }
    *value = (struct thrift_value){type, slice_make(walk->rest.data, measure(walk->rest, type))};
    walk->rest = slice_after(walk->rest, value->encoded.size);
    return true;
}

struct thrift_value thrift_member(struct thrift_value container, int id)
{
    struct thrift_walk walk = thrift_walk(container);
    for (struct thrift_value field; walk.in_struct && thrift_next(&walk, &field);) {
        if (walk.id == id) {
            return field;
        }
    }
    return (struct thrift_value){0};
}
