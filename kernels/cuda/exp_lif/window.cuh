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

// A neuron's sums for a window, read in one round of loads.
template <typename Sum> struct InputSums {
    static constexpr uint32_t PER_VECTOR = sizeof(uint4) / sizeof(Sum),
                              VECTORS = SK_LIF_INPUT_WORDS / PER_VECTOR;
    union {
        uint4 vectors[VECTORS];
        Sum sums[SK_LIF_INPUT_WORDS];
    };

    __device__ __forceinline__ InputSums(void *all, uint32_t place, uint32_t steps) {
#pragma unroll
        for (uint32_t k = 0; k < VECTORS; k++)
            vectors[k] = load_if(steps & steps_of(k), &sums_of(all, place)[k]);
    }

    // The steps whose sums are not zero, and a few beside them.
    __device__ __forceinline__ uint32_t steps() const {
        uint32_t found = 0;
#pragma unroll
        for (uint32_t k = 0; k < VECTORS; k++) {
            Sum any = 0;
#pragma unroll
            for (uint32_t step = k * PER_VECTOR; step < min((k + 1) * PER_VECTOR, SK_LIF_WINDOW); step++)
                any |= sums[step];
            found |= any ? steps_of(k) : 0;
        }
        return found;
    }

    // Not until the sums have been used: a store behind a pending load of its address stalls the whole SM.
    __device__ __forceinline__ static void clear(void *all, uint32_t place, uint32_t steps) {
#pragma unroll
        for (uint32_t k = 0; k < VECTORS; k++)
            if (steps & steps_of(k))
                sums_of(all, place)[k] = {};
    }

  private:
    __device__ static uint4 *sums_of(void *all, uint32_t place) {
        return static_cast<uint4 *>(all) + (size_t)place * VECTORS;
    }

    __device__ static uint32_t steps_of(uint32_t vector) {
        return low_bits(PER_VECTOR) << vector * PER_VECTOR;
    }
};

// `steps` is not 0, and seldom has a second bit.
template <typename Sum>
__device__ __forceinline__ void post_input(void *sums, uint32_t place, uint32_t steps, int32_t weight) {
    Sum *own = static_cast<Sum *>(sums) + (size_t)place * SK_LIF_INPUT_WORDS;
    post_add(own + (__ffs(steps) - 1), weight);
#pragma unroll 1
    while (steps &= steps - 1)
        post_add(own + (__ffs(steps) - 1), weight);
}

// A neuron's outgoing edges.
struct Row {
    uint32_t begin, end;

    __device__ __forceinline__ Row(const sk_lif_wiring &wiring, uint32_t neuron)
        : begin(__ldg(&wiring.rows.indptr[neuron])), end(__ldg(&wiring.rows.indptr[neuron + 1])) {}
};

