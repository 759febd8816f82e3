/* Sizes the exp_lif grid for a graph, and gathers what the kernel needs of a network. */
#include <stdlib.h>
#include <string.h>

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

static void lay_out(const layout *own, uint32_t neurons, sk_carver *zeros, sk_carver *scratch,
                    sk_lif_args *args) {
    uint32_t words = (uint32_t)sk_ceil_div(neurons, 32);
    for (sk_lif_arrivals *arrivals = args->arrivals; arrivals < args->arrivals + SK_COUNT_OF(args->arrivals);
         arrivals++) {
        arrivals->sums = sk_carve(zeros, sk_lif_sums_bytes(own->wide, neurons));
        arrivals->receiving = sk_carve(zeros, words * sizeof(uint32_t));
        arrivals->hubs_due = sk_carve(zeros, SK_LIF_HUBS * sizeof(uint32_t));
    }
    args->moving = sk_carve(scratch, words * sizeof(uint32_t));
}

static uint32_t neurons_for_each(uint32_t neurons, uint64_t blocks) {
    return (uint32_t)sk_round_up(sk_ceil_div(neurons, blocks), 32);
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
    built->block_neurons = neurons_for_each(neurons, blocks);
    built->blocks = (uint32_t)sk_ceil_div(neurons, built->block_neurons);
    SK_TRY(sk_lif_find_hubs(graph, built->block_neurons, &built->hubs, &built->hub_memory, error));
    sk_carver carver = {.alignment = 128};
    lay_out(built, neurons, &carver, &carver, &(sk_lif_args){0});
    return sk_buffer_create(device, graph->account, NULL, carver.used, &built->arrivals, error);
}

void sk_lif_describe_wiring(const sk_network *network, sk_lif_wiring *wiring) {
    const sk_graph *graph = network->graph;
    sk_cuda_describe_rows(graph->indptr.data, graph->wiring.edges, &wiring->rows);
    wiring->targets = graph->targets.data;
    wiring->weights = graph->weights.data;
    wiring->wide = ((const layout *)network->layout)->wide;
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

/* The hubs' edges are cut for the whole grid, so a team does without. */
static void fit_to_team(const layout *own, sk_cuda_team *team, sk_lif_args *args) {
    args->block_neurons = neurons_for_each(args->run.neurons, sk_min(team->spare_blocks, own->blocks));
    args->hubs.least_edges = UINT32_MAX;
    memset(args->hubs.neurons, 0xFF, sizeof args->hubs.neurons);
    lay_out(own, args->run.neurons, &team->zeros, &team->scratch, args);
}

static sk_status run(sk_lane *lane, void *given) {
    const sk_network *network = lane->network;
    const layout *own = network->layout;
    const sk_buffer *state = network->fields;
    sk_cuda_call *call = given;
    sk_lif_args *args = SK_CUDA_ARGS(call, sk_lif_args);
    memcpy(&args->model, &network->constants, sizeof args->model);
    sk_lif_describe_wiring(network, &args->wiring);
    args->hubs = own->hubs;
    args->cells.u = state[SK_LIF_U].data;
    args->cells.g = state[SK_LIF_G].data;
    args->cells.hold = state[SK_LIF_HOLD].data;
    args->cells.in_flight = state[SK_LIF_IN_FLIGHT].data;
    args->cells.stride = args->run.neurons;
    args->block_neurons = own->block_neurons;
    const sk_buffer *arrivals = network->own ? network->own : &own->arrivals;
    sk_carver carver = {.block = arrivals->data, .alignment = 128};
    if (call->team)
        fit_to_team(own, call->team, args);
    else
        lay_out(own, args->run.neurons, &carver, &carver, args);
    const sk_inputs *inputs = &network->inputs.host;
    for (uint32_t k = 0; k < inputs->count; k++)
        args->has_drives |= inputs->headers[k].kind == SK_DRIVE;
    for (uint32_t k = 0; k < inputs->table_count; k++)
        args->has_timed_events |= inputs->tables[k].event_count > 0;
    uint32_t most_threads = lane->leaves_room ? SK_LIF_OVERLAP_THREADS : SK_LIF_MOST_THREADS;
    uint32_t threads = (uint32_t)sk_max(sk_min(args->block_neurons, most_threads), FEWEST_THREADS);
    call->kernel = sk_lif_kernel(args, call->team,
                                 (uint32_t)sk_ceil_div(args->run.neurons, args->block_neurons), threads);
    return SK_OK;
}

const sk_stepper sk_cuda_exp_lif = {
    .layout = &(const sk_layout_kind){sizeof(layout), build, release_layout},
    .detach = detach,
    .run = run,
    .block_trials = &sk_lif_block_trials,
    .allow_overlap = allow_overlap,
};
