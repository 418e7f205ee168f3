/* nng's REQ/REP protocol as it looks on a stream. Each side starts with a greeting; then come
 * frames:
 *
 *     [01, on ipc only] [length: 8 bytes, big-endian] [trace] [body]
 *
 * The length covers trace and body. The trace is a 4-byte word for each relay passed and then the
 * request's id, the only word with its top bit set. A reply repeats its request's trace. */
#ifndef RPC_WIRE_FRAMING_H
#define RPC_WIRE_FRAMING_H

#include "base/buffer.h"

#include <endian.h>

#define FRAMING_REQ_GREETING SLICE("\0SP\0\0\x30\0\0")
#define FRAMING_REP_GREETING SLICE("\0SP\0\0\x31\0\0")

/* How nearly every reply starts: a map of one member, "result". */
#define FRAMING_RESULT_START SLICE("\x81\xA6result")

enum {
    FRAMING_IPC_MARK = 1,
    FRAMING_WORD_BYTES = 4,
    FRAMING_MAX_TRACE_BYTES = 16 * FRAMING_WORD_BYTES,
};

static inline size_t framing_header_size(bool ipc)
{
    return sizeof(uint64_t) + ipc;
}

static inline void framing_write_header(char *header, bool ipc, uint64_t length)
{
    header[0] = FRAMING_IPC_MARK;
    length = htobe64(length);
    memcpy(header + ipc, &length, sizeof(length));
}

static inline uint64_t framing_read_length(const char *header, bool ipc)
{
    uint64_t length = 0;
    memcpy(&length, header + ipc, sizeof(length));
    return be64toh(length);
}

#endif
