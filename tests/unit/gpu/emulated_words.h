// CUDA's own words, for a C++ compiler. Only one thread runs at a time, so atomics are plain.
#pragma once

#define __host__
#define __device__
#define __global__
#define __noinline__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __builtin_assume(condition)

#define __CUDACC__
#include "kernels/math/portable.h"
#undef __CUDACC__

#define ATOMIC(name, result)                                                 \
    template <typename Value> static Value name(Value *place, Value given) { \
        Value old = *place;                                                  \
        *place = result;                                                     \
        return old;                                                          \
    }

ATOMIC(atomicAdd, old + given)
ATOMIC(atomicOr, old | given)
ATOMIC(atomicMin, old < given ? old : given)
ATOMIC(atomicMax, old > given ? old : given)
ATOMIC(atomicExch, given)

template <typename Value> static Value atomicCAS(Value *place, Value expected, Value given) {
    return *place == expected ? atomicExch(place, given) : *place;
}

template <typename Value> static Value __ldg(const Value *from) {
    return *from;
}

static inline int __ffs(uint32_t bits) {
    return __builtin_ffs((int)bits);
}

static inline int __popc(uint32_t bits) {
    return __builtin_popcount(bits);
}

static inline int __clz(uint32_t bits) {
    return bits ? __builtin_clz(bits) : 32;
}

static inline uint32_t __brev(uint32_t bits) {
    uint32_t reversed = 0;
    for (int k = 0; k < 32; k++)
        reversed |= (bits >> k & 1) << (31 - k);
    return reversed;
}
