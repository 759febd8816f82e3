#include "daemon/transport/tls.h"

#include "daemon/base/arena.h"
#include "daemon/config/certificate.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { STACK_BYTES = 256 * 1024, BUFFER_BYTES = 64 * 1024 };

struct tls_server {
    SSL_CTX *context;
    pthread_mutex_t handshake_lock; /* keeps a flood of new connections to one core */

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t thread_ended;
    size_t threads;
    pthread_t last_ended; /* each thread joins the one that ended before it */
    bool any_ended;
};

/* Bytes that have been read from one socket, and not yet written to the other. */
struct buffer {
    size_t start, end;
    char bytes[BUFFER_BYTES];
};

/* Its thread owns it. The `events` of each socket are what the thread must wait for there. */
struct relay {
    struct tls_server *server;
    SSL *ssl;
    struct pollfd encrypted, plain;
    bool progressed; /* in this round */
    struct buffer *inward, *outward;
};

/* After an OpenSSL call has failed: notes what it waits for, or returns false if the connection has ended. */
static bool ssl_will_resume(struct relay *relay, int result) {
    int error = SSL_get_error(relay->ssl, result);
    relay->encrypted.events |= error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

/* Returns false once either socket is closed, unless the plain one still has bytes to pass on. */
static bool wait_for_sockets(struct relay *relay) {
    struct pollfd sockets[] = {relay->encrypted, relay->plain};
    relay->encrypted.events = relay->plain.events = 0;
    if (poll(sockets, 2, -1) < 0)
        return errno == EINTR;
    for (size_t i = 0; i < 2; i++)
        if ((sockets[i].revents & (POLLHUP | POLLERR)) && !(sockets[i].revents & POLLIN))
            return false;
    return true;
}

static bool shake_hands(struct relay *relay) {
    for (;;) {
        pthread_mutex_lock(&relay->server->handshake_lock);
        int result = SSL_accept(relay->ssl);
        pthread_mutex_unlock(&relay->server->handshake_lock);
        if (result == 1)
            return true;
        if (!ssl_will_resume(relay, result) || !wait_for_sockets(relay))
            return false;
    }
}

static void consume(struct relay *relay, struct buffer *buffer, size_t bytes) {
    relay->progressed = true;
    buffer->start += bytes;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

/* This and the next move at most one buffer, and return false if the connection has ended. */
static bool copy_inward(struct relay *relay) {
    struct buffer *buffer = relay->inward;
    if (!buffer->end && !SSL_read_ex(relay->ssl, buffer->bytes, BUFFER_BYTES, &buffer->end))
        return ssl_will_resume(relay, 0);
    ssize_t sent =
        send(relay->plain.fd, buffer->bytes + buffer->start, buffer->end - buffer->start, MSG_NOSIGNAL);
    if (sent < 0) {
        relay->plain.events |= POLLOUT;
        return errno == EAGAIN;
    }
    consume(relay, buffer, (size_t)sent);
    return true;
}

static bool copy_outward(struct relay *relay) {
    struct buffer *buffer = relay->outward;
    if (!buffer->end) {
        ssize_t got = recv(relay->plain.fd, buffer->bytes, BUFFER_BYTES, 0);
        if (got <= 0) {
            relay->plain.events |= POLLIN;
            return got < 0 && errno == EAGAIN;
        }
        buffer->end = (size_t)got;
    }
    size_t sent;
    if (!SSL_write_ex(relay->ssl, buffer->bytes + buffer->start, buffer->end - buffer->start, &sent))
        return ssl_will_resume(relay, 0);
    consume(relay, buffer, sent);
    return true;
}

static void copy_until_closed(struct relay *relay) {
    do {
        relay->progressed = false;
        relay->encrypted.events = relay->plain.events = 0;
    } while (copy_outward(relay) && copy_inward(relay) && (relay->progressed || wait_for_sockets(relay)));
}

static void relay_free(struct relay *relay) {
    SSL_free(relay->ssl);
    close(relay->encrypted.fd);
    close(relay->plain.fd);
    free(relay->inward);
    free(relay->outward);
    free(relay);
}

static void *run_relay(void *argument) {
    struct relay *relay = argument;
    struct tls_server *server = relay->server;
    if ((relay->ssl = SSL_new(server->context)) && SSL_set_fd(relay->ssl, relay->encrypted.fd) &&
        shake_hands(relay) && (relay->inward = calloc(1, sizeof *relay->inward)) &&
        (relay->outward = calloc(1, sizeof *relay->outward)))
        copy_until_closed(relay);
    relay_free(relay);

    pthread_mutex_lock(&server->lock);
    pthread_t before = server->last_ended;
    bool has_before = server->any_ended;
    server->last_ended = pthread_self();
    server->any_ended = true;
    server->threads--;
    pthread_cond_signal(&server->thread_ended);
    pthread_mutex_unlock(&server->lock);
    if (has_before)
        pthread_join(before, NULL);
    return NULL;
}

static bool start_thread(struct tls_server *server, struct relay *relay) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    pthread_mutex_lock(&server->lock);
    bool started = pthread_create(&thread, &attributes, run_relay, relay) == 0;
    server->threads += started;
    pthread_mutex_unlock(&server->lock);
    pthread_attr_destroy(&attributes);
    return started;
}

int tls_server_wrap(struct tls_server *server, int encrypted) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) != 0) {
        close(encrypted);
        return -1;
    }
    struct relay *relay = new_record(sizeof *relay);
    *relay = (struct relay){.server = server, .encrypted.fd = encrypted, .plain.fd = pair[0]};
    if (start_thread(server, relay))
        return pair[1];
    relay_free(relay);
    close(pair[1]);
    return -1;
}

struct tls_server *tls_server_new(const daemon_config *config, config_problem *problem) {
    SSL_CTX *context = certificate_load(config, problem);
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_read_ahead(context, 1); /* one system call for a record, and not two */
    /* Connections last long, so resuming a session would gain little. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);

    struct tls_server *server = new_record(sizeof *server);
    server->context = context;
    pthread_mutex_init(&server->handshake_lock, NULL);
    pthread_mutex_init(&server->lock, NULL);
    pthread_cond_init(&server->thread_ended, NULL);
    return server;
}

void tls_server_free(struct tls_server *server) {
    if (!server)
        return;
    pthread_mutex_lock(&server->lock);
    while (server->threads)
        pthread_cond_wait(&server->thread_ended, &server->lock);
    pthread_mutex_unlock(&server->lock);
    if (server->any_ended)
        pthread_join(server->last_ended, NULL);
    pthread_cond_destroy(&server->thread_ended);
    pthread_mutex_destroy(&server->lock);
    pthread_mutex_destroy(&server->handshake_lock);
    SSL_CTX_free(server->context);
    free(server);
}
