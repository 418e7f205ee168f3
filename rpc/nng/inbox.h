/* The bytes that a connection has received, cut into requests where they lie. */
#ifndef RPC_NNG_INBOX_H
#define RPC_NNG_INBOX_H

#include "base/buffer.h"

/* Starts zeroed but for `ipc`. */
struct rpc_inbox {
    bool ipc, greeted;
    struct buffer bytes;
    size_t taken;      /* Of `bytes`. */
    uint64_t skipping; /* What is still to come of a frame that was refused. */
};

struct rpc_frame {
    struct facet_slice trace;
    struct facet_slice body; /* What has arrived of it. */
    uint64_t body_size;      /* As declared. */
};

enum rpc_inbox_state {
    RPC_INBOX_WAITING, /* Not even a frame's trace is here. */
    RPC_INBOX_FRAME,
    RPC_INBOX_BROKEN, /* The peer speaks another protocol, so it cannot be answered. */
};

/* The first frame that is not yet taken. It is valid until the inbox is given room. */
enum rpc_inbox_state rpc_inbox_peek(struct rpc_inbox *inbox, struct rpc_frame *frame);

/* Passes over that frame, with any part of it that has yet to arrive. */
void rpc_inbox_take(struct rpc_inbox *inbox, const struct rpc_frame *frame);

/* The capacity that receiving more calls for. It grows with the bytes that have come, never with
 * a length that was merely declared. Every whole frame is taken first. */
size_t rpc_inbox_capacity_wanted(struct rpc_inbox *inbox);

/* Moves what is not taken to the start of a buffer of that capacity. */
void rpc_inbox_make_room(struct rpc_inbox *inbox, size_t capacity);

/* True between requests. */
bool rpc_inbox_is_idle(const struct rpc_inbox *inbox);

#endif
