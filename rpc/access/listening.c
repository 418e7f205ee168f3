#include "rpc/access/listening.h"

#include "base/error.h"
#include "base/log.h"

enum facet_code listening_admit(const struct rpc_config *config, struct rpc_address *address,
                                struct facet_error *err)
{
    bool allowed = *config->tokens != '\0' || config->listen_beyond_loopback;
    enum facet_code rc =
        rpc_address_pin(address, allowed, "listen_beyond_loopback_without_tokens", err);
    if (rc == FACET_DENIED) {
        error_wrap(err, "without tokens (see `facet token create --help`) anybody could get in");
    }
    if (rc == FACET_OK && !address->loopback && !address->tls) {
        log_line("warning: %s has no TLS, so whoever sees its traffic can read all of it",
                 rpc_address_format("", address).text);
    }
    return rc;
}
