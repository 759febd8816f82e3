/* The state folder of a daemon that was given none: $XDG_STATE_HOME/spiked/NAME.
 *
 * Only one daemon can use a folder, so NAME follows from the address. A user's daemons then never share a
 * folder, and each finds its own again when it is started in the same way. */
#include "daemon/config/settings.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#define ADVICE "name a state folder with --state, or store nothing with --temporary"

enum { READABLE_BYTES = 100, HASH_DIGITS = 12, NAME_SIZE = READABLE_BYTES + 1 + HASH_DIGITS + 1 };

/* The address's letters and digits, for people, and then its hash, which keeps like addresses apart. */
static void name_for_address(const char *address, char name[NAME_SIZE]) {
    size_t length = 0;
    for (const char *at = address; *at && length < READABLE_BYTES; at++) {
        if (isalnum((unsigned char)*at))
            name[length++] = *at;
        else if (length && name[length - 1] != '-')
            name[length++] = '-';
    }
    name[length++] = '-';
    unsigned char hash[crypto_generichash_BYTES_MIN];
    crypto_generichash(hash, sizeof hash, (const unsigned char *)address, strlen(address), NULL, 0);
    sodium_bin2hex(name + length, HASH_DIGITS + 1, hash, HASH_DIGITS / 2);
}

static void choose_name(const daemon_config *config, char name[NAME_SIZE]) {
    char address[2 * PATH_MAX], folder[PATH_MAX];
    config_default_address(address, sizeof address);
    for (size_t i = 0; i < config->listen.count; i++) {
        if (strcmp(config->listen.items[i], address) == 0) {
            snprintf(name, NAME_SIZE, "default");
            return;
        }
    }
    const char *first = config->listen.items[0], *after_scheme = first + strlen("ipc://");
    bool relative = strncmp(first, "ipc://", strlen("ipc://")) == 0 && *after_scheme != '/';
    if (relative && getcwd(folder, sizeof folder))
        snprintf(address, sizeof address, "ipc://%s/%s", folder, after_scheme);
    else
        snprintf(address, sizeof address, "%s", first);
    name_for_address(address, name);
}

bool state_folder_choose(daemon_config *config, config_problem *problem) {
    char name[NAME_SIZE], home[PATH_MAX];
    choose_name(config, name);
    const char *base = getenv("XDG_STATE_HOME");
    bool has_base = base && *base == '/'; /* the XDG specification has a relative path ignored */
    if (!has_base && (uv_os_homedir(home, &(size_t){sizeof home}) != 0 || *home != '/'))
        return config_refuse(problem, "this user has no home folder: " ADVICE);
    char *path;
    if (asprintf(&path, "%s%s/spiked/%s", has_base ? base : home, has_base ? "" : "/.local/state", name) < 0)
        return config_refuse(problem, "out of memory");
    config->state = path;
    config->default_state = true;
    return true;
}

bool state_folder_make_parents(const daemon_config *config, config_problem *problem) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", config->state);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, 0700) != 0 && errno != EEXIST)
            return config_refuse(problem, "cannot make the folder %s (%s): " ADVICE, path, strerror(errno));
    }
    return true;
}
