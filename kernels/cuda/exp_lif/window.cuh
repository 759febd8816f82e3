// One window of exp_lif for one neuron. Its input is summed in integers, so the order of arrival does not
// matter.
#pragma once

#include "kernels/cuda/exp_lif/wiring.h"
#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/row_queue.cuh"

__device__ __forceinline__ uint32_t window_length(const sk_lif &model, uint64_t steps_left) {
    return (uint32_t)sk_min(steps_left, min(model.delay + 1, SK_LIF_WINDOW));
}

// A neuron's input for a window, taken out of the mail in one round of loads.
template <typename Sum> struct Heard {
    static constexpr uint32_t PER_VECTOR = sizeof(uint4) / sizeof(Sum), VECTORS = SK_LIF_WINDOW / PER_VECTOR;
    union {
        uint4 vectors[VECTORS];
        Sum sums[SK_LIF_WINDOW];
    };

    __device__ __forceinline__ void take(const sk_lif_mail &mail, uint32_t place, uint32_t steps) {
        uint4 *from = static_cast<uint4 *>(mail.sums) + (size_t)place * VECTORS;
        uint4 loaded[VECTORS];
        auto is_used = [&](uint32_t k) { return steps >> k * PER_VECTOR & low_bits(PER_VECTOR); };
#pragma unroll
        for (uint32_t k = 0; k < VECTORS; k++)
            if (is_used(k))
                loaded[k] = __ldcg(&from[k]);
#pragma unroll
        for (uint32_t k = 0; k < VECTORS; k++) {
            if (is_used(k)) {
                vectors[k] = loaded[k];
                from[k] = {};
            }
        }
        mail.steps[place] = 0;
    }
};

__device__ __forceinline__ void add_to_sum(int32_t *sum, int32_t weight) {
    atomicAdd(sum, weight);
}

__device__ __forceinline__ void add_to_sum(int64_t *sum, int32_t weight) {
    atomicAdd(reinterpret_cast<unsigned long long *>(sum), (unsigned long long)(int64_t)weight);
}

// Neurons whose spikes arrive in the coming window, with the steps they arrive in.
template <uint32_t Capacity> struct Senders {
    RowQueue<Capacity> queue;
    uint32_t due[Capacity];

    __device__ __forceinline__ void push(const sk_lif_wiring &wiring, uint32_t neuron, uint32_t steps) {
        uint32_t begin = __ldg(&wiring.rows.indptr[neuron]), end = __ldg(&wiring.rows.indptr[neuron + 1]);
        if (begin < end)
            due[queue.push(wiring.rows, begin, end)] = steps;
    }

    // `look_up` gives a hint of where a target's mail is, and `settle` its place, or NO_ROW to drop it.
    template <typename Sum, typename LookUp, typename Settle>
    __device__ __forceinline__ void deliver(const sk_lif_wiring &wiring, const sk_lif_mail &mail,
                                            LookUp look_up, Settle settle) const {
        struct Edge {
            uint32_t target, hint;
            int32_t weight;
        };
        auto load = [&](uint32_t edge) {
            uint32_t target = __ldg(&wiring.targets[edge]);
            return Edge{target, look_up(target), __ldg(&wiring.weights[edge])};
        };
        queue.visit(wiring.rows, load, [&](uint32_t sender, Edge edge) {
            uint32_t place = settle(edge.target, edge.hint);
            if (place == NO_ROW)
                return;
            atomicOr(&mail.steps[place], due[sender]);
            for (uint32_t steps = due[sender]; steps; steps &= steps - 1)
                add_to_sum(static_cast<Sum *>(mail.sums) + (size_t)place * SK_LIF_WINDOW + __ffs(steps) - 1,
                           edge.weight);
        });
    }
};

