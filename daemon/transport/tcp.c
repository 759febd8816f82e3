#include "daemon/transport/tcp.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <nng/nng.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum { PROBE_AFTER_SECONDS = 10, PROBE_EVERY_SECONDS = 5, DEAD_LINK_MS = 30000 };

static void set_option(int socket, int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
}

static in_port_t *port_of(struct sockaddr *address) {
    return address->sa_family == AF_INET6 ? &((struct sockaddr_in6 *)address)->sin6_port
                                          : &((struct sockaddr_in *)address)->sin_port;
}

/* Returns 0 or an errno. */
static int add_socket(struct tcp_sockets *listening, struct addrinfo *address, bool ipv6_only) {
    int added = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (added < 0)
        return errno;
    set_option(added, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->ai_family == AF_INET6)
        set_option(added, IPPROTO_IPV6, IPV6_V6ONLY, ipv6_only);
    if (listening->count)
        *port_of(address->ai_addr) = htons(listening->port);
    if (bind(added, address->ai_addr, address->ai_addrlen) != 0 || listen(added, SOMAXCONN) != 0 ||
        getsockname(added, address->ai_addr, &address->ai_addrlen) != 0) {
        int error = errno;
        close(added);
        return error;
    }
    listening->port = ntohs(*port_of(address->ai_addr));
    listening->sockets[listening->count++] = added;
    return 0;
}

/* A hosts file may give a name the same address twice. */
static bool comes_again(const struct addrinfo *address) {
    for (const struct addrinfo *later = address->ai_next; later; later = later->ai_next)
        if (later->ai_addrlen == address->ai_addrlen &&
            memcmp(later->ai_addr, address->ai_addr, address->ai_addrlen) == 0)
            return true;
    return false;
}

const char *tcp_listen(const char *address, struct tcp_sockets *listening) {
    *listening = (struct tcp_sockets){0};
    nng_url *url;
    int error = nng_url_parse(&url, address);
    if (error)
        return nng_strerror(error);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
    error = getaddrinfo(*url->u_hostname ? url->u_hostname : NULL, url->u_port, &hints, &found);
    nng_url_free(url);
    if (error)
        return gai_strerror(error);

    /* An address that this machine lacks is passed over, as localhost's ::1 is where IPv6 is off. */
    bool usable = true;
    for (struct addrinfo *one = found; one && usable && listening->count < TCP_MAX_SOCKETS;
         one = one->ai_next) {
        error = comes_again(one) ? 0 : add_socket(listening, one, found->ai_next != NULL);
        usable = !error || error == EADDRNOTAVAIL || error == EAFNOSUPPORT;
    }
    freeaddrinfo(found);
    if (usable && listening->count)
        return NULL;
    tcp_close(listening);
    return strerror(error);
}

void tcp_close(struct tcp_sockets *listening) {
    while (listening->count)
        close(listening->sockets[--listening->count]);
}

int tcp_accept(int listening) {
    int accepted = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (accepted < 0) {
        if (errno == ECONNABORTED) /* that client gave up, which says nothing of the next */
            errno = EAGAIN;
        return -1;
    }
    set_option(accepted, IPPROTO_TCP, TCP_NODELAY, 1);
    /* Probes test an idle link. The timeout ends one that leaves probes or data unacknowledged. */
    set_option(accepted, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(accepted, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_SECONDS);
    set_option(accepted, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_SECONDS);
    set_option(accepted, IPPROTO_TCP, TCP_USER_TIMEOUT, DEAD_LINK_MS);
    return accepted;
}
