/* The certificate that the listeners show. */
#ifndef RPC_NET_CERTIFICATE_H
#define RPC_NET_CERTIFICATE_H

#include "rpc/config.h"

struct ssl_ctx_st;

/* Reads tls_certificate and tls_key. The caller frees *context with SSL_CTX_free. */
enum facet_code net_certificate_load(const struct rpc_config *config, struct ssl_ctx_st **context,
                                     struct facet_error *err);

#endif
