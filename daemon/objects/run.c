/* While a slice or a landing is under way the network is busy, and holds a reference to itself. */
#include "daemon/objects/run.h"

#include "daemon/objects/cohort.h"
#include "daemon/objects/stream.h"
#include "daemon/objects/timeline.h"

#include <inttypes.h>
#include <sys/param.h>

#define FIRST_GUESS_NS_PER_STEP 20000.0
#define SLICE_OUTPUT_BYTES (4 * MIB) /* about what the loop can copy without keeping others waiting */

static struct network *network_of(struct runner *runner) {
    return CONTAINER_OF(runner, struct network, runner);
}

static void occupy(struct network *network) {
    network->busy = true;
    object_retain(&network->object);
}

void run_cut_short(struct network *network, enum run_end end) {
    if (network->run->end == RUN_COMPLETE)
        network->run->end = end;
    scheduler_withdraw(&network->runner);
    scheduler_hurry(&network->runner);
}

static void break_run(struct run *run) {
    run->end = RUN_FAILED;
    run->broken = true;
}

/* Before anyone hears of a step, the journal has it. */
static void journal_step(struct network *network, struct run *run) {
    struct fault why;
    if (!network->journaled || network->replaying || network->journaled_step == network->step ||
        network->object.registry->store->journal(network, NULL, network->step, &why) || run->broken)
        return;
    run->failure = why;
    break_run(run);
}

/* The run's owner has yet to be told. */
static struct run *detach_run(struct network *network) {
    struct run *run = network->run;
    journal_step(network, run);
    network->run = NULL;
    network->slice_owed = false;
    network->used_ns = now_ns();
    return run;
}

static double expected_ns(const struct network *network, uint64_t steps) {
    return (double)steps * (network->ns_per_step > 0 ? network->ns_per_step : FIRST_GUESS_NS_PER_STEP);
}

double run_expected_ns(const struct network *network) {
    return expected_ns(network, network->run->target - network->step);
}

/* ---- Slices ---- */

static bool wants_spikes(const struct network *network) {
    return network->run->outputs.query->spikes.wanted || !list_empty(&network->subscribers);
}

static uint64_t slice_steps(const struct network *network) {
    const struct run *run = network->run;
    const struct query *query = run->outputs.query;
    uint64_t step = network->step, next_change = inputs_next_change(&network->inputs, step);
    uint64_t steps = MIN(run->target, next_change) - step;
    if (query->probes.count)
        steps = MIN(steps, SLICE_OUTPUT_BYTES / sizeof(double) / query->probes.count * query->every);
    if (wants_spikes(network)) {
        uint64_t room = run->clocked ? UINT64_MAX : streams_room(network),
                 bytes = MIN(SLICE_OUTPUT_BYTES, room);
        steps = MIN(steps, (uint64_t)((double)bytes / sizeof(uint32_t) / (1 + network->spikes_per_step)) + 1);
    }
    return steps;
}

const sk_slice *run_plan_slice(struct network *network, uint64_t budget_ns) {
    struct run *run = network->run;
    const struct query *query = run->outputs.query;
    bool rewarded = run->end == RUN_COMPLETE && network_learns(network);
    size_t reward_count = rewarded ? MAX_SLICE_REWARDS : 0;
    run->rewards_left =
        rewarded && !inputs_due_rewards(&network->inputs, network->step, run->rewards, &reward_count);
    run->slice = (sk_slice){
        .steps = run->rewards_left ? 0 : slice_steps(network),
        .budget_ns = budget_ns,
        .rewards = run->rewards,
        .reward_count = reward_count,
        .clear_counts = query->counts && !run->started,
        .count = query->counts,
        .spikes = wants_spikes(network),
        .probes = query->probes.at,
        .probe_count = (uint32_t)query->probes.count,
        .probe_every = query->every,
        .traced = query->traced,
        .stamps = network->timeline != NULL,
    };
    if (network->step + run->slice.steps == run->target && !run->rewards_left)
        run->slice.report = query->report;
    return &run->slice;
}

void run_note_slice_started(struct network *network) {
    network->run->started = true;
    occupy(network);
}

static void start_slice(struct runner *runner, sk_lane *lane, uint64_t budget_ns) {
    struct network *network = network_of(runner);
    const sk_slice *slice = run_plan_slice(network, budget_ns);
    run_note_slice_started(network);
    sk_lane_start(lane, network->engine, slice);
}

