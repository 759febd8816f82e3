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

static sk_status run(sk_lane *lane, void *given) {
    const sk_network *network = lane->network;
    const sk_tick_layout *layout = network->layout;
    const sk_tick *model = (const sk_tick *)&network->constants;
    sk_cuda_call *call = given;
    sk_tick_args *args = SK_CUDA_ARGS(call, sk_tick_args);
    args->model = *model;
    args->model.noise =
        sk_tick_noise_now(model, args->run.neurons, network->inputs.given, network->inputs.host.count);
    sk_cuda_describe_rows(network->graph->indptr.data, network->graph->wiring.edges, &args->rows);
    args->tiles = layout->tiles.data;
    args->tile_count = layout->tile_count;
    args->in_ends = layout->in_ends.data;
    args->positions = layout->positions.data;
    args->weights = layout->weights.data;
    args->bits = call->team ? sk_carve(&call->team->zeros, layout->bits.bytes) : layout->bits.data;
    args->words = layout->words;
    args->addend_room = layout->addend_room;
    args->membrane = network->fields[SK_TICK_MEMBRANE].data;
    args->wait = network->fields[SK_TICK_REFRACTORY].data;
    args->baseline = network->fields[SK_TICK_BASELINE].data;
    args->has_gain = network->gains.index.data;
    args->gain_places = args->has_gain ? (const uint32_t *)(args->has_gain + layout->words) : NULL;
    args->gains = network->gains.values.data;
    call->kernel = sk_tick_kernel(args, layout->schedule, call->team, layout->blocks);
    return SK_OK;
}

const sk_stepper sk_cuda_tick = {
    .layout = &sk_tick_layout_kind,
    .index_gains = index_gains,
    .run = run,
};
