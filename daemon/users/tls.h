/* The server's certificate and key, read from the files that the settings name. Both functions block. */
#ifndef SPIKED_DAEMON_USERS_TLS_H
#define SPIKED_DAEMON_USERS_TLS_H

#include "daemon/config/config.h"

#include <nng/nng.h>

/* True if they load, or none are named. */
bool tls_check(const daemon_config *config, config_problem *problem);

/* For a tls+tcp listener that has not started. */
bool tls_prepare_listener(nng_listener listener, const daemon_config *config, config_problem *problem);

#endif
