// Sums of spike counts over groups of neurons, in integers, so that no order matters.
#pragma once

#include "kernels/cuda/warp.cuh"
#include "kernels/readout/report.h"

// Called by warp `warp` of `warps`. A thread sums a short group by itself, and the whole warp a long one.
template <typename CountOf>
__device__ void sum_groups(const sk_groups &groups, uint32_t warp, uint32_t warps, CountOf count_of,
                           uint64_t *sums) {
    constexpr uint32_t SHORT_GROUP = 4;
    uint32_t at_once = min((groups.count + warps - 1) / warps, 32U);
    for (uint32_t first = warp * at_once; first < groups.count; first += warps * at_once) {
        uint32_t group = first + place_in_warp();
        bool mine = place_in_warp() < at_once && group < groups.count;
        uint32_t begin = mine ? groups.offsets[group] : 0, end = mine ? groups.offsets[group + 1] : 0;
        bool is_long = end - begin > SHORT_GROUP;
        unsigned long long sum = 0;
        for (uint32_t k = begin; !is_long && k < end; k++)
            sum += count_of(groups.members[k]);
        for (uint32_t left = __ballot_sync(WHOLE_WARP, is_long); left; left &= left - 1) {
            uint32_t owner = __ffs(left) - 1;
            uint32_t from = __shfl_sync(WHOLE_WARP, begin, owner), to = __shfl_sync(WHOLE_WARP, end, owner);
            unsigned long long part = 0;
#pragma unroll 8
            for (uint32_t k = from + place_in_warp(); k < to; k += 32)
                part += count_of(groups.members[k]);
            part = butterfly_sum(part);
            sum = place_in_warp() == owner ? part : sum;
        }
        if (mine)
            sums[group] = sum;
    }
}
