#include "rpc/wire/tls.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

struct tls {
    SSL_CTX *context;
    BIO_METHOD *sending;
    SSL *session; /* NULL while there is no connection. */
    int socket;
    long verdict;
};

/* OpenSSL's own way of writing to a socket raises SIGPIPE, which a library must not. */
static int send_quietly(BIO *output, const char *bytes, int size)
{
    const struct tls *tls = BIO_get_data(output);
    ssize_t sent = send(tls->socket, bytes, (size_t)size, MSG_NOSIGNAL);
    BIO_clear_retry_flags(output);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR)) {
        BIO_set_retry_write(output);
    }
    return (int)sent;
}

static long control(BIO *output, int command, long number, void *pointer)
{
    (void)output, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static struct tls *new_tls(SSL_CTX *context)
{
    struct tls *tls = memory_zeroed(1, sizeof(*tls));
    tls->context = context;
    tls->sending = memory_require(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "facet"));
    BIO_meth_set_write(tls->sending, send_quietly);
    BIO_meth_set_ctrl(tls->sending, control);
    return tls;
}

enum facet_code tls_new(const char *ca_file, struct tls **made, struct facet_error *err)
{
    struct tls *tls = new_tls(memory_require(SSL_CTX_new(TLS_client_method())));
    SSL_CTX_set_min_proto_version(tls->context, TLS1_2_VERSION);
    SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER, NULL);
    /* Frames carry their length, so a cut is noticed without TLS's own farewell. */
    SSL_CTX_set_options(tls->context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    if (ca_file == NULL) {
        SSL_CTX_set_default_verify_paths(tls->context);
    } else if (SSL_CTX_load_verify_file(tls->context, ca_file) != 1) {
        unsigned long failure = ERR_peek_error();
        ERR_clear_error();
        tls_free(tls);
        return error_set(err, FACET_INVALID, "cannot read the CA file %s: %s",
                         SHOWN(slice_of(ca_file)),
                         ERR_SYSTEM_ERROR(failure) ? strerror(ERR_GET_REASON(failure))
                                                   : "it holds no certificate in PEM form");
    }
    *made = tls;
    return FACET_OK;
}

void tls_end(struct tls *tls)
{
    if (tls != NULL) {
        SSL_free(tls->session);
        tls->session = NULL;
    }
}

void tls_free(struct tls *tls)
{
    if (tls != NULL) {
        tls_end(tls);
        BIO_meth_free(tls->sending);
        SSL_CTX_free(tls->context);
        free(tls);
    }
}

static void new_session(struct tls *tls, int socket)
{
    tls->socket = socket;
    tls->verdict = X509_V_OK;
    tls->session = memory_require(SSL_new(tls->context));
    BIO *output = memory_require(BIO_new(tls->sending));
    BIO_set_data(output, tls);
    BIO_set_init(output, 1);
    SSL_set_bio(tls->session, memory_require(BIO_new_socket(socket, BIO_NOCLOSE)), output);
}

struct tls *tls_accept(SSL_CTX *context, int socket)
{
    SSL_CTX_up_ref(context);
    struct tls *tls = new_tls(context);
    new_session(tls, socket);
    SSL_set_accept_state(tls->session);
    return tls;
}

void tls_begin(struct tls *tls, int socket, const char *host)
{
    new_session(tls, socket);
    SSL_set_connect_state(tls->session);
    X509_VERIFY_PARAM *checks = SSL_get0_param(tls->session);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, host) != 1) {
        /* Only a lack of memory makes it fail, and then no name would be checked. */
        memory_require(X509_VERIFY_PARAM_set1_host(checks, host, 0) == 1 ? checks : NULL);
        SSL_set_tlsext_host_name(tls->session, host);
    }
}

static int failure_of(struct tls *tls, int returned, short *events)
{
    int system_failure = errno, failure = SSL_get_error(tls->session, returned);
    ERR_clear_error();
    tls->verdict = SSL_get_verify_result(tls->session);
    switch (failure) {
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        *events = failure == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
        return EAGAIN;
    case SSL_ERROR_ZERO_RETURN:
        return ECONNRESET;
    case SSL_ERROR_SYSCALL:
        return system_failure != 0 && system_failure != EAGAIN ? system_failure : ECONNRESET;
    default:
        return EPROTO;
    }
}

int tls_send(struct tls *tls, struct facet_slice bytes, short *events)
{
    size_t sent = 0;
    ERR_clear_error();
    errno = 0;
    int returned = SSL_write_ex(tls->session, bytes.data, bytes.size, &sent);
    return returned == 1 ? 0 : failure_of(tls, returned, events);
}

int tls_receive(struct tls *tls, char *space, size_t room, size_t *count, short *events)
{
    ERR_clear_error();
    errno = 0;
    int returned = SSL_read_ex(tls->session, space, room, count);
    return returned == 1 ? 0 : failure_of(tls, returned, events);
}

void tls_shut_down(struct tls *tls)
{
    SSL_shutdown(tls->session);
    ERR_clear_error();
}

const char *tls_take_distrust(struct tls *tls)
{
    long verdict = tls->verdict;
    tls->verdict = X509_V_OK;
    return verdict == X509_V_OK ? NULL : X509_verify_cert_error_string(verdict);
}
