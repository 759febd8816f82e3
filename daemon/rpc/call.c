#include "daemon/rpc/call.h"

#include "daemon/network/network.h"
#include "daemon/network/timeline.h"
#include "daemon/rpc/retry.h"
#include "daemon/transport/transport.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { GRACE_MS = 3000 }; /* for a client that has lost its connection to come back */

static struct reply *reply_new(void) {
    struct arena *arena = arena_new(NULL);
    struct reply *reply = arena_record(arena, sizeof *reply);
    reply->arena = arena;
    spiked__v1__response__init(&reply->response);
    return reply;
}

static void call_free(struct call *call) {
    hold_release(&call->hold);
    object_release(call->object);
    object_release(call->created);
    timer_free(call->wait);
    timer_free(call->grace);
    arena_release(call->scratch);
    arena_release(call->reply->arena);
    if (call->caller) {
        call->caller->open_calls--;
        sk_account_refund(&call->caller->host_memory, call->charged_bytes);
    }
    call->server->open_calls--;
    free(call);
}

/* ---- Clients that go, and come back ---- */

static void desert(void *context) {
    struct call *call = context;
    call_step abandoned = call->abandoned;
    call->deserted = true;
    call->abandoned = NULL;
    if (abandoned)
        abandoned(call);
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
        desert(call);
        return;
    }
    if (!call->grace)
        call->grace = timer_new(call->server->loop, desert, call);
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
    original->deserted = false;
    if (original->grace)
        timer_stop(original->grace);
}

struct call *call_new(struct server *server, struct exchange *exchange) {
    struct call *call = new_record(sizeof *call);
    call->server = server;
    call->exchange = exchange;
    call->scratch = arena_new(NULL);
    call->reply = reply_new();
    call->received_ns = now_ns();
    list_init(&call->repeats);
    exchange->on_hangup = on_hangup;
    exchange->context = call;
    server->open_calls++;
    return call;
}

/* ---- Replies ---- */

void *call_result(struct call *call, PB(Response__ResultCase) member) {
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(PB_DESCRIPTOR(response), member);
    void **place = message_choose(&call->reply->response.base, field);
    return *place = message_new(call->reply->arena, field->descriptor);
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
    scheduler_linger(call->server->scheduler);
    call_free(call);
}

static void send_reply(struct call *call, size_t bytes) {
    call->exchange->on_hangup = NULL;
    call->packed_bytes = bytes;
    call->finished_ns = now_ns();
    if (bytes > LOOP_BYTES)
        hold_release(&call->hold);
    work_start(call->server, NULL, effort_if(bytes > LOOP_PACK_BYTES), pack, deliver, call);
}

void call_send(struct call *call, struct reply *reply) {
    arena_release(call->reply->arena);
    arena_retain(reply->arena);
    call->reply = reply;
    call->original = NULL;
    send_reply(call, protobuf_c_message_get_packed_size(&reply->response.base));
}

static size_t settle_reply(struct call *call) {
    if (!failed(&call->fault)) {
        if (!call->reply->response.result_case)
            CALL_RESULT(call, DONE);
        size_t bytes = protobuf_c_message_get_packed_size(&call->reply->response.base);
        if (bytes <= MAX_REPLY_BYTES)
            return bytes;
        fail(&call->fault, FAULT(LIMIT),
             "the reply would have %zu bytes, and the limit is %" PRIu64 ": ask for less", bytes,
             MAX_REPLY_BYTES);
    }
    call->server->errors_by_code[call->fault.code]++;
    server_check_device(call->server, &call->fault, NULL);
    log_debug("request refused", log_text("user", call->caller ? call->caller->name : ""),
              log_text("reason", call->fault.message));
    PB(Response) *response = &call->reply->response;
    response->result_case = SPIKED__V1__RESPONSE__RESULT_ERROR;
    response->error = error_message(call->reply->arena, &call->fault);
    return protobuf_c_message_get_packed_size(&response->base);
}