static void request_slice(struct network *network) {
    const struct run *run = network->run;
    struct runner *runner = &network->runner;
    runner->priority = run->clocked ? PRIORITY_CLOCKED : PRIORITY_BULK;
    if (!run->clocked && !network->replaying && (!run->started || run->end != RUN_COMPLETE) &&
        run_expected_ns(network) <= SLICE_NS)
        runner->priority = PRIORITY_INTERACTIVE;
    runner->due_ns = run->due_ns;
    /* Spikes leave while the next slice runs, so for them short slices are better. */
    runner->long_slices =
        !run->clocked && !wants_spikes(network) && !network->timeline && list_empty(&network->prompt_holds);
    if (run->cohorts)
        cohorts_ready(run->cohorts, network);
    else
        scheduler_ready(runner);
}

static void account_for(struct network *network, const sk_result *result) {
    struct registry *registry = network->object.registry;
    inputs_drop_rewards(&network->inputs, result->rewards);
    network->step += result->steps;
    network->spikes += result->spike_count;
    network->run->device_time_ns += result->elapsed_ns;
    network->device_time_ns += result->elapsed_ns;
    network->object.version++;
    registry->steps += result->steps;
    registry->spikes += result->spike_count;
    if (result->steps) {
        network->ns_per_step = (double)result->elapsed_ns / (double)result->steps;
        network->spikes_per_step = (double)result->spike_count / (double)result->steps;
    }
}

/* Whether the next slice can start before this one's outputs are copied: nothing in them could stop it. */
static bool can_overlap(struct network *network, const sk_result *result) {
    const struct run *run = network->run;
    uint64_t step = network->step;
    return run->end == RUN_COMPLETE && !run->paused && step < run->target &&
           step < inputs_next_change(&network->inputs, result->first_step) &&
           list_empty(&network->prompt_holds) && !run->clocked &&
           outputs_bytes_with(&run->outputs, result) < FULL_REPLY_BYTES &&
           streams_room(network) / sizeof(uint32_t) / 2 > result->steps + result->spike_count;
}

/* Holds wait while the outputs are copied, whether or not the next slice has begun. */
static void finish_early_slice(struct network *network, const sk_result *result) {
    struct run *run = network->run;
    bool has_spikes = run->slice.spikes;
    if (can_overlap(network, result))
        request_slice(network);
    if (!run->broken && !outputs_add(&run->outputs, result, &run->failure))
        break_run(run);
    if (network->step > network->journaled_step)
        journal_step(network, run);
    if (has_spikes)
        streams_publish(network, result, run->clocked);
    if (run->broken || outputs_bytes(&run->outputs) >= FULL_REPLY_BYTES)
        run_cut_short(network, RUN_REPLY_FULL);
}

static void finish_last_slice(struct network *network, const sk_result *result) {
    struct run *run = detach_run(network);
    if (run->slice.spikes)
        streams_publish(network, result, run->clocked);
    if (run->target == run->wanted && !run->broken && run->failure.engine != SK_NOT_FINITE &&
        run->target > run->outputs.first_step)
        run->end = RUN_COMPLETE; /* too late to cut short */
    const struct query *query = run->outputs.query;
    if (!run->clocked && (query->spikes.wanted || query->by_neuron)) {
        /* A queued Step can run while these are copied. Nothing moves the network before its slice ends. */
        network->advancing = false;
        network_advance(network);
    }
    if (!run->broken && outputs_add(&run->outputs, result, &run->failure))
        run->outputs.report = result;
    else
        break_run(run);
    run->ended(network, run);
}

static void finish_slice(struct runner *runner, const sk_result *result) {
    struct network *network = network_of(runner);
    struct run *run = network->run;
    network->slice_owed = network->busy = false;
    network->advancing = true;
    /* Such steps have run all the same, and the journal has them. */
    bool not_finite = result->error.status == SK_NOT_FINITE;
    if (not_finite && !network->replaying && !engine_ok(result->error.status, &result->error, &run->failure))
        run->end = RUN_FAILED;
    if (not_finite || engine_ok(result->error.status, &result->error, &run->failure)) {
        account_for(network, result);
        timeline_note_slice(network, result);
        if (network->step == run->target && !run->rewards_left &&
            result->rewards == run->slice.reward_count && !not_finite)
            finish_last_slice(network, result);
        else
            finish_early_slice(network, result);
    } else {
        inputs_drop_rewards(&network->inputs, result->rewards);
        break_run(run);
    }
    network->advancing = false;
    network_advance(network);
    object_release(&network->object);
}

/* ---- Changes that fall due ---- */

