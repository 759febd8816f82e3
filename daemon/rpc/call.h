/* A call: one request, from its arrival to its reply.
 *
 * A handler gets a call that is parsed, authorised and, if its route says so, holding its network. It must
 * see that call_finish is called once, now or later, on the loop. That frees the call. */
#ifndef SPIKED_DAEMON_RPC_CALL_H
#define SPIKED_DAEMON_RPC_CALL_H

#include "daemon/base/rope.h"
#include "daemon/network/hold.h"
#include "daemon/server/server.h"

struct call;
struct device;

typedef void (*call_step)(struct call *call);

/* It may be packed on a worker or sent again much later, so all it points to is in, or kept by, its arena. */
struct reply {
    struct arena *arena;
    PB(Response) response;
    struct rope *ropes;
};

struct call {
    struct server *server;
    struct tenant *caller;
    const PB(Request) *request;
    size_t request_bytes;
    struct object *object;  /* what the request names; the call holds a reference */
    struct object *created; /* see call_create */
    struct arena *scratch;  /* holds the request, and ends with the call */
    struct reply *reply;
    struct fault fault;  /* if it is filled in, it is the reply */
    void *state;         /* the handler's */
    call_step abandoned; /* if set, called once when nobody waits for the reply any more */
    uint64_t received_ns, finished_ns;
    struct link link; /* for whatever the call waits in */

    /* The RPC layer's own. */
    const struct route *route;
    struct exchange *exchange;
    struct hold hold;
    uint64_t epoch; /* that the request expects, or 0 */
    call_step run, then;
    struct timer *wait, *grace;
    struct retry *retry;
    struct call *original; /* of a repeated request */
    struct link repeats;
    struct nng_msg *packed;
    size_t packed_bytes, charged_bytes;
    bool deserted;
};

/* Starts the reply: PB(Stream) *stream = CALL_RESULT(call, STREAM); With none, it is `done`. */
#define CALL_RESULT(call, member) call_result(call, SPIKED__V1__RESPONSE__RESULT_##member)
void *call_result(struct call *call, PB(Response__ResultCase) member);

void call_finish(struct call *call);
void call_finish_later(void *call); /* the same, as a callback */

/* Gives up a reference to an object that has been removed, and finishes once its memory is free, so that the
 * client can use that at once. */
void call_finish_without(struct call *call, struct object **reference);
#define call_refuse(call, ...) (fail(&(call)->fault, __VA_ARGS__), call_finish(call))

/* Calls `run`, perhaps on a worker, where it may use the request, both arenas and the fault. Then, on the
 * loop, it calls `then`; or it finishes the call, if `run` has failed. */
void call_work(struct call *call, enum effort effort, call_step run, call_step then);

/* The same, for work that allocates on a device. If that is full, idle networks are parked and `run` is
 * called again. */
void call_device_work(struct call *call, struct device *device, call_step run, call_step then);

/* A long poll: waits in the list until calls_wake, the time is up, or the client has gone. */
void call_wait(struct call *call, struct link *list, uint32_t wait_ms, call_step then);
void calls_wake(struct link *list);

/* Takes the reference to a new object and lists it, hidden. It is removed again if the call fails. */
bool call_create(struct call *call, struct object *object, const char *name);

/* Stores and reveals the object from call_create, then calls `then`; or finishes the call, if that fails. */
void call_publish(struct call *call, call_step then);

/* Stores a change to call->object, then calls `then`, whether or not that has failed. */
void call_store(struct call *call, enum update what, call_step then);

/* The one place where access is decided. NULL, with call->fault, if the caller may not. */
struct object *call_authorise(struct call *call, enum kind kind, const PB(Ref) *ref, enum access needed);

/* The messages that `describe` makes of all that the caller can read. */
void *call_list(struct call *call, enum kind kind, void *(*describe)(struct arena *, struct object *),
                size_t *count);

/* For the RPC layer. */
struct call *call_new(struct server *server, struct exchange *exchange);
void call_attach(struct call *repeat, struct call *original);
void call_send(struct call *call, struct reply *reply);

#endif
