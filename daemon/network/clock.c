#include "daemon/network/clock.h"

#include "daemon/rpc/handlers.h"

#include <math.h>
#include <stdlib.h>

#define MIN_PERIOD_NS (20.0 * NS_PER_US)
#define MAX_PERIOD_NS (3600.0 * NS_PER_SECOND)
#define PERIOD_OVERHEAD_NS (10.0 * NS_PER_US) /* starting a slice and making its frame */
#define COMFORTABLE_LOAD 0.25
#define ACTION(name) SPIKED__V1__CONTROL_CLOCK__ACTION_##name

bool clock_is_on(const struct clock *clock) {
    return clock && clock->state != CLOCK_STATE(OFF);
}

bool clock_reads(const struct clock *clock, int readout_slot) {
    return clock_is_on(clock) &&
           ((clock->query.report.readouts | clock->query.report.rates) >> readout_slot & 1);
}

PB(ClockInfo) *clock_describe(struct arena *arena, const struct clock *clock) {
    PB(ClockInfo) *info = PB_NEW(arena, clock_info);
    if (!clock)
        return info;
    info->state = clock->state;
    info->period_ns = (uint64_t)llround(clock->period_ns);
    info->period_steps = clock->period_steps;
    info->periods = clock->periods;
    info->missed_deadlines = clock->missed_deadlines;
    info->late_inputs = clock->late_inputs;
    if (failed(&clock->failure))
        info->failure = error_message(arena, &clock->failure);
    return info;
}

void clock_free(struct clock *clock) {
    if (!clock)
        return;
    frames_clear(clock);
    arena_release(clock->arena);
    free(clock);
}

/* ---- Periods ---- */

static uint64_t due_ns(const struct clock *clock, uint64_t period) {
    return clock->origin_ns + (uint64_t)llround((double)(period - clock->origin_period) * clock->period_ns);
}

static void on_period_ended(struct network *network, struct run *run);

static void begin_period(struct network *network) {
    struct clock *clock = network->clock;
    clock->run = (struct run){.payer = network->object.owner,
                              .clocked = true,
                              .paused = clock->state != CLOCK_STATE(RUNNING),
                              .due_ns = due_ns(clock, clock->periods),
                              .ended = on_period_ended};
    run_begin(network, &clock->run, arena_new(NULL), &clock->query, clock->period_steps);
    if (clock->run.target > SK_MAX_STEP) {
        fail(&clock->run.failure, FAULT(LIMIT), "the network has reached the last step");
        run_cut_short(network, STEP_END(FAILED));
    }
}

static bool add_frame(struct network *network, struct run *run) {
    struct clock *clock = network->clock;
    PB(Frame) *frame = PB_NEW(run->collector.arena, frame);
    if (!(frame->outputs = collector_finish(&run->collector, NULL, &run->failure)))
        return false;
    frame->period = clock->periods;
    frame->first_step = run->collector.first_step;
    frame->step = network->simulation->step;
    frame->due_ns = run->due_ns;
    frame->ready_ns = now_ns();
    bool missed = frame->ready_ns > due_ns(clock, clock->periods + 1);
    network->object.server->missed_deadlines += missed;
    frame->missed_deadlines = clock->missed_deadlines += missed;
    frames_add(clock, (struct frame){run->collector.arena, frame});
    return true;
}

static void on_period_ended(struct network *network, struct run *run) {
    struct clock *clock = network->clock;
    if (run->end == STEP_END(REPLY_FULL))
        fail(&run->failure, FAULT(LIMIT), "one period's outputs do not fit in a reply");
    if (run->end == STEP_END(COMPLETE) && add_frame(network, run)) {
        if (clock_is_on(clock))
            begin_period(network);
        calls_wake(&clock->readers);
        return;
    }
    arena_release(run->collector.arena);
    if (!clock_is_on(clock))
        return;
    clock->failure = run->failure;
    log_warning("a clock has stopped", log_text("name", network->object.name),
                log_text("user", network->object.owner->name), log_text("reason", run->failure.message));
    clock_stop(network);
    server_check_device(network->object.server, &run->failure, &network->object);
}

/* ---- Control ---- */

static void await_controller(struct clock *clock) {
    if (clock->silence_ms && clock->state == CLOCK_STATE(RUNNING))
        timer_start(clock->silence, clock->silence_ms);
}

static void pause_as(struct network *network, PB(ClockState) state) {
    struct clock *clock = network->clock;
    clock->state = state;
    clock->run.paused = true;
    timer_stop(clock->silence);
    scheduler_withdraw(&network->runner);
    calls_wake(&clock->readers);
}

static void on_silence(void *context) {
    pause_as(context, CLOCK_STATE(SILENT));
    network_advance(context);
}

static void resume(struct clock *clock) {
    if (clock->state == CLOCK_STATE(RUNNING))
        return;
    clock->state = CLOCK_STATE(RUNNING);
    clock->run.paused = false;
    clock->run.due_ns = clock->origin_ns = now_ns();
    clock->origin_period = clock->periods;
    await_controller(clock);
}

