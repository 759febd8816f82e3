#include "daemon/users/user.h"

#include "daemon/users/identity.h"

#include <stdio.h>
#include <string.h>

enum {
    BRIEF_WORKERS = 8,
    LONG_WORKERS = 3,
    /* Linux lets malloc succeed and kills the process later, so the daemon has to refuse in good time. */
    SERVER_PERCENT = 80,
    USER_PERCENT = 80, /* of the server's memory, for a user with no quota, so that some is left for others */
};

void users_init(struct users *users, const daemon_config *config) {
    *users = (struct users){.config = config, .host_memory.name = "the server's host memory"};
    list_init(&users->list);
}

void users_add_device(struct users *users, sk_account *memory, uint64_t bytes) {
    users->devices[users->device_count].memory = memory;
    users->devices[users->device_count++].bytes = bytes;
}

static void configure(const struct users *users, struct user *user) {
    const quota_limits *limits = config_quota(users->config, user->name);
    user->limits = *limits;
    user->administrator = identity_is_administrator(users->config, user->name);
    if (!users->limited)
        return;
    sk_account_set_limit(&user->host_memory, limits->host_memory);
    sk_account_set_limit(&user->all_host_memory,
                         limits->host_memory ? 0 : users->host_memory.limit / 100 * USER_PERCENT);
    sk_account_set_limit(&user->disk, limits->disk);
    for (uint32_t i = 0; i < users->device_count; i++)
        sk_account_set_limit(&user->shares[i].memory, limits->device_memory
                                                          ? limits->device_memory
                                                          : users->devices[i].bytes / 100 * USER_PERCENT);
}

void users_limit(struct users *users, const daemon_config *config, uint64_t host_bytes) {
    users->config = config;
    users->limited = true;
    sk_account_set_limit(&users->host_memory, host_bytes / 100 * SERVER_PERCENT);
    for (uint32_t i = 0; i < users->device_count; i++)
        sk_account_set_limit(users->devices[i].memory, config->device_memory);
    EACH_USER (at, users)
        configure(users, user_at(at));
}

static sk_account account(const struct user *user, const char *what, sk_account *parent) {
    char name[160];
    snprintf(name, sizeof name, "the %s of user '%.64s'", what, user->name);
    return (sk_account){.name = arena_text(user->arena, name), .parent = parent};
}

struct user *user_named(struct users *users, const char *name) {
    EACH_USER (at, users)
        if (strcmp(user_at(at)->name, name) == 0)
            return user_at(at);
    struct arena *arena = arena_new(NULL);
    struct user *user = arena_record(arena, sizeof *user);
    user->arena = arena;
    user->name = arena_text(arena, name);
    user->all_host_memory = account(user, "share of the server's host memory", NULL);
    user->host_memory = account(user, "host memory quota", &users->host_memory);
    user->host_memory.also = &user->all_host_memory;
    user->disk = account(user, "disk quota", NULL);
    user->shares = arena_record(arena, users->device_count * sizeof *user->shares);
    for (uint32_t i = 0; i < users->device_count; i++) {
        user->shares[i].memory = account(user, "device memory quota", users->devices[i].memory);
        user->shares[i].memory.also = users->devices[i].bytes ? NULL : &user->all_host_memory;
    }
    work_queue_init(&user->brief_work, BRIEF_WORKERS);
    work_queue_init(&user->long_work, LONG_WORKERS);
    list_append(&users->list, &user->link);
    configure(users, user);
    return user;
}

uint64_t user_device_bytes(const struct users *users, const struct user *user) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < users->device_count; i++)
        bytes += sk_account_used(&user->shares[i].memory);
    return bytes;
}

struct work_queue *user_queue(struct user *user, enum effort effort) {
    if (!user)
        return NULL;
    return effort == EFFORT_LONG ? &user->long_work : &user->brief_work;
}

void users_free(struct users *users) {
    tokens_clear(&users->tokens);
    while (!list_empty(&users->list))
        arena_release(user_at(list_shift(&users->list))->arena);
}
