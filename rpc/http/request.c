#include "rpc/http/request.h"

#include "base/error.h"
#include "base/text.h"

#include <stdio.h>
#include <strings.h>

static const char *const header_names[HTTP_HEADERS] = {
    [HEADER_AUTHORIZATION] = "Authorization",
    [HEADER_CONTENT_ENCODING] = "Content-Encoding",
    [HEADER_CONTENT_TYPE] = "Content-Type",
    [HEADER_EXPECT] = "Expect",
    [HEADER_FETCH_MODE] = "Sec-Fetch-Mode",
    [HEADER_FETCH_SITE] = "Sec-Fetch-Site",
    [HEADER_FORWARDED] = "Forwarded",
    [HEADER_FORWARDED_FOR] = "X-Forwarded-For",
    [HEADER_HOST] = "Host",
    [HEADER_ORIGIN] = "Origin",
    [HEADER_TRANSFER_ENCODING] = "Transfer-Encoding",
};

static struct http_request *request_of(llhttp_t *parser)
{
    return parser->data;
}

static int on_url(llhttp_t *parser, const char *at, size_t size)
{
    buffer_add(&request_of(parser)->url, slice_make(at, size));
    return 0;
}

static int on_url_complete(llhttp_t *parser)
{
    request_of(parser)->stage = HTTP_IN_HEADERS;
    return 0;
}

static int on_name(llhttp_t *parser, const char *at, size_t size)
{
    buffer_add(&request_of(parser)->name, slice_make(at, size));
    return 0;
}

/* Trailers come this way too, and must not pass for headers that have been judged already. */
static int on_name_complete(llhttp_t *parser)
{
    struct http_request *request = request_of(parser);
    const char *name = buffer_text(&request->name);
    request->value = NULL;
    for (size_t i = 0; i < HTTP_HEADERS && request->stage == HTTP_IN_HEADERS; i++) {
        if (strcasecmp(name, header_names[i]) == 0) {
            request->value = &request->values[i];
            buffer_format(request->value, "%s", request->value->size > 0 ? ", " : "");
        }
    }
    request->name.size = 0;
    return 0;
}

static int on_value(llhttp_t *parser, const char *at, size_t size)
{
    if (request_of(parser)->value != NULL) {
        buffer_add(request_of(parser)->value, slice_make(at, size));
    }
    return 0;
}

static int on_head_complete(llhttp_t *parser)
{
    request_of(parser)->stage = HTTP_IN_BODY;
    return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *at, size_t size)
{
    buffer_add(&request_of(parser)->body, slice_make(at, size));
    return 0;
}

static int on_complete(llhttp_t *parser)
{
    request_of(parser)->stage = HTTP_WHOLE;
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_url,
    .on_url_complete = on_url_complete,
    .on_header_field = on_name,
    .on_header_field_complete = on_name_complete,
    .on_header_value = on_value,
    .on_headers_complete = on_head_complete,
    .on_body = on_body,
    .on_message_complete = on_complete,
};

static const char *trimmed(struct buffer *value)
{
    while (value->size > 0 && strchr(" \t", value->data[value->size - 1]) != NULL) {
        value->size--;
    }
    return value->data != NULL ? buffer_text(value) : NULL;
}

static bool is(const char *header, const char *word)
{
    return header != NULL && strcasecmp(header, word) == 0;
}

/* A proxy may send a whole URL, whose host then stands in for the header. */
static void read_target(struct http_request *request)
{
    const char *url = request->target = buffer_text(&request->url);
    const char *host = *url != '/' ? strstr(url, "://") : NULL;
    if (host != NULL) {
        host += strlen("://");
        request->target = host + strcspn(host, "/?");
        buffer_set(&request->values[HEADER_HOST], slice_make(host, strcspn(host, "/?")));
    }
}

static enum facet_code read_head(struct http_request *request, struct facet_error *err)
{
    llhttp_t *parser = &request->parser;
    read_target(request);
    for (size_t i = 0; i < HTTP_HEADERS; i++) {
        request->headers[i] = trimmed(&request->values[i]);
    }
    bool modern = parser->http_major == 1 && parser->http_minor == 1;
    const char *framing = request->headers[HEADER_TRANSFER_ENCODING];
    const char *coding = request->headers[HEADER_CONTENT_ENCODING];
    request->verb = llhttp_method_name(parser->method);
    request->declared_bytes = parser->content_length;
    request->persistent = modern && llhttp_should_keep_alive(parser);
    if (framing == NULL && request->declared_bytes == 0) {
        request->stage = HTTP_WHOLE;
        return FACET_OK;
    }
    request->expects_continue = modern && is(request->headers[HEADER_EXPECT], "100-continue");
    if (is(coding, "gzip") || is(coding, "x-gzip")) {
        request->coding = HTTP_CODING_GZIP;
    } else if (coding != NULL && *coding != '\0' && !is(coding, "identity")) {
        request->coding = HTTP_CODING_UNKNOWN;
    }
    if (framing != NULL && !is(framing, "chunked")) {
        return error_set(err, FACET_UNSUPPORTED, "Transfer-Encoding can be chunked, but not '%s'",
                         SHOWN(slice_of(framing)));
    }
    return FACET_OK;
}

