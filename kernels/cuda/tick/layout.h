/* A graph's transpose, cut into tiles. */
#ifndef SPIKED_KERNELS_CUDA_TICK_LAYOUT_H
#define SPIKED_KERNELS_CUDA_TICK_LAYOUT_H

#include "kernels/cuda/tick/kernel.h"
#include "kernels/graph/graph.h"

typedef struct {
    uint32_t blocks, tile_count, words, addend_room;
    sk_tick_schedule schedule;
    uint32_t *host_positions; /* by edge, for indexing gains */
    sk_buffer tiles, in_ends, positions, weights;
    sk_buffer bits; /* shared by the graph's networks, since one slice runs at a time */
} sk_tick_layout;

extern const sk_layout_kind sk_tick_layout_kind;

#endif
