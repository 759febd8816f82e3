/* In /tmp anyone could have made the folder first, and could then put their own socket in place of ours. */
#include "daemon/users/socket_folder.h"

#include "daemon/config/settings.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool socket_folder_prepare(const daemon_config *config, config_problem *problem) {
    if (!config->default_listener)
        return true;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", config->listen.items[0] + strlen("ipc://"));
    const char *folder = dirname(path);
    struct stat status;
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return config_refuse(problem, "cannot make the folder %s: %s", folder, strerror(errno));
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
        return config_refuse(problem, "%s must be a folder that only this user can enter", folder);
    return true;
}
