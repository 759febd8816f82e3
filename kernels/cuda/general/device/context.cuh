// What every part of a network's kernel knows: where the slice stands, and how to reach operands and inputs.
#pragma once

#include "kernels/cuda/general/device/common.cuh"

INLINE sk_gpu_shared &shared() {
    return *static_cast<sk_gpu_shared *>(shared_memory());
}

// The rest of what is the same throughout a block is in its shared memory, to spare registers.
struct Context {
    const sk_gpu_args &args;
    Moment now;
    uint32_t spikes;
    bool suspect; // this thread has put a value that is not finite into an exposed field

    __device__ __forceinline__ uint32_t clock(Moment at) const {
        return shared().first_clock + at.offset;
    }

    __device__ __forceinline__ uint64_t seed() const {
        return args.run.seed;
    }

    __device__ __forceinline__ uint64_t step(Moment at) const {
        return args.run.first_step + at.offset;
    }

    __device__ __forceinline__ Moment after(Moment at) const {
        return {at.offset + 1, at.row + 1 == args.delivery.rows ? 0 : at.row + 1};
    }

    __device__ __forceinline__ uint32_t *ring() const {
        return args.ring_is_shared
                   ? reinterpret_cast<uint32_t *>(&shared() + 1)
                   : args.delivery.rings + (uint64_t)blockIdx.x * (args.delivery.rows * args.delivery.width);
    }

    __device__ __forceinline__ uint32_t *cell(uint32_t row, uint32_t column) const {
        return ring() + (row * args.delivery.width + column);
    }
};

// Whether the ring is in shared memory and holds only 32-bit totals.
INLINE bool is_plain(const sk_gpu_args &args) {
    return args.ring_is_shared && !args.delivery.extras;
}

INLINE sk_gpu_warp &own_warp() {
    return shared().warps[threadIdx.x / SK_GPU_TILE];
}

INLINE sk_gpu_warp &kept_warp() {
    return kept_among(shared().warps);
}

INLINE uint64_t operand(const uint64_t *operands, uint32_t k) {
    return __ldg(operands + k);
}

// The block's tiles are numbered from 0.
INLINE uint32_t tile_number(uint32_t own_tile) {
    return own_tile * gridDim.x + blockIdx.x;
}

INLINE void mark(const Context &c, sk_phase phase) {
    if (c.args.run.marks && threadIdx.x == 0 && shared().marks_left)
        c.args.run.marks[(blockIdx.x + 1) * SK_CUDA_MARKS_PER_BLOCK - shared().marks_left--] =
            mark_now(phase, c.now.offset);
}

// Every block sees all that any wrote before it.
INLINE void wait_for_all(Context &c) {
    __syncthreads();
    if (gridDim.x == 1)
        return;
    if (threadIdx.x == 0) {
        uint32_t arrivals = shared().barriers += gridDim.x;
        __threadfence();
        atomicAdd(&c.args.run.control->barrier, 1ULL);
        while ((int32_t)((uint32_t)poll((const uint64_t *)&c.args.run.control->barrier) - arrivals) < 0)
            continue;
        __threadfence();
    }
    __syncthreads();
}

// The sum of a neuron's timed events in one step, and the slice's first step from then on that has any.
struct Timed {
    double sum;
    uint32_t next;
};

APART Timed find_timed(const sk_gpu_args &args, uint32_t neuron, uint32_t offset) {
    const sk_inputs &inputs = args.run.inputs;
    uint64_t step = args.run.first_step + offset, next = SK_NONE;
    double sum = 0;
    for (const sk_input_table *table = inputs.tables; table < inputs.tables + inputs.table_count; table++) {
        uint32_t row = table->event_count ? sk_row_of(table->index, neuron) : SK_NO_ROW;
        if (row == SK_NO_ROW)
            continue;
        uint32_t end = table->event_start[row + 1];
        uint32_t k = sk_first_event(table, table->event_start[row], end, step);
        if (k < end)
            next = sk_min(next, table->event_steps[k] - args.run.first_step);
#pragma unroll 1
        for (; k < end && table->event_steps[k] == step; k++)
            sum += table->event_amounts[k];
    }
    return {sum, (uint32_t)next};
}

INLINE double timed_input(const Context &c, uint32_t neuron, Moment at) {
    return c.args.has_timed_events ? find_timed(c.args, neuron, at.offset).sum : 0;
}
