#include "bench/support/protocols.h"

#include "base/codec.h"
#include "base/error.h"
#include "base/thrift/thrift.h"
#include "rpc/client/link.h"
#include "rpc/wire/framing.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

#define REQUEST_ID UINT32_C(0x80000001)

static enum facet_code connect_facet(const char *url, int *connected, struct facet_error *err)
{
    struct link link = {.socket = -1};
    CHECK(rpc_address_parse_url(url, &link.address, err));
    CHECK(link_connect(&link, LINK_NO_DEADLINE, err));
    *connected = link.socket;
    return FACET_OK;
}

static enum facet_code connect_loopback(const char *url, int *connected, struct facet_error *err)
{
    uint16_t port = (uint16_t)strtoul(strrchr(url, ':') + 1, NULL, 10);
    struct sockaddr_in address = {AF_INET, htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int on = 1;
    *connected = socket(AF_INET, SOCK_STREAM, 0);
    if (*connected < 0 || connect(*connected, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        setsockopt(*connected, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0) {
        return error_set(err, FACET_UNAVAILABLE, "cannot connect to %s", url);
    }
    return FACET_OK;
}

static void frame_facet(struct buffer *out, size_t body_bytes)
{
    framing_write_header(buffer_extend(out, framing_header_size(false)), false,
                         FRAMING_WORD_BYTES + body_bytes);
    codec_put_u32(out, REQUEST_ID);
}

static struct reply_end end_facet(struct facet_slice received)
{
    size_t header = framing_header_size(false);
    if (received.size < header ||
        received.size - header < framing_read_length(received.data, false)) {
        return (struct reply_end){0};
    }
    struct facet_slice body = slice_after(received, header + FRAMING_WORD_BYTES);
    return (struct reply_end){header + framing_read_length(received.data, false),
                              !slice_starts_with(body, FRAMING_RESULT_START)};
}

/* Messages are a letter and a length that counts itself. ReadyForQuery (Z) ends a reply. */
static struct reply_end end_postgres(struct facet_slice received)
{
    bool failed = false;
    for (size_t at = 0; at + 1 + sizeof(uint32_t) <= received.size;) {
        char kind = received.data[at];
        at += 1 + (size_t)decode_u32(&(struct decoder){.rest = slice_after(received, at + 1)});
        failed |= kind == 'E';
        if (kind == 'Z' && at <= received.size) {
            return (struct reply_end){at, failed};
        }
    }
    return (struct reply_end){0};
}

/* Each item is a line. An array (*) announces more items, and a string ($) its bytes. */
static struct reply_end end_redis(struct facet_slice received)
{
    size_t at = 0;
    for (long items = 1; items > 0; items--) {
        const char *line = received.data + at;
        const char *end = at < received.size ? memchr(line, '\n', received.size - at) : NULL;
        if (end == NULL) {
            return (struct reply_end){0};
        }
        long number = 0;
        for (const char *digit = line + 1; *digit >= '0' && *digit <= '9'; digit++) {
            number = number * 10 + (*digit - '0');
        }
        at += (size_t)(end + 1 - line);
        if (line[0] == '*') {
            items += number;
        } else if (line[0] == '$' && line[1] != '-') {
            at += (size_t)number + strlen("\r\n");
        }
    }
    return (struct reply_end){at <= received.size ? at : 0, received.data[0] == '-'};
}

/* Without frames, only walking a reply shows its end. A result is the field 0. */
static struct reply_end end_thrift(struct facet_slice received)
{
    struct buffer bytes = {(char *)received.data, received.size, received.size};
    struct thrift_source source = {.bytes = &bytes, .max_bytes = SIZE_MAX};
    struct thrift_message message;
    struct facet_error err;
    if (received.size == 0 || thrift_read_message(&source, &message, &err) != FACET_OK) {
        return (struct reply_end){0};
    }
    return (struct reply_end){message.size,
                              !slice_starts_with(message.body.encoded, SLICE("\x0c\0\0"))};
}

const struct protocol *protocol_of(const char *url)
{
    static const struct protocol protocols[] = {
        {"tcp://", connect_facet, frame_facet, end_facet},
        {"postgresql://", connect_loopback, NULL, end_postgres},
        {"redis://", connect_loopback, NULL, end_redis},
        {"thrift://", connect_loopback, NULL, end_thrift},
    };
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        if (slice_starts_with(slice_of(url), slice_of(protocols[i].scheme))) {
            return &protocols[i];
        }
    }
    return NULL;
}
