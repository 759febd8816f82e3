// Where a kernel that was launched ahead of its slice waits; see standby.h. Generated kernels include it too.
#pragma once

#include "kernels/cuda/run.h"

// Every thread of the grid calls it, before the kernel changes anything or reads what it is to fetch. False
// if the kernel is to end at once. Block 0 alone decides, so that all agree.
static __device__ __forceinline__ bool pass_gate(const sk_cuda_run &run) {
    if (!run.gate)
        return true;
    volatile sk_cuda_control *control = run.control;
    uint32_t gate = SK_GATE_OPEN;
    if (threadIdx.x == 0 && blockIdx.x == 0) {
        uint64_t started = clock64();
        do
            gate = *(const volatile uint32_t *)run.gate;
        while (gate == SK_GATE_SHUT && clock64() - started < run.gate_cycles);
        control->gate = gate = gate == SK_GATE_OPEN ? SK_GATE_OPEN : SK_GATE_CANCELLED;
        if (gate != SK_GATE_OPEN)
            control->steps_done = SK_CUDA_SKIPPED;
    } else if (threadIdx.x == 0) {
        while ((gate = control->gate) == SK_GATE_SHUT)
            __threadfence_block();
    }
    return !__syncthreads_or(gate != SK_GATE_OPEN);
}
