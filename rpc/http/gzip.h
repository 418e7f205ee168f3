/* Bodies that come with Content-Encoding: gzip. */
#ifndef RPC_HTTP_GZIP_H
#define RPC_HTTP_GZIP_H

#include "base/buffer.h"

/* Appends the unpacked bytes. `allow` is told their number as it grows, and may refuse it. */
enum facet_code http_gunzip(struct facet_slice packed, struct buffer *out,
                            enum facet_code (*allow)(void *context, size_t bytes,
                                                     struct facet_error *err),
                            void *context, struct facet_error *err);

#endif
