/* A request's way in: who sent it, what it says, whether it is new, whether it is allowed; then its handler.
 */
#include "daemon/network/network.h"
#include "daemon/rpc/retry.h"
#include "daemon/rpc/routes.h"
#include "daemon/transport/transport.h"

#include <inttypes.h>
#include <string.h>

/* ---- Who ---- */

static bool read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(**at & 0x7F) << shift;
        if (*(*at)++ < 0x80)
            return true;
    }
    return false;
}

/* Finds the token without parsing the request, so that a stranger's costs no memory. True if there is one. */
static bool peek_token(const uint8_t *at, const uint8_t *end, char token[TOKEN_SECRET_SIZE]) {
    enum { TOKEN_FIELD = 3, MAX_FIELDS = 16 };
    uint64_t key, size;
    for (int fields = 0; fields < MAX_FIELDS && read_varint(&at, end, &key); fields++) {
        unsigned wire_type = key & 7;
        if (wire_type == PROTOBUF_C_WIRE_TYPE_64BIT)
            size = sizeof(uint64_t);
        else if (!read_varint(&at, end, &size))
            return false;
        if (wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
            continue;
        if (size > (size_t)(end - at))
            return false;
        if (key >> 3 == TOKEN_FIELD && size) {
            size_t kept = size < TOKEN_SECRET_SIZE ? size : 0;
            memcpy(token, at, kept);
            token[kept] = '\0';
            return true;
        }
        at += size;
    }
    return false;
}

static bool authenticate(struct call *call) {
    struct peer *peer = call->exchange->peer;
    const uint8_t *bytes = nng_msg_body(call->exchange->request);
    char token[TOKEN_SECRET_SIZE];
    const char *user = peer->user;
    if (peek_token(bytes, bytes + call->request_bytes, token) &&
        !(user = tokens_user(&call->server->tokens, token)))
        return fail(&call->fault, FAULT(UNAUTHENTICATED),
                    "the token is not valid: it is mistyped or was revoked");
    if (!*user)
        return fail(&call->fault, FAULT(UNAUTHENTICATED), "this connection needs a token");
    if (!exchange_claim(call->exchange, user, &call->fault))
        return false;
    call->caller = tenant_named(call->server, user);
    call->caller->open_calls++;
    call->caller->requests++;
    return true;
}

static bool within_queue_quota(struct call *call) {
    const struct tenant *caller = call->caller;
    uint64_t limit = caller->limits.queued_requests;
    return !limit || caller->open_calls <= limit ||
           fail(&call->fault, FAULT(QUOTA),
                "the queued requests quota of user '%s' needs 1 more, uses %zu and is limited to %" PRIu64,
                caller->name, caller->open_calls - 1, limit);
}

/* ---- Whether ---- */

struct object *call_authorise(struct call *call, enum kind kind, const PB(Ref) *ref, enum access needed) {
    if (!ref || (!ref->id && !*ref->name)) {
        fail(&call->fault, FAULT(INVALID), "the request names no %s", kind_name(kind));
        return NULL;
    }
    const char *owner = *ref->owner ? ref->owner : call->caller->name;
    struct object *object = ref->id ? object_by_id(call->server, kind, ref->id)
                                    : object_by_name(call->server, kind, owner, ref->name);
    enum access access = object && !object->hidden ? object_access(object, call->caller) : ACCESS_NONE;
    if (access >= needed && access != ACCESS_NONE)
        return object;
    if (access != ACCESS_NONE)
        fail(&call->fault, FAULT(DENIED), "user '%s' may not do that to %s '%s': it needs %s",
             call->caller->name, kind_name(kind), object->name,
             needed == ACCESS_OWNER ? "its owner" : "control");
    else if (ref->id)
        fail(&call->fault, FAULT(NOT_FOUND), "there is no %s with id %" PRIu64, kind_name(kind), ref->id);
    else
        fail(&call->fault, FAULT(NOT_FOUND), "there is no %s named '%.255s' of user '%.255s'",
             kind_name(kind), ref->name, owner);
    return NULL;
}

/* The Ref that the route points at. A bare id is made into one. */
static const PB(Ref) *named_ref(struct call *call) {
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(PB_DESCRIPTOR(request), call->request->call_case);
    const ProtobufCMessage *argument = *(ProtobufCMessage **)message_field(&call->request->base, field);
    if (!call->route->field)
        return (const PB(Ref) *)argument;
    field = protobuf_c_message_descriptor_get_field_by_name(argument->descriptor, call->route->field);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return *(PB(Ref) **)message_field(argument, field);
    PB(Ref) *ref = PB_NEW(call->scratch, ref);
    ref->id = *(uint64_t *)message_field(argument, field);
    return ref;
}

static bool find_object(struct call *call) {
    const struct route *route = call->route;
    if (route->kind == KIND_NONE)
        return true;
    const PB(Ref) *ref = named_ref(call);
    if ((route->flags & ROUTE_OPTIONAL) && (!ref || (!ref->id && !*ref->name)))
        return true;
    struct object *object = call_authorise(call, route->kind, ref, route->access);
    if (!object)
        return false;
    call->object = object_retain(object);
    call->epoch = route->kind == KIND_NETWORK ? ref->epoch : 0;
    return true;
}

static bool in_epoch(struct call *call) {
    const struct network *network = call_network(call);
    return !call->epoch || call->epoch == network->epoch ||
           fail(&call->fault, FAULT(STALE_EPOCH),
                "network '%s' has been reset, or restored by a request or a restart: it is in epoch %" PRIu64
                ", not %" PRIu64 ", and at step %" PRIu64,
                network->object.name, network->epoch, call->epoch, network->simulation->step);
}

/* ---- What ---- */

static void handle(struct call *call) {
    if (failed(&call->fault) || !in_epoch(call))
        call_finish(call);
    else
        call->route->handle(call);
}

static bool is_serving(struct call *call) {
    return !call->server->stopping ||
           fail(&call->fault, FAULT(UNAVAILABLE), "the server is %s",
                call->server->device_failed ? "restarting, because its device has failed" : "stopping");
}

static void on_held(struct hold *hold) {
    struct call *call = CONTAINER_OF(hold, struct call, hold);
    if (!failed(&call->fault))
        is_serving(call);
    handle(call);
}

static void take_piece(struct call *call);

static void route_call(struct call *call) {
    call->request = call->state;
    call->state = NULL;
    if (call->request->piece) {
        take_piece(call);
        return;
    }
    const struct route *route = call->route = route_find(call->request->call_case);
    if (!route) {
        call_refuse(call, FAULT(UNSUPPORTED), "the request has no call that this server knows");
        return;
    }
    call->server->calls_by_number[call->request->call_case]++;
    bool once = (route->flags & ROUTE_ONCE) && call->request->client_id;
    if (once && retry_intercept(call))
        return;
    if (!is_serving(call) || (!(route->flags & ROUTE_RELIEF) && !within_queue_quota(call)) ||
        !find_object(call)) {
        call_finish(call);
        return;
    }
    if (once)
        retry_begin(call);
    if (route->hold) {
        call->hold = (struct hold){.flags = route->hold, .why = &call->fault, .granted = on_held};
        hold_request(&call->hold, call_network(call));
    } else {
        handle(call);
    }
}

static void parse(struct call *call) {
    nng_msg *bytes = call->state;
    call->state = message_unpack(call->scratch, PB_DESCRIPTOR(request), nng_msg_body(bytes),
                                 call->request_bytes, &call->fault);
    nng_msg_free(bytes);
}

static bool admit_large(struct call *call) {
    if (call->request_bytes > MAX_REQUEST_BYTES)
        return fail(&call->fault, FAULT(LIMIT), "the request has %zu bytes, and the limit is %" PRIu64,
                    call->request_bytes, MAX_REQUEST_BYTES);
    if (!within_queue_quota(call) || !charge(&call->caller->host_memory, call->request_bytes, &call->fault))
        return false;
    call->charged_bytes += call->request_bytes;
    return true;
}

/* The last piece's call becomes that of the whole request. */
static void take_piece(struct call *call) {
    struct peer *peer = call->exchange->peer;
    if (call->request->call_case) {
        call_refuse(call, FAULT(INVALID), "a request holds a call or a piece, not both");
        return;
    }
    bool added =
        peer && assembly_add(&peer->assembly, call->request->piece, &call->caller->host_memory, &call->fault);
    nng_msg *whole = added ? assembly_take(&peer->assembly) : NULL;
    call->request_bytes = whole ? nng_msg_len(whole) : 0;
    if (!whole || !admit_large(call)) {
        nng_msg_free(whole);
        call_finish(call);
        return;
    }
    call->state = whole;
    call_work(call, effort_if(call->request_bytes > LOOP_BYTES), parse, route_call);
}

void rpc_receive(void *context, struct exchange *exchange) {
    struct call *call = call_new(context, exchange);
    call->request_bytes = nng_msg_len(exchange->request);
    bool large = call->request_bytes > LOOP_BYTES;
    if (!authenticate(call) || (large && !admit_large(call))) {
        call_finish(call);
        return;
    }
    call->state = exchange->request;
    exchange->request = NULL;
    call_work(call, effort_if(large), parse, route_call);
}
