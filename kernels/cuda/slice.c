/* One slice on a GPU: rewards, the model's kernel and the observers go on the stream, and the host then polls
 * a pinned flag. */
#include <string.h>

#include "kernels/base/carve.h"
#include "kernels/cuda/lane.h"

/* A kernel that faults never sets the flag, so the stream is asked this often. */
#define FAULT_CHECK_NS 1000000
/* The observers cannot be stopped, so they get no more steps than fit the budget. This is a low estimate of
 * how many learning edges or smoothed rates one SM takes through a step in a microsecond. */
#define WATCHED_PER_SM_US 500

static sk_cuda_learning learning_of(const sk_network *network) {
    const sk_learning *learning = &network->learning;
    return (sk_cuda_learning){
        .count = (uint32_t)learning->count,
        .rule = learning->rule,
        .ends = learning->ends.data,
        .traces = learning->traces.data,
        .gains = network->gains.values.data,
        .source_ages = learning->source_ages.data,
        .target_ages = learning->target_ages.data,
    };
}

static uint64_t steps_to_watch(const sk_lane *lane) {
    uint64_t watched = sk_network_observers(lane->network),
             budget_us = sk_min(lane->slice.budget_ns / 1000, UINT32_MAX);
    if (!watched || !lane->slice.budget_ns)
        return UINT64_MAX;
    return 1 + budget_us * WATCHED_PER_SM_US * sk_cuda_device_of(lane->device)->sms / watched;
}

/* Shortens the slice to what the lane's buffers and its budget hold. */
static sk_cuda_run describe_run(sk_lane *lane) {
    sk_cuda_lane *own = lane->own;
    sk_network *network = lane->network;
    sk_slice *slice = &lane->slice;
    uint32_t neurons = network->graph->wiring.neurons, raster_words = (uint32_t)sk_ceil_div(neurons, 32);
    bool rastered = slice->spikes || sk_network_observers(network);
    sk_slice_limit(slice, sk_min(SK_CUDA_MAX_STEPS, steps_to_watch(lane)));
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

static size_t lay_out_reports(sk_lane *lane, char *base) {
    sk_cuda_lane *own = lane->own;
    sk_cuda_observation *seen = &own->observation;
    const sk_slice *slice = &lane->slice;
    sk_result *result = lane->result;
    sk_carver carver = {.block = base, .alignment = 128};
    size_t samples = sk_samples_in(seen->first_step, slice->steps, slice->probe_every) * slice->probe_count;
    result->per_step = seen->host_per_step =
        sk_carve_if(&carver, slice->spikes, slice->steps * sizeof(uint32_t));
    result->samples = seen->host_samples = sk_carve_if(&carver, slice->probe_count, samples * sizeof(double));
    bool active = slice->report.active_counts;
    seen->host_parts =
        sk_carve_if(&carver, active, sk_ceil_div(seen->neurons, SK_PART_NEURONS) * sizeof(sk_active_part));
    own->joined_parts =
        sk_carve_if(&carver, active, sk_active_bytes(seen->neurons, seen->neurons, sizeof(uint64_t)));
    result->group_counts = seen->host_group_counts =
        sk_carve(&carver, slice->report.groups.count * sizeof(uint64_t));
    seen->readout_count = 0;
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
            sk_carve_if(&carver, outputs, outputs * sizeof(float));
        result->readouts[slot].rates = described->host_rates =
            sk_carve_if(&carver, rates, rates * sizeof(float));
        result->readouts[slot].output_count = outputs;
        result->readouts[slot].rate_count = rates;
    }
    return carver.used;
}

static void point_at_spikes(sk_lane *lane) {
    sk_cuda_lane *own = lane->own;
    lane->result->neurons = own->observation.host_spikes = (uint32_t *)own->spikes[lane->side].data;
    own->observation.spike_room = own->spikes[lane->side].bytes / sizeof(uint32_t);
}

static sk_status describe_observation(sk_lane *lane, const sk_cuda_run *run, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    own->observation = (sk_cuda_observation){
        .control = run->control,
        .host_outcome = sk_cuda_outcome_of(own),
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
        .learning = learning_of(lane->network),
    };
    if (lane->slice.spikes)
        point_at_spikes(lane);
    SK_TRY(sk_pinned_reserve(&own->reports[lane->side], lay_out_reports(lane, NULL), error));
    lay_out_reports(lane, own->reports[lane->side].data);
    return SK_OK;
}