static void land(void *context) {
    struct network *network = context;
    inputs_land(&network->inputs, network->step, network_learns(network), network->engine,
                &network->landing.fault);
}

static void on_landed(void *context) {
    struct network *network = context;
    if (failed(&network->landing.fault)) {
        network->run->failure = network->landing.fault;
        network->run->end = RUN_FAILED;
        fault_clear(&network->landing.fault);
    }
    network->busy = false;
    network_advance(network);
    object_release(&network->object);
}

bool run_continue(struct network *network) {
    struct run *run = network->run;
    bool learns = network_learns(network);
    if (run->end != RUN_COMPLETE) {
        run->target = network->step;
        if (run->broken || run->clocked || network->device->scheduler->device_failed ||
            !query_reports(run->outputs.query)) {
            detach_run(network)->ended(network, run);
            return true;
        }
    } else if (run->paused || (!run->clocked && run->target > network->step && streams_block(network))) {
        return false;
    } else if (inputs_are_due(&network->inputs, network->step, learns)) {
        occupy(network);
        network_work(network, network->device, task_await(&network->landing, on_landed, network),
                     inputs_landing_effort(&network->inputs, network->step, learns, network->engine), land,
                     network);
        return true;
    }
    request_slice(network);
    return true;
}

void run_begin(struct network *network, struct run *run, struct arena *arena, const struct query *query,
               uint64_t steps) {
    run->outputs = (struct outputs){
        .arena = arena, .query = query, .first_step = network->step, .spikes.compact = query->compact_spikes};
    run->target = run->wanted = network->step + steps;
    network->run = run;
    network->runner = (struct runner){.user = run->payer,
                                      .subject = &network->object,
                                      .device = network->device,
                                      .start = start_slice,
                                      .finish = finish_slice};
    if (network->ns_per_step == 0)
        network->spikes_per_step = network->graph->wiring.neurons / 16.0;
}

/* ---- Steps ---- */

static void on_step_ended(struct network *network, struct run *run) {
    struct step *step = CONTAINER_OF(run, struct step, run);
    step->task->on_abandon.then = NULL;
    scheduler_check_device(network->object.registry->scheduler, &run->failure, &network->object);
    task_end(step->task);
}

static void on_step_abandoned(void *context) {
    struct step *step = context;
    run_cut_short(step->network, RUN_CANCELLED);
    network_advance(step->network);
}

static void begin_step(void *context) {
    struct step *step = context;
    struct network *network = step->network;
    struct task *task = step->task;
    if (failed(&task->fault)) {
        task_end(task);
        return;
    }
    step->run.payer = task->user;
    step->run.ended = on_step_ended;
    run_begin(network, &step->run, step->arena, &step->query, step->steps);
    if (network->halted && network->object.listed) {
        fail(&step->run.failure, FAULT_UNAVAILABLE, "the server is stopping");
        run_cut_short(network, RUN_FAILED);
    } else if (task->abandoned || network->halted || step->received_ns <= network->cancelled_ns) {
        run_cut_short(network, RUN_CANCELLED);
    }
    task->on_abandon = (struct continuation){on_step_abandoned, step};
    timeline_note(network, "request", step->received_ns);
    network_release(task);
}

bool step_check(const struct network *network, uint64_t steps, struct fault *why) {
    uint64_t most = MIN(MAX_STEPS, SK_MAX_STEP - network->step);
    if (steps > most && !network->replaying)
        return fail(why, FAULT_LIMIT, "%" PRIu64 " steps are asked for, and the limit is %" PRIu64, steps,
                    most);
    return network_check_unclocked(network, why);
}

void network_step(struct network *network, struct step *step, struct task *task) {
    step->task = task;
    step->network = network;
    if (failed(&task->fault) || !step_check(network, step->steps, &task->fault) || !step->changes) {
        begin_step(step);
        return;
    }
    /* A short Step is journaled as done before it runs, so that a closed loop pays for one write, not two. */
    bool is_short = expected_ns(network, step->steps) <= SLICE_NS;
    struct apply_options options = {.runs = step->steps > 0,
                                    .reached = network->step + (is_short ? step->steps : 0)};
    network_apply(network, step->changes, options, task_await(task, begin_step, step));
}

void network_cancel_steps(struct network *network, uint64_t received_ns, struct task *task) {
    network->cancelled_ns = MAX(network->cancelled_ns, received_ns);
    if (network->run && !network->run->clocked)
        run_cut_short(network, RUN_CANCELLED);
    network_hold(network, HOLD_IN_ORDER, task);
}
