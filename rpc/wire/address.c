#include "rpc/wire/address.h"

#include "base/error.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

enum facet_code rpc_address_parse(const char *text, struct rpc_address *address,
                                  struct facet_error *err)
{
    const char *colon = strrchr(text, ':');
    const char *digits = colon != NULL ? colon + 1 : "";
    struct facet_slice host = slice_make(text, colon != NULL ? (size_t)(colon - text) : 0);
    bool bracketed = host.size >= 2 && text[0] == '[' && text[host.size - 1] == ']';
    if (bracketed) {
        host = slice_make(text + 1, host.size - 2);
    }
    long port = strtol(digits, NULL, 10);
    if (host.size == 0 || host.size >= sizeof(address->host) ||
        strcspn(host.data, bracketed ? "/" : "/:") < host.size || *digits == '\0' ||
        digits[strspn(digits, "0123456789")] != '\0' || port > UINT16_MAX) {
        return error_set(err, FACET_INVALID, "'%s' is not HOST:PORT, such as 127.0.0.1:7420",
                         SHOWN(slice_of(text)));
    }
    *address = (struct rpc_address){.port = (int)port};
    memcpy(address->host, host.data, host.size);
    return FACET_OK;
}

enum facet_code rpc_address_parse_url(const char *url, struct rpc_address *address,
                                      struct facet_error *err)
{
    struct facet_slice text = slice_of(url), tcp = SLICE("tcp://"), ipc = SLICE("ipc://");
    if (slice_starts_with(text, tcp)) {
        return rpc_address_parse(url + tcp.size, address, err);
    }
    if (slice_starts_with(text, SLICE("tls+tcp://"))) {
        CHECK(rpc_address_parse(url + strlen("tls+tcp://"), address, err));
        address->tls = true;
        return FACET_OK;
    }
    if (!slice_starts_with(text, ipc) || text.size == ipc.size) {
        return error_set(err, FACET_INVALID,
                         "'%s' is not tcp://HOST:PORT, tls+tcp://HOST:PORT or ipc://PATH",
                         SHOWN(text));
    }
    struct facet_slice path = slice_after(text, ipc.size);
    size_t longest = sizeof((struct sockaddr_un){0}.sun_path) - 1;
    if (path.size > longest) {
        return error_set(err, FACET_LIMIT, "the path in '%s' is longer than a socket's %zu bytes",
                         SHOWN(text), longest);
    }
    *address = (struct rpc_address){.ipc = true};
    memcpy(address->host, path.data, path.size);
    return FACET_OK;
}

enum facet_code rpc_address_resolve(const struct rpc_address *address, struct addrinfo **found,
                                    struct facet_error *err)
{
    char port[16];
    snprintf(port, sizeof(port), "%d", address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(address->host, port, &hints, found);
    if (failure != 0) {
        return error_set(err, FACET_UNAVAILABLE, "cannot find the host '%s': %s",
                         SHOWN(slice_of(address->host)), gai_strerror(failure));
    }
    return FACET_OK;
}

bool rpc_address_is_local(const struct sockaddr *address)
{
    const void *any = address;
    if (address->sa_family == AF_INET) {
        return ntohl(((const struct sockaddr_in *)any)->sin_addr.s_addr) >> 24 == 127;
    }
    if (address->sa_family == AF_INET6) {
        const struct in6_addr *six = &((const struct sockaddr_in6 *)any)->sin6_addr;
        return IN6_IS_ADDR_LOOPBACK(six) || (IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr[12] == 127);
    }
    return address->sa_family == AF_UNIX;
}

enum facet_code rpc_address_pin(struct rpc_address *address, bool allowed, const char *key,
                                struct facet_error *err)
{
    if (address->ipc) {
        address->loopback = true;
        return FACET_OK;
    }
    struct addrinfo *found = NULL;
    CHECK(rpc_address_resolve(address, &found, err));
    address->loopback = rpc_address_is_local(found->ai_addr);
    getnameinfo(found->ai_addr, found->ai_addrlen, address->host, sizeof(address->host), NULL, 0,
                NI_NUMERICHOST);
    freeaddrinfo(found);
    if (!address->loopback && !allowed) {
        return error_set(err, FACET_DENIED,
                         "%s can be reached from other machines; to allow that, put "
                         "'%s = yes' in the configuration file",
                         rpc_address_format("", address).text, key);
    }
    return FACET_OK;
}

struct rpc_address_text rpc_address_format(const char *scheme, const struct rpc_address *address)
{
    struct rpc_address_text out;
    bool six = strchr(address->host, ':') != NULL;
    if (address->ipc) {
        snprintf(out.text, sizeof(out.text), "ipc://%s", address->host);
    } else {
        snprintf(out.text, sizeof(out.text), "%s%s%s%s:%d", scheme, six ? "[" : "", address->host,
                 six ? "]" : "", address->port);
    }
    return out;
}

struct rpc_address_text rpc_address_url(const struct rpc_address *address)
{
    return rpc_address_format(address->tls ? "tls+tcp://" : "tcp://", address);
}