// Calls hit(row, step) for each Poisson event of these rows in a window. The block's last threads go first.
template <typename Hit>
__device__ __forceinline__ void draw_events(const sk_lif_row *rows, const uint32_t *neurons,
                                            uint32_t row_count, uint64_t seed, uint64_t first_step,
                                            uint32_t length, Hit hit) {
    for (uint32_t item = blockDim.x - 1 - threadIdx.x; item < row_count * SK_LIF_WINDOW; item += blockDim.x) {
        uint32_t row = item / SK_LIF_WINDOW, step = item % SK_LIF_WINDOW;
        uint64_t chance = rows[row].chance;
        if (step < length && chance && sk_lif_poisson(seed, first_step + step, neurons[row], chance))
            hit(row, step);
    }
}

// What else happens to a neuron after some steps of a window.
struct NoExtras {
    static constexpr uint32_t steps = 0;
    __device__ void operator()(uint32_t, sk_lif_cell &) {}
};

// Runs `length` steps and returns a bit for each in which the neuron fired. With a length of 0 it only adds
// the input that would come before the first. The whole warp calls it, and lanes that are not `present` do
// nothing.
template <typename Sum, typename Extras>
__device__ __forceinline__ uint32_t run_window(const sk_lif &model, const sk_lif_cells &cells,
                                               const sk_lif_mail &mail, uint32_t place, bool present,
                                               const sk_lif_row &row, uint32_t length, uint32_t events,
                                               Extras extras) {
    uint32_t heard_steps = present ? load_coherent(&mail.steps[place]) : 0;
    sk_lif_cell cell = {};
    if (present)
        cell = {cells.u[place], cells.g[place], cells.hold[place]};
    uint32_t eventful = heard_steps | events | extras.steps;
    bool stirs = eventful || cell.hold || row.bias != 0 || !sk_lif_rests(&model) ||
                 (__double_as_longlong(cell.u) | __double_as_longlong(cell.g));
    if (!__any_sync(ALL_LANES, stirs))
        return 0;

    Heard<Sum> heard;
    if (heard_steps)
        heard.take(mail, place, heard_steps);
    uint32_t fired = 0, eventful_in_warp = warp_or(eventful);
#pragma unroll 1
    for (uint32_t step = 0, bit = 1; step < length; step++, bit *= 2) {
        if (!(eventful_in_warp & bit)) {
            fired |= sk_lif_step(&model, &cell, row.bias, row.hold) ? bit : 0;
            continue;
        }
        if (heard_steps & bit)
            sk_lif_receive(&model, &cell, (double)heard.sums[step]);
        fired |= sk_lif_step(&model, &cell, row.bias, row.hold) ? bit : 0;
        if (events & bit)
            sk_lif_kick(&cell, model.per_event);
        if (extras.steps & bit)
            extras(step, cell);
    }
    if (length == 0 && heard_steps)
        sk_lif_receive(&model, &cell, (double)heard.sums[0]);
    if (!present || !stirs)
        return 0;
    cells.u[place] = cell.u;
    cells.g[place] = cell.g;
    cells.hold[place] = cell.hold;
    return fired;
}

// Moves a neuron's spikes in flight on by a window in which it sent `sent`, and takes out those that arrive
// in the next.
__device__ __forceinline__ uint32_t take_due(const sk_lif &model, const sk_lif_cells &cells, uint32_t place,
                                             uint32_t sent, uint32_t length, uint32_t next_length) {
    uint32_t *word = cells.in_flight + place;
    uint32_t landing = model.delay + 1 - length, old = *word, due = 0;
    uint64_t added = (uint64_t)sent << landing % 32;
#pragma unroll 1
    for (uint32_t k = 0; k < model.flight_words; k++, word += cells.stride) {
        uint32_t above = k + 1 < model.flight_words ? word[cells.stride] : 0;
        uint32_t moved = __funnelshift_r(old, above, length);
        moved |= k == landing / 32 ? (uint32_t)added : k == landing / 32 + 1 ? (uint32_t)(added >> 32) : 0;
        if (k == 0) {
            due = moved & low_bits(max(next_length, 1U));
            moved ^= due;
        }
        if (moved != old)
            *word = moved;
        old = above;
    }
    return due;
}
