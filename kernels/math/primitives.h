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

/* a / b and sqrt(x), for a that is 0 or, like the others, between 2^-100 and 2^100 in size. A GPU's own
 * operations give the same bits, but branch for other values, and work cannot overlap across a branch. */
SK_INLINE double sk_moderate_quotient(double a, double b) {
#ifdef __CUDA_ARCH__
    double inverse;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(b));
    inverse = __hiloint2double(__double2hiint(inverse), 1);
    double error = fma(-b, inverse, 1.0);
    inverse = fma(inverse, fma(error, error, error), inverse);
    inverse = fma(inverse, fma(-b, inverse, 1.0), inverse);
    return fma(inverse, fma(-b, a * inverse, a), a * inverse);
#else
    return a / b;
#endif
}

SK_INLINE double sk_moderate_root(double x) {
#ifdef __CUDA_ARCH__
    double inverse;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(x));
    double error = fma(x, -(inverse * inverse), 1.0);
    inverse = fma(fma(error, 0.375, 0.5), inverse * error, inverse);
    double root = x * inverse;
    return fma(fma(root, -root, x), inverse * 0.5, root);
#else
    return SK_BUILTIN(sqrt)(x);
#endif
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
