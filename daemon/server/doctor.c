#include "daemon/server/doctor.h"

#include "kernels/base/installation.h"
#include "kernels/engine.h"
#include "spiked/version.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PROBLEM "problem"

/* False for a problem. */
__attribute__((format(printf, 2, 3))) static bool say(const char *topic, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("%-10s ", topic);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
    return strcmp(topic, PROBLEM) != 0;
}

/* Opens each card as the daemon would. `first` stays open if it could be opened. */
static sk_status open_cards(const daemon_config *config, sk_device **first, sk_error *error) {
    for (size_t i = 0; i < MAX(config->device_count, 1); i++) {
        int ordinal = config->device_count ? config->devices[i] : 0;
        sk_device *card;
        SK_TRY(sk_device_open(SK_CUDA, ordinal, &card, error));
        const sk_device_info *info = sk_device_describe(card);
        say("card", "%d: %s, %.1f GiB", ordinal, info->name, (double)info->memory_bytes / (1 << 30));
        if (i == 0)
            *first = card;
        else
            sk_device_close(card);
    }
    return SK_OK;
}

static bool report_backend(const daemon_config *config, sk_device **card) {
    if (config->backend == BACKEND_CPU) {
        say("card", "not looked for");
        return say("back end", "cpu: it was asked for");
    }
    sk_error error;
    sk_status status = open_cards(config, card, &error);
    if (status == SK_OK)
        return say("back end", "cuda: %s",
                   config->backend == BACKEND_CUDA ? "it was asked for" : "a usable GPU was found");
    if (!*card)
        say("card", status == SK_NO_DEVICE ? "none" : "unusable");
    if (config->backend == BACKEND_CUDA || config->device_count) {
        say("back end", "none: %s", error.message);
        return say(PROBLEM, "a GPU was asked for, so the daemon would not start");
    }
    say("back end", "cpu: %s", error.message);
    return status == SK_NO_DEVICE || say(PROBLEM, "this machine has a GPU that would go unused");
}

static bool report_cuda(const sk_device *card) {
    sk_cuda_installation found = sk_cuda_inspect(card);
    say("CUDA", "%s", found.build);
    say("driver", "%s", found.driver);
    say("NVRTC", "%s", found.nvrtc);
    return found.compiles || !card || say(PROBLEM, "without NVRTC, the GPU runs only the built-in models");
}

/* An errno, or 0 if this user may make `path`. With `parents`, missing folders above it may be made too. */
static int may_make(const char *path, bool parents) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    char *folder = dirname(copy);
    while (eaccess(folder, W_OK | X_OK) != 0) {
        if (errno != ENOENT || !parents || strlen(folder) == 1)
            return errno;
        folder = dirname(folder);
    }
    return 0;
}

static bool is_served(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool served = probe >= 0 && connect(probe, (struct sockaddr *)&address, sizeof address) == 0;
    if (probe >= 0)
        close(probe);
    return served;
}

static bool report_socket(const daemon_config *config, const char *address) {
    if (strncmp(address, "ipc://", strlen("ipc://")) != 0)
        return say("socket", "%s", address);
    const char *path = address + strlen("ipc://");
    if (is_served(path))
        return say("socket", "%s: a daemon is listening there", address);
    int failure = may_make(path, config->default_listener);
    say("socket", "%s: %s", address, failure ? strerror(failure) : "free");
    return !failure || say(PROBLEM, "the socket cannot be made: name another with --listen");
}

static bool report_state(const daemon_config *config) {
    if (!config->state)
        return say("state", "none: nothing is stored");
    const char *verdict = "ready";
    int failure, folder = open(config->state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        failure = eaccess(config->state, W_OK | X_OK) == 0 ? 0 : errno;
        if (flock(folder, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
            verdict = "a daemon is using it";
        close(folder);
    } else {
        failure = errno == ENOENT ? may_make(config->state, config->default_state) : errno;
        verdict = "will be made";
    }
    say("state", "%s: %s", config->state, failure ? strerror(failure) : verdict);
    return !failure || say(PROBLEM, "the state folder cannot be used: name another with --state");
}

bool doctor_report(const daemon_config *config) {
    say("daemon", "spiked " SPIKED_VERSION);
    sk_device *card = NULL;
    bool sound = report_backend(config, &card);
    sound &= report_cuda(card);
    sk_device_close(card);
    for (size_t i = 0; i < config->listen.count; i++)
        sound &= report_socket(config, config->listen.items[i]);
    return report_state(config) && sound;
}
