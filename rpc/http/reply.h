/* An HTTP response, and the headers that every one carries. */
#ifndef RPC_HTTP_REPLY_H
#define RPC_HTTP_REPLY_H

#include "base/buffer.h"

#define HTTP_JSON "application/json"

/* Starts zeroed, which means 200 and JSON. */
struct http_reply {
    int status;
    const char *type;
    struct buffer headers; /* Further lines, each ending in CR LF. */
    struct buffer body;
};

int http_status_of(enum facet_code code);

/* Replaces the body by the error. Unless a status is set already, the code picks one. */
void http_reply_fail(struct http_reply *reply, const struct facet_error *err);

/* Writes the status line and the headers. */
void http_reply_head(const struct http_reply *reply, bool closing, struct buffer *out);

void http_reply_fini(struct http_reply *reply);

#endif
