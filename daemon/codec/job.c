#include "daemon/codec/job.h"

#include "daemon/codec/graph.h"
#include "daemon/codec/model.h"
#include "daemon/codec/outputs.h"

#include <inttypes.h>
#include <sys/param.h>

/* So that any one trial's spikes fit in a reply. */
#define MAX_TRIAL_SPIKES (128 * MIB / sizeof(uint32_t))
#define MAX_STEPS_WITH_SPIKES (64 * MIB / sizeof(uint32_t))

/* ---- What is to run ---- */

static bool count_trials(struct trials *trials, const PB(StartJob) *message, struct fault *why) {
    uint64_t conditions = MAX(message->n_conditions, 1);
    trials->repeats = MAX(message->repeats, 1);
    if (trials->repeats > MAX_TRIALS / conditions)
        return fail(why, FAULT_LIMIT, "a job has at most %" PRIu64 " trials", MAX_TRIALS);
    uint64_t all = conditions * trials->repeats;
    if (message->first_trial >= all || message->trial_count > all - message->first_trial)
        return fail(why, FAULT_INVALID,
                    "%" PRIu64 " trials from trial %" PRIu64 " are asked for, but the batch has %" PRIu64,
                    MAX(message->trial_count, 1), message->first_trial, all);
    trials->first = message->first_trial;
    trials->count = message->trial_count ? message->trial_count : all - message->first_trial;
    trials->seed = message->seed;
    if (!array_check(message->seeds, TYPE_BIT(U64), "the seeds", why))
        return false;
    if ((trials->seeds = array_data(message->seeds)) && array_count(message->seeds) != trials->count)
        return fail(why, FAULT_INVALID, "there are %zu seeds for %" PRIu64 " trials",
                    array_count(message->seeds), trials->count);
    uint64_t most = message->spikes ? MAX_STEPS_WITH_SPIKES : MAX_STEPS;
    if (message->steps == 0)
        return fail(why, FAULT_INVALID, "a trial needs at least one step");
    return message->steps <= most ||
           fail(why, FAULT_LIMIT, "a trial has %" PRIu64 " steps, and the limit is %" PRIu64 "%s",
                message->steps, most, message->spikes ? " when its spikes are wanted" : "");
}

/* The common inputs, and then these. */
static bool condition_decode(const struct decoder *decoder, struct arena *arena, struct condition common,
                             PB(Input) *const *own, size_t own_count, struct condition *condition) {
    struct fault *why = decoder->why;
    size_t count = common.count + own_count, entries = 0, values = 0;
    if (count > SK_MAX_INPUTS)
        return fail(why, FAULT_LIMIT, "a trial has %zu inputs, and the limit is %d", count, SK_MAX_INPUTS);
    sk_input *inputs = arena_array(arena, count, sizeof *inputs, why);
    bool adds_rates = false;
    for (size_t i = 0; inputs && i < count; i++) {
        struct definition definition;
        if (i >= common.count &&
            !definition_decode(decoder, arena, false, own[i - common.count], &definition))
            return false;
        inputs[i] = i < common.count ? common.inputs[i] : definition.input;
        adds_rates |= i >= common.count && inputs[i].kind == SK_POISSON;
        if (!input_totals_check(entries += inputs[i].neuron_count, values += inputs[i].value_count, why))
            return false;
    }
    *condition = (struct condition){inputs, count};
    struct input_rules rules = {decoder->graph, decoder->params, decoder->stored};
    return inputs && (!adds_rates || poisson_rates_check(inputs, count, &rules, why));
}

static bool conditions_decode(const struct decoder *decoder, struct trials *trials,
                              const PB(StartJob) *message) {
    struct condition common;
    if (!condition_decode(decoder, trials->arena, (struct condition){0}, message->inputs, message->n_inputs,
                          &common) ||
        !(trials->conditions =
              arena_array(trials->arena, MAX(message->n_conditions, 1), sizeof common, decoder->why)))
        return false;
    trials->conditions[0] = common;
    for (size_t i = 0; i < message->n_conditions; i++)
        if (!condition_decode(decoder, trials->arena, common, message->conditions[i]->inputs,
                              message->conditions[i]->n_inputs, &trials->conditions[i]))
            return fail_within(decoder->why, "condition %zu", i);
    return true;
}

