/* One exchange at a time waits for a request, and the loop posts the next only after handling the last. So
 * requests keep their order, and a flood waits in its sender's socket, not in our memory. */
#include "daemon/transport/transport.h"

#include "daemon/base/arena.h"
#include "daemon/base/limits.h"
#include "daemon/base/timer.h"
#include "daemon/transport/listen.h"

#include <nng/protocol/reqrep0/rep.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PEERS = 8192,
    MAX_PEERS_PER_USER = 1024,
    MAX_STRANGERS = 32, /* connections that have not shown a token */
    MAX_EXCHANGES_PER_PEER = 4096,
    MAX_EXCHANGES_PER_STRANGER = 32,
    MAX_SPARE_EXCHANGES = 16,
    SWEEP_MS = 1000,
};
#define STRANGER_NS (5 * NS_PER_SECOND)
#define SEND_NS (30 * NS_PER_SECOND)
#define MAX_UNSENT_BYTES (2 * MAX_REPLY_BYTES)

struct event {
    struct link link;
    nng_pipe pipe;
    struct peer *peer; /* NULL if the connection has closed */
};

struct transport {
    nng_socket socket;
    receiver receive;
    void *context;
    uv_async_t wake;
    struct timer *sweep;
    struct link peers, sending, spare;
    size_t peer_count, spare_count;
    struct exchange *listening;

    pthread_mutex_t lock; /* of the rest, which nng's threads fill */
    struct link events, sent;
    bool received;
    atomic_bool urgent;
};

/* ---- On nng's threads ---- */

static void unlock_and_wake(struct transport *transport) {
    atomic_store(&transport->urgent, true);
    pthread_mutex_unlock(&transport->lock);
    uv_async_send(&transport->wake);
}

static struct peer *peer_new(nng_pipe pipe) {
    struct peer *peer = new_record(sizeof *peer);
    list_init(&peer->exchanges);
    peer->pipe = pipe;
    peer->connected_ns = now_ns();
    peer->message_limit = listener_message_limit(nng_pipe_listener(pipe));
    uint64_t uid;
    if (!listener_is_local(nng_pipe_listener(pipe)) ||
        nng_pipe_get_uint64(pipe, NNG_OPT_IPC_PEER_UID, &uid) != 0 ||
        !identity_of_uid((uid_t)uid, peer->user))
        peer->user[0] = '\0';
    return peer;
}

static void on_pipe(nng_pipe pipe, nng_pipe_ev what, void *context) {
    struct transport *transport = context;
    struct event *event = new_record(sizeof *event);
    event->pipe = pipe;
    event->peer = what == NNG_PIPE_EV_ADD_PRE ? peer_new(pipe) : NULL;
    pthread_mutex_lock(&transport->lock);
    list_append(&transport->events, &event->link);
    unlock_and_wake(transport);
}

static void on_transfer(void *context) {
    struct exchange *exchange = context;
    struct transport *transport = exchange->transport;
    pthread_mutex_lock(&transport->lock);
    if (exchange->sent_ns) {
        /* Not worth waking the loop for: the next request or sweep collects it. */
        list_append(&transport->sent, &exchange->queued);
        pthread_mutex_unlock(&transport->lock);
    } else {
        transport->received = true;
        unlock_and_wake(transport);
    }
}

/* ---- Exchanges ---- */

static void exchange_free(struct exchange *exchange) {
    nng_ctx_close(exchange->nng_context);
    nng_aio_free(exchange->aio);
    free(exchange);
}

static void sweep_soon(struct transport *transport) {
    if (!timer_running(transport->sweep))
        timer_start(transport->sweep, SWEEP_MS);
}

static void listen_for_request(struct transport *transport) {
    struct exchange *exchange;
    if (transport->spare_count) {
        exchange = CONTAINER_OF(list_shift(&transport->spare), struct exchange, link);
        transport->spare_count--;
    } else {
        exchange = new_record(sizeof *exchange);
        exchange->transport = transport;
        if (nng_ctx_open(&exchange->nng_context, transport->socket) != 0 ||
            nng_aio_alloc(&exchange->aio, on_transfer, exchange) != 0) {
            exchange_free(exchange);
            sweep_soon(transport);
            return;
        }
    }
    transport->listening = exchange;
    nng_ctx_recv(exchange->nng_context, exchange->aio);
}

static void recycle(struct exchange *exchange) {
    struct transport *transport = exchange->transport;
    link_remove(&exchange->link);
    if (exchange->peer) {
        exchange->peer->exchange_count--;
        exchange->peer->unsent_bytes -= exchange->reply_bytes;
    }
    nng_msg_free(exchange->request);
    *exchange =
        (struct exchange){.transport = transport, .nng_context = exchange->nng_context, .aio = exchange->aio};
    if (transport->spare_count == MAX_SPARE_EXCHANGES) {
        exchange_free(exchange);
        return;
    }
    link_after(&transport->spare, &exchange->link);
    transport->spare_count++;
}

