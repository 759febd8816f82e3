#include "daemon/job/job.h"
#include "daemon/simulation/inputs.h"
#include "daemon/simulation/outputs.h"
#include "daemon/simulation/params.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* So that any one trial's spikes fit in a reply. */
#define MAX_TRIAL_SPIKES (128 * MIB / sizeof(uint32_t))
#define MAX_STEPS_WITH_SPIKES (64 * MIB / sizeof(uint32_t))

static bool count_trials(struct plan *plan, struct fault *why) {
    const PB(StartJob) *definition = plan->definition;
    uint64_t conditions = MAX(definition->n_conditions, 1);
    plan->repeats = MAX(definition->repeats, 1);
    if (plan->repeats > MAX_TRIALS / conditions)
        return fail(why, FAULT(LIMIT), "a job has at most %" PRIu64 " trials", MAX_TRIALS);
    uint64_t all = conditions * plan->repeats;
    if (definition->first_trial >= all || definition->trial_count > all - definition->first_trial)
        return fail(why, FAULT(INVALID),
                    "%" PRIu64 " trials from trial %" PRIu64 " are asked for, but the batch has %" PRIu64,
                    MAX(definition->trial_count, 1), definition->first_trial, all);
    plan->trials = definition->trial_count ? definition->trial_count : all - definition->first_trial;
    if (!array_check(definition->seeds, TYPE_BIT(U64), "the seeds", why))
        return false;
    if (array_data(definition->seeds) && array_count(definition->seeds) != plan->trials)
        return fail(why, FAULT(INVALID), "there are %zu seeds for %" PRIu64 " trials",
                    array_count(definition->seeds), plan->trials);
    uint64_t most = definition->spikes ? MAX_STEPS_WITH_SPIKES : MAX_STEPS;
    if (definition->steps == 0)
        return fail(why, FAULT(INVALID), "a trial needs at least one step");
    return definition->steps <= most ||
           fail(why, FAULT(LIMIT), "a trial has %" PRIu64 " steps, and the limit is %" PRIu64 "%s",
                definition->steps, most, definition->spikes ? " when its spikes are wanted" : "");
}

/* The common inputs, and then these. */
static bool parse_inputs(struct plan *plan, const struct graph *graph, struct trial_inputs common,
                         PB(Input) *const *own, size_t own_count, struct trial_inputs *parsed,
                         struct fault *why) {
    size_t count = common.count + own_count, entries = 0, values = 0;
    if (count > SK_MAX_INPUTS)
        return fail(why, FAULT(LIMIT), "a trial has %zu inputs, and the limit is %d", count, SK_MAX_INPUTS);
    sk_input *inputs = arena_array(plan->arena, count, sizeof *inputs, why);
    if (!inputs)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (i < common.count)
            inputs[i] = common.inputs[i];
        else if (!input_parse(plan->arena, graph, &plan->spec.params, own[i - common.count], &inputs[i], why))
            return false;
        if (!input_totals_check(entries += inputs[i].neuron_count, values += inputs[i].value_count, why))
            return false;
    }
    *parsed = (struct trial_inputs){inputs, count};
    return true;
}

static bool parse_conditions(struct plan *plan, const struct graph *graph, struct fault *why) {
    const PB(StartJob) *definition = plan->definition;
    struct trial_inputs common;
    if (!parse_inputs(plan, graph, (struct trial_inputs){0}, definition->inputs, definition->n_inputs,
                      &common, why) ||
        !(plan->conditions =
              arena_array(plan->arena, MAX(definition->n_conditions, 1), sizeof *plan->conditions, why)))
        return false;
    plan->conditions[0] = common;
    for (size_t i = 0; i < definition->n_conditions; i++) {
        const PB(Condition) *condition = definition->conditions[i];
        if (!parse_inputs(plan, graph, common, condition->inputs, condition->n_inputs, &plan->conditions[i],
                          why))
            return fail_within(why, "condition %zu", i);
    }
    return true;
}

