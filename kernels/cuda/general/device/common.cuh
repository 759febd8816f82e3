// What generated code uses in both a network's kernel and that for block trials.
#pragma once

#include "kernels/compile/operations.h"
#include "kernels/cuda/general/device/primitives.cuh"
#include "kernels/model/general/general.h"

#define INLINE static __device__ __forceinline__
#define APART static __device__ __noinline__
#define RARELY(condition) __builtin_expect(condition, false)

// A step, counted from the start of the slice or trial, and its row of the ring.
struct Moment {
    uint32_t offset, row;
};

// Some phases in a row, within at most 32 steps.
struct Span {
    Moment at;
    uint32_t phase, length;
};

struct __attribute__((aligned(16))) FourWords {
    uint32_t words[4];
};

template <bool Quiet> struct Loop { static constexpr bool QUIET = Quiet; };

// Calls phases(kind, moment, the step's bit, first phase, end phase) for a span. All but a slice's first and
// last spans run from the last phase of one step, which takes in events, up to that of another. So the loop
// for quiet neurons serves only those, and need not ask which phases to run.
template <uint32_t Phases, bool Acts, bool HasQuietLoop, typename Context, typename Run>
INLINE void run_span(const Context &c, Span span, bool quiet, Run phases) {
    constexpr uint32_t LAST = Phases - 1;
    Moment at = span.at;
    uint32_t phase = span.phase, end = phase + span.length, bit = 1;
    if constexpr (HasQuietLoop && !Acts) {
        if (quiet && phase == LAST && span.length % Phases == 0) {
#pragma unroll 1
            do {
                phases(Loop<true>(), at, bit, LAST, Phases);
                phases(Loop<true>(), at = c.after(at), bit *= 2, 0, LAST);
            } while ((end -= Phases) > LAST);
            return;
        }
    }
#pragma unroll 1
    for (;; phase = 0, end -= Phases, bit *= 2, at = c.after(at)) {
        phases(Loop<false>(), at, bit, phase, end);
        if (Acts || end <= Phases)
            return;
    }
}

// Told that an address is in global memory, the compiler knows that it is none of the ring's or the block's.
template <typename Value> INLINE Value &in_memory(Value *address) {
    __builtin_assume(__isGlobal(address));
    return *address;
}

// No stage stores it.
template <typename Value> INLINE Value unchanging(const Value *address) {
    return __ldg(address);
}

INLINE bool is_finite(double value) {
    return sk_magnitude_f64(value) <= 0x1.FFFFFFFFFFFFFp1023;
}

INLINE uint32_t neuron_at(const sk_gpu_population &population, uint32_t position) {
    return population.neurons ? __ldg(population.neurons + position) : population.first_neuron + position;
}

// This thread's, for a loop.
INLINE sk_gpu_warp &kept_among(sk_gpu_warp *warps) {
    uint32_t offset = kept(threadIdx.x / SK_GPU_TILE * (uint32_t)sizeof(sk_gpu_warp));
    return *reinterpret_cast<sk_gpu_warp *>(reinterpret_cast<char *>(warps) + offset);
}
