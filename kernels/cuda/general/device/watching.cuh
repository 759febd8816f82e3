// The end of a step: samples for traces, and values that are no longer finite.
#pragma once

#include "kernels/cuda/general/device/context.cuh"

APART void report_fault(const sk_gpu_args &args, uint32_t offset, uint32_t field, uint32_t element) {
    atomicMax(args.fault, (unsigned long long)sk_gpu_fault(offset, field, element));
    __threadfence();
    atomicOr(&shared().wants_stop, 1U);
}

APART void sample(const sk_gpu_args &args, uint32_t probe, uint32_t offset, double value) {
    const sk_cuda_run &run = args.run;
    if (((uint64_t)args.probe_phase + offset) % run.probe_every == 0)
        run.samples[offset / run.probe_every * run.probe_count + probe] = sk_canonical_f64(value);
}

INLINE double real_at(const sk_gpu_array &array, uint32_t k) {
    sk_value value = sk_gpu_value_at(&array, k);
    return array.type <= SK_FIELD_F32 ? value.real : (double)value.integer;
}

// The probe that samples a field which this neuron's thread holds, or SK_NONE.
APART uint32_t find_held_probe(const sk_gpu_args &args, uint32_t neuron) {
    uint32_t low = 0;
    for (uint32_t high = args.run.probe_count - 1; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (args.probes[middle].index < neuron)
            low = middle + 1;
        else
            high = middle;
    }
    return args.probes[low].index == neuron && args.probes[low].kind == SK_GPU_PROBE_HELD ? low : SK_NONE;
}

INLINE bool is_watched_here(const sk_gpu_args &args, const sk_gpu_watch &watch, uint32_t element) {
    if (watch.first_tile == SK_NONE)
        return blockIdx.x == 0;
    uint32_t position = watch.ends ? watch.ends[element] : element;
    return sk_gpu_home_of(&args.shape, watch.first_tile, position).block == blockIdx.x;
}

APART void watch_exposed(const sk_gpu_args &args, uint32_t offset, bool suspect, bool sees_all) {
#pragma unroll 1
    for (uint32_t k = threadIdx.x; k < args.run.probe_count; k += blockDim.x) {
        const sk_gpu_probe &probe = args.probes[k];
        if (probe.kind == SK_GPU_PROBE_EXPOSED && is_watched_here(args, probe.watch, probe.element))
            sample(args, k, offset, real_at(probe.watch.values, probe.element));
    }
    for (const sk_gpu_watch *watch = args.watches; suspect && watch < args.watches + args.watch_count;
         watch++)
#pragma unroll 1
        for (uint32_t k = threadIdx.x; k < watch->values.count; k += blockDim.x)
            if ((sees_all || is_watched_here(args, *watch, k)) && !is_finite(real_at(watch->values, k))) {
                report_fault(args, offset, watch->field, k);
                break;
            }
}

// With `Scattered`, some field has no one block that writes each element, so all blocks stand still for it.
template <bool Scattered> INLINE void end_step(Context &c) {
    bool sampled = c.args.probe_kinds >> SK_GPU_PROBE_EXPOSED & 1;
    if (!sampled && !c.args.watch_count)
        return;
    if (Scattered)
        wait_for_all(c);
    bool suspect = __syncthreads_or(c.suspect);
    c.suspect = false;
    if (sampled || suspect) {
        watch_exposed(c.args, c.now.offset, suspect, Scattered);
        __syncthreads();
    }
    if (Scattered)
        wait_for_all(c);
}

// Fields that no stage changes are sampled once the slice has ended.
APART void sample_fixed(const sk_gpu_args &args, uint32_t steps) {
    for (uint32_t k = blockIdx.x; k < args.run.probe_count; k += gridDim.x) {
        const sk_gpu_probe &probe = args.probes[k];
#pragma unroll 1
        for (uint32_t offset = threadIdx.x; probe.kind == SK_GPU_PROBE_FIXED && offset < steps;
             offset += blockDim.x)
            sample(args, k, offset, real_at(probe.watch.values, probe.element));
    }
}
