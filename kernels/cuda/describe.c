#include "kernels/cuda/describe.h"

#define MOST_BLOCKS_A_TASK 512
/* The observers cannot be stopped, so they get no more steps than fit the budget. This is a low estimate of
 * how many learning edges or smoothed rates one SM takes through a step in a microsecond. */
#define WATCHED_PER_SM_US 500

void sk_cuda_describe_learning(const sk_network *network, sk_cuda_learning *learning) {
    learning->count = (uint32_t)network->learning.count;
    learning->rule = network->learning.rule;
    learning->ends = network->learning.ends.data;
    learning->traces = network->learning.traces.data;
    learning->gains = network->gains.values.data;
    learning->source_ages = network->learning.source_ages.data;
    learning->target_ages = network->learning.target_ages.data;
}

uint64_t sk_cuda_steps_to_watch(const sk_device *device, uint64_t budget_ns, uint64_t watched) {
    if (!watched || !budget_ns)
        return UINT64_MAX;
    return 1 + sk_min(budget_ns / 1000, UINT32_MAX) * WATCHED_PER_SM_US * sk_cuda_device_of(device)->sms /
                   watched;
}

sk_cuda_run sk_cuda_describe_run(sk_lane *lane) {
    sk_cuda_lane *own = lane->own;
    sk_network *network = lane->network;
    sk_slice *slice = &lane->slice;
    uint32_t neurons = network->graph->wiring.neurons, raster_words = (uint32_t)sk_ceil_div(neurons, 32);
    size_t watched = sk_network_observers(network);
    bool rastered = slice->spikes || watched;
    sk_slice_limit(
        slice, sk_min(SK_CUDA_MAX_STEPS, sk_cuda_steps_to_watch(lane->device, slice->budget_ns, watched)));
    if (rastered)
        sk_slice_limit(slice, sk_min(SK_CUDA_RASTER_STEPS, SK_CUDA_RASTER_BYTES / 4 / raster_words));
    slice->stamps &= sk_cuda_device_of(lane->device)->has_global_timer;
    if (slice->stamps)
        sk_slice_limit(slice, SK_CUDA_MARKS_PER_BLOCK / 5);
    return (sk_cuda_run){
        .first_step = network->step,
        .seed = network->seed,
        .budget_cycles = sk_cuda_cycles(lane->device, slice->budget_ns),
        .barrier_acquires = sk_cuda_device_of(lane->device)->barrier_acquires,
        .steps = (uint32_t)slice->steps,
        .neurons = neurons,
        .control = own->control.data,
        .interrupt = lane->interrupt,
        .inputs = network->inputs.on_device,
        .counts_to_clear = slice->clear_counts ? network->counts.data : NULL,
        .counts = slice->count ? network->counts.data : NULL,
        .raster = rastered ? own->raster.data : NULL,
        .per_step = slice->spikes ? own->per_step.data : NULL,
        .samples = slice->probe_count ? own->samples.data : NULL,
        .raster_words = raster_words,
        .probe_count = slice->probe_count,
        .probe_every = slice->probe_every,
        .traced = slice->traced,
    };
}