void call_finish(struct call *call) {
    call->abandoned = NULL;
    if (failed(&call->fault) && call->created) {
        object_remove(call->created);
        call_finish_without(call, &call->created);
        return;
    }
    size_t bytes = settle_reply(call);
    if (call->object)
        object_touch(call->object);
    if (call->retry)
        retry_end(call, bytes);
    while (!list_empty(&call->repeats))
        call_send(CONTAINER_OF(list_shift(&call->repeats), struct call, link), call->reply);
    send_reply(call, bytes);
}

void call_finish_later(void *call) {
    call_finish(call);
}

void call_finish_without(struct call *call, struct object **reference) {
    struct object *object = *reference;
    *reference = NULL;
    object->gone = call_finish_later;
    object->gone_context = call;
    object_release(object);
}

/* ---- Waiting ---- */

static void run_step(void *context) {
    struct call *call = context;
    call->run(call);
}

static void next_step(void *context) {
    struct call *call = context;
    call->then(call);
}

static void next_step_or_refuse(void *context) {
    struct call *call = context;
    (failed(&call->fault) ? call_finish : call->then)(call);
}

/* A call that holds a network does not wait behind its caller's other work, or the network would too. */
static struct tenant *queueing_as(const struct call *call) {
    return call->hold.network ? NULL : call->caller;
}

void call_work(struct call *call, enum effort effort, call_step run, call_step then) {
    call->run = run;
    call->then = then;
    work_start(call->server, effort == EFFORT_LONG ? call->caller : queueing_as(call), effort, run_step,
               next_step_or_refuse, call);
}

void call_device_work(struct call *call, struct device *device, call_step run, call_step then) {
    call->run = run;
    call->then = then;
    device_work_start(device, queueing_as(call), EFFORT_BRIEF, &call->fault, run_step, next_step_or_refuse,
                      call);
}

static void end_wait(struct call *call) {
    link_remove(&call->link);
    timer_stop(call->wait);
    call->abandoned = NULL;
    call->then(call);
}

static void on_waited(void *context) {
    end_wait(context);
}

void call_wait(struct call *call, struct link *list, uint32_t wait_ms, call_step then) {
    if (!wait_ms || call->deserted) {
        then(call);
        return;
    }
    call->then = then;
    call->abandoned = end_wait;
    list_append(list, &call->link);
    if (!call->wait)
        call->wait = timer_new(call->server->loop, on_waited, call);
    timer_start(call->wait, MIN(wait_ms, MAX_WAIT_MS));
}

void calls_wake(struct link *list) {
    struct link woken;
    list_move(list, &woken);
    while (!list_empty(&woken))
        end_wait(CONTAINER_OF(woken.next, struct call, link));
}

/* ---- Objects ---- */

bool call_create(struct call *call, struct object *object, const char *name) {
    call->created = object;
    return object_list(object, name, 0, &call->fault);
}

static void on_published(void *context) {
    struct call *call = context;
    struct object *object = call->created;
    if (!failed(&call->fault)) {
        object_reveal(object);
        log_write(object->type->kind == KIND_JOB ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO, "created",
                  (const log_field[]){log_text("kind", kind_name(object->type->kind)),
                                      log_text("name", object->name),
                                      log_text("user", object->owner->name),
                                      log_count("id", object->id),
                                      {0}});
    }
    next_step_or_refuse(call);
}

void call_publish(struct call *call, call_step then) {
    call->then = then;
    if (call->server->persistence)
        call->server->persistence->create(call->created, &call->fault, on_published, call);
    else
        on_published(call);
}

void call_store(struct call *call, enum update what, call_step then) {
    call->then = then;
    if (object_is_stored(call->object))
        call->server->persistence->update(call->object, what, &call->fault, next_step, call);
    else
        then(call);
}

void *call_list(struct call *call, enum kind kind, void *(*describe)(struct arena *, struct object *),
                size_t *count) {
    const struct shelf *shelf = &call->server->registry.shelves[kind];
    void **messages = arena_record(call->reply->arena, shelf->count * sizeof *messages);
    *count = 0;
    for (size_t i = 0; i < shelf->count; i++)
        if (!shelf->objects[i]->hidden && object_access(shelf->objects[i], call->caller) >= ACCESS_READ)
            messages[(*count)++] = describe(call->reply->arena, shelf->objects[i]);
    return messages;
}
