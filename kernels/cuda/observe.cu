// One launch does all of a slice's watching and reporting, each task in its own range of blocks. The last
// block to leave multiplies small readouts and tells the host, so a closed loop costs two launches in all.
// Every float has one owner that takes the steps in order, so the bits do not depend on scheduling.
#include "kernels/cuda/groups.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/observe.h"
#include "kernels/cuda/run.cuh"
#include "kernels/cuda/spike_lists.cuh"
#include "kernels/model/lane.h"
#include "kernels/readout/product.h"

namespace {

constexpr uint32_t THREADS = SK_OBSERVER_THREADS, WARPS = THREADS / 32, COLUMNS_AT_ONCE = SK_OBSERVER_COLUMNS;

__host__ __device__ bool is_large(const sk_cuda_readout &readout) {
    return readout.host_outputs && sk_cuda_is_large(&readout.matrix);
}

// A bit for each of up to 32 steps from `first`, in which the neuron fired.
__device__ uint32_t spike_train(const sk_cuda_observation &seen, uint32_t neuron, uint32_t first,
                                uint32_t count) {
    const uint32_t *word = seen.raster + (size_t)first * seen.raster_words + neuron / 32;
    uint32_t train = 0;
#pragma unroll 16
    for (uint32_t k = 0; k < count; k++)
        train |= (word[(size_t)k * seen.raster_words] >> neuron % 32 & 1) << k;
    return train;
}

__device__ void learn(const sk_cuda_observation &seen, uint32_t steps, uint32_t edge) {
    const sk_cuda_learning &learning = seen.learning;
    sk_learning_edge ends = learning.ends[edge];
    sk_synapse synapse = {learning.traces[edge], learning.source_ages[edge], learning.target_ages[edge]};
    for (uint32_t first = 0; first < steps; first += 32) {
        uint32_t count = min(steps - first, 32U);
        uint32_t source_train = spike_train(seen, ends.source, first, count),
                 target_train = spike_train(seen, ends.target, first, count);
        for (uint32_t k = 0; k < count; k++)
            sk_stdp_step(&learning.rule, &synapse, source_train >> k & 1, target_train >> k & 1);
    }
    learning.traces[edge] = synapse.trace;
    learning.source_ages[edge] = synapse.source_age;
    learning.target_ages[edge] = synapse.target_age;
}

__device__ void list_active(const sk_cuda_observation &seen, uint32_t part) {
    static_assert(SK_PART_NEURONS == 8 * THREADS, "a thread makes a byte of the bitmap");
    __shared__ uint32_t warp_totals[32];
    __shared__ uint16_t listed[SK_PART_NEURONS];
    sk_active_part &to = seen.host_parts[part];
    uint32_t first = part * SK_PART_NEURONS, mine = threadIdx.x * 8, active = 0, width = 1;
    uint64_t bits = 0;
#pragma unroll
    for (uint32_t k = 0; k < 8; k++) {
        uint64_t count = first + mine + k < seen.neurons ? seen.counts[first + mine + k] : 0;
        active |= (count != 0) << k;
        bits |= count;
    }
    to.fired[threadIdx.x] = active;
    Scan scan = block_scan(__popc(active), warp_totals);
    for (uint32_t at = scan.before; active; active &= active - 1)
        listed[at++] = mine + __ffs(active) - 1;
    while (__syncthreads_or(sk_count_width(bits) > width))
        width *= 2;
    for (uint32_t k = threadIdx.x; k < scan.total; k += THREADS)
        sk_put_count(to.counts, width, k, seen.counts[first + listed[k]]);
    if (threadIdx.x == 0) {
        to.count = scan.total;
        to.width = width;
    }
}

// A few columns at once, so that their loads overlap.
__device__ void smooth(const sk_cuda_observation &seen, const sk_cuda_readout &readout, uint32_t steps,
                       uint32_t first_column, uint32_t stride) {
    uint32_t neurons[COLUMNS_AT_ONCE];
    float rates[COLUMNS_AT_ONCE];
#pragma unroll
    for (uint32_t k = 0; k < COLUMNS_AT_ONCE; k++) {
        uint32_t column =
            first_column + k * stride < readout.neuron_count ? first_column + k * stride : first_column;
        neurons[k] = __ldg(&readout.neurons[column]);
        rates[k] = readout.rates[column];
    }
    const uint32_t *row = seen.raster;
#pragma unroll 4
    for (uint32_t step = 0; step < steps; step++, row += seen.raster_words) {
#pragma unroll
        for (uint32_t k = 0; k < COLUMNS_AT_ONCE; k++)
            rates[k] = sk_smooth(readout.smoothing, rates[k], row[neurons[k] / 32] >> neurons[k] % 32 & 1);
    }
#pragma unroll
    for (uint32_t k = 0, column = first_column; k < COLUMNS_AT_ONCE; k++, column += stride) {
        if (column < readout.neuron_count)
            readout.rates[column] = rates[k];
        if (column < readout.neuron_count && readout.host_rates)
            readout.host_rates[column] = rates[k];
    }
}

__device__ void multiply(const sk_cuda_readout &readout, uint32_t warp, uint32_t warps, float *outputs) {
    for (uint32_t row = warp; row < readout.matrix.outputs; row += warps) {
        float sum =
            butterfly_sum(sk_matrix_partial_sum(&readout.matrix, readout.rates, row, place_in_warp()));
        if (place_in_warp() == 0)
            outputs[row] = sum + readout.matrix.bias[row];
    }
}

// True in the last block to call it, which then sees all that the others wrote.
__device__ bool is_last_block(sk_cuda_control *control, bool wrote_to_host) {
    __syncthreads();
    if (gridDim.x == 1)
        return true;
    bool last = false;
    if (threadIdx.x == 0) {
        wrote_to_host ? __threadfence_system() : __threadfence();
        last = atomicAdd(&control->blocks_done, 1) == gridDim.x - 1;
        if (last)
            __threadfence();
    }
    return __syncthreads_or(last);
}

__device__ void conclude(const sk_cuda_observation &seen, uint32_t steps) {
    for (uint32_t slot = 0; slot < seen.readout_count && steps == seen.steps; slot++) {
        const sk_cuda_readout &readout = seen.readouts[slot];
        if (is_large(readout)) {
#pragma unroll 16
            for (uint32_t row = threadIdx.x; row < readout.matrix.outputs; row += THREADS)
                readout.host_outputs[row] = __ldcg(&readout.staged_outputs[row]);
        } else if (readout.host_outputs) {
            multiply(readout, warp_id(), WARPS, readout.host_outputs);
        }
    }
    await_previous_kernel();
    if (steps == SK_CUDA_SKIPPED) {
        if (threadIdx.x == 0) {
            seen.control->gate = seen.control->blocks_done = seen.control->steps_done = 0;
            *(volatile uint32_t *)&seen.host_outcome->skipped = true;
        }
        return;
    }
    uint64_t spike_count = __ldcg(&seen.control->spike_count);
    bool try_again = seen.host_spikes && spike_count > seen.spike_room;
    for (uint32_t step = threadIdx.x; seen.per_step && !try_again && step < steps; step += THREADS) {
        seen.host_per_step[step] = seen.per_step[step];
        seen.per_step[step] = 0;
    }
    if (threadIdx.x == 0) {
        seen.host_outcome->spike_count = spike_count;
        seen.host_outcome->steps = steps;
    }
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    __threadfence_system();
    *(volatile uint32_t *)&seen.host_outcome->done = true;
    seen.control->barrier = seen.control->gate = seen.control->blocks_done = 0;
    if (!try_again)
        seen.control->spike_count = seen.control->steps_done = 0;
}

// Brings what a closed loop's readouts only read into L1, while the model's kernel still runs.
__device__ void warm_readouts(const sk_cuda_observation &seen) {
    __shared__ uint32_t sink;
    for (const sk_cuda_readout *readout = seen.readouts; readout < seen.readouts + seen.readout_count;
         readout++) {
        warm_cache(readout->neurons, readout->neuron_count * sizeof(uint32_t), sink);
        if (readout->host_outputs && !is_large(*readout))
            warm_cache(readout->matrix_data, readout->matrix_bytes, sink);
    }
}

// Returns whether it may have written to the host.
__device__ bool do_task(const sk_cuda_observation &seen, uint32_t task, uint32_t block, uint32_t blocks,
                        uint32_t steps) {
    uint32_t first = block * THREADS + threadIdx.x, stride = blocks * THREADS;
    switch (task) {
    case SK_LIST_SPIKES:
        if (seen.control->spike_count <= seen.spike_room)
            list_spikes(seen, steps, block, blocks);
        return true;
    case SK_LEARN:
        for (uint32_t edge = first; edge < seen.learning.count; edge += stride)
            learn(seen, steps, edge);
        return false;
    case SK_SUM_GROUPS:
        if (steps == seen.steps)
            sum_groups(
                seen.groups, first / 32, stride / 32, [&](uint32_t neuron) { return seen.counts[neuron]; },
                seen.host_group_counts);
        return true;
    case SK_LIST_ACTIVE:
        for (uint32_t part = block; steps == seen.steps && part * SK_PART_NEURONS < seen.neurons;
             part += blocks)
            list_active(seen, part);
        return true;
    case SK_COPY_SAMPLES:
        for (uint64_t k = first,
                      count = sk_samples_in(seen.first_step, steps, seen.probe_every) * seen.probe_count;
             k < count; k += stride)
            seen.host_samples[k] = seen.samples[k];
        return true;
    default:
        const sk_cuda_readout &readout = seen.readouts[task - SK_SMOOTH];
        for (uint32_t column = first; column < readout.neuron_count; column += COLUMNS_AT_ONCE * stride)
            smooth(seen, readout, steps, column, stride);
        return readout.host_rates;
    }
}

__device__ uint32_t find_task(const sk_cuda_observation &seen) {
    uint32_t task = 0;
    while (task < SK_OBSERVER_TASKS && blockIdx.x >= seen.task_ends[task])
        task++;
    return task;
}

__device__ __forceinline__ void take_part(const sk_cuda_observation &seen, uint32_t task) {
    uint32_t steps = load_coherent(&seen.control->steps_done), begin = task ? seen.task_ends[task - 1] : 0;
    bool wrote_to_host = task < SK_OBSERVER_TASKS && steps != SK_CUDA_SKIPPED &&
                         do_task(seen, task, blockIdx.x - begin, seen.task_ends[task] - begin, steps);
    if (!seen.large_rows && is_last_block(seen.control, wrote_to_host))
        conclude(seen, steps);
}

__global__ void __launch_bounds__(THREADS) observe(const __grid_constant__ sk_cuda_observation seen) {
    uint32_t task = find_task(seen);
    bool only_smooths =
        gridDim.x == 1 && task >= SK_SMOOTH && task < SK_OBSERVER_TASKS && !seen.large_rows && seen.steps;
    if (only_smooths) {
        warm_readouts(seen);
        await_announcement(seen.control);
    } else {
        await_previous_kernel();
    }
    take_part(seen, task);
}

__global__ void __launch_bounds__(THREADS) observe_members(const char *observations, size_t stride) {
    const auto &seen = *reinterpret_cast<const sk_cuda_observation *>(observations + blockIdx.y * stride);
    take_part(seen, find_task(seen));
}

__global__ void __launch_bounds__(THREADS, 4)
    multiply_large(const __grid_constant__ sk_cuda_observation seen) {
    await_previous_kernel();
    uint32_t steps = seen.control->steps_done;

    for (uint32_t slot = 0; slot < seen.readout_count && steps == seen.steps; slot++)
        if (is_large(seen.readouts[slot]))
            multiply(seen.readouts[slot], blockIdx.x * WARPS + warp_id(), gridDim.x * WARPS,
                     seen.readouts[slot].staged_outputs);
    if (is_last_block(seen.control, false))
        conclude(seen, steps);
}

__global__ void __launch_bounds__(THREADS)
    reward(const __grid_constant__ sk_cuda_learning learning, double strength) {
    uint32_t edge = blockIdx.x * THREADS + threadIdx.x;
    if (edge >= learning.count)
        return;
    float &gain = learning.gains[learning.ends[edge].gain];
    gain = sk_stdp_reward(&learning.rule, gain, learning.traces[edge], strength);
}

} // namespace

