/* The inside of a client, and how a public function talks to the server.
 *
 * Everything that a call builds or decodes lives in the client's arenas, so there is nothing to undo when it
 * fails. A public function therefore starts with ENTER, and anything below it fails with FAIL, which
 * jumps back there and returns the status. */
#ifndef SPIKED_CLIENT_CLIENT_H
#define SPIKED_CLIENT_CLIENT_H

#include "arena.h"
#include "channel.h"
#include "spiked/v1/rpc.pb-c.h"
#include "status.h"

#include <setjmp.h>

/* Everything that belongs to one public call. */
typedef struct {
    arena messages; /* the request, and whatever must outlast several replies */
    arena reply;    /* the latest reply, decoded */
} call_memory;

struct spiked_client {
    spiked_options options; /* the strings are the client's own */
    channel *channel;       /* NULL while disconnected */
    bool default_address;   /* nobody named it, so its owner must be checked */
    uint64_t id, sequence;
    uint64_t instance, request_limit, message_limit; /* of the server at the other end */
    char server_version[32];
    uint64_t last_reply_ns;

    buffer request; /* encoded, after CHANNEL_HEADROOM; kept for sending again */
    size_t request_bytes;
    bool request_only_reads, request_reads_file;
    bool step_begun;

    /* Calls use the two in turn, so that a result can be the next call's argument. */
    call_memory memories[2], *memory;
    jmp_buf entry;
    spiked_status status;
};

#define ENTER(client)                                       \
    if (call_begins(client))                                \
        return (client) ? SPIKED_CONFLICT : SPIKED_INVALID; \
    if (setjmp((client)->entry))                            \
    return (client)->status

spiked_status call_begins(spiked_client *client);
_Noreturn void fail_call(spiked_client *client, spiked_status status);
#define FAIL(client, status, ...) fail_call(client, failure(status, __VA_ARGS__))

/* Zeroed memory, and a message with its defaults, that last as long as the call's results. */
void *allocate(spiked_client *client, size_t count, size_t size);
void *allocate_unzeroed(spiked_client *client, size_t count, size_t size);
/* The `free` of a protobuf-c allocator that takes from an arena. */
void leave_in_arena(void *context, void *pointer);
void *new_message(spiked_client *client, const ProtobufCMessageDescriptor *type);
#define NEW(client, type) new_message(client, &spiked__v1__##type##__descriptor)

/* Sends a member of Request.call and returns the expected member of Response.result, which lasts until the
 * next reply. */
#define RPC(client, call, message, result) (SEND(client, call, message), RECEIVE(client, result))
#define SEND(client, call, message) send_call(client, SPIKED__V1__REQUEST__CALL_##call, message)
#define RECEIVE(client, result) receive_result(client, SPIKED__V1__RESPONSE__RESULT_##result)
void send_call(spiked_client *client, Spiked__V1__Request__CallCase call, void *message);
void *receive_result(spiked_client *client, Spiked__V1__Response__ResultCase result);

/* How much of a large array goes in one request. */
size_t chunk_bytes(const spiked_client *client);
spiked_array read_whole_file(spiked_client *client, const Spiked__V1__File *file);
/* The status of a server's error, whose text becomes spiked_error(). */
spiked_status server_failure(const Spiked__V1__Error *error);

/* exchange.c: these move client->request and its reply, reconnecting when they must. */
spiked_status exchange_connect(spiked_client *client);
spiked_status exchange_send(spiked_client *client);
spiked_status exchange_receive(spiked_client *client, spiked_array *reply);
void exchange_disconnect(spiked_client *client);

#endif
