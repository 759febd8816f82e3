/* Sizes the exp_lif grid for a graph, and gathers what the kernel needs of a network. */
#include <stdlib.h>

#include "kernels/base/carve.h"
#include "kernels/cuda/exp_lif/kernel.h"
#include "kernels/cuda/lane.h"

#define FEWEST_THREADS 128 /* enough to share a row, and to spare one for the stopwatch */
#define NEURONS_WORTH_A_BLOCK 512
#define MOST_NEURONS_TO_OVERLAP 2048 /* in a block; with more, two trials' state would overflow L2 */

typedef struct {
    bool wide, two_fit;
    uint32_t blocks, block_neurons;
    sk_lif_hubs hubs;
    sk_buffer hub_memory;
    sk_buffer arrivals; /* shared by the graph's networks, which take turns, except those that may overlap */
} layout;

static void release_layout(void *own) {
    sk_buffer_free(&((layout *)own)->hub_memory);
    sk_buffer_free(&((layout *)own)->arrivals);
}

/* While `base` is NULL it only measures. */
static size_t lay_out(const layout *own, uint32_t neurons, char *base, sk_lif_args *args) {
    sk_carver carver = {.block = base, .alignment = 128};
    uint32_t words = (uint32_t)sk_ceil_div(neurons, 32);
    for (sk_lif_arrivals *arrivals = args->arrivals; arrivals < args->arrivals + SK_COUNT_OF(args->arrivals);
         arrivals++) {
        arrivals->sums = sk_carve(&carver, sk_lif_sums_bytes(own->wide, neurons));
        arrivals->receiving = sk_carve(&carver, words * sizeof(uint32_t));
        arrivals->hubs_due = sk_carve(&carver, SK_LIF_HUBS * sizeof(uint32_t));
    }
    args->moving = sk_carve(&carver, words * sizeof(uint32_t));
    return carver.used;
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

static sk_status build(sk_graph *graph, void *own, sk_error *error) {
    layout *built = own;
    sk_device *device = graph->device;
    uint32_t neurons = graph->wiring.neurons;
    SK_TRY(needs_wide_sums(&graph->wiring, &built->wide, error));
    SK_TRY(sk_cuda_select(device, error));
    SK_TRY(sk_cuda_check(sk_lif_prepare(built->wide, &built->two_fit), "loading kernels", error));
    uint64_t room = sk_min(sk_cuda_device_of(device)->sms, SK_CUDA_MAX_BLOCKS);
    uint64_t blocks = sk_min(room, sk_ceil_div(neurons, NEURONS_WORTH_A_BLOCK));
    built->block_neurons = (uint32_t)sk_round_up(sk_ceil_div(neurons, blocks), 32);
    built->blocks = (uint32_t)sk_ceil_div(neurons, built->block_neurons);
    SK_TRY(sk_lif_find_hubs(graph, built->block_neurons, &built->hubs, &built->hub_memory, error));
    size_t bytes = lay_out(built, neurons, NULL, &(sk_lif_args){0});
    return sk_buffer_create(device, graph->account, NULL, bytes, &built->arrivals, error);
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

static bool allow_overlap(sk_network *network) {
    const layout *own = network->layout;
    if (!own->two_fit || own->block_neurons > MOST_NEURONS_TO_OVERLAP)
        return false;
    sk_buffer *arrivals = malloc(sizeof *arrivals);
    sk_error ignored;
    if (arrivals && sk_network_buffer(network, NULL, own->arrivals.bytes, arrivals, &ignored) == SK_OK)
        network->own = arrivals;
    else
        free(arrivals);
    return network->own != NULL;
}

static void detach(sk_network *network) {
    sk_buffer_free(network->own);
    free(network->own);
}

static sk_status run(sk_lane *lane, void *common) {
    const sk_network *network = lane->network;
    const layout *own = network->layout;
    const sk_buffer *state = network->fields;
    const sk_lif *model = (const sk_lif *)&network->constants;
    sk_lif_args args = {
        .run = *(const sk_cuda_run *)common,
        .model = *model,
        .wiring = sk_lif_wiring_of(network),
        .hubs = own->hubs,
        .cells = {state[SK_LIF_U].data, state[SK_LIF_G].data, state[SK_LIF_HOLD].data,
                  state[SK_LIF_IN_FLIGHT].data, network->graph->wiring.neurons},
        .block_neurons = own->block_neurons,
    };
    const sk_buffer *arrivals = network->own ? network->own : &own->arrivals;
    lay_out(own, args.cells.stride, arrivals->data, &args);
    const sk_inputs *inputs = &network->inputs.host;
    for (uint32_t k = 0; k < inputs->count; k++)
        args.has_drives |= inputs->headers[k].kind == SK_DRIVE;
    for (uint32_t k = 0; k < inputs->table_count; k++)
        args.has_timed_events |= inputs->tables[k].event_count > 0;
    uint32_t most_threads = lane->leaves_room ? SK_LIF_OVERLAP_THREADS : SK_LIF_MOST_THREADS;
    uint32_t threads = (uint32_t)sk_max(sk_min(own->block_neurons, most_threads), FEWEST_THREADS);
    cudaError_t code = sk_lif_launch(&args, own->blocks, threads, sk_cuda_lane_of(lane)->stream);
    return sk_cuda_check(code, "launching the exp_lif kernel", &lane->result->error);
}

const sk_stepper sk_cuda_exp_lif = {
    .layout = &(const sk_layout_kind){sizeof(layout), build, release_layout},
    .detach = detach,
    .run = run,
    .block_trials = &sk_lif_block_trials,
    .allow_overlap = allow_overlap,
};
