/* A call: one request, from its arrival to its reply.
 *
 * A handler gets a call that is parsed, authorised and, if its route says so, holding its network. It decodes
 * the request, starts an operation on the call's task, and encodes the result. It must see that call_finish
 * is called once, now or later, on the loop. That frees the call. */
#ifndef SPIKED_DAEMON_RPC_CALL_H
#define SPIKED_DAEMON_RPC_CALL_H

#include "daemon/codec/message.h"
#include "daemon/rpc/rpc.h"

struct call;

typedef void (*call_step)(struct call *call);

/* It may be packed on a worker or sent again much later, so all it points to is in, or kept by, its arena. */
struct reply {
    struct arena *arena;
    PB(Response) response;
    struct rope *ropes;
};

struct call {
    struct task task; /* its user is the caller; its fault, if it is filled in, is the reply */
    struct rpc *rpc;
    const PB(Request) *request;
    struct arena *request_arena; /* holds the request, and nothing else */
    struct object *object;       /* what the request names; the call holds a reference */
    enum access access;          /* the caller's, to that */
    struct object *created;      /* see call_create */
    struct reply *reply;
    void *state; /* the handler's */
    uint64_t received_ns;

    /* The RPC layer's own. */
    const struct route *route;
    struct exchange *exchange;
    uint64_t epoch; /* that the request expects, or 0 */
    call_step run, then;
    struct timer *grace;
    struct retry *retry;
    struct call *original; /* of a repeated request */
    struct link link, repeats;
    nng_msg *packed;
    size_t packed_bytes;
    uint64_t finished_ns;
};

/* What the call has created, or else what it names. */
static inline struct object *call_subject(const struct call *call) {
    return call->created ? call->created : call->object;
}

static inline struct network *call_network(const struct call *call) {
    return (struct network *)call->object;
}

/* Sets the reply, which is otherwise `done`. With NULL, it makes an empty message and returns that. */
#define CALL_RESULT(call, member, message) call_result(call, SPIKED__V1__RESPONSE__RESULT_##member, message)
void *call_result(struct call *call, PB(Response__ResultCase) member, void *message);

void call_finish(struct call *call);
#define call_refuse(call, ...) (fail(&(call)->task.fault, __VA_ARGS__), call_finish(call))

/* The task to give an operation. When that ends `then` is called; or the call is finished, if it has failed.
 */
struct task *call_then(struct call *call, call_step then);

/* The same, after calling `run`, perhaps on a worker, where it may use the request, the arenas and the fault.
 */
void call_work(struct call *call, enum effort effort, call_step run, call_step then);

/* Takes the reference to a new object and lists it, hidden. It is removed again if the call fails. If this
 * fails, it finishes the call. */
bool call_create(struct call *call, struct object *object, const char *name);

/* For the RPC layer. */
struct call *call_new(struct rpc *rpc, struct exchange *exchange);
void call_attach(struct call *repeat, struct call *original);
void call_send(struct call *call, struct reply *reply);

#endif
