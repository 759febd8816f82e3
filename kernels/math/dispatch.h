/* Each loop is compiled twice, for any processor and for AVX2, and the compiler vectorises it. That needs
 * -fno-math-errno and -fno-trapping-math, which change no result. */
#ifndef SPIKED_KERNELS_MATH_DISPATCH_H
#define SPIKED_KERNELS_MATH_DISPATCH_H

#include "kernels/math/portable.h"

/* A function that stayed a call would be neither vectorised nor built for AVX2. So this header comes before
 * those of the functions. */
#undef SK_INLINE
#define SK_INLINE static inline __attribute__((always_inline, unused))

#ifdef __x86_64__
#define VECTOR_TARGET __attribute__((target("avx2,fma")))
#define HAS_VECTOR_TARGET (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#else
#define VECTOR_TARGET
#define HAS_VECTOR_TARGET true
#endif

/* Defines `name`, which runs the best build of name##_loop. */
#define DISPATCH(name, parameters, ...)                  \
    static VECTOR_TARGET void name##_vector parameters { \
        name##_loop(__VA_ARGS__);                        \
    }                                                    \
    void name parameters {                               \
        if (HAS_VECTOR_TARGET)                           \
            name##_vector(__VA_ARGS__);                  \
        else                                             \
            name##_loop(__VA_ARGS__);                    \
    }

#define LOOP SK_INLINE void

/* Values that are handled together, so that one unusual value slows only its own group. */
enum { GROUP = 64 };

#endif
