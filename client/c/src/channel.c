/* The REQ side of nng's wire format. A channel owns its socket, its TLS session and its receive buffer.
 *
 * Each side first sends an 8-byte greeting that names its protocol. A message is then the byte 1 (on ipc
 * only), a 64-bit length, a 32-bit request id with its top bit set, and the payload. Numbers are big-endian.
 *
 * nng's own client is not used, because it passes each message between threads: on an H100 host, an echo took
 * 76 us through it and 37 us this way. It also tries only a host's first address, and cannot time out in a
 * TLS handshake. */
#include "channel.h"

#include "arena.h"
#include "channel_tls.h"
#include "default_socket.h"
#include "status.h"

#include <endian.h>
#include <errno.h>
#include <openssl/bio.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { GREETING_BYTES = 8, LENGTH_BYTES = 8, ID_BYTES = 4, REQ_PROTOCOL = 0x30, REP_PROTOCOL = 0x31 };
/* A large ipc reply comes one socket buffer at a time, and the next comes sooner than a sleeper wakes. */
enum { MID_REPLY_SPIN_US = 200 };
static const uint64_t LARGEST_REPLY = UINT32_MAX;

struct channel {
    int socket;
    tls_session *tls;    /* or NULL */
    size_t prefix_bytes; /* before the length */
    uint32_t request_id;
    buffer received;
};

static spiked_status send_all(channel *self, const uint8_t *data, size_t bytes, const wait_limit *wait) {
    return self->tls ? tls_send_all(self->tls, data, bytes, wait)
                     : socket_send_all(self->socket, data, bytes, wait);
}

static ssize_t receive_some(channel *self, size_t held, int flags) {
    uint8_t *room = self->received.data + held;
    size_t capacity = self->received.capacity - held;
    return self->tls ? tls_receive(self->tls, room, capacity, flags)
                     : recv(self->socket, room, capacity, flags);
}

/* Until when to wait for more without sleeping, or 0. */
static uint64_t spin_deadline(const channel *self, size_t held, const wait_limit *wait) {
    uint64_t spin_us = wait->options->spin_us;
    if (held && self->prefix_bytes && spin_us < MID_REPLY_SPIN_US)
        spin_us = MID_REPLY_SPIN_US;
    return spin_us ? now_ns() + spin_us * 1000 : 0;
}

/* Reads whatever has come, so a small reply takes one system call, until the buffer holds `wanted` bytes. */
static spiked_status fill(channel *self, size_t *held, size_t wanted, const wait_limit *wait) {
    if (!buffer_reserve(&self->received, wanted, *held))
        return failure(SPIKED_NO_MEMORY, "no memory for a reply of %zu bytes", wanted);
    uint64_t spin_until = spin_deadline(self, *held, wait);
    spiked_status status = SPIKED_OK;
    while (*held < wanted && !status) {
        bool spinning = spin_until && now_ns() < spin_until;
        ssize_t got = receive_some(self, *held, spinning ? MSG_DONTWAIT : 0);
        if (got > 0) {
            *held += (size_t)got;
            spin_until = *held < wanted ? spin_deadline(self, *held, wait) : 0;
        } else if (got == 0)
            status = failure(SPIKED_DISCONNECTED, "the server closed the connection");
        else if (!spinning || errno != EAGAIN)
            status = socket_retry(wait);
        else if (*held)
            sched_yield(); /* the server may need this core to send the rest */
    }
    return status;
}

spiked_status channel_send(channel *self, uint8_t *request, size_t bytes, const wait_limit *wait) {
    uint64_t length = htobe64(ID_BYTES + bytes);
    uint32_t id = htobe32(++self->request_id | UINT32_C(1) << 31);
    size_t header_bytes = self->prefix_bytes + LENGTH_BYTES + ID_BYTES;
    uint8_t *header = request - header_bytes;
    header[0] = 1;
    memcpy(header + self->prefix_bytes, &length, LENGTH_BYTES);
    memcpy(request - ID_BYTES, &id, ID_BYTES);
    return send_all(self, header, header_bytes + bytes, wait);
}

spiked_status channel_receive(channel *self, spiked_array *reply, const wait_limit *wait) {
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

bool channel_lost(const channel *self) {
    struct pollfd watched = {.fd = self->socket, .events = POLLIN};
    return poll(&watched, 1, 0) > 0;
}

void channel_close(channel *self) {
    tls_free(self->tls);
    if (self->socket >= 0)
        close(self->socket);
    buffer_free(&self->received);
    free(self);
}

static spiked_status connect_locally(channel *self, const char *path, bool check_owner,
                                     const wait_limit *wait) {
    self->prefix_bytes = 1;
    spiked_status status = socket_connect_ipc(path, wait, &self->socket);
    return status || !check_owner ? status : default_socket_check_owner(self->socket, path);
}

/* `place` is HOST:PORT or [IPV6]:PORT, and perhaps a slash. */
static spiked_status connect_remotely(channel *self, const char *place, bool encrypted,
                                      const wait_limit *wait) {
    char host_and_port[512], *host = NULL, *port = NULL;
    snprintf(host_and_port, sizeof host_and_port, "%.*s", (int)strcspn(place, "/"), place);
    spiked_status status = SPIKED_OK;
    if (!BIO_parse_hostserv(host_and_port, &host, &port, BIO_PARSE_PRIO_HOST) || !host || !port ||
        strtoul(port, NULL, 10) > UINT16_MAX)
        status = failure(SPIKED_INVALID, "the address needs a host and a port up to 65535");
    if (!status && encrypted)
        status = tls_new(host, wait->options->ca_file, &self->tls);
    if (!status)
        status = socket_connect_tcp(host, port, wait, &self->socket);
    if (!status && encrypted)
        status = tls_shake_hands(self->tls, self->socket, wait);
    OPENSSL_free(host);
    OPENSSL_free(port);
    return status;
}

static spiked_status greet(channel *self, const wait_limit *wait) {
    static const uint8_t ours[GREETING_BYTES] = {0, 'S', 'P', 0, 0, REQ_PROTOCOL};
    static const uint8_t theirs[GREETING_BYTES] = {0, 'S', 'P', 0, 0, REP_PROTOCOL};
    size_t held = 0;
    spiked_status status = send_all(self, ours, sizeof ours, wait);
    if (!status)
        status = fill(self, &held, sizeof theirs, wait);
    if (!status && memcmp(self->received.data, theirs, sizeof theirs) != 0)
        return failure(SPIKED_PROTOCOL, "what listens there is not spiked");
    if (status == SPIKED_DISCONNECTED && !self->prefix_bytes && !self->tls)
        return failure(status, "%s before greeting; it may want tls+tcp://", spiked_error());
    return status;
}

spiked_status channel_open(const wait_limit *wait, bool check_owner, channel **opened) {
    channel *self = malloc(sizeof *self);
    if (!self)
        return failure(SPIKED_NO_MEMORY, "no memory for a connection");
    *self = (channel){.socket = -1};
    const char *address = wait->options->address, *place = strstr(address, "://") + strlen("://");
    spiked_status status =
        strncmp(address, "ipc", strlen("ipc")) == 0
            ? connect_locally(self, place, check_owner, wait)
            : connect_remotely(self, place, strncmp(address, "tls", strlen("tls")) == 0, wait);
    if (!status)
        status = greet(self, wait);
    if (status)
        channel_close(self);
    else
        *opened = self;
    return status;
}
