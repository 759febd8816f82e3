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
    if (auto of_warp = butterfly_sum((unsigned long long)spike_count); of_warp && place_in_warp() == 0)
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

// Calls visit(step, amount) for a row's timed events in steps [first, end), in order.
template <typename Visit>
__device__ __forceinline__ void visit_events(const sk_input_table &table, uint32_t row, uint64_t first,
                                             uint64_t end, Visit visit) {
    if (!table.event_count || row == SK_NO_ROW)
        return;
    uint32_t last = table.event_start[row + 1];
    for (uint32_t k = sk_first_event(&table, table.event_start[row], last, first);
         k < last && table.event_steps[k] < end; k++)
        visit(table.event_steps[k], table.event_amounts[k]);
}

// The same for a neuron, a table at a time.
template <typename Visit>
__device__ __forceinline__ void visit_events(const sk_inputs &inputs, uint32_t neuron, uint64_t first,
                                             uint64_t end, Visit visit) {
#pragma unroll 1
    for (const sk_input_table *table = inputs.tables; table < inputs.tables + inputs.table_count; table++)
        visit_events(*table, sk_row_of(table->index, neuron), first, end, visit);
}
