/* Gives nng a connected socket, through its socket:// transport.
 *
 * Each socket gets an nng listener of its own. That tells which socket a new pipe (nng's word for a
 * connection) is for. It also avoids the listener's queue, which in nng 1.11 repeats one socket and loses
 * another whenever it holds two. */
#ifndef SPIKED_DAEMON_TRANSPORT_HANDOVER_H
#define SPIKED_DAEMON_TRANSPORT_HANDOVER_H

#include "daemon/base/list.h"
#include "daemon/base/timer.h"

#include <nng/nng.h>

/* All the handovers to one nng socket. */
struct handovers {
    nng_socket owner;
    struct link ended; /* oldest first, until their listeners are closed */
    struct timer *timer;
};

struct handover {
    nng_listener listener;
    int socket; /* a duplicate by which to hang up while there is no pipe; then -1 */
    struct link link;
    uint64_t ended_ns;
};

void handovers_init(struct handovers *all, nng_socket owner);
void handovers_close(struct handovers *all); /* each must have ended */

/* Takes the socket. A pipe follows once the client has sent nng's greeting. NULL if nng refuses. */
struct handover *handover_begin(struct handovers *all, int socket);
void handover_has_pipe(struct handover *handover);

/* Hangs up if there is no pipe, and frees the handover. */
void handover_end(struct handovers *all, struct handover *handover);

#endif