void clock_hear(struct network *network, const PB(ChangeInputs) *request) {
    struct clock *clock = network->clock;
    if (!clock_is_on(clock))
        return;
    await_controller(clock);
    for (size_t i = 0; i < request->n_changes; i++)
        clock->late_inputs +=
            request->changes[i]->when_case && request->changes[i]->at_step < network->simulation->step;
}

void clock_stop(struct network *network) {
    struct clock *clock = network->clock;
    if (!clock_is_on(clock))
        return;
    clock->state = CLOCK_STATE(OFF);
    timer_free(clock->silence);
    scheduler_dismiss(network->simulation->device, network->object.owner, clock->load);
    if (network->run)
        run_cut_short(network, STEP_END(CANCELLED));
    calls_wake(&clock->readers);
}

/* ---- Starting ---- */

struct start {
    struct clock *clock; /* the new one, and later the one that it replaced */
    sk_slice period;
    double ns_per_step;
};

static void free_leftover(void *context) {
    clock_free(((struct start *)context)->clock);
}

static void parse_outputs(struct call *call) {
    const struct network *network = call_network(call);
    struct clock *clock = ((struct start *)call->state)->clock;
    const PB(OutputQuery) *outputs = call->request->control_clock->start->outputs;
    if (arena_charge(clock->arena, FRAME_BUFFER_BYTES, &call->fault) &&
        (!outputs || (clock->outputs = message_copy(clock->arena, &outputs->base, &call->fault))))
        query_parse(clock->arena, network->graph, network->simulation->readouts, clock->outputs,
                    &clock->query, &call->fault);
}

static void on_rehearsed(struct call *call) {
    struct network *network = call_network(call);
    struct start *start = call->state;
    struct clock *clock = start->clock;
    clock->load = (start->ns_per_step * clock->period_steps + PERIOD_OVERHEAD_NS) / clock->period_ns;
    if (network->halted)
        fail(&call->fault, FAULT(UNAVAILABLE), "the network is being deleted, or the server is stopping");
    if (failed(&call->fault) ||
        !scheduler_admit(network->simulation->device, network->object.owner, clock->load, &call->fault)) {
        call_finish(call);
        return;
    }
    start->clock = network->clock;
    network->clock = clock;
    clock->epoch = network->epoch;
    clock->state = CLOCK_STATE(PAUSED);
    clock->silence = timer_new(call->server->loop, on_silence, network);
    begin_period(network);
    if (!call->request->control_clock->start->paused)
        resume(clock);
    network_reply(call);
}

static void on_parsed(struct call *call) {
    struct start *start = call->state;
    const struct query *query = &start->clock->query;
    start->period = (sk_slice){.steps = start->clock->period_steps,
                               .clear_counts = query->counts,
                               .count = query->counts,
                               .spikes = query->spikes.wanted,
                               .report = query->report};
    double step_ns = start->clock->period_ns / start->clock->period_steps;
    rehearse(call, &start->period, COMFORTABLE_LOAD * step_ns, &start->ns_per_step, on_rehearsed);
}

static void start_clock(struct call *call) {
    const PB(StartClock) *request = call->request->control_clock->start;
    double speed = request->speed == 0 ? 1 : request->speed;
    double period_ns =
        request->period_steps * sk_params_dt_ms(&call_network(call)->simulation->params) * NS_PER_MS / speed;
    if (!request->period_steps || !(speed > 0) || isinf(speed)) {
        call_refuse(call, FAULT(INVALID),
                    "a clock needs a period of at least one step, and a finite, positive speed");
    } else if (period_ns < MIN_PERIOD_NS || period_ns > MAX_PERIOD_NS) {
        call_refuse(call, FAULT(LIMIT),
                    "the clock cannot be served: its period is %g s, and the limits are %g s and %g s",
                    period_ns / NS_PER_SECOND, MIN_PERIOD_NS / NS_PER_SECOND, MAX_PERIOD_NS / NS_PER_SECOND);
    } else {
        struct start *start = call->state = arena_record(call->scratch, sizeof *start);
        struct clock *clock = start->clock = new_record(sizeof *clock);
        arena_defer(call->scratch, free_leftover, start);
        clock->arena = arena_new(&call->object->owner->host_memory);
        clock->period_steps = request->period_steps;
        clock->period_ns = period_ns;
        clock->silence_ms = request->silence_ms;
        list_init(&clock->readers);
        call_work(call, EFFORT_BRIEF, parse_outputs, on_parsed);
    }
}

void handle_control_clock(struct call *call) {
    struct network *network = call_network(call);
    PB(ControlClock__ActionCase) action = call->request->control_clock->action_case;
    if (action == ACTION(START) && network_check_unclocked(network, &call->fault)) {
        start_clock(call);
        return;
    }
    if (action == ACTION(STOP))
        clock_stop(network);
    else if (!action)
        fail(&call->fault, FAULT(INVALID), "the request says nothing for the clock to do");
    else if (!clock_is_on(network->clock))
        fail(&call->fault, FAULT(CONFLICT), "network '%s' is not on a clock", network->object.name);
    else if (action == ACTION(PAUSE))
        pause_as(network, CLOCK_STATE(PAUSED));
    else if (action == ACTION(RESUME))
        resume(network->clock);
    network_reply(call);
}
