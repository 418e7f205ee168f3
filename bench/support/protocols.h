/* The little that the load generator must know of each server's protocol, so that it costs all of
 * them the same: how to connect, how to frame a request, and where a reply ends. */
#ifndef BENCH_SUPPORT_PROTOCOLS_H
#define BENCH_SUPPORT_PROTOCOLS_H

#include "base/buffer.h"

struct reply_end {
    size_t size; /* 0 while the reply is incomplete. */
    bool failed;
};

struct protocol {
    const char *scheme;
    enum facet_code (*connect)(const char *url, int *socket, struct facet_error *err);
    void (*frame)(struct buffer *out, size_t body_bytes); /* NULL if requests frame themselves. */
    struct reply_end (*find_end)(struct facet_slice received);
};

/* For tcp:// (Facet), and on loopback postgresql://, redis:// and thrift://. Otherwise NULL. */
const struct protocol *protocol_of(const char *url);

#endif
