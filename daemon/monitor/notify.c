/* One datagram a message. Only the event loop sends them.
 *
 * libsystemd is not used, because its sd_notify blocks while the manager's queue is full, and would stop the
 * loop: against a socket that nobody read, with a queue of 10, version 252 hung in its 12th call. Also,
 * conda-forge has no header for it, so a build would need root. */
#include "daemon/monitor/notify.h"

#include "daemon/base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

void notify_send(const char *state) {
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (length == 0 || length >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = '\0'; /* the abstract namespace */

    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (sender < 0 || sendto(sender, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
                             offsetof(struct sockaddr_un, sun_path) + length) < 0)
        log_warning("cannot notify the service manager", log_text("cause", strerror(errno)));
    if (sender >= 0)
        close(sender);
}

void notify_reloading(void) {
    char state[64];
    snprintf(state, sizeof state, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, uv_hrtime() / 1000);
    notify_send(state);
}

void notify_progress(void) {
    static uint64_t last_ns;
    if (uv_hrtime() - last_ns < 1000000000)
        return;
    last_ns = uv_hrtime();
    notify_send("EXTEND_TIMEOUT_USEC=60000000");
}

uint64_t notify_watchdog_ms(void) {
    const char *microseconds = getenv("WATCHDOG_USEC"), *process = getenv("WATCHDOG_PID");
    if (!microseconds || (process && strtol(process, NULL, 10) != getpid()))
        return 0;
    return strtoull(microseconds, NULL, 10) / 1000;
}
