/* The server: wires the daemon's parts together, and starts and stops them. It belongs to the event loop. */
#ifndef SPIKED_DAEMON_SERVER_SERVER_H
#define SPIKED_DAEMON_SERVER_SERVER_H

#include "daemon/monitor/monitor.h"
#include "daemon/server/reload.h"

struct server {
    daemon_config *config; /* owned; a reload replaces it */
    struct users users;
    struct scheduler scheduler;
    struct registry registry;
    struct storage storage;
    struct rpc rpc;
    struct transport *transport;
    struct monitor *monitor;
    struct reload reload;

    enum { SERVER_RUNNING, SERVER_HALTING, SERVER_SAVING, SERVER_REMOVING } phase;
    struct timer *shutdown;
};

/* Takes the config, even if it fails. It opens the devices, loads what was stored and listens. Whatever the
 * result, the caller runs the loop until it ends, then calls server_free. */
bool server_start(struct server *server, daemon_config *config, struct fault *why);

/* Refuses new requests, ends the running ones, saves, and closes everything. */
void server_stop(struct server *server);
void server_free(struct server *server);

#endif
