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
    return SK_TRIAL_IS_SPARSE && population.is_sparse && c.args.rows <= SK_TRIAL_FLAGGED_ROWS;
}

INLINE uint32_t rotate_right(uint32_t bits, uint32_t by) {
    return bits >> by | bits << (32 - by) % 32;
}

// For fewer steps than the ring has rows.
INLINE uint32_t row_after(const Context &c, uint32_t row, uint32_t steps) {
    return min(row + steps, row + steps - c.args.rows);
}

// Narrows these bits to the span's steps that have input. Its loads overlap, and leave the cells in L1 for
// the steps.
INLINE uint32_t find_arrivals(const Context &c, const sk_trial_population &population, uint32_t slot,
                              uint32_t possible, Moment from, uint32_t steps) {
    constexpr uint32_t AT_ONCE = SK_TRIAL_IS_SPARSE ? 5 : 10;
    if (c.ring_is_shared())
        return possible;
    const uint32_t turn = from.offset % 32;
    uint32_t found = 0, cell = population.first_cell + (slot - population.first_slot);
    possible = rotate_right(possible, turn) & ~0U >> (32 - min(steps, c.args.rows));
#pragma unroll 1
    for (uint32_t sum = 0; possible && sum < population.sum_count; sum++, cell += population.room) {
#pragma unroll 1
        for (uint32_t left = possible; left;) {
            unsigned long long totals[AT_ONCE];
            uint32_t bits[AT_ONCE];
#pragma unroll
            for (uint32_t k = 0; k < AT_ONCE; k++) {
                bits[k] = left & (0 - left);
                const uint32_t row = row_after(c, from.row, __ffs(left) - 1);
                totals[k] = left ? in_memory(shared().ring + (row * c.args.width + cell)) : 0;
                left ^= bits[k];
            }
#pragma unroll
            for (uint32_t k = 0; k < AT_ONCE; k++)
                found |= totals[k] ? bits[k] : 0;
        }
    }
    return rotate_right(found, (32 - turn) % 32);
}

constexpr uint32_t RECORDS_AT_ONCE = SK_TRIAL_PIECE / SK_GPU_TILE;

// A thread's share of a piece. Those past the piece's end repeat its last record, and add nothing.
struct Arrivals {
    sk_trial_record records[RECORDS_AT_ONCE];
    uint32_t count;
};

// Several records are loaded before the first is used, since the time goes in waiting for them.
INLINE Arrivals load_arrivals(const Context &c, const sk_trial_piece &piece) {
    const uint32_t first = piece.first + threadIdx.x % SK_GPU_TILE;
    Arrivals own;
    own.count = (piece.end + SK_GPU_TILE - 1 - first) / SK_GPU_TILE;
#pragma unroll
    for (uint32_t a = 0; a < RECORDS_AT_ONCE;
         a++) // a load under a condition would keep its registers for good
        own.records[a] = load_wide(c.args.records + min(first + a * SK_GPU_TILE, piece.end - 1));
    if (RARELY(c.args.amount_count)) {
        const double *amounts = c.amounts();
#pragma unroll
        for (sk_trial_record &record : own.records)
            if (record.varies)
                record.value.real = __ldg(amounts + (uint32_t)record.value.integer);
    }
    return own;
}

INLINE double units_of(const sk_trial_record &record) {
    return record.value.real * shared().progress.per_units[record.sum];
}

// Calls add(step, row) for each step of the window in which the sender sent.
template <typename Add> INLINE void each_step(const Context &c, Moment from, uint32_t steps, Add add) {
#pragma unroll 1
    for (; steps; steps &= steps - 1) {
        uint32_t later = __ffs(steps) - 1, row = from.row + later;
#pragma unroll 1
        while (row >= c.args.rows)
            row -= c.args.rows;
        add(from.offset + later, row);
    }
}

