// The marks that a block leaves for the timeline, by the card's global timer. Nothing else uses that timer.
#pragma once

#include "kernels/cuda/run.h"

__device__ __forceinline__ uint64_t device_time_ns() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Compiles to nothing unless `On`.
template <bool On> struct Timeline {
    uint32_t used = 0;

    __device__ void mark(const sk_cuda_run &run, sk_phase phase, uint32_t step) {
        if (!On || !run.marks || threadIdx.x != 0 || used == SK_CUDA_MARKS_PER_BLOCK)
            return;
        uint32_t sm;
        asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
        run.marks[blockIdx.x * SK_CUDA_MARKS_PER_BLOCK + used++] = {device_time_ns(), step, (uint16_t)sm,
                                                                    (uint16_t)phase};
    }
};
