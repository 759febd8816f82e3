/* Listeners. They belong to their socket, and end with it. */
#ifndef SPIKED_DAEMON_TRANSPORT_LISTEN_H
#define SPIKED_DAEMON_TRANSPORT_LISTEN_H

#include "daemon/base/fault.h"
#include "daemon/config/config.h"

#include <nng/nng.h>

bool listen_on_all(nng_socket socket, const daemon_config *config, struct fault *why);

/* Whether its peers are on this machine, and so known by their uid. */
bool listener_is_local(nng_listener listener);
size_t listener_message_limit(nng_listener listener);

#endif
