/* The monitor: a beat on the event loop that judges the daemon's health, feeds the watchdog while that is
 * good, and refreshes what the HTTP endpoint serves. With neither to serve, there is no beat. */
#ifndef SPIKED_DAEMON_MONITOR_MONITOR_H
#define SPIKED_DAEMON_MONITOR_MONITOR_H

#include "daemon/server/server.h"

struct monitor;

struct monitor *monitor_open(struct server *server, struct fault *why);
void monitor_beat(struct monitor *monitor);  /* now, and from now on */
void monitor_close(struct monitor *monitor); /* accepts NULL */

/* Prometheus's text, from malloc, or NULL. */
char *metrics_render(const struct server *server);

#endif
