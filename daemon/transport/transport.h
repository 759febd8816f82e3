/* The nng REP socket and its connections.
 *
 * nng's threads only queue what has happened; everything else is the loop's. Each request is an exchange,
 * which its receiver ends with exchange_reply or exchange_drop. A peer lasts as long as its connection.
 * One from the network is anonymous, and has little time and memory, until it shows a token. */
#ifndef SPIKED_DAEMON_TRANSPORT_TRANSPORT_H
#define SPIKED_DAEMON_TRANSPORT_TRANSPORT_H

#include "daemon/base/fault.h"
#include "daemon/base/list.h"
#include "daemon/config/config.h"
#include "daemon/users/identity.h"

#include <nng/nng.h>
#include <uv.h>

struct transport;

struct peer {
    struct link link, exchanges;
    nng_pipe pipe;               /* zero until it has sent nng's greeting */
    struct handover *handover;   /* NULL on ipc */
    char user[USER_NAME_SIZE];   /* empty unless it is on ipc */
    char holder[USER_NAME_SIZE]; /* whose connection it counts as; while empty, the peer is anonymous */
    uint64_t connected_ns;
    size_t exchange_count, unsent_bytes, message_limit;
    void (*on_close)(void *context); /* the receiver may set these two */
    void *context;
};

struct exchange {
    struct peer *peer; /* NULL once the connection has closed */
    nng_msg *request;  /* the receiver may take it, leaving NULL */
    void (*on_hangup)(void *context);
    void *context;

    /* The transport's own. */
    struct transport *transport;
    struct link link, queued;
    nng_ctx nng_context;
    nng_aio *aio;
    size_t reply_bytes;
    uint64_t sent_ns; /* 0 until there is a reply */
};

typedef void (*receiver)(void *context, struct exchange *exchange);

struct transport *transport_open(uv_loop_t *loop, receiver receive, void *context, struct fault *why);

/* Listens on all of the config's addresses, then prints them. */
bool transport_listen(struct transport *transport, const daemon_config *config, struct fault *why);

/* Handles what nng has queued, if anything, without waiting for the loop to be woken. */
void transport_poll(struct transport *transport);
size_t transport_peer_count(const struct transport *transport);

/* Every exchange must have been ended. */
void transport_close(struct transport *transport);

/* Counts an anonymous peer's connection as this user's. False if they have too many. */
bool exchange_claim(struct exchange *exchange, const char *user, struct fault *why);

void exchange_reply(struct exchange *exchange, nng_msg *reply); /* takes the reply */
void exchange_drop(struct exchange *exchange);                  /* hangs up, so that the client tries again */

#endif
