#include "daemon/server/server.h"

#include "daemon/rpc/retry.h"
#include "daemon/rpc/routes.h"
#include "daemon/scheduler/scheduler.h"
#include "daemon/server/services.h"
#include "daemon/transport/transport.h"

#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

enum { SHUTDOWN_POLL_MS = 2, LAST_REPLIES_MS = 50, FAILED_DEVICE_SECONDS = 20, HOST_MEMORY_PERCENT = 80 };

/* Linux lets malloc succeed and kills the process later, so the daemon has to refuse in good time. */
static void cap_host_memory(struct server *server) {
    uint64_t machine = uv_get_total_memory(), cgroup = uv_get_constrained_memory();
    uint64_t bytes = cgroup && cgroup < machine ? cgroup : machine;
    sk_account_set_limit(&server->host_memory, bytes / 100 * HOST_MEMORY_PERCENT);
}

bool server_start(struct server *server, uv_loop_t *loop, daemon_config *config, struct fault *why) {
    *server = (struct server){.loop = loop, .config = config, .host_memory.name = "the server's host memory"};
    list_init(&server->tenants);
    randombytes_buf(&server->instance, sizeof server->instance);
    server->instance >>= 11; /* so that it is exact as a JSON number */
    identity_init();
    if (!scheduler_open(server, why)) {
        server->flushed = true; /* the services never started */
        return false;
    }
    if (!services_start(server, why) ||
        !(server->transport = transport_open(loop, rpc_receive, server, why)) ||
        !transport_listen(server->transport, config, why))
        return false;
    cap_host_memory(server); /* only now, so that all that was saved comes back */
    services_ready(server);
    return true;
}

void server_reconfigure(struct server *server, daemon_config *config) {
    config_free(server->config);
    server->config = config;
    for (uint32_t i = 0; i < server->scheduler->device_count; i++)
        sk_account_set_limit(&server->scheduler->devices[i].memory, config->device_memory);
    LIST_EACH (at, &server->tenants) {
        tenant_configure(CONTAINER_OF(at, struct tenant, link), server);
    }
}

void server_check_device(struct server *server, const struct fault *why, struct object *culprit) {
    if (why->engine != SK_DEVICE_FAILED || server->device_failed)
        return;
    server->device_failed = true;
    alarm(FAILED_DEVICE_SECONDS); /* ends the process even if a worker is stuck in the driver */
    log_error("the device has failed", log_text("reason", why->message),
              log_text("name", culprit ? culprit->name : ""),
              log_text("user", culprit ? culprit->owner->name : ""));
    services_device_failed(server, culprit);
    server_stop(server);
}

/* Newest first. A visit may remove any objects. */
static void visit_objects(struct server *server, void (*visit)(struct object *)) {
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct shelf *shelf = &server->registry.shelves[kind];
        for (size_t i = shelf->count; i-- > 0;)
            if (i < shelf->count)
                visit(shelf->objects[i]);
    }
}

static void halt(struct object *object) {
    if (object->type->halt)
        object->type->halt(object);
}

static void on_flushed(void *context) {
    struct server *server = context;
    server->flushed = true;
    /* nng cannot tell when a reply has left, and drops those that have not as it closes. */
    bool connected = server->transport && transport_peer_count(server->transport);
    timer_start(server->shutdown, connected ? LAST_REPLIES_MS : 0);
}

/* Halts all work until no call is open, has the services save what they must, then removes every object. */
static void continue_shutdown(void *context) {
    struct server *server = context;
    if (server->flushed && server->device_failed)
        _exit(EXIT_FAILURE); /* tearing down a failed context can hang, and all is saved that can be */
    visit_objects(server, server->flushed ? object_remove : halt);
    if (server->open_calls || server->open_work || scheduler_oldest(server->scheduler) ||
        (server->flushed && server->objects)) {
        timer_start(server->shutdown, SHUTDOWN_POLL_MS);
    } else if (!server->flushed) {
        services_stop(server, on_flushed, server);
    } else {
        if (server->transport)
            transport_close(server->transport);
        server->transport = NULL;
        scheduler_close(server->scheduler);
        timer_free(server->shutdown);
    }
}

void server_stop(struct server *server) {
    if (server->stopping)
        return;
    server->stopping = true;
    server->shutdown = timer_new(server->loop, continue_shutdown, server);
    timer_start(server->shutdown, 0);
}

void server_free(struct server *server) {
    /* A reply kept for one tenant may share memory that is charged to another. */
    LIST_EACH (at, &server->tenants) {
        retry_cache_free(CONTAINER_OF(at, struct tenant, link)->retries);
    }
    scheduler_free(server->scheduler);
    LIST_EACH (at, &server->tenants) {
        tenant_free(CONTAINER_OF(at, struct tenant, link));
    }
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        free(server->registry.shelves[kind].objects);
    tokens_clear(&server->tokens);
    config_free(server->config);
}
