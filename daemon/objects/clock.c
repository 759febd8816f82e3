#include "daemon/objects/clock.h"

#include <math.h>
#include <stdlib.h>

#define MIN_PERIOD_NS (20.0 * NS_PER_US)
#define MAX_PERIOD_NS (3600.0 * NS_PER_SECOND)
#define PERIOD_OVERHEAD_NS (10.0 * NS_PER_US) /* starting a slice and making its frame */
#define COMFORTABLE_LOAD 0.25

bool clock_is_on(const struct clock *clock) {
    return clock && clock->state != CLOCK_OFF;
}

bool clock_reads(const struct clock *clock, uint32_t readout_slot) {
    const sk_report_spec *report = clock_is_on(clock) ? &clock->setting->query.report : NULL;
    return report && ((report->readouts | report->rates) >> readout_slot & 1);
}

void clock_free(struct clock *clock) {
    if (!clock)
        return;
    frames_clear(clock);
    change_release(clock->change);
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
                              .paused = clock->state != CLOCK_RUNNING,
                              .due_ns = due_ns(clock, clock->periods),
                              .ended = on_period_ended};
    run_begin(network, &clock->run, arena_new(NULL), &clock->setting->query, clock->setting->period_steps);
    if (clock->run.target > SK_MAX_STEP) {
        fail(&clock->run.failure, FAULT_LIMIT, "the network has reached the last step");
        run_cut_short(network, RUN_FAILED);
    }
}

static bool add_frame(struct network *network, struct run *run) {
    struct clock *clock = network->clock;
    uint64_t now = now_ns();
    bool missed = now > due_ns(clock, clock->periods + 1);
    struct period period = {clock->periods, network->step, run->due_ns, now, clock->missed_deadlines + missed,
                            &run->outputs};
    void *encoded = clock->setting->encode(&period, &run->failure);
    if (!encoded)
        return false;
    network->object.registry->missed_deadlines += missed;
    clock->missed_deadlines += missed;
    frames_add(clock, (struct frame){run->outputs.arena, encoded});
    return true;
}

static void on_period_ended(struct network *network, struct run *run) {
    struct clock *clock = network->clock;
    if (run->end == RUN_REPLY_FULL)
        fail(&run->failure, FAULT_LIMIT, "one period's outputs do not fit in a reply");
    if (run->end == RUN_COMPLETE && add_frame(network, run)) {
        if (clock_is_on(clock))
            begin_period(network);
        tasks_wake(&clock->readers);
        return;
    }
    arena_release(run->outputs.arena);
    if (!clock_is_on(clock))
        return;
    clock->failure = run->failure;
    log_warning("a clock has stopped", log_text("name", network->object.name),
                log_text("user", network->object.owner->name), log_text("reason", run->failure.message));
    scheduler_check_device(network->device->scheduler, &run->failure, &network->object);
    (network->device->scheduler->device_failed ? clock_halt : clock_stop)(network);
}

/* ---- Control ---- */

static void await_controller(struct clock *clock) {
    if (clock->setting->silence_ms && clock->state == CLOCK_RUNNING)
        timer_start(clock->silence, clock->setting->silence_ms);
}

static void pause_as(struct network *network, enum clock_state state) {
    struct clock *clock = network->clock;
    clock->state = state;
    clock->run.paused = true;
    timer_stop(clock->silence);
    scheduler_withdraw(&network->runner);
    tasks_wake(&clock->readers);
}

static void on_silence(void *context) {
    pause_as(context, CLOCK_SILENT);
    network_advance(context);
}

static bool check_on(const struct network *network, struct fault *why) {
    return clock_is_on(network->clock) ||
           fail(why, FAULT_CONFLICT, "network '%s' is not on a clock", network->object.name);
}

bool clock_pause(struct network *network, struct fault *why) {
    if (!check_on(network, why))
        return false;
    pause_as(network, CLOCK_PAUSED);
    return true;
}

bool clock_resume(struct network *network, struct fault *why) {
    struct clock *clock = network->clock;
    if (!check_on(network, why))
        return false;
    if (!clock->admitted) {
        if (!(clock->admitted =
                  scheduler_admit(network->device, network->object.owner, clock->setting->load, why)))
            return false;
        begin_period(network);
    }
    if (clock->state != CLOCK_RUNNING) {
        clock->state = CLOCK_RUNNING;
        clock->run.paused = false;
        clock->run.due_ns = clock->origin_ns = now_ns();
        clock->origin_period = clock->periods;
        await_controller(clock);
    }
    return true;
}

void clock_hear(struct network *network, size_t late_inputs) {
    if (!clock_is_on(network->clock))
        return;
    await_controller(network->clock);
    network->clock->late_inputs += late_inputs;
}

