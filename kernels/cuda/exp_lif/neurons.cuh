// What is particular to a neuron on the grid, in the form that steps.cuh takes.
#pragma once

#include "kernels/cuda/exp_lif/kernel.h"
#include "kernels/cuda/exp_lif/window.cuh"

// Steps [first, first + length) of the slice.
struct Window {
    uint32_t first, length;
};

__device__ __forceinline__ const sk_lif_row *combined_row(const sk_inputs &inputs, uint32_t row) {
    return row == SK_NO_ROW ? nullptr : static_cast<const sk_lif_row *>(inputs.combined) + row;
}

struct GridNeuron : PlainNeuron {
    __device__ GridNeuron(const sk_lif_args &args, Window, uint32_t, uint32_t row)
        : PlainNeuron(args.model, combined_row(args.run.inputs, row)) {}
};

// One that may also have a drive, timed events and a probe.
struct FullNeuron : GridNeuron {
    const sk_lif_args &args;
    uint32_t neuron, first, probe, event_steps = 0;
    double own_bias = 0;

    __device__ __forceinline__ FullNeuron(const sk_lif_args &args, Window window, uint32_t neuron,
                                          uint32_t row)
        : GridNeuron(args, window, neuron, row), args(args), neuron(neuron), first(window.first),
          probe(probe_of(args.run, neuron)) {
        if (row != SK_NO_ROW)
            own_bias = combined_row(args.run.inputs, row)->bias;
        uint64_t begin = args.run.first_step + first;
        if (args.has_timed_events)
            visit_events(args.run.inputs, neuron, begin, begin + window.length,
                         [&](uint64_t step, double) { event_steps |= 1U << (step - begin); });
    }
    __device__ double bias() const {
        return own_bias;
    }
    __device__ bool has_extras() const {
        return event_steps || probe < args.run.probe_count;
    }
    // Only now does the cell have all the input of the step before.
    __device__ __forceinline__ void before(uint32_t step, const sk_lif_cell &cell) const {
        if (probe < args.run.probe_count && first + step > 0)
            sample(args.run, probe, first + step - 1, sk_lif_sample(&args.model, &cell, args.run.traced));
    }
    __device__ __forceinline__ void after(uint32_t step, sk_lif_cell &cell) const {
        uint64_t now = args.run.first_step + first + step;
        if (event_steps >> step & 1)
            visit_events(args.run.inputs, neuron, now, now + 1,
                         [&](uint64_t, double amount) { sk_lif_kick(&cell, amount); });
    }
};
