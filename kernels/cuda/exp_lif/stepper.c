/* Sizes the exp_lif grid for a graph, and gathers what the kernel needs of a network. */
#include <stdlib.h>

#include "kernels/cuda/exp_lif/kernel.h"
#include "kernels/cuda/lane.h"

#define FEWEST_THREADS 128 /* enough to share a row, and to spare one for the stopwatch */
#define NEURONS_WORTH_A_BLOCK 512

typedef struct {
    bool wide;
    uint32_t blocks, threads, block_neurons;
    sk_buffer notices[2],
        sums[2]; /* the mail, shared by the graph's networks, since one slice runs at a time */
} layout;

static void free_layout(void *own) {
    layout *built = own;
    for (int parity = 0; parity < 2; parity++) {
        sk_buffer_free(&built->notices[parity]);
        sk_buffer_free(&built->sums[parity]);
    }
    free(built);
}

/* A source fires at most once a step, so a neuron's sum is bounded by its incoming weights. */
static sk_status needs_wide_sums(const sk_wiring *wiring, bool *wide, sk_error *error) {
    uint32_t *bounds = calloc(wiring->neurons, sizeof *bounds);
    if (!bounds)
        return sk_fail_host_memory(error, "the graph's layout");
    for (uint32_t edge = 0; edge < wiring->edges && !*wide; edge++)
        *wide = (bounds[wiring->targets[edge]] += (uint32_t)abs(wiring->weights[edge])) > INT32_MAX;
    free(bounds);
    return SK_OK;
}

static sk_status build(sk_graph *graph, layout *built, sk_error *error) {
    sk_device *device = graph->device;
    uint32_t neurons = graph->wiring.neurons, blocks_per_sm;
    SK_TRY(needs_wide_sums(&graph->wiring, &built->wide, error));
    SK_TRY(sk_cuda_select(device, error));
    SK_TRY(sk_cuda_check(sk_lif_prepare(built->wide, &blocks_per_sm), "loading kernels", error));
    uint64_t room = sk_min(blocks_per_sm * sk_cuda_device_of(device)->sms, SK_CUDA_MAX_BLOCKS);
    uint64_t blocks = sk_min(room, sk_ceil_div(neurons, NEURONS_WORTH_A_BLOCK));
    built->block_neurons = (uint32_t)sk_round_up(sk_ceil_div(neurons, blocks), 32);
    built->blocks = (uint32_t)sk_ceil_div(neurons, built->block_neurons);
    uint64_t passes = sk_ceil_div(built->block_neurons, SK_LIF_MOST_THREADS);
    built->threads =
        (uint32_t)sk_max(sk_round_up(sk_ceil_div(built->block_neurons, passes), 32), FEWEST_THREADS);
    for (int parity = 0; parity < 2; parity++) {
        SK_TRY(sk_buffer_create(device, graph->account, NULL, neurons * sizeof(sk_lif_notice),
                                &built->notices[parity], error));
        SK_TRY(sk_buffer_create(device, graph->account, NULL, sk_lif_sums_bytes(built->wide, neurons),
                                &built->sums[parity], error));
    }
    return SK_OK;
}

static sk_status build_layout(sk_graph *graph, void **own, sk_error *error) {
    layout *built = calloc(1, sizeof *built);
    if (!built)
        return sk_fail_host_memory(error, "the graph's layout");
    sk_status status = build(graph, built, error);
    if (status == SK_OK)
        *own = built;
    else
        free_layout(built);
    return status;
}

sk_lif_wiring sk_lif_wiring_of(const sk_network *network) {
    const sk_graph *graph = network->graph;
    return (sk_lif_wiring){
        .rows = sk_cuda_rows_of(graph->indptr.data, graph->wiring.edges),
        .targets = graph->targets.data,
        .weights = graph->weights.data,
        .wide = ((const layout *)network->layout)->wide,
    };
}

static sk_status run(sk_lane *lane, void *common) {
    const sk_network *network = lane->network;
    const layout *own = network->layout;
    const sk_buffer *state = network->state;
    const sk_lif *model = (const sk_lif *)&network->constants;
    sk_lif_args args = {
        .run = *(const sk_cuda_run *)common,
        .model = *model,
        .wiring = sk_lif_wiring_of(network),
        .cells = {state[SK_LIF_U].data, state[SK_LIF_G].data, state[SK_LIF_HOLD].data,
                  state[SK_LIF_IN_FLIGHT].data, network->graph->wiring.neurons},
        .mail = {{own->notices[0].data, own->sums[0].data}, {own->notices[1].data, own->sums[1].data}},
        .block_neurons = own->block_neurons,
        .has_timed_events = network->plan.event_count > 0,
    };
    for (uint32_t k = 0; k < network->plan.inputs.source_count; k++)
        args.has_drives |= network->plan.inputs.sources[k].kind == SK_DRIVE;
    cudaError_t code = sk_lif_launch(&args, own->blocks, own->threads, sk_cuda_lane_of(lane)->stream);
    return sk_cuda_check(code, "launching the exp_lif kernel", &lane->result->error);
}

const sk_stepper sk_cuda_exp_lif = {
    .build_layout = build_layout,
    .free_layout = free_layout,
    .run = run,
    .crowd = &sk_lif_crowd,
};
