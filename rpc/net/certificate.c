#include "rpc/net/certificate.h"

#include "base/error.h"
#include "base/memory.h"
#include "rpc/access/private_file.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

static bool show_chain(SSL_CTX *context, X509 *certificate, EVP_PKEY *key, BIO *others)
{
    bool taken = SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 1) == 1;
    for (X509 *next; taken && (next = PEM_read_bio_X509(others, NULL, NULL, "")) != NULL;) {
        taken = SSL_CTX_add1_chain_cert(context, next) == 1;
        X509_free(next);
    }
    return taken;
}

static enum facet_code use_pair(SSL_CTX *context, const char *certificate_text,
                                const char *key_text, struct facet_error *err)
{
    BIO *certificate_input = memory_require(BIO_new_mem_buf(certificate_text, -1));
    BIO *key_input = memory_require(BIO_new_mem_buf(key_text, -1));
    /* Given a password, even an empty one, OpenSSL does not ask the terminal for it. */
    X509 *certificate = PEM_read_bio_X509(certificate_input, NULL, NULL, "");
    EVP_PKEY *key = PEM_read_bio_PrivateKey(key_input, NULL, NULL, "");
    enum facet_code rc = FACET_OK;
    if (certificate == NULL) {
        rc = error_set(err, FACET_INVALID, "tls_certificate holds no certificate in PEM form");
    } else if (key == NULL) {
        rc = error_set(err, FACET_INVALID,
                       "tls_key holds no private key in PEM form without a password");
    } else if (X509_check_private_key(certificate, key) != 1) {
        rc = error_set(err, FACET_INVALID,
                       "tls_key is not the key of the first certificate in tls_certificate");
    } else if (!show_chain(context, certificate, key, certificate_input)) {
        const char *reason = ERR_reason_error_string(ERR_peek_last_error());
        rc = error_set(err, FACET_UNSUPPORTED, "cannot serve TLS with this certificate: %s",
                       reason != NULL ? reason : "OpenSSL refuses it");
    }
    ERR_clear_error();
    EVP_PKEY_free(key);
    X509_free(certificate);
    BIO_free(key_input);
    BIO_free(certificate_input);
    return rc;
}

enum facet_code net_certificate_load(const struct rpc_config *config, SSL_CTX **loaded,
                                     struct facet_error *err)
{
    if (*config->tls_certificate == '\0' || *config->tls_key == '\0') {
        return error_set(err, FACET_INVALID,
                         "TLS needs both tls_certificate and tls_key in the configuration file");
    }
    enum facet_code rc = FACET_OK;
    struct buffer certificate = {0}, key = {0};
    SSL_CTX *context = memory_require(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    /* Clients keep their connections, so sessions are not worth remembering. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    TRY(private_file_read(config->tls_certificate, &certificate, err));
    TRY(private_file_read(config->tls_key, &key, err));
    TRY(use_pair(context, buffer_text(&certificate), buffer_text(&key), err));
    *loaded = context;
    context = NULL;
out:
    SSL_CTX_free(context);
    buffer_fini(&certificate);
    buffer_fini(&key);
    return rc;
}