static bool spec_decode(const struct decoder *decoder, struct trials *trials, const PB(StartJob) *message) {
    PB(OutputQuery) outputs = SPIKED__V1__OUTPUT_QUERY__INIT;
    outputs.counts = message->counts;
    outputs.spikes = message->spikes;
    const struct change *gains = change_give(trials->arena, gains_decode(decoder, message->gains)),
                        *readout = NULL;
    if (!gains || !query_decode(decoder, trials->arena, &outputs, &trials->query) ||
        (message->readout &&
         !(readout = change_give(trials->arena, readout_decode(decoder, message->readout, 0)))))
        return false;
    sk_batch_spec *spec = &trials->spec;
    spec->gain_edges = gains->gains.edges.at;
    spec->gains = gains->gains.values;
    spec->gain_count = gains->gains.values ? gains->gains.edges.count : 0;
    spec->active_counts = trials->query.by_neuron;
    spec->groups = trials->query.report.groups;
    spec->spikes = trials->query.spikes.wanted;
    spec->readout = readout ? &readout->readout->spec : NULL;
    return true;
}

static void *result_encode(struct arena *arena, const struct trials *trials, const sk_trial_result *trial,
                           struct fault *why) {
    PB(TrialResult) *message = PB_NEW(arena, trial_result);
    message->trial = trials->first + trial->trial.tag;
    message->condition = message->trial / trials->repeats;
    message->seed = trial->trial.seed;
    if (!(message->counts = counts_encode(arena, &trials->query, trial->spike_count, trial->group_counts,
                                          &trial->active, why)))
        return NULL;
    if (trials->spec.spikes) {
        struct spike_block block = {0, trials->spec.steps, trial->spike_count, trial->per_step,
                                    trial->neurons};
        struct spike_ropes spikes = {0};
        if (!spike_block_copy(arena, &trials->query.spikes, &block, why))
            return NULL;
        spike_ropes_append(arena, &spikes, &block);
        message->spikes = spikes_encode(arena, 0, &spikes, NULL, why);
    }
    const sk_readout_spec *readout = trials->spec.readout;
    bool copied =
        !readout ||
        ((message->rates = array_copy(arena, PB_TYPE(F32), trial->rates, readout->neuron_count, why)) &&
         (!readout->matrix.outputs || (message->readout = array_copy(arena, PB_TYPE(F32), trial->outputs,
                                                                     readout->matrix.outputs, why))));
    return copied ? message : NULL;
}

/* With no graph, the job can be described and stored, but not run. */
bool job_decode(struct job *job, const PB(StartJob) *given, bool stored, struct fault *why) {
    struct arena *arena = arena_new(&job->object.owner->host_memory);
    struct trials *trials = arena_record(arena, sizeof *trials);
    const PB(StartJob) *message = message_copy(arena, &given->base, why);
    *trials = (struct trials){.arena = arena, .request = message, .encode = result_encode};
    job->trials = trials;
    const struct model *model =
        message ? model_decode(arena, job->graph, message->model, message->baseline, why) : NULL;
    if (!model || !count_trials(trials, message, why))
        return false;
    trials->spec = (sk_batch_spec){.params = model->params,
                                   .steps = message->steps,
                                   .expected_trials = trials->count,
                                   .firsts = model->firsts,
                                   .first_count = model->first_count,
                                   .max_spikes = MAX_TRIAL_SPIKES};
    struct decoder decoder = {.graph = job->graph,
                              .params = &model->params,
                              .payer = &job->object.owner->host_memory,
                              .stored = stored,
                              .borrows = true,
                              .why = why};
    return !job->graph ||
           (spec_decode(&decoder, trials, message) && conditions_decode(&decoder, trials, message));
}

/* ---- Describing ---- */

PB(Ref) *job_graph_encode(struct arena *arena, const struct job *job) {
    PB(Ref) *ref = PB_NEW(arena, ref);
    ref->id = job->graph_id;
    ref->name = arena_text(arena, job->graph_name);
    ref->owner = arena_text(arena, job->graph_owner);
    return ref;
}

