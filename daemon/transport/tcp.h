/* Listening TCP sockets. They and the connections that they give never block. */
#ifndef SPIKED_DAEMON_TRANSPORT_TCP_H
#define SPIKED_DAEMON_TRANSPORT_TCP_H

#include <stddef.h>
#include <stdint.h>

enum { TCP_MAX_SOCKETS = 16, TCP_ACCEPT_PAUSE_MS = 100 };

/* One socket for each address of a host name, all on one port. */
struct tcp_sockets {
    int sockets[TCP_MAX_SOCKETS];
    size_t count;
    uint16_t port;
};

/* Blocks. Listens on the host and port of SCHEME://HOST:PORT. Port 0 is any free port, and an empty host is
 * every interface. Returns NULL, or why it failed. */
const char *tcp_listen(const char *address, struct tcp_sockets *listening);
void tcp_close(struct tcp_sockets *listening);

/* The next connection, which fails by itself if its link dies. Or -1: unless errno is then EAGAIN, pause for
 * TCP_ACCEPT_PAUSE_MS, since the cause (such as no free descriptor) would keep the caller spinning. */
int tcp_accept(int listening);

#endif
