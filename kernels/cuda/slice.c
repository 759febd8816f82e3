/* One slice on a GPU: rewards, the model's kernel and the observers go on the stream, and the host then polls
 * a pinned flag. */
#include <string.h>

#include "kernels/cuda/describe.h"

/* A kernel that faults never sets the flag, so the stream is asked this often. */
#define FAULT_CHECK_NS 1000000

static void point_at_spikes(sk_lane *lane) {
    sk_cuda_lane *own = lane->own;
    sk_cuda_observation *seen = &own->launches.observation;
    lane->result->neurons = seen->host_spikes = (uint32_t *)own->spikes[lane->side].data;
    seen->spike_room = own->spikes[lane->side].bytes / sizeof(uint32_t);
}

static sk_status describe_observation(sk_lane *lane, const sk_cuda_run *run, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    sk_pinned *pinned = &own->reports[lane->side];
    for (;;) {
        sk_carver reports = {.block = pinned->data, .alignment = 128};
        sk_cuda_describe_observation(lane, run, sk_cuda_outcome_of(own), &reports,
                                     &own->launches.observation);
        if (reports.used <= pinned->bytes)
            break;
        SK_TRY(sk_cuda_select(lane->device, error));
        SK_TRY(sk_pinned_reserve(pinned, reports.used, error));
    }
    if (lane->slice.spikes)
        point_at_spikes(lane);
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
        own->launches.observation.groups.count = groups->count;
        own->launches.observation.groups.offsets = post(own, &used, groups->offsets, groups->count + 1);
        own->launches.observation.groups.members = post(own, &used, groups->members, members);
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
    if (fetch->piece_count + count > SK_CUDA_FETCH_PIECES || words > SK_CUDA_CHANGE_BYTES / sizeof *inbox) {
        SK_TRY(sk_cuda_select(lane->device, error));
        return copy_changes(own, changes, count, inbox + fetch->words, error);
    }
    for (const sk_input_change *change = changes; change < changes + count; change++) {
        sk_widen(change->type, change->from, change->words, inbox + fetch->words);
        add_piece(fetch, change->to, change->words);
    }
    return SK_OK;
}

sk_status sk_cuda_apply_reward(sk_lane *lane, double strength, bool wait, sk_error *error) {
    cudaStream_t stream = sk_cuda_lane_of(lane)->stream;
    sk_cuda_learning learning;
    sk_cuda_describe_learning(lane->network, &learning);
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

static sk_status describe_steps(sk_lane *lane, sk_cuda_call *call, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    if (lane->slice.stamps) {
        SK_TRY(sk_cuda_timeline_begin(&own->timeline, lane->device, own->stream, error));
        call->args.run.marks = own->timeline.marks.data;
    }
    SK_TRY(post_input_changes(lane, &call->args.run.fetch, error));
    return lane->network->stepper->run(lane, call);
}

static void expect_outcome(sk_cuda_lane *own) {
    __atomic_store_n(&sk_cuda_outcome_of(own)->done, false, __ATOMIC_RELAXED);
    own->next_check_ns = sk_now_ns() + FAULT_CHECK_NS;
}

static sk_status enqueue(sk_lane *lane, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    const sk_slice *slice = &lane->slice;
    sk_cuda_launches *launches = &own->launches;
    /* The others put more on the stream than their launches. */
    bool is_plain = slice->steps && !slice->probe_count && !slice->stamps && !lane->trap && !lane->keeps_side;
    SK_TRY((is_plain ? sk_cuda_select_quietly : sk_cuda_select)(lane->device, error));
    memset(&launches->call, 0, sizeof launches->call);
    launches->call.outcome = sk_cuda_outcome_of(own);
    launches->call.outcome->fault = 0;
    /* Waiting observers would take the room that is left for another lane. */
    launches->observes_early = sk_cuda_device_of(lane->device)->observes_early && !lane->leaves_room;
    sk_cuda_run *run = &launches->call.args.run;
    *run = sk_cuda_describe_run(lane);
    SK_TRY(describe_observation(lane, run, error));
    SK_TRY(post_queries(lane, run, error));
    sk_cuda_assign_observers(&launches->observation);
    if (lane->trap)
        SK_TRY(sk_cuda_check(sk_cuda_trap(own->stream), "a kernel", error));
    SK_TRY(run->steps ? describe_steps(lane, &launches->call, error) : run_no_steps(lane, run, error));
    expect_outcome(own);
    return is_plain ? sk_standby_start(lane, launches, error)
                    : sk_cuda_make_launches(launches, own->stream, error);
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
    SK_TRY(sk_cuda_select_quietly(lane->device, error));
    cudaError_t code = cudaStreamQuery(own->stream);
    return sk_cuda_check(code == cudaErrorNotReady ? cudaSuccess : code, "a kernel", error);
}

/* Lists the spikes again, into a buffer that holds them. Every other task is done. */
static sk_status make_room_for_spikes(sk_lane *lane, uint64_t spike_count, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    sk_cuda_observation *seen = &own->launches.observation;
    seen->learning.count = seen->readout_count = seen->groups.count = seen->probe_count = 0;
    seen->host_parts = NULL;
    SK_TRY(sk_cuda_select(lane->device, error));
    if (sk_pinned_reserve(&own->spikes[lane->side], spike_count * sizeof(uint32_t), error) == SK_OK)
        point_at_spikes(lane);
    else
        seen->host_spikes = NULL; /* the observers still have to clear up for the next slice */
    sk_cuda_assign_observers(seen);
    expect_outcome(own);
    return sk_cuda_check(sk_cuda_observe(seen, own->launches.observes_early, own->stream),
                         "launching the observers", error);
}

/* The kernel that stood by had stopped waiting when its gate was opened. */
static sk_status launch_again(sk_lane *lane, sk_error *error) {
    sk_cuda_lane *own = lane->own;
    sk_cuda_outcome_of(own)->skipped = false;
    SK_TRY(sk_cuda_select(lane->device, error));
    return sk_cuda_make_launches(&own->launches, own->stream, error);
}

bool sk_cuda_finished(sk_lane *lane) {
    sk_cuda_lane *own = lane->own;
    sk_result *result = lane->result;
    const sk_cuda_outcome *outcome = sk_cuda_outcome_of(own);
    if (result->error.status != SK_OK)
        return true;
    if (__atomic_load_n(&outcome->skipped, __ATOMIC_ACQUIRE))
        return launch_again(lane, &result->error) != SK_OK;
    if (!__atomic_load_n(&outcome->done, __ATOMIC_ACQUIRE))
        return check_for_fault(lane, &result->error) != SK_OK;
    result->steps = outcome->steps;
    result->spike_count = outcome->spike_count;
    if (own->launches.observation.host_parts && result->steps == own->launches.observation.steps)
        result->active = sk_active_join(own->joined_parts, own->launches.observation.neurons,
                                        own->launches.observation.host_parts);
    if (own->launches.observation.host_spikes && result->spike_count > own->launches.observation.spike_room) {
        make_room_for_spikes(lane, result->spike_count, &result->error);
        if (result->error.status != SK_OK)
            cudaStreamSynchronize(own->stream);
        return result->error.status != SK_OK;
    }
    if (lane->slice.stamps && result->steps && sk_cuda_select(lane->device, &result->error) == SK_OK)
        sk_cuda_timeline_collect(&own->timeline, lane->side, own->stream, result);
    if (outcome->fault)
        lane->network->stepper->explain_fault(lane, outcome->fault);
    sk_standby_note_end(lane);
    return true;
}