void exchange_drop(struct exchange *exchange) {
    if (exchange->peer)
        nng_pipe_close(exchange->peer->pipe);
    recycle(exchange);
}

void exchange_reply(struct exchange *exchange, nng_msg *reply) {
    struct peer *peer = exchange->peer;
    if (!peer || peer->unsent_bytes > MAX_UNSENT_BYTES) {
        nng_msg_free(reply);
        exchange_drop(exchange);
        return;
    }
    exchange->on_hangup = NULL;
    exchange->reply_bytes = nng_msg_len(reply);
    exchange->sent_ns = now_ns();
    peer->unsent_bytes += exchange->reply_bytes;
    nng_aio_set_msg(exchange->aio, reply);
    nng_ctx_send(exchange->nng_context, exchange->aio);
    sweep_soon(exchange->transport);
}

static void recycle_sent(struct link *sent) {
    LIST_EACH (at, sent) {
        struct exchange *exchange = CONTAINER_OF(at, struct exchange, queued);
        if (nng_aio_result(exchange->aio) != 0)
            nng_msg_free(nng_aio_get_msg(exchange->aio));
        recycle(exchange);
    }
}

/* ---- Peers ---- */

static bool is_stranger(const struct peer *peer) {
    return !*peer->holder;
}

/* The busiest come to the front. */
static struct peer *peer_find(struct transport *transport, nng_pipe pipe) {
    LIST_EACH (at, &transport->peers) {
        struct peer *peer = CONTAINER_OF(at, struct peer, link);
        if (peer->pipe.id == pipe.id) {
            link_remove(at);
            link_after(&transport->peers, at);
            return peer;
        }
    }
    return NULL;
}

static void peer_remove(struct transport *transport, struct peer *peer) {
    nng_pipe_close(peer->pipe);
    link_remove(&peer->link);
    transport->peer_count--;
    while (!list_empty(&peer->exchanges)) {
        struct exchange *exchange = CONTAINER_OF(list_shift(&peer->exchanges), struct exchange, link);
        exchange->peer = NULL;
        if (exchange->sent_ns)
            list_append(&transport->sending, &exchange->link);
        else if (exchange->on_hangup)
            exchange->on_hangup(exchange->context);
    }
    assembly_drop(&peer->assembly);
    free(peer);
}

static bool claim(struct transport *transport, struct peer *peer, const char *user, struct fault *why) {
    size_t held = 0;
    LIST_EACH (at, &transport->peers) {
        held += strcmp(CONTAINER_OF(at, struct peer, link)->holder, user) == 0;
    }
    if (held >= MAX_PEERS_PER_USER)
        return fail(why, FAULT(QUOTA),
                    "the connections quota of user '%s' needs 1 more, uses %zu and is limited to %d", user,
                    held, MAX_PEERS_PER_USER);
    snprintf(peer->holder, sizeof peer->holder, "%s", user);
    return true;
}

bool exchange_claim(struct exchange *exchange, const char *user, struct fault *why) {
    return !is_stranger(exchange->peer) || claim(exchange->transport, exchange->peer, user, why);
}

/* When there are too many strangers, the one that has had longest to show a token makes way. */
static void peer_add(struct transport *transport, struct peer *peer) {
    list_append(&transport->peers, &peer->link);
    if (++transport->peer_count > MAX_PEERS) {
        peer_remove(transport, peer);
        return;
    }
    struct fault ignored; /* its first request will be told */
    if (*peer->user && claim(transport, peer, peer->user, &ignored))
        return;
    size_t strangers = 0;
    struct peer *oldest = peer;
    LIST_EACH (at, &transport->peers) {
        struct peer *other = CONTAINER_OF(at, struct peer, link);
        strangers += is_stranger(other);
        if (is_stranger(other) && other->connected_ns < oldest->connected_ns)
            oldest = other;
    }
    if (strangers > MAX_STRANGERS)
        peer_remove(transport, oldest);
    sweep_soon(transport);
}

static void handle_events(struct transport *transport, struct link *events) {
    LIST_EACH (at, events) {
        struct event *event = CONTAINER_OF(at, struct event, link);
        struct peer *peer;
        if (event->peer)
            peer_add(transport, event->peer);
        else if ((peer = peer_find(transport, event->pipe)))
            peer_remove(transport, peer);
        free(event);
    }
}

/* ---- The loop ---- */

