// A kernel's side of sk_cuda_run: finding a neuron's inputs and probe, and reporting progress.
#pragma once

#include "kernels/cuda/memory.cuh"
#include "kernels/cuda/run.h"
#include "kernels/cuda/warp.cuh"

// Called after the barrier that follows the last step. The raster is then complete, so a small observer can
// begin while the last inputs are still being added.
__device__ __forceinline__ void announce_steps(const sk_cuda_run &run, uint32_t steps) {
    if (blockIdx.x == 0 && threadIdx.x == blockDim.x - 1)
        asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(&run.control->steps_done), "r"(steps)
                     : "memory");
}

__device__ __forceinline__ void await_announcement(const sk_cuda_control *control) {
    if (threadIdx.x == 0) {
        while (!load_coherent(&control->steps_done))
            continue;
        __threadfence();
    }
    __syncthreads();
}

// Every thread calls it last, with the spikes of its own neurons.
__device__ __forceinline__ void report_spikes(const sk_cuda_run &run, uint32_t spike_count) {
    if (auto of_warp = butterfly_sum((unsigned long long)spike_count); of_warp && lane_id() == 0)
        post_add(&run.control->spike_count, of_warp);
}

// The neuron's column among the samples; probe_count if it has none.
__device__ inline uint32_t probe_of(const sk_cuda_run &run, uint32_t neuron) {
    uint32_t low = 0, high = run.probe_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (run.probes[middle] < neuron)
            low = middle + 1;
        else
            high = middle;
    }
    return low < run.probe_count && run.probes[low] == neuron ? low : run.probe_count;
}

// Records a probe's value after the slice's step `offset`, if that step is sampled.
__device__ inline void sample(const sk_cuda_run &run, uint32_t probe, uint32_t offset, double value) {
    if ((run.first_step + offset) % run.probe_every == 0)
        run.samples[offset / run.probe_every * run.probe_count + probe] = value;
}

// The neuron's row among the inputs, or NO_ROW.
constexpr uint32_t NO_ROW = UINT32_MAX;

__device__ __forceinline__ uint32_t input_row_of(sk_rank_word word, uint32_t neuron) {
    return sk_rank_has(word, neuron) ? sk_rank_of(word, neuron) : NO_ROW;
}

__device__ __forceinline__ uint32_t input_row_of(const sk_inputs &inputs, uint32_t neuron) {
    return input_row_of(inputs.index[neuron / 32], neuron);
}
