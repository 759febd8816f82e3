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

constexpr uint32_t THREADS = 256, WARPS = THREADS / 32;
constexpr uint32_t MOST_BLOCKS_A_TASK = 512;
constexpr uint32_t COLUMNS_AT_ONCE = 4;
constexpr uint64_t SMALL_MATRIX = 32768; // weights that one block multiplies sooner than another launch could

enum Task {
    LIST_SPIKES,
    LEARN,
    SUM_GROUPS,
    LIST_ACTIVE,
    COPY_SAMPLES,
    SMOOTH,
    TASKS = SMOOTH + SK_MAX_READOUTS
};

struct BlockRanges {
    uint32_t end[TASKS]; // of each task's blocks
    bool concludes;
};

__host__ __device__ bool is_large(const sk_cuda_readout &readout) {
    return readout.host_outputs && (uint64_t)readout.matrix.outputs * readout.matrix.columns > SMALL_MATRIX;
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
    seen.control->barrier = seen.control->blocks_done = 0;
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
    case LIST_SPIKES:
        if (seen.control->spike_count <= seen.spike_room)
            list_spikes(seen, steps, block, blocks);
        return true;
    case LEARN:
        for (uint32_t edge = first; edge < seen.learning.count; edge += stride)
            learn(seen, steps, edge);
        return false;
    case SUM_GROUPS:
        if (steps == seen.steps)
            sum_groups(
                seen.groups, first / 32, stride / 32, [&](uint32_t neuron) { return seen.counts[neuron]; },
                seen.host_group_counts);
        return true;
    case LIST_ACTIVE:
        for (uint32_t part = block; steps == seen.steps && part * SK_PART_NEURONS < seen.neurons;
             part += blocks)
            list_active(seen, part);
        return true;
    case COPY_SAMPLES:
        for (uint64_t k = first,
                      count = sk_samples_in(seen.first_step, steps, seen.probe_every) * seen.probe_count;
             k < count; k += stride)
            seen.host_samples[k] = seen.samples[k];
        return true;
    default:
        const sk_cuda_readout &readout = seen.readouts[task - SMOOTH];
        for (uint32_t column = first; column < readout.neuron_count; column += COLUMNS_AT_ONCE * stride)
            smooth(seen, readout, steps, column, stride);
        return readout.host_rates;
    }
}

__global__ void __launch_bounds__(THREADS)
    observe(const __grid_constant__ sk_cuda_observation seen, const __grid_constant__ BlockRanges ranges) {
    uint32_t task = 0;
    while (task < TASKS && blockIdx.x >= ranges.end[task])
        task++;
    uint32_t begin = task ? ranges.end[task - 1] : 0;
    bool only_smooths = gridDim.x == 1 && task >= SMOOTH && task < TASKS && ranges.concludes && seen.steps;
    if (only_smooths) {
        warm_readouts(seen);
        await_announcement(seen.control);
    } else {
        await_previous_kernel();
    }
    uint32_t steps = load_coherent(&seen.control->steps_done);
    bool wrote_to_host =
        task < TASKS && do_task(seen, task, blockIdx.x - begin, ranges.end[task] - begin, steps);
    if (ranges.concludes && is_last_block(seen.control, wrote_to_host))
        conclude(seen, steps);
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

BlockRanges assign_blocks(const sk_cuda_observation &seen) {
    uint64_t threads[TASKS] = {};
    threads[LIST_SPIKES] = seen.host_spikes ? (uint64_t)seen.steps * THREADS : 0;
    threads[LEARN] = seen.steps ? seen.learning.count : 0;
    threads[SUM_GROUPS] = (uint64_t)seen.groups.count * 32;
    threads[LIST_ACTIVE] = seen.host_parts ? sk_ceil_div(seen.neurons, SK_PART_NEURONS) * THREADS : 0;
    threads[COPY_SAMPLES] = sk_ceil_div((uint64_t)seen.probe_count * seen.steps, 4 * seen.probe_every);
    for (uint32_t slot = 0; slot < seen.readout_count; slot++)
        threads[SMOOTH + slot] = seen.steps || seen.readouts[slot].host_rates
                                     ? sk_ceil_div(seen.readouts[slot].neuron_count, COLUMNS_AT_ONCE)
                                     : 0;
    BlockRanges ranges;
    for (uint32_t task = 0, blocks = 0; task < TASKS; task++)
        ranges.end[task] = blocks +=
            (uint32_t)sk_min(sk_ceil_div(threads[task], THREADS), MOST_BLOCKS_A_TASK);
    return ranges;
}

} // namespace

cudaError_t sk_cuda_load_observers(int *built_for) {
    cudaFuncAttributes attributes;
    for (void *kernel : {(void *)observe, (void *)multiply_large, (void *)reward})
        if (cudaError_t code = cudaFuncGetAttributes(&attributes, kernel))
            return code;
    *built_for = attributes.ptxVersion;
    return cudaSuccess;
}

cudaError_t sk_cuda_observe(const sk_cuda_observation *seen, bool launch_early, cudaStream_t stream) {
    uint32_t large_rows = 0;
    for (uint32_t slot = 0; slot < seen->readout_count; slot++)
        if (is_large(seen->readouts[slot]))
            large_rows = max(large_rows, seen->readouts[slot].matrix.outputs);
    BlockRanges ranges = assign_blocks(*seen);
    ranges.concludes = large_rows == 0;
    if (uint32_t blocks = max(ranges.end[TASKS - 1], (uint32_t)ranges.concludes))
        if (cudaError_t code = launch_after(launch_early, observe, blocks, THREADS, stream, *seen, ranges))
            return code;
    return large_rows ? launch_after(launch_early, multiply_large, sk_ceil_div(large_rows, WARPS), THREADS,
                                     stream, *seen)
                      : cudaSuccess;
}

cudaError_t sk_cuda_reward(const sk_cuda_learning *learning, double strength, cudaStream_t stream) {
    reward<<<sk_ceil_div(learning->count, THREADS), THREADS, 0, stream>>>(*learning, strength);
    return cudaGetLastError();
}
