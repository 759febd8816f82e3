/* What runs beside the calls: storage, monitoring and reloading. The server calls these on its loop. */
#ifndef SPIKED_DAEMON_SERVER_SERVICES_H
#define SPIKED_DAEMON_SERVER_SERVICES_H

#include "daemon/server/server.h"

/* The devices are open and nothing listens yet. It may block, to restore what was stored. */
bool services_start(struct server *server, struct fault *why);

/* The server is listening. */
void services_ready(struct server *server);

/* A device has failed, and the server is about to stop. `culprit` is what was running, or NULL. */
void services_device_failed(struct server *server, struct object *culprit);

/* No call is open and no network or job is advancing, but all objects still exist. Saves them, unless the
 * device has failed, closes its handles and calls `done`. It also follows a services_start that failed. */
void services_stop(struct server *server, callback done, void *context);

#endif
