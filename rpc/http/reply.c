#include "rpc/http/reply.h"

#include "rpc/json.h"
#include "rpc/method.h"

/* Stored text is never taken for a page or a script, and no other site can embed a reply. */
static const char safety_headers[] =
    "Cache-Control: no-store\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: same-origin\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'\r\n";

int http_status_of(enum facet_code code)
{
    static const int statuses[] = {
        [FACET_INVALID] = 400,     [FACET_NOT_FOUND] = 404, [FACET_EXISTS] = 409,
        [FACET_LIMIT] = 413,       [FACET_CONFLICT] = 409,  [FACET_REFUSED] = 422,
        [FACET_READ_ONLY] = 403,   [FACET_BUSY] = 503,      [FACET_TIMEOUT] = 504,
        [FACET_UNAVAILABLE] = 503, [FACET_DENIED] = 403,    [FACET_UNSUPPORTED] = 501,
        [FACET_CANCELLED] = 409,   [FACET_GONE] = 410,
    };
    return (size_t)code < COUNT_OF(statuses) && statuses[code] != 0 ? statuses[code] : 500;
}

void http_reply_fail(struct http_reply *reply, const struct facet_error *err)
{
    struct buffer packed = {0};
    msgpack_unpacked failure;
    rpc_write_failure(&packed, err);
    wire_parse(buffer_slice(&packed), &failure, &(struct facet_error){0});
    reply->status = reply->status != 0 ? reply->status : http_status_of(err->code);
    reply->type = HTTP_JSON;
    reply->body.size = 0;
    wire_json_write(&reply->body, &failure.data);
    buffer_add_byte(&reply->body, '\n');
    msgpack_unpacked_destroy(&failure);
    buffer_fini(&packed);
}

void http_reply_head(const struct http_reply *reply, bool closing, struct buffer *out)
{
    int status = reply->status != 0 ? reply->status : 200;
    buffer_format(out, "HTTP/1.1 %d %s\r\n%s%s", status, status < 300 ? "OK" : "Error",
                  closing ? "Connection: close\r\n" : "", safety_headers);
    if (status != 204) {
        buffer_format(out, "Content-Type: %s\r\nContent-Length: %zu\r\n",
                      reply->type != NULL ? reply->type : HTTP_JSON, reply->body.size);
    }
    buffer_add(out, buffer_slice(&reply->headers));
    buffer_add(out, SLICE("\r\n"));
}

void http_reply_fini(struct http_reply *reply)
{
    buffer_fini(&reply->headers);
    buffer_fini(&reply->body);
}
