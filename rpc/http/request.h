/* An HTTP/1.1 request, read by llhttp from bytes that come in pieces of any size. */
#ifndef RPC_HTTP_REQUEST_H
#define RPC_HTTP_REQUEST_H

#include "base/buffer.h"

#include <llhttp.h>

enum {
    HTTP_MAX_HEAD_BYTES = 64 * 1024, /* Also between two chunks, and of the trailers. */
};

/* The headers that are kept. */
enum http_header {
    HEADER_AUTHORIZATION,
    HEADER_CONTENT_ENCODING,
    HEADER_CONTENT_TYPE,
    HEADER_EXPECT,
    HEADER_FETCH_MODE,
    HEADER_FETCH_SITE,
    HEADER_FORWARDED,
    HEADER_FORWARDED_FOR,
    HEADER_HOST,
    HEADER_ORIGIN,
    HEADER_TRANSFER_ENCODING,
    HTTP_HEADERS,
};

/* Starts zeroed, and must not move. */
struct http_request {
    enum http_stage {
        HTTP_NOT_BEGUN,
        HTTP_IN_TARGET,
        HTTP_IN_HEADERS,
        HTTP_IN_BODY,
        HTTP_WHOLE,
    } stage;
    int status; /* That a failure calls for; 0 if its code says enough. */

    /* These are set once the head is read. */
    const char *verb, *target;         /* The target is a path and a query. */
    const char *headers[HTTP_HEADERS]; /* NULL where absent. Repeats are joined by commas. */
    uint64_t declared_bytes;           /* Of the body; 0 if it is chunked. */
    bool persistent, expects_continue;
    enum http_coding {
        HTTP_CODING_NONE,
        HTTP_CODING_GZIP,
        HTTP_CODING_UNKNOWN,
    } coding; /* Of the body. */
    struct buffer body;

    llhttp_t parser;
    struct buffer url, name, values[HTTP_HEADERS], *value;
    size_t framing_bytes; /* Since the start, or the last bytes of the body. */
};

/* Takes bytes from the front of `input`, and stops early at the end of the head and at the end of
 * the request. After a failure the stream is lost. */
enum facet_code http_request_read(struct http_request *request, struct facet_slice *input,
                                  struct facet_error *err);

void http_request_fini(struct http_request *request);

#endif