static void handle_request(struct transport *transport) {
    struct exchange *exchange = transport->listening;
    transport->listening = NULL;
    struct peer *peer = NULL;
    if (nng_aio_result(exchange->aio) == 0) {
        exchange->request = nng_aio_get_msg(exchange->aio);
        peer = peer_find(transport, nng_msg_get_pipe(exchange->request));
    }
    if (peer) {
        exchange->peer = peer;
        list_append(&peer->exchanges, &exchange->link);
        peer->exchange_count++;
    }
    if (peer &&
        peer->exchange_count <= (is_stranger(peer) ? MAX_EXCHANGES_PER_STRANGER : MAX_EXCHANGES_PER_PEER))
        transport->receive(transport->context, exchange);
    else
        exchange_drop(exchange);
    listen_for_request(transport);
}

static void drain(struct transport *transport) {
    struct link events, sent;
    pthread_mutex_lock(&transport->lock);
    list_move(&transport->events, &events);
    list_move(&transport->sent, &sent);
    bool received = transport->received;
    transport->received = false;
    atomic_store(&transport->urgent, false);
    pthread_mutex_unlock(&transport->lock);

    recycle_sent(&sent);
    handle_events(transport, &events);
    if (received)
        handle_request(transport);
}

void transport_poll(struct transport *transport) {
    if (atomic_load_explicit(&transport->urgent, memory_order_relaxed))
        drain(transport);
}

static void on_wake(uv_async_t *handle) {
    drain(handle->data);
}

/* Hangs up on strangers whose time is up, and on clients that do not read their replies. */
static void on_sweep(void *context) {
    struct transport *transport = context;
    drain(transport);
    if (!transport->listening)
        listen_for_request(transport);
    uint64_t now = now_ns();
    LIST_EACH (at, &transport->peers) {
        struct peer *peer = CONTAINER_OF(at, struct peer, link);
        bool overdue = is_stranger(peer) && now - peer->connected_ns > STRANGER_NS;
        LIST_EACH (each, &peer->exchanges) {
            uint64_t sent_ns = CONTAINER_OF(each, struct exchange, link)->sent_ns;
            overdue |= sent_ns && now - sent_ns > SEND_NS;
        }
        if (is_stranger(peer) || peer->unsent_bytes)
            sweep_soon(transport);
        if (overdue)
            peer_remove(transport, peer);
    }
}

struct transport *transport_open(uv_loop_t *loop, receiver receive, void *context, struct fault *why) {
    nng_socket socket;
    int status = nng_rep0_open(&socket);
    if (status != 0) {
        fail(why, FAULT(INTERNAL), "cannot open a socket: %s", nng_strerror(status));
        return NULL;
    }
    struct transport *transport = new_record(sizeof *transport);
    transport->socket = socket;
    transport->receive = receive;
    transport->context = context;
    transport->sweep = timer_new(loop, on_sweep, transport);
    uv_async_init(loop, &transport->wake, on_wake);
    transport->wake.data = transport;
    pthread_mutex_init(&transport->lock, NULL);
    list_init(&transport->peers);
    list_init(&transport->sending);
    list_init(&transport->spare);
    list_init(&transport->events);
    list_init(&transport->sent);
    nng_pipe_notify(socket, NNG_PIPE_EV_ADD_PRE, on_pipe, transport);
    nng_pipe_notify(socket, NNG_PIPE_EV_REM_POST, on_pipe, transport);
    listen_for_request(transport);
    return transport;
}

bool transport_listen(struct transport *transport, const daemon_config *config, struct fault *why) {
    return listen_on_all(transport->socket, config, why);
}

size_t transport_peer_count(const struct transport *transport) {
    return transport->peer_count;
}

static void on_closed(uv_handle_t *handle) {
    struct transport *transport = handle->data;
    pthread_mutex_destroy(&transport->lock);
    free(transport);
}

void transport_close(struct transport *transport) {
    nng_close(transport->socket);
    struct exchange *listening = transport->listening;
    if (listening) {
        nng_aio_wait(listening->aio);
        if (nng_aio_result(listening->aio) == 0)
            nng_msg_free(nng_aio_get_msg(listening->aio));
        exchange_free(listening);
    }
    handle_events(transport, &transport->events);
    LIST_EACH (at, &transport->peers) {
        peer_remove(transport, CONTAINER_OF(at, struct peer, link));
    }
    LIST_EACH (at, &transport->sending) {
        nng_aio_wait(CONTAINER_OF(at, struct exchange, link)->aio);
    }
    recycle_sent(&transport->sent);
    LIST_EACH (at, &transport->spare) {
        exchange_free(CONTAINER_OF(at, struct exchange, link));
    }
    timer_free(transport->sweep);
    uv_close((uv_handle_t *)&transport->wake, on_closed);
}