/* Puts indices in the inbox, and returns where on the device they will be. */
static const uint32_t *post(sk_cuda_lane *own, size_t *used, const uint32_t *indices, size_t count) {
    const uint32_t *destination = (uint32_t *)own->queries.data + *used;
    if (count)
        memcpy((uint32_t *)own->inbox.data + *used, indices, count * sizeof *indices);
    *used += count;
    return destination;
}

static void add_piece(sk_cuda_fetch *fetch, void *to, size_t words) {
    if (words == 0)
        return;
    fetch->pieces[fetch->piece_count].to = to;
    fetch->pieces[fetch->piece_count++].first_word = fetch->words;
    fetch->words += (uint32_t)words;
}

static sk_status post_queries(sk_lane *lane, sk_cuda_run *run, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    const sk_groups *groups = &lane->slice.report.groups;
    size_t used = 0, members = groups->count ? groups->offsets[groups->count] : 0;
    if (run->probe_count > SK_MAX_PROBES || groups->count + members > SK_MAX_GROUP_ENTRIES)
        return sk_fail(error, SK_LIMIT, "a slice has at most %d probes, and %u groups and members",
                       SK_MAX_PROBES, SK_MAX_GROUP_ENTRIES);
    run->probes = post(own, &used, lane->slice.probes, run->probe_count);
    if (groups->count) {
        own->observation.groups.count = groups->count;
        own->observation.groups.offsets = post(own, &used, groups->offsets, groups->count + 1);
        own->observation.groups.members = post(own, &used, groups->members, members);
    }
    run->fetch.from = (uint64_t *)own->inbox.data;
    add_piece(&run->fetch, own->queries.data, sk_ceil_div(used, 2));
    return SK_OK;
}

/* For changes too many or too long to be fetched. They pass through the inbox, after the queries. */
static sk_status copy_changes(sk_cuda_lane *own, const sk_input_change *changes, size_t count, double *room,
                              sk_error *error) {
    const size_t room_words = SK_CUDA_CHANGE_BYTES / sizeof *room;
    size_t used = 0;
    for (const sk_input_change *change = changes; change < changes + count; change++) {
        for (size_t done = 0, words; done < change->words; done += words, used += words) {
            if (used == room_words) {
                SK_TRY(sk_cuda_check(cudaStreamSynchronize(own->stream), "a copy", error));
                used = 0;
            }
            words = sk_min(change->words - done, room_words - used);
            sk_widen(change->type, (const char *)change->from + done * sk_type_size(change->type), words,
                     room + used);
            SK_TRY(sk_cuda_check(cudaMemcpyAsync((double *)change->to + done, room + used,
                                                 words * sizeof *room, cudaMemcpyHostToDevice, own->stream),
                                 "a copy", error));
        }
    }
    return SK_OK;
}

static sk_status post_input_changes(sk_lane *lane, sk_cuda_fetch *fetch, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    sk_input_change changes[SK_MAX_INPUT_CHANGES];
    size_t count = sk_input_set_take_changes(&lane->network->inputs, changes), words = 0;
    double *inbox = (double *)own->inbox.data;
    for (size_t k = 0; k < count; k++)
        words += changes[k].words;
    if (fetch->piece_count + count > SK_CUDA_FETCH_PIECES || words > SK_CUDA_CHANGE_BYTES / sizeof *inbox)
        return copy_changes(own, changes, count, inbox + fetch->words, error);
    for (const sk_input_change *change = changes; change < changes + count; change++) {
        sk_widen(change->type, change->from, change->words, inbox + fetch->words);
        add_piece(fetch, change->to, change->words);
    }
    return SK_OK;
}

sk_status sk_cuda_apply_reward(sk_lane *lane, double strength, bool wait, sk_error *error) {
    cudaStream_t stream = sk_cuda_lane_of(lane)->stream;
    sk_cuda_learning learning = learning_of(lane->network);
    SK_TRY(sk_cuda_select(lane->device, error));
    cudaError_t code = sk_cuda_reward(&learning, strength, stream);
    return sk_cuda_check(code == cudaSuccess && wait ? cudaStreamSynchronize(stream) : code, "a reward",
                         error);
}

/* Does what the model's kernel would have done before its first step. */
static sk_status run_no_steps(sk_lane *lane, const sk_cuda_run *run, sk_error *error) {
    cudaStream_t stream = sk_cuda_lane_of(lane)->stream;
    const sk_cuda_fetch *queries = &run->fetch;
    cudaError_t code = cudaSuccess;
    if (queries->words)
        code = cudaMemcpyAsync(queries->pieces[0].to, queries->from, queries->words * sizeof(uint64_t),
                               cudaMemcpyHostToDevice, stream);
    if (code == cudaSuccess && run->counts_to_clear)
        code = cudaMemsetAsync(run->counts_to_clear, 0, lane->network->counts.bytes, stream);
    return sk_cuda_check(code, "a report", error);
}

