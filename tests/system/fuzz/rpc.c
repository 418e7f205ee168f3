/* A connection's bytes: framing, msgpack, the parameters of every method, and cursors. */
#include "rpc/nng/inbox.h"
#include "rpc/wire/framing.h"
#include "tests/system/fuzz/site.h"

static bool answer(struct facet_slice body)
{
    struct facet_error err;
    struct buffer params = {0};
    msgpack_unpacked request;
    bool parsed = fuzz_succeeded(wire_parse(body, &request, &err), &err);
    const msgpack_object *given = parsed ? wire_member(&request.data, "params") : NULL;
    if (given != NULL) {
        wire_object(&params, given);
        site_call(wire_get_bytes(&request.data, "method"), buffer_slice(&params), NULL);
    }
    msgpack_unpacked_destroy(&request);
    buffer_fini(&params);
    return given != NULL;
}

/* The bytes arrive a few at a time. */
static bool receive(struct facet_slice rest, bool ipc)
{
    struct rpc_inbox inbox = {.ipc = ipc};
    struct rpc_frame frame;
    bool answered = false;
    for (enum rpc_inbox_state state;
         (state = rpc_inbox_peek(&inbox, &frame)) != RPC_INBOX_BROKEN;) {
        bool whole = state == RPC_INBOX_FRAME && frame.body.size == frame.body_size;
        if (whole || (state == RPC_INBOX_FRAME && frame.body_size > MAX_REQUEST_BYTES)) {
            answered |= whole && answer(frame.body);
            rpc_inbox_take(&inbox, &frame);
        } else if (rest.size > 0) {
            rpc_inbox_make_room(&inbox, rpc_inbox_capacity_wanted(&inbox));
            REQUIRE(inbox.bytes.size < inbox.bytes.capacity);
            size_t step = rest.size < 7 ? rest.size : 7;
            buffer_add(&inbox.bytes, slice_make(rest.data, step));
            rest = slice_after(rest, step);
        } else {
            break;
        }
    }
    buffer_fini(&inbox.bytes);
    return answered;
}

/* Without a greeting the input is one body, so that it can grow with no length to keep in step. */
static bool run(struct facet_slice input)
{
    return receive(input, false) || receive(input, true) || answer(input);
}

static void sow_request(struct facet_slice method, const msgpack_object *params,
                        const msgpack_object *cursor, fuzz_sink sink)
{
    struct buffer body = {0}, stream = {0};
    wire_map(&body, 2);
    wire_text(&body, "method");
    wire_string(&body, method);
    wire_text(&body, "params");
    wire_map(&body, params->via.map.size + (cursor != NULL));
    for (size_t i = 0; i < params->via.map.size; i++) {
        wire_object(&body, &params->via.map.ptr[i].key);
        wire_object(&body, &params->via.map.ptr[i].val);
    }
    if (cursor != NULL) {
        wire_text(&body, "cursor");
        wire_object(&body, cursor);
    }
    sink(buffer_slice(&body));

    bool ipc = body.size % 2 == 1;
    buffer_add(&stream, FRAMING_REQ_GREETING);
    framing_write_header(buffer_extend(&stream, framing_header_size(ipc)), ipc,
                         FRAMING_WORD_BYTES + body.size);
    buffer_add(&stream, SLICE("\x80\0\0\1"));
    buffer_add(&stream, buffer_slice(&body));
    sink(buffer_slice(&stream));
    buffer_fini(&stream);
    buffer_fini(&body);
}

/* A call that pages is also sown with the cursor that it returns. */
static void sow(struct facet_slice entry, fuzz_sink sink)
{
    struct facet_error err;
    struct facet_slice method, packed;
    msgpack_unpacked params;
    const msgpack_object *result = NULL;
    struct buffer kept = {0};
    site_read_call(entry, &method, &packed);
    buffer_add(&kept, packed);
    REQUIRE(wire_parse(buffer_slice(&kept), &params, &err) == FACET_OK);
    sow_request(method, &params.data, NULL, sink);
    if (site_call(method, buffer_slice(&kept), &result) && wire_member(result, "cursor") != NULL) {
        struct buffer bytes = {0};
        buffer_add(&bytes, wire_get_bytes(result, "cursor"));
        msgpack_object cursor = {MSGPACK_OBJECT_BIN, .via.bin = {(uint32_t)bytes.size, bytes.data}};
        sow_request(method, &params.data, &cursor, sink);
        buffer_fini(&bytes);
    }
    msgpack_unpacked_destroy(&params);
    buffer_fini(&kept);
}

const struct fuzz_target fuzz_rpc = {"rpc", run, sow};
