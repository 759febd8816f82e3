// A block trial's slots, and the delivery of its events into their cells of the ring.
#pragma once

#include "kernels/cuda/general/device/trial_neurons.cuh"
#include "kernels/model/general/unit.h"

INLINE void fill_slot(const Context &c, uint32_t slot, uint32_t neuron, uint32_t position, uint32_t row) {
    c.args.blocks.neuron_of[c.workspace().first_slot() + slot] = neuron;
    c.slot(slot).position = position;
    c.slot(slot).row = row;
    c.slot(slot).has_run = false;
}

// In a sparse population; SK_NONE if it is full. Two threads may both take one for a neuron at rest. The
// loser's stays at rest, unused.
INLINE uint32_t take_slot(Context &c, uint32_t number, uint32_t position, uint32_t row) {
    const sk_trial_population &population = shared().populations[number];
    uint32_t used = atomicAdd(&shared().progress.used[number], 1U), slot = population.first_slot + used;
    if (used >= population.room) {
        c.evicts = true;
        return SK_NONE;
    }
    uint32_t neuron = neuron_at(population.given, position);
    fill_slot(c, slot, neuron, position, row);
    uint32_t known = atomicCAS(c.workspace().slot_of() + neuron, 0U, slot + 1);
    return known ? known - 1 : slot;
}

INLINE bool flags_arrivals(const Context &c, const sk_trial_population &population) {
    return population.is_sparse && c.args.rows <= SK_TRIAL_FLAGGED_ROWS;
}

// Narrows these bits to the span's steps that have input. Its loads overlap, and leave the cells in L1 for
// the steps.
INLINE uint32_t find_arrivals(const Context &c, const sk_trial_population &population, uint32_t slot,
                              uint32_t possible, Moment from, uint32_t steps) {
    if (c.ring_is_shared())
        return possible;
    uint32_t found = 0, cell = population.first_cell + (slot - population.first_slot);
#pragma unroll 1
    for (uint32_t sum = 0; possible && sum < population.sum_count; sum++, cell += population.room) {
        Moment at = from;
#pragma unroll 1
        for (uint32_t done = 0; done < steps; done += 10) {
            unsigned long long totals[10];
#pragma unroll
            for (uint32_t k = 0; k < 10; k++, at = c.after(at))
                totals[k] = done + k < steps && possible >> at.offset % 32 & 1
                                ? in_memory(shared().ring + (at.row * c.args.width + cell))
                                : 0;
#pragma unroll
            for (uint32_t k = 0; k < 10; k++)
                found |= (uint32_t)(totals[k] != 0) << (from.offset + done + k) % 32;
        }
    }
    return found;
}

struct Arrival {
    sk_trial_record record;
    uint32_t slot; // plus 1, or 0 if the target has none
};

template <bool Shared> INLINE void look_up(const Context &c, Arrival &arrival) {
    sk_trial_record &record = arrival.record;
    if (record.varies)
        record.value.real = __ldg(c.amounts() + (uint32_t)record.value.integer);
    if (Shared)
        return;
    const sk_trial_population &population = shared().populations[shared().sums[record.sum].population];
    arrival.slot = population.first_slot + record.target + 1;
    if (population.is_sparse)
        arrival.slot = in_memory(c.workspace().slot_of() + neuron_at(population.given, record.target));
}

INLINE uint32_t row_after(const Context &c, Moment from, uint32_t wait) {
    uint32_t row = from.row + wait;
    row -= row >= c.args.rows ? c.args.rows : 0;
    return RARELY(row >= c.args.rows) ? row % c.args.rows : row;
}

INLINE void arrive_in_shared(const Context &c, const sk_trial_record &record, Moment from, uint32_t steps) {
    const uint32_t units = __double2int_rn(record.value.real * shared().progress.per_units[record.sum]);
    uint32_t *cells = shared_ring() + (shared().sums[record.sum].first_cell + record.target);
#pragma unroll 1
    do
        atomicAdd(cells + row_after(c, from, __ffs(steps) - 1 + record.age) * c.args.width, units);
    while (RARELY(steps &= steps - 1));
}

