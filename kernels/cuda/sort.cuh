// Sorts distinct keys within one block.
#pragma once

#include <cstdint>

// A bitonic network whose comparisons all point the same way, so missing keys can count as the greatest.
// The block has synchronised since the keys were written, and does so again before this returns.
__device__ inline void block_sort(uint64_t *keys, uint32_t count) {
    for (uint32_t size = 2; size / 2 < count; size *= 2) {
        for (uint32_t half = size / 2; half > 0; half /= 2) {
            uint32_t flip = half == size / 2 ? size - 1 : half;
            for (uint32_t pair = threadIdx.x;; pair += blockDim.x) {
                uint32_t low = 2 * pair - (pair & (half - 1)), high = low ^ flip;
                if (low >= count)
                    break;
                if (uint64_t first = keys[low]; high < count && first > keys[high]) {
                    keys[low] = keys[high];
                    keys[high] = first;
                }
            }
            __syncthreads();
        }
    }
}
