// Noise. Every block draws all of a step's kicks while it waits at the barrier, and keeps its own.
#pragma once

#include "kernels/cuda/tick/kernel.h"

// Neurons [first, first + count).
struct NeuronRange {
    uint32_t first, count;
};

// Calls hit(offset) for each of the step's kicks that falls in the range. The block's last threads go
// first, as they have least else to do.
template <typename Hit>
__device__ __forceinline__ void draw_kicks(const sk_tick_args &args, uint32_t step, NeuronRange range,
                                           Hit hit) {
    uint32_t kicks = args.model.noise.kicks;
    for (uint32_t first = 4 * (blockDim.x - 1 - threadIdx.x); first < kicks; first += 4 * blockDim.x) {
        sk_philox_block block =
            sk_philox(args.run.seed, SK_STREAM_NOISE, args.run.first_step + step, first / 4);
#pragma unroll
        for (uint32_t k = 0; k < 4; k++)
            if (uint32_t offset = sk_below(block.word[k], args.model.noise.among) - range.first;
                first + k < kicks && offset < range.count)
                hit(offset);
    }
}

__device__ __forceinline__ void count_kicks(const sk_tick_args &args, uint32_t step, NeuronRange tile,
                                            uint32_t *counts) {
    draw_kicks(args, step, tile, [&](uint32_t offset) { atomicAdd(&counts[offset], 1); });
}

// In shared memory: a tiled block's kicks, until their tile's turn. If they overflow, each tile draws again.
template <uint32_t Capacity> struct KickList {
    uint32_t lengths[2]; // for odd and even steps, so that one is cleared while the other fills
    uint32_t neurons[Capacity];

    __device__ __forceinline__ void draw(const sk_tick_args &args, uint32_t step, NeuronRange own) {
        if (threadIdx.x == 0)
            lengths[(step + 1) % 2] = 0;
        draw_kicks(args, step, own, [&](uint32_t offset) {
            if (uint32_t place = atomicAdd(&lengths[step % 2], 1); place < Capacity)
                neurons[place] = own.first + offset;
        });
    }

    __device__ __forceinline__ void count(const sk_tick_args &args, uint32_t step, NeuronRange tile,
                                          uint32_t *counts) const {
        uint32_t length = lengths[step % 2];
        if (length > Capacity)
            return count_kicks(args, step, tile, counts);
        for (uint32_t k = threadIdx.x; k < length; k += blockDim.x)
            if (uint32_t offset = neurons[k] - tile.first; offset < tile.count)
                atomicAdd(&counts[offset], 1);
    }
};