INLINE void arrive(Context &c, const Arrival &arrival, Moment from, uint32_t steps) {
    const sk_trial_record &record = arrival.record;
    const sk_trial_sum &sum = shared().sums[record.sum];
    int64_t units = __double2ll_rn(record.value.real * shared().progress.per_units[record.sum]);
    uint32_t slot =
        arrival.slot || !units ? arrival.slot - 1 : take_slot(c, sum.population, record.target, SK_NO_ROW);
#pragma unroll 1
    for (; steps && slot != SK_NONE; steps &= steps - 1) {
        uint32_t wait = __ffs(steps) - 1 + record.age, row = row_after(c, from, wait);
        atomicAdd(&in_memory(shared().ring + (row * c.args.width + sum.column + slot)),
                  (unsigned long long)units);
        if (flags_arrivals(c, shared().populations[sum.population]))
            atomicOr(&c.slot(slot).arrivals, 1U << (from.offset + wait) % 32);
    }
}

// Several records are loaded before the first is used, since the time goes in waiting for them.
template <bool Shared> INLINE void deliver(Context &c, Moment from) {
    constexpr uint32_t AT_ONCE = SK_TRIAL_PIECE / SK_GPU_TILE;
#pragma unroll 1
    for (uint32_t k = threadIdx.x / SK_GPU_TILE; k < shared().queued[c.parity];
         k += blockDim.x / SK_GPU_TILE) {
        const sk_trial_piece piece = in_memory(c.pieces() + k);
        const uint32_t first = piece.first + threadIdx.x % SK_GPU_TILE;
        Arrival arrivals[AT_ONCE];
#pragma unroll
        for (uint32_t a = 0; a < AT_ONCE; a++) // a load under a condition would keep its registers for good
            arrivals[a].record = load_wide(c.args.records + min(first + a * SK_GPU_TILE, piece.end - 1));
#pragma unroll
        for (uint32_t a = 0; a < AT_ONCE; a++)
            look_up<Shared>(c, arrivals[a]);
#pragma unroll
        for (uint32_t a = 0; a < AT_ONCE; a++)
            if (first + a * SK_GPU_TILE < piece.end)
                Shared ? arrive_in_shared(c, arrivals[a].record, from, piece.steps)
                       : arrive(c, arrivals[a], from, piece.steps);
    }
}

// Between slices the ring is in memory, where it stays zero while the block has it.
INLINE void move_ring(const Context &c, bool inward, bool is_empty) {
    for (uint32_t k = threadIdx.x; c.ring_is_shared() && k < c.args.rows * c.args.width; k += blockDim.x)
        if (inward)
            shared_ring()[k] = is_empty ? 0 : (uint32_t)take(shared().ring[k]);
        else if (!is_empty)
            shared().ring[k] = (int64_t)(int32_t)shared_ring()[k];
}

// The whole block calls it. The unit follows from the trial's own amounts, as it would in a network.
INLINE void choose_unit(Context &c, uint32_t number) {
    const sk_trial_sum &sum = shared().sums[number];
    unsigned long long largest = sk_bits_f64(sum.largest),
                       smallest = largest ? ~sk_bits_f64(sum.smallest) : 0;
    if (threadIdx.x == 0)
        shared().largest = shared().smallest = 0;
    __syncthreads();
    for (uint32_t k = sum.first_place + threadIdx.x; k < sum.end_place; k += blockDim.x)
        if (unsigned long long size = sk_bits_f64(c.amounts()[k]) << 1 >> 1) {
            largest = sk_max(largest, size);
            smallest = sk_max(smallest, ~size);
        }
    atomicMax(&shared().largest, largest);
    atomicMax(&shared().smallest, smallest);
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    double most = sk_from_bits_f64(shared().largest);
    c.evicts |= !(most <= SK_MAX_AMOUNT);
    int32_t unit = sk_unit_of_sum(most, sk_from_bits_f64(~shared().smallest), sum.in_degree, sum.may_narrow);
    shared().progress.has_wide_sum |= !sk_sum_is_narrow(most, sum.in_degree, unit);
    shared().progress.units[number] = sk_two_to_the(unit);
    shared().progress.per_units[number] = sk_two_to_the(-unit);
}

// Leaves the ring and the slots as the next trial expects them.
INLINE void clear_trial(const Context &c) {
    for (uint32_t number = 0; number < c.args.population_count; number++) {
        const sk_trial_population &population = shared().populations[number];
        for (uint32_t k = threadIdx.x; k < min(shared().progress.used[number], population.room);
             k += blockDim.x) {
            c.slot(population.first_slot + k).arrivals = 0;
            for (uint32_t sum = 0; !c.ring_is_shared() && sum < population.sum_count; sum++)
                for (uint32_t row = 0; row < c.args.rows; row++)
                    shared().ring[row * c.args.width + population.first_cell + sum * population.room + k] = 0;
        }
    }
    if (threadIdx.x == 0)
        c.args.unfit[shared().block.workspace] = 0;
}
