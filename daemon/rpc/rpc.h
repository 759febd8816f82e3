/* The RPC layer, as the server and the monitor see it. It belongs to the event loop. */
#ifndef SPIKED_DAEMON_RPC_RPC_H
#define SPIKED_DAEMON_RPC_RPC_H

#include "daemon/storage/storage.h"
#include "daemon/transport/transport.h"

#define MAX_CALL_NUMBER 127

struct rpc {
    struct registry *registry;
    struct storage *storage;
    uint64_t instance; /* differs with every start */
    size_t open_calls;
    uint64_t calls_by_number[MAX_CALL_NUMBER + 1];
    uint64_t errors_by_code[FAULT_INTERNAL + 1];
};

/* The transport's receiver; the context is the rpc. */
void rpc_receive(void *context, struct exchange *exchange);

/* Frees the replies that are kept for retries. */
void rpc_free(struct rpc *rpc);

#endif
