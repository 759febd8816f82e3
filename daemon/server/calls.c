/* Calls about the server itself, and those that are the same for every kind of object. */
#include "daemon/rpc/handlers.h"
#include "daemon/scheduler/scheduler.h"
#include "daemon/transport/transport.h"

#include <string.h>

static PB(Limits) *describe_limits(struct arena *arena) {
    PB(Limits) *limits = PB_NEW(arena, limits);
    limits->request_bytes = MAX_REQUEST_BYTES;
    limits->reply_bytes = MAX_REPLY_BYTES;
    limits->neurons = SK_MAX_NEURONS;
    limits->edges = SK_MAX_EDGES;
    limits->name_bytes = MAX_NAME_BYTES;
    limits->inputs = SK_MAX_INPUTS;
    limits->input_entries = SK_MAX_INPUT_ENTRIES;
    limits->pending_changes = MAX_PENDING_CHANGES;
    limits->steps = MAX_STEPS;
    limits->trials = MAX_TRIALS;
    limits->trace_neurons = SK_MAX_PROBES;
    limits->readouts = SK_MAX_READOUTS;
    limits->upload_idle_ms = UPLOAD_IDLE_MS;
    limits->wait_ms = MAX_WAIT_MS;
    limits->lease_ms = MAX_LEASE_MS;
    limits->stream_buffer_bytes = MAX_STREAM_BYTES;
    limits->magnitude = SK_MAX_MAGNITUDE;
    return limits;
}

void handle_server_info(struct call *call) {
    struct arena *arena = call->reply->arena;
    const struct scheduler *scheduler = call->server->scheduler;
    PB(ServerInfo) *info = CALL_RESULT(call, SERVER);
    info->version = SPIKED_VERSION;
    info->backend = scheduler->on_gpu ? "cuda" : "cpu";
    info->backend_reason = arena_text(arena, scheduler->backend_reason);
    info->n_devices = scheduler->device_count;
    info->devices = arena_record(arena, info->n_devices * sizeof *info->devices);
    for (size_t i = 0; i < info->n_devices; i++) {
        PB(DeviceInfo) *device = info->devices[i] = PB_NEW(arena, device_info);
        device->name = arena_text(arena, scheduler->devices[i].info->name);
        device->memory_bytes = scheduler->devices[i].info->memory_bytes;
        device->used_bytes = sk_account_used(&scheduler->devices[i].memory);
    }
    while (sk_model_at(info->n_models))
        info->n_models++;
    info->models = arena_record(arena, info->n_models * sizeof *info->models);
    for (size_t i = 0; i < info->n_models; i++)
        info->models[i] = arena_text(arena, sk_model_name(sk_model_at(i)));
    info->limits = describe_limits(arena);
    const struct peer *peer = call->exchange->peer;
    info->limits->message_bytes = peer ? peer->message_limit : 0;
    info->user = arena_text(arena, call->caller->name);
    info->administrator = call->caller->administrator;
    info->persistent = call->server->persistence != NULL;
    info->instance = call->server->instance;
    call_finish(call);
}

void handle_echo(struct call *call) {
    PB(Echo) *echo = CALL_RESULT(call, ECHO);
    echo->data = call->request->echo->data;
    arena_keep(call->reply->arena, call->scratch);
    call_finish(call);
}

static PB(UserUsage) *describe_usage(struct arena *arena, const struct server *server,
                                     const struct tenant *tenant) {
    const quota_limits *limits = &tenant->limits;
    const struct {
        char *resource;
        uint64_t used, limit;
    } rows[] = {
        {"device_memory", tenant_device_bytes(tenant, server),
         limits->device_memory * server->scheduler->device_count},
        {"host_memory", sk_account_used(&tenant->host_memory), limits->host_memory},
        {"disk", sk_account_used(&tenant->disk), limits->disk},
        {"networks", objects_owned(server, KIND_NETWORK, tenant), limits->networks},
        {"queued_requests", tenant->open_calls, limits->queued_requests},
    };
    PB(UserUsage) *usage = PB_NEW(arena, user_usage);
    usage->user = arena_text(arena, tenant->name);
    usage->device_time_ns = tenant->device_time_ns;
    usage->requests = tenant->requests;
    usage->n_quotas = sizeof rows / sizeof *rows;
    usage->quotas = arena_record(arena, usage->n_quotas * sizeof *usage->quotas);
    for (size_t i = 0; i < usage->n_quotas; i++) {
        PB(Quota) *quota = usage->quotas[i] = PB_NEW(arena, quota);
        quota->resource = rows[i].resource;
        quota->used = rows[i].used;
        quota->limit = rows[i].limit;
    }
    return usage;
}

void handle_usage(struct call *call) {
    PB(Usage) *usage = CALL_RESULT(call, USAGE);
    size_t tenants = 0;
    LIST_EACH (at, &call->server->tenants) {
        tenants++;
    }
    usage->users = arena_record(call->reply->arena, tenants * sizeof *usage->users);
    LIST_EACH (at, &call->server->tenants) {
        const struct tenant *tenant = CONTAINER_OF(at, struct tenant, link);
        if (tenant == call->caller || call->caller->administrator)
            usage->users[usage->n_users++] = describe_usage(call->reply->arena, call->server, tenant);
    }
    usage->now_ns = now_ns();
    call_finish(call);
}

static void on_shared(struct call *call) {
    struct fault ignored;
    if (failed(&call->fault))
        object_grant(call->object, call->request->share->grant->user, *(enum access *)call->state, &ignored);
    call_finish(call);
}

void handle_share(struct call *call) {
    static const enum kind kinds[] = {[SPIKED__V1__SHARE__WHAT_GRAPH] = KIND_GRAPH,
                                      [SPIKED__V1__SHARE__WHAT_NETWORK] = KIND_NETWORK,
                                      [SPIKED__V1__SHARE__WHAT_JOB] = KIND_JOB,
                                      [SPIKED__V1__SHARE__WHAT_STREAM] = KIND_STREAM};
    const PB(Share) *share = call->request->share;
    if (!share->what_case || !share->grant) {
        call_refuse(call, FAULT(INVALID), "sharing needs a graph, network, job or stream, and a grant");
        return;
    }
    /* The members of `what` are all Refs, in one place. */
    struct object *object = call_authorise(call, kinds[share->what_case], share->graph, ACCESS_OWNER);
    enum access *before = call->state = arena_record(call->scratch, sizeof *before);
    for (size_t i = 0; object && i < object->grant_count; i++)
        if (strcmp(object->grants[i].user, share->grant->user) == 0)
            *before = object->grants[i].access;
    if (!object ||
        !object_grant(object, share->grant->user, (enum access)share->grant->access, &call->fault)) {
        call_finish(call);
        return;
    }
    call->object = object_retain(object);
    call_store(call, UPDATE_GRANTS, on_shared);
}

static void on_erased(void *context) {
    struct call *call = context;
    call_finish_without(call, &call->object);
}

void handle_delete(struct call *call) {
    struct object *object = call->object;
    object_remove(object);
    if (object->type->kind == KIND_GRAPH || object->type->kind == KIND_NETWORK)
        log_info("deleted", log_text("kind", kind_name(object->type->kind)), log_text("name", object->name),
                 log_text("user", object->owner->name), log_text("by", call->caller->name));
    if (object_is_stored(object))
        call->server->persistence->erase(object, &call->fault, on_erased, call);
    else
        on_erased(call);
}
