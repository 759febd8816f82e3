/* Who a caller is. A user is a name: the login name of an ipc peer's uid, or the name on a token. */
#ifndef SPIKED_DAEMON_USERS_IDENTITY_H
#define SPIKED_DAEMON_USERS_IDENTITY_H

#include "daemon/config/config.h"

#include <stdbool.h>
#include <sys/types.h>

#define USER_NAME_SIZE 256 /* with the terminator */

/* May block on a directory service; any thread may call it. A uid that has no login name is "uid:NUMBER".
 * False if the directory failed, since a guess would give the user another's view of their own work. */
bool identity_of_uid(uid_t uid, char name[USER_NAME_SIZE]);

/* Looks up the account that runs the daemon. Call it once, at the start. */
void identity_init(void);

/* Root and the account that runs the daemon can read its memory anyway, so they always are. */
bool identity_is_administrator(const daemon_config *config, const char *user);

#endif
