/* A slice that many networks share. One copy takes all that the kernels need to the device. A first launch
 * puts the members' changed inputs in place, the second runs them in teams (teams.cuh), and the third
 * observes them. */
#include <string.h>

#include "kernels/cuda/describe.h"
#include "kernels/cuda/scatter.h"

#define MOST_OF_THE_CARD 80 /* the teams' memory takes at most one part in so many, and so do the rasters */
#define RELAY_EVERY_NS 50000

typedef struct {
    sk_lane *lane, *first;
    sk_cuda_lane *own;
    uint32_t count;
    sk_cuda_kernel kernel;
    sk_cuda_team team; /* as one member measured it */
    size_t args_bytes, observation_bytes, piece_room, word_room, raster_bytes;

    /* What is copied, as offsets into the pinned and the device's block. */
    size_t interrupt_at, controls_at, args_at, observations_at, queries_at, pieces_at, words_at, copied_bytes;
    size_t scratch_at, rasters_at;
    uint32_t piece_count, observer_blocks;
    sk_cuda_outcome *outcomes;
} shared_slice;

#define EACH_MEMBER(member, lane)                                                                      \
    for (sk_lane *member = (lane)->members; member < (lane)->members + (lane)->member_count; member++) \
        if (member->result->error.status == SK_OK)

