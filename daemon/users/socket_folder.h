/* The folder of the default socket. */
#ifndef SPIKED_DAEMON_USERS_SOCKET_FOLDER_H
#define SPIKED_DAEMON_USERS_SOCKET_FOLDER_H

#include "daemon/config/config.h"

/* If the daemon uses the default listener, makes its folder and checks that no one else can enter it. */
bool socket_folder_prepare(const daemon_config *config, config_problem *problem);

#endif
