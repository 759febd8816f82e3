#include "channel_socket.h"

#include "status.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    MAX_ADDRESSES = 32,
    NEXT_ADDRESS_NS = 200000000, /* how long one address may be silent before the next is tried beside it */
    PROBE_AFTER_SECONDS = 10,
    PROBE_EVERY_SECONDS = 5,
    DEAD_LINK_MS = 30000,
};

spiked_status wait_limit_check(const wait_limit *self) {
    const spiked_options *options = self->options;
    if (self->deadline_ns && now_ns() > self->deadline_ns)
        return failure(SPIKED_GAVE_UP, "the server did not answer in time");
    if (options->waiting && !options->waiting(options->context))
        return failure(SPIKED_GAVE_UP, "stopped waiting for the server");
    return SPIKED_OK;
}

spiked_status socket_retry(const wait_limit *wait) {
    if (errno == EAGAIN || errno == EINTR)
        return wait_limit_check(wait);
    return failure(SPIKED_DISCONNECTED, "%s", strerror(errno));
}

spiked_status socket_send_all(int socket, const void *data, size_t bytes, const wait_limit *wait) {
    spiked_status status = SPIKED_OK;
    for (size_t done = 0; done < bytes && !status;) {
        ssize_t sent = send(socket, (const char *)data + done, bytes - done, MSG_NOSIGNAL);
        if (sent < 0)
            status = socket_retry(wait);
        else
            done += (size_t)sent;
    }
    return status;
}

static void set_option(int socket, int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
}

static void block_for_a_tick(int socket) {
    struct timeval tick = {.tv_usec = CHANNEL_TICK_MS * 1000};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof tick);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &tick, sizeof tick);
    fcntl(socket, F_SETFL, 0);
}

spiked_status socket_connect_ipc(const char *path, const wait_limit *wait, int *connected) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    *connected = -1;
    if (strlen(path) >= sizeof address.sun_path)
        return failure(SPIKED_INVALID, "a socket's path has at most %zu bytes", sizeof address.sun_path - 1);
    memcpy(address.sun_path, path, strlen(path));
    if ((*connected = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) < 0)
        return failure(SPIKED_DISCONNECTED, "%s", strerror(errno));
    block_for_a_tick(*connected);
    set_option(*connected, SOL_SOCKET, SO_SNDBUF, 4 << 20); /* a large request leaves in few system calls */
    spiked_status status = SPIKED_OK;
    while (!status && connect(*connected, (struct sockaddr *)&address, sizeof address) != 0)
        status = socket_retry(wait);
    return status;
}

/* Connections under way to the addresses of one host. */
typedef struct {
    struct pollfd sockets[MAX_ADDRESSES];
    size_t count;
    uint64_t next_ns; /* when to try another address */
    int error;        /* of the latest to fail */
} attempts;

static void begin_attempt(attempts *self, const struct addrinfo *address) {
    int begun = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (begun >= 0 && (connect(begun, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS)) {
        self->sockets[self->count++] = (struct pollfd){.fd = begun, .events = POLLOUT};
        self->next_ns = now_ns() + NEXT_ADDRESS_NS;
        return;
    }
    self->error = errno;
    if (begun >= 0)
        close(begun);
}

/* Removes the attempts that have ended, up to one that has connected. Returns its socket, or -1. */
static int take_connected(attempts *self) {
    for (size_t i = self->count; i-- > 0;) {
        int ended = self->sockets[i].fd;
        if (!self->sockets[i].revents)
            continue;
        self->sockets[i] = self->sockets[--self->count];
        getsockopt(ended, SOL_SOCKET, SO_ERROR, &self->error, &(socklen_t){sizeof self->error});
        if (!self->error)
            return ended;
        close(ended);
        self->next_ns = 0;
    }
    return -1;
}

/* Attempts overlap, because a firewall may leave an address (often the IPv6 one) silent for ever. */
static spiked_status connect_to_any(const struct addrinfo *next, const wait_limit *wait, int *connected) {
    attempts pending = {0};
    spiked_status status = SPIKED_OK;
    while (!status && *connected < 0) {
        if (next && pending.count < MAX_ADDRESSES && now_ns() >= pending.next_ns) {
            begin_attempt(&pending, next);
            next = next->ai_next;
        } else if (!pending.count) {
            status = failure(SPIKED_DISCONNECTED, "%s", strerror(pending.error));
        } else if (poll(pending.sockets, pending.count, CHANNEL_TICK_MS) > 0) {
            *connected = take_connected(&pending);
        } else {
            status = wait_limit_check(wait);
        }
    }
    while (pending.count)
        close(pending.sockets[--pending.count].fd);
    return status;
}

spiked_status socket_connect_tcp(const char *host, const char *port, const wait_limit *wait, int *connected) {
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    *connected = -1;
    int error = getaddrinfo(host, port, &hints, &found);
    if (error)
        return failure(SPIKED_DISCONNECTED, "%s", gai_strerror(error));
    spiked_status status = connect_to_any(found, wait, connected);
    freeaddrinfo(found);
    if (status)
        return status;
    block_for_a_tick(*connected);
    set_option(*connected, IPPROTO_TCP, TCP_NODELAY, 1);
    /* A Step may take hours, so only probes can tell a slow server from a dead link. The timeout ends a link
     * that leaves probes or data unacknowledged. */
    set_option(*connected, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(*connected, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_SECONDS);
    set_option(*connected, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_SECONDS);
    set_option(*connected, IPPROTO_TCP, TCP_USER_TIMEOUT, DEAD_LINK_MS);
    return SPIKED_OK;
}
