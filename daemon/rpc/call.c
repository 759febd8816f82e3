#include "daemon/rpc/call.h"

#include "daemon/objects/timeline.h"
#include "daemon/rpc/retry.h"
#include "daemon/storage/transfer.h"

#include <stdlib.h>

enum { GRACE_MS = 3000 }; /* for a client that has lost its connection to come back */

static struct reply *reply_new(void) {
    struct arena *arena = arena_new(NULL);
    struct reply *reply = arena_record(arena, sizeof *reply);
    reply->arena = arena;
    spiked__v1__response__init(&reply->response);
    return reply;
}

static void release_arenas(void *context) {
    struct call *call = context;
    arena_release(call->task.arena);
    arena_release(call->request_arena);
    arena_release(call->reply->arena);
    call->task.arena = NULL;
}

static void free_rest(void *context) {
    struct call *call = context;
    object_release(call->object);
    object_release(call->created);
    task_close(&call->task);
    call->rpc->open_calls--;
    free(call);
}

/* A request with a million parts takes long to free. */
static void call_free(struct call *call) {
    network_release(&call->task);
    timer_free(call->grace);
    if (call->task.user)
        call->task.user->open_calls--;
    size_t bytes =
        arena_bytes(call->task.arena) + (call->request_arena ? arena_bytes(call->request_arena) : 0);
    work_start(NULL, effort_if(bytes > LOOP_PACK_BYTES), release_arenas, free_rest, call);
}

/* ---- Clients that go, and come back ---- */

static void abandon(void *context) {
    task_abandon(&((struct call *)context)->task);
}

static void on_hangup(void *context) {
    struct call *call = context;
    if (call->original) {
        struct call *repeat = call;
        call = call->original;
        link_remove(&repeat->link);
        exchange_drop(repeat->exchange);
        call_free(repeat);
    }
    if (call->exchange->peer || !list_empty(&call->repeats))
        return;
    if (!call->retry) {
        abandon(call);
        return;
    }
    if (!call->grace)
        call->grace = timer_new(abandon, call);
    timer_start(call->grace, GRACE_MS);
}

void call_attach(struct call *repeat, struct call *original) {
    if (!repeat->exchange->peer) {
        exchange_drop(repeat->exchange);
        call_free(repeat);
        return;
    }
    repeat->original = original;
    list_append(&original->repeats, &repeat->link);
    original->task.abandoned = false;
    if (original->grace)
        timer_stop(original->grace);
}

struct call *call_new(struct rpc *rpc, struct exchange *exchange) {
    struct call *call = new_record(sizeof *call);
    task_open(&call->task, NULL);
    call->rpc = rpc;
    call->exchange = exchange;
    call->reply = reply_new();
    call->received_ns = now_ns();
    list_init(&call->repeats);
    exchange->on_hangup = on_hangup;
    exchange->context = call;
    rpc->open_calls++;
    return call;
}

/* ---- Operations and work ---- */

static void next_step(void *context) {
    struct call *call = context;
    (failed(&call->task.fault) ? call_finish : call->then)(call);
}

struct task *call_then(struct call *call, call_step then) {
    call->then = then;
    return task_await(&call->task, next_step, call);
}

static void run_step(void *context) {
    struct call *call = context;
    call->run(call);
}

void call_work(struct call *call, enum effort effort, call_step run, call_step then) {
    call->run = run;
    task_work(call_then(call, then), effort, run_step, NULL, call);
}

bool call_create(struct call *call, struct object *object, const char *name) {
    call->created = object;
    if (object_list(object, name, 0, &call->task.fault))
        return true;
    call_finish(call);
    return false;
}

/* ---- Replies ---- */

void *call_result(struct call *call, PB(Response__ResultCase) member, void *message) {
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(PB_DESCRIPTOR(response), member);
    void **place = message_choose(&call->reply->response.base, field);
    return *place = message ? message : message_new(call->reply->arena, field->descriptor);
}

