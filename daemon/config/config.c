/* A config's life: its defaults, the checks across settings, and its end. */
#include "daemon/config/certificate.h"
#include "daemon/config/settings.h"

#include <arpa/inet.h>
#include <nng/nng.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

daemon_config *config_defaults(void) {
    daemon_config *config = malloc(sizeof *config);
    if (config)
        *config = (daemon_config){
            .socket_mode = 0600,
            .log_level = LOG_LEVEL_INFO,
            .snapshot_seconds = 300,
            .overdue_seconds = 30,
            .abandoned_job_seconds = 60,
            .default_quota = {.queued_requests = 4096, .priority_percent = 50},
        };
    return config;
}

void config_free(daemon_config *config) {
    if (!config)
        return;
    text_list_clear(&config->listen);
    text_list_clear(&config->administrators);
    for (size_t i = 0; i < config->user_quota_count; i++)
        free(config->user_quotas[i].user);
    free(config->user_quotas);
    free(config->tls_certificate);
    free(config->tls_key);
    free(config->state);
    free(config->metrics_listen);
    free(config);
}

const quota_limits *config_quota(const daemon_config *config, const char *user) {
    for (size_t i = 0; i < config->user_quota_count; i++)
        if (strcmp(config->user_quotas[i].user, user) == 0)
            return &config->user_quotas[i].limits;
    return &config->default_quota;
}

void config_default_address(char *address, size_t capacity) {
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (runtime && *runtime)
        snprintf(address, capacity, "ipc://%s/spiked/spiked.sock", runtime);
    else
        snprintf(address, capacity, "ipc:///tmp/spiked-%u/spiked.sock", (unsigned)geteuid());
}

static bool add_default_listener(daemon_config *config, config_problem *problem) {
    char address[4096];
    config_default_address(address, sizeof address);
    config->default_listener = true;
    return text_list_add(&config->listen, address, problem);
}

static bool is_loopback(const char *host) {
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return strcmp(host, "localhost") == 0;
}

/* getaddrinfo would take a larger number modulo 65536. */
static bool has_port(const nng_url *url) {
    return *url->u_port && strtoul(url->u_port, NULL, 10) <= UINT16_MAX;
}

static bool check_url(const daemon_config *config, const nng_url *url, config_problem *problem) {
    const char *address = url->u_rawurl;
    if (strcmp(url->u_scheme, "ipc") == 0) {
        size_t limit = sizeof((struct sockaddr_un *)NULL)->sun_path - 1;
        return (*url->u_path && strlen(url->u_path) <= limit) ||
               config_refuse(problem, "a socket's path must have 1 to %zu bytes: %s", limit, address);
    }
    bool tls = strcmp(url->u_scheme, "tls+tcp") == 0;
    if (!tls && strcmp(url->u_scheme, "tcp") != 0)
        return config_refuse(problem, "%s must begin with ipc://, tcp:// or tls+tcp://", address);
    if (!has_port(url))
        return config_refuse(problem, "%s needs a port from 0 to 65535", address);
    if (tls)
        return (config->tls_certificate && config->tls_key) ||
               config_refuse(problem, "%s needs the settings tls_certificate and tls_key", address);
    return config->allow_plain_tcp || is_loopback(url->u_hostname) ||
           config_refuse(problem,
                         "%s would send tokens unencrypted beyond this machine: use tls+tcp://, or "
                         "set allow_plain_tcp = true",
                         address);
}

static bool check_listener(const daemon_config *config, const char *address, config_problem *problem) {
    nng_url *url;
    if (nng_url_parse(&url, address) != 0)
        return config_refuse(problem, "\"%s\" is not an address like ipc:///PATH or tcp://HOST:PORT",
                             address);
    bool valid = check_url(config, url, problem);
    nng_url_free(url);
    return valid;
}

static bool check_metrics(const char *address, config_problem *problem) {
    nng_url *url = NULL;
    bool valid = nng_url_parse(&url, address) == 0 && strcmp(url->u_scheme, "http") == 0 && has_port(url);
    if (url)
        nng_url_free(url);
    return valid ||
           config_refuse(problem, "metrics_listen must be like http://HOST:PORT, not \"%s\"", address);
}

static bool check_certificate(const daemon_config *config, config_problem *problem) {
    if (!config->tls_certificate && !config->tls_key)
        return true;
    SSL_CTX *context = certificate_load(config, problem);
    bool valid = context != NULL;
    SSL_CTX_free(context);
    return valid;
}

bool config_complete(daemon_config *config, config_problem *problem) {
    if (config->listen.count == 0 && !add_default_listener(config, problem))
        return false;
    for (size_t i = 0; i < config->listen.count; i++)
        if (!check_listener(config, config->listen.items[i], problem))
            return false;
    return (!config->metrics_listen || check_metrics(config->metrics_listen, problem)) &&
           check_certificate(config, problem) &&
           (config->state || config->temporary || state_folder_choose(config, problem));
}

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_texts(const text_list *a, const text_list *b) {
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = same_text(a->items[i], b->items[i]);
    return same;
}

const char *config_needs_restart(const daemon_config *present, const daemon_config *next) {
    const struct {
        const char *name;
        bool same;
    } fixed[] = {
        {"listen", same_texts(&present->listen, &next->listen)},
        {"socket_mode", present->socket_mode == next->socket_mode},
        {"tls_certificate", same_text(present->tls_certificate, next->tls_certificate)},
        {"tls_key", same_text(present->tls_key, next->tls_key)},
        {"backend", present->backend == next->backend},
        {"threads", present->threads == next->threads},
        {"devices", present->device_count == next->device_count &&
                        memcmp(present->devices, next->devices, next->device_count * sizeof(int)) == 0},
        {"state", same_text(present->state, next->state)},
        {"metrics_listen", same_text(present->metrics_listen, next->metrics_listen)},
    };
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
        if (!fixed[i].same)
            return fixed[i].name;
    return NULL;
}

void config_keep_fixed(daemon_config *next, daemon_config *present) {
    const size_t fixed_bytes = offsetof(daemon_config, log_level);
    daemon_config unused = *next;
    memcpy(next, present, fixed_bytes);
    memcpy(present, &unused, fixed_bytes);
}
