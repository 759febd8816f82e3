// One neuron's steps through a window: step by step as the model defines them, and a branch-free way that
// gives the same bits for nearly every neuron in a third of the time. Both return a bit for each step in
// which it fired.
//
// `Neuron` says what is particular to it:
//   bias(), hold()   as in its sk_lif_row
//   has_extras()     whether before(step, cell) and after(step, cell) must be called around each step
#pragma once

#include "kernels/cuda/exp_lif/wiring.h"
#include "kernels/cuda/warp.cuh"

template <typename Sum, typename Neuron>
__device__ __forceinline__ uint32_t step_by_step(const sk_lif &model, sk_lif_cell &cell,
                                                 const Sum (&sums)[SK_LIF_INPUT_WORDS], uint32_t events,
                                                 uint32_t length, Neuron &neuron) {
    volatile Sum indexable[SK_LIF_WINDOW]; // a copy, so that `sums` can stay in registers
#pragma unroll
    for (uint32_t step = 0; step < SK_LIF_WINDOW; step++)
        indexable[step] = sums[step];
    uint32_t fired = 0;
#pragma unroll 1
    for (uint32_t step = 0; step < length; step++) {
        sk_lif_receive(&model, &cell, (double)indexable[step]);
        neuron.before(step, cell);
        fired |= sk_lif_step(&model, &cell, neuron.bias(), neuron.hold()) << step;
        if (events >> step & 1)
            sk_lif_kick(&cell, model.per_event);
        neuron.after(step, cell);
    }
    return fired;
}

__device__ __forceinline__ bool is_at_rest(const sk_lif_cell &cell) {
    return !(__double_as_longlong(cell.u) | __double_as_longlong(cell.g));
}

// The branch-free way adds zeros where the model adds nothing, which is the same unless a value is -0; none
// becomes so while the decays are above a half. And it lets a refractory neuron drift, which is the same if
// it is at rest.
template <typename Neuron>
__device__ __forceinline__ bool can_run_branch_free(const sk_lif &model, const sk_lif_cell &cell,
                                                    uint32_t length, Neuron &neuron) {
    constexpr long long MINUS_ZERO = INT64_MIN;
    bool has_minus_zero =
        (__double_as_longlong(cell.u) == MINUS_ZERO) | (__double_as_longlong(cell.g) == MINUS_ZERO);
    return model.decays_gently & (neuron.bias() == 0) & !neuron.has_extras() & !has_minus_zero &
           ((cell.hold <= 1) | (cell.hold > length) | is_at_rest(cell)) &
           ((neuron.hold() >= length) | (__double_as_longlong(model.reset) == 0));
}

// Runs the window as if the neuron never fired, and returns the steps in which it was over the threshold.
template <bool HasInput, bool Kicked, typename Sum>
__device__ __forceinline__ uint32_t drift_through(const sk_lif &model, double &u, double &g,
                                                  const Sum (&sums)[SK_LIF_INPUT_WORDS], uint32_t events,
                                                  uint32_t length) {
    uint32_t over = 0;
    auto take = [&](uint32_t step, Sum sum) {
        if (HasInput)
            g += (double)sum * model.per_synapse;
        sk_lif_drift(&model, &u, &g);
        over = __funnelshift_l(__double2hiint(model.threshold - u), over,
                               1); // a sign comes sooner than a comparison
        if (Kicked)
            u = fma(events >> step & 1 ? 1.0 : 0.0, model.per_event, u);
    };
    // Steps overlap only where no branch divides them.
    constexpr uint32_t GROUP = 4, MOST = SK_LIF_WINDOW / GROUP * GROUP;
    Sum ragged[GROUP - 1] = {sums[MOST], sums[MOST + 1],
                             sums[MOST + 2]}; // of the steps after the last whole group
    if (length >= MOST) {
#pragma unroll
        for (uint32_t step = 0; step < MOST; step++)
            take(step, sums[step]);
    } else {
#pragma unroll
        for (uint32_t first = 0; first < MOST; first += GROUP) {
#pragma unroll
            for (uint32_t k = 0; k < GROUP - 1; k++)
                ragged[k] = first <= length ? sums[first + k] : ragged[k];
            if (first + GROUP < MOST && first + GROUP <= length) {
#pragma unroll
                for (uint32_t step = first; step < first + GROUP; step++)
                    take(step, sums[step]);
            }
        }
    }
#pragma unroll
    for (uint32_t k = 0; k < GROUP - 1; k++)
        if (k < length % GROUP)
            take(length / GROUP * GROUP + k, ragged[k]);
    return __brev(over) >> (32 - length);
}

// After a spike that leaves time to wake, it drifts through the window again, from rest and without input
// until then.
template <typename Sum>
__device__ __forceinline__ uint32_t run_branch_free(const sk_lif &model, sk_lif_cell &cell,
                                                    Sum (&sums)[SK_LIF_INPUT_WORDS],
                                                    sk_lif_input_steps pending, uint32_t length,
                                                    uint32_t hold_after_spike) {
    uint32_t fired = 0, frozen_steps = cell.hold; // the neuron next moves in step frozen_steps - 1
    while (frozen_steps <= length) {
        if (frozen_steps) {
            pending.events &= ~low_bits(frozen_steps - 1);
            if (is_at_rest(cell) && !pending.events && !(pending.synaptic >> frozen_steps)) {
                cell.hold = 0;
                return fired;
            }
            if (pending.synaptic & low_bits(frozen_steps)) {
#pragma unroll
                for (uint32_t step = 0; step < SK_LIF_WINDOW; step++)
                    sums[step] = step < frozen_steps ? 0 : sums[step];
            }
        }
        uint32_t present = __activemask(), over;
        if (__any_sync(present, pending.events))
            over = drift_through<true, true>(model, cell.u, cell.g, sums, pending.events, length);
        else if (__any_sync(present, pending.synaptic))
            over = drift_through<true, false>(model, cell.u, cell.g, sums, 0, length);
        else
            over = drift_through<false, false>(model, cell.u, cell.g, sums, 0, length);
        if (!over) {
            cell.hold = 0;
            return fired;
        }
        fired |= over & -over;
        cell = {model.reset, 0};
        frozen_steps = __ffs(over) + hold_after_spike;
    }
    cell.hold = frozen_steps - length;
    return fired;
}