cudaError_t sk_cuda_load_observers(int *built_for) {
    cudaFuncAttributes attributes;
    for (void *kernel : {(void *)observe, (void *)observe_members, (void *)multiply_large, (void *)reward})
        if (cudaError_t code = cudaFuncGetAttributes(&attributes, kernel))
            return code;
    *built_for = attributes.ptxVersion;
    return cudaSuccess;
}

cudaError_t sk_cuda_observe(const sk_cuda_observation *seen, bool launch_early, cudaStream_t stream) {
    if (uint32_t blocks = max(seen->task_ends[SK_OBSERVER_TASKS - 1], (uint32_t)!seen->large_rows))
        if (cudaError_t code = launch_after(launch_early, observe, blocks, THREADS, stream, *seen))
            return code;
    return seen->large_rows ? launch_after(launch_early, multiply_large, sk_ceil_div(seen->large_rows, WARPS),
                                           THREADS, stream, *seen)
                            : cudaSuccess;
}

cudaError_t sk_cuda_observe_members(const void *observations, size_t stride, uint32_t count, uint32_t blocks,
                                    cudaStream_t stream) {
    observe_members<<<dim3(max(blocks, 1U), count), THREADS, 0, stream>>>(
        static_cast<const char *>(observations), stride);
    return cudaGetLastError();
}

cudaError_t sk_cuda_reward(const sk_cuda_learning *learning, double strength, cudaStream_t stream) {
    reward<<<sk_ceil_div(learning->count, THREADS), THREADS, 0, stream>>>(*learning, strength);
    return cudaGetLastError();
}