static void turn_off(struct network *network) {
    struct clock *clock = network->clock;
    clock->state = CLOCK_OFF;
    timer_free(clock->silence);
    if (clock->admitted)
        scheduler_dismiss(network->device, network->object.owner, clock->setting->load);
    if (network->run)
        run_cut_short(network, RUN_CANCELLED);
    tasks_wake(&clock->readers);
}

void clock_halt(struct network *network) {
    if (!clock_is_on(network->clock))
        return;
    if (network->object.listed && !failed(&network->clock->failure))
        fail(&network->clock->failure, FAULT_UNAVAILABLE,
             "the clock has stopped because the server is stopping");
    turn_off(network);
}

/* A clock must stop even on a full disk. It would then merely come back, paused, after a crash. */
void clock_stop(struct network *network) {
    if (!clock_is_on(network->clock))
        return;
    struct change off = {.kind = CHANGE_CLOCK}, *list[] = {&off};
    struct fault ignored;
    if (network->journaled)
        network->object.registry->store->journal(network, &(struct changes){list, 1}, network->step,
                                                 &ignored);
    change_release(network->clock_setting);
    network->clock_setting = NULL;
    network->object.version++;
    turn_off(network);
}

/* ---- Starting ---- */

static double period_ns(const struct network *network, const struct clock_setting *setting) {
    return setting->period_steps * sk_params_dt_ms(&network->model->params) * NS_PER_MS / setting->speed;
}

static bool check_period(const struct network *network, const struct clock_setting *setting,
                         struct fault *why) {
    double ns = period_ns(network, setting);
    if (!setting->period_steps || !(setting->speed > 0) || isinf(setting->speed))
        return fail(why, FAULT_INVALID,
                    "a clock needs a period of at least one step, and a finite, positive speed");
    return (ns >= MIN_PERIOD_NS && ns <= MAX_PERIOD_NS) ||
           fail(why, FAULT_LIMIT,
                "the clock cannot be served: its period is %g s, and the limits are %g s and %g s",
                ns / NS_PER_SECOND, MIN_PERIOD_NS / NS_PER_SECOND, MAX_PERIOD_NS / NS_PER_SECOND);
}

static void install(struct network *network) {
    clock_free(network->clock);
    struct clock *clock = network->clock = new_record(sizeof *clock);
    clock->change = change_retain(network->clock_setting);
    clock->setting = clock->change->clock;
    clock->period_ns = period_ns(network, clock->setting);
    clock->epoch = network->epoch;
    clock->state = CLOCK_PAUSED;
    clock->silence = timer_new(on_silence, network);
    list_init(&clock->readers);
}

void clock_bring_back(struct network *network) {
    struct fault ignored;
    if (network->clock_setting && !network->halted &&
        check_period(network, network->clock_setting->clock, &ignored))
        install(network);
}

struct starting {
    struct task *task;
    struct network *network;
    struct changes *changes;
    struct clock_setting *setting;
    bool paused;
    double ns_per_step;
};

static bool check_not_halted(const struct network *network, struct fault *why) {
    return !failed(why) &&
           (!network->halted ||
            fail(why, FAULT_UNAVAILABLE, "the network is being deleted, or the server is stopping"));
}

static void on_applied(void *context) {
    struct starting *starting = context;
    struct network *network = starting->network;
    if (check_not_halted(network, &starting->task->fault)) {
        install(network);
        network->clock->admitted = true;
        begin_period(network);
        if (!starting->paused)
            clock_resume(network, &starting->task->fault);
    } else {
        scheduler_dismiss(network->device, network->object.owner, starting->setting->load);
    }
    task_end(starting->task);
}

static void on_measured(void *context) {
    struct starting *starting = context;
    struct network *network = starting->network;
    struct clock_setting *setting = starting->setting;
    struct fault *why = &starting->task->fault;
    setting->load =
        (starting->ns_per_step * setting->period_steps + PERIOD_OVERHEAD_NS) / period_ns(network, setting);
    if (check_not_halted(network, why) &&
        scheduler_admit(network->device, network->object.owner, setting->load, why))
        network_apply(network, starting->changes, (struct apply_options){0},
                      task_await(starting->task, on_applied, starting));
    else
        task_end(starting->task);
}

void clock_start(struct network *network, struct changes *changes, bool paused, struct task *task) {
    struct clock_setting *setting = changes->at[0]->clock;
    if (!network_check_unclocked(network, &task->fault) || !check_period(network, setting, &task->fault) ||
        !arena_charge(changes->at[0]->arena, FRAME_BUFFER_BYTES, &task->fault)) {
        task_end(task);
        return;
    }
    struct starting *starting = TASK_NEW(task, struct starting);
    *starting = (struct starting){
        .task = task, .network = network, .changes = changes, .setting = setting, .paused = paused};
    clock_measure(network, setting, COMFORTABLE_LOAD * period_ns(network, setting) / setting->period_steps,
                  &starting->ns_per_step, task_await(task, on_measured, starting));
}
