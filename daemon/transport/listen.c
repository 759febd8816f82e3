#include "daemon/transport/listen.h"

#include "daemon/base/arena.h"
#include "daemon/base/limits.h"
#include "daemon/base/list.h"
#include "daemon/base/timer.h"
#include "daemon/transport/tcp.h"
#include "daemon/transport/tls.h"
#include "daemon/users/socket_folder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct listeners {
    uv_loop_t *loop;
    connection_taker take;
    void *context;
    struct tls_server *tls; /* NULL unless an address needs it */
    struct link acceptors;
    struct timer *pause; /* runs while an acceptor is stopped after a failure */
};

/* One listening TCP socket, on the event loop. */
struct acceptor {
    struct link link;
    struct listeners *listeners;
    uv_poll_t poll;
    int socket;
    bool encrypted;
};

/* One connection for each turn of the loop, so that requests are served during a flood of them. */
static void on_connection(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct acceptor *acceptor = poll->data;
    struct listeners *listeners = acceptor->listeners;
    int socket = tcp_accept(acceptor->socket);
    if (socket < 0 && errno != EAGAIN) {
        uv_poll_stop(poll);
        timer_start(listeners->pause, TCP_ACCEPT_PAUSE_MS);
    }
    if (socket >= 0 && acceptor->encrypted)
        socket = tls_server_wrap(listeners->tls, socket);
    if (socket >= 0)
        listeners->take(listeners->context, socket);
}

static void start_accepting(void *context) {
    struct listeners *listeners = context;
    LIST_EACH (at, &listeners->acceptors) {
        uv_poll_start(&CONTAINER_OF(at, struct acceptor, link)->poll, UV_READABLE, on_connection);
    }
}

static bool has_scheme(const char *address, const char *scheme) {
    return strncmp(address, scheme, strlen(scheme)) == 0;
}

static bool listen_on_network(struct listeners *listeners, const char *address, const daemon_config *config,
                              uint16_t *port, struct fault *why) {
    config_problem problem;
    bool encrypted = has_scheme(address, "tls+tcp://");
    if (encrypted && !listeners->tls && !(listeners->tls = tls_server_new(config, &problem)))
        return fail(why, FAULT_INVALID, "%s", problem.text);
    struct tcp_sockets listening;
    const char *cause = tcp_listen(address, &listening);
    if (cause)
        return fail(why, FAULT_UNAVAILABLE, "cannot listen on %s: %s", address, cause);
    for (size_t i = 0; i < listening.count; i++) {
        struct acceptor *acceptor = new_record(sizeof *acceptor);
        *acceptor =
            (struct acceptor){.listeners = listeners, .socket = listening.sockets[i], .encrypted = encrypted};
        uv_poll_init(listeners->loop, &acceptor->poll, acceptor->socket);
        acceptor->poll.data = acceptor;
        list_append(&listeners->acceptors, &acceptor->link);
    }
    *port = listening.port;
    return true;
}

static bool listen_on_ipc(nng_socket socket, const char *address, const daemon_config *config,
                          struct fault *why) {
    nng_listener listener;
    int error;
    if ((error = nng_listener_create(&listener, socket, address)) ||
        (error = nng_listener_set_size(listener, NNG_OPT_RECVMAXSZ, MAX_MESSAGE_BYTES + NNG_HEADER_BYTES)) ||
        (error = nng_listener_set_int(listener, NNG_OPT_IPC_PERMISSIONS, (int)config->socket_mode)) ||
        (error = nng_listener_start(listener, 0)))
        return fail(why, FAULT_UNAVAILABLE, "cannot listen on %s: %s", address, nng_strerror(error));
    return true;
}

static void announce(const char *address, uint16_t port) {
    if (port)
        printf("listening on %.*s:%d\n", (int)(strrchr(address, ':') - address), address, port);
    else
        printf("listening on %s\n", address);
}

struct listeners *listeners_new(uv_loop_t *loop, connection_taker take, void *context) {
    struct listeners *listeners = new_record(sizeof *listeners);
    *listeners = (struct listeners){
        .loop = loop, .take = take, .context = context, .pause = timer_new(start_accepting, listeners)};
    list_init(&listeners->acceptors);
    return listeners;
}

bool listeners_start(struct listeners *listeners, nng_socket socket, const daemon_config *config,
                     struct fault *why) {
    config_problem problem;
    bool listening =
        socket_folder_prepare(config, &problem) || fail(why, FAULT_UNAVAILABLE, "%s", problem.text);
    uint16_t *ports = new_record(config->listen.count * sizeof *ports);
    for (size_t i = 0; listening && i < config->listen.count; i++) {
        const char *address = config->listen.items[i];
        listening = has_scheme(address, "ipc://")
                        ? listen_on_ipc(socket, address, config, why)
                        : listen_on_network(listeners, address, config, &ports[i], why);
    }
    if (listening) {
        start_accepting(listeners);
        for (size_t i = 0; i < config->listen.count; i++)
            announce(config->listen.items[i], ports[i]);
        fflush(stdout);
    }
    free(ports);
    return listening;
}

static void on_acceptor_closed(uv_handle_t *poll) {
    struct acceptor *acceptor = poll->data;
    close(acceptor->socket);
    free(acceptor);
}

void listeners_close(struct listeners *listeners) {
    if (!listeners)
        return;
    LIST_EACH (at, &listeners->acceptors) {
        uv_close((uv_handle_t *)&CONTAINER_OF(at, struct acceptor, link)->poll, on_acceptor_closed);
    }
    timer_free(listeners->pause);
    tls_server_free(listeners->tls);
    free(listeners);
}
