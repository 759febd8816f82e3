/* The REQ side of nng's wire format on a socket that the channel owns, along with its receive buffer.
 *
 * Each side first sends an 8-byte greeting that names its protocol. A message is then the byte 1 (on ipc
 * only), a 64-bit length, a 32-bit request id with its top bit set, and the payload. Numbers are big-endian.
 */
#include "arena.h"
#include "channel.h"
#include "status.h"

#include <endian.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <nng/nng.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { GREETING_BYTES = 8, LENGTH_BYTES = 8, ID_BYTES = 4, REQ_PROTOCOL = 0x30, REP_PROTOCOL = 0x31 };
/* A large ipc reply comes in gulps of one socket buffer, and the next comes sooner than a sleeper wakes. */
enum { GULP_SPIN_US = 200 };
static const uint64_t LARGEST_REPLY = UINT32_MAX;

typedef struct {
    channel base;
    int socket;
    size_t prefix_bytes; /* before the length */
    uint32_t request_id;
    buffer received;
} plain_channel;

/* What to do after a system call has failed: SPIKED_OK means try again. */
static spiked_status interrupted(const patience *wait) {
    if (errno == EAGAIN || errno == EINTR)
        return patience_check(wait);
    return failure(SPIKED_DISCONNECTED, "%s", strerror(errno));
}

static spiked_status send_all(plain_channel *self, const uint8_t *data, size_t bytes, const patience *wait) {
    spiked_status status = SPIKED_OK;
    for (size_t done = 0; done < bytes && !status;) {
        ssize_t sent = send(self->socket, data + done, bytes - done, MSG_NOSIGNAL);
        if (sent < 0)
            status = interrupted(wait);
        else
            done += (size_t)sent;
    }
    return status;
}

/* Until when to wait for more without sleeping, or 0. */
static uint64_t spin_deadline(const plain_channel *self, size_t held, const patience *wait) {
    uint64_t spin_us = wait->options->spin_us;
    if (held && self->prefix_bytes && spin_us < GULP_SPIN_US)
        spin_us = GULP_SPIN_US;
    return spin_us ? now_ns() + spin_us * 1000 : 0;
}

/* Reads whatever has come, so a small reply takes one system call, until the buffer holds `wanted` bytes. */
static spiked_status fill(plain_channel *self, size_t *held, size_t wanted, const patience *wait) {
    if (!buffer_reserve(&self->received, wanted, *held))
        return failure(SPIKED_NO_MEMORY, "no memory for a reply of %zu bytes", wanted);
    uint64_t spin_until = spin_deadline(self, *held, wait);
    spiked_status status = SPIKED_OK;
    while (*held < wanted && !status) {
        bool spinning = spin_until && now_ns() < spin_until;
        ssize_t got = recv(self->socket, self->received.data + *held, self->received.capacity - *held,
                           spinning ? MSG_DONTWAIT : 0);
        if (got > 0) {
            *held += (size_t)got;
            spin_until = *held < wanted ? spin_deadline(self, *held, wait) : 0;
        } else if (got == 0)
            status = failure(SPIKED_DISCONNECTED, "the server closed the connection");
        else if (!spinning || errno != EAGAIN)
            status = interrupted(wait);
        else if (*held)
            sched_yield(); /* the server may need this core to send the rest */
    }
    return status;
}

static spiked_status plain_send(channel *base, uint8_t *request, size_t bytes, const patience *wait) {
    plain_channel *self = (plain_channel *)base;
    uint64_t length = htobe64(ID_BYTES + bytes);
    uint32_t id = htobe32(++self->request_id | UINT32_C(1) << 31);
    size_t header_bytes = self->prefix_bytes + LENGTH_BYTES + ID_BYTES;
    uint8_t *header = request - header_bytes;
    header[0] = 1;
    memcpy(header + self->prefix_bytes, &length, LENGTH_BYTES);
    memcpy(request - ID_BYTES, &id, ID_BYTES);
    return send_all(self, header, header_bytes + bytes, wait);
}

static spiked_status plain_receive(channel *base, spiked_array *reply, const patience *wait) {
    plain_channel *self = (plain_channel *)base;
    size_t held = 0, header_bytes = self->prefix_bytes + LENGTH_BYTES + ID_BYTES;
    spiked_status status = fill(self, &held, header_bytes, wait);
    if (status)
        return status;
    uint64_t length;
    uint32_t id;
    memcpy(&length, self->received.data + self->prefix_bytes, LENGTH_BYTES);
    memcpy(&id, self->received.data + header_bytes - ID_BYTES, ID_BYTES);
    length = be64toh(length);
    if (length < ID_BYTES || length > LARGEST_REPLY || be32toh(id) != (self->request_id | UINT32_C(1) << 31))
        return failure(SPIKED_PROTOCOL, "the server sent something that is not the reply");
    status = fill(self, &held, header_bytes + length - ID_BYTES, wait);
    *reply = spiked_u8(self->received.data + header_bytes, length - ID_BYTES);
    return status;
}

