// What a population's routine calls in a block trial. These have the names of context.cuh and neurons.cuh.
#pragma once

#include "kernels/cuda/blocks.cuh"
#include "kernels/cuda/general/device/common.cuh"
#include "kernels/cuda/general/trial_tables.h"

INLINE sk_trial_shared &shared() {
    return *static_cast<sk_trial_shared *>(shared_memory());
}

INLINE uint32_t *shared_ring() {
    return reinterpret_cast<uint32_t *>(&shared() + 1);
}

struct Context {
    const sk_trial_args &args;
    uint64_t spikes;
    uint32_t parity; // of the window
    bool surveys;    // routines are run only to see whether a neuron is at rest
    bool evicts;     // this thread has met something that only the whole grid can run, or report

    __device__ __forceinline__ Workspace workspace() const {
        return {args.blocks, shared().block};
    }

    __device__ __forceinline__ bool ring_is_shared() const {
        return !SK_TRIAL_IS_SPARSE && args.ring_may_be_shared && !shared().progress.has_wide_sum;
    }

    __device__ __forceinline__ uint64_t seed() const {
        return shared().block.now.seed;
    }

    __device__ __forceinline__ uint64_t step(Moment at) const {
        return at.offset;
    }

    __device__ __forceinline__ Moment after(Moment at) const {
        return {at.offset + 1, at.row + 1 == args.rows ? 0 : at.row + 1};
    }

    __device__ __forceinline__ sk_trial_slot &slot(uint32_t number) const {
        return in_memory(args.slots + (workspace().first_slot() + number));
    }

    __device__ __forceinline__ const double *amounts() const {
        return args.amounts + (uint64_t)shared().block.workspace * args.amount_count;
    }

    __device__ __forceinline__ sk_trial_piece *pieces() const {
        return args.pieces + (uint64_t)shared().block.workspace * SK_TRIAL_PIECES;
    }
};

struct Neuron {
    uint32_t position, slot, row, arrivals;
    bool is_fresh, fills_warp, has_events;
    bool moves;    // it draws or has an event, so it is not at rest
    bool is_unfit; // some value of it has not been finite
    bool quiet;    // it has no input, so it may take a shorter loop
};

INLINE sk_gpu_warp &own_warp() {
    return shared().warps[threadIdx.x / SK_GPU_TILE];
}

INLINE sk_gpu_warp &kept_warp() {
    return kept_among(shared().warps);
}

INLINE uint64_t operand(const uint64_t *operands, uint32_t k) {
    return __ldg(operands + 2 * k) + shared().block.workspace * __ldg(operands + 2 * k + 1);
}

INLINE uint64_t own_unit(const uint64_t *operands, uint32_t k) {
    return sk_bits_f64(shared().progress.units[operand(operands, k)]);
}

INLINE uint32_t index_of(const Neuron &n) {
    return neuron_at(own_warp().population, n.position);
}

INLINE bool fills_warp(const Neuron &n) {
    return n.fills_warp;
}

INLINE bool is_quiet(const Context &, const Neuron &n, bool draws_nothing) {
    return for_all_here(draws_nothing && !n.has_events);
}

INLINE bool differ(double held, double first) {
    return sk_bits_f64(held) != sk_bits_f64(first);
}

INLINE sk_general_row inputs_of(const Context &c, const Neuron &n) {
    return n.row == SK_NO_ROW ? sk_general_row{}
                              : reinterpret_cast<const sk_general_row *>(c.workspace().rows())[n.row];
}

APART double sum_timed(const sk_timetable *timetable, uint32_t row, uint32_t step) {
    double sum = 0;
    for (sk_event_range due = sk_timetable_events(timetable, row, step);
         due.next < due.end && due.next->step == step; due.next++)
        sum += due.next->amount;
    return sum;
}

INLINE double timed_input(const Context &c, const Neuron &n, Moment at) {
    return RARELY(n.has_events) ? sum_timed(c.workspace().timetable(), n.row, at.offset) : 0;
}

template <typename Cell> INLINE Cell take(Cell &cell) {
    const Cell total = cell;
    cell = 0;
    return total;
}

// Empties the neuron's cell of a sum for this step.
template <bool Quiet>
INLINE double take_total(const Context &c, Moment at, const Neuron &n, uint32_t column) {
    const uint32_t place = at.row * c.args.width + column + n.slot;
    if (c.ring_is_shared())
        return (int32_t)take(shared_ring()[place]);
    if (!(n.arrivals >> at.offset % 32 & 1))
        return 0;
    return (double)(int64_t)take(in_memory(shared().ring + place));
}

INLINE void queue_records(Context &c, uint64_t sender, uint32_t steps) {
    uint32_t first = __ldg(c.args.starts + sender), end = __ldg(c.args.starts + sender + 1);
    uint32_t count = (end - first + SK_TRIAL_PIECE - 1) / SK_TRIAL_PIECE;
    uint32_t place = count ? atomicAdd(&shared().queued[c.parity], count) : 0;
    if (place + count > SK_TRIAL_PIECES) {
        c.evicts = true;
        return;
    }
#pragma unroll 1
    for (; first < end; first += SK_TRIAL_PIECE)
        c.pieces()[place++] = {first, min(first + SK_TRIAL_PIECE, end), steps};
}

// After each span, for each event, which is assigned in phase `Phase`. Bit k of `steps` says that the neuron
// had it in the span's k-th step.
template <bool Spike, uint32_t Channel, bool Sent, uint32_t Phase, uint32_t Phases>
INLINE void emit(Context &c, Neuron &n, Span span, uint32_t steps) {
    n.moves |= steps != 0;
    if (Spike && c.args.blocks.rates && !c.surveys) {
        uint32_t first = span.phase > Phase, end = (span.phase + span.length + Phases - 1 - Phase) / Phases;
        c.workspace().smooth(n.slot, steps >> first, end - first);
    }
    if (!RARELY(steps) || c.surveys)
        return;
    if (Spike) {
        c.spikes += __popc(steps);
        c.workspace().record(n.slot, span.at.offset, steps);
    }
    if (Sent && c.args.starts && !inputs_of(c, n).silenced)
        queue_records(
            c, sk_trial_sender_of(c.args.tiles, {own_warp().population.first_tile, Channel}, n.position),
            steps);
}
