/* Serves /metrics and /health over HTTP, from a thread of its own, so that both answer while the loop is
 * stuck. */
#ifndef SPIKED_DAEMON_MONITOR_ENDPOINT_H
#define SPIKED_DAEMON_MONITOR_ENDPOINT_H

#include "daemon/base/fault.h"

typedef struct endpoint endpoint;

typedef struct {
    char *metrics;        /* from malloc */
    const char *ailment;  /* a string constant, or NULL if all is well */
    uint64_t valid_until; /* by uv_hrtime; with no newer report by then, the loop counts as stuck */
} endpoint_report;

/* It is unhealthy until its first report. */
endpoint *endpoint_open(const char *address, struct fault *why);
void endpoint_publish(endpoint *endpoint, endpoint_report report); /* takes the metrics */
void endpoint_close(endpoint *endpoint);

#endif