static bool plain_lost(channel *base) {
    struct pollfd watched = {.fd = ((plain_channel *)base)->socket, .events = POLLIN};
    return poll(&watched, 1, 0) > 0;
}

static void plain_close(channel *base) {
    plain_channel *self = (plain_channel *)base;
    if (self->socket >= 0)
        close(self->socket);
    buffer_free(&self->received);
    free(self);
}

static void set_option(int socket, int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
}

static spiked_status connect_to(plain_channel *self, const struct sockaddr *address, socklen_t bytes,
                                const patience *wait) {
    if (self->socket >= 0)
        close(self->socket);
    self->socket = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (self->socket < 0)
        return failure(SPIKED_DISCONNECTED, "%s", strerror(errno));
    struct timeval tick = {.tv_usec = CHANNEL_TICK_MS * 1000};
    setsockopt(self->socket, SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof tick);
    setsockopt(self->socket, SOL_SOCKET, SO_SNDTIMEO, &tick, sizeof tick);
    spiked_status status = SPIKED_OK;
    while (!status && connect(self->socket, address, bytes) && errno != EISCONN)
        status = errno == EINPROGRESS || errno == EALREADY ? patience_check(wait) : interrupted(wait);
    return status;
}

static spiked_status connect_ipc(plain_channel *self, const char *path, const patience *wait) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return failure(SPIKED_INVALID, "a socket's path has at most %zu bytes", sizeof address.sun_path - 1);
    memcpy(address.sun_path, path, strlen(path));
    self->prefix_bytes = 1;
    spiked_status status = connect_to(self, (struct sockaddr *)&address, sizeof address, wait);
    if (!status) /* a frame or an upload's chunk leaves in few system calls */
        set_option(self->socket, SOL_SOCKET, SO_SNDBUF, 4 << 20);
    return status;
}

static spiked_status connect_tcp(plain_channel *self, const char *address, const patience *wait) {
    nng_url *url;
    int error = nng_url_parse(&url, address);
    if (error)
        return failure(SPIKED_INVALID, "%s", nng_strerror(error));
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    bool complete = *url->u_hostname && *url->u_port;
    error = complete ? getaddrinfo(url->u_hostname, url->u_port, &hints, &found) : 0;
    nng_url_free(url);
    if (!complete)
        return failure(SPIKED_INVALID, "the address needs a host and a port");
    if (error)
        return failure(SPIKED_DISCONNECTED, "%s", gai_strerror(error));
    spiked_status status = SPIKED_DISCONNECTED;
    for (struct addrinfo *one = found; one && status == SPIKED_DISCONNECTED; one = one->ai_next)
        status = connect_to(self, one->ai_addr, one->ai_addrlen, wait);
    freeaddrinfo(found);
    if (status)
        return status;
    set_option(self->socket, IPPROTO_TCP, TCP_NODELAY, 1);
    /* A Step may take hours, so only probes can tell a slow server from a dead link. */
    set_option(self->socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(self->socket, IPPROTO_TCP, TCP_KEEPIDLE, 10);
    set_option(self->socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set_option(self->socket, IPPROTO_TCP, TCP_KEEPCNT, 4);
    return SPIKED_OK;
}

static spiked_status greet(plain_channel *self, const patience *wait) {
    static const uint8_t ours[GREETING_BYTES] = {0, 'S', 'P', 0, 0, REQ_PROTOCOL};
    static const uint8_t theirs[GREETING_BYTES] = {0, 'S', 'P', 0, 0, REP_PROTOCOL};
    size_t held = 0;
    spiked_status status = send_all(self, ours, sizeof ours, wait);
    if (!status)
        status = fill(self, &held, sizeof theirs, wait);
    if (!status && memcmp(self->received.data, theirs, sizeof theirs) != 0)
        return failure(SPIKED_PROTOCOL, "what listens there is not spiked");
    if (status == SPIKED_DISCONNECTED && !self->prefix_bytes)
        return failure(status, "%s before greeting; it may want tls+tcp://", spiked_error());
    return status;
}

spiked_status plain_channel_open(const patience *wait, channel **opened) {
    plain_channel *self = malloc(sizeof *self);
    if (!self)
        return failure(SPIKED_NO_MEMORY, "no memory for a connection");
    *self = (plain_channel){.base = {plain_send, plain_receive, plain_lost, plain_close}, .socket = -1};
    const char *address = wait->options->address;
    spiked_status status = strncmp(address, "ipc://", strlen("ipc://")) == 0
                               ? connect_ipc(self, address + strlen("ipc://"), wait)
                               : connect_tcp(self, address, wait);
    if (!status)
        status = greet(self, wait);
    if (status)
        plain_close(&self->base);
    else
        *opened = &self->base;
    return status;
}
