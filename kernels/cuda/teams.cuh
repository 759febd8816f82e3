// Many networks in one launch. Each row of the grid is a team of blocks, which takes its members in turn and
// runs each as if it were the whole grid. Generated kernels include this too.
#pragma once

#include "kernels/cuda/run.h"

// For one thread of each block. Waits until the team has left its last member, and says whether there is time
// for this one, whose budget becomes what is left.
static __device__ __forceinline__ bool join_team(sk_cuda_run &run, uint64_t started) {
    constexpr uint32_t STOP = 1U << 31;
    uint64_t elapsed = clock64() - started;
    bool stops = blockIdx.x == 0 && ((run.budget_cycles && elapsed >= run.budget_cycles) ||
                                     *(const volatile uint32_t *)run.interrupt);
    if (elapsed < run.budget_cycles)
        run.budget_cycles -= elapsed;
    __threadfence();
    atomicAdd(&run.control->joined, stops ? STOP + 1 : 1U);
    uint32_t joined;
    while ((joined = *(const volatile uint32_t *)&run.control->joined) % STOP < gridDim.x)
        __threadfence_block();
    __threadfence();
    return joined < STOP;
}

// `args` is in shared memory. A member for which there is no time runs no steps.
template <typename Args, typename Run>
static __device__ __forceinline__ void run_members(const sk_cuda_teams &teams, Args &args, Run run) {
    const uint64_t started = clock64();
#pragma unroll 1
    for (uint32_t member = blockIdx.y; member < teams.count; member += gridDim.y) {
        const uint32_t *words =
            reinterpret_cast<const uint32_t *>(static_cast<const Args *>(teams.members) + member);
        __syncthreads();
        for (uint32_t k = threadIdx.x; k < sizeof args / sizeof *words; k += blockDim.x)
            reinterpret_cast<uint32_t *>(&args)[k] = words[k];
        __syncthreads();
        if (member != blockIdx.y && __syncthreads_or(threadIdx.x == 0 && !join_team(args.run, started)))
            return;
        run();
    }
}
