/* Cutting neurons into tiles that take equally long. */
#ifndef SPIKED_KERNELS_CUDA_TICK_TILING_H
#define SPIKED_KERNELS_CUDA_TICK_TILING_H

#include "kernels/cuda/tick/kernel.h"
#include "kernels/graph/wiring.h"

/* 32 neurons, the least that a tile holds. */
typedef struct {
    uint64_t shared_work; /* which the block's threads divide */
    uint32_t in_edges;
    uint32_t most_in_edges; /* of one neuron, whose run one thread adds up alone */
} sk_tick_band;

/* `bands` is zeroed. */
void sk_tick_weigh_bands(const sk_wiring *wiring, const uint32_t *in_degrees, sk_tick_band *bands);

/* Fills in the neurons of at most `wanted` tiles, or of as few as the schedule allows, and returns how many.
 */
uint32_t sk_tick_cut_tiles(const sk_tick_band *bands, uint32_t neurons, sk_tick_schedule schedule,
                           uint32_t wanted, sk_tick_tile *tiles);

#endif
