/* One thread polls the listening sockets and the clients. A client gets one page and is then closed.
 *
 * nng's HTTP server is not used, because it has no timeout and no limit on connections: 50 of 50 silent
 * sockets were still open after 45 s. Two fixed pages need no more of HTTP than the request's first line. */
#include "daemon/monitor/endpoint.h"

#include "daemon/base/arena.h"
#include "daemon/base/log.h"
#include "daemon/base/timer.h"
#include "daemon/transport/tcp.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_CLIENTS = 32, MAX_REQUEST_HEAD_BYTES = 8192, SWEEP_MS = 500 };
#define CLIENT_NS (5 * NS_PER_SECOND)

struct client {
    int socket;
    uint64_t connected_ns; /* 0 if this place is free */
    char request[MAX_REQUEST_HEAD_BYTES + 1];
    char *response; /* NULL until the request has all come */
    size_t received, sent;
};

struct endpoint {
    struct tcp_sockets listening;
    struct client clients[MAX_CLIENTS];
    pthread_t thread;
    int stop; /* an eventfd */

    pthread_mutex_t lock; /* of the report */
    endpoint_report report;
};

/* From malloc, or NULL. */
static char *response_new(const char *method, const char *status, const char *body) {
    char *response;
    int length = asprintf(&response,
                          "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                          "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n%s",
                          status, strlen(body), strcmp(method, "HEAD") == 0 ? "" : body);
    return length < 0 ? NULL : response;
}

static char *respond(const endpoint_report *report, const char *request) {
    char method[16] = "", path[32];
    if (sscanf(request, "%15s %31[^? ]", method, path) != 2)
        return response_new(method, "400 Bad Request", "this is not HTTP\n");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return response_new(method, "405 Method Not Allowed", "use GET\n");
    if (strcmp(path, "/metrics") == 0 || strcmp(path, "/metrics/") == 0)
        return response_new(method, "200 OK", report->metrics ? report->metrics : "\n");
    if (strcmp(path, "/health") != 0 && strcmp(path, "/health/") != 0)
        return response_new(method, "404 Not Found", "there are /metrics and /health\n");
    const char *ailment = now_ns() > report->valid_until ? "the event loop is stuck\n" : report->ailment;
    return response_new(method, ailment ? "503 Service Unavailable" : "200 OK", ailment ? ailment : "ok\n");
}

/* This and the next return whether the client has more to do. */
static bool read_request(endpoint *endpoint, struct client *client) {
    ssize_t got = recv(client->socket, client->request + client->received,
                       MAX_REQUEST_HEAD_BYTES - client->received, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    client->received += (size_t)got;
    if (strstr(client->request, "\n\r\n") || strstr(client->request, "\n\n")) {
        pthread_mutex_lock(&endpoint->lock);
        client->response = respond(&endpoint->report, client->request);
        pthread_mutex_unlock(&endpoint->lock);
    }
    return client->response || client->received < MAX_REQUEST_HEAD_BYTES;
}

static bool write_response(struct client *client) {
    const char *rest = client->response + client->sent;
    ssize_t sent = send(client->socket, rest, strlen(rest), MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN;
    client->sent += (size_t)sent;
    return rest[sent] != '\0';
}

static void client_close(struct client *client) {
    if (client->connected_ns)
        close(client->socket);
    free(client->response);
    memset(client, 0, sizeof *client);
}

/* When every place is taken, the oldest client makes way. */
static void accept_client(endpoint *endpoint, int listening) {
    int socket = tcp_accept(listening);
    if (socket < 0) {
        if (errno != EAGAIN)
            poll(NULL, 0, TCP_ACCEPT_PAUSE_MS);
        return;
    }
    struct client *place = endpoint->clients;
    for (size_t i = 1; i < MAX_CLIENTS; i++)
        if (endpoint->clients[i].connected_ns < place->connected_ns)
            place = &endpoint->clients[i];
    client_close(place);
    place->socket = socket;
    place->connected_ns = now_ns();
}

/* Waits for something to do, and does it. False once it is told to stop. */
static bool serve_once(endpoint *endpoint) {
    struct pollfd watched[1 + MAX_CLIENTS + TCP_MAX_SOCKETS] = {{.fd = endpoint->stop, .events = POLLIN}};
    struct pollfd *clients = watched + 1, *listening = clients + MAX_CLIENTS;
    bool any_client = false;
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        const struct client *client = &endpoint->clients[i];
        clients[i].fd = client->connected_ns ? client->socket : -1;
        clients[i].events = client->response ? POLLOUT : POLLIN;
        any_client |= client->connected_ns != 0;
    }
    for (size_t i = 0; i < endpoint->listening.count; i++)
        listening[i] = (struct pollfd){.fd = endpoint->listening.sockets[i], .events = POLLIN};
    poll(watched, 1 + MAX_CLIENTS + endpoint->listening.count, any_client ? SWEEP_MS : -1);

    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        struct client *client = &endpoint->clients[i];
        bool more = !clients[i].revents ||
                    (client->response ? write_response(client) : read_request(endpoint, client));
        if (client->connected_ns && (!more || now_ns() - client->connected_ns > CLIENT_NS))
            client_close(client);
    }
    for (size_t i = 0; i < endpoint->listening.count; i++)
        if (listening[i].revents)
            accept_client(endpoint, listening[i].fd);
    return !watched[0].revents;
}

static void *serve(void *endpoint) {
    while (serve_once(endpoint))
        continue;
    return NULL;
}

static void endpoint_free(endpoint *endpoint) {
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        client_close(&endpoint->clients[i]);
    tcp_close(&endpoint->listening);
    if (endpoint->stop >= 0)
        close(endpoint->stop);
    pthread_mutex_destroy(&endpoint->lock);
    free(endpoint->report.metrics);
    free(endpoint);
}

endpoint *endpoint_open(const char *address, struct fault *why) {
    endpoint *endpoint = new_record(sizeof *endpoint);
    endpoint->report = (endpoint_report){.ailment = "starting\n", .valid_until = UINT64_MAX};
    pthread_mutex_init(&endpoint->lock, NULL);
    endpoint->stop = eventfd(0, EFD_CLOEXEC);
    const char *cause = endpoint->stop < 0 ? strerror(errno) : tcp_listen(address, &endpoint->listening);
    if (!cause && pthread_create(&endpoint->thread, NULL, serve, endpoint) != 0)
        cause = "no thread could be started";
    if (cause) {
        fail(why, FAULT_UNAVAILABLE, "cannot serve metrics at %s: %s", address, cause);
        endpoint_free(endpoint);
        return NULL;
    }
    log_info("serving metrics", log_text("address", address), log_count("port", endpoint->listening.port));
    return endpoint;
}

void endpoint_publish(endpoint *endpoint, endpoint_report report) {
    pthread_mutex_lock(&endpoint->lock);
    free(endpoint->report.metrics);
    endpoint->report = report;
    pthread_mutex_unlock(&endpoint->lock);
}

void endpoint_close(endpoint *endpoint) {
    eventfd_write(endpoint->stop, 1);
    pthread_join(endpoint->thread, NULL);
    endpoint_free(endpoint);
}
