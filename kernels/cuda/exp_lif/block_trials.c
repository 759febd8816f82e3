#include "kernels/cuda/exp_lif/block_trials.h"

#include <stdlib.h>

#include "kernels/cuda/block_batch.h"

/* With more touched neurons than this for each trial, one at a time on the grid is quicker. */
#define SLOTS_PER_TRIAL 4096
#define MOST_SLOTS 32768

typedef struct {
    sk_block_batch batch;
    sk_lif_block_args args;
} block_trials;

/* Twice the neurons leaves room for the slots that races waste. */
static uint32_t count_slots(sk_block_batch *batch) {
    uint64_t worthwhile = sk_min((uint64_t)batch->workspace_count * SLOTS_PER_TRIAL, MOST_SLOTS);
    return (uint32_t)sk_round_up(sk_min(worthwhile, 2 * batch->blocks.neurons + 256), 32);
}

static void lay_out(sk_block_batch *batch, sk_carver *carver) {
    sk_lif_block_args *args = &((block_trials *)batch)->args;
    size_t slots = (size_t)batch->workspace_count * batch->blocks.slots;
    args->cells.u = sk_carve(carver, slots * sizeof(double));
    args->cells.g = sk_carve(carver, slots * sizeof(double));
    args->cells.hold = sk_carve(carver, slots * sizeof(uint32_t));
    args->cells.in_flight = sk_carve(carver, slots * args->model.flight_words * sizeof(uint32_t));
    args->cells.stride = (uint32_t)slots;
    args->input_steps = sk_carve(carver, slots * sizeof(sk_lif_input_steps));
    args->sums = sk_carve(carver, sk_lif_sums_bytes(args->wiring.wide, slots));
}

static bool starts_at_rest(sk_block_batch *batch, const sk_trial *trial, uint32_t workspace) {
    (void)batch, (void)workspace;
    return trial->first_count == 0;
}

static sk_status launch(sk_block_batch *batch, uint32_t orders, cudaStream_t stream, sk_error *error) {
    sk_lif_block_args *args = &((block_trials *)batch)->args;
    args->blocks = batch->blocks;
    bool has_drives_or_events = batch->input_kinds & (1 << SK_DRIVE | 1 << SK_EVENTS);
    return sk_cuda_check(sk_lif_block_launch(args, has_drives_or_events, orders, stream), "launching a batch",
                         error);
}

static void create(const sk_network *network, const sk_batch_spec *spec, void **created) {
    static const sk_block_model model = {count_slots, lay_out, starts_at_rest, launch, NULL};
    const sk_lif *constants = (const sk_lif *)&network->constants;
    block_trials *own;
    if (!sk_blocks_suit(spec) || spec->first_count || !sk_lif_rests(constants) ||
        !(own = malloc(sizeof *own)))
        return;
    *own = (block_trials){{.model = &model, .network = network, .spec = spec}, {.model = *constants}};
    sk_lif_describe_wiring(network, &own->args.wiring);
    uint32_t blocks_per_sm;
    if (sk_cuda_select(network->graph->device, &(sk_error){0}) == SK_OK &&
        sk_lif_block_prepare(own->args.wiring.wide, &blocks_per_sm) == cudaSuccess &&
        sk_block_batch_open(&own->batch, blocks_per_sm))
        *created = own;
    else
        sk_block_batch_destroy(own);
}

const sk_block_trials_ops sk_lif_block_trials = SK_BLOCK_TRIALS_OPS(create);
