/* The server's side of TLS. Each connection has a thread, which shakes hands and then copies bytes between
 * the encrypted socket and a plain local one.
 *
 * nng's own TLS is not used. It shakes hands on several threads with one Mbed TLS key, which conda-forge's
 * build does not lock: two clients at once can spoil an RSA key until the next start. */
#ifndef SPIKED_DAEMON_TRANSPORT_TLS_H
#define SPIKED_DAEMON_TRANSPORT_TLS_H

#include "daemon/config/config.h"

struct tls_server;

/* Blocks, to read the certificate. NULL, with the problem, if that cannot be used. */
struct tls_server *tls_server_new(const daemon_config *config, config_problem *problem);

/* Takes a connected socket, and returns the plain one that stands for it, or -1. When either closes, so does
 * the other. Neither blocks. */
int tls_server_wrap(struct tls_server *server, int encrypted);

/* Waits for the threads, so every plain socket must have been closed or shut down. Accepts NULL. */
void tls_server_free(struct tls_server *server);

#endif
