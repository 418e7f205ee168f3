#include "rpc/http/gzip.h"

#include "base/error.h"
#include "base/memory.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    STEP_BYTES = 64 * 1024,
    GZIP_ONLY = 16 + MAX_WBITS,
};

enum facet_code http_gunzip(struct facet_slice packed, struct buffer *out,
                            enum facet_code (*allow)(void *context, size_t bytes,
                                                     struct facet_error *err),
                            void *context, struct facet_error *err)
{
    enum facet_code rc = FACET_OK;
    z_stream stream = {.next_in = (const Bytef *)packed.data, .avail_in = (uInt)packed.size};
    memory_require(inflateInit2(&stream, GZIP_ONLY) == Z_OK ? &stream : NULL);
    for (int outcome = Z_OK; outcome != Z_STREAM_END || stream.avail_in > 0;) {
        if (outcome == Z_STREAM_END) {
            inflateReset(&stream); /* Files that were joined are one stream. */
        }
        stream.next_out = (Bytef *)buffer_extend(out, STEP_BYTES);
        stream.avail_out = STEP_BYTES;
        outcome = inflate(&stream, Z_NO_FLUSH);
        out->size -= stream.avail_out;
        if (outcome != Z_OK && outcome != Z_STREAM_END) {
            TRY(error_set(err, FACET_INVALID, "the body is not valid gzip: %s",
                          stream.msg != NULL ? stream.msg : "it is cut short"));
        }
        TRY(allow(context, out->size, err));
    }
out:
    inflateEnd(&stream);
    return rc;
}
