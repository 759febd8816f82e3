/* The server's TLS certificate and key, read from the files that the settings name. */
#ifndef SPIKED_DAEMON_CONFIG_CERTIFICATE_H
#define SPIKED_DAEMON_CONFIG_CERTIFICATE_H

#include "daemon/config/config.h"

#include <openssl/ssl.h>

/* Blocks. A server's context that holds both, for SSL_CTX_free; or NULL, with the problem. */
SSL_CTX *certificate_load(const daemon_config *config, config_problem *problem);

#endif
