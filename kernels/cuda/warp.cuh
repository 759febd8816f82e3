// Sums and scans over a warp or a block. Every thread takes part.
#pragma once

#include <cstdint>

constexpr uint32_t ALL_LANES = 0xFFFFFFFFU;

__device__ __forceinline__ uint32_t lane_id() {
    return threadIdx.x % 32;
}

__device__ __forceinline__ uint32_t warp_id() {
    return threadIdx.x / 32;
}

__device__ __forceinline__ uint32_t low_bits(uint32_t count) {
    return (1U << count) - 1;
}

template <typename Value> __device__ __forceinline__ Value butterfly_sum(Value value) {
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

__device__ __forceinline__ uint32_t warp_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, value);
#else
    return butterfly_sum(value);
#endif
}

__device__ __forceinline__ uint32_t warp_or(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(ALL_LANES, value);
#else
    for (int distance = 16; distance > 0; distance /= 2)
        value |= __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
#endif
}

struct Scan {
    uint32_t before, total;
};

// Holds one __syncthreads. Another must pass before `warp_totals` is used again.
__device__ __forceinline__ Scan block_scan(uint32_t value, uint32_t (&warp_totals)[32]) {
    uint32_t through = value;
    if (__any_sync(ALL_LANES, value)) {
        for (int distance = 1; distance < 32; distance *= 2) {
            uint32_t earlier = __shfl_up_sync(ALL_LANES, through, distance);
            through += lane_id() >= distance ? earlier : 0;
        }
    }
    if (lane_id() == 31)
        warp_totals[warp_id()] = through;
    __syncthreads();
    uint32_t of_warp = lane_id() < blockDim.x / 32 ? warp_totals[lane_id()] : 0;
    return {warp_sum(lane_id() < warp_id() ? of_warp : 0) + through - value, warp_sum(of_warp)};
}
