#include "rpc/http/sockets.h"

#include "base/error.h"
#include "base/memory.h"

nng_aio *rpc_aio_new(void (*callback)(void *context), void *context)
{
    nng_aio *aio = NULL;
    nng_aio_alloc(&aio, callback, context);
    return memory_require(aio);
}

enum facet_code rpc_listen_failure(const struct rpc_address *address, int failure,
                                   struct facet_error *err)
{
    return error_set(err, FACET_UNAVAILABLE, "cannot listen on %s: %s%s",
                     rpc_address_format("", address).text, nng_strerror(failure),
                     failure == NNG_EADDRINUSE ? "; is another server running there?" : "");
}
