/* Building up one trial's result. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/math/philox.h"
#include "kernels/model/trial_run.h"

uint64_t sk_trial_seed(uint64_t seed, uint64_t trial) {
    sk_philox_block block = sk_philox(seed, SK_STREAM_TRIAL, trial, 0);
    return trial == 0 ? seed : (uint64_t)block.word[1] << 32 | block.word[0];
}

void sk_trial_restart(sk_trial_run *run) {
    sk_trial_result *result = &run->result;
    free(result->active.fired);
    free(result->group_counts);
    free(result->per_step);
    free(result->neurons);
    free(result->rates);
    free(result->outputs);
    free(result->samples);
    *run = (sk_trial_run){.result.trial = result->trial};
}

void sk_trial_result_free(sk_trial_result *result) {
    if (result)
        sk_trial_restart((sk_trial_run *)result);
    free(result);
}

sk_status sk_trial_grow_spikes(sk_trial_run *run, const sk_batch_spec *spec, size_t count, uint32_t **neurons,
                               sk_error *error) {
    sk_trial_result *result = &run->result;
    size_t needed = run->spikes_kept + count;
    if (spec->max_spikes && needed > spec->max_spikes)
        return sk_fail(error, SK_LIMIT,
                       "a trial has more than %" PRIu64 " spikes, the limit for one result; ask for counts",
                       spec->max_spikes);
    if (!result->per_step && !(result->per_step = calloc(spec->steps + 1, sizeof *result->per_step)))
        return sk_fail_host_memory(error, "a trial's spikes");
    if (needed >= run->spike_room) {
        size_t room = sk_max(needed + 1, 2 * run->spike_room);
        uint32_t *grown = realloc(result->neurons, room * sizeof *grown);
        if (!grown)
            return sk_fail_host_memory(error, "a trial's spikes");
        result->neurons = grown;
        run->spike_room = room;
    }
    *neurons = result->neurons + run->spikes_kept;
    run->spikes_kept = needed;
    return SK_OK;
}

sk_status sk_trial_make_counts(sk_trial_run *run, const sk_batch_spec *spec, uint32_t reach, size_t active,
                               uint32_t width, const uint64_t *group_counts, sk_error *error) {
    sk_trial_result *result = &run->result;
    void *space = malloc(sk_active_bytes(reach, active, width) + 1);
    if (space)
        result->active = sk_active_open(space, reach, width);
    result->group_counts = sk_duplicate(group_counts, spec->groups.count * sizeof *group_counts);
    return space && result->group_counts ? SK_OK : sk_fail_host_memory(error, "a trial's counts");
}

sk_status sk_trial_keep_readout(sk_trial_run *run, const sk_batch_spec *spec, const float *rates,
                                const float *outputs, sk_error *error) {
    sk_trial_result *result = &run->result;
    if (!spec->readout)
        return SK_OK;
    result->rates = sk_duplicate(rates, spec->readout->neuron_count * sizeof *rates);
    result->outputs = sk_duplicate(outputs, spec->readout->matrix.outputs * sizeof *outputs);
    return result->rates && result->outputs ? SK_OK : sk_fail_host_memory(error, "a trial's readout");
}

static sk_status absorb_report(sk_trial_run *run, const sk_batch_spec *spec, const sk_result *slice,
                               sk_error *error) {
    sk_trial_result *result = &run->result;
    const sk_active *active = &slice->active;
    SK_TRY(sk_trial_make_counts(run, spec, 64 * active->words, active->count, active->width,
                                slice->group_counts, error));
    if (active->count) {
        memcpy(result->active.fired, active->fired, active->words * sizeof *active->fired);
        memcpy(result->active.counts, active->counts, active->count * active->width);
        result->active.words = active->words;
        result->active.count = active->count;
    }
    return sk_trial_keep_readout(run, spec, slice->readouts[0].rates, slice->readouts[0].outputs, error);
}

static sk_status absorb_samples(sk_trial_result *result, const sk_batch_spec *spec, const sk_result *slice,
                                sk_error *error) {
    size_t row_bytes = spec->probe_count * sizeof *result->samples;
    if (!result->samples &&
        !(result->samples = malloc(sk_ceil_div(spec->steps, spec->probe_every) * row_bytes)))
        return sk_fail_host_memory(error, "a trial's traces");
    memcpy(result->samples + result->sample_count * spec->probe_count, slice->samples,
           slice->sample_count * row_bytes);
    result->sample_count += slice->sample_count;
    return SK_OK;
}

sk_status sk_trial_absorb(sk_trial_run *run, const sk_batch_spec *spec, const sk_result *slice,
                          sk_error *error) {
    run->result.spike_count += slice->spike_count;
    if (spec->spikes) {
        uint32_t *spikes;
        SK_TRY(sk_trial_grow_spikes(run, spec, slice->spike_count, &spikes, error));
        if (slice->spike_count) {
            memcpy(spikes, slice->neurons, slice->spike_count * sizeof *spikes);
            memcpy(run->result.per_step + slice->first_step, slice->per_step,
                   slice->steps * sizeof(uint32_t));
        }
    }
    if (slice->sample_count)
        SK_TRY(absorb_samples(&run->result, spec, slice, error));
    return sk_trial_ends(spec, slice) ? absorb_report(run, spec, slice, error) : SK_OK;
}
