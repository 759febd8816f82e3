/* The monitor: a timer on the event loop that judges the daemon's health, feeds the watchdog while that is
 * good, and refreshes what the HTTP endpoint serves. With neither to serve, it does nothing. */
#ifndef SPIKED_DAEMON_MONITOR_MONITOR_H
#define SPIKED_DAEMON_MONITOR_MONITOR_H

#include "daemon/rpc/rpc.h"

struct monitor;

struct monitor *monitor_open(const struct rpc *rpc, struct fault *why);
void monitor_start(struct monitor *monitor, const struct transport *transport);
void monitor_close(struct monitor *monitor); /* accepts NULL */

/* Prometheus's text, from malloc, or NULL. */
char *metrics_render(const struct rpc *rpc, const struct transport *transport);

#endif
