#include "kernels/cuda/block_report.h"
#include "kernels/cuda/groups.cuh"
#include "kernels/cuda/sort.cuh"
#include "kernels/readout/product.h"

namespace {

constexpr uint32_t THREADS = 512;

struct Reporter {
    const sk_blocks &blocks;
    const sk_block_report &report;
    const uint32_t workspace;
    const sk_workspace now = blocks.workspaces[workspace];
    const size_t first_slot = (size_t)workspace * blocks.slots;
    uint32_t *const slot_of = blocks.slot_of + (size_t)workspace * blocks.neurons;

    // Lists the slots that fired, by ascending neuron.
    __device__ void sort_active(uint32_t &count) const {
        uint64_t *sorted = report.sorted + first_slot;
        for (uint32_t slot = threadIdx.x; slot < now.used_slots; slot += THREADS)
            if (uint32_t spikes = blocks.counts[first_slot + slot])
                sorted[atomicAdd(&count, 1)] = (uint64_t)blocks.neuron_of[first_slot + slot] << 32 | spikes;
        __syncthreads();
        block_sort(sorted, count);
    }

    __device__ void write_log(uint64_t *to) const {
        uint64_t *log = blocks.log + (size_t)workspace * SK_BLOCK_LOG;
        block_sort(log, now.logged);
        for (uint32_t k = threadIdx.x; k < now.logged; k += THREADS)
            to[k] = log[k];
    }

    __device__ void write_counts(uint64_t *to, uint32_t active) const {
        for (uint32_t k = threadIdx.x; k < active; k += THREADS) {
            uint64_t key = report.sorted[first_slot + k];
            to[k] = (uint64_t)(uint32_t)key << SK_NEURON_BITS | key >> 32;
        }
        auto count_of = [&](uint32_t neuron) {
            uint32_t known = slot_of[neuron];
            return known ? blocks.counts[first_slot + known - 1] : 0;
        };
        sum_groups(report.groups, warp_id(), THREADS / 32, count_of, to + active);
    }

    __device__ void write_readout(float *to) const {
        float *columns = report.columns + workspace * sk_block_column_count(&report);
        for (uint32_t k = threadIdx.x; k < report.readout_neuron_count; k += THREADS) {
            uint32_t known = slot_of[report.readout_neurons[k]];
            to[k] = columns[k] = known ? blocks.rates[first_slot + known - 1] : 0;
        }
        __syncthreads();
        for (uint32_t row = warp_id(); row < report.matrix.outputs; row += THREADS / 32) {
            float sum = butterfly_sum(sk_matrix_partial_sum(&report.matrix, columns, row, place_in_warp()));
            if (place_in_warp() == 0)
                to[report.readout_neuron_count + row] = sum + report.matrix.bias[row];
        }
    }

    __device__ sk_block_answer answer() const {
        __shared__ uint32_t active, outbox_at;
        const bool finished = now.step == blocks.steps;
        if (threadIdx.x == 0)
            active = 0;
        __syncthreads();
        if (finished && report.sorted)
            sort_active(active);
        uint32_t words = now.logged + (finished ? active + sk_block_closing_words(&report) : 0);
        if (threadIdx.x == 0)
            outbox_at = atomicAdd(&blocks.control->outbox_used, words);
        __syncthreads();
        if (words && outbox_at + words > report.outbox_words)
            return {SK_BLOCK_HELD_UP, true};
        uint64_t *to = report.outbox + outbox_at;
        if (now.logged)
            write_log(to);
        if (finished)
            write_counts(to + now.logged, active);
        if (finished && blocks.rates)
            write_readout(reinterpret_cast<float *>(to + now.logged + active + report.groups.count));
        if (threadIdx.x == 0)
            blocks.workspaces[workspace].logged = 0;
        return {finished ? SK_BLOCK_FINISHED : SK_BLOCK_RUNNING,
                now.step > 0,
                now.spike_count,
                outbox_at,
                now.logged,
                active};
    }

    __device__ void clear() const {
        __syncthreads();
        for (size_t place = first_slot + threadIdx.x; place < first_slot + now.used_slots; place += THREADS) {
            slot_of[blocks.neuron_of[place]] = blocks.counts[place] = 0;
            if (blocks.rates)
                blocks.rates[place] = 0;
        }
    }
};

__global__ void __launch_bounds__(THREADS)
    report_trials(const __grid_constant__ sk_blocks blocks, const __grid_constant__ sk_block_report report) {
    const Reporter reporter = {blocks, report, blocks.orders[blockIdx.x].workspace};
    sk_block_answer answer = reporter.now.is_evicted ? sk_block_answer{SK_BLOCK_EVICTED} : reporter.answer();
    if (answer.state == SK_BLOCK_FINISHED || answer.state == SK_BLOCK_EVICTED)
        reporter.clear();
    if (threadIdx.x == 0)
        report.answers[blockIdx.x] = answer;
}

} // namespace

cudaError_t sk_block_report_launch(const sk_blocks *blocks, const sk_block_report *report, uint32_t orders,
                                   cudaStream_t stream) {
    report_trials<<<orders, THREADS, 0, stream>>>(*blocks, *report);
    return cudaGetLastError();
}
