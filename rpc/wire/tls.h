/* TLS on a socket that does not block. */
#ifndef RPC_WIRE_TLS_H
#define RPC_WIRE_TLS_H

#include "facet_types.h"

struct tls;
struct ssl_ctx_st;

/* Trusts the certificates in `ca_file`, or if that is NULL the system's. */
enum facet_code tls_new(const char *ca_file, struct tls **tls, struct facet_error *err);

/* The server's side of one session. */
struct tls *tls_accept(struct ssl_ctx_st *context, int socket);

/* These two accept NULL. */
void tls_free(struct tls *tls);
void tls_end(struct tls *tls);

/* Starts a session, whose peer must prove to be `host`: a name or an address. */
void tls_begin(struct tls *tls, int socket, const char *host);

/* These return 0 or an errno value, and the first shakes hands. After EAGAIN, wait for *events and
 * repeat the call as it was. */
int tls_send(struct tls *tls, struct facet_slice bytes, short *events);
int tls_receive(struct tls *tls, char *space, size_t room, size_t *count, short *events);

/* Tells the peer that nothing more will be sent, if the socket takes that at once. */
void tls_shut_down(struct tls *tls);

/* Why a certificate was refused since this was last asked, or NULL. */
const char *tls_take_distrust(struct tls *tls);

#endif
