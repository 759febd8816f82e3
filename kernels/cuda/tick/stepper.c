/* Gathers what the tick kernel needs of a network. */
#include <stdlib.h>

#include "kernels/cuda/lane.h"

#include "kernels/cuda/tick/layout.h"

/* The index is the set of positions with gains, followed by each member's place among the gains. */
static sk_status index_gains(sk_network *network, const uint32_t *edges, size_t count, sk_buffer *index,
                             sk_error *error) {
    const sk_tick_layout *layout = network->layout;
    size_t bytes = layout->words * sizeof(sk_rank_word) + count * sizeof(uint32_t);
    sk_rank_word *has_gain = calloc(1, bytes);
    if (!has_gain)
        return sk_fail_host_memory(error, "gains");
    uint32_t *places = (uint32_t *)(has_gain + layout->words);
    for (size_t k = 0; k < count; k++) {
        uint32_t position = layout->host_positions[edges[k]];
        has_gain[position / 32].bits |= 1U << position % 32;
    }
    sk_rank_words(has_gain, layout->words);
    for (size_t k = 0; k < count; k++) {
        uint32_t position = layout->host_positions[edges[k]];
        places[sk_rank_of(has_gain[position / 32], position)] = (uint32_t)k;
    }
    sk_status status = sk_network_buffer(network, has_gain, bytes, index, error);
    free(has_gain);
    return status;
}

static sk_status run(sk_lane *lane, void *common) {
    const sk_network *network = lane->network;
    const sk_tick_layout *layout = network->layout;
    const sk_rank_word *has_gain = network->gains.index.data;
    const sk_tick *model = (const sk_tick *)&network->constants;
    sk_tick_args args = {
        .run = *(const sk_cuda_run *)common,
        .model = *model,
        .rows = sk_cuda_rows_of(network->graph->indptr.data, network->graph->wiring.edges),
        .tiles = layout->tiles.data,
        .tile_count = layout->tile_count,
        .in_ends = layout->in_ends.data,
        .positions = layout->positions.data,
        .weights = layout->weights.data,
        .bits = layout->bits.data,
        .words = layout->words,
        .addend_room = layout->addend_room,
        .membrane = network->fields[SK_TICK_MEMBRANE].data,
        .wait = network->fields[SK_TICK_REFRACTORY].data,
        .baseline = network->fields[SK_TICK_BASELINE].data,
        .has_gain = has_gain,
        .gain_places = has_gain ? (const uint32_t *)(has_gain + layout->words) : NULL,
        .gains = network->gains.values.data,
    };
    args.model.noise =
        sk_tick_noise_now(model, args.run.neurons, network->inputs.given, network->inputs.host.count);
    cudaError_t code = sk_tick_launch(&args, layout->schedule, layout->blocks, sk_cuda_lane_of(lane)->stream);
    return sk_cuda_check(code, "launching the tick kernel", &lane->result->error);
}

const sk_stepper sk_cuda_tick = {
    .layout = &sk_tick_layout_kind,
    .index_gains = index_gains,
    .run = run,
};
