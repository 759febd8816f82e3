// Sums and scans over a warp or a block. Every thread takes part.
#pragma once

#include <cstdint>

constexpr uint32_t WHOLE_WARP = 0xFFFFFFFFU;

__device__ __forceinline__ uint32_t place_in_warp() {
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
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

__device__ __forceinline__ uint32_t warp_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(WHOLE_WARP, value);
#else
    return butterfly_sum(value);
#endif
}

__device__ __forceinline__ uint32_t warp_or(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(WHOLE_WARP, value);
#else
    for (int distance = 16; distance > 0; distance /= 2)
        value |= __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
#endif
}

struct Scan {
    uint32_t before, total;
};

// Holds one __syncthreads. Another must pass before `warp_totals` is used again.
__device__ __forceinline__ Scan block_scan(uint32_t value, uint32_t (&warp_totals)[32]) {
    uint32_t through = value;
    if (__any_sync(WHOLE_WARP, value)) {
        for (int distance = 1; distance < 32; distance *= 2) {
            uint32_t earlier = __shfl_up_sync(WHOLE_WARP, through, distance);
            through += place_in_warp() >= distance ? earlier : 0;
        }
    }
    if (place_in_warp() == 31)
        warp_totals[warp_id()] = through;
    __syncthreads();
    uint32_t of_warp = place_in_warp() < blockDim.x / 32 ? warp_totals[place_in_warp()] : 0;
    return {warp_sum(place_in_warp() < warp_id() ? of_warp : 0) + through - value, warp_sum(of_warp)};
}
