/* While a slice or a landing is under way the network is busy, and holds a reference to itself. */
#include "daemon/network/stream.h"
#include "daemon/network/timeline.h"

#include <stdlib.h>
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

/* The run's owner has yet to be told. */
static struct run *detach_run(struct network *network) {
    struct run *run = network->run;
    network->run = NULL;
    network->slice_owed = false;
    network->used_ns = now_ns();
    free(run->rewards);
    return run;
}

void run_cut_short(struct network *network, PB(StepEnd) end) {
    if (network->run->end == STEP_END(COMPLETE))
        network->run->end = end;
    scheduler_withdraw(&network->runner);
    scheduler_hurry(&network->runner);
}

static void break_run(struct run *run) {
    run->end = STEP_END(FAILED);
    run->broken = true;
}

/* ---- Slices ---- */

static size_t take_rewards(struct network *network) {
    struct run *run = network->run;
    struct simulation *simulation = network->simulation;
    bool learns = network->noted.learning_edges && !simulation->frozen;
    size_t count = 0;
    for (double reward;
         inputs_take_reward(&simulation->inputs, simulation->step, network->recording, &reward);) {
        if (!learns || reward == 0)
            continue;
        run->rewards = grow_records(run->rewards, count, &run->reward_capacity, sizeof *run->rewards);
        run->rewards[count++] = reward;
    }
    return count;
}

static bool wants_spikes(const struct network *network) {
    return network->run->collector.query->spikes.wanted || !list_empty(&network->streams);
}

static uint64_t slice_steps(const struct network *network) {
    const struct run *run = network->run;
    const struct query *query = run->collector.query;
    uint64_t step = network->simulation->step;
    uint64_t steps = MIN(run->target, inputs_next_change(&network->simulation->inputs, step)) - step;
    if (query->probes.count)
        steps = MIN(steps, SLICE_OUTPUT_BYTES / sizeof(double) / query->probes.count * query->every);
    if (wants_spikes(network)) {
        uint64_t bytes = MIN(SLICE_OUTPUT_BYTES, run->clocked ? UINT64_MAX : streams_room(network));
        steps = MIN(steps, (uint64_t)((double)bytes / sizeof(uint32_t) / (1 + network->spikes_per_step)) + 1);
    }
    return steps;
}

static void start_slice(struct runner *runner, sk_lane *lane, uint64_t budget_ns) {
    struct network *network = network_of(runner);
    struct run *run = network->run;
    const struct query *query = run->collector.query;
    size_t reward_count = run->end == STEP_END(COMPLETE) ? take_rewards(network) : 0;
    run->slice = (sk_slice){
        .steps = slice_steps(network),
        .budget_ns = budget_ns,
        .rewards = run->rewards,
        .reward_count = reward_count,
        .clear_counts = query->counts && !run->started,
        .count = query->counts,
        .spikes = wants_spikes(network),
        .probes = query->probes.at,
        .probe_count = (uint32_t)query->probes.count,
        .probe_every = query->every,
        .stamps = network->timeline != NULL,
    };
    if (network->simulation->step + run->slice.steps == run->target)
        run->slice.report = query->report;
    run->started = true;
    occupy(network);
    sk_lane_start(lane, network->simulation->engine, &run->slice);
}

static void request_slice(struct network *network) {
    const struct run *run = network->run;
    struct runner *runner = &network->runner;
    double expected_ns = (double)(run->target - network->simulation->step) * network->ns_per_step;
    runner->priority = run->clocked ? PRIORITY_CLOCKED : PRIORITY_BULK;
    if (!run->clocked && (!run->started || run->end != STEP_END(COMPLETE)) && expected_ns <= SLICE_NS)
        runner->priority = PRIORITY_INTERACTIVE;
    runner->due_ns = run->due_ns;
    /* Spikes leave while the next slice runs, so for them short slices are better. */
    runner->long_slices =
        !run->clocked && !wants_spikes(network) && !network->timeline && list_empty(&network->prompt_holds);
    scheduler_ready(runner);
}

static void account_for(struct network *network, const sk_result *result) {
    struct server *server = network->object.server;
    network->simulation->step += result->steps;
    network->simulation->spikes += result->spike_count;
    network->run->device_time_ns += result->elapsed_ns;
    network->device_time_ns += result->elapsed_ns;
    network->version++;
    server->steps += result->steps;
    server->spikes += result->spike_count;
    if (result->steps) {
        network->ns_per_step = (double)result->elapsed_ns / (double)result->steps;
        network->spikes_per_step = (double)result->spike_count / (double)result->steps;
    }
}

