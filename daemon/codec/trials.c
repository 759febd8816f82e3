/* A job's trials from its request, and their results into messages. */
#include "daemon/codec/conditions.h"
#include "daemon/codec/job.h"
#include "daemon/codec/model.h"
#include "daemon/codec/outputs.h"

#include <inttypes.h>
#include <sys/param.h>

/* So that any one trial's spikes fit in a reply. */
#define MAX_TRIAL_SPIKES (128 * MIB / sizeof(uint32_t))
#define MAX_STEPS_WITH_SPIKES (64 * MIB / sizeof(uint32_t))

/* ---- Results ---- */

static PB(Traces) *trial_traces_encode(struct arena *arena, const struct query *query,
                                       const sk_trial_result *trial, struct fault *why) {
    PB(Traces) *traces = traces_begin(arena, query, 0, why);
    return traces && (traces->values = array_copy(arena, PB_TYPE(F64), trial->samples,
                                                  trial->sample_count * query->probes.count, why))
               ? traces
               : NULL;
}

static PB(BinnedCounts) *binned_encode(struct arena *arena, const struct binning *binning,
                                       const struct spike_block *spikes, struct fault *why) {
    size_t listed = binning->bins * binning->listed, groups = binning->bins * binning->groups;
    uint64_t *counts = arena_array(arena, listed + groups, sizeof *counts, why);
    if (!counts)
        return NULL;
    binning_count(binning, spikes, counts, counts + listed);
    PB(BinnedCounts) *message = PB_NEW(arena, binned_counts);
    message->bin_steps = binning->steps;
    message->neurons = array_wrap(arena, PB_TYPE(U64), counts, listed);
    message->groups = array_wrap(arena, PB_TYPE(U64), counts + listed, groups);
    return message;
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
    const struct query *traced = condition_at(trials, trial->trial.tag)->setup->traces;
    if (traced->traces && !(message->traces = trial_traces_encode(arena, traced, trial, why)))
        return NULL;
    struct spike_block block = {0, trials->spec.steps, trial->spike_count, trial->per_step, trial->neurons};
    if (trials->binning.bins && !(message->binned = binned_encode(arena, &trials->binning, &block, why)))
        return NULL;
    if (trials->query.spikes.wanted) {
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

/* ---- What is to run ---- */

static bool keeps_spikes(const PB(StartJob) *message) {
    return message->spikes || message->bin_steps;
}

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
    uint64_t most = keeps_spikes(message) ? MAX_STEPS_WITH_SPIKES : MAX_STEPS;
    if (message->steps == 0)
        return fail(why, FAULT_INVALID, "a trial needs at least one step");
    return message->steps <= most ||
           fail(why, FAULT_LIMIT, "a trial has %" PRIu64 " steps, and the limit is %" PRIu64 "%s",
                message->steps, most, keeps_spikes(message) ? " when its spikes or bins are wanted" : "");
}

static bool outputs_decode(const struct decoder *decoder, struct trials *trials,
                           const PB(StartJob) *message) {
    PB(OutputQuery) outputs = SPIKED__V1__OUTPUT_QUERY__INIT;
    outputs.counts = message->counts;
    outputs.spikes = message->spikes;
    const struct change *readout = NULL;
    if (!query_decode(decoder, trials->arena, &outputs, &trials->query) ||
        (message->readout &&
         !(readout = change_give(trials->arena, readout_decode(decoder, message->readout, 0)))))
        return false;
    sk_batch_spec *spec = &trials->spec;
    spec->active_counts = trials->query.by_neuron;
    spec->groups = trials->query.report.groups;
    spec->spikes = keeps_spikes(message);
    spec->readout = readout ? &readout->readout->spec : NULL;
    return !message->bin_steps || binning_make(trials->arena, decoder->graph, &trials->query, message->steps,
                                               message->bin_steps, &trials->binning, decoder->why);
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
           (outputs_decode(&decoder, trials, message) && conditions_decode(&decoder, trials, message));
}
