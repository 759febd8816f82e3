/* OpenSSL works on a pair of memory buffers, and this file moves their bytes. If OpenSSL wrote to the socket
 * itself, a lost connection would raise SIGPIPE in the caller's program. */
#include "channel_tls.h"

#include "status.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { BUFFER_BYTES = 128 * 1024 };

struct tls_session {
    SSL *ssl;
    BIO *wire; /* the buffers' end that faces the socket */
    int socket;
};

/* Also empties this thread's queue of OpenSSL errors, which the caller's program shares. */
static const char *take_reason(void) {
    unsigned long error = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    ERR_clear_error();
    return reason ? reason : "OpenSSL gave no reason";
}

static bool require_host(SSL *ssl, const char *host) {
    X509_VERIFY_PARAM *checks = SSL_get0_param(ssl);
    /* The CA file may hold any certificate of the chain, the server's own included. */
    X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    return X509_VERIFY_PARAM_set1_ip_asc(checks, host) ||
           (X509_VERIFY_PARAM_set1_host(checks, host, 0) && SSL_set_tlsext_host_name(ssl, host));
}

spiked_status tls_new(const char *host, const char *ca_file, tls_session **made) {
    if (!ca_file)
        return failure(SPIKED_INVALID, "TLS needs the certificate of whoever signed the server's: "
                                       "name its file in SPIKED_CA_FILE");
    tls_session *self = *made = calloc(1, sizeof *self);
    ERR_clear_error();
    SSL_CTX *context = self ? SSL_CTX_new(TLS_client_method()) : NULL;
    if (!context)
        return failure(SPIKED_NO_MEMORY, "cannot set up TLS: %s", take_reason());
    bool loaded = SSL_CTX_load_verify_file(context, ca_file);
    self->ssl = loaded ? SSL_new(context) : NULL;
    SSL_CTX_free(context); /* the session holds its own reference */
    if (!loaded)
        return failure(SPIKED_INVALID, "cannot use the CA file %s: %s", ca_file, take_reason());
    BIO *inner;
    if (!self->ssl || !SSL_set_min_proto_version(self->ssl, TLS1_2_VERSION) ||
        !require_host(self->ssl, host) || !BIO_new_bio_pair(&inner, BUFFER_BYTES, &self->wire, BUFFER_BYTES))
        return failure(SPIKED_NO_MEMORY, "cannot set up TLS: %s", take_reason());
    SSL_set_bio(self->ssl, inner, inner);
    SSL_set_options(self->ssl, SSL_OP_NO_RENEGOTIATION);
    return SPIKED_OK;
}

static spiked_status send_buffered(tls_session *self, const wait_limit *wait) {
    spiked_status status = SPIKED_OK;
    char *data;
    for (int bytes; !status && (bytes = BIO_nread(self->wire, &data, BUFFER_BYTES)) > 0;)
        status = socket_send_all(self->socket, data, (size_t)bytes, wait);
    return status;
}

/* As recv(2). Call it only when OpenSSL wants more, so that the buffer has room. */
static ssize_t receive_into_buffer(tls_session *self, int flags) {
    char *room;
    int capacity = BIO_nwrite0(self->wire, &room);
    ssize_t got = recv(self->socket, room, (size_t)capacity, flags);
    if (got > 0)
        BIO_nwrite(self->wire, &room, (int)got);
    return got;
}

static spiked_status handshake_failure(const tls_session *self, const char *ca_file) {
    long verdict = SSL_get_verify_result(self->ssl);
    const char *reason = take_reason();
    if (verdict == X509_V_OK)
        return failure(SPIKED_PROTOCOL, "TLS failed (%s); the server may want tcp://", reason);
    return failure(SPIKED_UNAUTHENTICATED,
                   "TLS failed (%s): the server's certificate must be for this host name and signed by %s",
                   X509_verify_cert_error_string(verdict), ca_file);
}

spiked_status tls_shake_hands(tls_session *self, int socket, const wait_limit *wait) {
    self->socket = socket;
    for (;;) {
        ERR_clear_error();
        int state = SSL_get_error(self->ssl, SSL_connect(self->ssl));
        if (state != SSL_ERROR_NONE && state != SSL_ERROR_WANT_READ)
            return handshake_failure(self, wait->options->ca_file);
        spiked_status status = send_buffered(self, wait);
        if (status || state == SSL_ERROR_NONE)
            return status;
        ssize_t got = receive_into_buffer(self, 0);
        if (got == 0)
            return failure(SPIKED_DISCONNECTED, "the server closed the connection during the TLS handshake");
        if (got < 0 && (status = socket_retry(wait)))
            return status;
    }
}

spiked_status tls_send_all(tls_session *self, const uint8_t *data, size_t bytes, const wait_limit *wait) {
    for (;;) {
        size_t written;
        ERR_clear_error();
        int state = SSL_get_error(self->ssl, SSL_write_ex(self->ssl, data, bytes, &written));
        if (state != SSL_ERROR_NONE && state != SSL_ERROR_WANT_WRITE)
            return failure(SPIKED_DISCONNECTED, "TLS failed: %s", take_reason());
        spiked_status status = send_buffered(self, wait);
        if (status || state == SSL_ERROR_NONE)
            return status;
    }
}

ssize_t tls_receive(tls_session *self, void *data, size_t capacity, int flags) {
    for (;;) {
        size_t decrypted;
        ERR_clear_error();
        int state = SSL_get_error(self->ssl, SSL_read_ex(self->ssl, data, capacity, &decrypted));
        if (state == SSL_ERROR_NONE || state == SSL_ERROR_ZERO_RETURN)
            return state == SSL_ERROR_NONE ? (ssize_t)decrypted : 0;
        if (state != SSL_ERROR_WANT_READ) {
            ERR_clear_error();
            errno = EPROTO;
            return -1;
        }
        ssize_t got = receive_into_buffer(self, flags);
        if (got <= 0)
            return got;
    }
}

void tls_free(tls_session *self) {
    if (!self)
        return;
    SSL_free(self->ssl);
    BIO_free(self->wire);
    free(self);
}