/* Whether the next slice can start before this one's outputs are copied: nothing in them could stop it. */
static bool can_overlap(struct network *network, const sk_result *result) {
    const struct run *run = network->run;
    uint64_t step = network->simulation->step;
    return run->end == STEP_END(COMPLETE) && !run->paused && step < run->target &&
           step < inputs_next_change(&network->simulation->inputs, result->first_step) &&
           list_empty(&network->prompt_holds) && !run->clocked &&
           collector_bytes_with(&run->collector, result) < FULL_REPLY_BYTES &&
           streams_room(network) / sizeof(uint32_t) / 2 > result->steps + result->spike_count;
}

/* Holds wait while the outputs are copied, whether or not the next slice has begun. */
static void finish_early_slice(struct network *network, const sk_result *result) {
    struct run *run = network->run;
    bool has_spikes = run->slice.spikes;
    if (can_overlap(network, result))
        request_slice(network);
    if (has_spikes)
        streams_publish(network, result);
    if (!run->broken && !collector_add(&run->collector, result, &run->failure))
        break_run(run);
    if (run->broken || collector_bytes(&run->collector) >= FULL_REPLY_BYTES)
        run_cut_short(network, STEP_END(REPLY_FULL));
}

static void finish_last_slice(struct network *network, const sk_result *result) {
    if (network->run->slice.spikes)
        streams_publish(network, result);
    struct run *run = detach_run(network);
    if (run->target == run->wanted && !run->broken && run->target > run->collector.first_step)
        run->end = STEP_END(COMPLETE); /* too late to cut short */
    const struct query *query = run->collector.query;
    if (!run->clocked && (query->spikes.wanted || query->by_neuron)) {
        /* A queued Step can run while these are copied. Nothing moves the network before its slice ends. */
        network->advancing = false;
        network_advance(network);
    }
    if (!run->broken && !(collector_add(&run->collector, result, &run->failure) &&
                          collector_add_report(&run->collector, result, &run->failure)))
        break_run(run);
    run->ended(network, run);
}

static void finish_slice(struct runner *runner, const sk_result *result) {
    struct network *network = network_of(runner);
    network->slice_owed = network->busy = false;
    network->advancing = true;
    if (engine_ok(result->error.status, &result->error, &network->run->failure)) {
        account_for(network, result);
        timeline_note_slice(network, result);
        if (network->simulation->step == network->run->target)
            finish_last_slice(network, result);
        else
            finish_early_slice(network, result);
    } else {
        break_run(network->run);
    }
    network->advancing = false;
    network_advance(network);
    object_release(&network->object);
}

/* ---- Changes that fall due ---- */

static void flush(void *context) {
    struct network *network = context;
    struct simulation *simulation = network->simulation;
    inputs_flush(&simulation->inputs.staged, simulation->inputs.reshaped, simulation->engine,
                 &network->run->landing);
}

static void on_flushed(void *context) {
    struct network *network = context;
    struct run *run = network->run;
    if (failed(&run->landing)) {
        run->failure = run->landing;
        run->end = STEP_END(FAILED);
    } else {
        inputs_commit(&network->simulation->inputs, network->simulation->step, network->recording);
    }
    network->busy = false;
    network_advance(network);
    object_release(&network->object);
}

bool run_continue(struct network *network) {
    struct run *run = network->run;
    struct simulation *simulation = network->simulation;
    if (run->end != STEP_END(COMPLETE)) {
        run->target = simulation->step;
        if (run->broken || run->clocked || network->object.server->device_failed ||
            !query_reports(run->collector.query)) {
            detach_run(network)->ended(network, run);
            return true;
        }
    } else if (run->paused || (!run->clocked && run->target > simulation->step && streams_block(network))) {
        return false;
    } else if (inputs_stage(&simulation->inputs, simulation->step)) {
        occupy(network);
        device_work_start(simulation->device, run->payer, inputs_flush_effort(&simulation->inputs),
                          &run->landing, flush, on_flushed, network);
        return true;
    }
    request_slice(network);
    return true;
}

void run_begin(struct network *network, struct run *run, struct arena *arena, const struct query *query,
               uint64_t steps) {
    const struct simulation *simulation = network->simulation;
    collector_init(&run->collector, arena, query, simulation->step);
    run->target = run->wanted = simulation->step + steps;
    network->run = run;
    network->runner = (struct runner){.tenant = run->payer,
                                      .object = &network->object,
                                      .device = simulation->device,
                                      .start = start_slice,
                                      .finish = finish_slice};
    if (network->ns_per_step == 0) {
        network->ns_per_step = FIRST_GUESS_NS_PER_STEP;
        network->spikes_per_step = network->graph->wiring.neurons / 16.0;
    }
}