bool sk_cuda_can_share(const sk_network *network, const sk_slice *slice) {
    for (uint32_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        if (slice->report.readouts >> slot & 1 && sk_cuda_is_large(&network->readouts[slot].matrix.view))
            return false;
    return true;
}

static size_t raster_bytes(const sk_lane *member) {
    return sk_network_observers(member->network)
               ? sk_round_up(member->slice.steps * sk_ceil_div(member->network->graph->wiring.neurons, 32) *
                                 sizeof(uint32_t),
                             128)
               : 0;
}

/* ---- Planning ---- */

static size_t memory_bound(const shared_slice *s) {
    return sk_max(s->lane->device->info.memory_bytes / MOST_OF_THE_CARD, SK_CUDA_RASTER_BYTES);
}

static void shorten_for_observers(shared_slice *s) {
    uint64_t watched = 0, watchers = 0,
             step_bytes = sk_ceil_div(s->first->network->graph->wiring.neurons, 32) * sizeof(uint32_t);
    EACH_MEMBER(member, s->lane) {
        size_t observers = sk_network_observers(member->network);
        watched += observers;
        watchers += observers > 0;
    }
    uint64_t steps = watchers
                         ? sk_min(sk_cuda_steps_to_watch(s->lane->device, s->first->slice.budget_ns, watched),
                                  sk_max(memory_bound(s) / watchers / step_bytes, 1))
                         : UINT64_MAX;
    EACH_MEMBER(member, s->lane)
    sk_slice_limit(&member->slice, steps);
}

/* Larger teams are fewer, and so need less memory. */
static sk_status size_teams(shared_slice *s) {
    uint32_t sms = sk_cuda_device_of(s->lane->device)->sms;
    for (uint32_t blocks = (uint32_t)sk_max(sms / s->count, 1);; blocks += blocks / 4 + 1) {
        s->team = (sk_cuda_team){blocks, {.alignment = 128}, {.alignment = 128}};
        sk_cuda_call call = {.team = &s->team, .args.run = sk_cuda_describe_run(s->first)};
        SK_TRY(s->first->network->stepper->run(s->first, &call));
        s->kernel = call.kernel;
        s->args_bytes = call.args_bytes;
        uint64_t fit = memory_bound(s) / (s->team.zeros.used + s->team.scratch.used + 1);
        uint64_t teams = sk_min(s->count, sms / s->kernel.blocks);
        s->kernel.teams = (uint32_t)sk_max(sk_min(teams, fit), 1);
        if (teams <= fit || blocks >= sms)
            return SK_OK;
    }
}

static size_t measure_members(shared_slice *s) {
    sk_carver reports = {.alignment = 128};
    sk_carve(&reports, s->count * sizeof *s->outcomes);
    EACH_MEMBER(member, s->lane) {
        sk_cuda_run run = sk_cuda_describe_run(member);
        sk_cuda_observation seen;
        sk_cuda_describe_observation(member, &run, NULL, &reports, &seen);
        s->observation_bytes = sk_max(s->observation_bytes, sk_cuda_observation_bytes(seen.readout_count));
        size_t words, changes = sk_input_set_count_changes(&member->network->inputs, &words);
        s->word_room += words;
        s->piece_room += changes + (words + run.neurons) / SK_SCATTER_WORDS + 1;
        s->raster_bytes += raster_bytes(member);
    }
    return reports.used;
}

static size_t place(sk_carver *carver, size_t bytes) {
    size_t at = carver->used;
    sk_carve(carver, bytes);
    return at;
}

static size_t query_words(const sk_groups *groups) {
    return groups->count ? groups->count + 1 + groups->offsets[groups->count] : 0;
}

static sk_status grow(const sk_lane *lane, sk_buffer *buffer, size_t bytes, sk_error *error) {
    if (bytes <= buffer->bytes)
        return SK_OK;
    sk_buffer_free(buffer);
    return sk_buffer_create(lane->device, NULL, NULL, sk_round_up(bytes, 1 << 20), buffer, error);
}

static sk_status make_room(shared_slice *s, sk_error *error) {
    size_t report_bytes = measure_members(s);
    sk_carver carver = {.alignment = 128};
    s->interrupt_at = place(&carver, sizeof(uint32_t));
    s->controls_at = place(&carver, s->count * sizeof(sk_cuda_control));
    s->args_at = place(&carver, s->count * s->args_bytes);
    s->observations_at = place(&carver, s->count * s->observation_bytes);
    s->queries_at = place(&carver, query_words(&s->lane->shared_groups) * sizeof(uint32_t));
    s->pieces_at = place(&carver, s->piece_room * sizeof(sk_scatter_piece));
    s->words_at = place(&carver, s->word_room * sizeof(uint64_t));
    s->copied_bytes = carver.used;
    s->scratch_at = place(&carver, s->kernel.teams * s->team.scratch.used);
    s->rasters_at = place(&carver, s->raster_bytes);
    SK_TRY(sk_pinned_reserve(&s->own->inbox, s->copied_bytes, error));
    SK_TRY(sk_pinned_reserve(&s->own->reports[s->lane->side], report_bytes, error));
    SK_TRY(grow(s->lane, &s->own->team_memory, carver.used, error));
    return grow(s->lane, &s->own->team_zeros, s->kernel.teams * s->team.zeros.used, error);
}

/* ---- Writing what is copied ---- */

static void *on_host(const shared_slice *s, size_t at) {
    return s->own->inbox.data + at;
}

static void *on_device(const shared_slice *s, size_t at) {
    return (char *)s->own->team_memory.data + at;
}

static void add_pieces(shared_slice *s, void *to, const uint64_t *from, size_t words) {
    sk_scatter_piece *pieces = on_host(s, s->pieces_at);
    for (size_t done = 0; done < words; done += SK_SCATTER_WORDS)
        pieces[s->piece_count++] = (sk_scatter_piece){(uint64_t *)to + done, from ? from + done : NULL,
                                                      (uint32_t)sk_min(words - done, SK_SCATTER_WORDS)};
}

static void post_changes(shared_slice *s, sk_network *network) {
    sk_input_change changes[SK_MAX_INPUT_CHANGES];
    size_t count = sk_input_set_take_changes(&network->inputs, changes);
    for (const sk_input_change *change = changes; change < changes + count; change++) {
        sk_widen(change->type, change->from, change->words, on_host(s, s->words_at));
        add_pieces(s, change->to, on_device(s, s->words_at), change->words);
        s->words_at += change->words * sizeof(uint64_t);
    }
}

static sk_groups post_groups(const shared_slice *s) {
    const sk_groups *groups = &s->lane->shared_groups;
    uint32_t *words = on_host(s, s->queries_at), *there = on_device(s, s->queries_at);
    if (groups->count) {
        memcpy(words, groups->offsets, (groups->count + 1) * sizeof *words);
        memcpy(words + groups->count + 1, groups->members, groups->offsets[groups->count] * sizeof *words);
    }
    return (sk_groups){there, there + groups->count + 1, groups->count};
}

static sk_status post_member(shared_slice *s, sk_lane *member, uint32_t number, sk_groups groups,
                             sk_carver *reports) {
    uint32_t row = number % s->kernel.teams;
    sk_cuda_team team = {s->team.spare_blocks,
                         {s->own->team_zeros.data, 128, row * s->team.zeros.used},
                         {on_device(s, s->scratch_at), 128, row * s->team.scratch.used}};
    sk_cuda_call call = {
        .team = &team, .outcome = &s->outcomes[number], .args.run = sk_cuda_describe_run(member)};
    sk_cuda_run *run = &call.args.run;
    run->control = (sk_cuda_control *)on_device(s, s->controls_at) + number;
    run->interrupt = on_device(s, s->interrupt_at);
    run->raster = run->raster ? on_device(s, s->rasters_at) : NULL;
    s->rasters_at += raster_bytes(member);
    if (run->counts_to_clear)
        add_pieces(s, run->counts_to_clear, NULL, run->neurons);
    run->counts_to_clear = NULL;
    post_changes(s, member->network);

    sk_cuda_observation seen;
    sk_cuda_describe_observation(member, run, call.outcome, reports, &seen);
    if (member->slice.report.groups.count)
        seen.groups = groups;
    s->observer_blocks = (uint32_t)sk_max(s->observer_blocks, sk_cuda_assign_observers(&seen));
    memcpy(on_host(s, s->observations_at + number * s->observation_bytes), &seen, s->observation_bytes);

    SK_TRY(member->network->stepper->run(member, &call));
    s->kernel.shared_bytes = (uint32_t)sk_max(s->kernel.shared_bytes, call.kernel.shared_bytes);
    memcpy(on_host(s, s->args_at + number * s->args_bytes), &call.args, s->args_bytes);
    return SK_OK;
}

static sk_status post_members(shared_slice *s, sk_error *error) {
    sk_carver reports = {s->own->reports[s->lane->side].data, 128, 0};
    s->outcomes =
        memset(sk_carve(&reports, s->count * sizeof *s->outcomes), 0, s->count * sizeof *s->outcomes);
    memset(on_host(s, 0), 0, s->args_at);
    sk_groups groups = post_groups(s);
    uint32_t number = 0;
    EACH_MEMBER(member, s->lane)
    if (post_member(s, member, number++, groups, &reports) != SK_OK)
        return (*error = member->result->error).status;
    return SK_OK;
}

/* ---- Running ---- */

/* Reads of one host address queue up, so the teams look at a copy of the interrupt on the device. It is sent
 * more than once, since the first may come before the copy that clears it. */
static cudaError_t await(const shared_slice *s) {
    cudaStream_t beside = sk_cuda_lane_of(s->lane->second)->stream;
    uint64_t next_ns = 0;
    cudaError_t code;
    while ((code = cudaStreamQuery(s->own->stream)) == cudaErrorNotReady)
        if (sk_lane_interrupted(s->lane) && sk_now_ns() >= next_ns) {
            cudaMemcpyAsync(on_device(s, s->interrupt_at), s->lane->interrupt, sizeof(uint32_t),
                            cudaMemcpyHostToDevice, beside);
            next_ns = sk_now_ns() + RELAY_EVERY_NS;
        }
    return code == cudaSuccess && next_ns ? cudaStreamSynchronize(beside) : code;
}

static sk_status launch(const shared_slice *s, sk_error *error) {
    cudaStream_t stream = s->own->stream;
    cudaError_t code =
        cudaMemcpyAsync(on_device(s, 0), on_host(s, 0), s->copied_bytes, cudaMemcpyHostToDevice, stream);
    if (code == cudaSuccess && s->piece_count)
        code = sk_cuda_scatter(on_device(s, s->pieces_at), s->piece_count, stream);
    SK_TRY(sk_cuda_check(code, "a copy", error));
    SK_TRY(s->kernel.launch(&s->kernel, &(sk_cuda_teams){on_device(s, s->args_at), s->count}, stream, error));
    code = sk_cuda_observe_members(on_device(s, s->observations_at), s->observation_bytes, s->count,
                                   s->observer_blocks, stream);
    return sk_cuda_check(code == cudaSuccess ? await(s) : code, "a kernel", error);
}

sk_status sk_cuda_run_members(sk_lane *lane, sk_error *error) {
    shared_slice s = {.lane = lane, .own = sk_cuda_lane_of(lane)};
    EACH_MEMBER(member, lane)
    s.first = s.count++ ? s.first : member;
    if (!s.count)
        return SK_OK;
    SK_TRY(sk_cuda_select(lane->device, error));
    shorten_for_observers(&s);
    if (size_teams(&s) != SK_OK)
        return (*error = s.first->result->error).status;
    SK_TRY(make_room(&s, error));
    SK_TRY(post_members(&s, error));
    SK_TRY(launch(&s, error));
    const sk_cuda_outcome *outcome = s.outcomes;
    EACH_MEMBER(member, lane) {
        member->result->steps = outcome->steps;
        member->result->spike_count = outcome->spike_count;
        if (outcome->fault)
            member->network->stepper->explain_fault(member, outcome->fault);
        outcome++;
    }
    return SK_OK;
}
