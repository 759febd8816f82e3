#include "daemon/rpc/access.h"

#include "daemon/objects/stream.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define CALL(name) SPIKED__V1__REQUEST__CALL_##name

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

/* Finds the token without parsing the request, so an anonymous peer costs no memory. True if there is one. */
static bool peek_token(const uint8_t *at, const uint8_t *end, char token[TOKEN_SECRET_SIZE]) {
    enum { TOKEN_FIELD = 3, FIELDS_SEEN = 16 };
    uint64_t key, size;
    for (int fields = 0; fields < FIELDS_SEEN && read_varint(&at, end, &key); fields++) {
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

bool access_authenticate(struct call *call) {
    struct users *users = call->rpc->registry->users;
    struct fault *why = &call->task.fault;
    const uint8_t *bytes = nng_msg_body(call->exchange->request);
    char token[TOKEN_SECRET_SIZE];
    const char *name = call->exchange->peer->user;
    if (peek_token(bytes, bytes + nng_msg_len(call->exchange->request), token) &&
        !(name = tokens_user(&users->tokens, token)))
        return fail(why, FAULT_UNAUTHENTICATED, "the token is not valid: it is mistyped or was revoked");
    if (!*name)
        return fail(why, FAULT_UNAUTHENTICATED, "this connection needs a token");
    if (!exchange_claim(call->exchange, name, why))
        return false;
    call->task.user = user_named(users, name);
    return true;
}

/* ---- What they may do ---- */

static enum access access_to(const struct object *object, const struct user *user) {
    if (user == object->owner || user->administrator)
        return ACCESS_OWNER;
    enum access access = ACCESS_NONE;
    for (size_t i = 0; i < object->grant_count; i++)
        if (strcmp(object->grants[i].user, user->name) == 0 || strcmp(object->grants[i].user, "*") == 0)
            access = MAX(access, object->grants[i].access);
    return access;
}

bool access_administers(const struct call *call) {
    return call->task.user->administrator;
}

bool access_speaks_for(const struct call *call, const char *user) {
    return access_administers(call) || strcmp(call->task.user->name, user) == 0;
}

static bool names_something(const PB(Ref) *ref) {
    return ref && (ref->id || *ref->name);
}

/* An object that the caller may not see is refused as if it did not exist. */
static struct object *find_allowed(struct call *call, enum kind kind, const PB(Ref) *ref,
                                   enum access needed) {
    const struct user *caller = call->task.user;
    struct fault *why = &call->task.fault;
    if (!names_something(ref)) {
        fail(why, FAULT_INVALID, "the request names no %s", kind_name(kind));
        return NULL;
    }
    const char *owner = *ref->owner ? ref->owner : caller->name;
    struct object *object = ref->id ? object_by_id(call->rpc->registry, kind, ref->id)
                                    : object_by_name(call->rpc->registry, kind, owner, ref->name);
    bool visible = object && (!object->hidden || (call->route->flags & ROUTE_UNFINISHED));
    enum access access = visible ? access_to(object, caller) : ACCESS_NONE;
    if (access >= needed && access != ACCESS_NONE)
        return object;
    if (access != ACCESS_NONE)
        fail(why, FAULT_DENIED, "user '%s' may not do that to %s '%s': it needs %s", caller->name,
             kind_name(kind), object->name, needed == ACCESS_OWNER ? "its owner" : "control");
    else if (ref->id)
        fail(why, FAULT_NOT_FOUND, "there is no %s with id %" PRIu64, kind_name(kind), ref->id);
    else
        fail(why, FAULT_NOT_FOUND, "there is no %s named '%.255s' of user '%.255s'", kind_name(kind),
             ref->name, owner);
    return NULL;
}

static bool take_object(struct call *call, enum kind kind, const PB(Ref) *ref, enum access needed) {
    struct object *object = find_allowed(call, kind, ref, needed);
    if (!object)
        return false;
    call->object = object_retain(object);
    call->access = access_to(object, call->task.user);
    call->epoch = call->route->kind == KIND_NETWORK ? ref->epoch : 0;
    return true;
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
    PB(Ref) *ref = PB_NEW(call->task.arena, ref);
    ref->id = *(uint64_t *)message_field(argument, field);
    return ref;
}

static bool authorise_sharing(struct call *call, const PB(Share) *share) {
    static const enum kind kinds[] = {[PB_ENUM(SHARE__WHAT_GRAPH)] = KIND_GRAPH,
                                      [PB_ENUM(SHARE__WHAT_NETWORK)] = KIND_NETWORK,
                                      [PB_ENUM(SHARE__WHAT_JOB)] = KIND_JOB,
                                      [PB_ENUM(SHARE__WHAT_STREAM)] = KIND_STREAM};
    if (!share->what_case || !share->grant)
        return fail(&call->task.fault, FAULT_INVALID,
                    "sharing needs a graph, network, job or stream, and a grant");
    /* The members of `what` are all Refs, in one place. */
    return take_object(call, kinds[share->what_case], share->graph, call->route->access);
}

bool access_authorise(struct call *call) {
    const PB(Request) *request = call->request;
    const struct route *route = call->route;
    struct fault *why = &call->task.fault;
    const token *token;
    switch (request->call_case) {
    case CALL(SHARE):
        return authorise_sharing(call, request->share);
    case CALL(SUBSCRIBE): /* a lossless stream can hold the network up */
        return take_object(call, route->kind, named_ref(call),
                           request->subscribe->lossless ? ACCESS_CONTROL : route->access);
    case CALL(ISSUE_TOKEN):
        return !*request->issue_token->user || access_speaks_for(call, request->issue_token->user) ||
               fail(why, FAULT_DENIED, "only an administrator may issue a token for another user");
    case CALL(REVOKE_TOKEN): /* the id is not quoted, in case the secret was given by mistake */
        token = tokens_find(&call->rpc->registry->users->tokens, request->revoke_token->id);
        return (token && access_speaks_for(call, token->user)) ||
               fail(why, FAULT_NOT_FOUND, "there is no token with that id");
    default:
        break;
    }
    const PB(Ref) *ref = route->kind == KIND_NONE ? NULL : named_ref(call);
    return route->kind == KIND_NONE || ((route->flags & ROUTE_OPTIONAL) && !names_something(ref)) ||
           take_object(call, route->kind, ref, route->access);
}

struct object **access_list(struct call *call, enum kind kind, size_t *count) {
    const struct shelf *shelf = &call->rpc->registry->shelves[kind];
    struct object **objects = arena_record(call->task.arena, shelf->count * sizeof *objects);
    *count = 0;
    for (size_t i = 0; i < shelf->count; i++)
        if (!shelf->objects[i]->hidden && access_to(shelf->objects[i], call->task.user) >= ACCESS_READ)
            objects[(*count)++] = shelf->objects[i];
    return objects;
}

struct network *access_network(struct call *call, const PB(Ref) *ref) {
    return (struct network *)find_allowed(call, KIND_NETWORK, ref, call->route->access);
}

/* The caller's own comes before any that is shared. */
struct graph *access_import_graph(struct call *call, const char *digest) {
    if (call->request->import_network->graph)
        return (struct graph *)find_allowed(call, KIND_GRAPH, call->request->import_network->graph,
                                            ACCESS_READ);
    size_t count;
    struct object **graphs = access_list(call, KIND_GRAPH, &count), *chosen = NULL;
    for (size_t i = 0; i < count && !(chosen && chosen->owner == call->task.user); i++)
        if (strcmp(((struct graph *)graphs[i])->digest, digest) == 0)
            chosen = graphs[i];
    if (!chosen)
        fail(&call->task.fault, FAULT_NOT_FOUND,
             "upload the file's graph first: none here has its digest, %.64s", digest);
    return (struct graph *)chosen;
}

void access_review(struct object *object) {
    if (object->type->kind == KIND_NETWORK)
        streams_review((struct network *)object, access_to);
}
