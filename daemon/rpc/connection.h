/* What the RPC layer keeps for a connection: a request that is arriving in pieces, and that it is still open.
 */
#ifndef SPIKED_DAEMON_RPC_CONNECTION_H
#define SPIKED_DAEMON_RPC_CONNECTION_H

#include "daemon/objects/job.h"
#include "daemon/rpc/call.h"

/* NULL if the call's connection has closed. */
const struct presence *connection_presence(const struct call *call);

/* Takes the call's piece. After the last one it calls `whole`, with the request's bytes in call->state, which
 * is a `struct assembly`; otherwise it finishes the call. */
void connection_take_piece(struct call *call, call_step whole);

/* It lives in its arena, which is charged to the sender. */
struct assembly {
    struct arena *arena;
    const struct user *sender;
    uint8_t *data;
    size_t bytes, filled;
    bool filling;
};

#endif
