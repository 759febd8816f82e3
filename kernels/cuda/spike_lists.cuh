// Turns rows of the raster into ascending lists of neurons. Position gives the order, so nothing is sorted.
#pragma once

#include "kernels/cuda/observe.h"
#include "kernels/cuda/warp.cuh"

// Spikes gather here first, because scattered writes to host memory would each cross the bus alone.
struct SpikeListShared {
    static constexpr uint32_t ROOM = 4096;
    uint32_t warp_totals[32];
    uint32_t neurons[ROOM];
};

__device__ inline void list_row(const uint32_t *row, uint32_t words, uint32_t *list,
                                SpikeListShared &shared) {
    uint32_t share = (words + blockDim.x - 1) / blockDim.x;
    uint32_t begin = min(threadIdx.x * share, words), end = min(begin + share, words), mine = 0;
#pragma unroll 8
    for (uint32_t word = begin; word < end; word++)
        mine += __popc(row[word]);
    Scan scan = block_scan(mine, shared.warp_totals);
    for (uint32_t base = 0; base < scan.total; base += shared.ROOM) {
        bool in_reach = scan.before < base + shared.ROOM && scan.before + mine > base;
        for (uint32_t word = begin, place = scan.before - base; in_reach && word < end; word++)
            for (uint32_t bits = row[word]; bits; bits &= bits - 1, place++)
                if (place < shared.ROOM)
                    shared.neurons[place] = word * 32 + __ffs(bits) - 1;
        __syncthreads();
        for (uint32_t k = threadIdx.x; k < min(scan.total - base, shared.ROOM); k += blockDim.x)
            list[base + k] = shared.neurons[k];
        __syncthreads();
    }
}

// Block `block` of `blocks` takes an even share of the steps.
__device__ inline void list_spikes(const sk_cuda_observation &seen, uint32_t steps, uint32_t block,
                                   uint32_t blocks) {
    __shared__ SpikeListShared shared;
    uint32_t share = (steps + blocks - 1) / blocks, begin = min(block * share, steps),
             end = min(begin + share, steps);
    uint32_t earlier = 0;
    for (uint32_t step = threadIdx.x; step < begin; step += blockDim.x)
        earlier += seen.per_step[step];
    uint32_t *list = seen.host_spikes + block_scan(earlier, shared.warp_totals).total;
    __syncthreads();
    for (uint32_t step = begin; step < end; step++) {
        if (seen.per_step[step])
            list_row(seen.raster + (size_t)step * seen.raster_words, seen.raster_words, list, shared);
        list += seen.per_step[step];
    }
}
