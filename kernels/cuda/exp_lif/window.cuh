// One window of exp_lif for one neuron. Its input is summed in integers, so the order of arrival does not
// matter.
#pragma once

#include "kernels/cuda/barrier.cuh"
#include "kernels/cuda/exp_lif/steps.cuh"
#include "kernels/cuda/row_queue.cuh"
#include "kernels/cuda/run.cuh"

__device__ __forceinline__ uint32_t window_length(const sk_lif &model, uint64_t steps_left) {
    return (uint32_t)sk_min(steps_left, min(model.delay + 1, SK_LIF_WINDOW));
}

__device__ __forceinline__ sk_lif_notice take_notice(const sk_lif_mail &mail, uint32_t place) {
    uint2 notice = __ldcg(reinterpret_cast<const uint2 *>(&mail.notices[place]));
    if (notice.x | notice.y)
        mail.notices[place] = {};
    return {notice.x, notice.y};
}

// A neuron's sums for a window, read from the mail in one round of loads.
template <typename Sum> struct Heard {
    static constexpr uint32_t PER_VECTOR = sizeof(uint4) / sizeof(Sum), VECTORS = SK_LIF_WINDOW / PER_VECTOR;
    union {
        uint4 vectors[VECTORS];
        Sum sums[SK_LIF_WINDOW];
    };

    __device__ __forceinline__ Heard(const sk_lif_mail &mail, uint32_t place, uint32_t steps) {
#pragma unroll
        for (uint32_t k = 0; k < VECTORS; k++)
            vectors[k] = is_used(steps, k) ? __ldcg(&box(mail, place)[k]) : uint4{};
    }

    // Not until the sums have been used: a store behind a pending load of its address stalls the whole SM.
    __device__ __forceinline__ static void clear(const sk_lif_mail &mail, uint32_t place, uint32_t steps) {
#pragma unroll
        for (uint32_t k = 0; k < VECTORS; k++)
            if (is_used(steps, k))
                box(mail, place)[k] = {};
    }

  private:
    __device__ static uint4 *box(const sk_lif_mail &mail, uint32_t place) {
        return static_cast<uint4 *>(mail.sums) + (size_t)place * VECTORS;
    }

    __device__ static bool is_used(uint32_t steps, uint32_t vector) {
        return steps & low_bits(PER_VECTOR) << vector * PER_VECTOR;
    }
};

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
            post_or(&mail.notices[place].heard, due[sender]);
            for (uint32_t steps = due[sender]; steps; steps &= steps - 1)
                post_add(static_cast<Sum *>(mail.sums) + (size_t)place * SK_LIF_WINDOW + __ffs(steps) - 1,
                         edge.weight);
        });
    }
};

// A neuron with at most Poisson input, a refractory period of its own and silence.
struct PlainNeuron {
    uint32_t own_hold;
    bool silenced;

    __device__ PlainNeuron(const sk_lif &model, const sk_lif_row *row)
        : own_hold(row ? row->hold : model.hold), silenced(row && row->silenced) {}
    __device__ uint32_t hold() const {
        return own_hold;
    }
    __device__ static double bias() {
        return 0;
    }
    __device__ static uint32_t extra_steps() {
        return 0;
    }
    __device__ static void extra(uint32_t, sk_lif_cell &) {}
};

// Posts the Poisson events of these rows in a window. The first warp, which tends the barrier, takes no part.
template <typename PlaceOf>
__device__ __forceinline__ void draw_events(const sk_lif_mail &mail, const sk_lif_row *rows,
                                            const uint32_t *neurons, uint32_t row_count, uint64_t seed,
                                            uint64_t first_step, uint32_t length, PlaceOf place_of) {
    uint32_t items = warp_id() == 0 ? 0 : row_count * SK_LIF_WINDOW;
    for (uint32_t item = blockDim.x - 1 - threadIdx.x; item < items; item += blockDim.x - 32) {
        uint32_t row = item / SK_LIF_WINDOW, step = item % SK_LIF_WINDOW;
        uint64_t chance = rows[row].chance;
        if (step < length && chance && sk_lif_poisson(seed, first_step + step, neurons[row], chance))
            post_or(&mail.notices[place_of(row)].events, 1U << step);
    }
}

// Runs `length` steps and returns a bit for each in which the neuron fired. With a length of 0 it only adds
// the input that would come before the first.
template <typename Sum, typename Neuron>
__device__ __forceinline__ uint32_t run_window(const sk_lif &model, const sk_lif_cells &cells,
                                               const sk_lif_mail &mail, uint32_t place, uint32_t length,
                                               Neuron &neuron) {
    sk_lif_cell cell = {cells.u[place], cells.g[place], cells.hold[place]};
    sk_lif_notice notice = take_notice(mail, place);
    bool stirred = notice.heard | notice.events | neuron.extra_steps() | cell.hold;
    if (!stirred && is_at_rest(cell) && neuron.bias() == 0 && sk_lif_rests(&model))
        return 0;
    Heard<Sum> heard(mail, place, notice.heard);
    uint32_t held = cell.hold, fired = 0;
    if (length == 0)
        sk_lif_receive(&model, &cell, (double)heard.sums[0]);
    else if (can_coast(model, cell, length, neuron))
        fired = coast(model, cell, heard.sums, notice, length, neuron.hold());
    else
        fired = step_by_step(model, cell, heard.sums, notice.events, length, neuron);
    if (notice.heard)
        Heard<Sum>::clear(mail, place, notice.heard);
    cells.u[place] = cell.u;
    cells.g[place] = cell.g;
    if (cell.hold != held)
        cells.hold[place] = cell.hold;
    return fired;
}

// Moves a neuron's spikes in flight on by a window in which it sent `sent`, and takes out those that arrive
// in the next.
__device__ __forceinline__ uint32_t take_due(const sk_lif &model, const sk_lif_cells &cells, uint32_t place,
                                             uint32_t sent, uint32_t length, uint32_t next_length) {
    uint32_t *word = cells.in_flight + place;
    uint32_t landing = model.delay + 1 - length, old = *word, due = 0;
    if (model.flight_words == 1 && !(old | sent))
        return 0;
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