static sk_status run_steps(sk_lane *lane, sk_cuda_run *run, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    if (lane->slice.stamps) {
        SK_TRY(sk_cuda_timeline_begin(&own->timeline, lane->device, own->stream, error));
        run->marks = own->timeline.marks.data;
    }
    SK_TRY(post_input_changes(lane, &run->fetch, error));
    return lane->network->stepper->run(lane, run);
}

static sk_status observe(sk_lane *lane, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    __atomic_store_n(&sk_cuda_outcome_of(own)->done, false, __ATOMIC_RELAXED);
    own->next_check_ns = sk_now_ns() + FAULT_CHECK_NS;
    bool early = sk_cuda_device_of(lane->device)->observes_early &&
                 !lane->leaves_room; /* waiting observers would take that room */
    return sk_cuda_check(sk_cuda_observe(&own->observation, early, own->stream), "launching the observers",
                         error);
}

static sk_status enqueue(sk_lane *lane, sk_error *error) {
    SK_TRY(sk_cuda_select(lane->device, error));
    sk_cuda_outcome_of(sk_cuda_lane_of(lane))->fault = 0;
    sk_cuda_run run = describe_run(lane);
    SK_TRY(describe_observation(lane, &run, error));
    SK_TRY(post_queries(lane, &run, error));
    if (lane->trap)
        SK_TRY(sk_cuda_check(sk_cuda_trap(sk_cuda_lane_of(lane)->stream), "a kernel", error));
    SK_TRY(run.steps ? run_steps(lane, &run, error) : run_no_steps(lane, &run, error));
    return observe(lane, error);
}

void sk_cuda_launch(sk_lane *lane) {
    enqueue(lane, &lane->result->error);
}

static sk_status check_for_fault(sk_lane *lane, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    uint64_t now = sk_now_ns();
    if (now < own->next_check_ns)
        return SK_OK;
    own->next_check_ns = now + FAULT_CHECK_NS;
    SK_TRY(sk_cuda_select(lane->device, error));
    cudaError_t code = cudaStreamQuery(own->stream);
    return sk_cuda_check(code == cudaErrorNotReady ? cudaSuccess : code, "a kernel", error);
}

/* Lists the spikes again, into a buffer that holds them. Every other task is done. */
static sk_status make_room_for_spikes(sk_lane *lane, uint64_t spike_count, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    sk_cuda_observation *seen = &own->observation;
    seen->learning.count = seen->readout_count = seen->groups.count = seen->probe_count = 0;
    seen->host_parts = NULL;
    SK_TRY(sk_cuda_select(lane->device, error));
    if (sk_pinned_reserve(&own->spikes[lane->side], spike_count * sizeof(uint32_t), error) == SK_OK)
        point_at_spikes(lane);
    else
        seen->host_spikes = NULL; /* the observers still have to clear up for the next slice */
    return observe(lane, error);
}

bool sk_cuda_finished(sk_lane *lane) {
    sk_cuda_lane *own = lane->own;
    sk_result *result = lane->result;
    const sk_cuda_outcome *outcome = sk_cuda_outcome_of(own);
    if (result->error.status != SK_OK)
        return true;
    if (!__atomic_load_n(&outcome->done, __ATOMIC_ACQUIRE))
        return check_for_fault(lane, &result->error) != SK_OK;
    result->steps = outcome->steps;
    result->spike_count = outcome->spike_count;
    if (own->observation.host_parts && result->steps == own->observation.steps)
        result->active =
            sk_active_join(own->joined_parts, own->observation.neurons, own->observation.host_parts);
    if (own->observation.host_spikes && result->spike_count > own->observation.spike_room) {
        make_room_for_spikes(lane, result->spike_count, &result->error);
        if (result->error.status != SK_OK)
            cudaStreamSynchronize(own->stream);
        return result->error.status != SK_OK;
    }
    if (lane->slice.stamps && result->steps && sk_cuda_select(lane->device, &result->error) == SK_OK)
        sk_cuda_timeline_collect(&own->timeline, lane->side, own->stream, result);
    if (outcome->fault)
        lane->network->stepper->explain_fault(lane, outcome->fault);
    return true;
}