// Neurons whose spikes arrive in the coming window, with the steps they arrive in.
template <uint32_t Capacity> struct Senders {
    RowQueue<Capacity> queue;
    uint32_t due[Capacity];

    __device__ __forceinline__ void push(const sk_lif_wiring &wiring, Row row, uint32_t steps) {
        if (row.begin < row.end)
            due[queue.push(wiring.rows, row.begin, row.end)] = steps;
    }

    // `look_up` gives a hint of where a target's sums are. notify(target, hint, steps) tells the target, and
    // returns its place, or SK_NO_ROW to drop the input.
    template <typename Sum, typename LookUp, typename Notify>
    __device__ __forceinline__ void deliver(const sk_lif_wiring &wiring, void *sums, LookUp look_up,
                                            Notify notify) const {
        struct Edge {
            uint32_t target, hint;
            int32_t weight;
        };
        auto load = [&](uint32_t edge) {
            uint32_t target = __ldg(&wiring.targets[edge]);
            return Edge{target, look_up(target), __ldg(&wiring.weights[edge])};
        };
        queue.visit(wiring.rows, load, [&](uint32_t sender) {
            return [&, steps = due[sender]](Edge edge) {
                if (uint32_t place = notify(edge.target, edge.hint, steps); place != SK_NO_ROW)
                    post_input<Sum>(sums, place, steps, edge.weight);
            };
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
    __device__ static bool has_extras() {
        return false;
    }
    __device__ static void before(uint32_t, const sk_lif_cell &) {}
    __device__ static void after(uint32_t, sk_lif_cell &) {}
};

// Calls post(row, steps) with the Poisson events of these rows in a window. A thread draws `Steps` of a row
// side by side. The first warp, which polls the barrier, takes no part.
template <uint32_t Steps, typename Post>
__device__ __forceinline__ void draw_events(const sk_lif_row *rows, const uint32_t *neurons,
                                            uint32_t row_count, uint64_t seed, uint64_t first_step,
                                            uint32_t length, Post post) {
    constexpr uint32_t PER_ROW = (SK_LIF_WINDOW + Steps - 1) / Steps;
    uint32_t items = warp_id() == 0 ? 0 : row_count * PER_ROW;
    for (uint32_t item = blockDim.x - 1 - threadIdx.x; item < items; item += blockDim.x - 32) {
        uint32_t row = item / PER_ROW, first = item % PER_ROW * Steps, neuron = neurons[row], steps = 0;
        uint64_t chance = rows[row].chance;
        if (first >= length || !chance)
            continue;
#pragma unroll
        for (uint32_t k = 0; k < Steps; k++)
            steps |= sk_lif_poisson(seed, first_step + first + k, neuron, chance) << k;
        if ((steps = steps << first & low_bits(length)))
            post(row, steps);
    }
}

__device__ __forceinline__ sk_lif_cell load_cell(const sk_lif_cells &cells, uint32_t place) {
    return {cells.u[place], cells.g[place], cells.hold[place]};
}

// Runs `length` steps, stores the cell and clears its sums. Returns a bit for each step in which the neuron
// fired. With a length of 0 it only adds the input that would come before the first.
template <typename Sum, typename Neuron>
__device__ __forceinline__ uint32_t run_window(const sk_lif &model, const sk_lif_cells &cells, void *sums,
                                               uint32_t place, sk_lif_cell cell, InputSums<Sum> &input,
                                               sk_lif_input_steps pending, uint32_t length, Neuron &neuron) {
    uint32_t held = cell.hold, fired = 0;
    if (length == 0) {
        sk_lif_receive(&model, &cell, (double)input.sums[0]);
        neuron.before(0, cell);
    } else if (can_run_branch_free(model, cell, length, neuron)) {
        fired = run_branch_free(model, cell, input.sums, pending, length, neuron.hold());
    } else {
        fired = step_by_step(model, cell, input.sums, pending.events, length, neuron);
    }
    if (pending.synaptic | pending.events)
        InputSums<Sum>::clear(sums, place, pending.synaptic | (pending.events != 0) << SK_LIF_WINDOW);
    cells.u[place] = cell.u;
    cells.g[place] = cell.g;
    if (cell.hold != held)
        cells.hold[place] = cell.hold;
    return fired;
}

// Moves a neuron's spikes in flight on by a window in which it sent `sent`, and takes out those that arrive
// in the next. `old` is their first word, loaded with the cell.
__device__ __forceinline__ uint32_t take_due(const sk_lif &model, const sk_lif_cells &cells, uint32_t place,
                                             uint32_t old, uint32_t sent, uint32_t length,
                                             uint32_t next_length) {
    uint32_t *word = cells.in_flight + place;
    uint32_t landing = model.delay + 1 - length, due = 0;
    if (model.flight_words == 1) {
        uint32_t moved = old >> length | __funnelshift_lc(0, sent, landing);
        due = moved & low_bits(max(next_length, 1U));
        if ((moved ^ due) != old)
            *word = moved ^ due;
        return due;
    }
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
