#include "rpc/net/listener.h"

#include "base/error.h"
#include "base/log.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
    PAUSE_US = 200000,
};

union endpoint {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    struct sockaddr_un path;
};

/* A server that was killed leaves its socket behind. */
static enum facet_code clear_path(const union endpoint *endpoint, struct facet_error *err)
{
    struct stat status;
    if (lstat(endpoint->path.sun_path, &status) == 0 && !S_ISSOCK(status.st_mode)) {
        return error_set(err, FACET_EXISTS, "cannot listen on ipc://%s: that file is not a socket",
                         endpoint->path.sun_path);
    }
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (probe >= 0) {
        if (connect(probe, &endpoint->any, sizeof(endpoint->path)) != 0 && errno == ECONNREFUSED) {
            unlink(endpoint->path.sun_path);
        }
        close(probe);
    }
    return FACET_OK;
}

enum facet_code rpc_listen(struct rpc_address *address, int *listener, struct facet_error *err)
{
    union endpoint endpoint = {.path.sun_family = AF_UNIX};
    socklen_t size = sizeof(endpoint.path);
    *listener = -1;
    if (address->ipc) {
        memcpy(endpoint.path.sun_path, address->host, sizeof(endpoint.path.sun_path));
        CHECK(clear_path(&endpoint, err));
    } else {
        struct addrinfo *found = NULL;
        CHECK(rpc_address_resolve(address, &found, err));
        size = found->ai_addrlen;
        memcpy(&endpoint, found->ai_addr, size);
        freeaddrinfo(found);
    }
    int opened = socket(endpoint.any.sa_family, SOCKET_TYPE, 0);
    if (opened < 0 || setsockopt(opened, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(opened, &endpoint.any, size) != 0 || listen(opened, SOMAXCONN) != 0 ||
        getsockname(opened, &endpoint.any, &size) != 0) {
        int failure = errno;
        if (opened >= 0) {
            close(opened);
        }
        return error_set(err, FACET_UNAVAILABLE, "cannot listen on %s: %s%s",
                         rpc_address_format("", address).text, strerror(failure),
                         failure == EADDRINUSE ? "; is another server running there?" : "");
    }
    if (!address->ipc) {
        address->port = ntohs(endpoint.any.sa_family == AF_INET ? endpoint.four.sin_port
                                                                : endpoint.six.sin6_port);
    }
    *listener = opened;
    return FACET_OK;
}

int rpc_accept(int listener, bool *local)
{
    union endpoint peer = {0};
    int socket =
        accept4(listener, &peer.any, &(socklen_t){sizeof(peer)}, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
            log_line("cannot accept a connection: %s", strerror(errno));
            usleep(PAUSE_US);
        }
        return -1;
    }
    *local = rpc_address_is_local(&peer.any);
    if (peer.any.sa_family != AF_UNIX) {
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        /* Or a machine that vanished would keep its slot among max_connections for ever. */
        setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    }
    return socket;
}
