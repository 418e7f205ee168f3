/* Where a server is: the URLs and HOST:PORT pairs that clients dial and listeners listen on. */
#ifndef RPC_WIRE_ADDRESS_H
#define RPC_WIRE_ADDRESS_H

#include "facet_types.h"

#include <netdb.h>

struct rpc_address {
    bool ipc, tls;
    char host[256]; /* Without brackets. With `ipc`, the socket's path. */
    int port;
    bool loopback; /* Set by rpc_address_pin. */
};

/* tcp://HOST:PORT, tls+tcp://HOST:PORT or ipc://PATH. */
enum facet_code rpc_address_parse_url(const char *url, struct rpc_address *address,
                                      struct facet_error *err);

/* HOST:PORT, with an IPv6 address in brackets. */
enum facet_code rpc_address_parse(const char *text, struct rpc_address *address,
                                  struct facet_error *err);

/* The caller releases the list with freeaddrinfo(). */
enum facet_code rpc_address_resolve(const struct rpc_address *address, struct addrinfo **found,
                                    struct facet_error *err);

/* For a listener: replaces the host by the numeric address to bind, so that what was checked is
 * what is bound. Unless `allowed`, refuses one beyond loopback, and names the setting `key`. */
enum facet_code rpc_address_pin(struct rpc_address *address, bool allowed, const char *key,
                                struct facet_error *err);

/* Loopback, or a Unix socket. */
bool rpc_address_is_local(const struct sockaddr *address);

struct rpc_address_text {
    char text[300];
};

/* With `scheme` before it, which may be empty; an ipc address brings its own. */
struct rpc_address_text rpc_address_format(const char *scheme, const struct rpc_address *address);

/* As rpc_address_parse_url reads it. */
struct rpc_address_text rpc_address_url(const struct rpc_address *address);

#endif
