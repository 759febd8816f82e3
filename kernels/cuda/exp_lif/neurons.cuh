// What is particular to a neuron on the grid, in the form that steps.cuh takes.
#pragma once

#include "kernels/cuda/exp_lif/kernel.h"
#include "kernels/cuda/exp_lif/window.cuh"

// Steps [first, first + length) of the slice.
struct Window {
    uint32_t first, length;
};

__device__ __forceinline__ const sk_lif_row *settled_row(const sk_inputs &inputs, uint32_t row) {
    return row == NO_ROW ? nullptr : static_cast<const sk_lif_row *>(inputs.settled) + row;
}

struct GridNeuron : PlainNeuron {
    __device__ GridNeuron(const sk_lif_args &args, Window, uint32_t, uint32_t row)
        : PlainNeuron(args.model, settled_row(args.run.inputs, row)) {}
};

// One that may also have a drive, timed events and a probe.
struct FullNeuron : GridNeuron {
    const sk_lif_args &args;
    uint32_t first, probe, steps = 0, event = 0, events_end = 0;
    double own_bias = 0;

    __device__ __forceinline__ FullNeuron(const sk_lif_args &args, Window window, uint32_t neuron,
                                          uint32_t row)
        : GridNeuron(args, window, neuron, row), args(args), first(window.first),
          probe(probe_of(args.run, neuron)) {
        const sk_inputs &inputs = args.run.inputs;
        if (probe < args.run.probe_count)
            steps = low_bits(window.length);
        if (row == NO_ROW)
            return;
        own_bias = settled_row(inputs, row)->bias;
        uint64_t begin = args.run.first_step + first;
        event = events_end = sk_first_event(&inputs, row, begin);
        for (; events_end < inputs.event_start[row + 1] &&
               inputs.event_steps[events_end] < begin + window.length;
             events_end++)
            steps |= 1U << (inputs.event_steps[events_end] - begin);
    }
    __device__ double bias() const {
        return own_bias;
    }
    __device__ uint32_t extra_steps() const {
        return steps;
    }
    __device__ __forceinline__ void extra(uint32_t step, sk_lif_cell &cell) {
        const sk_cuda_run &run = args.run;
        for (; event < events_end && run.inputs.event_steps[event] == run.first_step + first + step; event++)
            sk_lif_kick(&cell, run.inputs.event_amounts[event]);
        if (probe < run.probe_count)
            sample(run, probe, first + step, sk_lif_potential(&args.model, &cell));
    }
};