PB(JobInfo) *job_encode(struct arena *arena, const struct job *job) {
    const struct object *object = &job->object;
    PB(JobInfo) *info = PB_NEW(arena, job_info);
    info->id = object->id;
    info->name = arena_text(arena, object->name);
    info->owner = arena_text(arena, object->owner->name);
    info->grants = grants_encode(arena, object, &info->n_grants);
    info->graph = job_graph_encode(arena, job);
    info->state = (PB(JobState))job_visible_state(job);
    info->epoch = job->epoch;
    info->trials = job->trials->count;
    info->finished = job_finished(job);
    info->cursor = job->cursor;
    info->steps = job->trials->spec.steps;
    info->dt_ms = sk_params_dt_ms(&job->trials->spec.params);
    info->device_time_ns = job->device_time_ns;
    if (job->state == JOB_FAILED)
        info->failure = error_encode(arena, &job->failure);
    return info;
}

/* ---- Checkpoints ---- */

PB(StoredJob) *checkpoint_encode(struct arena *arena, const struct job *job, struct fault *why) {
    PB(StoredJob) *message = PB_NEW(arena, stored_job);
    arena_keep(arena, job->trials->arena);
    message->definition = (PB(StartJob) *)job->trials->request;
    message->state = (PB(JobState))job->state;
    if (job->state == JOB_FAILED)
        message->failure = error_encode(arena, &job->failure);
    message->started = job->started;
    message->cursor = job->cursor;
    message->device_time_ns = job->device_time_ns;

    message->n_unfinished = job->restart_count + batches_unfinished(job, NULL);
    message->n_results = job->results_end - job->results_head;
    if (!(message->unfinished =
              arena_array(arena, message->n_unfinished, sizeof *message->unfinished, why)) ||
        !(message->results = arena_array(arena, message->n_results, sizeof *message->results, why)))
        return NULL;
    for (size_t i = 0; i < job->restart_count; i++)
        message->unfinished[i] = job->restart[i];
    batches_unfinished(job, message->unfinished + job->restart_count);
    for (size_t i = 0; i < message->n_results; i++) {
        const struct result *result = &job->results[job->results_head + i];
        message->results[i] = result->encoded;
        arena_keep(arena, result->arena);
    }
    return message;
}

static bool adds_up(const PB(StoredJob) *message, uint64_t trials) {
    for (size_t i = 0; i < message->n_unfinished; i++)
        if (message->unfinished[i] >= message->started)
            return false;
    return message->started <= trials && message->cursor <= message->started &&
           message->cursor + message->n_results + message->n_unfinished == message->started;
}

bool checkpoint_decode(struct job *job, const PB(StoredJob) *message, struct fault *why) {
    enum job_state state = (enum job_state)message->state;
    if (!message->definition || !state || state == JOB_WAITING)
        return fail(why, FAULT_INVALID, "the checkpoint is malformed");
    if (state == JOB_RUNNING && !job->graph)
        return fail(why, FAULT_NOT_FOUND, "the job's graph is missing");
    if (!job_decode(job, message->definition, true, why))
        return false;
    if (!adds_up(message, job->trials->count))
        return fail(why, FAULT_INVALID, "the checkpoint's trials do not add up");
    job->state = state;
    if (message->failure)
        fail(&job->failure, (enum fault_code)message->failure->code, "%s", message->failure->message);
    job->started = message->started;
    job->cursor = job->acknowledged = message->cursor;
    job->device_time_ns = message->device_time_ns;
    if (!(job->restart = new_array(message->n_unfinished, sizeof *job->restart, why)))
        return false;
    for (job->restart_capacity = message->n_unfinished; job->restart_count < message->n_unfinished;
         job->restart_count++)
        job->restart[job->restart_count] = message->unfinished[job->restart_count];
    for (size_t i = 0; i < message->n_results; i++) {
        struct result result = {.arena = arena_new(NULL)};
        if (!(result.encoded = message_copy(result.arena, &message->results[i]->base, why))) {
            arena_release(result.arena);
            return false;
        }
        results_add(job, result);
    }
    return true;
}
