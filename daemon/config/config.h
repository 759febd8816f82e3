/* The daemon's settings: the defaults, then the configuration file, then the command line.
 *
 * A config owns all it points to and never changes. A reload makes a new one. */
#ifndef SPIKED_DAEMON_CONFIG_CONFIG_H
#define SPIKED_DAEMON_CONFIG_CONFIG_H

#include "daemon/base/log.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONFIG_MAX_DEVICES 64
#define CONFIG_EXIT_USAGE 2 /* the exit status for a bad flag or file */

typedef enum { BACKEND_AUTO, BACKEND_CPU, BACKEND_CUDA } backend_choice;

/* One user's limits; 0 for none. */
typedef struct {
    uint64_t device_memory, host_memory, disk; /* bytes */
    uint64_t networks, queued_requests;
    uint64_t priority_percent; /* of a device's time, for which clocked and interactive work goes first */
} quota_limits;

typedef struct {
    char *user;
    quota_limits limits;
} user_quota;

typedef struct {
    char **items;
    size_t count;
} text_list;

typedef struct daemon_config {
    /* These hold until a restart. They must stay first, before log_level. */
    text_list listen; /* never empty */
    bool default_listener;
    uint64_t socket_mode;
    bool allow_plain_tcp;
    char *tls_certificate, *tls_key; /* paths, or NULL */
    backend_choice backend;
    uint64_t threads; /* 0 for every core */
    int devices[CONFIG_MAX_DEVICES];
    size_t device_count;  /* 0 for the first alone */
    char *state;          /* NULL if nothing is stored */
    bool temporary;       /* no default folder: nothing is stored unless a folder is named */
    bool default_state;   /* `state` is the default folder */
    char *metrics_listen; /* an http:// address, or NULL */

    /* These follow a reload. */
    log_level log_level;
    uint64_t device_memory;    /* the whole daemon's, on each device; 0 for no limit */
    uint64_t snapshot_seconds; /* 0 for no periodic snapshots */
    uint64_t overdue_seconds;  /* a slice or a turn of the loop that takes longer fails the health check */
    uint64_t abandoned_job_seconds; /* how long a job with no name outlives its clients */
    bool metrics_users;             /* whether /metrics may name users */
    text_list administrators;
    quota_limits default_quota;
    user_quota *user_quotas;
    size_t user_quota_count;

    /* From the command line alone. */
    bool exit_with_stdin, check, doctor;
    int argc;
    char **argv; /* borrowed */
} daemon_config;

typedef struct {
    char text[512];
} config_problem;

/* NULL if the program has no more to do: --help, --version or --check has been answered, or a mistake has
 * been reported. Otherwise the log's level is set. */
daemon_config *config_from_command_line(int argc, char **argv, int *exit_status);

/* Blocks. Reads the file again, under the same flags. NULL, with the problem, if it is no longer valid. */
daemon_config *config_reread(const daemon_config *present, config_problem *problem);

/* The name of a setting that differs and that only a restart applies, or NULL. */
const char *config_needs_restart(const daemon_config *present, const daemon_config *next);

/* Exchanges those settings, so that `next` describes the running daemon. `present` is then only fit to free.
 */
void config_keep_fixed(daemon_config *next, daemon_config *present);

const quota_limits *config_quota(const daemon_config *config, const char *user);
void config_free(daemon_config *config);

#endif
