/* One exchange at a time waits for a request, and the loop posts the next only after handling the last. So
 * requests keep their order, and a flood waits in its sender's socket, not in our memory. */
#include "daemon/transport/transport.h"

#include "daemon/base/arena.h"
#include "daemon/base/limits.h"
#include "daemon/base/timer.h"
#include "daemon/transport/handover.h"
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
    /* Of the peers that have shown no token, those that have greeted may each be buffering a message. */
    MAX_ANONYMOUS_GREETED = 128,
    MAX_ANONYMOUS_UNGREETED = 1024,
    MAX_EXCHANGES_PER_PEER = 4096,
    MAX_EXCHANGES_PER_ANONYMOUS = 32,
    MAX_SPARE_EXCHANGES = 16,
    SWEEP_MS = 1000,
};
#define ANONYMOUS_NS (5 * NS_PER_SECOND)
#define SEND_NS (30 * NS_PER_SECOND)
#define MAX_UNSENT_BYTES (2 * MAX_REPLY_BYTES)

/* A pipe has opened or closed. */
struct event {
    struct link link;
    nng_pipe pipe;
    bool opened, local; /* local: on ipc */
    nng_listener listener;
    char user[USER_NAME_SIZE]; /* of a local pipe, if it could be looked up */
};

struct transport {
    nng_socket socket;
    struct listeners *listeners;
    struct handovers handovers;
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

/* Looking a user up may block, so it is done here and not on the loop. */
static void describe_new_pipe(struct event *event) {
    const nng_url *url;
    uint64_t uid;
    event->opened = true;
    event->listener = nng_pipe_listener(event->pipe);
    event->local = nng_listener_get_url(event->listener, &url) == 0 && strcmp(url->u_scheme, "ipc") == 0;
    if (event->local && nng_pipe_get_uint64(event->pipe, NNG_OPT_IPC_PEER_UID, &uid) == 0)
        identity_of_uid((uid_t)uid, event->user);
}

static void on_pipe(nng_pipe pipe, nng_pipe_ev what, void *context) {
    struct transport *transport = context;
    struct event *event = new_record(sizeof *event);
    event->pipe = pipe;
    if (what == NNG_PIPE_EV_ADD_PRE)
        describe_new_pipe(event);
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

static bool is_anonymous(const struct peer *peer) {
    return !*peer->holder;
}

static bool has_greeted(const struct peer *peer) {
    return nng_pipe_id(peer->pipe) > 0;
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
    if (peer->handover)
        handover_end(&transport->handovers, peer->handover);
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
    if (peer->on_close)
        peer->on_close(peer->context);
    free(peer);
}

static bool claim(struct transport *transport, struct peer *peer, const char *user, struct fault *why) {
    size_t held = 0;
    LIST_EACH (at, &transport->peers) {
        held += strcmp(CONTAINER_OF(at, struct peer, link)->holder, user) == 0;
    }
    if (held >= MAX_PEERS_PER_USER)
        return fail(why, FAULT_QUOTA,
                    "the connections quota of user '%s' needs 1 more, uses %zu and is limited to %d", user,
                    held, MAX_PEERS_PER_USER);
    snprintf(peer->holder, sizeof peer->holder, "%s", user);
    return true;
}

bool exchange_claim(struct exchange *exchange, const char *user, struct fault *why) {
    return !is_anonymous(exchange->peer) || claim(exchange->transport, exchange->peer, user, why);
}

/* Applies the limits to a peer that has just connected or greeted, which may be removed. Where too many are
 * anonymous, the one that has had longest to show a token makes way. */
static void apply_peer_limits(struct transport *transport, struct peer *peer) {
    if (transport->peer_count > MAX_PEERS) {
        peer_remove(transport, peer);
        return;
    }
    struct fault ignored; /* its first request will be told */
    if (*peer->user && claim(transport, peer, peer->user, &ignored))
        return;
    size_t alike = 0;
    struct peer *oldest = peer;
    LIST_EACH (at, &transport->peers) {
        struct peer *other = CONTAINER_OF(at, struct peer, link);
        if (!is_anonymous(other) || has_greeted(other) != has_greeted(peer))
            continue;
        alike++;
        if (other->connected_ns < oldest->connected_ns)
            oldest = other;
    }
    if (alike > (has_greeted(peer) ? MAX_ANONYMOUS_GREETED : MAX_ANONYMOUS_UNGREETED))
        peer_remove(transport, oldest);
    sweep_soon(transport);
}

static struct peer *peer_new(struct transport *transport, size_t message_limit) {
    struct peer *peer = new_record(sizeof *peer);
    list_init(&peer->exchanges);
    peer->connected_ns = now_ns();
    peer->message_limit = message_limit;
    list_append(&transport->peers, &peer->link);
    transport->peer_count++;
    return peer;
}

static void on_network_connection(void *context, int socket) {
    struct transport *transport = context;
    struct handover *handover = handover_begin(&transport->handovers, socket);
    if (!handover)
        return;
    struct peer *peer = peer_new(transport, MAX_NETWORK_MESSAGE_BYTES);
    peer->handover = handover;
    apply_peer_limits(transport, peer);
}

static struct peer *peer_of_listener(struct transport *transport, nng_listener listener) {
    LIST_EACH (at, &transport->peers) {
        struct peer *peer = CONTAINER_OF(at, struct peer, link);
        if (peer->handover && peer->handover->listener.id == listener.id)
            return peer;
    }
    return NULL;
}

/* A network peer has been known since it connected, unless it has been removed since. */
static void on_pipe_opened(struct transport *transport, const struct event *event) {
    struct peer *peer =
        event->local ? peer_new(transport, MAX_MESSAGE_BYTES) : peer_of_listener(transport, event->listener);
    if (!peer) {
        nng_pipe_close(event->pipe);
        return;
    }
    if (peer->handover)
        handover_has_pipe(peer->handover);
    peer->pipe = event->pipe;
    memcpy(peer->user, event->user, sizeof peer->user);
    apply_peer_limits(transport, peer);
}

static void handle_events(struct transport *transport, struct link *events) {
    LIST_EACH (at, events) {
        struct event *event = CONTAINER_OF(at, struct event, link);
        struct peer *peer;
        if (event->opened)
            on_pipe_opened(transport, event);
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
        peer->exchange_count <= (is_anonymous(peer) ? MAX_EXCHANGES_PER_ANONYMOUS : MAX_EXCHANGES_PER_PEER))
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

/* Hangs up on anonymous peers whose time is up, and on clients that do not read their replies. */
static void on_sweep(void *context) {
    struct transport *transport = context;
    drain(transport);
    if (!transport->listening)
        listen_for_request(transport);
    uint64_t now = now_ns();
    LIST_EACH (at, &transport->peers) {
        struct peer *peer = CONTAINER_OF(at, struct peer, link);
        bool overdue = is_anonymous(peer) && now - peer->connected_ns > ANONYMOUS_NS;
        LIST_EACH (each, &peer->exchanges) {
            uint64_t sent_ns = CONTAINER_OF(each, struct exchange, link)->sent_ns;
            overdue |= sent_ns && now - sent_ns > SEND_NS;
        }
        if (is_anonymous(peer) || peer->unsent_bytes)
            sweep_soon(transport);
        if (overdue)
            peer_remove(transport, peer);
    }
}

struct transport *transport_open(uv_loop_t *loop, receiver receive, void *context, struct fault *why) {
    nng_socket socket;
    int status = nng_rep0_open(&socket);
    if (status != 0) {
        fail(why, FAULT_INTERNAL, "cannot open a socket: %s", nng_strerror(status));
        return NULL;
    }
    struct transport *transport = new_record(sizeof *transport);
    transport->socket = socket;
    transport->receive = receive;
    transport->context = context;
    handovers_init(&transport->handovers, socket);
    transport->sweep = timer_new(on_sweep, transport);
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
    transport->listeners = listeners_new(transport->wake.loop, on_network_connection, transport);
    return listeners_start(transport->listeners, transport->socket, config, why);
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
    handovers_close(&transport->handovers);
    listeners_close(transport->listeners);
    timer_free(transport->sweep);
    uv_close((uv_handle_t *)&transport->wake, on_closed);
}
