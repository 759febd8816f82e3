#include "daemon/server/server.h"

#include "daemon/config/memory_limit.h"
#include "daemon/monitor/notify.h"

#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

enum { SHUTDOWN_POLL_MS = 2, LAST_REPLIES_MS = 50, FAILED_DEVICE_SECONDS = 20 };

static void poll_transport(void *context) {
    struct server *server = context;
    if (server->transport)
        transport_poll(server->transport);
}

static void on_device_failed(void *context, const struct fault *why, void *subject) {
    struct server *server = context;
    struct object *culprit = subject;
    alarm(FAILED_DEVICE_SECONDS); /* ends the process even if a worker is stuck in the driver */
    log_error("the device has failed", log_text("reason", why->message),
              log_text("name", culprit ? culprit->name : ""),
              log_text("user", culprit ? culprit->owner->name : ""));
    notify_send("STATUS=The device has failed");
    if (culprit)
        storage_blame(&server->storage, culprit);
    server_stop(server);
}

static void reconfigure(void *context, daemon_config *config) {
    struct server *server = context;
    users_limit(&server->users, config, memory_limit());
    config_free(server->config);
    server->config = config;
    storage_reconfigure(&server->storage);
}

bool server_start(struct server *server, daemon_config *config, struct fault *why) {
    *server = (struct server){.config = config,
                              .registry = {.scheduler = &server->scheduler, .users = &server->users},
                              .rpc = {.registry = &server->registry, .storage = &server->storage}};
    randombytes_buf(&server->rpc.instance, sizeof server->rpc.instance);
    server->rpc.instance >>= 11; /* so that it is exact as a JSON number */
    signal(SIGXFSZ, SIG_IGN);    /* a limit on file sizes fails the write instead */
    identity_init();
    users_init(&server->users, config);
    reload_open(&server->reload, &server->config, reconfigure, server);
    if (!scheduler_open(&server->scheduler, &server->users,
                        (struct scheduler_hooks){poll_transport, on_device_failed, server}, why) ||
        !(server->monitor = monitor_open(&server->rpc, why)) ||
        !storage_open(&server->storage, &server->registry, notify_progress, why) ||
        !(server->transport = transport_open(uv_default_loop(), rpc_receive, &server->rpc, why)) ||
        !transport_listen(server->transport, config, why))
        return false;
    users_limit(&server->users, config, memory_limit()); /* only now, so that all that was saved comes back */
    storage_resume(&server->storage);
    monitor_start(server->monitor, server->transport);
    notify_send("READY=1");
    return true;
}

/* ---- Stopping ---- */

static bool is_busy(const struct server *server) {
    return server->rpc.open_calls || work_under_way() || server->storage.tasks ||
           scheduler_oldest(&server->scheduler) ||
           (server->phase == SERVER_REMOVING && server->registry.object_count);
}

static void close_all(struct server *server) {
    if (server->transport)
        transport_close(server->transport);
    server->transport = NULL;
    scheduler_close(&server->scheduler);
    timer_free(server->shutdown);
}

/* Halts all work until no call is open, has storage save what it must, then removes every object. */
static void continue_shutdown(void *context) {
    struct server *server = context;
    if (server->phase == SERVER_REMOVING && server->scheduler.device_failed)
        _exit(EXIT_FAILURE); /* tearing down a failed context can hang, and all is saved that can be */
    if (server->phase != SERVER_SAVING)
        registry_visit(&server->registry, server->phase == SERVER_HALTING ? object_halt : object_remove);
    uint64_t wait_ms = SHUTDOWN_POLL_MS;
    if (is_busy(server)) {
        /* it is looked at again */
    } else if (server->phase == SERVER_HALTING) {
        server->phase = SERVER_SAVING;
        notify_send("STOPPING=1");
        if (server->storage.registry)
            storage_save_all(&server->storage);
    } else if (server->phase == SERVER_SAVING) {
        server->phase = SERVER_REMOVING;
        if (server->storage.registry)
            storage_close(&server->storage);
        monitor_close(server->monitor);
        /* nng cannot tell when a reply has left, and drops those that have not as it closes. */
        wait_ms = server->transport && transport_peer_count(server->transport) ? LAST_REPLIES_MS : 0;
    } else {
        close_all(server);
        return;
    }
    timer_start(server->shutdown, wait_ms);
}

void server_stop(struct server *server) {
    if (server->phase != SERVER_RUNNING)
        return;
    server->phase = SERVER_HALTING;
    server->registry.stopping = true;
    reload_close(&server->reload);
    server->shutdown = timer_new(continue_shutdown, server);
    timer_start(server->shutdown, 0);
}

void server_free(struct server *server) {
    rpc_free(&server->rpc);
    if (server->storage.registry)
        storage_free(&server->storage);
    scheduler_free(&server->scheduler);
    users_free(&server->users);
    registry_free(&server->registry);
    config_free(server->config);
}
