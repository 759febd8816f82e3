/* The client's side of TLS, on a socket that it borrows. */
#ifndef SPIKED_CLIENT_CHANNEL_TLS_H
#define SPIKED_CLIENT_CHANNEL_TLS_H

#include "channel_socket.h"

#include <sys/types.h>

typedef struct tls_session tls_session;

/* A session that will accept only a certificate for `host` that the CA file vouches for. Free it even if this
 * fails. */
spiked_status tls_new(const char *host, const char *ca_file, tls_session **made);
spiked_status tls_shake_hands(tls_session *self, int socket, const wait_limit *wait);
spiked_status tls_send_all(tls_session *self, const uint8_t *data, size_t bytes, const wait_limit *wait);

/* As recv(2), with EPROTO for bytes that cannot be decrypted. */
ssize_t tls_receive(tls_session *self, void *data, size_t capacity, int flags);
void tls_free(tls_session *self); /* accepts NULL */

#endif
