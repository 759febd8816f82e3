// A block's side of blocks.h. Generated kernels include it too, so it keeps to plain CUDA.
#pragma once

#include "kernels/cuda/blocks.h"

// Which slot a neuron gets varies from run to run, but nothing that it computes depends on its slot, and what
// is reported is sorted by neuron.
struct Workspace {
    static constexpr uint64_t LOOK_EVERY_CYCLES = 1 << 16;

    const sk_blocks &blocks;
    sk_block_shared &shared;

    __device__ __forceinline__ uint32_t first_slot() const {
        return shared.workspace * blocks.slots;
    }
    __device__ __forceinline__ uint32_t *slot_of() const {
        return blocks.slot_of + (uint64_t)shared.workspace * blocks.neurons;
    }
    __device__ __forceinline__ sk_row_record *rows() const {
        return blocks.rows + shared.workspace * SK_TIMETABLE_ROWS;
    }
    __device__ __forceinline__ sk_timetable *timetable() const {
        return reinterpret_cast<sk_timetable *>(blocks.timetables +
                                                (uint64_t)shared.workspace * SK_TIMETABLE_BYTES);
    }
    __device__ __forceinline__ const sk_turning_point *points() const {
        return SK_TIMETABLE_PART(sk_turning_point, timetable(), points_at);
    }

    // Gives the rows their records from this point on.
    __device__ __forceinline__ void turn(uint32_t point) const {
        const sk_row_update *updates = SK_TIMETABLE_PART(sk_row_update, timetable(), updates_at);
        for (uint32_t k = points()[point].first_update + threadIdx.x; k < points()[point + 1].first_update;
             k += blockDim.x)
            rows()[updates[k].row] = updates[k].record;
    }

    // Ends with the block synchronised.
    __device__ __forceinline__ void open(const sk_block_order &order) const {
        if (threadIdx.x == 0) {
            shared.workspace = order.workspace;
            shared.now =
                order.timetable ? sk_workspace{order.seed, 0, 0, 1} : blocks.workspaces[order.workspace];
            join_slice();
        }
        __syncthreads();
        if (!order.timetable)
            return;
        for (uint32_t k = threadIdx.x; k < order.timetable->bytes / sizeof(uint64_t); k += blockDim.x)
            reinterpret_cast<uint64_t *>(timetable())[k] =
                reinterpret_cast<const uint64_t *>(order.timetable)[k];
        __syncthreads();
        turn(0);
        __syncthreads();
    }

    // With this thread's spikes, and the rest as every thread has them. Ends with the block synchronised.
    __device__ __forceinline__ void note_progress(uint64_t spikes, uint32_t step, uint32_t next_point,
                                                  bool is_evicted) const {
        if (spikes)
            atomicAdd(&shared.now.spike_count, (unsigned long long)spikes);
        __syncthreads();
        if (threadIdx.x == 0) {
            shared.now.step = step;
            shared.now.next_point = next_point;
            shared.now.is_evicted = is_evicted;
        }
        __syncthreads();
    }

    __device__ __forceinline__ bool has_ended() const {
        return shared.now.is_evicted || shared.now.step == blocks.steps;
    }

    __device__ __forceinline__ void close(uint32_t used_slots) const {
        if (threadIdx.x != 0)
            return;
        blocks.workspaces[shared.workspace] = shared.now;
        blocks.workspaces[shared.workspace].used_slots = used_slots;
    }

    // Bit k of `fired` is a spike k steps after `step`.
    __device__ __forceinline__ void record(uint32_t slot, uint32_t step, uint32_t fired) const {
        uint32_t place = first_slot() + slot, count = __popc(fired);
        atomicAdd(&blocks.counts[place], count);
        if (!blocks.log)
            return;
        uint64_t *log = blocks.log + (uint64_t)shared.workspace * SK_BLOCK_LOG;
        for (uint32_t at = atomicAdd(&shared.now.logged, count); fired && at < SK_BLOCK_LOG;
             fired &= fired - 1)
            log[at++] = (uint64_t)(step + __ffs(fired) - 1) << SK_NEURON_BITS | blocks.neuron_of[place];
    }

    __device__ __forceinline__ void smooth(uint32_t slot, uint32_t fired, uint32_t steps) const {
        float rate = blocks.rates[first_slot() + slot];
        if (rate == 0 && !fired)
            return;
#pragma unroll 1
        for (uint32_t k = 0; k < steps; k++)
            rate = sk_smooth(blocks.smoothing, rate, fired >> k & 1);
        blocks.rates[first_slot() + slot] = rate;
    }

    // For one thread. If the block is preempted and resumes on another SM, the slice may end early.
    __device__ __forceinline__ bool time_is_up() const {
        const volatile sk_block_control *control = blocks.control;
        uint64_t elapsed = clock64() - shared.started;
        uint32_t period = (uint32_t)(elapsed / LOOK_EVERY_CYCLES);
        if (blocks.budget_cycles && elapsed >= blocks.budget_cycles)
            return true;
        if (period == shared.period)
            return false;
        shared.period = period;
        if (control->period < period && atomicMax(&blocks.control->period, period) < period &&
            *(const volatile uint32_t *)blocks.interrupt)
            atomicOr(&blocks.control->interrupted, 1U);
        return control->interrupted;
    }

  private:
    // Takes over the time that earlier blocks have used.
    __device__ __forceinline__ void join_slice() const {
        const volatile sk_block_control *control = blocks.control;
        uint64_t gone = (shared.period = control->period) * LOOK_EVERY_CYCLES;
        shared.started = clock64() - gone;
        shared.is_too_late =
            gone && (control->interrupted ||
                     (blocks.budget_cycles && gone + LOOK_EVERY_CYCLES >= blocks.budget_cycles));
    }
};