static bool parse_spec(struct plan *plan, const struct graph *graph, struct tenant *owner,
                       struct fault *why) {
    const PB(StartJob) *definition = plan->definition;
    PB(OutputQuery) outputs = SPIKED__V1__OUTPUT_QUERY__INIT;
    outputs.counts = definition->counts;
    outputs.spikes = definition->spikes;
    struct indices gain_edges;
    if (!baseline_check(graph, definition->baseline, why) ||
        !gains_check(plan->arena, graph, definition->gains, &gain_edges, why) ||
        !query_parse(plan->arena, graph, NULL, &outputs, &plan->query, why) ||
        (definition->readout &&
         !readout_parse(graph, &owner->host_memory, definition->readout, NULL, &plan->readout, why)))
        return false;
    plan->spec = (sk_batch_spec){
        .params = plan->spec.params,
        .steps = definition->steps,
        .expected_trials = plan->trials,
        .baseline = array_data(definition->baseline),
        .gain_edges = gain_edges.at,
        .gains = gain_edges.count ? array_data(definition->gains->values) : NULL,
        .gain_count = gain_edges.count,
        .active_counts = plan->query.by_neuron,
        .groups = plan->query.report.groups,
        .spikes = plan->query.spikes.wanted,
        .max_spikes = MAX_TRIAL_SPIKES,
        .readout = definition->readout ? &plan->readout.spec : NULL,
    };
    return true;
}

struct plan *plan_new(const struct graph *graph, struct tenant *owner, const PB(StartJob) *definition,
                      struct fault *why) {
    struct plan *plan = new_record(sizeof *plan);
    plan->arena = arena_new(&owner->host_memory);
    if ((plan->definition = message_copy(plan->arena, &definition->base, why)) &&
        params_from_message(definition->model, &plan->spec.params, why) && count_trials(plan, why) &&
        (!graph || (parse_spec(plan, graph, owner, why) && parse_conditions(plan, graph, why))))
        return plan;
    plan_free(plan);
    return NULL;
}

void plan_free(struct plan *plan) {
    if (!plan)
        return;
    arena_release(plan->readout.arena);
    arena_release(plan->arena);
    free(plan);
}

sk_trial plan_trial(const struct plan *plan, uint64_t position) {
    const uint64_t *seeds = array_data(plan->definition->seeds);
    uint64_t trial = plan->definition->first_trial + position;
    const struct trial_inputs *condition = &plan->conditions[trial / plan->repeats];
    return (sk_trial){.tag = position,
                      .seed = seeds ? seeds[position] : sk_trial_seed(plan->definition->seed, trial),
                      .inputs = condition->inputs,
                      .input_count = condition->count};
}

static bool copy_outputs(struct arena *arena, const struct plan *plan, const sk_trial_result *trial,
                         PB(TrialResult) *message, struct fault *why) {
    if (!(message->counts = counts_message(arena, &plan->query, trial->spike_count, trial->group_counts,
                                           &trial->active, why)))
        return false;
    if (plan->spec.spikes) {
        struct spike_block block = {0, plan->spec.steps, trial->spike_count, trial->per_step, trial->neurons};
        struct spike_ropes spikes = {0};
        if (!spike_block_copy(arena, &plan->query.spikes, &block, why))
            return false;
        spike_ropes_append(arena, &spikes, &block);
        message->spikes = spikes_message(arena, 0, &spikes, NULL, why);
    }
    const sk_readout_spec *readout = plan->spec.readout;
    return !readout ||
           ((message->rates = array_copy(arena, PB_TYPE(F32), trial->rates, readout->neuron_count, why)) &&
            (!readout->matrix.outputs || (message->readout = array_copy(arena, PB_TYPE(F32), trial->outputs,
                                                                        readout->matrix.outputs, why))));
}

bool plan_result(const struct plan *plan, const sk_trial_result *trial, struct result *result,
                 struct fault *why) {
    struct arena *arena = arena_new(NULL);
    PB(TrialResult) *message = PB_NEW(arena, trial_result);
    message->trial = plan->definition->first_trial + trial->trial.tag;
    message->condition = message->trial / plan->repeats;
    message->seed = trial->trial.seed;
    if (!copy_outputs(arena, plan, trial, message, why)) {
        arena_release(arena);
        return false;
    }
    *result = (struct result){.arena = arena, .message = message};
    return true;
}
