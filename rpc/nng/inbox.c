#include "rpc/nng/inbox.h"

#include "base/memory.h"
#include "rpc/wire/framing.h"

enum {
    LEAST_CAPACITY = 32 * 1024,
    GROWTH_FACTOR = 4,
};

static struct facet_slice untaken(const struct rpc_inbox *inbox)
{
    return slice_after(buffer_slice(&inbox->bytes), inbox->taken);
}

static void skip_refused(struct rpc_inbox *inbox)
{
    size_t here = untaken(inbox).size;
    size_t skipped = inbox->skipping < here ? (size_t)inbox->skipping : here;
    inbox->taken += skipped;
    inbox->skipping -= skipped;
}

enum rpc_inbox_state rpc_inbox_peek(struct rpc_inbox *inbox, struct rpc_frame *frame)
{
    skip_refused(inbox);
    struct facet_slice rest = untaken(inbox);
    if (!inbox->greeted) {
        if (!slice_starts_with(rest, FRAMING_REQ_GREETING)) {
            return slice_starts_with(FRAMING_REQ_GREETING, rest) ? RPC_INBOX_WAITING
                                                                 : RPC_INBOX_BROKEN;
        }
        inbox->greeted = true;
        inbox->taken += FRAMING_REQ_GREETING.size;
        rest = untaken(inbox);
    }
    if (rest.size < framing_header_size(inbox->ipc)) {
        return RPC_INBOX_WAITING;
    }
    if (inbox->ipc && rest.data[0] != FRAMING_IPC_MARK) {
        return RPC_INBOX_BROKEN;
    }
    uint64_t length = framing_read_length(rest.data, inbox->ipc);
    rest = slice_after(rest, framing_header_size(inbox->ipc));
    rest.size = rest.size < length ? rest.size : (size_t)length;

    size_t trace_size = 0;
    do {
        trace_size += FRAMING_WORD_BYTES;
        if (trace_size > length || trace_size > FRAMING_MAX_TRACE_BYTES) {
            return RPC_INBOX_BROKEN;
        }
        if (trace_size > rest.size) {
            return RPC_INBOX_WAITING;
        }
    } while ((rest.data[trace_size - FRAMING_WORD_BYTES] & 0x80) == 0);
    *frame = (struct rpc_frame){
        .trace = slice_make(rest.data, trace_size),
        .body = slice_after(rest, trace_size),
        .body_size = length - trace_size,
    };
    return RPC_INBOX_FRAME;
}

void rpc_inbox_take(struct rpc_inbox *inbox, const struct rpc_frame *frame)
{
    inbox->taken = (size_t)(frame->body.data - inbox->bytes.data) + frame->body.size;
    inbox->skipping = frame->body_size - frame->body.size;
}

size_t rpc_inbox_capacity_wanted(struct rpc_inbox *inbox)
{
    struct rpc_frame frame;
    if (rpc_inbox_peek(inbox, &frame) != RPC_INBOX_FRAME) {
        return LEAST_CAPACITY;
    }
    size_t here = untaken(inbox).size;
    if (here < inbox->bytes.capacity) {
        return inbox->bytes.capacity;
    }
    uint64_t missing = frame.body_size - frame.body.size;
    return missing < (GROWTH_FACTOR - 1) * here ? here + (size_t)missing : GROWTH_FACTOR * here;
}

void rpc_inbox_make_room(struct rpc_inbox *inbox, size_t capacity)
{
    struct buffer *bytes = &inbox->bytes;
    if (inbox->taken > 0) {
        bytes->size -= inbox->taken;
        memmove(bytes->data, bytes->data + inbox->taken, bytes->size);
        inbox->taken = 0;
    }
    if (capacity != bytes->capacity) {
        bytes->data = memory_resize(bytes->data, capacity);
        bytes->capacity = capacity;
    }
}

bool rpc_inbox_is_idle(const struct rpc_inbox *inbox)
{
    return inbox->greeted && inbox->skipping == 0 && untaken(inbox).size == 0;
}