static void lay_out_reports(sk_lane *lane, sk_carver *carver, sk_cuda_observation *seen) {
    sk_cuda_lane *own = lane->own;
    const sk_slice *slice = &lane->slice;
    sk_result *result = lane->result;
    size_t samples = sk_samples_in(seen->first_step, slice->steps, slice->probe_every) * slice->probe_count;
    result->per_step = seen->host_per_step =
        sk_carve_if(carver, slice->spikes, slice->steps * sizeof(uint32_t));
    result->samples = seen->host_samples = sk_carve_if(carver, slice->probe_count, samples * sizeof(double));
    bool active = slice->report.active_counts;
    seen->host_parts =
        sk_carve_if(carver, active, sk_ceil_div(seen->neurons, SK_PART_NEURONS) * sizeof(sk_active_part));
    own->joined_parts =
        sk_carve_if(carver, active, sk_active_bytes(seen->neurons, seen->neurons, sizeof(uint64_t)));
    result->group_counts = seen->host_group_counts =
        sk_carve(carver, slice->report.groups.count * sizeof(uint64_t));
    for (uint32_t slot = 0; slot < SK_MAX_READOUTS; slot++) {
        const sk_readout *readout = &lane->network->readouts[slot];
        if (!readout->neuron_count)
            continue;
        uint32_t outputs = slice->report.readouts >> slot & 1 ? readout->matrix.view.outputs : 0;
        uint32_t rates = slice->report.rates >> slot & 1 ? readout->neuron_count : 0;
        sk_cuda_readout *described = &seen->readouts[seen->readout_count++];
        *described = (sk_cuda_readout){
            .neuron_count = readout->neuron_count,
            .smoothing = readout->smoothing,
            .neurons = readout->neurons.data,
            .rates = readout->rates.data,
            .matrix = readout->matrix.view,
            .matrix_data = readout->matrix.buffer.data,
            .matrix_bytes = readout->matrix.buffer.bytes,
            .staged_outputs = (float *)own->staged_outputs.data + slot * SK_MAX_READOUT_OUTPUTS,
        };
        result->readouts[slot].outputs = described->host_outputs =
            sk_carve_if(carver, outputs, outputs * sizeof(float));
        result->readouts[slot].rates = described->host_rates =
            sk_carve_if(carver, rates, rates * sizeof(float));
        result->readouts[slot].output_count = outputs;
        result->readouts[slot].rate_count = rates;
    }
}

void sk_cuda_describe_observation(sk_lane *lane, const sk_cuda_run *run, sk_cuda_outcome *outcome,
                                  sk_carver *reports, sk_cuda_observation *seen) {
    *seen = (sk_cuda_observation){
        .control = run->control,
        .host_outcome = outcome,
        .first_step = run->first_step,
        .steps = run->steps,
        .neurons = run->neurons,
        .raster_words = run->raster_words,
        .raster = run->raster,
        .per_step = run->per_step,
        .samples = run->samples,
        .probe_count = run->probe_count,
        .probe_every = run->probe_every,
        .counts = lane->network->counts.data,
    };
    sk_cuda_describe_learning(lane->network, &seen->learning);
    lay_out_reports(lane, reports, seen);
}

uint32_t sk_cuda_assign_observers(sk_cuda_observation *seen) {
    uint64_t threads[SK_OBSERVER_TASKS] = {
        [SK_LIST_SPIKES] = seen->host_spikes ? (uint64_t)seen->steps * SK_OBSERVER_THREADS : 0,
        [SK_LEARN] = seen->steps ? seen->learning.count : 0,
        [SK_SUM_GROUPS] = (uint64_t)seen->groups.count * 32,
        [SK_LIST_ACTIVE] =
            seen->host_parts ? sk_ceil_div(seen->neurons, SK_PART_NEURONS) * SK_OBSERVER_THREADS : 0,
        [SK_COPY_SAMPLES] =
            sk_ceil_div((uint64_t)seen->probe_count * seen->steps, (uint64_t)4 * seen->probe_every),
    };
    uint32_t blocks = seen->large_rows = 0;
    for (uint32_t slot = 0; slot < seen->readout_count; slot++) {
        const sk_cuda_readout *readout = &seen->readouts[slot];
        if (seen->steps || readout->host_rates)
            threads[SK_SMOOTH + slot] = sk_ceil_div(readout->neuron_count, SK_OBSERVER_COLUMNS);
        if (readout->host_outputs && sk_cuda_is_large(&readout->matrix))
            seen->large_rows = (uint32_t)sk_max(seen->large_rows, readout->matrix.outputs);
    }
    for (uint32_t task = 0; task < SK_OBSERVER_TASKS; task++)
        seen->task_ends[task] = blocks +=
            (uint32_t)sk_min(sk_ceil_div(threads[task], SK_OBSERVER_THREADS), MOST_BLOCKS_A_TASK);
    return blocks;
}
