/* A tenant is a user as the server sees one: what they use, and may use. Tenants last as long as the server.
 */
#ifndef SPIKED_DAEMON_SERVER_TENANT_H
#define SPIKED_DAEMON_SERVER_TENANT_H

#include "daemon/base/arena.h"
#include "daemon/base/list.h"
#include "daemon/config/config.h"
#include "daemon/server/work.h"

struct server;

/* A tenant's part of one device. All but the memory is the scheduler's. */
struct share {
    sk_account memory;
    uint64_t served_ns; /* on a scale common to the device's tenants; the least served goes next */
    uint32_t running;
    double credit_ns; /* for going first */
    uint64_t credited_at;
    double clock_load; /* lanes promised to its clocks */
};

struct tenant {
    struct link link;
    struct arena *arena;
    const char *name;
    bool administrator;
    quota_limits limits;
    sk_account host_memory, disk;
    struct share *shares; /* by device */
    size_t open_calls;
    uint64_t requests, device_time_ns;

    struct work_queue brief_work, long_work;
    struct retry_cache *retries;
};

/* Makes the tenant if there is none of that name. */
struct tenant *tenant_named(struct server *server, const char *name);
/* Whether it may manage this user's tokens. */
bool tenant_speaks_for(const struct tenant *tenant, const char *user);
void tenant_configure(struct tenant *tenant, const struct server *server);
uint64_t tenant_device_bytes(const struct tenant *tenant, const struct server *server);
void tenant_free(struct tenant *tenant);

#endif