INLINE void arrive_in_shared(const Context &c, const Arrivals &own, Moment from, uint32_t steps) {
    uint32_t units[RECORDS_AT_ONCE], cells[RECORDS_AT_ONCE];
#pragma unroll
    for (uint32_t a = 0; a < RECORDS_AT_ONCE; a++) {
        units[a] = __double2int_rn(units_of(own.records[a]));
        cells[a] = shared().sums[own.records[a].sum].first_cell + own.records[a].target;
    }
    each_step(c, from, steps, [&](uint32_t, uint32_t row) {
#pragma unroll
        for (uint32_t a = 0; a < RECORDS_AT_ONCE; a++)
            if (a < own.count)
                atomicAdd(shared_ring() + (row_after(c, row, own.records[a].age) * c.args.width + cells[a]),
                          units[a]);
    });
}

// Plus 1, or 0 if the target has none.
INLINE uint32_t find_slot(const Context &c, const sk_trial_record &record) {
    const sk_trial_population &population = shared().populations[shared().sums[record.sum].population];
    return SK_TRIAL_IS_SPARSE && population.is_sparse
               ? in_memory(c.workspace().slot_of() + neuron_at(population.given, record.target))
               : population.first_slot + record.target + 1;
}

INLINE void arrive_in_memory(Context &c, const Arrivals &own, Moment from, uint32_t steps) {
    uint32_t known[RECORDS_AT_ONCE];
#pragma unroll
    for (uint32_t a = 0; a < RECORDS_AT_ONCE; a++)
        known[a] = find_slot(c, own.records[a]);
#pragma unroll
    for (uint32_t a = 0; a < RECORDS_AT_ONCE; a++) {
        const sk_trial_record &record = own.records[a];
        const sk_trial_sum &sum = shared().sums[record.sum];
        const int64_t units = a < own.count ? __double2ll_rn(units_of(record)) : 0;
        if (!units)
            continue;
        const uint32_t slot = known[a] || !SK_TRIAL_IS_SPARSE
                                  ? known[a] - 1
                                  : take_slot(c, sum.population, record.target, SK_NO_ROW);
        each_step(c, from, slot == SK_NONE ? 0 : steps, [&](uint32_t step, uint32_t row) {
            atomicAdd(&in_memory(shared().ring +
                                 (row_after(c, row, record.age) * c.args.width + sum.column + slot)),
                      (unsigned long long)units);
            if (flags_arrivals(c, shared().populations[sum.population]))
                atomicOr(&c.slot(slot).arrivals, 1U << (step + record.age) % 32);
        });
    }
}

template <bool Shared> INLINE void deliver(Context &c, Moment from) {
    const uint32_t warps = blockDim.x / SK_GPU_TILE, count = shared().queued[c.parity];
    const sk_trial_piece *pieces = c.pieces();
    uint32_t k = threadIdx.x / SK_GPU_TILE;
    if (k >= count)
        return;
#pragma unroll 1
    for (sk_trial_piece next = in_memory(pieces + k); k < count; k += warps) {
        const sk_trial_piece piece = next;
        next = in_memory(pieces + min(k + warps, count - 1));
        const Arrivals own = load_arrivals(c, piece);
        Shared ? arrive_in_shared(c, own, from, piece.steps) : arrive_in_memory(c, own, from, piece.steps);
    }
}

// Between slices, a shared ring lies in the first half of the workspace's.
INLINE void move_ring(const Context &c, bool inward, bool has_ended) {
    FourWords *inner = reinterpret_cast<FourWords *>(shared_ring());
    FourWords *outer = reinterpret_cast<FourWords *>(shared().ring);
    const uint32_t count =
        c.ring_is_shared() && !shared().block.is_too_late ? c.args.rows * c.args.width / 4 : 0;
#pragma unroll 4
    for (uint32_t k = threadIdx.x; k < count; k += blockDim.x)
        if (inward)
            inner[k] = in_memory(outer + k);
        else
            in_memory(outer + k) = has_ended ? FourWords{} : inner[k];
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
