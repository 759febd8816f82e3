/* What the files of AVX2 loops share. Their functions may run only if sk_cpu_avx2_loops says so. */
#ifndef SPIKED_KERNELS_CPU_AVX2_H
#define SPIKED_KERNELS_CPU_AVX2_H

#include "kernels/cpu/vector.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,fma,f16c,bmi2")))

static inline uint32_t list_bits(uint32_t bits, uint32_t first, uint32_t *list, uint32_t count) {
    for (; bits; bits &= bits - 1)
        list[count++] = first + (uint32_t)__builtin_ctz(bits);
    return count;
}

AVX2 void sk_cpu_avx2_partial_sums(const sk_matrix_view *matrix, const float *rates, uint32_t row,
                                   float *sums);

#define BEST_OF(device, avx2, plain) (sk_cpu_loops_of(device)->has_avx2 ? (avx2) : (plain))
#else
#define BEST_OF(device, avx2, plain) ((void)(device), (plain))
#endif

#endif
