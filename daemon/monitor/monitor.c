/* A monitor owns its timer and its endpoint. */
#include "daemon/monitor/monitor.h"

#include "daemon/log/log.h"
#include "daemon/monitor/endpoint.h"
#include "daemon/monitor/notify.h"
#include "daemon/scheduler/scheduler.h"

#include <stdlib.h>
#include <sys/param.h>

#define BEAT_MS 500

struct monitor {
    struct server *server;
    endpoint *endpoint;
    struct timer *timer;
    uint64_t watchdog_ms;
    bool overdue;
};

static void on_timer(void *monitor) {
    monitor_beat(monitor);
}

struct monitor *monitor_open(struct server *server, struct fault *why) {
    const char *address = server->config->metrics_listen;
    endpoint *endpoint = address ? endpoint_open(address, why) : NULL;
    if (address && !endpoint)
        return NULL;
    struct monitor *monitor = new_record(sizeof *monitor);
    *monitor = (struct monitor){server, endpoint, timer_new(server->loop, on_timer, monitor),
                                notify_watchdog_ms(), false};
    return monitor;
}

static bool slice_is_overdue(struct monitor *monitor, uint64_t limit_ns) {
    const struct runner *oldest = scheduler_oldest(monitor->server->scheduler);
    bool overdue = oldest && now_ns() - oldest->started_ns > limit_ns;
    if (overdue && !monitor->overdue)
        log_error("a slice is overdue", log_count("id", oldest->object->id),
                  log_text("name", oldest->object->name), log_text("owner", oldest->tenant->name),
                  log_count("device", oldest->device->index));
    return monitor->overdue = overdue;
}

void monitor_beat(struct monitor *monitor) {
    const struct server *server = monitor->server;
    if (!monitor->endpoint && !monitor->watchdog_ms)
        return;
    uint64_t limit_ns = server->config->overdue_seconds * NS_PER_SECOND;
    const char *ailment = server->device_failed                 ? "the device has failed\n"
                          : slice_is_overdue(monitor, limit_ns) ? "a slice is overdue\n"
                                                                : NULL;
    if (monitor->watchdog_ms && !ailment)
        notify_send("WATCHDOG=1");
    if (monitor->endpoint)
        endpoint_publish(monitor->endpoint,
                         (endpoint_report){
                             .metrics = metrics_render(server),
                             .ailment = !ailment && server->stopping ? "stopping\n" : ailment,
                             .valid_until = now_ns() + BEAT_MS * NS_PER_MS + limit_ns,
                         });
    timer_start(monitor->timer, monitor->watchdog_ms ? MIN(monitor->watchdog_ms / 3 + 1, BEAT_MS) : BEAT_MS);
}

void monitor_close(struct monitor *monitor) {
    if (!monitor)
        return;
    if (monitor->endpoint)
        endpoint_close(monitor->endpoint);
    timer_free(monitor->timer);
    free(monitor);
}
