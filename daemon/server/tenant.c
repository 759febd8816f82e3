#include "daemon/server/tenant.h"

#include "daemon/scheduler/scheduler.h"
#include "daemon/users/identity.h"

#include <stdio.h>
#include <string.h>

static const char *account_name(const struct tenant *tenant, const char *resource) {
    char name[128];
    snprintf(name, sizeof name, "the %s quota of user '%.64s'", resource, tenant->name);
    return arena_text(tenant->arena, name);
}

struct tenant *tenant_named(struct server *server, const char *name) {
    LIST_EACH (at, &server->tenants) {
        struct tenant *tenant = CONTAINER_OF(at, struct tenant, link);
        if (strcmp(tenant->name, name) == 0)
            return tenant;
    }
    struct scheduler *scheduler = server->scheduler;
    struct arena *arena = arena_new(NULL);
    struct tenant *tenant = arena_record(arena, sizeof *tenant);
    tenant->arena = arena;
    tenant->name = arena_text(arena, name);
    tenant->host_memory.name = account_name(tenant, "host memory");
    tenant->host_memory.parent = &server->host_memory;
    tenant->disk.name = account_name(tenant, "disk");
    tenant->shares = arena_record(arena, scheduler->device_count * sizeof *tenant->shares);
    for (uint32_t i = 0; i < scheduler->device_count; i++)
        tenant->shares[i].memory = (sk_account){.name = account_name(tenant, "device memory"),
                                                .parent = &scheduler->devices[i].memory};
    list_init(&tenant->brief_work.waiting);
    list_init(&tenant->long_work.waiting);
    list_append(&server->tenants, &tenant->link);
    tenant_configure(tenant, server);
    return tenant;
}

void tenant_configure(struct tenant *tenant, const struct server *server) {
    tenant->limits = *config_quota(server->config, tenant->name);
    tenant->administrator = identity_is_administrator(server->config, tenant->name);
    sk_account_set_limit(&tenant->host_memory, tenant->limits.host_memory);
    sk_account_set_limit(&tenant->disk, tenant->limits.disk);
    for (uint32_t i = 0; i < server->scheduler->device_count; i++)
        sk_account_set_limit(&tenant->shares[i].memory, tenant->limits.device_memory);
}

bool tenant_speaks_for(const struct tenant *tenant, const char *user) {
    return tenant->administrator || strcmp(tenant->name, user) == 0;
}

uint64_t tenant_device_bytes(const struct tenant *tenant, const struct server *server) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < server->scheduler->device_count; i++)
        bytes += sk_account_used(&tenant->shares[i].memory);
    return bytes;
}

void tenant_free(struct tenant *tenant) {
    link_remove(&tenant->link);
    arena_release(tenant->arena);
}
