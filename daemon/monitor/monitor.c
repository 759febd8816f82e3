/* A monitor owns its timer and its endpoint. */
#include "daemon/monitor/monitor.h"

#include "daemon/base/log.h"
#include "daemon/monitor/endpoint.h"
#include "daemon/monitor/notify.h"
#include "daemon/scheduler/scheduler.h"

#include <stdlib.h>
#include <sys/param.h>

#define CHECK_MS 500

struct monitor {
    const struct rpc *rpc;
    const struct transport *transport;
    endpoint *endpoint;
    struct timer *timer;
    uint64_t watchdog_ms;
    bool overdue;
};

static void check(void *context);

struct monitor *monitor_open(const struct rpc *rpc, struct fault *why) {
    const char *address = rpc->registry->users->config->metrics_listen;
    endpoint *endpoint = address ? endpoint_open(address, why) : NULL;
    if (address && !endpoint)
        return NULL;
    struct monitor *monitor = new_record(sizeof *monitor);
    *monitor = (struct monitor){rpc, NULL, endpoint, timer_new(check, monitor), notify_watchdog_ms(), false};
    return monitor;
}

static bool slice_is_overdue(struct monitor *monitor, uint64_t limit_ns) {
    const struct runner *oldest = scheduler_oldest(monitor->rpc->registry->scheduler);
    bool overdue = oldest && now_ns() - oldest->started_ns > limit_ns;
    const struct object *object = overdue ? oldest->subject : NULL;
    if (overdue && !monitor->overdue)
        log_error("a slice is overdue", log_count("id", object->id), log_text("name", object->name),
                  log_text("owner", oldest->user->name), log_count("device", oldest->device->index));
    return monitor->overdue = overdue;
}

static void check(void *context) {
    struct monitor *monitor = context;
    const struct registry *registry = monitor->rpc->registry;
    if (!monitor->endpoint && !monitor->watchdog_ms)
        return;
    uint64_t limit_ns = registry->users->config->overdue_seconds * NS_PER_SECOND;
    const char *ailment = registry->scheduler->device_failed    ? "the device has failed\n"
                          : slice_is_overdue(monitor, limit_ns) ? "a slice is overdue\n"
                                                                : NULL;
    if (monitor->watchdog_ms && !ailment)
        notify_send("WATCHDOG=1");
    if (monitor->endpoint)
        endpoint_publish(monitor->endpoint,
                         (endpoint_report){
                             .metrics = metrics_render(monitor->rpc, monitor->transport),
                             .ailment = !ailment && registry->stopping ? "stopping\n" : ailment,
                             .valid_until = now_ns() + CHECK_MS * NS_PER_MS + limit_ns,
                         });
    timer_start(monitor->timer,
                monitor->watchdog_ms ? MIN(monitor->watchdog_ms / 3 + 1, CHECK_MS) : CHECK_MS);
}

void monitor_start(struct monitor *monitor, const struct transport *transport) {
    monitor->transport = transport;
    check(monitor);
}

void monitor_close(struct monitor *monitor) {
    if (!monitor)
        return;
    if (monitor->endpoint)
        endpoint_close(monitor->endpoint);
    timer_free(monitor->timer);
    free(monitor);
}
