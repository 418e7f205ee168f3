/* The bytes of a Thrift connection, which may hold several calls. */
#include "base/number.h"
#include "rpc/net/account.h"
#include "rpc/thrift/calls.h"
#include "tests/system/fuzz/site.h"

static bool run(struct facet_slice input)
{
    struct facet_error err;
    struct net_loop loop = {.service = site.service};
    struct thrift_session session = {{.loop = &loop, .service = site.service},
                                     .caller.protocol = RPC_THRIFT};
    struct thrift_source calls = {&session.inbox, .max_bytes = 1 << 20, .max_bytes_name = "max"};
    struct thrift_source replies = {&session.reply, .max_bytes = INT32_MAX, .max_bytes_name = ""};
    struct thrift_message message, reply;
    buffer_add(&session.inbox, input);
    while (session.inbox.size > 0) {
        if (!fuzz_succeeded(thrift_read_message(&calls, &message, &err), &err)) {
            thrift_refuse(&session, &message, &err);
            break;
        }
        thrift_answer(&session, &message);
        REQUIRE(thrift_read_message(&replies, &reply, &err) == FACET_OK);
        REQUIRE(reply.size == session.reply.size);
        REQUIRE(reply.header.sequence == message.header.sequence);
        session.inbox.size -= message.size;
        memmove(session.inbox.data, session.inbox.data + message.size, session.inbox.size);
    }
    bool read = session.inbox.size == 0;
    thrift_close_scanners(&session);
    thrift_session_fini(&session);
    net_charge(&session.net, 0);
    return read;
}

/* In a seed, JSON stands for Thrift: an object is a struct by field id, or else a map of texts. A
 * number is an i32, or an i64 if it is written with a point. */
static enum thrift_type type_of(const msgpack_object *value)
{
    int64_t id = 0;
    switch (value->type) {
    case MSGPACK_OBJECT_BOOLEAN:
        return THRIFT_BOOL;
    case MSGPACK_OBJECT_FLOAT64:
        return THRIFT_I64;
    case MSGPACK_OBJECT_ARRAY:
        return THRIFT_LIST;
    case MSGPACK_OBJECT_MAP:
        return number_parse_int(wire_as_bytes(&value->via.map.ptr[0].key), &id) ? THRIFT_STRUCT
                                                                                : THRIFT_MAP;
    default:
        return wire_is_bytes(value) ? THRIFT_STRING : THRIFT_I32;
    }
}

static void write_value(struct buffer *out, const msgpack_object *value);

static void write_fields(struct buffer *out, msgpack_object_map fields)
{
    for (const msgpack_object_kv *field = fields.ptr; field < fields.ptr + fields.size; field++) {
        int64_t id = 0;
        REQUIRE(number_parse_int(wire_as_bytes(&field->key), &id));
        write_value(thrift_field(out, (int)id, type_of(&field->val)), &field->val);
    }
}

static void write_value(struct buffer *out, const msgpack_object *value)
{
    enum thrift_type type = type_of(value);
    if (type == THRIFT_STRUCT) {
        write_fields(out, value->via.map);
        thrift_end_struct(out);
    } else if (type == THRIFT_MAP) {
        struct thrift_list map = thrift_open_map(out, THRIFT_STRING, THRIFT_STRING);
        write_value(thrift_item(&map), &value->via.map.ptr[0].key);
        write_value(out, &value->via.map.ptr[0].val);
    } else if (type == THRIFT_LIST) {
        struct thrift_list list = thrift_open_list(out, type_of(value->via.array.ptr));
        for (size_t i = 0; i < value->via.array.size; i++) {
            write_value(thrift_item(&list), &value->via.array.ptr[i]);
        }
    } else if (type == THRIFT_STRING) {
        thrift_string(out, wire_as_bytes(value));
    } else {
        thrift_number(out, type, (int64_t)wire_as_float(value, wire_as_bool(value)));
    }
}

static void sow(struct facet_slice entry, fuzz_sink sink)
{
    struct facet_error err;
    struct buffer stream = {0}, message = {0};
    struct thrift_header header = {.framed = entry.size % 4 == 0, .kind = THRIFT_CALL};
    for (struct facet_slice line, packed; entry.size > 0; header.sequence++) {
        msgpack_unpacked arguments;
        slice_split(entry, '\n', &line, &entry);
        site_read_call(line, &header.name, &packed);
        REQUIRE(wire_parse(packed, &arguments, &err) == FACET_OK);
        thrift_begin_message(&message, &header);
        write_fields(&message, arguments.data.via.map);
        thrift_end_message(&message, &header);
        buffer_add(&stream, buffer_slice(&message));
        msgpack_unpacked_destroy(&arguments);
    }
    sink(buffer_slice(&stream));
    buffer_fini(&message);
    buffer_fini(&stream);
}

const struct fuzz_target fuzz_thrift = {"thrift", run, sow};
