/* A request's way in: who sent it, what it says, whether it is new, whether it is allowed; then its handler.
 */
#include "daemon/rpc/access.h"
#include "daemon/rpc/connection.h"
#include "daemon/rpc/retry.h"

#include <inttypes.h>

/* Parsed, and not charged, so that a user whose memory is full can still look, and free some. */
#define FREE_REQUEST_BYTES (4 * KIB)

static bool within_queue_quota(struct call *call) {
    const struct user *caller = call->task.user;
    uint64_t limit = caller->limits.queued_requests;
    return !limit || caller->open_calls <= limit ||
           fail(&call->task.fault, FAULT_QUOTA,
                "the queued requests quota of user '%s' needs 1 more, uses %zu and is limited to %" PRIu64,
                caller->name, caller->open_calls - 1, limit);
}

static bool is_serving(struct call *call) {
    const struct registry *registry = call->rpc->registry;
    return !registry->stopping ||
           fail(&call->task.fault, FAULT_UNAVAILABLE, "the server is %s",
                registry->scheduler->device_failed ? "restarting, because its device has failed"
                                                   : "stopping");
}

static void handle(struct call *call) {
    if (is_serving(call) && network_check_epoch(call_network(call), call->epoch, &call->task.fault))
        call->route->handle(call);
    else
        call_finish(call);
}

static void on_replayed(void *context) {
    struct call *call = context;
    if (call->route->flags & ROUTE_MAY_LAG)
        fault_clear(&call->task.fault);
    if (failed(&call->task.fault))
        call_finish(call);
    else if (call->route->hold)
        network_hold(call_network(call), call->route->hold, call_then(call, handle));
    else
        handle(call);
}

static bool charge_request(struct call *call) {
    return arena_bytes(call->request_arena) <= FREE_REQUEST_BYTES ||
           arena_charge_all(call->request_arena, &call->task.user->host_memory, &call->task.fault);
}

static void parse_assembled(struct call *call);

static void route_call(struct call *call) {
    call->state = NULL;
    if (call->request->piece) {
        connection_take_piece(call, parse_assembled);
        return;
    }
    const struct route *route = call->route = route_find(call->request->call_case);
    if (!route) {
        call_refuse(call, FAULT_UNSUPPORTED, "the request has no call that this server knows");
        return;
    }
    call->rpc->calls_by_number[call->request->call_case]++;
    bool once = (route->flags & ROUTE_ONCE) && call->request->client_id;
    if (once && retry_intercept(call))
        return;
    if (!is_serving(call) || (!(route->flags & ROUTE_RELIEF) && !within_queue_quota(call)) ||
        !charge_request(call) || !access_authorise(call)) {
        call_finish(call);
        return;
    }
    if (once)
        retry_begin(call);
    if (route->kind == KIND_NETWORK && !(route->flags & ROUTE_NO_REPLAY))
        network_replay(call_network(call), task_await(&call->task, on_replayed, call));
    else
        handle(call);
}

/* ---- Parsing. A large request is charged as it is parsed, so it never holds more than its sender may ----
 */

static void parse(struct call *call, const void *bytes, size_t size) {
    arena_release(call->request_arena);
    call->request_arena = arena_new(size > LOOP_BYTES ? &call->task.user->host_memory : NULL);
    call->request = request_unpack(call->request_arena, bytes, size, &call->task.fault);
}

static void parse_pieces(struct call *call) {
    struct assembly *assembly = call->state;
    parse(call, assembly->data, assembly->bytes);
    arena_release(assembly->arena);
}

/* The last piece's call becomes that of the whole request. */
static void parse_assembled(struct call *call) {
    call_work(call, effort_if(((struct assembly *)call->state)->bytes > LOOP_BYTES), parse_pieces,
              route_call);
}

static void parse_message(struct call *call) {
    nng_msg *message = call->state;
    size_t size = nng_msg_len(message);
    if (size > LOOP_BYTES) /* its parts are charged in its place */
        sk_account_refund(&call->task.user->host_memory, size);
    parse(call, nng_msg_body(message), size);
    nng_msg_free(message);
}

void rpc_receive(void *context, struct exchange *exchange) {
    struct call *call = call_new(context, exchange);
    size_t size = nng_msg_len(exchange->request);
    if (access_authenticate(call)) {
        call->task.user->open_calls++;
        call->task.user->requests++;
    }
    if (!call->task.user ||
        (size > LOOP_BYTES &&
         !(within_queue_quota(call) && charge(&call->task.user->host_memory, size, &call->task.fault)))) {
        call_finish(call);
        return;
    }
    call->state = exchange->request;
    exchange->request = NULL;
    call_work(call, effort_if(size > LOOP_BYTES), parse_message, route_call);
}
