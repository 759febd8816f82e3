/* What the files of AVX2 loops share. Their functions may run only if sk_cpu_avx2_loops says so. */
#ifndef SPIKED_KERNELS_CPU_AVX2_H
#define SPIKED_KERNELS_CPU_AVX2_H

#include "kernels/cpu/vector.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,fma,f16c,bmi2")))

AVX2 void sk_cpu_avx2_sum_lanes(const sk_matrix_view *matrix, const float *rates, uint32_t row, float *sums);
#endif

#endif
