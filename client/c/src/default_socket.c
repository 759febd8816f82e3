#include "default_socket.h"

#include "status.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define SERVICE_FOLDER "/run/spiked"
#define SERVICE_SOCKET SERVICE_FOLDER "/spiked.sock"

static bool is_caller_or_root(uid_t user) {
    return user == geteuid() || user == 0;
}

void default_socket_address(char *address, size_t capacity) {
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (runtime && *runtime)
        snprintf(address, capacity, "ipc://%s/spiked/spiked.sock", runtime);
    else
        snprintf(address, capacity, "ipc:///tmp/spiked-%u/spiked.sock", (unsigned)geteuid());
    /* Another user's file there must not keep this one from the service. */
    struct stat file;
    bool has_own = lstat(address + strlen("ipc://"), &file) == 0 && is_caller_or_root(file.st_uid);
    if (!has_own && access(SERVICE_SOCKET, F_OK) == 0)
        snprintf(address, capacity, "ipc://" SERVICE_SOCKET);
}

spiked_status default_socket_check_owner(int socket, const char *path) {
    struct ucred server;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &server, &(socklen_t){sizeof server}) != 0)
        return failure(SPIKED_DENIED, "cannot tell who serves it: %s", strerror(errno));
    struct stat folder;
    if (is_caller_or_root(server.uid) || (strcmp(path, SERVICE_SOCKET) == 0 &&
                                          stat(SERVICE_FOLDER, &folder) == 0 && folder.st_uid == server.uid))
        return SPIKED_OK;
    return failure(SPIKED_DENIED,
                   "it is served by another user (uid %u), so nothing was sent; if you trust them, name the "
                   "address in SPIKED_ADDRESS",
                   (unsigned)server.uid);
}
