/* The operations whose results IEEE 754 fixes, under one name for every compiler. */
#ifndef SPIKED_KERNELS_MATH_PRIMITIVES_H
#define SPIKED_KERNELS_MATH_PRIMITIVES_H

#include "kernels/math/portable.h"

/* SK_RARE keeps a long path that is seldom taken out of line in a kernel, which then compiles sooner. */
#ifdef __CUDACC__
#define SK_BUILTIN(name) name
#define SK_RARE inline __host__ __device__ __noinline__
#else
#define SK_BUILTIN(name) __builtin_##name
#define SK_RARE SK_INLINE
#endif

SK_INLINE double sk_fma_f64(double a, double b, double c) {
    return SK_BUILTIN(fma)(a, b, c);
}

SK_INLINE float sk_fma_f32(float a, float b, float c) {
    return SK_BUILTIN(fmaf)(a, b, c);
}

#define SK_REINTERPRET(name, from, to)                   \
    SK_INLINE to name(from value) {                      \
        to result;                                       \
        SK_BUILTIN(memcpy)(&result, &value, sizeof(to)); \
        return result;                                   \
    }

SK_REINTERPRET(sk_bits_f64, double, uint64_t)
SK_REINTERPRET(sk_bits_f32, float, uint32_t)
SK_REINTERPRET(sk_from_bits_f64, uint64_t, double)
SK_REINTERPRET(sk_from_bits_f32, uint32_t, float)

#endif