static void pack(void *context) {
    struct call *call = context;
    if (nng_msg_alloc(&call->packed, call->packed_bytes) == 0)
        message_pack(&call->reply->response.base, call->reply->ropes, nng_msg_body(call->packed),
                     call->packed_bytes);
}

static void deliver(void *context) {
    struct call *call = context;
    if (call->packed)
        exchange_reply(call->exchange, call->packed);
    else
        exchange_drop(call->exchange);
    if (call->object && call->object->type->kind == KIND_NETWORK)
        timeline_note(call_network(call), "reply", call->finished_ns);
    scheduler_linger(call->rpc->registry->scheduler);
    call_free(call);
}

static void send_reply(struct call *call, size_t bytes) {
    call->exchange->on_hangup = NULL;
    call->packed_bytes = bytes;
    call->finished_ns = now_ns();
    if (bytes > LOOP_BYTES)
        network_release(&call->task);
    work_start(NULL, effort_if(bytes > LOOP_PACK_BYTES), pack, deliver, call);
}

static void use_reply(struct call *call, struct reply *reply) {
    arena_release(call->reply->arena);
    call->reply = reply;
}

void call_send(struct call *call, struct reply *reply) {
    arena_retain(reply->arena);
    use_reply(call, reply);
    call->original = NULL;
    send_reply(call, protobuf_c_message_get_packed_size(&reply->response.base));
}

static void pack_into_file(struct call *call) {
    struct file *file = (struct file *)call->created;
    if (file_allocate(file, call->packed_bytes, &call->task.fault))
        message_pack(&call->reply->response.base, call->reply->ropes, file->data, call->packed_bytes);
}

static void reply_with_file(struct call *call) {
    use_reply(call, reply_new());
    file_reveal((struct file *)call->created, true);
    PB(File) *file = CALL_RESULT(call, IN_FILE, NULL);
    file->id = call->created->id;
    file->bytes = call->packed_bytes;
    call_finish(call);
}

static void finish_in_file(struct call *call, size_t bytes) {
    network_release(&call->task);
    call->packed_bytes = bytes;
    if (bytes > MAX_PROTOBUF_BYTES || call->created)
        call_refuse(call, FAULT_LIMIT, "the reply would have %zu bytes, and the limit is %d: ask for less",
                    bytes, MAX_PROTOBUF_BYTES);
    else if (call_create(call, &file_new(call->rpc->registry, call->task.user)->object, ""))
        call_work(call, EFFORT_LONG, pack_into_file, reply_with_file);
}

static void reply_with_fault(struct call *call) {
    const struct fault *why = &call->task.fault;
    call->rpc->errors_by_code[why->code]++;
    scheduler_check_device(call->rpc->registry->scheduler, why, NULL);
    log_debug("request refused", log_text("user", call->task.user ? call->task.user->name : ""),
              log_text("reason", why->message));
    CALL_RESULT(call, ERROR, error_encode(call->reply->arena, why));
}

void call_finish(struct call *call) {
    struct object *created = call->created;
    call->task.on_abandon.then = NULL;
    if (failed(&call->task.fault) && created) {
        call->created = NULL;
        object_discard(created, call_then(call, call_finish));
        return;
    }
    if (failed(&call->task.fault))
        reply_with_fault(call);
    else if (!call->reply->response.result_case)
        CALL_RESULT(call, DONE, NULL);
    size_t bytes = protobuf_c_message_get_packed_size(&call->reply->response.base);
    if (bytes > MAX_REPLY_BYTES) {
        finish_in_file(call, bytes);
        return;
    }
    if (call->object)
        object_touch(call->object);
    if (call->retry)
        retry_end(call, bytes);
    while (!list_empty(&call->repeats))
        call_send(CONTAINER_OF(list_shift(&call->repeats), struct call, link), call->reply);
    send_reply(call, bytes);
}
