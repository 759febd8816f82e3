/* Ties storage, the monitor and reloading to the server's life. It owns the monitor and the SIGHUP watcher.
 */
#include "daemon/server/services.h"

#include "daemon/log/log.h"
#include "daemon/monitor/monitor.h"
#include "daemon/monitor/notify.h"
#include "daemon/storage/storage.h"

#include <signal.h>
#include <stdlib.h>

struct services {
    struct server *server;
    struct monitor *monitor;
    uv_signal_t hangup;
    bool reloading, reload_again;
    daemon_config *next;
    config_problem problem;
    callback stopped; /* set once the server is stopping */
    void *stopped_context;
};

static void stop_storage(struct services *services);
static void on_hangup(uv_signal_t *handle, int number);

static void reread(void *context) {
    struct services *services = context;
    services->next = config_reread(services->server->config, &services->problem);
}

static void apply(struct server *server, daemon_config *next) {
    const char *fixed = config_needs_restart(server->config, next);
    if (fixed)
        log_warning("a changed setting needs a restart", log_text("setting", fixed));
    config_keep_fixed(next, server->config);
    server_reconfigure(server, next);
    if (server->storage)
        storage_reconfigure(server->storage);
    log_set_level(next->log_level);
    log_info("settings reloaded");
}

static void on_reread(void *context) {
    struct services *services = context;
    services->reloading = false;
    if (services->next)
        apply(services->server, services->next);
    else
        log_error("the settings were not reloaded", log_text("cause", services->problem.text));
    if (services->stopped) {
        stop_storage(services);
        return;
    }
    notify_send("READY=1");
    if (services->reload_again)
        on_hangup(&services->hangup, SIGHUP);
}

static void on_hangup(uv_signal_t *handle, int number) {
    (void)number;
    struct services *services = handle->data;
    services->reload_again = services->reloading;
    if (services->reloading || services->server->stopping)
        return;
    services->reloading = true;
    notify_reloading();
    work_start(services->server, NULL, EFFORT_BRIEF, reread, on_reread, services);
}

bool services_start(struct server *server, struct fault *why) {
    struct services *services = server->services = new_record(sizeof *services);
    services->server = server;
    uv_signal_init(server->loop, &services->hangup);
    services->hangup.data = services;
    uv_signal_start(&services->hangup, on_hangup, SIGHUP);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes fails the write instead */
    return (services->monitor = monitor_open(server, why)) &&
           (!server->config->state || storage_open(server, why));
}

void services_ready(struct server *server) {
    monitor_beat(server->services->monitor);
    notify_send("READY=1");
}

void services_device_failed(struct server *server, struct object *culprit) {
    notify_send("STATUS=The device has failed");
    if (server->storage && culprit)
        storage_blame(server->storage, culprit);
}

static void on_closed(uv_handle_t *handle) {
    struct services *services = handle->data;
    services->server->services = NULL;
    services->stopped(services->stopped_context);
    free(services);
}

static void close_handles(void *context) {
    struct services *services = context;
    monitor_close(services->monitor);
    uv_close((uv_handle_t *)&services->hangup, on_closed);
    signal(SIGHUP, SIG_IGN);
}

static void stop_storage(struct services *services) {
    if (services->server->storage)
        storage_close(services->server->storage, close_handles, services);
    else
        close_handles(services);
}

void services_stop(struct server *server, callback done, void *context) {
    struct services *services = server->services;
    notify_send("STOPPING=1");
    services->stopped = done;
    services->stopped_context = context;
    if (!services->reloading)
        stop_storage(services);
}
