/* Users as the server sees them: what each uses, and may use. A user lasts as long as the server. All of it
 * belongs to the event loop, but for the accounts, which any thread may charge. */
#ifndef SPIKED_DAEMON_USERS_USER_H
#define SPIKED_DAEMON_USERS_USER_H

#include "daemon/base/arena.h"
#include "daemon/base/work.h"
#include "daemon/config/config.h"
#include "daemon/users/tokens.h"

/* A user's part of one device. All but the memory is the scheduler's. */
struct share {
    sk_account memory;
    uint64_t served_ns; /* on a scale common to the device's users; the least served goes next */
    uint32_t running;
    double credit_ns; /* for going first */
    uint64_t credited_at;
    double clock_load; /* lanes promised to its clocks */
};

struct user {
    struct link link;
    struct arena *arena;
    const char *name;
    bool administrator;
    quota_limits limits;
    sk_account host_memory, disk;
    sk_account all_host_memory; /* with the CPU back end's */
    struct share *shares;       /* by device */
    size_t open_calls;
    uint64_t requests, device_time_ns;
    struct work_queue brief_work, long_work;
    struct retry_cache *retries; /* the RPC layer's */
};

struct users {
    const daemon_config *config;
    struct link list;
    token_table tokens;
    sk_account host_memory; /* every user's, and the CPU back end's */
    struct {
        sk_account *memory;
        uint64_t bytes;
    } devices[CONFIG_MAX_DEVICES];
    uint32_t device_count;
    bool limited; /* false until all that was stored has come back, whatever the limits now are */
};

#define EACH_USER(at, users) LIST_EACH (at, &(users)->list)

static inline struct user *user_at(struct link *link) {
    return CONTAINER_OF(link, struct user, link);
}

void users_init(struct users *users, const daemon_config *config);

/* Before there is any user. `bytes` is 0 for a device whose memory is the host's. */
void users_add_device(struct users *users, sk_account *memory, uint64_t bytes);

/* Applies this config's limits, from now on. */
void users_limit(struct users *users, const daemon_config *config, uint64_t host_bytes);
void users_free(struct users *users);

/* Makes the user if there is none of that name. */
struct user *user_named(struct users *users, const char *name);
uint64_t user_device_bytes(const struct users *users, const struct user *user);

/* A user has only a few workers at a time, so that nobody takes them all. NULL for no user. */
struct work_queue *user_queue(struct user *user, enum effort effort);

#endif