static enum facet_code malformed(struct http_request *request, llhttp_errno_t failure,
                                 struct facet_error *err)
{
    bool of_length =
        failure == HPE_INVALID_CONTENT_LENGTH || failure == HPE_UNEXPECTED_CONTENT_LENGTH;
    request->status = of_length && request->values[HEADER_TRANSFER_ENCODING].data == NULL ? 411 : 0;
    return error_set(err, FACET_INVALID, "the request is not valid HTTP/1.1: %s",
                     llhttp_get_error_reason(&request->parser));
}

static enum facet_code too_long(struct http_request *request, struct facet_error *err)
{
    request->status = request->stage == HTTP_IN_TARGET ? 414 : 431;
    return error_set(err, FACET_LIMIT, "%s; the limit max_head_bytes is %d",
                     request->stage == HTTP_IN_BODY
                         ? "a chunk's header or the trailers are too long"
                         : "the URL and headers are too long",
                     HTTP_MAX_HEAD_BYTES);
}

/* Two things are respelt for llhttp. It takes only ASCII in a URL, but curl sends a query string as
 * it was typed. And it takes a space after a value such as Content-Length, but not a tab. */
static bool needs_respelling(const struct http_request *request, char byte)
{
    return byte == '\t' || (request->stage == HTTP_IN_TARGET && (unsigned char)byte >= 0x80);
}

/* Gives llhttp the first bytes of `piece`, and says how many it took. */
static llhttp_errno_t parse(struct http_request *request, struct facet_slice piece, size_t *taken)
{
    *taken = request->stage == HTTP_IN_BODY ? piece.size : 0;
    while (*taken < piece.size && !needs_respelling(request, piece.data[*taken])) {
        ++*taken;
    }
    if (*taken == 0) {
        char spelling[4] = " ";
        if (request->stage == HTTP_IN_TARGET) {
            snprintf(spelling, sizeof(spelling), "%%%02X", (unsigned char)piece.data[0]);
        }
        *taken = 1;
        return llhttp_execute(&request->parser, spelling, strlen(spelling));
    }
    llhttp_errno_t outcome = llhttp_execute(&request->parser, piece.data, *taken);
    if (outcome == HPE_PAUSED) {
        *taken = (size_t)(llhttp_get_error_pos(&request->parser) - piece.data);
        llhttp_resume(&request->parser);
    }
    return outcome;
}

enum facet_code http_request_read(struct http_request *request, struct facet_slice *input,
                                  struct facet_error *err)
{
    if (request->stage == HTTP_NOT_BEGUN && input->size > 0) {
        llhttp_init(&request->parser, HTTP_REQUEST, &callbacks);
        request->parser.data = request;
        request->stage = HTTP_IN_TARGET;
    }
    while (input->size > 0) {
        size_t room = HTTP_MAX_HEAD_BYTES - request->framing_bytes, taken = 0;
        if (room == 0) {
            return too_long(request, err);
        }
        size_t body_before = request->body.size;
        llhttp_errno_t outcome = parse(
            request, slice_make(input->data, input->size < room ? input->size : room), &taken);
        *input = slice_after(*input, taken);
        if (outcome == HPE_PAUSED) {
            request->framing_bytes = 0;
            return request->stage == HTTP_WHOLE ? FACET_OK : read_head(request, err);
        }
        if (outcome != HPE_OK) {
            return malformed(request, outcome, err);
        }
        request->framing_bytes =
            request->body.size > body_before ? 0 : request->framing_bytes + taken;
    }
    return FACET_OK;
}

void http_request_fini(struct http_request *request)
{
    for (size_t i = 0; i < HTTP_HEADERS; i++) {
        buffer_fini(&request->values[i]);
    }
    buffer_fini(&request->url);
    buffer_fini(&request->name);
    buffer_fini(&request->body);
}
