/* Owns the name of the account that runs the daemon, which is written once before any thread reads it. */
#include "daemon/users/identity.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char own_name[USER_NAME_SIZE] = "root";

bool identity_of_uid(uid_t uid, char name[USER_NAME_SIZE]) {
    struct passwd entry, *found = NULL;
    char strings[16384];
    int failure = getpwuid_r(uid, &entry, strings, sizeof strings, &found);
    if (failure && failure != ENOENT && failure != ESRCH)
        return false;
    if (found && strlen(found->pw_name) < USER_NAME_SIZE)
        snprintf(name, USER_NAME_SIZE, "%s", found->pw_name);
    else
        snprintf(name, USER_NAME_SIZE, "uid:%u", (unsigned)uid);
    return true;
}

void identity_init(void) {
    identity_of_uid(geteuid(), own_name);
}

bool identity_is_administrator(const daemon_config *config, const char *user) {
    for (size_t i = 0; i < config->administrators.count; i++)
        if (strcmp(config->administrators.items[i], user) == 0)
            return true;
    return strcmp(user, own_name) == 0 || strcmp(user, "root") == 0;
}
