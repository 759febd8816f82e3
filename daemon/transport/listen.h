/* Listens on the configured addresses.
 *
 * nng accepts ipc connections. Those from the network are accepted here, because nng gives no way to count
 * or close one that has not greeted, or to say when its link counts as dead. */
#ifndef SPIKED_DAEMON_TRANSPORT_LISTEN_H
#define SPIKED_DAEMON_TRANSPORT_LISTEN_H

#include "daemon/base/fault.h"
#include "daemon/config/config.h"

#include <nng/nng.h>
#include <uv.h>

enum { NNG_HEADER_BYTES = 64 }; /* nng counts its own header against a limit on messages */

struct listeners;

/* Takes a connection from the network, as a socket of plain bytes even if it came by TLS. */
typedef void (*connection_taker)(void *context, int socket);

struct listeners *listeners_new(uv_loop_t *loop, connection_taker take, void *context);

/* Listens on all of the config's addresses, then prints them. */
bool listeners_start(struct listeners *listeners, nng_socket socket, const daemon_config *config,
                     struct fault *why);

/* Every socket that was taken must have been closed or shut down. Accepts NULL. */
void listeners_close(struct listeners *listeners);

#endif
