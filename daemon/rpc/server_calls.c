/* Calls about the server itself, and those that are the same for every kind of object. */
#include "daemon/rpc/access.h"

#include "spiked/version.h"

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
    limits->networks_a_step = MAX_NETWORKS_A_STEP;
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
    const struct scheduler *scheduler = call->rpc->registry->scheduler;
    struct storage *storage = call->rpc->storage;
    PB(ServerInfo) *info = CALL_RESULT(call, SERVER, NULL);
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
    info->user = arena_text(arena, call->task.user->name);
    info->administrator = access_administers(call);
    info->persistent = storage->folder >= 0;
    info->instance = call->rpc->instance;
    info->gpu_unusable = scheduler->gpu_unusable;
    if (access_administers(call))
        info->set_aside = storage_list_set_aside(storage, arena, &info->n_set_aside);
    call_finish(call);
}

void handle_echo(struct call *call) {
    PB(Echo) *echo = CALL_RESULT(call, ECHO, NULL);
    echo->data = call->request->echo->data;
    arena_keep(call->reply->arena, call->request_arena);
    call_finish(call);
}

static PB(UserUsage) *describe_usage(struct arena *arena, const struct registry *registry,
                                     const struct user *user) {
    const quota_limits *limits = &user->limits;
    const struct {
        char *resource;
        uint64_t used, limit;
    } rows[] = {
        {"device_memory", user_device_bytes(registry->users, user),
         limits->device_memory * registry->scheduler->device_count},
        {"host_memory", sk_account_used(&user->host_memory), limits->host_memory},
        {"disk", sk_account_used(&user->disk), limits->disk},
        {"networks", objects_owned(registry, KIND_NETWORK, user), limits->networks},
        {"queued_requests", user->open_calls, limits->queued_requests},
    };
    PB(UserUsage) *usage = PB_NEW(arena, user_usage);
    usage->user = arena_text(arena, user->name);
    usage->device_time_ns = user->device_time_ns;
    usage->requests = user->requests;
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
    PB(Usage) *usage = CALL_RESULT(call, USAGE, NULL);
    size_t count = 0;
    EACH_USER (at, call->rpc->registry->users) {
        count++;
    }
    usage->users = arena_record(call->reply->arena, count * sizeof *usage->users);
    EACH_USER (at, call->rpc->registry->users) {
        const struct user *user = user_at(at);
        if (access_speaks_for(call, user->name))
            usage->users[usage->n_users++] = describe_usage(call->reply->arena, call->rpc->registry, user);
    }
    usage->now_ns = now_ns();
    call_finish(call);
}

static void on_shared(void *context) {
    struct call *call = context;
    access_review(call->object); /* again, in case the grant was undone */
    call_finish(call);
}

void handle_share(struct call *call) {
    const PB(Grant) *grant = call->request->share->grant;
    struct object *object = object_retain(call->object);
    object_share(object, grant->user, (enum access)grant->access, task_await(&call->task, on_shared, call));
    access_review(object); /* at once, without waiting for the disk */
    object_release(object);
}

void reply_deleted(struct call *call) {
    struct object *object = call->object;
    call->object = NULL;
    object_discard(object, call_then(call, call_finish));
}

void handle_delete(struct call *call) {
    object_delete(call->object, false, call_then(call, reply_deleted));
}
