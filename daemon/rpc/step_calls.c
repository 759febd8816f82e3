/* Calls that run a network and change its inputs. A short Step never leaves the loop's thread. */
#include "daemon/codec/network.h"
#include "daemon/codec/outputs.h"
#include "daemon/objects/clock.h"
#include "daemon/rpc/routes.h"

#include <inttypes.h>

#define ACTION(name) SPIKED__V1__CONTROL_CLOCK__ACTION_##name

static struct decoder decoder_for(struct call *call) {
    struct decoder decoder = network_decoder(call_network(call), &call->task.fault);
    decoder.source = call->request_arena;
    return decoder;
}

static struct changes *decode_changes(struct call *call, PB(InputChange) *const *messages, size_t count) {
    struct decoder decoder = decoder_for(call);
    return count <= MAX_PENDING_CHANGES ||
                   fail(decoder.why, FAULT_LIMIT, "%zu changes would be pending, and the limit is %u", count,
                        MAX_PENDING_CHANGES)
               ? timed_list_decode(&decoder, call->task.arena, messages, count)
               : NULL;
}

/* ---- Step ---- */

static void reply_step(struct call *call) {
    struct run *run = &((struct step *)call->state)->run;
    PB(StepResult) *result = CALL_RESULT(call, STEP, NULL);
    result->epoch = call_network(call)->epoch;
    result->first_step = run->outputs.first_step;
    result->step = run->target;
    result->spike_count = run->outputs.spike_count;
    result->device_time_ns = run->device_time_ns;
    result->outputs = outputs_encode(&run->outputs, &call->reply->ropes, &run->failure);
    result->end = (PB(StepEnd))(result->outputs ? run->end : RUN_FAILED);
    if (!result->outputs || run->end == RUN_FAILED)
        result->failure = error_encode(call->reply->arena, &run->failure);
    call_finish(call);
}

static void decode_step(struct call *call) {
    const PB(Step) *request = call->request->step;
    struct step *step = call->state;
    struct decoder decoder = decoder_for(call);
    if (query_decode(&decoder, call->task.arena, request->outputs, &step->query))
        step->changes = decode_changes(call, request->changes, request->n_changes);
}

static void start_step(struct call *call) {
    network_step(call_network(call), call->state, call_then(call, reply_step));
}

void handle_step(struct call *call) {
    const PB(Step) *request = call->request->step;
    const struct network *network = call_network(call);
    if (request->has_expected_step_case && request->expected_step != network->step) {
        call_refuse(call, FAULT_CONFLICT,
                    "network '%s' is at step %" PRIu64 ", not at the expected step %" PRIu64,
                    network->object.name, (uint64_t)network->step, request->expected_step);
        return;
    }
    struct step *step = call->state = TASK_NEW(&call->task, struct step);
    step->steps = request->steps;
    step->arena = call->reply->arena;
    step->received_ns = call->received_ns;
    bool heavy = query_effort(network->graph, request->outputs) != EFFORT_TRIVIAL ||
                 timed_list_effort(network->graph, request->changes, request->n_changes) != EFFORT_TRIVIAL;
    call_work(call, effort_if(heavy), decode_step, start_step);
}

void handle_cancel_step(struct call *call) {
    network_cancel_steps(call_network(call), call->received_ns, call_then(call, handle_describe_network));
}

/* ---- Frames ---- */

static const PB(ReadFrames) *frames_request(const struct call *call) {
    return call->request->call_case == PB_ENUM(REQUEST__CALL_READ_FRAMES)
               ? call->request->read_frames
               : call->request->change_inputs->then_read;
}

static void reply_frames(struct call *call) {
    const struct frames_read *read = call->state;
    const struct clock *clock = call_network(call)->clock;
    PB(Frames) *reply = PB_NEW(read->arena, frames);
    reply->epoch = call_network(call)->epoch;
    reply->clock = clock_info_encode(read->arena, clock);
    reply->now_ns = now_ns();
    reply->frames = (PB(Frame) **)read->encoded;
    reply->n_frames = read->count;
    reply->skipped = read->skipped;
    if (frames_request(call)->with_query && clock) {
        arena_keep(read->arena, clock->change->arena);
        reply->query = ((const PB(StartClock) *)clock->setting->request)->outputs;
    }
    if (call->reply->response.landed)
        call->reply->response.landed->frames = reply;
    else
        CALL_RESULT(call, FRAMES, reply);
    call_finish(call);
}

void handle_read_frames(struct call *call) {
    const PB(ReadFrames) *request = frames_request(call);
    struct frames_read *read = call->state = TASK_NEW(&call->task, struct frames_read);
    *read = (struct frames_read){.period = request->period,
                                 .wait_ms = request->wait_ms,
                                 .latest = request->latest,
                                 .arena = call->reply->arena};
    network_release(&call->task);
    frames_read(call_network(call), read, call_then(call, reply_frames));
}

/* ---- ChangeInputs ---- */

static void decode_change_inputs(struct call *call) {
    const PB(ChangeInputs) *request = call->request->change_inputs;
    PB(ChangesLanded) *landed = CALL_RESULT(call, LANDED, NULL);
    uint64_t now = call_network(call)->step;
    if (!(call->state = decode_changes(call, request->changes, request->n_changes)))
        return;
    PB_LIST(call->reply->arena, landed, steps, request->n_changes);
    for (size_t i = 0; i < request->n_changes; i++) {
        const PB(InputChange) *change = request->changes[i];
        landed->late += change->when_case && change->at_step < now;
        landed->steps[i] = change->when_case && change->at_step > now ? change->at_step : now;
    }
}

static void change_inputs(struct call *call) {
    struct network *network = call_network(call);
    call->reply->response.landed->epoch = network->epoch;
    clock_hear(network, call->reply->response.landed->late);
    network_apply(network, call->state,
                  (struct apply_options){.accept_late = call->request->change_inputs->apply_late},
                  call_then(call, frames_request(call) ? handle_read_frames : call_finish));
}

void handle_change_inputs(struct call *call) {
    const PB(ChangeInputs) *request = call->request->change_inputs;
    if (request->then_read && request->then_read->network) {
        call_refuse(call, FAULT_INVALID, "then_read is for the network that is changed, so it names none");
        return;
    }
    call_work(call, timed_list_effort(call_network(call)->graph, request->changes, request->n_changes),
              decode_change_inputs, change_inputs);
}

/* ---- Clocks ---- */

static void decode_clock(struct call *call) {
    struct decoder decoder = decoder_for(call);
    call->state =
        changes_of(call->task.arena, clock_decode(&decoder, call->request->control_clock->start, 0));
}

static void start_clock(struct call *call) {
    clock_start(call_network(call), call->state, call->request->control_clock->start->paused,
                call_then(call, handle_describe_network));
}

void handle_control_clock(struct call *call) {
    struct network *network = call_network(call);
    PB(ControlClock__ActionCase) action = call->request->control_clock->action_case;
    if (action == ACTION(START)) {
        call_work(call, EFFORT_BRIEF, decode_clock, start_clock);
        return;
    }
    if (action == ACTION(STOP))
        clock_stop(network);
    else if (action == ACTION(PAUSE))
        clock_pause(network, &call->task.fault);
    else if (action == ACTION(RESUME))
        clock_resume(network, &call->task.fault);
    else
        fail(&call->task.fault, FAULT_INVALID, "the request says nothing for the clock to do");
    handle_describe_network(call);
}
