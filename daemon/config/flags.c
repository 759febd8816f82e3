/* The command line, which overrides the file. */
#include "daemon/config/settings.h"

#include "spiked/version.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: spiked [OPTION]...\n"
    "       spiked doctor [OPTION]...\n"
    "Keep spiking networks resident on a GPU, and serve them over RPC. With doctor, only say which\n"
    "back end, socket and state folder those options would use, and why.\n"
    "\n"
    "  --listen URL           ipc:///PATH, tcp://HOST:PORT or tls+tcp://HOST:PORT; may be repeated\n"
    "                         (default: a private socket, which clients find by themselves)\n"
    "  --backend NAME         auto (default), cpu or cuda\n"
    "  --threads N            threads of the CPU back end (default: one for each core)\n"
    "  --device N             a GPU to use; may be repeated (default: 0)\n"
    "  --device-memory BYTES  the most to take of each device, such as 20G (default: no limit)\n"
    "  --state DIR            keep graphs, networks, jobs and tokens here\n"
    "                         (default: a folder in $XDG_STATE_HOME/spiked, or ~/.local/state/spiked)\n"
    "  --temporary            store nothing, unless a state folder is named\n"
    "  --config FILE          read settings from FILE, and again on SIGHUP; see spiked.conf(5)\n"
    "  --check                check the settings and exit\n"
    "  --log-level LEVEL      error, warning, info (default) or debug\n"
    "  --exit-with-stdin      stop when standard input closes\n"
    "  --version              print the version\n"
    "  --help                 print this\n";

enum {
    FLAG_LISTEN = 256,
    FLAG_DEVICE,
    FLAG_BACKEND,
    FLAG_THREADS,
    FLAG_DEVICE_MEMORY,
    FLAG_STATE,
    FLAG_TEMPORARY,
    FLAG_LOG_LEVEL,
    FLAG_CONFIG, /* this and the rest are not settings of the file */
    FLAG_CHECK,
    FLAG_EXIT_WITH_STDIN,
    FLAG_VERSION,
};

static const char *const setting_names[FLAG_CONFIG - FLAG_LISTEN] = {
    "listen", "devices", "backend", "threads", "device_memory", "state", "temporary", "log_level",
};

static const struct option options[] = {
    {"listen", required_argument, NULL, FLAG_LISTEN},
    {"device", required_argument, NULL, FLAG_DEVICE},
    {"backend", required_argument, NULL, FLAG_BACKEND},
    {"threads", required_argument, NULL, FLAG_THREADS},
    {"device-memory", required_argument, NULL, FLAG_DEVICE_MEMORY},
    {"state", required_argument, NULL, FLAG_STATE},
    {"log-level", required_argument, NULL, FLAG_LOG_LEVEL},
    {"temporary", no_argument, NULL, FLAG_TEMPORARY},
    {"config", required_argument, NULL, FLAG_CONFIG},
    {"check", no_argument, NULL, FLAG_CHECK},
    {"exit-with-stdin", no_argument, NULL, FLAG_EXIT_WITH_STDIN},
    {"version", no_argument, NULL, FLAG_VERSION},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static int next_flag(int argc, char **argv) {
    return getopt_long(argc, argv, "+h", options, NULL);
}

static bool read_named_file(daemon_config *config, config_problem *problem) {
    const char *path = NULL;
    optind = 0;
    for (int flag; (flag = next_flag(config->argc, config->argv)) != -1;)
        if (flag == FLAG_CONFIG)
            path = optarg;
    return !path || config_apply_file(config, path, problem);
}

static bool apply_flags(daemon_config *config, config_problem *problem) {
    bool seen[FLAG_CONFIG - FLAG_LISTEN] = {0};
    optind = 0;
    for (int flag; (flag = next_flag(config->argc, config->argv)) != -1;) {
        config->check |= flag == FLAG_CHECK;
        config->exit_with_stdin |= flag == FLAG_EXIT_WITH_STDIN;
        if (flag < FLAG_LISTEN || flag >= FLAG_CONFIG)
            continue;
        const char *name = setting_names[flag - FLAG_LISTEN];
        if (setting_is_list(name) && !seen[flag - FLAG_LISTEN])
            setting_clear_list(config, name);
        seen[flag - FLAG_LISTEN] = true;
        if (!setting_apply(config, name, flag == FLAG_TEMPORARY ? "true" : optarg, problem))
            return false;
    }
    return true;
}

static daemon_config *load(int argc, char **argv, config_problem *problem) {
    daemon_config *config = config_defaults();
    if (!config) {
        config_refuse(problem, "out of memory");
        return NULL;
    }
    config->argc = argc;
    config->argv = argv;
    if (read_named_file(config, problem) && apply_flags(config, problem) && config_complete(config, problem))
        return config;
    config_free(config);
    return NULL;
}

daemon_config *config_reread(const daemon_config *present, config_problem *problem) {
    return load(present->argc, present->argv, problem);
}

/* Whether the command line is well formed and asks for more than text. */
static bool screen_flags(int argc, char **argv, int *exit_status) {
    int flag;
    optind = 0;
    while ((flag = next_flag(argc, argv)) != -1 && flag != '?') {
        if (flag == 'h' || flag == FLAG_VERSION) {
            fputs(flag == 'h' ? help : "spiked " SPIKED_VERSION "\n", stdout);
            *exit_status = EXIT_SUCCESS;
            return false;
        }
    }
    if (flag == -1 && optind == argc)
        return true;
    if (flag == -1)
        fprintf(stderr, "spiked: unexpected argument '%s'\n", argv[optind]);
    fputs("Try 'spiked --help'.\n", stderr);
    return false;
}

daemon_config *config_from_command_line(int argc, char **argv, int *exit_status) {
    *exit_status = CONFIG_EXIT_USAGE;
    bool doctor = argc > 1 && strcmp(argv[1], "doctor") == 0;
    if (doctor) {
        argv[1] = argv[0];
        argv++, argc--;
    }
    if (!screen_flags(argc, argv, exit_status))
        return NULL;
    config_problem problem;
    daemon_config *config = load(argc, argv, &problem);
    if (!config || (config->default_state && !config->check && !doctor &&
                    !state_folder_make_parents(config, &problem))) {
        fprintf(stderr, "spiked: %s\n", problem.text);
        config_free(config);
        return NULL;
    }
    *exit_status = EXIT_SUCCESS;
    if (config->check) {
        puts("The settings are valid.");
        config_free(config);
        return NULL;
    }
    config->doctor = doctor;
    log_set_level(config->log_level);
    if (config->default_state && !doctor)
        log_info("using the default state folder", log_text("folder", config->state));
    return config;
}
